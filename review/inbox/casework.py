"""Private notes. They are not messages, so nothing that reads a conversation can meet one."""

# MERGED: Calls that staff owe. The desk places none: it remembers them, and says when one is
# MERGED: late.

# MERGED: Passing a conversation to a colleague, or to the airline's own helpdesk.

# MERGED: A conversation as staff read it: the messages, and between them what the passenger never
# MERGED: sees.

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
from rebooking.models import Booking, Offer
from rebooking.offers import tokens
from review.conversations import handover, masking, notices, thread
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import ownership
from review.models import MAX_TICKET_LENGTH, Callback, Conversation, Note, Overrule, Transfer

MAX_NOTE_LENGTH = 2_000


MAX_CALLBACK_DELAY = timedelta(days=30)
_NUMBER = re.compile(r"\+?(?:[ ().-]{0,2}[0-9]){5,15}(?: ?(?:x|ext\.?) ?[0-9]{1,6})?", re.I)
_LONGEST_NUMBER = 40


# It reaches the passenger in a notice, which meets no check: so no sentence and no link.
_TICKET = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{0,{MAX_TICKET_LENGTH - 1}}}")


@transaction.atomic
def add_note(conversation: Conversation, text: str, *, actor: Actor) -> Note:
    """Any colleague may, whoever has the conversation."""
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
    """Card numbers and tokens are no more at home in a note than in a message."""
    text = text.strip()
    if len(text) > MAX_NOTE_LENGTH:
        raise Invalid(
            f"The note has {len(text):,} characters, and the most is {MAX_NOTE_LENGTH:,}."
        )
    return masking.masked(tokens.redact(text))


def open_callbacks() -> QuerySet[Callback]:
    """Closing a conversation or handing it back does not cancel these."""
    return Callback.objects.filter(done_at=None).order_by("due_at")


@transaction.atomic
def add_callback(
    conversation: Conversation, *, number: str, due_at: datetime, about: str = "", actor: Actor
) -> Callback:
    staff = actor.require(*CONTACT_CENTRE)
    number, about = " ".join(number.split()), _clean_note(about)
    if len(number) > _LONGEST_NUMBER or not _NUMBER.fullmatch(number):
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
    staff = actor.require(*CONTACT_CENTRE)
    Booking.lock(callback.booking_id)
    if not open_callbacks().filter(pk=callback.pk).update(done_at=timezone.now(), done_by=staff):
        raise Stale("This call has already been made.")
    events.record("callback.made", callback, actor=actor)


def escalate_overdue_callbacks() -> None:
    overdue = open_callbacks().filter(due_at__lte=timezone.now(), escalated_at=None)
    jobs.run_each(overdue[: jobs.BATCH], _escalate)


@transaction.atomic
def _escalate(callback: Callback) -> None:
    booking = Booking.lock(callback.booking_id)
    if (
        open_callbacks()
        .filter(pk=callback.pk, escalated_at=None)
        .update(escalated_at=timezone.now())
    ):
        events.record("callback.overdue", callback, actor=DESK)
        raise_alert(Topic.UNANSWERED, f"{booking} is owed a call that {callback.author} noted.")


@transaction.atomic
def transfer_to_colleague(
    conversation: Conversation, colleague_id: int | None, *, note: str, seen: int, actor: Actor
) -> Transfer:
    """The passenger's wait runs on, so passing work around never hides it from a lead."""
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
    """It stays with staff, though nobody's, so that whatever they write next reaches a person."""
    staff = actor.require(*CONTACT_CENTRE)
    ticket, note = _clean_ticket(conversation, ticket), _clean_note(note)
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
            f"A ticket reference is up to {MAX_TICKET_LENGTH} letters, digits, hyphens and "
            "underscores, such as HD-20417. The passenger will see it."
        )
    if Booking.objects.filter(locator=ticket.upper()).exclude(pk=conversation.booking_id).exists():
        raise Invalid("That is another customer's booking reference, not a ticket's.")
    return ticket


@dataclass(frozen=True)
class TimelineItem:
    at: datetime
    record: Model
    offers: list[Offer] = field(default_factory=list)
    overrule: Overrule | None = None

    @property
    def kind(self) -> str:
        return str(self.record._meta.model_name)


def timeline(conversation: Conversation) -> list[TimelineItem]:
    logged = Overrule.objects.filter(message__conversation=conversation)
    overrules = {each.message_id: each for each in logged}
    said = [
        TimelineItem(each.message.at, each.message, each.offers, overrules.get(each.message.pk))
        for each in thread.entries(conversation)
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
