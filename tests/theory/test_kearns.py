import math
from functools import partial
from itertools import pairwise, product

import numpy as np
import pytest

from skcv_theory import theory
from skcv_theory.datasets import make_sparse_teacher


@pytest.mark.parametrize(("s", "gamma"), [(10, 0.524), (100, 0.338), (1000, 0.191)])
def test_closed_form_gives_the_papers_figures(s, gamma):
    assert theory.optimal_gamma(10_000, s) == pytest.approx(gamma, abs=0.001)


@pytest.mark.parametrize("s", range(1, 9))
def test_intervals_rate_matches_brute_force(s):
    for d in range(1, s + 2):
        errors = [
            np.mean(np.array(labels) != np.arange(s) % 2)
            for labels in product((0, 1), repeat=s)
            if sum(a != b for a, b in pairwise(labels)) < d
        ]
        assert theory.intervals_approximation(d, s) == pytest.approx(min(errors))


def test_perceptron_rate_matches_simulation():
    X, y = make_sparse_teacher(200_000, 12, 10, random_state=0)
    errors = [np.mean((X[:, :d].sum(axis=1) > 0) != y) for d in range(1, 11)]
    assert theory.perceptron_approximation(range(1, 11), 10) == pytest.approx(errors, abs=0.004)


def test_estimation_rates():
    assert (np.diff(theory.universal_estimation(np.arange(1, 101), 100)) > 0).all()
    assert theory.universal_estimation([10, 500], 100) == pytest.approx([0.57468, 1], abs=1e-5)
    assert theory.noisy_estimation(10, 100, 0.25) == 2 * theory.universal_estimation(10, 100)
    assert theory.square_root_estimation(4, 100) == pytest.approx(0.2)
    assert theory.power_law_approximation(20, c=10, alpha=2, floor=0.1) == pytest.approx(0.35)


@pytest.mark.parametrize(
    "approximation",
    [
        partial(theory.intervals_approximation, s=700),
        partial(theory.power_law_approximation, c=50),
        lambda d: 0.4 if d < 300 else math.exp(-d),
    ],
)
def test_selection_error_is_the_least_over_every_d(approximation):
    every = theory.predicted_error(np.arange(1, 7001), 0.3, 10_000, approximation)
    assert theory.predicted_selection_error(0.3, 10_000, approximation) == every.min()


@pytest.mark.parametrize("s", [10, 100, 500])
def test_best_gamma_and_its_range(s):
    rate = partial(theory.intervals_approximation, s=s)
    best = theory.predicted_best_gamma(10_000, rate)
    assert best == pytest.approx(theory.optimal_gamma(10_000, s), abs=0.02)
    low, high = theory.predicted_gamma_range(10_000, rate, tolerance=0.01)
    errors = theory.predicted_selection_error([low, best, high], 10_000, rate)
    assert low < best < high
    assert errors - errors[1] == pytest.approx([0.01, 0, 0.01])


def test_penalties():
    assert theory.grm_criterion(0.2, 10, 100) == pytest.approx(0.2 + 0.1 * (1 + math.sqrt(3)))
    assert theory.mdl_criterion([0.5, 0, 0], [50, 50, 51], 100).tolist() == [2, 1, math.inf]
