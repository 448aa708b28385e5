"""Two rates against the threshold."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skcv_theory._typing import Column, Floats, Table
from skcv_theory._utils.columns import as_column, check_aligned, group_weights, listed
from skcv_theory._utils.rows import copy_of
from skcv_theory.certificates.certificate import Certificate
from skcv_theory.certificates.thresholds import OTHER_RATE
from skcv_theory.certificates.wording import percent_confidence, percent_exact
from skcv_theory.metrics.outcomes import UNSHIFTED, Targets
from skcv_theory.metrics.rates import COUNT_RATIOS
from skcv_theory.model_selection.threshold import RATES, CertifiedThresholdClassifier
from skcv_theory.plot import _display
from skcv_theory.plot._display import BOUND, CHOICE, HELD_OUT, TRAINING, Display

_MOST_POINTS = 2000


@dataclass(eq=False)
class ThresholdDisplay(Display):
    """The guaranteed rate and the rate that it costs, against the threshold.

    The target and the chosen threshold are marked. The room between the curve and the target at
    that threshold is the price of the guarantee.

    Parameters
    ----------
    thresholds : ndarray
        In rising order.
    rates : dict
        Each rate's name, and its values at the thresholds. The guaranteed one comes first.
    certificate : Certificate
        The classifier's, which holds the target and the chosen threshold.
    rows : str
        The rows that the rates were measured on, in words.
    score_name : str, default="score"
        What the threshold is set on.
    """

    thresholds: Floats
    rates: dict[str, Floats]
    certificate: Certificate
    rows: str
    score_name: str = "score"

    @classmethod
    def from_estimator(
        cls,
        classifier: CertifiedThresholdClassifier,
        X: Table | None = None,
        y: Column | None = None,
        *,
        ax: Any = None,
    ) -> Self:
        """Measure the two rates at each threshold, and draw them.

        Parameters
        ----------
        classifier : fitted CertifiedThresholdClassifier
            Its scores, target and threshold are shown.
        X, y : array-like, optional
            The rows to measure on. By default, those that set the threshold.
        ax : matplotlib Axes, optional
            Where to draw.
        """
        check_is_fitted(classifier, "certificate_")
        if (X is None) != (y is None):
            raise ValueError("X and y must be given together.")
        if X is None:
            held = classifier._predictions()
            scores, y, groups = held.responses[UNSHIFTED], held.y, held.groups
            rows = f"the {len(y):,} rows that set the threshold"
        else:
            check_consistent_length(X, y)
            check_aligned(X=X, y=y)
            scores, y, groups = classifier._unshifted_scores(copy_of(X)), as_column(y, "y"), None
            rows = f"{len(y):,} given rows"
        targets = Targets(y, classifier.classes_)
        scores = scores if classifier._positive else -scores
        if len(targets.labels) > 2:
            raise ValueError(f"y has labels that the model lacks: {listed(targets.labels[2:])}.")
        weights = np.ones(len(y)) if groups is None else group_weights(groups)

        distinct = np.unique(scores).astype(np.float64)
        thresholds = np.union1d(
            distinct[:: len(distinct) // _MOST_POINTS + 1], classifier.threshold_
        )
        n_passed, counts = np.searchsorted(thresholds, scores, "right"), []
        is_positive = targets.codes == classifier._positive
        for of_class in (~is_positive, is_positive):
            below = np.bincount(n_passed, weights * of_class, len(thresholds) + 1).cumsum()
            counts += [below[:-1], below[-1] - below[:-1]]
        certificate = classifier.certificate_
        names = certificate.metric, OTHER_RATE[RATES[certificate.metric]]
        rates = {
            name: COUNT_RATIOS[RATES[name]].of(np.column_stack(counts), np.nan) for name in names
        }
        is_probability = classifier.response_method_ == "predict_proba"
        return cls(
            thresholds,
            rates,
            certificate,
            rows if groups is None else f"{rows}, each group counting alike",
            "predicted probability" if is_probability else "decision function",
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        certificate = self.certificate
        chosen = np.searchsorted(self.thresholds, certificate.threshold or 0.0)
        names = [name.upper() if name in ("npv", "ppv") else name for name in self.rates]
        for name, values, color in zip(
            names, self.rates.values(), (HELD_OUT, TRAINING), strict=True
        ):
            label = (
                f"{name[0].upper()}{name[1:]}: {certificate.shown(values[chosen])} at the choice"
            )
            ax.step(self.thresholds, values, where="pre", color=color, label=label)
            ax.plot(self.thresholds[chosen], values[chosen], "o", color=color)
        target = f"Target: {names[0]} of at least {percent_exact(certificate.lower)}"
        ax.axhline(certificate.lower, color=BOUND, linestyle="--", linewidth=1, label=target)
        sure = percent_confidence(certificate.delta)
        choice = f"Choice: {certificate.threshold!r}, with {sure} confidence"
        ax.axvline(certificate.threshold, color=CHOICE, linewidth=1, label=choice)
        label = _display.shortened(repr(certificate.pos_label), 30)
        ax.set_xlabel(f"Threshold on the {self.score_name} of class {label}")
        ax.set_ylabel(f"Observed {' and '.join(names)}")
        ax.set_title(f"On {self.rows}", fontsize="medium")
        ax.set_ylim(-0.02, 1.02)
        _display.as_percent(ax.yaxis)
        _display.legend_below(ax)
