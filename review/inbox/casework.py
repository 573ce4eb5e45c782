"""What staff record about a conversation: private notes, callbacks and transfers.

None of these is a `Message`, so no code that reads the conversation for the passenger or the
assistant can come across them. `timeline` merges them with the messages, for staff only.
"""

import heapq
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter

from django.db import transaction
from django.db.models import Model, QuerySet
from django.utils import timezone

from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Offer
from rebooking.offers import tokens
from review.conversations import handover, masking, notices, thread
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import ownership
from review.models import MAX_TICKET_LENGTH, Callback, Conversation, Note, Overrule, Transfer

MAX_NOTE_LENGTH = 2_000

MAX_CALLBACK_DELAY = timedelta(days=30)
_PHONE_NUMBER = re.compile(r"\+?(?:[ ().-]{0,2}[0-9]){5,15}(?: ?(?:x|ext\.?) ?[0-9]{1,6})?", re.I)
_MAX_PHONE_LENGTH = 40

# A ticket reference goes to the passenger in a notice, and notices are not checked. So the pattern
# leaves no room for a sentence or a link.
_TICKET = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{MAX_TICKET_LENGTH - 1}}}")


@dataclass(frozen=True)
class TimelineItem:
    """A message, hand-over, note, transfer or callback, as staff's page shows it."""

    at: datetime
    record: Model
    offers: list[Offer] = field(default_factory=list)
    overrule: Overrule | None = None

    @property
    def kind(self) -> str:
        return str(self.record._meta.model_name)


def timeline(conversation: Conversation) -> list[TimelineItem]:
    """Return the messages and staff's private records together, in time order."""
    logged = Overrule.objects.filter(message__conversation=conversation)
    overrules = {overrule.message_id: overrule for overrule in logged}
    said = [
        TimelineItem(entry.message.at, entry.message, entry.offers, overrules.get(entry.message.pk))
        for entry in thread.entries(conversation)
    ]
    private = [
        [TimelineItem(record.at, record) for record in records]
        for records in (
            conversation.handovers.all(),
            conversation.notes.select_related("author"),
            conversation.transfers.select_related("author", "colleague"),
            conversation.callbacks.select_related("author", "done_by"),
        )
    ]
    return list(heapq.merge(said, *private, key=attrgetter("at")))


# Notes


@transaction.atomic
def add_note(conversation: Conversation, text: str, *, actor: Actor) -> Note:
    """Add a private note. Any reviewer or lead may, whoever owns the conversation."""
    staff = actor.require(*CONTACT_CENTRE)
    if not (text := _clean_note(text)):
        raise Invalid("Write the note.")
    conversation.lock()
    if (last := conversation.notes.last()) and (last.author_id, last.text) == (staff.pk, text):
        return last  # A double click.
    note = conversation.notes.create(author=staff, text=text)
    events.record("note.left", note, actor=actor)
    return note


def _clean_note(text: str) -> str:
    """Check a note's length, and remove tokens and card and passport numbers, as from a message."""
    text = text.strip()
    if len(text) > MAX_NOTE_LENGTH:
        raise Invalid(
            f"The note has {len(text):,} characters, and the most is {MAX_NOTE_LENGTH:,}."
        )
    return masking.masked(tokens.redact(text))


# Callbacks


def open_callbacks() -> QuerySet[Callback]:
    """Return the calls still to be made. Closing or handing back a conversation cancels none."""
    return Callback.objects.filter(done_at=None).order_by("due_at")


@transaction.atomic
def add_callback(
    conversation: Conversation, *, number: str, due_at: datetime, about: str = "", actor: Actor
) -> Callback:
    """Record that staff owe the passenger a phone call.

    The desk only tracks it, and places no calls.
    """
    staff = actor.require(*CONTACT_CENTRE)
    number, about = " ".join(number.split()), _clean_note(about)
    if len(number) > _MAX_PHONE_LENGTH or not _PHONE_NUMBER.fullmatch(number):
        raise Invalid("Write the phone number in digits, such as +1 212 555 0142.")
    if not timedelta(0) < due_at - timezone.now() <= MAX_CALLBACK_DELAY:
        raise Invalid(f"A callback must be due within the next {MAX_CALLBACK_DELAY.days} days.")
    conversation.lock()
    callback, is_new = conversation.callbacks.get_or_create(
        number=number, due_at=due_at, text=about, done_at=None, defaults={"author": staff}
    )
    if is_new:
        events.record("callback.noted", callback, actor=actor, due_at=due_at.isoformat())
    return callback


