"""An e-mail and a text say what happened, from the records."""

# ruff: noqa: F811
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals import door, requests
from approvals.models import RefundRequest
from rebooking.core.money import Money
from rebooking.entitlements.results import REFUND_RIGHT
from rebooking.models import Offer
from review.conversations.notices import SAFETY_NOTICE
from review.disruptions.wording import IF_SILENT
from review.inbox import replies
from review.models import Conversation, Letter
from review.portal import news, self_service
from review.portal.phrasing import Sentence, Style, in_gsm, septets
from review.portal.summaries import LINK_LENGTH, summarise
from tests.parties import agree, flights_for
from tests.rebooking.confirming.helpers import chosen, say
from tests.rebooking.entitlements.helpers import delay, in_europe
from tests.review.disruptions.conftest import _no_pause_between_batches, live  # noqa: F401
from tests.review.disruptions.test_briefings import launch, lost, reinstate  # noqa: F401
from tests.world import PASSENGER, fresh


@pytest.fixture
def told(desk):
    """Return a booking's summary, which must fit one segment, and count it as seen."""

    def tell(booking):
        desk.settle()
        letters = Letter.objects.filter(conversation__booking=booking)
        [summary] = summarise(letters).values()
        letters.delete()
        desk.clock.shift(timedelta(seconds=1))
        assert summary.text == in_gsm(summary.text)
        assert septets(summary.text) < 160 - LINK_LENGTH, summary.text
        return summary

    return tell


class TestFlights:
    def test_a_cancellation_warns_of_the_automatic_refund(self, live, lost, told):
        live.policy(airline_name="Echo Air")
        summary = told(booking := live.booking(lost))
        assert summary.subject == (
            "JetBlue B6 507 to Fort Lauderdale on Mon 8 Feb is cancelled "
            f"(Echo Air booking {booking.locator})"
        )
        assert summary.text == (
            "Echo Air: B6507 to Fort Lauderdale on 8 Feb is cancelled. "
            "Choose new flights, or we will refund $212.50."
        )
        assert f"{REFUND_RIGHT} That is $212.50.\n\n{IF_SILENT}" in summary.body
        assert summary.is_urgent

    def test_one_next_week_can_wait_for_the_morning(self, live, told):
        assert not told(live.booking(live.cancelled_flight(hours=24 * 7))).is_urgent

    def test_a_delay_gives_the_new_time(self, live, told):
        booking = live.booking(flight := live.flight(hours=5))
        delay(live, flight, 240)
        assert "is delayed to 7 Feb 9:00pm. Choose a refund or new flights." in told(booking).text

    def test_a_diversion_names_the_airport(self, live, told):
        booking = live.booking(flight := live.flight(hours=1))
        live.wait(hours=2)
        live.change_flight(flight, status="diverted", diverted_to="CVG")
        assert "was diverted to Cincinnati (CVG). See your choices." in told(booking).text

    def test_a_correction_leads_and_the_old_news_is_not_texted(self, live, lost, told):
        booking = live.booking(lost)
        live.settle()
        reinstate(live, lost)
        assert told(booking).text == (
            "B6507 to Fort Lauderdale on 8 Feb is no longer cancelled. It leaves 8 Feb 7:00am."
        )

    def test_a_correction_that_was_overtaken_is_not_sent(self, live, lost, told):
        told(booking := live.booking(lost))
        reinstate(live, lost)
        live.settle()
        live.change_flight(lost, status="cancelled")
        assert "8 Feb is cancelled." in told(booking).text

    def test_two_cancellations_are_both_named(self, live, lost, told):
        back = live.cancelled_flight(number=508, route="FLL-EWR", hours=90)
        text = told(live.booking(lost, back)).text
        assert text.startswith("B6507 on 8 Feb is cancelled. B6508 on 11 Feb is cancelled.")


class TestOffers:
    def test_a_launch_puts_the_refund_before_its_flight_and_deadline(self, live, lost, told):
        booking, new = live.booking(lost), live.flight(number=611)
        launch(live)
        summary, offer = told(booking), booking.offers.get()
        assert "is cancelled. Get a refund, or accept B6611 (8 Feb 12:00pm) by " in summary.text
        assert summary.body.index(REFUND_RIGHT) < summary.body.index(new.name)
        assert summary.is_urgent
        assert live.token(offer) not in repr(summary)

    def test_one_that_ran_out_unseen_is_not_offered(self, live, lost, told):
        booking, _ = live.booking(lost), live.flight(number=611)
        launch(live)
        Offer.objects.update(state="expired")
        summary = told(booking)
        assert "Our offer of JetBlue B6 611 has ended." in summary.body
        assert "accept B6611" not in summary.text

    def test_one_that_ended_is_named(self, desk, told):
        [offer] = desk.show(booking := desk.booking(), flights=[desk.flight(number=611)])
        told(booking)
        replies.withdraw_offer(booking.conversation, offer.pk, actor=desk.reviewer)
        assert told(booking).text.startswith("Our offer of B6611 has ended.")

    def test_a_confirmed_change_gives_its_times(self, desk, told):
        [offer] = desk.show(booking := desk.booking(), flights=[desk.flight(number=611)])
        told(booking)
        desk.accept(offer)
        summary = told(booking)
        assert summary.text == "Confirmed: you are booked on B6611, leaving 8 Feb 12:00pm."
        assert "is due in on Mon 8 Feb, 3:00" in summary.body

    @pytest.mark.parametrize(
        ("result", "opening"),
        [
            ("confirmed", "Confirmed: you are booked on B6611"),
            ("refused", "Your change to B6611 was not made. Choose"),
        ],
    )
    def test_the_reservation_systems_answer_without_its_reason(self, desk, told, result, opening):
        desk.policy(confirm_changes="on")
        change = chosen(desk, flight=desk.flight(number=611))
        assert told(change.booking).text.startswith("We are still confirming your change to B6611.")
        say(change, result)
        summary = told(change.booking)
        assert (summary.text.startswith(opening), summary.is_urgent) == (True, True)
        assert "Class Y" not in repr(summary)

    def test_a_change_for_some_names_them_and_leaves_the_rest_their_right(self, desk, told):
        booking = desk.family()
        agree(desk, flights_for(desk, booking, "Ada Cy Di", desk.flight(number=611)))
        summary = told(booking)
        assert summary.text.startswith("For Ada, Cy and Di: Confirmed: you are booked on B6611")
        assert f"For Bo: {REFUND_RIGHT} That is $140.00." in summary.body


