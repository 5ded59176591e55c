"""The protocol of column types, and the five representations of parsed values.

A `ColumnType` parses and encodes one column. Its `read` returns a `Column` in one of
five representations: amounts, categories, tags, texts or vectors. Code that describes
data matches on the representation, so a new type needs no change there.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from skcq._columns.containers import RawColumn, RawTable
from skcq._columns.formatting import Quantity, convert_amount, format_amount
from skcq._runtime.tasks import FitTask
from skcq._text.encoders import Encoder
from skcq._typing import BoolArray, FloatArray, IntArray

type Features = FloatArray | sparse.csr_matrix

# A level or tag in a smaller fraction of the rows is too rare to separate clusters.
RARE_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class Column(ABC):
    """The parsed values of a column. Its arrays may be the caller's: do not write.

    Attributes
    ----------
    name : str
    type : ColumnType
        Reads new data in the same way.
    drop_reason : str
        Why the column carries no information, such as "identifier"; otherwise "".
    from_strings : bool
        Whether the container stores the values as strings.
    source : narwhals Series, ndarray or None
        The stored column, if `type` passes it to a transformer.
    """

    name: str
    type: ColumnType
    _: KW_ONLY
    drop_reason: str = ""
    from_strings: bool = False
    source: Any = None

    @property
    @abstractmethod
    def missing_mask(self) -> BoolArray:
        """A mask of the rows without a value."""


@dataclass(frozen=True, eq=False)
class AmountColumn(Column):
    """Numbers, dates (seconds since 1970 in UTC) or durations (seconds).

    Attributes
    ----------
    values : ndarray of shape (n_samples,), dtype float64
        NaN where a value is missing, a sentinel or unparsable.
    quantity : {"number", "date", "duration"}
    time_zone : str or None
        The time zone in which dates are shown.
    sentinels : tuple of float
        The stored values, such as -999, that were read as missing.
    period : float or None
        The period of a cyclic amount, such as 24 for hours.
    axis : {"latitude", "longitude"} or None
    partner : AmountColumn or None
        The other coordinate of a geographic position.
    invalid_count : int
        The number of unparsable cells.
    """

    values: FloatArray
    quantity: Quantity = "number"
    time_zone: str | None = None
    sentinels: tuple[float, ...] = ()
    period: float | None = None
    axis: Literal["latitude", "longitude"] | None = None
    partner: AmountColumn | None = None
    invalid_count: int = 0

    @property
    def missing_mask(self) -> BoolArray:
        return np.isnan(self.values)

    def format_value(self, value: float, resolution: float = np.inf) -> str:
        """Format `value` so that a difference of `resolution` is visible."""
        return format_amount(value, self.quantity, resolution, self.time_zone)

    def convert_value(self, value: float) -> float | datetime | timedelta:
        """Return `value` as a Python object; a datetime is aware if the column is."""
        return convert_amount(value, self.quantity, self.time_zone)


@dataclass(frozen=True, eq=False)
class CategoryColumn(Column):
    """One level per row. Booleans have the levels "True" and "False".

    Attributes
    ----------
    codes : ndarray of shape (n_samples,)
        Indices into `levels`, with -1 for a missing value.
    levels : tuple of str
        The most frequent spelling of each level that occurs: in their own order if
        `is_ordered`, otherwise by decreasing frequency.
    spellings : mapping of str to int
        The code of each stored spelling, with -1 for those that mean missing. A null
        is spelled "".
    is_ordered : bool
    """

    codes: IntArray
    levels: tuple[str, ...]
    spellings: Mapping[str, int] = field(default_factory=dict)
    is_ordered: bool = False

    @property
    def missing_mask(self) -> BoolArray:
        return self.codes < 0


@dataclass(frozen=True, eq=False)
class TagColumn(Column):
    """A set of tags per row.

    Attributes
    ----------
    indicators : sparse array of shape (n_samples, n_tags), dtype bool
    tags : tuple of str
        The most frequent spelling of each tag, by decreasing frequency.
    delimiter : str or None
        What separates the tags, if the cells are delimited strings.
    """

    indicators: sparse.csr_array
    tags: tuple[str, ...]
    delimiter: str | None = None

    @property
    def missing_mask(self) -> BoolArray:
        return np.diff(self.indicators.indptr) == 0


@dataclass(frozen=True, eq=False)
class TextColumn(Column):
    """Free text: `texts` holds `str` objects, with "" for a missing value."""

    texts: NDArray[np.object_]

    @property
    def missing_mask(self) -> BoolArray:
        return self.texts == ""


@dataclass(frozen=True, eq=False)
class VectorColumn(Column):
    """Embeddings: `vectors` has one row per sample, all NaN for a missing value."""

    vectors: FloatArray

    @property
    def missing_mask(self) -> BoolArray:
        return np.isnan(self.vectors).all(axis=1)


class UninformativeColumnError(Exception):
    """Raised by `ColumnType.fit`, with the reason for dropping the column."""


@dataclass(frozen=True)
class FitContext:
    """What `ColumnType.fit` needs besides the column.

    Attributes
    ----------
    weights : ndarray of shape (n_samples,)
    min_fraction : float
        A flag or level in a smaller fraction of the rows is not encoded.
    is_linear : bool
        Whether numbers must be scaled without a nonlinear transform.
    is_standalone : bool
        Whether the table has only embedding columns, which then need no scaling.
    encoder : object
        The `encoder` parameter, which embeds texts.
    task : FitTask
    """

    weights: FloatArray
    min_fraction: float = 0.0
    is_linear: bool = False
    is_standalone: bool = False
    encoder: Encoder | None = None
    task: FitTask = field(default_factory=FitTask)


@dataclass(frozen=True, eq=False)
class ColumnType[Parsed: Column](ABC):
    """How one column is parsed and encoded.

    Instances are immutable. `detect` sets the fields that `read` needs, and `fit`
    returns a copy with those that `transform` needs. Fields hold only builtins, arrays
    and the user's objects, so that `vars` gives state that pickles without this class.
    """

    name: ClassVar[str]
    # Whether the features are the coordinates of one space, as for texts and vectors.
    is_embedding: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def detect(
        cls, raw: RawColumn, table: RawTable, *, force: bool = False
    ) -> Parsed | None:
        """Return the parsed column, or None if it is not of this type.

        With `force`, the user declared the type, so its name and statistics are not
        tested, and None means that the values cannot be parsed.
        """

    @abstractmethod
    def read(self, raw: RawColumn, table: RawTable) -> Parsed:
        """Parse new data in the way that `detect` chose."""

    @classmethod
    def matches_name(cls, name: str) -> bool:
        """Return whether numbers in a column called `name` may be of this type."""
        return False

    @property
    def dependencies(self) -> tuple[int, ...]:
        """The indices of the other columns that `read` needs in `table`."""
        return ()

    def find_drop_reason(self, column: Parsed, column_count: int) -> str:
        """Return why a column among `column_count` has no information, or ""."""
        return ""

    @abstractmethod
    def fit(self, column: Parsed, context: FitContext) -> Self:
        """Return a fitted copy, or raise `UninformativeColumnError`."""

    @abstractmethod
    def transform(self, column: Parsed) -> Features:
        """Return an array of shape (n_samples, n_features), with NaN where missing."""

    def align_period(self, column: Parsed) -> Self:
        """Return a copy for which `column` lies in the period of the training data."""
        return self

    def fit_transform(
        self, column: Parsed, context: FitContext
    ) -> tuple[Self, Features]:
        """Return a fitted copy and the features of `column`."""
        fitted = self.fit(column, context)
        return fitted, fitted.transform(column)

    @abstractmethod
    def get_feature_names(self, name: str) -> list[str]:
        """Return the names of the features of a column called `name`."""

    @abstractmethod
    def describe(self, column: Parsed) -> str:
        """Return what `transform` does with `column`, for `decisions_`."""
