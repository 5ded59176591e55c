"""Find the best candidate that can be made to satisfy the bounds and constraints."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator

from skcq._arrays.labels import (
    convert_noise_to_singletons,
    drop_small_clusters,
    map_labels,
    renumber_labels,
)
from skcq._auto.noise import label_noise
from skcq._auto.pool import Entry, Pool, get_full_nodes
from skcq._auto.ranker import Ranking
from skcq._auto.refit import fit_estimator, get_node_labels
from skcq._auto.steering.enforcement import enforce_bounds, is_admissible, is_feasible
from skcq._auto.steering.links import InfeasibleError, Links, build_links, find_modes
from skcq._auto.steering.pairs import apply_pairs
from skcq._auto.steering.propagation import Ensemble, apply_known_classes
from skcq._auto.views import View
from skcq._distances.metrics import strip_metric_params
from skcq._graph.propagation import propagate_labels
from skcq.cluster import SeededAgglomerative

# At most this many candidates are tried, and then a single cluster is divided.
_MAX_ATTEMPTS = 3
# Without other structure, a distant group needs this weight to count as a cluster.
_MIN_DISTANT_GROUP_SIZE = 8
# This many candidates vote on the known classes, weighted by a softmax of their scores.
_ENSEMBLE_SIZE = 12
_ENSEMBLE_TEMPERATURE = 0.12


class Winner(NamedTuple):
    """The final labels of the nodes of `view`, and their source candidate."""

    entry_index: int | None  # None stands for the single cluster.
    view: View
    estimator: BaseEstimator
    source_labels: np.ndarray  # Before the bounds and constraints were applied.
    labels: np.ndarray


def find_winner(
    pool: Pool, ranking: Ranking, full_view: View | None, is_single: bool
) -> Winner:
    """Return the first admissible result. `is_single` starts from one cluster."""
    problem = (full_view or pool.base).problem
    indices = [] if is_single else _order_entries(pool, ranking, full_view)
    for index in [*indices[:_MAX_ATTEMPTS], None]:
        if index is None:
            view = full_view or pool.base
            estimator, partition, denoised = _fit_single_cluster(view)
            if denoised.max() < 0 and problem.constraints is None:
                # min_cluster_size exceeds the number of rows.
                return Winner(None, view, estimator, denoised, denoised)
        else:
            entry = pool.entries[index]
            view = full_view or entry.view
            estimator = fit_estimator(entry.candidate.estimator, view)
            partition = get_node_labels(estimator, view) if full_view else entry.labels
            denoised = label_noise(view, partition)
        links = build_links(problem.constraints, view.nodes)
        has_classes = (links.classes >= 0).any()
        ensemble = _build_ensemble(pool, ranking, view) if has_classes else []
        for source in _iter_sources(view, partition, denoised, links):
            labels = _steer_labels(view, source, links, ensemble)
            if is_admissible(view, labels, links):
                return Winner(index, view, estimator, source, labels)
    limits = [problem.bounds.description]
    if problem.constraints is not None:
        limits += problem.constraints.list_arguments()
    raise InfeasibleError(
        f"Found no partition that satisfies {', '.join(filter(None, limits))}. Relax "
        "one of them."
    )


def _order_entries(pool: Pool, ranking: Ranking, full_view: View | None) -> list[int]:
    """Return the usable entries, best first; rows in too small clusters are a cost."""
    views = {id(entry.view): full_view or entry.view for entry in pool.entries}
    is_usable = {key: is_feasible(view) for key, view in views.items()}
    weights = pool.base.nodes.weights
    min_size = pool.base.problem.bounds.get_min_size(weights)
    utilities = {}
    for index, labels in enumerate(pool.labelings):
        sizes = np.bincount(labels, weights)
        kept_fraction = sizes[sizes >= min_size].sum() / sizes.sum()
        if kept_fraction and is_usable[id(pool.entries[index].view)]:
            utilities[index] = max(ranking.consensus[index], 1e-6) * kept_fraction**2
    return sorted(utilities, key=lambda index: -round(utilities[index], 9))


def _fit_single_cluster(view: View) -> tuple[BaseEstimator, np.ndarray, np.ndarray]:
    """Return the estimator and the labels without and with any distant groups."""
    bounds = view.problem.bounds
    single = np.zeros(view.n_nodes, np.int64)
    labels = label_noise(view, single)
    if bounds.min_fraction is None or labels.max() > 0:
        labels = drop_small_clusters(
            labels, view.nodes.weights, _MIN_DISTANT_GROUP_SIZE
        )
        if not 1 < labels.max() + 1 <= bounds.max_clusters:
            labels = single
    tree = SeededAgglomerative(
        max(int(labels.max()) + 1, 1), metric=strip_metric_params(view.metric)
    )
    return fit_estimator(tree, view), single, labels


def _iter_sources(
    view: View, partition: np.ndarray, denoised: np.ndarray, links: Links
) -> Iterator[np.ndarray]:
    """Yield versions of `partition` with ever fewer nodes labeled -1."""
    weights = view.nodes.weights
    min_size = view.problem.bounds.get_min_size(weights)
    previous = np.full(view.n_nodes, -1)
    for labels in (
        denoised,
        drop_small_clusters(partition, weights, min_size),
        partition,
    ):
        labels = _restore_constrained_nodes(labels, partition, links)
        if np.count_nonzero(labels >= 0) > np.count_nonzero(previous >= 0):
            yield (previous := labels)


def _restore_constrained_nodes(
    labels: np.ndarray, partition: np.ndarray, links: Links
) -> np.ndarray:
    """Return constrained nodes to their cluster, restoring it if it was dropped."""
    is_missing = (labels < 0) & (links.groups >= 0)
    if not is_missing.any():
        return labels
    is_kept = labels >= 0
    clusters = find_modes(partition[is_kept], labels[is_kept], partition.max() + 1)
    dropped = np.intersect1d(partition[is_missing], np.flatnonzero(clusters < 0))
    clusters[dropped] = labels.max() + 1 + dropped
    is_restored = is_missing | np.isin(partition, dropped)
    return renumber_labels(np.where(is_restored, clusters[partition], labels))


def _steer_labels(
    view: View, labels: np.ndarray, links: Links, ensemble: Ensemble
) -> np.ndarray:
    if (links.classes >= 0).any():
        labels = apply_known_classes(view, labels, links.node_classes, ensemble)
    if len(links.classes):
        labels = apply_pairs(view, labels, links)
    return enforce_bounds(view, labels, links)


def _build_ensemble(pool: Pool, ranking: Ranking, view: View) -> Ensemble:
    indices = np.argsort(-ranking.scores, kind="stable")[:_ENSEMBLE_SIZE]
    if not len(indices):
        return []
    probabilities = softmax(ranking.scores[indices] / _ENSEMBLE_TEMPERATURE)
    partitions = transfer_labels((pool.entries[index] for index in indices), view)
    return list(zip(partitions, probabilities, strict=True))


def transfer_labels(entries: Iterable[Entry], view: View) -> Iterator[np.ndarray]:
    """Yield the labels that the entries of a pool give to the nodes of a full view."""
    sources = None
    for entry in entries:
        if entry.candidate.full_labels is not None:
            yield entry.candidate.full_labels.astype(np.int64)
        elif entry.view.problem is view.problem:
            yield entry.labels[entry.view.nodes.node_of_row[view.nodes.first_rows]]
        else:
            if sources is None:  # The pool of a sample has only one view.
                seeds = np.full(view.n_nodes, -1)
                seeds[get_full_nodes(entry.view, view)] = np.arange(entry.view.n_nodes)
                sources = propagate_labels(view.nodes.neighbors, seeds)
            yield convert_noise_to_singletons(map_labels(entry.labels, sources))
