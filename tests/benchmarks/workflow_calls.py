"""Column types, steering, edits, names, rules and the report, at three sizes.

Each call is timed on its first run in the process and warm. "growth" is the ratio of
the warm times at the two largest sizes, and "fits" is the warm time at the largest size
in units of a plain fit. The limit of "split_cluster" is "fit to one cluster".
"""

import statistics
import time
from copy import deepcopy
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from skcq import (
    AutoClustering,
    ClusterPreprocessor,
    ClusterReport,
    compare_clusters,
    describe_clusters,
    extract_rules,
)
from tests.benchmarks.measurement import parse_arguments
from tests.benchmarks.quality import reveal_labels

ROW_COUNTS = 100, 10_000, 100_000
N_GROUPS = 6


@cache
def make_columns(n_rows, seed):
    """Return {column type: frame}, and the group on which each row's values depend."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(N_GROUPS, size=n_rows)

    def draw_values(start, step, deviation):
        return rng.normal(start + step * groups, deviation)

    def draw_codes(n_per_group, size=1):
        return n_per_group * groups[:, None] + rng.integers(
            n_per_group, size=(n_rows, size)
        )

    letters = np.random.default_rng(0).choice(list("bdgklmnpraeiou"), (1200, 7))
    words = list(map("".join, letters))
    centers = np.random.default_rng(0).normal(size=(N_GROUPS, 64))
    timestamps = pd.to_datetime(draw_values(1.6e9, 3e7, 3e6).round(), unit="s")
    columns = {
        "numeric": {"amount": draw_values(100, 50, 5), "age": draw_values(70, -9, 2)},
        "numeric strings": {"price": [f"${x:,.2f}" for x in draw_values(900, 400, 50)]},
        "categorical": {"plan": [f"plan{code}" for code in draw_codes(2).flat]},
        "ordinal": {"rating": np.array(["low", "medium", "high"])[groups % 3]},
        "cyclic": {"hour": draw_values(0, 4, 1).round().astype(int) % 24},
        "datetime": {"created": timestamps},
        "datetime strings": {"updated": timestamps.strftime("%d %B %Y")},
        "duration": {"wait": pd.to_timedelta(draw_values(600, 300, 40), unit="s")},
        "geographic": {
            "latitude": draw_values(-30, 15, 1),
            "longitude": draw_values(-120, 50, 1),
        },
        "multilabel": {
            "tags": [
                ";".join(f"tag{code}" for code in set(row)) for row in draw_codes(4, 3)
            ]
        },
        "vector": {"embedding": list(rng.normal(centers[groups]))},
        "text": {
            "comment": [
                " ".join(words[code] for code in row)
                for row in draw_codes(min(200, n_rows // 10), 8)
            ]
        },
    }
    return {name: pd.DataFrame(values) for name, values in columns.items()}, groups


def make_mixed_frame(n_rows, seed=0):
    frames, groups = make_columns(n_rows, seed)
    names = "numeric", "categorical", "datetime", "multilabel"
    return pd.concat([frames[name] for name in names], axis=1), groups


def encode_bytes(texts):
    """Embed each text as its first 32 bytes, at almost no cost."""
    return np.array(texts, "S32").view(np.uint8).reshape(-1, 32).astype(np.float32)


# Each `iter_` function yields (name, model, function). The function is timed on a copy
# of the model, which it may modify.


def iter_column_calls(n_rows):
    frames, _ = make_columns(n_rows, 0)
    cases = [(name, ClusterPreprocessor(), frame) for name, frame in frames.items()]
    cases.append(("encoder", ClusterPreprocessor(encoder=encode_bytes), frames["text"]))
    for name, model, frame in cases:
        yield f"{name}, fit", model, partial(ClusterPreprocessor.fit_transform, X=frame)
        yield (
            f"{name}, transform",
            model.fit(frame),
            partial(ClusterPreprocessor.transform, X=frame),
        )


def iter_fitted_model_calls(X, next_X):
    """Yield a plain fit to X, and the calls on its result that apply to any input."""
    model = AutoClustering(min_clusters=2, warm_start=True)
    yield "plain fit", model, partial(AutoClustering.fit, X=X)
    model.fit(X)
    cluster_id = np.bincount(model.labels_ + 1)[1:].argmax()
    cluster_rows = X[model.labels_ == cluster_id]
    yield "fit to one cluster", AutoClustering(), lambda new: new.fit(cluster_rows)
    for name, function in {
        "split_cluster": lambda model: model.split_cluster(cluster_id, X),
        "merge_clusters": lambda model: model.merge_clusters([0, 1]),
        "rename_clusters": lambda model: model.rename_clusters({0: "First"}),
        "warm_start": lambda model: model.fit(next_X),
        "names": lambda model: describe_clusters(X, model).names,
        "exemplars": lambda model: describe_clusters(X, model).exemplars,
        "report": lambda model: ClusterReport(model, X).to_html(),
    }.items():
        yield name, model, function


def iter_table_calls(n_rows):
    frame, groups = make_mixed_frame(n_rows)
    yield from iter_fitted_model_calls(frame, make_mixed_frame(n_rows, seed=1)[0])

    fit = partial(AutoClustering.fit, X=frame)
    pairs = np.arange(n_rows // 100 * 2 + 20).reshape(-1, 2)
    is_same_group = groups[pairs[:, 0]] == groups[pairs[:, 1]]
    links = {"must_link": pairs[is_same_group], "cannot_link": pairs[~is_same_group]}
    known_labels = reveal_labels(groups)
    yield "n_clusters", AutoClustering(n_clusters=9), fit
    yield "max_cluster_size", AutoClustering(max_cluster_size=0.1), fit
    yield "known_labels", AutoClustering(), partial(fit, known_labels=known_labels)
    yield "must_link, cannot_link", AutoClustering(), partial(fit, **links)
    yield "compare_clusters", groups // 2, partial(compare_clusters, groups)
    yield "extract_rules", groups, partial(extract_rules, frame)
    rules = extract_rules(frame, groups)
    yield "rules.predict", rules, lambda rules: rules.predict(frame)
    yield "rules.to_sql", rules, lambda rules: rules.to_sql(dialect="duckdb")


def iter_text_calls(n_rows):
    texts, next_texts = (
        make_columns(n_rows, seed)[0]["text"]["comment"] for seed in (0, 1)
    )
    yield from iter_fitted_model_calls(texts, next_texts)
    model = AutoClustering(encoder=encode_bytes)
    yield "fit with an encoder", model, partial(AutoClustering.fit, X=texts)


def iter_embedding_calls(n_rows):
    X, next_X = (
        normalize(np.stack(make_columns(n_rows, seed)[0]["vector"]["embedding"]))
        for seed in (0, 1)
    )
    yield from iter_fitted_model_calls(X, next_X)


BENCHMARKS = {
    "columns": iter_column_calls,
    "tables": iter_table_calls,
    "texts": iter_text_calls,
    "embeddings": iter_embedding_calls,
}


def time_on_copy(model, function):
    model = deepcopy(model)
    start = time.perf_counter()
    function(model)
    return time.perf_counter() - start


def measure_calls(iter_calls):
    """Return a frame of milliseconds, with a row per call and two columns per size."""
    seconds = {}
    for n_rows in ROW_COUNTS:
        for name, model, function in iter_calls(n_rows):
            first = time_on_copy(model, function)
            repeat_count = 3 if first < 0.3 else 1
            warm = [time_on_copy(model, function) for _ in range(repeat_count)]
            row = seconds.setdefault(name, {})
            row[f"{n_rows:,} first"] = first
            row[f"{n_rows:,}"] = statistics.median(warm)
    return 1000 * pd.DataFrame(seconds).T


def main():
    _, names = parse_arguments(__doc__, BENCHMARKS)
    medium, large = (f"{n_rows:,}" for n_rows in ROW_COUNTS[-2:])
    for name in names:
        table = measure_calls(BENCHMARKS[name])
        formats = dict.fromkeys(table.columns, "{:,.0f}".format)
        table["growth"] = (table[large] / table[medium]).round(1)
        if "plain fit" in table.index:
            table["fits"] = (table[large] / table.loc["plain fit", large]).round(3)
        table = table.rename_axis(columns=f"{name} (ms)")
        print(table.to_string(formatters=formats), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
