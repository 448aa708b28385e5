"""The pickles and the JSON of releases 0.2.0 and 0.3.0 open whole."""

import json
import pickle
import re
import sqlite3
from contextlib import closing
from inspect import signature

import pytest
from matplotlib.figure import Figure
from sklearn.base import clone

import skcv_theory as sk
from skcv_theory import plot
from tests.released import cases_0_2
from tests.released import cases_0_3 as cases
from tests.released.facts import (
    FOLDER,
    SCIKIT_LEARN,
    answers,
    assert_still,
    facts,
    loads,
    read,
    read_pickles,
)

THEN, PICKLES, FITS = {}, {}, {}
for release, made in {"0.2.0": cases_0_2, "0.3.0": cases}.items():
    for suffix, fits in {
        "": made.stored_fits,
        f"-{SCIKIT_LEARN}": made.fits_of_one_version,
    }.items():
        if (FOLDER / f"{release}/stored{suffix}.json").exists():
            then, pickles = read(f"{release}/stored{suffix}.json"), f"{release}/pickles{suffix}.xz"
            THEN |= {f"{release}: {name}": entry for name, entry in then.items()}
            FITS |= {f"{release}: {name}": fit for name, fit in fits().items()}
            for (name, state), data in read_pickles(pickles).items():
                PICKLES[f"{release}: {name}", state] = data
each_release = pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])


def load(name, state="unused"):
    return loads(PICKLES[name, state])


def having(key):
    return [name for name in THEN if key in THEN[name]]


@pytest.mark.parametrize("name", having("facts"))
def test_a_pickle_holds_and_predicts_what_it_did_also_when_stored_again(name):
    rows = [FITS[name].X[:12]] if name in FITS else []
    for loaded in (load(name), load(name, "used"), pickle.loads(pickle.dumps(load(name, "used")))):
        assert_still(facts(loaded, *rows), THEN[name]["facts"])


@pytest.mark.parametrize("name", having("answers"))
def test_a_search_answers_what_it_did_also_when_stored_again(name):
    now, then = answers(pickle.loads(pickle.dumps(load(name, "used")))), THEN[name]["answers"]
    assert then.keys() <= now.keys()
    for question, answer in then.items():
        if question.startswith("estimate"):
            # How an estimate's limits are found may improve; what they are about may not change.
            found = now[question]
            assert found["lower"] < answer["upper"]
            assert found["upper"] > answer["lower"]
            answer = {key: answer[key] for key in answer.keys() - {"lower", "upper"}}
        assert_still(now[question], answer, question)
    # What could not be certified then has no more grounds now.
    assert any("certify" in key for key in now) == any("certify" in key for key in then)


@pytest.mark.parametrize("name", FITS)
def test_an_estimator_prints_and_has_every_argument_of_a_new_one(name):
    loaded = load(name)
    assert loaded.get_params(deep=False).keys() == signature(type(loaded)).parameters.keys()
    assert len({re.sub("0x[0-9a-f]+", "", repr(each)) for each in (clone(loaded), loaded)}) == 1
    assert type(loaded).__name__ in loaded._repr_html_()
    if hasattr(loaded, "best_params_"):
        assert (loaded.bound_ is None) == bool(loaded.bound_note_)
        for param in loaded.best_params_:
            assert param.rpartition("__")[2] in loaded.summary()


