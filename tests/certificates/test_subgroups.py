import json
import math
import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from skcv_theory import PathSearchCV, Subgroups, certify, certify_predictions, estimate_predictions
from skcv_theory.certificates.subgroups import Partition
from tests.given import Scores

RNG = np.random.default_rng(0)
Y = (RNG.random(240) < 0.4).astype(int)
P = np.clip(0.35 + 0.3 * Y + RNG.normal(0, 0.2, 240), 0.05, 0.95).round(1)
SITE, SEX = np.arange(240) // 80, np.array(["f", "m"])[np.arange(240) % 2]
METRICS = ["recall", "precision", "f1_macro", "brier_score", "observed_to_expected"]


def certified(metric="recall", rows=slice(None), **options):
    return certify_predictions(Y[rows], P[rows], metric, threshold=0.5, **options)


def estimated(metric="recall", **options):
    return estimate_predictions(Y, P, metric, threshold=0.5, n_resamples=100, **options)


@pytest.mark.parametrize("way", ["rows", "groups", "classes"])
def test_each_subgroup_is_certified_alone_at_its_share_of_delta(way):
    def options(rows):
        groups = {"groups": (np.arange(240) // 4)[rows]}
        return {"rows": {}, "groups": groups, "classes": {"class_mix": "observed"}}[way]

    metrics = METRICS + ["roc_auc"] * (way != "groups")
    found = certified(metrics, by=SITE, delta=0.06, **options(slice(None)))
    for site, table in found.items():
        alone = certified(metrics, site == SITE, delta=0.02, **options(site == SITE))
        for name, each in table.items():
            for field in ("lower", "observed", "upper", "baseline", "n_units", "numerator"):
                assert getattr(each, field) == pytest.approx(getattr(alone[name], field))


def test_several_columns_in_every_form():
    frame = pd.DataFrame({"site": SITE, "sex": SEX}, index=np.arange(240)[::-1])
    expected = certified(by=frame)
    assert list(expected) == [(site, sex) for site in range(3) for sex in "fm"]
    assert "where site is 2 and sex is m is at least" in str(expected[2, "m"])
    for by in (
        pl.DataFrame(frame.to_dict("list")),
        {"site": SITE, "sex": SEX},
        [frame.site, frame.sex],
        [SITE.tolist(), SEX.tolist()],
        frame.to_numpy(),
        list(zip(SITE.tolist(), SEX.tolist(), strict=True)),
    ):
        assert {key: each.lower for key, each in certified(by=by).items()} == {
            key: each.lower for key, each in expected.items()
        }

    class OnFrames(Scores):
        def predict(self, X):
            return (X["p"] >= 0.5).to_numpy(int)

    by_name = certify(OnFrames(), frame.assign(p=P), Y, "recall", by=["site", "sex"])
    assert by_name[2, "m"].lower == expected[2, "m"].lower
    assert list(certify(OnFrames(), frame.assign(p=P), Y, by="sex")) == ["f", "m"]


@pytest.mark.parametrize(
    "three",
    [
        ["b", np.nan, "a"],
        [2.0, np.nan, 1.0],
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series(pd.Categorical(["high", None, "low"], ["low", "unused", "high"], ordered=True)),
        pd.Series(pd.to_datetime(["2021-01-01", None, "2020-01-01"])),
        np.array(["2021", "NaT", "2020"], dtype="M8[ns]"),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
    ],
)
def test_missing_values_are_a_subgroup_and_come_last(three):
    found = certify_predictions([0, 1, 1], [1, 0, 1], "accuracy", by=three)
    assert [each.observed for each in found.values()] == [1, 0, 0]
    assert found[None] is found[np.nan] is list(found.values())[-1]
    assert "missing" in str(found)
    assert not any(isinstance(key, int) and key > 1 for key in found)  # a date stays a date


def test_only_the_subgroups_of_the_rows_taken_share_delta():
    by = Partition.of(np.arange(2400) // 2, 2400).take(np.arange(240) % 6)
    assert certified(by=by)[0].n_subgroups == 3


@pytest.mark.parametrize("make", [certified, estimated])
def test_a_subgroup_without_a_class_is_undefined(make):
    by = np.where((Y == 0) & (SITE == 0), "no positives", "others").astype(object)
    by[-1] = "single"
    found = make(["recall", "roc_auc", "balanced_accuracy", "accuracy"], by=by, side="both")
    for name in ("recall", "roc_auc"):
        each = found["no positives"][name]
        assert (each.lower, math.isnan(each.observed), each.upper) == (0, True, 1)
        assert "observed undefined" in str(each)
    assert math.isnan(found["no positives"]["balanced_accuracy"].observed)
    assert 0 < found["no positives"]["accuracy"].lower < 1
    assert 0 < found["others"]["roc_auc"].lower < found["others"]["roc_auc"].observed
    assert math.isnan(found["single"]["roc_auc"].observed)


@pytest.mark.parametrize("make", [certified, estimated])
@pytest.mark.parametrize("metric", ["recall", ["recall", "roc_auc"]], ids=str)
def test_every_form_keeps_the_subgroups(make, metric):
    found = make(metric, by={"<b>": np.where(Y, "<i>", None), "metric": SITE})
    record = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    for copy in (Subgroups.from_dict(record), pickle.loads(pickle.dumps(found))):
        assert (copy, str(copy)) == (found, str(found))
    assert "240 rows" in found._repr_html_()
    assert "<i>" not in found._repr_html_()
    frame = found.to_frame().query("metric == 'recall'")
    assert frame.subgroup.tolist() == list(found)
    assert frame.by_metric.tolist() == [0, 1, 2] * 2
    assert (frame.numerator.sum(), frame.denominator.sum()) == ((P[Y == 1] >= 0.5).sum(), Y.sum())


def test_weights_and_blocks_stay_with_their_rows():
    weights = RNG.random(240) * (SITE > 0)
    found = estimated("accuracy", by=SITE, sample_weight=weights)
    assert math.isnan(found[0].observed)
    is_right = ((P >= 0.5) == Y)[160:]
    assert found[2].observed == pytest.approx(np.average(is_right, weights=weights[160:]))
    assert "weighted rows" in str(found)
    in_blocks = estimated("accuracy", by=np.arange(240) < 30, block_length=20)
    assert [each.n_units for each in in_blocks.values()] == [11, 2]


@pytest.mark.parametrize("make", [certified, estimated])
def test_a_given_mix_serves_only_metrics_that_do_not_depend_on_it(make):
    found, plain = (make(by=SITE, class_mix=mix) for mix in ({0: 0.99, 1: 0.01}, "observed"))
    assert found == plain
    with pytest.raises(ValueError, match="precision depends on the class mix"):
        make("precision", by=SITE, class_mix={0: 0.99, 1: 0.01})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": SEX, "groups": np.arange(240) // 4}, "each group must lie in one subgroup"),
        ({"by": SITE[1:]}, "each of the 240 rows; got .239"),
        ({"by": [SITE, SEX[1:]]}, "each of the 240 rows"),
        ({"by": []}, "each of the 240 rows"),
        ({"by": "site"}, "Pass the column itself"),
        ({"by": np.arange(1001), "rows": np.arange(1001) % 240}, "1,001 subgroups"),
        ({"by": list(np.divmod(np.arange(1200), 40)), "rows": np.arange(1200) % 240}, "1,200"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(ValueError, match=message):
        certified(**options)


@pytest.mark.parametrize("make", [certified, estimated])
def test_without_simultaneous_each_line_has_the_whole_of_delta(make):
    metrics = ["recall", "brier_score"]
    found = make(metrics, by=SITE, simultaneous=False)
    sixfold = make(metrics, by=SITE, delta=0.3)
    for site, name in product(range(3), metrics):
        assert found[site][name].limit == pytest.approx(sixfold[site][name].limit)
        assert "corrected" not in str(found[site][name])
    for table in found, found[0], Subgroups.from_dict(found.to_dict()):
        assert "each of these holds on its own" in str(table)
    assert "all these hold together" in str(sixfold)
    with pytest.raises(ValueError, match="simultaneous"):
        make(metrics, simultaneous="no")


def test_without_simultaneous_the_correction_for_tuning_stays():
    found = certified(METRICS, n_candidates=10, simultaneous=False)
    assert found["recall"].lower == pytest.approx(certified(delta=0.005).lower)
    assert "corrected for choosing among 10 candidates;" in str(found)

    search = PathSearchCV(
        LogisticRegression(), {"C": [0.1, 1]}, holdout=0.5, keep_predictions=True, random_state=0
    ).fit(RNG.normal(Y[:, None]), Y)
    for make in search.certify, search.estimate_interval:
        assert make(["recall", "precision"], simultaneous=False)["recall"] == make("recall")
