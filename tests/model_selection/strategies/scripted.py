"""A learner whose scores, failures and time are written down."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Scripted(ClassifierMixin, BaseEstimator):
    """Scores `quality`, or fails on the fold that tests row `fails_at`. A fit takes a second."""

    clock, starts = 0.0, []

    def __init__(self, quality=0, fails_at=None):
        self.quality, self.fails_at = quality, fails_at

    def fit(self, X, y):
        Scripted.starts.append(Scripted.clock)
        Scripted.clock += 1
        if self.fails_at is not None and self.fails_at not in X:
            raise ValueError("as scripted")
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)

    def score(self, X, y):
        return self.quality
