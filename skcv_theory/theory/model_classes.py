"""Classes of models as plain data, each able to count its error patterns on a set of rows."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple

from skcv_theory.theory import growth
from skcv_theory.theory._series import first_true, log_choose

_LARGEST_VC_DIMENSION = 2**40


class UncountableError(ValueError):
    """No certified count covers an estimator."""

    def __str__(self) -> str:
        return (
            f"No certified growth count covers {self.args[0]}. Use a holdout (holdout_bound or "
            'HoldoutComplexitySelector) or ExchangeableBound("resample"), which take any model.'
        )


class ColumnShape(NamedTuple):
    """How many distinct values a column has besides NaN, and whether it has NaN."""

    n_values: int
    has_missing: bool
    name: str | None = None


@dataclass(frozen=True)
class RowShape:
    """What a growth count needs to know about a set of rows.

    `columns=None` stands for rows that are not all at hand, and so may hold anything.
    """

    n_rows: int
    n_points: int  # distinct inputs
    n_features: int
    n_classes: int
    columns: tuple[ColumnShape, ...] | None = None

    def worst_column(self) -> ColumnShape:
        """A column that allows as many splits as any of these.

        Returns
        -------
        ColumnShape
            The most distinct values of any column, with NaN if any has it.
        """
        if self.columns is None:
            return ColumnShape(self.n_points, True)
        return ColumnShape(
            max(column.n_values for column in self.columns),
            any(column.has_missing for column in self.columns),
        )

    def column_counts(self) -> Counter[ColumnShape]:
        """How many columns have each shape.

        Returns
        -------
        Counter
            From each shape, without its name, to the number of columns.
        """
        if self.columns is None:
            return Counter({self.worst_column(): self.n_features})
        counts: Counter[ColumnShape] = Counter()
        for column, n_alike in Counter(self.columns).items():  # far quicker on a wide table
            counts[column._replace(name=None)] += n_alike
        return counts


@dataclass(frozen=True)
class ModelClass(ABC):
    """A set of models, fixed before the rows are seen. Subclasses are frozen dataclasses.

    Set `scale_free` if shifting or stretching a column maps the class onto itself; only then may
    a scaler stand before the estimator in a Pipeline.
    """

    scale_free: ClassVar[bool] = False
    _kinds: ClassVar[dict[str, type["ModelClass"]]] = {}

    def __init_subclass__(cls) -> None:
        ModelClass._kinds[cls._kind()] = cls

    @abstractmethod
    def log_count(self, rows: RowShape) -> float:
        """Count the error patterns that the class can have on such rows.

        Parameters
        ----------
        rows : RowShape
            What is known of the rows.

        Returns
        -------
        float
            The natural log of an upper limit on their number.
        """

    def log_growth(self, rows: RowShape) -> float:
        """`log_count`, capped by the number of labelings and of error patterns that exist.

        Parameters
        ----------
        rows : RowShape
            What is known of the rows.

        Returns
        -------
        float
            The natural log of the count.
        """
        every_pattern = min(rows.n_points * math.log(rows.n_classes), rows.n_rows * math.log(2))
        return min(self.log_count(rows), every_pattern)

    def vc_dimension(self, n_features: int, has_missing: bool = False) -> int | None:
        """An upper limit on the VC dimension with two classes.

        Parameters
        ----------
        n_features : int
            The number of columns.
        has_missing : bool, default=False
            Whether they may hold NaN.

        Returns
        -------
        int or None
            The limit, or None if there is none.
        """

        def too_many_to_shatter(n: int) -> bool:
            rows = RowShape(n, n, n_features, 2, (ColumnShape(n, has_missing),) * n_features)
            return self.log_count(rows) < n * math.log(2) * (1 - 1e-12)

        high = 1
        while not too_many_to_shatter(high):
            high *= 2
            if high > _LARGEST_VC_DIMENSION:
                return None
        return first_true(too_many_to_shatter, high // 2 + 1, high) - 1

    def to_dict(self) -> dict[str, Any]:
        """The class as JSON.

        Returns
        -------
        dict
            What `from_dict` reads back.
        """
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"kind": self._kind()} | {
            name: value.to_dict() if isinstance(value, ModelClass) else value
            for name, value in values.items()
        }

    @staticmethod
    def from_dict(record: dict[str, Any]) -> "ModelClass":
        """Rebuild a class of models from JSON.

        Parameters
        ----------
        record : dict
            The result of `to_dict`.

        Returns
        -------
        ModelClass
            The class that was stored.
        """
        if record["kind"] not in ModelClass._kinds:
            raise ValueError(f"Unknown model class {record['kind']!r}: import its module first.")
        values = {
            name: ModelClass.from_dict(value) if isinstance(value, dict) else value
            for name, value in record.items()
            if name != "kind"
        }
        return ModelClass._kinds[record["kind"]](**values)

    @classmethod
    def _kind(cls) -> str:
        return cls.__name__ if cls.__module__ == __name__ else f"{cls.__module__}.{cls.__name__}"


@dataclass(frozen=True)
class Steps(ModelClass):
    """Step functions of `column` (an index or a name; None for any), with a label for NaN."""

    max_segments: int | None
    column: int | str | None = None
    scale_free = True

    def log_count(self, rows: RowShape) -> float:
        logs = []
        for column, n_alike in self._allowed_columns(rows).items():
            n_values = max(column.n_values, 1)
            steps = growth.log_growth_steps(n_values, self.max_segments or n_values, rows.n_classes)
            logs.append(math.log(n_alike * rows.n_classes**column.has_missing) + steps)
        return max(logs) + math.log(sum(math.exp(value - max(logs)) for value in logs))

    def vc_dimension(self, n_features: int, has_missing: bool = False) -> int | None:
        if self.max_segments and (n_features == 1 or self.column is not None):
            return self.max_segments + has_missing
        return super().vc_dimension(n_features, has_missing)

    def _allowed_columns(self, rows: RowShape) -> Counter[ColumnShape]:
        if self.column is None:
            return rows.column_counts()
        named = [
            column
            for index, column in enumerate(rows.columns or ())
            if self.column in (index, column.name)
        ]
        return Counter(named or [rows.worst_column()])


@dataclass(frozen=True)
class Halfspaces(ModelClass):
    """The largest of one affine score a class, on at most `max_nonzero` columns in all."""

    max_nonzero: int | None = None
    two_classes_only: bool = False
    scale_free = True

    def log_count(self, rows: RowShape) -> float:
        if rows.n_classes == 2:
            return growth.log_growth_halfspaces(rows.n_points, rows.n_features, self.max_nonzero)
        if self.two_classes_only:
            raise UncountableError(
                f"a linear model that votes in pairs among {rows.n_classes} classes"
            )
        n_used = min(self.max_nonzero or rows.n_features, rows.n_features)
        return min(
            growth.log_growth_argmax(rows.n_rows, rows.n_features, rows.n_classes),
            growth.log_growth_argmax(rows.n_rows, n_used, rows.n_classes)
            + log_choose(rows.n_features, n_used),
        )

    def vc_dimension(self, n_features: int, has_missing: bool = False) -> int | None:
        return min(super().vc_dimension(n_features) or n_features + 1, n_features + 1)


@dataclass(frozen=True)
class Trees(ModelClass):
    """Binary trees of at most `max_leaves` leaves that split on one column at a time."""

    max_leaves: int | None
    scale_free = True

    def log_count(self, rows: RowShape) -> float:
        n_splits = sum(
            n_alike * max(column.n_values * (1 + column.has_missing) - 1, 0)
            for column, n_alike in rows.column_counts().items()
        )
        n_leaves = min(self.max_leaves or rows.n_points, rows.n_points)
        return growth.log_growth_trees(rows.n_points, n_splits, n_leaves, rows.n_classes)


@dataclass(frozen=True)
class Scorecards(ModelClass):
    """Sums of whole points, within `max_points` of 0, for at most `max_conditions` conditions.

    The rows choose the thresholds and the categories, so every one of them is counted.
    """

    max_conditions: int
    max_points: int
    scale_free = True

    def log_count(self, rows: RowShape) -> float:
        return growth.log_growth_scorecards(
            rows.n_points, rows.n_features, self.max_conditions, self.max_points
        )


@dataclass(frozen=True)
class VCClass(ModelClass):
    """Any two-class models whose VC dimension is at most `dimension`."""

    dimension: int

    def log_count(self, rows: RowShape) -> float:
        if rows.n_classes != 2:
            raise UncountableError(f"{rows.n_classes} classes by vc_dimension, which is for two")
        return growth.log_growth_vc(rows.n_rows, self.dimension)

    def vc_dimension(self, n_features: int, has_missing: bool = False) -> int | None:
        return self.dimension


@dataclass(frozen=True)
class OnSelectedColumns(ModelClass):
    """The `inner` class on any `n_selected` of the columns."""

    inner: ModelClass
    n_selected: int

    def log_count(self, rows: RowShape) -> float:
        n_selected = min(self.n_selected, rows.n_features)
        selected = replace(rows, n_features=n_selected, columns=(rows.worst_column(),) * n_selected)
        return log_choose(rows.n_features, n_selected) + self.inner.log_count(selected)


@dataclass(frozen=True)
class SizeFoundByFit(ModelClass):
    """The `inner` class, whose `size` was read off a fit and not set before it.

    Size L is given 1 / (L (L + 1)) of delta, which is the same as that many times the patterns.
    """

    inner: ModelClass
    size: int

    def log_count(self, rows: RowShape) -> float:
        return self.inner.log_count(rows) + math.log(self.size * (self.size + 1))

    @classmethod
    def _kind(cls) -> str:
        return "SizeReadOff"  # as stored JSON has it
