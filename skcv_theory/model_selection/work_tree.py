"""Running work that branches: a shared fit, and then everything that builds on it."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, TypeAlias

from joblib import effective_n_jobs

from skcv_theory._utils.parallel import run_each

# Work gives results, and more work as `partial` objects.
Work: TypeAlias = partial[Any]
Collect: TypeAlias = Callable[[Iterable[Any]], list[Any]]
_TASKS_PER_WORKER = 4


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
