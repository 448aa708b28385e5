import matplotlib.pyplot as plt
import numpy as np
import pytest

from skcv_theory import certify, estimate_interval
from skcv_theory.plot import CertificateDisplay
from tests.given import Guesses, Says, from_confusion

X, Y = from_confusion([[135, 15], [5, 45]])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lines(display):
    return {line.get_label(): line for line in display.ax_.lines}


def labels(display):
    return [" ".join(label.get_text().split()) for label in display.ax_.get_yticklabels()]


def test_subgroups_are_named_with_their_rows_and_may_be_undefined():
    by = {"site": np.where(np.arange(200) < 20, "north", "south")}
    display = CertificateDisplay.from_estimator(Says(), X, Y, "recall", by=by)
    assert labels(display) == ["site north (0 of 0)", "site south (45 of 50)"]
    assert display.ax_.get_xlabel() == "Recall for class 1"
    assert [text.get_text() for text in display.ax_.texts] == ["undefined", "at least 78.18%"]
    with pytest.raises(ValueError, match="at most 100"):
        CertificateDisplay.from_estimator(Says(), X, Y, by=np.arange(200))


def test_it_draws_limits_values_and_baselines():
    display = CertificateDisplay.from_estimator(
        Says(), X, Y, ["accuracy", "precision"], side="both"
    )
    drawn, first = lines(display), display.certificates["accuracy"]
    assert list(drawn["Certified at 95%"].get_xdata()) == [first.lower, first.upper]
    assert list(drawn["Observed"].get_xdata()) == [0.9, 0.75]
    assert list(drawn["Constant model"].get_xdata()) == [0.75, 0.25]


def test_an_estimate_looks_different_and_an_infinite_limit_is_an_arrow():
    reports = {"$a$": certify(Guesses(), X[:3], Y[:3]), "b": estimate_interval(Says(), X, Y)}
    display = CertificateDisplay(reports).plot()
    assert lines(display)["Approximate 95% interval"].get_linestyle() == "--"
    assert np.isfinite(lines(display)["Certified at 95%"].get_xdata()).all()
    assert ">" in [line.get_marker() for line in display.ax_.lines]
    assert labels(display) == [r"\$a\$: median absolute error (3 rows)", "b: accuracy (180 of 200)"]
    with pytest.raises(ValueError, match="draws certificates"):
        CertificateDisplay([0.9]).plot()
