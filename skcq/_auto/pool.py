"""The pool: the candidates of all views and generators, with their features."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skcq._arrays.labels import convert_noise_to_singletons, renumber_labels
from skcq._auto.candidates import GENERATORS, Candidate
from skcq._auto.features.base import Features
from skcq._auto.features.columns import compute_column_features
from skcq._auto.features.geometry import compute_geometry_features
from skcq._auto.features.graph import compute_graph_features
from skcq._auto.features.significance import (
    Baselines,
    compute_significance_features,
    describe_data,
    describe_view,
)
from skcq._auto.features.sizes import compute_size_features
from skcq._auto.views import VIEWS, Table, View
from skcq._criteria.adjusted_rand import compute_ari_matrix

# Candidates are compared with each other on this many nodes.
_MAX_COMPARED_NODES = 640


class Entry(NamedTuple):
    """A distinct partition of one view, and all generators that proposed it."""

    view: View
    candidate: Candidate
    generators: list[str]
    # The labels of the view's nodes. Each node without a cluster is a singleton.
    labels: np.ndarray

    def get_row_labels(self, rows: np.ndarray) -> np.ndarray:
        """Return labels without gaps, also if `rows` miss some of the view's nodes."""
        return renumber_labels(self.labels[self.view.nodes.node_of_row[rows]])

    def count_clusters(self) -> int:
        labels = self.candidate.full_labels
        labels = self.labels if labels is None else labels
        return int(np.count_nonzero(np.bincount(labels.astype(np.int64) + 1)))


def _collect_entries(
    view: View, proposals: Iterable[tuple[str, Candidate]]
) -> list[Entry]:
    """Merge the equal partitions among `proposals`, and drop the trivial ones."""
    entries: dict[bytes, Entry] = {}
    for generator, candidate in proposals:
        labels = renumber_labels(
            convert_noise_to_singletons(candidate.labels.astype(np.int64))
        )
        if labels.max() > 0:
            entry = Entry(view, candidate, [], labels)
            entries.setdefault(labels.tobytes(), entry).generators.append(generator)
    return list(entries.values())


def _iter_proposals(
    view: View, full_view: View | None
) -> Iterator[tuple[str, Candidate]]:
    for generator in GENERATORS:
        if not (view.is_primary or generator.runs_in_all_views):
            continue
        if full_view is None or generator.extends_sample:
            for candidate in generator.generate_candidates(view):
                yield generator.name, candidate
        elif full_view.n_nodes <= generator.max_nodes:
            nodes = get_full_nodes(view, full_view)
            for candidate in generator.generate_candidates(full_view):
                sampled = candidate._replace(labels=candidate.labels[nodes])
                yield generator.name, sampled._replace(full_labels=candidate.labels)


def get_full_nodes(view: View, full_view: View) -> np.ndarray:
    """Return the node of `full_view` that each node of the sample's `view` is."""
    return full_view.nodes.node_of_row[view.problem.source_rows[view.nodes.first_rows]]


class EntryGroup(NamedTuple):
    """The entries of one view, and their features that depend on that view alone."""

    entries: list[Entry]
    features: Features


def evaluate_view(view: View, full_view: View | None = None) -> EntryGroup:
    """Run the generators on `view`, and measure their candidates in it.

    If `view` is a sample of `full_view`, run only those whose partitions can cover all
    rows: on the sample if their estimator extends it, and otherwise on all rows.
    """
    if view.n_nodes < 2:
        return EntryGroup([], {})
    entries = _collect_entries(view, _iter_proposals(view, full_view))
    return EntryGroup(entries, _compute_view_features(view, entries) if entries else {})


def _compute_view_features(view: View, entries: Sequence[Entry]) -> Features:
    labelings = np.array([entry.labels for entry in entries])
    constants = describe_view(view)
    constants |= {f"view_{name}": float(name == view.geometry.name) for name in VIEWS}
    return {
        **compute_size_features(labelings, view.nodes.weights),
        **compute_geometry_features(view, labelings),
        **compute_graph_features(view.nodes, view.communities.graph, labelings),
        **{name: np.full(len(entries), value) for name, value in constants.items()},
        "own_cut": np.sqrt([entry.candidate.own_cut for entry in entries]),
        "from_all_rows": np.array(
            [1.0 * (entry.candidate.full_labels is not None) for entry in entries]
        ),
        **{
            f"from_{generator.name}": np.log1p(
                [entry.generators.count(generator.name) for entry in entries]
            )
            for generator in GENERATORS
        },
    }


@dataclass
class Pool:
    """The candidates for a problem that is small enough for a distance matrix.

    Attributes
    ----------
    labelings : ndarray of shape (n_entries, n_nodes)
        The labels that each entry gives to the nodes of `base`.
    similarities : ndarray of shape (n_entries, n_entries)
        The adjusted Rand index of each pair of entries.
    """

    base: View
    entries: list[Entry]
    labelings: np.ndarray
    features: Features
    similarities: np.ndarray

    @classmethod
    def create_empty(cls, base: View) -> Self:
        return cls(base, [], np.empty((0, base.n_nodes), int), {}, np.empty((0, 0)))


def build_pool(
    base: View,
    table: Table,
    baselines: Baselines,
    groups: Sequence[EntryGroup],
    n_represented: int,
) -> Pool:
    """Join `groups`, and add the features that are measured in the `base` view.

    `n_represented` is the number of distinct rows that the winner will partition.
    """
    entries = [entry for group in groups for entry in group.entries]
    if not entries:
        return Pool.create_empty(base)
    first_rows = base.nodes.first_rows
    labelings = np.array([entry.get_row_labels(first_rows) for entry in entries])
    parts = [group.features for group in groups if group.entries]
    features = {
        name: np.concatenate([part[name] for part in parts]) for name in parts[0]
    }
    on_base = compute_graph_features(base.nodes, base.communities.graph, labelings)
    features |= {
        f"base_{name}": on_base[name]
        for name in ("relative_cut", "modularity", "conductance_max", "saddle")
    }
    features |= compute_column_features(table, labelings)
    features |= compute_significance_features(baselines, labelings, on_base["cut"])
    constants = describe_data(base, table)
    constants["data_sampling_ratio"] = np.log(max(n_represented / base.n_nodes, 1))
    for name, value in constants.items():
        features[name] = np.full(len(entries), value)
    compared = labelings[:, :_MAX_COMPARED_NODES]
    return Pool(
        base, entries, labelings, features, compute_ari_matrix(compared, compared)
    )
