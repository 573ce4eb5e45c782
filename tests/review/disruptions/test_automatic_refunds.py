"""The refund that is raised for a passenger who never writes."""

from datetime import timedelta

import pytest

from approvals.accounting import audit
from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.core import triggers
from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal
from rebooking.core.models import Alert, Event
from rebooking.door import acceptance
from rebooking.models import Acceptance, Offer
from rebooking.models.rights import Breakage
from rebooking.offers import lifecycle, money_offers, showing
from review.disruptions import automatic_refunds, wording
from review.models import Conversation, Handover, Message
from review.portal import notifications
from tests.approvals import finance
from tests.rebooking.entitlements.helpers import delay, in_europe, shown
from tests.review.portal.mailed import body_of
from tests.world import START, fresh

pytestmark = pytest.mark.usefixtures("pages_are_open")


def told(desk, *flights, **booking):
    booking = desk.booking(*flights, **booking)
    desk.settle()
    return booking


def raised():
    return list(RefundRequest.objects.filter(offer__acceptance__channel="law"))


@pytest.mark.slow
def test_it_comes_a_day_after_the_flight_and_is_paid_through_the_line(live):
    small, large = told(live), told(live, fare="400.01")
    live.wait(hours=42, minutes=59)
    assert raised() == []
    live.wait(minutes=2)
    assert [refund.state for refund in raised()] == ["in_veto_window", "awaiting_approval"]
    last = Message.objects.filter(conversation__booking=small).last()
    assert "as US law requires" in last.text
    assert last.offers.get() == raised()[0].offer
    live.wait(minutes=11)
    assert [refund.state for refund in raised()] == ["paid", "awaiting_approval"]
    page = live.browser(live.approver).get(large.refund_requests.get().get_absolute_url())
    assert "The passenger stayed silent after a notice" in page.text
    assert list(audit.problems()) == []


def test_a_distant_flight_is_refunded_in_time_for_a_deadline_that_runs_from_its_cancellation(live):
    told(live, live.cancelled_flight(hours=30 * 24))
    live.wait(days=4, hours=23)
    assert raised() == []
    live.wait(hours=2)
    assert f"{raised()[0].due_at.astimezone(raised()[0].booking.zone):%d %b}" == "17 Feb"


def test_with_no_channel_set_up_it_waits_until_they_are_reached_or_the_deadline_nears(live):
    live.pages_are_open = False
    unreached, looks = told(live), told(live)
    live.wait(hours=50)
    assert raised() == []
    page = looks.conversation.pk
    notifications.mark_seen(page, up_to=notifications.latest_unseen(page))
    live.wait(hours=25)
    assert [refund.booking for refund in raised()] == [looks]
    live.wait(hours=46)
    assert {refund.booking for refund in raised()} == {looks, unreached}
    assert Event.objects.get(kind="trip.refunded_unreached").booking_id == unreached.pk


def test_a_late_notice_still_leaves_time_to_choose(live):
    live.booking()
    live.clock.shift(timedelta(days=6))
    live.settle()
    live.wait(hours=23)
    assert raised() == []
    live.wait(hours=2)
    assert len(raised()) == 1


def test_an_expired_offer_forfeits_nothing_and_its_flight_is_waited_for(live):
    booking = told(live)
    live.show(booking, flights=[live.flight(hours=60)], refund=True)
    live.wait(hours=59)
    assert raised() == []
    live.wait(hours=2)
    [refund] = raised()
    assert f"{refund.due_at.astimezone(booking.zone):%d %b}" == "22 Feb"


@pytest.mark.slow
def test_it_waits_while_they_hold_an_offer_or_await_an_answer(live):
    holding, waiting = told(live), told(live)
    live.wait(hours=42, minutes=50)
    live.show(holding, goodwill="10")
    Conversation.objects.filter(booking=waiting).update(state="with_staff", waiting_since=START)
    live.wait(minutes=20)
    assert (raised(), Handover.objects.filter(reason="rights").count()) == ([], 0)
    live.wait(minutes=20)
    assert [refund.booking for refund in raised()] == [holding]
    live.wait(days=4)
    assert len(raised()) == 2


def test_an_intact_outbound_flight_is_not_taken_away(live):
    out = live.flight(hours=10 * 24)
    told(live, out, live.cancelled_flight(route="FLL-EWR", hours=20 * 24), fare="100")
    live.wait(days=4)
    assert (raised(), Handover.objects.count()) == ([], 0)
    live.wait(days=1, minutes=1)  # Waiting will miss the deadline, so staff must know.
    assert "before its legal deadline" in Handover.objects.get().note
    live.wait(days=4)
    assert (raised(), Handover.objects.count()) == ([], 1)
    live.wait(days=3)
    assert [refund.amount_minor for refund in raised()] == [100_00]


@pytest.mark.slow
def test_a_request_that_was_withdrawn_before_the_cancellation_does_not_stop_it(live):
    flight = live.flight()
    booking = live.booking(flight)
    delay(live, flight, 200)
    finance.withdraw(live.refund(booking=booking))
    live.wait(hours=1)
    live.change_flight(flight, status="cancelled")
    live.settle()
    live.wait(days=3)
    assert len(raised()) == 1


