"""Validity signatures, from Embrechts, Linton and Gatti.

*Hybrid Hierarchical Clustering: Cluster Assessment via Cluster Validation Indices*,
section 4.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from skcq._arrays.labels import compute_weighted_ari
from skcq._criteria.correlation import Signature, correlate_signatures
from skcq._criteria.formulas import CRITERIA, evaluate_partitions
from skcq._criteria.partitions import MetricSpace
from skcq._runtime.errors import warn_caller
from skcq._typing import Data, MetricLike
from skcq._validation.parameters import check_option


def cluster_signature(
    X: Data,
    labelings: Iterable[ArrayLike],
    y: ArrayLike | None = None,
    *,
    metric: MetricLike = "euclidean",
    metric_params: dict[str, object] | None = None,
    criteria: Iterable[str] | None = None,
    noise_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> Bunch:
    """Score many partitions of the same rows in one pass over their distances.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The samples, or their distances with ``metric="precomputed"``.
    labelings : sequence of array-like of shape (n_samples,)
        The partitions. Nested ones, such as the cuts of a tree, are the cheapest.
    y : array-like of shape (n_samples,), default=None
        The true classes, for ``"adjusted_rand"``.
    metric : str or callable, default="euclidean"
        "precomputed", or any metric of :func:`sklearn.metrics.pairwise_distances`.
    metric_params : dict, default=None
        Keyword arguments of the metric.
    criteria : sequence of str, default=None
        Any of "c1", "c2", "c3" (with singletons penalized), "c4", "dunn",
        "davies_bouldin", "silhouette" and "adjusted_rand". The default is the paper's:
        Davies-Bouldin (if the metric gives centroids), Dunn, the silhouette, and
        the adjusted Rand index if `y` is given.
    noise_label : int or str, default=None
        Samples with this label count as singletons.
    sample_weight : array-like of shape (n_samples,), default=None
        A weight w acts like w copies of the sample.

    Returns
    -------
    Bunch
        ``n_clusters`` and an array for each criterion, with one entry for each
        partition, in the criterion's natural sign and NaN where it is undefined.

    Examples
    --------
    >>> from skcq.metrics import cluster_signature
    >>> X = [[0], [1], [5], [7], [20]]
    >>> signature = cluster_signature(X, [[0, 0, 0, 0, 1], [0, 0, 1, 1, 2]])
    >>> signature.n_clusters, signature.dunn.round(2)
    (array([2, 3]), array([1.86, 2.  ]))
    """
    space = MetricSpace(X, metric, metric_params, sample_weight)
    if criteria is None:
        criteria = ["davies_bouldin"] * space.has_centroids
        criteria += ["dunn", "silhouette"] + ["adjusted_rand"] * (y is not None)
    names = [criteria] if isinstance(criteria, str) else list(criteria)
    for name in names:
        check_option("Each of criteria", name, [*CRITERIA, "adjusted_rand"])
    if "adjusted_rand" in names and y is None:
        raise ValueError("The criterion 'adjusted_rand' needs the true classes, y.")
    internal = {name: CRITERIA[name] for name in names if name in CRITERIA}
    partitions = [space.build_partition(labels, noise_label) for labels in labelings]
    if not partitions:
        raise ValueError("labelings is empty: pass at least one array of labels.")

    n_clusters = np.array([partition.n_clusters for partition in partitions])
    curves = {}
    if "adjusted_rand" in names and y is not None:
        classes = space.build_partition(y).labels
        curves["adjusted_rand"] = np.array(
            [
                compute_weighted_ari(classes, partition.labels, space.weights)
                for partition in partitions
            ]
        )
    # Popping frees each partition's cached centroids once it is scored.
    consumed = (partitions.pop(0) for _ in n_clusters)
    curves |= evaluate_partitions(internal, space, consumed)
    return Bunch(n_clusters=n_clusters, **{name: curves[name] for name in names})


def signature_correlation(a: Signature, b: Signature) -> float:
    """Compute C_p, the mean Pearson correlation of two signatures' matching curves.

    Points that are not finite, and curves that are constant, are excluded with a
    warning.

    Parameters
    ----------
    a, b : Bunch
        Results of :func:`cluster_signature` for equally many partitions.

    Returns
    -------
    float
        A value from -1 to 1, or NaN if no curve remains.

    Examples
    --------
    >>> from skcq.metrics import signature_correlation
    >>> a = {"dunn": [0.1, 0.3, 0.2], "silhouette": [0.5, 0.4, 0.3]}
    >>> b = {"dunn": [0.2, 0.6, 0.4], "silhouette": [0.5, 0.3, 0.4]}
    >>> round(signature_correlation(a, b), 2)
    0.75
    """
    correlation, exclusions = correlate_signatures(a, b)
    if exclusions:
        warn_caller(f"C_p excludes {', '.join(exclusions)}.")
    return correlation
