"""The last merges of a hierarchy."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes

from skcq._arrays.labels import group_indices
from skcq._distances.moments import compute_group_weights
from skcq._hierarchy.tree import find_cut_roots, prune_tree
from skcq._typing import FloatArray, IntArray
from skcq._validation.parameters import check_count
from skcq.inspection._describe.summary import ClusterSummary
from skcq.inspection._plot.base import (
    LITERAL_TEXT,
    add_legend,
    get_fitted_tree,
    get_or_create_axes,
)
from skcq.inspection._plot.colors import COLORS, NEUTRAL_COLOR
from skcq.inspection._text import format_count


class DendrogramDisplay:
    """The last merges of a hierarchy, colored by cluster, with the cut.

    Each leaf represents a subtree of any size, and shows its number of rows. Groups
    under `min_cluster_size` are gray, or are omitted if they exceed `max_leaves`.

    Parameters
    ----------
    children : array-like of shape (n_leaves - 1, 2)
        The nodes that each merge joins. Merge i creates the node ``n_leaves + i``.
    heights : array-like of shape (n_leaves - 1,)
        The height of each merge.
    leaf_clusters : array-like of shape (n_leaves,)
        The cluster of each leaf, or -1 if it holds several or none.
    leaf_labels : sequence of str
        The text beside each leaf.
    cut_height : float
        The height of the cut.
    n_left_out : float, default=0
        The number of rows in no cluster that are omitted from the tree.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.

    Examples
    --------
    >>> from skcq import DendrogramDisplay, SeededAgglomerative
    >>> model = SeededAgglomerative().fit([[0], [1], [5], [7], [20]])
    >>> DendrogramDisplay.from_estimator(model, max_leaves=3).leaf_labels
    ['1 row', '2 rows', '2 rows']
    """

    def __init__(
        self,
        children: ArrayLike,
        heights: ArrayLike,
        *,
        leaf_clusters: ArrayLike,
        leaf_labels: Sequence[str],
        cut_height: float,
        n_left_out: float = 0,
    ) -> None:
        self.children = np.asarray(children)
        self.heights = np.asarray(heights)
        self.leaf_clusters = np.asarray(leaf_clusters)
        self.leaf_labels = leaf_labels
        self.cut_height = cut_height
        self.n_left_out = n_left_out

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        *,
        summary: ClusterSummary | None = None,
        max_leaves: int = 25,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a fitted hierarchy.

        Parameters
        ----------
        model : SeededAgglomerative
            Or a pipeline or search that ends in one.
        summary : ClusterSummary, default=None
            From :func:`describe_clusters` with the model's labels. Each cluster's name
            and size are shown at its largest leaf.
        max_leaves : int, default=25
            The maximum number of leaves.
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        DendrogramDisplay
            The display.
        """
        tree = get_fitted_tree(model)
        if not tree.n_seeds_:
            raise ValueError("model has no tree to draw: its n_seeds_ is 0.")
        check_count("max_leaves", max_leaves, minimum=2)
        names = _get_cluster_names(summary, tree.n_clusters_)
        n_subtrees = tree._count_subtrees(tree.n_clusters, tree.distance_threshold)
        clusters = tree._seed_clusters
        sizes = tree.seed_sizes_
        linkage = tree.linkage_matrix_
        n_left_out = 0
        if n_subtrees > max_leaves and 0 < tree.n_clusters_ < n_subtrees:
            is_clustered = clusters >= 0
            linkage = prune_tree(linkage, is_clustered)
            n_left_out = sizes[~is_clustered].sum()
            clusters = clusters[is_clustered]
            sizes = sizes[is_clustered]

        n_seeds = len(sizes)
        n_leaves = min(max_leaves, n_seeds)
        roots = find_cut_roots(linkage, n_leaves)
        leaves, seed_leaves = np.unique(roots, return_inverse=True)
        merges = np.arange(n_seeds - n_leaves, n_seeds - 1)
        nodes = np.concatenate([leaves, n_seeds + merges])
        leaf_clusters, labels = _describe_leaves(seed_leaves, clusters, sizes, names)
        # The cut is drawn halfway between the merges below and above it.
        above_root = tree.distances_[-1:] * 1.06
        heights = np.concatenate([[0], tree.distances_, above_root, [0]])
        midpoint = heights[tree.n_seeds_ - n_subtrees :][:2].mean()
        return cls(
            np.searchsorted(nodes, linkage[merges, :2]),
            linkage[merges, 2],
            leaf_clusters=leaf_clusters,
            leaf_labels=labels,
            cut_height=tree.distance_threshold or midpoint,
            n_left_out=n_left_out,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the tree, with its leaves on the left.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        DendrogramDisplay
            The display.
        """
        n_leaves = len(self.leaf_labels)
        width = 5.5 + 0.065 * max(map(len, self.leaf_labels))
        ax = get_or_create_axes(ax, (width, max(2.5, 1.2 + 0.2 * n_leaves)))
        order = self._compute_leaf_order()
        low, high = self._compute_height_limits()
        self._draw_merges(ax, order, low)

        cut = ax.axvline(self.cut_height, color="black", linestyle="--", lw=1)
        note = "" if low <= self.cut_height <= high else ", outside the merges shown"
        if self.n_left_out:
            note += f"; not drawn: {format_count(self.n_left_out, 'row')} in no cluster"
        entry = cut, f"Cut at {self.cut_height:,.5g}{note}"
        add_legend(ax, [entry], loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
        labels = [self.leaf_labels[leaf] for leaf in order]
        ax.set_yticks(range(n_leaves), labels, fontsize="small", **LITERAL_TEXT)
        ax.set(xlim=(low, high), ylim=(n_leaves - 0.5, -0.5))
        ax.set_xlabel("Height of the merge")
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=6)
        ax.spines[["top", "right", "left"]].set_visible(False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_merges(self, ax: Axes, leaf_order: list[int], leaf_height: float) -> None:
        # Colors follow the order of the leaves, so adjacent clusters always differ.
        ordered = dict.fromkeys(self.leaf_clusters[leaf_order].tolist())
        ordered.pop(-1, None)
        colors = {cluster: COLORS[i % len(COLORS)] for i, cluster in enumerate(ordered)}
        colors[-1] = NEUTRAL_COLOR
        # Each merge appends its node to these lists.
        node_x = [leaf_height] * len(leaf_order)
        node_y = np.argsort(leaf_order).tolist()
        clusters = self.leaf_clusters.tolist()
        for (a, b), height in zip(self.children, self.heights, strict=True):
            node_x.append(height)
            node_y.append((node_y[a] + node_y[b]) / 2)
            clusters.append(clusters[a] if clusters[a] == clusters[b] else -1)
            ax.plot([height] * 2, [node_y[a], node_y[b]], color=colors[clusters[-1]])
            for child in (a, b):
                color = colors[clusters[child]]
                ax.plot([node_x[child], height], [node_y[child]] * 2, color=color)

    def _compute_leaf_order(self) -> list[int]:
        node_leaves = [[leaf] for leaf in range(len(self.leaf_labels))]
        for a, b in self.children:
            node_leaves.append(node_leaves[b] + node_leaves[a])
        return node_leaves[-1]

    def _compute_height_limits(self) -> tuple[float, float]:
        """Return limits around the merges, and around the cut unless it is distant."""
        heights = self.heights if len(self.heights) else np.zeros(1)
        low = heights.min()
        high = heights.max()
        span = high - low or high or 1.0
        if low - span <= self.cut_height <= high + span:
            low = min(low, self.cut_height)
            high = max(high, self.cut_height)
        return max(low - 0.08 * span, 0.0), high + 0.03 * span


def _describe_leaves(
    leaves: IntArray, clusters: IntArray, sizes: FloatArray, names: dict[int, str]
) -> tuple[IntArray, list[str]]:
    """Return each leaf's cluster and label, from each seed's leaf, cluster and size.

    A cluster is named once, at the largest leaf in which it is the largest cluster.
    """
    leaf_sizes = np.bincount(leaves, sizes)
    n_clusters = clusters.max() + 1
    cluster_sizes = compute_group_weights(clusters, n_clusters, sizes)
    leaf_seeds = group_indices(leaves, len(leaf_sizes))
    unused_names = dict(names)
    leaf_clusters = np.full(len(leaf_sizes), -1)
    labels = [""] * len(leaf_sizes)
    for leaf in np.argsort(-leaf_sizes, kind="stable"):
        seeds = leaf_seeds[leaf]
        sizes_in_leaf = compute_group_weights(clusters[seeds], n_clusters, sizes[seeds])
        n_present = int(np.count_nonzero(sizes_in_leaf))
        labels[leaf] = format_count(leaf_sizes[leaf], "row")
        if not n_present:
            labels[leaf] += " in no cluster"
            continue
        largest = int(sizes_in_leaf.argmax())
        count = format_count(cluster_sizes[largest], "row")
        if n_present > 1:
            labels[leaf] += f" in {format_count(n_present, 'cluster')}"
            count += f"; here {labels[leaf]}"
        else:
            leaf_clusters[leaf] = largest
            if sizes_in_leaf[largest] < cluster_sizes[largest] * (1 - 1e-9):
                count += f"; {format_count(sizes_in_leaf[largest], 'row')} here"
        if largest in unused_names:
            labels[leaf] = f"{unused_names.pop(largest)}  ({count})"
    return leaf_clusters, labels


def _get_cluster_names(
    summary: ClusterSummary | None, n_clusters: int
) -> dict[int, str]:
    if summary is None:
        return {}
    clusters = set(range(n_clusters))
    if not isinstance(summary, ClusterSummary) or not set(summary.labels) <= clusters:
        raise ValueError(
            "summary must be the result of describe_clusters for this model's labels_."
        )
    labels = summary.labels.tolist()
    return {label: summary._format_name(i, 48) for i, label in enumerate(labels)}
