"""The scores of a search's candidates under each criterion."""

from collections.abc import Mapping
from itertools import cycle
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib import ticker
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.lines import Line2D

from skcq._criteria.consensus import find_near_optimal, scale_curve
from skcq._typing import FloatArray
from skcq._validation.parameters import check_option
from skcq.inspection._plot.base import (
    LITERAL_TEXT,
    MARKERS,
    add_legend,
    get_criterion_title,
    get_or_create_axes,
)
from skcq.inspection._plot.colors import COLORS
from skcq.inspection._text import format_count, to_single_line
from skcq.model_selection import ThresholdSearchCV

_X_TITLES = {
    "n_clusters": "Number of clusters",
    "n_nonsingleton_clusters": "Number of clusters with more than one row",
    "threshold": "Threshold",
}


class CriteriaDisplay:
    """Each criterion's scaled score against the granularity of the candidates.

    These are figures 4 and 5 of Raskutti and Leckie. Above the curves, a bar spans each
    criterion's near-optimal candidates and a marker shows its best candidate.

    Parameters
    ----------
    scores : dict of str to array-like of shape (n_candidates,)
        Each criterion's scores. Greater is better; NaN marks an ineligible candidate.
    threshold : array-like of shape (n_candidates,)
        The candidates' thresholds.
    n_clusters : array-like of shape (n_candidates,)
        Their numbers of clusters.
    n_nonsingleton_clusters : array-like of shape (n_candidates,)
        Their numbers of clusters with more than one row.
    best_index : int
        The index of the selected candidate.
    final_n_clusters : int, default=None
        Its number of clusters on all rows, if the candidates were compared on a sample.

    Attributes
    ----------
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    lines_ : dict of str to matplotlib Line2D
        The curves.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcq import CriteriaDisplay, ThresholdSearchCV
    >>> search = ThresholdSearchCV().fit(load_iris().data)
    >>> list(CriteriaDisplay.from_estimator(search).lines_)
    ['consensus', 'c1', 'c2', 'c3', 'c4', 'silhouette']
    """

    def __init__(
        self,
        scores: Mapping[str, ArrayLike],
        *,
        threshold: ArrayLike,
        n_clusters: ArrayLike,
        n_nonsingleton_clusters: ArrayLike,
        best_index: int,
        final_n_clusters: int | None = None,
    ) -> None:
        self.scores = {name: np.asarray(each, float) for name, each in scores.items()}
        self.threshold = np.asarray(threshold)
        self.n_clusters = np.asarray(n_clusters)
        self.n_nonsingleton_clusters = np.asarray(n_nonsingleton_clusters)
        self.best_index = best_index
        self.final_n_clusters = final_n_clusters

    @classmethod
    def from_estimator(
        cls,
        search: BaseEstimator,
        *,
        x: str = "n_clusters",
        smooth: bool = False,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a fitted search.

        Parameters
        ----------
        search : ThresholdSearchCV
            Or a pipeline that ends in one.
        x, smooth, ax
            As in :meth:`plot`.

        Returns
        -------
        CriteriaDisplay
            The display.
        """
        while isinstance(search, Pipeline):
            search = search[-1]
        if not isinstance(search, ThresholdSearchCV):
            raise TypeError(
                "search must be a ThresholdSearchCV, or a pipeline that ends in one; "
                f"got {type(search).__name__}."
            )
        check_is_fitted(search)
        display = cls(
            _get_eligible_scores(search),
            **{column: search.cv_results_[column] for column in _X_TITLES},
            best_index=search.best_index_,
            final_n_clusters=getattr(search, "n_clusters_", None),
        )
        return display.plot(ax, x=x, smooth=smooth)

    def plot(
        self, ax: Axes | None = None, *, x: str = "n_clusters", smooth: bool = False
    ) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None creates a new figure.
        x : {"n_clusters", "n_nonsingleton_clusters", "threshold"}, default="n_clusters"
            The quantity on the horizontal axis.
        smooth : bool, default=False
            Whether to average each pair of adjacent candidates, as the paper does.

        Returns
        -------
        CriteriaDisplay
            The display.
        """
        positions = getattr(self, check_option("x", x, _X_TITLES))
        ax = get_or_create_axes(ax, (7.5, 4.5))
        is_numeric = positions.dtype.kind in "iuf"
        if not is_numeric:  # Such as the names of linkages.
            ticks = [to_single_line(value, 20) for value in positions]
            positions = np.arange(len(ticks))
            ax.set_xticks(positions, ticks, **LITERAL_TEXT)
        self.lines_ = self._draw_curves(ax, positions, smooth)

        best_position = positions[self.best_index]
        best_line = ax.axvline(best_position, color="black", linestyle="--", lw=1)
        entries: list[tuple[Artist, str]] = [
            (line, get_criterion_title(name)) for name, line in self.lines_.items()
        ]
        entries.append((best_line, self._format_best_candidate()))
        add_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
        ax.set_xlabel(_X_TITLES[x], **LITERAL_TEXT)
        ax.set_ylabel("Scaled score (1 is best)")
        ax.set(ylim=(-0.04, 1.1 + 0.05 * len(self.scores)), yticks=np.linspace(0, 1, 6))
        ax.axhline(1.05, color="0.8", lw=0.8)
        ax.set_title("Bars: within 5% of each criterion's best", fontsize="medium")
        if is_numeric:
            drawn = (line.get_xdata() for line in self.lines_.values())
            _set_x_scale(ax, np.concatenate([[best_position], *drawn]))
        self.ax_ = ax
        self.figure_ = ax.figure
        return self

    def _draw_curves(
        self, ax: Axes, positions: FloatArray, smooth: bool
    ) -> dict[str, Line2D]:
        """Draw each criterion's curve, and above it the near-optimal range."""
        order = np.argsort(positions, kind="stable")
        lines = {}
        styles = zip(self.scores.items(), cycle(COLORS), cycle(MARKERS))
        for row, ((name, scores), color, marker) in enumerate(styles):
            points = np.array([positions, scale_curve(scores)])[:, order]
            points = points[:, np.isfinite(points[1])]
            if smooth and points.shape[1] > 1:
                points = (points[:, 1:] + points[:, :-1]) / 2
            width = 2.8 if name == "consensus" else 1.1
            (lines[name],) = ax.plot(*points, c=color, marker=marker, ms=3.5, lw=width)
            near_optimal = positions[find_near_optimal(scores)]
            if len(near_optimal):
                tied = np.flatnonzero(scores == np.nanmax(scores))
                best = positions[tied[np.argmin(self.n_clusters[tied])]]
                y = 1.05 + 0.05 * (len(self.scores) - row)
                limits = near_optimal.min(), near_optimal.max()
                ax.hlines(y, *limits, color=color, lw=5, alpha=0.4)
                ax.scatter(best, y, color=color, marker=marker, s=36, zorder=3)
        return lines

    def _format_best_candidate(self) -> str:
        n_compared = self.n_clusters[self.best_index]
        n_final = self.final_n_clusters or n_compared
        note = "" if n_final == n_compared else f"\n({n_compared:,} when compared)"
        return f"Chosen:\n{format_count(n_final, 'cluster')}{note}"


def _get_eligible_scores(search: ThresholdSearchCV) -> dict[str, FloatArray]:
    """Return each criterion's scores, the consensus first; NaN where ineligible."""
    columns = {
        key.removeprefix("mean_test_"): np.where(search._eligible, scores, np.nan)
        for key, scores in search.cv_results_.items()
        if key.startswith("mean_test_")
    }
    if not isinstance(search.scorer_, dict):
        return dict.fromkeys(search.best_thresholds_, columns["score"])
    # The consensus is the only column without a scorer.
    consensus = {
        "consensus" if name == "score" else name: scores
        for name, scores in columns.items()
        if name not in search.scorer_
    }
    return consensus | {name: columns[name] for name in search.best_thresholds_}


def _set_x_scale(ax: Axes, positions: FloatArray) -> None:
    """Use a logarithmic axis for a wide range, and integer ticks for integers."""
    low = positions.min()
    high = positions.max()
    if low > 0 and high > 8 * low:
        ax.set_xscale("log")
        steps = (1, 2, 5) if high < 2000 * low else (1,)
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=steps))
        ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    elif np.all(positions == positions.round()):
        ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
