import pytest


@pytest.fixture
def connected(desk):
    desk.policy(confirm_changes="on")
    return desk
