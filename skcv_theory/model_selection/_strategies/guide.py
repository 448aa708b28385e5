"""Which fits of a large space to try: some at random, and then those that look best so far."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata
from sklearn.ensemble import ExtraTreesRegressor

from skcv_theory._typing import Floats, Ints
from skcv_theory.model_selection._space.batches import Fit
from skcv_theory.model_selection._space.candidates import levels_of

_N_TREES = 20
_MOST_PREDICTED = 4000  # fits, for one batch


@dataclass
class Guide:
    """Hands out each fit once: `n_random` in their order, and then as the scores suggest."""

    fits: list[Fit]
    features: Floats  # a row for each fit
    n_random: int
    scores_of: Callable[[list[Fit]], Floats | None]  # None if they suggest nothing
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.is_tried = np.zeros(len(self.fits), dtype=bool)

    @property
    def tried(self) -> list[Fit]:
        return [self.fits[place] for place in np.flatnonzero(self.is_tried)]

    def next_fits(self, n_fits: int) -> list[Fit]:
        """At most that many, and none once there is nothing to go by."""
        places = np.flatnonzero(~self.is_tried)
        if len(places) and self.is_tried.sum() >= self.n_random:
            if (scores := self.scores_of(self.tried)) is None:
                return []
            places = self._by_promise(self.rng.permutation(places)[:_MOST_PREDICTED], scores)
        self.is_tried[places[:n_fits]] = True
        return [self.fits[place] for place in places[:n_fits]]

    def _by_promise(self, places: Ints, scores: Floats) -> Ints:
        """Fits that may be good come first: by the trees' mean, plus their disagreement."""
        forest = ExtraTreesRegressor(_N_TREES, n_jobs=1, random_state=0)
        forest.fit(self.features[self.is_tried], rankdata(np.nan_to_num(scores, nan=-np.inf)))
        ranks = np.array([tree.predict(self.features[places]) for tree in forest.estimators_])
        return places[np.argsort(-ranks.mean(axis=0) - ranks.std(axis=0), kind="stable")]


def in_random_order(fits: list[Fit], rng: np.random.Generator) -> tuple[list[Fit], Floats]:
    """The fits with their features. They are sorted first, so the grid's order does not count."""
    features = _features(fits)
    order = np.lexsort(features.T)[rng.permutation(len(fits))]
    return [fits[place] for place in order], features[order]


def _features(fits: list[Fit]) -> Floats:
    """For each fit and parameter, the rank of its largest value there, or 0 if it has none."""
    all_settings = [candidate.settings for fit in fits for candidate in fit]
    names = sorted({name for settings in all_settings for name in settings})
    ranks = np.zeros((len(all_settings), max(len(names), 1)), dtype=np.float32)
    for column, name in enumerate(names):
        has_it = [name in settings for settings in all_settings]
        values = [settings[name] for settings in all_settings if name in settings]
        ranks[has_it, column] = 1 + levels_of(values)[1]
    sizes = np.array(list(map(len, fits)))
    return np.maximum.reduceat(ranks, sizes.cumsum() - sizes)
