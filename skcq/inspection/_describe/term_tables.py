"""Term weights by row, and the wording of each term in a cluster's name."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from skcq._arrays.rows import Rows
from skcq._text.corpus import SAMPLE_SIZE
from skcq._text.languages import (
    NEGATION_STEM,
    PARTICLES,
    detect_languages,
    get_negations,
    get_stop_words,
    stem_words,
)
from skcq._text.tokens import BOUNDARY, TokenStream, normalize_text
from skcq._typing import BoolArray, FloatArray, IntArray

# The score factor of a function word. It enters a name only if little else differs.
FUNCTION_WORD_FACTOR = 0.05
# These can occur in several phrases of one name.
MODIFIER_STEMS = PARTICLES | {NEGATION_STEM}

# Maps row indices to a mask of those that are in the cluster being named.
type MembershipTest = Callable[[IntArray], BoolArray]


class Term(NamedTuple):
    """A word or a phrase, its stems without function words, and the rows with it."""

    text: str
    stems: frozenset[str]
    rows: IntArray


class TermTable(Protocol):
    """A matrix of term weights whose columns can be put into words."""

    @property
    def weights(self) -> sparse.csr_array:
        """The non-negative weight of each column in each row."""

    def get_score_factors(self, columns: IntArray) -> FloatArray:
        """Return 1 for each content word, and less for other columns."""

    def find_terms(self, column: int, is_member: MembershipTest) -> Iterator[Term]:
        """Yield the wordings of `column` for one cluster, the preferred one first."""


class NamedTermTable:
    """The `TermTable` of a user's term matrix, with a name for each column."""

    def __init__(self, weights: Rows, names: Sequence[str] | np.ndarray) -> None:
        self.weights = sparse.csr_array(weights, dtype=np.float64)
        self._names = names

    def get_score_factors(self, columns: IntArray) -> FloatArray:
        is_fragment = [self._is_fragment(column) for column in columns.tolist()]
        return np.where(is_fragment, FUNCTION_WORD_FACTOR, 1)

    def find_terms(self, column: int, is_member: MembershipTest) -> Iterator[Term]:
        words = self._split_name(column)
        content = [
            word
            for word in words
            if word not in self._stop_words
            or word in PARTICLES
            or word in self._negations
        ]
        stems = frozenset(stem_words(content or words, self._languages))
        start, stop = self._by_column.indptr[column : column + 2]
        yield Term(str(self._names[column]), stems, self._by_column.indices[start:stop])

    def _split_name(self, column: int) -> list[str]:
        return normalize_text(str(self._names[column])).split() or [""]

    def _is_fragment(self, column: int) -> bool:
        """Return whether a name starts or ends with a function word, as "of the"."""
        words = self._split_name(column)
        if len(words) > 1 and words[0] in self._negations:
            del words[0]
        if len(words) > 1 and words[-1] in PARTICLES:
            del words[-1]
        return words[0] in self._stop_words or words[-1] in self._stop_words

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        return (self.weights > 0).tocsc()

    @cached_property
    def _languages(self) -> list[str]:
        sample = self.weights[:: 1 + self.weights.shape[0] // SAMPLE_SIZE].tocoo()
        columns, indices = np.unique(sample.col, return_inverse=True)
        words = [BOUNDARY, *(str(self._names[column]).lower() for column in columns)]
        stream = TokenStream(words, indices + 1, sample.row, sample.shape[0])
        return detect_languages(stream)

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset().union(*map(get_stop_words, self._languages))

    @cached_property
    def _negations(self) -> set[str]:
        return get_negations(self._languages)
