import pytest


@pytest.fixture
def booking(desk):
    """One passenger, whose flight tomorrow morning is cancelled."""
    return desk.booking()


@pytest.fixture
def flight(desk):
    """A flight that could replace it, with nine seats."""
    return desk.flight()
