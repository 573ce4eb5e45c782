"""A legal hold that is placed while the booking is being erased."""

import pytest

from rebooking.privacy import erasure, legal_holds
from tests.rebooking.privacy.helpers import said, spoken

pytestmark = pytest.mark.postgresql


@pytest.fixture
def lost_under_the_hold(desk, race):
    """What was there when the hold had been placed, and is gone afterwards."""
    booking = spoken(desk)

    def hold():
        legal_holds.place(booking, reason="Claim 114", actor=desk.admin)
        return said(booking)

    def run():
        _, when_held = race(
            lambda: erasure.erase([booking], on_request=False, actor=desk.admin),
            hold,
            pause_after="rebooking.privacy.inventory.obstacles",
        )
        return set(when_held) - set(said(booking))

    return run


def test_nothing_goes_once_it_is_placed(lost_under_the_hold):
    assert lost_under_the_hold() == set()


def test_without_the_lock_something_does(lost_under_the_hold, unlock):
    unlock("rebooking.privacy.erasure")
    assert "A secret." in lost_under_the_hold()
