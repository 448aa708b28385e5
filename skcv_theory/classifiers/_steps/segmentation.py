"""What the searches for two and for many classes have in common."""

from abc import ABC, abstractmethod

import numpy as np

from skcv_theory._typing import Array, Floats, Ints
from skcv_theory.classifiers._steps import kernels


class Segmentations(ABC):
    """The best step functions of one complete column, for every number of segments.

    The sorted rows are cut into runs that no best function splits. A size is a number of
    segments that has a lower error than any smaller number.
    """

    errors: Ints  # entry d - 1 is the least weighted error with at most d segments

    def __init__(self, x: Floats, starts: Ints, before: Ints) -> None:
        self.thresholds = kernels.thresholds_between(x, starts)
        self.before = before  # the weight of each class to the left of each run, and in all

    @abstractmethod
    def edges(self, size: int) -> Ints:
        """The first run of each segment, and then the number of runs."""

    @abstractmethod
    def losses(self, x: Floats, costs: Floats, sizes: Ints) -> Floats:
        """The total loss on new rows at each size; `costs[k]` is their loss under label k."""

    def steps(self, size: int) -> tuple[Floats, Ints]:
        """The thresholds, and the weight of each class in each segment."""
        edges = self.edges(size)
        return self.thresholds[edges[1:-1] - 1], np.diff(self.before[edges], axis=0)

    def _costs_by_run(self, x: Floats, costs: Floats) -> list[Array]:
        runs = kernels.runs_of(self.thresholds, x, np.argsort(x))
        return [np.bincount(runs, cost, len(self.before) - 1) for cost in costs]
