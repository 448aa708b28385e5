"""What `optimal_` and solver="exact" promise, against brute force."""

import math
import warnings
from itertools import combinations, product

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.classifiers._halfspaces import arrangement
from skcv_theory.classifiers._halfspaces.columns import Columns
from skcv_theory.classifiers._halfspaces.margin import with_included
from skcv_theory.classifiers._halfspaces.proof import Prover, read_grid
from skcv_theory.classifiers._halfspaces.proof_kernels import PairBounds, monotone_may_beat
from skcv_theory.classifiers._halfspaces.rows import MergedRows
from skcv_theory.classifiers._halfspaces.workers import Workers
from skcv_theory.classifiers.sparse_perceptron import SparsePerceptron
from skcv_theory.datasets import make_sparse_teacher
from tests.classifiers.halfspace_oracle import fewest_errors

TABLES = {
    "small integers": lambda rng, shape: rng.integers(-2, 3, shape),
    "binary": lambda rng, shape: rng.integers(0, 2, shape),
    "rank two": lambda rng, shape: (
        rng.integers(-2, 3, (shape[0], 2)) @ rng.integers(-1, 2, (2, shape[1]))
    ),
    "floats and zeros": lambda rng, shape: rng.normal(size=shape) * (rng.random(shape) < 0.7),
    "three floats": lambda rng, shape: rng.normal(size=3)[rng.integers(3, size=shape)],
}


def draw(table, seed, shape):
    rng = np.random.default_rng(seed)
    y = np.append([0, 1], rng.integers(2, size=shape[0] - 2))
    return TABLES[table](rng, shape).astype(float), y, rng.integers(1, 4, shape[0])


def errors_of(model, X, y, weights):
    return weights[model.predict(X) != y].sum()


def prove_unaided(X, y, weights, size, fit_intercept, include=None, signs=None):
    """The proved count and that of the rule found, with no search to start from."""
    rows, limits = (
        MergedRows.merge(X, y == 1, weights, fit_intercept),
        Constraints.of(include, signs, X),
    )
    prover = Prover(rows, Columns.describe(rows, limits), Workers(1, None), math.inf)
    rule, fewest = prover.prove(size, with_included(rows, limits, rows.best_constant()))
    unit = weights.sum() // rows.total_weight
    return fewest * unit, rule.errors * unit


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("size", "shape"), [(1, (12, 3)), (2, (11, 3)), (3, (10, 4)), (4, (8, 4))])
def test_exact_solver_matches_the_oracle(table, size, shape, fit_intercept):
    for seed in range(5):
        X, y, weights = draw(table, seed, shape)
        fewest = fewest_errors(X, y, size, weights, fit_intercept)
        model = SparsePerceptron(size, solver="exact", fit_intercept=fit_intercept)
        with warnings.catch_warnings():
            if table == "three floats" and not fit_intercept:
                # The optimum may need scores of exactly 0, which such floats cannot always give.
                warnings.simplefilter("ignore", ConvergenceWarning)
            model.fit(X, y, weights)
        assert model.optimal_ == (errors_of(model, X, y, weights) == fewest)
        assert model.optimal_ or (table == "three floats" and not fit_intercept)
        if size > 1 and np.ptp(X, axis=0).all():
            assert prove_unaided(X, y, weights, size, fit_intercept)[0] == fewest


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("table", ["small integers", "binary", "rank two", "floats and zeros"])
@pytest.mark.parametrize(("size", "shape"), [(1, (12, 3)), (2, (10, 3)), (3, (8, 4)), (4, (7, 4))])
def test_limits_match_the_oracle(table, size, shape, fit_intercept):
    for seed in range(5):
        X, y, weights = draw(table, seed, shape)
        rng = np.random.default_rng([seed, size])
        include = rng.permutation(shape[1])[: rng.integers(min(size, 2) + 1)].tolist()
        signs = {j: sign for j, sign in enumerate(rng.integers(-1, 2, shape[1]).tolist()) if sign}
        fewest = fewest_errors(X, y, size, weights, fit_intercept, include, signs)
        for solver in ("search", "exact"):
            model = SparsePerceptron(
                size, include=include, signs=signs, solver=solver, fit_intercept=fit_intercept
            ).fit(X, y, weights)
            assert set(include) <= set(np.flatnonzero(model.coef_))
            assert np.count_nonzero(model.coef_) <= size
            assert all(model.coef_[0, j] * sign >= 0 for j, sign in signs.items())
            assert model.optimal_ or (solver == "search" and size > 2)
            assert errors_of(model, X, y, weights) == fewest or not model.optimal_
        if size > 1 and np.ptp(X, axis=0).all():
            unaided = prove_unaided(X, y, weights, size, fit_intercept, include, signs)
            assert unaided == (fewest, fewest)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(("size", "shape"), [(2, (70, 4)), (3, (30, 3)), (4, (14, 4))])
