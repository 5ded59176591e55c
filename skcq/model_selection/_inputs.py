"""The data of a search, before and after the steps that precede its clusterer."""

from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, indexable

from skcq._arrays.rows import Rows
from skcq._distances.metrics import select_samples
from skcq._typing import Data, FloatArray, IntArray, MetricLike, RandomStateLike
from skcq._validation.arrays import check_rows
from skcq._validation.frames import select_rows
from skcq._validation.pipelines import (
    clone_unfitted,
    fit_transformers,
    unwrap_estimator,
)
from skcq.model_selection._routing import FitMetadata


class SearchInputs(NamedTuple):
    """The data that candidates are fitted to or scored on.

    Attributes
    ----------
    pipeline : estimator
        The estimator, with the steps before the clusterer fitted.
    X, y : array-like
        The arguments of `fit`.
    features : array-like
        The output of the steps before the clusterer.
    rows : ndarray or sparse array
        `features` after validation.
    metric : str or callable
        The clusterer's metric, which `rows` was validated for.
    metadata : FitMetadata
        The weights and the routed arguments.
    distances_to_training : ndarray or None
        The input of `predict` for held-out rows under metric="precomputed".
    """

    pipeline: BaseEstimator
    X: Data
    y: Data
    features: Data
    rows: Rows
    metric: MetricLike
    metadata: FitMetadata
    distances_to_training: FloatArray | None = None

    @property
    def weights(self) -> FloatArray | None:
        """The sample weights of the clusterer."""
        return self.metadata.weights

    @property
    def total_weight(self) -> float:
        return self.rows.shape[0] if self.weights is None else float(self.weights.sum())

    @property
    def population_size(self) -> int:
        """The number of rows that a sample is drawn from, counting repeats."""
        if self.metadata.repeats_rows:
            return round(self.total_weight)
        return self.rows.shape[0]

    def select(self, indices: IntArray | None) -> SearchInputs:
        """Return the rows at `indices`, or all rows for None."""
        if indices is None:
            return self
        rows = select_samples(self.rows, indices, self.metric)
        is_validated = self.metric == "precomputed" or self.features is self.rows
        features = rows if is_validated else select_rows(self.features, indices)
        return self._replace(
            X=features if self.X is self.features else select_rows(self.X, indices),
            y=None if self.y is None else select_rows(self.y, indices),
            features=features,
            rows=rows,
            metadata=self.metadata.select(indices, self.rows.shape[0]),
        )

    def split(
        self, train_indices: IntArray, test_indices: IntArray
    ) -> tuple[SearchInputs, SearchInputs]:
        """Return both sides of a split, transformed by steps fitted to the first."""
        train = self.select(train_indices)
        test = self.select(test_indices)
        if self.metric == "precomputed":
            distances = self.rows[np.ix_(test_indices, train_indices)]
            return train, test._replace(distances_to_training=distances)
        if self.features is self.X:
            return train, test
        train = build_inputs(
            self.pipeline, train.X, train.y, self.metric, train.metadata
        )
        _, features, _ = unwrap_estimator(train.pipeline, test.X)
        rows = check_rows(features, self.metric)
        return train, test._replace(
            pipeline=train.pipeline, features=features, rows=rows
        )


def build_inputs(
    estimator: BaseEstimator,
    X: Data,
    y: Data,
    metric: MetricLike,
    metadata: FitMetadata,
) -> SearchInputs:
    """Fit clones of the steps before the clusterer, and validate their output."""
    pipeline = clone_unfitted(estimator)
    features = fit_transformers(pipeline, X, y, metadata.step_params)
    rows = check_rows(features, metric)
    is_transformed = features is not X
    X, y = indexable(X, y)
    features = indexable(features)[0] if is_transformed else X
    return SearchInputs(pipeline, X, y, features, rows, metric, metadata)


def draw_sample_counts(
    inputs: SearchInputs, max_samples: int | None, random_state: RandomStateLike
) -> IntArray | None:
    """Return how often each row occurs in the sample, or None if exactly once."""
    n_rows = inputs.rows.shape[0]
    weights = inputs.weights if inputs.metadata.repeats_rows else None
    if weights is None and n_rows <= (max_samples or n_rows):
        return None
    order = check_random_state(random_state).permutation(n_rows)
    if weights is None:
        return np.bincount(order[:max_samples], minlength=n_rows)
    sample_size = min(inputs.total_weight, max_samples or np.inf)
    # Systematic sampling: each count is within 1 of its expected value.
    scaled_totals = weights[order].cumsum() * (sample_size / inputs.total_weight)
    counts = np.diff(np.floor(scaled_totals + 0.5), prepend=0).astype(np.int64)
    return counts[order.argsort()]
