import pytest

from tests.review.inbox.helpers import Page, waiting


@pytest.fixture
def case(desk, booking):
    """A conversation in the pool, whose passenger is waiting."""
    return waiting(desk, booking)


@pytest.fixture
def mine(desk, case):
    """The reviewer's page for it."""
    return Page(desk, case, desk.reviewer)


@pytest.fixture
def theirs(desk, case):
    """The lead's page for it."""
    return Page(desk, case, desk.lead)
