"""The rows in two dimensions, with each cluster's name on it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection
lazy from matplotlib.colors import to_rgba_array
lazy from matplotlib.text import Text

from skcq._arrays.labels import encode_labels
from skcq._typing import Data, FloatArray, IntArray, MetricLike
from skcq._validation.metrics import check_metric
from skcq.inspection._describe.describe import summarize_clusters
from skcq.inspection._describe.inputs import (
    InspectionInput,
    read_input,
    read_model_input,
)
from skcq.inspection._describe.models import flatten_pipeline
from skcq.inspection._describe.summary import ClusterSummary
from skcq.inspection._plot.base import LITERAL_TEXT, get_or_create_axes
from skcq.inspection._plot.colors import (
    NOISE_COLOR,
    assign_cluster_colors,
    find_label_anchors,
)
from skcq.inspection._plot.layout import compute_map_layout
from skcq.inspection._text import count_fitting_phrases, format_count, to_single_line
lazy from skcq.inspection._plot.label_placement import LabelPlacer

type ClusterNames = ClusterSummary | Mapping[Any, str]

_MAX_NAMES = 200
# Above this many clusters, a name has one line and no label before it.
_MAX_NUMBERED_CLUSTERS = 30
_STRUCTURE_NOTES = {"weak": " (weak structure)", "none": " (no natural groups)"}


class ClusterMapDisplay:
    """The rows in two dimensions, with each cluster's name on it and noise in gray.

    Two columns of numbers are drawn as they are. Other data is laid out by t-SNE, which
    keeps neighbors together; sizes and long distances on such a map mean little. Names
    do not overlap, also after zooming: those of the smallest clusters are hidden where
    there is no free space.

    Parameters
    ----------
    embedding : array-like of shape (n_samples, 2)
        The position of each row.
    labels : array-like of shape (n_samples,)
        The cluster of each row, or -1.
    names : dict, default=None
        The text for each label, with the most important first. None shows the labels.
    axis_names : pair of str, default=None
        The titles of the axes. None draws no axes.
    title : str, default=""
        The title of the plot.
    rows : array-like of shape (n_samples,), default=None
        The indices in X of the rows that are drawn.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    scatter_ : matplotlib PathCollection
        The rows.
    texts_ : dict of label to matplotlib Text
        The names, of at most 200 clusters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from skcq import ClusterMapDisplay
    >>> X, y = make_blobs(centers=[[0, 0], [9, 0]], random_state=0)
    >>> display = ClusterMapDisplay.from_labels(X, y, names={0: "west", 1: "east"})
    >>> display.texts_[1].get_text()
    'east'
    """

    def __init__(
        self,
        embedding: ArrayLike,
        labels: ArrayLike,
        *,
        names: Mapping[Any, str] | None = None,
        axis_names: Sequence[str] | None = None,
        title: str = "",
        rows: ArrayLike | None = None,
    ) -> None:
        self.embedding = np.asarray(embedding, dtype=float)
        self.labels = labels
        self.names = names
        self.axis_names = axis_names
        self.title = title
        self.rows = rows

    @classmethod
    def from_estimator(
        cls,
        estimator: BaseEstimator,
        X: Data,
        *,
        documents: ArrayLike | None = None,
        names: ClusterNames | None = None,
        embedding: ArrayLike | None = None,
        max_samples: int = 20_000,
        ax: Axes | None = None,
    ) -> Self:
        """Map the clusters of a fitted model, with the rows as it prepares them.

        Parameters
        ----------
        estimator : estimator
            Any fitted clusterer, or a pipeline or search that ends in one.
        X : data frame, list of str, array-like or sparse matrix
            The training rows, which get `labels_`, or other rows, which are labeled by
            `predict`. Clusters in the model's `cluster_names_` show those names.
        documents, names, embedding, max_samples, ax
            As in :meth:`from_labels`.

        Returns
        -------
        ClusterMapDisplay
            The display.
        """
        data, labels = read_model_input(estimator, X)
        display = cls._build(data, labels, documents, names, embedding, max_samples)
        structure = getattr(flatten_pipeline(estimator)[-1], "structure_", "")
        display.title += _STRUCTURE_NOTES.get(structure, "")
        return display.plot(ax)

    @classmethod
    def from_labels(
        cls,
        X: Data,
        labels: ArrayLike,
        *,
        documents: ArrayLike | None = None,
        names: ClusterNames | None = None,
        embedding: ArrayLike | None = None,
        metric: MetricLike = "auto",
        max_samples: int = 20_000,
        ax: Axes | None = None,
    ) -> Self:
        """Map any labeling of the rows.

        Parameters
        ----------
        X : data frame, list of str, array-like or sparse matrix
            The rows, in any form that :class:`AutoClustering` accepts.
        labels : array-like of shape (n_samples,)
            The cluster of each row, or -1.
        documents : array-like of shape (n_samples,), default=None
            The text of each row, whose words then name the clusters.
        names : ClusterSummary or dict, default=None
            A summary of these labels, or your own text for each label. By default the
            names come from :func:`describe_clusters`; labels that are strings are
            shown as they are.
        embedding : array-like of shape (n_samples, 2), default=None
            The position of each row, such as UMAP gives.
        metric : str or callable, default="auto"
            As in :func:`describe_clusters`.
        max_samples : int, default=20_000
            Draw a fixed sample of about this many rows, including every cluster.
            Under a callable metric, the layout takes at most about 600.
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        ClusterMapDisplay
            The display.
        """
        data = read_input(X, check_metric(metric, auto=True))
        display = cls._build(data, labels, documents, names, embedding, max_samples)
        return display.plot(ax)

    @classmethod
    def _build(
        cls,
        data: InspectionInput,
        labels: ArrayLike,
        documents: ArrayLike | None,
        names: ClusterNames | None,
        embedding: ArrayLike | None,
        max_samples: int,
    ) -> Self:
        codes, distinct = encode_labels(labels, data.shape[0], noise_label=-1)
        counts = np.bincount(codes + 1)
        if names is None:
            has_string_labels = all(isinstance(label, str) for label in distinct)
            names = (
                {}
                if has_string_labels and documents is None
                else summarize_clusters(data, labels, n_features=3, documents=documents)
            )
        if isinstance(names, Mapping):
            names = {**data.cluster_names, **names}
        texts = _format_names(names, distinct, counts[1:])
        layout = compute_map_layout(data, codes, max_samples, embedding)
        title = format_count(len(distinct), "cluster")
        title += f" of {format_count(counts[1:].sum(), 'row')}"
        title += f", and {counts[0]:,} in none" if counts[0] else ""
        return cls(
            layout.positions,
            np.append(distinct.astype(object), -1)[codes[layout.rows]],
            names=texts,
            axis_names=layout.axis_names,
            title=title,
            rows=layout.rows,
        )

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the map.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None creates a new figure, which is larger for more clusters.

        Returns
        -------
        ClusterMapDisplay
            The display.
        """
        positions = self.embedding
        codes, distinct = encode_labels(self.labels, len(positions), noise_label=-1)
        crowding = min(len(distinct) / 150, 1) ** 0.5
        ax = get_or_create_axes(ax, (7 + 7 * crowding, 5.2 + 5.3 * crowding))
        anchors = find_label_anchors(positions, codes, len(distinct))
        colors = to_rgba_array([*assign_cluster_colors(anchors), NOISE_COLOR])
        # Noise is drawn first, then all clusters shuffled, so that none hides another.
        order = np.lexsort((np.random.default_rng(0).random(len(codes)), codes >= 0))
        self.scatter_ = ax.scatter(
            positions[order, 0],
            positions[order, 1],
            c=colors[codes[order]],
            s=np.clip(1200 / np.sqrt(len(positions)) * (1 + crowding) / 2, 3, 40),
            alpha=0.7,
            linewidths=0,
            rasterized=len(positions) > 5000,
        )
        self._draw_names(ax, codes, distinct, anchors, colors, 10 - 2.5 * crowding)
        if self.axis_names is None:
            ax.set(xticks=[], yticks=[])
            ax.spines[:].set_visible(False)
        else:
            ax.set_xlabel(to_single_line(self.axis_names[0], 60), **LITERAL_TEXT)
            ax.set_ylabel(to_single_line(self.axis_names[1], 60), **LITERAL_TEXT)
        ax.set_title(self.title, **LITERAL_TEXT)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_names(
        self,
        ax: Axes,
        codes: IntArray,
        distinct: NDArray[Any],
        anchors: FloatArray,
        colors: FloatArray,
        font_size: float,
    ) -> None:
        """Add `texts_`, and the artist that keeps them from overlapping."""
        indices = {label: i for i, label in enumerate(distinct.tolist())}
        names = (
            {label: label for label in indices} if self.names is None else self.names
        )
        named = [label for label in names if label in indices][:_MAX_NAMES]
        clusters = [indices[label] for label in named]
        dark_colors = colors[:, :3] * 0.6
        self.texts_: dict[Any, Text] = {}
        for label, cluster in zip(named, clusters, strict=True):
            lines = str(names[label]).split("\n")[:4]
            x, y = anchors[cluster]
            self.texts_[label] = ax.text(
                x,
                y,
                "\n".join(to_single_line(line, 60) for line in lines),
                size=font_size,
                color=dark_colors[cluster],
                ha="center",
                va="center",
                bbox={
                    "boxstyle": "round,pad=0.2",
                    "fc": (1, 1, 1, 0.85),
                    "ec": colors[cluster],
                    "lw": 0.7,
                },
                in_layout=False,
                **LITERAL_TEXT,
            )
        connectors = LineCollection([], colors=dark_colors[clusters], linewidths=0.7)
        ax.add_collection(connectors, autolim=False)
        weights = (codes >= 0) / np.bincount(codes + 1)[codes + 1]
        texts = list(self.texts_.values())
        ax.add_artist(
            LabelPlacer(texts, connectors, anchors[clusters], self.embedding, weights)
        )


