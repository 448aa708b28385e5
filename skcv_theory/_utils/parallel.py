"""Running many fits through joblib: as a list, or as work that branches."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from joblib import cpu_count, effective_n_jobs, parallel_config
from sklearn.utils.parallel import Parallel, delayed

from skcv_theory._utils.checks import import_extra
from skcv_theory._utils.failures import Failure, Failures, attempt

Result = TypeVar("Result")
Collect: TypeAlias = Callable[[Iterable[Any]], list[Any]]
_TASKS_PER_WORKER = 4
_AT_HAND = ContextVar("workers_at_hand", default=1)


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


class Task:
    """A call that any worker can make. It gives results, and the tasks that build on it.

    A task that returns a list is over, so what it read is freed before its further tasks start. One
    that is a generator waits for each of them, and so makes one thing at a time.
    """

    def __init__(self, function: Callable[..., Iterable[Any]], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def run(self) -> Iterable[Any]:
        return self.function(*self.arguments)


def run_tree(
    roots: list[Task], collect: Collect, n_jobs: int | None, pre_dispatch: int | str
) -> Iterator[Any]:
    """All the results below `roots`. A worker passes its own through `collect`.

    Depth first, only one branch holds its rows at a time. So the tree is opened level by level
    only until there is enough for every worker.
    """
    n_workers = effective_n_jobs(n_jobs)
    if n_workers == 1:
        for task in roots:
            yield from depth_first(task)
        return
    while 0 < len(roots) < _TASKS_PER_WORKER * n_workers:
        calls, roots = [partial(_up_to_next_fork, task) for task in roots], []
        calls = _for_workers(calls, n_workers)
        for outputs in run_each(calls, n_jobs if len(calls) > 1 else 1, pre_dispatch):
            roots += _tasks_among(outputs)
            yield from _results_among(outputs)
    calls = [partial(_whole_branch, task, collect) for task in roots]
    for results in run_each(_for_workers(calls, n_workers), n_jobs, pre_dispatch):
        yield from results


def workers_at_hand() -> int:
    """How many threads the running call may use: its own worker, and its part of the idle ones."""
    return _AT_HAND.get()


def with_workers(n_workers: int, call: Callable[[], Result]) -> Result:
    """Make a call that has this many workers at hand."""
    before = _AT_HAND.set(n_workers)
    try:
        return call()
    finally:
        _AT_HAND.reset(before)


def _for_workers(calls: list[Any], n_workers: int) -> list[Any]:
    """The calls of a last wave that does not fill the workers divide them among themselves."""
    n_last = len(calls) % n_workers
    # Rounding up leaves no core idle, but would exceed an `n_jobs` that is meant to spare some.
    rounded = math.ceil if n_workers >= cpu_count() else math.floor
    at_hand = [1] * (len(calls) - n_last) + [rounded(n_workers / max(n_last, 1))] * n_last
    return [partial(_in_a_worker, n, call) for n, call in zip(at_hand, calls, strict=True)]


def _in_a_worker(n_at_hand: int, call: Callable[[], Result]) -> Result:
    # Under Dask `n_jobs=None` means all workers, and a forest then adds up its trees in any order.
    is_nested = effective_n_jobs(None) > 1
    with parallel_config(backend="threading", n_jobs=1) if is_nested else nullcontext():
        return with_workers(n_at_hand, call)


def depth_first(task: Task) -> Iterator[Any]:
    """All the results below `task`, made in this process."""
    pending = [task]
    while pending:
        outputs = pending.pop().run()
        if isinstance(outputs, list):
            yield from _results_among(outputs)
            pending += reversed(_tasks_among(outputs))
        else:
            yield from _in_turn(outputs)
        del outputs  # or its tasks would keep their rows while the next one runs


def _in_turn(outputs: Iterable[Any]) -> Iterator[Any]:
    for output in outputs:
        if isinstance(output, Task):
            yield from depth_first(output)
        else:
            yield output


def _up_to_next_fork(task: Task) -> list[Any]:
    outputs = list(task.run())
    is_one_task = len(outputs) == 1 and isinstance(outputs[0], Task)
    return _up_to_next_fork(outputs[0]) if is_one_task else outputs


def _whole_branch(task: Task, collect: Collect) -> list[Any]:
    return collect(depth_first(task))


def _tasks_among(outputs: list[Any]) -> list[Task]:
    return [output for output in outputs if isinstance(output, Task)]


def _results_among(outputs: list[Any]) -> list[Any]:
    return [output for output in outputs if not isinstance(output, Task)]
