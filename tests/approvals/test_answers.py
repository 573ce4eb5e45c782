"""What an approver can do other than approve one request: offer less, ask, or approve several."""

import pytest
from pydantic_ai.messages import ToolCallPart

from agent.models import Turn
from agent.tools.manifest import MANIFEST
from approvals import batches, door, questions
from approvals.models import Decision, Question
from rebooking.accounts.roster import dismiss_by_command
from rebooking.core.errors import Invalid, NotAllowed
from rebooking.core.models import Alert
from review.conversations import handover
from tests.approvals import finance
from tests.approvals.finance import standing
from tests.world import fresh

ASKS_AGAIN = "awaiting_approval stopped_before"


@pytest.fixture
def first(desk):
    return desk.goodwill(desk.booking(), "100.00")


@pytest.fixture
def refund(desk):
    return desk.refund("500.00")


@pytest.fixture
def press(desk):
    def press(refund, action, **fields):
        form = finance.form(refund, action, **fields)
        return desk.browser(desk.approver).post(refund.get_absolute_url(), form, follow=True)

    return press


class TestRejecting:
    @pytest.mark.slow
    def test_staff_get_the_case_and_the_reason_and_the_passenger_only_the_news(
        self, desk, press, refund
    ):
        conversation = desk.conversation(refund.booking)
        handover.close(conversation, seen=conversation.last_spoken, actor=desk.reviewer)
        press(refund, "reject", reason="Smells of fraud.")

        staff = desk.browser(desk.reviewer)
        assert refund.booking.locator in staff.get("/review/inbox/").text
        assert "Smells of fraud." in staff.get(conversation.get_absolute_url()).text
        theirs = desk.passenger_browser(refund.booking).get(f"/trip/{conversation.pk}/").text
        assert "did not approve" in theirs
        assert "fraud" not in theirs

    @pytest.mark.slow
    @pytest.mark.parametrize(
        ("tool", "arguments"),
        [("offer_refund", {}), ("offer_goodwill", {"amount": "5", "currency": "USD"})],
    )
    def test_the_assistant_cannot_offer_money_afterwards(self, desk, refund, tool, arguments):
        finance.reject(refund, desk.approver)
        conversation = desk.write(refund.booking, "Then try again.").conversation
        handover.hand_back(conversation, seen=conversation.last_spoken, actor=desk.reviewer)
        answer = MANIFEST.use(Turn.objects.latest("id"), ToolCallPart(tool, arguments))
        assert "Finance has rejected" in answer["error"]

    @pytest.mark.slow
    @pytest.mark.parametrize("again", ["goodwill", "voucher"])
    @pytest.mark.parametrize("then", ["waits", "is withdrawn", "is rejected"])
    def test_asking_again_is_no_way_round_a_no(self, desk, first, then, again):
        finance.stop(first, desk.lead)
        if then == "is withdrawn":
            finance.withdraw(first)
        if then == "is rejected":
            finance.reject(first, desk.approver)
        assert standing(finance.staff_request(desk, first.booking, again, "99.00")) == ASKS_AGAIN

    def test_a_no_to_goodwill_does_not_hold_back_the_fare(self, desk, first):
        finance.stop(first, desk.lead)
        finance.reject(first, desk.approver)
        assert standing(desk.refund(booking=first.booking)) == "in_veto_window"

    def test_nor_does_a_no_to_a_later_request_hold_back_an_earlier(self, desk, first):
        finance.stop(desk.goodwill(first.booking, "99.00"), desk.lead)
        desk.wait(minutes=10)
        assert standing(first) == "paid"

    def test_withdrawing_what_nobody_stopped_is_no_no(self, desk, first):
        finance.withdraw(first)
        assert standing(desk.goodwill(first.booking, "99.00")) == "in_veto_window"

    def test_a_veto_that_finance_overruled_holds_nothing_back(self, desk, first):
        finance.stop(first, desk.lead)
        finance.approve(first, desk.approver)
        assert standing(desk.goodwill(first.booking, "99.00")) == "in_veto_window"


