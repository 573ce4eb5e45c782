import pytest


@pytest.fixture
def live(desk):
    """A desk that went live today."""
    desk.policy(go_live_date="2027-02-07")
    return desk
