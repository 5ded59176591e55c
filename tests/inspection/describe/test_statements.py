"""Every statement in a name is true: each is parsed, and checked with pandas."""

import operator
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import haversine_distances

from skcq import describe_clusters

_ADJECTIVE_SIGNS = {"low": -1, "early": -1, "short": -1, "medium": 0, "middle": 0}
_ADJECTIVE_SIGNS |= {"high": 1, "late": 1, "long": 1}
_OPERATORS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_TIME_UNITS = {"days": 86_400, "h": 3600, "min": 60, "s": 1}


def make_table(seed):
    """Return a table with a column of each kind, random cluster sizes, and noise."""
    rng = np.random.default_rng(seed)
    n_rows = rng.choice([80, 300, 900])
    n_clusters = rng.integers(2, 7)
    labels = rng.choice(n_clusters, n_rows, p=rng.dirichlet([2] * n_clusters))

    def draw_normal():
        means = rng.normal(0, rng.choice([0.5, 2, 10]), n_clusters)
        values = rng.normal(means[labels])
        return (values - values.mean()) / values.std()

    def draw_levels(levels):
        probabilities = rng.dirichlet([0.3] * len(levels), n_clusters).cumsum(axis=1)
        codes = (rng.random((n_rows, 1)) < probabilities[labels]).argmax(axis=1)
        return np.array(levels)[codes]

    zone = rng.choice(["Asia/Tokyo", "America/New_York"])
    start = pd.Timestamp("2023-06-01", tz=zone)
    hours = 24 * rng.integers(0, 90, n_rows) + 4 * draw_normal()
    days = pd.to_timedelta((200 * draw_normal()).round(), "D")
    grades = list("EDCBA")
    grade_codes = np.clip(2 + 1.3 * draw_normal(), 0, 4).round().astype(int)
    frame = pd.DataFrame(
        {
            "income": np.exp(10 + draw_normal()),
            "ratio": 1e-3 * draw_normal() - 51.5,
            "spend": np.maximum(100 * draw_normal() - 40, 0).round(2),
            "units": (2000 + 50 * draw_normal()).round(),
            "children": np.clip(1 + draw_normal(), 0, 3).round(),
            "birth_year": (1980 + 10 * draw_normal()).round(),
            "signup": (start.tz_localize(None) + days).tz_localize(zone),
            "sent": start + pd.to_timedelta(hours, "h"),
            "wait": pd.to_timedelta(np.exp(8 + draw_normal()).round(), "s"),
            "hour": 7 * draw_normal() % 24,
            "plan": draw_levels(["free", "team", "pro", "trial", "school"]),
            "active": draw_normal() > 0,
            "grade": pd.Categorical.from_codes(grade_codes, grades, ordered=True),
            "tags": [
                sorted(set(pair))
                for pair in zip(
                    *[draw_levels(["red", "blue", "pink"]) for _ in "ab"], strict=True
                )
            ],
            "lat": 45 + 3 * draw_normal(),
            "lon": (360 + 3 * draw_normal()) % 360 - 180,
        }
    )
    missing_rates = rng.choice([0, 0.1, 0.9], n_clusters)
    for name in ("income", "plan", "signup"):
        frame[name] = frame[name].mask(
            rng.random(n_rows) < rng.permutation(missing_rates)[labels]
        )
    return frame, np.where(rng.random(n_rows) < 0.05, -1, labels)


def parse_value(text, column):
    """Return the value that `text` shows, and the error that its rounding allows."""
    if column.dtype.kind == "M":
        precision = {10: "1D", 16: "1min", 19: "1s"}[len(text)]
        return pd.Timestamp(text, tz=column.dt.tz), pd.Timedelta(precision)
    number, _, unit = text.replace(",", "").partition(" ")
    tolerance = 0.5001 * 10.0 ** -len(number.partition(".")[2])
    if not unit:
        return float(number), tolerance
    step = pd.Timedelta(seconds=_TIME_UNITS[unit])
    return float(number) * step, tolerance * step