@pytest.mark.parametrize(
    "name", [name for name in FITS if hasattr(FITS[name].estimator, "leaderboard")]
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_stored_search_has_a_leaderboard(name):
    loaded = load(name)
    board = loaded.leaderboard()
    assert board.iloc[0][["gap", "tied"]].tolist() == [0, True]
    assert set(loaded.best_params_) <= set(board)
    assert (board["gap_se"][:1].notna() == (loaded.n_splits_ > 1)).all()
    assert len(board) == len(FITS[name](clone(FITS[name].estimator)).leaderboard())


@pytest.mark.parametrize("name", having("summary"))
def test_a_summary_has_the_figures_that_it_had(name):
    now = pickle.loads(pickle.dumps(load(name))).summary()
    # A threshold was also printed to six digits, which gave another rule.
    then = re.sub(r"at the threshold \S+|holdout=0\.2", "", THEN[name]["summary"])
    assert set(re.findall(r"\d+\.\d+%?", then)) <= set(re.findall(r"\d+\.\d+%?", now))


@each_release
@pytest.mark.parametrize(
    "name", ["card, limits", "holdout, grid", "holdout, cost", "search, groups", "search, kept"]
)
def test_an_estimator_refits_as_a_new_one_does(release, name):
    fit, loaded = FITS[f"{release}: {name}"], load(f"{release}: {name}", "used")
    new = clone(fit.estimator)
    if isinstance(new, sk.ScorecardClassifier):
        new.set_params(loss="error")  # which a stored card keeps
    fresh, again = (facts(fit(each)) for each in (new, loaded))
    for column in [key for key in fresh.get("cv_results_", ()) if key.endswith("_time")]:
        del fresh["cv_results_"][column]
    assert_still(again, fresh)


@pytest.mark.parametrize("name", [name for name in having("sql") if name in FITS])
def test_a_rule_exports_what_it_did(name):
    model, X = load(name), FITS[name].X
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x0, x1, x2, x3)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", X.tolist())
        for sql in (THEN[name]["sql"], model.to_sql(["x0", "x1", "x2", "x3"], X=X)):
            labels = [label for (label,) in database.execute(f"SELECT {sql} FROM t")]
            assert labels == model.predict(X).tolist()
    assert str(model.predict(X)[0]) in model.to_text()


@pytest.mark.parametrize("name", having("json"))
def test_json_opens_and_keeps_its_fields(name):
    record = THEN[name]["json"]
    report = getattr(sk, record["kind"]).from_dict(record)
    assert_still(facts(report), THEN[name]["facts"])
    assert report == load(name)
    assert str(report) == str(load(name))
    assert "<table" in report._repr_html_()
    again = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert_still(again, without_wording(record))
    assert type(report).from_dict(again) == report


def without_wording(record):
    if isinstance(record, list):
        return list(map(without_wording, record))
    if not isinstance(record, dict):
        return record
    return {key: without_wording(record[key]) for key in record.keys() - {"statement", "format"}}


@each_release
@pytest.mark.parametrize("name", cases.metric_objects())
def test_a_metric_scores_and_is_certified_as_it_was(release, name):
    metric, unseen = load(f"{release}: {name}", "used"), cases.unseen_for(name)
    assert metric == cases.metric_objects()[name]
    now = {"score": metric(*unseen), "limit": sk.certify(*unseen, metric).limit}
    assert_still(facts(now), THEN[f"{release}: {name}"])


@each_release
@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("holdout, patience", plot.ComplexityCurveDisplay.from_estimator),
        ("holdout, grid", plot.ComplexityCurveDisplay.from_estimator),
        ("penalized, card", plot.ComplexityCurveDisplay.from_estimator),
        ("certificates", lambda table, ax: plot.CertificateDisplay(table).plot(ax)),
        ("splits, exact", lambda report, ax: plot.GapDistributionDisplay(report).plot(ax)),
        (
            "card",
            lambda card, ax: plot.ScorecardDisplay.from_estimator(
                card, cases.X, cases.WORDS, ax=ax
            ),
        ),
    ],
)
def test_it_is_drawn(release, name, draw):
    ax = Figure().add_subplot()
    draw(load(f"{release}: {name}"), ax=ax).figure_.draw_without_rendering()
    assert any(each.has_data() for each in ax.figure.axes + ax.child_axes)


def test_a_stored_step_function_offers_calibrators_no_new_scores_until_it_is_fitted_again():
    stored = {name: load(name) for name in FITS if name.startswith("0.2.0")}
    steps = {name: m for name, m in stored.items() if isinstance(m, sk.IntervalClassifier)}
    assert steps
    for model in steps.values():
        assert not hasattr(pickle.loads(pickle.dumps(model)), "decision_function")
    name, model = next(iter(steps.items()))
    X, y = FITS[name].X, FITS[name].y
    assert len(model.fit(X, y).decision_function(X)) == len(y)
