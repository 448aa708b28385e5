"""Use each part of the installed package, in an environment that has none of the extras."""

import pickle
import pkgutil
from importlib import import_module
from importlib.util import find_spec

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import skcv_theory as sk

EXTRAS = "catboost dask imblearn lightgbm matplotlib pandas polars pyarrow tqdm xgboost"
assert not list(filter(find_spec, EXTRAS.split()))
assert "site-packages" in sk.__file__
for module in pkgutil.walk_packages(sk.__path__, "skcv_theory."):
    import_module(module.name)

X, y = sk.datasets.make_sparse_teacher(600, 4, 1, noise=0.05, random_state=0)
tree, booster = DecisionTreeClassifier(), HistGradientBoostingClassifier(max_iter=20)
for model in (tree, booster, sk.IntervalClassifier(), sk.ScorecardClassifier(2)):
    selector = sk.HoldoutComplexitySelector(model, random_state=0).fit(X, y)
    assert selector.certify("roc_auc").lower > 0.7
    selector = pickle.loads(pickle.dumps(selector))
    assert "at least" in selector.summary()
assert "CASE" in selector.to_sql([f"x{j}" for j in range(selector.n_features_in_)])

search = sk.PathSearchCV(tree, {"max_leaf_nodes": [2, 4, 8]}, holdout=0.3, random_state=0)
assert search.fit(X, y).bound_.upper < 0.2
assert search.estimate_interval("average_precision").lower > 0.7
space = {"max_depth": [1, 2, 4], "min_samples_leaf": [1, 9, 20]}
raced = sk.RandomizedPathSearchCV(tree, space, n_iter=6, race=True, random_state=0)
certified = sk.CertifiedThresholdClassifier(raced, "recall", 0.8, random_state=0).fit(X, y)
assert certified.certificate_.lower == 0.8
risks = certified.predict_proba(X)[:, 1]
assert len(sk.certify_predictions(y, risks, "recall", threshold=0.5, by=X[:, 1] > 0)) == 2
assert "%" in str(sk.risk_table(y, risks))
assert sk.ExchangeableBound(n_splits=59).report(sk.IntervalClassifier(), X, y).error_bound < 0.2

try:
    sk.plot.ComplexityCurveDisplay.from_estimator(selector)
except ImportError as error:
    print(f"Everything ran, and drawing was refused: {error}")
else:
    raise SystemExit("A figure was drawn without matplotlib.")
