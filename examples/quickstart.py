"""Choose a rule for the breast cancer data, and certify its error."""

from sklearn.datasets import load_breast_cancer

from skcv_theory import HoldoutComplexitySelector, IntervalClassifier

data = load_breast_cancer()
X, y = data.data, data.target_names[data.target]

selector = HoldoutComplexitySelector(IntervalClassifier(), gamma=0.3, inner_cv=5, random_state=0)
selector.fit(X, y)

print(selector.best_estimator_.to_text(data.feature_names), end="\n\n")
print(selector.summary())
