import pytest

from rebooking.core.models import Role
from tests.races.conftest import race, unlock  # noqa: F401
from tests.replays import replayed


@pytest.fixture
@replayed
def page(desk):
    """An approver's browser."""
    return desk.browser(desk.approver)


@pytest.fixture
@replayed
def colleague(desk):
    return desk.staff(Role.APPROVER, "colleague")
