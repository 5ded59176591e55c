"""The table of clusters that `describe_clusters` returns."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from skcq._typing import FloatArray, IntArray
from skcq.inspection._describe.contrasts import (
    DistinguishingFeature,
    FeatureFinder,
    FeatureProfile,
)
from skcq.inspection._describe.migration import migrate_summary_state
from skcq.inspection._describe.printing import (
    INDENT,
    SummaryTable,
    TableRow,
    render_html,
    render_text,
)
from skcq.inspection._describe.representatives import RepresentativeFinder
from skcq.inspection._text import count_fitting_phrases, format_count, to_single_line

_EMPTY_NAME = "(nothing stands out)"
_MAX_PRINTED_CLUSTERS = 25
_MAX_PRINTED_THEMES = 15
_MAX_PRINTED_SUBTOPICS = 45
# The cached properties that read the data, which a pickle does not include.
_RESULTS = (
    *("features", "spreads", "representatives", "documents", "exemplars"),
    *("_distinguishing_features", "_feature_profiles"),
)


class ClusterSummary:
    """What :func:`describe_clusters` returns: an entry for each cluster, largest first.

    Printing shows the 25 largest clusters; :meth:`to_frame` has them all.

    Parameters
    ----------
    labels : ndarray of shape (n_clusters,)
        The clusters' labels.
    sizes : ndarray of shape (n_clusters,)
        Their numbers of rows.
    features : list of list of str
        What distinguishes each cluster, strongest first.
    spreads : ndarray of shape (n_clusters,)
        The mean distance from each cluster's rows to its centroid or, under a metric
        that has no centroids, to its representative.
    representatives : ndarray of shape (n_clusters,)
        The index in X of each cluster's most central row.
    documents : list of str or None
        The text of those rows.
    noise : ndarray of shape (n_noise,)
        The indices of the rows labeled -1.
    parents : ndarray of shape (n_clusters,), default=None
        The label of each cluster's parent. Clusters are then grouped by parent.
    themes : ClusterSummary, default=None
        The summary of the parents.

    Examples
    --------
    >>> from skcq import describe_clusters
    >>> summary = describe_clusters([[0], [4], [3], [50]], [0, 0, 0, 1])
    >>> summary.names, summary.representatives
    (['low x0 (3)', 'high x0 (50)'], array([2, 3]))
    """

    parents: NDArray[Any] | None = None
    themes: ClusterSummary | None = None
    # Maps the index of a cluster to a name that replaces its features.
    _custom_names: Mapping[int, str] = frozendict()
    _feature_finder: FeatureFinder | None = None
    _representative_finder: RepresentativeFinder | None = None
    _texts: NDArray[np.object_] | None = None

    def __init__(
        self,
        labels: NDArray[Any],
        sizes: IntArray,
        features: list[list[str]],
        spreads: FloatArray,
        representatives: IntArray,
        documents: list[str] | None,
        noise: IntArray,
        parents: NDArray[Any] | None = None,
        themes: ClusterSummary | None = None,
    ) -> None:
        self.labels = labels
        self.sizes = sizes
        self.features = features
        self.spreads = spreads
        self.representatives = representatives
        self.documents = documents
        self.noise = noise
        self.parents = parents
        self.themes = themes

    @classmethod
    def _from_finders(
        cls,
        labels: NDArray[Any],
        codes: IntArray,
        feature_finder: FeatureFinder,
        representative_finder: RepresentativeFinder,
        texts: NDArray[np.object_] | None,
    ) -> Self:
        """Return a summary that computes each result when it is first read."""
        summary = cls.__new__(cls)
        summary.labels = labels
        summary.sizes = np.bincount(codes + 1)[1:]
        summary.noise = np.flatnonzero(codes < 0)
        summary._feature_finder = feature_finder
        summary._representative_finder = representative_finder
        summary._texts = texts
        return summary

    @cached_property
    def features(self) -> list[list[str]]:
        """What distinguishes each cluster, strongest first."""
        return [
            [feature.phrase for feature in features]
            for features in self._distinguishing_features
        ]

    @cached_property
    def names(self) -> list[str]:
        """Each cluster's name: by default its features, joined by commas.

        Assign to an entry to rename a cluster in this summary and in its plots.
        """
        return [
            self._custom_names.get(index) or ", ".join(features) or _EMPTY_NAME
            for index, features in enumerate(self.features)
        ]

    @cached_property
    def spreads(self) -> FloatArray:
        """The mean distance from each cluster's rows to its center."""
        assert self._representative_finder is not None
        return self._representative_finder.centrality.spreads

    @cached_property
    def representatives(self) -> IntArray:
        """The index in X of each cluster's most central row."""
        assert self._representative_finder is not None
        return self._representative_finder.centrality.representatives

    @cached_property
    def documents(self) -> list[str] | None:
        """The text of each representative, or None without texts."""
        if self._texts is None:
            return None
        return self._texts[self.representatives].tolist()

    @cached_property
    def exemplars(self) -> list[IntArray]:
        """The indices in X of typical, mutually different rows of each cluster.

        Each array starts with the representative, and has `n_exemplars` entries unless
        the cluster has fewer distinct rows.
        """
        if self._representative_finder is None:
            return [np.array([row]) for row in self.representatives]
        return self._representative_finder.find_exemplars()

    def to_frame(self) -> pd.DataFrame:
        """Return the whole table. This requires pandas.

        Returns
        -------
        pandas.DataFrame
            The columns are "cluster", "size", "name", "spread" and "representative";
            with documents, "document"; with parents, "parent" and "parent_name".
            Noise has no row.
        """
        columns = {
            "cluster": self.labels,
            "size": self.sizes,
            "name": self.names,
            "spread": self.spreads,
            "representative": self.representatives,
        }
        if self.documents is not None:
            columns["document"] = self.documents
        if self.themes is not None:
            columns["parent"] = self.parents
            columns["parent_name"] = [self.themes.names[i] for i in self._theme_indices]
        return pd.DataFrame(columns)

    def profile(self, *, wide: bool = False) -> pd.DataFrame:
        """Return the statistics behind the names, in real units. This requires pandas.

        Numeric columns have medians. Levels and terms have fractions of the rows, from
        0 to 1. Both exclude missing values.

        Parameters
        ----------
        wide : bool, default=False
            Whether to report every column for every cluster, not only the named ones.

        Returns
        -------
        pandas.DataFrame
            A row for each feature of each name, with the columns "cluster", "column",
            "value", "overall" and "description". With parents, "overall" is the value
            in the parent. If `wide`, a row for each cluster and a last one, "overall",
            with a column for each numeric column and each level.
        """
        if wide:
            columns = {
                profile.title: profile.value_format.to_native(
                    np.append(profile.values, profile.overall)
                )
                for profile in self._feature_profiles
            }
            clusters = pd.Index([*self.labels.tolist(), "overall"], name="cluster")
            return pd.DataFrame(columns, index=clusters)
        rows = [
            (
                label,
                feature.column,
                feature.value_format.to_native(feature.value),
                feature.value_format.to_native(feature.overall),
                description,
            )
            for index, label in enumerate(self.labels)
            for feature, description in zip(
                self._distinguishing_features[index],
                self._get_descriptions(index),
                strict=True,
            )
        ]
        titles = ["cluster", "column", "value", "overall", "description"]
        return pd.DataFrame(rows, columns=titles)

    @cached_property
    def _distinguishing_features(self) -> list[list[DistinguishingFeature]]:
        return [self._find_features(index) for index in range(len(self))]

    @cached_property
    def _feature_profiles(self) -> list[FeatureProfile]:
        finder = self._feature_finder
        return [] if finder is None else finder.compute_profiles()

    @cached_property
    def _theme_indices(self) -> IntArray:
        """The index in `themes` of each cluster's parent."""
        assert self.themes is not None
        assert self.parents is not None
        indices = {label: i for i, label in enumerate(self.themes.labels.tolist())}
        return np.array([indices[label] for label in self.parents.tolist()], np.int64)

    def _get_parent(self, index: int) -> int | None:
        """Return the theme within which a cluster is named, unless it is all of it."""
        if self.themes is None:
            return None
        theme = self._theme_indices[index]
        return theme if self.sizes[index] < self.themes.sizes[theme] else None

    def _find_features(self, index: int) -> list[DistinguishingFeature]:
        if self._feature_finder is None:
            return []
        return self._feature_finder.find_features(index, self._get_parent(index))

    def _get_descriptions(self, index: int) -> list[str]:
        scope = "overall" if self._get_parent(index) is None else "in its parent"
        features = self._distinguishing_features[index]
        return [f"{feature.description} {scope}" for feature in features]

    def _get_custom_name(self, index: int) -> str | None:
        """Return the name that a user or a `name_generator` gave to a cluster."""
        if "names" not in vars(self):
            return self._custom_names.get(index)
        default = ", ".join(self.features[index]) or _EMPTY_NAME
        return None if self.names[index] == default else str(self.names[index])

    def _get_name_parts(self, index: int) -> list[str]:
        """Return the phrases of one cluster's name, without naming the others."""
        if name := self._get_custom_name(index):
            return [name]
        if "features" in vars(self):
            return self.features[index]
        return [feature.phrase for feature in self._find_features(index)]

    def _format_name(self, index: int, width: int) -> str:
        """Return as many whole phrases of a name as fit in `width`, on one line."""
        parts = self._get_name_parts(index)
        name = ", ".join(parts[: count_fitting_phrases(parts, width)])
        return to_single_line(name, width) or _EMPTY_NAME

    def __getstate__(self) -> dict[str, Any]:
        """Return all results, without the data that they were computed from."""
        state = {name: getattr(self, name) for name in _RESULTS} | vars(self)
        for name in ("_feature_finder", "_representative_finder", "_texts"):
            state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(migrate_summary_state(state))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return render_text(_build_table(self, 90 if self.documents is None else 44))

    def _repr_html_(self) -> str:
        return render_html(_build_table(self, 200))


