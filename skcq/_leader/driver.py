"""Drivers of the leader algorithm.

The public functions take validated rows and float64 weights. They apply the metric's
row mapping themselves, and never warn. They report progress only if given a `task`.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from skcq._arrays.rows import Rows
from skcq._distances.metrics import get_metric_properties
from skcq._leader.clusters import Clusters
from skcq._leader.eviction import insert_rows_with_history
from skcq._leader.parameters import LeaderParameters
from skcq._leader.refinement import extend_clusters, reduce_clusters, refine_clusters
from skcq._runtime.progress import ProgressCallback
from skcq._runtime.tasks import FitTask


def compute_leader_labels(
    X: Rows, weights: np.ndarray, threshold: float, metric: str, n_refinements: int = 0
) -> np.ndarray:
    """Return the `labels_` of `LeaderClustering` with these parameters."""
    parameters = LeaderParameters(threshold, metric, n_refinements)
    return fit_clusters(X, weights, parameters)[1]


def fit_clusters(
    X: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
    task: FitTask | None = None,
    sample_indices: np.ndarray | None = None,
    max_clusters: int | None = None,
) -> tuple[Clusters, np.ndarray]:
    """Run the pass and the refinement; return the clusters and the labels of X.

    With refinement and `sample_indices`, cluster that sample and extend its clusters to
    all rows. The sample was drawn by weight, so it is not weighted again. If the result
    has more than `max_clusters` clusters, retain only the largest.
    """
    X = get_metric_properties(parameters.metric).map_rows(X)
    clusters = Clusters.create_empty(X, parameters.metric)
    if sample_indices is None or not parameters.n_refinements:
        clusters, labels = _insert_and_refine(clusters, X, weights, parameters, task)
    else:
        clusters, _ = _insert_and_refine(
            clusters, X[sample_indices], np.ones(len(sample_indices)), parameters, task
        )
        clusters, labels = extend_clusters(
            clusters.centers, X, weights, parameters.base_threshold
        )
    if max_clusters is not None and len(clusters.centers) > max_clusters:
        clusters, labels = reduce_clusters(
            clusters.centers, X, weights, max_clusters, parameters.n_refinements
        )
    return clusters, _label_zero_weight_rows(clusters, labels, X, weights, parameters)


def update_clusters(
    clusters: Clusters,
    X: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
    task: FitTask | None,
) -> tuple[Clusters, np.ndarray]:
    """Continue the pass with a batch, modifying `clusters.centers` in place."""
    X = get_metric_properties(parameters.metric).map_rows(X)
    clusters, labels = _insert_and_refine(clusters, X, weights, parameters, task)
    return clusters, _label_zero_weight_rows(clusters, labels, X, weights, parameters)


def stream_blocks(
    clusters: Clusters | None,
    blocks: Iterable[Rows],
    weights: np.ndarray,
    parameters: LeaderParameters,
    task: FitTask | None,
) -> tuple[Clusters, np.ndarray, Rows]:
    """Start or continue the pass with one or more blocks, without refinement.

    Return the clusters, the labels of all blocks, and the last block.
    """
    labels = np.empty(len(weights), np.int64)
    start = 0
    with _run_subtask(task, "pass", len(weights)) as subtask:
        for block in blocks:
            X = get_metric_properties(parameters.metric).map_rows(block)
            rows = slice(start, start + X.shape[0])
            clusters = clusters or Clusters.create_empty(X, parameters.metric)
            clusters, block_labels = _insert_rows(
                clusters, X, weights[rows], parameters, subtask.advance
            )
            labels[rows] = _label_zero_weight_rows(
                clusters, block_labels, X, weights[rows], parameters
            )
            start = rows.stop
    assert clusters is not None
    return clusters, labels, block


def _label_zero_weight_rows(
    clusters: Clusters,
    labels: np.ndarray,
    mapped_rows: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
) -> np.ndarray:
    """Return `labels`, with predicted labels for the rows of weight 0."""
    if weights.all():
        return labels
    threshold = parameters.base_threshold if parameters.reject_distant else np.inf
    mask = weights == 0
    labels = labels.copy()  # A checkpoint may hold a reference to the original.
    labels[mask] = clusters.predict_labels(mapped_rows[mask], threshold)
    return labels


def _run_subtask(
    task: FitTask | None, name: str, n_rows: int
) -> AbstractContextManager[FitTask]:
    return task.run_subtask(name, n_rows, "row") if task else nullcontext(FitTask())


def _insert_and_refine(
    clusters: Clusters,
    X: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
    task: FitTask | None,
) -> tuple[Clusters, np.ndarray]:
    """Insert mapped rows, and refine the clusters if those rows created all of them."""
    n_iterations = 0 if len(clusters.centers) else parameters.n_refinements
    with _run_subtask(task, "pass", len(weights)) as subtask:
        clusters, labels = _insert_rows(
            clusters, X, weights, parameters, subtask.advance
        )
    if not n_iterations or clusters.history or not len(clusters.centers):
        return clusters, labels
    if subtask.stop_requested:
        n_iterations = 0  # The final assignment still makes the labels match predict.
    with _run_subtask(task, "refinement", n_iterations * len(weights)) as subtask:
        return refine_clusters(
            clusters.centers, X, weights, n_iterations, labels, subtask.advance
        )


def _insert_rows(
    clusters: Clusters,
    X: Rows,
    weights: np.ndarray,
    parameters: LeaderParameters,
    advance: ProgressCallback,
) -> tuple[Clusters, np.ndarray]:
    """Insert each mapped row into its nearest cluster, or into a new one."""
    if (
        parameters.evicts
        or parameters.fixed_centers
        or clusters.history
        or clusters.refined_sizes is not None
    ):
        return insert_rows_with_history(clusters, X, weights, parameters, advance)
    labels = clusters.centers.insert(X, weights, parameters.base_threshold, advance)
    return clusters, labels
