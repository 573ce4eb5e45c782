from functools import partial

import pytest

from rebooking.models import Offer
from rebooking.offers import itinerary_offers
from review.disruptions import recoveries
from tests.races.conftest import race, unlock  # noqa: F401
from tests.review.disruptions import leads

pytestmark = pytest.mark.postgresql

RECHECK = "rebooking.recovery.offering.recheck"


@pytest.mark.parametrize("locked", [True, False])
def test_a_launch_and_a_passenger_do_not_both_get_the_last_seat(desk, race, unlock, locked):  # noqa: F811
    desk.booking()
    flight, recovery = desk.flight(seats=1), leads.start(desk)
    rival = partial(
        itinerary_offers.offer_itineraries, desk.booking(), [[flight.pk]], actor=desk.reviewer
    )
    if not locked:
        unlock("rebooking.offers.holds")
    race(partial(recoveries.work_on, recovery.pk), rival, pause_after=RECHECK)
    assert desk.seats_left(flight) == (0 if locked else -1)


@pytest.mark.parametrize("locked", [True, False])
def test_a_passenger_who_takes_a_refund_is_left_no_seats(desk, race, unlock, locked):  # noqa: F811
    [refund] = desk.show(desk.booking(), refund=True)
    flight, recovery = desk.flight(seats=1), leads.start(desk)
    if not locked:
        unlock("review.disruptions.recoveries")
    race(
        partial(recoveries.work_on, recovery.pk), partial(desk.accept, refund), pause_after=RECHECK
    )
    assert desk.seats_left(flight) == (1 if locked else 0)


def test_once_stop_has_returned_no_offer_is_made(desk, race, one_at_a_time):  # noqa: F811
    desk.booking(), desk.booking(), desk.flight()
    recovery = leads.start(desk)

    def stop_and_count():
        recoveries.stop(recovery, actor=desk.lead)
        return Offer.objects.count()

    _, seen = race(partial(recoveries.work_on, recovery.pk), stop_and_count, pause_after=RECHECK)
    leads.work(recovery)
    assert seen == Offer.objects.count() == 1
