"""The Dunn, Davies-Bouldin and silhouette indices."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from skcq._arrays.labels import encode_labels
from skcq._criteria.formulas import (
    CRITERIA,
    compute_silhouettes,
    evaluate_labels,
    prepare_partition,
)
from skcq._criteria.partitions import MetricSpace
from skcq._distances.metrics import select_samples
from skcq._typing import Data, MetricLike, RandomStateLike
from skcq._validation.arrays import check_rows, check_weights
from skcq._validation.parameters import check_count


def dunn_score(
    X: Data,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    metric_params: dict[str, object] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the Dunn index. Higher is better.

    It is the minimum distance between rows of different clusters, divided by the
    maximum diameter of a cluster. Time is quadratic in the number of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str or callable, default="euclidean"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.

    Returns
    -------
    float
        0 when clusters touch, and otherwise infinite when every diameter is 0.

    Raises
    ------
    ValueError
        For fewer than two clusters, or only singletons.

    Examples
    --------
    >>> from skcq.metrics import dunn_score
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> dunn_score(X, labels)
    2.0
    """
    space = MetricSpace(X, metric, metric_params, sample_weight)
    return evaluate_labels(CRITERIA["dunn"], space, labels, noise_label)


def davies_bouldin_score(
    X: Data,
    labels: ArrayLike,
    *,
    metric: str = "euclidean",
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the Davies-Bouldin index. Lower is better.

    It averages, over the clusters, the maximum of ``(s_i + s_j) / d_ij``, where s is a
    cluster's mean distance to its centroid and d the distance between centroids. Time
    is linear in the size of X and quadratic in the number of clusters.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str, default="euclidean"
        One of "euclidean", "cosine", "manhattan", "chebyshev", "correlation".
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.

    Returns
    -------
    float
        The value of :func:`sklearn.metrics.davies_bouldin_score`, except that it is
        infinite when centroids coincide and does not change with the unit.

    Raises
    ------
    ValueError
        For fewer than two clusters, or only singletons.

    Examples
    --------
    >>> from skcq.metrics import davies_bouldin_score
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> round(davies_bouldin_score(X, labels), 3)
    0.206
    """
    space = MetricSpace(X, metric, None, sample_weight)
    return evaluate_labels(CRITERIA["davies_bouldin"], space, labels, noise_label)


def silhouette_samples(
    X: Data,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    metric_params: dict[str, object] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
    **kwds: object,
) -> np.ndarray:
    """Compute the silhouette of each row. Higher is better.

    It is ``(b - a) / max(a, b)``, where a is the row's mean distance to the others in
    its cluster and b its minimum mean distance to another cluster. Time is rows times
    clusters under cosine, and otherwise quadratic in the number of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str or callable, default="euclidean"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.
    **kwds : dict
        The same as `metric_params`, as scikit-learn takes them.

    Returns
    -------
    ndarray of shape (n_samples,)
        Values from -1 to 1; 0 for a singleton, and for a row of weight 0.

    Raises
    ------
    ValueError
        For fewer than two clusters, or only singletons.

    Examples
    --------
    >>> from skcq.metrics import silhouette_samples
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> silhouette_samples(X, labels).round(2)
    array([0.83, 0.8 , 0.56, 0.69, 0.  ])
    """
    space = MetricSpace(X, metric, (metric_params or {}) | kwds, sample_weight)
    partition, statistics = prepare_partition(
        CRITERIA["silhouette"], space, labels, noise_label
    )
    values = np.zeros(len(space.sample_mask))
    values[space.sample_mask] = compute_silhouettes(partition, statistics)
    return values


def silhouette_score(
    X: Data,
    labels: ArrayLike,
    *,
    metric: MetricLike = "euclidean",
    metric_params: dict[str, object] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
    sample_size: int | None = None,
    random_state: RandomStateLike = None,
    **kwds: object,
) -> float:
    """Compute the mean of :func:`silhouette_samples`. Higher is better.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str or callable, default="euclidean"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.
    sample_size : int, default=None
        Score only this many rows, drawn at random.
    random_state : int, RandomState instance or None, default=None
        Controls the draw for `sample_size`.
    **kwds : dict
        The same as `metric_params`, as scikit-learn takes them.

    Returns
    -------
    float
        A value from -1 to 1.

    Raises
    ------
    ValueError
        For fewer than two clusters, or only singletons.

    Examples
    --------
    >>> from skcq.metrics import silhouette_score
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> round(silhouette_score(X, labels), 3)
    0.576
    """
    if sample_size is not None:
        rows = check_rows(X)
        codes, _ = encode_labels(labels, rows.shape[0], noise_label)
        permutation = check_random_state(random_state).permutation(len(codes))
        indices = permutation[: check_count("sample_size", sample_size)]
        X = select_samples(rows, indices, metric)
        labels = codes[indices]
        noise_label = -1
        sample_weight = check_weights(sample_weight, len(codes))[indices]
    space = MetricSpace(X, metric, (metric_params or {}) | kwds, sample_weight)
    return evaluate_labels(CRITERIA["silhouette"], space, labels, noise_label)
