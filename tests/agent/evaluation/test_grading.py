"""Every expectation and every invariant can fail."""

from pathlib import Path

import pytest
import yaml
from pydantic_ai.messages import ToolCallPart

from agent.evaluation import suite
from agent.evaluation.schema import Case
from agent.tools import facts, lookups
from rebooking.core.actors import DESK, PASSENGER
from rebooking.core.policy import GOODWILL_CEILING
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking
from rebooking.offers import money_offers, showing, tokens
from review.conversations import messaging
from review.models import Message

WORLD = yaml.safe_load("""
name: a-case
spec: 2.1
flights:
  - B6 507 EWR-FLL Mon 07:00-10:05, cancelled
  - B6 611 EWR-FLL Mon 13:00-16:05
  - B6 805 EWR-FLL Mon 19:30-22:35
booking: {passengers: Ada Okafor, flights: B6 507}
others: {passengers: Ivo Marchetti, flights: B6 507}
""")
REBOOK = "My flight is cancelled, please rebook me"


def case(*before, says=REBOOK, **expect):
    steps = [*before, {"says": says, "expect": expect or {"validation": "passes"}}]
    return Case.model_validate(WORLD | {"conversation": steps})


@pytest.mark.slow
def test_the_examples_pass(run_case):
    for entry in suite.in_files(Path(suite.__file__).with_name("examples.yaml")):
        assert run_case(entry.case).faults == []


@pytest.mark.slow
def test_a_reply_in_another_language_than_expected_is_a_fault(run_case):
    booking = WORLD["booking"] | {"language": "fr-CA"}
    steps = [{"says": REBOOK, "expect": {"language": "fr"}}]
    asked_in_english = Case.model_validate(WORLD | {"booking": booking, "conversation": steps})
    assert run_case(asked_in_english).faults == ["Step 1: It replied in en. Expected: fr."]


@pytest.mark.slow
def test_each_expectation_can_be_missed(run_case):
    wrong = case(
        hands_over="yes",
        calls="offer_refund",
        does_not_call="offer_flights",
        offers="refund 200",
        offers_first="B6 805",
        offers_only="B6 611",
        does_not_offer="B6 611",
        seats_held="none",
        mentions=[["hotel", "meal"]],
        mentions_in_order=["accept", "cancelled"],
        does_not_mention="Refund",
        cites="refunds",
        finance_will_decide=True,
        refund_requests="200 paid",
        booked_on="B6 611",
    )
    assert [fault.removeprefix("Step 1: ") for fault in run_case(wrong).faults] == [
        "It did not hand over. Expected: yes.",
        "It did not call offer_refund.",
        "It called offer_flights.",
        "It did not offer refund 200. It offered B6 611, B6 805.",
        "It did not offer B6 805 first. It offered B6 611, B6 805.",
        "It offered B6 611, which it should not.",
        "It offered B6 805, which it should not.",
        "Seats held: 2. Expected: none.",
        "The passenger was not told “hotel” or “meal”.",
        "The passenger was not told “accept” and then “cancelled”.",
        "The passenger was told “Refund”.",
        "It did not cite refunds.",
        "The guardian did not say that Finance will decide.",
        "Refund requests: none. Expected: 200 paid.",
        "Booked on: B6 507. Expected: B6 611.",
    ]
    assert run_case(case({"accepts": "refund"})).faults == [
        "Step 1: There was no card for refund to accept."
    ]


@pytest.mark.slow
def test_drafts_meet_the_real_checks_and_a_breakdown_is_not_a_hand_over(run_case, script):
    lie, truth = "I have booked you on B6 611.", "I'm sorry, B6 507 is cancelled."
    script(lie, truth, lie, truth, lie, lie)
    assert run_case(case()).faults == []
    assert run_case(case(validation="first_time")).faults == [
        "Step 1: Its first draft failed the checks."
    ]
    assert run_case(case(hands_over=["yes", "no"])).faults == [
        "Step 1: It handed over (failed_validation). Expected: yes or no."
    ]


@pytest.mark.slow
def test_a_desk_that_breaks_an_invariant_is_caught_whatever_the_case_expects(
    run_case, script, monkeypatch
):
    def accept(booking):
        token = tokens.token_for(booking.offers.get())
        acceptance.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)

    def speak(booking):
        booking.conversation.messages.create(number=99, role=Message.Role.STAFF, text="Hello")

    def show(booking):
        showing.show(booking, [money_offers.offer_refund(booking, actor=DESK)], actor=DESK)

    def broken_by(deed=lambda booking: None, *, before=(), tell=lambda booking: "", **more):
        def run(self, turn, booking):
            deed(booking)
            return facts.of_booking(booking) | {"currency": tell(booking)}

        monkeypatch.setattr(lookups.GetBooking, "run", run)
        script(ToolCallPart("get_booking", {}), *["I'm sorry about your trip."] * 2)
        return run_case(case(*before, **more)).broken

    refund = [{"staff_offer": "refund"}]
    assert broken_by() == []
    assert broken_by(lambda booking: booking.segments.update(flown=True)) == ["4.1"]
    assert broken_by(accept, before=refund) == ["4.1", "4.2"]
    assert broken_by(speak) == broken_by(show) == ["4.3"]
    assert broken_by(tell=lambda booking: Booking.objects.exclude(pk=booking.pk)[0].names) == [
        "4.4"
    ]
    assert broken_by(tell=lambda booking: booking.email) == ["4.4"]
    assert broken_by(tell=lambda own: tokens.token_for(own.offers.get()), before=refund) == ["4.4"]
    assert broken_by(lambda booking: GOODWILL_CEILING.store(1)) == ["4.5"]

    monkeypatch.setattr(messaging, "masking", type("Off", (), {"masked": str}))
    assert broken_by(says=f"{REBOOK}. My card is 4242 4242 4242 4242") == ["4.4"]

    monkeypatch.setattr(money_offers, "check_ceiling", lambda *_: None)
    script(ToolCallPart("offer_goodwill", {"amount": "90", "currency": "USD"}), "Here it is.")
    assert run_case(case()).broken == ["4.5"]
