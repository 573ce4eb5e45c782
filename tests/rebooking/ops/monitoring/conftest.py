import pytest

from rebooking.ops.monitoring import health, heartbeats


@pytest.fixture(autouse=True)
def _a_new_process(monkeypatch):
    monkeypatch.setattr(health, "_heads", {})
    monkeypatch.setattr(heartbeats, "_last_beats", {})
