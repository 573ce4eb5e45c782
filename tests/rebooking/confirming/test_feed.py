"""A stale feed stops offers and automatic money at the doors, and its return restarts them."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from approvals import door as money_door
from approvals.models import Payout
from rebooking.bookings import feed
from rebooking.bookings.feed import FeedStale
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Alarm, Event
from rebooking.door import acceptance, confirmations
from rebooking.models import Offer
from rebooking.offers import money_offers, showing
from review.conversations import handover
from review.disruptions import recoveries
from review.models import Draft, Handover
from review.portal import flight_buttons, pages
from review.portal.flight_buttons import DepartureTime
from review.queue import decisions
from tests.approvals import finance
from tests.rebooking.confirming.helpers import last_handover, page
from tests.review.disruptions import leads
from tests.world import AIRLINE, fresh


@pytest.fixture
def watched(desk):
    desk.policy(feed_stale_after="5m")
    return desk


def go_quiet(desk):
    """No periodic job runs, so only the doors can know."""
    desk.clock.shift(timedelta(minutes=6))


def come_back():
    with transaction.atomic():
        feed.record_heartbeat(actor=AIRLINE)


@pytest.mark.slow
def test_nobody_makes_or_renews_an_offer_but_a_card_in_hand_still_works(watched):
    desk, flight = watched, watched.flight()
    booking, early, late = desk.booking(), desk.booking(), desk.booking()
    [in_hand] = desk.show(early, flights=[flight])
    desk.policy(hold_time="1m")
    [expired] = desk.show(late, flights=[flight])
    go_quiet(desk)

    attempts = [
        lambda: desk.show(booking, flights=[flight]),
        lambda: money_offers.offer_refund(booking, actor=desk.reviewer),
        lambda: flight_buttons.find_flights(
            desk.conversation(booking), DepartureTime(), None, actor=PASSENGER
        ),
        lambda: showing.renew(expired, actor=PASSENGER),
    ]
    for attempt in (*attempts, lambda: acceptance.accept_by_law(expired)):
        with pytest.raises(FeedStale, match="reservation system"):
            attempt()
    assert desk.accept(in_hand).state == "accepted"
    desk.change_flight(flight)
    for attempt in attempts:
        attempt()


def test_a_booking_is_word_from_the_airline_too(watched):
    flight = watched.flight()
    go_quiet(watched)
    watched.booking(flight)
    assert not feed.is_stale()


@pytest.mark.slow
def test_a_passenger_has_no_button_that_could_only_be_refused(watched):
    booking, buttons = watched.booking(), ("Find flights", "Take a refund", "Ask for a person")
    assert [button in page(watched, booking) for button in buttons] == [True, True, True]
    go_quiet(watched)
    assert [button in page(watched, booking) for button in buttons] == [False, False, True]
    watched.policy(feed_stale_after="off")
    on_time = watched.booking(watched.flight())
    assert "Change or cancel" in page(watched, on_time)
    watched.policy(feed_stale_after="5m")
    go_quiet(watched)
    assert "Change or cancel" not in page(watched, on_time)


def test_people_are_told_once_and_the_passengers_page_follows(watched):
    desk, booking = watched, watched.booking()
    before = pages.page_version(desk.conversation(booking).pk)
    assert "no recent news" not in page(desk, booking)
    go_quiet(desk)
    feed.update_alarms()
    feed.update_alarms()

    assert "Offers and automatic payouts wait" in Alarm.objects.get(key=feed.ALARM).text
    assert pages.page_version(desk.conversation(booking).pk) != before
    assert "no recent news" in page(desk, booking)
    assert "last heard: stale" in desk.browser(desk.reviewer).get("/changes/").text
    come_back()
    feed.update_alarms()
    assert not Alarm.objects.exists()
    logged = Event.objects.filter(kind__startswith="feed.").order_by("id")
    assert [event.kind for event in logged] == ["feed.went_stale", "feed.returned"]
    assert "Feed returned" in desk.browser(desk.admin).get(reverse("log")).text


def test_automatic_money_waits_and_approved_money_does_not(watched):
    desk = watched
    small, large = desk.refund(), desk.refund(fare="500.00")
    desk.wait(minutes=11)
    finance.approve(fresh(large), desk.approver)
    desk.settle()

    assert (small.payouts.get().state, fresh(large).state) == ("cleared", "paid")
    assert not money_door.may_send_again(Payout.objects.get(request=small))
    come_back()
    desk.settle()
    assert fresh(small).state == "paid"


@pytest.mark.slow
def test_the_laws_refund_and_a_launch_wait_and_then_go_on(watched, monkeypatch):
    monkeypatch.setattr(recoveries, "SQLITE_PAUSE_SECONDS", 0)
    desk = watched
    desk.policy(go_live_date="2027-02-07")
    desk.pages_are_open = True
    silent = desk.booking(desk.cancelled_flight(route="JFK-LAX"))
    stranded, _ = desk.booking(desk.cancelled_flight(hours=60)), desk.flight(hours=62)
    desk.settle()
    recovery = leads.plan(desk)
    go_quiet(desk)
    with pytest.raises(FeedStale):
        leads.start(desk, recovery)
    come_back()
    leads.start(desk, recovery)
    desk.wait(hours=44)

    assert leads.work(recovery).state == "launching"
    assert (Offer.objects.count(), Handover.objects.count()) == (0, 0)
    come_back()
    desk.settle()
    assert silent.refund_requests.get().offer.acceptance.how == "by_law"
    assert leads.work(recovery).state == "launched"
    assert stranded.offers.get().state == "shown"


@pytest.mark.slow
def test_the_assistant_hands_over_and_takes_back_what_nobody_has_begun(watched):
    desk, _ = watched, watched.flight()
    in_review, untouched, taken = bookings = [desk.booking() for _ in range(3)]
    desk.write(in_review, "Please put me on the next flight.")
    desk.settle()
    go_quiet(desk)
    desk.policy(undo_time="1s")
    decisions.send(Draft.objects.get(), text=Draft.objects.get().text, actor=desk.reviewer)
    desk.wait(seconds=2)
    desk.write(untouched, "I want a refund.")
    desk.write(taken, "Please put me on the next flight.")
    desk.settle()
    handover.hand_back_after_stale_feed()
    assert [last_handover(booking).reason for booking in bookings] == ["feed_stale"] * 3
    assert {desk.conversation(booking).state for booking in bookings} == {"with_staff"}

    handover.hand_over(desk.conversation(taken), Handover.Reason.TAKEN_OVER, actor=desk.reviewer)
    come_back()
    handover.hand_back_after_stale_feed()
    desk.settle()
    states = [desk.conversation(booking).state for booking in bookings]
    assert states == ["in_review", "in_review", "with_staff"]


def test_a_busy_feed_writes_its_time_seldom_and_an_idle_desk_asks_once(
    watched, django_assert_num_queries
):
    watched.flight()
    with CaptureQueriesContext(connection) as queries:
        watched.booking()
    assert not [query for query in queries if "UPDATE" in query["sql"] and "policy" in query["sql"]]
    for idle in (feed.update_alarms, confirmations.follow_up, handover.hand_back_after_stale_feed):
        with django_assert_num_queries(1):
            idle()
