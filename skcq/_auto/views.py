"""Views: the geometries of the prepared data in which candidates are generated."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skcq._arrays.rows import Rows, compute_squared_norms, get_stored_values
from skcq._auto.problem import Problem
from skcq._distances.metrics import has_nonzero_norm, select_samples
from skcq._distances.pairwise import compute_distance_matrix
from skcq._graph.communities import Communities
from skcq._graph.construction import Nodes, build_graph, build_nodes, is_term_matrix
from skcq._hierarchy.exact import build_exact_tree
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._structure.columns import ColumnStatistics, compute_column_statistics
from skcq._structure.local_axes import compute_local_axes
from skcq._typing import Metric
from skcq._validation.arrays import check_rows

# Two scalings whose factors differ by less than this ratio give the same view.
_MIN_SCALE_RATIO = 1.6
# Wider tables are not searched for relevant columns.
_MAX_SELECTED_COLUMNS = 300
_MAX_WHITENED_COMPONENTS = 8
_MAX_LOCAL_COMPONENTS = 40
_N_LATENT_TOPICS = 40
_MAX_COORDINATE = 1e30  # Within the range of float32.
# A variable with more continuous columns is a text or a vector.
_MAX_SCALAR_WIDTH = 4
_MAX_MEASURED_NODES = 512
# Fewer distinct rows are too few to learn a geometry from.
_MIN_NODES = 20


class Geometry(NamedTuple):
    """A fitted transformer of the prepared rows or None, and a metric on its output."""

    name: str
    transformer: BaseEstimator | None
    metric: Metric

    def transform_rows(self, X: Rows) -> Rows:
        if self.transformer is None:
            return X
        with config_context(transform_output="default"):
            rows = self.transformer.transform(X)
        if isinstance(rows, np.ndarray):
            # Removes the rounding errors of BLAS, which depend on the batch, so that a
            # training row equals its node again in `predict`.
            rows = rows.clip(-_MAX_COORDINATE, _MAX_COORDINATE).astype(np.float32)
        return check_rows(rows, self.metric)


@dataclass
class View:
    """The rows of a problem in one geometry, and what the generators share."""

    geometry: Geometry
    problem: Problem
    advance: ProgressCallback = ignore_progress

    @property
    def metric(self) -> Metric:
        return self.geometry.metric

    @property
    def is_primary(self) -> bool:
        """Whether all generators run, and finely. Other views get a cheaper search."""
        name = self.geometry.name
        return name == "prepared" or (name == "original_units" and self.X.shape[1] <= 3)

    @property
    def has_coordinates(self) -> bool:
        """Whether the rows are dense vectors, for which means are good prototypes."""
        return (
            self.metric in ("euclidean", "cosine")
            and isinstance(self.X, np.ndarray)
            and not is_term_matrix(self.node_rows, self.metric)
        )

    @cached_property
    def X(self) -> Rows:
        return self.geometry.transform_rows(self.problem.X)

    @cached_property
    def nodes(self) -> Nodes:
        rng = np.random.default_rng(self.problem.seed)
        weights = self.problem.weights
        return build_nodes(
            self.X, weights, self.metric, None, rng, self.advance, copy=False
        )

    @property
    def n_nodes(self) -> int:
        return len(self.nodes.weights)

    @cached_property
    def node_rows(self) -> Rows:
        return select_samples(self.X, self.nodes.first_rows, self.metric)

    @cached_property
    def distances(self) -> np.ndarray:
        """The matrix of the distances between the nodes."""
        return compute_distance_matrix(
            self.node_rows, np.arange(self.n_nodes), self.metric
        )

    @cached_property
    def sample_distances(self) -> np.ndarray:
        """The distances between the first nodes, which are a random sample."""
        nodes = np.arange(min(self.n_nodes, _MAX_MEASURED_NODES))
        return compute_distance_matrix(self.node_rows, nodes, self.metric)

    @cached_property
    def communities(self) -> Communities:
        return Communities(build_graph(self.nodes), step=1 if self.is_primary else 2)

    @cached_property
    def ward_tree(self) -> np.ndarray:
        return build_exact_tree(
            self.node_rows, self.nodes.weights, "ward", str(self.metric)
        )


@dataclass
class Table:
    """The distinct rows of a problem, from which the geometries are learned."""

    problem: Problem
    X: Rows
    node_weights: np.ndarray

    @property
    def has_columns(self) -> bool:
        """Whether single columns have a meaning, unlike terms or coordinates."""
        return self.problem.metric == "euclidean" and isinstance(self.X, np.ndarray)

    @property
    def is_rescalable(self) -> bool:
        return self.has_columns and self.problem.variables is not None

    @cached_property
    def precise_rows(self) -> Rows:
        """X in float64. A projection in float32 would make equal rows differ."""
        return self.X.astype(np.float64, copy=False)

    @cached_property
    def variables(self) -> np.ndarray:
        variables = self.problem.variables
        return np.arange(self.X.shape[1]) if variables is None else variables

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """The statistics of the columns, over rows drawn in proportion to weight."""
        return compute_column_statistics(self.weighted_sample, self.variables)

    @cached_property
    def weighted_sample(self) -> Rows:
        """The rows, repeated in proportion to their weights by systematic sampling."""
        totals = self.node_weights.cumsum()
        size = int(min(max(round(totals[-1]), len(totals)), max(len(totals), 1000)))
        nodes = totals.searchsorted((np.arange(size) + 0.5) * totals[-1] / size)
        return select_samples(self.X, nodes, self.problem.metric)


def _differ_in_scale(scales: np.ndarray) -> bool:
    low, high = np.quantile(scales[scales > 0], [0.05, 0.95], method="nearest")
    return bool(high > _MIN_SCALE_RATIO * low)


def _scale_columns(table: Table, scales: np.ndarray) -> BaseEstimator:
    """Return a fitted transformer that centers and scales; a scale of 0 drops."""
    columns = np.flatnonzero(scales)
    selector = FunctionTransformer(np.take, kw_args={"indices": columns, "axis": 1})
    # The standard deviations of these two rows are the inverse scales.
    center = np.median(table.X[:, columns], axis=0)
    scaler = StandardScaler().fit(center + np.outer([-1, 1], 1 / scales[columns]))
    return FrozenEstimator(make_pipeline(selector, scaler))


type Proposal = tuple[BaseEstimator | None, Metric] | None


def _propose_other_metric(table: Table) -> Proposal:
    problem = table.problem
    if not problem.is_metric_open or table.X.shape[1] < 10:
        return None
    if problem.metric == "euclidean":
        return None, "cosine"
    squares = compute_squared_norms(table.X)
    is_dense = not is_term_matrix(table.X, problem.metric)
    return (
        (None, "euclidean")
        if is_dense and np.ptp(squares) > 0.05 * squares.max()
        else None
    )


def _propose_standardized(table: Table) -> Proposal:
    if not table.is_rescalable or len(np.unique(table.variables)) < table.X.shape[1]:
        return None
    differs = _differ_in_scale(table.X.std(axis=0))
    return (StandardScaler(), "euclidean") if differs else None


def _propose_original_units(table: Table) -> Proposal:
    scales = table.problem.unit_scales
    if not table.is_rescalable or scales is None:
        return None
    if not _differ_in_scale(scales):
        return None
    return _scale_columns(table, scales / scales.max()), "euclidean"


def _propose_whitened(table: Table) -> Proposal:
    n_rows, n_features = table.X.shape
    if not table.is_rescalable or n_features < 2 or n_rows < 40:
        return None
    pca = PCA(
        min(n_features, _MAX_WHITENED_COMPONENTS), random_state=table.problem.seed
    )
    variances = pca.fit(table.precise_rows).explained_variance_
    variances = variances[variances > 1e-4 * variances[0]]
    if len(variances) == n_features and variances[0] < 4 * variances[-1]:
        return None
    pca.set_params(n_components=len(variances), whiten=True)
    return FrozenEstimator(pca.fit(table.precise_rows)), "euclidean"


def _propose_locally_whitened(table: Table) -> Proposal:
    """Whiten the differences between neighbors, which mostly share a cluster.

    This shrinks the directions in which each cluster is long, and keeps the others. A
    discrete column is equal among neighbors, and would dominate.
    """
    n_rows, n_features = table.X.shape
    if not table.is_rescalable or n_features < 2 or n_rows < 40:
        return None
    if table.statistics.is_discrete.any():
        return None
    pca = PCA(
        min(n_features, n_rows // 6, _MAX_LOCAL_COMPONENTS),
        random_state=table.problem.seed,
    )
    pca.fit(table.precise_rows)
    X = np.asarray(pca.transform(table.X[:_MAX_MEASURED_NODES]))
    axes = compute_local_axes(X)
    if not _differ_in_scale(np.linalg.norm(axes, axis=0)):
        return None
    projection = FunctionTransformer(np.dot, kw_args={"b": axes})
    return FrozenEstimator(make_pipeline(pca, projection.fit(X))), "euclidean"


def _propose_columns(table: Table, is_selected: np.ndarray) -> Proposal:
    """Select columns, and divide the multimodal ones by the width of their modes."""
    statistics = table.statistics
    deviations = table.weighted_sample.std(axis=0)
    # The median density of a Gaussian is 1 / 3.15 per standard deviation.
    spreads = np.where(statistics.is_multimodal, statistics.widths / 3.15, deviations)
    scales = is_selected * deviations / np.maximum(spreads, 0.1 * deviations + 1e-300)
    scales /= np.where(statistics.is_discrete | (deviations == 0), 1, deviations)
    if not scales.any() or (
        scales[deviations > 0].all() and not _differ_in_scale(scales)
    ):
        return None
    return _scale_columns(table, scales), "euclidean"


def _can_select_columns(table: Table) -> bool:
    return table.is_rescalable and 1 < table.X.shape[1] <= _MAX_SELECTED_COLUMNS


def _propose_relevant(table: Table) -> Proposal:
    if not _can_select_columns(table):
        return None
    statistics = table.statistics
    is_relevant = statistics.is_multimodal | statistics.is_dependent
    return _propose_columns(
        table, np.isin(table.variables, table.variables[is_relevant])
    )


def _propose_continuous(table: Table) -> Proposal:
    if not _can_select_columns(table) or not table.statistics.is_discrete.any():
        return None
    is_continuous = ~table.statistics.is_discrete
    return (
        _propose_columns(table, is_continuous) if is_continuous.mean() > 0.3 else None
    )


def _propose_without_embeddings(table: Table) -> Proposal:
    """Drop the texts and vectors, which outweigh the other columns of a table."""
    if (
        not table.is_rescalable
        or np.bincount(table.variables).max() <= _MAX_SCALAR_WIDTH
    ):
        return None
    widths = np.bincount(table.variables, ~table.statistics.is_discrete)
    is_scalar = widths[table.variables] <= _MAX_SCALAR_WIDTH
    return _propose_columns(table, is_scalar) if not is_scalar.all() else None


def _propose_idf(table: Table) -> Proposal:
    values = get_stored_values(table.X)
    is_counts = values.min() >= 0 and (values == values.round()).all()
    if not (_has_terms(table) and is_counts):
        return None
    return TfidfTransformer(sublinear_tf=True), "cosine"


def _propose_latent_topics(table: Table) -> Proposal:
    n_components = min(_N_LATENT_TOPICS, min(table.X.shape) // 6)
    if not _has_terms(table) or n_components < 2:
        return None
    return TruncatedSVD(
        n_components, n_iter=3, random_state=table.problem.seed
    ), "cosine"


def _has_terms(table: Table) -> bool:
    problem = table.problem
    return (
        problem.variables is not None
        and problem.metric == "cosine"
        and is_term_matrix(table.X, "cosine")
    )


VIEWS: dict[str, Callable[[Table], Proposal]] = {
    "other_metric": _propose_other_metric,
    "standardized": _propose_standardized,
    "original_units": _propose_original_units,
    "whitened": _propose_whitened,
    "locally_whitened": _propose_locally_whitened,
    "relevant_columns": _propose_relevant,
    "continuous_columns": _propose_continuous,
    "without_embeddings": _propose_without_embeddings,
    "idf": _propose_idf,
    "latent_topics": _propose_latent_topics,
}


def generate_views(base: View, table: Table) -> Iterator[View]:
    """Yield `base`, and every other view that suits the data and differs from it."""
    yield base
    if base.n_nodes < _MIN_NODES:
        return
    for name, propose in VIEWS.items():
        if (proposal := propose(table)) is None:
            continue
        transformer, metric = proposal
        if transformer is not None and not isinstance(transformer, FrozenEstimator):
            transformer = FrozenEstimator(transformer.fit(table.X))
        view = View(Geometry(name, transformer, metric), base.problem)
        if has_nonzero_norm(view.X, metric)[base.nodes.first_rows].all():
            yield view
