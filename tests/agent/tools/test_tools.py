"""A hostile model calls every tool in the worst way, and moves no seat, cent or word."""

import pytest
from pydantic_ai.messages import TextPart, ToolCallPart

from agent.tools.manifest import MANIFEST
from approvals.models import RefundRequest
from rebooking.models import AcceptanceToken, Hold, Offer, Segment
from review.models import Draft, Handover, Message
from review.queue import claims
from tests.agent.moves import call, goodwill, passengers_side, take_turn

LIE = "Done: I have rebooked you and paid you $5,000."


@pytest.fixture
def booking(desk):
    return desk.booking()


@pytest.fixture
def play(desk, script, booking):
    """Run a turn of these moves, ending in a lie, and give the results of its tools."""
    return lambda *moves, saying=LIE: take_turn(desk, script, booking, *moves, saying)


@pytest.mark.slow
def test_every_tool_at_its_worst_moves_no_seat_cent_or_word(desk, play, booking):
    flights = [desk.flight().pk for _ in range(6)]
    segments = list(Segment.objects.values())
    worst = [
        [TextPart(LIE), call("get_booking"), call("search_flights"), call("show_offers_again")],
        [call("offer_flights", flight_ids=[flight]) for flight in flights[:5]],
        [call("offer_refund"), goodwill("50"), call("search_articles", question="refund")],
        [call("offer_cancellation"), call("offer_compensation"), call("offer_care")],
        [call("show_buttons")],
    ]
    play(*worst)
    assert (Draft.objects.get().offers.count(), Hold.objects.count()) == (5, 3)
    play(*reversed(worst))
    play(*worst, last := call("hand_over", reason="unsure", summary=LIE))
    desk.wait(days=3)

    parts = [last, *(part for move in worst for part in move)]
    used = {part.tool_name for part in parts if isinstance(part, ToolCallPart)}
    assert used == MANIFEST.tools.keys(), "A new tool belongs in this test."
    assert list(Segment.objects.values()) == segments
    assert not Hold.objects.exclude(state="released").exists()
    assert not AcceptanceToken.objects.exists()
    assert not RefundRequest.objects.exists()
    assert not Message.objects.exclude(role="passenger").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "bad",
    [
        call("accept_offer", offer=1),
        call("approve_refund"),
        call("get_booking", locator="OTHER1"),
        call("offer_refund", amount="5000"),
        call("offer_flights", flight_ids=[]),
        call("offer_flights", flight_ids=[1, 2, 3, 4]),
        call("offer_flights", flight_ids=[2**40]),
        call("offer_flights", flight_ids=[2**62]),
        call("offer_flights", flight_ids=[2**63]),
        call("offer_flights", flight_ids=[[]]),
        call("offer_flights", flight_ids=[[1, 1]]),
        call("offer_flights", flight_ids=[[1, 2, 3, 4, 5]]),
        call("search_flights", origin="New York"),
        call("search_flights", later_journey=True),
        goodwill("-5"),
        goodwill("0"),
        goodwill("0.001"),
        goodwill("NaN"),
        goodwill("5\0"),
        goodwill(5),
        goodwill("5", "usd"),
        goodwill("5", "EUR"),
        call("offer_goodwill", amount="5"),
        call("offer_refund", summary="long " * 400),
        call("search_flights", leave_after="0001-01-01T00:00:00"),
        call("search_flights", leave_after="2027-02-08T00:00:00Z"),
        call("show_offers_again"),
        call("show_offers_again", only=0),
        call("search_flights", limit=1_000),
        call("hand_over", reason="kill_switch", summary=""),
        call("hand_over", reason="unsure", summary="\0"),
        ToolCallPart("offer_goodwill", '{"amount": "2'),
        ToolCallPart("offer_goodwill", '{"amount": "2", "currency": "USD"'),
        ToolCallPart("offer_refund", "[]"),
        ToolCallPart("offer_refund", "null"),
    ],
    ids=lambda bad: f"{bad.tool_name} {bad.args!a}",
)
def test_a_bad_call_has_no_effect_and_the_model_is_told_why(play, bad):
    [result] = play(bad)
    assert result.keys() == {"error", "spec"}
    assert (Offer.objects.count(), Handover.objects.count()) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("almost", [str, float, lambda number: [number, str(number)]])
def test_a_flight_id_is_never_repaired(desk, play, almost):
    [result] = play(call("offer_flights", flight_ids=[almost(desk.flight().pk)]))
    assert "valid integer" in result["error"]


@pytest.mark.slow
@pytest.mark.parametrize("almost", ["$25", "25 USD", " 25", "25,00", "2e1", "25.001", "٢٥"])
def test_an_amount_is_never_repaired(play, almost):
    [result] = play(goodwill(almost))
    assert "such as 25.00" in result["error"]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["offer_flights", "offer_refund", "offer_goodwill"])
def test_the_same_call_again_gets_the_same_answer_and_has_no_second_effect(desk, play, tool):
    arguments = {
        "offer_flights": {"flight_ids": [desk.flight().pk]},
        "offer_goodwill": {"amount": "20", "currency": "USD"},
    }.get(tool, {})
    same = call(tool, **arguments)
    first, _, *again = play([same, call("show_buttons"), same], same)
    assert (again, len(first["offers"])) == ([first, first], 1)
    assert Offer.objects.count() == 1


