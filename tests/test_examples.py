"""Run every example and benchmark at a small size, and check a result that it prints.

No check reads a time. Ranges are wide, since a new release of a learner moves the last digits.
"""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

EXAMPLES = Path(__file__).parents[1] / "examples"
HELPERS = {"common.py", "example_options.py", "populations.py", "searches.py"}
SCRIPTS = sorted(path for path in EXAMPLES.rglob("*.py") if path.name not in HELPERS)
NUMBER = r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?%?"


def as_number(text):
    """The value of "1,500", "1e-16" or "12.5%", which is 0.125."""
    value = float(text.replace(",", "").removesuffix("%"))
    return value / 100 if text.endswith("%") else value


def read(printed, template):
    """The numbers at each {} in the first line that fits. "..." skips text within the line."""
    pattern = re.escape(template).replace(r"\{\}", f"({NUMBER})").replace(r"\.\.\.", ".*?")
    found = re.search(pattern, re.sub(" +", " ", printed))
    assert found, f"No line fits {template!r} in:\n{printed}"
    return [as_number(text) for text in found.groups()]


def column(printed, heading):
    """The first number of each cell under `heading`, in all the tables that have it."""
    cells = []
    for paragraph in printed.split("\n\n"):
        rows = [line[2:-2].split(" | ") for line in paragraph.splitlines() if line.startswith("|")]
        if rows and heading in rows[0]:
            cells += [row[rows[0].index(heading)] for row in rows[2:]]
    assert cells, f"No table has a column {heading!r}"
    return np.array([read(cell, "{}")[0] for cell in cells])


def exact_limit(observed, n_rows, n_shares=1):
    """Clopper and Pearson's lower limit by SciPy, with the 5% split among `n_shares` claims."""
    n_right = round(observed * n_rows)
    return pytest.approx(stats.beta.ppf(0.05 / n_shares, n_right, n_rows - n_right + 1), abs=1e-4)


def check_selected_accuracy(printed, at_least):
    """The limit of a selector's winner pays for every candidate that it was chosen from."""
    limit, observed, n_rows, n_candidates = read(
        printed, "at least {} (observed {} on {} rows; ... choosing among {} candidates"
    )
    assert limit == exact_limit(observed, n_rows, n_candidates)
    assert at_least < limit < observed


# The examples


def check_certify_challenger(printed):
    gain, limit = read(printed, "ROC AUC {} ... at least {} yes")
    assert 0 < limit < gain < 0.15
    gain, limit = read(printed, "accuracy {} at least {} not shown")
    assert limit < min(gain, 0)
    assert "Proved better in: ['roc_auc'" in printed


def check_certify_churn(printed):
    observed, limit = read(printed, "ROC AUC {} ... at least {}")
    assert 0.8 < limit < observed
    recall, n_positives, limit = read(printed, "recall {} ... of {} positives at least {}")
    assert limit == exact_limit(recall, n_positives, n_shares=3)  # three metrics hold together
    limit, cost, constant = read(printed, "at most {} (observed {} ... A constant model has {}")
    assert cost < limit < constant == 20  # the price of an offer to everyone


def check_certify_grouped_rows(printed):
    low, high, observed = read(printed, "accuracy ... between {} and {}, ... (observed {}")
    row_low, row_high = read(printed, "would claim an accuracy between {} and {}")
    # A person's rows are alike, so taking them for independent claims too much on both sides.
    assert 0.6 < low < row_low < observed < row_high < high < 0.8


def check_certify_house_prices(printed):
    for metric in ("median absolute error", "quantile of the absolute error", "at 100,000)"):
        observed, limit, constant = read(printed, metric + " {} at most {} {}")
        assert 0 < observed < limit < constant
    assert "No bound exists for root_mean_squared_error" in printed
    low, high, observed = read(printed, "between {} and {} (observed {}")
    assert 0 < low < observed < high


