"""Which known metric a `make_scorer` object computes, judged by what it returns."""

import math
import warnings
from collections.abc import Iterable, Iterator

import numpy as np

from skcv_theory._typing import Array
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory.metrics.base import Metric, totals
from skcv_theory.metrics.outcomes import Outcomes, Targets
from skcv_theory.metrics.rates import FBeta, OfOneClass, cells_of
from skcv_theory.metrics.scorers import Replayed

_MOST_CLASSES_TRIED = 20


def identify(
    scorer: Replayed, known: Iterable[Metric], classes: Array | None, real: Outcomes | None = None
) -> Metric | None:
    """The metric that agrees with the scorer on two made-up samples, and on the `real` one."""
    samples = [_made_up(classes, seed) for seed in range(2)] + ([real] if real else [])
    with warnings.catch_warnings(action="ignore"):
        values = [_value(scorer, sample) for sample in samples]
    task = "regressor" if classes is None else "classifier"
    for metric in _variants([each for each in known if each.task == task], samples[0], values[0]):
        # A model's own responses may be single precision.
        tolerances = (1e-10, 1e-10, 1e-5)
        if metric.sign == scorer.sign and all(
            math.isclose(_value(metric, sample), value, rel_tol=tolerance)
            for sample, value, tolerance in zip(samples, values, tolerances, strict=False)
        ):
            return metric
    return None


def _variants(known: list[Metric], sample: Outcomes, value: float) -> Iterator[Metric]:
    labels = sample.targets.labels[:_MOST_CLASSES_TRIED] if sample.targets.n_classes else []
    for metric in known:
        # The last class comes first, because AUC is the same for either of two.
        yield from (
            map(metric.for_class, labels[::-1]) if isinstance(metric, OfOneClass) else [metric]
        )
    for code, label in enumerate(labels):
        _, fp, fn, tp = totals(cells_of(sample, code), np.ones((1, len(sample.targets))), 4)[0]
        if (tp - value * (tp + fp)) * (below := value * (tp + fn) - tp) > 0:
            beta = math.sqrt((tp - value * (tp + fp)) / below)
            yield FBeta(float(f"{beta:.11g}"), pos_label=label)


def _value(metric: Metric, outcomes: Outcomes) -> float:
    found = attempt(lambda: metric.value(outcomes))
    return math.nan if isinstance(found, Failure) else found


def _made_up(classes: Array | None, seed: int) -> Outcomes:
    rng = np.random.default_rng(seed)
    if classes is None:
        y, predictions = rng.lognormal(sigma=3, size=(2, 200))
        return Outcomes(Targets(y, None), {"predict": predictions})
    classes, n = np.asarray(classes), 200 + 10 * len(classes)
    codes = np.append(np.arange(len(classes)), rng.integers(len(classes), size=(2, n)).min(axis=0))
    odds = rng.exponential(size=(len(codes), len(classes)))
    odds[np.arange(len(codes)), codes] *= 2
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    responses = {
        "predict": classes[probabilities.argmax(axis=1)],
        "predict_proba": probabilities,
        "decision_function": probabilities[:, 1] - 0.5 if len(classes) == 2 else probabilities,
    }
    return Outcomes(Targets(classes[codes], classes), responses)
