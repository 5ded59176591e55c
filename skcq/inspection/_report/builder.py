"""Computing the content of a report from a fitted model and its data."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from skcq._arrays.labels import encode_labels, map_labels
from skcq._columns.base import AmountColumn
from skcq._typing import Data, FloatArray
from skcq._validation.arrays import looks_like_embeddings
from skcq.inspection._describe.describe import NameGenerator, summarize_clusters
from skcq.inspection._describe.formatting import FRACTION
from skcq.inspection._describe.inputs import read_model_input
from skcq.inspection._describe.models import flatten_pipeline
from skcq.inspection._plot.colors import (
    NOISE_COLOR,
    assign_cluster_colors,
    find_label_anchors,
)
from skcq.inspection._plot.layout import compute_map_layout
from skcq.inspection._report.content import (
    NOISE,
    UNLISTED,
    ClusterEntry,
    MapPoints,
    ReportContent,
    RowSample,
    Subtopic,
)
from skcq.inspection._report.model_facts import (
    get_finer_labels,
    get_verdict,
    list_changes,
    list_decisions,
)
from skcq.inspection._report.profiles import ProfileBuilder
from skcq.inspection._report.row_sample import (
    MAX_COLUMN_COUNT,
    CellReader,
    order_by_priority,
)
from skcq.inspection._text import count_fitting_phrases, format_count, to_single_line

_MAX_LISTED_CLUSTERS = 1000
_MAX_SUBTOPIC_COUNT = 8
# Without rows, a smaller cluster is not described, since its medians reveal its rows.
_MIN_DESCRIBED_SIZE = 5
_MAX_NAME_LENGTH = 200
_SUBTOPIC_NAME_LENGTH = 80
_HEADLINE_LENGTH = 48
_SHORT_NAME_LENGTH = 28
# Diameters in pixels.
_DOT_SIZES = (4, 10)
_BUBBLE_SIZES = (6, 70)


@dataclass(frozen=True)
class ReportOptions:
    """The keyword parameters of `ClusterReport`."""

    title: str
    documents: ArrayLike | None
    feature_names: ArrayLike | None
    name_generator: NameGenerator | None
    embedding: ArrayLike | None
    include_rows: bool
    max_samples: int


class ReportBuilder:
    """Summarizes and lays out the clusters, and converts them to `ReportContent`.

    A cluster's index is that in the summary, which lists the largest first.
    """

    def __init__(self, model: BaseEstimator, X: Data, options: ReportOptions) -> None:
        self._model = model
        self._options = options
        self._data, self._labels = read_model_input(model, X)
        self._estimator = flatten_pipeline(model)[-1]
        self._summary = summarize_clusters(
            self._data,
            self._labels,
            documents=options.documents,
            feature_names=options.feature_names,
            name_generator=options.name_generator,
        )
        self._has_terms = (
            self._summary._texts is not None and options.feature_names is None
        )
        self._listed_count = min(len(self._summary), _MAX_LISTED_CLUSTERS)

        codes, distinct = encode_labels(self._labels, len(self._labels), noise_label=-1)
        self._layout = compute_map_layout(
            self._data, codes, embedding=options.embedding
        )
        anchors = find_label_anchors(
            self._layout.positions, codes[self._layout.rows], len(distinct)
        )
        # ClusterMapDisplay assigns the colors in order of first appearance on the map.
        drawn_codes = codes[self._layout.rows].tolist()
        appearance = dict.fromkeys([*drawn_codes, *range(len(distinct))])
        color_order = [code for code in appearance if code >= 0]
        palette = assign_cluster_colors(anchors[color_order])
        colors = dict(zip(color_order, palette, strict=True))
        code_of_label = {label: code for code, label in enumerate(distinct.tolist())}
        order = [code_of_label[label] for label in self._summary.labels.tolist()]
        self._colors = [colors[code] for code in order]
        self._anchors = self._round_positions(anchors[order])
        self._row_clusters = map_labels(np.argsort(order), codes)

    def build(self) -> ReportContent:
        rows, points = (
            self._sample_rows() if self._options.include_rows else (None, None)
        )
        row_indices = {row: i for i, row in enumerate(rows.positions)} if rows else {}
        profiles = ProfileBuilder(
            self._summary, self._read_amounts(), self._row_clusters
        )
        clusters = [
            self._build_cluster(index, profiles, row_indices)
            for index in range(self._listed_count)
        ]
        listed_labels = self._summary.labels[: self._listed_count].tolist()
        return ReportContent(
            title=self._options.title,
            model_name=type(self._estimator).__name__,
            verdict=get_verdict(self._estimator),
            row_count=len(self._labels),
            cluster_count=len(self._summary),
            noise_count=len(self._summary.noise),
            noise_color=NOISE_COLOR,
            clusters=clusters,
            features=profiles.features,
            has_terms=self._has_terms,
            points=points or self._build_bubbles(clusters),
            rows=rows,
            decisions=list_decisions(self._model),
            changes=list_changes(
                self._estimator, {label: i for i, label in enumerate(listed_labels)}
            ),
            disclosure=self._describe_embedded_rows(rows),
        )

    def _may_describe(self, size: int) -> bool:
        return self._options.include_rows or size >= _MIN_DESCRIBED_SIZE

    def _build_cluster(
        self, index: int, profiles: ProfileBuilder, row_indices: dict[int, int]
    ) -> ClusterEntry:
        summary = self._summary
        size = int(summary.sizes[index])
        label = to_single_line(summary.labels[index], _SHORT_NAME_LENGTH)
        entry = ClusterEntry(
            label=label,
            name=self._data.cluster_names.get(
                summary.labels[index], "(too small to describe)"
            ),
            short_name=label,
            size=size,
            percentage=FRACTION.format_value(size / len(self._labels)),
            color=self._colors[index],
        )
        if not self._may_describe(size):
            return entry
        has_phrases = summary.features[index] and index not in summary._custom_names
        phrases = summary.features[index] if has_phrases else [summary.names[index]]
        count = count_fitting_phrases(phrases, _HEADLINE_LENGTH)
        entry.name = to_single_line(", ".join(phrases[:count]), _MAX_NAME_LENGTH)
        details = phrases[count:] if has_phrases else summary.features[index]
        entry.details = to_single_line(", ".join(details), _MAX_NAME_LENGTH)
        entry.short_name = f"{label}: {_join_phrases(phrases, _SHORT_NAME_LENGTH)}"
        if np.isfinite(self._anchors[index]).all():
            entry.anchor = self._anchors[index].tolist()
        if self._has_terms:
            entry.profile = profiles.build_term_entries(index)
        else:
            entry.profile = profiles.build_column_entries(index)
        entry.subtopics = self._subtopics.get(index, [])
        exemplars = summary.exemplars[index].tolist() if row_indices else []
        entry.exemplars = [row_indices[row] for row in exemplars if row in row_indices]
        return entry

    @cached_property
    def _subtopics(self) -> dict[int, list[Subtopic]]:
        """The largest parts of each cluster that the next finer level divides."""
        finer_labels = get_finer_labels(self._estimator, self._labels)
        if finer_labels is None:
            return {}
        # Intersecting the two labelings nests them, whatever `levels_` holds.
        nested_labels = self._row_clusters * (finer_labels.max() + 1) + finer_labels
        is_noise = (finer_labels < 0) | (self._row_clusters < 0)
        summary = summarize_clusters(
            self._data,
            np.where(is_noise, -1, nested_labels),
            n_features=3,
            parents=self._row_clusters,
            documents=self._options.documents,
            feature_names=self._options.feature_names,
        )
        assert summary.parents is not None
        subtopics: dict[int, list[Subtopic]] = {}
        for index, parent in enumerate(summary.parents.tolist()):
            siblings = subtopics.setdefault(parent, [])
            size = int(summary.sizes[index])
            is_part = size < self._summary.sizes[parent] and self._may_describe(size)
            if is_part and len(siblings) < _MAX_SUBTOPIC_COUNT:
                name = _join_phrases(summary.features[index], _SUBTOPIC_NAME_LENGTH)
                siblings.append(Subtopic(name or "(nothing stands out)", size))
        return subtopics

    def _read_amounts(self) -> dict[str, FloatArray]:
        """Return the values of the columns that get histograms."""
        if self._has_terms or not self._has_readable_columns:
            return {}
        names = None if self._options.feature_names is None else self._column_names
        return {
            column.name: column.values
            for column in self._data.read_columns(names)
            if isinstance(column, AmountColumn)
        }

    @cached_property
    def _has_readable_columns(self) -> bool:
        """Whether X is a table, and not texts, embeddings, terms or distances."""
        data = self._data
        if data.table is None or len(data.shape) == 1 or data.metric == "precomputed":
            return False
        if data.numbers is None:
            return True
        has_names = (
            data.column_names is not None or self._options.feature_names is not None
        )
        is_narrow = data.n_columns <= MAX_COLUMN_COUNT
        return is_narrow or (has_names and not looks_like_embeddings(data.numbers))

    @cached_property
    def _column_names(self) -> list[str]:
        names = self._options.feature_names
        if names is not None:
            return [str(name) for name in np.ravel(np.asarray(names, object))]
        default_names = [f"x{index}" for index in range(self._data.n_columns)]
        return [str(name) for name in self._data.column_names or default_names]

    def _create_cell_reader(self) -> CellReader:
        """Return a reader of the texts and of the columns, those in names first."""
        texts = self._summary._texts
        if not self._has_readable_columns:
            return CellReader(None, [], [], texts)
        names = self._column_names
        indices = list(range(len(names)))
        if len(names) > MAX_COLUMN_COUNT:
            features = self._summary._distinguishing_features
            used = {feature.column for cluster in features for feature in cluster}
            indices.sort(key=lambda index: names[index] not in used)
        # Without `documents`, the texts are one of the columns.
        texts = None if self._options.documents is None else texts
        titles = [to_single_line(name, _SUBTOPIC_NAME_LENGTH) for name in names]
        return CellReader(self._data.table, titles, indices[:MAX_COLUMN_COUNT], texts)

    def _sample_rows(self) -> tuple[RowSample, MapPoints]:
        """Embed the exemplars, and then rows of the layout up to the limits."""
        layout = self._layout
        listed_exemplars = self._summary.exemplars[: self._listed_count]
        exemplars = [
            int(rows[rank])
            for rank in range(max(map(len, listed_exemplars), default=0))
            for rows in listed_exemplars
            if rank < len(rows)
        ]
        sample = layout.rows[order_by_priority(self._row_clusters[layout.rows])]
        # Exemplars may take half of max_samples, so that the map keeps its points.
        max_count = self._options.max_samples
        candidates = dict.fromkeys([*exemplars[: max_count // 2], *sample.tolist()])
        rows = np.fromiter(candidates, np.intp)[:max_count]
        reader = self._create_cell_reader()
        cells = reader.read_within_budget(rows)
        rows = rows[: len(cells)]

        is_drawn = np.isin(rows, layout.rows)
        order = np.lexsort((rows, ~is_drawn))
        rows = rows[order]
        clusters = self._row_clusters[rows]
        clusters = np.where(
            clusters < self._listed_count, np.maximum(clusters, NOISE), UNLISTED
        )
        drawn_count = int(is_drawn.sum())
        positions = layout.positions[np.searchsorted(layout.rows, rows[:drawn_count])]
        x, y = self._round_positions(positions).T.tolist()
        dot_size = round(np.clip(220 / math.sqrt(drawn_count + 1), *_DOT_SIZES))
        return (
            RowSample(
                reader.columns,
                rows.tolist(),
                clusters.tolist(),
                [cells[index] for index in order],
                is_sample=len(rows) < len(self._labels),
            ),
            MapPoints(
                x,
                y,
                clusters[:drawn_count].tolist(),
                [dot_size] * drawn_count,
                self._get_axis_names(),
            ),
        )

    def _build_bubbles(self, clusters: list[ClusterEntry]) -> MapPoints:
        """Return one point per cluster, at the mean position of its rows."""
        points = MapPoints([], [], [], [], self._get_axis_names())
        groups = self._row_clusters[self._layout.rows] + 1
        counts = np.maximum(np.bincount(groups), 1)
        sums = [np.bincount(groups, axis) for axis in self._layout.positions.T]
        means = self._round_positions(np.column_stack(sums) / counts[:, None])
        min_size, max_size = _BUBBLE_SIZES
        max_size = min(max_size, round(400 / math.sqrt(len(clusters) + 1)))
        for index, cluster in enumerate(clusters):
            if cluster.anchor is None:
                continue
            # The original anchor is the position of a row.
            cluster.anchor = means[index + 1].tolist()
            size = round(max_size * math.sqrt(cluster.size / clusters[0].size))
            points.x.append(cluster.anchor[0])
            points.y.append(cluster.anchor[1])
            points.clusters.append(index)
            points.sizes.append(max(size, min_size))
        return points

    def _get_axis_names(self) -> list[str] | None:
        names = self._layout.axis_names
        if names is None or self._data.column_names is not None:
            return names
        given_names = {f"x{i}": name for i, name in enumerate(self._column_names)}
        return [given_names[name] for name in names]

    def _round_positions(self, positions: FloatArray) -> FloatArray:
        """Round to about a millionth of each axis' extent, to shorten the JSON."""
        extents = np.ptp(self._layout.positions, axis=0)
        decimals = [6 - math.ceil(math.log10(extent or 1)) for extent in extents]
        return np.column_stack([positions[:, i].round(decimals[i]) for i in range(2)])

    def _describe_embedded_rows(self, rows: RowSample | None) -> str:
        total = format_count(len(self._labels), "row")
        if rows is None:
            return (
                f"This page contains no individual rows, only summaries of {total}. "
                f"Clusters of fewer than {_MIN_DESCRIBED_SIZE} rows are not described."
            )
        if not rows.is_sample:
            return f"This page contains all {total}. Row numbers start at 0."
        return (
            f"This page contains a sample of {len(rows.positions):,} of the {total}, "
            "which the map and the search cover. Sizes, names and profiles are "
            "computed from all rows. Row numbers start at 0."
        )


def _join_phrases(phrases: list[str], width: int) -> str:
    """Join the leading `phrases` that fit in `width`, or shorten a long first one."""
    text = ", ".join(phrases[: count_fitting_phrases(phrases, width)])
    return to_single_line(text, 2 * width)
