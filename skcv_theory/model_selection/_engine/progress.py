"""What a search reports while it runs: a bar, lines of text, and calls of callbacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV

from skcv_theory._typing import Estimator, Ints
from skcv_theory._utils.checks import import_extra
from skcv_theory._utils.pipelines import routing_enabled
from skcv_theory._utils.rows import Rows
from skcv_theory.model_selection._engine.results import ONLY_METRIC, FitResult
from skcv_theory.model_selection._engine.shared_steps import TransformedSplit
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import SearchSpace, value_at

_EVALUATION = "candidate-split-evaluation"


class Bar:
    """The selectors' progress bar. It counts candidates once on each split, and a path as one."""

    def __init__(self, n_splits: int) -> None:
        label = "Candidates" if n_splits == 1 else "Folds"
        self.bar = import_extra("tqdm.auto", "progress").tqdm(total=0, desc=label)

    def close(self) -> None:
        self.bar.close()

    def follow(
        self, results: Iterable[FitResult], batches: list[FitBatch], n_splits: int
    ) -> Iterator[FitResult]:
        self.bar.total += n_splits * sum(len(batch.candidates) for batch in batches)
        begun: set[tuple[int, int]] = set()
        for result in results:
            done = {(number, result.split) for number in np.unique(result.numbers).tolist()}
            self.bar.total += len(done & begun)  # a range turns out to need further fits
            begun |= done
            self.bar.update(len(done))
            yield result


class Lines:
    """`GridSearchCV`'s progress: a heading, and from `verbose=2` a line for each setting."""

    def __init__(self, space: SearchSpace, n_splits: int, verbose: int, key: str) -> None:
        self.key = key  # of the metric that makes the choice
        self.candidates, self.n_splits, self.verbose = space.candidates, n_splits, verbose
        print(
            f"Fitting {n_splits} folds for each of {len(self.candidates)} candidates, "
            f"totalling {n_splits * len(self.candidates)} fits, less those that are shared"
        )

    def close(self) -> None:
        pass

    def follow(self, results: Iterable[FitResult], *_: object) -> Iterator[FitResult]:
        for result in results:
            if self.verbose > 1:
                for number in dict.fromkeys(result.numbers.tolist()):
                    print(self._line(result, self._best_place(result, number)))
            yield result

    def _best_place(self, result: FitResult, number: int) -> int:
        """Of a candidate's rounds, the one that scores best on this split."""
        places = np.flatnonzero(result.numbers == number)
        scores = result.columns.get(f"test_{self.key}", np.zeros(len(result)))
        return int(places[np.nan_to_num(scores[places], nan=-np.inf).argmax()])

    def _line(self, result: FitResult, place: int) -> str:
        candidate = self.candidates[result.numbers[place]]
        params = dict(candidate.settings)
        if (tried := result.values_or(candidate.values)) is not None:
            params[str(candidate.param)] = value_at(tried, result.offsets[place])
        values = {name: column[place] for name, column in result.columns.items()}
        text = ", ".join(f"{name}={value}" for name, value in sorted(params.items())) + ";"
        keys = [name.removeprefix("test_") for name in sorted(values) if name.startswith("test_")]
        split = ""
        if self.verbose > 2:
            split = f" {result.split + 1}/{self.n_splits}"
            for key in keys:
                text += _score_text(key, values[f"test_{key}"], values.get(f"train_{key}"))
        seconds = values["fit_time"] + values.get("score_time", 0)
        return f"[CV{split}] END {text} total time={seconds:6.1f}s"


Progress = Bar | Lines


def _score_text(key: str, test: float, train: float | None) -> str:
    if train is None:
        return f", score={test:.3f}" if key == ONLY_METRIC else f" {key}: (test={test:.3f})"
    both = f"(train={train:.3f}, test={test:.3f})"
    return f", score={both}" if key == ONLY_METRIC else f" {key}: {both}"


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
        self.root = self.search._init_callback_context(max_subtasks=2 if self.search.refit else 1)
        return self._running([self.root], rows, None)

    def searching(self, n_candidates: int, n_splits: int) -> AbstractContextManager[Any]:
        if self.search is None:
            return nullcontext()
        self.n_splits, n_tasks = n_splits, n_candidates * n_splits
        self.parent = self.root.subcontext(
            "search", max_subtasks=n_tasks, sequential_subtasks=False
        )
        self.tasks: dict[tuple[int, int], Any] = {}  # by candidate and split
        return self._running([self.parent], None, None)

    def expect(self, batches: list[FitBatch], splits: Sequence[Split]) -> None:
        """Make the tasks of some evaluations. A large search may never come to the others."""
        if self.search is None:
            return
        numbers = sorted(number for batch in batches for number in batch.candidates)
        for number, split in product(numbers, [split.number for split in splits]):
            if (number, split) not in self.tasks:
                task = self.parent.subcontext(_EVALUATION, number * self.n_splits + split)
                self.tasks[number, split] = task

    def evaluating(
        self, split: TransformedSplit, numbers: Ints, model: Estimator | None
    ) -> AbstractContextManager[Any]:
        """Surrounds the work on some candidates, in the worker. `model` is a separate fit's."""
        if self.search is None:
            return nullcontext()
        tasks = [self.tasks[number, split.number] for number in np.unique(numbers).tolist()]
        return self._running(tasks, split.train, model)

    def refitting(self, rows: Rows, model: Estimator) -> AbstractContextManager[Any]:
        if self.search is None:
            return nullcontext()
        return self._running([self.root.subcontext("refit-with-best-params")], rows, model)

    @contextmanager
    def _running(
        self, contexts: list[Any], rows: Rows | None, model: Estimator | None
    ) -> Iterator[None]:
        arguments: dict[str, Any] = {"estimator": self.search}
        if rows is not None:
            # How callbacks take routed metadata is still changing from release to release.
            weights = None if routing_enabled() else rows.fit_params.get("sample_weight")
            metadata = None if weights is None else {"sample_weight": weights}
            arguments |= {"X": rows.X, "y": rows.y, "metadata": metadata}
        with ExitStack() as stack:
            if model is not None:  # a model can report to one task only
                stack.enter_context(contexts[0].propagate_callback_context(model))
            for context in contexts:
                context.call_on_fit_task_begin(**arguments)
                stack.callback(context.call_on_fit_task_end, **arguments)
            yield
