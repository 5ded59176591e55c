"""Helpers that the Displays share."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib import pyplot
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.legend import Legend

from skcq._criteria.formulas import CRITERIA
from skcq._validation.pipelines import get_final_step
from skcq.cluster import SeededAgglomerative
from skcq.inspection._text import to_single_line

MARKERS = ("o", "s", "^", "D", "v", "P", "X")

# Text properties that keep matplotlib from parsing "$5 to $9" as a formula.
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


def get_or_create_axes(ax: Axes | None, figsize: tuple[float, float]) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    if ax is not None:
        return ax
    try:
        return pyplot.subplots(figsize=figsize, layout="constrained")[1]
    except ModuleNotFoundError as error:
        raise ImportError(
            "Plotting requires matplotlib. Install it with: pip install matplotlib"
        ) from error


def add_legend(ax: Axes, entries: list[tuple[Artist, str]], **options: Any) -> Legend:
    """Add a legend of (artist, label) pairs, with the labels as literal text."""
    # Labels are set afterwards, because `legend` drops those that start with "_".
    artists = [artist for artist, _ in entries]
    legend = ax.legend(artists, ["-"] * len(entries), frameon=False, **options)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL_TEXT)
    return legend


def get_criterion_title(name: str) -> str:
    """Return the title of a criterion in plots."""
    if name in CRITERIA:
        return CRITERIA[name].title
    titles = {"adjusted_rand": "Adjusted Rand", "consensus": "Consensus"}
    return titles.get(name) or to_single_line(name, 40)


def get_fitted_tree(estimator: BaseEstimator) -> SeededAgglomerative:
    """Return the fitted hierarchy inside an estimator, a pipeline or a search."""
    model = get_final_step(estimator)
    check_is_fitted(model)
    if not isinstance(model, SeededAgglomerative):
        raise TypeError(
            "model must be a SeededAgglomerative, or a pipeline or search that ends "
            f"in one; got {type(model).__name__}."
        )
    return model