def check_median(frame, in_cluster, adjective, name, text):
    column = frame[name]
    median = column[in_cluster].median()
    value, tolerance = parse_value(text, column)
    assert abs(value - median) <= tolerance
    assert (adjective in ("early", "middle", "late")) == (
        name in ("birth_year", "signup", "sent")
    )
    others = column[~in_cluster].dropna()
    below = np.mean(others < median)
    above = np.mean(others > median)
    sign = _ADJECTIVE_SIGNS[adjective]
    assert {1: below > 0.5, -1: above > 0.5, 0: min(below, above) >= 0.05}[sign]


def evaluate_condition(frame, condition):
    """Return the kind of a condition, and its result for the rows with a value."""
    if match := re.fullmatch(r"within (\S+) km of (\S+)°(.) (\S+)°(.)", condition):
        radius, latitude, north, longitude, east = match.groups()
        center = (
            float(latitude) * (1 if north == "N" else -1),
            float(longitude) * (1 if east == "E" else -1),
        )
        angles = haversine_distances(
            np.radians(frame[["lat", "lon"]]), np.radians([center])
        )
        is_near = 6371.0088 * angles[:, 0] <= float(radius.replace(",", ""))
        return "position", pd.Series(is_near)
    name, verb, text = condition.split(" ", 2)
    column = frame[name].dropna()
    if verb == "is":
        assert text == "missing"
        return "missing", frame[name].isna()
    if verb == "has":
        return "tag", column.map(lambda tags: text in tags)
    if verb == "from":
        low, high = text.split(" to ")
        if name == "grade":
            return "ordinal", column.between(low, high)
        if name == "sent":
            column = column.dt.hour + column.dt.minute / 60 + column.dt.second / 3600
        low, high = (float(bound.removesuffix(":00")) for bound in (low, high))
        combine = operator.or_ if low > high else operator.and_
        return f"arc of {name}", combine(column >= low, column <= high)
    if name == "grade" and verb != "=":
        return "ordinal", _OPERATORS[verb](column, text)
    if name == "active":
        return "boolean", column == {"yes": True, "no": False}[text]
    if name in ("plan", "grade"):
        return "levels", column.isin(text.split(" or "))
    compare = _OPERATORS.get(verb, operator.eq)
    return "comparison", compare(column, parse_value(text, column)[0])


def check_statement(frame, in_cluster, phrase):
    """Assert that `phrase` holds for a cluster, and return its kind."""
    pattern = rf"(?:very )?({'|'.join(_ADJECTIVE_SIGNS)}) (\w+) \((.*)\)"
    if match := re.fullmatch(pattern, phrase):
        check_median(frame, in_cluster, *match.groups())
        return match[1]
    condition, percentage = re.fullmatch(r"(.*?)(?: \(>?(\d+)%\))?", phrase).groups()
    kind, is_met = evaluate_condition(frame, condition)
    is_inside = in_cluster[is_met.index]
    fraction = is_met[is_inside].mean()
    if percentage is None:
        assert fraction == 1
    else:
        assert fraction < 1
        assert abs(100 * fraction - int(percentage)) <= (
            1 if ">99" in phrase else 0.5001
        )
    assert fraction - is_met[~is_inside].mean() >= 0.2799
    return kind


def test_every_statement_is_true():
    kinds = Counter()
    for seed in range(20):
        frame, labels = make_table(seed)
        summary = describe_clusters(frame, labels, n_features=20)
        for label, phrases in zip(summary.labels, summary.features, strict=True):
            for phrase in phrases:
                try:
                    kinds[check_statement(frame, labels == label, phrase)] += 1
                except AssertionError as error:
                    error.add_note(f"seed {seed}, cluster {label}: {phrase!r}")
                    raise
    assert set(kinds) == {
        *_ADJECTIVE_SIGNS,
        *("position", "missing", "tag", "ordinal", "arc of hour", "arc of sent"),
        *("boolean", "levels", "comparison"),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_clusters", [0, 1, 2, 80])
def test_any_number_of_clusters_is_described_under_parents(n_clusters):
    frame = make_table(0)[0][:80]
    frame = frame.assign(image=list(np.random.default_rng(0).normal(size=(80, 8))))
    labels = np.arange(80) % n_clusters if n_clusters else np.full(80, -1)
    summary = describe_clusters(frame, labels, parents=labels // 2)
    assert len(summary.profile(wide=True)) == n_clusters + 1
    assert len(summary.to_frame()) == len(summary.exemplars) == n_clusters
