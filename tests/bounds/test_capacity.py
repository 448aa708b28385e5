import json
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import (
    ErrorBound,
    ExchangeableBound,
    IntervalClassifier,
    SparsePerceptron,
    theory,
    training_bound,
)
from skcv_theory.bounds.capacity import model_class_of, shape_of
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from tests.bounds.pattern_oracle import (
    card_labelings,
    linear_labelings,
    step_labelings,
    tree_labelings,
)

STUMP = DecisionTreeClassifier(max_depth=1)


def log_count(estimator, X, n_classes=2):
    return model_class_of(estimator).log_growth(shape_of(X, n_classes))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("estimator", "oracle", "size", "n_classes", "shape"),
    [
        (IntervalClassifier(2), step_labelings, 2, 2, (12, 2)),
        (IntervalClassifier(3), step_labelings, 3, 2, (12, 1)),
        (IntervalClassifier(2), step_labelings, 2, 3, (8, 1)),
        (STUMP, tree_labelings, 2, 2, (14, 2)),
        (DecisionTreeClassifier(max_leaf_nodes=3), tree_labelings, 3, 2, (16, 1)),
        (STUMP, tree_labelings, 2, 3, (12, 1)),
        (LogisticRegression(), linear_labelings, 2, 2, (7, 2)),
        (LogisticRegression(), linear_labelings, 1, 3, (5, 1)),
        (SparsePerceptron(1), linear_labelings, 1, 2, (7, 2)),
        (
            make_pipeline(SelectKBest(k=1), IntervalClassifier(2, feature=0)),
            step_labelings,
            2,
            2,
            (12, 3),
        ),
    ],
)
def test_counts_cover_brute_force(estimator, oracle, size, n_classes, shape, seed):
    rng = np.random.default_rng(seed)
    X = rng.random(shape) if seed == 0 else rng.integers(5, size=shape).astype(float)
    if seed == 2 and oracle is not linear_labelings:
        X[0] = X[1, 0] = np.nan
    y = rng.integers(n_classes, size=len(X))
    patterns = {tuple(y != labels) for labels in oracle(X, size, n_classes)}
    assert math.log(len(patterns)) <= log_count(estimator, X, n_classes) + 1e-9


def assert_fits_are_counted(estimator, X, labelings):
    """The count covers the oracle's labelings, and those cover what fits on some rows predict."""
    assert math.log(len(labelings)) <= log_count(estimator, X) + 1e-9 < len(X) * math.log(2)
    rng, n_train = np.random.default_rng(0), len(X) - 2
    for _ in range(20):
        train, y = rng.permutation(len(X))[:n_train], rng.permutation(n_train) % 2
        assert tuple(estimator.fit(X.take(train, axis=0), y).predict(X)) in labelings


@pytest.mark.parametrize(("max_conditions", "max_points"), [(1, 3), (2, 1)])
def test_a_scorecard_on_a_raw_table_is_counted(max_conditions, max_points):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "job": rng.choice(["a", "b", "c", None], 24),
            "income": rng.choice([1, 2, 5, 7, 9, np.nan], 24),
            "day": pd.to_datetime(rng.choice(["2020-01-01", "2021-03-04", "2022-05-06", None], 24)),
        }
    )
    card = ScorecardClassifier(max_conditions, max_points=max_points)
    assert_fits_are_counted(card, table, card_labelings(table, max_conditions, max_points))


@pytest.mark.parametrize(
    ("estimator", "oracle", "size"),
    [
        (IntervalClassifier(2, min_samples_segment=2), step_labelings, 2),
        (IntervalClassifier(2, min_recall={1: 0.9}), step_labelings, 2),
        (SparsePerceptron(1, include=[1]), linear_labelings, 1),
        (SparsePerceptron(1, signs={0: 1, 1: -1}), linear_labelings, 1),
    ],
    ids=["min_samples_segment", "min_recall", "include", "signs"],
)
def test_limits_keep_a_fit_within_the_class_that_is_counted(estimator, oracle, size):
    X = np.random.default_rng(0).random((7, 2))
    assert_fits_are_counted(estimator, X, oracle(X, size, 2))


def test_counts_are_tight_in_general_position():
    X = np.random.default_rng(0).random((7, 2))
    assert math.exp(log_count(LogisticRegression(), X)) == pytest.approx(
        len(linear_labelings(X, 2, 2))
    )
    steps = step_labelings(X[:, 1:], 3, 2)
    assert math.exp(log_count(IntervalClassifier(3, feature=1), X)) == pytest.approx(len(steps))


