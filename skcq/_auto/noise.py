"""Decide which nodes of the winning partition belong to no cluster."""

import numpy as np
from scipy import sparse

from skcq._arrays.labels import (
    drop_small_clusters,
    find_outlier_clusters,
    group_indices,
    map_labels,
    renumber_labels,
)
from skcq._arrays.rows import convert_format, drop_empty_columns
from skcq._auto.views import View
from skcq._distances.metrics import select_samples
from skcq._distances.moments import compute_group_sums, compute_group_weights
from skcq._distances.pairwise import compute_distance_matrix
from skcq._graph.construction import (
    DISJOINT_DISTANCE,
    Nodes,
    find_low_density_nodes,
    is_text_matrix,
)
from skcq._graph.louvain import split_disconnected

# A component is distant if its gap to the rest of its cluster is this many diameters of
# that rest and, if it is compact, this fraction of the median of all distances.
_MIN_DISTANCE_IN_DIAMETERS = 1.5
_MIN_DISTANCE_IN_MEDIANS = 0.75
# The median is ignored if a split affects at most this fraction of the pairs of nodes
# that share a cluster. The adjusted Rand index, and so the ranker, hardly notices that.
_MAX_UNNOTICED_PAIR_FRACTION = 0.02
# With fewer nodes, a component has no reliable diameter.
_MIN_COMPONENT_SIZE = 10
# Diameters are estimated from this many nodes, and at most as many components tested.
_MAX_MEASURED_NODES = 200
# A small cluster is kept if other nodes are this many times as far as its own.
_MIN_SEPARATION_RATIO = 2
# The node of a dropped cluster joins the cluster that holds this fraction of its
# neighbors, if it is within this many k-NN radii of it.
_MIN_SURROUNDING_FRACTION = 0.85
_MAX_RELATIVE_GAP = 1.5
# Whether a cluster has a low density is decided by its nodes among the first this many.
_MAX_VOTING_NODES = 8000
# A term in fewer texts is too rare to test for independence of the clusters.
_MIN_DOCUMENT_FREQUENCY = 5
# The values of Cohen's kappa below which a term is independent of the clusters, and
# above which it belongs to one.
_MAX_BACKGROUND_KAPPA = 0.15
_MIN_EXCLUSIVE_KAPPA = 0.8


def _measure_distances(view: View, rows: np.ndarray) -> np.ndarray:
    subset = select_samples(view.X, rows, view.metric)
    return compute_distance_matrix(subset, np.arange(len(rows)), view.metric)


def split_distant_components(view: View, labels: np.ndarray) -> np.ndarray:
    """Make a cluster of each graph component that is far from the rest of its own.

    A sample can miss a small group, and candidates then merge it into any cluster.
    """
    components = split_disconnected(view.communities.graph, labels.astype(np.uint32))
    if components.max() == labels.max():
        return labels
    probed = view.nodes.first_rows[:_MAX_MEASURED_NODES]
    min_gap = _MIN_DISTANCE_IN_MEDIANS * np.median(_measure_distances(view, probed))
    sizes = np.bincount(components)
    representatives = np.unique(components, return_index=True)[1]
    members = group_indices(components, len(sizes))
    new_labels = labels[representatives]
    max_pairs = _MAX_UNNOTICED_PAIR_FRACTION * np.sum(np.bincount(labels) ** 2) / 2
    for siblings in group_indices(new_labels.copy(), labels.max() + 1):
        main, *others = siblings[np.argsort(-sizes[siblings], kind="stable")]
        if not others or sizes[main] < _MIN_COMPONENT_SIZE:
            continue
        tested = np.array(others[:_MAX_MEASURED_NODES])
        core = members[main][:_MAX_MEASURED_NODES]
        rows = view.nodes.first_rows[[*core, *representatives[tested]]]
        distances = _measure_distances(view, rows)
        diameter = np.quantile(distances[: len(core), : len(core)], 0.95)
        gaps = distances[len(core) :, : len(core)].min(axis=1)
        is_scattered = (
            view.nodes.neighbors.distances[representatives[tested], 0] > diameter
        )
        is_unnoticed = (sizes[tested] >= _MIN_COMPONENT_SIZE) & (
            sizes[tested] * sizes[main] <= max_pairs
        )
        is_distant = (gaps > min_gap) | is_scattered | is_unnoticed
        distant = tested[is_distant & (gaps > _MIN_DISTANCE_IN_DIAMETERS * diameter)]
        new_labels[distant] = labels.max() + 1 + distant
    return renumber_labels(new_labels[components])


def _find_majorities(
    labels: np.ndarray, n_clusters: int, mask: np.ndarray
) -> np.ndarray:
    """Return for each cluster whether most of its nodes are in `mask`."""
    return compute_group_weights(labels, n_clusters, np.where(mask, 1.0, -1.0)) > 0


