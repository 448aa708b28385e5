"""Tune a model for the breast cancer data, and certify it."""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier

from skcv_theory import HoldoutComplexitySelector

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]

selector = HoldoutComplexitySelector(HistGradientBoostingClassifier(), random_state=0)
print(selector.fit(X, y).certify())
