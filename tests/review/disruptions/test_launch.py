"""What a launch writes, and what it does when the world has moved on since the plan."""

from datetime import UTC, datetime, timedelta
from io import StringIO
from zoneinfo import ZoneInfo

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings.reports import ReportedPassenger, ReportedSegment
from rebooking.core import chain
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.entitlements.results import REFUND_RIGHT
from rebooking.models import Offer
from rebooking.offers import itinerary_offers, showing
from review import signals
from review.conversations import notices
from review.disruptions import reports
from review.disruptions.recoveries import OfferExpiry
from review.models import Conversation, Handover, Message
from tests.review.disruptions import leads
from tests.world import START, fresh


def columns(record):
    return {
        field.attname: getattr(record, field.attname)
        for field in record._meta.concrete_fields
        if field.name not in ("id", "booking", "offer", "conversation", "text", "about")
        and field not in (Message.kind.field, Message.translations.field)
    }


def everything_about(booking, since):
    offer = booking.offers.get()
    message = Message.objects.get(conversation__booking=booking)
    log = Event.objects.filter(booking_id=booking.pk, pk__gt=since).order_by("pk")
    rows = [offer, *offer.legs.all(), *offer.holds.order_by("pk"), *offer.tokens.all()]
    return {
        "rows": [columns(row) for row in (*rows, message, message.conversation)],
        "replaces": [segment.flight for segment in offer.segments.order_by("pk")],
        "shown with its notice": list(message.offers.all()) == [offer],
        "events": [(e.kind, e.actor, e.subject_type, e.data) for e in log],
    }


def test_launched_offers_are_just_like_those_made_one_at_a_time(desk):
    inbound, lost = desk.flight(hours=15, route="BOS-EWR", seats=0), desk.cancelled_flight()
    onward = desk.flight(hours=20, seats_business=4)
    trip = [ReportedSegment(flight, Money(300_00), cabin="business") for flight in (inbound, lost)]
    by_hand, launched = (desk.booking(segments=trip, party=2) for _ in range(2))
    desk.clock.move_to(START + timedelta(minutes=1), tick=False)
    since = Event.objects.latest("pk").pk
    with transaction.atomic():
        made = itinerary_offers.offer_itineraries(
            by_hand, [[inbound.pk, onward.pk]], actor=desk.lead
        )
        showing.show(by_hand, made, actor=desk.lead)
        notices.post(by_hand, "Here you are.").offers.add(*made)

    leads.launch(desk, offers_last=timedelta(minutes=30))

    assert everything_about(launched, since) == everything_about(by_hand, since)
    desk.wait(minutes=31)
    assert desk.seats_left(onward) == 9
    for booking in (by_hand, launched):
        desk.accept(showing.renew(booking.offers.get(), actor=PASSENGER))
        assert desk.flights_of(booking) == [inbound, onward]
    call_command("verify_audit", stdout=StringIO())
    assert chain.verify().head.position == Event.objects.count()


def test_the_notice_gives_the_right_to_a_refund_first_and_its_token_rebooks(desk):
    booking = desk.booking(party=2)
    first, second = desk.flight(hours=20, route="EWR-BOS"), desk.flight(hours=24, route="BOS-FLL")
    desk.write(booking, "Hello?")
    heard = []

    def listen(*, messages, **_):
        heard.extend(messages)

    signals.messages_added.connect(listen)
    leads.launch(desk)

    [notice] = heard
    assert (notice.role, notice.number) == ("notice", 2)
    assert notice.text.replace("\N{NO-BREAK SPACE}", " ") == (
        "We are sorry that your flight JetBlue B6 101 from Newark "
        f"(EWR) on Mon 8 Feb is cancelled. {REFUND_RIGHT}"
        "\n\nIf you still want to travel, we are holding 2 seats for you at no charge on "
        "JetBlue B6 102 and JetBlue B6 103, leaving Newark (EWR) on Mon 8 Feb, 8:00 am EST. "
        "Nothing changes unless you accept by Sun 7 Feb, 2:00 pm EST. "
        "If you let this offer expire, you lose none of your rights."
    )
    assert (desk.seats_left(first), desk.seats_left(second)) == (7, 7)
    desk.accept(notice.offers.get())
    assert desk.flights_of(booking) == [first, second]


