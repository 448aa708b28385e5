"""Do I get what GridSearchCV gives me, and how much sooner?"""

import time

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

from skcv_theory import HoldoutComplexitySelector

from example_options import parser

sizes = range(1, 4 if parser(__doc__).parse_args().quick else 61)
X, y = load_digits(return_X_y=True)
forest = RandomForestClassifier(random_state=0)

start = time.perf_counter()
selector = HoldoutComplexitySelector(forest, "n_estimators", sizes, gamma=0.25, random_state=0)
selector.fit(X, y)
middle = time.perf_counter()
same_split = [(selector.train_indices_, selector.holdout_indices_)]
search = GridSearchCV(forest, {"n_estimators": sizes}, cv=same_split, error_score="raise").fit(X, y)
end = time.perf_counter()

differences = selector.cv_results_["mean_test_score"] - search.cv_results_["mean_test_score"]
print(f"Selector:     {selector.best_params_} in {middle - start:.2f} s")
print(f"GridSearchCV: {search.best_params_} in {end - middle:.2f} s")
print(f"Largest difference between their scores: {np.abs(differences).max():.1g}")
print(f"The best score suggests an error of {1 - search.best_score_:.2%}, but promises nothing.")
print(selector.bound_)
