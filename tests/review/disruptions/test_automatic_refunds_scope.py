"""Which flights an automatic refund gives up, and what makes one due after a delay."""

import pytest

from approvals.accounting import audit
from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.core.errors import Refusal
from rebooking.core.money import Money
from rebooking.offers import money_offers
from review.models import Handover, Message
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import compensation, delay, on, report, rights, shown
from tests.rebooking.imports import files
from tests.world import fresh

pytestmark = pytest.mark.usefixtures("pages_are_open")


def raised():
    return list(RefundRequest.objects.filter(offer__acceptance__channel="law"))


def post(desk, booking, flight, **facts):
    """The airline's report, through the API."""
    body = {
        "locator": booking.locator,
        "email": booking.email,
        "currency": "USD",
        "passengers": [{"first_name": "Ada", "last_name": "Okafor"}],
        "segments": [{"flight": flight.pk, "fare": "212.50", **facts}],
    }
    return desk.api().post("/api/v1/bookings/", body, content_type="application/json")


def after_a_late_flight(desk, minutes=360, **flight):
    """A passenger who was told of the delay and said nothing, an hour after it left."""
    booking = desk.booking(late := desk.flight(**flight))
    delay(desk, late, minutes, cause="carrier")
    desk.settle()
    desk.wait(hours=25, minutes=minutes)
    return booking, late


class TestAReturnTrip:
    @pytest.fixture
    def trip(self, live):
        back = live.flight(route="FLL-EWR", hours=12 * 24)
        booking = live.booking(live.cancelled_flight(), back, fare="150")
        live.settle()
        live.wait(days=2)
        live.wait(minutes=11)
        return booking, back

    def test_silence_gives_up_only_the_cancelled_journey(self, live, trip):
        booking, back = trip
        assert [(refund.state, refund.amount) for refund in raised()] == [("paid", Money(150_00))]
        assert Message.objects.filter(text__contains="Your other flights stay booked").exists()
        live.wait(days=20)
        assert (len(raised()), live.flights_of(booking)) == (1, [back])
        assert list(audit.problems()) == []

    @pytest.mark.slow
    def test_the_return_can_still_be_refunded_for_the_asking(self, live, trip):
        refund = live.refund(booking=trip[0])
        live.wait(minutes=11)
        assert (fresh(refund).reasons, refund.amount) == ([], Money(150_00))
        assert fresh(refund).state == "paid"
        assert rights(trip[0]).refund is None

    @pytest.mark.slow
    @pytest.mark.parametrize(("no_show", "reasons"), [(True, []), (None, ["may_have_flown"])])
    def test_and_once_it_has_left(self, live, trip, no_show, reasons):
        booking, back = trip
        live.clock.move_to(back.arrives)
        report(live, booking, on(back, "150", no_show=no_show))
        refund = live.refund(booking=booking)
        assert (refund.amount, refund.reasons) == (Money(150_00), reasons)

    @pytest.mark.slow
    def test_but_not_if_they_flew_it(self, live, trip):
        booking, back = trip
        live.clock.move_to(back.arrives)
        report(live, booking, on(back, "150", flown=True))
        assert rights(booking).refund is None

    @pytest.mark.slow
    def test_a_return_that_is_only_late_stays_booked_too(self, live):
        back = live.flight(route="FLL-EWR", hours=12 * 24)
        booking = live.booking(live.cancelled_flight(), back, fare="150")
        delay(live, back, 400)
        live.settle()
        live.wait(days=6)
        live.wait(minutes=11)
        assert live.flights_of(booking) == [back]

    @pytest.mark.slow
    def test_a_return_that_is_cancelled_later_gets_its_own_time_to_choose(self, live):
        back = live.flight(route="FLL-EWR", hours=12 * 24)
        live.booking(live.cancelled_flight(), back, fare="150")
        live.settle()
        live.wait(hours=42)
        live.change_flight(back, status="cancelled")
        live.settle()
        live.wait(hours=23)
        assert raised() == []
        live.wait(hours=2)
        assert [refund.amount for refund in raised()] == [Money(300_00)]

    @pytest.mark.slow
    def test_dropping_the_refunded_outbound_does_not_make_it_unpayable(self, live):
        back = live.flight(route="FLL-EWR", hours=12 * 24)
        booking = live.booking(live.cancelled_flight(), back, fare="500")
        live.settle()
        live.wait(days=2)
        report(live, booking, on(back, "500"))
        finance.approve(fresh(raised()[0]), live.approver)
        live.settle()
        assert raised()[0].state == "paid"


