"""Threads and the clock."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from typing import Self, TypeVar

from sklearn.utils.parallel import Parallel, delayed

Task = TypeVar("Task")
Result = TypeVar("Result")
_BATCHES = 16


class Workers:
    """Runs short tasks on threads until a deadline. Within `with`, the threads are kept."""

    def __init__(self, n_jobs: int | None, max_time: float | None) -> None:
        self.n_jobs = n_jobs
        self.parallel = Parallel(n_jobs, require="sharedmem")
        self.deadline = time.monotonic() + (math.inf if max_time is None else max_time)
        self.stage_deadline = self.deadline

    def __enter__(self) -> Self:
        self.parallel.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self.deadline = -math.inf  # after Ctrl-C, the threads stop with their current task
        self.parallel.__exit__(*error)

    def one_thread(self) -> "Workers":
        """Workers with the same deadline and no threads."""
        workers = copy.copy(self)
        workers.n_jobs = 1
        return workers

    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def stage_is_over(self) -> bool:
        return time.monotonic() > min(self.stage_deadline, self.deadline)

    def start_stage(self, stages_left: int) -> None:
        """Allow the next stage an equal share of the time that is left."""
        now = time.monotonic()
        self.stage_deadline = now + (self.deadline - now) / stages_left

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
        """The results, in order, of the tasks that started in time.

        The first task runs even when the stage is over, so that a hurried stage still yields.
        """

        def run(batch: range) -> list[Result]:
            return [
                function(tasks[index])
                for index in batch
                if not (self.stage_is_over() if index else self.out_of_time())
            ]

        indices = range(len(tasks))
        if self.n_jobs == 1 or len(tasks) < 2:
            return run(indices)
        size = math.ceil(len(tasks) / _BATCHES)
        batches = (delayed(run)(indices[start : start + size]) for start in indices[::size])
        return [result for batch in self.parallel(batches) for result in batch]
