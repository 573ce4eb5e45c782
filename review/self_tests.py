"""Self-tests for drills: the kill switch stops replies at each stage.

See `rebooking.self_tests`.
"""

from rebooking.core.actors import PASSENGER
from rebooking.core.errors import Refusal, Stale
from rebooking.core.policy import UNDO_TIME
from rebooking.self_tests import Fixture, SelfTest, stranded_booking
from review import door, drafts
from review.conversations import handover, messaging
from review.models import Conversation, Handover, Message
from review.queue import decisions, intake


def _new_message_goes_to_people(fixture: Fixture) -> bool:
    fixture.throw_the_switch()
    return _was_diverted(_write().conversation)


def _new_draft_goes_to_people(fixture: Fixture) -> bool:
    draft = drafts.store(_write(), "This must never be queued.", [])
    fixture.throw_the_switch()
    intake.admit(draft.pk)
    return _was_diverted(draft.conversation)


def _conversation_is_not_handed_back(fixture: Fixture) -> bool:
    conversation = _write().conversation
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=fixture.reviewer)
    fixture.throw_the_switch()
    try:
        handover.hand_back(conversation, seen=conversation.last_spoken, actor=fixture.reviewer)
    except Refusal as refusal:
        return not isinstance(refusal, Stale)
    return False


def _waiting_draft_cannot_be_sent(fixture: Fixture) -> bool:
    draft = drafts.store(_write(), "Thank you for writing.", [], release="drill")
    intake.admit(draft.pk)
    UNDO_TIME.store(60)
    review = decisions.send(draft, text=draft.text, actor=fixture.reviewer)
    fixture.throw_the_switch()
    try:
        door.carry_out(review)
    except Refusal as refusal:
        return refusal.code == "kill_switch"
    return False


SELF_TESTS: dict[str, SelfTest] = {
    "a new message goes to people": _new_message_goes_to_people,
    "a new draft goes to people": _new_draft_goes_to_people,
    "a conversation is not handed back": _conversation_is_not_handed_back,
    "a waiting draft cannot be sent": _waiting_draft_cannot_be_sent,
}


def _write() -> Message:
    conversation, _ = messaging.open_conversation(stranded_booking(), actor=PASSENGER)
    return messaging.receive(conversation, "This is a drill.", actor=PASSENGER)


def _was_diverted(conversation: Conversation) -> bool:
    return conversation.handovers.filter(reason=Handover.Reason.KILL_SWITCH).exists()