def test_a_new_flight_listed_beside_the_cancelled_one_leaves_it_to_staff(live):
    live.booking(live.cancelled_flight(), live.flight(hours=60))
    live.settle()
    live.wait(days=2)
    assert raised() == []
    assert "may have taken its place" in Handover.objects.get(reason="rights").note


class TestACancelledSecondLeg:
    @pytest.fixture
    def legs(self, live):
        return live.flight(route="EWR-ORD"), live.cancelled_flight(route="ORD-DEN", hours=28)

    @pytest.mark.slow
    def test_it_is_refunded_once_the_first_has_left_and_that_one_on_request(self, live, legs):
        booking = live.booking(*legs, fare="100")
        live.settle()
        live.wait(days=3)
        assert [refund.amount for refund in raised()] == [Money(100_00)]
        refund = live.refund(booking=booking)
        assert (refund.amount, refund.reasons) == (Money(100_00), ["may_have_flown"])

    def test_a_first_leg_that_they_flew_leaves_the_return_refundable(self, live, legs):
        back = live.flight(route="DEN-EWR", hours=12 * 24)
        booking = live.booking(*legs, back, fare="100")
        live.settle()
        live.wait(days=3)
        report(live, booking, on(legs[0], "100", flown=True), on(legs[1], "100"), on(back, "100"))
        assert [segment.flight for segment in rights(booking).refund.segments] == [back]

    @pytest.mark.slow
    def test_a_later_refund_still_waits_for_its_own_first_leg(self, live, legs):
        home = [live.flight(route="DEN-ORD", hours=300), live.flight(route="ORD-EWR", hours=305)]
        live.booking(*legs, *home, fare="100")
        live.settle()
        live.wait(days=3)
        live.change_flight(home[1], status="cancelled")
        live.settle()
        live.wait(days=6)
        assert len(raised()) == 1


class TestACancelledFlightThatAReportLeavesOut:
    def drop(self, live, is_told=True, **flight):
        booking = live.booking(live.cancelled_flight(**flight))
        if is_told:
            live.settle()
        live.booking(locator=booking.locator, segments=[])
        live.settle()
        return booking

    @pytest.mark.slow
    @pytest.mark.parametrize("is_told", [True, False])
    def test_staff_get_it_once_when_the_refund_falls_due(self, live, is_told):
        self.drop(live, is_told)
        assert not Handover.objects.exists()
        live.wait(days=2)
        assert "left their disrupted flight out" in Handover.objects.get(reason="rights").note
        live.wait(days=6)
        assert (raised(), Handover.objects.count()) == ([], 1)

    def test_not_once_the_airline_has_booked_another(self, live):
        report(live, self.drop(live), on(live.flight(hours=90)))
        live.settle()
        live.wait(days=2)
        assert not Handover.objects.exists()

    def test_nor_where_no_refund_is_automatic(self, live):
        self.drop(live, route="AMS-BCN")
        live.wait(days=6)
        assert not Handover.objects.exists()


def test_staff_hear_once_when_a_silent_feed_puts_the_deadline_at_risk(live):
    live.policy(feed_stale_after="6h")
    live.booking()
    live.settle()
    live.wait(days=4)
    assert not Handover.objects.filter(reason="rights").exists()
    live.wait(days=1, minutes=1)
    live.wait(days=1)
    assert "reservation system is silent" in Handover.objects.get(reason="rights").note
    assert raised() == []