def check_clinical_threshold(printed):
    promised, observed = read(printed, "true sensitivity ... at least {} (observed {}")
    assert promised == pytest.approx(0.9)
    assert promised < observed < 0.97  # calling everyone ill would keep the promise too
    subgroups = re.findall(r"sensitivity +\S+ +(\d+) of (\d+) positives", printed)
    assert len(subgroups) == 4
    n_found, n_positives = np.array(subgroups, dtype=int).sum(axis=0)
    assert n_found / n_positives > promised  # on the new patients


def check_compare_grid_search(printed):
    theirs, ours = re.findall(r"SearchCV: (\{.*\})", printed)
    assert ours == theirs
    (difference,) = read(printed, "Largest difference between their scores: {}")
    assert difference < 1e-12
    limit, observed, n_rows = read(printed, "at least {} (observed {} on {} rows")
    assert limit == exact_limit(observed, n_rows)  # the holdout had no part in the choice


def check_credit_scorecard(printed):
    assert re.search(r"^ +[-+]?\d+ +Income ", printed, re.MULTILINE)  # the card must include it
    assert "rate of bad" in printed
    observed, limit = read(printed, "sensitivity {} ... positives at least {}")
    assert 0.7 < limit < observed
    observed, limit = read(printed, "ROC AUC {} ... at least {}")
    assert 0.65 < limit < observed
    assert "for every total at once" in printed
    assert "SQLite gives the labels of predict: True" in printed


def check_cut_points(printed):
    (n_missed,) = read(printed, ": benign (benign: ..., malignant: {})")
    n_false_alarms, n_found = read(printed, ": malignant (benign: {}, malignant: {})")
    assert n_found / (n_found + n_missed) >= 0.95  # the script's min_recall
    (error,) = read(printed, "makes fewer errors: {}")
    n_training_rows = 426
    assert error == pytest.approx((n_missed + n_false_alarms) / n_training_rows, abs=1e-3)
    assert error < 0.15
    limit, recall, n_positives = read(printed, "at least {} (observed {}: ... of {} positives")
    assert limit == exact_limit(recall, n_positives)


def check_holdout_against_penalties(printed):
    holdout, grm, mdl, bound = read(printed, "500 {} ± ... {} ± ... {} ± ... {} ±")
    assert 0.1 < min(holdout, grm, mdl) <= max(holdout, grm, mdl) < 0.45
    # On so few rows the lowest training bound is that of a near-constant model, which errs on half.
    assert bound == pytest.approx(0.5, abs=0.03)


def check_holdout_size(printed):
    (n_rows,) = read(printed, "hold out {} rows")
    # With that many rows, 15% of errors do certify 20%, and with little to spare.
    n_errors = round(0.15 * n_rows)
    assert 0.195 < stats.beta.isf(0.05 / 150, n_errors + 1, n_rows - n_errors) <= 0.2
    (little_held_out,) = read(printed, "gamma=0.1: estimated error rate {}")
    (most_held_out,) = read(printed, "gamma=0.7: estimated error rate {}")
    assert 0.1 < little_held_out < most_held_out < 0.3


def check_kearns_figures(printed):
    easy, middling, hard = (
        np.array(read(printed, f" {n_segments}" + " {}" * 9)) for n_segments in (10, 100, 500)
    )
    assert easy.min() < 0.03
    assert easy.min() < middling.min() < hard.min()
    # Too few rows to choose with cost accuracy, and so do too few to train on.
    assert middling.min() < min(middling[0], middling[-1])


def check_overfitting(printed):
    training, test = read(printed, "Mean training error {}, mean test error {}")
    (limit,) = read(printed, "a test error rate of at most {}")
    assert training < test < limit < 0.35
    (now,) = read(printed, "100 rows: estimated test error {}")
    (with_more_rows,) = read(printed, "400 rows: estimated test error {}")
    assert 0 < with_more_rows < now


def check_quickstart(printed):
    assert printed.startswith("With 95% confidence")
    check_selected_accuracy(printed, at_least=0.8)


