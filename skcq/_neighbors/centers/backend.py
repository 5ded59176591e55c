"""The storage of centers, and the base class of the search backends."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from skcq._arrays.rows import (
    SAMPLE_FRACTIONS,
    Rows,
    as_float64,
    convert_format,
    count_values_per_row,
    normalize_rows,
    take_rows,
)
from skcq._distances.kernels import METRIC_CODES
from skcq._distances.moments import estimate_median_point
from skcq._neighbors.centers.lru_queue import LRUQueue
from skcq._neighbors.centers.matching import Assignment, SearchParameters
from skcq._neighbors.projections import ProjectionBasis, Projections
from skcq._runtime.compilation import pad_with_zeros
from skcq._runtime.threads import map_threads, slice_fields, split_into_tasks


class WorkloadEstimate(NamedTuple):
    """The work for which a backend is built."""

    first_rows: Rows
    n_rows: int  # The total, including `first_rows`.
    threshold: float
    spare_capacity: int  # The number of centers that may be added; 0 for queries.


@dataclass
class QueryCache:
    """The projections of rows that are queried `n_queries` times, as in k-means."""

    n_queries: int
    basis: ProjectionBasis | None = None
    projections: Projections | None = None


class CenterStore:
    """Centers as sums and weights. It shares these arrays and never modifies them."""

    def __init__(
        self,
        sums: Rows,
        weights: np.ndarray,
        metric: str,
        basis: ProjectionBasis | None = None,
    ) -> None:
        """`basis` is the one in which similar centers were projected, if any."""
        self.metric = metric
        self.angular = metric != "euclidean"
        self.basis = basis
        self.n_features = sums.shape[1]
        self.is_dense = isinstance(sums, np.ndarray)
        self._sums = sums
        self._weights = weights
        self._n_centers = np.array([len(weights)])  # An array, for kernels to update.

    def __len__(self) -> int:
        return self._n_centers.item()

    @property
    def weights(self) -> np.ndarray:
        return self._weights[: len(self)]

    @property
    def sums(self) -> Rows:
        return self._sums[: len(self)] if self.is_dense else self._sums

    def get_block(self, X: Rows, block: slice) -> Rows:
        """Return `X[block]` in the format of the sums: dense or sparse."""
        return convert_format(take_rows(X, block), dense=self.is_dense)

    def count_row_values(self, X: Rows) -> float:
        """Return the mean number of stored values per row of X in that format."""
        return self.n_features if self.is_dense else count_values_per_row(X)


class Backend(CenterStore, ABC):
    """A nearest-center search method. With spare capacity it copies the centers."""

    kernel: ClassVar[Callable[..., int]]  # From `build_assign_kernel`.
    compile_cost: ClassVar[int] = 0  # In units of `tuning.COMPILATION_STEPS`.
    # Converting rows to float64 avoids compiling the kernel for float32 too.
    _convert_rows: ClassVar[Callable[..., np.ndarray]] = staticmethod(as_float64)

    def __init__(self, store: CenterStore, workload: WorkloadEstimate) -> None:
        super().__init__(store.sums, store.weights, store.metric, store.basis)
        if workload.spare_capacity:
            capacity = len(self) + workload.spare_capacity
            self._weights = pad_with_zeros(self._weights, capacity)
            if self.is_dense:
                self._sums = pad_with_zeros(self._sums, capacity)
        self._build_index(workload)

    def _build_index(self, workload: WorkloadEstimate) -> None:
        """Build the data structure of the pruning bound, if there is one."""

    @abstractmethod
    def _build_state(self, X: Rows, params: SearchParameters) -> tuple[object, ...]:
        """Return the `state` argument of the kernel for the rows X."""

    @staticmethod
    @abstractmethod
    def get_block_size(n_centers: int) -> int:
        """Return the number of rows to insert before selecting a backend again."""

    @staticmethod
    @abstractmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        """Estimate the steps to match one row with `n_values` stored values."""

    @staticmethod
    def get_spare_capacity(n_centers: int, n_rows: int) -> int:
        """Return for how many more centers to allocate, with `n_rows` rows left."""
        return n_centers  # With doubling, all builds cost at most twice the last one.

    def has_capacity(self, X: Rows) -> bool:
        """Return whether every row of X could create a center."""
        return len(self) + X.shape[0] <= len(self._weights)

    def is_reusable(self, n_rows: int) -> bool:
        """Return whether this index is as fast as a rebuilt one for `n_rows` rows."""
        return True

    def build_parameters(
        self,
        threshold: float,
        n_inserted_values: int | None = None,
        returns_distances: bool = False,
    ) -> SearchParameters:
        """Return the parameters of an insertion of so many values, or of a query."""
        if self.metric == "sphere":  # From a chord length to a cosine distance.
            threshold = threshold**2 / 2
        return SearchParameters(
            threshold,
            METRIC_CODES[self.metric],
            self.angular,
            n_inserted_values is not None,
            returns_distances,
            self._weights,
            self._n_centers,
            np.empty(n_inserted_values or 0),
        )

    def assign_rows(
        self, X: Rows, out: Assignment, params: SearchParameters, queue: LRUQueue | None
    ) -> bool:
        """Write the matches of X to `out`. Return False if a query was aborted."""
        X = type(self)._convert_rows(X)
        state = self._build_state(X, params)
        return type(self).kernel(X, out, params, state, queue) == len(X)

    def query_rows(
        self, X: Rows, out: Assignment, params: SearchParameters, cache: QueryCache
    ) -> bool:
        """Run `assign_rows` on blocks of X in parallel, without changing centers."""

        def query_block(block: slice) -> bool:
            rows = self.get_block(X, block)
            return self.assign_rows(rows, slice_fields(out, block), params, None)

        row_cost = self.estimate_row_cost(len(self), self.count_row_values(X))
        return all(map_threads(query_block, split_into_tasks(X.shape[0], row_cost, 64)))

    def sample_centers(self) -> np.ndarray:
        """Return a sample of the means, normalized if the metric is angular."""
        size = min(len(self), 16 + len(self) // 16, len(SAMPLE_FRACTIONS))
        indices = (SAMPLE_FRACTIONS[:size] * len(self)).astype(int)
        means = self._sums[indices] / self._weights[indices, None]
        return normalize_rows(means) if self.angular else means

    def estimate_origin(self) -> np.ndarray:
        """Return a central point to subtract, which reduces cancellation in float32."""
        if not len(self):
            return np.zeros(self.n_features)
        origin = estimate_median_point(self.sample_centers())
        # Unit vectors without a dominant direction are already centered well enough.
        return origin * (not self.angular or origin @ origin > 0.5)
