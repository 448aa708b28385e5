"""Reading `include` and `signs`."""

import numpy as np
import pandas as pd
import pytest

from skcv_theory.classifiers._constraints import Constraints
from skcv_theory.export.tables import as_table

TABLE = as_table(pd.DataFrame(columns=["age", "scale__debt", "income"]))


@pytest.mark.parametrize(
    ("include", "positions"),
    [
        (None, ()),
        ([], ()),
        ("income", (2,)),
        (0, (0,)),
        (["income", 0, -1], (0, 2)),
        (np.array([1, 0]), (0, 1)),
        (pd.Index(["age"]), (0,)),
    ],
)
def test_included_columns_go_by_name_or_position(include, positions):
    assert Constraints.of(include, None, TABLE).include == positions


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_signs_go_by_name_or_position(container):
    limits = Constraints.of(None, container({"age": -1, 2: 1.0}), TABLE)
    assert limits.signs.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("include", "signs", "message"),
    [
        (["debt"], None, "include.*'scale__debt'.*got 'debt'"),
        ([3], None, "include.*below 3.*got 3"),
        ([True, False, True], None, "include.*got True"),
        (1.5, None, "include must be a list"),
        (iter([0]), None, "include must be a list"),
        (None, [1, -1, 1], "signs must be a dict"),
        (None, {"age": 0}, "got 0 for 'age'"),
        (None, {"age": "+"}, "got '\\+' for 'age'"),
        (None, {"agee": 1}, "signs.*'age'.*got 'agee'"),
        (None, {"age": 1, 0: -1}, "both signs"),
    ],
)
def test_bad_limits_are_named(include, signs, message):
    with pytest.raises(ValueError, match=message):
        Constraints.of(include, signs, TABLE)


def test_a_name_needs_a_table_with_names():
    with pytest.raises(ValueError, match=r"'age'.*no column names.*set_output"):
        Constraints.of(["age"], None, np.ones((2, 3)))


@pytest.mark.parametrize("limits", [([1], None), (None, {1: 1})], ids=["include", "signs"])
def test_an_integer_that_could_be_a_name_or_a_position_is_refused(limits):
    table = pd.DataFrame(columns=[1, 0])
    with pytest.raises(ValueError, match="could mean the column of that name"):
        Constraints.of(*limits, as_table(table))
    assert Constraints.of(*limits, as_table(table.rename(columns=str)))


def test_included_columns_need_room():
    limits = Constraints.of([0, 1], None, TABLE)
    limits.check_room("max_nonzero", limits.smallest_size)
    with pytest.raises(ValueError, match="2 columns, and max_nonzero=1"):
        limits.check_room("max_nonzero", 1)
