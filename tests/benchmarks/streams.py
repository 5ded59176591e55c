"""LeaderClustering on a stream with eviction and on coordinates, and deduplication."""

import time
from functools import partial

import numpy as np
from sklearn.cluster import DBSCAN
lazy from usearch.index import Index

from skcq import LeaderClustering, deduplicate
from tests.benchmarks.datasets import load_embeddings
from tests.benchmarks.measurement import (
    measure_median,
    measure_once,
    print_measurement,
    read_status_megabytes,
    run_benchmarks,
)

EARTH_RADIUS_KM = 6371


def iter_drifting_batches(n_batches, batch_size, n_features=16, n_centers=2000):
    """Yield rows around centers, of which 10% are replaced after each batch."""
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(n_centers, n_features))
    for _ in range(n_batches):
        rows = centers[rng.integers(n_centers, size=batch_size)]
        yield rows + 0.1 * rng.standard_normal(rows.shape, np.float32)
        is_replaced = rng.random(n_centers) < 0.1
        centers[is_replaced] = rng.normal(size=(is_replaced.sum(), n_features))


def measure_eviction(data_directory):
    """10,000,000 drifting rows with 16 features, in batches of 20,000."""
    model = LeaderClustering(1.5, metric="euclidean", max_idle=50_000)
    seconds = 0
    for n_batches, batch in enumerate(iter_drifting_batches(500, 20_000), 1):
        start = time.perf_counter()
        model.partial_fit(batch)
        seconds += time.perf_counter() - start
        if n_batches % 50 == 0:
            print(
                f"{n_batches * len(batch):>10,} rows {1e6 / seconds:9,.0f} per second "
                f"{read_status_megabytes('VmRSS'):5.0f} MB {model.n_clusters_:6,} "
                f"clusters of {model.cluster_ids_[-1] + 1:,} created"
            )
            seconds = 0


def measure_haversine(data_directory):
    """1,000,000 coordinates around 2,000 centers, with a radius of 200 meters."""
    rng = np.random.default_rng(0)
    radius = 0.2 / EARTH_RADIUS_KM
    centers = np.radians(rng.uniform([-50, -170], [65, 170], (2000, 2)))
    X = rng.normal(
        centers[rng.integers(len(centers), size=1_000_000)], 2 / EARTH_RADIUS_KM
    )
    run = measure_median(partial(LeaderClustering(radius, metric="haversine").fit, X))
    print_measurement("LeaderClustering", run, f"{run.result.n_clusters_:,} clusters")
    peer = measure_once(partial(DBSCAN(radius, metric="haversine", n_jobs=-1).fit, X))
    print_measurement("DBSCAN", peer, f"{peer.result.labels_.max() + 1:,} clusters")
    print(f"ratio {peer.seconds / run.seconds:.1f}")


def measure_fingerprints(data_directory):
    """Jaccard deduplication of 100,000 x 2,048 bits, half of them near-duplicates."""
    rng = np.random.default_rng(0)
    n_rows = 100_000
    for name, exponent in [("uniform bits", 0), ("some bits in most rows", 0.8)]:
        frequencies = (np.arange(2048) + 5.0) ** -exponent
        bits = rng.choice(2048, (n_rows, 55), p=frequencies / frequencies.sum())
        bits[::2, :48] = bits[1::2, :48]
        X = np.zeros((n_rows, 2048), bool)
        np.put_along_axis(X, rng.permutation(bits), True, axis=1)
        call = partial(deduplicate, threshold=0.3, metric="jaccard")
        run = measure_median(partial(call, X), 1, warm_up=partial(call, X[:30_000]))
        print_measurement(name, run, f"{len(np.unique(run.result)):,} kept")


def count_distinct_with_usearch(X, threshold):
    """Count the rows for which usearch finds no earlier row within `threshold`."""
    keys = np.arange(len(X))
    index = Index(ndim=X.shape[1], metric="cos")
    index.add(keys, X)
    matches = index.search(X, 10)
    is_duplicate = (matches.distances < threshold) & (matches.keys < keys[:, None])
    return np.count_nonzero(~is_duplicate.any(axis=1))


def measure_deduplication(data_directory):
    """Near-duplicates among the embeddings, at a cosine distance of 0.1."""
    X = load_embeddings(data_directory)
    run = measure_median(partial(deduplicate, X, 0.1))
    print_measurement("deduplicate", run, f"{len(np.unique(run.result)):,} kept")
    peer = measure_once(partial(count_distinct_with_usearch, X, 0.1))
    print_measurement("usearch", peer, f"{peer.result:,} without an earlier neighbor")
    print(f"ratio {peer.seconds / run.seconds:.1f}")


BENCHMARKS = {
    "eviction": measure_eviction,
    "P1": measure_haversine,
    "fingerprints": measure_fingerprints,
    "D1": measure_deduplication,
}

if __name__ == "__main__":
    run_benchmarks(__doc__, BENCHMARKS)
