"""The strategy that a search's options ask for."""

from itertools import chain

from skcv_theory.model_selection._engine.evaluation import Evaluation
from skcv_theory.model_selection._strategies.budget import deadline_after, evaluate_in_order
from skcv_theory.model_selection._strategies.race import run_race


def run_search(evaluation: Evaluation, race: bool, max_time: float | None) -> None:
    """Evaluate the candidates, or as many as the strategy wants. `max_time` is for that alone."""
    if not race and max_time is None:
        evaluation.evaluate(evaluation.space.candidates, evaluation.splits)
        return
    by_learner = evaluation.fits()
    if race:
        run_race(evaluation, by_learner, max_time)
    else:
        fits = sorted(chain(*by_learner), key=lambda fit: fit[0].number)
        evaluate_in_order(evaluation, fits, evaluation.splits, deadline_after(max_time))
