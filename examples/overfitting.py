"""Is my model overfitting, and would more data help?"""

from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

from skcv_theory import ExchangeableBound, effective_vc_dimension, predict_learning_curve
from skcv_theory.plot import GapDistributionDisplay, PredictedLearningCurveDisplay

from example_options import parser, save

given = parser(__doc__).parse_args()
X, y = (part[: 100 if given.quick else 568] for part in load_breast_cancer(return_X_y=True))
tree, repeats = DecisionTreeClassifier(max_leaf_nodes=8), 2 if given.quick else 30

report = ExchangeableBound().report(tree, X, y)
print(f"Mean training error {report.train_error:.1%}, mean test error {report.test_error:.1%}.")
print(report)
print(effective_vc_dimension(tree, X, n_repeats=repeats))
print(predict_learning_curve(tree, X, y, [len(y), 4 * len(y)], n_splits=repeats))

save(GapDistributionDisplay(report).plot().figure_, given.figures, "gaps")
display = PredictedLearningCurveDisplay.from_estimator(tree, X, y, n_splits=repeats)
save(display.figure_, given.figures, "learning_curve")
