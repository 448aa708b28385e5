"""Running many fits through joblib: as a list, or as work that branches."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeAlias, TypeVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from skcv_theory._utils.checks import import_extra
from skcv_theory._utils.failures import Failure, Failures, attempt

Result = TypeVar("Result")
# Work gives results, and more work as `partial` objects.
Work: TypeAlias = partial[Any]
Collect: TypeAlias = Callable[[Iterable[Any]], list[Any]]
_TASKS_PER_WORKER = 4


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


def run_tree(
    roots: list[Work], collect: Collect, n_jobs: int | None, pre_dispatch: int | str
) -> Iterator[Any]:
    """All the results below `roots`. A worker passes its own through `collect`.

    Depth first, only one branch holds its rows at a time. So the tree is opened level by level
    only until there is enough for every worker.
    """
    n_workers = effective_n_jobs(n_jobs)
    if n_workers == 1:
        for work in roots:
            yield from _depth_first(work)
        return
    while 0 < len(roots) < _TASKS_PER_WORKER * n_workers:
        tasks, roots = [partial(_next_fork, work) for work in roots], []
        for items in run_each(tasks, n_jobs if len(tasks) > 1 else 1, pre_dispatch):
            roots += [item for item in items if isinstance(item, partial)]
            yield from (item for item in items if not isinstance(item, partial))
    tasks = [partial(_finish, work, collect) for work in roots]
    for results in run_each(tasks, n_jobs, pre_dispatch):
        yield from results


def _depth_first(work: Work) -> Iterator[Any]:
    pending = [work]
    while pending:
        items = pending.pop()()
        if isinstance(items, list):  # its work is done, so the rows that it read can go
            yield from [item for item in items if not isinstance(item, partial)]
            pending += [item for item in reversed(items) if isinstance(item, partial)]
        else:
            yield from chain.from_iterable(
                _depth_first(i) if isinstance(i, partial) else [i] for i in items
            )
        del items


def _next_fork(work: Work) -> list[Any]:
    items = list(work())
    return _next_fork(items[0]) if len(items) == 1 and isinstance(items[0], partial) else items


def _finish(work: Work, collect: Collect) -> list[Any]:
    return collect(_depth_first(work))
