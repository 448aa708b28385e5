"""SVC and SVR: each candidate has its own fit, and they share the kernel's values."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn import config_context
from sklearn.svm import SVC, SVR
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skcv_theory._typing import Array, Estimator, Floats, Ints, Table
from skcv_theory._utils.failures import Failure, attempt
from skcv_theory._utils.rows import Rows, configured, copy_of
from skcv_theory.paths.families import kernel_matrices as matrices
from skcv_theory.paths.families.kernel_matrices import KERNELS, Kernel
from skcv_theory.paths.family import (
    Columns,
    Family,
    PlannedFit,
    Settings,
    Sharing,
    each_candidate,
    relabelled,
    setting,
    values_of,
)
from skcv_theory.paths.values import half_decades, is_one_of, is_penalty, is_size
from skcv_theory.protocols import ComplexityPath, NotNested, Responses

MOST_ROWS = 5000  # a matrix of that many takes 200 MB, and two are held for the training rows
_BLOCK = 1000  # rows
_LEAST_SAVING = 2 * 10**5  # values of the kernel; below it, calls cost more than arithmetic
_OF_THE_KERNEL = ("kernel", "gamma", "coef0", "degree")
_OF_THE_SOLVER = ("C", "epsilon", "class_weight", "tol", "shrinking")
_OF_PREDICTION = ("decision_function_shape", "break_ties")
_AS_LIBSVM = {"dtype": np.float64, "order": "C", "accept_sparse": "csr"}


def is_gamma(value: Any) -> bool:
    return is_penalty(value) or is_one_of(value, "scale", "auto")


def is_coef0(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and is_penalty(abs(value))


def is_degree(value: Any) -> bool:
    return is_size(value, 0)


class SupportVectors(Family):
    estimators = (SVC, SVR)
    param = "C"
    delta_sharing = "equal"

    @classmethod
    def ways(cls, estimator: Estimator, share: str) -> list[Sharing]:
        return [Sharing(_OF_THE_SOLVER + _OF_THE_KERNEL + _OF_PREDICTION, _OF_PREDICTION, True)]

    @classmethod
    def check(cls, estimator: Estimator, param: str, rows: Rows) -> None:
        if not is_one_of(estimator.kernel, *KERNELS):
            raise NotNested("only a built-in kernel is shared")
        if len(rows) > MOST_ROWS:
            raise NotNested(f"a kernel is shared for at most {MOST_ROWS:,} training rows")

    @classmethod
    def known_range(cls, estimator: Estimator, param: str) -> list[float] | None:
        return None if isinstance(estimator, SVR) else _range_of_C(estimator, 0)

    @classmethod
    def default_range(cls, estimator: Estimator, param: str, rows: Rows) -> list[float]:
        """A regressor's C is in the units of y."""
        if not isinstance(estimator, SVR):
            return _range_of_C(estimator, 0)
        spread = check_array(rows.y, ensure_2d=False, dtype=np.float64, input_name="y").std()
        return _range_of_C(estimator, round(np.log10(spread or 1)) - 1)

    @classmethod
    def plan(
        cls, estimator: Estimator, columns: Columns, rows: Rows, share: str
    ) -> Iterator[PlannedFit]:
        candidates = each_candidate(columns)
        fits_by_kernel = _fits_by_kernel(estimator, candidates)
        alone = [position for fit in fits_by_kernel.pop(None, []) for position in fit]
        reason = "their settings share no kernel"
        shared = _SharedKernels(estimator, rows, n_fits=sum(map(len, fits_by_kernel.values())))
        for fits in fits_by_kernel.values():
            for n_done, positions in enumerate(fits):
                if "model" in shared.asked:
                    alone, reason = alone + positions, "the scorer needs models of the true kernel"
                    continue
                shared.n_with_kernel = len(fits) - n_done
                served = [candidates[position] for position in positions]
                path = attempt(partial(_KernelFit, shared, served))
                shared.n_left -= 1
                if isinstance(path, Failure):
                    yield PlannedFit.separate(positions, path)
                else:
                    yield PlannedFit.on(path, positions)
        shared.release()
        if alone:
            yield PlannedFit.separate(alone, reason)


