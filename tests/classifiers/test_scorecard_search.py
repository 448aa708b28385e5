import time
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

from skcv_theory.classifiers._scorecards import annealing, search
from skcv_theory.classifiers._scorecards.annealing import _equal_weights
from skcv_theory.classifiers.scorecard import ScorecardClassifier
from skcv_theory.protocols import NotNested
from tests.classifiers.scorecard_oracle import all_conditions, best_card, random_table

fewest_errors = partial(ScorecardClassifier, loss="error")


def random_case(seed, size, with_limits, n_columns=3):
    """Rows, and the parameters. Some weights are too far apart for float64 to add them up."""
    rng = np.random.default_rng(seed)
    X = random_table(rng, rng.integers(6, 40), n_columns)
    y = np.append([True, False], rng.random(len(X) - 2) < rng.uniform(0.2, 0.8))
    weights = rng.choice([[1, 1, 1], [1, 2, 3], [1, 7, 2**34]][seed % 3], len(X))
    params = {"max_points": int(rng.integers(1, 4))}
    if with_limits:
        usable = sorted({name for name, _, _ in all_conditions(X)})
        params["include"] = rng.permutation(usable)[: rng.integers(size + 1)].tolist()
        params["signs"] = {name: rng.choice([-1, 1]) for name in X if "text" not in name}
    return X, y, weights, params


def rank(model, X, y, weights):
    return weights @ (model.predict(X) != y), len(model.points_), np.abs(model.points_).sum()


def card_of(model):
    return model.conditions_, model.points_.tolist(), model.threshold_, model.totals_.tolist()


def noisy_rows(n_rows=300, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).round(2)
    return X, X[:, :4] @ [1, -1, 0.7, 0.5] + rng.normal(size=n_rows) > 0


def assert_keeps_limits(model, X):
    assert 0 not in model.points_
    assert np.abs(model.points_).max(initial=0) <= model.max_points
    assert len(set(model.conditions_)) == len(model.points_) <= model.max_conditions
    assert set(model.include or ()) <= {condition.column for condition in model.conditions_}
    for name, sign in (model.signs or {}).items():
        rising = X[name].dropna().drop_duplicates().sort_values()
        rows = X.iloc[[0] * len(rising)].assign(**{name: rising.array})
        assert (sign * np.diff(model.decision_function(rows)) >= 0).all()


@pytest.mark.parametrize("with_limits", [False, True])
@pytest.mark.parametrize("size", [1, 2])
def test_one_and_two_conditions_equal_brute_force(size, with_limits):
    for seed in range(45):
        X, y, weights, params = random_case(seed, size, with_limits)
        model = fewest_errors(size, min_samples_condition=1, **params).fit(X, y, weights)
        best = best_card(X, y, weights, size, **params)
        assert rank(model, X, y, weights) == best
        assert model.optimal_
        assert model.training_error_ == best[0] / weights.sum()
        assert_keeps_limits(model, X)


@pytest.mark.parametrize("with_limits", [False, True])
def test_the_search_finds_the_best_of_three_conditions(with_limits):
    for seed in range(12):
        X, y, weights, params = random_case(seed, 3, with_limits)
        model = fewest_errors(3, **params).fit(X, y, weights)
        assert rank(model, X, y, weights) == best_card(X, y, weights, 3, **params)


def test_long_cards_keep_the_limits_and_claim_only_what_no_rule_beats():
    claims = []
    for seed in range(30):
        X, y, weights, params = random_case(seed, 4, True, n_columns=5)
        model = fewest_errors(6, effort=0.1, **params).fit(X, y, weights)
        assert_keeps_limits(model, X)
        errors = rank(model, X, y, weights)[0]
        assert model.training_error_ == errors / weights.sum()
        by_row = pd.DataFrame({"yes": weights * y, "no": weights * ~y})
        unavoidable = by_row.groupby([X[name] for name in X], dropna=False).sum().min(axis=1).sum()
        assert model.optimal_ == (errors == unavoidable)
        claims.append(model.optimal_)
    assert 0 < sum(claims) < len(claims)


def test_two_conditions_are_not_claimed_when_too_many_to_try(monkeypatch):
    X, y = noisy_rows()
    proved = fewest_errors(2).fit(X, y)
    monkeypatch.setattr(search, "MOST_PAIR_STEPS", 10)
    searched = fewest_errors(2).fit(X, y)
    assert (proved.optimal_, searched.optimal_) == (True, False)
    assert searched.training_error_ == proved.training_error_


@pytest.mark.parametrize(
    ("points", "cutoff"), [([1, 1, 1], 2), ([2, -1, 1, -1], 1), ([3, 2, -2, 1, 1], 2), ([1] * 7, 4)]
)
def test_a_planted_card_comes_back_in_lowest_terms(points, cutoff):
    X = np.array(list(product([False, True], repeat=9)))
    model = fewest_errors(8).fit(X, X[:, : len(points)] @ points >= cutoff)
    assert list(map(str, model.conditions_)) == [f"x{j} is True" for j in range(len(points))]
    assert model.points_.tolist() == points
    assert (model.threshold_, model.training_error_, model.optimal_) == (cutoff - 0.5, 0, True)


def test_a_noisy_vote_is_found_although_its_parts_are_traps():
    for seed in range(56, 60):  # 58 needs a fresh start
        rng = np.random.default_rng(seed)
        X = rng.integers(0, 4, (3000, 20))
        votes = (X[:, :7] <= rng.integers(0, 3, 7)).sum(axis=1)
        y = votes + rng.normal(0, 0.35, len(X)) > 3.5
        assert fewest_errors(7).fit(X, y).training_error_ <= np.mean((votes > 3) != y)


