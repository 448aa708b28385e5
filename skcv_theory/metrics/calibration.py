"""Metrics of whether predicted risks are right. Each has an ideal value, and can err either way."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit, logit

from skcv_theory._typing import Array, Floats
from skcv_theory.metrics.base import OfSums, Statistic, ratio
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import OfOneClass

_MOST_NEWTON_STEPS = 100


class Calibration(OfOneClass):
    methods = ("predict_proba",)
    ideal = 1.0

    def parts(self, outcomes: Outcomes) -> tuple[Floats, Floats]:
        """For each row, 1 if it is of the class and else 0, and the predicted risk of that."""
        code = self.code(outcomes.targets)
        risks = outcomes.risks(code)
        return (outcomes.targets.codes == code).astype(np.float64), risks.astype(np.float64)

    def log_odds(self, risks: Floats) -> Floats:
        if n_certain := np.count_nonzero((risks == 0) | (risks == 1)):
            raise ValueError(
                f"{self.name} needs risks strictly between 0 and 1, whose log-odds are "
                f"finite; {n_certain:,} are exactly 0 or 1. Clip them, or use risk_table."
            )
        return logit(risks)

    def baseline(self, targets: Targets, weights: Floats | None = None) -> None:
        return None


@dataclass(frozen=True)
class ObservedToExpected(Calibration):
    """The number of events, over the sum of the predicted risks."""

    name = "observed_to_expected"
    words = "ratio of observed to expected events"
    span = 0.0, math.inf
    undefined_when = "every predicted risk is 0"

    def statistic(self, outcomes: Outcomes) -> Statistic:
        terms = np.column_stack(self.parts(outcomes))
        return OfSums(terms, lambda sums: ratio(sums[:, 0], sums[:, 1]))

    def fraction(self, outcomes: Outcomes) -> tuple[float, float]:
        events, risks = self.parts(outcomes)
        return int(events.sum()), float(risks.sum())


@dataclass(frozen=True)
class CalibrationSlope(Calibration):
    """The slope of a logistic regression of the events on the log-odds of the risks."""

    name = "calibration_slope"
    words = "calibration slope"
    span = -math.inf, math.inf
    undefined_when = "the risks of the events and those of the other rows do not overlap"

    def statistic(self, outcomes: Outcomes) -> Statistic:
        events, risks = self.parts(outcomes)
        log_odds = self.log_odds(risks)
        log_odds -= log_odds.mean()
        design = np.column_stack([np.ones(len(events)), log_odds])
        return _last_coefficient(design, 0.0, events, partial(_overlap, log_odds, events))


@dataclass(frozen=True)
class CalibrationIntercept(Calibration):
    """What must be added to every risk's log-odds for the expected events to equal those seen."""

    name = "calibration_intercept"
    words = "calibration intercept"
    ideal = 0.0
    span = -math.inf, math.inf
    undefined_when = "every row had the event, or none"

    def statistic(self, outcomes: Outcomes) -> Statistic:
        events, risks = self.parts(outcomes)

        def has_both(weights: Floats) -> Array:
            return (weights @ events > 0) & (weights @ (1 - events) > 0)

        return _last_coefficient(np.ones((len(events), 1)), self.log_odds(risks), events, has_both)


def _last_coefficient(
    design: Floats, offsets: Floats | float, events: Floats, has_fit: Callable[[Floats], Array]
) -> Statistic:
    """Of a logistic regression, for the weightings under which it has a finite fit."""

    def coefficients(weights: Floats, start: Floats) -> Floats:
        found, fits = np.full((len(weights), len(start)), np.nan), has_fit(weights)
        found[fits] = _logistic_fits(design, offsets, events, weights[fits], start)
        return found

    # Every weighting's fit is close to that of all the rows, so each starts from there.
    start = np.nan_to_num(coefficients(np.ones((1, len(events))), np.zeros(design.shape[1]))[0])
    return lambda weights: coefficients(weights, start)[:, -1]


def _overlap(x: Floats, events: Floats, weights: Floats) -> Array:
    """For each weighting, whether no threshold on x parts the events from the rest."""
    kinds = [(weights > 0) & (events == kind) for kind in (0, 1)]
    least = [np.where(rows, x, np.inf).min(axis=1) for rows in kinds]
    greatest = [np.where(rows, x, -np.inf).max(axis=1) for rows in kinds]
    return (least[0] < greatest[1]) & (least[1] < greatest[0])


def _logistic_fits(
    design: Floats, offsets: Floats | float, events: Floats, weights: Floats, start: Floats
) -> Floats:
    """The coefficients for each weighting, by Newton's method with halved steps."""
    size, signs = len(start), 1 - 2 * events
    products = (design[:, :, np.newaxis] * design[:, np.newaxis]).reshape(len(design), -1)
    lines, steps = np.tile(start, (len(weights), 1)), np.zeros((len(weights), size))
    losses = np.full(len(weights), np.inf)
    for _ in range(_MOST_NEWTON_STEPS):
        margins = (lines + steps) @ design.T + offsets
        tried = (weights * np.logaddexp(0, signs * margins)).sum(axis=1)
        gains = tried <= losses * (1 + 1e-12)
        lines[gains], losses[gains] = (lines + steps)[gains], tried[gains]
        fitted, own = expit(margins[gains]), weights[gains]
        curvature = ((own * fitted * (1 - fitted)) @ products).reshape(-1, size, size)
        gradient = (own * (events - fitted)) @ design
        steps /= 2
        steps[gains] = (np.linalg.pinv(curvature) @ gradient[:, :, np.newaxis])[:, :, 0]
        if (np.abs(steps) < 1e-5).all():
            return lines + steps
    return np.where((np.abs(steps) < 1e-5).all(axis=1, keepdims=True), lines, np.nan)
