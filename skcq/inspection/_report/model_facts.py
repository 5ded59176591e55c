"""What a report reads from the attributes of a fitted model."""

from collections.abc import Hashable, Mapping
from itertools import groupby
from operator import itemgetter

import numpy as np
from sklearn.base import BaseEstimator

from skcq._typing import IntArray
from skcq._validation.pipelines import iter_steps
from skcq.inspection._report.content import Change, Verdict
from skcq.inspection._text import to_single_line

_MAX_DECISION_COUNT = 500
# More adjacent columns with the same treatment, as in embeddings, share one line.
_MAX_LISTED_RUN = 30
_MAX_TEXT_LENGTH = 300
_VERDICTS = {
    "clear": (
        "Clear structure",
        "The rows form distinct groups, which are unlikely to be due to chance.",
    ),
    "weak": (
        "Weak structure",
        "The data is not random, but its groups overlap or blend into each other. The "
        "clusters are useful segments whose boundaries could be drawn elsewhere.",
    ),
    "none": (
        "No natural groups",
        "The data cannot be distinguished from a single group. Any clusters shown here "
        "are arbitrary divisions of it.",
    ),
    "unknown": (
        "Structure not tested",
        "This model does not test whether the data has natural groups, so the clusters "
        "may be arbitrary divisions of it.",
    ),
}


def get_verdict(estimator: BaseEstimator) -> Verdict:
    """Return `structure_` in words for a reader who does not know clustering."""
    structure = getattr(estimator, "structure_", None)
    structure = (
        structure
        if isinstance(structure, str) and structure in _VERDICTS
        else "unknown"
    )
    return Verdict(structure, *_VERDICTS[structure])


def list_decisions(model: BaseEstimator) -> list[tuple[str, str]]:
    """Return the treatment of each column by the first step that records it."""
    steps = (step for _, step in iter_steps(model) if hasattr(step, "decisions_"))
    items = getattr(next(steps, None), "decisions_", {}).items()
    decisions = []
    for text, run in groupby(items, key=itemgetter(1)):
        names = [name for name, _ in run]
        if len(names) > _MAX_LISTED_RUN:
            names = [f"{names[0]} to {names[-1]} ({len(names):,} columns)"]
        decisions += [(name, text) for name in names]
    if (omitted_count := len(decisions) - _MAX_DECISION_COUNT) > 0:
        decisions[_MAX_DECISION_COUNT:] = [(f"{omitted_count:,} more", "not listed")]
    return [
        (to_single_line(name, _MAX_TEXT_LENGTH), to_single_line(text, _MAX_TEXT_LENGTH))
        for name, text in decisions
    ]


def list_changes(
    estimator: BaseEstimator, listed_indices: Mapping[Hashable, int]
) -> list[Change] | None:
    """Return the changes of a warm-started refit, with the matched clusters last."""
    changes = getattr(estimator, "changes_", None)
    if changes is None:
        return None
    return [
        Change(
            record.change,
            [str(label) for label in record.before],
            [(str(label), listed_indices.get(label)) for label in record.after],
            record.size_before,
            record.size_after,
        )
        for record in sorted(changes.records, key=lambda each: each.change == "matched")
    ]


def get_finer_labels(estimator: BaseEstimator, labels: np.ndarray) -> IntArray | None:
    """Return the next level of `levels_`, if `labels` are the training labels."""
    finer_levels = getattr(estimator, "levels_", [])[
        getattr(estimator, "level_", 0) + 1 :
    ]
    if finer_levels and np.array_equal(labels, np.asarray(estimator.labels_)):
        return np.asarray(finer_levels[0])
    return None
