"""A decision curve with certified limits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Column, Estimator, Floats, Table
from skcv_theory._utils.columns import as_column, group_weights, repeated_groups
from skcv_theory.certificates.certificate import Certificate, Certificates
from skcv_theory.certificates.certification import certify, certify_predictions
from skcv_theory.certificates.wording import counted, one_line, percent_confidence
from skcv_theory.metrics.net_benefit import NetBenefit
from skcv_theory.plot import _display
from skcv_theory.plot._display import NEUTRAL, Display

DEFAULT_THRESHOLDS = 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5
_MOST_THRESHOLDS = 100
_LONGEST_NAME = 40


@dataclass(eq=False)
class DecisionCurveDisplay(Display):
    """A model's net benefit at each risk threshold, with limits, beside treating all and none.

    The limits are two-sided, and by default hold at all the thresholds together. They say nothing
    between thresholds. Several models can be drawn on one `ax`, each with its own `delta`.

    Parameters
    ----------
    thresholds : ndarray
        In rising order.
    certificates : Certificates
        That of the net benefit at each threshold.
    treat_all : ndarray
        The observed net benefit of treating everybody, at each threshold.
    name : str
        What the legend calls the model.
    """

    thresholds: Floats
    certificates: Certificates
    treat_all: Floats
    name: str

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: Table,
        y: Column,
        *,
        thresholds: Column = DEFAULT_THRESHOLDS,
        name: str | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Certify a fitted classifier's net benefit at each threshold, and draw it.

        Parameters
        ----------
        estimator, X, y
            As in `certify`. The estimator needs `predict_proba`.
        thresholds : sequence of float, optional
            At most 100 risks, fixed before you see these rows. By default 1%, 2%, and every 5% up
            to 50%.
        name : str, optional
            What the legend calls the model.
        ax : matplotlib Axes, optional
            Where to draw. By default, on a new figure.
        **options
            `delta`, `simultaneous`, `groups`, `class_mix`, `pos_label` or `n_candidates`, as in
            `certify`.
        """
        metrics = _net_benefits(thresholds, options)
        certificates = certify(estimator, X, y, metrics, side="both", **options)
        return cls._of(metrics, certificates, y, options.get("groups"), name).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Column,
        risks: Column,
        *,
        thresholds: Column = DEFAULT_THRESHOLDS,
        name: str | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Certify the net benefit of predicted probabilities at each threshold, and draw it.

        Parameters
        ----------
        y_true, risks : array-like of shape (n_samples,)
            The labels of rows that the model has not seen, and their predicted risks.
        thresholds, name, ax, **options
            As in `from_estimator`.
        """
        metrics = _net_benefits(thresholds, options)
        certificates = certify_predictions(y_true, risks, metrics, side="both", **options)
        return cls._of(metrics, certificates, y_true, options.get("groups"), name).plot(ax)

    @classmethod
    def _of(
        cls,
        metrics: list[NetBenefit],
        certificates: Any,
        y: Column,
        groups: Column | None,
        name: str | None,
    ) -> Self:
        first = certificates[metrics[0].name]
        prevalence = _prevalence(first, y, groups)
        return cls(
            np.array([metric.risk_threshold for metric in metrics]),
            certificates,
            np.array([metric.of_treating_all(prevalence) for metric in metrics]),
            first.model[0].upper() + first.model[1:] if name is None else name,
        )

    def _draw(self, ax: Any) -> None:
        certificates = list(self.certificates.values())
        first, x = certificates[0], self.thresholds
        observed, lower, upper = np.transpose(
            [(each.observed, each.lower, each.upper) for each in certificates]
        )
        n_earlier = sum(line.get_gid() == "model" for line in ax.lines)
        if not n_earlier:
            ax.plot(x, self.treat_all, "--", color=NEUTRAL, label="Treat all")
            ax.axhline(0, color="black", linewidth=1, label="Treat none")
        colour = _display.SERIES[n_earlier % len(_display.SERIES)]
        held = "that hold together" if first.n_metrics > 1 else "each on its own"
        name = _display.shortened(one_line(self.name), _LONGEST_NAME)
        # After a space, a name may start with "_", which matplotlib would otherwise hide.
        label = f" {name}, with {percent_confidence(first.delta)} limits {held}"
        ax.plot(x, observed, "o-", color=colour, markersize=4, label=label, gid="model")
        ax.vlines(x, lower, upper, colour, linewidth=3, alpha=0.4)

        # Treating all falls far below zero, where only its sign matters.
        top = 1.05 * max(upper.max(), self.treat_all.max(), 1e-4)
        bottom = np.clip(1.05 * lower.min(), -top, -0.1 * top)
        if n_earlier:
            bottom, top = min(bottom, ax.get_ylim()[0]), max(top, ax.get_ylim()[1])
        event = _display.shortened(one_line(str(first.pos_label)), _LONGEST_NAME)
        ax.set(xlabel=f"Threshold on the risk of {event}", ylabel="Net benefit", ylim=(bottom, top))
        ax.set_title(f"Decision curve on {counted(first.n_rows, 'row')}")
        _display.as_percent(ax.xaxis)
        _display.legend_below(ax, 3)


def _net_benefits(thresholds: Column, options: dict[str, Any]) -> list[NetBenefit]:
    for name in ("by", "versus", "side"):
        if name in options:
            raise ValueError(
                f"A decision curve takes no {name}. Draw each curve on one ax, or pass {name} to "
                "certify with a list of NetBenefit."
            )
    if np.ndim(thresholds) != 1 or not 1 <= len(thresholds) <= _MOST_THRESHOLDS:
        raise ValueError(
            f"thresholds must be a list of 1 to {_MOST_THRESHOLDS} risks; got shape "
            f"{np.shape(thresholds)}."
        )
    return sorted(set(map(NetBenefit, thresholds)), key=lambda metric: metric.risk_threshold)


def _prevalence(certificate: Certificate, y: Column, groups: Column | None) -> float:
    """The rate of events in the population that the certificate speaks of."""
    if certificate.class_mix is not None:
        return dict(certificate.class_mix)[certificate.pos_label]
    is_event = as_column(y, "y") == certificate.pos_label
    codes = repeated_groups(groups, len(is_event))
    weights = None if codes is None else group_weights(codes)
    return float(np.average(is_event, weights=weights))
