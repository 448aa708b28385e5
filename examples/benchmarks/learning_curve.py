"""Predicted against true test error at four times the rows."""

import numpy as np
from scipy.optimize import least_squares
from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import predict_learning_curve

from common import data_sets, header, options, row

LEARNERS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)),
    "16-leaf tree": DecisionTreeClassifier(max_leaf_nodes=16, random_state=0),
    "5 neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier()),
}


def power_law_on_test_error(sizes: np.ndarray, errors: np.ndarray, size: int) -> float:
    def curve(p: np.ndarray, n: np.ndarray) -> np.ndarray:
        return p[0] + p[1] * (n / sizes[-1]) ** -p[2]

    start = [errors[-1] / 2, errors[-1] / 2, 0.5]
    fit = least_squares(lambda p: curve(p, sizes) - errors, start, bounds=(0, [1, 1, 2]))
    return float(curve(fit.x, np.array(size)))


def measure(
    estimator: BaseEstimator, X: np.ndarray, y: np.ndarray, n_trials: int, n_splits: int
) -> np.ndarray:
    """Predict from a fifth of the rows; the truth is measured with four fifths."""
    n_seen = len(y) // 5
    splits = ShuffleSplit(n_splits, train_size=4 * n_seen, test_size=n_seen, random_state=0)
    truth, results = 1 - cross_val_score(estimator, X, y, cv=splits).mean(), []
    for seed in range(n_trials):
        rows = np.random.default_rng(seed).permutation(len(y))[:n_seen]
        curve = predict_learning_curve(estimator, X[rows], y[rows], [4 * n_seen], n_splits=n_splits)
        sizes, errors = curve.measured_sizes, curve.measured_test_error
        guesses = (
            curve.test_error[0],
            power_law_on_test_error(sizes, errors, 4 * n_seen),
            errors[-1],
        )
        holds = curve.test_error_low[0] <= truth <= curve.test_error_high[0]
        results.append([truth, *np.abs(np.subtract(guesses, truth)), holds])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    given = options(__doc__)
    sets = data_sets(given.data) | {"digits": load_digits(return_X_y=True)}
    sets = {name: data for name, data in sets.items() if len(data[1]) >= 500}
    header("data, learner", "truth", "our miss", "test-only power law", "last point", "band holds")
    means = []
    for name, (X, y) in sets.items():
        for learner, estimator in LEARNERS.items():
            means.append(measure(estimator, X, y, *((1, 2) if given.quick else (6, 30))))
            row(f"{name}, {learner}", *(f"{value:.3f}" for value in means[-1]))
    row("mean", *(f"{value:.3f}" for value in np.mean(means, axis=0)))