def _fits_by_kernel(estimator: Estimator, candidates: list[Settings]) -> dict[Any, list[list[int]]]:
    """The positions of the candidates of each fit. Under None are those with no valid kernel."""
    by_kernel: dict[Any, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    # The largest C has the fewest support vectors, so the first fit promises the least saving.
    penalties = [each["C"] if is_penalty(each.get("C")) else 0 for each in candidates]
    for position in sorted(range(len(candidates)), key=lambda position: -penalties[position]):
        candidate = candidates[position]
        by_kernel[_kernel_settings(estimator, candidate)][_fit_of(candidate)].append(position)
    return {kernel: list(fits.values()) for kernel, fits in by_kernel.items()}


def _range_of_C(estimator: Estimator, power: int) -> list[float]:
    # With a linear kernel, a large C takes long and changes little.
    if is_one_of(estimator.kernel, "linear"):
        power -= 2
    return half_decades(power - 2, power + 3)


def _kernel_settings(estimator: Estimator, candidate: Settings) -> tuple[Any, ...] | None:
    """The settings that make a candidate's kernel, or None if one of them is not plainly valid."""
    name, gamma, coef0, degree = (setting(estimator, candidate, param) for param in _OF_THE_KERNEL)
    is_valid = is_one_of(name, *KERNELS) and is_gamma(gamma) and is_coef0(coef0)
    is_valid &= is_one_of(candidate.get("decision_function_shape", "ovr"), "ovr", "ovo")
    is_valid &= isinstance(candidate.get("break_ties", False), bool)
    return (name, gamma, coef0, degree) if is_valid and is_degree(degree) else None


def _fit_of(candidate: Settings) -> str:
    """Equal for candidates that differ only in how they predict."""
    return repr([value for name, value in candidate.items() if name not in _OF_PREDICTION])


class _SharedKernels:
    """What the fits on one set of rows have in common, and what they have learnt of each other."""

    def __init__(self, estimator: Estimator, rows: Rows, n_fits: int) -> None:
        self.estimator, self.rows = estimator, rows
        self.asked: set[str] = set()  # "model", and the methods that scoring has needed
        self.first: Estimator | None = None  # an ordinary fit, which has checked the rows
        self.n_support = 0  # in the latest fit
        self.n_left = n_fits  # fits to come
        self.n_with_kernel = 0  # those of them that have the present kernel
        self.release()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"products": None, "matrix": None, "new_rows": [], "n_left": 0}

    def release(self) -> None:
        self.products: Floats | None = None
        self.matrix: tuple[Kernel, Floats] | None = None
        self.new_rows: list[_NewRows] = []

    @cached_property
    def X(self) -> Table:
        return _sorted(check_array(self.rows.X, **_AS_LIBSVM))

    def fit(self, settings: Settings, with_probabilities: bool) -> tuple[Estimator, Kernel | None]:
        """A fitted model, and its kernel if it takes that in place of the rows."""
        model = configured(self.estimator, settings)
        if getattr(model, "probability", False) is True and not with_probabilities:
            model.probability = SVC().probability  # it costs five more fits, and changes no other
        kernel = self._kernel_if_it_pays(model, 4 if with_probabilities else 1)
        if kernel is None:
            self.rows.fit_in_place(model)
            self.first = self.first or model
        else:
            model.kernel = "precomputed"
            with config_context(assume_finite=True):  # the rows themselves have been checked
                model.fit(self._matrix(kernel), self.rows.y, **self.rows.fit_params)
        self.n_support = len(model.support_)
        return model, kernel

    def against(self, X: Table, kernel: Kernel, columns: Ints) -> Iterator[Floats]:
        """The kernel between new rows and the training rows in `columns`, in blocks of rows."""
        X = validate_data(self.first, X, reset=False, **_AS_LIBSVM)
        if issparse(X) and not issparse(self.X):
            raise ValueError("cannot use sparse input in a model that was trained on dense data")
        X = _sorted(csr_array(X)) if issparse(self.X) else X
        if X.shape[0] > MOST_ROWS:  # too many to keep
            for start in range(0, X.shape[0], _BLOCK):
                block = _NewRows(X[start : start + _BLOCK], len(self.rows), kernel.is_radial)
                yield block.matrix(self.X, columns, kernel)
            return
        known = next((rows for rows in self.new_rows if rows.are(X, kernel)), None)
        if known is None:
            known = _NewRows(X, len(self.rows), kernel.is_radial)
            self.new_rows = [*self.new_rows[-1:], known]  # test rows, and perhaps training rows
        yield known.matrix(self.X, columns, kernel)

    def _kernel_if_it_pays(self, model: Estimator, n_solves: int) -> Kernel | None:
        """libsvm by itself computes only about one column for each support vector."""
        if self.first is None or self.n_left <= 0 or not self._has_plain_rows:
            return None
        n_rows, kernel = len(self.rows), self._kernel_of(model)
        if self.matrix is not None and self.matrix[0] == kernel:
            return kernel
        columns = self.n_support * n_solves
        # What the products cost, and a kernel made from them: in libsvm's columns, with a margin.
        for_products = n_rows * (0.6 + 60 / (50 + self.X.shape[1]))
        for_kernel = n_rows * 0.4
        least = max(for_products, _LEAST_SAVING / n_rows) if self.products is None else 0
        pays = self.n_left * columns >= least and self.n_with_kernel * columns >= for_kernel
        return kernel if pays else None

    @cached_property
    def _has_plain_rows(self) -> bool:
        """libsvm numbers its support vectors wrongly if it has dropped rows of no weight."""
        weights = self.rows.fit_params.get("sample_weight")
        has_repeated_cells = issparse(self.X) and not self.X.has_canonical_format
        return not has_repeated_cells and (weights is None or np.min(np.asarray(weights)) > 0)

    def _kernel_of(self, model: Estimator) -> Kernel:
        kind, gamma = KERNELS.index(model.kernel), model.gamma
        if isinstance(gamma, str):
            gamma = 1 / self.X.shape[1] if gamma == "auto" else self._gamma_by_scale
        return Kernel(kind, float(gamma), float(model.coef0), int(model.degree))

    @cached_property
    def _gamma_by_scale(self) -> float:
        X = check_array(self.rows.copy_of_X(), **_AS_LIBSVM)  # not sorted, which would round apart
        variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
        return 1 / (X.shape[1] * variance) if variance != 0 else 1.0

    def _matrix(self, kernel: Kernel) -> Floats:
        if self.products is None:
            self.products = matrices.inner_products(self.X)
        if self.matrix is None or self.matrix[0] != kernel:
            spare = None if self.matrix is None else self.matrix[1]
            self.matrix = kernel, matrices.training_matrix(self.products, kernel, spare)
        return self.matrix[1]


