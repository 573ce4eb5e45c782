"""Between the assistant and the reviewer: queueing drafts, and taking stale ones out."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from rebooking.core import events, work
from rebooking.core.actors import DESK
from rebooking.core.policy import kill_switch
from rebooking.models import Offer
from review import drafts, handover
from review.models import Conversation, Draft, Handover


def queue() -> QuerySet[Draft]:
    """Longest wait first. Writing again does not send a passenger to the back."""
    waiting = Draft.objects.filter(state=Draft.State.WAITING)
    return waiting.order_by("conversation__waiting_since", "id")


@transaction.atomic
def admit(draft_id: int) -> None:
    conversation = Conversation.objects.get(drafts=draft_id)
    conversation.lock()
    draft = conversation.drafts.get(pk=draft_id)
    if draft.state != Draft.State.NEW:
        return
    if kill_switch.is_thrown():
        handover.hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
        return
    draft.state, conversation.state = Draft.State.WAITING, Conversation.State.IN_REVIEW
    draft.save(update_fields=["state"])
    conversation.save(update_fields=["state"])
    events.record("draft.queued_for_review", draft, actor=DESK)


def admit_forgotten() -> None:
    new = Draft.objects.filter(state=Draft.State.NEW)
    work.each(new.values_list("pk", flat=True)[: work.BATCH], admit)


@transaction.atomic
def redraft(draft: Draft) -> None:
    """Have the assistant start again, because the facts behind its draft are out of date."""
    draft.conversation.lock()
    if Draft.objects.filter(pk=draft.pk, state__in=Draft.LIVE).exists():
        drafts.ask_assistant(draft.conversation, actor=DESK)


def redraft_after_acceptance(*, offer: Offer, **_: Any) -> None:
    """The passenger took an earlier card while a reply about the old trip was on its way."""
    on_its_way = (Conversation.State.ASSISTANT_WORKING, Conversation.State.IN_REVIEW)
    for conversation in Conversation.objects.filter(booking=offer.booking, state__in=on_its_way):
        drafts.ask_assistant(conversation, actor=DESK)
