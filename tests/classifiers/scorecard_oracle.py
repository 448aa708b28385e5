"""Small raw tables, and their best scorecards by trying every one."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy.special import expit


def random_table(rng, n_rows, n_columns=3):
    """Columns of few values, so that every gap between two of them is a threshold."""
    makers = {
        "number": lambda: pd.Series(rng.integers(-2, 2, n_rows) * 0.3),
        "text": lambda: pd.Series(rng.choice(list("abc"), n_rows), dtype=object),
        "flag": lambda: pd.Series(rng.random(n_rows) < 0.4, dtype="boolean"),
        "date": lambda: pd.Series(
            np.datetime64("2024-02-28", "s") + rng.integers(0, 3, n_rows) * 86_400
        ),
    }
    kinds = rng.choice(list(makers), n_columns, p=[0.4, 0.2, 0.2, 0.2])
    X = pd.DataFrame({f"{kind}{j}": makers[kind]() for j, kind in enumerate(kinds)})
    for name in X:
        X.loc[rng.random(n_rows) < rng.choice([0, 0.2]), name] = None
    return X


def all_conditions(X):
    """(column, where it holds, +1 if that is at the larger values and -1 if at the smaller)."""
    found = []
    for name, column in X.items():
        values, missing = sorted(column.dropna().unique()), column.isna()
        if name.startswith("text"):
            own = [(column == value, 0) for value in values]
        else:
            own = [(column <= value, -1) for value in values[:-1]]
            own += [(column > value, +1) for value in values[:-1] if missing.any()]
        for holds, trend in [*own, (missing, 0)]:
            holds = holds.fillna(False).to_numpy(dtype=bool)
            if 0 < holds.sum() < len(X):
                found.append((name, holds, trend))
    return found


def best_card(X, y, weights, size, max_points, include=(), signs=None):
    """The least (weight of the errors, number of conditions, sum of the absolute points)."""
    conditions, best = all_conditions(X), (np.inf,)
    amounts = [amount for amount in range(-max_points, max_points + 1) if amount]
    for length in range(size + 1):
        cutoffs = np.arange(-length * max_points, length * max_points + 2)
        for card in combinations(conditions, length):
            if set(include) <= {name for name, _, _ in card}:
                allowed = [
                    [p for p in amounts if p * trend * (signs or {}).get(name, 0) >= 0]
                    for name, _, trend in card
                ]
                points = np.array(list(product(*allowed)))
                totals = points @ np.reshape([holds for _, holds, _ in card], (length, len(X)))
                errors = (((totals >= cutoffs[:, None, None]) != y) @ weights).min(axis=0)
                smallest = np.abs(points[errors == errors.min()]).sum(axis=1).min()
                best = min(best, (errors.min(), length, smallest))
    return best


def least_log_loss(X, y, size, max_points):
    """The least mean log loss of any card with any logistic curve, without a penalty."""
    holds = np.array([holds for _, holds, _ in all_conditions(X)])
    points = np.array(list(product(range(-max_points, max_points + 1), repeat=size)))
    points = points[len(points) // 2 + 1 :]  # the slope takes the sign
    answers = np.array(list(product([0, 1], repeat=size)))
    cards = np.array(list(combinations(range(len(holds)), size)))
    patterns = 2 ** np.arange(size)[::-1] @ holds[cards]
    rows, events = (
        np.array([np.bincount(each, weights, 2**size) for each in patterns])[:, None]
        for weights in (None, y)
    )
    totals = points @ answers.T  # [points, pattern]; what follows is [card, points, pattern]
    log_odds = np.zeros((len(cards), *totals.shape))
    for _ in range(15):  # Newton's method, for all cards at once
        risks = expit(log_odds)
        variances, residuals = rows * risks * (1 - risks) + 1e-9, events - rows * risks
        centred = totals - mean(totals, variances)
        steps = residuals / variances
        slopes = mean(steps * centred, variances) / (mean(centred**2, variances) + 1e-12)
        log_odds += mean(steps, variances) + slopes * centred
    return (rows * np.logaddexp(0, log_odds) - events * log_odds).sum(axis=-1).min() / len(y)


def mean(values, weights):
    return (values * weights).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
