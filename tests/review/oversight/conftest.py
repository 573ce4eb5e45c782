import pytest

from tests.replays import replayed
from tests.review.oversight import helpers


@pytest.fixture
@replayed
def earned(desk):
    """Day 30, with a release that has just enough reviews: 23 of 25 unchanged."""
    return helpers.earn(desk)


@pytest.fixture
@replayed
def scheduled(earned):
    return helpers.schedule()


@pytest.fixture
@replayed
def periodic(desk, scheduled):
    helpers.wait_out_the_window(desk)