class TestALowerAmount:
    @pytest.fixture
    def offer(self, press, refund):
        def offer(amount):
            press(refund, "reject", reason="One bag was flown.", instead=amount)
            return refund.decisions.get().lower_offer

        return offer

    @pytest.mark.slow
    def test_is_paid_only_once_the_passenger_accepts_it(self, desk, bank, refund, offer):
        lower = offer("350")
        desk.wait(minutes=20)
        page = desk.passenger_browser(refund.booking).get(
            f"/trip/{refund.booking.conversation.pk}/"
        )
        assert "It offers $350.00 instead" in page.text
        assert page.text.count(">Accept<") == 1
        assert (bank.paid, finance.segment_states(refund)) == ({}, ["active"])

        second = desk.accept(lower).refund_request
        desk.wait(minutes=10)
        assert (list(bank.paid.values()), second.amount_minor) == ([second.pk], 350_00)

    @pytest.mark.slow
    def test_still_over_the_line_needs_another_approver(self, desk, offer):
        second = desk.accept(offer("400.01")).refund_request
        assert standing(second) == "awaiting_approval over_the_line"
        with pytest.raises(NotAllowed, match="had a hand"):
            finance.approve(second, desk.approver)
        finance.approve(second, desk.staff("approver", "colleague"))
        assert fresh(second).state == "paying"

    @pytest.mark.slow
    @pytest.mark.parametrize("amount", ["500.00", "500.01", "0", "-5", "half", "€300"])
    def test_that_is_not_lower_rejects_nothing(self, press, refund, amount):
        assert press(refund, "reject", reason="No.", instead=amount).status_code == 400
        assert (refund.decisions.count(), finance.segment_states(refund)) == (0, ["frozen"])


class TestAQuestion:
    @pytest.fixture
    def answer(self, desk, press, refund):
        press(refund, "ask", question="Did they fly?")

        def answer(text, on=refund.booking):
            address = f"{desk.conversation(on).get_absolute_url()}answer-finance/"
            form = {"question": Question.objects.get().pk, "answer": text}
            return desk.browser(desk.lead).post(address, form).status_code

        return answer

    def inbox(self, desk):
        return desk.browser(desk.reviewer).get("/review/inbox/").text

    @pytest.mark.slow
    def test_goes_to_the_inbox_and_its_answer_comes_back(self, desk, refund, answer):
        assert "Did they fly?" in self.inbox(desk)
        answer("They took a train.")
        assert "Did they fly?" not in self.inbox(desk)
        assert (
            "They took a train." in desk.browser(desk.approver).get(refund.get_absolute_url()).text
        )
        assert Alert.objects.filter(topic__in=["QUESTION", "ANSWERED"]).count() == 2
        assert fresh(refund).state == "awaiting_approval"

    @pytest.mark.slow
    def test_is_never_shown_to_the_passenger(self, desk, refund, answer):
        answer("They took a train.")
        page = desk.passenger_browser(refund.booking).get(
            f"/trip/{refund.booking.conversation.pk}/"
        )
        assert "Did they fly?" not in page.text
        assert "a train" not in page.text

    @pytest.mark.slow
    def test_is_answered_once_in_words_from_its_own_booking(self, desk, answer):
        tries = [answer(" "), answer("No.", on=desk.booking()), answer("Yes."), answer("No.")]
        assert (tries, Question.objects.get().answer) == ([400, 400, 302, 409], "Yes.")

    @pytest.mark.slow
    def test_sent_twice_or_blank_adds_nothing(self, press, refund, answer):
        press(refund, "ask", question="Did they fly?")
        assert press(refund, "ask", question=" ").status_code == 400
        assert (Question.objects.count(), Alert.objects.filter(topic="QUESTION").count()) == (1, 1)

    @pytest.mark.slow
    def test_lapses_with_the_decision(self, desk, press, refund, answer):
        finance.reject(refund, desk.approver)
        assert "Did they fly?" not in self.inbox(desk)
        assert press(refund, "ask", question="And now?").status_code == 409

    def test_goes_only_from_finance_to_the_contact_centre(self, desk, refund, answer):
        with pytest.raises(NotAllowed):
            questions.ask(refund, "Why?", actor=desk.lead)
        with pytest.raises(NotAllowed):
            questions.answer(Question.objects.get(), "Yes.", actor=desk.approver)