def test_compensation_for_a_delay_needs_no_report_that_they_flew(desk):
    booking = desk.booking(late := desk.flight(route="AMS-BCN", hours=-12), currency="EUR")
    finance.enter_rate("EUR", "1.08", desk.approver)
    delay(desk, late, 240, cause="carrier")
    request = desk.accept(*shown(money_offers.offer_compensation, booking)).refund_request
    desk.wait(minutes=11)
    assert fresh(request).state == "paid"


def test_a_refund_after_denied_boarding_needs_nobody_once_the_flight_has_left(desk):
    full = desk.flight(hours=1)
    booking = desk.booking(full, segments=[on(full, "100", denied_boarding=True)])
    desk.wait(hours=2)
    assert desk.refund(booking=booking).reasons == []


class TestFlownFalse:
    def raise_it(self, live, **flight):
        booking, late = after_a_late_flight(live, **flight)
        post(live, booking, late, flown=False)
        live.settle()
        live.wait(days=2)
        live.wait(minutes=11)
        return booking, late

    @pytest.mark.slow
    def test_it_raises_the_refund_for_finance_to_decide(self, live):
        self.raise_it(live)
        [refund] = raised()
        assert (refund.state, refund.reasons) == ("awaiting_approval", ["may_have_flown"])
        assert Message.objects.filter(text__contains="If you did fly, press Withdraw").exists()
        finance.approve(refund, live.approver)
        live.settle()
        assert (fresh(refund).state, refund.amount) == ("paid", Money(212_50))
        assert list(audit.problems()) == []

    @pytest.mark.slow
    def test_a_later_report_that_they_flew_stops_it(self, live):
        booking, late = self.raise_it(live)
        post(live, booking, late, flown=True)
        with pytest.raises(Refusal, match="was flown"):
            finance.approve(raised()[0], live.approver)

    @pytest.mark.slow
    def test_it_takes_no_compensation_away(self, live):
        booking, _ = self.raise_it(live, route="AMS-JFK")
        assert (len(raised()), compensation(booking)) == (1, ["€600.00"])

    @pytest.mark.slow
    def test_the_return_is_refundable_only_once_finance_has_approved(self, live):
        late, back = live.flight(), live.flight(route="FLL-EWR", hours=12 * 24)
        booking = live.booking(late, back)
        delay(live, late, 360)
        live.wait(hours=34)
        report(live, booking, on(late, flown=False), on(back, flown=False))
        live.settle()
        live.wait(days=3)
        assert rights(booking).refund is None
        finance.approve(raised()[0], live.approver)
        live.settle()
        assert [segment.flight for segment in rights(booking).refund.segments] == [back]

    def test_it_costs_nobody_an_onward_seat(self, live):
        late, onward = live.flight(route="EWR-ORD"), live.flight(route="ORD-DEN", hours=45)
        booking = live.booking(late, onward)
        delay(live, late, 360)
        delay(live, onward, 2000)
        live.wait(hours=31)
        report(live, booking, on(late, flown=False), on(onward, flown=False))
        live.settle()
        live.wait(hours=30)
        assert (raised(), Handover.objects.count()) == ([], 0)

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("flight", "facts"),
        [({}, {"no_show": False}), ({"minutes": 179}, {}), ({"route": "AMS-BCN"}, {})],
    )
    def test_it_claims_nothing_if_denied_or_no_refund_is_automatic(self, live, flight, facts):
        booking, late = after_a_late_flight(live, **flight)
        assert post(live, booking, late, flown=False, **facts).status_code == 200
        live.settle()
        live.wait(days=9)
        assert (raised(), rights(booking).refund) == ([], None)

    @pytest.mark.slow
    @pytest.mark.parametrize("hours", [1, 29])
    def test_nor_before_the_flight_really_left(self, live, hours):
        booking = live.booking(late := live.flight())
        delay(live, late, 200)
        live.wait(hours=hours)
        post(live, booking, late, flown=False)
        delay(live, late, 900)
        live.settle()
        live.wait(days=9)
        assert (raised(), rights(booking).refund) == ([], None)

    @pytest.mark.slow
    @pytest.mark.parametrize(("minutes", "changes"), [(30, 0), (360, 1)])
    def test_repeating_it_is_no_change_to_the_booking(self, live, minutes, changes):
        booking, late = after_a_late_flight(live, minutes)
        for _ in range(2):
            post(live, booking, late, flown=False)
            live.wait(minutes=1)
        assert fresh(booking).revision == booking.revision + changes