def test_no_point_of_a_card_can_move_towards_zero():
    X, y = noisy_rows()
    for seed in range(3):
        model = fewest_errors(8, max_points=20, effort=0.1, random_state=seed).fit(X, y)
        holds = np.array([c.holds(X[:, int(c.column[1:])]) for c in model.conditions_])
        for step in [*np.diag(np.sign(model.points_)), *np.diag(model.points_)]:
            totals = (model.points_ - step) @ holds
            assert min(np.mean((totals >= t) != y) for t in set(totals)) > model.training_error_


def test_row_order_repeats_and_the_scale_of_weights_change_nothing():
    X, y = noisy_rows()
    rng, model = np.random.default_rng(0), fewest_errors(6, effort=0.1)
    weights = rng.integers(0, 4, len(y))
    expected = card_of(model.fit(X, y, weights))
    repeated = rng.permutation(np.repeat(np.arange(len(y)), weights))
    rates = model.rates_
    assert card_of(model.fit(X[repeated], y[repeated])) == expected
    assert model.rates_.tolist() == rates.tolist()
    assert card_of(model.fit(X[repeated.repeat(2)], y[repeated.repeat(2)])) == expected
    assert card_of(model.fit(X, y, weights * 0.1)) == expected
    assert card_of(model.fit(X, y)) != expected

    weights, order = rng.lognormal(size=len(y)), rng.permutation(len(y))
    expected = card_of(model.fit(X, y, weights))
    assert card_of(model.fit(X[order], y[order], weights[order])) == expected
    assert model.training_error_ == pytest.approx(1 - model.score(X, y, weights), abs=1e-12)


def test_class_weights_are_sample_weights():
    X, y = noisy_rows()
    for given, factor in [({True: 3}, 3), ("balanced", (~y).sum() / y.sum())]:
        by_class = fewest_errors(4, class_weight=given).fit(X, y)
        assert card_of(by_class) == card_of(fewest_errors(4).fit(X, y, np.where(y, factor, 1)))


def test_the_search_sees_each_weight_to_one_part_in_128():
    rng = np.random.default_rng(0)
    net = np.append(rng.lognormal(20, 5, 300) * rng.choice([-1, 0, 1], 300), [1001] * 40).astype(
        int
    )
    seen = np.zeros_like(net)
    for weight, rows in _equal_weights(net):
        seen[rows] += weight
    np.testing.assert_allclose(seen, net, rtol=1 / 128)
    assert (seen[300:] == 1001).all()


@pytest.mark.parametrize("include", [None, [5, 4, 0]])
def test_a_path_equals_separate_fits(include):
    X, y = noisy_rows()
    template = fewest_errors(include=include, signs={1: -1}, effort=0.1)
    path = template.fit_path(X, y)
    assert list(path.values) == list(range(3 if include else 1, 11))
    assert not hasattr(template, "classes_")
    assert (np.diff(path.training_errors) <= 0).all()
    for index, size in enumerate(path.values):
        model, separate = path.model(index), template.set_params(max_conditions=size).fit(X, y)
        assert card_of(model) == card_of(separate)
        assert (model.get_params(), model.optimal_) == (separate.get_params(), separate.optimal_)
        np.testing.assert_array_equal(model.training_errors_, separate.training_errors_)
        assert path.training_errors[index] == np.mean(model.predict(X) != y)
    assert np.isnan(model.training_errors_).sum() == (2 if include else 0)


def test_a_path_ends_where_no_card_can_do_better_and_declines_invalid_sizes():
    X, _ = noisy_rows()
    y = X[:, 0] > np.median(X[:, 0])
    assert fewest_errors().fit_path(X, y).values == [1]
    assert fewest_errors().fit_path(X, y, [1, 7]).model(1).training_errors_.tolist() == [0] * 7
    for values in ([1, 2], [2, 101]):
        with pytest.raises(NotNested):
            fewest_errors(include=[0, 1]).fit_path(X, y, values)


def test_effort_pays():
    X, y = noisy_rows(200, 40)
    little, much = (fewest_errors(7, effort=e).fit(X, y).training_error_ for e in (0.01, 3))
    assert much < little


def test_max_time_ends_any_effort_with_a_card_that_keeps_the_limits(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(search, "_compile", lambda: None)
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    X, y = noisy_rows()
    X = pd.DataFrame(X, columns=list("abcdef"))
    for size, include, max_time in [(2, None, 4), (6, ["d", "e", "f"], 0.5), (6, None, 60)]:
        model = fewest_errors(size, include=include, effort=1e9, max_time=max_time).fit(X, y)
        assert not model.optimal_
        assert model.training_error_ == np.mean(model.predict(X) != y)
        assert_keeps_limits(model, X)
    assert model.training_errors_[5] < model.training_errors_[2]  # the last sizes got time too


def test_short_calls_of_the_kernel_give_the_same_card(monkeypatch):
    X, y = noisy_rows()
    expected = card_of(fewest_errors(6, effort=0.1).fit(X, y))
    monkeypatch.setattr(annealing, "_WORK_AT_ONCE", 1)
    assert card_of(fewest_errors(6, effort=0.1).fit(X, y)) == expected


def test_each_kernel_is_compiled_once_and_before_the_clock_starts():
    search._compile()
    X, y = noisy_rows()
    for table in (X[:, :1], np.asfortranarray(X, np.float32), pd.DataFrame(X).round().astype(str)):
        fewest_errors(4, include=[0], effort=0.01).fit(table, y, np.arange(len(y)) ** 0.5)
    kernels = [annealing.anneal, search._add_joint, search._try_pairs, search._best_gains]
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 4
