"""Continue the clusters of a previous model on new data.

Two fits to similar data differ wherever the structure is ambiguous. So a node keeps the
id that the previous model predicts, unless the new fit gives a reason to change it: the
node lies where the previous data had no rows, or the new groups are well separated.
"""

from collections.abc import Hashable

import numpy as np

from skcq._arrays.labels import (
    convert_noise_to_singletons,
    drop_small_clusters,
    find_outlier_clusters,
    map_labels,
)
from skcq._auto.changes import (
    ClusterSizes,
    compute_fractions,
    count_overlaps,
    find_correspondences,
    sum_weights,
    summarize_changes,
)
from skcq._auto.hierarchy import nest_levels
from skcq._auto.identity import (
    IdentifiedClusters,
    find_constrained_clusters,
    inherit_ids,
    number_clusters,
)
from skcq._auto.novelty import VANISHING_FACTOR, find_novel_groups
from skcq._auto.prior import MIN_REJECTED_FRACTION, Prior
from skcq._auto.selection import Selection
from skcq._auto.separation import find_distant_parts
from skcq._auto.views import View
from skcq._graph.construction import Nodes, renumber_by_first_row
from skcq._graph.propagation import propagate_labels

# Two clusters match if their common weight is at least this fraction of each.
_MIN_MATCH_FRACTION = 0.8
# A cluster of fewer expected rows can shrink by `VANISHING_FACTOR` by chance.
_MIN_VANISHING_SIZE = 20
# Unless the groups are clear, a smaller group of unrelated rows is noise.
_MIN_ADDED_SIZE = 5
# With fewer nodes, the verdict "none" is no evidence that clear groups have merged.
_MIN_NODES_FOR_SINGLE_CLUSTER = 200


def continue_clusters(selection: Selection, prior: Prior) -> IdentifiedClusters:
    """Return the clusters of a warm start, with the previous ids and names."""
    view = selection.view
    nodes = view.nodes
    prior = prior.select_rows(nodes.first_rows)
    cold = number_clusters(selection)
    cold_labels = cold.levels[cold.level]
    is_clear = _are_groups_clear(selection, prior)
    groups, origins = _find_origins(view, cold_labels, prior, is_clear)
    min_size = view.problem.bounds.get_min_size(nodes.weights)
    # Only the cold labels are certain to respect the bounds and the constraints.
    for is_trusted in (is_clear, True):
        labels = _reconcile_labels(nodes, groups, origins, prior, is_trusted)
        labels = _split_separated_clusters(view, labels, origins, prior)
        labels = drop_small_clusters(labels, nodes.weights, min_size)
        if _is_permitted(view, labels):
            break
    else:
        labels = cold_labels
    labels = renumber_by_first_row(labels, nodes)

    others = cold.levels[: cold.level] + cold.levels[cold.level + 1 :]
    levels = [labels]
    level = 0
    if labels.max() >= 0:
        alternatives = map(convert_noise_to_singletons, others)
        levels, level = nest_levels(labels, alternatives, nodes, min_size)
    levels = [renumber_by_first_row(each, nodes) for each in levels]
    levels[level] = ids = inherit_ids(origins, labels, nodes.weights, len(prior.sizes))

    sizes = sum_weights(ids, nodes.weights, len(prior.sizes))
    changes = summarize_changes(
        find_correspondences(origins, ids, nodes.weights),
        ClusterSizes(range(len(prior.sizes)), prior.sizes.round()),
        ClusterSizes(range(len(sizes)), sizes.round()),
    )
    names = {key: name for key, name in prior.names.items() if sizes[key]}
    names |= _name_known_classes(view, ids)
    steered_ids = {key for key in prior.steered_ids if sizes[key]}
    steered_ids.update(find_constrained_clusters(view, ids))
    return IdentifiedClusters(
        levels, level, names, len(sizes), sorted(steered_ids), changes
    )


def _are_groups_clear(selection: Selection, prior: Prior) -> bool:
    if selection.structure == "none" and prior.structure == "clear":
        return selection.view.n_nodes >= _MIN_NODES_FOR_SINGLE_CLUSTER
    return selection.structure == "clear"


