from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, chi2, f_classif, mutual_info_classif
from sklearn.linear_model import RidgeClassifier

from skcv_theory._utils.rows import Rows
from skcv_theory.paths.families.transformers import KBestPath, PCAPath
from skcv_theory.protocols import NotNested
from tests.paths.separate_fits import assert_same_attributes, shared, table

LABELS = RidgeClassifier()


def dense(output):
    return output.toarray() if sparse.issparse(output) else np.asarray(output)


def assert_transforms_as_separate_fits(path, new):
    for index, value in enumerate(path.values):
        again = clone(path.estimator).set_params(**{path.param: value})
        expected = again.fit_transform(path.rows.copy_of_X(), path.rows.y)
        model, output = path.model(index), path.training_output(index)
        assert type(output) is type(expected)
        assert dense(output).dtype == dense(expected).dtype
        assert_array_equal(dense(output), dense(expected))
        assert_array_equal(getattr(output, "columns", []), getattr(expected, "columns", []))
        if isinstance(expected, pd.DataFrame):
            assert output.index.equals(expected.index)
        assert_array_equal(dense(model.transform(new)), dense(again.transform(new)))
        assert_array_equal(model.get_feature_names_out(), again.get_feature_names_out())
        assert_same_attributes(model, again, unless={"noise_variance_"})
        if hasattr(again, "noise_variance_"):
            assert model.noise_variance_ == pytest.approx(again.noise_variance_, rel=1e-6)
        if isinstance(output, np.ndarray):
            output[:] = 0  # a later step may write into it


@pytest.mark.parametrize("shape", [(120, 6), (30, 6), (8, 20)])
@pytest.mark.parametrize("solver", ["auto", "full", "covariance_eigh"])
@pytest.mark.parametrize("options", [{}, {"whiten": True, "copy": False}])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pca_equals_separate_fits(shape, solver, options, dtype):
    X, _, new = table(LABELS, *shape, levels=3)
    X, before = X.astype(dtype), X.copy()
    path = shared(PCAPath, PCA(svd_solver=solver, **options), [0.3, 0.9, 1, 2, 6], X)
    assert_transforms_as_separate_fits(path, new.astype(dtype))
    assert_array_equal(X, before)


def test_pca_of_sparse_rows_by_their_covariance():
    X, _, new = table(LABELS, levels=2)
    path = shared(PCAPath, PCA(svd_solver="covariance_eigh"), [1, 3], sparse.csr_matrix(X))
    assert_transforms_as_separate_fits(path, sparse.csr_matrix(new))


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
@pytest.mark.parametrize("step", [PCA(svd_solver="full"), PCA(), SelectKBest()], ids=repr)
def test_set_output_is_kept(step, container):
    pytest.importorskip("polars" if container == "polars" else "pandas")
    X, y, new = table(LABELS)
    X, new = (pd.DataFrame(part, range(120, 0, -1), [*"abcde"]) for part in (X, new))
    family = PCAPath if isinstance(step, PCA) else KBestPath
    path = shared(family, clone(step).set_output(transform=container), [1, 3], X, y)
    assert_transforms_as_separate_fits(path, new)
    with config_context(transform_output=container):
        assert_transforms_as_separate_fits(shared(family, step, [1, 3], X, y), new)


@pytest.mark.parametrize("shape", [(500, 60), (501, 60), (599, 60), (600, 60), (60, 501)])
def test_pca_shares_just_the_sizes_that_auto_does_not_randomize(shape):
    X, sizes = table(LABELS, *shape)[0], [0.5, 1, 47, 48]
    seeded = [[PCA(size, random_state=seed).fit(X) for seed in (0, 1)] for size in sizes]
    repeats = [np.array_equal(one.components_, other.components_) for one, other in seeded]
    (batch,) = PCAPath.values_by_fit(PCA(), Rows(X, None), [0, *sizes, 1.5, 61, 10**30])
    assert batch == [size for size, same in zip(sizes, repeats, strict=True) if same]
    assert_transforms_as_separate_fits(shared(PCAPath, PCA(), batch[-1:], X), X)


@pytest.mark.parametrize(
    ("solver", "form", "shape", "reason"),
    [
        ("randomized", np.array, (30, 6), "randomized"),
        ("arpack", np.array, (30, 6), "arpack"),
        ("auto", sparse.csr_matrix, (30, 6), "arpack"),
        ("auto", np.array, (20, 501), "randomized"),
    ],
)
def test_truncated_solvers_are_declined_but_have_a_default_range(solver, form, shape, reason):
    X, pca = form(table(LABELS, *shape)[0]), PCA(svd_solver=solver)
    with pytest.raises(NotNested, match=reason):
        shared(PCAPath, pca, None, X)
    most = PCAPath.default_range(pca, "n_components", Rows(X, None))[-1]
    assert most == pca.fit(X).n_components_


def rounded_scores(X, y):
    return np.where(np.arange(X.shape[1]) == 3, np.nan, f_classif(X, y)[0].round(-1))


@pytest.mark.filterwarnings("ignore:k=9 is greater", "ignore:No features were selected")
@pytest.mark.parametrize(
    ("function", "form", "n_fits"),
    [
        (f_classif, np.array, 1),
        (chi2, sparse.csr_matrix, 1),
        (partial(mutual_info_classif, random_state=0), np.array, 1),
        (rounded_scores, np.array, 2),
    ],
)
def test_k_best_equals_separate_fits_among_tied_scores(function, form, n_fits):
    X, y, new = (table(LABELS, n_rows=40, n_columns=3, levels=3)[part] for part in range(3))
    path = shared(KBestPath, SelectKBest(function), [0, 1, 3, 6, 9], form(np.c_[X, X]), y)
    assert_transforms_as_separate_fits(path, form(np.c_[new, new]))
    assert path.n_fits == n_fits


@pytest.mark.parametrize(
    "function",
    [
        mutual_info_classif,
        partial(mutual_info_classif, n_neighbors=2),
        lambda X, y: np.random.default_rng().random(X.shape[1]),
    ],
)
def test_a_random_score_function_is_declined(function):
    X, y, _ = table(LABELS)
    with pytest.raises(NotNested, match=r"random|other scores"):
        shared(KBestPath, SelectKBest(function), [1, 2], X, y)
    assert KBestPath.default_range(SelectKBest(function), "k", Rows(X, y)) == range(1, 6)
