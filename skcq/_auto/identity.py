"""The ids and the names of clusters."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from skcq._arrays.labels import map_labels
from skcq._auto.changes import ClusterChanges, find_correspondences
from skcq._auto.selection import Selection
from skcq._auto.views import View
from skcq._graph.construction import renumber_by_first_row


class IdentifiedClusters(NamedTuple):
    """Nested labelings of the nodes, of which `levels[level]` holds the cluster ids."""

    levels: list[np.ndarray]
    level: int
    names: dict[int, Hashable]
    next_id: int  # No cluster has had this id or a higher one.
    steered_ids: list[int]  # The clusters that edits or constraints have shaped.
    changes: ClusterChanges | None


def number_clusters(selection: Selection) -> IdentifiedClusters:
    """Return the clusters of a fit without a warm start."""
    nodes = selection.view.nodes
    levels = [renumber_by_first_row(labels, nodes) for labels in selection.levels]
    labels = levels[selection.level]
    return IdentifiedClusters(
        levels,
        selection.level,
        names=selection.names,
        next_id=int(labels.max()) + 1,
        steered_ids=find_constrained_clusters(selection.view, labels),
        changes=None,
    )


def find_constrained_clusters(view: View, labels: np.ndarray) -> list[int]:
    """Return the clusters among the node `labels` that have a constrained row."""
    if (constraints := view.problem.constraints) is None:
        return []
    is_constrained = constraints.classes >= 0
    is_constrained[constraints.must_link] = True
    is_constrained[constraints.cannot_link] = True
    clusters = map_labels(labels, view.nodes.node_of_row[is_constrained])
    return np.unique(clusters[clusters >= 0]).tolist()


def inherit_ids(
    previous_ids: np.ndarray, labels: np.ndarray, weights: np.ndarray, next_id: int
) -> np.ndarray:
    """Replace `labels` (0, 1, ... or -1) by ids, with new ones from `next_id` on.

    Each previous id goes to the corresponding cluster that has most of its weight.
    """
    ids = np.full(labels.max() + 1, -1)
    inherited = set()
    for previous_id, label in find_correspondences(previous_ids, labels, weights):
        if ids[label] < 0 and previous_id not in inherited:
            ids[label] = previous_id
            inherited.add(previous_id)
    is_new = ids < 0
    ids[is_new] = next_id + np.arange(is_new.sum())
    return map_labels(ids, labels)
