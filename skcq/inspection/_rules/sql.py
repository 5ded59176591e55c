"""Rules as a SQL expression, built with sqlglot.

Every condition is true exactly where its `evaluate` is. It may be NULL instead of
false, which CASE treats alike, so no condition that can be NULL is negated.
"""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from numbers import Integral, Real

import numpy as np
from sqlglot import exp
from sqlglot.dialects import Dialect, DuckDB, Postgres, Snowflake, Spark2, SQLite

from skcq.inspection._rules.conditions import Comparison, Condition, Membership, Rule
from skcq.inspection._rules.storage import Storage
from skcq.inspection._rules.variables import (
    MISSING,
    NUMBER_PATTERN,
    UNSEEN,
    DateStringVariable,
    HourVariable,
    NumberVariable,
    TagVariable,
    TimestampVariable,
    Variable,
    convert_layout_to_pattern,
    convert_to_datetime,
)

# In these dialects, NaN equals itself and is greater than every number.
_DIALECTS_WITH_ORDERED_NAN = (DuckDB, Postgres, Snowflake, Spark2)
# A decimal literal with more digits may be converted to a neighboring float.
_MAX_DECIMAL_LENGTH = 15


def generate_sql(rules: Sequence[Rule[Hashable]], dialect: str) -> str:
    """Return one CASE expression for `rules`, of which the last has no condition."""
    builder = _ExpressionBuilder(Dialect.get_or_raise(dialect))
    results = _create_label_literals([rule.label for rule in rules])
    lines = [
        f"  WHEN {'\n    AND '.join(map(builder.generate_condition, rule.conditions))}"
        f"\n    THEN {builder.generate(result)}"
        for rule, result in zip(rules[:-1], results, strict=False)
    ]
    default = builder.generate(results[-1])
    lines = lines or [f"  WHEN 1 = 1 THEN {default}"]
    return "\n".join(["CASE", *lines, f"  ELSE {default}", "END"])


class _ExpressionBuilder:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._is_sqlite = isinstance(dialect, SQLite)

    def generate(self, expression: exp.Expr) -> str:
        # sqlglot's pretty printer is not used, because it rewrites string literals.
        sql = expression.sql(self._dialect)
        if "\0" in sql:
            raise ValueError(
                f"SQL cannot contain the NUL character in {sql[:200]!r}. Remove it "
                "from the data, and call extract_rules again."
            )
        return sql

    def generate_condition(self, condition: Condition) -> str:
        if isinstance(condition, Membership):
            return self.generate(self._build_membership(condition))
        return self.generate(self._build_comparison(condition))

    def _build_comparison(self, condition: Comparison) -> exp.Expr:
        value = self._build_value(condition.variable)
        if condition.threshold == math.inf:
            is_missing = value.is_(exp.null())
            return is_missing if condition.includes_missing else is_missing.not_()
        operator = exp.LT if condition.is_less else exp.GTE
        comparison = operator(this=value, expression=self._build_threshold(condition))
        if condition.includes_missing:
            return exp.paren(exp.or_(comparison, value.is_(exp.null())))
        return comparison

    def _build_membership(self, condition: Membership) -> exp.Expr:
        variable = condition.variable
        is_negated = UNSEEN in condition.codes
        codes = condition.negate().codes if is_negated else condition.codes
        if variable.storage == Storage.STRING:
            value: exp.Expr = exp.Trim(
                this=_build_text(variable), expression=exp.Literal.string(" ")
            )
        elif variable.storage == Storage.BOOLEAN:
            value = exp.cast(_build_column(variable), "INT")
        else:
            value = self._build_number(variable)
        literals = [
            exp.Literal.string(key) if isinstance(key, str) else _create_number(key)
            for key, code in sorted(variable.codes.items(), key=lambda item: item[1])
            if code in codes
        ]
        is_null = value.is_(exp.null())
        if not literals:
            is_listed = is_null if MISSING in codes else exp.convert(1).eq(0)
            return is_listed.not_() if is_negated else is_listed
        test = value.isin(*literals).not_() if is_negated else value.isin(*literals)
        return exp.paren(exp.or_(test, is_null)) if MISSING in condition.codes else test

    def _build_threshold(self, condition: Comparison) -> exp.Expr:
        variable = condition.variable
        if isinstance(variable, DateStringVariable):
            return exp.Literal.string(variable.format_threshold(condition.threshold))
        if not isinstance(variable, TimestampVariable):
            return _create_number(condition.threshold)
        moment = convert_to_datetime(condition.threshold)
        if self._is_sqlite:
            return exp.Literal.string(moment.replace(tzinfo=None))
        if variable.storage == Storage.ZONED_TIMESTAMP:
            return exp.cast(exp.Literal.string(moment), "TIMESTAMPTZ")
        return exp.cast(exp.Literal.string(moment.replace(tzinfo=None)), "TIMESTAMPNTZ")

    def _build_value(self, variable: Variable) -> exp.Expr:
        """Return the expression that equals `variable.read`, with NULL for NaN."""
        column = _build_column(variable)
        match variable:
            case NumberVariable(storage=Storage.STRING):
                return _replace_with_null(
                    self._parse_number(variable), variable.sentinels
                )
            case NumberVariable():
                return _replace_with_null(
                    self._build_number(variable), variable.sentinels
                )
            case TagVariable():
                return _build_tag_indicator(variable)
            case DateStringVariable(layout=layout):
                return self._parse_layout(variable, layout, _build_iso_date(variable))
            case HourVariable(storage=Storage.STRING, layout=layout):
                hour = exp.cast(_build_field(variable, layout, "hh"), "INT")
                return self._parse_layout(variable, layout, hour)
            case HourVariable() if self._is_sqlite:
                arguments = [exp.Literal.string("%H"), column]
                return exp.cast(
                    exp.Anonymous(this="STRFTIME", expressions=arguments), "INT"
                )
            case HourVariable():
                return exp.Extract(this=exp.var("HOUR"), expression=column)
            case TimestampVariable() if self._is_sqlite:
                # SQLite stores ISO 8601 strings, which DATETIME converts to UTC.
                return exp.Anonymous(this="DATETIME", expressions=[column])
        return column

    def _build_number(self, variable: Variable) -> exp.Expr:
        # Without the cast, a float32 column would round the threshold to float32.
        value = exp.cast(_build_column(variable), "DOUBLE")
        if self._is_sqlite:  # SQLite stores NaN as NULL.
            return value
        if isinstance(self._dialect, _DIALECTS_WITH_ORDERED_NAN):
            not_a_number = exp.cast(exp.Literal.string("NaN"), "DOUBLE")
            return exp.Nullif(this=value, expression=not_a_number)
        return exp.case().when(value.eq(value), value)

    def _parse_number(self, variable: NumberVariable) -> exp.Expr:
        text = _build_replaced_text(variable, variable.replacements)
        if self._is_sqlite:
            # CAST accepts any prefix. The comparison converts only a complete number.
            is_valid: exp.Expr = exp.cast(text, "DOUBLE").eq(text)
        else:
            pattern = exp.Literal.string(f"^{NUMBER_PATTERN}$")
            is_valid = exp.RegexpLike(this=text.copy(), expression=pattern)
        return exp.case().when(is_valid, exp.cast(text, "DOUBLE"))

    def _parse_layout(
        self, variable: Variable, layout: str, value: exp.Expr
    ) -> exp.Expr:
        """Return `value` if the column starts with `layout`, and otherwise NULL."""
        pattern = convert_layout_to_pattern(layout)
        operator = exp.Glob if self._is_sqlite else exp.RegexpLike
        literal = exp.Literal.string(
            f"{pattern}*" if self._is_sqlite else f"^{pattern}.*"
        )
        is_valid = operator(this=_build_text(variable), expression=literal)
        return exp.case().when(is_valid, value)


