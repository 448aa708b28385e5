"""Telling scikit-learn's callbacks, which searches take from version 1.9, about a search."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

from skcv_theory._typing import Estimator
from skcv_theory._utils.routing import routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection.evaluation import Observer
from skcv_theory.model_selection.fitted import Origin
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.stages import Stage

SUPPORTED = hasattr(GridSearchCV, "set_callbacks")


def with_callbacks(fit: Callable[..., Any]) -> Any:
    return import_module("sklearn.callback").with_callbacks(fit) if SUPPORTED else fit


class Tasks(Observer):
    """The tasks that `GridSearchCV` reports: the fit, its search, each evaluation, the refit."""

    def __init__(self, search: Estimator) -> None:
        self.search = search
        self.root: Any = None
        self.searching: Any = None
        self.evaluations: list[Any] = []

    def fitting(self, rows: Rows) -> AbstractContextManager[Any]:
        if SUPPORTED:  # scikit-learn documents this method for estimators of other packages
            self.root = self.search._init_callback_context(max_subtasks=1 + bool(self.search.refit))
        return self._running([self.root], rows, None)

    def evaluating(self, grid: Grid, n_splits: int) -> AbstractContextManager[Any]:
        self.positions, self.starts, self.n_splits = (
            grid.positions,
            grid.candidates.starts,
            n_splits,
        )
        if self.root is not None:
            n_tasks = len(grid.positions) * n_splits
            self.searching = self.root.subcontext(
                "search", max_subtasks=n_tasks, sequential_subtasks=False
            )
            self.evaluations = [
                self.searching.subcontext("candidate-split-evaluation", task)
                for task in range(n_tasks)
            ]
        return self._running([self.searching], None, None)

    def task(
        self, stage: Stage, origin: Origin, model: Estimator | None
    ) -> AbstractContextManager[Any]:
        places = self.starts[origin.series] + origin.offsets if self.evaluations else np.arange(0)
        contexts = [
            self.evaluations[self.positions[i] * self.n_splits + stage.split] for i in places
        ]
        return self._running(contexts, stage.train, model)

    def refitting(self, rows: Rows, model: Estimator) -> AbstractContextManager[Any]:
        context = None if self.root is None else self.root.subcontext("refit-with-best-params")
        return self._running([context], rows, model)

    @contextmanager
    def _running(
        self, contexts: list[Any], rows: Rows | None, model: Estimator | None
    ) -> Iterator[None]:
        given: dict[str, Any] = {"estimator": self.search}
        if rows is not None:
            # How callbacks take routed metadata is still changing from release to release.
            weights = None if routing_enabled() else rows.fit_params.get("sample_weight")
            metadata = None if weights is None else {"sample_weight": weights}
            given |= {"X": rows.X, "y": rows.y, "metadata": metadata}
        with ExitStack() as stack:
            for context in (context for context in contexts if context is not None):
                if model is not None:
                    stack.enter_context(context.propagate_callback_context(model))
                context.call_on_fit_task_begin(**given)
                stack.callback(context.call_on_fit_task_end, **given)
            yield
