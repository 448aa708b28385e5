import functools
import os
import pickle
import subprocess
import sys
import threading
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from types import ModuleType

import imblearn  # noqa: F401  # it adds a method to all metadata requests, in either process
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest, chi2, f_classif
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import fbeta_score, get_scorer, make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from skcv_theory import IntervalClassifier, metrics
from skcv_theory.model_selection._engine import digests
from skcv_theory.model_selection._engine.digests import digest

X = np.random.RandomState(0).uniform(size=(30, 2))
Y = (X[:, 0] > 0.5).astype(int)
NOTEBOOK = """
import enum, functools, re
from dataclasses import dataclass
from typing import NamedTuple
import imblearn  # noqa: F401  # it adds a method to all metadata requests, in either process
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

COST, WORDS, UNUSED, log = 5, {"a", "b", "c"}, 0, []

class Side(enum.Enum):
    LEFT = 11

class Pair(NamedTuple):
    low: int = 12

@dataclass
class Settings:
    power: int = 13

@functools.cache
def helper(n):
    return 14 if n == 0 else helper(n - 1)

class Base(TransformerMixin, BaseEstimator):
    shift = 15
    def fit(self, X, y=None, sample_weight=None):
        return self
    @property
    def scale(self):
        return 16
    @staticmethod
    def offset():
        return 17

class Step(Base):
    def transform(self, X):
        return X * self.scale + self.shift + 18

def scorer_with(weight, pattern=re.compile("x19")):
    def score(model, X, y, floor=20, *, cap=21):
        from math import exp
        log.append(len(y))
        extras = [COST * len(word) for word in WORDS], Side.LEFT, Pair(), Settings(), pattern
        return weight * helper(2) * np.mean(y) + (lambda: 22)() + exp(len(extras))
    return score

subject = Step(), scorer_with(23)
"""


def run_in_a_notebook(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace


def tables():
    words, big = ["a", "b", None], [2**60, 2**60 + 1, None]
    days = pd.to_datetime(["2020-01-01", "2020-01-02", None])
    columns = [
        *(pd.Series([1, 2, 3], dtype=dtype) for dtype in ("i8", "i4", "f8", "Int64", "O")),
        *(pd.Series(words, dtype=dtype) for dtype in ("O", "string", "category")),
        *(pd.Series(values, dtype="O") for values in (["a", "b", np.nan], ["ab", "", None])),
        pd.Series(pd.Categorical(words, ["b", "a"])),
        pd.Series(pd.Categorical(words, ["a", "b", "c"])),
        pd.Series(pd.Categorical(words, ordered=True)),
        *(pd.Series(v, dtype="Int64") for v in (big, big[::-1], [2**60, 2**60, None])),
        *map(pd.Series, (days, days.tz_localize("UTC"), days.tz_localize("UTC") + pd.Timedelta(1))),
        pd.Series([1, 2, 3], index=[2, 1, 0]),
        pd.Series([1, 2, 3], name="n"),
    ]
    values = [words, words[::-1], big, [2**60, 2**60, None], [1.0, None], [1.0, np.nan]]
    values += [[Decimal("0.1")], [Decimal("0.2")], [[1], [2, 3]], [[1, 2], [3]], [True, None]]
    return [
        *columns,
        *(pd.DataFrame({"x": column}) for column in columns[:-1]),
        *(pd.DataFrame(X, columns=names) for names in (None, ["0", "1"], ["a", "a"], ["a", "b"])),
        *(make({"x": each}) for each in values for make in (pl.DataFrame, pa.table)),
        *(pl.Series(words, dtype=t) for t in (None, pl.Categorical, pl.Enum(["a", "b"]))),
        pl.Series(words, dtype=pl.Enum(["b", "a"])),
        pl.DataFrame({"z": words}),
        pa.chunked_array([pa.DictionaryArray.from_arrays([0, 1], ["a", "b"])]),
        pa.chunked_array([pa.DictionaryArray.from_arrays([1, 0], ["b", "a"])]),
        *(pa.array(each) for each in values[:4]),
        *(X, X.T, X.ravel(), X.astype("f4"), X.astype("O"), X.tolist(), X.view("i8"), X[:0]),
        *(np.ma.array(X, mask=limit < X) for limit in (0.5, 0.6)),
        *(kind(M) for kind in (sparse.csr_array, sparse.csc_array) for M in (X, X[::-1], X.T)),
    ]


def settings():
    values = [1, 1.0, True, "1", b"1", None, np.int64(1), np.array(1), [1], (1,), {1}, {1: 1}]
    values += [[[1], 2], [1, [2]], ["a", "b"], ["ab"], range(2), 0.1 + 0.2, 0.3, np.log, np.exp]
    values += [np.mean, np.median, np.float32, np.float64, abs, len, KFold(3), KFold(4)]
    return values + [make(s) for s in (0, 1) for make in (np.random.RandomState, np.random.PCG64)]


def estimators():
    tree = DecisionTreeClassifier(random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        requesting = [clone(tree).set_fit_request(sample_weight=w) for w in (True, False)]
    models = tree, IntervalClassifier(), XGBClassifier(n_estimators=2)
    models += (LGBMClassifier(n_estimators=2, min_child_samples=2, verbose=-1),)
    return [
        *models,
        *requesting,
        *(FrozenEstimator(clone(model).fit(X, y)) for model in models for y in (Y, 1 - Y)),
        *(make_pipeline(SelectKBest(score), tree) for score in (chi2, f_classif)),
        *(FunctionTransformer(functools.partial(np.round, decimals=n)) for n in (1, 2)),
        *(StandardScaler(), StandardScaler().set_output(transform="pandas")),
        *(get_scorer("f1"), get_scorer("f1_macro"), metrics.FBeta(1), metrics.FBeta(2)),
        *(make_scorer(fbeta_score, beta=2, greater_is_better=up) for up in (True, False)),
        *(lambda model, X, y: 1, lambda model, X, y: 2),
    ]


def everything():
    return [*tables(), *settings(), *estimators(), run_in_a_notebook(NOTEBOOK)["subject"]]


def test_what_differs_has_another_digest_and_a_second_copy_has_the_same():
    objects = everything()
    found = list(map(digest, objects))
    for (one, first), (other, second) in combinations(zip(objects, found, strict=True), 2):
        assert first != second, (one, other)
    for again, first in zip(everything(), found, strict=True):
        assert digest(again) == first, again
    assert digest(1, 2) != digest((1, 2)) != digest(2, 1)


@pytest.mark.slow
def test_another_process_finds_the_same_digests():
    program = (
        "from tests.model_selection.engine.test_digests import *; print(*map(digest, everything()))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"PYTHONHASHSEED": "7"},
        text=True,
    )
    assert printed.split() == list(map(digest, everything()))


def test_the_layout_in_memory_does_not_count(monkeypatch):
    whole = digest(X)
    monkeypatch.setattr(digests, "_BLOCK_BYTES", 100)
    assert digest(np.asfortranarray(X)) == digest(np.repeat(X, 2, axis=0)[::2]) == whole
    assert digest(pd.DataFrame(X, columns=["a", "b"])) == digest(
        pd.DataFrame({"a": X[:, 0]}).assign(b=X[:, 1])
    )
    assert digest(pa.chunked_array([[1], [2, 3]])) == digest(pa.chunked_array([[0, 1, 2, 3]])[1:])
    assert digest([X, X]) == digest([X, X.copy()])
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, Y))
    assert digest(pickle.loads(pickle.dumps(frozen))) == digest(frozen)


