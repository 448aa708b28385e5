"""The results of an evaluation, by metric, split and candidate."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from skcv_theory._typing import Floats, Ints
from skcv_theory._utils.failures import Failure, Failures
from skcv_theory.model_selection.fitted import FittedPath, Origin
from skcv_theory.model_selection.grid import Grid
from skcv_theory.model_selection.scoring import Scores
from skcv_theory.model_selection.stages import Stage

_ZERO_UNLESS_SET = ("failed", "unreached", "fit_time", "score_time")


@dataclass
class Piece:
    """What one fit has given on one split."""

    split: int
    origin: Origin
    scores: Scores
    notes: tuple[str, ...]
    fitted: FittedPath | None = None
    n_fits: int = 1
    fit_failure: Failure | None = None

    @classmethod
    def of(
        cls,
        stage: Stage,
        origin: Origin,
        scores: Scores,
        seconds: float = 0.0,
        fitted: FittedPath | None = None,
        n_fits: int = 1,
    ) -> Self:
        scores.column("fit_time")[:] = stage.seconds + seconds / scores.size
        return cls(stage.split, origin, scores, stage.notes, fitted, n_fits)

    @classmethod
    def failed(
        cls, stage: Stage, origin: Origin, failure: Failure, fill: float, seconds: float = 0.0
    ) -> Self:
        size = len(origin.offsets)
        piece = cls.of(stage, origin, Scores(size, fill, {"failed": np.ones(size)}), seconds)
        piece.fit_failure = failure
        return piece

    def release(self) -> None:
        """Let go of the models and the rows."""
        self.n_fits, self.fitted = self.fits_so_far, None

    @property
    def fits_so_far(self) -> int:
        return self.n_fits if self.fitted is None else self.fitted.path.n_fits


@dataclass
class Results:
    """`columns` such as "test_score" have a row for each split and a column for each candidate."""

    grid: Grid  # with its default ranges found
    pieces: list[Piece]
    n_splits: int
    fill: float
    columns: dict[str, Floats] = field(default_factory=dict)
    fit_failures: Failures = field(default_factory=Failures)
    score_failures: Failures = field(default_factory=Failures)

    @classmethod
    def of(cls, grid: Grid, pieces: list[Piece], n_splits: int, fill: float) -> Self:
        pieces = sorted(pieces, key=lambda p: (p.origin.series, p.origin.offsets[0], p.split))
        origins = [piece.origin for piece in pieces]
        ranges = {o.series: o.default_range for o in origins if o.default_range is not None}
        results = cls(grid.with_default_ranges(ranges), pieces, n_splits, fill)
        for piece in pieces:
            places = results.places(piece)
            for name, values in piece.scores.columns.items():
                results.column(name)[piece.split][places] = values
            results.score_failures.extend(piece.scores.failures)
            if piece.fit_failure is not None:
                results.fit_failures.add(piece.fit_failure, piece.scores.size)
        return results

    def column(self, name: str) -> Floats:
        if name not in self.columns:
            shape = self.n_splits, len(self.grid.candidates)
            self.columns[name] = np.full(shape, 0.0 if name in _ZERO_UNLESS_SET else self.fill)
        return self.columns[name]

    def places(self, piece: Piece) -> Ints:
        """The numbers of a piece's candidates."""
        return self.grid.candidates.starts[piece.origin.series] + piece.origin.offsets

    def kept(self, index: int) -> tuple[FittedPath, int] | None:
        """The path that holds a candidate, and its number there, unless it was let go."""
        series, offset = self.grid.candidates.locate(index)
        for piece in self.pieces:
            is_near = piece.fitted is not None and piece.origin.series == series
            if is_near and (found := np.flatnonzero(piece.origin.offsets == offset)).size:
                return piece.fitted, int(found[0])  # type: ignore[return-value]
        return None

    @property
    def failures(self) -> Failures:
        failures = Failures()
        failures.extend(self.fit_failures)
        failures.extend(self.score_failures)
        return failures

    @property
    def n_fits(self) -> int:
        return sum(piece.fits_so_far for piece in self.pieces)

    @property
    def reasons_for_separate_fits(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (p.origin.why_separate for p in self.pieces))))

    @property
    def notes_on_layers(self) -> list[str]:
        return list(dict.fromkeys(note for piece in self.pieces for note in piece.notes))
