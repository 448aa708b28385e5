"""Letting go of the models that have been beaten, so that memory does not grow with them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from skcv_theory.model_selection.candidates import CandidateList
from skcv_theory.model_selection.results import Piece
from skcv_theory.model_selection.scoring import ONLY_METRIC

Keep = Literal["none", "best", "all"]


@dataclass(frozen=True)
class Contenders:
    """Collects pieces, and releases the models of those that it is not to `keep`."""

    candidates: CandidateList
    keep: Keep

    def __call__(self, pieces: Iterable[Piece]) -> list[Piece]:
        collected, leader = [], None
        for piece in pieces:
            collected.append(piece)
            if self.keep == "none":
                piece.release()
            elif self.keep == "best" and piece.fitted is not None:
                rivals = [piece] if leader is None else sorted([leader, piece], key=self._standing)
                leader, *beaten = rivals
                for loser in beaten:
                    loser.release()
        return collected

    def _standing(self, piece: Piece) -> tuple[Any, ...]:
        """A key that is least for the piece with the simplest of the best candidates."""
        origin, series = piece.origin, self.candidates.series[piece.origin.series]
        values = series.known_values if origin.default_range is None else origin.default_range
        complexities = series.simplicity.complexities(values)[origin.offsets]
        losses = np.nan_to_num(-piece.scores.column(f"test_{ONLY_METRIC}"), nan=np.inf)
        simplest = complexities[losses == losses.min()].min()
        ties = series.precedence, origin.series, origin.offsets[0]
        return losses.min(), series.family, simplest, ties