class _NewRows:
    """Rows to predict, with their distances to those training rows that were needed so far."""

    def __init__(self, X: Table, n_training_rows: int, is_radial: bool) -> None:
        self.X, self.is_radial = X, is_radial
        self._pairs = np.zeros((X.shape[0], n_training_rows))
        self._is_known = np.zeros(n_training_rows, dtype=bool)

    def are(self, X: Table, kernel: Kernel) -> bool:
        is_alike = kernel.is_radial == self.is_radial and X.shape == self.X.shape
        return is_alike and (X != self.X).sum() == 0

    def matrix(self, training: Table, columns: Ints, kernel: Kernel) -> Floats:
        if (missing := columns[~self._is_known[columns]]).size:
            self._pairs[:, missing] = matrices.against(self.X, training[missing], self.is_radial)
            self._is_known[missing] = True
        return matrices.prediction_matrix(self._pairs, columns, kernel)


class _KernelFit(ComplexityPath):
    """One fit. It may stand in for the candidates, with a matrix or without probabilities."""

    def __init__(self, shared: _SharedKernels, candidates: list[Settings]) -> None:
        self.shared, self.candidates, self.values = shared, candidates, values_of(candidates)
        self.fit("predict_proba" in shared.asked)

    def fit(self, with_probabilities: bool) -> None:
        self.fitted, self.kernel = self.shared.fit(self.candidates[0], with_probabilities)
        wanted = getattr(self.shared.estimator, "probability", None)
        self.lacks_probabilities = wanted is True and not with_probabilities

    def answering(self, index: int) -> Estimator:
        candidate = self.candidates[index]
        settings = {name: candidate[name] for name in _OF_PREDICTION if name in candidate}
        return relabelled(self.fitted, settings)

    def model(self, index: int) -> Estimator:
        self.shared.asked.add("model")
        if self.kernel is not None or self.lacks_probabilities:
            self.fitted = self.shared.rows.fit(self.shared.estimator, **self.candidates[0])
            self.kernel, self.lacks_probabilities = None, False
            self.n_fits += 1
        return self.answering(index)

    def on(self, X: Table) -> Responses:
        return _KernelResponses(self, X)


class _KernelResponses(Responses):
    path: _KernelFit

    def get(self, index: int, method: str = "predict") -> Array:
        path, shared = self.path, self.path.shared
        if method.endswith("_proba") and path.lacks_probabilities:
            shared.asked.add("predict_proba")
            path.fit(with_probabilities=True)
            path.n_fits += 1
        ask, kernel = getattr(path.answering(index), method), path.kernel
        if kernel is None:
            return ask(copy_of(self.X))
        return np.concatenate(list(map(ask, shared.against(self.X, kernel, path.fitted.support_))))


def _sorted(X: Table) -> Table:
    return X.sorted_indices() if issparse(X) else X
