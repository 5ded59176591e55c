"""Name clusters by the terms that have much weight in them, and less elsewhere."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, clone

from skcq._arrays.rows import (
    Rows,
    compute_inverse_norms,
    replace_sparse_data,
    sort_sparse_indices,
)
from skcq._distances.moments import compute_group_sums
from skcq._text.scripts import is_unspaced
from skcq._typing import BoolArray, IntArray
from skcq._validation.arrays import check_rows
from skcq.inspection._describe.categorical import compute_term_profiles
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import FRACTION
from skcq.inspection._describe.phrases import PhraseTable
from skcq.inspection._describe.term_tables import (
    MODIFIER_STEMS,
    MembershipTest,
    NamedTermTable,
    Term,
    TermTable,
)
from skcq.inspection._describe.unspaced import have_overlap

# A term with less than this fraction of the best score would only add noise.
_MIN_RELATIVE_SCORE = 0.1
# A phrase replaces one of its words if it has this fraction of the word's rows.
_MIN_REPLACED_FRACTION = 0.3
# The maximum number of terms in a table of all clusters, and of one cluster there.
_MAX_LEADING_TERMS = 60
_MAX_LEADING_TERMS_PER_CLUSTER = 3
# The label of the rows that a contrast does not cover.
_EXCLUDED = -2


class Vocabulary:
    """The `ContrastFactory` for terms. It builds its `TermTable` on first use."""

    def __init__(self, build_table: Callable[[], TermTable]) -> None:
        self._build_table = build_table

    @classmethod
    def from_texts(
        cls, texts: NDArray[np.object_], vectorizer: BaseEstimator | None = None
    ) -> Self:
        if vectorizer is None:
            return cls(lambda: PhraseTable(texts))
        return cls(lambda: _vectorize_texts(texts, vectorizer))

    @classmethod
    def from_matrix(cls, load: Callable[[], tuple[Rows, NDArray[np.object_]]]) -> Self:
        """Use the weights and the column names that `load` returns."""
        return cls(lambda: NamedTermTable(*load()))

    @cached_property
    def _table(self) -> TermTable:
        return self._build_table()

    def get_weights(self) -> sparse.csr_array:
        """Return the term weights of each row, by which texts are compared."""
        return self._table.weights

    def __call__(self, rows: slice | IntArray, labels: IntArray) -> TermContrast:
        return TermContrast(self._table, rows, labels)


def _vectorize_texts(
    texts: NDArray[np.object_], vectorizer: BaseEstimator
) -> TermTable:
    """Apply a fitted `vectorizer`, or fit a clone of it."""
    if hasattr(vectorizer, "vocabulary_"):
        weights = vectorizer.transform(texts)
    else:
        vectorizer = clone(vectorizer)
        weights = vectorizer.fit_transform(texts)
    names = vectorizer.get_feature_names_out()
    return NamedTermTable(check_rows(weights, sort=False), names)


class TermContrast:
    """Score each column in each cluster by its total weight times its log lift.

    `labels` are those of the selected `rows` of `table`.
    """

    def __init__(
        self, table: TermTable, rows: slice | IntArray, labels: IntArray
    ) -> None:
        self._table = table
        self._rows = rows
        self._labels = labels
        self._label_of_row = np.full(table.weights.shape[0], _EXCLUDED, np.int32)
        self._label_of_row[rows] = labels
        self._sizes = sizes = np.bincount(labels + 1)[1:]

        X = table.weights if isinstance(rows, slice) else table.weights[rows]
        presence = replace_sparse_data(X, (X.data > 0).astype(np.float64))
        weights = sort_sparse_indices(
            compute_group_sums(X, labels, len(sizes), compute_inverse_norms(X))
        )
        counts: sparse.csr_array = sort_sparse_indices(
            compute_group_sums(presence, labels, len(sizes), np.ones(len(labels)))
        )
        totals = np.bincount(X.indices, presence.data, X.shape[1])
        cluster_sizes = sizes.repeat(np.diff(counts.indptr))
        # Add-one smoothing keeps the lift finite for a term of only one cluster.
        outside_counts = totals[counts.indices] - counts.data + 1
        outside_fractions = outside_counts / (len(labels) - cluster_sizes + 1)
        lift = np.maximum(counts.data / cluster_sizes / outside_fractions, 1)
        # The constant ranks by weight where no term has lift, as with one cluster.
        scores = weights.data * (np.log(lift) + 1e-3)
        scores[(counts.data == 1) & (cluster_sizes > 1)] *= _MIN_RELATIVE_SCORE / 2
        self._scores = replace_sparse_data(counts, scores)

    def find_features(self, cluster: int, count: int) -> list[DistinguishingFeature]:
        features = []
        for text, _, rows in self._select_terms(cluster, count):
            labels = self._label_of_row[rows]
            fraction = np.count_nonzero(labels == cluster) / self._sizes[cluster]
            overall = np.count_nonzero(labels != _EXCLUDED) / len(self._labels)
            description = (
                f'"{text}" in {FRACTION.format_value(fraction)} '
                f"against {FRACTION.format_value(overall)}"
            )
            features.append(
                DistinguishingFeature(
                    text, description, text, FRACTION, fraction, overall
                )
            )
        return features

    def find_leading_terms(self) -> dict[str, BoolArray]:
        """Return the best terms of the first clusters, each with a mask of its rows."""
        n_clusters = min(len(self._sizes), _MAX_LEADING_TERMS)
        count = _MAX_LEADING_TERMS // max(n_clusters, 1)
        count = min(count, _MAX_LEADING_TERMS_PER_CLUSTER)
        return {
            text: np.bincount(rows, minlength=len(self._label_of_row))[self._rows] > 0
            for cluster in range(n_clusters)
            for text, _, rows in self._select_terms(cluster, count)
        }

    def compute_profiles(self) -> list[FeatureProfile]:
        return [
            profile
            for text, mask in self.find_leading_terms().items()
            for profile in compute_term_profiles(text, mask, self._labels)
        ]

    def _rank_columns(self, cluster: int, count: int) -> IntArray:
        """Return the columns with a high score in `cluster`, the highest first."""
        start, stop = self._scores.indptr[cluster : cluster + 2]
        scores = self._scores.data[start:stop]
        best = np.argsort(-scores, kind="stable")[: 100 + 10 * count]
        best = best[scores[best] > 0]
        columns = self._scores.indices[start + best]
        scores = scores[best] * self._table.get_score_factors(columns)
        # Rounding makes ties independent of the order of summation.
        relative_scores = np.round(scores / (scores.max(initial=0) or 1), 9)
        order = np.lexsort((columns, -relative_scores))
        return columns[order[relative_scores[order] >= _MIN_RELATIVE_SCORE]]

    def _select_terms(self, cluster: int, count: int) -> list[Term]:
        """Return up to `count` terms without a common word."""

        def is_member(rows: IntArray) -> BoolArray:
            return self._label_of_row[rows] == cluster

        selected: list[Term] = []
        for column in self._rank_columns(cluster, count)[: 10 + 3 * count].tolist():
            for term in self._table.find_terms(column, is_member):
                if _insert_term(selected, term, is_member):
                    break
            if len(selected) == count:
                break
        return selected


def _insert_term(selected: list[Term], term: Term, is_member: MembershipTest) -> bool:
    """Add `term` unless it repeats a word. A phrase replaces the terms it contains."""
    repeats = [
        index
        for index, other in enumerate(selected)
        if any(_are_related(a, b) for a in term.stems for b in other.stems)
    ]
    for other in map(selected.__getitem__, repeats):
        if not other.stems < term.stems:
            return False
        min_count = _MIN_REPLACED_FRACTION * np.count_nonzero(is_member(other.rows))
        if np.count_nonzero(is_member(term.rows)) < min_count:
            return False
    for index in reversed(repeats):
        del selected[index]
    selected.insert(repeats[0] if repeats else len(selected), term)
    return True


def _are_related(stem: str, other: str) -> bool:
    """Return whether two stems are of one word: "deliv" and "deliveri" are."""
    if stem == other:
        return stem not in MODIFIER_STEMS
    if is_unspaced(stem) and is_unspaced(other):
        return have_overlap(stem, other)
    short, long = (stem, other) if len(stem) < len(other) else (other, stem)
    if not (long.startswith(short) and long.isalpha()):
        return False
    return len(short) >= 4 or (len(short) == 3 and long[3:] in ("e", "ment"))
