"""Moving a conversation between the assistant and people."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.policy import KILL_SWITCH, kill_switch
from review import drafts
from review.models import Conversation, Handover, Message

State = Conversation.State
CONTACT_CENTRE = (Role.REVIEWER, Role.LEAD)
_WITH_THE_ASSISTANT = (State.ASSISTANT_WORKING, State.IN_REVIEW)


@dataclass(frozen=True)
class Notes:
    """For the staff who take it up. The passenger sees none of it."""

    summary: str = ""
    candidate_reply: str = ""
    uncertain: str = ""
    sources: Sequence[dict[str, object]] = ()


_NO_NOTES = Notes()


@transaction.atomic
def hand_over(
    conversation: Conversation, reason: Handover.Reason, *, notes: Notes = _NO_NOTES, actor: Actor
) -> None:
    """The assistant stays silent from here until staff hand the conversation back."""
    conversation.lock()
    is_waiting = conversation.state == State.WITH_STAFF and conversation.waiting_since
    if is_waiting and not notes.summary:
        return
    drafts.supersede(conversation, actor=actor)
    conversation.state = State.WITH_STAFF
    conversation.waiting_since = conversation.waiting_since or timezone.now()
    conversation.save(update_fields=["state", "waiting_since"])
    handover = conversation.handovers.create(
        reason=reason,
        note=notes.summary,
        candidate_reply=notes.candidate_reply,
        uncertain=notes.uncertain,
        sources=list(notes.sources),
    )
    events.record("conversation.handed_to_staff", handover, actor=actor, reason=reason)


@transaction.atomic
def hand_back(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    lock_for_staff(conversation, seen=seen, actor=actor)
    if kill_switch.is_thrown():
        raise Refusal("The kill switch is on, so conversations stay with people.")
    events.record("conversation.handed_back", conversation, actor=actor)
    if conversation.messages.filter(number=seen, role=Message.Role.PASSENGER).exists():
        drafts.ask_assistant(conversation, actor=actor)
    else:
        _leave(conversation, State.WITH_PASSENGER)


@transaction.atomic
def close(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """It opens again if the passenger writes."""
    lock_for_staff(conversation, seen=seen, actor=actor)
    _leave(conversation, State.CLOSED)
    events.record("conversation.closed", conversation, actor=actor)


def lock_for_staff(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """Staff act only on a conversation that is theirs, and whose last message they have read."""
    actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if conversation.state != State.WITH_STAFF:
        raise Stale("This conversation is no longer with staff. Nothing changed.")
    if conversation.last_spoken != seen:
        raise Stale("A new message has arrived. Read it, then try again. Nothing changed.")


def divert_if_killed() -> None:
    """The door would stop these anyway. This puts them before people now rather than then."""
    if KILL_SWITCH.get():
        work.each(Conversation.objects.filter(state__in=_WITH_THE_ASSISTANT)[: work.BATCH], _divert)


@transaction.atomic
def _divert(conversation: Conversation) -> None:
    conversation.lock()
    if conversation.state in _WITH_THE_ASSISTANT:
        hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)


def _leave(conversation: Conversation, state: Conversation.State) -> None:
    conversation.state, conversation.waiting_since = state, None
    conversation.save(update_fields=["state", "waiting_since"])
