"""The constraints on the rows, expressed on the nodes of a view."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from skcq._arrays.labels import map_labels
from skcq._auto.constraints import Constraints
from skcq._graph.construction import Nodes


class InfeasibleError(ValueError):
    """The bounds and the constraints do not all hold in any partition found."""


class Links(NamedTuple):
    """Groups of nodes that must share a cluster, and the groups that must not."""

    groups: np.ndarray  # The group of each node, or -1 if it is unconstrained.
    classes: np.ndarray  # The known class of each group, or -1. No class has two.
    conflicts: np.ndarray  # The pairs of groups from `cannot_link`.

    @property
    def node_classes(self) -> np.ndarray:
        return map_labels(self.classes, self.groups)

    def drop_conflicts(self) -> Self:
        return self._replace(conflicts=self.conflicts[:0])

    def find_clusters(self, labels: np.ndarray) -> np.ndarray:
        """Return the cluster that holds the most nodes of each group, or -1."""
        is_counted = (self.groups >= 0) & (labels >= 0)
        return find_modes(
            self.groups[is_counted], labels[is_counted], len(self.classes)
        )

    def assign_groups(self, labels: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """Return `labels` with the nodes of each group in its entry of `clusters`."""
        return np.where(self.groups < 0, labels, map_labels(clusters, self.groups))

    def join_groups(self, labels: np.ndarray) -> np.ndarray:
        """Move the nodes of each group to the cluster that holds most of them."""
        return self.assign_groups(labels, self.find_clusters(labels))

    def has_conflict(self, labels: np.ndarray) -> bool:
        first, second = self.find_clusters(labels)[self.conflicts].T
        return bool((first == second).any())


def find_modes(keys: np.ndarray, values: np.ndarray, n_keys: int) -> np.ndarray:
    """Return the most frequent (then lowest) value for each key, or -1 for none."""
    width = values.max(initial=0) + 1
    cells, counts = np.unique(keys * width + values, return_counts=True)
    cell_keys, cell_values = np.divmod(cells[np.argsort(-counts, kind="stable")], width)
    present, firsts = np.unique(cell_keys, return_index=True)
    modes = np.full(n_keys, -1)
    modes[present] = cell_values[firsts]
    return modes


def build_links(constraints: Constraints | None, nodes: Nodes) -> Links:
    """Return the links of `nodes`; raise InfeasibleError for a contradiction."""
    n_nodes = len(nodes.weights)
    if constraints is None:
        return Links(np.full(n_nodes, -1), np.arange(0), np.empty((0, 2), np.int64))
    graph = _connect_rows(constraints, nodes.node_of_row)
    components = connected_components(graph, directed=False)[1].astype(np.int64)
    _check_consistency(constraints, nodes.node_of_row, graph, components)

    rows = constraints.find_rows()
    node_components = components[nodes.first_rows]
    # Numbered in the order of the nodes, so that the order of the rows has no effect.
    kept = node_components[np.isin(node_components, components[rows])]
    kept = kept[np.sort(np.unique(kept, return_index=True)[1])]
    group_of_component = np.full(len(components), -1)
    group_of_component[kept] = np.arange(len(kept))
    row_groups = group_of_component[components]
    classes = np.full(len(kept), -1)
    labeled = rows[(constraints.classes[rows] >= 0) & (row_groups[rows] >= 0)]
    classes[row_groups[labeled]] = constraints.classes[labeled]
    conflicts = row_groups[constraints.cannot_link]
    conflicts = np.unique(np.sort(conflicts[(conflicts >= 0).all(axis=1)]), axis=0)
    return Links(row_groups[nodes.first_rows], classes, conflicts)


def _connect_rows(
    constraints: Constraints, node_of_row: np.ndarray
) -> sparse.csr_array:
    """Return the graph of `must_link`, of equal labels and of equal rows."""
    n_rows = len(node_of_row)
    edges = [constraints.must_link]
    for keys in constraints.classes, node_of_row:
        rows = np.flatnonzero(keys >= 0)
        _, firsts, inverse = np.unique(
            keys[rows], return_index=True, return_inverse=True
        )
        edges.append(np.column_stack([rows, rows[firsts][inverse]]))
    pairs = np.concatenate(edges)
    return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), (n_rows, n_rows))


def _check_consistency(
    constraints: Constraints,
    node_of_row: np.ndarray,
    graph: sparse.csr_array,
    components: np.ndarray,
) -> None:
    classes = constraints.classes
    labeled = np.flatnonzero(classes >= 0)
    # Equal rows come first, since they are the most direct contradiction.
    for keys in node_of_row, components:
        rows = labeled[keys[labeled] >= 0]
        rows = rows[keys[rows].argsort(kind="stable")]
        is_clash = (np.diff(keys[rows]) == 0) & (np.diff(classes[rows]) != 0)
        if is_clash.any():
            first, second = rows[is_clash.argmax() :][:2]
            names = [constraints.names[classes[row]] for row in (first, second)]
            raise InfeasibleError(
                f"known_labels has {names[0]!r} for row {first} and {names[1]!r} for "
                f"row {second}, but {_explain_link(first, second, node_of_row, graph)}."
            )
    pairs = constraints.cannot_link
    for first, second in pairs[components[pairs[:, 0]] == components[pairs[:, 1]]]:
        raise InfeasibleError(
            f"cannot_link separates rows {first} and {second}, but "
            f"{_explain_link(first, second, node_of_row, graph)}."
        )


def _explain_link(
    first: int, second: int, node_of_row: np.ndarray, graph: sparse.csr_array
) -> str:
    if first == second:
        return "they are the same row. Remove the pair"
    if node_of_row[first] == node_of_row[second] >= 0:
        return (
            "these rows are equal after preprocessing, and equal rows share a cluster. "
            "Correct or remove one of the two entries"
        )
    predecessors = breadth_first_order(graph, second, directed=False)[1]
    path = [first]
    while path[-1] != second:
        path.append(predecessors[path[-1]])
    return (
        "must_link, equal known_labels or equal rows join them through rows "
        f"{', '.join(map(str, path))}. Remove one of these constraints"
    )
