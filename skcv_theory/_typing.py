"""Names for the loosely typed things that scikit-learn passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

Estimator: TypeAlias = Any
Table: TypeAlias = Any  # an array, a sparse matrix, a data frame or a list of rows
Column: TypeAlias = Any  # an array, a series or a list, with one entry a row
Seed: TypeAlias = int | np.random.RandomState | None
