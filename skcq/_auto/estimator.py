"""Automatic model selection (`AutoClustering`)."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
)
from sklearn.utils import Tags

from skcq._auto.bounds import check_bounds
from skcq._auto.constraints import check_constraints
from skcq._auto.edits import EditableClusterer
from skcq._auto.identity import number_clusters
from skcq._auto.migration import migrate_state
from skcq._auto.preparation import build_problem
from skcq._auto.prior import predict_prior
from skcq._auto.problem import Problem
from skcq._auto.selection import select_partition
from skcq._auto.warm_start import continue_clusters
from skcq._distances.metrics import (
    get_canonical_metric,
)
from skcq._runtime.tasks import FitTask, fit_method, report_fit
from skcq._text.cache import cache_texts
from skcq._text.encoders import Encoder
from skcq._typing import Data, MetricLike, RandomStateLike
from skcq._validation.arrays import check_rows, check_weights, rescale_to_counts
from skcq._validation.dask import (
    DaskArray,
    as_indexable,
    check_not_dask,
    gather_rows,
    is_dask_array,
    rechunk_by_rows,
)
from skcq._validation.distance_matrices import warn_if_distance_matrix
from skcq._validation.frames import collect_if_lazy
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import (
    check_bool,
    check_generator,
    check_seed,
    check_verbose,
)
from skcq.preprocessing import ClusterPreprocessor

# Other metrics expect the user's own units.
_PREPROCESSED_METRICS = ("auto", "euclidean", "cosine", "manhattan", "chebyshev")
_DASK_SAMPLE_SIZE = 100_000


class AutoClustering(EditableClusterer):
    """Find the clusters of any data, and report how clear they are.

    Several clustering methods propose partitions in several views of the data, and a
    trained ranker chooses among them. The order of the rows has no effect. See
    :doc:`/auto`.

    Parameters
    ----------
    metric : str or callable, default="auto"
        Any of scikit-learn's, or "precomputed". "auto" is cosine for texts and term
        counts and Euclidean for tables; where both are plausible, the ranker chooses.
    preprocess : bool, default=True
        Whether a :class:`ClusterPreprocessor` prepares raw tables and texts, and
        whether views may rescale or select columns. It applies only under "auto",
        "euclidean", "cosine", "manhattan" and "chebyshev".
    encoder : str, transformer, callable or object with `encode`, default=None
        Embeds texts; see :class:`ClusterPreprocessor`. None means TF-IDF.
    column_types : dict, default=None
        Overrides the detected type of columns; see :class:`ClusterPreprocessor`.
    column_weights : dict, default=None
        The weight of columns in the squared distance; see :class:`ClusterPreprocessor`.
    n_clusters : int, default=None
        The exact number of clusters in `labels_`. None chooses it.
    min_cluster_size : "auto", int or float, default="auto"
        Rows in smaller clusters are labeled -1. A float is a fraction of the rows.
        "auto" labels outliers -1, and keeps small groups that are well separated.
    max_cluster_size : int or float, default=None
        Larger clusters are split along their own structure. A float is a fraction of
        the rows. Bounds that cannot all hold raise a ValueError.
    min_clusters : int, default=1
        The minimum number of clusters in `labels_`.
    max_clusters : int, default=None
        The maximum number of clusters in `labels_`.
    reject_distant : bool, default=False
        Whether :meth:`predict` gives -1 to new rows that are unusually far from their
        neighbors, on the scale of the nearest cluster.
    warm_start : bool, default=False
        Whether :meth:`fit` continues from the previous fit, whose rows X need not
        include. Clusters that persist keep their ids, names and edits, new ones get
        unused ids, and `changes_` reports what happened. See :doc:`/refitting`.
    random_state : int, RandomState instance or None, default=0
        Seeds the samples, the null model and the order in which rows are visited.
    verbose : int, default=0
        If positive, show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster id of each row, or -1. Clusters are numbered by first appearance,
        until an edit or a warm start leaves gaps.
    n_clusters_ : int
        The number of clusters, which never includes -1.
    cluster_ids_ : ndarray of shape (n_clusters,)
        The ids in ascending order, which is that of the columns of `predict_proba`.
    cluster_names_ : dict
        The name of each cluster that has one, from :meth:`rename_clusters` or
        `known_labels`.
    changes_ : ClusterChanges or None
        After a warm start, how the clusters differ from the previous ones.
    structure_ : {"clear", "weak", "none"}
        "clear" means well-separated groups, and "weak" groups that overlap or are
        segments of a continuum. With "none" the data cannot be distinguished from one
        unimodal distribution, and there is one cluster unless `min_clusters` is higher.
    levels_ : list of ndarray of shape (n_samples,)
        Up to four nested labelings, from coarse to fine.
    level_ : int
        The index of `labels_` in `levels_`.
    probabilities_ : ndarray of shape (n_samples,)
        The fraction of each row's votes for its own cluster, and 0 for the label -1.
    metric_ : str or callable
        The metric that was used.
    candidates_ : dict of str to ndarray
        One entry per candidate: its "generator", "view", "params", "n_clusters",
        "predicted_score", "consensus_score", whether it was "selected", and each
        "feature_*". Pass it to ``pandas.DataFrame``.
    best_estimator_ : clusterer or Pipeline
        The estimator of the winner, fitted to the prepared rows. Its labels differ from
        `labels_` in the rows that were reassigned or labeled -1, and do not follow
        bounds, constraints, edits or a warm start.
    preprocessor_ : ClusterPreprocessor or None
        The fitted preprocessor, if one was used.
    n_features_in_ : int
        The number of features, unless X was a list of texts.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X had any.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from skcq import AutoClustering
    >>> X, _ = make_moons(500, noise=0.05, random_state=0)
    >>> model = AutoClustering().fit(X)
    >>> model.n_clusters_, model.structure_
    (2, 'clear')
    """

    def __init__(
        self,
        *,
        metric: MetricLike = "auto",
        preprocess: bool = True,
        encoder: Encoder | None = None,
        column_types: Mapping[str | int, str | BaseEstimator] | None = None,
        column_weights: Mapping[str | int, float] | None = None,
        n_clusters: int | None = None,
        min_cluster_size: str | int | float = "auto",
        max_cluster_size: int | float | None = None,
        min_clusters: int = 1,
        max_clusters: int | None = None,
        reject_distant: bool = False,
        warm_start: bool = False,
        random_state: RandomStateLike = 0,
        verbose: int = 0,
    ) -> None:
        self.metric = metric
        self.preprocess = preprocess
        self.encoder = encoder
        self.column_types = column_types
        self.column_weights = column_weights
        self.n_clusters = n_clusters
        self.min_cluster_size = min_cluster_size
        self.max_cluster_size = max_cluster_size
        self.min_clusters = min_clusters
        self.max_clusters = max_clusters
        self.reject_distant = reject_distant
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @fit_method
    def fit(
        self,
        X: Data,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        known_labels: ArrayLike | None = None,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
    ) -> Self:
        """Find the clusters, their levels and the verdict.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts, Dask array}
            The rows. Of a Dask array, 100,000 are fitted, and `labels_`, `levels_` and
            `probabilities_` are lazy.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row. Weights under 1 on average are
            scaled up to that.
        known_labels : array-like of shape (n_samples,), default=None
            Numbers or strings, with None, NaN or -1 for unknown. Rows with equal labels
            share a cluster, which takes the label as its name, and rows with different
            labels do not. Groups without a labeled row are still discovered.
        must_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row indices that share a cluster.
        cannot_link : array-like of shape (n_pairs, 2), default=None
            Pairs of row indices that lie in different clusters. Constraints that
            contradict each other raise a ValueError. See :doc:`/steering`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        previous = self._copy_previous_model()
        self._clear_fitted_attributes()
        X = collect_if_lazy(X)
        constraints = known_labels, must_link, cannot_link
        if any(constraint is not None for constraint in constraints):
            check_not_dask(X, "Pass X.compute() with known labels or linked rows.")
        with report_fit(self, X, max_subtasks=4 + (previous is not None)) as task:
            if is_dask_array(X):
                self._fit_dask_array(rechunk_by_rows(X), sample_weight, previous, task)
            else:
                self._fit_rows(
                    X, sample_weight, previous, task, constraints=constraints
                )
        return self

    @property
    def _uses_preprocessor(self) -> bool:
        return (
            bool(self.preprocess)
            and get_canonical_metric(self.metric) in _PREPROCESSED_METRICS
        )

    def _check_parameters(self) -> None:
        check_metric(self.metric, auto=True)
        check_bool("preprocess", self.preprocess)
        check_bool("reject_distant", self.reject_distant)
        check_bool("warm_start", self.warm_start)
        check_verbose(self.verbose)
        check_bounds(vars(self), 1)

    def _copy_previous_model(self) -> Self | None:
        """Return a shallow copy of the fitted model, if `fit` continues from it."""
        if not self.warm_start or not hasattr(self, "labels_"):
            return None
        if self.metric_ == "precomputed":
            raise ValueError(
                "warm_start=True needs distances to the previous rows, which X lacks "
                "under metric='precomputed'. Set warm_start=False, and pass both "
                "labelings to compare_clusters."
            )
        previous = object.__new__(type(self))  # `copy` would compute lazy labels.
        previous.__dict__ = vars(self).copy()
        return previous

    def _build_preprocessor(self) -> ClusterPreprocessor | None:
        if not self._uses_preprocessor:
            return None
        preprocessor = ClusterPreprocessor(
            encoder=self.encoder,
            column_types=self.column_types,
            column_weights=self.column_weights,
            drop_unrelated=True,
            verbose=self.verbose,
        )
        return preprocessor.set_output(transform="default")

    def _build_problem(
        self, X: Data, sample_weight: ArrayLike | None, task: FitTask
    ) -> Problem:
        """Fit the preprocessor, and validate its output."""
        metric = check_metric(self.metric, auto=True)
        self.preprocessor_ = preprocessor = self._build_preprocessor()
        with task.run_subtask("preprocess", propagate_to=preprocessor):
            if preprocessor is None:
                rows = check_rows(X, metric, self)
            else:
                X = preprocessor.fit_transform(X, sample_weight=sample_weight)
                self._copy_feature_attributes(preprocessor)
                rows = check_rows(X, metric)
                warn_if_distance_matrix(rows)
        weights = rescale_to_counts(check_weights(sample_weight, rows.shape[0]))
        return build_problem(rows, weights, metric, preprocessor)

    def _fit_rows(
        self,
        X: Data,
        sample_weight: ArrayLike | None,
        previous: Self | None,
        task: FitTask,
        sampled_fraction: float = 1,
        constraints: tuple[ArrayLike | None, ...] = (None, None, None),
    ) -> None:
        prior = None
        with nullcontext() if previous is None else cache_texts():
            problem = self._build_problem(X, sample_weight, task)
            if previous is not None:
                with task.run_subtask("predict previous clusters"):
                    prior = predict_prior(previous, X)
        problem = replace(
            problem,
            bounds=check_bounds(vars(self), problem.weights.sum() / sampled_fraction),
            constraints=check_constraints(len(problem.weights), *constraints),
            previous_labels=prior and prior.steering_labels,
            seed=check_seed(self.random_state),
        )
        selection = select_partition(problem, task)
        self.structure_ = selection.structure
        self.best_estimator_ = selection.estimator
        self.candidates_ = selection.candidates
        clusters = (
            number_clusters(selection)
            if prior is None
            else continue_clusters(selection, prior)
        )
        self._store_partition(selection.view, clusters.levels, clusters.level)
        self.cluster_names_ = clusters.names
        self.changes_ = clusters.changes
        self._next_id = clusters.next_id
        self._steered_ids = clusters.steered_ids

    def _fit_dask_array(
        self,
        X: DaskArray,
        sample_weight: ArrayLike | None,
        previous: Self | None,
        task: FitTask,
    ) -> None:
        if self.metric == "precomputed":
            check_not_dask(X, "Pass the distance matrix as X.compute().")
        n_rows = X.shape[0]
        if self.max_cluster_size is not None and n_rows > _DASK_SAMPLE_SIZE:
            check_not_dask(X, "max_cluster_size needs all rows: pass X.compute().")
        rng = check_generator(self.random_state)
        rows = np.sort(
            rng.choice(n_rows, min(n_rows, _DASK_SAMPLE_SIZE), replace=False)
        )
        if sample_weight is not None:
            sample_weight = check_weights(sample_weight, n_rows)[rows]
        self._fit_rows(
            gather_rows(X, rows, as_indexable),
            sample_weight,
            previous,
            task,
            len(rows) / n_rows,
        )
        self._node_of_row = self._fingerprints = None
        self.levels_ = [
            self._predict_level(X, level, False) for level in range(len(self.levels_))
        ]
        self.labels_ = self.levels_[self.level_]
        self.probabilities_ = self._map_dask_blocks(
            EditableClusterer._compute_probabilities, X, np.float64
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = (
            self._uses_preprocessor or self.metric == "nan_euclidean"
        )
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate_state(state))
