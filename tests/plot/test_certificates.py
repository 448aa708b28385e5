import matplotlib.pyplot as plt
import numpy as np
import pytest

from skcv_theory import certify, estimate_interval, estimate_predictions
from skcv_theory.plot import CertificateDisplay
from tests.given import Guesses, Says, from_confusion

X, Y = from_confusion([[135, 15], [5, 45]])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def lines(display):
    return {line.get_label(): line for ax in display.axes_ for line in ax.lines}


def labels(display):
    return [
        " ".join(label.get_text().split()) for ax in display.axes_ for label in ax.get_yticklabels()
    ]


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
    assert ">" in [line.get_marker() for line in display.axes_[0].lines]
    assert labels(display) == [r"\$a\$", "b"]
    assert display.axes_[0].get_xlabel() == "Median absolute error, from 3 held-out rows"
    with pytest.raises(ValueError, match="draws certificates"):
        CertificateDisplay([0.9]).plot()


def test_each_scale_has_a_panel_with_its_ideal_value():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.05, 0.6, 300)
    ideals = {"roc_auc": 1, "brier_score": 0, "observed_to_expected": 1, "calibration_slope": 1}
    ideals |= {"calibration_intercept": 0, "recall": 1}
    names = [*ideals, "precision"]
    y = rng.random(300) < 1.5 * risks
    table = estimate_predictions(y, risks, names, threshold=0.3, n_resamples=400, delta=0.5)
    display = CertificateDisplay(table).plot()
    assert [len(ax.get_yticks()) for ax in display.axes_] == [1, 1, 1, 1, 1, 2]
    for ax, ideal in zip(display.axes_, ideals.values(), strict=True):
        assert [list(line.get_xdata()) for line in ax.lines if line.get_label() == "Ideal"] == [
            [ideal] * 2
        ]
        assert ax.get_xlim()[0] < ideal < ax.get_xlim()[1]
