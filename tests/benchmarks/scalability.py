"""Large inputs, parallel jobs, memory limits and the loss of a Dask worker."""

import os
import resource
import signal
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV

from skcq import (
    AutoClustering,
    LeaderClustering,
    NoSplit,
    SeededAgglomerative,
    ThresholdSearchCV,
    metrics,
)
from skcq._runtime.threads import get_thread_count
from tests.benchmarks.datasets import (
    compute_linear_tfidf,
    iter_query_counts,
    load_embeddings,
    load_texts,
    make_blob_rows,
)
from tests.benchmarks.measurement import (
    measure_median,
    measure_once,
    print_measurement,
    read_status_megabytes,
    run_benchmarks,
)


def measure_row_counts(data_directory):
    """Time and memory beyond the data, on blobs with 32 features."""
    for n_rows in (100_000, 1_000_000):
        X = make_blob_rows(n_rows)
        for model in (
            LeaderClustering(12, metric="euclidean"),
            SeededAgglomerative(random_state=0),
            ThresholdSearchCV(random_state=0),
            AutoClustering(),
        ):
            run = measure_median(
                partial(model.fit, X), warm_up=partial(model.fit, X[:20_000])
            )
            print_measurement(f"{type(model).__name__}, {n_rows:,} rows", run)


def measure_searches(data_directory):
    """The default ThresholdSearchCV, on small and on large inputs."""
    titles = load_texts(data_directory)
    if data_directory is None:
        matrices = [compute_linear_tfidf(titles[:100])]
    else:
        matrices = [X for _, X, _ in iter_query_counts(data_directory)]
    times = [
        measure_median(partial(ThresholdSearchCV().fit, X)).seconds for X in matrices
    ]
    print(
        f"100 search results: median {1000 * np.median(times):.1f} ms, "
        f"maximum {1000 * max(times):.1f} ms"
    )
    for name, X in {
        "titles": compute_linear_tfidf(titles),
        "embeddings": load_embeddings(data_directory),
    }.items():
        run = measure_once(partial(ThresholdSearchCV(random_state=0).fit, X))
        print_measurement(f"all {name}", run, f"{run.result.n_clusters_} clusters")


def measure_parallel_jobs(data_directory):
    """A grid search with one job and with two, and the thread count of each job."""
    X = load_embeddings(data_directory)[:20_000]
    for n_jobs in (1, 2):
        search = GridSearchCV(
            LeaderClustering(n_refinements=2),
            {"threshold": np.linspace(0.5, 0.8, 8)},
            scoring={"c1": "c1", "threads": lambda model, X: get_thread_count()},
            n_jobs=n_jobs,
            refit=False,
            cv=NoSplit(),
        )
        run = measure_median(partial(search.fit, X))
        n_threads = search.cv_results_["mean_test_threads"].max()
        print_measurement(f"n_jobs={n_jobs}", run, f"{n_threads:.0f} threads per job")


def measure_memory_map(data_directory):
    """10,000,000 rows from a memory map. Memory excludes the file's own pages."""
    centers = np.random.default_rng(0).uniform(-10, 10, (100, 32))
    batch_size = 100_000
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "rows")
        with path.open("wb") as file:
            for seed in range(100):
                batch, _ = make_blobs(batch_size, centers=centers, random_state=seed)
                batch.astype(np.float32).tofile(file)
        X = np.memmap(path, np.float32, "r").reshape(-1, 32)
        model = LeaderClustering(12, metric="euclidean")
        start = time.perf_counter()
        for stop in range(batch_size, len(X) + 1, batch_size):
            model.partial_fit(X[stop - batch_size : stop])
            if stop in (1_000_000, 5_000_000, 10_000_000):
                print(
                    f"{stop:,} rows: {time.perf_counter() - start:.1f} s, "
                    f"{read_status_megabytes('RssAnon'):.0f} MB, "
                    f"{model.n_clusters_} clusters"
                )


def measure_memory_errors(data_directory):
    """The time until oversized calls raise, with 1 GB of free address space."""
    X = make_blob_rows(60_000, 2)
    leader = LeaderClustering(0.01, metric="euclidean").fit(X)
    SeededAgglomerative().fit(X[:2000])
    distances = np.broadcast_to(np.int8(0), (60_000, 60_000))
    calls = (
        partial(SeededAgglomerative(n_seeds=1.0).fit, X),
        partial(SeededAgglomerative(n_seeds=1.0).fit, make_blob_rows(50_000)),
        partial(leader.transform, X),
        partial(metrics.dunn_score, distances, leader.labels_, metric="precomputed"),
    )
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_AS)
    max_bytes = int(1e6 * (read_status_megabytes("VmSize") + 1000))
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, hard_limit))
    for call in calls:
        start = time.perf_counter()
        try:
            call()
            print("did not raise:", call)
        except (ValueError, MemoryError) as error:
            print(f"after {time.perf_counter() - start:.3f} s: {error}")
    resource.setrlimit(resource.RLIMIT_AS, (soft_limit, hard_limit))


def measure_worker_loss(data_directory):
    """A tree of a Dask array on two workers, and again while one is killed."""
    rng = da.random.default_rng(0)
    X = rng.normal(size=(4_000_000, 16), chunks=(50_000, -1))
    X += 20 * rng.integers(0, 5, (len(X), 1), chunks=(50_000, 1))
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        fit = partial(SeededAgglomerative(5, random_state=0).fit, X)
        baseline = measure_once(fit)
        expected_matrix = baseline.result.linkage_matrix_
        expected_labels = baseline.result.labels_.compute()
        worker_pid = min(client.run(os.getpid).values())
        threading.Timer(
            baseline.seconds / 2, os.kill, (worker_pid, signal.SIGKILL)
        ).start()
        run = measure_once(fit)
        assert worker_pid not in client.run(os.getpid).values()
        np.testing.assert_array_equal(run.result.linkage_matrix_, expected_matrix)
        np.testing.assert_array_equal(run.result.labels_.compute(), expected_labels)
    print_measurement("4,000,000 x 16, both workers", baseline)
    print_measurement("one worker killed", run, "the same tree and labels")


BENCHMARKS = {
    "row_counts": measure_row_counts,
    "searches": measure_searches,
    "parallel_jobs": measure_parallel_jobs,
    "memory_map": measure_memory_map,
    "memory_errors": measure_memory_errors,
    "worker_loss": measure_worker_loss,
}

if __name__ == "__main__":
    run_benchmarks(__doc__, BENCHMARKS)
