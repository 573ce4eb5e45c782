"""Private notes. They are not messages, so nothing that reads a conversation can meet one."""

from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.offers import tokens
from review.conversations import masking
from review.conversations.handover import CONTACT_CENTRE
from review.models import Conversation
from review.models.handovers import Note

LONGEST_NOTE = 2_000


@transaction.atomic
def leave(conversation: Conversation, text: str, *, actor: Actor) -> Note:
    """Any colleague may, whoever has the conversation."""
    staff = actor.require(*CONTACT_CENTRE)
    if not (text := clean(text)):
        raise Invalid("Write the note.")
    conversation.lock()
    if (last := conversation.notes.last()) and (last.author_id, last.text) == (staff.pk, text):
        return last  # A double click.
    note = conversation.notes.create(author=staff, text=text)
    events.record("note.left", note, actor=actor)
    return note


def clean(text: str) -> str:
    """Card numbers and tokens are no more at home in a note than in a message."""
    text = text.strip()
    if len(text) > LONGEST_NOTE:
        raise Invalid(f"The note has {len(text):,} characters, and the most is {LONGEST_NOTE:,}.")
    return masking.masked(tokens.redact(text))
