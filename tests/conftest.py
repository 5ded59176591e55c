import matplotlib
import matplotlib.pyplot as plt
import pytest

from skcq._runtime import threads, tuning

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=[1, 8], ids="{}-threads".format)
def _threads(request, monkeypatch):
    """Split even small jobs into many tasks, for one thread and for eight."""
    monkeypatch.setattr(tuning, "TASK_STEPS", 20_000)
    if request.param > 1:  # As in large jobs, compute distances from dot products.
        monkeypatch.setattr(tuning, "MAX_VALUES_BY_DIFFERENCES", 0)
    monkeypatch.setattr(threads, "get_thread_count", lambda: request.param)
    monkeypatch.setattr(threads, "cpu_count", lambda: 8)
    caches = threads.get_core_count, threads._get_executor
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()