def test_a_notice_promises_only_the_refund_that_is_owed(desk):
    lost, abroad = desk.cancelled_flight(), desk.cancelled_flight(route="NRT-SIN")
    owed = [desk.booking(lost), desk.booking(abroad)]
    not_owed = [
        desk.booking(lost, fare="0"),
        desk.booking(lost, paid_through_agency=True),
    ]
    disputed = desk.booking(lost, charged_back=True)
    assert leads.outcomes(leads.launch(desk))[disputed] == "charged_back"
    for booking in owed + not_owed:
        text = booking.conversation.messages.get().text
        assert entitlements.refund_right(booking) in text
        assert (REFUND_RIGHT in text) == (booking in owed)


def test_whoever_has_no_seat_is_told_so_once(desk):
    booking = desk.booking(party=3)
    leads.launch(desk)
    with pytest.raises(Refusal, match="nothing to launch"):
        leads.launch(desk)
    [notice] = booking.conversation.messages.all()
    assert REFUND_RIGHT in notice.text
    assert "not yet found 3 seats" in notice.text


def test_a_child_who_travels_alone_is_put_before_staff_first_and_once(desk, one_at_a_time):
    lost, _ = desk.cancelled_flight(), desk.flight()
    adult = desk.booking(lost)
    child = desk.booking(lost, passengers=[ReportedPassenger("Bo", "Okafor", unaccompanied=True)])
    recovery = leads.plan(desk)
    assert not Handover.objects.exists()
    samples = {sample.booking: sample.text for sample in reports.samples(recovery)}

    moves = leads.launch(desk, recovery).moves.values_list("booking", "state")

    assert list(moves) == [(child.pk, "with_staff"), (adult.pk, "offered")]
    assert not child.offers.exists()
    assert child.locator in desk.browser(desk.reviewer).get(reverse("review:inbox")).text
    with pytest.raises(Refusal, match="nothing to launch"):
        leads.launch(desk)
    assert Handover.objects.get(conversation__booking=child).reason == "special_care"
    [notice] = child.conversation.messages.all()
    assert notice.text == samples[child]
    assert notice.text.index(REFUND_RIGHT) < notice.text.index("member of staff")


def test_a_stale_plan_skips_what_no_longer_holds_and_says_why(desk):
    def stranded(city):
        lost = desk.cancelled_flight(route=f"EWR-{city}")
        return desk.booking(lost, party=2), desk.flight(route=f"EWR-{city}", seats=4)

    cities = ("BOS", "MCO", "TPA", "DEN", "SEA", "SFO", "AUS", "ATL", "MSY")
    bookings, flights = zip(*map(stranded, cities), strict=True)
    recovery = leads.plan(desk)
    desk.change_flight(flights[1], seats_free=1)
    desk.change_flight(flights[2], status="cancelled")
    desk.change_flight(flights[3], estimated_departs=flights[3].departs + timedelta(minutes=5))
    desk.accept(*desk.show(bookings[4], flights=[flights[4]]))
    desk.show(bookings[5], flights=[flights[5]])
    showing.decline(*desk.show(bookings[6], flights=[flights[6]]), actor=PASSENGER)
    desk.refund(booking=bookings[7])
    desk.booking(*desk.flights_of(bookings[8]), locator=bookings[8].locator, party=3)

    outcomes = leads.outcomes(leads.launch(desk, recovery))

    assert [outcomes[booking] for booking in bookings] == [
        *("offered", "filled_up", "flight_changed", "flight_changed", "trip_changed"),
        *("live_offer", "declined", "refund_waiting", "trip_changed"),
    ]
    assert Offer.objects.filter(made_by=desk.lead.staff).count() == 1


