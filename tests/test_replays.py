"""A replayed fixture leaves what building it left, and is built again if anything differs."""

import pytest
from django.utils import timezone

from tests.agent.readiness.helpers import every_row
from tests.replays import replayed
from tests.world import fresh

built = []


@pytest.fixture
@replayed
def refund(desk):
    desk.clock.shift(3600)
    refund = desk.refund("500.00")
    built.append((refund.pk, every_row()))
    return refund


@pytest.fixture
def stranger(desk):
    return desk.booking()


@pytest.mark.parametrize("_", range(3))
def test_each_test_gets_the_same_rows_and_records_of_its_own(desk, refund, _):
    assert built[-1] == (refund.pk, every_row())
    assert len(built) <= 2  # The first test of a run also makes the database.
    assert refund.state == "awaiting_approval"
    assert timezone.now() >= fresh(refund).requested_at
    assert desk.booking().pk > refund.booking_id
    refund.state = "spoiled"


@pytest.mark.parametrize("_", range(2))
def test_after_rows_that_are_not_replayed_it_is_built_again(stranger, refund, _):
    assert built.pop() == (refund.pk, every_row())
    assert refund.booking_id > stranger.pk
