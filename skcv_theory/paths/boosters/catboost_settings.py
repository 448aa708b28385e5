"""The settings under which CatBoost's first trees depend on how many will follow."""

from typing import Any

from sklearn.base import is_classifier

from skcv_theory._typing import Estimator
from skcv_theory._utils.rows import Rows
from skcv_theory.paths.boosters.rounds import check_not_continued, own_early_stopping
from skcv_theory.protocols import NotNested

FEW_ITERATIONS = 199  # up to here, CatBoost picks cheaper defaults
_FEW_COLUMNS = 19
_LOSSES_WITH_AUTOMATIC_RATE = ("Logloss", "MultiClass", "RMSE")
_FIX_THE_RATE = (
    *("learning_rate", "eta", "l2_leaf_reg", "reg_lambda"),
    *("leaf_estimation_iterations", "leaf_estimation_method"),
)
_SHRINK_BY_DEFAULT = ("langevin", "diffusion_temperature", "monotone_constraints")
_STOPPING = ("early_stopping_rounds", "od_wait", "od_pval", "od_type", "callbacks", "callback")


def _settings(estimator: Estimator, rows: Rows) -> dict[str, Any]:
    """The parameters that are set, in the constructor or in `fit`."""
    given = (*estimator.get_params().items(), *rows.fit_params.items())
    return {name: value for name, value in given if value is not None}


def check_nested(estimator: Estimator, rows: Rows) -> None:
    settings = _settings(estimator, rows)
    if _has_automatic_rate(estimator, settings):
        raise NotNested(
            "CatBoost's automatic learning rate depends on the number of iterations; "
            "set learning_rate to share one fit"
        )
    for name in ("model_shrink_rate", "posterior_sampling"):
        if settings.get(name):
            raise NotNested(
                f"{name} shrinks the earlier trees at each iteration; leave it out to share one fit"
            )
    for name in _SHRINK_BY_DEFAULT:
        if settings.get(name) and "model_shrink_rate" not in settings:
            raise NotNested(
                f"with {name}, CatBoost shrinks the earlier trees at each iteration; "
                "set model_shrink_rate=0 to share one fit"
            )
    for name in _STOPPING:
        if settings.get(name):
            raise own_early_stopping(name)
    if settings.get("use_best_model", "eval_set" in settings or settings.get("eval_fraction")):
        raise NotNested(
            "with an eval_set, CatBoost keeps its best iteration; "
            "set use_best_model=False to share one fit"
        )
    if settings.get("save_snapshot"):
        raise NotNested("save_snapshot continues an earlier fit; leave it out to share one fit")
    if settings.get("task_type", "CPU") != "CPU":
        raise NotNested("fits on a GPU do not repeat; set task_type='CPU' to share one fit")
    check_not_continued(rows, "init_model")


def can_be_cut(estimator: Estimator, rows: Rows) -> bool:
    """Whether `shrink` leaves a sound model.

    It needs symmetric trees, and leaves the last predictions for an `eval_set` stale. With text or
    embedding columns, loading its result can crash the process.
    """
    settings = _settings(estimator, rows)
    is_symmetric = settings.get("grow_policy", "SymmetricTree") == "SymmetricTree"
    obstacles = ("eval_set", "eval_fraction", "text_features", "embedding_features")
    return is_symmetric and settings.keys().isdisjoint(obstacles)


def defaults_change(fitted: Estimator, rows: Rows) -> bool:
    """Whether a fit of few iterations would pick other defaults than this longer one has."""
    settings, chosen = _settings(fitted, rows), fitted.get_all_params()
    cheapened = {"max_ctr_complexity"} if fitted.get_cat_feature_indices() else set()
    if len(fitted.feature_names_) <= _FEW_COLUMNS:
        cheapened.add("leaf_estimation_iterations")
    return any(chosen.get(name, 1) != 1 for name in cheapened - settings.keys())


def _has_automatic_rate(estimator: Estimator, settings: dict[str, Any]) -> bool:
    usual = "Logloss" if is_classifier(estimator) else "RMSE"
    loss = settings.get("objective", settings.get("loss_function", usual))
    is_automatic = str(loss).partition(":")[0] in _LOSSES_WITH_AUTOMATIC_RATE
    return is_automatic and settings.keys().isdisjoint(_FIX_THE_RATE)
