"""Finished scores on disk, so that a search that was killed, or has grown, fits only the rest.

A file holds the results of one fit, and is named by the hash of its bytes. One that is damaged or
half-written therefore does not match its name, and is passed over.
"""

import hashlib
import pickle
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from sklearn import get_config

from skcv_theory._typing import Floats
from skcv_theory._utils.failures import warn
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
_ROUNDING = 1e-7  # relative

# A candidate's results by their offsets, since a range may have taken several fits.
Parts = dict[bytes, FitResult]


class Folder:
    """Our files. If they cannot be written, the search warns once and goes on without."""

    def __init__(self, path: Path) -> None:
        self.path, self._can_write = path, True

    def read(self, name: str) -> Iterator[Any]:
        for path in sorted((self.path / name).glob("*")):
            with suppress(OSError):  # another search may just have removed it
                content = path.read_bytes()
                if hashlib.sha256(content).hexdigest() == path.name:
                    yield pickle.loads(content)

    def add(self, name: str, value: Any) -> None:
        if not self._can_write:
            return
        content = pickle.dumps(value)
        try:
            (self.path / name).mkdir(parents=True, exist_ok=True)
            (self.path / name / hashlib.sha256(content).hexdigest()).write_bytes(content)
        except OSError as error:
            self._can_write = False
            warn(
                f"memory cannot write to {self.path}: {error.strerror or error}. The search goes "
                "on, but keeps no more scores there."
            )

    def remove(self, name: str) -> None:
        shutil.rmtree(self.path / name, ignore_errors=True)


def folder_of(memory: Any) -> Folder | None:
    """Our place in a folder, or in that part of a `joblib.Memory` which its `clear` empties."""
    location = memory.location if isinstance(memory, Memory) else memory
    if not (location is None or isinstance(location, str | PathLike)):
        raise ValueError(f"memory must be None, a folder or a joblib.Memory; got {memory!r}.")
    if location is None:
        return None
    inside = "joblib/skcv_theory" if isinstance(memory, Memory) else "skcv_theory"
    return Folder(Path(location).expanduser() / inside)


def remembered_seed(folder: Folder) -> int:
    """The seed of the unseeded searches that use this folder. The first of them draws it."""
    if (seed := next(folder.read("seed"), None)) is None:
        folder.add("seed", seed := int(np.random.randint(SEED_LIMIT)))
    return seed


class ScoreMemory:
    """The entries of one search: a folder for each split, and a key for each candidate."""

    def __init__(
        self, folder: Folder, space: SearchSpace, fitter: Fitter, share: str, of_stand_ins: bool
    ) -> None:
        scoring = fitter.scoring
        self.folder, self.space = folder, space
        # All that shapes a score, apart from the rows and a candidate's own settings.
        self.context = digest(
            space.estimator,
            space.seed,
            {key: (each, scoring.metadata.get(key, {})) for key, each in scoring.metrics.items()},
            (scoring.scores_training_rows, scoring.allows_running_sums, share, of_stand_ins),
            None if fitter.patience is None else (fitter.patience, scoring.key),
            get_config(),
        )
        # A statement never rests on the cache, so predictions that are to be kept need their fits.
        self.is_read = not scoring.keeps_responses
        self.is_checked = False  # whether a new fit has been compared with a recalled score
        self.was_stale = False
        self._rows: dict[int, str] = {}  # digests, by the id of the rows
        self._names: dict[int, str] = {}  # of the folders, by the number of the split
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
        self.folder.add(self._names[result.split], entries)
        return result

    def forget(self, splits: list[Split]) -> None:
        """Remove all the entries of these splits, because one has proved to be out of date."""
        self.is_checked = self.was_stale = True
        for split in splits:
            self.folder.remove(self._name_of(split))
            self._entries[split.number] = {}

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
            name = self._name_of(split)
            entries = self._entries[split.number] = defaultdict(dict)
            for stored in self.folder.read(name) if self.is_read else ():
                for key, (offsets, columns, fields) in stored.items():
                    fields = from_keys(fields, _STORED)
                    # `recall` gives it the number that the candidate has in this run.
                    result = FitResult(split.number, offsets, offsets, columns, **fields)
                    entries[key][offsets.tobytes()] = result
        return self._entries[split.number]

    def _name_of(self, split: Split) -> str:
        if split.number not in self._names:
            held = None if split.holdout is None else self._digest(split.holdout)
            rows = self._digest(split.rows), held
            is_on_all_rows = split.sides is None and split.holdout is None
            self._names[split.number] = digest(self.context, rows, split.sides, is_on_all_rows)
        return self._names[split.number]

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


def best_of(results: list[FitResult], key: str) -> tuple[int, int]:
    """The number and the offset of the model with the best mean, of those on the most splits."""
    scores = defaultdict(list)
    for result in results:
        column = result.columns.get(f"test_{key}", np.zeros(len(result)))
        column = np.nan_to_num(column, nan=-np.inf)
        for number, offset, score in zip(result.numbers, result.offsets, column, strict=True):
            scores[int(number), int(offset)].append(float(score))
    return max(scores, key=lambda model: (len(scores[model]), sum(scores[model])))


def are_alike(recalled: list[FitResult], new: list[FitResult], model: tuple[int, int]) -> bool:
    """Whether a model has the same range and the same scores in both, but for rounding."""
    old_figures, new_figures = _figures(recalled, model), _figures(new, model)
    return old_figures.shape == new_figures.shape and np.allclose(
        old_figures, new_figures, rtol=_ROUNDING, atol=0, equal_nan=True
    )


def _figures(results: list[FitResult], model: tuple[int, int]) -> Floats:
    for result in results:
        if (is_it := (result.numbers == model[0]) & (result.offsets == model[1])).any():
            names = sorted(name for name in result.columns if name.startswith("test_"))
            scores = [result.columns[name][is_it] for name in names]
            return np.concatenate([result.values_or([]), *scores])
    return np.empty(0)
