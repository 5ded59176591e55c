"""The stability of any clusterer's result, and the structure of its input."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import distance
from sklearn.base import BaseEstimator
from sklearn.utils import indexable

from skcq._arrays.labels import convert_noise_to_singletons
from skcq._auto import AutoClustering
from skcq._distances.metrics import get_metric_properties
from skcq._runtime.progress import ProgressCallback, show_progress
from skcq._structure.null_model import NullModel
from skcq._structure.stability import compute_cluster_stability, compute_refit_agreement
from skcq._typing import Data, MetricLike, RandomStateLike
from skcq._validation.arrays import check_rows
from skcq._validation.dask import check_not_dask
from skcq._validation.frames import collect_if_lazy, select_rows
from skcq._validation.metrics import check_metric
from skcq._validation.parameters import check_count, check_seed, check_verbose
from skcq._validation.pipelines import (
    check_final_clusterer,
    clone_unfitted,
    get_clusterer_metric,
    unwrap_estimator,
)

_SUBSAMPLE_FRACTION = 0.8
_MAX_NULL_ROWS = 2000
# Hennig's limits on the mean Jaccard index of a stable and of a dissolved cluster.
_STABLE_JACCARD = 0.75
_DISSOLVED_JACCARD = 0.5
_MAX_LISTED_CLUSTERS = 20
_STRUCTURE_DESCRIPTIONS = {
    "clear": "the data has natural groups",
    "weak": "groups overlap, or are segments of a continuum",
    "none": "the data cannot be distinguished from one unimodal distribution",
}


@dataclass(frozen=True, repr=False, eq=False)
class ClusterAssessment:
    """The result of :func:`assess_clusters`. Print it for a report.

    Attributes
    ----------
    structure : {"clear", "weak", "none"}
        The `structure_` that :class:`AutoClustering` finds in the clusterer's input.
    agreement : float
        The mean adjusted Rand index of two refits, on the rows that they share. NaN if
        every refit gives one cluster.
    agreement_by_chance : float
        The same under a null model. If it is as high as `agreement`, the clusterer
        would also divide data without structure in a stable way. NaN if it finds no
        clusters there, and under a metric without means.
    cluster_stability : ndarray of shape (n_clusters,)
        Each cluster's mean Jaccard index with its best match in a refit.
    cluster_sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    labels : ndarray of shape (n_samples,)
        The assessed labels, from a fit to all rows.
    """

    structure: str
    agreement: float
    agreement_by_chance: float
    cluster_stability: np.ndarray
    cluster_sizes: np.ndarray
    labels: np.ndarray

    def __repr__(self) -> str:
        stability = self.cluster_stability
        lines = [
            f"Structure: {self.structure} ({_STRUCTURE_DESCRIPTIONS[self.structure]})"
        ]
        if np.isnan(self.agreement):
            return f"{lines[0]}\nEvery refit gives one cluster."
        lines.append(f"Agreement between refits: {self.agreement:.2f}")
        if not np.isnan(self.agreement_by_chance):
            lines[-1] += f" ({self.agreement_by_chance:.2f} without structure)"
        n_stable = np.count_nonzero(stability >= _STABLE_JACCARD)
        lines += [
            f"Stable clusters: {n_stable} of {len(stability)}",
            "",
            "cluster     rows  stability",
        ]
        for cluster in np.sort(stability.argsort(kind="stable")[:_MAX_LISTED_CLUSTERS]):
            value = stability[cluster]
            note = "" if value >= _STABLE_JACCARD else "  doubtful"
            note = "  dissolves" if value < _DISSOLVED_JACCARD else note
            lines.append(
                f"{cluster:7} {self.cluster_sizes[cluster]:8,} {value:10.2f}{note}"
            )
        if len(stability) > _MAX_LISTED_CLUSTERS:
            lines.append(
                f"and {len(stability) - _MAX_LISTED_CLUSTERS:,} that are more stable"
            )
        return "\n".join(lines)


def assess_clusters(
    estimator: BaseEstimator,
    X: Data,
    *,
    n_resamples: int = 10,
    random_state: RandomStateLike = 0,
    verbose: int = 0,
) -> ClusterAssessment:
    """Refit a clusterer to subsamples of the rows, and to rows from a null model.

    Parameters
    ----------
    estimator : clusterer, or pipeline that ends in one
        It is cloned, and need not be fitted. Where its `random_state` is None, the
        clone gets a fixed one, so that the result is reproducible.
    X : {array-like, sparse matrix, data frame, list of texts}
        Any input that the estimator accepts.
    n_resamples : int, default=10
        The number of refits, each to a random 80% of the rows. Half as many are made to
        at most 2,000 rows from the null model.
    random_state : int, RandomState instance or None, default=0
        Seeds the subsamples and the null model.
    verbose : int, default=0
        If positive, show a progress bar.

    Returns
    -------
    ClusterAssessment
        A printable report. A row labeled -1 counts as a cluster of its own.

    References
    ----------
    Hennig, *Cluster-wise assessment of cluster stability*.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.datasets import make_blobs
    >>> from skcq import assess_clusters
    >>> X, _ = make_blobs(300, n_features=5, centers=3, random_state=0)
    >>> report = assess_clusters(KMeans(3), X)
    >>> report.structure, report.agreement
    ('clear', 1.0)
    """
    check_count("n_resamples", n_resamples, minimum=2)
    X = collect_if_lazy(X)
    check_not_dask(X, "Assess a sample, such as X[::100].compute().")
    check_final_clusterer(estimator)
    (X,) = indexable(X)
    seed = check_seed(random_state)
    estimator = _clone_with_seed(estimator, seed)
    rng = np.random.default_rng(seed)
    n_null_refits = max(n_resamples // 2, 2)
    n_fits = 2 + n_resamples + n_null_refits
    with show_progress(
        check_verbose(verbose), "assess_clusters", n_fits, "fit"
    ) as advance:
        fitted = clone_unfitted(estimator)
        labels = np.maximum(fitted.fit_predict(X), -1)
        advance(1)
        clusterer, features, _ = unwrap_estimator(fitted, X)
        metric = _get_bound_metric(clusterer)
        if not isinstance(clusterer, AutoClustering):
            clusterer = AutoClustering(
                metric=metric, preprocess=False, random_state=seed
            ).fit(features)
        advance(1)
        refit = partial(_refit_subsamples, rng, advance)
        is_pairwise = features is X and metric == "precomputed"
        refits = refit(estimator, X, len(labels), n_resamples, is_pairwise)
        null_agreement = np.nan
        if get_metric_properties(metric).has_means or metric == "jaccard":
            rows = np.sort(rng.permutation(len(labels))[:_MAX_NULL_ROWS])
            null_rows = NullModel(check_rows(features, metric)[rows], metric).draw_rows(
                rng
            )
            null_refits = refit(
                _clone_for_features(estimator), null_rows, len(rows), n_null_refits
            )
            null_agreement = compute_refit_agreement(null_refits)
    return ClusterAssessment(
        structure=clusterer.structure_,
        agreement=compute_refit_agreement(refits),
        agreement_by_chance=null_agreement,
        cluster_stability=compute_cluster_stability(labels, refits),
        cluster_sizes=np.bincount(labels + 1)[1:],
        labels=labels,
    )


def _clone_with_seed(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    estimator = clone_unfitted(estimator)
    seeds = {
        name: seed
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return estimator.set_params(**seeds)


def _clone_for_features(estimator: BaseEstimator) -> BaseEstimator:
    """Return the final clusterer, without parameters that name raw columns."""
    clusterer = clone_unfitted(check_final_clusterer(estimator)[1])
    if isinstance(clusterer, AutoClustering):
        clusterer.set_params(column_types=None, column_weights=None, encoder=None)
    return clusterer


def _get_bound_metric(clusterer: BaseEstimator) -> MetricLike:
    """Return the clusterer's metric, with any parameters bound to it."""
    metric, params = get_clusterer_metric(clusterer)
    if not params:
        return check_metric(metric, auto=True)
    return partial(metric if callable(metric) else getattr(distance, metric), **params)


def _refit_subsamples(
    rng: np.random.Generator,
    advance: ProgressCallback,
    estimator: BaseEstimator,
    X: Data,
    n_rows: int,
    n_refits: int,
    is_pairwise: bool = False,
) -> np.ndarray:
    """Return the labels of each refit, with -1 for the rows outside its subsample."""
    labelings = np.full((n_refits, n_rows), -1)
    for labels in labelings:
        # In random order, on which some clusterers depend.
        rows = rng.permutation(n_rows)[: math.ceil(_SUBSAMPLE_FRACTION * n_rows)]
        subsample = (
            np.asarray(X)[np.ix_(rows, rows)] if is_pairwise else select_rows(X, rows)
        )
        labels[rows] = convert_noise_to_singletons(
            clone_unfitted(estimator).fit_predict(subsample)
        )
        advance(1)
    return labelings
