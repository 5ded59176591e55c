"""Null models: rows that resemble the data, but have no clusters."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, sparse, special
from scipy.optimize import isotonic_regression
from sklearn.manifold import ClassicalMDS

from skcq._arrays.rows import Rows, convert_format, drop_empty_columns, normalize_rows
from skcq._distances.metrics import get_metric_properties
from skcq._distances.pairwise import compute_distance_matrix
from skcq._graph.construction import is_term_matrix
from skcq._typing import Metric

_MAX_MDS_COMPONENTS = 50
# Distances over more columns hardly depend on the marginals, which are then Gaussian.
_MAX_COPULA_COLUMNS = 128


def _make_unimodal(quantiles: np.ndarray) -> np.ndarray:
    """Respace each row of sorted values so that spacings grow away from its mode."""
    spacings = np.diff(quantiles)
    window = quantiles.shape[1] // 4 + 1
    widths = quantiles[:, window:] - quantiles[:, :-window]
    modes = widths.argmin(axis=1) + window // 2
    left, right = np.zeros((2, *quantiles.shape))
    for j, mode in enumerate(modes.tolist()):
        left[j, :mode] = isotonic_regression(spacings[j, :mode], increasing=False).x
        right[j, mode + 1 :] = isotonic_regression(spacings[j, mode:]).x
    # Summed from the mode outward, so that an extreme value costs no precision.
    offsets = right.cumsum(axis=1) - left[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.take_along_axis(quantiles, modes[:, None], axis=1) + offsets


def _embed_distances(distances: np.ndarray) -> np.ndarray:
    """Return Euclidean coordinates that approximate a distance matrix."""
    mds = ClassicalMDS(min(_MAX_MDS_COMPONENTS, len(distances)), metric="precomputed")
    # Components with a negative eigenvalue are NaN.
    with np.errstate(invalid="ignore"):
        mds.fit((distances + distances.T) / (distances.max() or 1))
    is_signal = mds.eigenvalues_ >= 1e-3 * mds.eigenvalues_.max()
    return mds.embedding_[:, is_signal]


class NullModel:
    """A distribution without clusters, fitted to X.

    Texts keep their lengths and the term frequencies, and get their terms at random.
    Other rows follow a Gaussian copula with the rank correlations of X, whose marginals
    keep their skew and tails but have one mode. Under a metric without means, the
    columns are those of classical multidimensional scaling.

    Parameters
    ----------
    X : Rows
        Validated rows.
    metric : Metric
        The metric of X. The attribute `metric` is that of the drawn rows.
    discrete_groups : sequence of ndarray
        For each discrete variable, the indices of its columns. These keep their values,
        and are permuted independently of all other columns.
    """

    def __init__(
        self, X: Rows, metric: Metric, discrete_groups: Sequence[np.ndarray] = ()
    ) -> None:
        self.metric = metric
        self._terms = None
        if is_term_matrix(X, metric) or metric == "jaccard":
            self._terms = convert_format(X, dense=False)
            return
        if not get_metric_properties(metric).has_means:
            X = _embed_distances(
                compute_distance_matrix(X, np.arange(X.shape[0]), metric)
            )
            self.metric = "euclidean"
        X = convert_format(drop_empty_columns(X), dense=True)
        X = normalize_rows(X) if metric == "cosine" else X
        self._discrete = [X[:, group] for group in discrete_groups]
        is_continuous = np.ones(X.shape[1], bool)
        for group in discrete_groups:
            is_continuous[group] = False
        if metric not in ("haversine", "correlation"):
            is_continuous &= np.ptp(X, axis=0) > 0
        columns = np.array(X.T[is_continuous], float, order="C")
        if len(columns) > _MAX_COPULA_COLUMNS:
            self._quantiles = None
            self._means = columns.mean(axis=1, keepdims=True)
            self._scores = columns - self._means
            return
        order = columns.argsort(axis=1, kind="stable")
        self._quantiles = _make_unimodal(np.take_along_axis(columns, order, axis=1))
        self._scores = np.empty(columns.shape)
        normal_scores = special.ndtri((np.arange(len(X)) + 0.5) / len(X))
        np.put_along_axis(self._scores, order, normal_scores, axis=1)

    def draw_rows(self, rng: np.random.Generator) -> Rows:
        """Draw as many rows as X has."""
        if (terms := self._terms) is not None:
            order = rng.permutation(terms.nnz)
            rows = sparse.csr_array(
                (terms.data[order], terms.indices[order], terms.indptr.copy()),
                terms.shape,
            )
            rows.sum_duplicates()
            return rows.sign() if self.metric == "jaccard" else rows
        continuous = self._draw_continuous_columns(rng)
        discrete = [rng.permutation(columns) for columns in self._discrete]
        return np.ascontiguousarray(np.hstack([continuous.T, *discrete]))

    def _draw_continuous_columns(self, rng: np.random.Generator) -> np.ndarray:
        # An orthogonal mix of the rows preserves the covariance of the columns exactly.
        scores = self._scores
        n_rows = scores.shape[1]
        for _ in range(2):
            shuffled = scores[:, rng.permutation(n_rows)] * rng.choice([-1, 1], n_rows)
            scores = fft.dct(shuffled, norm="ortho")
        if self._quantiles is None:
            return scores + self._means
        positions = np.clip(special.ndtr(scores) * n_rows - 0.5, 0, n_rows - 1)
        below = np.minimum(positions.astype(np.int64), n_rows - 2)
        low = np.take_along_axis(self._quantiles, below, axis=1)
        high = np.take_along_axis(self._quantiles, below + 1, axis=1)
        return low + (positions - below) * (high - low)
