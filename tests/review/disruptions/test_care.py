"""Meals and hotels in a storm: when a hotel is owed, what a plan costs, and what a launch sends."""

from datetime import date, timedelta
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from rebooking.models import Offer
from rebooking.offers import money_offers
from review.disruptions import breakages, care_costs, wording
from review.models import Letter, Message
from review.portal import summaries
from tests.rebooking.entitlements.helpers import rights, shown
from tests.rebooking.offers.helpers import show
from tests.review.disruptions import leads
from tests.world import START

MONDAY, TUESDAY = date(2027, 2, 8), date(2027, 2, 9)


def stranded(desk, **booking):
    """A booking on a flight that was to leave Newark at 7 am on Monday, and had no crew."""
    return desk.booking(desk.cancelled_flight(cause="crew"), **booking)


def owed(booking):
    return [debt.head for debt in rights(booking).care]


def test_a_hotel_is_owed_once_no_flight_with_seats_for_them_leaves_today(desk):
    pair, alone = stranded(desk, party=2), stranded(desk)
    desk.flight(hours=5)  # The day before
    desk.flight(hours=25, carrier="UA")
    desk.flight(hours=25, seats=4, seats_business=4)
    desk.flight(hours=43)
    assert owed(alone) == ["meal", "hotel"]

    last = desk.flight(hours=30, seats=1)
    assert (owed(alone), owed(pair)) == (["meal"], ["meal", "hotel"])
    desk.show(stranded(desk), flights=[last])
    assert owed(alone) == ["meal", "hotel"]

    desk.flight(hours=26, route="EWR-BOS", seats=2)
    assert owed(pair) == ["meal", "hotel"]
    desk.flight(hours=31, route="BOS-FLL", seats=2)
    assert owed(pair) == ["meal"]
    desk.clock.move_to(START + timedelta(hours=25, minutes=20))  # Check-in has closed.
    assert owed(pair) == ["meal", "hotel"]


def test_one_in_the_morning_belongs_to_the_night_before(desk):
    booking = stranded(desk)
    desk.flight(hours=37, seats=1)  # 1 am on Tuesday
    desk.flight(hours=43)
    desk.clock.move_to(START + timedelta(hours=34))
    assert owed(booking) == ["meal"]
    desk.clock.move_to(START + timedelta(hours=37))
    assert [(debt.head, debt.day) for debt in rights(booking).care] == [
        ("meal", MONDAY),
        ("hotel", MONDAY),
    ]
    desk.clock.move_to(START + timedelta(hours=40))
    assert [(debt.head, debt.day) for debt in rights(booking).care] == [("meal", TUESDAY)]


@pytest.mark.slow
def test_a_plan_is_costed_for_every_day_of_each_wait(desk):
    today, tomorrow, unplaced = (stranded(desk, party=size) for size in (1, 3, 4))
    desk.booking(desk.cancelled_flight(cause="weather", route="EWR-BOS"))
    desk.flight(hours=25, seats=1)
    desk.flight(hours=43, seats=3)
    desk.clock.shift(timedelta(hours=-12))  # Nothing is owed this far ahead.
    costs = care_costs.estimate(leads.plan(desk))
    assert {pk: [(d.day, d.head, str(d.amount)) for d in debts] for pk, debts in costs.items()} == {
        today.pk: [(MONDAY, "meal", "$25.00")],
        tomorrow.pk: [
            (MONDAY, "meal", "$75.00"),
            (MONDAY, "hotel", "$300.00"),
            (TUESDAY, "meal", "$75.00"),
        ],
        unplaced.pk: [(MONDAY, "meal", "$100.00"), (MONDAY, "hotel", "$300.00")],
    }


def cards(booking):
    """The meals and hotels that they can accept, by ground."""
    live = [card for card in booking.offers.all() if card.present_state == "shown" and card.is_care]
    assert len(live) == len({card.ground for card in live})
    return {card.ground: card for card in live}


def notices(booking):
    return list(Message.objects.filter(conversation__booking=booking, role="notice"))