@pytest.mark.parametrize("old", [*map(str, range(11, 24)), "= 5", '"c"', "np.mean", "import exp"])
def test_any_edit_to_what_a_users_code_reads_changes_it(old):
    new = {"np.mean": "np.median", '"c"': '"d"', "import exp": "import sin as exp"}
    edited = NOTEBOOK.replace(old, new.get(old, f"{old}0"))
    before, after = (run_in_a_notebook(source)["subject"] for source in (NOTEBOOK, edited))
    assert digest(before) != digest(after)


def test_using_the_code_and_editing_around_it_change_nothing():
    subject = run_in_a_notebook(NOTEBOOK)["subject"]
    before = digest(subject)
    subject[1](clone(subject[0]).fit(X), subject[0].transform(X), Y)
    moved = "\n\n# a remark" + NOTEBOOK.replace("}, 0, []", "}, 1, []")
    assert digest(subject) == digest(run_in_a_notebook(moved)["subject"]) == before


def test_a_list_that_is_read_counts_though_it_is_appended_to():
    namespace = run_in_a_notebook("seen = []\ndef score(): seen.append(1); return len(seen)")
    before = digest(namespace["score"])
    namespace["score"]()
    assert digest(namespace["score"]) != before


@pytest.mark.parametrize(
    "source",
    [
        "import own\ndef score(): return own.cost()",
        "def score():\n  from own import cost\n  return cost()",
        "import own\ndef score(): return getattr(own, 'co' + 'st')()",
    ],
)
def test_the_users_other_modules_count(source, monkeypatch):
    monkeypatch.setitem(sys.modules, "own", own := ModuleType("own"))
    found = []
    for cost in (1, 2, 1):
        exec(f"def cost(): return {cost}", vars(own))
        found.append(digest(run_in_a_notebook(source)["score"]))
    assert found[0] == found[2] != found[1]


@pytest.mark.parametrize("library", ["lightgbm", "numpy"])
def test_the_version_of_a_library_counts(library, monkeypatch):
    before = digest(LGBMClassifier())
    monkeypatch.setattr(sys.modules[library], "__version__", "99")
    assert digest(LGBMClassifier()) != before


@pytest.mark.parametrize(
    ("value", "name"),
    [(threading.Lock(), "lock"), ((n for n in [1]), "generator"), (pl.LazyFrame(), "LazyFrame")],
)
def test_what_cannot_be_recognised_is_refused_by_name(value, name):
    with pytest.raises(TypeError, match=f"memory cannot .* {name}"):
        digest({"scorer": lambda: value})


def test_a_cycle_ends():
    first, second = [1], [2]
    first.append(first), second.append(second)
    assert digest(first) != digest(second)


def test_a_second_mention_says_which_function_it_is():
    first, second = (lambda: 1), (lambda: 2)
    assert digest([first], second, first) != digest([first], second, second)
