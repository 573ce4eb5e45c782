"""Drafts, as the assistant may touch them. Callers hold the booking's lock."""

from collections.abc import Iterable

from rebooking import offers
from rebooking.core import events, work
from rebooking.core.actors import ASSISTANT, Actor
from rebooking.models import Offer
from review import signals
from review.models import Conversation, Draft, Message, Mode


def ask_assistant(conversation: Conversation, *, actor: Actor) -> None:
    """Drop whatever the assistant had prepared, and have it answer the passenger's last word."""
    supersede(conversation, actor=actor)
    conversation.state = Conversation.State.ASSISTANT_WORKING
    conversation.save(update_fields=["state"])
    message = conversation.last_from_passenger
    signals.reply_wanted.send(Conversation, conversation=conversation, message=message)


def store(
    message: Message,
    text: str,
    proposed: Iterable[Offer],
    *,
    mode: str = Mode.EXECUTOR,
    sources: Iterable[object] = (),
) -> Draft:
    """The end of the assistant's turn. It has no say in what happens next."""
    draft = Draft.objects.create(
        conversation=message.conversation,
        answers=message,
        text=text,
        mode=mode,
        sources=list(sources),
    )
    draft.offers.add(*proposed)
    events.record("draft.written", draft, actor=ASSISTANT)
    work.ring("review.admit", draft.pk)
    return draft


def supersede(conversation: Conversation, *, actor: Actor) -> None:
    for draft in conversation.drafts.filter(state__in=Draft.LIVE):
        draft.state = Draft.State.SUPERSEDED
        draft.save(update_fields=["state"])
        events.record("draft.superseded", draft, actor=actor)
    unsent = conversation.booking.offers.filter(state__in=Offer.OPEN, shown_at=None)
    offers.withdraw(unsent, because="Its reply was never sent.", actor=actor)
