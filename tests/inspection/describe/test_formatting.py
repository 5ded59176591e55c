import numpy as np
import pytest

from skcq.inspection._describe.formatting import FRACTION, infer_value_format


@pytest.mark.parametrize(
    ("name", "quantity", "values", "expected"),
    [
        ("x", "number", [1234567.8, 2e6], "1,234,568"),
        ("x", "number", [0.012345, 0.02], "0.0123"),
        ("x", "number", [-51.50012, -51.5], "-51.50012"),
        ("x", "number", [1.234e-9, 2e-9], "1.23e-09"),
        ("Year_Birth", "number", [2007, 2009], "2007"),
        ("yrBuilt", "number", [1790, 2009], "1790"),
        ("calories", "number", [2007, 2009], "2,007"),
        ("visits_per_year", "number", [2007, 2009], "2,007"),
        ("x", "duration", [5400, 9000], "90 min"),
        ("x", "date", [86_400, 9e6], "1970-01-02"),
        ("x", "date", [86_400, 172_800], "1970-01-02"),
        ("x", "date", [86_460, 90_000], "1970-01-02 00:01"),
    ],
)
def test_format_follows_the_column(name, quantity, values, expected):
    value_format = infer_value_format(name, np.array(values, float), quantity)
    assert value_format.format_value(values[0]) == expected


def test_only_exact_fractions_are_0_and_100_percent():
    texts = [FRACTION.format_value(x) for x in (0, 0.001, 0.999, 1)]
    assert texts == ["0%", "<1%", ">99%", "100%"]
