"""The countable class that holds every model an estimator can return."""

from inspect import getattr_static, isfunction

from sklearn import linear_model
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skcv_theory._typing import Estimator
from skcv_theory._utils.checks import check_count
from skcv_theory._utils.pipelines import flat_steps
from skcv_theory.protocols import offers
from skcv_theory.theory.model_classes import (
    Halfspaces,
    ModelClass,
    OnSelectedColumns,
    SizeFoundByFit,
    Trees,
    UncountableError,
    VCClass,
)

_LINEAR = (
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.Perceptron,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    LinearDiscriminantAnalysis,
    LinearSVC,
)
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)


def model_class_of(
    estimator: Estimator, vc_dimension: int | None = None, *, n_leaves: int | None = None
) -> ModelClass:
    """The class of `estimator`. A fitted one without a cap on its size has the size read off.

    `n_leaves` is that size for a tree that is known from a path, and is not fitted itself.
    """
    if vc_dimension is not None:
        return VCClass(check_count("vc_dimension", vc_dimension))
    *steps, last = flat_steps(estimator, lambda pipeline: type(pipeline) is Pipeline)
    model_class = _class_of_classifier(last, n_leaves)
    for step in reversed(steps):
        model_class = _class_behind(step, model_class, last)
    return model_class


def _class_of_classifier(estimator: Estimator, n_leaves: int | None) -> ModelClass:
    kind = type(estimator)  # exact types only: a subclass may predict in any way
    if offers(estimator, "model_class") and not _replaces_a_helper(estimator):
        return estimator.model_class()
    if kind in _LINEAR:
        return Halfspaces()
    if kind in (SVC, NuSVC) and estimator.kernel == "linear":
        return Halfspaces(two_classes_only=True)  # more classes vote in pairs
    if kind in (DecisionTreeClassifier, ExtraTreeClassifier):
        return _class_of_tree(estimator, n_leaves)
    raise UncountableError(kind.__name__)


def _replaces_a_helper(estimator: Estimator) -> bool:
    """Whether a subclass replaces a private helper of the class that offers the count."""
    actual = type(estimator)
    owner = next(base for base in actual.__mro__ if "model_class" in vars(base))
    return any(
        getattr_static(actual, name) is not helper
        for name, helper in vars(owner).items()
        if isfunction(helper) and name.startswith("_") and not name.endswith(("__", "_html_"))
    )


def _class_of_tree(tree: Estimator, n_leaves: int | None) -> ModelClass:
    if getattr(tree, "categorical_features", None) is not None:  # new in scikit-learn 1.10
        raise UncountableError("a tree with categorical_features, which splits on subsets")
    caps = [tree.max_leaf_nodes, tree.max_depth and 2 ** min(int(tree.max_depth), 62)]
    cap = min((int(cap) for cap in caps if cap), default=None)
    n_leaves = int(tree.get_n_leaves()) if hasattr(tree, "tree_") else n_leaves
    if cap is None and n_leaves is not None:
        return SizeFoundByFit(Trees(n_leaves), n_leaves)
    if cap is not None and hasattr(tree, "tree_") and tree.get_n_leaves() > cap:
        raise UncountableError(
            f"a tree of {n_leaves} leaves that was capped at {cap} after its fit"
        )
    return Trees(cap)


def _class_behind(step: Estimator, later: ModelClass, last: Estimator) -> ModelClass:
    """The class of `step` followed by a model of the class `later`."""
    kind, core = type(step), later
    while isinstance(core, OnSelectedColumns | SizeFoundByFit):
        core = core.inner
    if kind in _SCALERS and not getattr(step, "clip", False) and core.scale_free:
        return later
    if kind is PCA and type(core) is Halfspaces:
        return Halfspaces(two_classes_only=core.two_classes_only)  # dense in the original columns
    if kind is SelectKBest:
        return later if step.k == "all" else OnSelectedColumns(later, check_count("k", step.k))
    name = kind.__name__ if "\n" in repr(step) else repr(step)
    raise UncountableError(f"the Pipeline step {name} before {type(last).__name__}")
