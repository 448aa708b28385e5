"""Where should I cut one variable?"""

from sklearn.datasets import load_iris

from skcv_theory import IntervalClassifier, training_bound
from skcv_theory.plot import StepFunctionDisplay

from example_options import parser, save

given = parser(__doc__).parse_args()
iris = load_iris(as_frame=True)
X, y = iris.data, iris.target_names[iris.target]

model = IntervalClassifier(max_segments=3, feature="petal length (cm)").fit(X, y)

print(model.to_text(), model.to_sql(), sep="\n\n", end="\n\n")
print(f"No three segments of this column make fewer errors: {model.training_error_:.1%}.")
print(training_bound(model, X, y))
save(StepFunctionDisplay.from_estimator(model, X, y).figure_, given.figures, "cut_points")
