"""What a second worker gains for a forest search with fewer long fits than would fill two.

Three folds and the refit are four fits. Two workers would take the time of three, were it not that
the idle one grows trees too. Times are the least wall seconds of three runs, which leaves out the
start of the workers. Run this on a quiet machine.
"""

import time

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from skcv_theory import PathSearchCV

from common import header, parser, row
from training_scripts import N_ROWS, rows_for

FORESTS = {"classification": RandomForestClassifier, "regression": RandomForestRegressor}


def timed(search: PathSearchCV, data: tuple, n_jobs: int) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    search.set_params(n_jobs=n_jobs).fit(*data)
    return time.perf_counter() - start, search.cv_results_["mean_test_score"]


def main() -> None:
    is_quick = parser(__doc__).parse_args().quick
    n_rows, sizes, n_runs = (200, [3, 9], 1) if is_quick else (N_ROWS, [300, 900], 3)
    columns = "one worker, s", "two workers, over that", "largest difference of scores"
    header("task", *columns)
    for task, forest in FORESTS.items():
        search = PathSearchCV(forest(random_state=0), {"n_estimators": sizes}, cv=3)
        runs = [timed(search, rows_for(task, n_rows), n_jobs) for n_jobs in [1, 2] * n_runs]
        seconds, scores = zip(*runs, strict=True)
        one, two = min(seconds[::2]), min(seconds[1::2])
        row(task, one, two / one, float(np.ptp(scores, axis=0).max()))


if __name__ == "__main__":
    main()
