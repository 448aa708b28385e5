"""Searches that were found in public code, with their authors' settings, invalid values included.

They were collected by looking for calls of `GridSearchCV` and `RandomizedSearchCV`, whatever the
estimator. Tutorials and coursework dominate `SEARCHES`. `FROM_SCRIPTS` is a second sample, mostly
of training scripts and research code.
"""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import catboost
import imblearn.combine
import imblearn.ensemble
import imblearn.over_sampling
import imblearn.pipeline
import imblearn.under_sampling
import lightgbm
import numpy as np
import xgboost
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import Pipeline
from sklearn.utils import all_estimators


@dataclass(frozen=True)
class Search:
    table: str  # "classification", "regression", "mixed classification", "text" and so on
    estimator: BaseEstimator
    space: dict | list[dict]
    cv: Any = 5  # a number of folds, or a splitter
    scoring: str | None = None
    n_iter: int | None = None  # None for a grid


@cache
def estimator_classes() -> dict[str, type]:
    samplers = imblearn.over_sampling, imblearn.under_sampling, imblearn.combine
    modules = catboost, lightgbm, xgboost, imblearn.ensemble, *samplers
    others = {name: kind for module in modules for name, kind in vars(module).items()}
    return others | dict(all_estimators())


def make(name: str, /, **settings: Any) -> BaseEstimator:
    return estimator_classes()[name](**settings)


def chain(**steps: Any) -> Pipeline:
    resamples = any(hasattr(step, "fit_resample") for step in steps.values())
    return (imblearn.pipeline.Pipeline if resamples else Pipeline)(list(steps.items()))


def of_step(step: str, **space: Any) -> dict:
    return {f"{step}__{name}": values for name, values in space.items()}


COLUMNS = {
    "numeric": make_column_selector(dtype_include="number"),
    "categorical": make_column_selector(dtype_exclude="number"),
}


def by_type(numeric: Pipeline, categorical: Pipeline) -> ColumnTransformer:
    return ColumnTransformer(
        [("num", numeric, COLUMNS["numeric"]), ("cat", categorical, COLUMNS["categorical"])]
    )


def read(path: Path) -> dict[str, Search]:
    """The searches in a JSON list of records.

    A record has `id`, `task`, `steps` (name, class and settings of each), `pipeline`, `space`, `cv`
    and `scoring`. It may have `n_iter`, and `data` for a special table. A value is plain JSON, or
    holds one of the keys "tuple", "dist" (with "args"), "estimator" (with "params") and "numpy".
    """
    searches = {}
    for record in json.loads(path.read_text(encoding="utf-8")):
        steps = _steps(record["steps"])
        searches[record["id"]] = Search(
            table=f"{record.get('data', '')} {record['task']}".strip(),
            estimator=steps if record["pipeline"] else steps[-1],
            space=_value(record["space"]),
            cv=record["cv"],
            scoring=record["scoring"],
            n_iter=record.get("n_iter", 10) if record["kind"] == "random" else None,
        )
    return searches


def _steps(steps: list | str) -> Pipeline | str:
    if isinstance(steps, str):  # "passthrough" or "drop"
        return steps
    return chain(**{name: _estimator(kind, settings) for name, kind, settings in steps})


def _estimator(kind: str | None, settings: dict) -> BaseEstimator | str:
    if kind in (None, "passthrough"):
        return "passthrough"
    settings = _value(settings)
    if kind == "ColumnTransformer":
        settings["transformers"] = [
            (name, _steps(steps), COLUMNS[columns])
            for name, steps, columns in settings["transformers"]
        ]
    return make(kind, **settings)


def _value(value: Any) -> Any:
    match value:
        case {"tuple": entries}:
            return tuple(_value(entries))
        case {"dist": name, "args": args}:
            return getattr(stats, name)(*args)
        case {"estimator": kind, "params": settings}:
            return _estimator(kind, settings)
        case {"numpy": name}:
            return getattr(np, name)
        case dict():  # JSON turns the classes in a `class_weight` into text
            return {int(key) if key.isdigit() else key: _value(v) for key, v in value.items()}
        case list():
            return [_value(entry) for entry in value]
    return value


SCALER = make("StandardScaler")
ONE_HOT = make("OneHotEncoder", handle_unknown="ignore")
MEDIANS = make("SimpleImputer", strategy="median")
FOREST = make("RandomForestClassifier")
XGBOOST = make("XGBClassifier", random_state=42, eval_metric="logloss")