@transaction.atomic
def complete_callback(callback: Callback, *, actor: Actor) -> None:
    """Record that the call has been made."""
    staff = actor.require(*CONTACT_CENTRE)
    Booking.lock(callback.booking_id)
    if not open_callbacks().filter(pk=callback.pk).update(done_at=timezone.now(), done_by=staff):
        raise Stale("This call has already been made.")
    events.record("callback.made", callback, actor=actor)


def escalate_overdue_callbacks() -> None:
    """Periodic job: raise one alert for each callback that is late."""
    overdue = open_callbacks().filter(due_at__lte=timezone.now(), escalated_at=None)
    jobs.run_each(overdue[: jobs.BATCH], _escalate_callback)


@transaction.atomic
def _escalate_callback(callback: Callback) -> None:
    booking = Booking.lock(callback.booking_id)
    unescalated = open_callbacks().filter(pk=callback.pk, escalated_at=None)
    if unescalated.update(escalated_at=timezone.now()):
        events.record("callback.overdue", callback, actor=DESK)
        raise_alert(Topic.UNANSWERED, f"{booking} is owed a call that {callback.author} noted.")


# Transfers


@transaction.atomic
def transfer_to_colleague(
    conversation: Conversation, colleague_id: int | None, *, note: str, seen: int, actor: Actor
) -> Transfer:
    """Make a colleague the owner, with a note for them.

    The passenger's wait is not reset, so passing work around cannot hide it from a lead.
    """
    staff = actor.require(*CONTACT_CENTRE)
    others = ownership.contact_centre().exclude(pk=staff.pk)
    if (colleague := others.filter(pk=colleague_id or 0).first()) is None:
        raise Invalid("Choose another reviewer or lead to pass it to.")
    if not (note := _clean_note(note)):
        raise Invalid(f"Leave {colleague} a note, so that the passenger need not start again.")
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    transfer = conversation.transfers.create(author=staff, colleague=colleague, text=note)
    events.record("conversation.transferred", transfer, actor=actor)
    handover.assign(conversation, colleague, actor=actor)
    return transfer


@transaction.atomic
def transfer_to_helpdesk(
    conversation: Conversation, ticket: str, *, note: str = "", seen: int, actor: Actor
) -> Transfer:
    """Record that the airline's own helpdesk has the case, and give the passenger its reference.

    The conversation stays with staff, without an owner, so the next message reaches a person.
    """
    staff = actor.require(*CONTACT_CENTRE)
    ticket, note = _clean_ticket(conversation, ticket), _clean_note(note)
    handover.lock_for_staff(conversation, seen=seen, actor=actor)
    transfer = conversation.transfers.create(author=staff, ticket=ticket, text=note)
    events.record("conversation.sent_to_the_helpdesk", transfer, actor=actor)
    conversation.ticket = ticket
    conversation.save(update_fields=["ticket", *conversation.end_wait()])
    handover.assign(conversation, None, actor=actor, because="helpdesk")
    notices.post(
        conversation.booking,
        phrase(
            "We have passed your case to the airline's helpdesk. Your reference is {ticket}. "
            "If you write here again, a member of staff will read it.",
            ticket=ticket,
        ),
        (notices.About.HELPDESK, conversation.booking_id),
    )
    return transfer


def _clean_ticket(conversation: Conversation, ticket: str) -> str:
    ticket = ticket.strip().removeprefix("#")
    if not _TICKET.fullmatch(ticket):
        raise Invalid(
            f"A ticket reference is up to {MAX_TICKET_LENGTH} letters, digits, hyphens and "
            "underscores, such as HD-20417. The passenger will see it."
        )
    if Booking.objects.filter(locator=ticket.upper()).exclude(pk=conversation.booking_id).exists():
        raise Invalid("That is another customer's booking reference, not a ticket's.")
    return ticket
