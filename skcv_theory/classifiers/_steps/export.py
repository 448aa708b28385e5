"""A step function as text and as SQL."""

from typing import Any

from skcv_theory.classifiers._export import sql_label, sql_name, sql_number


def steps_as_text(name: str, thresholds: list[float], labels: list[Any], missing_label: Any) -> str:
    above = ["", *(f"{threshold!r} < " for threshold in thresholds)]
    up_to = [*(f" <= {threshold!r}" for threshold in thresholds), ""]
    conditions = [f"{low}{name}{high}" for low, high in zip(above, up_to, strict=True)]
    conditions[-1] = f"{name} > {thresholds[-1]!r}" if thresholds else f"{name} is present"
    lines = zip([*conditions, f"{name} is missing"], [*labels, missing_label], strict=True)
    return "\n".join(f"if {condition}: {label}" for condition, label in lines)


def steps_as_sql(name: str, thresholds: list[float], labels: list[Any], missing_label: Any) -> str:
    column = sql_name(name)
    lines = [f"WHEN {column} IS NULL THEN {sql_label(missing_label)}"]
    for threshold, label in zip(thresholds, labels[:-1], strict=True):
        lines.append(f"WHEN {column} <= {sql_number(threshold)} THEN {sql_label(label)}")
    lines.append(f"ELSE {sql_label(labels[-1])}")
    return "CASE\n" + "".join(f"  {line}\n" for line in lines) + "END"