# fmt: off
SEARCHES = {
    "g01": Search(
        "classification", make("DecisionTreeClassifier", random_state=42),
        {"criterion": ["gini", "entropy"], "max_depth": [None, 5, 10, 15, 20],
         "min_samples_split": [2, 5, 10], "min_samples_leaf": [1, 2, 4]},
        scoring="accuracy"),
    "g03": Search(
        "text",
        chain(vectorizer=make("TfidfVectorizer", stop_words="english", ngram_range=(1, 2),
                              max_features=5000),
              classifier=make("LogisticRegression", max_iter=1000)),
        of_step("classifier", C=[0.1, 1, 10, 100], solver=["liblinear", "saga"]),
        scoring="accuracy"),
    "g05": Search(
        "mixed classification",
        chain(preprocessor=by_type(chain(s=SCALER), chain(o=ONE_HOT)),
              smote=make("SMOTE", random_state=42), classifier=XGBOOST),
        of_step("classifier", n_estimators=[100, 200], max_depth=[3, 5, 7],
                learning_rate=[0.01, 0.1, 0.2]),
        scoring="roc_auc"),
    "g07": Search(
        "regression", make("RandomForestRegressor", random_state=42),
        {"n_estimators": [100, 200, 300], "max_depth": [20, 30, None],
         "min_samples_split": [2, 5, 10], "min_samples_leaf": [1, 2, 4]},
        scoring="neg_mean_absolute_error"),
    "g09": Search(
        "classification", make("SVC", probability=True),
        {"C": [1], "kernel": ["linear"], "gamma": ["scale"]},
        cv=3, scoring="accuracy"),
    "g11": Search(
        "classification",
        chain(escala=SCALER, clf=make("SVC", random_state=42, kernel="rbf", probability=True)),
        of_step("clf", C=[0.1, 1, 10, 100], gamma=["scale", 0.001, 0.01, 0.1])),
    "g13": Search(
        "classification",
        chain(scaler=SCALER, selector=make("SelectKBest"), classifier=make("GaussianNB")),
        {"scaler": [SCALER, None], "selector__k": [5, 10, 15, "all"]},
        scoring="f1"),
    "g15": Search(
        "positive regression", make("TweedieRegressor", link="log", max_iter=100000),
        {"power": [k / 10 for k in range(11, 19)], "alpha": [0.001, 0.01, 0.1, 0.5, 1.0]}),
    "g17": Search(
        "regression", make("SGDRegressor", random_state=42),
        {"alpha": [0.0001, 0.001, 0.01, 0.05, 0.1], "l1_ratio": [0.001, 0.05, 0.01, 0.2],
         "penalty": ["l1", "l2", "elasticnet"],
         "loss": ["squared_error", "huber", "epsilon_insensitive"], "fit_intercept": [False, True]},
        cv=3),
    "g19": Search(
        "classification",
        chain(imputer=MEDIANS, scale=SCALER,
              classifier=make("LogisticRegression", random_state=42, max_iter=5000)),
        of_step("classifier", C=[0.1, 1.0], class_weight=["balanced"]),
        cv=3, scoring="f1_macro"),
    "g21": Search(
        "classification", make("RandomForestClassifier", random_state=2),
        {"n_estimators": [100, 300, 500], "criterion": ["gini"]},
        cv=6, scoring="accuracy"),
    "g23": Search(
        "regression", make("RandomForestRegressor"),
        {"criterion": ["squared_error"], "min_samples_leaf": [3], "min_samples_split": [3],
         "max_depth": [10], "n_estimators": [500]},
        cv=2),
    "g25": Search(
        "classification", make("LogisticRegression"),
        {"C": [0.1, 0.3, 1.0, 3.0, 10.0], "penalty": ["l2"], "solver": ["lbfgs"],
         "class_weight": [None], "max_iter": [2000]},
        scoring="roc_auc"),
    "g27": Search(
        "classification", make("DecisionTreeClassifier", random_state=42),
        {"max_depth": range(50, 55), "min_samples_split": range(1, 7),
         "min_samples_leaf": range(42, 47)},
        scoring="f1_weighted"),
    "g29": Search(
        "classification", FOREST, {"n_estimators": [10, 50, 100], "max_depth": [None, 10, 20]},
        scoring="f1"),
    "g31": Search(
        "classification", make("RandomForestClassifier", n_estimators=30),
        {"criterion": ["gini", "entropy"], "bootstrap": [True, False],
         "class_weight": [None, "balanced"]},
        cv=10),
    "g33": Search(
        "classification", make("LogisticRegression", random_state=42),
        {"penalty": ["l1", "l2"], "C": [0.001, 0.01, 0.1, 1, 10, 100, 1000],
         "solver": ["liblinear", "saga"], "max_iter": [100, 1000, 2500, 5000]},
        cv=3, scoring="f1_macro"),
    "g35": Search(
        "classification", make("SVC", class_weight="balanced"),
        {"C": [0.1, 1, 10, 100, 1000], "gamma": [1, 0.1, 0.01, 0.001, 0.0001], "kernel": ["rbf"]}),
    "g37": Search(
        "classification", chain(scaler=SCALER, clf=make("SVC")),
        of_step("clf", C=[0.1, 1, 10, 100], gamma=["scale", "auto", 0.01, 0.001],
                kernel=["rbf", "poly"])),
    "g39": Search(
        "regression", make("GradientBoostingRegressor"),
        {"n_estimators": range(300), "learning_rate": [k / 10 for k in range(1, 10)],
         "max_depth": range(10)}),
    "g41": Search(
        "classification", FOREST,
        {"max_depth": [4, 8, None], "max_features": ["sqrt", "log2", None],
         "min_samples_split": [1, 2, 4], "min_samples_leaf": [1, 2, 4], "bootstrap": [True],
         "n_estimators": [50, 100, 200, 400], "random_state": [67], "oob_score": [True]}),
    "g43": Search(
        "regression", chain(ridge=make("Ridge")), of_step("ridge", alpha=np.logspace(-4, 0, 50)),
        cv=10),
    "g45": Search(
        "regression", make("ElasticNet"),
        {"l1_ratio": [k / 10 for k in range(1, 10)], "alpha": [1.0]},
        cv=10),
    "r01": Search(
        "classification", make("GradientBoostingClassifier", random_state=42),
        {"n_estimators": [200, 800], "max_features": ["sqrt"], "max_depth": [10, 40, None],
         "min_samples_split": [10, 30, 50], "min_samples_leaf": [1, 2, 4],
         "learning_rate": [0.1, 0.5], "subsample": [0.5, 1.0]},
        cv=3, scoring="accuracy", n_iter=50),
    "r03": Search(
        "classification", XGBOOST,
        {"n_estimators": [100, 200, 300], "learning_rate": [0.01, 0.05, 0.1],
         "max_depth": [3, 5, 6]},
        cv=3, scoring="roc_auc", n_iter=5),
    "r05": Search(
        "regression", make("SVR"), {"C": [0.1, 1, 10], "epsilon": [0.01, 0.1, 1]},
        scoring="neg_mean_squared_error", n_iter=10),
    "r07": Search(
        "regression", make("SVR"), {"C": [0.1, 1.0, 10.0], "gamma": [0.1, 1.0, 10.0]}, n_iter=10),
    "r09": Search(
        "classification", make("LogisticRegression", max_iter=1000),
        {"C": np.logspace(-3, 3, 10), "penalty": ["l2"]},
        scoring="f1_micro", n_iter=50),
    "r11": Search(
        "classification", make("RandomForestClassifier", n_estimators=150),
        {"max_depth": [*range(3, 12), None], "max_features": stats.randint(1, 10),
         "min_samples_split": stats.randint(20, 30), "min_samples_leaf": stats.randint(10, 20),
         "bootstrap": [False], "criterion": ["entropy"]},
        n_iter=100),
    "r13": Search(
        "positive regression",
        make("TransformedTargetRegressor", regressor=make("LGBMRegressor", random_state=42),
             func=np.log1p, inverse_func=np.expm1),
        of_step("regressor", n_estimators=[200, 400, 600, 800],
                learning_rate=[0.02, 0.05, 0.08, 0.1], num_leaves=[15, 31, 45, 63],
                min_child_samples=[10, 20, 35, 50], subsample=[0.7, 0.85, 1.0], subsample_freq=[1],
                colsample_bytree=[0.6, 0.8, 1.0], reg_alpha=[0.0, 0.1, 1.0],
                reg_lambda=[0.0, 1.0, 5.0]),
        cv=10, scoring="neg_mean_absolute_error", n_iter=25),
    "r15": Search(
        "mixed classification",
        chain(preprocessor=by_type(
                  chain(imputer=MEDIANS, scaler=SCALER),
                  chain(imputer=make("SimpleImputer", strategy="most_frequent"), onehot=ONE_HOT)),
              model=make("RandomForestClassifier", random_state=42, class_weight="balanced")),
        of_step("model", n_estimators=[150, 250, 350], max_depth=[None, 6, 10, 14],
                min_samples_leaf=[1, 2, 5], max_features=["sqrt", 0.7, None]),
        cv=4, scoring="f1", n_iter=10),
}

