"""Threads, forks, caches and other versions of scikit-learn."""

import gc
import multiprocessing
import os
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context, get_config
from threadpoolctl import threadpool_info, threadpool_limits

from skcq import LeaderClustering, SeededAgglomerative
from skcq._runtime import threads
from skcq._runtime.simd import round_up_to_lanes
from skcq.metrics import silhouette_score
from tests.samples import make_rows, run_python


def fit_models(_=None):
    X = make_rows("tied", 3000, 20)
    labels = LeaderClustering(4.0, metric="euclidean", n_refinements=2).fit_predict(X)
    tree = SeededAgglomerative(9, n_seeds=1200, random_state=0).fit_predict(X)
    return [*labels, *tree, round(silhouette_score(X, tree), 12)]


def test_results_do_not_depend_on_threads():
    with threadpool_limits(1):
        assert threads.get_thread_count() == 1
        expected = fit_models()
    before = threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        for result in [fit_models(), *pool.map(fit_models, range(3))]:
            assert_array_equal(result, expected)
    assert threadpool_info() == before


def test_error_in_worker_restores_blas_limits():
    before = threadpool_info()
    with pytest.raises(ZeroDivisionError):
        threads.map_threads(lambda divisor: 1 / divisor, [1, 0, 1])
    assert threadpool_info() == before
    assert not threads._pool_lock.locked()


@pytest.fixture
def _two_threads(monkeypatch):
    monkeypatch.setattr(threads, "get_thread_count", lambda: 2)
    with ThreadPoolExecutor(8) as executor:
        monkeypatch.setattr(threads, "_get_executor", lambda _: executor)
        yield


@pytest.mark.usefixtures("_two_threads")
@pytest.mark.parametrize("counts", [(10_000, 0), (0, 10_000)])
def test_nested_call_takes_over_idle_thread(counts):
    outer_barrier = threading.Barrier(2, timeout=60)
    thread_ids = set()
    has_two_threads = threading.Event()

    def record_thread(_):
        thread_ids.add(threading.get_ident())
        if len(thread_ids) > 1:
            has_two_threads.set()
        has_two_threads.wait(0.005)

    def run_job(count):
        outer_barrier.wait()
        threads.map_threads(record_thread, range(count))

    threads.map_threads(run_job, counts)
    assert len(thread_ids) == 2


@pytest.mark.usefixtures("_two_threads")
def test_results_are_freed_without_garbage_collection():
    gc.disable()
    try:
        result = weakref.ref(threads.map_threads(np.zeros, [1, 2, 3])[0])
        threads._get_executor(0).shutdown()
        assert result() is None
    finally:
        gc.enable()


@pytest.mark.usefixtures("_two_threads")
def test_nested_calls_respect_thread_limit():
    slots = threading.Semaphore(2)

    def count_leaves(depth):
        if depth:
            return sum(threads.map_threads(count_leaves, [depth - 1] * 3))
        assert slots.acquire(blocking=False)
        time.sleep(0.001)
        slots.release()
        return 1

    assert count_leaves(4) == 81


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_fitting_after_a_fork():
    expected = fit_models()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_models).get(120), expected)


def test_without_a_writable_cache_directory():
    code = """
import tempfile
def raise_error(**_): raise PermissionError
tempfile.TemporaryFile = raise_error  # numba probes directories with it.
from skcq._arrays.rows import _fill_squared_norms
from skcq.metrics import dunn_score
print(_fill_squared_norms.stats.cache_path)
print(dunn_score([[0], [1], [5], [7]], [0, 0, 1, 1]))
"""
    assert run_python(code).split() == ["None", "2.0"]


DUNN = """
from skcq.metrics import dunn_score
print(dunn_score([[0], [1], [5], [7]], [0, 0, 1, 1]))
"""


def test_kernels_run_as_plain_python():
    code = """
import numpy, skcq
X = numpy.random.default_rng(0).normal(size=(90, 20))
print(*skcq.LeaderClustering(0.7, n_refinements=1).fit_predict(X))
print(*skcq.SeededAgglomerative(5).fit_predict(X))
"""
    assert run_python(code, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}) == run_python(
        code
    )
    assert round_up_to_lanes(3) == 16


