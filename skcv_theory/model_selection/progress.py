"""What a search shows while it runs."""

from collections.abc import Iterator
from dataclasses import dataclass

from skcv_theory._utils.extras import import_extra
from skcv_theory.model_selection.candidates import CandidateList
from skcv_theory.model_selection.results import Piece


@dataclass(frozen=True)
class Bar:
    """The selectors' progress bar. It counts candidates, once on each split."""

    candidates: CandidateList
    n_splits: int
    verbose: int

    def __call__(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        if not self.verbose:
            yield from pieces
            return
        is_known = all(series.values is not None for series in self.candidates.series)
        total = len(self.candidates) * self.n_splits if is_known else None
        label = "Candidates" if self.n_splits == 1 else "Folds"
        with import_extra("tqdm.auto", "progress").tqdm(total=total, desc=label) as bar:
            for piece in pieces:
                bar.update(piece.scores.size)
                yield piece


@dataclass(frozen=True)
class Lines:
    """`GridSearchCV`'s progress: a heading, and from `verbose=2` a line for each score."""

    candidates: CandidateList
    n_splits: int
    verbose: int

    def __call__(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        if self.verbose:
            print(
                f"Fitting {self.n_splits} folds for each of {len(self.candidates)} candidates, "
                f"totalling {self.n_splits * len(self.candidates)} fits, less those that are shared"
            )
        for piece in pieces:
            for number in range(piece.scores.size if self.verbose > 1 else 0):
                print(self._line(piece, number))
            yield piece

    def _line(self, piece: Piece, number: int) -> str:
        series = self.candidates.series[piece.origin.series]
        params = sorted(series.params(piece.origin.offsets[number]).items())
        values = {name: column[number] for name, column in piece.scores.columns.items()}
        text = ", ".join(f"{name}={value}" for name, value in params) + ";"
        for key in [name[5:] for name in sorted(values) if name.startswith("test_")] * (
            self.verbose > 2
        ):
            test, train = values[f"test_{key}"], values.get(f"train_{key}")
            both = (
                f"(test={test:.3f})" if train is None else f"(train={train:.3f}, test={test:.3f})"
            )
            is_alone = key == "score"
            text += (
                f", score={f'{test:.3f}' if train is None else both}"
                if is_alone
                else f" {key}: {both}"
            )
        seconds = values["fit_time"] + values.get("score_time", 0)
        split = f" {piece.split + 1}/{self.n_splits}" if self.verbose > 2 else ""
        return f"[CV{split}] END {text} total time={seconds:6.1f}s"
