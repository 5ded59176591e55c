"""Bring the number and the sizes of a partition's clusters within the bounds."""

import numpy as np

from skcq._arrays.labels import map_labels, renumber_labels
from skcq._auto.steering.balancing import balance_sizes
from skcq._auto.steering.cluster_graph import sum_by_cluster
from skcq._auto.steering.coloring import resolve_conflicts
from skcq._auto.steering.links import InfeasibleError, Links, build_links
from skcq._auto.steering.merging import merge_clusters
from skcq._auto.steering.splitting import split_clusters
from skcq._auto.views import View


def is_feasible(view: View) -> bool:
    try:
        check_feasibility(view)
    except InfeasibleError:
        return False
    return True


def check_feasibility(view: View) -> None:
    """Raise InfeasibleError for a contradiction, or bounds that counting rules out."""
    links = build_links(view.problem.constraints, view.nodes)
    bounds = view.problem.bounds
    weights = view.nodes.weights
    min_size = bounds.get_min_size(weights)
    max_size = bounds.get_max_size(weights)
    total = weights.sum()
    n_units = np.count_nonzero(links.groups < 0) + len(links.classes)
    n_classes = np.count_nonzero(links.classes >= 0)
    n_required = max(bounds.min_clusters, int(n_classes))
    heaviest = max(weights.max(), sum_by_cluster(links.groups, weights).max(initial=0))
    if bounds.min_clusters > view.n_nodes:
        reason = (
            f"X has only {view.n_nodes} distinct rows "
            f"(n_samples={len(view.problem.weights)})"
        )
    elif bounds.min_clusters > n_units:
        reason = f"known_labels and must_link leave at most {n_units} clusters"
    elif n_classes > bounds.max_clusters:
        reason = f"known_labels has {n_classes} different labels"
    elif min_size > max_size and bounds.max_fraction < 1:
        reason = "min_cluster_size exceeds max_cluster_size"
    elif n_required > 1 and n_required * min_size > total * (1 + 1e-9):
        reason = f"{total:g} rows are too few for {n_required} clusters of that size"
    elif bounds.max_clusters * max_size < total:
        reason = (
            f"{total:g} rows do not fit in {bounds.max_clusters} clusters of that size"
        )
    elif heaviest > max_size:
        reason = f"{heaviest:g} rows are equal or linked, and must share a cluster"
    else:
        return
    raise InfeasibleError(f"Cannot satisfy {bounds.description}: {reason}.")


def enforce_bounds(view: View, labels: np.ndarray, links: Links) -> np.ndarray:
    """Split, merge and balance clusters. `labels` must respect `links`.

    Nodes labeled -1 stay so. `is_admissible` tells whether this succeeded.
    """
    bounds = view.problem.bounds
    weights = view.nodes.weights
    min_size = bounds.get_min_size(weights)
    max_size = bounds.get_max_size(weights)
    labels = split_clusters(view, labels, bounds.min_clusters, links, max_size)
    max_clusters = bounds.max_clusters
    if min_size:
        sizes = sum_by_cluster(labels, weights)
        n_large = max(int(np.count_nonzero(sizes >= min_size)), bounds.min_clusters)
        labels = merge_clusters(view, labels, n_large, links, max_size)
        max_clusters = min(max_clusters, max(sizes.sum() * (1 + 1e-9) // min_size, 1))
    labels = merge_clusters(view, labels, max_clusters, links, max_size)
    # If that left too many clusters, break a rule to merge them, and then repair it.
    labels = merge_clusters(view, labels, max_clusters, links)
    labels = merge_clusters(view, labels, max_clusters, links.drop_conflicts())
    labels = renumber_labels(resolve_conflicts(view, labels, links))
    return balance_sizes(view, labels, links, min_size, max_size)


def is_admissible(view: View, labels: np.ndarray, links: Links) -> bool:
    """Return whether all bounds and constraints hold in `labels`."""
    bounds = view.problem.bounds
    weights = view.nodes.weights
    sizes = sum_by_cluster(labels, weights)
    clusters = links.find_clusters(labels)
    class_clusters = clusters[links.classes >= 0]
    return bool(
        bounds.min_clusters <= len(sizes) <= bounds.max_clusters
        and sizes.min() >= bounds.get_min_size(weights)
        and sizes.max() <= bounds.get_max_size(weights)
        and (clusters >= 0).all()
        and (map_labels(clusters, links.groups) == labels)[links.groups >= 0].all()
        and len(np.unique(class_clusters)) == len(class_clusters)
        and not links.has_conflict(labels)
    )
