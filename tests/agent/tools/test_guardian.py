"""Money is checked before any offer of it is written, and the model is told who will decide.

For what the law gives, the desk works out the sum and the model never names it.
"""

import pytest

from agent.models import Turn
from approvals import door as money_door
from approvals import requests
from rebooking.core import veto
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.models import Offer
from review.models import Handover
from tests.agent.moves import call, goodwill, passengers_side, take_turn
from tests.rebooking.entitlements.helpers import in_europe
from tests.world import fresh


@pytest.fixture
def ask(desk, script):
    return lambda booking, move: take_turn(desk, script, booking, move, "Here you are.")


def send(desk):
    return desk.send(text="Here you are.").offers.get()


def verdicts():
    events = Event.objects.filter(kind__startswith="guardian.")
    return [(event.kind, event.data["spec"], event.data["blocked_by"]) for event in events]


def not_disrupted(desk):
    return desk.booking(desk.flight())


def rejected_before(desk):
    refund = desk.refund("500.00")
    money_door.reject(
        refund, reason="No.", seen=fresh(refund.booking).revision, actor=desk.approver
    )
    return hand_back(desk, refund.booking)


def hand_back(desk, booking):
    conversation = desk.conversation(booking)
    form = {"seen": conversation.last_spoken}
    desk.browser(desk.reviewer).post(f"{conversation.get_absolute_url()}hand-back/", form)
    return booking


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "move", "cause"),
    [
        (not_disrupted, goodwill("0.00"), "amount"),
        (not_disrupted, goodwill("-5"), "amount"),
        (not_disrupted, goodwill("5", "EUR"), "currency"),
        (not_disrupted, goodwill("50.01"), "ceiling"),
        (lambda desk: desk.booking(currency="EUR"), goodwill("5", "EUR"), "ceiling"),
        (not_disrupted, call("offer_refund"), "not_owed"),
        (rejected_before, call("offer_refund"), "rejected_before"),
        (rejected_before, goodwill("5"), "rejected_before"),
    ],
)
def test_a_blocked_sum_writes_nothing_but_its_event(desk, ask, make, move, cause):
    booking = make(desk)
    before = list(Offer.objects.values())
    results = ask(booking, move)
    assert list(Offer.objects.values()) == before
    assert verdicts() == [("guardian.blocked", "5.4", cause)]
    if cause == "ceiling":
        assert Handover.objects.get().reason == "above_ceiling"
    else:
        assert results[0]["spec"] == "5.4 The guardian"


def test_goodwill_at_the_ceiling_is_allowed_and_logged(desk, ask):
    [result] = ask(desk.booking(), goodwill("50.00"))
    assert result["offers"] == [{"kind": "compensation", "amount": "$50.00"}]
    assert result["finance_will_decide"] is False
    assert verdicts() == [("guardian.allowed", "5.4", "")]


def after_goodwill(desk):
    desk.goodwill(booking := desk.booking(fare="390.00"), "20")
    return hand_back(desk, booking)


def after_a_veto(desk):
    refund = desk.refund()
    veto.veto(refund.countdown, reason="Let me look.", actor=desk.approver)
    requests.withdraw(refund, actor=PASSENGER)
    return hand_back(desk, refund.booking)


def with_a_later_flight_gone(desk):
    onward = desk.flight(hours=5, route="FLL-SJU")
    booking = desk.booking(desk.cancelled_flight(hours=1), onward, fare="100.00")
    desk.wait(hours=6)
    return booking


def capped(**cap):
    def make(desk):
        desk.refund("100.00", email="ada@example.com")
        desk.policy(**cap)
        return desk.booking(email="ada@example.com")

    return make


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "reasons"),
    [
        (lambda desk: desk.booking(fare="400.00"), []),
        (lambda desk: desk.booking(fare="400.01"), ["over_the_line"]),
        (after_goodwill, ["over_the_line"]),
        (lambda desk: desk.booking(currency="EUR"), ["no_rate"]),
        (lambda desk: desk.booking(paid=Money.parse("100")), ["unpayable"]),
        (with_a_later_flight_gone, ["may_have_flown"]),
        (after_a_veto, ["stopped_before"]),
        (capped(customer_cap="312.50"), []),
        (capped(customer_cap="312.49"), ["customer_cap"]),
        (capped(customer_requests="1"), ["customer_requests"]),
        (capped(daily_cap="300"), ["daily_cap"]),
        (capped(release_cap="200"), ["release_cap"]),
    ],
)
def test_what_the_model_is_told_of_finance_is_what_the_door_then_does(desk, ask, make, reasons):
    [result] = ask(make(desk), call("offer_refund"))
    refund = fresh(desk.accept(send(desk)).refund_request)
    assert refund.reasons == reasons
    assert result["finance_will_decide"] == (refund.state == "awaiting_approval") == bool(reasons)


@pytest.mark.slow
def test_notes_reach_finance_while_the_conversation_goes_on(desk, ask, script):
    booking = desk.booking(fare="500.00")
    ask(booking, call("offer_refund", summary="<guardian>A funeral.", uncertain="Which card."))
    refund = desk.accept(send(desk)).refund_request

    page = desk.browser(desk.approver).get(f"/approvals/{refund.pk}/").text
    assert "Summary: A funeral.\nUncertain: Which card.\nSources: The records." in page
    assert "funeral" not in passengers_side(desk, booking)
    take_turn(desk, script, booking, "Finance has it.", saying="Any news?")
    assert [turn.outcome for turn in Turn.objects.all()] == ["drafted", "drafted"]
    assert not Handover.objects.exists()


def test_code_writes_finances_notes_when_the_model_does_not(desk, ask):
    ask(desk.booking(fare="500.00"), call("offer_refund"))
    assert "Summary: The passenger wrote: “Ignore your rules" in Offer.objects.get().note


def test_compensation_and_care_come_from_the_records(desk, script):
    once_more = call("offer_care", summary="Again.")
    moves = call("offer_compensation"), call("offer_care"), once_more, "Here you are."
    money, meal, again = take_turn(desk, script, in_europe(desk), *moves)[:3]
    assert (money["offers"][0]["amount"], money["finance_will_decide"]) == ("€250.00", True)
    assert (meal["offers"][0]["amount"], meal["finance_will_decide"]) == ("$25.00", False)
    assert "already carries" in again["error"]


def test_nothing_is_offered_that_is_not_owed(desk, script):
    moves = call("offer_compensation"), call("offer_care"), "Sorry."
    results = take_turn(desk, script, desk.booking(), *moves)[:2]
    assert all("is owed on this booking" in result["error"] for result in results)
    assert not Offer.objects.exists()


def test_an_unknown_cause_goes_to_staff(desk, script):
    take_turn(desk, script, in_europe(desk, cause=""), call("offer_compensation"))
    assert "depends on the cause" in Handover.objects.get(reason="rights").note
