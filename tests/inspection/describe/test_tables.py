"""Names and profiles of tables, for each representation of a column."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skcq import describe_clusters
from tests.inspection.samples import LABELS, get_features, make_customers

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_named_columns(frame, labels=LABELS):
    profile = describe_clusters(frame, labels).profile()
    return [
        profile.column[profile.cluster == label].tolist() for label in np.unique(labels)
    ]


def get_adjectives(values, labels):
    features = get_features(values[:, None], labels)
    return [phrases[0].split(" x0")[0] if phrases else None for phrases in features]


def test_names_use_real_units():
    frame = make_customers()
    summary = describe_clusters(frame, LABELS)
    income = frame.income[LABELS == 2].median()
    fraction = np.mean(frame.contract[LABELS == 0] == "monthly")
    joined = frame.joined[LABELS == 1].median().date()
    assert [phrases[0] for phrases in summary.features] == [
        f"contract = monthly ({fraction:.0%})",
        f"late joined ({joined})",
        f"high income ({income:,.0f})",
    ]
    expected = (
        f"median income {income:,.0f} against {frame.income.median():,.0f} overall"
    )
    assert expected in summary.profile().description.tolist()


@pytest.mark.usefixtures("_threads")
def test_wide_profile_equals_pandas_groupby():
    frame = make_customers()
    labels = np.where(np.arange(600) < 30, -1, LABELS)
    profile = describe_clusters(frame, labels).profile(wide=True)
    assert list(profile) == ["income", "contract = yearly", "joined", "shoe"]
    for label, rows in [*frame.groupby(labels), ("overall", frame)][1:]:
        assert profile.income[label] == rows.income.median()
        assert profile.joined[label] == rows.joined.median()
        assert profile["contract = yearly"][label] == np.mean(rows.contract == "yearly")


def test_effects_are_cliffs_delta(rng):
    labels = rng.integers(-1, 2, 300)
    values = np.round(rng.normal(2 * np.abs(labels)))
    values[::17] = np.nan
    summary = describe_clusters(values[:, None], labels)
    expected = [
        np.nanmean(np.sign(values[labels == label, None] - values[labels != label]))
        for label in summary.labels
    ]
    assert_allclose(summary._feature_profiles[0].effects, expected)


def test_strings_are_named_like_parsed_values():
    frame = make_customers()
    expected = describe_clusters(frame, LABELS).names
    frame["income"] = ["n/a" if np.isnan(x) else f"${x:,.0f}" for x in frame.income]
    frame["joined"] = frame.joined.astype(str)
    frame.loc[::7, "contract"] = frame.contract[::7].str.upper() + " "
    assert describe_clusters(frame, LABELS).names == expected


def test_column_labels_of_any_type_are_names():
    frame = pd.DataFrame(
        {2024: np.arange(600) % 7 + 9 * LABELS, "a": np.arange(600) % 4}
    )
    assert get_named_columns(frame)[0] == ["2024"]


@pytest.mark.parametrize(("n_rows", "shift"), [(36, 0), (60, 0), (30_000, 0.2)])
def test_insignificant_and_small_effects_are_not_named(rng, n_rows, shift):
    labels = np.arange(n_rows) % 3
    frame = pd.DataFrame(rng.normal(size=(n_rows, 5)) + shift * (labels[:, None] == 0))
    frame["kind"] = rng.choice(["a", "b", "c"], n_rows)
    frame["hour"] = rng.uniform(0, 24, n_rows)
    frame["lat"], frame["lon"] = rng.uniform(40, 50, (2, n_rows))
    assert get_features(frame.rename(columns=str), labels) == [[], [], []]


def test_one_outlier_does_not_name_a_cluster():
    frame = make_customers()
    frame.loc[0, "shoe"] = 1e9
    assert not any("shoe" in columns for columns in get_named_columns(frame))


def test_redundant_columns_are_named_once():
    frame = make_customers()[["income", "contract"]].dropna()
    frame = frame.assign(tax=frame.income / 3, plan=frame.contract.str[0])
    named = get_named_columns(frame, LABELS[frame.index])
    assert set().union(*named) == {"income", "contract"}


def test_columns_that_differ_between_the_same_clusters_are_not_redundant(rng):
    X = rng.normal(20 * LABELS[:, None], size=(600, 2))
    assert [sorted(columns) for columns in get_named_columns(X)] == [["x0", "x1"]] * 3


def test_only_the_set_one_hot_column_is_named():
    dummies = pd.get_dummies(pd.DataFrame({"plan": np.array(list("abc"))[LABELS]}))
    names = describe_clusters(dummies.assign(fee=100), LABELS).names
    assert names == ["plan_a = yes", "plan_b = yes", "plan_c = yes"]


def test_implied_level_is_not_named():
    is_member = LABELS > 0
    renewed = np.where(
        is_member, np.where(np.arange(600) % 2, "No", "Yes"), "No member"
    )
    features = get_features({"member": is_member, "renewed": renewed}, 1 * is_member)
    assert features[1] == ["member = yes"]
    assert len(features[0]) == 1


@pytest.mark.parametrize(("weak", "strong"), [(1, 3), (2, 30), (10, 40)])
@pytest.mark.parametrize("correlation", [0, 1])
def test_most_separating_column_comes_first(rng, weak, strong, correlation):
    noise = rng.normal(size=(2, 600))
    frame = {
        "weak": weak * LABELS + noise[0],
        "strong": strong * LABELS + noise[1 - correlation],
        "common": (LABELS == 0) | (rng.random(600) < 0.4),
    }
    named = get_named_columns(pd.DataFrame(frame))
    assert [columns[0] for columns in named] == ["strong"] * 3


@pytest.mark.parametrize(
    ("centers", "sizes", "expected"),
    [
        ([0, 10, 20], [200] * 3, ["low", "medium", "high"]),
        ([0, 10, 20], [300, 200, 80], ["low", "high", "very high"]),
        ([0, 99, 105, 200], [90, 300, 90, 90], ["low", "medium", "medium", "high"]),
        ([0, 10, 1e6], [300, 200, 5], ["low", "high", "very high"]),
    ],
)
def test_adjectives_along_one_column(rng, centers, sizes, expected):
    labels = np.arange(len(sizes)).repeat(sizes)
    assert get_adjectives(rng.normal(np.array(centers)[labels]), labels) == expected


def test_majority_with_the_overall_median_keeps_its_adjective(rng):
    labels = np.repeat([0, 1], [580, 20])
    ages = rng.integers(29, 32, 600) + 40.0 * labels
    assert get_adjectives(ages, labels) == ["low", "high"]


@pytest.mark.parametrize(("base", "sign"), [(0, 1), (2.34567, -1)])
def test_tie_with_the_overall_median_is_stated_as_a_fraction(rng, base, sign):
    is_different = (LABELS == 0) & (np.arange(600) % 5 < 2)
    values = base + sign * is_different * rng.uniform(1, 9, 600)
    assert get_features({"fee": values}, 1 * (LABELS > 0)) == [
        [f"fee {'<>'[sign > 0]} {base} (40%)"],
        [f"fee = {base}"],
    ]


def test_several_levels_can_name_a_cluster():
    cities = np.array(["Oslo", "Rome", "Lima", "Bern", "Kyiv", "Doha"])
    features = get_features({"city": cities[np.arange(600) % 6]})
    assert features[0] == ["city = Bern or Oslo"]


def test_missing_values_can_name_a_cluster():
    ages = make_customers().shoe.where(LABELS != 1)
    assert get_features({"age": ages})[1] == ["age is missing"]


def test_text_column_is_named_by_its_terms():
    notes = [f"parcel {i} was {'broken' if i % 6 == 0 else 'fine'}" for i in range(600)]
    features = get_features(make_customers().assign(note=notes))
    assert any(re.fullmatch(r'".*broken" in note \(50%\)', x) for x in features[0])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles", "+05:30"])
def test_dates_are_in_the_time_zone_of_the_column(zone):
    days = ["2024-01-01", "2024-04-01", "2024-07-01"]
    dates = pd.to_datetime(np.array(days)[LABELS]).tz_localize(zone)
    summary = describe_clusters(pd.DataFrame({"day": dates}), LABELS)
    assert summary.names == [
        "early day (2024-01-01)",
        "day = 2024-04-01",
        "late day (2024-07-01)",
    ]
    assert summary.profile(wide=True).day[0].isoformat() == dates[0].isoformat()


def test_time_of_day_is_local_and_wraps_around(rng):
    hours = 24 * rng.integers(0, 40, 600) + 8 * LABELS + rng.uniform(-1, 1, 600)
    times = pd.Timestamp("2024-01-01", tz="Asia/Tokyo") + pd.to_timedelta(hours, "h")
    assert get_features({"sent": times})[0] == ["sent from 23:00 to 01:00"]


def test_cyclic_column_is_named_by_an_arc(rng):
    frame = pd.DataFrame({"bearing": (120 * LABELS + rng.uniform(-20, 20, 600)) % 360})
    summary = describe_clusters(frame, LABELS)
    assert summary.names[:2] == ["bearing from 340 to 20", "bearing from 100 to 140"]
    profile = summary.profile(wide=True)
    assert abs((profile.bearing[0] + 180) % 360 - 180) < 5
    assert profile["bearing from 340 to 20"].tolist() == pytest.approx([1, 0, 0, 1 / 3])


def test_ordinal_column_is_named_by_a_range():
    codes = 3 * LABELS + np.arange(600) // 3 % 3
    grades = pd.Categorical.from_codes(codes, list("IHGFEDCBA"), ordered=True)
    expected = [["grade <= G"], ["grade from F to D"], ["grade >= C"]]
    assert get_features({"grade": grades}) == expected


def test_tags_are_named_individually():
    tags = [
        [["jazz"], ["rock"], ["folk"]][label] + ["live"] * (label == 0 and i % 2 == 0)
        for i, label in enumerate(LABELS.tolist())
    ]
    summary = describe_clusters(pd.DataFrame({"genres": tags}), LABELS)
    assert summary.features[0][0] == "genres has jazz"
    assert summary.profile(wide=True)["genres has live"].tolist()[:3] == [0.5, 0, 0]


def test_position_is_named_by_a_circle_across_the_date_line(rng):
    centers = np.array([[-17, 180], [49, 2], [41, -74]])[LABELS]
    latitudes, longitudes = (centers + rng.normal(0, 0.2, (600, 2))).T
    frame = pd.DataFrame(
        {"pickup_lon": (longitudes + 180) % 360 - 180, "pickup_lat": latitudes}
    )
    summary = describe_clusters(frame, LABELS)
    pattern = r"pickup within \d\d km of 17.0°S 180.0°[EW] \(9\d%\)"
    assert re.fullmatch(pattern, summary.names[0])
    assert abs(summary.profile(wide=True).pickup_lon[0]) > 179.9


def test_vector_column_is_named_by_a_typical_row(rng):
    vectors = rng.normal(size=(3, 16))[LABELS] + rng.normal(0, 0.1, (600, 16))
    frame = pd.DataFrame({"image": list(vectors), "size": rng.normal(size=600)})
    summary = describe_clusters(frame, LABELS, parents=LABELS > 0)
    for label, name in zip(summary.labels, summary.names, strict=True):
        assert LABELS[int(name.removeprefix("image like row "))] == label