def _find_origins(
    view: View, labels: np.ndarray, prior: Prior, is_trusted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return `labels` with novel groups apart, and the id that each node continues.

    That id is -1 in a novel group, and for the last nodes of a vanished cluster.
    """
    weights = view.nodes.weights
    novel_groups = find_novel_groups(view, labels, prior, is_trusted)
    is_novel = novel_groups >= 0
    groups = np.where(is_novel, labels.max() + 1 + novel_groups, labels)
    origins = np.where(is_novel | (prior.is_rejected & (labels < 0)), -1, prior.labels)
    expected_sizes = prior.sizes * weights.sum() / max(prior.sizes.sum(), 1)
    sizes = sum_weights(origins, weights, len(prior.sizes))
    has_vanished = find_outlier_clusters(sizes)
    has_vanished &= VANISHING_FACTOR * sizes < expected_sizes
    has_vanished &= expected_sizes >= _MIN_VANISHING_SIZE
    sources, targets, overlaps = count_overlaps(origins, groups, weights)
    has_vanished[sources[2 * overlaps > sum_weights(groups, weights)[targets]]] = False
    return groups, np.where(map_labels(has_vanished, origins) > 0, -1, origins)


def _reconcile_labels(
    nodes: Nodes,
    groups: np.ndarray,
    origins: np.ndarray,
    prior: Prior,
    is_trusted: bool,
) -> np.ndarray:
    """Return labels that follow either the new `groups` or the previous `origins`.

    Novel groups become clusters. If `is_trusted`, so do all groups that the user has
    not shaped. Other nodes move only between two clusters that both match a group.
    """
    weights = nodes.weights
    sources, targets, overlaps = count_overlaps(origins, groups, weights)
    source_sizes = sum_weights(origins, weights)[sources]
    target_sizes = sum_weights(groups, weights)[targets]
    # The pairs are sorted by overlap, so the last assignment is the largest.
    order = overlaps.argsort(kind="stable")
    main_origins = np.full(groups.max() + 1, -1)
    main_origins[targets[order]] = sources[order]

    is_adopted = map_labels(main_origins, groups) < 0
    if is_trusted:
        is_steered = np.isin(sources, prior.steered_ids)
        is_steered &= 2 * overlaps > np.minimum(source_sizes, target_sizes)
        is_adopted |= ~np.isin(groups, targets[is_steered])
    else:
        is_adopted &= np.bincount(groups + 1, weights)[groups + 1] >= _MIN_ADDED_SIZE
    is_adopted &= groups >= 0
    is_match = overlaps >= _MIN_MATCH_FRACTION * np.maximum(source_sizes, target_sizes)
    follows_group = np.isin(groups, targets[is_match]) & np.isin(
        origins, sources[is_match]
    )
    follows_group |= compute_fractions(origins, is_adopted, weights) > 0.5
    is_noise = (groups < 0) & (origins < 0)

    labels = np.where(follows_group, map_labels(main_origins, groups), origins)
    labels = np.where(is_adopted, len(prior.sizes) + groups, labels)
    is_open = (labels < 0) & ~is_noise
    labels[is_open] = propagate_labels(nodes.neighbors, labels)[is_open]
    return np.where((labels < 0) & is_open, map_labels(main_origins, groups), labels)


def _split_separated_clusters(
    view: View, labels: np.ndarray, origins: np.ndarray, prior: Prior
) -> np.ndarray:
    """Split each continued cluster that changed its shape into distant parts.

    Unless the verdict is "clear", the new groups do not replace the previous ones.
    """
    weights = view.nodes.weights
    is_free = (origins >= 0) & ~np.isin(origins, prior.steered_ids)
    fractions = compute_fractions(labels, prior.is_rejected & is_free, weights)
    is_changed = fractions > MIN_REJECTED_FRACTION
    if not is_changed.any():
        return labels
    parts = find_distant_parts(view, np.where(is_changed, labels, -1))
    return np.where(parts < 0, labels, labels.max() + 1 + parts)


def _is_permitted(view: View, labels: np.ndarray) -> bool:
    """Return whether node `labels` (0, 1, ... or -1) respect bounds and constraints."""
    bounds = view.problem.bounds
    sizes = sum_weights(labels, view.nodes.weights)
    if bounds.clip_count(len(sizes)) != len(sizes):
        return False
    if sizes.max() > bounds.get_max_size(view.nodes.weights):
        return False
    if (constraints := view.problem.constraints) is None:
        return True
    row_labels = map_labels(labels, view.nodes.node_of_row)
    is_known = constraints.classes >= 0
    pairs = np.unique([constraints.classes[is_known], row_labels[is_known]], axis=1)
    together = row_labels[constraints.must_link]
    apart = row_labels[constraints.cannot_link]
    return bool(
        pairs.shape[1] == len(constraints.names) == len(np.unique(pairs[1]))
        and min(each.min(initial=0) for each in (pairs, together, apart)) >= 0
        and (together[:, 0] == together[:, 1]).all()
        and (apart[:, 0] != apart[:, 1]).all()
    )


def _name_known_classes(view: View, ids: np.ndarray) -> dict[int, Hashable]:
    if (constraints := view.problem.constraints) is None:
        return {}
    row_ids = map_labels(ids, view.nodes.node_of_row)
    is_named = (constraints.classes >= 0) & (row_ids >= 0)
    pairs = np.unique([row_ids[is_named], constraints.classes[is_named]], axis=1)
    return {key: constraints.names[code] for key, code in pairs.T.tolist()}
