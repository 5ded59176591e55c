"""The latency of first calls, which includes compilation, and of Ctrl-C."""

import _thread
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from skcq import (
    AutoClustering,
    ClusterMapDisplay,
    ClusterPreprocessor,
    LeaderClustering,
    SeededAgglomerative,
    ThresholdSearchCV,
    assess_clusters,
    deduplicate,
    metrics,
)
from tests.benchmarks.datasets import (
    compute_linear_tfidf,
    load_embeddings,
    load_texts,
    make_blob_rows,
)
from tests.benchmarks.measurement import measure_once, run_benchmarks
from tests.benchmarks.worst_cases import make_term_rows

EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "plot_search_results.py"
SETUP_CODE = """
import time
import numpy as np, pandas as pd, sklearn.cluster
from scipy import sparse
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.preprocessing import normalize

rng = np.random.default_rng(0)
iris = load_iris().data
digits = load_digits().data
wine = load_wine(as_frame=True).data
table = rng.normal(size=(30_000, 8))
topics = rng.normal(size=(30, 384))[rng.integers(30, size=2000)]
vectors = normalize(topics + rng.normal(size=topics.shape)).astype(np.float32)
terms = normalize(sparse.random_array((1000, 2000), density=0.01, rng=rng).tocsr())
texts = [" ".join(f"w{i % 9}x{j}" for j in rng.choice(20, 6)) for i in range(200)]
start = time.perf_counter()
from skcq import *
"""
FIRST_CALLS = {
    "F1": """
describe_clusters(iris, ThresholdSearchCV().fit_predict(iris))
ThresholdSearchCV().fit(vectors)
ThresholdSearchCV().fit(terms)
SeededAgglomerative(10, linkage="ward").fit(digits).score(digits)
SeededAgglomerative(10).fit(table)
for X in digits, vectors, terms:
    AutoClustering().fit(X)
""",
    "leader": "LeaderClustering(0.1).fit(digits[:100])",
    "texts": "describe_clusters(texts, AutoClustering().fit_predict(texts))",
    "table": "describe_clusters(wine, AutoClustering().fit_predict(wine))",
    "embeddings": "describe_clusters(vectors, AutoClustering().fit_predict(vectors))",
}


def run_python_twice(*arguments):
    """Measure a new interpreter with an empty compilation cache, and then a second."""
    with tempfile.TemporaryDirectory() as cache_directory:
        run = partial(
            subprocess.check_output,
            [sys.executable, *arguments],
            env=os.environ | {"NUMBA_CACHE_DIR": cache_directory},
        )
        return measure_once(run), measure_once(run)


def measure_first_calls(data_directory):
    """Seconds from `import skcq`, with an empty compilation cache and a full one."""
    for name, calls in FIRST_CALLS.items():
        code = f"{SETUP_CODE}{calls}\nprint(time.perf_counter() - start)"
        cold, warm = run_python_twice("-c", code)
        print(
            f"{name:12} {float(cold.result):5.1f} {float(warm.result):5.1f}", flush=True
        )
    cold, warm = run_python_twice(EXAMPLE_PATH)
    print(f"{'example':12} {cold.seconds:5.1f} {warm.seconds:5.1f} (whole process)")


def bind_labels(function, **params):
    """Return a function of X that calls `function` with 50 arbitrary clusters."""
    return lambda X: function(X, np.arange(len(X)) % 50, **params)


def build_long_calls(data_directory):
    """Return {name: (function, input)} for calls that take seconds."""
    rng = np.random.default_rng(0)
    embeddings = load_embeddings(data_directory)
    titles = load_texts(data_directory)
    tfidf = compute_linear_tfidf(titles)
    blobs = make_blob_rows(2_000_000, 8)
    make_exact_tree = partial(SeededAgglomerative, n_seeds=1.0)
    make_euclidean_leader = partial(LeaderClustering, metric="euclidean")
    return {
        "dense leader": (LeaderClustering(0.3).fit, embeddings),
        "narrow leader": (make_euclidean_leader(0.1).fit, blobs),
        "sparse leader": (make_euclidean_leader(0.3, n_refinements=5).fit, tfidf),
        "exact linkage": (make_exact_tree().fit, embeddings[:50_000]),
        "narrow linkage": (make_exact_tree().fit, blobs[:50_000]),
        "spanning tree": (make_exact_tree(linkage="single").fit, blobs[:200_000]),
        "seeding": (SeededAgglomerative(n_seeds=0.4).fit, embeddings),
        "silhouette": (bind_labels(metrics.silhouette_score), embeddings),
        "Manhattan Dunn": (bind_labels(metrics.dunn_score, metric="l1"), embeddings),
        "search": (ThresholdSearchCV().fit, embeddings),
        "auto, embeddings": (AutoClustering().fit, embeddings),
        "auto, TF-IDF": (AutoClustering().fit, tfidf),
        "auto, narrow": (AutoClustering().fit, blobs[:1_000_000]),
        "preprocessing": (ClusterPreprocessor().fit, titles),
        "map": (bind_labels(ClusterMapDisplay.from_labels), embeddings),
        "assessment": (partial(assess_clusters, KMeans(8)), embeddings[:20_000]),
        "deduplicate": (partial(deduplicate, threshold=0.1), embeddings),
        "Jaccard": (
            partial(deduplicate, threshold=0.3, metric="jaccard"),
            make_term_rows(200_000, 50, 2048),
        ),
        "haversine": (
            LeaderClustering(1e-3, metric="haversine").fit,
            rng.random((3_000_000, 2)),
        ),
        "eviction": (
            make_euclidean_leader(0.1, max_idle=100_000).fit,
            rng.random((1_000_000, 20)),
        ),
    }


def measure_interrupts(data_directory):
    """The maximum latency of a KeyboardInterrupt after 0.2, 0.7, 2.5 and 8 seconds."""
    # A shell's background jobs ignore SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, (call, X) in build_long_calls(data_directory).items():
        call(X[:5000])
        latencies = []
        for delay in (0.2, 0.7, 2.5, 8):
            timer = threading.Timer(delay, _thread.interrupt_main)
            start = time.perf_counter()
            timer.start()
            try:
                call(X)
                timer.cancel()
                break
            except KeyboardInterrupt:
                latencies.append(time.perf_counter() - start - delay)
        print(f"{name:20} {max(latencies, default=np.nan):.2f} s", flush=True)


BENCHMARKS = {"first_calls": measure_first_calls, "interrupts": measure_interrupts}

if __name__ == "__main__":
    run_benchmarks(__doc__, BENCHMARKS)
