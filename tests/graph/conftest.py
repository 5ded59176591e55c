import pytest

from skcq._runtime import tuning


@pytest.fixture
def _approximate_search(monkeypatch):
    monkeypatch.setattr(tuning, "MAX_ROWS_FOR_EXACT_NEIGHBORS", 100)
