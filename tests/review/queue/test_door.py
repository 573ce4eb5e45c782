"""The door checks for itself, whatever its callers have checked before."""

import pytest

from rebooking.core.errors import NotAllowed, Stale
from rebooking.core.models import Event
from review import door, drafts, sampling, signals
from review.inbox import casework
from review.models import Draft, Review
from review.queue import decisions
from tests.review.helpers import DRAFT, drafted, roles
from tests.world import START, fresh

GERMAN = "Wir haben Ihre Nachricht erhalten und melden uns so bald wie möglich bei Ihnen."


@pytest.fixture
def decided(desk, draft):
    desk.policy(undo_time="5s")
    return decisions.send(draft, text=DRAFT, actor=desk.reviewer)


@pytest.fixture
def nobody_need_read(monkeypatch):
    monkeypatch.setattr(sampling, "why_reviewed", lambda draft: None)


def test_a_decision_is_carried_out_once(decided, conversation):
    door.carry_out(decided)
    with pytest.raises(Stale):
        door.carry_out(decided)
    assert roles(conversation) == ["passenger", "assistant"]
    assert Event.objects.get(kind__startswith="reply.").kind == "reply.sent"


def test_an_undone_decision_is_not_carried_out_in_place_of_the_next(desk, draft, decided):
    decisions.undo(draft, actor=desk.reviewer)
    decisions.reject(draft, category=1, actor=desk.reviewer)
    with pytest.raises(Stale, match="undone"):
        door.carry_out(decided)
    assert Review.objects.get().due_at is not None


def test_a_flight_that_changed_in_the_time_to_undo_stops_the_reply(desk, booking):
    desk.policy(undo_time="5s")
    [flight] = desk.flights_of(booking)
    draft = drafted(desk, booking, text=(text := f"{flight.code} is cancelled."))
    decided = decisions.send(draft, text=text, actor=desk.reviewer)
    desk.change_flight(flight, status="scheduled")
    with pytest.raises(drafts.Outdated):
        door.carry_out(decided)


def test_an_upper_layer_can_still_stop_it(decided, conversation):
    def refuse(**_):
        raise Stale("Its release was rolled back.")

    signals.sending.connect(refuse)
    try:
        with pytest.raises(Stale, match="rolled back"):
            door.carry_out(decided)
    finally:
        signals.sending.disconnect(refuse)


def test_a_draft_that_is_in_the_queue_is_never_sent_unread(draft, nobody_need_read):
    with pytest.raises(Stale):
        door.send_unreviewed(draft)


def test_what_the_checks_cannot_read_needs_a_person(desk, booking, nobody_need_read):
    draft = drafted(desk, booking, text=GERMAN, queued=False)
    with pytest.raises(NotAllowed, match="checks cannot"):
        door.send_unreviewed(draft)
    Draft.objects.update(state=Draft.State.WAITING, waiting_since=START)
    assert desk.send(fresh(draft)).text == GERMAN


def test_staff_may_speak_of_a_call_that_they_have_undertaken(desk, booking):
    desk.show(booking)
    conversation = desk.conversation(booking)
    later = START.replace(hour=20)
    casework.add_callback(
        conversation, number="212 555 0142", due_at=later, about="", actor=desk.reviewer
    )
    text = "We will call you on 212 555 0142."
    seen = conversation.last_spoken
    assert (
        door.answer_in_person(conversation, text=text, seen=seen, actor=desk.reviewer).text == text
    )
