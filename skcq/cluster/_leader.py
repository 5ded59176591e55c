"""Single-pass threshold clustering (`LeaderClustering`)."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import as_counts
from skcq._arrays.rows import Rows, freeze_rows
from skcq._base import BaseClusterer, CentroidMixin
from skcq._distances.metrics import format_zero_norm_error, get_metric_properties
from skcq._leader.clusters import Clusters
from skcq._leader.driver import fit_clusters, stream_blocks, update_clusters
from skcq._leader.migration import migrate_state
from skcq._leader.parameters import (
    LeaderParameters,
    check_parameters,
    convert_threshold,
    format_threshold_warning,
)
from skcq._runtime.errors import warn_caller
from skcq._runtime.tasks import FitTask, fit_method, report_fit
from skcq._typing import Data
from skcq._validation.arrays import check_features, check_rows, check_weights
from skcq._validation.dask import is_dask_array, iter_blocks, rechunk_by_rows
from skcq._validation.parameters import check_bool, check_distance, check_verbose
from skcq._validation.sklearn_private import has_callbacks


class LeaderClustering(CentroidMixin, BaseClusterer):
    """Cluster rows in one pass, by a threshold on their distance to the centroids.

    Rows are processed in order. A row joins the cluster with the nearest centroid if
    that distance is less than `threshold`, and the centroid becomes the mean of the
    cluster's unnormalized rows. Otherwise the row creates a new cluster. The result
    depends on the order of the rows.

    Time is O(n_samples * n_clusters * n_features) in the worst case, and the centroids
    take O(n_clusters * n_features) memory.

    Parameters
    ----------
    threshold : float, default=0.5
        A positive distance. Under cosine that is ``1 - similarity``, at most 2.
        :class:`ThresholdSearchCV` finds one.
    metric : {"cosine", "euclidean", "correlation", "haversine"}, default="cosine"
        An all-zero row is labeled -1 under cosine, and so is a constant row under
        correlation. Haversine takes latitude and longitude in radians.
        ``center="first"`` also allows "jaccard", which compares the sets of nonzero
        columns and labels an all-zero row -1.
    center : {"mean", "first"}, default="mean"
        "first" keeps each center on the row that created it, so that every row is
        within the threshold of its center, and no two centers are.
    max_idle : int, default=None
        Evict a cluster when no row has joined it for this many rows.
    max_clusters : int, default=None
        Evict the least recently joined cluster when there would be more than this.
    n_refinements : int, default=0
        The maximum number of Lloyd iterations after the pass. Each assigns every row
        to its nearest centroid, drops empty clusters and recomputes the centroids. A
        final assignment makes `labels_` equal :meth:`predict`; without refinement they
        can differ, because centroids move during the pass. Must be 0 with
        ``center="first"``, `max_idle` or `max_clusters`.
    reject_distant : bool, default=False
        Whether :meth:`predict` gives -1 to rows at or beyond the threshold.
    verbose : int, default=0
        If positive, show a progress bar for the tasks "pass" and "refinement", which
        callbacks also receive.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last batch, numbered by first appearance. The id
        of an evicted cluster is never reused.
    n_clusters_ : int
        The number of clusters, excluding evicted clusters and the label -1.
    cluster_centers_ : {ndarray, CSR array} of shape (n_clusters, n_features)
        The centroids, sparse if the first batch was. They are read-only. Under
        correlation they are centered.
    cluster_ids_ : ndarray of shape (n_clusters,)
        The label of each row of `cluster_centers_`.
    new_clusters_ : ndarray of shape (n_new,)
        The labels of the clusters that the last batch created.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        The number, or total weight, of each cluster's rows.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The feature names, if X had any.

    Notes
    -----
    Distances within 1e-12 of each other (relative, for Euclidean) are equal, and a tie
    goes to the oldest cluster. The labels are those of a plain float64 loop with this
    rule, whatever the container, the dtype and the number of threads.

    References
    ----------
    Raskutti and Leckie, *An Evaluation of Criteria for Measuring the Quality of
    Clusters*, section 2.

    Examples
    --------
    >>> from skcq import LeaderClustering
    >>> model = LeaderClustering(threshold=2, metric="euclidean")
    >>> model.fit_predict([[0], [10], [1], [11], [20]])
    array([0, 1, 0, 1, 2])
    >>> model.partial_fit([[21], [40]]).labels_
    array([2, 3])
    """

    labels_: np.ndarray
    _clusters: Clusters
    _metric: str
    _first_new_id: int

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        metric: str = "cosine",
        center: str = "mean",
        max_idle: int | None = None,
        max_clusters: int | None = None,
        n_refinements: int = 0,
        reject_distant: bool = False,
        verbose: int = 0,
    ) -> None:
        self.threshold = threshold
        self.metric = metric
        self.center = center
        self.max_idle = max_idle
        self.max_clusters = max_clusters
        self.n_refinements = n_refinements
        self.reject_distant = reject_distant
        self.verbose = verbose

    @fit_method
    def fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Cluster the rows. Warn if the result is one cluster, or only singletons.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows. A Dask array is read block by block, without refinement.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w adjacent copies of the row. A row of weight 0 is
            labeled by :meth:`predict` at the end.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_batch(X, sample_weight, partial=False)

    @fit_method
    def partial_fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Continue the pass with a batch of rows.

        Any split into batches gives the clusters of one :meth:`fit`, and old labels
        keep their meaning. A call that raises or is interrupted leaves the model
        unchanged. Refinement requires all rows, so only the first batch is refined.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The next rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            As in :meth:`fit`.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_batch(X, sample_weight, partial=True)

    def predict(self, X: Data) -> np.ndarray:
        """Label each row by its nearest centroid.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for a Dask array. -1 marks a zero row under cosine, and a
            distant row under `reject_distant`.
        """
        # check_is_fitted takes longer than labeling one row.
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if is_dask_array(X):
            return self._map_dask_blocks(LeaderClustering.predict, X)
        rows = self._checked_for_centroids(X)
        threshold = np.inf
        if check_bool("reject_distant", self.reject_distant):
            threshold = check_distance("threshold", self.threshold)
            threshold = convert_threshold(threshold, self._metric)
        return self._clusters.predict_labels(rows, threshold)

    @property
    def n_clusters_(self) -> int:  # type: ignore[override]
        return len(self._clusters.active.centers)

    @property
    def cluster_centers_(self) -> Rows:
        means = self._clusters.active.centers.means
        return freeze_rows(get_metric_properties(self._metric).unmap_rows(means))

    @property
    def cluster_ids_(self) -> np.ndarray:
        history = self._clusters.get_history()
        return history.ids[history.active_mask]

    @property
    def cluster_sizes_(self) -> np.ndarray:
        history = self._clusters.get_history()
        return freeze_rows(as_counts(history.sizes[history.active_mask]))

    @property
    def new_clusters_(self) -> np.ndarray:
        return np.arange(self._first_new_id, self._clusters.n_created)

    @property
    def _centroid_metric(self) -> str:
        return self._metric

    def _has_centroids(self) -> bool:
        return True  # Under Jaccard the centers are rows.

    def _checked_for_centroids(self, X: Data) -> Rows:
        rows = check_rows(X, self._metric, self, reset=False, sort=False)
        return get_metric_properties(self._metric).map_rows(rows)

    def _fill_distances(self, X: Rows, out: np.ndarray) -> np.ndarray:
        distances = self._clusters.active.centers.distances.fill(X, out)
        return get_metric_properties(self._metric).from_base(distances)

    def _check_parameters(self) -> LeaderParameters:
        check_verbose(self.verbose)
        return check_parameters(
            self.threshold,
            self.metric,
            center=self.center,
            max_idle=self.max_idle,
            max_clusters=self.max_clusters,
            n_refinements=self.n_refinements,
            reject_distant=self.reject_distant,
        )

    def _fit_batch(
        self, X: Data, sample_weight: ArrayLike | None, *, partial: bool
    ) -> Self:
        """Validate a batch, and start a pass with it or, if `partial`, continue one."""
        parameters = self._check_parameters()
        metric = parameters.metric
        clusters = self._clusters if partial and self.__sklearn_is_fitted__() else None
        if clusters and metric != self._metric:
            raise ValueError(
                f"partial_fit requires the fitted metric={self._metric!r}; got "
                f"{metric!r}. Call fit to change the metric."
            )
        is_dask = is_dask_array(X)
        rows = self._check_batch(X, parameters, is_dask, reset=clusters is None)
        n_rows = rows.shape[0]
        weights = check_weights(sample_weight, n_rows, allow_all_zero=partial)
        first_new_id = clusters.n_created if clusters else 0
        # Unobserved tasks would add a third to the time of a one-row batch.
        reports = self.verbose or has_callbacks(self)
        # The rollback is outermost, since the last callback may raise too.
        with (
            clusters.centers.rollback_on_error(n_rows) if clusters else nullcontext(),
            report_fit(self, rows) if reports else nullcontext() as task,
        ):
            if is_dask:
                blocks = (check_rows(block, metric) for block in iter_blocks(rows))
                clusters, labels, rows = stream_blocks(
                    clusters, blocks, weights, parameters, task
                )
                self._store_clusters(clusters, labels, metric, first_new_id)
            elif clusters:
                clusters, labels = update_clusters(
                    clusters, rows, weights, parameters, task
                )
                self._store_clusters(clusters, labels, metric, first_new_id)
            else:
                self._fit_validated(rows, weights, task=task)
        if not partial:
            self._warn_if_degenerate(rows, weights)
        return self

    def _check_batch(
        self, X: Data, parameters: LeaderParameters, is_dask: bool, *, reset: bool
    ) -> Rows:
        """Return validated rows, or a Dask array whose blocks hold whole rows."""
        if not is_dask:
            return check_rows(X, parameters.metric, self, reset=reset, sort=False)
        if parameters.n_refinements and reset:
            raise ValueError(
                "A Dask array is read once, so it requires n_refinements=0; got "
                f"{parameters.n_refinements}. To refine, pass X.compute()."
            )
        rows = rechunk_by_rows(X)
        check_features(self, rows, reset=reset)
        return rows

    def _fit_validated(
        self,
        X: Rows,
        weights: np.ndarray,
        sample_indices: np.ndarray | None = None,
        max_clusters: int | None = None,
        task: FitTask | None = None,
    ) -> Self:
        """Fit to validated rows without a warning. See `fit_clusters`."""
        parameters = self._check_parameters()
        clusters, labels = fit_clusters(
            X, weights, parameters, task, sample_indices, max_clusters
        )
        self.n_features_in_ = X.shape[1]
        self._store_clusters(clusters, labels, parameters.metric, 0)
        return self

    def _store_clusters(
        self, clusters: Clusters, labels: np.ndarray, metric: str, first_new_id: int
    ) -> None:
        self._clusters = clusters
        self._metric = metric
        self._first_new_id = first_new_id
        self.labels_ = labels

    def _warn_if_degenerate(self, X: Rows, weights: np.ndarray) -> None:
        """Warn if there is no cluster, one cluster, or one cluster for each row."""
        n_labeled = np.count_nonzero((self.labels_ >= 0) & (weights > 0))
        n_created = self._clusters.n_created
        if n_labeled == 0:
            warn_caller(format_zero_norm_error(self._metric))
        elif n_labeled > 1 and n_created in (1, n_labeled):
            warn_caller(
                format_threshold_warning(self.threshold, X, self._metric, n_created)
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_clusters")

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_clusters" in state:
            state["_clusters"] = self._clusters.to_stored()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrate_state(state)
        if "_clusters" in state:
            state = state | {"_clusters": Clusters.from_stored(state["_clusters"])}
        super().__setstate__(state)