def test_repeated_rows_and_named_columns_lower_the_count():
    X = np.tile(np.eye(5), (20, 1))
    assert log_count(DecisionTreeClassifier(), sparse.csr_array(X)) == pytest.approx(
        5 * math.log(2)
    )
    frame = pd.DataFrame({"text": list("abcdef"), "x": [1, 1, 2, 2, 3, 3]})
    assert log_count(IntervalClassifier(2, feature="x"), frame) == pytest.approx(math.log(6))


def test_pipelines_are_counted_as_a_whole():
    X, linear = np.random.default_rng(0).random((200, 10)), LogisticRegression()
    dense = theory.log_growth_halfspaces(200, 10)
    for steps, expected in (
        ((StandardScaler(), "passthrough", linear), dense),
        ((PCA(2), linear), dense),
        ((PCA(5), SelectKBest(k=2), SparsePerceptron(1)), dense),
        ((SelectKBest(k=3), StandardScaler(), linear), theory.log_growth_halfspaces(200, 10, 3)),
        ((SelectKBest(k=3), PCA(1), linear), theory.log_growth_halfspaces(200, 10, 3)),
        ((MinMaxScaler(), STUMP), log_count(STUMP, X)),
    ):
        assert log_count(make_pipeline(*steps), X) == pytest.approx(expected)


class OwnLogistic(LogisticRegression):
    pass


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (KNeighborsClassifier(), "KNeighborsClassifier"),
        (RandomForestClassifier(2), "RandomForestClassifier"),
        (SVC(), "SVC"),
        (SVC(kernel="linear"), "pairs"),
        (OwnLogistic(max_iter=999), "OwnLogistic"),
        (make_pipeline(TargetEncoder(), STUMP), "TargetEncoder"),
        (make_pipeline(PCA(), STUMP), "PCA"),
        (make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "clip=True"),
    ],
)
def test_anything_else_is_refused_by_name(estimator, name):
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match=f"{name}.*holdout.*resample"):
        ExchangeableBound("union").report(estimator, X, y)
    with pytest.raises(ValueError, match=name):
        training_bound(estimator.fit(X, y), X, y)


@pytest.mark.parametrize(
    ("parent", "method"),
    [
        (SparsePerceptron, "decision_function"),
        (SparsePerceptron, "predict"),
        (SparsePerceptron, "fit"),
        (IntervalClassifier, "predict"),
        (IntervalClassifier, "_respond"),
    ],
)
def test_a_subclass_that_may_predict_otherwise_is_refused(parent, method):
    assert hasattr(parent, method)
    with pytest.raises(ValueError, match="Bent"):
        model_class_of(type("Bent", (parent,), {method: lambda self, X: X})())


def test_a_subclass_that_only_prints_otherwise_keeps_its_count():
    renamed = type("Renamed", (IntervalClassifier,), {"to_text": lambda self: "a rule"})
    assert model_class_of(renamed()) == model_class_of(IntervalClassifier())


def test_a_cap_that_was_set_after_the_fit_is_refused():
    X, y = make_classification(100, flip_y=0.5, random_state=0)
    with pytest.raises(ValueError, match="capped at 2 after its fit"):
        training_bound(DecisionTreeClassifier().fit(X, y).set_params(max_depth=1), X, y)


@dataclass(frozen=True)
class OneModel(theory.ModelClass):
    def log_count(self, rows):
        return 0.0


class SignOfFirstColumn(LogisticRegression):
    def predict(self, X):
        return (X[:, 0] > 0).astype(int)

    def model_class(self):
        return OneModel()


def test_anyone_can_offer_a_count():
    X, y = make_classification(100, random_state=0)
    assert ExchangeableBound("union").report(SignOfFirstColumn(), X, y).log_cardinality == 0
    bound = training_bound(SignOfFirstColumn().fit(X, y), X, y)
    assert ErrorBound.from_dict(json.loads(json.dumps(bound.to_dict()))) == bound
    with pytest.raises(ValueError, match="StandardScaler"):
        model_class_of(make_pipeline(StandardScaler(), SignOfFirstColumn()))


def test_vc_dimensions_follow_from_the_counts():
    assert theory.Halfspaces().vc_dimension(20) == 21
    assert theory.Steps(7).vc_dimension(1) == 7
    assert theory.VCClass(300).vc_dimension(1) == 300
    assert theory.Trees(None).vc_dimension(3) is None
