import pytest

from review.disruptions import launching, worker


@pytest.fixture(autouse=True)
def _no_breather(monkeypatch):
    monkeypatch.setattr(worker, "BREATHER_SECONDS", 0)


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(launching, "BATCH", 1)
