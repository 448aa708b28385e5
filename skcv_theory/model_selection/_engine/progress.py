"""What a search shows while it runs."""

from collections.abc import Iterable, Iterator

from skcv_theory._utils.extras import import_extra
from skcv_theory.model_selection._engine.results import CARRIED_OVER, ONLY_METRIC, FitResult
from skcv_theory.model_selection._space.batches import Group
from skcv_theory.model_selection._space.candidates import SearchSpace, value_at


class Bar:
    """The selectors' progress bar. It counts candidates, once on each split."""

    def __init__(self, n_splits: int) -> None:
        label = "Candidates" if n_splits == 1 else "Folds"
        self.bar = import_extra("tqdm.auto", "progress").tqdm(total=0, desc=label)

    def close(self) -> None:
        self.bar.close()

    def follow(
        self, results: Iterable[FitResult], groups: list[Group], n_splits: int
    ) -> Iterator[FitResult]:
        known = [group for group in groups if not group.lacks_range]
        self.bar.total += n_splits * sum(len(group.cells.members) for group in known)
        for result in results:
            self.bar.total += 0 if result.default_range is None else len(result)
            self.bar.update(len(result))
            yield result


class Lines:
    """`GridSearchCV`'s progress: a heading, and from `verbose=2` a line for each score."""

    def __init__(self, space: SearchSpace, n_splits: int, verbose: int) -> None:
        self.candidates, self.n_splits, self.verbose = space.candidates, n_splits, verbose
        print(
            f"Fitting {n_splits} folds for each of {len(self.candidates)} candidates, "
            f"totalling {n_splits * len(self.candidates)} fits, less those that are shared"
        )

    def close(self) -> None:
        pass

    def follow(self, results: Iterable[FitResult], *_: object) -> Iterator[FitResult]:
        for result in results:
            for cell in range(len(result) if self.verbose > 1 else 0):
                if result.columns["state"][cell] != CARRIED_OVER:
                    print(self._line(result, cell))
            yield result

    def _line(self, result: FitResult, cell: int) -> str:
        candidate = self.candidates[result.numbers[cell]]
        params = dict(candidate.settings)
        if candidate.param is not None and result.default_range is not None:
            params[candidate.param] = value_at(result.default_range, result.offsets[cell])
        values = {name: column[cell] for name, column in result.columns.items()}
        text = ", ".join(f"{name}={value}" for name, value in sorted(params.items())) + ";"
        keys = [name.removeprefix("test_") for name in sorted(values) if name.startswith("test_")]
        for key in keys if self.verbose > 2 else ():
            text += _score_text(key, values[f"test_{key}"], values.get(f"train_{key}"))
        seconds = values["fit_time"] + values.get("score_time", 0)
        split = f" {(result.split or 0) + 1}/{self.n_splits}" if self.verbose > 2 else ""
        return f"[CV{split}] END {text} total time={seconds:6.1f}s"


Progress = Bar | Lines


def _score_text(key: str, test: float, train: float | None) -> str:
    if train is None:
        return f", score={test:.3f}" if key == ONLY_METRIC else f" {key}: (test={test:.3f})"
    both = f"(train={train:.3f}, test={test:.3f})"
    return f", score={both}" if key == ONLY_METRIC else f" {key}: {both}"