def check_sparse_rule(printed):
    weights = re.findall(r"([-+]?) ?[\d.]+ \* ", printed)
    assert 1 <= len(weights) <= 2
    assert "-" not in weights  # the script's signs
    assert "Proved to have the fewest training errors: True" in printed
    check_selected_accuracy(printed, at_least=0.85)


def check_tune_pipeline(printed):
    assert read(printed, "among {} sizes, from {} fit") == [5, 1]
    check_selected_accuracy(printed, at_least=0.55)
    (accuracy,) = read(printed, "(observed {}")
    (next_rows,) = read(printed, "the next 500 rows: {}")
    assert 1 - accuracy < next_rows < 0.5


# The benchmarks. Their miss rates come from a handful of runs, so only a gross failure shows here:
# the simulations among the other tests hold the bounds to their levels.


def check_beside_optuna(printed):
    (loss,) = column(printed, "our test loss")
    assert 0.3 < loss < 0.68  # a coin has 0.69


def check_boosters(printed):
    assert column(printed, "selector's") == pytest.approx(column(printed, "own log loss"), abs=2e-4)
    assert column(printed, "largest difference in AUC").max() < 1e-6  # XGBoost has 32-bit floats


def check_certificates(printed):
    # A guarantee lies further from the observed value than an approximation, but not far further.
    for approximation in ("t", "DeLong"):
        (times_as_far,) = column(printed, f"over {approximation}")
        assert 1 < times_as_far < 3


def check_coin_flips(printed):
    # There is one run. Searches with max_time are left out, since the clock picks their winners.
    for search in ("selector, `n_iter=12`", "selector, `patience=20`"):
        certificate_misses, naive_misses = read(printed, search + " | {} | {} |")
        assert certificate_misses < naive_misses


def check_estimates(printed):
    assert column(printed, "coverage").mean() > 0.7
    for n_rows in (50, 500):
        assert np.mean(read(printed, f"lognormal | {n_rows}" + " | {}" * 4)) > 0.7
    # The allowance for unseen rows widens SciPy's interval.
    widths_over_scipy = read(printed, "| 20 | {} | {} | {} |")
    assert 1 < min(widths_over_scipy) <= max(widths_over_scipy) < 3


def check_exchangeable(printed):
    assert column(printed, "resample exceeded").mean() <= 0.05
    over_true_quantile = column(printed, "over true quantile")
    assert 1 <= over_true_quantile.min() <= over_true_quantile.max() < 2.5
    assert column(printed, "limit") == pytest.approx(column(printed, "true quantile"), rel=0.2)


def check_families(printed):
    assert column(printed, "largest difference of scores").max() < 1e-12


def check_grids(printed):
    assert column(printed, "largest difference").max() < 1e-12


def check_idle_workers(printed):
    assert column(printed, "largest difference of scores").tolist() == [0, 0]


def check_intervals(printed):
    every_size, five_leaves = column(printed, "exact error")
    # Five leaves cannot follow 100 segments. The selector can, through 30% of noise.
    assert every_size < 0.2
    assert five_leaves > 0.4


def check_leaks(printed):
    for sound in ("the table as it is", "new rows", "new rows, after a pickle"):
        assert read(printed, f"| {sound}" + " | {} | {} |") == [3, 0]
    assert read(printed, "| every row twice | {} | {} |") == [3, 3]
    for leaky in ("a bootstrap sample", "half of the used rows", "after SMOTE"):
        n_tables, n_refused = read(printed, f"| {leaky}" + " | {} | {} |")
        assert n_refused > n_tables / 2


def check_learning_curve(printed):
    _, our_miss, _, last_point_miss, band_holds = read(printed, "| mean" + " | {}" * 5)
    assert our_miss < last_point_miss  # a prediction must beat "more rows change nothing"
    assert band_holds > 0.5


def check_public_searches(printed):
    assert column(printed, "candidates").tolist() == [8, 9, 9]  # or a search was skipped
    assert column(printed, "largest difference, exact").max() < 1e-12


def check_race(printed):
    n_races, lost = read(printed, "| all | {} | {} ±")
    assert n_races == 3 * 3  # metrics and seeds
    assert abs(lost) < 1


