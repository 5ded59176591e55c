"""Merge, split and rename the clusters of a fitted `AutoClustering`."""

import math
from collections.abc import Iterable, Mapping, Sized
from typing import Any, Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.utils.validation import check_is_fitted

from skcq._arrays.labels import find_outlier_clusters, map_labels, renumber_labels
from skcq._arrays.rows import Rows
from skcq._auto.changes import sum_weights
from skcq._auto.fingerprint import compute_fingerprints, find_changed_rows
from skcq._auto.hierarchy import divide_clusters
from skcq._auto.identity import inherit_ids
from skcq._auto.prediction import VotingClusterer
from skcq._auto.problem import Bounds, Problem
from skcq._auto.selection import select_partition
from skcq._auto.steering.cluster_graph import aggregate_edges, get_adjacency
from skcq._auto.steering.links import build_links
from skcq._auto.steering.merging import merge_clusters
from skcq._auto.views import View
from skcq._graph.construction import Nodes, renumber_by_first_row
from skcq._graph.propagation import propagate_labels
from skcq._graph.reference import extend_reference_set
from skcq._graph.voting import collect_node_votes
from skcq._runtime.errors import rollback_on_error
from skcq._runtime.tasks import FitTask
from skcq._typing import Data, RandomStateLike
from skcq._validation.dask import check_not_dask, remap_lazy_labels
from skcq._validation.frames import collect_if_lazy, select_rows
from skcq._validation.parameters import check_count, check_seed, is_integer

# Besides the cluster's rows, a split compares this many rows with the training data.
_N_VERIFIED_ROWS = 256
# A split stops at disconnected parts, unless one has more than this fraction of rows.
_MAX_COMPONENT_FRACTION = 0.8
_NOT_TRAINING_DATA = "X must be the data of the last fit, in the same row order"