# Folds are capped at five, and draws at 30.
FROM_SCRIPTS = {
    "g47": Search(
        "classification",
        chain(scaler=SCALER, classifier=make("LogisticRegression", max_iter=10000)),
        of_step("classifier", solver=["lbfgs", "liblinear"], C=[0.001, 0.01, 0.1, 1.0, 10],
                penalty=["l2"]),
        scoring="neg_root_mean_squared_error"),
    "g49": Search(
        "mixed regression",
        chain(preprocessor=by_type(
                  chain(imputer=MEDIANS, scaler=SCALER),
                  chain(imputer=make("SimpleImputer", fill_value="missing",
                                     strategy="most_frequent"), encoder=ONE_HOT)),
              model=make("AdaBoostRegressor")),
        of_step("model", n_estimators=[30, 40, 50]),
        cv=2),
    "g51": Search(
        "multioutput regression",
        make("MultiOutputRegressor", estimator=make("RandomForestRegressor", random_state=45)),
        of_step("estimator", n_estimators=[100, 150, 200], max_depth=[8, 12, 16],
                min_samples_split=[2, 5], min_samples_leaf=[1, 2]),
        scoring="r2"),
    "g53": Search(
        "classification", make("RandomForestClassifier", random_state=42),
        {"n_estimators": [100, 200], "max_depth": [10, 20], "min_samples_split": [2, 5],
         "min_samples_leaf": [1, 2]},
        cv=3, scoring="f1"),
    "g55": Search(
        "regression",
        chain(polinom=make("PolynomialFeatures"), scaler=SCALER,
              nn=make("MLPRegressor", random_state=42, learning_rate="adaptive", max_iter=2000)),
        of_step("polinom", degree=[1, 2], interaction_only=[True, False], include_bias=[False])
        | of_step("nn", hidden_layer_sizes=[(32,), (32, 32), (32, 32, 32), (256,), (256, 256),
                                            (256, 256, 256)]),
        cv=KFold(5, shuffle=True, random_state=42), scoring="neg_mean_absolute_percentage_error"),
    "g57": Search(
        "regression",
        chain(simpleimputer=MEDIANS,
              gradientboostingregressor=make("GradientBoostingRegressor", n_estimators=300,
                                             learning_rate=0.05, max_depth=3, subsample=0.8,
                                             random_state=42)),
        of_step("gradientboostingregressor", n_estimators=[200, 400], max_depth=[2, 3, 4],
                learning_rate=[0.03, 0.06]),
        cv=TimeSeriesSplit(4), scoring="neg_mean_absolute_error"),
    "g59": Search(
        "regression", make("RandomForestRegressor", random_state=42),
        {"n_estimators": [50, 100], "max_depth": [5, 10, None], "min_samples_split": [2, 5]},
        scoring="neg_mean_squared_error"),
    "g61": Search(
        "classification", make("XGBClassifier", use_label_encoder=False, eval_metric="logloss"),
        {"n_estimators": [50, 100], "max_depth": [3, 6], "learning_rate": [0.1, 0.01]},
        cv=3),
    "g63": Search(
        "regression", make("RandomForestRegressor", random_state=42),
        {"n_estimators": [50, 100, 200], "max_depth": [None, 10, 20, 30],
         "min_samples_split": [2, 5, 10], "min_samples_leaf": [1, 2, 4],
         "bootstrap": [True, False]},
        cv=3, scoring="neg_mean_squared_error"),
    "g65": Search(
        "classification",
        chain(model=make("HistGradientBoostingClassifier", class_weight="balanced",
                         random_state=42)),
        of_step("model", max_iter=[100, 200], learning_rate=[0.05, 0.1], max_depth=[3, 5, None],
                l2_regularization=[0.0, 0.1]),
        cv=StratifiedKFold(3, shuffle=True, random_state=42), scoring="f1_weighted"),
    "g67": Search(
        "regression",
        make("ExtraTreesRegressor", n_estimators=100, min_samples_split=25, min_samples_leaf=35,
             max_features=150),
        {"max_features": [50, 100, 150, 200, 250, 300, 350, 400]},
        scoring="r2"),
    "g69": Search(
        "classification",
        chain(smote=make("SMOTE", k_neighbors=6, sampling_strategy="not majority",
                         random_state=1234),
              clf=make("RandomForestClassifier", random_state=1234)),
        of_step("clf", n_estimators=[2, 50, 100, 200], max_depth=[None, 2, 5, 10, 25],
                min_samples_split=[2, 5, 10]),
        cv=StratifiedGroupKFold(5, shuffle=True, random_state=1234), scoring="roc_auc"),
    "g71": Search(
        "classification", chain(scaler=SCALER, clf=make("LogisticRegression")),
        of_step("clf", C=[0.001, 0.01, 0.1, 1, 10, 100], penalty=["l2"], solver=["lbfgs"],
                max_iter=[1000, 5000, 10000], class_weight=[None, "balanced"]),
        cv=GroupKFold(5), scoring="accuracy"),
    "r17": Search(
        "regression", make("XGBRegressor", random_state=42),
        {"n_estimators": [50, 100, 200], "max_depth": [3, 6, 9], "learning_rate": [0.01, 0.1, 0.2],
         "subsample": [0.7, 0.8, 0.9], "colsample_bytree": [0.7, 0.8, 0.9]},
        scoring="neg_mean_squared_error", n_iter=10),
    "r19": Search(
        "multioutput classification", make("RandomForestClassifier", random_state=42),
        {"n_estimators": [100, 150, 200], "max_depth": [5, 10, 15, 20],
         "min_samples_split": [5, 10, 15], "min_samples_leaf": [1, 2, 4],
         "max_features": ["sqrt", "log2"], "bootstrap": [True, False]},
        cv=3, scoring="f1_macro", n_iter=30),
    "r21": Search(
        "classification",
        make("HistGradientBoostingClassifier", loss="log_loss", early_stopping=True,
             validation_fraction=0.12, n_iter_no_change=22, class_weight="balanced",
             random_state=42),
        {"learning_rate": [0.02, 0.03, 0.045, 0.06], "max_depth": [4, 5, 6, 7],
         "max_iter": [350, 500, 650], "min_samples_leaf": [35, 50, 70, 100],
         "l2_regularization": [0.5, 1.0, 2.0, 5.0, 10.0]},
        cv=TimeSeriesSplit(4), scoring="neg_log_loss", n_iter=28),
    "r23": Search(
        "classification", make("RandomForestClassifier", random_state=42),
        {"n_estimators": [100, 200, 500], "max_depth": [5, 10, 15, None],
         "min_samples_split": [2, 5], "min_samples_leaf": [1, 2], "max_features": ["sqrt", "log2"],
         "class_weight": ["balanced", "balanced_subsample"]},
        cv=StratifiedKFold(3, shuffle=True, random_state=43), scoring="roc_auc", n_iter=30),
    "r25": Search(
        "regression", make("LGBMRegressor"),
        {"n_estimators": [900, 1000, 1100], "max_depth": [7, 25, 37],
         "num_leaves": [35, 40, 50, 70], "learning_rate": [0.001], "subsample": [0.8, 0.9, 1.0],
         "reg_alpha": [0], "reg_lambda": [0.5, 0.7, 1], "force_row_wise": [True]},
        cv=3, n_iter=25),
    "r27": Search(
        "classification", make("RandomForestClassifier", random_state=42),
        {"n_estimators": [100, 200, 300, 400, 500], "max_features": ["auto", "sqrt", "log2"],
         "max_depth": [10, 20, 30, 40, 50, None], "min_samples_split": [2, 5, 10],
         "min_samples_leaf": [1, 2, 4], "bootstrap": [True, False]},
        scoring="accuracy", n_iter=10),
    "r29": Search(
        "classification",
        chain(standardscaler=SCALER,
              logisticregression=make("LogisticRegression", class_weight="balanced", max_iter=2000,
                                      random_state=42)),
        of_step("logisticregression", C=[0.01, 0.1, 1.0, 10.0, 100.0], penalty=["l2"]),
        cv=3, scoring="roc_auc", n_iter=5),
}
# fmt: on
