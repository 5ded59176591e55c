"""The public rule list."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from skcq._columns.containers import as_table
from skcq._typing import Data, FloatArray
from skcq._validation.frames import as_frame, collect_if_lazy
from skcq.inspection._rules.conditions import Rule, find_first_matches
from skcq.inspection._rules.storage import Table, read_stored_column
from skcq.inspection._rules.variables import Variable
from skcq.inspection._text import format_count, to_single_line

_MAX_PRINTED_COLUMN_COUNT = 10


class ClusterRules:
    """An ordered list of rules over raw columns, as :func:`extract_rules` returns it.

    The first rule whose conditions all hold gives a row its label. Printing shows the
    rules, and the precision and recall of each cluster.

    Parameters
    ----------
    rules : tuple of (conditions, label)
        The rules in order. The last has no condition, and labels all remaining rows.
    labels : ndarray of shape (n_clusters,)
        The labels of the clusters, without -1.
    fidelity : float
        The cross-validated fraction of rows that the rules give their original label.
    precision : ndarray of shape (n_clusters,)
        Of the rows that the rules assign to a cluster, the cross-validated fraction
        that belongs to it. NaN if they assign none.
    recall : ndarray of shape (n_clusters,)
        Of the rows of a cluster, the cross-validated fraction that the rules assign
        to it.
    columns : tuple of str
        The names of all columns of the training data.
    excluded_columns : dict of str to str
        The columns that rules could not use, each with the reason.

    Examples
    --------
    >>> from skcq import extract_rules
    >>> rules = extract_rules([[1], [2], [3], [8], [9], [9]], [0, 0, 0, 1, 1, 1])
    >>> rules.predict([[2.5], [7]])
    array([0, 1])
    >>> print(rules.to_sql(dialect="sqlite"))
    CASE
      WHEN CAST("x0" AS REAL) < 5
        THEN 0
      ELSE 1
    END
    """

    def __init__(
        self,
        rules: tuple[Rule[Hashable], ...],
        labels: np.ndarray,
        fidelity: float,
        precision: FloatArray,
        recall: FloatArray,
        columns: tuple[str, ...],
        excluded_columns: dict[str, str],
    ) -> None:
        self.rules = rules
        self.labels = labels
        self.fidelity = fidelity
        self.precision = precision
        self.recall = recall
        self.columns = columns
        self.excluded_columns = excluded_columns

    def predict(self, X: Data) -> np.ndarray:
        """Label each row by the first rule that it satisfies.

        Parameters
        ----------
        X : data frame or array-like of shape (n_samples, n_columns)
            A data frame needs only the columns that the rules use, in any order. Each
            must have the same kind of type as in the training data.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels.
        """
        X = collect_if_lazy(X)
        table = as_frame(X)
        table = as_table(X) if table is None else table
        variables = self._list_variables()
        indices = self._find_column_indices(table, variables)
        stored = {index: read_stored_column(table, index) for index in set(indices)}
        values = {
            variable: variable.read(stored[index])
            for variable, index in zip(variables, indices, strict=True)
        }
        labels = [rule.label for rule in self.rules]
        dtype = (
            self.labels.dtype
            if -1 not in labels
            else np.result_type(self.labels, np.int8)
        )
        results = np.fromiter(labels, object).astype(dtype)
        return results[find_first_matches(self.rules, values, len(table))]

    def to_sql(self, dialect: str = "duckdb") -> str:
        """Return a SQL expression that gives the same labels as :meth:`predict`.

        This requires the ``sql`` extra.

        Parameters
        ----------
        dialect : str, default="duckdb"
            A dialect of sqlglot, such as "duckdb", "sqlite", "postgres", "snowflake" or
            "bigquery". The test suite executes the first two.

        Returns
        -------
        str
            One ``CASE`` expression over the quoted column names.
        """
        try:
            from skcq.inspection._rules.sql import generate_sql
        except ImportError as error:
            raise ImportError(
                "to_sql requires sqlglot. Install skcq's sql extra, or run: "
                "pip install sqlglot"
            ) from error
        if not isinstance(dialect, str):
            raise TypeError(
                f"dialect must be a string such as 'duckdb'; got {dialect!r}."
            )
        name_counts = Counter(name.lower() for name in self.columns)
        for variable in self._list_variables():
            if not variable.column or name_counts[variable.column.lower()] > 1:
                raise ValueError(
                    f"The column name {variable.column!r} is empty, or differs from "
                    "another only by case, so SQL cannot refer to it. Rename the "
                    "column, and call extract_rules again."
                )
        return generate_sql(self.rules, dialect.lower())

    def _list_variables(self) -> list[Variable]:
        conditions = (condition for rule in self.rules for condition in rule.conditions)
        return list(dict.fromkeys(condition.variable for condition in conditions))

    def _find_column_indices(
        self, table: Table, variables: Sequence[Variable]
    ) -> list[int]:
        """Return the index in `table` of the column of each variable."""
        names = [str(name) for name in getattr(table, "columns", ())]
        has_default_names = all(name == f"x{i}" for i, name in enumerate(self.columns))
        missing = [v.column for v in variables if v.column not in names]
        if names and not missing:
            return [names.index(variable.column) for variable in variables]
        if names and not has_default_names:
            raise ValueError(
                f"X lacks the columns {sorted(set(missing))}, which the rules use."
            )
        if not (names or isinstance(table, np.ndarray)) or table.shape[1:] != (
            len(self.columns),
        ):
            raise ValueError(
                f"X must be a data frame, or a dense array with {len(self.columns)} "
                f"columns; got {type(table).__name__} of shape {table.shape}."
            )
        return [variable.index for variable in variables]

    def __len__(self) -> int:
        return len(self.rules)

    def __repr__(self) -> str:
        return "\n".join(self._generate_lines())

    def _generate_lines(self) -> Iterator[str]:
        yield (
            f"{format_count(len(self), 'rule')} for "
            f"{format_count(len(self.labels), 'cluster')}, fidelity {self.fidelity:.3f}"
        )
        for index, (conditions, label) in enumerate(self.rules):
            keyword = "else" if not conditions else "elif" if index else "if"
            text = " and ".join(map(str, conditions))
            result = "no cluster (-1)" if label == -1 else f"cluster {label}"
            yield _escape_controls(f"{keyword} {text}".rstrip() + f": {result}")
        names = [to_single_line(label, 40) for label in self.labels.tolist()]
        width = max(map(len, ["cluster", *names]))
        yield f"\n{'cluster':>{width}}  precision  recall"
        for name, precision, recall in zip(
            names, self.precision, self.recall, strict=True
        ):
            yield f"{name:>{width}}  {precision:9.3f}  {recall:6.3f}"
        excluded = list(self.excluded_columns.items())
        if excluded:
            yield ""
        for name, reason in excluded[:_MAX_PRINTED_COLUMN_COUNT]:
            yield f"excluded column {name!r}: {reason}"
        if len(excluded) > _MAX_PRINTED_COLUMN_COUNT:
            yield f"... see excluded_columns for all {len(excluded)}"


def _escape_controls(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
