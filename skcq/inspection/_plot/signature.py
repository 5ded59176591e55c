"""Validity signatures, side by side."""

import math
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.gridspec import GridSpecBase
lazy from matplotlib.lines import Line2D

from skcq._arrays.labels import map_labels
from skcq._criteria.correlation import Signature, correlate_signatures
from skcq._criteria.formulas import CRITERIA
from skcq._distances.metrics import strip_metric_params
from skcq._hierarchy.routing import find_seed_labels
from skcq._typing import Data
from skcq._validation.arrays import check_rows
from skcq._validation.parameters import check_count
from skcq._validation.pipelines import unwrap_estimator
from skcq.inspection._plot.base import (
    LITERAL_TEXT,
    MARKERS,
    add_legend,
    get_criterion_title,
    get_fitted_tree,
    get_or_create_axes,
)
from skcq.inspection._plot.colors import COLORS
from skcq.inspection._text import to_single_line
from skcq.metrics import cluster_signature

type Signatures = Mapping[str, Signature]


class SignatureDisplay:
    """Validity indices against the number of clusters, with a panel for each index.

    This is figure 1 of Embrechts, Linton and Gatti. The legend gives each signature's
    correlation C_p with the first.

    Parameters
    ----------
    signatures : dict of str to Bunch
        Named results of :func:`~skcq.metrics.cluster_signature`.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes that enclose the panels.
    axes_ : dict of str to matplotlib Axes
        The panel of each index.
    figure_ : matplotlib Figure
        The figure.
    legend_ : matplotlib Legend
        The signatures' names, and their C_p.
    lines_ : dict of (str, str) to matplotlib Line2D
        The curve of each signature and index.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcq import SeededAgglomerative, SignatureDisplay
    >>> X, y = load_iris(return_X_y=True)
    >>> display = SignatureDisplay.from_estimator(SeededAgglomerative().fit(X), X, y)
    >>> list(display.axes_)
    ['davies_bouldin', 'dunn', 'silhouette', 'adjusted_rand']
    """

    def __init__(self, signatures: Signatures) -> None:
        self.signatures = signatures

    @classmethod
    def from_estimator(
        cls,
        model: BaseEstimator,
        X: Data,
        y: ArrayLike | None = None,
        *,
        n_clusters: Iterable[int] = range(2, 16),
        max_samples: int = 10_000,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the signature of a fitted hierarchy's cuts.

        Parameters
        ----------
        model : SeededAgglomerative
            Or a pipeline or search that ends in one.
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.
        y : array-like of shape (n_samples,), default=None
            The true classes, which add the adjusted Rand index.
        n_clusters : iterable of int, default=range(2, 16)
            The cuts to score. Those above the number of seeds are skipped.
        max_samples : int, default=10_000
            Score a fixed random sample of at most this many rows.
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        SignatureDisplay
            The display.
        """
        tree = get_fitted_tree(model)
        metric = strip_metric_params(tree._centroid_metric)
        rows = check_rows(unwrap_estimator(model, X)[1], metric, tree, reset=False)
        if rows.shape[0] > check_count("max_samples", max_samples):
            sample = np.random.default_rng(0).permutation(rows.shape[0])[:max_samples]
            rows = rows[sample]
            y = None if y is None else np.asarray(y)[sample]
        counts = [
            k for k in n_clusters if check_count("n_clusters", k) <= tree.n_seeds_
        ]
        seeds = find_seed_labels(tree._routing, rows)
        cuts = [map_labels(tree._cut_seeds(k, None), seeds) for k in counts or [1]]
        signature = cluster_signature(rows, cuts, y, metric=metric, noise_label=-1)
        signature.n_clusters = np.array(counts or [1])
        name = f"{tree.linkage.capitalize()} linkage, {tree.n_seeds_:,} seeds"
        return cls({name: signature}).plot(ax)

    @classmethod
    def from_signatures(cls, signatures: Signatures, *, ax: Axes | None = None) -> Self:
        """Plot signatures together, each compared with the first.

        Parameters
        ----------
        signatures : dict of str to Bunch
            Named results of :func:`~skcq.metrics.cluster_signature`.
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        SignatureDisplay
            The display.
        """
        return cls(signatures).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The area to divide among the panels. None creates a new figure.

        Returns
        -------
        SignatureDisplay
            The display.
        """
        signatures = self.signatures
        if not (
            isinstance(signatures, Mapping)
            and signatures
            and all(isinstance(each, Mapping) for each in signatures.values())
        ):
            raise ValueError("signatures must be a dict such as {'exact': signature}.")
        labels = self._format_legend_labels()
        keys = (key for signature in signatures.values() for key in signature)
        indices = [key for key in dict.fromkeys(keys) if key != "n_clusters"]
        n_columns = 2 if len(indices) in (2, 4) else min(len(indices), 3)
        n_rows = math.ceil(len(indices) / n_columns)
        ax = get_or_create_axes(ax, (max(3.4 * n_columns, 6), 2.6 * n_rows + 0.5))
        ax.set_axis_off()
        legend_height = 0.12 * math.ceil(len(labels) / 2)
        grid = _create_grid(ax, [legend_height] + [1] * n_rows, n_columns)

        self.axes_: dict[str, Axes] = {}
        self.lines_: dict[tuple[str, str], Line2D] = {}
        for cell, index in enumerate(indices, start=n_columns):
            self.axes_[index] = ax.figure.add_subplot(grid[cell])
            self._draw_panel(index)
        handles: dict[str, Artist] = {
            name: line for (name, _), line in self.lines_.items()
        }
        entries = [(line, labels[name]) for name, line in handles.items()]
        header = ax.figure.add_subplot(grid[0, :])
        header.set_axis_off()
        self.legend_ = add_legend(header, entries, loc="center", ncols=2)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_panel(self, index: str) -> None:
        """Draw the curve of each signature for one validity index."""
        panel = self.axes_[index]
        styles = zip(self.signatures.items(), cycle(COLORS), cycle(MARKERS))
        for (name, signature), color, marker in styles:
            if index in signature:
                points = np.array([signature["n_clusters"], signature[index]])
                points = points[:, points[0].argsort(kind="stable")]
                (line,) = panel.plot(*points, c=color, marker=marker, ms=3.5)
                self.lines_[name, index] = line
        is_loss = index in CRITERIA and not CRITERIA[index].greater_is_better
        direction = f"({'lower' if is_loss else 'higher'} is better)"
        panel.set_ylabel(f"{get_criterion_title(index)}\n{direction}", **LITERAL_TEXT)
        panel.set_xlabel("Number of clusters")
        panel.locator_params(axis="x", integer=True, nbins=7)

    def _format_legend_labels(self) -> dict[str, str]:
        (first_name, first), *others = self.signatures.items()
        labels = {first_name: to_single_line(first_name, 40)}
        for name, signature in others:
            # Undefined scores need no warning, because the curves show them.
            correlation, _ = correlate_signatures(first, signature)
            labels[name] = f"{to_single_line(name, 30)} (Cp = {correlation:.2f})"
        return labels


def _create_grid(ax: Axes, row_heights: list[float], n_columns: int) -> GridSpecBase:
    """Return a grid that fills `ax`, which may come from `Figure.add_axes`."""
    shape = len(row_heights), n_columns
    if (subplot := ax.get_subplotspec()) is not None:
        return subplot.subgridspec(*shape, height_ratios=row_heights)
    left, bottom, right, top = ax.get_position().extents
    return ax.figure.add_gridspec(
        *shape,
        height_ratios=row_heights,
        left=left,
        bottom=bottom,
        right=right,
        top=top,
        wspace=0.5,
        hspace=0.5,
    )