def test_a_move_that_the_rules_or_a_shorter_delay_have_overtaken_is_skipped(desk):
    desk.policy(partner_carriers="UA")
    on_a_partner, own = desk.booking(), desk.flight(route="EWR-BOS", seats=0)
    delayed = desk.booking(own)
    desk.change_flight(own, estimated_departs=own.departs + timedelta(hours=9))
    desk.flight(carrier="UA")
    desk.flight(hours=29, route="EWR-BOS")
    recovery = leads.plan(desk)
    desk.policy(partner_carriers="")
    desk.change_flight(own, estimated_departs=own.departs + timedelta(hours=4))
    outcomes = leads.outcomes(leads.launch(desk, recovery))
    assert outcomes == {on_a_partner: "trip_changed", delayed: "own_flights"}


def test_when_seats_are_cut_after_the_plan_legal_priority_keeps_its_own(desk):
    lost, flight = desk.cancelled_flight(), desk.flight(seats=2)
    other = desk.booking(lost)
    blind = desk.booking(lost, passengers=[ReportedPassenger("Bo", "Okafor", assistance="BLND")])
    recovery = leads.plan(desk)
    desk.change_flight(flight, seats_free=1)
    assert leads.outcomes(leads.launch(desk, recovery)) == {blind: "offered", other: "filled_up"}


def test_lapsed_and_declined_seats_go_into_the_next_plan(desk):
    lost, flight = desk.cancelled_flight(), desk.flight(seats=5)
    declines, lapses = desk.booking(lost, party=3), desk.booking(lost, party=2)
    leads.launch(desk)
    lapsed, newcomer = lapses.offers.get(), desk.booking(lost, party=3)
    showing.decline(declines.offers.get(), actor=PASSENGER)
    desk.wait(hours=2, seconds=1)

    outcomes = leads.outcomes(leads.launch(desk))

    assert outcomes == {lapses: "offered", newcomer: "offered", declines: "no_seats"}
    assert (fresh(lapsed).state, desk.seats_left(flight)) == ("withdrawn", 0)


def test_only_flights_on_offer_can_be_declined(desk):
    flights, refund = desk.show(desk.booking(), flights=[desk.flight()], refund=True)
    with pytest.raises(Refusal, match="Only flights"):
        showing.decline(refund, actor=PASSENGER)
    desk.accept(flights)
    with pytest.raises(Stale, match="already been accepted"):
        showing.decline(flights, actor=PASSENGER)


def test_a_batch_takes_the_same_queries_however_many_it_has(desk):
    counts = []
    for bookings, city in ((2, "BOS"), (6, "FLL")):
        lost = desk.cancelled_flight(route=f"EWR-{city}")
        for hours in range(bookings):
            desk.booking(lost)
            desk.flight(hours=20 + hours, route=f"EWR-{city}", seats=1)
        recovery = leads.start(desk)
        with CaptureQueriesContext(connection) as queries:
            leads.work(recovery)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_an_offer_never_outlasts_check_in(desk):
    booking, flight = desk.booking(), desk.flight(hours=20)
    desk.clock.shift(timedelta(hours=11))  # 11 pm
    leads.launch(desk)
    assert booking.offers.get().expires_at == flight.departs - timedelta(minutes=45)
    assert "accept by Mon 8 Feb, 7:15" in booking.conversation.messages.get().text


def test_by_default_a_night_launch_lasts_until_ten_where_the_passenger_is(desk):
    def ends(at, zone="America/New_York", chosen=None):
        desk.clock.move_to(datetime.fromisoformat(f"2027-03-{at}-05:00").astimezone(UTC))
        assert timezone.now().minute == 0
        ends = OfferExpiry.current(chosen).ends(ZoneInfo(zone))
        return f"{ends.astimezone(ZoneInfo(zone)):%d %H:%M}"

    assert ends("01 21:00") == ends("02 03:00") == "02 10:00"
    assert ends("01 21:00", "America/Los_Angeles") == "01 20:00"
    assert ends("02 09:00") == "02 11:00"
    assert ends("13 23:00") == "14 10:00"  # The clocks go forward that night.
    assert ends("01 23:00", chosen=timedelta(minutes=30)) == "01 23:30"


def test_a_launch_reopens_a_closed_conversation(desk):
    booking = desk.booking(desk.cancelled_flight())
    desk.flight(hours=20)
    conversation = Conversation.objects.create(booking=booking, state="closed")
    leads.launch(desk)
    assert fresh(conversation).state == "with_passenger"
    assert conversation.messages.get().offers.get().state == "shown"
