"""The door for words. Nothing else shows a passenger what the assistant or staff have written.

It opens for a named reviewer. Sending a reply shows its offers; it never accepts one or pays.
"""

from collections.abc import Iterable

from django.db import transaction
from django.utils import timezone

from rebooking import showing
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Stale
from rebooking.core.policy import kill_switch
from rebooking.models import Offer
from review import handover, transcript
from review.models import LONGEST_REPLY, Conversation, Draft, Handover, Message


@transaction.atomic
def send(draft: Draft, *, text: str, actor: Actor) -> Message:
    """Send the draft as `text`: its own words, or the reviewer's edit of them."""
    text = transcript.clean(text, longest=LONGEST_REPLY)
    draft = _review(draft, Draft.State.SENT, actor)
    if kill_switch.is_thrown():
        raise Stale(
            "The kill switch is on, so nothing that the assistant wrote can be sent.",
            code="kill_switch",
        )
    conversation = draft.conversation
    conversation.state = Conversation.State.WITH_PASSENGER
    event = "reply.sent" if text == draft.text else "reply.edited_and_sent"
    return _deliver(
        conversation, Message.Role.ASSISTANT, text, draft.offers.all(), event, actor, draft
    )


@transaction.atomic
def reject(draft: Draft, *, actor: Actor) -> None:
    """Rejecting is taking over: the passenger still needs an answer."""
    draft = _review(draft, Draft.State.REJECTED, actor)
    events.record("draft.rejected", draft, actor=actor)
    handover.hand_over(draft.conversation, Handover.Reason.DRAFT_REJECTED, actor=actor)


@transaction.atomic
def answer_in_person(
    conversation: Conversation, *, text: str, offers: Iterable[Offer] = (), seen: int, actor: Actor
) -> Message:
    text = transcript.clean(text, longest=LONGEST_REPLY)
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    return _deliver(conversation, Message.Role.STAFF, text, offers, "staff.replied", actor)


def _review(draft: Draft, outcome: Draft.State, actor: Actor) -> Draft:
    reviewer = actor.require(*handover.CONTACT_CENTRE)
    draft.conversation.lock()
    draft = draft.conversation.drafts.get(pk=draft.pk)
    if draft.state != Draft.State.WAITING:
        raise Stale(f"{why_closed(draft)} Nothing changed.")
    draft.state, draft.reviewed_by, draft.reviewed_at = outcome, reviewer, timezone.now()
    draft.save(update_fields=["state", "reviewed_by", "reviewed_at"])
    return draft


def why_closed(draft: Draft) -> str:
    if draft.reviewed_by:
        return f"{draft.reviewed_by} has already {draft.state} this draft."
    if draft.state == Draft.State.NEW:
        return "This draft has not reached the queue yet."
    if draft.answers != draft.conversation.last_from_passenger:
        return "The passenger has written again since this was drafted."
    return "This draft is out of date and can no longer be sent."


def _deliver(
    conversation: Conversation,
    role: Message.Role,
    text: str,
    offers: Iterable[Offer],
    event: str,
    actor: Actor,
    draft: Draft | None = None,
) -> Message:
    message = transcript.append(
        conversation, role, text, event=event, actor=actor, sent_by=actor.staff, draft=draft
    )
    message.offers.add(*showing.show(conversation.booking, offers, actor=actor))
    conversation.waiting_since = None
    conversation.save(update_fields=["state", "waiting_since"])
    return message
