import pytest

from tests.replays import replayed


@pytest.fixture
@replayed
def booking(desk):
    """One passenger, whose flight tomorrow morning is cancelled."""
    return desk.booking()


@pytest.fixture
@replayed
def flight(desk):
    """A flight that could replace it, with nine seats."""
    return desk.flight()
