"""The pickles and the JSON of release 0.1.0 open whole."""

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
from skcv_theory._utils import stored
from tests.released import cases_0_1 as cases
from tests.released.facts import assert_still, facts, loads, read, read_pickles

THEN = read("0.1.0/stored.json")
PICKLES = read_pickles("0.1.0/pickles.xz")
FITS, REPORTS = cases.stored_fits(), cases.reports()
SELECTORS = [name for name in FITS if name.startswith(("holdout", "penalized"))]


def load(name, state="unused"):
    return loads(PICKLES[name, state])


def figures(text):
    return set(re.findall(r"\d+\.\d+%?", text))


def drawn(display):
    display.figure_.draw_without_rendering()
    return display.ax_


@pytest.mark.parametrize("state", ["unused", "used"])
@pytest.mark.parametrize("name", [name for name in THEN if "facts" in THEN[name]])
def test_a_pickle_holds_and_predicts_what_it_did_also_when_stored_again(name, state):
    loaded = load(name, state)
    assert_still(facts(loaded), THEN[name]["facts"])
    assert_still(facts(pickle.loads(pickle.dumps(loaded))), THEN[name]["facts"])


@pytest.mark.parametrize("name", [*FITS, "scorer"])
def test_an_estimator_prints_and_has_every_argument_of_a_new_one(name):
    loaded = load(name)
    assert loaded.get_params(deep=False).keys() == signature(type(loaded)).parameters.keys()
    assert repr(clone(loaded)) == repr(loaded)
    assert type(loaded).__name__ in loaded._repr_html_()


@pytest.mark.parametrize("name", FITS)
def test_an_estimator_and_its_clone_refit_as_a_new_one_does(name):
    fit, loaded = FITS[name], load(name, "used")
    fresh = facts(fit(clone(fit.estimator)))
    assert_still(facts(fit(clone(loaded))), fresh)
    assert_still(facts(fit(loaded)), fresh)
    if not fit.free:
        assert_still(fresh, THEN[name]["facts"])


@pytest.mark.parametrize("name", SELECTORS)
def test_a_selector_still_tells_its_choice_and_its_bound(name):
    selector, fit = load(name), FITS[name]
    assert selector.cv_results_["params"][selector.best_index_] == selector.best_params_
    assert selector.route_ == ("one_fit" if selector.route_note_ is None else "separate_fits")
    assert (selector.bound_ is None) == bool(selector.bound_note_)
    assert 0.5 < selector.score(fit.X, fit.y) <= 1
    if "summary" in THEN[name]:
        ((param, value),) = selector.best_params_.items()
        assert re.search(rf"{param.rpartition('__')[2]} ?= ?{value}\b", selector.summary())
        promised = re.findall(r"at most (\S+%)", THEN[name]["summary"])
        assert bool(promised) == (selector.bound_ is not None)
        assert set(promised) <= figures(selector.summary())
    ax = plot.ComplexityCurveDisplay.from_estimator(selector, ax=Figure().add_subplot()).ax_
    assert len(selector.cv_results_["params"]) in [len(line.get_xdata()) for line in ax.lines]


@pytest.mark.parametrize("name", [name for name in THEN if "sql" in THEN[name]])
def test_a_rule_exports_what_it_did(name):
    model, X = load(name), FITS[name].X
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (x0 REAL, x1 REAL, x2 REAL, x3 REAL)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", X.tolist())
        for sql in (THEN[name]["sql"], model.to_sql(["x0", "x1", "x2", "x3"], X=X)):
            labels = [label for (label,) in database.execute(f"SELECT {sql} FROM t")]
            assert labels == model.predict(X).tolist()
    assert set(re.findall(r"x\d", model.to_text())) == set(re.findall(r"x\d", THEN[name]["text"]))


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_prints_the_figures_that_it_did_and_comes_out_the_same_today(name):
    report = load(name)
    assert figures(THEN[name]["text"]) <= figures(str(report))
    assert repr(report).startswith(type(report).__name__)
    if "json" in THEN[name]:
        assert figures(THEN[name]["text"]) <= figures(report._repr_html_())
    then = dict(THEN[name]["facts"])
    if "perceptron" in name:  # another of the equally good rules may divide the errors otherwise
        del then["class_counts"]
    assert_still(facts(REPORTS[name]()), then)


@pytest.mark.parametrize("name", [name for name in THEN if "json" in THEN[name]])
def test_json_opens_and_keeps_its_fields(name):
    record = THEN[name]["json"]
    report = getattr(sk, record["kind"]).from_dict(record)
    assert report == load(name)
    again = json.loads(json.dumps(report.to_dict()))
    assert_still(again, {key: record[key] for key in record.keys() - {"statement", "format"}})
    assert type(report).from_dict(again) == report


@pytest.mark.parametrize(
    ("name", "display"),
    [
        ("splits, exact", plot.GapDistributionDisplay),
        ("gamma curve", plot.GammaCurveDisplay),
        ("learning curve", plot.PredictedLearningCurveDisplay),
    ],
)
def test_a_report_is_drawn(name, display):
    assert drawn(display(load(name)).plot(Figure().add_subplot())).has_data()


@pytest.mark.parametrize(
    ("name", "display"),
    [
        ("steps, three classes and gaps", plot.StepFunctionDisplay),
        ("holdout, steps, Pipeline", plot.StepFunctionDisplay),
        ("holdout, perceptron", plot.WeightPathDisplay),
    ],
)
def test_a_rule_is_drawn(name, display):
    fit, ax = FITS[name], Figure().add_subplot()
    assert drawn(display.from_estimator(load(name), fit.X, fit.y, ax=ax)).has_data()


def test_the_scorer_and_its_splitter_work():
    scorer, splitter = load("scorer"), load("splitter")
    fresh = sk.ExchangeableBound("union", delta=0.2, statistic="deviation")
    ((train, test),) = splitter.split(cases.X)
    model = sk.IntervalClassifier()
    assert scorer(model, cases.X[train], cases.Y[test]) == fresh(model, cases.X, cases.Y)


@pytest.mark.parametrize("name", [*FITS, *REPORTS, "scorer"])
def test_a_new_pickle_records_its_format_and_a_later_one_is_refused(name, monkeypatch):
    loaded = load(name)
    assert isinstance(loaded, stored.Stored)
    with monkeypatch.context() as later_release:
        later_release.setattr(stored, "PICKLE_FORMAT", stored.PICKLE_FORMAT + 1)
        from_later = pickle.dumps(loaded)
    with pytest.raises(ValueError, match=f"stored in format {stored.PICKLE_FORMAT + 1}.*Upgrade"):
        pickle.loads(from_later)


def test_every_public_estimator_and_report_records_its_format():
    classes = [value for name in sk.__all__ if isinstance(value := getattr(sk, name), type)]
    unmarked = [kind for kind in classes if not issubclass(kind, stored.Stored)]
    assert unmarked == [sk.WholeSample]  # which has no state