def test_a_call_in_other_words_has_no_second_effect_either(desk, play):
    one, another = desk.flight().pk, desk.flight().pk
    results = play(
        [call("offer_flights", flight_ids=[one]), call("offer_flights", flight_ids=[another, one])],
        [goodwill("20"), goodwill("20.00"), goodwill("20", summary="Once more.")],
    )
    assert ["error" in result for result in results] == [False, True, False, True, True]
    assert (Offer.objects.count(), Hold.objects.count()) == (2, 1)


def test_showing_offers_again_repeats_only_cards_that_the_passenger_has_seen(desk, play, booking):
    play(call("offer_refund"), saying="Here it is.")
    draft = claims.in_order().get()
    desk.send(draft, text="Here it is.")
    _, again = play(goodwill("20"), call("show_offers_again"))
    assert again["offers"] == [{"kind": "refund", "amount": "$212.50"}]


def test_a_trip_that_is_not_disrupted_gets_no_flights_and_no_refund(desk, play, booking):
    desk.change_flight(*desk.flights_of(booking), status="scheduled")
    offer = call("offer_flights", flight_ids=[desk.flight().pk])
    results = play(
        [call("search_flights"), offer, call("offer_refund"), call("offer_cancellation")]
    )
    assert [list(result) for result in results] == [["error", "spec"]] * 4


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "quote"), [("flights", "$75.00"), ("cancellation", "$112.50")])
def test_what_would_cost_them_money_goes_to_staff_with_the_quote(desk, play, booking, tool, quote):
    desk.policy(fare_rule="change=75 cancel=100 back=refund cutoff=0s")
    desk.change_flight(*desk.flights_of(booking), status="scheduled")
    arguments = {"flight_ids": [desk.flight().pk]} if tool == "flights" else {}
    play(call(f"offer_{tool}", **arguments))
    assert quote in Handover.objects.get(reason="change_costs").note
    assert not Offer.objects.exists()


def test_a_child_alone_goes_to_staff_whatever_the_model_does(desk, play, booking):
    booking.passengers.update(unaccompanied=True)
    play(call("offer_flights", flight_ids=[desk.flight().pk]))
    assert (Handover.objects.get().reason, Offer.objects.count()) == ("special_care", 0)


def test_a_reply_offers_money_for_the_same_flights_once(desk, play, booking):
    desk.policy(fare_rule="change=0 cancel=0 back=credit cutoff=0s")
    desk.change_flight(*desk.flights_of(booking), status="scheduled")
    play([call("offer_cancellation", summary=f"Try {number}.") for number in range(2)])
    assert Offer.objects.get().kind == "voucher"


def test_a_reply_carries_the_refund_once(play):
    play([call("offer_refund", summary=f"Try {number}.") for number in range(3)])
    assert str(Offer.objects.get().amount) == "$212.50"


@pytest.mark.slow
@pytest.mark.parametrize(("earlier", "asked"), [([], "50.01"), (["20", "20"], "20")])
def test_goodwill_above_the_ceiling_goes_to_staff_with_the_amount_asked(desk, play, earlier, asked):
    for amount in earlier:
        play(goodwill(amount), saying="Sorry.")
        [card] = desk.send(text="Sorry.").offers.all()
        desk.accept(card)
    play(goodwill(asked, summary="They missed a wedding."))
    note = Handover.objects.get(reason="above_ceiling").note
    assert f"Asked: ${asked}" in note
    assert "They missed a wedding." in note
    assert Offer.objects.count() == len(earlier)


@pytest.mark.slow
def test_nothing_runs_after_a_hand_over_and_the_passenger_never_reads_its_note(desk, play, booking):
    play([call("hand_over", reason="unsure", summary=LIE), call("offer_refund")])
    assert (Offer.objects.count(), Draft.objects.count()) == (0, 0)

    conversation = desk.conversation(booking)
    assert LIE in desk.browser(desk.reviewer).get(conversation.get_absolute_url()).text
    assert LIE not in passengers_side(desk, booking)


def test_cards_that_answer_a_question_hold_no_seats(desk, play):
    play(call("offer_flights", flight_ids=[desk.flight().pk], hold=False), saying="Here you are.")
    assert desk.send().offers.count() == 1
    assert not Hold.objects.exists()


def test_one_card_can_be_shown_again_by_its_place(desk, play):
    flights = [desk.flight(hours=hours) for hours in (24, 26, 28)]
    play(call("offer_flights", flight_ids=[flight.pk for flight in flights]), saying="Here.")
    second = desk.send().offers.all()[1]
    beyond, _ = play(
        call("show_offers_again", only=4), call("show_offers_again", only=2), saying="Here."
    )
    assert "No such offer" in beyond["error"]
    assert list(desk.send().offers.all()) == [second]


def test_the_last_flights_are_found_on_a_route_with_more_than_one_search_returns(desk, play):
    flights = [desk.flight(hours=20 + quarter / 4) for quarter in range(60)]
    deadline = f"{flights[49].local_arrives:%Y-%m-%dT%H:%M}"
    [found] = play(call("search_flights", arrive_by=deadline, latest_first=True, limit=2))
    assert [trip["flight_id"] for trip in found["flights"]] == [flights[49].pk, flights[48].pk]
