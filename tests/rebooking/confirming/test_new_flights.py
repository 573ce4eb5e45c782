"""New flights, from the passenger's acceptance to the reservation system's answer."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.urls import reverse

from agent.tools import facts
from rebooking import entitlements
from rebooking.bookings.reports import ReportedSegment
from rebooking.config import periodic_jobs
from rebooking.core import jobs, policy_changes
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Alarm, Alert, Event
from rebooking.core.money import Money
from rebooking.core.policy import CONFIRM_CHANGES, FEED_STALE_AFTER
from rebooking.door import confirmations
from rebooking.models import Confirmation, Offer
from rebooking.models.offers import STILL_CONFIRMING, StillConfirming
from rebooking.models.rights import Recheck
from rebooking.offers import itinerary_offers, money_offers, showing
from rebooking.ops.readiness import drills
from review import checks
from review.conversations import handover
from review.disruptions import reports
from review.models import Draft
from tests.rebooking.confirming.helpers import chosen, last_handover, new_flight, notices, page, say
from tests.review.disruptions import leads
from tests.review.portal.mailed import body_of
from tests.world import START, fresh

FARE = Money.parse("212.50")


def give_back(desk, booking):
    conversation = desk.conversation(booking)
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)


def test_it_is_confirming_everywhere_and_booked_only_once_confirmed(connected):
    desk, old, new = connected, connected.cancelled_flight(), connected.flight(seats=2)
    booking = desk.booking(old, party=2)
    [offer] = desk.show(booking, flights=[new])
    token = desk.token(offer)
    change = desk.redeem(token).acceptance.offer.confirmations.get()
    desk.wait(hours=3)  # Longer than any hold.

    assert (desk.flights_of(booking), desk.seats_left(new)) == ([old], 0)
    assert desk.redeem(token).is_repeat
    shown = page(desk, booking)
    assert "We are confirming your new flights" in shown
    assert not any(words in shown for words in ("now booked", "Accepted", "Take a refund"))
    assert "still confirming" in body_of(desk.conversation(booking))
    assert reports.storm_board().everyone == {"affected": 2, "confirming": 2}
    staff = desk.browser(desk.lead)
    for url in (booking.get_absolute_url(), reverse("review:inbox"), reverse("rebooking:changes")):
        assert "Confirming" in staff.get(url).text

    assert say(change, "confirmed").state == say(change, "confirmed").state == "confirmed"
    assert (desk.flights_of(booking), desk.seats_left(new)) == ([new], 0)
    assert [notice.startswith("Confirmed.") for notice in notices(booking)] == [False, False, True]
    assert (fresh(offer).state, fresh(booking).current_segments()[0].fare) == ("accepted", FARE)
    assert reports.storm_board().everyone == {"affected": 2, "rebooked": 2}


@pytest.mark.slow
def test_nothing_else_can_take_its_flights_meanwhile(connected):
    desk, home = connected, connected.flight(hours=100, route="FLL-EWR")
    booking, other = desk.booking(desk.cancelled_flight(), home), desk.flight(hours=26)
    first, second, refund = desk.show(booking, flights=[desk.flight(), other], refund=True)
    tokens = [desk.token(second), desk.token(refund)]
    desk.accept(first)
    other_way_home = desk.flight(hours=102, route="FLL-EWR")
    by, kind, ground = desk.reviewer, Offer.Kind.REFUND, Offer.Ground.GOODWILL

    for attempt in (
        lambda: itinerary_offers.offer_itineraries(booking, [[other.pk]], actor=by),
        lambda: itinerary_offers.offer_itineraries(booking, [[other_way_home.pk]], actor=by),
        lambda: money_offers.offer_refund(booking, actor=by),
        lambda: money_offers.offer_money(booking, kind, ground, FARE, note="", actor=by),
    ):
        with pytest.raises(StillConfirming):
            attempt()
    # Even a card that had somehow stayed open is stopped at the door.
    Offer.objects.filter(pk__in=[second.pk, refund.pk]).update(state="shown", withdrawn_because="")
    for token in tokens:
        with pytest.raises(Stale, match="still confirming"):
            desk.redeem(token)
    assert leads.outcomes(leads.plan(desk)) == {booking: "confirming"}
    assert desk.goodwill(booking, "20.00").state == "in_veto_window"


@pytest.mark.slow
def test_a_refusal_frees_the_seats_keeps_the_rights_and_goes_to_staff(connected):
    desk, change = connected, chosen(connected)
    booking, old = change.booking, desk.flights_of(change.booking)
    with pytest.raises(Invalid, match="reason"):
        say(change, "refused", " ")
    say(change, "refused", "PNR <b>locked</b> by fraud")

    assert (desk.flights_of(booking), desk.seats_left(new_flight(change))) == (old, 9)
    assert entitlements.refund_due(fresh(booking)).amount == FARE
    shown = page(desk, booking)
    assert "did not confirm your new flights" in shown
    assert "Take a refund" in shown
    assert "fraud" not in shown
    assert last_handover(booking).reason == "change_failed"
    theirs = desk.browser(desk.reviewer).get(desk.conversation(booking).get_absolute_url())
    assert "PNR &lt;b&gt;locked&lt;/b&gt; by fraud" in theirs.text
    assert "fraud" not in str(list(Event.objects.values_list("data")))
    assert desk.refund(booking=booking).state == "in_veto_window"


@pytest.mark.slow
@pytest.mark.parametrize(("first", "then"), [("confirmed", "refused"), ("refused", "confirmed")])
def test_a_contradiction_changes_nothing_and_reaches_staff_once(connected, first, then):
    change = chosen(connected)
    say(change, first)
    flights = connected.flights_of(change.booking)

    assert say(change, then).state == say(change, then).state == first
    assert connected.flights_of(change.booking) == flights
    assert last_handover(change.booking).reason == "change_disputed"
    assert Event.objects.filter(kind="change.disputed").count() == 1
    with pytest.raises(IntegrityError, match="settled once"), transaction.atomic():
        Confirmation.objects.update(state=then)


def alerts():
    return [
        alert.text.rpartition(" was ")[2]
        for alert in Alert.objects.filter(topic="UNCONFIRMED").order_by("id")
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answers", "alerted", "reason"),
    [
        (["confirmed", "confirmed"], [], ""),
        (["refused", "refused"], ["refused."], "Reason 0"),
        (
            ["refused", "confirmed"],
            ["refused.", "refused, and is now said to be confirmed."],
            "Reason 0",
        ),
        (["confirmed", "refused"], ["confirmed, and is now said to be refused."], "Reason 1"),
    ],
)
def test_only_a_refusal_or_a_contradiction_raises_an_alert(connected, answers, alerted, reason):
    change = chosen(connected)
    for number, result in enumerate(answers):
        say(change, result, f"Reason {number}")
    assert (alerts(), fresh(change).reason) == (alerted, reason)


def test_an_answer_that_is_neither_settles_nothing(connected):
    with pytest.raises(Invalid, match="confirmed or refused"):
        say(change := chosen(connected), "withdrawn")
    assert fresh(change).is_waiting


@pytest.mark.slow
def test_a_change_is_overdue_once_and_only_when_its_own_time_is_up(connected):
    desk, late = connected, chosen(connected)
    desk.wait(minutes=4)
    recent = chosen(desk)
    desk.wait(minutes=2)
    for change in (late, recent):
        confirmations._follow_up(change)  # As a second worker would, from an older list.
    assert [fresh(change).is_overdue for change in (late, recent)] == [True, False]
    assert Event.objects.filter(kind="change.overdue").count() == 1


@pytest.mark.slow
def test_changes_with_no_news_do_not_hold_up_the_periodic_job(connected, monkeypatch):
    desk, _overdue = connected, chosen(connected)
    desk.wait(minutes=6)
    _in_time, cancelled = chosen(desk), chosen(desk)
    desk.change_flight(new_flight(cancelled), status="cancelled")
    monkeypatch.setattr(jobs, "BATCH", 1)
    confirmations.follow_up()
    assert fresh(cancelled).state == "withdrawn"


def test_the_end_of_the_wait_has_the_booking_looked_at_again(connected):
    change = chosen(connected)
    Recheck.objects.all().delete()
    say(change, "refused")
    assert Recheck.objects.get().booking == change.booking


def test_a_second_change_gives_back_the_seats_of_the_first(connected):
    desk, first = connected, chosen(connected)
    assert (fresh(first.offer).state, first.offer.holds.get().state) == ("confirming", "taken")
    say(first, "confirmed")
    say(second := chosen(desk, first.booking, desk.flight(hours=26)), "confirmed")
    assert [desk.seats_left(new_flight(change)) for change in (first, second)] == [9, 8]


@pytest.mark.slow
def test_going_back_to_an_earlier_flight_keeps_the_record_of_leaving_it(connected):
    desk, booking = connected, connected.booking()
    one, other = desk.flight(), desk.flight(hours=26)
    for flight in (one, other, one):
        say(chosen(desk, booking, flight), "confirmed")
    states = booking.segments.filter(flight=one).order_by("id").values_list("state", flat=True)
    assert list(states) == ["replaced", "active"]


def test_a_flight_that_the_airline_merely_adds_leaves_it_waiting(connected):
    desk, old = connected, connected.cancelled_flight()
    change = chosen(desk, desk.booking(old))
    desk.booking(old, desk.flight(hours=100, route="FLL-EWR"), locator=change.booking.locator)
    assert fresh(change).is_waiting


@pytest.mark.slow
@pytest.mark.parametrize("is_cancelled", [True, False])
def test_a_refusal_brings_back_a_dropped_flight_only_if_it_is_cancelled(connected, is_cancelled):
    desk, old = (
        connected,
        connected.flight(hours=19, status="delayed", estimated_departs=START + timedelta(hours=26)),
    )
    change = chosen(desk, desk.booking(old))
    if is_cancelled:
        desk.change_flight(old, status="cancelled")
    desk.booking(locator=change.booking.locator, segments=[])
    say(change, "refused")
    assert desk.flights_of(change.booking) == [old] * is_cancelled
    assert Event.objects.filter(kind="flights.kept").exists() == is_cancelled


@pytest.mark.slow
def test_silence_goes_to_staff_who_record_what_they_see(connected):
    desk, change = connected, chosen(connected)
    url, browser = reverse("rebooking:record_change", args=[change.pk]), desk.browser(desk.reviewer)
    with pytest.raises(Refusal, match="still has time"):
        confirmations.record(change, "confirmed", actor=desk.reviewer)
    desk.wait(minutes=5, seconds=1)
    desk.wait(minutes=5)

    assert last_handover(change.booking).reason == "change_unanswered"
    assert Alert.objects.filter(topic="UNCONFIRMED").count() == 1
    assert desk.seats_left(new_flight(change)) == 8
    with pytest.raises(NotAllowed):
        confirmations.record(change, "confirmed", actor=desk.admin)
    assert "Give the reason" in browser.post(url, {"result": "refused"}).text
    browser.post(url, {"result": "confirmed"})
    assert desk.flights_of(change.booking) == [new_flight(change)]
    assert fresh(change).recorded_by == desk.reviewer.staff
    assert Event.objects.get(kind="change.confirmed").actor == "reviewer"
    assert browser.post(url, {"result": "refused", "reason": "No."}).status_code == 409


@pytest.mark.slow
def test_a_late_answer_counts_and_takes_an_untouched_case_off_the_inbox(connected):
    desk, changes = connected, [chosen(connected), chosen(connected)]
    give_back(desk, changes[0].booking)
    desk.wait(minutes=6)
    for change in changes:
        say(change, "confirmed")
    states = [desk.conversation(change.booking).state for change in changes]
    assert states == ["with_passenger", "with_staff"]


@pytest.mark.slow
def test_an_alarm_outlasts_the_conversation_of_an_unanswered_change(
    connected, django_assert_num_queries
):
    desk, change, ours = (
        connected,
        chosen(connected),
        Alarm.objects.filter(key=confirmations.OVERDUE_ALARM),
    )
    with django_assert_num_queries(1):
        confirmations.update_overdue_alarm()
    desk.wait(minutes=6)
    give_back(desk, change.booking)
    periodic_jobs.run_every_ten_seconds()
    assert "not answered 1 change in time" in ours.get().text

    say(change, "confirmed")
    confirmations.update_overdue_alarm()
    assert not ours.exists()


@pytest.mark.slow
def test_a_case_stays_with_staff_until_its_last_change_is_answered(connected):
    desk, booking = connected, connected.booking()
    refund = desk.refund(booking=booking)
    desk.wait(minutes=10, seconds=1)
    again = desk.cancelled_flight(hours=200, route="JFK-LAX")
    desk.booking(again, locator=booking.locator)
    rebooking = chosen(desk, booking, desk.flight(hours=202, route="JFK-LAX"))
    give_back(desk, booking)
    desk.wait(minutes=6)

    states = []
    for change in (rebooking, refund.offer.confirmations.get()):
        say(change, "confirmed")
        states.append(desk.conversation(booking).state)
    assert states == ["with_staff", "with_passenger"]


@pytest.mark.slow
def test_the_airlines_own_update_confirms_withdraws_or_leaves_it_waiting(connected):
    desk, old, new = connected, connected.cancelled_flight(), connected.flight(seats=20)
    other, nothing = desk.flight(hours=30), Money(0)
    on = ReportedSegment
    updates = [
        ([on(new, nothing)], "confirmed", [new]),
        ([on(old, FARE, state="moved"), on(new, nothing)], "confirmed", [new]),
        ([on(old, FARE)], "confirming", [old]),
        ([], "confirming", []),
        ([on(other, FARE)], "withdrawn", [other]),
        ([on(old, FARE, state="moved"), on(other, nothing)], "withdrawn", [other]),
        ([on(old, FARE, state="refunded_elsewhere")], "withdrawn", []),
        ([on(old, FARE, flown=True)], "withdrawn", [old]),
    ]
    for segments, state, flights in updates:
        change = chosen(desk, desk.booking(old), new)
        booking = desk.booking(locator=change.booking.locator, segments=segments)
        assert (fresh(change).state, desk.flights_of(booking)) == (state, flights)
        assert (last_handover(booking).reason == "change_failed") == (state == "withdrawn")
        assert fresh(booking).is_confirming == (state == "confirming")
        if state != "withdrawn":
            say(change, "confirmed")
            assert [(segment.flight, segment.fare) for segment in booking.current_segments()] == [
                (new, FARE)
            ]
    assert desk.seats_left(new) == 16


@pytest.mark.slow
def test_a_change_that_the_airline_makes_in_two_steps_loses_nobody(connected):
    desk, old, other = connected, connected.cancelled_flight(), connected.flight(hours=30)
    dropped, swapped = (chosen(desk, desk.booking(old)) for _ in range(2))
    desk.booking(locator=dropped.booking.locator, segments=[])
    say(dropped, "refused")
    assert entitlements.refund_due(fresh(dropped.booking)).amount == FARE

    for flights in ([old, other], [other]):
        desk.booking(*flights, locator=swapped.booking.locator)
    assert (fresh(swapped).state, desk.flights_of(swapped.booking)) == ("withdrawn", [other])


def test_a_late_or_partial_update_confirms_nothing_and_books_nothing_twice(connected):
    desk, old = connected, connected.cancelled_flight()
    legs = [desk.flight(route="EWR-ATL"), desk.flight(route="ATL-FLL", hours=29)]
    booking = desk.booking(old, version=5)
    [offer] = itinerary_offers.offer_itineraries(
        booking, [[leg.pk for leg in legs]], actor=desk.reviewer
    )
    with transaction.atomic():
        showing.show(booking, [offer], actor=desk.reviewer)
    change = desk.accept(offer).confirmations.get()

    with pytest.raises(Stale):
        desk.booking(*legs, locator=booking.locator, version=4)
    desk.booking(legs[0], locator=booking.locator, version=6)
    assert fresh(change).is_waiting
    say(change, "confirmed")
    assert desk.flights_of(booking) == legs


@pytest.mark.slow
def test_a_new_flight_that_is_cancelled_meanwhile_loses_nobody(connected):
    desk, new = connected, connected.flight()
    desk.policy(go_live_date="2027-02-07")
    answered, silent = chosen(desk, flight=new), chosen(desk, flight=new)
    desk.change_flight(new, status="cancelled")
    say(answered, "confirmed")
    assert "has been cancelled or retimed" in notices(answered.booking)[-1]
    desk.settle()

    assert answered.booking.breakages.get(stands=True).flight == new
    assert (fresh(silent).state, fresh(silent).source) == ("withdrawn", "flight_cancelled")
    assert last_handover(silent.booking).reason == "change_failed"
    for change in (answered, silent):
        assert entitlements.refund_due(fresh(change.booking)).amount == FARE


@pytest.mark.slow
def test_the_laws_refund_waits_for_the_answer_and_follows_a_refusal(connected):
    desk, booking = connected, connected.booking()
    desk.policy(go_live_date="2027-02-07")
    desk.settle()
    change = chosen(desk, booking)
    desk.wait(days=6)
    assert not booking.refund_requests.exists()
    assert last_handover(booking).reason == "change_unanswered"
    say(change, "refused")
    desk.wait(hours=2)
    assert booking.refund_requests.get().offer.acceptance.how == "by_law"


@pytest.mark.slow
def test_the_assistant_says_confirming_and_the_gate_stops_booked(connected):
    desk, booking = connected, connected.booking()
    earlier, new = desk.flight(number=611), desk.flight(hours=26, number=905)
    say(chosen(desk, booking, earlier), "confirmed")  # Which must bear nothing out now.
    change = chosen(desk, booking, new)
    give_back(desk, booking)
    desk.write(booking, "Am I booked on the new flight? What is my status?")
    desk.settle()

    draft = Draft.objects.get()
    assert (draft.state, draft.text[:38]) == ("waiting", "We are still confirming JetBlue B6 905")
    assert facts.of_booking(fresh(booking))["change_being_confirmed"]["state"] == "confirming"

    def stopped(text):
        return bool(
            checks.check(desk.conversation(fresh(booking)), text, checks.Backing()).findings
        )

    booked = ["You are now booked on B6 905.", "You have been rebooked.", "You're all set."]
    booked += ["Your new flight is confirmed.", "Your booking is confirmed."]
    assert [text for text in booked if not stopped(text)] == []
    assert not stopped("You accepted B6 905, and your seats are held.")
    say(change, "confirmed")
    assert [text for text in booked if stopped(text)] == []
    assert fresh(draft).state == "superseded"


def test_connecting_acts_at_once_and_disconnecting_waits(desk):
    for setting, on in ((CONFIRM_CHANGES, "on"), (FEED_STALE_AFTER, "10m")):
        made = [
            policy_changes.propose(setting, text, seen=setting.stored(), actor=desk.admin).state
            for text in (on, "off")
        ]
        assert made == ["applied", "waiting"]
    assert 'value="10m"' in desk.browser(desk.admin).get("/controls/?topic=operations").text


@pytest.mark.slow
def test_a_drill_passes_with_the_system_connected_and_its_feed_stale(connected):
    connected.policy(feed_stale_after="1m")
    assert [claim for claim, probe in drills.SELF_TESTS.items() if not drills._passes(probe)] == []


def test_a_confirmed_change_that_is_disputed_is_listed(connected):
    change, browser = chosen(connected), connected.browser(connected.reviewer)
    say(change, "confirmed")
    assert change.get_absolute_url() not in browser.get("/changes/").text
    say(change, "refused")
    listed = browser.get("/changes/").text.partition("Latest disputed")[2]
    assert change.get_absolute_url() in listed


def test_an_offer_on_flights_that_are_confirming_is_withdrawn_with_the_whole_reason(connected):
    desk, booking = connected, connected.booking()
    chosen(desk, booking)
    with transaction.atomic():
        desk.take_over(booking)
        made = [
            money_offers.offer_goodwill(booking, Money.parse(amount), actor=desk.reviewer)
            for amount in ("10", "20")
        ]
        made[0].segments.set(booking.segments.all())
        assert showing.show(fresh(booking), made, actor=desk.reviewer) == made[1:]
    assert fresh(made[0]).withdrawn_because == STILL_CONFIRMING