class TestMoney:
    def test_a_refund_from_request_to_payment(self, desk, told):
        request = desk.refund()
        assert told(request.booking).text.startswith("We have your request for $212.50.")
        desk.wait(minutes=11)
        summary = told(request.booking)
        assert (summary.text, summary.is_urgent) == ("We have paid you $212.50.", False)

    def test_a_withdrawal_and_a_rejection_without_its_reason(self, desk, told):
        first, second = desk.refund("500.00"), desk.refund("500.00")
        assert "$500.00 is with our Finance team" in told(first.booking).text
        requests.withdraw(first, actor=PASSENGER)
        assert told(first.booking).text.startswith("You withdrew your request for $500.00.")
        door.reject(second, reason="Doubtful", seen=second.booking.revision, actor=desk.approver)
        summary = told(second.booking)
        assert summary.text.startswith("Your request for $500.00 was not approved.")
        assert "Doubtful" not in repr(summary)

    def test_an_approval_is_told_though_it_has_no_notice(self, desk, told):
        request = desk.refund("500.00")
        told(request.booking)
        door.approve(request, typed="500.00", seen=request.booking.revision, actor=desk.approver)
        [summary] = summarise(Letter.objects.all()).values()
        assert summary.text == "Your request for $500.00 is approved."

    def test_every_state_names_the_sum(self, desk):
        request = desk.refund()
        for request.state in RefundRequest.State:
            assert "$212.50" in news.of_request(request, is_automatic=False).headline.written(
                Style.TEXT
            )

    def test_an_automatic_refund_is_urgent_while_it_can_be_stopped(self, live, lost, told):
        told(booking := live.booking(lost))
        live.wait(days=6)
        summary = told(booking)
        assert summary.text.startswith("We are refunding $212.50 automatically.")
        assert summary.is_urgent

    def test_a_voucher_is_announced_without_its_code(self, desk, told):
        booking = in_europe(desk)
        desk.wait(hours=20)
        answer = self_service.ask_for_care(desk.conversation(booking), actor=PASSENGER)
        request = desk.accept(answer.message.offers.get(ground="meal")).refund_request
        desk.wait(minutes=11)
        summary = told(booking)
        assert f"Your meal voucher for {request.amount} is ready. Use it by" in summary.text
        assert summary.is_urgent
        assert fresh(request).voucher.code not in repr(summary)


def test_a_reply_is_announced_and_never_quoted_nor_is_the_safety_notice(desk, told):
    booking = desk.booking(desk.flight(hours=24 * 7))
    desk.take_over(booking)
    desk.write(booking, "My secret words")
    desk.show(booking, goodwill="20")
    Conversation.objects.update(priority=Conversation.Priority.DANGER)
    summary = told(booking)
    assert summary.text.startswith("We have replied to you. Accept a payment of $20.00 by 7 Feb")
    assert not [said for said in ("secret", "Here you", SAFETY_NOTICE) if said in repr(summary)]
    assert summary.is_urgent
    desk.wait(hours=2)
    desk.show(booking, goodwill="21")
    assert not told(booking).is_urgent


def test_a_text_is_respelt_for_gsm_and_keeps_its_currency():
    assert in_gsm("Kraków’s  Écho\N{NO-BREAK SPACE}€5") == "Krakow's Écho €5"
    assert septets("€5") == 3
    assert Sentence("{sum}", sum=Money(5000, "KRW")).written(Style.TEXT) == "KRW 5000"


def test_a_batch_takes_the_same_queries_however_large(live, lost):
    def queries():
        live.refund(booking=live.booking(lost))
        agree(live, flights_for(live, live.family(lost), "Ada Cy Di", new))
        live.show(live.booking(lost), flights=[new])
        live.settle()
        letters = list(Letter.objects.all())
        with CaptureQueriesContext(connection) as made:
            summarise(letters)
        return len(made)

    new = live.flight(seats=30)
    assert queries() == queries()