@pytest.mark.slow
def test_a_launch_sends_the_care_that_stays_owed_on_its_flight(desk):
    soon, today, tomorrow, unplaced = (stranded(desk, party=size) for size in (1, 2, 3, 4))
    for hours, seats in ((20, 1), (25, 2), (43, 3)):
        desk.flight(hours=hours, seats=seats)
    leads.launch(desk)
    sent = [sorted(cards(booking)) for booking in (soon, today, tomorrow, unplaced)]
    assert sent == [[], ["meal"], ["hotel", "meal"], ["hotel", "meal"]]

    [notice] = notices(tomorrow)
    assert notice.text.endswith("you can also accept a meal voucher and a hotel voucher here.")
    assert notice.translations["es"].endswith("un bono de comida y un bono de hotel.")
    assert notice.offers.count() == 3
    assert cards(tomorrow)["hotel"].expires_at == START + timedelta(hours=40)  # 4 am on Tuesday
    letters = Letter.objects.filter(conversation__booking=unplaced)
    [summary] = summaries.summarise(letters).values()
    assert "Choose a refund or new flights." in summary.text
    assert "Accept a hotel voucher for $300.00" in summary.body

    desk.accept(notice.offers.get(kind="itinerary"))
    for card in cards(tomorrow).values():
        desk.accept(card)
    desk.settle()
    assert [refund.state for refund in tomorrow.refund_requests.all()] == ["paid", "paid"]
    assert not any("We have your request" in notice.text for notice in notices(tomorrow))
    assert owed(tomorrow) == []
    call_command("verify_audit", stdout=StringIO())


@pytest.mark.slow
def test_care_is_offered_once_and_ends_with_its_reason(desk):
    booking, refunded = stranded(desk), stranded(desk, party=2)
    leads.launch(desk)
    desk.accept(cards(booking)["meal"])
    shown(money_offers.offer_care, booking)
    desk.flight(hours=43, seats=1)
    leads.launch(desk)
    assert list(cards(booking)) == ["hotel"]

    desk.accept(show(desk, booking, desk.flight(hours=25, seats=1)))
    assert cards(booking) == {}
    assert len(cards(refunded)) == 2
    desk.accept(*shown(money_offers.offer_refund, refunded))
    assert cards(refunded) == {}


def test_a_launch_with_care_takes_the_same_queries_however_many_it_has(desk):
    counts = []
    for bookings, route in ((3, "EWR-BOS"), (6, "LAX-FLL")):
        for _ in range(bookings):
            desk.booking(desk.cancelled_flight(route=route, cause="crew"))
        desk.flight(hours=43, route=route, seats=bookings - 1)
        recovery = leads.start(desk)
        with CaptureQueriesContext(connection) as queries:
            leads.work(recovery)
        counts.append(len(queries))
    assert Offer.objects.filter(ground="hotel").count() == 9
    assert counts[0] == counts[1]


@pytest.mark.slow
def test_they_are_told_of_a_hotel_when_todays_last_seats_go(live):
    last = live.flight(hours=30, seats=1)
    booking, pair = stranded(live), stranded(live, party=2)
    live.settle()
    assert [wording.HOTEL in notices(one)[0].text for one in (booking, pair)] == [False, True]
    live.change_flight(last, seats_free=0)
    for _ in range(2):
        live.clock.shift(timedelta(minutes=16))
        breakages.queue_awaiting_a_hotel()
        live.settle()
    assert [notice.text for notice in notices(booking)[1:]] == [wording.HOTEL]
    [summary] = summaries.summarise(Letter.objects.filter(conversation__booking=booking)).values()
    assert "A hotel voucher is on your trip page." in summary.body

    leads.launch(live)
    live.change_flight(last, seats_free=2)
    breakages.recheck([pair.pk])
    assert list(cards(pair)) == ["meal"]


@pytest.mark.slow
def test_the_assistant_offers_a_hotel_beside_a_launchs_cards(desk):
    booking = stranded(desk)
    desk.flight(hours=43)
    leads.launch(desk)
    desk.write(booking, "Yes please. And I need a hotel for tonight")
    desk.settle()
    assert "a hotel voucher for $150.00" in desk.send().text
    assert sorted(cards(booking)) == ["hotel", "meal"]