def test_the_float_bounds_never_hide_the_optimum(table, size, shape, fit_intercept, monkeypatch):
    problems = [draw(table, seed, shape) for seed in range(3)]
    problems = [problem for problem in problems if np.ptp(problem[0], axis=0).all()]
    pruned = [prove_unaided(*problem, size, fit_intercept) for problem in problems]
    monkeypatch.setattr(arrangement, "first_useful_pivot", lambda _, __, start, *___: start)
    monkeypatch.setattr(Prover, "_may_beat", lambda *_: True)
    assert pruned
    assert pruned == [prove_unaided(*problem, size, fit_intercept) for problem in problems]


@pytest.mark.parametrize(("n_rows", "n_ranks"), [(40, 3), (200, 32), (300, 5000), (3000, 2048)])
def test_the_monotone_bound_is_the_error_of_the_best_staircase(n_rows, n_ranks):
    rng = np.random.default_rng(n_rows)
    ranks, votes = rng.integers(n_ranks, size=n_rows), rng.integers(-3, 4, n_rows)
    order, fewest = rng.permutation(n_rows), math.inf
    for rows, heights in product([order, order[::-1]], [ranks, n_ranks - 1 - ranks]):
        errors = np.zeros(n_ranks + 1)  # by the height of the staircase so far
        for row in rows:
            above = heights[row] >= np.arange(n_ranks + 1)
            errors = np.minimum.accumulate(errors) + abs(votes[row]) * (above != (votes[row] > 0))
        fewest = min(fewest, int(errors.min()))
    work = rng.integers(99, size=(3, n_ranks + 33))
    assert monotone_may_beat(order, ranks, n_ranks, votes, fewest + 1, 0, 0, work)
    assert not monotone_may_beat(order, ranks, n_ranks, votes, fewest, 0, 0, work)


@pytest.mark.parametrize("seed", range(3))
def test_the_bounds_on_sparse_pairs_never_hide_a_better_rule(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-1, 3, (24, 6)) * (rng.random((24, 6)) < 0.3) + 7.0 * (seed == 0)
    y, weights = rng.integers(2, size=24), rng.integers(1, 4, 24) + 2**55 * (seed == 1)
    rows = MergedRows.merge(X, y == 1, weights, True)
    bounds = PairBounds(rows, Columns.describe(rows, Constraints.of(None, None, X)))
    assert len(bounds.sparse_slots) > 2
    for pair in combinations(bounds.sparse_slots, 2):
        avoidable = fewest_errors(X[:, pair], y, 2, weights) - rows.unavoidable_errors
        assert bounds.may_beat(*pair, avoidable + 1)


