"""The chance that a sum of signed exponentials is positive, as a logarithm.

It is the integral of prod(1 - z c)**-1 / (2 pi i z) along any upward path that crosses the real
axis between 0 and the first pole. The path here is a hyperbola through the saddle point.
"""

import math

import numpy as np

from skcv_theory._typing import Array, Floats

_STEPS = (1 / 16, 1 / 64, 1 / 256, 1 / 2048)
_SLOPE = 0.4
_REACH = 3.0  # of the hyperbola's parameter in the first batch of nodes; a normal curve ends there
_AGREEMENT = 1e-8  # between the trapezoid rule and the one with twice its step
_LOG_NEGLIGIBLE, _LOG_BLOWN_UP = math.log(1e-13), math.log(1e3)
_SERIES_RADIUS, _SERIES_TERMS, _SERIES_FROM = 0.4, 28, 100


def log_chance_positive(sizes: Floats, counts: Array) -> float:
    """log Pr{sum of size * E > 0}, with `counts` independent unit exponentials E of each size."""
    if not sizes.max() > 0:
        return -math.inf
    if not sizes.min() < 0:
        return 0.0
    sizes = sizes / sizes.max()
    saddle = _saddle_point(sizes, counts)
    log_peak = -float(counts @ np.log1p(-saddle * sizes)) - math.log(saddle)

    # About the saddle the integrand is prod(1 - z pull)**-count, and 1/z is one more factor.
    pulls, counts = np.append(sizes / (1 - saddle * sizes), -1 / saddle), np.append(counts, 1.0)
    width = 1 / math.sqrt(counts @ pulls**2)
    pulls *= width
    # Bending towards the strongest pull damps the oscillation. Upright, nothing can blow up.
    bend = math.copysign(_SLOPE, counts @ (pulls * pulls * pulls))
    for step in _STEPS:
        for slope in (bend, -bend, 0.0):
            if (area := _area(pulls, counts, slope, step)) is not None:
                return min(log_peak + math.log(area * width / math.pi), 0.0)
    raise FloatingPointError("The integral of Gaffke's bound did not converge.")


def _saddle_point(sizes: Floats, counts: Array) -> float:
    """Where the integrand is least on (0, 1), by Newton's method inside a shrinking bracket."""
    low, high = 0.0, 1.0
    mean, variance = float(counts @ sizes), float(counts @ sizes**2)
    root = math.sqrt(mean**2 + 4 * variance)
    point = min(2 / (root + mean) if mean > 0 else (root - mean) / (2 * variance), 0.5)
    while True:
        pulls = sizes / (1 - point * sizes)
        slope, curvature = counts @ pulls - 1 / point, counts @ pulls**2 + 1 / point**2
        if slope**2 < 1e-4 * curvature or high - low < 1e-15 * high:
            return point
        low, high = (low, point) if slope > 0 else (point, high)
        point -= float(slope / curvature)
        if not low < point < high:
            point = (low + high) / 2


def _area(pulls: Floats, counts: Array, slope: float, step: float) -> float | None:
    """The integral over the upper half of the path, or None if this path and step fail."""
    terms, start, batch = [], 0, round(_REACH / step)
    while True:
        u = step * np.arange(start, start + batch)
        sinh, cosh = np.sinh(u), np.cosh(u)
        logs = _log_integrand(slope * (cosh - 1) + 1j * sinh, pulls, counts)
        logs += np.log(cosh - 1j * slope * sinh)
        # From a negligible point the path can go straight up, where the integrand only falls.
        ends = np.flatnonzero((logs.real < _LOG_NEGLIGIBLE) | (logs.real > _LOG_BLOWN_UP))
        terms.append(np.exp(logs[: ends[0] if len(ends) else None]).real)
        if len(ends):
            break
        # Short batches at first: the series serves fewer factors the farther a batch reaches.
        start, batch = start + batch, round(0.5 / step) if start == 0 else 4 * batch
    if logs.real[ends[0]] > _LOG_BLOWN_UP:
        return None
    values = np.concatenate(terms)
    fine, coarse = step * (values.sum() - 0.5), 2 * step * (values[::2].sum() - 0.5)
    return float(fine) if abs(fine - coarse) < _AGREEMENT * fine else None


def _log_integrand(nodes: Array, pulls: Floats, counts: Array) -> Array:
    logs = np.zeros_like(nodes)
    is_weak = np.abs(pulls) < _SERIES_RADIUS / abs(nodes[-1])
    if np.count_nonzero(is_weak) > _SERIES_FROM:
        # Many weak factors enter through their power sums, at no cost for each node.
        weak, powers, coefficients = pulls[is_weak], counts[is_weak], [0.0]
        for order in range(1, _SERIES_TERMS + 1):
            powers *= weak
            coefficients.append(powers.sum() / order)
        logs += np.polyval(coefficients[::-1], nodes)
        pulls, counts = pulls[~is_weak], counts[~is_weak]
    real, imaginary = 1 - np.outer(nodes.real, pulls), np.outer(nodes.imag, pulls)
    log_moduli = np.log(real**2 + imaginary**2) / 2
    return logs - log_moduli @ counts + 1j * (np.arctan2(imaginary, real) @ counts)
