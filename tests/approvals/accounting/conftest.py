import pytest

from rebooking.core.models import Role
from tests.races.conftest import race, unlock  # noqa: F401


@pytest.fixture
def page(desk):
    """An approver's browser."""
    return desk.browser(desk.approver)


@pytest.fixture
def colleague(desk):
    return desk.staff(Role.APPROVER, "colleague")
