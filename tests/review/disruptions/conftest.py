import pytest

from review.disruptions import recoveries


@pytest.fixture(autouse=True)
def _no_pause_between_batches(monkeypatch):
    monkeypatch.setattr(recoveries, "SQLITE_PAUSE_SECONDS", 0)


@pytest.fixture
def one_at_a_time(monkeypatch):
    monkeypatch.setattr(recoveries, "BATCH", 1)


@pytest.fixture
def live(desk):
    """A desk that went live today."""
    desk.policy(go_live_date="2027-02-07")
    return desk


@pytest.fixture
def pages_are_open(desk):
    """Notices reach passengers at once, which starts their time to choose."""
    desk.pages_are_open = True
