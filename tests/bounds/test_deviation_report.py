import json
import re

import pytest

from skcv_theory import DeviationReport, ExchangeableBound, IntervalClassifier
from skcv_theory.datasets import make_intervals

X, y = make_intervals(60, 2, noise=0.1, random_state=0)


def report_of(method, n_rows=60, **options):
    return ExchangeableBound(method, **options).report(IntervalClassifier(), X[:n_rows], y[:n_rows])


@pytest.fixture(scope="module")
def record():
    return json.loads(json.dumps(report_of("resample", n_splits=100).to_dict()))


def test_each_missing_field_is_named(record):
    for name in record.keys() - {"statement"}:
        with pytest.raises(ValueError, match=name):
            DeviationReport.from_dict({key: record[key] for key in record.keys() - {name}})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("delta", [7, 0, "0.05", None]),
        ("confidence", [1, -0.5, "high"]),
        ("deviation", [-0.1, None, float("nan")]),
        ("error_bound", [-1, True]),
        ("limit", [None, "low"]),
        ("units", ["blocks"]),
        ("test_values", [None, ["0"]]),
        ("method", ["guess", None]),
        ("model", [None, ""]),
        ("n_train", [0, 2.5]),
        ("n_splits", [200]),
        ("n_failed", [-1, 100]),
        ("vacuous", ["no"]),
        ("vc_deviation", [-1]),
        ("gaps", [None, [], [-2.0] * 100, ["0"] * 100]),
    ],
)
def test_a_damaged_field_is_named(record, name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            DeviationReport.from_dict(record | {name: value})


def test_what_is_no_record_is_refused(record):
    with pytest.raises(ValueError, match="must be a dict"):
        DeviationReport.from_dict(json.dumps(record))


def test_the_deviation_is_the_gap_of_the_stated_rank():
    for report, rank in (
        (report_of("resample"), 196),
        (report_of("resample", n_splits=39, confidence=None), 38),
        (report_of("exact", 8), 67),
    ):
        assert report.rank == rank
        assert report.deviation == sorted(report.gaps)[rank - 1]
    assert report_of("union").rank is None


@pytest.mark.parametrize(
    "options",
    [
        {"method": "exact", "n_rows": 6, "delta": 1e-15},
        {"method": "exact", "n_rows": 6, "delta": 1e-300},
        {"method": "union", "delta": 0.5, "confidence": 1 - 1e-15},
    ],
)
def test_no_level_is_rounded_to_certainty(options):
    report = report_of(**options)
    for text in (str(report), report._repr_html_()):
        assert not re.search(r"(With|at least) 100%|equation", text)
    assert DeviationReport.from_dict(report.to_dict()) == report
