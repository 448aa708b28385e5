"""Every number of segments for two classes, in the time of a sort.

Once the first and the last label are fixed, the best way to lose two segments is to flip the
lightest inner run. The four choices of end labels share almost all of these removals.
"""

from typing import NamedTuple

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels
from skcv_theory.classifiers._steps.segmentation import Segmentations

_IMMOVABLE = 2**61  # heavier than all rows together, and two of them still fit in 64 bits
_EMPTY = np.zeros(1, dtype=np.int64)  # a run without rows
_COST = 0  # the first column of a removal
_END_LABELS = (0, 0), (0, 1), (1, 1), (1, 0)  # for odd, even, odd and even sizes


class _Ends(NamedTuple):
    """What one choice of end labels adds to the shared removals."""

    removals: Ints
    places: Ints  # how many shared removals come before each
    last_cut: Ints  # the edge that no removal takes, if the two labels differ


class TwoClassSegmentations(Segmentations):
    def __init__(self, x: Floats, codes: Array, weights: Ints | None) -> None:
        x, codes, weights = _sorted(x, codes.astype(np.uint8), weights)
        starts, self.before = kernels.majority_runs(x, codes, weights)
        super().__init__(x, starts)
        lead = np.diff(self.before[:, 1] - self.before[:, 0])
        self._n_runs, self._first_label = len(lead), int(lead[0] > 0)
        run_weights = np.abs(lead)
        least_error = (self.before[-1].sum() - run_weights.sum()) // 2

        shared, heavy, starts = kernels.remove_light_runs(run_weights, np.arange(self._n_runs))
        self._shared = _cheapest_first(shared)
        self._ends = [self._fix_ends(heavy, starts, *labels) for labels in _END_LABELS]

        costs = self._accumulate(
            self._shared[:, _COST].copy(), [e.removals[:, _COST] for e in self._ends]
        )
        self._starts_with_one = costs[1] < costs[0]
        self.errors = kernels.running_least(costs, least_error)

    def edges(self, size: int) -> Ints:
        ends = self._ends[(size - 1) % 2 + 2 * self._starts_with_one[size - 1]]
        n_done = len(self._shared) + len(ends.removals) - (size - 1) // 2
        own_done = np.searchsorted(ends.places + np.arange(len(ends.places)), n_done)
        undone = np.concatenate([self._shared[n_done - own_done :], ends.removals[own_done:]])
        return np.sort(np.concatenate([[0, self._n_runs], ends.last_cut, undone[:, 1:].ravel()]))

    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        runs = kernels.segments_of(self.thresholds, x)
        extra: Array = np.bincount(runs, costs[1] - costs[0], self._n_runs)  # label 1 over label 0
        finest = costs[0].sum() + extra[1 - self._first_label :: 2].sum()
        extra_before = kernels.sums_before(extra)

        def changes(removals: Ints) -> Floats:
            return kernels.flip_changes(removals, extra_before, self._first_label)

        totals = self._accumulate(changes(self._shared), [changes(e.removals) for e in self._ends])
        return finest + np.where(self._starts_with_one, totals[1], totals[0])[sizes - 1]

    def _fix_ends(self, weights: Ints, starts: Ints, first: int, last: int) -> _Ends:
        """Pin the end labels with immovable runs, empty ones if need be, and remove the rest."""
        pad_front = int(first != self._first_label)
        pad_back = int(last != (self._first_label + self._n_runs - 1) % 2)
        weights = np.concatenate([_EMPTY[:pad_front], weights, _EMPTY[:pad_back]])
        starts = np.concatenate([_EMPTY[:pad_front], starts, _EMPTY[:pad_back] + self._n_runs])
        weights[0] = weights[-1] = _IMMOVABLE
        removals, _, staying = kernels.remove_light_runs(weights, starts)
        removals = _cheapest_first(removals)
        places = np.searchsorted(self._shared[:, _COST], removals[:, _COST], side="right")
        return _Ends(removals, places, staying[1:])

    def _accumulate(self, shared: Array, own: list[Array]) -> Array:
        """Entry [k, d - 1] sums a value over the removals that leave d segments, label k first."""
        totals = np.zeros((2, self._n_runs), dtype=shared.dtype)
        for choice, (ends, values) in enumerate(zip(self._ends, own, strict=True)):
            kernels.sum_removals(
                shared, values.copy(), ends.places, totals[choice // 2], choice % 2
            )
        return totals


def _sorted(x: Floats, codes: Array, weights: Ints | None) -> tuple[Floats, Array, Ints]:
    if weights is not None:
        order = np.argsort(x)
        return x[order], codes[order], weights[order]
    # Sorting values is several times faster than sorting indices.
    keys, n_negative = kernels.labelled_keys(x.view(np.uint64), codes)
    keys[:n_negative].sort()
    keys[n_negative:].sort()
    codes = kernels.take_labels_out(keys, n_negative)
    return keys.view(np.float64), codes, np.empty(0, dtype=np.int64)


def _cheapest_first(removals: Ints) -> Ints:
    """A stable order keeps inner removals before those around them. Narrow keys sort by radix."""
    costs = removals[:, _COST]
    narrow = costs.astype(np.min_scalar_type(costs.max(initial=0)))
    return removals.take(np.argsort(narrow, kind="stable"), axis=0)
