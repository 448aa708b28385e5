"""Growing a forest's trees on the workers that a search would leave idle."""

from joblib import cpu_count, parallel_config
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from skcv_theory._typing import Estimator
from skcv_theory._utils.parallel import workers_at_hand
from skcv_theory._utils.pipelines import learner_of, parts_within
from skcv_theory._utils.rows import Rows

FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)
_FEWEST_ROWS = 1500  # a smaller tree spends most of its time in Python, where threads take turns


class _LentThreads(int):
    """Marks our value of `n_jobs`, so that it is also found in the clones that a wrapper fits."""


def fit_with_idle_workers(model: Estimator, rows: Rows) -> Estimator:
    """Fit `model` in place. If it ends in a forest, that gets a thread for each worker at hand.

    Threads change no tree. They do change the last bits of a prediction, so the forest gets its
    own `n_jobs` back.
    """
    n_workers = workers_at_hand()
    forest: Estimator = learner_of(model)[1] if n_workers > 1 else None
    if type(forest) not in FORESTS or forest.n_jobs not in (None, 1) or len(rows) < _FEWEST_ROWS:
        return rows.fit_in_place(model)
    own_n_jobs, forest.n_jobs = forest.n_jobs, _LentThreads(min(n_workers, cpu_count()))
    with parallel_config(backend="threading"):  # whichever backend runs the search
        rows.fit_in_place(model)
    for part in parts_within(model):
        if isinstance(getattr(part.value, "n_jobs", None), _LentThreads):
            part.value.n_jobs = own_n_jobs
    return model
