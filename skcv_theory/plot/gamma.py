"""Error against the size of the holdout."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcv_theory._typing import Column, Estimator, Table
from skcv_theory.estimates.gamma_curve import GammaCurve, gamma_curve
from skcv_theory.plot import _display
from skcv_theory.plot._display import CHOICE, HELD_OUT, Display


@dataclass(eq=False)
class GammaCurveDisplay(Display):
    """The selected model's estimated error for each gamma, the fraction of rows held out.

    The gammas that the splits cannot tell from the best are ringed.

    Parameters
    ----------
    curve : GammaCurve
        From `gamma_curve`.
    """

    curve: GammaCurve

    @classmethod
    def from_estimator(
        cls,
        selector: Estimator,
        X: Table,
        y: Column,
        gammas: Iterable[float | str],
        *,
        ax: Any = None,
        **options: Any,
    ) -> Self:
        """Measure with `gamma_curve`, and draw.

        Parameters
        ----------
        selector, X, y, gammas
            As in `gamma_curve`.
        ax : Axes, optional
            Where to draw. The default is a new figure.
        **options
            The other arguments of `gamma_curve`.
        """
        return cls(gamma_curve(selector, X, y, gammas, **options)).plot(ax)

    def _draw(self, ax: Any) -> None:
        curve, order = self.curve, np.argsort(self.curve.gammas)
        gammas, mean = curve.gammas[order], curve.mean_error[order]
        error = curve.standard_error[order]
        ax.plot(gammas, mean, ".-", color=HELD_OUT, label=f"Mean of {curve.errors.shape[1]} splits")
        band = {"color": HELD_OUT, "alpha": 0.15, "linewidth": 0, "label": "One standard error"}
        ax.fill_between(gammas, mean - error, mean + error, **band)

        plausible = curve.plausible_gammas
        if len(np.unique(gammas)) > 1:
            marked, is_clear = np.isin(gammas, plausible), len(plausible) == 1
            label = f"Best beyond the noise: {plausible[0]:g}" if is_clear else "Any could be best"
            style = {"color": CHOICE, "ms": 11, "mew": 2, "mfc": CHOICE if is_clear else "none"}
            label += "\n(paired by split, 95% level)"
            ax.plot(gammas[marked], mean[marked], "o", label=label, **style)
        ax.set_xlabel("gamma, the fraction of rows held out")
        ax.set_ylabel(f"{curve.metric.capitalize()} of the selected model on test rows")
        if curve.metric == "error rate":
            _display.as_percent(ax.yaxis)
        _display.legend_below(ax, 3)
