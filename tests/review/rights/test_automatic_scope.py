"""Which flights an automatic refund gives up, and what makes one due after a delay."""

import pytest

from approvals.books import audit
from approvals.models import RefundRequest
from rebooking import money_offers
from rebooking.core.money import Money
from review.models import Handover, Message
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import compensation, delay, on, report, rights, shown
from tests.rebooking.imports import files
from tests.world import fresh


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
        assert [(each.state, each.amount) for each in raised()] == [("paid", Money(150_00))]
        assert Message.objects.filter(text__contains="Your other flights stay booked").exists()
        live.wait(days=20)
        assert (len(raised()), live.flights_of(booking)) == (1, [back])
        assert list(audit.problems()) == []

    def test_the_return_can_still_be_refunded_for_the_asking(self, live, trip):
        refund = live.refund(booking=trip[0])
        live.wait(minutes=11)
        assert (fresh(refund).reasons, refund.amount) == ([], Money(150_00))
        assert fresh(refund).state == "paid"
        assert rights(trip[0]).refund is None

    @pytest.mark.parametrize("no_show", [True, False])
    def test_once_it_has_left_only_if_they_were_not_on_it(self, live, trip, no_show):
        booking, back = trip
        live.clock.move_to(back.arrives)
        report(live, booking, on(back, "150", no_show=no_show))
        assert bool(rights(booking).refund) == no_show

    def test_a_return_that_is_only_late_stays_booked_too(self, live):
        back = live.flight(route="FLL-EWR", hours=12 * 24)
        booking = live.booking(live.cancelled_flight(), back, fare="150")
        delay(live, back, 400)
        live.settle()
        live.wait(days=6)
        live.wait(minutes=11)
        assert live.flights_of(booking) == [back]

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
        assert [each.amount for each in raised()] == [Money(300_00)]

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


def test_a_cancelled_second_leg_is_refunded_once_the_first_has_left(live):
    first, second = live.flight(route="EWR-ORD"), live.cancelled_flight(route="ORD-DEN", hours=28)
    live.booking(first, second, fare="100")
    live.settle()
    live.wait(days=3)
    assert [each.amount for each in raised()] == [Money(100_00)]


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


@pytest.mark.parametrize("flown", [True, False])
def test_compensation_for_a_delay_leaves_by_itself_only_for_those_reported_flown(desk, flown):
    booking = desk.booking(late := desk.flight(route="YYZ-YVR", hours=-12), flown=flown)
    delay(desk, late, 400, cause="carrier")
    request = desk.accept(*shown(money_offers.offer_compensation, booking)).refund_request
    assert ("may_not_have_flown" in request.reasons) != flown


class TestANoShow:
    def test_a_late_flight_that_left_without_them_is_refunded(self, live):
        booking, late = after_a_late_flight(live)
        answer = post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=1)
        live.wait(minutes=11)
        assert [(each.state, each.amount) for each in raised()] == [("paid", Money(212_50))]
        assert answer.json()["segments"][0]["no_show"]
        assert f"{raised()[0].due_at.astimezone(booking.zone):%d %b}" == "18 Feb"
        assert Message.objects.filter(text__contains="you did not take it").exists()
        assert list(audit.problems()) == []

    def test_also_when_the_desk_first_hears_of_it_afterwards(self, live):
        booking = live.booking(late := live.flight(hours=1))
        live.clock.move_to(late.arrives.replace(day=9))
        delay(live, late, 360)
        post(live, booking, late, no_show=True)
        live.settle()
        assert raised() == []
        live.wait(days=4)
        assert len(raised()) == 1

    def test_also_after_a_move(self, live):
        booking = live.booking(old := live.flight())
        report(live, booking, on(old, state="moved"), on(new := live.flight(hours=30)))
        live.settle()
        live.wait(hours=31)
        post(live, booking, new, no_show=True)
        live.settle()
        live.wait(days=1)
        assert len(raised()) == 1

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

    @pytest.mark.parametrize(("cells", "refunds"), [("no,yes", 1), ("no,", 0), ("no,no", 0)])
    def test_a_file_reports_it_in_a_column_of_its_own(self, live, cells, refunds):
        booking, late = after_a_late_flight(live)
        header = files.BOOKINGS.partition("\n")[0] + ",flown,no_show"
        row = f"{booking.locator},Ada,Okafor,{booking.email},B6,{late.number},EWR,{late.date}"
        files.counts(files.load("bookings", f"{header}\n{row},212.50,USD,{cells}\n"))
        assert files.counts(files.load("bookings", files.exported("bookings"))) == (0, 0, 1)
        live.settle()
        live.wait(days=2)
        assert len(raised()) == refunds

    def test_flown_false_is_no_such_report(self, live):
        booking, late = after_a_late_flight(live)
        assert post(live, booking, late, flown=False, cabin="first").status_code == 200
        live.settle()
        live.wait(days=9)
        assert (raised(), rights(booking).refund) == ([], None)

    @pytest.mark.parametrize(("minutes", "route"), [(179, "EWR-FLL"), (359, "JFK-NRT")])
    def test_nor_is_missing_a_flight_that_was_not_late_enough(self, live, minutes, route):
        booking, late = after_a_late_flight(live, minutes, route=route)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=9)
        assert (raised(), rights(booking).refund) == ([], None)

    def test_it_counts_only_once_the_flight_has_left(self, live):
        booking = live.booking(late := live.flight(hours=9 * 24))
        delay(live, late, 360)
        post(live, booking, late, no_show=True)
        live.settle()
        live.wait(days=9)
        assert raised() == []
        live.wait(days=2)
        assert len(raised()) == 1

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
