"""Community detection on a k-nearest-neighbor graph."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import drop_small_clusters, map_labels
from skcq._arrays.rows import Rows
from skcq._base import BaseClusterer
from skcq._distances.metrics import strip_metric_params
from skcq._graph.communities import Communities
from skcq._graph.construction import (
    Nodes,
    build_graph,
    build_nodes,
    renumber_by_first_row,
)
from skcq._graph.migration import migrate_reference_set
from skcq._graph.reference import (
    ReferenceSet,
    build_reference_set,
    compact_labels,
    query_reference_set,
    reference_all_nodes,
)
from skcq._runtime.progress import ProgressCallback, ignore_progress
from skcq._runtime.tasks import fit_method, report_fit
from skcq._typing import Data, MetricLike, RandomStateLike
from skcq._validation.arrays import check_rows, check_weights, resolve_metric
from skcq._validation.dask import check_not_dask, is_dask_array
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import (
    check_count,
    check_generator,
    check_min_size,
    check_verbose,
    is_auto,
    is_positive,
)


class CommunityClustering(BaseClusterer):
    """Cluster by modularity optimization on the k-nearest-neighbor graph.

    Clusters may have any shape, and each is connected in the graph. Equal rows form one
    weighted node, and the result does not depend on the order of the rows.

    Neighbors are exact up to 5,000 distinct rows. Above that they are approximate, and
    time is about linear in the number of rows; the user guide lists the metrics for
    which it is quadratic. The model stores the distinct rows or, above 20 million
    values, a sample of them and a hash of each.

    Parameters
    ----------
    resolution : float, default=1.0
        Two groups stay separate if the edge weight between them is below `resolution`
        times its expectation in a random graph with the same degrees. Higher values
        give more clusters. :class:`ThresholdSearchCV` selects a value.
    n_neighbors : "auto" or int, default="auto"
        The number of neighbors of each row. "auto" is ``1.3 * sqrt(n_distinct_rows)``,
        at most 22; for texts it is ``3 * sqrt(n_distinct_rows)``, at most 100, and
        falls to 45 in large corpora. Smaller clusters are seldom found.
    metric : str or callable, default="auto"
        Any scikit-learn metric, or "precomputed". "auto" is cosine for unit rows, word
        counts and embeddings, and otherwise Euclidean.
    min_cluster_size : int or float, default=1
        Smaller communities are labeled -1. A float is a fraction of the rows.
    random_state : int, RandomState instance or None, default=0
        Seeds the order in which nodes are visited, and the approximate neighbor index.
    verbose : int, default=0
        If positive, show a progress bar for each task.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first appearance. Under cosine, an all-zero
        row is labeled -1.
    n_clusters_ : int
        The number of clusters, excluding -1.
    metric_ : str or callable
        The resolved metric.
    n_neighbors_ : int
        The resolved number of neighbors.
    n_features_in_ : int
        The number of features seen during :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The feature names seen during :meth:`fit`, if X had any.

    References
    ----------
    Blondel, Guillaume, Lambiotte and Lefebvre, *Fast unfolding of communities in large
    networks*. Traag, Waltman and van Eck, *From Louvain to Leiden: guaranteeing
    well-connected communities*.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skcq import CommunityClustering
    >>> X, _ = make_moons(400, noise=0.04, random_state=0)
    >>> CommunityClustering(resolution=0.01).fit(X).n_clusters_
    2
    """

    labels_: np.ndarray
    n_clusters_: int
    metric_: MetricLike
    n_neighbors_: int
    n_features_in_: int
    _reference: ReferenceSet
    _node_labels: np.ndarray

    def __init__(
        self,
        resolution: float = 1.0,
        *,
        n_neighbors: str | int = "auto",
        metric: MetricLike = "auto",
        min_cluster_size: int | float = 1,
        random_state: RandomStateLike = 0,
        verbose: int = 0,
    ) -> None:
        self.resolution = resolution
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.min_cluster_size = min_cluster_size
        self.random_state = random_state
        self.verbose = verbose

    @fit_method
    def fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Build the neighbor graph, and find its communities.

        Callbacks receive the tasks "neighbors" and "communities".

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row. A row of weight 0 is labeled by
            :meth:`predict`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_resolution()
        check_verbose(self.verbose)
        check_not_dask(X, "AutoClustering fits a sample, and labels the rest lazily.")
        rows = check_rows(X, check_metric(self.metric, auto=True), self)
        weights = check_weights(sample_weight, rows.shape[0])
        with report_fit(self, X, max_subtasks=2) as task:
            with task.run_subtask("neighbors", len(weights), "row") as subtask:
                nodes = self._build_nodes(rows, weights, subtask.advance, copy=False)
            with task.run_subtask("communities"):
                communities = Communities(build_graph(nodes))
                self._fit_graph(rows, nodes, communities, shares_index=False)
        return self

    def predict(self, X: Data) -> np.ndarray:
        """Label each row by a weighted vote of its nearest training rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows. The training rows get `labels_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for a Dask array. -1 marks a row with no neighbor in any
            cluster, such as a text without a known word.
        """
        check_is_fitted(self)
        if is_dask_array(X):
            return self._map_dask_blocks(CommunityClustering.predict, X)
        return self._predict_rows(check_rows(X, self.metric_, self, reset=False))

    def _check_resolution(self) -> float:
        if not is_positive(self.resolution) or self.resolution == np.inf:
            raise ValueError(
                f"resolution must be a positive finite number; got {self.resolution!r}."
            )
        return float(self.resolution)

    def _build_nodes(
        self,
        X: Rows,
        weights: np.ndarray,
        advance: ProgressCallback = ignore_progress,
        *,
        copy: bool = True,
    ) -> Nodes:
        """Validate the parameters of the graph, and find the neighbors of X."""
        n_neighbors = None
        if not is_auto(self.n_neighbors):
            n_neighbors = check_count("n_neighbors", self.n_neighbors)
        metric = resolve_metric(check_metric(self.metric, auto=True), X)
        rng = check_generator(self.random_state)
        check_min_size(self.min_cluster_size, 1)
        return build_nodes(X, weights, metric, n_neighbors, rng, advance, copy=copy)

    def _fit_graph(
        self,
        X: Rows,
        nodes: Nodes,
        communities: Communities,
        *,
        shares_index: bool = True,
    ) -> Self:
        """Fit to validated rows whose graph is already built.

        With `shares_index`, the model predicts from the neighbor index of `nodes`, so
        that the fits to one graph do not build a reference set each.
        """
        labels = communities.compute_refined_labels(self._check_resolution())
        min_size = check_min_size(self.min_cluster_size, nodes.weights.sum())
        labels = drop_small_clusters(labels, nodes.weights, min_size)
        labels = renumber_by_first_row(labels, nodes)
        self._node_labels = compact_labels(labels)
        self._reference = (
            reference_all_nodes(nodes)
            if shares_index
            else build_reference_set(X, nodes, labels)
        )
        self.metric_ = strip_metric_params(nodes.neighbor_index["metric"])
        self.n_neighbors_ = nodes.neighbors.indices.shape[1]
        self.n_clusters_ = int(self._node_labels.max()) + 1
        self.n_features_in_ = X.shape[1]
        self.labels_ = map_labels(labels, nodes.node_of_row)
        if len(indices := nodes.zero_weight_rows):
            self.labels_[indices] = self._predict_rows(X[indices])
        return self

    def _predict_rows(self, X: Rows) -> np.ndarray:
        votes = query_reference_set(self._reference, X)
        return votes.count_votes(self._node_labels.astype(np.int64))[0]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_space" in state:  # Release 0.2.
            state = migrate_reference_set(state, state["n_neighbors_"])
        super().__setstate__(state)
