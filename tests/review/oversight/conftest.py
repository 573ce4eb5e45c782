import pytest

from tests.review.oversight import helpers


@pytest.fixture
def earned(desk):
    """Day 30, with a release that has just enough reviews: 23 of 25 unchanged."""
    return helpers.earn(desk)


@pytest.fixture
def scheduled(earned):
    return helpers.schedule()


@pytest.fixture
def periodic(desk, scheduled):
    helpers.wait_out_the_window(desk)
