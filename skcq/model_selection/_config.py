"""The validated settings of one search, and the sweep and bounds that they imply."""

from typing import Literal, NamedTuple

from skcq._distances.metrics import bind_metric_params
from skcq._typing import IntArray, MetricWithParams, RandomStateLike
from skcq.cluster import LeaderClustering, SeededAgglomerative
from skcq.model_selection._graph_sweep import GraphSweep
from skcq.model_selection._inputs import SearchInputs
from skcq.model_selection._leader_sweep import LeaderSweep
from skcq.model_selection._parameter import ParameterValue, SearchParameter
from skcq.model_selection._scoring import RefitLike, Scoring
from skcq.model_selection._sweeps import Sweep
from skcq.model_selection._tree_sweep import TreeSweep
from skcq.model_selection._trials import ClusterBounds

type Split = tuple[IntArray, IntArray]


class SearchConfig(NamedTuple):
    """The validated parameters of a search."""

    parameter: SearchParameter
    thresholds: int | list[ParameterValue]
    min_clusters: int
    max_clusters: int | None
    min_cluster_fraction: float  # Of the total weight.
    scoring: Scoring
    metric: MetricWithParams
    refit: RefitLike
    error_score: float | Literal["raise"]
    n_jobs: int | None
    random_state: RandomStateLike
    sample: IntArray | None  # The indices of the rows to compare on, or None for all.
    splits: list[Split]

    @property
    def has_explicit_values(self) -> bool:
        return isinstance(self.thresholds, list)

    @property
    def uses_consensus(self) -> bool:
        return self.scoring.refit_key == self.scoring.consensus_key

    @property
    def sweep_class(self) -> type[Sweep]:
        """The sweep for the clusterer's exact type: subclasses can override `fit`."""
        clusterer_class = type(self.parameter.clusterer)
        if clusterer_class is SeededAgglomerative and self.parameter.is_cut:
            return TreeSweep
        if self.parameter.is_community_resolution:
            return GraphSweep
        return LeaderSweep if clusterer_class is LeaderClustering else Sweep

    def compute_bounds(self, n_rows: int, *, is_sample: bool) -> ClusterBounds:
        """Return the bounds for candidates that are fitted to `n_rows` rows."""
        # A sample can be too small to contain `min_clusters` clusters.
        low = min(self.min_clusters, max(2, n_rows // 8) if is_sample else n_rows + 1)
        # Single criteria favor partitions into singletons. The consensus does not.
        is_unlimited = self.uses_consensus or 2 * low > n_rows
        default_high = n_rows if is_unlimited else n_rows // 2
        high = min(self.max_clusters or default_high, n_rows)
        is_enforced_by_refit = bool(
            self.max_clusters
            and self.refit
            and not self.has_explicit_values
            and self.sweep_class.can_limit_clusters
        )
        return ClusterBounds(low, max(low, high), is_enforced_by_refit)

    def compute_min_size(self, inputs: SearchInputs) -> float:
        """Return `min_cluster_size` as a weight among the rows of `inputs`."""
        return round(self.min_cluster_fraction * inputs.total_weight, 6)

    def build_sweep(self, inputs: SearchInputs, bounds: ClusterBounds) -> Sweep:
        """Return a sweep over the rows of `inputs`."""
        finest_params = {"n_clusters": bounds.high if self.max_clusters else bounds.low}
        if isinstance(self.thresholds, list) and self.parameter.is_cut:
            select_finest = max if self.parameter.is_count else min
            finest_params = {self.parameter.name: select_finest(self.thresholds)}
        metric, metric_params = self.metric
        return self.sweep_class(
            self.parameter,
            inputs,
            bind_metric_params(metric, inputs.rows, metric_params),
            self.n_jobs,
            finest_params,
            self.compute_min_size(inputs),
        )
