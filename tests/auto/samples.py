"""Data sets and invariants for the tests of a fitted AutoClustering."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from skcq import AutoClustering

_TOPICS = [
    words.split()
    for words in (
        "cat kitten purr whiskers paws fur meow litter",
        "stock market shares trading prices bond broker fund",
        "rain cloud storm thunder wind hail fog snow",
        "guitar piano violin drums flute cello harp banjo",
        "goal striker referee penalty league keeper coach stadium",
    )
]


def make_groups(groups, seed=0, size=60):
    """Return shuffled rows of the separated `groups` (0 to 9), and their labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(groups, size))
    return 20 * np.eye(10)[y] + rng.normal(size=(len(y), 10)), y


def make_frame(groups, seed=0, size=60):
    X, y = make_groups(groups, seed, size)
    frame = pd.DataFrame(X[:, :5] * [1, 1e3, 1e-3, 50, 2], columns=list("abcde"))
    return frame.assign(plan=[f"plan {group}" for group in y]), y


def make_texts(groups, seed=0, size=40):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(groups, size))
    return [" ".join(rng.choice(_TOPICS[k], 4, replace=False)) for k in y], y


def encode_words(texts):
    """Embed each text as the sum of a fixed random vector per word."""
    return np.array(
        [
            sum(
                np.random.default_rng([*word.encode()]).normal(size=48) for word in text
            )
            for text in map(str.split, texts)
        ]
    )


def make_themes(n_rows, seed):
    """Return rows in three themes of four subtopics each, and their subtopics."""
    centers = np.random.default_rng(0).normal(size=(15, 24))
    rng = np.random.default_rng(seed)
    y = rng.integers(12, size=n_rows)
    noise = 0.6 * rng.normal(size=(n_rows, 24))
    return 2 * centers[12 + y // 4] + centers[y] + noise, y


KINDS = {
    "matrix": (make_groups, {}),
    "frame": (make_frame, {}),
    "texts": (make_texts, {}),
    "encoder": (make_texts, {"encoder": encode_words}),
}


@cache
def _fit_and_pickle(kind):
    make_data, params = KINDS[kind]
    X, y = make_data([0, 1, 2, 3])
    return pickle.dumps((AutoClustering(**params).fit(X), X, y))


def get_fitted_model(kind="matrix"):
    """Return a new copy of a model of the groups 0 to 3, its rows and their groups."""
    return pickle.loads(_fit_and_pickle(kind))


def get_group_id(model, y, group):
    """Return the one cluster id that all rows of `group` have."""
    (cluster_id,) = np.unique(model.labels_[y == group])
    return int(cluster_id)


def are_nested(levels):
    return all(len({*zip(a, b, strict=True)}) == len({*b}) for a, b in pairwise(levels))


def assert_consistent(model, X, *, check_probabilities=True):
    """Assert that all outputs of `model` agree on its training data X."""
    labels = model.labels_
    is_labeled = labels >= 0
    assert labels is model.levels_[model.level_]
    assert are_nested(model.levels_)
    assert_array_equal(model.cluster_ids_, np.unique(labels[is_labeled]))
    assert model.n_clusters_ == len(model.cluster_ids_)
    assert set(model.cluster_names_) <= set(model.cluster_ids_)
    assert list(model.get_feature_names_out()) == [
        f"autoclustering{cluster_id}" for cluster_id in model.cluster_ids_
    ]
    for level, expected in enumerate(model.levels_):
        assert_array_equal(model.predict(X, level), expected)
    probabilities = model.predict_proba(X)[is_labeled]
    assert probabilities.shape[1] == model.n_clusters_
    assert_array_equal(model.cluster_ids_[probabilities.argmax(1)], labels[is_labeled])
    if check_probabilities:
        assert_allclose(model.probabilities_[is_labeled], probabilities.max(1), 1e-5)
