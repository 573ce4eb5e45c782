import pytest

from tests.review.helpers import drafted


@pytest.fixture
def booking(desk):
    """One passenger, whose flight tomorrow morning is cancelled."""
    return desk.booking()


@pytest.fixture
def flight(desk):
    """A flight that could replace it, with nine seats."""
    return desk.flight()


@pytest.fixture
def conversation(desk, booking):
    return desk.conversation(booking)


@pytest.fixture
def draft(desk, booking, flight):
    """A draft in the queue, which holds a seat on that flight."""
    return drafted(desk, booking, flight)


@pytest.fixture
def reviewer(desk):
    return desk.browser(desk.reviewer)


@pytest.fixture
def passenger(desk, booking):
    return desk.passenger_browser(booking)


@pytest.fixture
def page(conversation):
    """The address of the passenger's page."""
    return f"/trip/{conversation.pk}/"
