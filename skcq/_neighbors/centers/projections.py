"""The backend for high-dimensional dense centers: it prunes by 16-bit projections."""

import numpy as np

from skcq._arrays.rows import Rows, convert_format
from skcq._neighbors.centers.backend import (
    Backend,
    CenterStore,
    QueryCache,
    WorkloadEstimate,
)
from skcq._neighbors.centers.lru_queue import LRUQueue
from skcq._neighbors.centers.matching import (
    Assignment,
    SearchParameters,
    to_squared_euclidean,
)
from skcq._neighbors.centers.projection_kernels import (
    Components,
    SlotIndex,
    State,
    assign_kernel,
    compact_slots,
    precompute_bounds,
)
from skcq._neighbors.principal_axes import EXACT_DISTANCE_COST, select_principal_axes
from skcq._neighbors.projection_bounds import GROUP_SIZE, allocate_bounds
from skcq._neighbors.projections import (
    ProjectionBasis,
    Projections,
    copy_to_slots,
    get_norm_bound,
)
from skcq._runtime import tuning
from skcq._runtime.compilation import as_readonly, pad_with_zeros
from skcq._runtime.simd import round_up_to_lanes
from skcq._runtime.threads import (
    map_pipelined,
    map_threads,
    open_thread_pool,
    slice_fields,
    split_into_tasks,
    split_range,
)

# Each panel of slots is loaded once for this many rows.
_ROWS_PER_LOAD = 32