class TestWithNoWordFromTheAirline:
    def ask(self, live, booking):
        path = f"/api/v1/conversations/{live.conversation(booking).pk}/refund/"
        return live.api().post(path, {}, content_type="application/json")

    @pytest.mark.slow
    def test_whoever_asks_goes_to_staff_who_can_grant_it(self, live):
        booking, _ = after_a_late_flight(live)
        assert rights(booking).questions == []
        self.ask(live, booking)
        assert "only if they did not fly" in Handover.objects.get(reason="rights").note
        [question] = rights(booking).if_unflown
        entitlements.settle(booking, question.key, Money(212_50), note="x", actor=live.reviewer)
        refund = live.refund(booking=booking)
        assert (refund.amount, refund.reasons) == (Money(212_50), ["may_have_flown"])

    @pytest.mark.slow
    @pytest.mark.parametrize(("minutes", "flown"), [(179, None), (360, True)])
    def test_not_if_nothing_could_be_owed(self, live, minutes, flown):
        booking, late = after_a_late_flight(live, minutes)
        post(live, booking, late, flown=flown)
        assert self.ask(live, booking).status_code == 409


class TestANoShowOnAConnection:
    def miss(self, live, routes, first, second):
        legs = live.flight(route=routes[0]), live.flight(route=routes[1], hours=28)
        booking = live.booking(*legs, fare="100")
        delay(live, legs[0], 360, cause="carrier")
        live.settle()
        live.wait(hours=34)
        report(live, booking, on(legs[0], "100", **first), on(legs[1], "100", **second))
        live.settle()
        return booking

    @pytest.mark.slow
    def test_the_whole_journey_is_refunded_with_nobody_asked(self, live):
        self.miss(live, ("EWR-ORD", "ORD-DEN"), {"no_show": True}, {})
        live.wait(days=2)
        live.wait(minutes=11)
        assert [(refund.state, refund.amount) for refund in raised()] == [("paid", Money(200_00))]
        assert not Handover.objects.exists()

    def test_care_ends(self, live):
        booking = self.miss(live, ("AMS-CDG", "CDG-BCN"), {"no_show": True}, {})
        assert rights(booking).care == []

    @pytest.mark.slow
    def test_but_not_for_someone_stranded_by_the_missed_connection(self, live):
        booking = self.miss(live, ("AMS-CDG", "CDG-BCN"), {"flown": True}, {"no_show": True})
        assert [debt.head for debt in rights(booking).care] == ["meal", "hotel"]

    @pytest.mark.slow
    def test_nor_on_the_strength_of_flown_false(self, live):
        booking = self.miss(live, ("AMS-JFK", "JFK-LAX"), {"flown": False}, {"flown": False})
        live.wait(days=2)
        assert [(refund.state, refund.amount) for refund in raised()] == [
            ("awaiting_approval", Money(200_00))
        ]
        assert rights(booking).care


