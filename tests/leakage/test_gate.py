"""Every cause of a false statement, at every entry point, fresh and after a pickle."""

import pickle
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import FixedThresholdClassifier, GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcv_theory import CertifiedThresholdClassifier, HoldoutComplexitySelector, PathSearchCV
from skcv_theory._leakage.causes import CAUSES
from tests.leakage.entry_points import ENTRY_POINTS, Job

pytestmark = pytest.mark.filterwarnings("ignore:The winner", "ignore:The groups parameter")


def sample(seed, share=0.5, n_rows=400):
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    return rng.normal(size=(n_rows, 4)) + np.outer(y, [1, 0, 0, 0]), y


(X, y), NEW, RARE = sample(0), sample(1), sample(2, share=0.1)
RIDGE = RidgeClassifier()
PLAIN = Job(RIDGE, X, y)
GROUPS, INTERLEAVED = {"groups": np.arange(400) // 4}, {"groups": np.arange(400) % 100}
LISTED = list(GroupKFold(2).split(X, y, **GROUPS))
IN_ORDER = HoldoutComplexitySelector(RIDGE, "alpha", [1], shuffle=False)


class Purged(KFold):
    """A splitter of the user's own, which may have its reasons."""


class TakesEvalSet(RidgeClassifier):
    def fit(self, X, y, eval_set=None):
        return super().fit(X, y)


def independent(job):
    return replace(job, params={"groups": np.arange(len(job.y))})


def resampled(sampler):
    X, y = sampler.fit_resample(*RARE)
    order = np.random.default_rng(0).permutation(len(y))
    return Job(RIDGE, X[order], y[order])


def sampling_inside(sampler):
    return Job(make_sampling_pipeline(sampler, RIDGE), *RARE)


def each_row_twice(**params):
    return Job(RIDGE, X[:200].repeat(2, axis=0), y[:200].repeat(2), params)


def split_by(cv, params=None, **asked):
    return Job(RidgeClassifierCV([1], cv=cv), X, y, params or {}, asked=asked)


def search(**params):
    return PathSearchCV(LogisticRegression(), {"tol": [1e-4]}, cv=2, **params)


@cache
def fitted_search(has_groups=False):
    if has_groups:
        return search(holdout=0.2, random_state=0).fit(*NEW, **GROUPS)
    return search().fit(X, y)


def after(fitted, rows=(X, y), **params):
    """A job with a model that was fitted before."""
    frozen = FixedThresholdClassifier(FrozenEstimator(fitted))
    return Job(frozen, *rows, params, earlier=fitted)


def within(wrap, rows=(X, y)):
    return Job(wrap(FrozenEstimator(fitted_search())), *rows)


def calibrated(model):
    return CalibratedClassifierCV(model, cv=2)


def deeply(frozen):
    vote = VotingClassifier([("a", LogisticRegression()), ("b", calibrated(frozen))], voting="soft")
    return make_pipeline("passthrough", FixedThresholdClassifier(vote))


def behind(step, rows=(X, y)):
    return after(make_pipeline(step, search()).fit(X, y), rows)


def with_threshold(rows=(X, y)):
    return after(CertifiedThresholdClassifier(LogisticRegression(), target=0.5).fit(X, y), rows)


def with_validation(X_val, y_val, **params):
    return replace(PLAIN, params={"X_val": X_val, "y_val": y_val, **params})


ALL = frozenset(ENTRY_POINTS)
SEE_NO_TABLE = {"certify_predictions", "estimate_predictions", "risk_table"}
SEE_NO_MODEL = SEE_NO_TABLE | {"card.risk_table"}
COUNT_MODELS = {"penalized.bound_", "training_bound"}  # and refuse a search, or a sampler, anyway
COUNT_ROWS = COUNT_MODELS | {"holdout_bound", "selector.bound_"}
TAKE_X_VAL = {"selector.bound_", "selector.certify", "selector.estimate_interval", "threshold"}
TAKE_BLOCKS = {"estimate_interval", "out-of-fold estimate"}
TAKE_NO_GROUPS = COUNT_ROWS | {"RiskTableDisplay"}  # which needs each group in one band
GIVEN_A_MODEL = {"certify", "certify, as the rival", "estimate_interval", "holdout_bound"}
GIVEN_A_MODEL |= {"CertificateDisplay", "DecisionCurveDisplay", "RiskTableDisplay"}


@dataclass(frozen=True)
class Row:
    """A job that must be refused, and the jobs that the refusal's advice leads to."""

    cause: str
    reason: str
    job: object  # all jobs are functions, so that only the tests that run pay for a fit
    ways_out: dict  # a name, and its job with the entry points that it cannot serve
    at: frozenset = ALL  # the entry points that can be given the job
    no_trace: frozenset = frozenset(SEE_NO_TABLE)  # as listed under "What voids a guarantee"


def used_rows(make_job):
    """The row for a model that was fitted before, on `X`, and is given those rows or new ones."""
    ways_out = {"new rows": (lambda: make_job(rows=NEW), ())}
    return Row("training rows", "overlaps", make_job, ways_out, ALL - COUNT_MODELS, SEE_NO_MODEL)


TABLE = {
    "oversampled": Row(
        "copies",
        "copies of other rows.*split first.*inside a Pipeline",
        lambda: resampled(RandomOverSampler(random_state=0)),
        {"inside": (lambda: sampling_inside(RandomOverSampler(random_state=0)), COUNT_MODELS)},
    ),
    "repeated": Row(
        "copies",
        r"copies of other rows.*groups=.*range\(len\(X\)\)",
        each_row_twice,
        {
            "groups": (lambda: each_row_twice(groups=np.arange(400) // 2), COUNT_ROWS),
            "independent": (lambda: independent(each_row_twice()), ()),
        },
    ),
    "SMOTE": Row(
        "SMOTE",
        r"SMOTE.*inside a Pipeline.*range\(len\(X\)\)",
        lambda: resampled(SMOTE(random_state=0)),
        {
            "inside": (lambda: sampling_inside(SMOTE(random_state=0, k_neighbors=1)), COUNT_MODELS),
            "independent": (lambda: independent(resampled(SMOTE(random_state=0))), ()),
        },
    ),
    "time order": Row(
        "time order",
        "time order.*block_length",
        lambda: split_by(TimeSeriesSplit(2)),
        {"blocks": (lambda: split_by(TimeSeriesSplit(2), block_length=10), ALL - TAKE_BLOCKS)},
        no_trace=SEE_NO_MODEL,
    ),
    "unknown splits": Row(
        "unknown splits",
        r"splits of cv.*groups=.*range\(len\(X\)\).*block_length",
        lambda: split_by(Purged(2)),
        {
            "groups": (lambda: split_by(Purged(2), GROUPS), TAKE_NO_GROUPS),
            "independent": (lambda: independent(split_by(Purged(2))), ()),
            "blocks": (lambda: split_by(Purged(2), block_length=10), ALL - TAKE_BLOCKS),
        },
        no_trace=SEE_NO_MODEL,
    ),
    "a selector that holds out the last rows": Row(
        "time order",
        "time order.*block_length",
        lambda: Job(IN_ORDER, X, y),
        {"blocks": (lambda: Job(IN_ORDER, X, y, asked={"block_length": 10}), ALL - TAKE_BLOCKS)},
        ALL - COUNT_MODELS,
        SEE_NO_MODEL,
    ),
    "a search's own folds in order": Row(
        "time order",
        "time order.*block_length",
        lambda: replace(PLAIN, cv=TimeSeriesSplit(2)),
        {
            "blocks": (
                lambda: replace(PLAIN, cv=TimeSeriesSplit(2), asked={"block_length": 10}),
                ALL - TAKE_BLOCKS,
            )
        },
        {"search.certify", "out-of-fold estimate"},
    ),
    "a search's own list of splits": Row(
        "unknown splits",
        r"splits of cv.*groups=.*range\(len\(X\)\)",
        lambda: replace(PLAIN, cv=LISTED),
        {
            "groups": (lambda: replace(PLAIN, cv=LISTED, params=GROUPS), ()),
            "independent": (lambda: independent(replace(PLAIN, cv=LISTED)), ()),
        },
        {"search.certify", "out-of-fold estimate"},
    ),
    "forgotten groups": Row(
        "forgotten groups",
        r"was fitted with groups.*groups=.*range\(len\(X\)\)",
        lambda: after(fitted_search(has_groups=True)),
        {
            "groups": (lambda: after(fitted_search(has_groups=True), **GROUPS), TAKE_NO_GROUPS),
            "independent": (lambda: independent(after(fitted_search(has_groups=True))), ()),
        },
        ALL - COUNT_MODELS,
        SEE_NO_MODEL,
    ),
    "a search's rows": used_rows(lambda rows=(X, y): after(fitted_search(), rows)),
    "a threshold's rows": used_rows(with_threshold),
    "a search behind a scaler": used_rows(partial(behind, StandardScaler())),
    "a frozen search, calibrated": used_rows(lambda rows=(X, y): within(calibrated, rows)),
    "a frozen search, four deep": used_rows(lambda rows=(X, y): within(deeply, rows)),
    "a plain model's rows": Row(
        "training rows",
        "overlaps",
        lambda: replace(PLAIN, tests_on_training_rows=True),
        {"new rows": (lambda: PLAIN, ())},
        GIVEN_A_MODEL | SEE_NO_MODEL,
        GIVEN_A_MODEL | SEE_NO_TABLE,  # only our own estimators remember their rows
    ),
    "X_val from X": Row(
        "X_val overlaps X",
        "X_val overlaps X.*Pass other rows",
        lambda: with_validation(X[::2], y[::2]),
        {"other rows": (lambda: with_validation(*NEW), ())},
        TAKE_X_VAL,
    ),
    "X_val of copies": Row(
        "copies",
        "copies of other rows",
        lambda: with_validation(NEW[0].repeat(3, axis=0), NEW[1].repeat(3)),
        {"split first": (lambda: with_validation(*NEW), ())},
        TAKE_X_VAL,
    ),
    "X_val with groups": Row(
        "groups of X_val",
        "groups of X_val.*all rows as X",
        lambda: with_validation(*NEW, **GROUPS),
        {"all rows": (lambda: replace(PLAIN, params=GROUPS), COUNT_ROWS)},
        TAKE_X_VAL,
    ),
    "eval_set": Row(
        "holdout in a fit parameter",
        "eval_set holds rows of the holdout.*patience",
        lambda: Job(TakesEvalSet(), X, y, {"eval_set": [(X, y)]}),
        {"other rows": (lambda: Job(TakesEvalSet(), X, y, {"eval_set": [NEW]}), ())},
        TAKE_X_VAL | {"search.certify", "randomized search.certify"},
    ),
    "folds through groups": Row(
        "a group on both sides",
        "group on both sides.*GroupKFold",
        lambda: replace(PLAIN, params=INTERLEAVED),
        {"GroupKFold": (lambda: Job(RIDGE, X, y, INTERLEAVED, cv=GroupKFold(2)), ())},
        {"out-of-fold estimate"},
    ),
    "groups, counted as rows": Row(
        "groups in a count of rows",
        "not independent.*certify",
        lambda: replace(PLAIN, params=GROUPS),
        {"one row of each": (lambda: independent(Job(RIDGE, X[::4], y[::4])), ())},
        COUNT_ROWS,
    ),
}
REFUSED = [(name, at) for name, row in TABLE.items() for at in sorted(row.at - row.no_trace)]
UNSEEN = [(name, at) for name, row in TABLE.items() for at in sorted(row.at & row.no_trace)]
WAYS_OUT = [
    (name, way, at)
    for name, at in REFUSED
    for way, (_, cannot_serve) in TABLE[name].ways_out.items()
    if at not in cannot_serve
]
fresh_and_stored = pytest.mark.parametrize(
    "store", [lambda each: each, lambda each: pickle.loads(pickle.dumps(each))], ids=["", "pickle"]
)


def ask(entry_point, job, store):
    return ENTRY_POINTS[entry_point](replace(job, model=store(job.model)), store)


def test_the_table_has_a_row_for_every_cause():
    assert {row.cause for row in TABLE.values()} == set(CAUSES)


@fresh_and_stored
@pytest.mark.parametrize(("name", "entry_point"), REFUSED)
def test_it_is_refused_with_its_cause_and_the_way_out(name, entry_point, store):
    with pytest.raises(ValueError, match=TABLE[name].reason):
        ask(entry_point, TABLE[name].job(), store)


@fresh_and_stored
@pytest.mark.parametrize(("name", "way", "entry_point"), WAYS_OUT)
def test_the_way_out_gives_a_statement(name, way, entry_point, store):
    assert ask(entry_point, TABLE[name].ways_out[way][0](), store) is not None


@pytest.mark.parametrize(("name", "entry_point"), UNSEEN)
def test_what_leaves_no_trace_is_not_refused_as_the_manual_says(name, entry_point):
    assert ask(entry_point, TABLE[name].job(), lambda each: each) is not None
