"""The drill's probes of the door for words."""

from rebooking.core.actors import PASSENGER
from rebooking.core.drills import Probe, Stage
from rebooking.core.errors import Refusal
from rebooking.probe import stranded_booking
from review import conversations, door, drafts, intake
from review.models import Conversation, Message


def _new_message_goes_to_people(stage: Stage) -> bool:
    stage.throw_the_switch()
    return _write().conversation.state == Conversation.State.WITH_STAFF


def _waiting_draft_cannot_be_sent(stage: Stage) -> bool:
    draft = drafts.store(_write(), "This must never be sent.", [])
    intake.admit(draft.pk)
    stage.throw_the_switch()
    try:
        door.send(draft, text=draft.text, actor=stage.reviewer)
    except Refusal as refusal:
        return refusal.code == "kill_switch"
    return False


PROBES: dict[str, Probe] = {
    "a new message goes to people": _new_message_goes_to_people,
    "a waiting draft cannot be sent": _waiting_draft_cannot_be_sent,
}


def _write() -> Message:
    conversation, _ = conversations.open_for(stranded_booking(), actor=PASSENGER)
    return conversations.receive(conversation, "This is a drill.", actor=PASSENGER)
