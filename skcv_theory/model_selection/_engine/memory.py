"""Finished scores on disk, so that a search that was killed, or has grown, fits only the rest.

A file holds the results of one fit, and is named by the hash of its bytes. One that is damaged or
half-written therefore does not match its name, and is passed over.
"""

import hashlib
import pickle
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from sklearn import get_config

from skcv_theory._utils.rows import Rows
from skcv_theory._utils.seeds import SEED_LIMIT
from skcv_theory._utils.stored import from_keys, stored_keys, to_keys
from skcv_theory.model_selection._engine.digests import digest
from skcv_theory.model_selection._engine.fitting import Fitter
from skcv_theory.model_selection._engine.results import FitResult
from skcv_theory.model_selection._plan.splits import Split
from skcv_theory.model_selection._space.batches import FitBatch
from skcv_theory.model_selection._space.candidates import SearchSpace

_STORED = stored_keys("notes", "why_separate", "is_multimetric", default_range="found_range")

# A candidate's results by their offsets, since a range may have taken several fits.
Parts = dict[bytes, FitResult]


def folder_of(memory: Any) -> Path | None:
    """Our place in a folder or in a `joblib.Memory`."""
    location = memory.location if isinstance(memory, Memory) else memory
    if not (location is None or isinstance(location, str | PathLike)):
        raise ValueError(f"memory must be None, a folder or a joblib.Memory; got {memory!r}.")
    return None if location is None else Path(location).expanduser() / "skcv_theory"


def remembered_seed(folder: Path) -> int:
    """The seed of the unseeded searches that use this folder. The first of them draws it."""
    if (seed := next(_read(folder / "seed"), None)) is None:
        _write(folder / "seed", seed := int(np.random.randint(SEED_LIMIT)))
    return seed


class ScoreMemory:
    """The entries of one search: a folder for each split, and a key for each candidate."""

    def __init__(self, folder: Path, space: SearchSpace, fitter: Fitter, share: str) -> None:
        scoring = fitter.scoring
        self.folder, self.space = folder, space
        # All that shapes a score, apart from the rows and a candidate's own settings.
        self.context = digest(
            space.estimator,
            space.seed,
            {key: (each, scoring.metadata.get(key, {})) for key, each in scoring.metrics.items()},
            (scoring.scores_training_rows, scoring.allows_running_sums, share),
            None if fitter.patience is None else (fitter.patience, scoring.key),
            get_config(),
        )
        # A statement never rests on the cache, so predictions that are to be kept need their fits.
        self.is_read = not scoring.keeps_responses
        self._rows: dict[int, str] = {}  # digests, by the id of the rows
        self._folders: dict[int, Path] = {}  # by the number of the split
        self._entries: dict[int, dict[str, Parts]] = {}
        self._keys: dict[tuple[int, int], str] = {}  # by split and candidate

    def recall(
        self, batches: list[FitBatch], split: Split
    ) -> tuple[list[FitResult], list[FitBatch]]:
        """The results that are known on `split`, and what is left of the batches."""
        entries, known, missing = self._entries_of(split), [], []
        for batch in batches:
            results, unfinished = [], []
            for number, key in self._keys_of(batch).items():
                self._keys[split.number, number] = key
                parts = list(entries.get(key, {}).values())
                results += [replace(part, numbers=np.full(len(part), number)) for part in parts]
                if not _is_whole(parts, batch.candidates[number].values):
                    unfinished.append(batch.candidates[number])
            if unfinished and not batch.sharing.is_exact:  # all have to be cut from the same fit
                missing.append(batch)
                continue
            known += results
            if unfinished:  # of a range that takes separate fits, some may be done
                done = (zip(result.numbers, result.offsets, strict=True) for result in results)
                missing.append(batch.with_candidates(unfinished, recalled=frozenset(chain(*done))))
        return known, missing

    def keep(self, result: FitResult) -> FitResult:
        """Store a result, unless something failed: the cause may have gone by the next run."""
        if result.fit_failures or result.score_failures:
            return result
        fields, entries = to_keys(result, _STORED), {}
        for number in np.unique(result.numbers).tolist():
            of_candidate = result.numbers == number
            columns = {name: column[of_candidate] for name, column in result.columns.items()}
            entries[self._keys[result.split, number]] = (
                result.offsets[of_candidate],
                columns,
                fields,
            )
        _write(self._folders[result.split], entries)
        return result

    def _keys_of(self, batch: FitBatch) -> dict[int, str]:
        """Each candidate's key, by its number."""
        keys = {}
        for number, candidate in batch.candidates.items():
            as_written = self.space.with_seeds(self.space.candidates[number].settings)
            keys[number] = digest(as_written, candidate.param, candidate.values)
        if batch.sharing.is_exact:
            return keys
        # The score of a cut depends on the fit that it came from, and so on the whole batch.
        of_batch = digest(sorted(keys.values()), batch.sharing.params)
        return {number: key + of_batch for number, key in keys.items()}

    def _entries_of(self, split: Split) -> dict[str, Parts]:
        if split.number not in self._entries:
            held = None if split.holdout is None else self._digest(split.holdout)
            rows = self._digest(split.rows), held
            is_on_all_rows = split.sides is None and split.holdout is None
            name = digest(self.context, rows, split.sides, is_on_all_rows)
            folder = self._folders[split.number] = self.folder / name
            entries = self._entries[split.number] = defaultdict(dict)
            for stored in _read(folder) if self.is_read else ():
                for key, (offsets, columns, fields) in stored.items():
                    fields = from_keys(fields, _STORED)
                    # `recall` gives it the number that the candidate has in this run.
                    result = FitResult(split.number, offsets, offsets, columns, **fields)
                    entries[key][offsets.tobytes()] = result
        return self._entries[split.number]

    def _digest(self, rows: Rows) -> str:
        if id(rows) not in self._rows:
            self._rows[id(rows)] = digest(rows.X, rows.y, rows.fit_params, rows.score_params)
        return self._rows[id(rows)]


def _is_whole(parts: list[FitResult], values: Any) -> bool:
    """Whether the results cover all of a candidate's values."""
    if not parts:
        return False
    values = parts[0].values_or(values)
    n_covered = len(np.unique(np.concatenate([part.offsets for part in parts])))
    return n_covered == (1 if values is None else len(values))


def _write(folder: Path, value: Any) -> None:
    content = pickle.dumps(value)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / hashlib.sha256(content).hexdigest()).write_bytes(content)


def _read(folder: Path) -> Iterator[Any]:
    for path in sorted(filter(Path.is_file, folder.glob("*"))):
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() == path.name:
            yield pickle.loads(content)