class EditableClusterer(VotingClusterer):
    """The edits. They replace arrays, so the `labels_` that a caller holds stay."""

    random_state: RandomStateLike
    _next_id: int
    _steered_ids: list[int]

    @rollback_on_error
    def merge_clusters(self, cluster_ids: Iterable[int]) -> Self:
        """Merge clusters into one, in place.

        The result has the lowest of their ids, and the name of the lowest that has one.
        At coarser levels, it joins the parent of its largest part.

        Parameters
        ----------
        cluster_ids : iterable of int
            Two or more values of `cluster_ids_`.

        Returns
        -------
        self
            The edited estimator.
        """
        check_is_fitted(self)
        is_iterable = np.iterable(cluster_ids) and not isinstance(cluster_ids, str)
        values = cluster_ids if is_iterable else []
        ids = sorted({self._check_cluster_id(value) for value in values})
        if len(ids) < 2:
            raise ValueError(
                "cluster_ids must hold at least two different ids, such as [3, 7]; got "
                f"{cluster_ids!r}."
            )
        node_labels = self._node_labels
        sizes = sum_weights(node_labels, self._reference["node_weights"])
        representative = np.argmax(node_labels == ids[sizes[ids].argmax()])
        node_levels = list(self._node_levels)
        row_levels = list(self.levels_)
        for level in range(self.level_ + 1):
            table = np.empty(len(sizes) + 1, np.int64)  # The last entry is for -1.
            table[node_labels] = node_levels[level]
            is_main = level == self.level_
            table[ids] = ids[0] if is_main else node_levels[level][representative]
            node_levels[level] = map_labels(table[:-1], node_labels)
            row_levels[level] = remap_lazy_labels(table[:-1], self.labels_)
        self._defer_probabilities(self._get_estimated_probabilities())
        self._store_levels(node_levels, row_levels)

        names = dict(self.cluster_names_)
        if merged_names := [names.pop(each) for each in ids if each in names]:
            names[ids[0]] = merged_names[0]
        self.cluster_names_ = names
        self._steered_ids = sorted({*self._steered_ids} - {*ids} | {ids[0]})
        return self

    @rollback_on_error
    def split_cluster(
        self, cluster_id: int, X: Data, n_clusters: int | None = None
    ) -> Self:
        """Split one cluster along its own structure, in place.

        The largest part keeps the id and the name, and the others get unused ids. Every
        row of the cluster joins a part.

        Parameters
        ----------
        cluster_id : int
            A value of `cluster_ids_`.
        X : {array-like, sparse matrix, data frame, list of texts}
            The data of the last fit, in the same row order.
        n_clusters : int, default=None
            The number of parts, at least 2. None chooses it, up to the square root of
            the number of distinct rows.

        Returns
        -------
        self
            The edited estimator.
        """
        check_is_fitted(self)
        cluster_id = self._check_cluster_id(cluster_id)
        n_nodes = int(np.count_nonzero(self._node_labels == cluster_id))
        bounds = Bounds(2, max(math.isqrt(n_nodes), 2), description="at least 2 parts")
        if n_clusters is not None:
            count = check_count("n_clusters", n_clusters, minimum=2)
            bounds = Bounds(count, count, description=f"n_clusters={count}")
        if n_nodes < bounds.min_clusters:
            raise ValueError(
                f"Cluster {cluster_id} has {n_nodes} distinct rows, too few for "
                f"{bounds.min_clusters} parts."
            )
        rows = np.flatnonzero(np.asarray(self.labels_) == cluster_id)
        prepared, node_of_row = self._read_training_rows(X, rows)
        node_ids, first = np.unique(node_of_row, return_index=True)
        first = first[node_ids >= 0]
        node_ids = node_ids[node_ids >= 0]
        node_rows = self._apply_view(prepared[first])
        problem = Problem(
            node_rows[:, rows[first]] if self.metric_ == "precomputed" else node_rows,
            self._reference["node_weights"][node_ids].astype(np.float64),
            self._reference["index"]["metric"],
            seed=check_seed(self.random_state),
            bounds=bounds,
        )
        subgraph, parts = _find_parts(problem)
        self._store_parts(node_ids, subgraph, parts, rows)

        index = self._reference["index"]
        labels = parts[subgraph.node_of_row]
        reference = extend_reference_set(self._reference, node_rows, node_ids, labels)
        self._store_reference_set(reference, index)
        if (is_voted := node_of_row < 0).any():
            probabilities = self._get_estimated_probabilities()
            self._label_by_votes(prepared[is_voted], rows[is_voted], probabilities)
        return self

    def rename_clusters(self, mapping: Mapping[int, str | None]) -> Self:
        """Name clusters, in place. Summaries, plots and reports show these names.

        Parameters
        ----------
        mapping : dict
            Maps values of `cluster_ids_` to names. None removes a name.

        Returns
        -------
        self
            The edited estimator.
        """
        check_is_fitted(self)
        if not hasattr(mapping, "items"):
            raise ValueError(
                "mapping must be a dict from cluster ids to names, such as "
                f"{{3: 'Refunds'}}; got {mapping!r}."
            )
        names = dict(self.cluster_names_)
        for key, name in mapping.items():
            cluster_id = self._check_cluster_id(key)
            if name is None:
                names.pop(cluster_id, None)
            elif isinstance(name, str) and name.strip():
                names[cluster_id] = str(name)
            else:
                raise ValueError(
                    f"The name of cluster {cluster_id} must be a non-blank string, or "
                    f"None to remove it; got {name!r}."
                )
        self.cluster_names_ = dict(sorted(names.items()))
        return self

    def _check_cluster_id(self, value: Any) -> int:
        if not is_integer(value) or value not in self.cluster_ids_:
            ids = np.array2string(self.cluster_ids_, separator=", ", threshold=30)
            raise ValueError(f"{value!r} is not one of the cluster_ids_, {ids}.")
        return int(value)

    def _get_estimated_probabilities(self) -> np.ndarray:
        """Return `probabilities_` if it is stored, and otherwise its estimate."""
        return vars(self).get("probabilities_", self._estimated_probabilities)

    def _defer_probabilities(self, estimates: np.ndarray) -> None:
        self.__dict__.pop("probabilities_", None)
        self._estimated_probabilities = estimates

    def _read_training_rows(self, X: Data, rows: np.ndarray) -> tuple[Rows, np.ndarray]:
        """Check that X is the training data; return its prepared `rows` and nodes."""
        check_not_dask(X, "Pass X.compute().")
        X = collect_if_lazy(X)
        n_samples = len(self.labels_)
        if (n_rows := _count_rows(X)) != n_samples:
            raise ValueError(
                f"{_NOT_TRAINING_DATA}; it has {n_rows} rows instead of {n_samples}."
            )
        if self._node_of_row is None or self._fingerprints is None:
            prepared, empty_rows = self._prepare_rows(X)
            self._node_of_row = self._find_training_nodes(prepared, empty_rows)
            self._fingerprints = compute_fingerprints(prepared)
            return prepared[rows], self._node_of_row[rows]
        sample = np.linspace(0, n_samples - 1, _N_VERIFIED_ROWS).round().astype(int)
        verified = np.union1d(rows, sample)
        prepared, _ = self._prepare_rows(select_rows(X, verified))
        if len(changed := find_changed_rows(prepared, verified, self._fingerprints)):
            raise ValueError(f"{_NOT_TRAINING_DATA}; row {changed[0]} differs.")
        return prepared[verified.searchsorted(rows)], self._node_of_row[rows]

    def _find_training_nodes(
        self, X: Rows, empty_rows: np.ndarray | None
    ) -> np.ndarray:
        """Return the node that each row equals, if the rows match `labels_`."""
        node_of_row = self._collect_votes(X, empty_rows).equal_nodes
        is_node = node_of_row >= 0
        labels = np.asarray(self.labels_)[is_node]
        has_all_nodes = len(np.unique(node_of_row[is_node])) == len(self._node_labels)
        if (
            not has_all_nodes
            or (labels != self._node_labels[node_of_row[is_node]]).any()
        ):
            raise ValueError(f"{_NOT_TRAINING_DATA}; its rows differ.")
        return node_of_row.astype(np.int32)

    def _store_parts(
        self, node_ids: np.ndarray, subgraph: Nodes, parts: np.ndarray, rows: np.ndarray
    ) -> None:
        """Relabel the cluster of `node_ids` and `rows` by the `parts` of `subgraph`."""
        assert self._node_of_row is not None
        rows = rows[self._node_of_row[rows] >= 0]
        subnodes = subgraph.node_of_row[node_ids.searchsorted(self._node_of_row[rows])]
        # The votes for a part are a fraction of those for the whole cluster.
        probabilities = np.array(self._get_estimated_probabilities())
        probabilities[rows] *= collect_node_votes(subgraph).count_votes(parts)[1][
            subnodes
        ]
        self._defer_probabilities(probabilities)

        node_levels = [labels.astype(np.int64) for labels in self._node_levels]
        row_levels = [np.array(labels) for labels in self.levels_]
        for level in range(self.level_, len(node_levels)):
            previous = node_levels[level][node_ids[subgraph.first_rows]]
            next_id = self._next_id
            if level > self.level_:
                parts = divide_clusters(parts, renumber_labels(previous), subgraph, 0)
                next_id = int(node_levels[level].max()) + 1
            ids = inherit_ids(previous, parts, subgraph.weights, next_id)
            node_levels[level][node_ids] = ids[subgraph.node_of_row]
            row_levels[level][rows] = ids[subnodes]
        self._store_levels(node_levels, row_levels)
        part_ids = np.unique(self._node_labels[node_ids]).tolist()
        self._next_id = part_ids[-1] + 1
        self._steered_ids = sorted({*self._steered_ids, *part_ids})


