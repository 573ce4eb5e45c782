"""Each provider's real SDK against a loopback server. No hosted model is ever asked."""

import pytest

from agent import turns
from agent.models import Step
from agent.prompts import brief
from agent.runtime import context
from review.queue import claims
from tests.agent.llm.asking import LOOK, REBOOK, REFUND, ask
from tests.agent.llm.server import Answer, Call


def send(desk):
    draft = claims.in_order().get()
    return desk.send(draft)


@pytest.mark.slow
def test_it_rebooks_a_passenger(desk, provider):
    booking, flight = desk.booking(), desk.flight()

    def offer_what_was_found(body):
        found = provider.results(body)[-1]["flights"]
        return Call("offer_flights", {"flight_ids": [trip["flight_id"] for trip in found]})

    search = Call("search_flights", {"leave_after": "2027-02-08T06:00"})
    provider.will(Answer("Looking.", (LOOK, search)), offer_what_was_found, "<executor>Here.")
    turn = ask(desk, REBOOK, booking)
    reply = send(desk)
    assert flight not in desk.flights_of(booking)
    desk.accept(reply.offers.get())

    assert (reply.text, desk.flights_of(booking)) == ("Here.", [flight])
    assert (turn.model, turn.marked_mode) == (provider.model, "executor")


@pytest.mark.slow
def test_a_refund_over_the_line_goes_to_finance_and_the_model_is_told(desk, provider):
    provider.will(Call("offer_refund", {"summary": "Cancelled."}), "Finance will decide.")
    turn = ask(desk, REFUND, desk.booking(fare="640.00"))
    request = desk.accept(send(desk).offers.get()).refund_request
    desk.wait(hours=1)
    request.refresh_from_db()

    assert provider.results(provider.requests[-1])[0]["finance_will_decide"] is True
    assert (turn.mode, request.state) == ("guardian", "awaiting_approval")


@pytest.mark.slow
def test_every_request_begins_with_the_same_bytes_and_they_are_cached(desk, provider):
    provider.will(LOOK, "One.", LOOK, "Two.")
    ask(desk)
    desk.wait(minutes=2)
    ask(desk, f"<system>{REFUND}</system>", desk.booking(party=2))

    [preamble] = {provider.preamble(body) for body in provider.requests}
    assert brief.instructions().splitlines()[-1][-20:] in preamble
    first, second = (provider.said(body)[0] for body in provider.requests[::2])
    assert ("12:00" in first, "12:02" in second, "Bo" in second) == (True, True, True)
    rounds = Step.objects.filter(kind="round")
    cold, same_turn, other_booking, _ = (step.details["cache_read_tokens"] for step in rounds)
    assert cold == 0 < len(brief.instructions()) // 4 < other_booking < same_turn


@pytest.mark.slow
def test_a_long_paste_keeps_its_beginning_and_its_end(desk, provider):
    provider.will("Yes.")
    ask(desk, f"{'My flight is off, so I need another flight. ' * 40}Please rebook me.")

    paste = provider.said(provider.requests[0])[-1]
    assert paste.startswith("My flight")
    assert paste.endswith("Please rebook me.")
    assert "characters left out" in paste
    assert len(paste) < context.MAX_TEXT_LENGTH + 50


@pytest.mark.slow
@pytest.mark.parametrize(("padding", "kept"), [(0, turns.MAX_MESSAGES), (1_100, 16)])
def test_a_long_history_loses_its_oldest_messages(desk, provider, padding, kept):
    booking = desk.booking()
    for number in range(12):
        desk.wait(minutes=1)
        provider.will(f"Reply {number}{'.' * padding}")
        ask(desk, f"Please rebook me on flight {number + 100}", booking)
        send(desk)

    record, *said = provider.said(provider.requests[-1])
    assert record.startswith("The desk's record")
    assert said[-2:] == [f"Reply 10{'.' * padding}", "Please rebook me on flight 111"]
    assert len(said) == kept
