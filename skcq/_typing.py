"""Type aliases for the arguments of the public API."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

type FloatArray = NDArray[np.floating]
type IntArray = NDArray[np.integer]
type BoolArray = NDArray[np.bool_]

# User input before validation: an array, a sparse matrix, a data frame of any library,
# a Dask collection or a sequence of texts. These share no narrower static type.
type Data = object
type MatrixLike = ArrayLike | sparse.sparray | sparse.spmatrix
type RandomStateLike = int | np.random.RandomState | None
# Keyword arguments for a function or an estimator of the user.
type Params = dict[str, Any]

# A metric as users pass it, and optionally paired with its keyword arguments.
type MetricLike = str | Callable[..., float]
type MetricWithParams = tuple[MetricLike, Params]
type Metric = MetricLike | MetricWithParams
