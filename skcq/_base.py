"""Base classes and mixins of the estimators."""

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.rows import Rows
from skcq._distances.metrics import get_canonical_metric, get_metric_properties
from skcq._distances.pairwise import PairwiseDistances
from skcq._runtime.errors import allocate_array
from skcq._typing import Data
from skcq._validation.arrays import check_features, check_rows
from skcq._validation.dask import Block, DaskArray, map_row_blocks
from skcq._validation.frames import collect_if_lazy
from skcq.metrics import get_scorer

# These attributes grow with the number of training rows.
_PER_ROW_ATTRIBUTES = ("labels_", "levels_", "probabilities_", "best_estimator_")


@cache
def _get_default_params(estimator_class: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator_class).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


class StoredEstimator(CallbackSupportMixin, AutoRequestMixin, BaseEstimator):
    """An estimator whose old pickles get the defaults of parameters added since."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        estimator_class: type = type(self)
        super().__setstate__(_get_default_params(estimator_class) | state)

    def _clear_fitted_attributes(self) -> None:
        """Delete the fitted attributes, since a new fit may not set all of them."""
        self.__dict__ = {
            name: value for name, value in vars(self).items() if name[-1] != "_"
        }

    def _copy_feature_attributes(self, step: BaseEstimator) -> None:
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(step, name):
                setattr(self, name, getattr(step, name))

    def _map_dask_blocks(
        self,
        method: Callable[[Any, Block], np.ndarray],
        X: DaskArray,
        dtype: type = np.int64,
    ) -> DaskArray:
        """Apply `method` to each block, on a copy without the per-row attributes."""
        check_features(self, X, reset=False)
        snapshot = object.__new__(type(self))
        snapshot.__dict__ = {
            k: v for k, v in vars(self).items() if k not in _PER_ROW_ATTRIBUTES
        }
        return map_row_blocks(X, method, copy.copy(snapshot), dtype)


class BaseClusterer(ClusterMixin, StoredEstimator):
    """A clusterer that accepts sparse input, and whose score is the silhouette."""

    def score(
        self, X: Data, y: Data = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Compute the silhouette of the predicted labels.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to label and score.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight w acts like w copies of the row.

        Returns
        -------
        float
            NaN for fewer than two clusters, or only singletons.
        """
        scorer = get_scorer("silhouette")
        return scorer(self, collect_if_lazy(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        metric = get_canonical_metric(getattr(self, "metric", None))
        tags.input_tags.sparse = (
            metric == "auto" or get_metric_properties(metric).accepts_sparse
        )
        tags.input_tags.pairwise = metric == "precomputed"
        tags.input_tags.positive_only = metric == "precomputed"
        return tags


class CentroidMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    """Add `transform`, the distances to `cluster_centers_`, if they exist."""

    n_clusters_: int
    cluster_centers_: Any
    _centroid_metric: Any

    def _has_centroids(self) -> bool:
        if not get_metric_properties(self._centroid_metric).has_means:
            raise AttributeError(
                f"There are no centroids under metric={self._centroid_metric!r}."
            )
        return True

    def _checked_for_centroids(self, X: Data) -> Rows:
        return check_rows(X, self._centroid_metric, self, reset=False)

    def _fill_distances(self, X: Rows, out: np.ndarray) -> np.ndarray:
        distances = PairwiseDistances(self.cluster_centers_, self._centroid_metric)
        return distances.fill(X, out)

    def transform(self, X: Data) -> np.ndarray:
        """Compute the distances from the rows to the centroids.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The distances.
        """
        check_is_fitted(self)
        rows = self._checked_for_centroids(X)
        out = allocate_array(
            (rows.shape[0], self.n_clusters_),
            f"Transforming {rows.shape[0]:,} rows to {self.n_clusters_:,} distances",
            "Transform the rows in batches, or call predict for the nearest centroid.",
        )
        return self._fill_distances(rows, out) if self.n_clusters_ else out

    def fit_transform(
        self, X: Data, y: Data = None, **fit_params: object
    ) -> np.ndarray:
        """Fit to X, and compute the distances from its rows to the centroids.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,), default=None
            Passed to :meth:`fit`.
        **fit_params : dict
            Passed to :meth:`fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            The distances.
        """
        return super().fit_transform(collect_if_lazy(X), y, **fit_params)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_


# Set after class creation, since the `set_output` wrapper would hide `available_if`.
for _name in ("transform", "fit_transform"):
    _if_centroids = available_if(lambda model: model._has_centroids())
    setattr(CentroidMixin, _name, _if_centroids(getattr(CentroidMixin, _name)))