def _find_separated_clusters(
    nodes: Nodes, labels: np.ndarray, is_tested: np.ndarray
) -> np.ndarray:
    """Return a mask of the tested clusters that are far from all other nodes."""
    tested = np.flatnonzero(map_labels(is_tested, labels) > 0)
    neighbors = nodes.neighbors.indices[tested]
    distances = np.where(
        neighbors < 0, DISJOINT_DISTANCE, nodes.neighbors.distances[tested]
    )
    is_inside = (labels[neighbors] == labels[tested, None]) & (neighbors >= 0)
    inside = distances.min(axis=1, where=is_inside, initial=np.inf)
    inside[nodes.weights[tested] >= 2] = 0
    outside = distances.min(axis=1, where=~is_inside, initial=np.inf)
    return _find_majorities(
        labels[tested], len(is_tested), _MIN_SEPARATION_RATIO * inside < outside
    )


def drop_outlier_clusters(nodes: Nodes, labels: np.ndarray) -> np.ndarray:
    """Label as -1 the tiny and the low-density clusters, unless well separated."""
    n_clusters = labels.max() + 1
    voters = slice(_MAX_VOTING_NODES)
    is_suspect = find_outlier_clusters(
        compute_group_weights(labels, n_clusters, nodes.weights)
    )
    is_suspect |= _find_majorities(
        labels[voters], n_clusters, find_low_density_nodes(nodes, voters)
    )
    is_dropped = is_suspect & ~_find_separated_clusters(nodes, labels, is_suspect)
    kept = np.where(map_labels(is_dropped, labels) != 0, -1, labels)
    dropped = np.flatnonzero(kept != labels)
    kept[dropped] = _find_surrounding_clusters(nodes, kept, dropped)
    return renumber_labels(kept)


def _find_surrounding_clusters(
    nodes: Nodes, labels: np.ndarray, queried: np.ndarray
) -> np.ndarray:
    """Return the cluster that closely surrounds each queried node, or -1."""
    indices, distances = (array[queried] for array in nodes.neighbors)
    neighbor_labels = map_labels(labels, indices)
    nearest = np.arange(len(queried)), (neighbor_labels >= 0).argmax(axis=1)
    is_inside = neighbor_labels == neighbor_labels[nearest][:, None]
    gaps = distances[nearest]
    scales = nodes.neighbors.distances[indices[nearest]]
    is_surrounded = is_inside.mean(axis=1) >= _MIN_SURROUNDING_FRACTION
    is_surrounded &= gaps <= _MAX_RELATIVE_GAP * scales[:, -1]
    # A cluster with fewer nodes than a list of neighbors cannot surround any.
    outside = distances.min(axis=1, where=~is_inside, initial=np.inf)
    is_adjacent = (_MIN_SEPARATION_RATIO * gaps < outside) & (
        gaps <= _MIN_SEPARATION_RATIO * scales[:, 0]
    )
    return np.where(is_surrounded | is_adjacent, neighbor_labels[nearest], -1)


def drop_texts_without_topic(view: View, labels: np.ndarray) -> np.ndarray:
    """Label as -1 the texts whose terms all occur independently of the clusters.

    Such texts are near each other through common words alone. The test compares how
    often two texts with a term share a cluster with how often any two texts do.
    """
    X = view.problem.X
    probe = view.nodes.first_rows[:_MAX_MEASURED_NODES]
    if labels.max() < 1 or not is_text_matrix(X[probe], view.problem.metric):
        return labels
    terms = convert_format(drop_empty_columns(X[view.nodes.first_rows]), dense=False)
    terms = sparse.csr_array(terms != 0, dtype=np.float64)
    n_clusters = labels.max() + 1
    counts = sparse.csr_array(
        compute_group_sums(terms, labels, n_clusters, np.ones(len(labels)))
    )
    frequencies = counts.sum(axis=0)
    together = counts.power(2).sum(axis=0) - frequencies
    fractions = np.bincount(labels + 1)[1:] / np.count_nonzero(labels >= 0)
    chance = fractions @ fractions
    # Cohen's kappa: 0 for a term that is independent, 1 for one within a cluster.
    kappas = (together / np.maximum(frequencies * (frequencies - 1), 1) - chance) / (
        1 - chance
    )
    is_background = (frequencies >= _MIN_DOCUMENT_FREQUENCY) & (
        kappas < _MAX_BACKGROUND_KAPPA
    )
    has_topic = terms @ ~is_background > 0
    # Unless texts typically have exclusive terms, only whole clusters are dropped.
    is_leftover = ~_find_majorities(labels, n_clusters, has_topic)
    if not has_topic.any():
        return labels
    if np.median((terms @ (kappas > _MIN_EXCLUSIVE_KAPPA))[has_topic]) < 2:
        has_topic |= map_labels(is_leftover, labels) == 0
    return renumber_labels(np.where(has_topic, labels, -1))


def label_noise(view: View, labels: np.ndarray) -> np.ndarray:
    """Return the final labels of the nodes of `view`, given a partition of all."""
    labels = split_distant_components(view, labels)
    bounds = view.problem.bounds
    if bounds.min_fraction is None:
        return drop_outlier_clusters(view.nodes, drop_texts_without_topic(view, labels))
    weights = view.nodes.weights
    return drop_small_clusters(labels, weights, bounds.get_min_size(weights))