class ProjectionBackend(Backend):
    kernel = staticmethod(assign_kernel)
    compile_cost = 5
    basis: ProjectionBasis
    _n_indexed: int  # The number of centers after the last block.
    _backend_without_axes: ProjectionBackend | None

    @staticmethod
    def get_block_size(n_centers: int) -> int:
        # Larger blocks keep the threads busy, but append more slots. That matters
        # little with very many centers, or with very few, which append one each.
        if n_centers < 2**14:
            return 1024 if n_centers < 256 else 512
        return max(64, min(1024, 2**26 // n_centers))

    @staticmethod
    def estimate_row_cost(n_centers: int, n_values: float) -> float:
        return 400 + 4 * n_values + n_centers * (n_values + 8) / 8

    @staticmethod
    def get_spare_capacity(n_centers: int, n_rows: int) -> int:
        # Computing axes is expensive, and once they are final a rebuild only copies.
        # Unused capacity takes no physical memory.
        has_final_axes = 3 * n_centers > tuning.MAX_CENTERS_FOR_AXES
        return max(2 * n_centers, min(n_rows, 32 * n_centers) * has_final_axes)

    def is_reusable(self, n_rows: int) -> bool:
        return self.basis.axes_evaluated or not self._amortizes_axes(n_rows)

    def assign_rows(
        self, X: Rows, out: Assignment, params: SearchParameters, queue: LRUQueue | None
    ) -> bool:
        # The bounds of a block must stay in the cache until they are read.
        size = min(2**19 // (len(self) + 1), len(X) if self._is_sequential else 256)
        blocks = split_range(len(X), max(_ROWS_PER_LOAD, size))
        X = as_readonly(X)
        self._backend_without_axes = None

        def prepare_block(block: slice) -> State:
            return self._build_state(X[block], params)

        def insert_block(block: slice, state: State) -> None:
            old_sums = params.old_sums[block.start * self.n_features :]
            block_params = params._replace(old_sums=old_sums)
            self.kernel(X[block], slice_fields(out, block), block_params, state, queue)

        try:
            map_pipelined(prepare_block, blocks, insert_block)
        finally:
            compact_slots(self._index, self._n_indexed // GROUP_SIZE * GROUP_SIZE)
            self._index.n_slots[0] = self._n_indexed = len(self)
        return True

    def query_rows(
        self, X: Rows, out: Assignment, params: SearchParameters, cache: QueryCache
    ) -> bool:
        if cache.n_queries > 1 and cache.basis is not self.basis:
            cache.projections = self._project_in_parallel(X)
            cache.basis = self.basis

        def query_block(block: slice) -> None:
            rows = as_readonly(self.get_block(X, block))
            backend = self._backend_without_axes or self
            projections = None
            if cache.projections and cache.basis is backend.basis:
                projections = slice_fields(cache.projections, block)
            state = backend._build_state(rows, params, projections)
            self.kernel(rows, slice_fields(out, block), params, state, None)
            # Axes that were selected for other rows may prune little for these.
            n_pairs = max(len(rows), 32) * len(self)
            exact_cost = state.n_exact_distances[0] / n_pairs * EXACT_DISTANCE_COST
            if backend.basis.axes is not None and exact_cost > 2:
                self._backend_without_axes = ProjectionBackend(
                    CenterStore(self.sums, self.weights, self.metric),
                    WorkloadEstimate(X, 0, np.inf, 0),
                )

        row_cost = self.estimate_row_cost(len(self), self.basis.n_components)
        blocks = split_into_tasks(X.shape[0], row_cost, 2 * _ROWS_PER_LOAD)
        map_threads(query_block, blocks)
        return True

    def _project_in_parallel(self, X: Rows) -> Projections:
        projections = self.basis.allocate_rows(X.shape[0])

        def project_block(block: slice) -> None:
            rows = self.get_block(X, block)
            self.basis.project_rows(rows, slice_fields(projections, block))

        map_threads(project_block, split_into_tasks(X.shape[0], 10 * self.n_features))
        return projections

    def _build_index(self, workload: WorkloadEstimate) -> None:
        with open_thread_pool(len(self) >= tuning.MIN_CENTERS_FOR_AXES):
            self.basis = basis = self._select_basis(workload)
            projections = basis.allocate_rows(len(self))
            components = basis.project_rows(self.sums, projections, self.weights)
        capacity = len(self._weights)
        self._index = SlotIndex(
            basis.origin,
            basis.allocate_slots(capacity),
            labels=np.arange(round_up_to_lanes(capacity)),
            center_slots=np.arange(capacity),
            n_slots=self._n_centers.copy(),
            max_upper_bound=0.0 if np.isnan(basis.origin).any() else 1e36,
        )
        copy_to_slots(projections, self._index.slots)
        self._backend_without_axes = None
        self._n_indexed = len(self)
        self._point = np.empty(self.n_features, np.float32)
        self._point_projection = basis.allocate_rows(1)
        if components is not None and workload.spare_capacity:
            norm_bounds = get_norm_bound(projections, slice(None))
            # The fields of `Components` that outlast a block of rows.
            self._center_components = (
                pad_with_zeros(components.astype(float), capacity),
                pad_with_zeros(norm_bounds, capacity),
                basis.axes @ np.nan_to_num(basis.origin),
            )

    def _select_basis(self, workload: WorkloadEstimate) -> ProjectionBasis:
        """Return the inherited basis, with new axes if the workload amortizes them."""
        basis: ProjectionBasis | None = self.basis
        if basis is None or workload.spare_capacity:
            axes = basis.axes if basis else None
            origin = self._estimate_masked_origin()
            basis = ProjectionBasis(self.angular, origin, axes, axes is not None)
        # Axes from the few centers at the start of a pass are recomputed.
        is_early = workload.spare_capacity and len(self) <= tuning.MAX_CENTERS_FOR_AXES
        needs_axes = is_early or not basis.axes_evaluated
        if not (needs_axes and self._amortizes_axes(workload.n_rows)):
            return basis
        # Sample from the end: the first rows created centers, so they are not typical.
        stride = workload.first_rows.shape[0] // 64 + 1
        rows = convert_format(workload.first_rows[::-stride], dense=True)
        axes = select_principal_axes(
            basis.center_rows(rows, np.ones(len(rows)))[0],
            basis.center_rows(self.sums, self.weights)[0],
            to_squared_euclidean(min(workload.threshold, 1e100), self.angular),
        )
        return ProjectionBasis(self.angular, basis.origin, axes, axes_evaluated=True)

    def _amortizes_axes(self, n_rows: int) -> bool:
        return (
            len(self) >= tuning.MIN_CENTERS_FOR_AXES
            and n_rows * len(self) >= tuning.AXES_COST * self.n_features**2
        )

    def _estimate_masked_origin(self) -> np.ndarray:
        """Return an origin with NaN in the features that hold a sentinel such as -999.

        With such a value, 16-bit codes would round all other features to zero.
        """
        origin = self.estimate_origin()
        if self.angular or len(self) < GROUP_SIZE:
            return origin
        offsets = np.abs(self.sample_centers() - origin)
        max_offsets = offsets.max(axis=0)
        if max_offsets.max() <= 100 * np.median(max_offsets):
            return origin
        ranges = np.partition(offsets, -3, axis=0)[-3]  # Ignores two outliers.
        is_intermediate = (offsets > 0.01 * ranges) & (offsets < 0.99 * ranges)
        is_two_valued = ~is_intermediate.any(axis=0)
        other_range = np.linalg.norm(ranges[~is_two_valued])
        has_sentinel = is_two_valued & (ranges > 100 * other_range) & (other_range > 0)
        return np.where(has_sentinel & (has_sentinel.mean() < 0.5), np.nan, origin)

    @property
    def _is_sequential(self) -> bool:
        """Whether bounding each row at its insertion is faster than using threads."""
        n_codes = self._n_indexed * (self.basis.n_components + 8)
        return (
            self.n_features < tuning.MIN_FEATURES_FOR_PARALLEL_PROJECTION
            and n_codes <= tuning.MAX_CACHED_CODES
        )

    def _build_state(
        self,
        X: np.ndarray,
        params: SearchParameters,
        projections: Projections | None = None,
    ) -> State:
        """Project X unless `projections` is given; for insertion, also bound X."""
        components = None
        if projections is None:
            projections = self.basis.allocate_rows(len(X))
            row_components = self.basis.project_rows(X, projections)
            if row_components is not None and params.inserts:
                components = Components(row_components, *self._center_components)

        if len(X) <= 1 or (params.inserts and self._is_sequential):
            n_block_slots = 0
        elif params.inserts:  # The last group may gain slots, so it is bounded by row.
            n_block_slots = self._n_indexed // GROUP_SIZE * GROUP_SIZE
        else:
            n_block_slots = self._n_indexed
        n_bound_rows = len(X) if params.inserts else min(len(X), _ROWS_PER_LOAD)
        max_slots = self._n_indexed + len(params.old_sums) // self.n_features
        state = State(
            self._sums,
            self._index,
            components,
            projections,
            *allocate_bounds(n_bound_rows if n_block_slots else 1, max_slots),
            n_block_slots,
            np.empty((4, GROUP_SIZE), np.float32),
            np.zeros(1, np.int64),
            self._point,
            self._point_projection,
            self.basis.n_components,
        )
        if n_block_slots and params.inserts:
            precompute_bounds(state._replace(components=None), params, 0)
        return state
