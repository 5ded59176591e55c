"""The list of training tasks, and of the data sets on which the ranker is evaluated."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from tests.training import public_data as data
from tests.training import shapes, synthetic
from tests.training.sampling import (
    draw_count,
    draw_proportions,
    draw_rotation,
    draw_row_count,
)


class Task(NamedTuple):
    """`load(rng)` returns X and its classes. Tasks of one `source` share a fold."""

    family: str
    source: str
    index: int | str
    load: Callable

    @property
    def name(self):
        return f"{self.family}.{self.source}.{self.index}".replace("/", "_")


# The number of tasks from each generator.
GENERATED = {
    synthetic.make_mixture: 330,
    synthetic.make_many_blobs: 130,
    synthetic.make_large_mixture: 30,
    synthetic.make_parallel_ellipsoids: 40,
    synthetic.make_noise_columns: 120,
    synthetic.make_rare_groups: 90,
    synthetic.make_minor_groups: 110,
    synthetic.make_tight_groups: 90,
    synthetic.make_nested_mixture: 60,
    synthetic.make_nonlinear_table: 170,
    synthetic.make_latent_classes: 120,
    synthetic.make_mixed_table: 120,
    synthetic.make_repeated_profiles: 70,
    synthetic.make_flagged_groups: 90,
    synthetic.make_separated_mixture: 200,
    synthetic.make_tagged_table: 50,
    synthetic.make_rays: 60,
    synthetic.make_text_table: 70,
    synthetic.make_commented_table: 50,
    synthetic.make_panel: 30,
    synthetic.make_embeddings: 50,
    synthetic.make_topics: 120,
    synthetic.make_themed_topics: 90,
    synthetic.make_themed_embeddings: 70,
    synthetic.make_taxonomy: 160,
    synthetic.make_continuum: 150,
    shapes.make_scattered_shapes: 260,
    shapes.make_concentric_shapes: 50,
    shapes.make_interleaved_curves: 120,
    synthetic.make_null_cloud: 330,
    synthetic.make_null_lattice: 90,
    synthetic.make_null_table: 130,
    synthetic.make_null_rare_terms: 40,
    synthetic.make_null_phrases: 50,
    synthetic.make_null_survey: 70,
    synthetic.make_null_wide: 30,
    synthetic.make_null_texts: 80,
}


def _select_rows(X, rows):
    return X.iloc[rows].reset_index(drop=True) if hasattr(X, "iloc") else X[rows]


def _draw_subset(rng, y, n_rows, n_classes=None):
    """Draw rows from some of the classes, in their own or in random proportions."""
    classes = np.unique(y[y >= 0])
    if n_classes is None:
        n_classes = (
            len(classes) if rng.random() < 0.4 else draw_count(rng, 2, len(classes))
        )
    chosen = rng.permutation(classes)[: max(min(n_classes, n_rows // 6), 2)]
    if rng.random() < 0.5:
        return rng.permutation(
            np.flatnonzero(
                np.isin(y, [*chosen, -1][: len(chosen) + (len(chosen) == len(classes))])
            )
        )[:n_rows]
    sizes = np.ceil(draw_proportions(rng, len(chosen)) * n_rows).astype(int) + 2
    groups = [rng.permutation(np.flatnonzero(y == label)) for label in chosen]
    return np.concatenate(
        [group[:size] for group, size in zip(groups, sizes, strict=True)]
    )


def _vectorize(rng, texts, query=""):
    match rng.choice(
        ["counts", "tfidf", "raw"],
        p=[0.45, 0.2, 0.35] if len(texts) < 200 else [0.1, 0.55, 0.35],
    ):
        case "counts":
            return data.count_terms(texts, query, max(len(texts), 100))
        case "tfidf":
            return data.compute_tfidf(texts, rng.random() < 0.7)
    return list(texts)


def _resample_texts(directory, corpus, rng):
    texts, y = data.load_corpus(directory, corpus)
    rows = _draw_subset(
        rng, y, draw_count(rng, 250, 2000 if rng.random() < 0.93 else 12_000)
    )
    return _vectorize(rng, texts[rows]), y[rows]


def _resample_corpus(directory, corpus, rng):
    """Draw from most of the classes, so that there are many, with few texts in each."""
    texts, y = data.load_corpus(directory, corpus)
    n_classes = round((y.max() + 1) * rng.uniform(0.5, 1))
    rows = _draw_subset(rng, y, draw_count(rng, 700, 2000), n_classes)
    return _vectorize(rng, texts[rows]), y[rows]


def _resample_lengths(directory, corpus, rng):
    """Cut long texts or join short ones, so that length does not imply the level."""
    texts, y = data.load_corpus(directory, corpus)
    rows = _draw_subset(rng, y, draw_count(rng, 300, 2000))
    if np.median([len(text.split()) for text in texts[rows]]) > 50:
        length = draw_count(rng, 8, 50)
        documents = [" ".join(text.split()[:length]) for text in texts[rows]]
    else:
        members = {label: texts[y == label] for label in np.unique(y[rows])}
        count = draw_count(rng, 2, 4)
        documents = [" ".join(rng.choice(members[each], count)) for each in y[rows]]
    return _vectorize(rng, documents), y[rows]


def _imitate_search_results(directory, corpus, rng):
    """Draw about 100 short texts from very unequal classes, and some unrelated ones."""
    texts, y = data.load_corpus(directory, corpus)
    classes = rng.permutation(np.unique(y[y >= 0]))
    chosen = classes[: draw_count(rng, 3, 14)]
    proportions = np.arange(1, len(chosen) + 1) ** -rng.uniform(0.5, 1.7)
    sizes = np.ceil(rng.integers(40, 130) * proportions / proportions.sum()).astype(int)
    rows = np.concatenate(
        [
            rng.permutation(np.flatnonzero(y == c))[:n]
            for c, n in zip(chosen, sizes, strict=True)
        ]
    )
    others = rng.permutation(np.flatnonzero(~np.isin(y, chosen)))[: rng.integers(0, 50)]
    snippets = [" ".join(text.split()[:35]) for text in texts[[*rows, *others]]]
    return _vectorize(rng, snippets), np.append(y[rows], np.full(len(others), -1))


def _resample_search_results(directory, query, rng):
    texts, y = data.load_search_results(directory)[query]
    rows = rng.permutation(len(y))[: rng.integers(70, 101)]
    return _vectorize(rng, texts[rows], query), y[rows]


def _resample_embeddings(directory, name, rng):
    X, y = data.load_embeddings(directory, name)
    limits = [(60, 300), (300, 2000), (2000, 2000), (4000, 30_000)]
    rows = _draw_subset(
        rng, y, draw_count(rng, *limits[rng.choice(4, p=[0.3, 0.45, 0.13, 0.12])])
    )
    return data.normalize_embeddings(X[rows]), y[rows]


def _reduce_to_table(X, y, rng):
    """Make a narrow table, with skewed columns, of a few classes of wide rows."""
    rows = _draw_subset(rng, y, draw_count(rng, 100, 1500), draw_count(rng, 2, 12))
    pca = PCA(min(draw_count(rng, 3, 25), len(rows) - 1), random_state=0)
    latent = pca.fit_transform(X[rows].astype(np.float32))
    X = scale(latent @ rng.normal(size=(latent.shape[1], draw_count(rng, 4, 40))))
    skews = rng.uniform(0.01, 1, X.shape[1]) * rng.choice([0.02, 0.4, 0.8])
    X = np.exp(skews * X) * rng.lognormal(0, 2, X.shape[1])
    return (_discretize_columns(rng, X) if rng.random() < 0.3 else X), y[rows]


def _discretize_columns(rng, X):
    """Return a frame in which some of the numeric columns are categories."""
    frame = pd.DataFrame(X).rename(columns=str)
    fraction = rng.choice([0.2, 0.5, 1])
    for name in frame.select_dtypes("number"):
        if rng.random() < fraction:
            edges = frame[name].quantile(np.sort(rng.random(rng.integers(1, 4))))
            frame[name] = np.array([*"pqrs"])[np.searchsorted(edges, frame[name])]
    return frame


def _resample_large(X, y, convert, rng):
    """Draw at least 40% of the rows of at least half of the classes."""
    n_classes = round((y.max() + 1) * rng.uniform(0.5, 1))
    is_chosen = np.isin(y, rng.permutation(y.max() + 1)[:n_classes])
    rows = np.flatnonzero(is_chosen & (rng.random(len(y)) < rng.uniform(0.4, 1)))
    return convert(X[rows]), y[rows]


def _list_large_groups(directory):
    for name in [*data.EMBEDDINGS, "reddit_titles"]:
        X, y = data.load_embeddings(directory, name)
        if len(y) > 10_000:
            load = partial(_resample_large, X, y, data.normalize_embeddings)
            yield "large", name, 12 if len(y) > 50_000 else 5, load
    X, y = data.load_matrices(directory, "mnist")["mnist"]
    yield "large", "mnist", 8, partial(_resample_large, X, y, np.float32)


def _resample_points(X, y, rng):
    rows = _draw_subset(rng, y, draw_row_count(rng, max(250, 12 * y.max())))
    return X[rows] @ draw_rotation(rng, X.shape[1]), y[rows]


def _resample_table(X, y, rng):
    n_rows = draw_row_count(rng, 100)
    if len(y) > 20_000 and rng.random() < 0.2:
        n_rows = draw_count(rng, 5000, 40_000)
    rows = _draw_subset(rng, y, n_rows)
    X = _select_rows(X, rows)
    if 5 < X.shape[1] < 700 and rng.random() < 0.4:
        columns = np.sort(
            rng.permutation(X.shape[1])[: int(X.shape[1] * rng.uniform(0.5, 1))]
        )
        X = X.iloc[:, columns] if hasattr(X, "iloc") else X[:, columns]
    is_numeric = not hasattr(X, "iloc") or all(dtype.kind in "if" for dtype in X.dtypes)
    if is_numeric and X.shape[1] < 100 and rng.random() < 0.3:
        X = scale(X.astype(float))
    if X.shape[1] < 100 and rng.random() < 0.15:
        X = _discretize_columns(rng, X)
    return X, y[rows]


def _iter_tables(directory):
    for file_name in ("sipu", "drawn", "measured", "mnist"):
        family = "drawn" if file_name in ("sipu", "drawn") else "measured"
        for name, (X, y) in data.load_matrices(directory, file_name).items():
            yield family, name, X if name == "mnist" else X.astype(float), y
    for name, (frame, y) in data.load_raw_tables(directory).items():
        yield "raw tables", name, frame, y


def _get_source(name):
    """Return one source for the variants of a data set, such as s1 to s4."""
    return name.rstrip("0123456789").removesuffix("_noisy").removesuffix("_outliers")


def list_training_tasks(directory, fraction=1.0):
    """Return the generated tasks and, given a `directory`, the resampled ones."""
    groups = [
        ("null" if "null" in make.__name__ else "generated", make.__name__, count, make)
        for make, count in GENERATED.items()
    ]
    if directory is not None:
        for corpus in [*data.CORPORA, "reddit_titles"]:
            groups += [
                ("texts", corpus, 45, partial(_resample_texts, directory, corpus)),
                (
                    "snippets",
                    corpus,
                    60,
                    partial(_imitate_search_results, directory, corpus),
                ),
            ]
        for corpus in data.CORPORA:
            groups.append(
                ("corpora", corpus, 20, partial(_resample_corpus, directory, corpus))
            )
            groups.append(
                ("lengths", corpus, 25, partial(_resample_lengths, directory, corpus))
            )
        for name in [*data.EMBEDDINGS, "reddit_titles"]:
            load = partial(_resample_embeddings, directory, name)
            groups.append((f"embeddings {name}", name.partition(".")[0], 55, load))
            load = partial(_reduce_to_table, *data.load_embeddings(directory, name))
            groups.append((f"reduced {name}", name.partition(".")[0], 40, load))
        groups += _list_large_groups(directory)
        for query in data.load_search_results(directory):
            load = partial(_resample_search_results, directory, query)
            groups.append((f"search {query}", "ambient", 6, load))
        for family, name, X, y in _iter_tables(directory):
            resample, count = (
                (_resample_points, 6) if family == "drawn" else (_resample_table, 22)
            )
            groups.append(
                (f"{family} {name}", _get_source(name), count, partial(resample, X, y))
            )
    return [
        Task(family, source, index, load)
        for family, source, count, load in groups
        for index in range(round(fraction * count))
    ]


def list_evaluation_tasks(directory, n_rows=2000):
    """Return the whole data sets, each shuffled and cut to `n_rows`."""

    def build_task(family, source, name, X, y, convert=lambda X: X):
        rows = np.random.default_rng(0).permutation(len(y))[:n_rows]
        return Task(
            family, source, name, lambda _: (convert(_select_rows(X, rows)), y[rows])
        )

    tasks = []
    for query, (texts, y) in data.load_search_results(directory).items():
        count = partial(data.count_terms, query=query)
        tasks.append(build_task("search results", "ambient", query, texts, y, count))
        tasks.append(build_task("raw search results", "ambient", query, texts, y, list))
    for corpus in data.CORPORA:
        texts, y = data.load_corpus(directory, corpus)
        tasks.append(build_task("tf-idf", corpus, corpus, texts, y, data.compute_tfidf))
        tasks.append(build_task("raw texts", corpus, corpus, texts, y, list))
    for name in data.EMBEDDINGS:
        X, y = data.load_embeddings(directory, name)
        source = name.partition(".")[0]
        tasks.append(
            build_task("embeddings", source, name, X, y, data.normalize_embeddings)
        )
    for family, name, X, y in _iter_tables(directory):
        tasks.append(build_task(family, _get_source(name), name, X, y))
    return tasks
