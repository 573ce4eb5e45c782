"""Conversations that are with people, and the kill switch that sends them all there."""

import pytest

from agent.models import Turn
from review.queue import claims, intake
from tests.review.helpers import drafted, press, roles
from tests.world import fresh


@pytest.fixture
def act(reviewer, conversation):
    def post(action, **form):
        address = f"{conversation.get_absolute_url()}{action}/"
        return reviewer.post(address, {"seen": conversation.last_spoken, **form})

    return post


@pytest.fixture
def taken_over(act, draft):
    act("take-over")


def assistant_is_asked():
    return Turn.objects.filter(outcome="").exists()


def test_taking_over_drops_the_draft_and_silences_the_assistant(
    desk, reviewer, booking, draft, flight, taken_over
):
    desk.write(booking, "Hello?")
    assert press(reviewer, draft, "send").status_code == 409
    assert desk.seats_left(flight) == 9
    assert not assistant_is_asked()
    assert "Hello?" in reviewer.get("/review/inbox/").text


def test_staff_answer_in_person_with_cards(act, passenger, page, conversation, flight, taken_over):
    goodwill = {"money": "goodwill", "amount": "75"}
    act("answer", text="Take your pick.", flights=[flight.pk], refund="on", **goodwill)

    reply = conversation.messages.last()
    assert (reply.role, fresh(conversation).waiting_since) == ("staff", None)
    assert [(offer.kind, str(offer.amount)) for offer in reply.offers.all()] == [
        ("itinerary", "$0.00"),
        ("refund", "$212.50"),
        ("compensation", "$75.00"),
    ]
    _, thread = passenger.get(page).text.split('<ol class="thread">')
    assert thread.count(">Accept<") == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [{"text": ""}, {"money": "goodwill", "amount": "lots"}, {"seen": "x"}, {"seen": 0}]
)
def test_an_answer_that_is_refused_holds_no_seat(
    desk, act, conversation, flight, taken_over, fault
):
    response = act("answer", **{"text": "Here.", "flights": [flight.pk], **fault})
    assert response.status_code in (400, 409)
    assert (roles(conversation), desk.seats_left(flight)) == (["passenger"], 9)


@pytest.mark.slow
@pytest.mark.parametrize("action", ["answer", "hand-back", "close"])
def test_staff_must_have_read_the_last_message(desk, act, booking, taken_over, action):
    desk.write(booking, "One more thing.")
    response = act(action, text="Goodbye.", seen=1, unsent="on")
    assert (response.status_code, desk.conversation(booking).state) == (409, "with_staff")
    assert "A new message has arrived" in response.text


@pytest.mark.slow
@pytest.mark.parametrize("action", ["answer", "hand-back", "close"])
def test_staff_must_have_taken_over(act, conversation, draft, action):
    assert act(action, text="Goodbye.", unsent="on").status_code == 409
    assert (fresh(conversation).state, roles(conversation)) == ("in_review", ["passenger"])


def test_handing_back_an_unanswered_message_has_the_assistant_answer_it(act, taken_over):
    act("hand-back")
    assert assistant_is_asked()


def test_handing_back_after_answering_waits_for_the_passenger(act, conversation, taken_over):
    act("answer", text="All settled.")
    act("hand-back")
    assert (fresh(conversation).state, assistant_is_asked()) == ("with_passenger", False)


def test_a_closed_conversation_opens_when_the_passenger_writes(desk, act, booking, taken_over):
    act("close")
    assert desk.conversation(booking).state == "closed"
    assert desk.write(booking, "One more thing.").conversation.state == "assistant_working"


def test_asking_for_a_person_twice_hands_over_once(passenger, page, conversation, draft):
    for _ in range(2):
        passenger.post(f"{page}person/")
    assert conversation.handovers.get().reason == "asked_for_a_person"
    assert fresh(draft).state == "superseded"


def test_staff_record_consent_only_to_this_bookings_offers(desk, act, booking, flight):
    [theirs] = desk.show(desk.booking(), flights=[flight])
    [ours] = desk.show(booking, flights=[flight])

    assert act("consent", offer=theirs.pk, channel="phone").status_code == 400
    act("consent", offer=ours.pk, channel="phone")
    assert (fresh(theirs).state, fresh(ours).state) == ("shown", "accepted")


class TestTheKillSwitch:
    def test_sends_a_new_message_to_people(self, desk, booking, conversation):
        desk.policy(kill_switch="on")
        desk.write(booking, "Please rebook me.")
        assert conversation.handovers.get().reason == "kill_switch"
        assert not assistant_is_asked()

    def test_stops_a_draft_at_the_door(self, desk, reviewer, draft):
        desk.policy(kill_switch="on")
        assert press(reviewer, draft, "send").status_code == 409
        assert roles(draft.conversation) == ["passenger"]

    def test_keeps_a_new_draft_out_of_the_queue(self, desk, booking, conversation):
        draft = drafted(desk, booking, queued=False)
        desk.policy(kill_switch="on")
        intake.admit(draft.pk)
        assert fresh(conversation).state == "with_staff"

    def test_moves_the_queue_to_the_inbox(self, desk, conversation, draft, flight):
        desk.policy(kill_switch="on")
        desk.settle()
        assert (fresh(conversation).state, desk.seats_left(flight)) == ("with_staff", 9)
        assert not claims.in_order()

    def test_lets_staff_answer_but_not_hand_back(self, desk, act, conversation, taken_over):
        desk.policy(kill_switch="on")
        assert act("hand-back").status_code == 409
        act("answer", text="A person here.")
        assert roles(conversation) == ["passenger", "staff"]