def check_scorecards(printed):
    (n_errors,) = column(printed, "3 conditions")
    assert 0 < n_errors < 30  # the best single cut of these 569 rows makes 44
    *errors, auc, _, loss, loss_by_errors = read(printed, "| mean" + " | {} / {}" * 3)
    assert max(errors) < 0.1
    assert auc > 0.95
    assert loss < min(loss_by_errors, 0.25)
    (auc,) = read(printed, "| Default | ... | {} /")
    assert auc > 0.88


def check_small_data(printed):
    for row in ("breast_cancer (569) | ", "digits (1,797) | ", "2 candidates | "):
        for cells_before in ("", "... | ", "... | ... | "):  # the three ways that give a bound
            error, bound = read(printed, row + cells_before + "{} / {}")
            assert error < bound < error + 0.12


def check_sparse_perceptron(printed):
    ours_of_3, l1_of_3, ours_of_5, l1_of_5 = read(printed, "breast_cancer | {} / {} | {} / {} |")
    assert ours_of_3 < min(l1_of_3 + 0.01, 0.07)
    assert ours_of_5 < min(l1_of_5 + 0.01, 0.07)


def check_sparse_scaling(printed):
    n_recovered, n_runs, error = read(printed, "support recovered in {} of {}; clean error {}")
    assert n_recovered == n_runs == 2
    assert error < 0.1  # half the noise in the labels that it learnt from


def check_thresholds(printed):
    ours = column(printed, "ours: misses, left")
    just_meeting = column(printed, "just meeting: misses, left")
    assert ours.mean() < 0.2 < just_meeting.mean()  # of 12 draws
    # Finding no threshold would never miss, but would leave no specificity.
    _, specificity = read(printed, "recall 0.9 | 3000 | {}, {} |")
    assert specificity > 0.7


def check_training_scripts(printed):
    assert column(printed, "candidates").tolist() == [36, 8]  # or a search was skipped


CHECKS = {
    "certify_challenger": check_certify_challenger,
    "certify_churn": check_certify_churn,
    "certify_grouped_rows": check_certify_grouped_rows,
    "certify_house_prices": check_certify_house_prices,
    "clinical_threshold": check_clinical_threshold,
    "compare_grid_search": check_compare_grid_search,
    "credit_scorecard": check_credit_scorecard,
    "cut_points": check_cut_points,
    "holdout_against_penalties": check_holdout_against_penalties,
    "holdout_size": check_holdout_size,
    "kearns_figures": check_kearns_figures,
    "overfitting": check_overfitting,
    "quickstart": check_quickstart,
    "sparse_rule": check_sparse_rule,
    "tune_pipeline": check_tune_pipeline,
    "beside_optuna": check_beside_optuna,
    "boosters": check_boosters,
    "certificates": check_certificates,
    "coin_flips": check_coin_flips,
    "estimates": check_estimates,
    "exchangeable": check_exchangeable,
    "families": check_families,
    "grids": check_grids,
    "idle_workers": check_idle_workers,
    "intervals": check_intervals,
    "leaks": check_leaks,
    "learning_curve": check_learning_curve,
    "public_searches": check_public_searches,
    "race": check_race,
    "scorecards": check_scorecards,
    "small_data": check_small_data,
    "sparse_perceptron": check_sparse_perceptron,
    "sparse_scaling": check_sparse_scaling,
    "thresholds": check_thresholds,
    "training_scripts": check_training_scripts,
}


def test_every_script_has_a_check_and_every_check_a_script():
    assert sorted(CHECKS) == sorted(script.stem for script in SCRIPTS)


@pytest.mark.slow
@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_scripts_print_the_right_results_at_a_small_size(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, "--quick"])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    print(printed)  # for pytest to show if a check fails
    assert not re.search(r"\bnan\b", printed)
    assert all(Path(path).stat().st_size for path in re.findall("Saved (.*)", printed))
    CHECKS[script.stem](printed)
