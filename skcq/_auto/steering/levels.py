"""Make `must_link` and `cannot_link` hold in every level of the hierarchy."""

import numpy as np

from skcq._arrays.labels import renumber_labels
from skcq._auto.steering.cluster_graph import find_first_nodes, sum_by_cluster
from skcq._auto.steering.links import build_links
from skcq._auto.views import View


def constrain_levels(
    view: View, levels: list[np.ndarray], main_level: int
) -> tuple[list[np.ndarray], int]:
    """Return the levels in which the pairs hold, and the new index of `main_level`.

    Known labels apply to the main level only: a coarser level may group the classes,
    and a finer one may divide them.
    """
    constraints = view.problem.constraints
    if constraints is None:
        return levels, main_level
    pairs = constraints._replace(classes=np.full_like(constraints.classes, -1))
    links = build_links(pairs, view.nodes)
    kept = [labels for labels in levels[:main_level] if not links.has_conflict(labels)]
    index = len(kept)
    kept.append(levels[main_level])
    weights = view.nodes.weights
    min_size = view.problem.bounds.get_min_size(weights)
    # Each group follows its first node, which keeps the levels nested.
    first_nodes = find_first_nodes(links.groups)
    for labels in levels[main_level + 1 :]:
        labels = renumber_labels(links.assign_groups(labels, labels[first_nodes]))
        is_finer = labels.max() > kept[-1].max()
        if is_finer and sum_by_cluster(labels, weights).min() >= min_size:
            kept.append(labels)
    return kept, index
