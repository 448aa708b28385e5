import pickle
from functools import partial

import numpy as np
import pytest
from sklearn import config_context
from sklearn import metrics as theirs
from sklearn.base import clone
from sklearn.datasets import load_diabetes, make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import certify, metrics
from skcv_theory.metrics.names import NAMED, as_given, metric_of_scoring
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.quick import quick_score
from skcv_theory.metrics.scorer_fields import takes_sample_weight
from skcv_theory.metrics.scorers import Recorded
from tests.given import Guesses, Says, Scores, columns, from_confusion

QUICK = [
    *("accuracy", "balanced_accuracy", "matthews_corrcoef", "f1_micro"),
    *("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"),
    *("f1", "precision", "recall", "jaccard", "f1_macro", "precision_macro", "recall_weighted"),
]
OWN_NAMES = {"error", "sensitivity", "specificity", "ppv", "npv", "cohen_kappa_score"}
OWN_NAMES |= {"observed_to_expected", "calibration_slope", "calibration_intercept"}


def missed(y, predictions):
    return (y != predictions) * 2.0


def responses(rng, classes, n, dtype=float):
    """Coarse probabilities, so that there are ties, zeros and ones."""
    probabilities = (rng.multinomial(8, np.ones(len(classes)) / len(classes), n) / 8).astype(dtype)
    probabilities[0] = np.eye(len(classes))[0]
    return {"predict": classes[probabilities.argmax(axis=1)], "predict_proba": probabilities}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("classes", [[0, 1], [1, 2], [False, True], ["a", "b"], [3, 5, 7]], ids=str)
@pytest.mark.parametrize("scoring", QUICK)
def test_a_quick_score_is_the_scorers_own(scoring, classes):
    rng, classes, tree = np.random.default_rng(0), np.array(classes), DecisionTreeClassifier()
    for weights, dtype in [(None, float), (None, np.float32), (rng.uniform(0.1, 2, 60), float)]:
        y, said = rng.choice(classes, 60), responses(rng, classes, 60, dtype)
        quick = quick_score(scoring, y, classes, weights)
        # scikit-learn's Brier score takes two labels only as numbers.
        is_text = scoring == "neg_brier_score" and classes.dtype.kind == "U"
        known, truth = (np.arange(2), classes.searchsorted(y)) if is_text else (classes, y)
        try:
            expected = get_scorer(scoring)(
                Recorded(tree, known, said.get), truth, truth, sample_weight=weights
            )
        except ValueError:
            assert quick is None
            continue
        if quick is None:
            assert (scoring, len(classes)) == ("average_precision", 3) or classes.dtype.kind == "U"
            continue
        method = next(method for method in quick.methods if method in said)
        assert quick(said[method], method) == pytest.approx(
            expected, rel=1e-6 if dtype is np.float32 else 1e-13
        )


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "f1", "matthews_corrcoef"])
def test_quick_scores_round_alike_so_that_ties_break_alike(scoring):
    rng, classes = np.random.default_rng(1), np.array([1, 2])
    for _ in range(15):
        y, margins = rng.choice(classes, 90), rng.normal(size=90).round(1)
        said = {"decision_function": margins, "predict": classes[(margins > 0) * 1]}
        quick = quick_score(scoring, y, classes)
        model = Recorded(LogisticRegression(), classes, said.get)
        assert quick(said[quick.methods[0]], quick.methods[0]) == get_scorer(scoring)(model, y, y)


@pytest.mark.parametrize(
    "name",
    ["accuracy", "balanced_accuracy", "r2"]
    + [f"neg_{kind}_error" for kind in ("mean_absolute", "mean_squared", "root_mean_squared")],
)
def test_a_summed_score_is_the_scorers_own_and_follows_from_its_total(name):
    rng, scorer = np.random.default_rng(3), get_scorer(name)
    like, classes, (y, said) = DecisionTreeClassifier(), np.arange(3), rng.integers(3, size=(2, 70))
    if "accuracy" not in name:
        like, classes, (y, said) = Ridge(), None, rng.normal(size=(2, 70))
    for scoring, weights in [(name, None), (scorer, None), (name, rng.integers(3, size=70))]:
        quick = quick_score(scoring, y, classes, weights)
        expected = scorer(Recorded(like, classes, lambda _: said), y, y, sample_weight=weights)
        assert quick(said, "predict") == expected
        total = quick.row_loss(said[:9], slice(9)).sum() + quick.row_loss(said)[9:].sum()
        assert quick.from_totals(np.array([total])) == pytest.approx([expected])
        assert np.isnan(quick(said[1:], "predict"))
    for no_labels in [said + 0.5, said.astype(str)] if classes is not None else []:
        assert np.isnan([quick(no_labels, "predict"), quick.row_loss(no_labels).sum()]).all()