@pytest.mark.slow
def test_a_flight_that_was_declined_does_not_put_off_the_deadline(live):
    declined, silent = told(live), told(live)
    showing.decline(*live.show(declined, flights=[live.flight(hours=9 * 24)]), actor=PASSENGER)
    live.wait(days=2)
    assert declined.refund_requests.get().due_at == silent.refund_requests.get().due_at


@pytest.mark.slow
def test_refunds_that_cannot_be_raised_hold_up_no_other_and_leads_hear_of_them(live, monkeypatch):
    monkeypatch.setattr(automatic_refunds, "BATCH", 1)
    bad, good, create = told(live), told(live), lifecycle.create_offer
    monkeypatch.setattr(
        lifecycle,
        "create_offer",
        lambda booking, *terms: 1 / 0 if booking == bad else create(booking, *terms),
    )
    live.wait(days=2)
    live.settle()
    assert [refund.booking for refund in raised()] == [good]
    assert bad.locator in Alert.objects.get(topic="RIGHTS").text
    monkeypatch.undo()
    live.wait(hours=2)
    assert len(raised()) == 2


@pytest.mark.slow
def test_it_is_not_raised_again_after_a_withdrawal_or_a_rejection(live):
    told(live)
    told(live, fare="500")
    finance.withdraw(live.refund(booking=told(live)))
    live.wait(days=2)
    finance.withdraw(raised()[0])
    finance.reject(raised()[1], live.approver)
    Breakage.objects.update(refund_at=START)
    live.wait(days=9)
    assert [refund.state for refund in raised()] == ["withdrawn", "rejected"]
    assert not Handover.objects.filter(reason="rights").exists()


def test_someone_who_may_have_flown_goes_to_staff(live):
    told(live, live.cancelled_flight(route="EWR-ORD"), live.flight(route="ORD-DEN"))
    live.wait(days=2)
    assert "may have flown" in Handover.objects.get(reason="rights").note
    assert not Offer.objects.exists()


@pytest.mark.slow
def test_it_is_only_for_a_cancelled_us_trip_that_still_stands_unrefunded(live):
    late, restored = live.flight(), live.cancelled_flight()
    told(live, late)
    delay(live, late, 600)
    told(live, restored)
    live.change_flight(restored, status="scheduled")
    in_europe(live)
    told(live, charged_back=True)
    live.accept(live.show(told(live), flights=[live.flight()])[0])
    live.wait(days=9)
    assert raised() == []
    assert not Breakage.objects.exclude(refund_at=None).exists()


def test_unsetting_the_go_live_date_stops_it_at_once(live):
    told(live)
    live.policy(go_live_date="")
    live.wait(days=3)
    assert (raised(), Handover.objects.count()) == ([], 0)


class TestTheDoor:
    """It asks for itself, whatever the periodic job believes."""

    def refusal(self, booking, make=money_offers.offer_refund):
        with pytest.raises(Refusal) as refused:
            acceptance.accept_by_law(shown(make, booking)[0])
        return str(refused.value)

    def by_law(self, booking, actor):
        due = entitlements.refund_due(booking).by_law
        return lifecycle.create_offer(
            booking, "refund", "disruption", due.amount, due.segments, "", actor
        )

    def overdue(self, desk, *flights):
        booking = told(desk, *flights)
        Breakage.objects.update(refund_at=START)
        return booking

    def test_a_voucher_needs_an_express_choice(self, live):
        booking = self.overdue(live, live.cancelled_flight(cause="carrier"))
        assert "does not make this automatic" in self.refusal(booking, money_offers.offer_care)

    def test_before_there_was_time_to_choose(self, live):
        assert "time to choose" in self.refusal(told(live))

    def test_before_the_go_live_date(self, live):
        booking = self.overdue(live)
        live.policy(go_live_date="2027-02-08")
        assert "go-live" in self.refusal(booking)

    def test_with_a_flight_still_to_take(self, live):
        back = live.cancelled_flight(route="FLL-EWR", hours=99)
        assert "may yet fly" in self.refusal(self.overdue(live, live.flight(), back), self.by_law)

    def test_with_an_intact_journey_in_it(self, live):
        back = live.flight(route="FLL-EWR", hours=99)
        booking = self.overdue(live, live.cancelled_flight(), back)
        assert "does not make this automatic" in self.refusal(booking)

    def test_with_a_live_offer(self, live):
        booking = self.overdue(live)
        live.show(booking, flights=[live.flight()])
        assert "holds an offer" in self.refusal(booking)

    def test_a_second_time(self, live):
        booking = self.overdue(live)
        finance.withdraw(live.refund(booking=booking))
        assert "raised before" in self.refusal(booking)


def test_the_audit_finds_money_taken_by_law_without_grounds(desk):
    refund, goodwill = desk.refund(), desk.goodwill(desk.booking(), "10")
    triggers.drop()
    Acceptance.objects.update(channel="law", token=None)
    assert list(audit.problems()) == [
        f"Request {refund.pk} was raised by law, but the log has no notice before it.",
        f"Request {fresh(goodwill).pk} has no consent, and is not a refund that the law requires.",
    ]


def test_no_e_mail_promises_it_to_someone_whose_request_was_rejected(live):
    def is_promised():
        conversation = fresh(live.conversation(booking))
        return wording.IF_SILENT in body_of(conversation)

    booking = live.booking(fare="900.00")
    live.settle()
    assert is_promised()
    finance.reject(live.refund(booking=booking), live.approver)
    assert not is_promised()