def _build_table(summary: ClusterSummary, width: int) -> SummaryTable:
    """Return the printed part of `summary`, with cells of up to `width` characters."""
    n_rows = format_count(summary.sizes.sum(), "row")
    heading = f"{format_count(len(summary), 'cluster')} of {n_rows}"
    titles = ["cluster", "size", "name", "spread", "row"]
    if summary.documents is not None:
        titles.append("document")
    if summary.themes is None:
        indices = range(min(len(summary), _MAX_PRINTED_CLUSTERS))
        rows = [TableRow(_format_cells(summary, index, width)) for index in indices]
        omitted = _format_omitted(summary.sizes[_MAX_PRINTED_CLUSTERS:], "cluster")
    else:
        if len(summary.themes):
            heading += f", in {format_count(len(summary.themes), 'theme')}"
        rows = list(_build_nested_rows(summary, summary.themes, width))
        omitted = _format_omitted(summary.themes.sizes[_MAX_PRINTED_THEMES:], "theme")
    notes = [f"{omitted}: see to_frame()"] if omitted else []
    if len(summary.noise):
        notes.append(f"noise: {format_count(len(summary.noise), 'row')} in no cluster")
    return SummaryTable(heading, titles, rows, notes)


def _build_nested_rows(
    summary: ClusterSummary, themes: ClusterSummary, width: int
) -> Iterator[TableRow]:
    """Yield a row for each printed theme, followed by rows for its clusters."""
    n_themes = min(len(themes), _MAX_PRINTED_THEMES)
    for theme in range(n_themes):
        label, *theme_cells = _format_cells(themes, theme, width)
        yield TableRow([f"theme {label}", *theme_cells], is_bold=True)
        children = np.flatnonzero(summary._theme_indices == theme)
        n_printed = _MAX_PRINTED_SUBTOPICS
        if len(summary) > n_printed:
            n_printed //= n_themes
        for index in children[:n_printed]:
            label, size, name, *cells = _format_cells(summary, index, width)
            is_whole_theme = summary._get_parent(index) is None
            if is_whole_theme and not summary._get_custom_name(index):
                name = "(the whole theme)"
            yield TableRow([label, size, INDENT + name, *cells])
        if omitted := _format_omitted(summary.sizes[children[n_printed:]], "cluster"):
            yield TableRow(["", "", INDENT + omitted, *[""] * (len(theme_cells) - 2)])


def _format_cells(summary: ClusterSummary, index: int, width: int) -> list[str]:
    cells = [
        to_single_line(summary.labels[index], width),
        str(summary.sizes[index]),
        summary._format_name(index, width),
        f"{summary.spreads[index]:.3g}",
        str(summary.representatives[index]),
    ]
    if summary.documents is not None:
        cells.append(to_single_line(summary.documents[index], width))
    return cells


def _format_omitted(sizes: IntArray, noun: str) -> str:
    """Return "... and 3 more clusters of 40 rows", or "" if `sizes` is empty."""
    if not len(sizes):
        return ""
    n_rows = format_count(sizes.sum(), "row")
    return f"... and {format_count(len(sizes), f'more {noun}')} of {n_rows}"