@pytest.mark.parametrize(
    ("scorer", "is_quick"),
    [
        (make_scorer(theirs.recall_score, pos_label=0), True),
        (make_scorer(partial(theirs.precision_score, pos_label=0), zero_division=0), True),
        (make_scorer(theirs.fbeta_score, beta=2), True),
        (make_scorer(theirs.f1_score, average="micro"), True),
        (make_scorer(theirs.roc_auc_score, response_method="predict_proba"), True),
        (get_scorer("average_precision"), True),
        (get_scorer("f1_macro"), True),
        (get_scorer("neg_log_loss"), True),
        (make_scorer(theirs.accuracy_score, normalize=False), False),
        (make_scorer(theirs.accuracy_score, greater_is_better=False), False),
        (make_scorer(theirs.balanced_accuracy_score, adjusted=True), False),
        (make_scorer(theirs.precision_score, zero_division=1), False),
        (make_scorer(theirs.fbeta_score, beta=2, average="macro"), False),
        (make_scorer(theirs.recall_score, sample_weight=np.ones(60)), False),
        (make_scorer(theirs.roc_auc_score), False),
        (make_scorer(theirs.roc_auc_score, response_method="predict_proba", max_fpr=0.2), False),
    ],
)
def test_a_made_scorer_is_quick_only_where_its_settings_are_understood(scorer, is_quick):
    rng, classes = np.random.default_rng(4), np.arange(2)
    y, said = rng.choice(classes, 60), responses(rng, classes, 60)
    quick = quick_score(scorer, y, classes)
    assert (quick is not None) == is_quick
    if is_quick:
        method = next(method for method in quick.methods if method in said)
        expected = scorer(Recorded(DecisionTreeClassifier(), classes, said.get), y, y)
        assert quick(said[method], method) == pytest.approx(expected, rel=1e-13)


def test_who_takes_sample_weight():
    takers = ["f1", get_scorer("r2"), metrics.FBeta(2), lambda model, X, y, sample_weight: 0]
    assert all(map(takes_sample_weight, takers))
    others = ["neg_max_error", make_scorer(missed), lambda model, X, y: 0]
    assert not any(map(takes_sample_weight, others))


