"""Telling scikit-learn's callbacks, which searches take from version 1.9, about a search."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.routing import routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit


def with_callbacks(fit: Callable[..., Any]) -> Any:
    is_supported = hasattr(GridSearchCV, "set_callbacks")
    return import_module("sklearn.callback").with_callbacks(fit) if is_supported else fit


class Callbacks:
    """The tasks that `GridSearchCV` reports: the fit, its search, each evaluation, the refit.

    For a search that takes no callbacks, it does nothing.
    """

    def __init__(self, search: Estimator = None) -> None:
        self.search = search if hasattr(search, "set_callbacks") else None

    def fitting(self, rows: Rows) -> AbstractContextManager[Any]:
        if self.search is None:
            return nullcontext()
        # scikit-learn documents this method for estimators of other packages.
        self.root = self.search._init_callback_context(max_subtasks=1 + bool(self.search.refit))
        return self._running([self.root], rows, None)

    def searching(self, n_candidates: int, n_splits: int) -> AbstractContextManager[Any]:
        if self.search is None:
            return nullcontext()
        self.n_splits, n_tasks = n_splits, n_candidates * n_splits
        parent = self.root.subcontext("search", max_subtasks=n_tasks, sequential_subtasks=False)
        self.tasks = [parent.subcontext("candidate-split-evaluation", n) for n in range(n_tasks)]
        return self._running([parent], None, None)

    def evaluating(
        self, split: TransformedSplit, numbers: Ints, model: Estimator | None
    ) -> AbstractContextManager[Any]:
        """Surrounds the work on some candidates, in the worker. `model` is a separate fit's."""
        if self.search is None:
            return nullcontext()
        tasks = [self.tasks[n * self.n_splits + split.number] for n in np.unique(numbers).tolist()]
        return self._running(tasks, split.train, model)

    def refitting(self, rows: Rows, model: Estimator) -> AbstractContextManager[Any]:
        if self.search is None:
            return nullcontext()
        return self._running([self.root.subcontext("refit-with-best-params")], rows, model)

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
            if model is not None:  # a model can report to one task only
                stack.enter_context(contexts[0].propagate_callback_context(model))
            for context in contexts:
                context.call_on_fit_task_begin(**given)
                stack.callback(context.call_on_fit_task_end, **given)
            yield