def _format_names(
    names: ClusterNames, labels: NDArray[Any], sizes: IntArray
) -> dict[Any, str]:
    """Return the text for each of the largest clusters, the largest first."""
    largest = labels[np.argsort(-sizes, kind="stable")[:_MAX_NAMES]].tolist()
    if isinstance(names, Mapping):
        return {label: names.get(label, label) for label in largest}
    if not isinstance(names, ClusterSummary) or set(names.labels) != set(labels):
        raise ValueError(
            "names must be the result of describe_clusters for the same labels, or a "
            "dict from labels to strings."
        )
    indices = {label: i for i, label in enumerate(names.labels.tolist())}
    # The more clusters there are, the less space each name has.
    is_numbered = len(labels) <= _MAX_NUMBERED_CLUSTERS
    n_lines = 3 if len(labels) <= 8 else 2 if is_numbered else 1
    width = 14 + 4 * n_lines
    parts = {label: names._get_name_parts(indices[label]) for label in largest}
    texts = {label: _wrap_phrases(parts[label], width, n_lines) for label in largest}
    text_counts = Counter(texts.values())
    for label, text in texts.items():
        if is_numbered or not text:
            texts[label] = f"{to_single_line(label, 20)}: {text}".removesuffix(": ")
        elif text_counts[text] > 1:
            texts[label] = _wrap_phrases(parts[label], width, n_lines + 1)
    return texts


def _wrap_phrases(phrases: list[str], width: int, max_lines: int) -> str:
    """Join `phrases` into lines of about `width`, without splitting a phrase."""
    lines: list[str] = []
    while phrases and len(lines) < max_lines:
        count = count_fitting_phrases(phrases, width)
        lines.append(to_single_line(", ".join(phrases[:count]), 2 * width + 8))
        phrases = phrases[count:]
    return "\n".join(lines)
