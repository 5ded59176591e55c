"""Clusters against columns, as a heat map."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from skcq._typing import IntArray
from skcq._validation.parameters import check_count
from skcq.inspection._describe.contrasts import FeatureProfile
from skcq.inspection._describe.formatting import FRACTION
from skcq.inspection._describe.statistics import MIN_EFFECT
from skcq.inspection._describe.summary import ClusterSummary
from skcq.inspection._plot.base import LITERAL_TEXT, get_or_create_axes
from skcq.inspection._text import format_count, to_single_line


class ProfileDisplay:
    """What distinguishes each cluster: a table of medians and fractions in real units.

    A cell is red where the cluster's rows have more than the other rows, and blue where
    they have less. The color is Cliff's delta, which runs from -1 to 1 in any unit.

    Parameters
    ----------
    effects : array-like of shape (n_traits, n_clusters)
        The color of each cell, from -1 to 1.
    cell_texts : array-like of str of shape (n_traits, n_clusters)
        The text of each cell.
    trait_names : list of str
        The titles of the rows.
    cluster_names : list of str
        The titles of the columns.
    title : str, default=""
        The title of the plot.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    im_ : matplotlib AxesImage
        The colors.
    text_ : ndarray of shape (n_traits, n_clusters)
        The matplotlib Text of each cell.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcq import ProfileDisplay, describe_clusters
    >>> summary = describe_clusters(*load_iris(return_X_y=True))
    >>> ProfileDisplay.from_summary(summary).cell_texts[0].tolist()
    ['5', '5.9', '6.5', '5.8']
    """

    def __init__(
        self,
        effects: ArrayLike,
        cell_texts: ArrayLike,
        *,
        trait_names: Sequence[str],
        cluster_names: Sequence[str],
        title: str = "",
    ) -> None:
        self.effects = np.asarray(effects, dtype=float)
        self.cell_texts = np.asarray(cell_texts, dtype=object)
        self.trait_names = trait_names
        self.cluster_names = cluster_names
        self.title = title

    @classmethod
    def from_summary(
        cls,
        summary: ClusterSummary,
        *,
        names: Mapping[Any, str] | None = None,
        max_clusters: int = 15,
        max_traits: int = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Plot the columns, levels or words that distinguish the clusters.

        Parameters
        ----------
        summary : ClusterSummary
            From :func:`describe_clusters`.
        names : dict, default=None
            Your own title for each label. The default is the label, or the name that a
            user or a `name_generator` gave to the cluster.
        max_clusters : int, default=15
            Show this many of the largest clusters, beside all rows together.
        max_traits : int, default=20
            The maximum number of rows. Each cluster's strongest features come first,
            and those that distinguish no cluster are omitted.
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        ProfileDisplay
            The display.
        """
        if not isinstance(summary, ClusterSummary):
            raise TypeError(
                "summary must be the result of describe_clusters; got "
                f"{type(summary).__name__}."
            )
        check_count("max_traits", max_traits)
        check_count("max_clusters", max_clusters)
        shown = np.sort(np.argsort(-summary.sizes, kind="stable")[:max_clusters])
        if not len(shown) or not summary._feature_profiles:
            raise ValueError(
                "summary has no clusters, or no columns to compare them by. Pass the "
                "table or the documents to describe_clusters, not their distances."
            )
        profiles = _select_profiles(summary._feature_profiles, shown, max_traits)
        headings = []
        for index, label in zip(shown, summary.labels[shown].tolist(), strict=True):
            name = (names or {}).get(label, summary._get_custom_name(index) or label)
            size = format_count(summary.sizes[index], "row")
            headings.append(f"{to_single_line(name, 20)}\n{size}")
        n_rows = summary.sizes.sum() + len(summary.noise)
        statistics = {
            "shares" if each.value_format == FRACTION else "medians"
            for each in profiles
        }
        title = f"{' and '.join(sorted(statistics)).capitalize()} in each cluster"
        if len(shown) < len(summary):
            title += f" (the {len(shown)} largest of {len(summary):,})"
        cell_texts = [
            [*map(each.value_format.format_value, [*each.values[shown], each.overall])]
            for each in profiles
        ]
        return cls(
            [[*profile.effects[shown], np.nan] for profile in profiles],
            cell_texts,
            trait_names=[profile.title for profile in profiles],
            cluster_names=[*headings, f"All\n{format_count(n_rows, 'row')}"],
            title=title,
        ).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw the table.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None creates a new figure.

        Returns
        -------
        ProfileDisplay
            The display.
        """
        n_rows, n_columns = self.effects.shape
        row_titles = [to_single_line(name, 44) for name in self.trait_names]
        headings = [
            [to_single_line(line, 20) for line in name.split("\n")]
            for name in self.cluster_names
        ]
        cell_length = max(map(len, [*self.cell_texts.flat, *np.concatenate(headings)]))
        width = 1.6 + 0.08 * max(map(len, row_titles))
        width += n_columns * (0.075 * cell_length + 0.12)
        ax = get_or_create_axes(ax, (max(width, 6), max(1.2 + 0.3 * n_rows, 2.8)))
        self.im_ = ax.imshow(
            self.effects, cmap="RdBu_r", vmin=-1.15, vmax=1.15, aspect="auto"
        )
        self.text_ = np.empty(self.effects.shape, dtype=object)
        for (row, column), text in np.ndenumerate(self.cell_texts):
            self.text_[row, column] = ax.text(
                column,
                row,
                text,
                color="white" if abs(self.effects[row, column]) > 0.65 else "black",
                ha="center",
                va="center",
                size=9,
                in_layout=False,
                **LITERAL_TEXT,
            )
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        column_titles = list(map("\n".join, headings))
        ax.set_xticks(range(n_columns), column_titles, size=9, **LITERAL_TEXT)
        ax.set_yticks(range(n_rows), row_titles, **LITERAL_TEXT)
        ax.hlines(np.arange(n_rows - 1) + 0.5, -0.5, n_columns - 0.5, color="white")
        ax.vlines(np.arange(n_columns - 1) + 0.5, -0.5, n_rows - 0.5, color="white")
        ax.spines[:].set_visible(False)
        ax.set_title(self.title, fontsize="medium", **LITERAL_TEXT)
        bar = ax.figure.colorbar(self.im_, ax=ax, shrink=0.6, pad=0.02, fraction=0.04)
        bar.set_ticks([-1, 0, 1], labels=["less", "like the\nothers", "more"], size=9)
        bar.ax.spines[:].set_visible(False)
        self.ax_ = ax
        self.figure_ = ax.figure
        return self


def _select_profiles(
    profiles: list[FeatureProfile], clusters: IntArray, count: int
) -> list[FeatureProfile]:
    """Select the strongest profiles of `clusters` round-robin, in their given order."""
    effects = np.array([profile.effects[clusters] for profile in profiles])
    # A positive effect is slightly more informative than a negative one.
    strengths = np.where(effects > 0, effects, -0.9 * effects)
    is_term = np.array(
        [
            each.title == each.column and each.value_format == FRACTION
            for each in profiles
        ]
    )
    is_informative = np.abs(effects) >= MIN_EFFECT
    is_informative |= is_term[:, None] & (effects > 0)
    ranks = np.argsort(-strengths, axis=0, kind="stable").argsort(axis=0)
    best_ranks = np.where(is_informative, ranks, np.inf).min(axis=1)
    order = np.lexsort((-strengths.max(axis=1), best_ranks))
    if is_informative.any():
        order = order[np.isfinite(best_ranks[order])]
    selected: list[int] = []
    for index in order:
        values = profiles[index].values
        is_duplicate = any(np.array_equal(values, profiles[i].values) for i in selected)
        if is_term[index] or not is_duplicate:
            selected.append(index)
        if len(selected) == count:
            break
    return [profiles[index] for index in sorted(selected)]
