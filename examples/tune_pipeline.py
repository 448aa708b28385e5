"""How do I tune a Pipeline on text and missing values, and what error can I promise?"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skcv_theory import HoldoutComplexitySelector
from skcv_theory.plot import ComplexityCurveDisplay

from example_options import parser, save


def made_up_loans(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    home, income = rng.choice(["owner", "rent", "parents"], n_rows), rng.gamma(4, 35, n_rows)
    amount = rng.gamma(5, 200, n_rows)
    risk = amount / income / 3 + 1.5 * (home == "rent") + rng.logistic(size=n_rows)
    income[rng.random(n_rows) < 0.08] = np.nan
    status = np.where(risk > 4.5, "bad", "good")
    return pd.DataFrame({"Status": status, "Home": home, "Income": income, "Amount": amount})


options = parser(__doc__)
options.add_argument("--csv", help="your table; by default, made-up loans")
options.add_argument("--target", default="Status", help="the column to predict")
given = options.parse_args()

X = pd.read_csv(given.csv) if given.csv else made_up_loans(300 if given.quick else 5000)
y = X.pop(given.target)
encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
text_columns = make_column_selector(dtype_exclude="number")
pipeline = make_pipeline(
    make_column_transformer((encoder, text_columns), remainder="passthrough"),
    HistGradientBoostingClassifier(max_iter=5 if given.quick else 200, max_depth=4),
)
selector = HoldoutComplexitySelector(pipeline, gamma=0.25, random_state=0).fit(X, y)

print(selector.summary())
print(f"Bound on the error rate of the next 500 rows: {selector.bound_.future(500):.3f}")
for label, upper in selector.bound_.per_class.items():
    print(f"Bound on the miss rate of class {label}: {upper:.3f}")
save(ComplexityCurveDisplay.from_estimator(selector).figure_, given.figures, "pipeline")
