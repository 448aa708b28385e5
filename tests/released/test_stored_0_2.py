"""The pickles and the JSON of release 0.2.0 open whole."""

import json
import pickle
import sqlite3
from contextlib import closing
from inspect import signature

import pytest
from matplotlib.figure import Figure
from sklearn.base import clone

import skcv_theory as sk
from skcv_theory import plot
from tests.released import cases_0_2 as cases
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

THEN, PICKLES = read("0.2.0/stored.json"), read_pickles("0.2.0/pickles.xz")
FITS = cases.stored_fits()
if (FOLDER / f"0.2.0/stored-{SCIKIT_LEARN}.json").exists():
    THEN |= read(f"0.2.0/stored-{SCIKIT_LEARN}.json")
    PICKLES |= read_pickles(f"0.2.0/pickles-{SCIKIT_LEARN}.xz")
    FITS |= cases.fits_of_one_version()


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
    assert repr(clone(loaded)) == repr(loaded)
    assert type(loaded).__name__ in loaded._repr_html_()
    if "answers" in THEN[name]:
        assert (loaded.bound_ is None) == bool(loaded.bound_note_)
        for param in loaded.best_params_:
            assert param.rpartition("__")[2] in loaded.summary()


@pytest.mark.parametrize(
    "name", ["card, limits", "holdout, grid", "holdout, cost", "search, groups", "search, kept"]
)
def test_an_estimator_refits_as_a_new_one_does(name):
    fit, loaded = FITS[name], load(name, "used")
    fresh, again = (facts(fit(each)) for each in (clone(fit.estimator), loaded))
    for column in [key for key in fresh.get("cv_results_", ()) if key.endswith("_time")]:
        del fresh["cv_results_"][column]
    assert_still(again, fresh)


@pytest.mark.parametrize("name", [name for name in having("sql") if name in FITS])
def test_a_rule_exports_what_it_did(name):
    model, X = load(name), FITS[name].X
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x0, x1, x2, x3)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", X.tolist())
        for sql in (THEN[name]["sql"], model.to_sql()):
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
    if not isinstance(record, dict):
        return record
    return {key: without_wording(record[key]) for key in record.keys() - {"statement", "format"}}


@pytest.mark.parametrize("name", cases.metric_objects())
def test_a_metric_scores_and_is_certified_as_it_was(name):
    metric, unseen = load(name, "used"), cases.unseen_for(name)
    assert metric == cases.metric_objects()[name]
    now = {"score": metric(*unseen), "limit": sk.certify(*unseen, metric).limit}
    assert_still(facts(now), THEN[name])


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
def test_it_is_drawn(name, draw):
    ax = Figure().add_subplot()
    draw(load(name), ax=ax).figure_.draw_without_rendering()
    assert any(each.has_data() for each in ax.figure.axes + ax.child_axes)


def test_a_stored_step_function_offers_calibrators_no_new_scores_until_it_is_fitted_again():
    stored = {name: load(name) for name in FITS}
    steps = {name: m for name, m in stored.items() if isinstance(m, sk.IntervalClassifier)}
    assert steps
    for model in steps.values():
        assert not hasattr(pickle.loads(pickle.dumps(model)), "decision_function")
    name, model = next(iter(steps.items()))
    X, y = FITS[name].X, FITS[name].y
    assert len(model.fit(X, y).decision_function(X)) == len(y)
