"""The fitted state of `AutoClustering`, and prediction from it."""

from collections.abc import Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import map_labels, renumber_labels
from skcq._arrays.rows import Rows
from skcq._auto.fingerprint import compute_fingerprints, is_training_data
from skcq._auto.hierarchy import vote_at_level
from skcq._auto.rejection import compute_rejection_distances
from skcq._auto.views import Geometry, View
from skcq._base import BaseClusterer
from skcq._distances.metrics import get_metric_properties, strip_metric_params
from skcq._graph.knn import NeighborIndex
from skcq._graph.reference import (
    ReferenceSet,
    build_reference_set,
    compact_labels,
    is_sampled,
    query_all_nodes,
    query_reference_set,
)
from skcq._graph.voting import Votes, collect_node_votes
from skcq._runtime.errors import allocate_array
from skcq._typing import Data
from skcq._validation.arrays import check_rows
from skcq._validation.dask import check_not_dask, is_dask_array
from skcq._validation.frames import collect_if_lazy
from skcq._validation.parameters import check_bool, is_integer
from skcq.cluster import CommunityClustering
from skcq.preprocessing import ClusterPreprocessor

# This many nodes measure how much farther the neighbors in a sampled reference set are.
_N_CALIBRATION_NODES = 128


class VotingClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseClusterer):
    """Nested labelings of the nodes (distinct training rows) that vote on rows."""

    reject_distant: bool
    labels_: np.ndarray
    levels_: list[np.ndarray]
    level_: int
    cluster_ids_: np.ndarray
    cluster_names_: dict[int, Hashable]
    structure_: str
    best_estimator_: BaseEstimator
    preprocessor_: ClusterPreprocessor | None
    _reference: ReferenceSet
    _node_levels: list[np.ndarray]
    # These two are None if `fit` saw only a sample of the rows, or was in release 0.2.
    _node_of_row: np.ndarray | None
    _fingerprints: np.ndarray | None
    _estimated_probabilities: np.ndarray | None

    def predict(self, X: Data, level: int | None = None) -> np.ndarray:
        """Label each row by the votes of its nearest training rows.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts, Dask array}
            The rows. The training rows get their labels in `levels_`.
        level : int, default=None
            An index into `levels_`. None means `level_`.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels, lazy for a Dask array. -1 marks a row with no neighbor in any
            cluster, such as a text without a known word, or one that is rejected.
        """
        check_is_fitted(self)
        reject = check_bool("reject_distant", self.reject_distant)
        return self._predict_level(X, self._check_level(level), reject)

    def predict_proba(self, X: Data) -> np.ndarray:
        """Compute the fraction of each row's neighbor votes for each cluster.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts}
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The columns are the clusters in `cluster_ids_`. Each row sums to 1, or to 0
            if it has no neighbor in any cluster.
        """
        check_is_fitted(self)
        check_not_dask(X, "Call X.map_blocks(model.predict_proba).")
        votes = self._collect_votes(*self._prepare_rows(X))
        n_rows = len(votes.equal_nodes)
        out = allocate_array(
            (n_rows, self.n_clusters_),
            f"The probabilities of {n_rows:,} rows in {self.n_clusters_:,} clusters",
            "Pass the rows in batches, or call predict.",
        )
        out.fill(0)
        columns = self.cluster_ids_.searchsorted(self._node_labels)
        votes.count_votes(np.where(self._node_labels < 0, -1, columns), out=out)
        totals = out.sum(axis=1, keepdims=True)
        return np.divide(out, totals, out=out, where=totals > 0)

    def transform(self, X: Data) -> np.ndarray:
        """Return the output of :meth:`predict_proba` as features.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts}
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The vote fractions.
        """
        return self.predict_proba(X)

    def score_samples(self, X: Data) -> np.ndarray:
        """Compute how typical each row is.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts, Dask array}
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Minus the mean distance to the nearest training rows. A training row is not
            its own neighbor, so outliers score low too.
        """
        check_is_fitted(self)
        if is_dask_array(X):
            return self._map_dask_blocks(VotingClusterer.score_samples, X, np.float64)
        distances = self._collect_votes(*self._prepare_rows(X)).mean_distances
        return -get_metric_properties(self.metric_).from_base(distances)

    def fit_transform(
        self, X: Data, y: object = None, **fit_params: object
    ) -> np.ndarray:
        """Fit to X, and return the output of :meth:`predict_proba` for it.

        Parameters
        ----------
        X : {array-like, sparse matrix, data frame, list of texts}
            The rows.
        y : None
            Ignored.
        **fit_params : dict
            Passed to :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The vote fractions.
        """
        return super().fit_transform(collect_if_lazy(X), y, **fit_params)

    def get_feature_names_out(
        self, input_features: ArrayLike | None = None
    ) -> np.ndarray:
        """Name the columns of :meth:`transform` by cluster id: "autoclustering3".

        Parameters
        ----------
        input_features : array-like of str, default=None
            The input's names, which must equal `feature_names_in_` if that exists.

        Returns
        -------
        ndarray of str objects
            The names.
        """
        return super().get_feature_names_out(input_features)[self.cluster_ids_]

    @cached_property
    def probabilities_(self) -> np.ndarray:
        # `fit` sets this attribute. An edit deletes it, to defer this neighbor search.
        estimates = self._estimated_probabilities
        assert estimates is not None
        has_rows = self.metric_ != "precomputed" and not is_sampled(self._reference)
        if self._node_of_row is None or not has_rows:
            return estimates
        fractions = query_all_nodes(self._reference).count_votes(self._node_labels)[1]
        return np.where(self._node_of_row < 0, estimates, fractions[self._node_of_row])

    @property
    def _n_features_out(self) -> int:
        return int(self.cluster_ids_.max(initial=-1)) + 1

    @property
    def _node_labels(self) -> np.ndarray:
        return self._node_levels[self.level_].astype(np.int64)

    def _store_levels(
        self, node_levels: list[np.ndarray], row_levels: list[np.ndarray]
    ) -> None:
        self._node_levels = [compact_labels(labels) for labels in node_levels]
        self.levels_ = row_levels
        self.labels_ = row_levels[self.level_]
        self.cluster_ids_ = np.flatnonzero(np.bincount(self._node_labels + 1)[1:])
        self.n_clusters_ = len(self.cluster_ids_)

    def _store_reference_set(
        self, reference: ReferenceSet, replaced_index: NeighborIndex
    ) -> None:
        """Store `reference`, also in a `best_estimator_` that has `replaced_index`."""
        self._reference = reference
        clusterer = self.best_estimator_
        if isinstance(clusterer, Pipeline):
            clusterer = clusterer[-1]
        if (
            isinstance(clusterer, CommunityClustering)
            and clusterer._reference["index"] is replaced_index
        ):
            clusterer._reference = reference

    def _store_partition(
        self, view: View, levels: list[np.ndarray], level: int
    ) -> None:
        """Store the final labelings of the nodes of `view`, and label all rows."""
        nodes = view.nodes
        reference = build_reference_set(view.X, nodes, levels[-1])
        self._store_reference_set(reference, nodes.neighbor_index)
        self.metric_ = strip_metric_params(view.metric)
        self.level_ = level
        self._view_transformer = view.geometry.transformer
        self._node_of_row = nodes.node_of_row.astype(np.int32)
        self._fingerprints = compute_fingerprints(view.problem.X)
        self._estimated_probabilities = None
        self._store_levels(
            levels, [map_labels(labels, nodes.node_of_row) for labels in levels]
        )

        votes = collect_node_votes(nodes)
        self._rejection_distances = self._compute_rejection_distances(view, votes)
        fractions = votes.count_votes(levels[level])[1]
        self.probabilities_ = np.append(fractions, 0)[nodes.node_of_row]
        empty_rows = self.preprocessor_.empty_rows_ if self.preprocessor_ else ()
        if len(rows := np.setdiff1d(nodes.zero_weight_rows, empty_rows)):
            self._label_by_votes(view.problem.X[rows], rows, self.probabilities_)

    def _compute_rejection_distances(self, view: View, votes: Votes) -> np.ndarray:
        is_bounded = get_metric_properties(view.metric).base in ("cosine", "jaccard")
        distances = votes.mean_distances
        limits = compute_rejection_distances(
            distances, renumber_labels(self._node_labels), is_bounded
        )
        if not is_sampled(self._reference):
            return limits
        rows = view.X[view.nodes.first_rows[:_N_CALIBRATION_NODES]]
        sampled = query_reference_set(self._reference, rows).mean_distances
        ratio = np.median(sampled / distances[:_N_CALIBRATION_NODES])
        return (ratio * limits).astype(np.float32)

    def _label_by_votes(
        self, X: Rows, rows: np.ndarray, probabilities: np.ndarray
    ) -> None:
        """Write the votes on the training `rows`, which are no nodes, to `levels_`."""
        votes = self._collect_votes(X)
        probabilities[rows] = votes.count_votes(self._node_labels)[1]
        for level, labels in enumerate(self.levels_):
            labels[rows] = self._label_votes(votes, level, reject=False)

    def _check_level(self, level: int | None) -> int:
        n_levels = len(self._node_levels)
        if level is None:
            return self.level_
        if not is_integer(level) or not -n_levels <= level < n_levels:
            raise ValueError(
                f"level must be None or an index into levels_ (length {n_levels}); "
                f"got {level!r}."
            )
        return level % n_levels

    def _prepare_rows(
        self, X: Data, aligns_periods: bool = False
    ) -> tuple[Rows, np.ndarray | None]:
        """Return the validated output of the preprocessor, and its empty rows."""
        if self.preprocessor_ is None:
            return check_rows(X, self.metric_, self, reset=False), None
        rows, empty_rows = self.preprocessor_._transform_with_empty_rows(
            X, aligns_periods
        )
        return check_rows(rows, self.metric_), empty_rows

    def _collect_votes(self, X: Rows, empty_rows: np.ndarray | None = None) -> Votes:
        return query_reference_set(self._reference, self._apply_view(X), empty_rows)

    def _apply_view(self, X: Rows) -> Rows:
        """Return prepared rows in the geometry in which the clusters were found."""
        return Geometry("", self._view_transformer, self.metric_).transform_rows(X)

    def _label_votes(self, votes: Votes, level: int, reject: bool) -> np.ndarray:
        levels = [labels.astype(np.int64) for labels in self._node_levels]
        labels = vote_at_level(votes, levels, self.level_, level)
        if reject:
            limits = self._rejection_distances[votes.neighbors.indices[:, 0]]
            labels[(votes.equal_nodes < 0) & (votes.mean_distances > limits)] = -1
        return labels

    def _predict_level(self, X: Data, level: int, reject: bool) -> np.ndarray:
        if is_dask_array(X):
            method = partial(VotingClusterer._predict_level, level=level, reject=reject)
            return self._map_dask_blocks(method, X)
        return self._label_votes(
            self._collect_votes(*self._prepare_rows(X)), level, reject
        )

    def _prepare_and_predict(self, X: Data) -> tuple[Rows, np.ndarray]:
        """Return the prepared rows and `predict(X)`, encoding X only once."""
        rows, empty_rows = self._prepare_rows(X)
        if is_training_data(rows, self._fingerprints):
            return rows, self.labels_
        votes = self._collect_votes(rows, empty_rows)
        return rows, self._label_votes(votes, self.level_, self.reject_distant)

    def _compute_probabilities(self, X: Data) -> np.ndarray:
        votes = self._collect_votes(*self._prepare_rows(X))
        return votes.count_votes(self._node_labels)[1]

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if is_dask_array(state.get("labels_")):  # Their graph holds the training data.
            state["levels_"] = [level.compute() for level in state["levels_"]]
            state["labels_"] = state["levels_"][self.level_]
        for name in ("probabilities_", "_estimated_probabilities"):
            if is_dask_array(state.get(name)):
                state[name] = state[name].compute()
        return state
