"""Hierarchical clustering of seeds."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import as_counts, map_labels
from skcq._arrays.rows import Rows, freeze_rows
from skcq._base import BaseClusterer, CentroidMixin
from skcq._distances.metrics import (
    format_zero_norm_error,
    get_canonical_metric,
    get_metric_properties,
    strip_metric_params,
)
from skcq._distances.moments import compute_group_means
from skcq._hierarchy.budget import SEEDS_PER_CLUSTER, check_n_seeds
from skcq._hierarchy.construction import (
    SeededTree,
    TreeParameters,
    build_tree,
    build_tree_from_blocks,
)
from skcq._hierarchy.linkage import get_linkage_metric
from skcq._hierarchy.linkage.chains import LINKAGE_CODES
from skcq._hierarchy.migration import migrate_tree_state
from skcq._hierarchy.routing import find_seed_labels, get_base_metric, route_rows
from skcq._hierarchy.seeding import IndexCache
from skcq._hierarchy.tree import count_clusters_at, count_subtrees, label_subtrees
from skcq._runtime.errors import warn_caller
from skcq._runtime.tasks import fit_method, report_fit
from skcq._typing import Data, Metric, MetricLike, RandomStateLike
from skcq._validation.arrays import check_features, check_rows
from skcq._validation.dask import (
    check_not_dask,
    is_dask_array,
    map_row_blocks,
    rechunk_by_rows,
    remap_lazy_labels,
)
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import (
    check_count,
    check_distance,
    check_min_size,
    check_option,
    check_random_state_value,
    check_verbose,
)


class SeededAgglomerative(CentroidMixin, BaseClusterer):
    """Hierarchical clustering that scales to millions of rows and labels new ones.

    Rows are grouped into seeds, the seeds are linked into a tree, and the tree is cut.
    On small data each row is its own seed and, ties aside, the tree is SciPy's.

    Time is linear in the rows and quadratic in the seeds. Ward's and average cosine
    linkage of dense rows work on cluster means. The others cache 2,800 rows of the
    distance matrix (22 kB per seed), or an eighth of it if that is more; single linkage
    never more than those rows.

    Parameters
    ----------
    n_clusters : int or None, default=2
        The number of clusters. It must be None if `distance_threshold` is given.
    distance_threshold : float, default=None
        Merges at or above this height are not applied.
    linkage : {"average", "complete", "single", "ward"}, default="average"
        The distance between clusters. Ward's needs the Euclidean or the cosine metric,
        which it treats as the Euclidean distance between normalized rows.
    metric : str or callable, default="euclidean"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
        There are seeds and centroids under "euclidean", "cosine", "manhattan",
        "chebyshev", "correlation" and "haversine"; other trees are exact. Under cosine
        an all-zero row is labeled -1.
    min_cluster_size : int or float, default=1
        Smaller clusters are labeled -1, and do not count towards `n_clusters`. A float
        is a fraction of the rows.
    n_seeds : "auto", int or float, default="auto"
        The number of seeds, or their fraction of the rows. "auto" is exact up to 10,000
        rows; up to 50,000 for Ward's and average cosine linkage, or fewer beyond 384
        features; and always for single linkage and for metrics without seeds. Above
        that it takes 4,096 seeds, or as many as the cut needs. The limit is 200,000
        seeds for single linkage and for linkage by means, and otherwise 50,000.
    seeder : clusterer, default=None
        None is the built-in multi-level k-means. Any clusterer with ``predict`` may
        replace it, also at the end of a pipeline. A clone gets `n_seeds` as
        ``n_clusters``, the `random_state` if it has none, and unit rows under cosine.
        A :class:`~sklearn.frozen.FrozenEstimator` is used as it is.
    seed_summary : {"moments", "centers"}, default="moments"
        Link seeds by weight, mean, variance and radius, or by their centers alone, as
        in the paper.
    random_state : int, RandomState instance or None, default=0
        Controls the seeder. An exact tree does not use it.
    verbose : int, default=0
        If positive, show a progress bar for each of the tasks "seeding" and "linking",
        which are also reported to callbacks.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first appearance. Lazy for a Dask array.
    n_clusters_ : int
        The number of clusters, which never includes -1.
    cluster_centers_ : {ndarray, CSR array} of shape (n_clusters, n_features)
        The mean of each cluster's rows, read-only, where there are centroids. Rows are
        first centered under correlation, and normalized for Ward's under cosine.
    n_seeds_ : int
        The number of seeds, none of them empty.
    seed_centers_ : {ndarray, CSR array} of shape (n_seeds, n_features)
        The mean of each seed's rows, likewise. There is none under "precomputed".
    seed_sizes_ : ndarray of shape (n_seeds,)
        The number, or total weight, of each seed's rows.
    seed_labels_ : ndarray of shape (n_samples,)
        The seed of each row. Lazy for a Dask array.
    children_ : ndarray of shape (n_seeds - 1, 2)
        The two nodes that each merge joins. Merge i makes the node ``n_seeds_ + i``.
    distances_ : ndarray of shape (n_seeds - 1,)
        The height of each merge.
    linkage_matrix_ : ndarray of shape (n_seeds - 1, 4)
        The tree in SciPy's format. Its last column counts seeds, not rows.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X had any.

    References
    ----------
    Embrechts, Linton and Gatti, *Hybrid Hierarchical Clustering: Cluster Assessment via
    Cluster Validation Indices*, section 3. The method as published is
    ``SeededAgglomerative(n_seeds=0.25, seeder=KMeans(n_init=100),
    seed_summary="centers")``.

    Examples
    --------
    >>> from skcq import SeededAgglomerative
    >>> model = SeededAgglomerative(n_clusters=2).fit([[0], [1], [5], [7], [20]])
    >>> model.labels_
    array([0, 0, 0, 0, 1])
    >>> model.cut(distance_threshold=3)
    array([0, 0, 1, 1, 2])
    >>> model.predict([[18]])
    array([1])
    """

    seed_labels_: Any  # A NumPy array, or a Dask array, which is untyped.
    # Built on first use, and not pickled.
    _index_cache: IndexCache
    _center_cache: dict[str, Rows]

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        distance_threshold: float | None = None,
        linkage: str = "average",
        metric: MetricLike = "euclidean",
        min_cluster_size: int | float = 1,
        n_seeds: str | int | float = "auto",
        seeder: BaseEstimator | None = None,
        seed_summary: str = "moments",
        random_state: RandomStateLike = 0,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.linkage = linkage
        self.metric = metric
        self.min_cluster_size = min_cluster_size
        self.n_seeds = n_seeds
        self.seeder = seeder
        self.seed_summary = seed_summary
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Data, y: object = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Build the tree and cut it.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The training data. For a Dask array the seeder is fitted to a sample, and
            the workers compute the moments of the seeds.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row. A row of weight 0 affects no seed,
            and is labeled as by :meth:`predict`.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_tree(X, sample_weight, warn=True)

    @fit_method
    def _fit_tree(
        self, X: Data, sample_weight: ArrayLike | None = None, *, warn: bool = False
    ) -> Self:
        """Fit, and if `warn` check the cut. A search chooses its cut afterwards."""
        parameters = self._check_parameters()
        metric = parameters.input_metric
        with report_fit(self, X, max_subtasks=2) as task:
            if is_dask_array(X):
                if not get_metric_properties(metric).has_means:
                    check_not_dask(X, f"metric={self.metric!r} has no seeds.")
                blocks = rechunk_by_rows(X)
                check_features(self, blocks, reset=True)
                tree, self.seed_labels_ = build_tree_from_blocks(
                    parameters, blocks, sample_weight, task
                )
            else:
                tree, self.seed_labels_ = build_tree(
                    parameters, check_rows(X, metric, self), sample_weight, task
                )
            self._store_tree(tree)
            self._apply_cut()
            if warn:
                self._warn_about_cut(self.n_clusters, self.distance_threshold)
        return self

    def predict(
        self,
        X: Data,
        n_clusters: int | None = None,
        distance_threshold: float | None = None,
    ) -> np.ndarray:
        """Give each row the label of its seed.

        Rows are assigned to seeds as in :meth:`fit`: by the seeder, or in an exact tree
        by the nearest training row. So the training rows get `labels_`, unless the cut
        separates identical rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask array} of shape (n_samples, n_features)
            The rows, or under "precomputed" their distances to the training rows.
        n_clusters, distance_threshold
            Another cut, as in :meth:`cut`. The default is the fitted cut.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for a Dask array. -1 marks a zero row under cosine, and a
            row of a cluster below `min_cluster_size`.
        """
        check_is_fitted(self)
        routing = self._routing
        seed_clusters = self._seed_clusters
        if n_clusters is not None or distance_threshold is not None:
            seed_clusters = self._check_and_cut(n_clusters, distance_threshold)
        if is_dask_array(X):
            check_features(self, X, reset=False)
            seed_labels = map_row_blocks(X, find_seed_labels, routing)
            return remap_lazy_labels(seed_clusters, seed_labels)
        rows = check_rows(X, routing["input_metric"], self, reset=False)
        leaf_ids = route_rows(routing, rows, self._index_cache)
        return map_labels(seed_clusters, map_labels(routing["leaf_to_seed"], leaf_ids))

    def cut(
        self, n_clusters: int | None = None, distance_threshold: float | None = None
    ) -> np.ndarray:
        """Label the training rows by another cut, without changing the model.

        It warns when the cut is finer than the seeds resolve.

        Parameters
        ----------
        n_clusters : int, default=None
            The number of clusters.
        distance_threshold : float, default=None
            Alternatively, the height at or above which merges are not applied.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, numbered by first appearance.
        """
        check_is_fitted(self)
        seed_clusters = self._check_and_cut(n_clusters, distance_threshold)
        return remap_lazy_labels(seed_clusters, self.seed_labels_)

    @property
    def seed_centers_(self) -> Rows:
        if self._seed_means is None:
            raise AttributeError("There are no centers under metric='precomputed'.")
        return self._unmap_means(self._seed_means)

    @property
    def cluster_centers_(self) -> Rows:
        if self._has_centroids() and not self._center_cache:
            weights = self.seed_sizes_.astype(np.float64)
            means = compute_group_means(
                self._seed_means, self._seed_clusters, self.n_clusters_, weights
            )
            self._center_cache["centers"] = self._unmap_means(means)
        return self._center_cache["centers"]

    def _unmap_means(self, means: Rows) -> Rows:
        properties = get_metric_properties(self._routing["input_metric"])
        return freeze_rows(properties.unmap_rows(means))

    @property
    def _centroid_metric(self) -> Metric:
        if not hasattr(self, "_routing"):
            return get_canonical_metric(self.metric)
        metric = strip_metric_params(self._routing["input_metric"])
        return "cosine" if metric == "chord" else metric

    def _check_parameters(self) -> TreeParameters:
        _check_cut(self.n_clusters, self.distance_threshold)
        metric = check_metric(self.metric)
        linkage = check_option("linkage", self.linkage, LINKAGE_CODES)
        if linkage == "ward" and metric not in ("euclidean", "cosine"):
            raise ValueError(
                "linkage='ward' needs metric='euclidean' or 'cosine'; got "
                f"{self.metric!r}. Choose linkage='average'."
            )
        check_min_size(self.min_cluster_size, 1)
        check_n_seeds(self.n_seeds)
        check_option("seed_summary", self.seed_summary, ("moments", "centers"))
        check_random_state_value(self.random_state)
        check_verbose(self.verbose)
        methods = "fit", "predict", "get_params"
        is_clusterer = all(hasattr(self.seeder, method) for method in methods)
        if self.seeder is not None and not is_clusterer:
            raise ValueError(
                "seeder must be None, or a clusterer with a predict method, such as "
                f"KMeans(); got {self.seeder!r}."
            )
        return TreeParameters(
            n_clusters=self.n_clusters,
            threshold=self.distance_threshold,
            linkage=linkage,
            input_metric=get_linkage_metric(linkage, metric),
            n_seeds=self.n_seeds,
            seeder=self.seeder,
            use_moments=self.seed_summary == "moments",
            random_state=self.random_state,
        )

    def _store_tree(self, tree: SeededTree) -> None:
        self._routing = tree.routing
        self._index_cache = {}
        self._max_seed_radius = tree.max_seed_radius
        self._max_seed_height = tree.max_seed_height
        self._seed_means = tree.seed_means
        self.n_seeds_ = len(tree.seed_weights)
        self.seed_sizes_ = as_counts(tree.seed_weights)
        self.linkage_matrix_ = tree.matrix
        self.children_ = tree.matrix[:, :2].astype(np.int64)
        self.distances_ = tree.matrix[:, 2].copy()

    def _apply_cut(self) -> None:
        """Label the seeds and the rows by the cut in the parameters."""
        self._seed_clusters = self._cut_seeds(self.n_clusters, self.distance_threshold)
        self._center_cache = {}
        self.n_clusters_ = int(self._seed_clusters.max(initial=-1)) + 1
        self.labels_ = remap_lazy_labels(self._seed_clusters, self.seed_labels_)

    def _copy_with_cut(
        self, n_clusters: int | None = None, distance_threshold: float | None = None
    ) -> Self:
        """Return a fitted model that shares this tree and has another cut."""
        _check_cut(n_clusters, distance_threshold)
        model = copy.copy(self)
        model.n_clusters = n_clusters
        model.distance_threshold = distance_threshold
        model._apply_cut()
        return model

    @property
    def _min_size(self) -> float:
        return check_min_size(self.min_cluster_size, self.seed_sizes_.sum())

    def _count_subtrees(self, n_clusters: int | None, threshold: float | None) -> int:
        """Return the number of subtrees in a cut, including the too small ones."""
        matrix = self.linkage_matrix_
        if threshold is not None:
            is_cosine = get_base_metric(self._routing) == "cosine"
            return count_clusters_at(matrix, threshold, is_cosine)
        return count_subtrees(matrix, self.seed_sizes_, n_clusters or 1, self._min_size)

    def _cut_seeds(self, n_clusters: int | None, threshold: float | None) -> np.ndarray:
        n_subtrees = self._count_subtrees(n_clusters, threshold)
        return label_subtrees(
            self.linkage_matrix_, self.seed_sizes_, n_subtrees, self._min_size
        )

    def _check_and_cut(
        self, n_clusters: int | None, threshold: float | None
    ) -> np.ndarray:
        _check_cut(n_clusters, threshold)
        self._warn_about_cut(n_clusters, threshold)
        return self._cut_seeds(n_clusters, threshold)

    def _warn_about_cut(self, n_clusters: int | None, threshold: float | None) -> None:
        if message := self._diagnose_cut(n_clusters, threshold):
            warn_caller(message)

    def _diagnose_cut(
        self, n_clusters: int | None, threshold: float | None
    ) -> str | None:
        """Return a warning if a cut is impossible, or may depend on the seeds."""
        if not self.n_seeds_:
            return format_zero_norm_error(self.metric)
        if n_clusters is None:
            cut = f"distance_threshold={threshold!r}"
            is_too_fine = threshold is not None and threshold <= self._max_seed_height
        elif n_clusters > self.n_seeds_:
            return (
                f"n_clusters={n_clusters} is more than the {self.n_seeds_} seeds, so "
                "each seed is a cluster. More seeds need a larger n_seeds, and enough "
                "distinct rows."
            )
        elif (
            self._min_size
            and (count := self._cut_seeds(n_clusters, None).max() + 1) < n_clusters
        ):
            return (
                f"No cut has n_clusters={n_clusters} clusters of min_cluster_size="
                f"{self.min_cluster_size!r}; the maximum is {count}. Lower one of them."
            )
        else:
            cut = f"n_clusters={n_clusters}"
            is_too_fine = self._has_auto_seeds() and self._is_too_fine(n_clusters)
        if not is_too_fine:
            return None
        return (
            f"The cut at {cut} is finer than the {self.n_seeds_} seeds resolve: rows "
            "of one seed may belong to different clusters. Fit again with this cut and "
            "n_seeds='auto' on in-memory data, or with a larger n_seeds."
        )

    def _is_too_fine(self, n_clusters: int) -> bool:
        """Return whether the seeds are too few or too wide for `n_clusters`."""
        if n_clusters <= 1 or not self._has_wide_seeds():
            return False
        if SEEDS_PER_CLUSTER * n_clusters > self.n_seeds_:
            return True
        cut_height = self.distances_[1 - self._count_subtrees(n_clusters, None)]
        return self._max_seed_radius > cut_height

    def _has_auto_seeds(self) -> bool:
        return self.n_seeds == "auto" and self.seeder is None

    def _has_wide_seeds(self) -> bool:
        """Return whether the rows of any seed differ by more than rounding error."""
        if not self._max_seed_radius:
            return False
        heights = self.distances_[self.distances_ > 0]
        median_height = np.median(heights) if len(heights) else 0
        return self._max_seed_radius > 1e-9 * median_height

    def _count_resolved_clusters(self) -> float:
        """Return the maximum number of clusters that the seeds resolve."""
        count = max(self.n_seeds_ // SEEDS_PER_CLUSTER, min(self.n_seeds_, 16))
        return count if self._has_wide_seeds() else np.inf

    def _needs_more_seeds(self) -> bool:
        """Return whether refitting with the current cut would choose finer seeds."""
        message = self._diagnose_cut(self.n_clusters, self.distance_threshold)
        return self._has_auto_seeds() and message is not None

    def __getstate__(self) -> dict[str, object]:
        state = dict(super().__getstate__())
        for name in ("_index_cache", "_center_cache"):
            state.pop(name, None)
        # The task graph of lazy labels holds the training data, so compute them.
        if is_dask_array(state.get("labels_")):
            seed_labels = state["seed_labels_"].astype(np.int32).compute()
            labels = map_labels(self._seed_clusters, seed_labels)
            state["seed_labels_"] = seed_labels
            state["labels_"] = labels.astype(np.int32)
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        caches: dict[str, object] = {"_index_cache": {}, "_center_cache": {}}
        super().__setstate__(migrate_tree_state(state) | caches)


def _check_cut(n_clusters: object, distance_threshold: object) -> None:
    if (n_clusters is None) == (distance_threshold is None):
        raise ValueError(
            "Exactly one of n_clusters and distance_threshold must be given, and the "
            f"other None; got n_clusters={n_clusters!r} and "
            f"distance_threshold={distance_threshold!r}."
        )
    if n_clusters is None:
        check_distance("distance_threshold", distance_threshold)
    else:
        check_count("n_clusters", n_clusters)