def test_corrupt_cache_is_recompiled(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    full_disk = """
import pathlib
def raise_error(*_): raise OSError(28, "No space left on device")
pathlib.Path.write_bytes = raise_error
"""
    assert run_python(full_disk + DUNN, env=env) == "2.0"
    assert not list(tmp_path.rglob("*.nb*"))
    assert run_python(DUNN, env=env) == "2.0"
    empty, *others = tmp_path.rglob("*.nbc")
    empty.write_bytes(b"")
    for path in others:
        path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    assert run_python(DUNN, env=env) == "2.0"
    assert empty.stat().st_size


def test_small_jobs_compile_no_optimized_backend(tmp_path):
    code = """
import gc, numpy, skcq
from skcq._neighbors.centers.blas import BlasBackend
from skcq._runtime.numba_private import is_compiled
before = is_compiled(BlasBackend.kernel)
X = numpy.random.default_rng(0).random((1000, 5))
skcq.LeaderClustering(0.3, metric="euclidean").fit(X).predict(X)
print(before, gc.isenabled())
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(code, env=env) == "False True"
    (path,) = tmp_path.rglob("*.assign.*")
    assert "blas" in path.name
    assert run_python(code, env=env) == "True True"


def test_fit_on_thread_after_main_thread_exits():
    code = """
import threading, numpy, skcq
def fit():
    threading.main_thread().join()
    X = numpy.random.default_rng(0).random((3000, 20))
    print(skcq.SeededAgglomerative(3).fit(X).n_clusters_)
threading.Thread(target=fit).start()
"""
    assert run_python(code) == "3"


def test_workers_set_thread_local_blas_limit_and_inherit_config(monkeypatch):
    limited_threads = set()
    barrier = threading.Barrier(2, timeout=60)

    class ThreadLocalController:
        @property
        def lib_controllers(self):
            is_limited = threading.get_ident() in limited_threads
            return [SimpleNamespace(num_threads=1 if is_limited else 2)]

        def limit(self, limits):
            limited_threads.add(threading.get_ident())
            return nullcontext()

    def get_worker_state(_):
        barrier.wait()
        return threading.get_ident() in limited_threads, get_config()["working_memory"]

    monkeypatch.setattr(threads, "_get_blas_controller", ThreadLocalController)
    with config_context(working_memory=7):
        assert threads.map_threads(get_worker_state, range(2)) == [(True, 7)] * 2


def test_pool_is_serial_if_blas_limit_is_ignored(monkeypatch):
    controller = SimpleNamespace(
        lib_controllers=[SimpleNamespace(num_threads=2)],
        limit=lambda limits: nullcontext(),
    )
    monkeypatch.setattr(threads, "_get_blas_controller", lambda: controller)
    monkeypatch.setattr(threads, "_get_executor", None)  # Any use of it raises.
    thread_ids = threads.map_threads(lambda _: threading.get_ident(), range(8))
    assert set(thread_ids) == {threading.get_ident()}


def test_omp_num_threads_applies_without_detected_blas(monkeypatch):
    monkeypatch.setattr(
        threads, "_get_blas_controller", lambda: SimpleNamespace(lib_controllers=[])
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.get_thread_count() == 1


def test_import_succeeds_without_sklearn_scorer_registry():
    code = """
import warnings, sklearn.metrics._scorer, sklearn.model_selection
from sklearn.cluster import KMeans
del sklearn.metrics._scorer._SCORERS
with warnings.catch_warnings(record=True) as caught:
    import skcq
X = [[0], [1], [10], [11]]
print("get_scorer" in str(caught[-1].message))
print(skcq.ThresholdSearchCV().fit(X).n_clusters_)
print(skcq.metrics.get_scorer("c1")(KMeans(2).fit(X), X))
"""
    assert run_python(code).split() == ["True", "2", "-12.0"]


def test_existing_scorer_name_is_not_overwritten():
    code = """
import warnings
from sklearn.metrics._scorer import _SCORERS
_SCORERS["c1"] = "mine"
with warnings.catch_warnings(record=True) as caught:
    import skcq
print(_SCORERS["c1"], "['c1']" in str(caught[-1].message), "c2" in _SCORERS)
"""
    assert run_python(code) == "mine True True"


def test_optional_libraries_stay_optional():
    code = """
import sys
sys.modules.update(matplotlib=None, dask=None, distributed=None)
import skcq
search = skcq.ThresholdSearchCV().fit([[0], [1], [10], [11]])
try:
    skcq.CriteriaDisplay.from_estimator(search)
except ImportError as error:
    print(error)
"""
    assert "pip install matplotlib" in run_python(code)


@pytest.mark.usefixtures("_threads")
def test_items_are_finished_in_order_on_the_calling_thread():
    finished = []
    threads.map_pipelined(
        lambda item: np.sort(np.arange(item % 7 * 20_000.0)[::-1]).size,
        range(60),
        lambda *pair: finished.append((*pair, threading.get_ident())),
    )
    assert finished == [(i, i % 7 * 20_000, threading.get_ident()) for i in range(60)]