class TestApprovingTogether:
    @pytest.fixture
    def tick(self, desk):
        """Open the page for these, and return what submits a total on it."""

        def tick(*refunds):
            browser = desk.browser(desk.approver)
            address = "/approvals/together/?" + "&".join(
                f"request={refund.pk}" for refund in refunds
            )
            seen = [row.token for row in browser.get(address).context["sheet"].ordinary]
            return lambda total, seen=seen: browser.post(
                address, {"currency": "USD", "amount": total, "seen": seen}, follow=True
            )

        return tick

    def approve(self, desk, *refunds):
        total = sum(refund.amount.decimal for refund in refunds)
        rows = batches.read([refund.pk for refund in refunds], desk.approver.staff)
        seen = {row.refund.pk: row.fingerprint for row in rows}
        return door.approve_together(seen, typed={"USD": str(total)}, actor=desk.approver)

    @pytest.mark.slow
    def test_the_total_approves_each_with_its_own_decision(self, desk, tick, refund):
        both = [refund, desk.refund("700.50")]
        assert "You approved 2" in tick(*both)("1,200.50").text
        desk.settle()
        assert [refund.payouts.get(state="paid").decision.request for refund in both] == both

    @pytest.mark.slow
    def test_what_is_not_theirs_to_decide_is_left_out_with_the_reason(self, desk, tick, refund):
        signed, too_big = desk.refund("6000.00"), desk.refund("20000.00")
        finance.approve(signed, desk.approver)
        browser = desk.browser(desk.approver)
        queue = browser.get("/approvals/")
        assert "Approved by you" in queue.text
        assert [one for one, may_tick in queue.context["rows"] if may_tick] == [refund, too_big]

        page = browser.get("/approvals/together/", {"request": [refund.pk, too_big.pk]}).text
        assert "$20,000.00 is above your limit" in page
        assert "You approved 1" in tick(refund, signed, too_big)("500.00").text

    @pytest.mark.slow
    @pytest.mark.parametrize("typed", ["", "500.00", "1200.49", "1200.51"])
    def test_any_other_sum_approves_none(self, desk, tick, refund, typed):
        assert tick(refund, desk.refund("700.50"))(typed).status_code == 400
        assert not Decision.objects.exists()

    @pytest.mark.slow
    @pytest.mark.parametrize("doubt", ["goodwill", "vetoed"])
    def test_what_needs_judgement_is_left_out_and_cannot_be_slipped_in(self, desk, refund, doubt):
        if doubt == "vetoed":
            finance.stop(other := desk.refund("400.00"), desk.lead)
        else:
            other = finance.staff_request(desk, desk.booking(fare="450.00"), "refund", "450.00")
        assert "not confirmed as owed in full" in self.approve(desk, refund, other).left_out[0]
        assert [decision.request for decision in Decision.objects.all()] == [refund]

    def test_currencies_are_not_added_up(self, desk, refund):
        with pytest.raises(Invalid, match="Type the amount"):
            self.approve(desk, refund, desk.refund("100.00", currency="EUR"))

    def test_there_is_a_most(self, desk, refund, monkeypatch):
        monkeypatch.setattr(batches, "MAX_ROWS", 1)
        with pytest.raises(Invalid, match="between 1 and 1"):
            self.approve(desk, refund, desk.refund("600.00"))
        self.approve(desk, refund)
        assert fresh(refund).state == "paying"

    @pytest.mark.slow
    def test_it_is_no_way_round_a_second_approver(self, desk, tick, refund):
        large = desk.refund("6000.00")
        both = [row.token for row in batches.read([refund.pk, large.pk], desk.approver.staff)]
        assert "Still needing a second approver: 1" in tick(refund, large)("6500", both).text
        assert (fresh(refund).state, fresh(large).state) == ("paying", "awaiting_approval")

    @pytest.mark.slow
    @pytest.mark.parametrize("seen", ["", "x", "1:1", f"{'9' * 18}:{'0' * 16}"])
    def test_a_mangled_form_is_refused(self, tick, refund, seen):
        assert tick(refund)("500.00", seen=seen).status_code == 400