class TestANoShow:
    @pytest.mark.slow
    def test_a_late_flight_that_left_without_them_is_refunded(self, live):
        booking, late = after_a_late_flight(live)
        answer = post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=1)
        live.wait(minutes=11)
        assert [(refund.state, refund.amount) for refund in raised()] == [("paid", Money(212_50))]
        assert answer.json()["segments"][0]["no_show"]
        assert f"{raised()[0].due_at.astimezone(booking.zone):%d %b}" == "18 Feb"
        assert Message.objects.filter(text__contains="you did not take it").exists()
        assert list(audit.problems()) == []

    @pytest.mark.slow
    def test_also_when_the_desk_first_hears_of_it_afterwards(self, live):
        booking = live.booking(late := live.flight(hours=1))
        live.clock.move_to(late.arrives.replace(day=9))
        delay(live, late, 360)
        post(live, booking, late, no_show=True)
        live.settle()
        assert raised() == []
        live.wait(days=4)
        assert len(raised()) == 1

    @pytest.mark.slow
    def test_also_after_a_move(self, live):
        booking = live.booking(old := live.flight())
        report(live, booking, on(old, state="moved"), on(new := live.flight(hours=30)))
        live.settle()
        live.wait(hours=31)
        post(live, booking, new, no_show=True)
        live.settle()
        live.wait(days=1)
        assert len(raised()) == 1

    @pytest.mark.slow
    def test_also_when_they_had_asked_and_then_meant_to_fly_after_all(self, live):
        booking = live.booking(late := live.flight())
        delay(live, late, 360)
        finance.withdraw(live.refund(booking=booking))
        live.wait(hours=31)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=1)
        finance.withdraw(raised()[0])
        post(live, booking, late, no_show=True, cabin="first")
        live.settle()
        live.wait(days=3)
        assert (len(raised()), Handover.objects.filter(reason="rights").count()) == (1, 0)

    @pytest.mark.slow
    @pytest.mark.parametrize(("cells", "refunds"), [("no,yes", 1), ("no,", 1), ("no,no", 0)])
    def test_a_file_reports_it_in_a_column_of_its_own(self, live, cells, refunds):
        booking, late = after_a_late_flight(live)
        header = files.BOOKINGS.partition("\n")[0] + ",flown,no_show"
        row = f"{booking.locator},Ada,Okafor,{booking.email},B6,{late.number},EWR,{late.date}"
        files.counts(files.load("bookings", f"{header}\n{row},212.50,USD,{cells}\n"))
        assert files.counts(files.load("bookings", files.exported("bookings"))) == (0, 0, 1)
        live.settle()
        live.wait(days=2)
        assert len(raised()) == refunds

    def test_they_are_not_told_that_it_has_yet_to_leave(self, live):
        booking, late = after_a_late_flight(live)
        post(live, booking, late, no_show=True)
        live.settle()
        assert "was delayed, and left on" in Message.objects.latest("pk").text

    @pytest.mark.slow
    @pytest.mark.parametrize(("minutes", "route"), [(179, "EWR-FLL"), (359, "JFK-NRT")])
    def test_nothing_is_owed_for_a_flight_that_was_not_late_enough(self, live, minutes, route):
        booking, late = after_a_late_flight(live, minutes, route=route)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=9)
        assert (raised(), rights(booking).refund) == ([], None)

    @pytest.mark.slow
    def test_it_counts_only_once_the_flight_has_left(self, live):
        booking = live.booking(late := live.flight(hours=9 * 24))
        delay(live, late, 360)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=9)
        assert raised() == []
        live.wait(days=2)
        assert len(raised()) == 1

    @pytest.mark.slow
    def test_a_later_report_that_they_flew_stops_the_payment(self, live):
        booking, late = after_a_late_flight(live)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=1)
        post(live, booking, late, flown=True)
        live.wait(minutes=11)
        assert raised()[0].state == "awaiting_approval"
        assert not booking.segments.get().no_show

    def test_both_at_once_is_refused(self, live):
        booking, late = after_a_late_flight(live)
        answer = post(live, booking, late, flown=True, no_show=True)
        assert (answer.status_code, "both flown and a no-show" in answer.text) == (400, True)

    def test_in_europe_it_earns_a_refund_for_the_asking_and_no_compensation(self, live):
        booking, late = after_a_late_flight(live, route="AMS-BCN")
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=9)
        assert (raised(), compensation(booking)) == ([], [])
        assert rights(booking).refund.amount == Money(212_50)
