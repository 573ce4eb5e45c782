import pytest

from rebooking.config.monitoring import health, heartbeat


@pytest.fixture(autouse=True)
def _a_new_process(monkeypatch):
    monkeypatch.setattr(health, "_fronts", {})
    monkeypatch.setattr(heartbeat, "_last_beats", {})
