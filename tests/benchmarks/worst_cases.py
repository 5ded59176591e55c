"""The slowdown on ill-conditioned inputs, relative to similar well-conditioned ones."""

import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from itertools import product
from unittest.mock import patch

import numpy as np
from scipy import sparse

from skcq import (
    CommunityClustering,
    LeaderClustering,
    SeededAgglomerative,
    deduplicate,
    metrics,
)
from skcq._runtime import tuning
from tests.benchmarks.datasets import load_embeddings
from tests.benchmarks.measurement import measure_median, run_benchmarks

EXTREME_VALUE = 2**31 - 1
SENTINEL = -999_999


def make_gaussian_groups(n_rows, n_features, n_groups, deviation=0.05):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(n_groups, n_features))
    return rng.normal(centers[rng.integers(n_groups, size=n_rows)], deviation)


def make_term_rows(n_rows, n_terms=6, n_features=2**20, *, has_common_term=False):
    """Return sparse rows of rare terms. The second half nearly repeats the first."""
    terms = np.random.default_rng(0).integers(n_features, size=(n_rows, n_terms))
    terms[n_rows // 2 :, :-1] = terms[: n_rows // 2, :-1]
    if has_common_term:
        terms[:, 0] = 0
    indptr = np.arange(0, terms.size + 1, n_terms)
    return sparse.csr_array(
        (np.ones(terms.size), terms.ravel(), indptr), (n_rows, n_features)
    )


def replace_values(X, index, value):
    X = X.copy()
    X[index] = value
    return X


def print_comparison(name, baseline, run):
    cells = (
        f"{each.seconds:7.3f} s {each.megabytes:4.0f} MB" for each in (baseline, run)
    )
    print(f"{name:56}", *cells, f"{run.seconds / baseline.seconds:6.2f}x", flush=True)


def compare_inputs(name, call, baseline_input, X):
    baseline = measure_median(partial(call, baseline_input))
    print_comparison(name, baseline, measure_median(partial(call, X)))


def measure_euclidean_leader(data_directory):
    """LeaderClustering with extreme values, offsets, sentinels and sorted rows."""
    for name, X, threshold in [
        ("3 features", np.random.default_rng(0).random((20_000, 3)), 0.01),
        ("8 groups", make_gaussian_groups(200_000, 16, 8), 1),
        ("64 features", make_gaussian_groups(20_000, 64, 4000), 1),
    ]:
        make_leader = partial(LeaderClustering, threshold, metric="euclidean")
        fit = make_leader().fit
        fit_and_refine = make_leader(n_refinements=2).fit
        predict = make_leader().fit(X).predict
        extreme = replace_values(X, (2, 0), EXTREME_VALUE)
        sentinels = [
            replace_values(X, np.s_[::3, 0], value) for value in (-9, SENTINEL)
        ]
        for case, arguments in {
            "an extreme value": (fit, X, extreme),
            "an extreme value, refined": (fit_and_refine, X, extreme),
            "an extreme first row": (fit, X, replace_values(X, 0, -1e20)),
            "a large offset": (fit, X, X + 1e9),
            "sorted": (fit, X, X[X[:, 0].argsort()]),
            "sentinels": (fit, *sentinels),
            "sentinels, refined": (fit_and_refine, *sentinels),
            "predicting shifted rows": (predict, X, X + 1),
            "predicting distant rows": (predict, X, X + 1000),
        }.items():
            compare_inputs(f"{name}, {case}", *arguments)


def measure_cosine_leader(data_directory):
    """LeaderClustering under cosine, with a common mean or an extreme row."""

    def fit_leader(X):  # Cosine distances shrink with the square of the row norms.
        return LeaderClustering(0.01 / np.mean(X[:100] ** 2)).fit(X)

    for n_features in (8, 64):
        X = make_gaussian_groups(20_000, n_features, 4000, deviation=0.02)
        compare_inputs(f"{n_features} features, a common mean", fit_leader, X, X + 30)
        extreme = replace_values(X, -1, 1e9)
        compare_inputs(f"{n_features} features, an extreme row", fit_leader, X, extreme)


def measure_sparse_leader(data_directory):
    """LeaderClustering on sparse rows, with a term in every row or 2**30 columns."""
    rare = make_term_rows(60_000)
    common = make_term_rows(60_000, has_common_term=True)
    for name, call in {
        "threshold 0.3": LeaderClustering(0.3).fit,
        "threshold 0.7": LeaderClustering(0.7).fit,
        "refined": LeaderClustering(0.5, n_refinements=2).fit,
        "Jaccard": partial(deduplicate, threshold=0.4, metric="jaccard"),
    }.items():
        compare_inputs(f"a term in every row, {name}", call, rare, common)
    fit = LeaderClustering(1.5, metric="euclidean").fit
    compare_inputs("a term in every row, Euclidean", fit, rare[::4], common[::4])
    wide = make_term_rows(60_000, n_features=2**30)
    compare_inputs("2**30 columns", LeaderClustering(0.5).fit, rare, wide)


def measure_other_algorithms(data_directory):
    """The neighbor graph, trees and the silhouette."""
    calls = {
        "communities": CommunityClustering().fit,
        "seeded tree": SeededAgglomerative(n_seeds=2000).fit,
        "Ward tree": SeededAgglomerative(linkage="ward").fit,
        "average tree": lambda X: SeededAgglomerative().fit(X[:8000]),
        "silhouette": partial(metrics.silhouette_score, labels=np.arange(20_000) % 50),
    }
    for n_features in (4, 64):
        X = make_gaussian_groups(20_000, n_features, 50, deviation=0.3)
        variants = {
            "an extreme value": replace_values(X, (2, 0), EXTREME_VALUE),
            "a large offset": X + 1e9,
            "sorted": X[X[:, 0].argsort()],
            "sentinels": replace_values(X, np.s_[::3, 0], SENTINEL),
            "heavy tails": X / np.random.default_rng(0).normal(size=(len(X), 1)),
            "integers": X.round(),
            "half zeros": replace_values(X, np.s_[::2], 0),
        }
        for name, variant in product(calls, variants):
            title = f"{name}, {n_features} features, {variant}"
            compare_inputs(title, calls[name], X, variants[variant])


@contextmanager
def occupy_one_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def measure_embeddings(data_directory):
    """LeaderClustering on embeddings, under CPU contention and with 1,536 features."""
    X = load_embeddings(data_directory)[:25_000]
    fit = LeaderClustering(0.5).fit
    baseline = measure_median(partial(fit, X))
    with occupy_one_core():
        print_comparison("one core is busy", baseline, measure_median(partial(fit, X)))
    fit_wide = partial(fit, np.hstack([X[:10_000]] * 4))
    with patch.object(tuning, "AXES_COST", np.inf):
        baseline = measure_median(fit_wide)
    print_comparison(
        "1,536 features, without and with principal axes",
        baseline,
        measure_median(fit_wide),
    )


BENCHMARKS = {
    "euclidean_leader": measure_euclidean_leader,
    "cosine_leader": measure_cosine_leader,
    "sparse_leader": measure_sparse_leader,
    "other_algorithms": measure_other_algorithms,
    "embeddings": measure_embeddings,
}

if __name__ == "__main__":
    run_benchmarks(__doc__, BENCHMARKS)