class TestTwoApprovers:
    @pytest.fixture
    def colleague(self, desk):
        return desk.staff("approver", "colleague")

    @pytest.fixture
    def half_approved(self, desk, press):
        refund = desk.refund("5000.01")
        assert "now needs a second approver" in press(refund, "approve", amount="5000.01").text
        desk.wait(hours=1)
        return refund

    def test_one_is_enough_at_the_threshold(self, desk):
        finance.approve(refund := desk.refund("5000.00"), desk.approver)
        assert fresh(refund).state == "paying"

    @pytest.mark.slow
    def test_above_it_the_second_releases_the_money(self, desk, bank, half_approved, colleague):
        assert bank.paid == {}
        assert Alert.objects.filter(text__endswith="needs a second approver").exists()
        finance.approve(half_approved, colleague)
        desk.settle()
        assert list(bank.paid.values()) == [half_approved.pk]

    @pytest.mark.slow
    def test_the_same_person_is_not_two(self, desk, half_approved):
        with pytest.raises(NotAllowed, match="second, different approver"):
            finance.approve(half_approved, desk.approver)

    @pytest.mark.slow
    def test_once_one_is_enough_the_first_may_finish_it(self, desk, half_approved):
        desk.policy(second_approver_above="6000")
        finance.approve(half_approved, desk.approver)
        assert fresh(half_approved).state == "paying"

    @pytest.mark.slow
    @pytest.mark.parametrize("is_named_again", [False, True])
    def test_the_first_lapses_if_its_approver_leaves_office(
        self, desk, half_approved, colleague, is_named_again
    ):
        dismiss_by_command("approver", None)
        if is_named_again:
            desk.staff("approver")
        finance.approve(half_approved, colleague)
        assert (fresh(half_approved).state, half_approved.payouts.count()) == (
            "awaiting_approval",
            0,
        )

    @pytest.mark.slow
    def test_also_once_both_have_signed(self, desk, half_approved, colleague):
        finance.approve(half_approved, colleague)
        dismiss_by_command("approver", None)
        desk.settle()
        assert "approver_left" in fresh(half_approved).reasons
        assert finance.payout_states(half_approved) == ["recalled"]

    @pytest.mark.slow
    def test_the_second_needs_the_limit_too(self, desk, half_approved):
        with pytest.raises(NotAllowed, match="above your limit"):
            finance.approve(half_approved, desk.staff("approver", "junior", limit="5000"))

    @pytest.mark.slow
    def test_the_second_may_reject(self, half_approved, colleague):
        finance.reject(half_approved, colleague)
        assert (fresh(half_approved).state, half_approved.payouts.count()) == ("rejected", 0)

    @pytest.mark.slow
    def test_a_change_to_the_booking_voids_the_first(self, desk, half_approved, colleague):
        flight, locator = half_approved.offer.segments.get().flight, half_approved.booking.locator
        desk.booking(flight, locator=locator, fare="5000.01", payment_reference="new")
        finance.approve(half_approved, colleague)
        assert not half_approved.payouts.exists()
        finance.approve(half_approved, desk.approver)
        assert half_approved.payouts.exists()

    def test_splitting_does_not_avoid_the_second(self, desk):
        finance.approve(first := desk.refund("3000.00"), desk.approver)
        finance.approve(second := desk.goodwill(first.booking, "2000.01"), desk.approver)
        assert standing(second) == "awaiting_approval over_the_line second_approver"

    def test_a_lowered_threshold_recalls_what_has_not_left(self, desk, refund):
        finance.approve(refund, desk.approver)
        desk.policy(second_approver_above="499.99")
        desk.settle()
        assert finance.payout_states(refund) == ["recalled"]
