"""The periodic job that finds disrupted trips and tells their passengers."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from rebooking.config import periodic_jobs
from rebooking.config.periodic_jobs import follow_disruptions
from rebooking.core.models import Alert, Event
from rebooking.entitlements import assessing, results
from rebooking.models import Flight
from rebooking.models.rights import Breakage, Recheck
from review.disruptions import automatic_refunds, breakages
from review.models import Conversation, Message
from tests.rebooking.entitlements.helpers import delay, in_europe, on, report
from tests.world import START, fresh


def notices(booking):
    follow_disruptions()
    posted = Message.objects.filter(conversation__booking=booking, role="notice")
    return [notice.text for notice in posted if not notice.text.startswith("Confirmed")]


def test_a_cancellation_is_told_once_with_the_refund_before_other_flights(live):
    flight = live.flight(number=507)
    booking = live.booking(flight)
    assert notices(booking) == []
    live.change_flight(flight, status="cancelled")
    [text] = notices(booking)
    assert text.startswith(
        "Your flight JetBlue B6 507 from Newark (EWR) to Fort "
        "Lauderdale (FLL) on Mon 8 Feb is cancelled.\n\n"
        f"{results.REFUND_RIGHT} That is $212.50.\n\nYou can choose other flights"
    )
    live.change_flight(flight, cause="extraordinary")
    live.wait(hours=1)
    breakages.queue_late_commits()
    assert notices(booking) == [text]
    assert Event.objects.filter(kind="trip.broken").count() == 1


def test_each_way_of_breaking_is_found(live):
    late, inbound, early, old, full = (live.flight(route="EWR-ORD") for _ in range(5))
    connection = live.flight(route="ORD-DEN", hours=28)
    bookings = {
        "is delayed": live.booking(late),
        "no longer make your connection": live.booking(inbound, connection),
        "now leaves earlier": live.booking(early),
        "has moved you": live.booking(old),
        "denied boarding": live.booking(full),
    }
    unharmed = live.booking(inbound)
    follow_disruptions()
    delay(live, late, 180)
    delay(live, inbound, 30)
    live.change_flight(early, estimated_departs=early.departs - timedelta(hours=3))
    new = live.flight(route="EWR-ORD", hours=30)
    report(live, bookings["has moved you"], on(old, state="moved"), on(new))
    report(live, bookings["denied boarding"], on(full, denied_boarding=True))
    for words, booking in bookings.items():
        [text] = notices(booking)
        assert words in text
        assert results.REFUND_RIGHT in text
        assert "If you choose nothing" not in text or "connection" in words
    assert notices(unharmed) == []


def test_no_refund_is_promised_where_the_desk_owes_none(live):
    old = live.flight()
    moved = live.booking(old)
    report(live, moved, on(old, state="moved"), on(live.flight(hours=25)))
    [text] = notices(moved)
    assert "refund" not in text
    [text] = notices(live.booking(paid_through_agency=True))
    assert results.THROUGH_AGENCY in text
    assert "we will refund" not in text


def test_a_flight_that_is_cancelled_again_is_news_and_so_is_a_delay_that_comes_back(live):
    twice, wavering = live.flight(), live.flight()
    bookings = live.booking(twice), live.booking(wavering)
    for status, minutes in [("cancelled", 200), ("scheduled", 100), ("cancelled", 200)]:
        live.change_flight(twice, status=status)
        delay(live, wavering, minutes)
        follow_disruptions()
    assert [len(notices(booking)) for booking in bookings] == [3, 3]


def test_a_closed_conversation_reopens_even_before_going_live(desk):
    booking, new = desk.booking(), desk.flight()
    desk.accept(desk.show(booking, flights=[new])[0])
    Conversation.objects.update(state="closed")
    desk.change_flight(new, status="cancelled")
    [text] = notices(booking)
    assert "If you choose nothing" not in text
    assert fresh(desk.conversation(booking)).state == "with_passenger"


def test_going_live_tells_everyone_whose_flight_was_still_to_leave(desk):
    today = desk.booking()
    old_news = desk.booking(desk.cancelled_flight(announced_at=START - timedelta(days=1)))
    replayed = desk.booking(desk.cancelled_flight(hours=-48))
    follow_disruptions()
    assert (Breakage.objects.count(), Conversation.objects.count()) == (3, 0)
    desk.policy(go_live_date="2027-02-07")
    breakages.queue_untold()
    assert [len(notices(booking)) for booking in (today, old_news, replayed)] == [1, 1, 0]


def test_a_change_that_commits_behind_the_watermark_is_still_found(live):
    flight = live.flight()
    booking = live.booking(flight)
    live.cancelled_flight()
    follow_disruptions()
    stamped = timezone.now() - timedelta(seconds=20)
    Flight.objects.filter(pk=flight.pk).update(status="cancelled", changed_at=stamped)
    assert notices(booking) == []
    live.clock.shift(timedelta(minutes=1))
    Recheck.objects.all().delete()
    breakages.queue_late_commits()
    assert len(notices(booking)) == 1


def test_leads_hear_once_a_flight_of_a_cause_that_matters(live):
    [flight] = live.flights_of(in_europe(live, cause=""))
    live.booking()
    follow_disruptions()
    live.booking(flight)
    follow_disruptions()
    [alert] = Alert.objects.filter(topic="RIGHTS")
    assert "AMS–BCN" in alert.text


@pytest.mark.slow
def test_a_storm_is_worked_in_bounded_batches_and_nobody_is_skipped(live, monkeypatch):
    monkeypatch.setattr(breakages, "PAGE", 2)
    monkeypatch.setattr(breakages, "BATCH", 3)
    flights = [live.flight() for _ in range(5)]
    for flight in flights * 2:
        live.booking(flight)
    for _ in range(5):
        follow_disruptions()
    Flight.objects.update(status="cancelled", changed_at=timezone.now())
    told = []
    for _ in range(6):
        follow_disruptions()
        told.append(Message.objects.count())
    assert told == [2, 4, 6, 8, 10, 10]


def test_a_batch_costs_the_queries_of_one_trip_and_an_idle_run_only_reads(live):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            follow_disruptions()
        return [query["sql"] for query in captured]

    live.booking()
    follow_disruptions()
    live.booking()
    one = queries()
    for _ in range(8):
        live.booking()
    assert len(queries()) == len(one)
    assert [sql[:6] for sql in queries()] == ["SELECT"] * 6


def test_one_bad_booking_holds_up_no_other(live, monkeypatch):
    bad, good, assess = live.booking(), live.booking(), assessing.assess
    monkeypatch.setattr(
        assessing,
        "assess",
        lambda booking, records: 1 / 0 if booking == bad else assess(booking, records),
    )
    assert len(notices(good)) == 1
    assert Recheck.objects.get().booking == bad


def test_a_run_that_overlaps_a_slow_one_adds_no_work(live, monkeypatch):
    booking, calls = live.booking(), []
    monkeypatch.setattr(
        automatic_refunds,
        "raise_due",
        lambda: calls.append(1) or calls[1:] or periodic_jobs.run_every_second(),
    )
    periodic_jobs.run_every_second()
    assert (booking.conversation.messages.count(), calls) == (1, [1])
