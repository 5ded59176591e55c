"""C1-C4, from Raskutti and Leckie.

*An Evaluation of Criteria for Measuring the Quality of Clusters*, section 3.
"""

from numpy.typing import ArrayLike

from skcq._criteria.formulas import CRITERIA, UNPENALIZED_C3, evaluate_labels
from skcq._criteria.partitions import MetricSpace
from skcq._typing import Data, MetricLike
from skcq._validation.parameters import check_bool


def c1_total_distance(
    X: Data,
    labels: ArrayLike,
    *,
    metric: str = "cosine",
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute C1, the total distance. Lower is better.

    It adds the distances from the rows to their centroids and from the centroids to
    the mean of all rows, and prefers many small, tight clusters. Time is linear in the
    size of X.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str, default="cosine"
        One of "euclidean", "cosine", "manhattan", "chebyshev", "correlation".
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.

    Returns
    -------
    float
        The total, in the metric's unit.

    Examples
    --------
    >>> from skcq.metrics import c1_total_distance
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> round(c1_total_distance(X, labels, metric="euclidean"), 1)
    23.1
    """
    space = MetricSpace(X, metric, None, sample_weight)
    return evaluate_labels(CRITERIA["c1"], space, labels, noise_label)


def c2_separated_clusters(
    X: Data,
    labels: ArrayLike,
    *,
    metric: str = "cosine",
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute C2, the separation of clusters. Lower is better.

    It is one over the sum, across clusters, of the diameter divided by the distance to
    the nearest other centroid. This rewards many wide, close clusters, so it ranks the
    partitions of one sweep of thresholds and says nothing about arbitrary labels. Time
    is quadratic in the number of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str, default="cosine"
        One of "euclidean", "cosine", "manhattan", "chebyshev", "correlation".
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.

    Returns
    -------
    float
        Infinite when every diameter is 0, and when a cluster that has a diameter
        shares its centroid with another.

    Raises
    ------
    ValueError
        For fewer than two clusters, or only singletons.

    Examples
    --------
    >>> from skcq.metrics import c2_separated_clusters
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> round(c2_separated_clusters(X, labels, metric="euclidean"), 3)
    1.833
    """
    space = MetricSpace(X, metric, None, sample_weight)
    return evaluate_labels(CRITERIA["c2"], space, labels, noise_label)


def c3_object_positioning(
    X: Data,
    labels: ArrayLike,
    *,
    metric: MetricLike = "cosine",
    metric_params: dict[str, object] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
    penalize_singletons: bool = False,
) -> float:
    """Compute C3, the positioning of rows. Lower is better.

    It sums, over the rows, the distance to the farthest row of the same cluster less
    the distance to the nearest row outside it (0 if there is none). Time is quadratic
    in the number of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str or callable, default="cosine"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.
    penalize_singletons : bool, default=False
        In the paper's formula a singleton always lowers the sum, so the minimum is
        near all singletons. If True, a singleton's first term is its distance to
        the farthest row of all, as in the scorer ``"c3"``.

    Returns
    -------
    float
        The sum, in the metric's unit.

    Examples
    --------
    >>> from skcq.metrics import c3_object_positioning
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> c3_object_positioning(X, labels, metric="euclidean")
    -26.0
    >>> c3_object_positioning(X, labels, metric="euclidean", penalize_singletons=True)
    -6.0
    """
    penalize = check_bool("penalize_singletons", penalize_singletons)
    criterion = CRITERIA["c3"] if penalize else UNPENALIZED_C3
    space = MetricSpace(X, metric, metric_params, sample_weight)
    return evaluate_labels(criterion, space, labels, noise_label)


def c4_correctly_positioned(
    X: Data,
    labels: ArrayLike,
    *,
    metric: MetricLike = "cosine",
    metric_params: dict[str, object] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
    normalize: bool = False,
) -> float:
    """Compute C4, the number of correctly positioned rows. Higher is better.

    A row counts when its mean distance to the others in its cluster is less than its
    mean distance to all other rows; a tie or a singleton does not count. It prefers
    a few large clusters, and one cluster gets the full score. Time is linear in the
    size of X under cosine, and otherwise quadratic in the number of rows.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labels : array-like of shape (n_samples,)
        The cluster of each sample, as numbers or strings.
    metric : str or callable, default="cosine"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.
    normalize : bool, default=False
        Whether to divide by the number of rows.

    Returns
    -------
    int or float
        The number of such rows, or their fraction.

    Examples
    --------
    >>> from skcq.metrics import c4_correctly_positioned
    >>> X, labels = [[0], [1], [5], [7], [20]], [0, 0, 1, 1, 2]
    >>> c4_correctly_positioned(X, labels, metric="euclidean")
    4
    """
    is_normalized = check_bool("normalize", normalize)
    space = MetricSpace(X, metric, metric_params, sample_weight)
    total = evaluate_labels(CRITERIA["c4"], space, labels, noise_label)
    if is_normalized:
        return total / float(space.weights.sum())
    return total if space.is_weighted else int(total)