def _count_rows(X: Any) -> int:
    if getattr(X, "shape", ()):
        return X.shape[0]
    return len(X) if isinstance(X, Sized) else 0


def _find_parts(problem: Problem) -> tuple[Nodes, np.ndarray]:
    """Return the nodes of one cluster, and their best partition without noise."""
    selection = select_partition(problem, FitTask())
    nodes = selection.view.nodes
    parts = propagate_labels(nodes.neighbors, selection.levels[selection.level])
    if parts.max() + 1 < problem.bounds.min_clusters:
        raise ValueError(
            f"The cluster cannot be split into {problem.bounds.min_clusters} parts."
        )
    parts[parts < 0] = sum_weights(parts, nodes.weights).argmax()
    if selection.structure == "none":  # More parts would be just as arbitrary.
        links = build_links(None, nodes)
        parts = merge_clusters(
            selection.view, parts, problem.bounds.min_clusters, links
        )
    parts = _join_connected_parts(selection.view, parts)
    return nodes, renumber_by_first_row(parts, nodes)


def _join_connected_parts(view: View, parts: np.ndarray) -> np.ndarray:
    """Return the connected components of `parts` if they are a split, else `parts`."""
    edges = aggregate_edges(get_adjacency(view), parts)
    components = connected_components(edges, directed=False)[1][parts].astype(np.int64)
    sizes = sum_weights(components, view.nodes.weights)
    is_split = (
        np.count_nonzero(~find_outlier_clusters(sizes))
        >= view.problem.bounds.min_clusters
        and sizes.max() <= _MAX_COMPONENT_FRACTION * sizes.sum()
    )
    return components if is_split else parts
