"""Running many fits through joblib."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skcv_theory._utils.extras import import_extra
from skcv_theory._utils.failures import Failure, Failures, attempt

Result = TypeVar("Result")


def run_each(
    tasks: Iterable[Callable[[], Result]], n_jobs: int | None, pre_dispatch: int | str = "2*n_jobs"
) -> Iterator[Result]:
    """The results of `tasks` in order, each as soon as the backend can hand it over."""
    if effective_n_jobs(n_jobs) == 1:
        return (task() for task in tasks)
    try:
        parallel = Parallel(n_jobs, pre_dispatch=pre_dispatch, return_as="generator")
    except ValueError:  # joblib has no public way to ask whether a backend can stream
        parallel = Parallel(n_jobs, pre_dispatch=pre_dispatch)
    # Bound into the task, the data travels with each batch. Dask would scatter an argument
    # instead, and lose it with the worker that holds it.
    return iter(parallel(delayed(task)() for task in tasks))


def attempt_each(
    function: Callable[[Any], Result | Failure],
    arguments: Iterable[Any],
    failures: Failures,
    *,
    total: int,
    n_jobs: int | None,
    verbose: int,
    label: str = "Splits",
    raises: bool = False,
) -> Iterator[Result]:
    """The results of the calls that succeed, in order. The others are added to `failures`."""
    progress = import_extra("tqdm.auto", "progress").tqdm if verbose else None
    calls: Iterable[Any] = (partial(function, argument) for argument in arguments)
    outcomes = run_each((partial(attempt, call, raises) for call in calls), n_jobs)
    for outcome in progress(outcomes, total=total, desc=label) if progress else outcomes:
        if isinstance(outcome, Failure):
            failures.add(outcome)
        else:
            yield outcome


def repeat_seeded(
    function: Callable[[np.random.Generator], Result | Failure],
    n_repeats: int,
    rng: np.random.Generator,
    failures: Failures,
    **options: Any,
) -> Iterator[Result]:
    """`attempt_each` with a generator for each repeat, so that workers cannot change the draws."""
    generators = map(np.random.default_rng, rng.integers(2**63, size=n_repeats).tolist())
    return attempt_each(function, generators, failures, total=n_repeats, **options)