def _build_column(variable: Variable) -> exp.Expr:
    return exp.column(exp.Identifier(this=variable.column, quoted=True))


def _build_text(variable: Variable) -> exp.Expr:
    return exp.cast(_build_column(variable), "TEXT")


def _build_replaced_text(
    variable: Variable, replacements: Sequence[tuple[str, str]]
) -> exp.Expr:
    text = _build_text(variable)
    for old, new in replacements:
        text = exp.Replace(
            this=text,
            expression=exp.Literal.string(old),
            replacement=exp.Literal.string(new),
        )
    return text


def _concatenate(parts: Sequence[exp.Expr]) -> exp.Expr:
    return reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts)


def _build_tag_indicator(variable: TagVariable) -> exp.Expr:
    delimiter = variable.delimiter
    deletions = [(char, "") for char in variable.ignored_characters]
    text = _build_replaced_text(variable, deletions)
    text = _concatenate(
        [exp.Literal.string(delimiter), text, exp.Literal.string(delimiter)]
    )
    items = [
        exp.Literal.string(delimiter + tag + delimiter) for tag in variable.spellings
    ]
    tests = [exp.StrPosition(this=text.copy(), substr=item) > 0 for item in items]
    return exp.case().when(exp.or_(*tests), exp.convert(1)).else_(exp.convert(0))


def _build_field(variable: Variable, layout: str, field: str) -> exp.Expr:
    return exp.Substring(
        this=_build_text(variable),
        start=exp.convert(layout.index(field) + 1),
        length=exp.convert(len(field)),
    )


def _build_iso_date(variable: DateStringVariable) -> exp.Expr:
    layout = variable.layout
    if layout == "YYYY-MM-DD":
        return _build_field(variable, layout, layout)
    parts = [
        exp.Literal.string("-")
        if field == "-"
        else _build_field(variable, layout, field)
        for field in ("YYYY", "-", "MM", "-", "DD")
    ]
    return _concatenate(parts)


def _replace_with_null(value: exp.Expr, sentinels: Sequence[float]) -> exp.Expr:
    for sentinel in sentinels:
        value = exp.Nullif(this=value, expression=_create_number(sentinel))
    return value


def _create_number(value: float) -> exp.Expr:
    text = repr(float(value)).removesuffix(".0")
    is_long = len(text) > _MAX_DECIMAL_LENGTH and "e" not in text
    return exp.Literal(this=f"{text}e0" if is_long else text, is_string=False)


def _create_label_literals(labels: list[Hashable]) -> list[exp.Expr]:
    """Return literals of one type: booleans, integers, floats or strings."""
    if all(isinstance(label, bool | np.bool_) for label in labels):
        return [exp.convert(bool(label)) for label in labels]
    if all(isinstance(label, Integral) for label in labels):
        return [exp.Literal.number(str(label)) for label in labels]
    if all(isinstance(label, Real) for label in labels):
        return [exp.cast(exp.Literal.string(label), "DOUBLE") for label in labels]
    return [exp.Literal.string(label) for label in labels]
