"""Comparing clusters by coordinates that have no units, such as embeddings."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skcq._arrays.rows import Rows, convert_format, take_rows
from skcq._distances.moments import compute_group_sums
from skcq._runtime.threads import split_into_tasks
from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import ValueFormat
from skcq.inspection._describe.numeric import NumericStatistics

# The smallest named difference from the other rows' mean, in standard deviations.
_MIN_STANDARDIZED_DIFFERENCE = 0.5
_MAX_PROFILES = 60


class CoordinateContrast:
    """Compare the means of sparse or very many columns, as in "+x12, -x3"."""

    def __init__(
        self,
        X: Rows,
        names: NDArray[np.object_],
        rows: slice | IntArray,
        labels: IntArray,
    ) -> None:
        self._X = X if isinstance(rows, slice) else X[rows]
        self._names = names
        self._labels = labels
        self._sizes = np.bincount(labels + 1)[1:]
        weights = np.ones(len(labels))
        self._sums = compute_group_sums(self._X, labels, len(self._sizes), weights)
        self._means, self._stds = _compute_means_and_stds(self._X)
        # Values that differ only by rounding errors separate nothing.
        self._stds[self._stds <= 1e-12 * np.abs(self._means)] = np.inf
        # A sparse cluster is compared in its nonzero columns, and in those where a
        # mean of zero is the most unusual.
        self._columns_by_zero_score = np.argsort(
            -np.abs(self._means / self._stds), kind="stable"
        )

    def find_features(self, cluster: int, count: int) -> list[DistinguishingFeature]:
        features = []
        for column, mean in zip(*self._find_columns(cluster, count), strict=True):
            name = self._names[column]
            overall = self._means[column]
            value_format = ValueFormat("number", self._stds[column] / 4)
            text, overall_text = map(value_format.format_value, (mean, overall))
            features.append(
                DistinguishingFeature(
                    ("+" if mean > overall else "-") + name,
                    f"mean {name} {text} against {overall_text}",
                    name,
                    value_format,
                    mean,
                    overall,
                )
            )
        return features

    def compute_profiles(self) -> list[FeatureProfile]:
        n_clusters = min(len(self._sizes), _MAX_PROFILES)
        count = min(_MAX_PROFILES // max(n_clusters, 1), 3)
        columns = list(
            dict.fromkeys(
                column
                for cluster in range(n_clusters)
                for column in self._find_columns(cluster, count)[0]
            )
        )
        values = convert_format(self._X[:, columns], dense=True).astype(np.float64)
        return [
            profile
            for name, column_values in zip(self._names[columns], values.T, strict=True)
            for profile in NumericStatistics(
                name, column_values, self._labels, self._sizes
            ).compute_profiles()
        ]

    def _find_columns(self, cluster: int, count: int) -> tuple[IntArray, FloatArray]:
        """Return the columns in which a cluster differs most, and its means there."""
        size = self._sizes[cluster]
        n_rows = len(self._labels)
        if isinstance(self._sums, np.ndarray):
            columns = np.arange(len(self._means))
            means = self._sums[cluster] / size
        else:
            sums: sparse.csr_array = take_rows(self._sums, slice(cluster, cluster + 1))
            unusual_zeros = self._columns_by_zero_score[: sums.nnz + count]
            columns = np.union1d(sums.indices, unusual_zeros)
            means = np.zeros(len(columns))
            means[columns.searchsorted(sums.indices)] = sums.data / size
        scores = np.abs(means - self._means[columns]) / self._stds[columns]
        scores = np.round(scores * n_rows / ((n_rows - size) or np.inf), 9)
        threshold = max(_MIN_STANDARDIZED_DIFFERENCE, scores.max(initial=0) / 3)
        eligible = np.flatnonzero(scores >= threshold)
        best = eligible[np.argsort(-scores[eligible], kind="stable")[:count]]
        return columns[best], means[best]


def _compute_means_and_stds(X: Rows) -> tuple[FloatArray, FloatArray]:
    if sparse.issparse(X):
        means, variances = mean_variance_axis(X, axis=0)
        return means, np.sqrt(variances)
    means = X.mean(axis=0, dtype=np.float64)
    blocks = split_into_tasks(*X.shape)  # `std` would copy all of X in float64.
    squares = sum(((X[block] - means) ** 2).sum(axis=0) for block in blocks)
    return means, np.sqrt(squares / len(X))
