"""Passing a conversation to a colleague, or to the airline's own helpdesk."""

import re

from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.models import Booking
from review.conversations import handover, notices
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import notes, ownership
from review.models import Conversation
from review.models.conversations import LONGEST_TICKET
from review.models.handovers import Transfer

# It reaches the passenger in a notice, which meets no check: so no sentence and no link.
_TICKET = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{LONGEST_TICKET - 1}}}")


@transaction.atomic
def to_a_colleague(
    conversation: Conversation, colleague_id: int | None, *, note: str, seen: int, actor: Actor
) -> Transfer:
    """The passenger's wait runs on, so passing work around never hides it from a lead."""
    staff = actor.require(*CONTACT_CENTRE)
    others = ownership.contact_centre().exclude(pk=staff.pk)
    if (colleague := others.filter(pk=colleague_id or 0).first()) is None:
        raise Invalid("Choose another reviewer or lead to pass it to.")
    if not (note := notes.clean(note)):
        raise Invalid(f"Leave {colleague} a note, so that the passenger need not start again.")
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    transfer = conversation.transfers.create(author=staff, colleague=colleague, text=note)
    events.record("conversation.transferred", transfer, actor=actor)
    handover.assign(conversation, colleague, actor=actor)
    return transfer


@transaction.atomic
def to_the_helpdesk(
    conversation: Conversation, ticket: str, *, note: str = "", seen: int, actor: Actor
) -> Transfer:
    """It stays with staff, though nobody's, so that whatever they write next reaches a person."""
    staff = actor.require(*CONTACT_CENTRE)
    ticket, note = _clean_ticket(conversation, ticket), notes.clean(note)
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    transfer = conversation.transfers.create(author=staff, ticket=ticket, text=note)
    events.record("conversation.sent_to_the_helpdesk", transfer, actor=actor)
    conversation.ticket, conversation.waiting_since = ticket, None
    conversation.save(update_fields=["ticket", "waiting_since"])
    handover.assign(conversation, None, actor=actor, because="helpdesk")
    notices.post(
        conversation.booking,
        f"We have passed your case to the airline's helpdesk. Your reference is {ticket}. "
        "If you write here again, a member of staff will read it.",
    )
    return transfer


def _clean_ticket(conversation: Conversation, ticket: str) -> str:
    ticket = ticket.strip().removeprefix("#")
    if not _TICKET.fullmatch(ticket):
        raise Invalid(
            f"A ticket reference is up to {LONGEST_TICKET} letters, digits, hyphens and "
            "underscores, such as HD-20417. The passenger will see it."
        )
    if Booking.objects.filter(locator=ticket.upper()).exclude(pk=conversation.booking_id).exists():
        raise Invalid("That is another customer's booking reference, not a ticket's.")
    return ticket