def test_quick_scores_on_rows_that_lack_a_class():
    classes, y, given = np.array([0, 1, 2]), [0, 0, 1], np.full((3, 3), 1 / 3)
    assert quick_score("neg_log_loss", y, classes)(given, "predict_proba") == pytest.approx(
        -np.log(3)
    )
    assert quick_score("roc_auc", [0, 0], classes[:2]) is None
    assert quick_score("neg_log_loss", [0, 3], classes) is None
    assert quick_score("rand_score", y, classes) is None
    assert np.isnan(quick_score("roc_auc", y, classes[:2])([0, np.nan, 1], "decision_function"))
    assert np.isnan(quick_score("neg_log_loss", y, classes)(given / 2, "predict_proba"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("name", sorted(set(NAMED) - OWN_NAMES))
def test_counts_as_weights_equal_repeated_rows(name):
    rng, metric = np.random.default_rng(2), NAMED[name]
    classes = np.arange(3 if name.endswith(("macro", "weighted", "micro", "coef")) else 2)
    like, y, said = DecisionTreeClassifier(), rng.choice(classes, 41), responses(rng, classes, 41)
    if metric.task == "regressor":
        like, classes, y, said = (
            Ridge(),
            None,
            rng.normal(size=41),
            {"predict": rng.normal(size=41)},
        )
    scorer, counts = get_scorer(name if metric.sign > 0 else f"neg_{name}"), rng.poisson(1, (3, 41))
    values = metric.statistic(Outcomes(Targets(y, classes), said))(counts.astype(float))
    for value, row in zip(values, counts, strict=True):
        model = Recorded(like, classes, lambda method, row=row: said[method].repeat(row, axis=0))
        assert metric.sign * value == pytest.approx(scorer(model, y, y.repeat(row)))


def test_metric_objects_have_their_stated_values_and_scikit_learns_sign():
    X, y = from_confusion([[135, 15], [5, 45]])
    assert metrics.Cost([[0, 1], [5, 0]])(Says(), X, y) == pytest.approx(-40 / 200)
    assert metrics.FBeta(2)(Says(), X, y) == theirs.fbeta_score(y, X[:, 0], beta=2)
    assert metrics.FBeta(1, pos_label=0)(Says(), X, y) == theirs.f1_score(y, X[:, 0], pos_label=0)
    assert metrics.BoundedLoss(missed, 0, 2)(Says(), X, y, sample_weight=y) == pytest.approx(-0.2)
    squared = metrics.BoundedLoss(lambda y, p: (y - p) ** 2, 0, 1, response_method="predict_proba")
    assert squared(Scores(), [[0.2], [0.6]], [0, 1]) == pytest.approx(-0.1)
    X, y = columns([1, -2, 3, 10]), np.zeros(4)
    assert metrics.CappedAbsoluteError(4)(Guesses(), X, y) == -2.5
    assert metrics.CappedSquaredError(4)(Guesses(), X, y) == -7.5
    assert metrics.ErrorQuantile(0.9)(Guesses(), X, y) == -np.quantile([1, 2, 3, 10], 0.9)
    assert metrics.ErrorQuantile(0.5)(Guesses(), X, y, sample_weight=[1, 1, 1, 9]) == -10


def test_metric_objects_serve_in_a_search_that_is_cloned_and_pickled():
    X, y = make_classification(120, random_state=0)
    scoring = {
        "cost": metrics.Cost(np.array([[0, 1], [1, 0]])),
        "f1": metrics.FBeta(1),
        "own": metrics.BoundedLoss(missed, 0, 2),
        "accuracy": "accuracy",
    }
    search = GridSearchCV(
        LogisticRegression(), {"tol": [1e-3, 1]}, scoring=scoring, refit="cost", cv=2
    )
    results = pickle.loads(pickle.dumps(clone(search).fit(X, y))).cv_results_
    assert results["mean_test_cost"] == pytest.approx(results["mean_test_accuracy"] - 1)
    assert results["mean_test_own"] == pytest.approx(2 * results["mean_test_cost"])


def test_routed_weights_reach_a_metric_object():
    X, y = load_diabetes(return_X_y=True)
    options = {"cv": 2, "params": {"sample_weight": np.arange(len(y)) % 3}}
    with config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight=False)
        plain = get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=True)
        ours = cross_val_score(model, X, y, scoring=metrics.CappedAbsoluteError(1e6), **options)
        assert ours == pytest.approx(cross_val_score(model, X, y, scoring=plain, **options))


def test_a_made_scorer_is_known_by_its_function_and_settings():
    (X, y), model = from_confusion([[135, 15], [5, 45]]), Says(("no", "yes"))
    y = model.classes_[y]
    for scorer, metric in [
        (make_scorer(theirs.recall_score, pos_label="no"), "recall"),
        (make_scorer(theirs.fbeta_score, beta=2, pos_label="no"), metrics.FBeta(2)),
        (make_scorer(theirs.zero_one_loss, greater_is_better=False), "error"),
    ]:
        assert certify(model, X, y, scorer) == certify(model, X, y, metric, pos_label="no")
        assert metric_of_scoring(scorer, model.classes_)[1] == (None if metric == "error" else "no")

    def accuracy_score(y, predictions):  # like its namesake but on this very table
        return np.mean(y == predictions) + 0.01 * (len(y) == 200)

    with pytest.raises(ValueError, match="estimate_interval"):
        certify(model, X, y, make_scorer(accuracy_score))
    assert metric_of_scoring(metrics.FBeta(2, pos_label="no")) == (metrics.FBeta(2), "no")
    assert metric_of_scoring("f1") == ("f1", 1)
    assert metric_of_scoring("average_precision", np.arange(3))[1] is None
    assert metric_of_scoring(lambda model, X, y: 0) == (None, None)
    assert [as_given(m).sign for m in ("r2", "neg_max_error", metrics.ErrorQuantile(0.9))] == [
        1,
        -1,
        -1,
    ]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: metrics.Cost([[0, 1, 2], [1, 0, 2]]), "square"),
        (lambda: metrics.Cost([[0, np.inf], [1, 0]]), "cost matrix.*infinity"),
        (lambda: metrics.FBeta(0), "beta"),
        (lambda: metrics.ErrorQuantile(90), "q must"),
        (lambda: metrics.CappedSquaredError(np.inf), "cap must"),
        (lambda: metrics.BoundedLoss(missed, 1, 1), "high must"),
        (lambda: metrics.BoundedLoss("missed", 0, 1), "callable"),
        (lambda: metrics.BoundedLoss(missed, 0, 1, response_method="proba"), "response_method"),
    ],
)
def test_bad_arguments_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