@pytest.mark.parametrize("seed", range(18))
def test_the_bound_on_bins_of_many_rows_spares_a_pair_that_a_rule_shows_to_be_good(seed):
    rng = np.random.default_rng(seed)
    X = np.round(rng.normal(size=(1500, 3)), [0, 1, 6][seed % 3])
    X[:, 0] *= rng.random(1500) < 0.6
    X[:, 2] = np.arange(1500)  # keeps the rows distinct
    coef = rng.normal(size=2)
    predicted = X[:, :2] @ coef > 0.1
    y = predicted ^ (rng.random(1500) < 0.02 * (seed // 9))
    signs = dict(enumerate(np.sign(coef).astype(int).tolist())) if seed % 2 else None
    rows = MergedRows.merge(X, y, None, True)
    bounds = PairBounds(rows, Columns.describe(rows, Constraints.of(None, signs, X)))
    assert bounds.may_beat(0, 1, (predicted != y).sum() + 1)
    assert not bounds._cells_may_beat(0 if abs(coef[0]) < abs(coef[1]) else 1, 2, 50)


@pytest.mark.parametrize("seed", range(5))
def test_two_columns_match_every_line_through_two_rows(seed):
    X, y = make_sparse_teacher(80, 4, 3, noise=0.25, random_state=seed)
    fewest = len(y)
    for support in combinations(range(4), 2):
        points = X[:, support]
        for i, j in combinations(range(len(y)), 2):  # in general position, both can be made right
            (dx, dy), offsets = points[j] - points[i], points - points[i]
            wrong = np.delete((offsets @ [-dy, dx] > 0) != y, [i, j]).sum()
            fewest = min(fewest, wrong, len(y) - 2 - wrong)
    model = SparsePerceptron(2).fit(X, y)
    assert ((model.predict(X) != y).sum(), model.optimal_) == (fewest, True)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize(
    "rewrite",
    [lambda X: X / 10, lambda X: 0.1 * X + 1000.3, lambda X: (X - X.mean(axis=0)) / X.std(axis=0)],
    ids=["decimals", "offset", "standardised"],
)
def test_rows_that_are_collinear_on_paper_count_as_collinear(rewrite, size):
    for seed in range(6):
        whole, y, weights = draw("small integers", seed, (10, 3))
        model = SparsePerceptron(size, solver="exact").fit(rewrite(whole), y, weights)
        assert model.optimal_
        assert errors_of(model, rewrite(whole), y, weights) == fewest_errors(
            whole, y, size, weights
        )


def test_a_bend_of_1e_minus_12_is_not_rounding():
    X, y = np.array([[0, 0], [1, 1 + 1e-12], [2, 2]]), [0, 1, 0]
    model = SparsePerceptron(2, solver="exact").fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.optimal_


def test_an_optimum_that_float64_cannot_follow_is_not_claimed():
    celsius = np.random.default_rng(0).normal(15, 10, 60)
    X = np.column_stack([celsius, celsius * 1.8 + 32])
    y = np.random.default_rng(1).integers(2, size=60)
    with pytest.warns(ConvergenceWarning, match="float64"):
        model = SparsePerceptron(2, solver="exact").fit(X, y)
    assert not model.optimal_
    assert model.training_error_ == np.mean(model.predict(X) != y)
    assert not SparsePerceptron(2).fit(X, y).optimal_


def test_without_an_intercept_the_best_rule_may_need_rows_on_its_boundary():
    X, y = np.array([[1, 2], [-1, -2], [3, 1], [1, 3]]), [0, 0, 1, 0]
    model = SparsePerceptron(2, fit_intercept=False).fit(X, y)
    assert model.predict(X).tolist() == y
    assert model.decision_function(X)[:2].tolist() == [0, 0]
    assert model.optimal_


def test_columns_that_span_hundreds_of_digits_are_proved():
    for seed in range(4):
        X, y, weights = draw("floats and zeros", seed, (9, 2))
        X[0, 0] = 1e-200
        assert prove_unaided(X, y, weights, 2, True)[0] == fewest_errors(X, y, 2, weights)


@pytest.mark.parametrize("may_shift", [True, False])
@pytest.mark.parametrize(
    "column",
    [[0.1, 0.2, 0.7], [0.3, 0.1 + 0.2, 1], [1e15, 1e15 + 1], [-1 / 3, 0, 2 / 3], [5e-324, 1e308]],
)
def test_a_grid_keeps_values_apart_and_moves_them_by_rounding_at_most(column, may_shift):
    grid = read_grid(np.array(column, dtype=float), may_shift)
    written = [float(grid.origin + grid.step * level) for level in grid.levels[grid.ranks]]
    assert len(set(grid.levels)) == len(column)
    assert written == pytest.approx(column, rel=0, abs=2.0**-48 * np.abs(column).max())
    assert may_shift or grid.origin == 0


def test_the_search_claims_only_what_is_proved():
    X, y = load_breast_cancer(return_X_y=True)
    path = SparsePerceptron().fit_path(X, y, [1, 2, 3])
    assert (path.training_errors[:2] * len(y)).round().tolist() == [44, 20]
    assert [path.model(index).optimal_ for index in range(3)] == [True, True, False]


def test_two_columns_are_left_unproved_where_that_is_costly():
    X, y = make_sparse_teacher(100, 2000, 5, noise=0.3, random_state=0)
    assert not SparsePerceptron(2).fit(X, y).optimal_


def test_errors_that_no_rule_could_avoid_are_a_proof():
    X, y = make_sparse_teacher(300, 8, 4, random_state=0)
    X, y = np.vstack([X, X[:5]]), np.append(y, 1 - y[:5])
    model = SparsePerceptron(6).fit(X, y)
    assert (model.training_error_, model.optimal_) == (5 / 305, True)


def test_threads_do_not_change_the_exact_result():
    X, y = make_sparse_teacher(60, 6, 4, noise=0.3, random_state=0)
    one, two = (
        SparsePerceptron(3, solver="exact", effort=1e-3, n_jobs=n).fit(X, y) for n in (1, 2)
    )
    assert one.optimal_
    assert (one.to_text(), one.optimal_) == (two.to_text(), two.optimal_)


def test_a_large_proof_is_refused_with_its_size_and_the_alternative():
    X, y = make_sparse_teacher(500, 40, 5, noise=0.1, random_state=0)
    with pytest.raises(ValueError, match=r"500 distinct rows and 40 columns.*steps.*'search'"):
        SparsePerceptron(5, solver="exact").fit(X, y)


def test_a_proof_cut_short_is_not_claimed():
    X, y = make_sparse_teacher(600, 12, 5, noise=0.4, random_state=0)
    model = SparsePerceptron(3, solver="exact", max_time=0.2).fit(X, y)
    assert not model.optimal_
    assert model.training_error_ == np.mean(model.predict(X) != y)
