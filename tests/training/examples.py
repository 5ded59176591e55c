"""Run the candidate search on a task, and score each candidate by the true classes."""

import pickle
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

from skcq import ClusterPreprocessor
from skcq._arrays.labels import renumber_labels
from skcq._auto.preparation import build_problem
from skcq._auto.search import search_candidates
from skcq._criteria.adjusted_rand import compute_ari_matrix
from skcq._validation.arrays import check_rows


class Example(NamedTuple):
    """The pool of one task, with one entry per candidate in each array."""

    family: str
    source: str
    name: str
    features: dict
    similarities: np.ndarray
    aris: np.ndarray
    # The mean Jaccard index of each class with its best match. Unlike the ARI, it
    # notices the loss of a small class.
    jaccards: np.ndarray


def _compute_mean_jaccard(y, labels):
    overlaps = contingency_matrix(y, labels)
    unions = overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps
    return (overlaps / unions).max(axis=1).mean()


def compute_example(task):
    """Return the `Example` of a task, or None if it has no candidates."""
    X, y = task.load(np.random.default_rng(zlib.crc32(task.name.encode())))
    preprocessor = ClusterPreprocessor(drop_unrelated=True)
    with warnings.catch_warnings(action="ignore"):
        try:
            rows = check_rows(preprocessor.fit_transform(X))
        except ValueError:
            return None
        problem = build_problem(rows, np.ones(len(y)), "auto", preprocessor)
        pool, _ = search_candidates(problem, lambda pool: pool.base)
    if not pool.entries:
        return None
    if len(sampled := pool.base.problem.source_rows):
        y = y[sampled]
    nodes = pool.base.nodes.node_of_row[y >= 0]
    y = renumber_labels(y[y >= 0])
    # Rows that are no node, such as texts without terms, count as singletons.
    labelings = np.where(
        nodes < 0, pool.base.n_nodes + np.arange(len(y)), pool.labelings[:, nodes]
    )
    return Example(
        task.family,
        task.source,
        task.name,
        {name: values.astype(np.float32) for name, values in pool.features.items()},
        pool.similarities.astype(np.float16),
        compute_ari_matrix(y[None], labelings)[0],
        np.array([_compute_mean_jaccard(y, labels) for labels in labelings]),
    )


def load_example(task, cache_directory):
    """Return `compute_example(task)`, through a file in `cache_directory`."""
    path = cache_directory / f"{task.name}.pickle"
    if not path.exists():
        path.write_bytes(pickle.dumps(compute_example(task)))
    return pickle.loads(path.read_bytes())
