import pytest

from tests.receiver import receiving
from tests.review.disruptions.conftest import live as live


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver
