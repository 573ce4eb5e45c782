"""Making, showing and ending offers, and the periodic jobs that end them in batches."""

from contextlib import nullcontext
from datetime import timedelta

import pytest
from django.db import DatabaseError

from rebooking.core.actors import ASSISTANT, PASSENGER
from rebooking.core.errors import Expired, Invalid, Refusal, Stale
from rebooking.core.money import Money
from rebooking.models import Flight, Leg, Offer
from rebooking.offers import holds, itinerary_offers, lifecycle, money_offers, showing
from tests.world import START, fresh

ABOVE_THE_CEILING = pytest.raises(money_offers.AboveCeiling)


def test_only_staff_can_offer_to_change_a_trip_that_is_not_disrupted(desk, flight):
    booking = desk.booking(desk.flight(hours=20))
    with pytest.raises(Refusal, match="only staff"):
        itinerary_offers.offer_itineraries(booking, [[flight.pk]], actor=ASSISTANT)
    assert desk.show(booking, flights=[flight])


@pytest.mark.parametrize(
    "unfit",
    [
        {"status": "cancelled"},
        {"status": "delayed"},
        {"hours": 0.7},
        {"route": "PHL-FLL"},
        {"route": "EWR-MCO"},
    ],
    ids=["cancelled", "delayed with no new time", "check-in closed", "from elsewhere", "elsewhere"],
)
def test_a_flight_that_would_not_get_them_there_cannot_be_offered(desk, booking, unfit):
    with pytest.raises(Refusal):
        desk.show(booking, flights=[desk.flight(**unfit)])


@pytest.mark.parametrize(
    ("amounts", "outcome"),
    [
        (["50.00"], nullcontext()),
        (["50.01"], ABOVE_THE_CEILING),
        (["30", "20.01"], ABOVE_THE_CEILING),
        (["0"], pytest.raises(Invalid)),
    ],
)
def test_the_assistants_goodwill_ceiling_is_for_the_booking_as_a_whole(booking, amounts, outcome):
    *earlier, last = map(Money.parse, amounts)
    for amount in earlier:
        money_offers.offer_goodwill(booking, amount, actor=ASSISTANT)
    with outcome:
        assert money_offers.offer_goodwill(booking, last, actor=ASSISTANT).amount == last


def test_the_assistant_proposes_no_goodwill_in_another_currency(desk):
    with pytest.raises(money_offers.AboveCeiling):
        money_offers.offer_goodwill(
            desk.booking(currency="EUR"), Money(100, "EUR"), actor=ASSISTANT
        )


@pytest.mark.parametrize(
    ("model", "change"),
    [(Offer, {"amount_minor": 1}), (Offer, {"party_size": 2}), (Leg, {"departs": START})],
)
def test_the_database_refuses_to_change_an_offers_terms(desk, booking, flight, model, change):
    desk.show(booking, flights=[flight])
    with pytest.raises(DatabaseError):
        model.objects.update(**change)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"status": "cancelled"}, {"estimated_departs": START + timedelta(hours=25)}]
)
def test_an_offer_ends_when_its_flight_changes(desk, booking, flight, change):
    [offer] = desk.show(booking, flights=[flight])
    desk.change_flight(flight, **change)
    with pytest.raises(Stale, match="flight has changed"):
        desk.accept(offer)

    desk.settle()
    assert (fresh(offer).state, desk.seats_left(flight)) == ("withdrawn", 9)


def test_the_time_to_accept_ends_when_check_in_closes(desk, booking):
    [offer] = desk.show(booking, flights=[desk.flight(hours=1)])
    assert offer.expires_at == START + timedelta(minutes=15)
    desk.wait(minutes=15)
    with pytest.raises(Stale, match="Check-in"):
        showing.renew(offer, actor=PASSENGER)


def test_renewing_holds_the_seats_again_under_a_new_token(desk, booking, flight):
    [offer] = desk.show(booking, flights=[flight])
    old_token = desk.token(offer)
    desk.wait(minutes=30)

    showing.renew(offer, actor=PASSENGER)
    assert desk.seats_left(flight) == 8
    with pytest.raises(Expired):
        desk.redeem(old_token)
    assert desk.accept(offer).state == "accepted"


def test_renewing_an_offer_that_has_not_expired_gains_no_time(desk, booking, flight):
    [offer] = desk.show(booking, flights=[flight])
    desk.wait(minutes=20)
    assert showing.renew(offer, actor=PASSENGER).expires_at == offer.expires_at


def test_an_offer_whose_seats_have_gone_cannot_be_renewed(desk, booking):
    last_seat = desk.flight(seats=1)
    [offer] = desk.show(booking, flights=[last_seat])
    desk.wait(minutes=30)
    desk.show(desk.booking(), flights=[last_seat])
    with pytest.raises(Stale, match="filled up"):
        showing.renew(offer, actor=PASSENGER)


@pytest.mark.slow
@pytest.mark.parametrize("which", [0, 1], ids=["accepted", "withdrawn"])
def test_an_offer_that_has_ended_cannot_be_renewed(desk, booking, which):
    made = desk.show(booking, goodwill="10") + desk.show(booking, refund=True)
    desk.accept(made[0])
    desk.show(booking, refund=True)
    with pytest.raises(Stale):
        showing.renew(made[which], actor=PASSENGER)


def test_renewing_is_no_way_round_review(desk, booking):
    unsent = money_offers.offer_refund(booking, actor=ASSISTANT)
    desk.wait(hours=2)
    with pytest.raises(Refusal, match="not been sent"):
        showing.renew(unsent, actor=PASSENGER)


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["expired", "withdrawn"])
def test_one_bad_offer_holds_up_no_other(desk, monkeypatch, ending):
    flight, release = desk.flight(), holds.release
    first, bad, last = (desk.show(desk.booking(), flights=[flight])[0] for _ in range(3))
    monkeypatch.setattr(
        holds, "release", lambda some, **by: 1 / 0 if bad in some else release(some, **by)
    )

    def sweep():
        lifecycle.expire_due()
        lifecycle.withdraw_where_flights_changed()
        return [fresh(offer).state for offer in (first, bad, last)]

    if ending == "expired":
        desk.clock.shift(timedelta(hours=1))
    else:
        Flight.objects.filter(pk=flight.pk).update(status="cancelled", changed_at=START)
    assert sweep() == [ending, "shown", ending]
    monkeypatch.undo()
    assert sweep() == [ending] * 3
