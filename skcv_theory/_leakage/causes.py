"""Every cause for which a statement is refused, in the order in which they are reported.

A cause is one function under `@cause`. It gives the reason with its way out, or None.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from sklearn.pipeline import Pipeline

from skcv_theory._leakage import overlap
from skcv_theory._leakage.case import (
    Case,
    divides_a_group,
    keeps_time_order,
    splitter_of,
    treats_rows_as_independent,
)
from skcv_theory._leakage.copies import find_copies
from skcv_theory._leakage.interpolation import interpolated_proportion
from skcv_theory._leakage.seen_rows import seen_by

Check: TypeAlias = Callable[[Case], str | None]

FRESH_ROWS = "call certify or holdout_bound on a plain random sample that was not used here."
_IF_INDEPENDENT = "If the rows are independent after all, say so with groups=range(len(X))."
_IF_IN_ORDER = (
    "keep the last ones aside, and call estimate_interval(model, X_last, y_last, block_length=...)."
)


class Cause(NamedTuple):
    check: Check
    blocks_help: bool  # an estimate from blocks of consecutive rows is still sound


CAUSES: dict[str, Cause] = {}


def cause(name: str, *, blocks_help: bool = False) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        CAUSES[name] = Cause(check, blocks_help)
        return check

    return register


@cause("training rows")
def _training_rows(case: Case) -> str | None:
    for name, _, match in case.earlier_fits:
        # Training rows that were repeated are copies, which any groups would let pass.
        if match.trained_it and (not match.are_too_many or case.units.are_declared):
            return (
                f"X overlaps the rows that this {name} was fitted on, so any statement from it "
                "would be too optimistic. Pass rows that fit has never seen."
            )
        if match.are_further_copies and case.units.kind != "distinct":
            return (
                f"X overlaps the rows that this {name} was fitted on: they were copied, and X "
                "holds further copies. Split first, and oversample in a Pipeline inside the "
                f"search. {_IF_INDEPENDENT}"
            )
    return None


@cause("X_val overlaps X")
def _validation_overlaps(case: Case) -> str | None:
    if case.is_held_supplied and case.held and overlap.is_taken_from(case.held, case.rows):
        return f"X_val overlaps X, so the model has seen it. Pass other rows, or {FRESH_ROWS}"
    return None


@cause("groups of X_val")
def _validation_groups(case: Case) -> str | None:
    if case.is_held_supplied and case.units.groups is not None:
        return (
            "The groups of X_val are not known. Pass all rows as X with their groups, so that fit "
            f"holds out whole groups, or {FRESH_ROWS}"
        )
    return None


@cause("holdout in a fit parameter")
def _fit_parameters(case: Case) -> str | None:
    if case.train is None or case.held is None:
        return None
    way_out = f"For early stopping use patience= in its place, or {FRESH_ROWS}"
    has_steps = any(isinstance(part.value, Pipeline) for part in case.parts)
    for name, value in case.train.fit_params.items():
        if overlap.holds_holdout(name, value, case.held):
            return f"The fit parameter {name} holds rows of the holdout. {way_out}"
        if overlap.hides_its_rows(name, value, has_steps):
            return (
                f"The fit parameter {name} holds rows that cannot be told apart from the "
                f"holdout's, so the fit may have seen it. {way_out}"
            )
    return None


@cause("forgotten groups")
def _forgotten_groups(case: Case) -> str | None:
    if case.units.are_declared:
        return None
    for part in case.parts:
        if (seen := seen_by(part.value)) is not None and seen.groups == "shared":
            return (
                f"This {type(part.value).__name__} was fitted with groups of several rows, and "
                "counting such rows as independent would make a statement false. Pass groups= for "
                f"these rows too. {_IF_INDEPENDENT}"
            )
    return None


@cause("copies")
def _copies(case: Case) -> str | None:
    for rows in case.samples:
        if copies := find_copies(rows.X, rows.y, case.has_classes):
            what = f"{copies.n_rows:,} of the {len(rows):,} rows are copies of other rows"
            if copies.differ_in_identifiers:
                what += " (apart from columns such as row numbers or time stamps)"
            return (
                f"{what}, more than chance explains, so scores on held-out rows are too "
                "optimistic. If they were oversampled, split first, and oversample inside a "
                "Pipeline. If they repeat for another reason, keep a row and its copies on one "
                f"side of any split, and pass groups= with one group for them. {_IF_INDEPENDENT}"
            )
    return None


@cause("SMOTE")
def _interpolated_rows(case: Case) -> str | None:
    for rows in case.samples if case.has_classes else ():
        if in_line := interpolated_proportion(rows.X, rows.y):
            return (
                f"About {in_line:.0%} of one class's rows lie exactly on lines through others of "
                "that class, as the synthetic rows of SMOTE do, so scores on held-out rows are too "
                f"optimistic. Split first, and oversample inside a Pipeline. {_IF_INDEPENDENT}"
            )
    return None


@cause("time order", blocks_help=True)
def _time_order(case: Case) -> str | None:
    if any(keeps_time_order(part.value) for part in case.parts):
        return (
            "The model's TimeSeriesSplit or shuffle=False says that the rows are in time order, "
            f"and no bound covers later rows of a series. For an estimate, {_IF_IN_ORDER}"
        )
    return None


@cause("unknown splits", blocks_help=True)
def _unknown_splits(case: Case) -> str | None:
    if case.units.are_declared:
        return None
    for part in case.parts:
        if treats_rows_as_independent(splitter_of(part.value)):
            continue
        memories = filter(None, map(seen_by, (*part.owners, part.value)))
        if not any(seen.groups == "distinct" for seen in memories):  # or its fit has settled it
            return (
                "The splits of cv may keep related rows together or respect their order, and a "
                "statement about independent rows would then be false. Pass groups= with each "
                f"row's group. {_IF_INDEPENDENT} For rows in time order, {_IF_IN_ORDER}"
            )
    return None


@cause("a group on both sides")
def _divided_groups(case: Case) -> str | None:
    if case.units.groups is not None and divides_a_group(case.folds, case.units.groups):
        return (
            "A split of cv has a group on both sides, so its scores are optimistic. Use GroupKFold "
            "or its like."
        )
    return None


@cause("groups in a count of rows")
def _grouped_rows(case: Case) -> str | None:
    if case.counts_rows and case.units.groups is not None:
        return (
            "Rows of one group are not independent, and this bound counts rows. Keep one random "
            "row of each group; or hold out whole groups, as HoldoutComplexitySelector does, and "
            "pass them to certify(groups=...)."
        )
    return None
