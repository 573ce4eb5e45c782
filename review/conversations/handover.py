"""Moving a conversation between the assistant and people."""

# MERGED: What code can tell staff about a case when the assistant has left no notes.

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core import events, jobs, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Role, Staff
from rebooking.core.policy import KILL_SWITCH
from rebooking.models import Booking, Offer
from rebooking.models.offers import pending_rebooking
from review import drafts
from review.conversations import urgency
from review.models import Category, Conversation, Draft, Handover, Message

State = Conversation.State
CONTACT_CENTRE = (Role.REVIEWER, Role.LEAD)
_TAKING = (Handover.Reason.DRAFT_REJECTED, Handover.Reason.TAKEN_OVER)
_GIVEN_UP = {
    Handover.Reason.DRAFT_REJECTED: (Draft.State.REJECTED,),
    Handover.Reason.TAKEN_OVER: (Draft.State.WAITING, Draft.State.DECIDED),
}


_LONGEST_QUOTE = 300
_LONGEST_BURST = 10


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
    """The assistant stays silent from here until staff hand the conversation back.

    Whoever rejects a draft or takes over has the conversation. Otherwise it joins the pool.
    """
    taker = actor.require(*CONTACT_CENTRE) if reason in _TAKING else None
    conversation.lock()
    is_there_already = conversation.is_with_staff and (conversation.waiting_since or taker)
    if notes.summary or not is_there_already:
        _move_to_staff(conversation, reason, _filled_in(conversation, reason, notes), actor)
    if taker:
        assign(conversation, taker, actor=actor)


@transaction.atomic
def hand_back(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    lock_for_staff(conversation, seen=seen, actor=actor)
    if policy.kill_switch_is_on():
        raise Refusal("The kill switch is on, so conversations stay with people.")
    _give_back(conversation, seen, actor)


def waiting_only_for(reason: Handover.Reason) -> QuerySet[Conversation]:
    """Those that wait in the pool for this reason and no other."""
    others = Handover.objects.filter(conversation=OuterRef("pk"), at__gte=OuterRef("waiting_since"))
    return Conversation.objects.filter(
        ~Exists(others.exclude(reason=reason)),
        state=State.WITH_STAFF,
        owner=None,
        ticket="",
        handovers__reason=reason,
        handovers__at__gte=F("waiting_since"),
    )


@transaction.atomic
def cancel(conversation: Conversation, reason: Handover.Reason) -> None:
    """The reason has passed. Unless someone has it, or something else brought it, it goes back."""
    conversation.lock()
    if waiting_only_for(reason).filter(pk=conversation.pk).exists() and not KILL_SWITCH.get():
        _give_back(conversation, conversation.last_spoken, DESK)


@transaction.atomic
def close(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """It opens again if the passenger writes."""
    lock_for_staff(conversation, seen=seen, actor=actor)
    _leave(conversation, State.CLOSED)
    events.record("conversation.closed", conversation, actor=actor)


def lock_for_staff(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """Staff act only on a conversation that is theirs, and whose last message they have read.

    One that is nobody's becomes theirs.
    """
    staff = actor.require(*CONTACT_CENTRE)
    conversation.lock()
    if not conversation.is_with_staff:
        raise Stale("This conversation is not with staff. Take it over first. Nothing changed.")
    if conversation.owner_id not in (None, staff.pk):
        raise already_owned_error(conversation)
    if conversation.last_spoken != seen:
        raise Stale("A new message has arrived. Read it, then try again. Nothing changed.")
    assign(conversation, staff, actor=actor)


def last_arrival(conversation: Conversation) -> int:
    """The id of the latest hand-over that brought work, as opposed to someone's taking it."""
    arrivals = conversation.handovers.exclude(reason__in=_TAKING)
    return arrivals.values_list("pk", flat=True).last() or 0


@contextmanager
def unless_more_has_arrived(conversation: Conversation, *, seen: int) -> Iterator[None]:
    """Finance or a button can leave a passenger owed an answer though nobody has written."""
    with transaction.atomic():
        conversation.lock()
        if last_arrival(conversation) > seen:
            raise Stale("Something new needs an answer. Read it, then try again. Nothing changed.")
        yield


def assign(conversation: Conversation, owner: Staff | None, *, actor: Actor, **why: str) -> None:
    """Give it to someone, or to the pool. The caller holds the booking's lock."""
    before = conversation.owner_id
    conversation.owner, conversation.owner_active_at = owner, timezone.now() if owner else None
    conversation.save(update_fields=["owner", "owner_active_at"])
    if conversation.owner_id != before:
        event = "conversation.assigned" if owner else "conversation.returned_to_the_pool"
        events.record(event, conversation, actor=actor, was=before, to=conversation.owner_id, **why)


def already_owned_error(conversation: Conversation) -> Stale:
    return Stale(f"{conversation.owner} has this conversation now. Nothing changed.", code="owned")


def divert_if_killed() -> None:
    """The door would stop these anyway. This puts them before people now rather than then."""
    if KILL_SWITCH.get():
        caught = Conversation.objects.filter(state__in=Conversation.WITH_THE_ASSISTANT)
        jobs.run_each(caught[: jobs.BATCH], _divert)


@transaction.atomic
def _divert(conversation: Conversation) -> None:
    conversation.lock()
    if conversation.state in Conversation.WITH_THE_ASSISTANT:
        hand_over(conversation, Handover.Reason.KILL_SWITCH, actor=DESK)


def _move_to_staff(
    conversation: Conversation, reason: Handover.Reason, notes: Notes, actor: Actor
) -> None:
    drafts.supersede(conversation, actor=actor)
    conversation.state = State.WITH_STAFF
    conversation.waiting_since = conversation.waiting_since or timezone.now()
    booking = conversation.booking
    shown = booking.offers.filter(state=Offer.State.SHOWN)
    conversation.departs = urgency.next_departure(booking, shown)
    conversation.save(update_fields=["state", "waiting_since", "departs"])
    handover = conversation.handovers.create(
        reason=reason,
        note=notes.summary,
        candidate_reply=notes.candidate_reply,
        uncertain=notes.uncertain,
        sources=list(notes.sources),
    )
    events.record("conversation.handed_to_staff", handover, actor=actor, reason=reason)


def _filled_in(conversation: Conversation, reason: Handover.Reason, notes: Notes) -> Notes:
    """Nobody starts from a blank page: there are the records, and any draft that is given up."""
    if notes.summary:
        return notes
    summary = _summarise_records(conversation)
    draft = conversation.drafts.filter(state__in=_GIVEN_UP.get(reason, ())).last()
    if draft is None:
        return replace(notes, summary=summary)
    summary = f"{_summarise_rejection(draft)} {summary}".strip()
    return Notes(summary, draft.edit or draft.text, draft.uncertain, draft.sources)


def _give_back(conversation: Conversation, last_spoken: int, actor: Actor) -> None:
    events.record("conversation.handed_back", conversation, actor=actor)
    if conversation.messages.filter(number=last_spoken, role=Message.Role.PASSENGER).exists():
        _leave(conversation, State.ASSISTANT_WORKING, conversation.waiting_since or timezone.now())
        drafts.ask_assistant(conversation, actor=actor)
    else:
        _leave(conversation, State.WITH_PASSENGER)


def _leave(
    conversation: Conversation, state: Conversation.State, waiting_since: datetime | None = None
) -> None:
    conversation.state, conversation.waiting_since = state, waiting_since
    conversation.owner, conversation.owner_active_at, conversation.ticket = None, None, ""
    conversation.save(
        update_fields=["state", "waiting_since", "owner", "owner_active_at", "ticket"]
    )


def _summarise_records(conversation: Conversation) -> str:
    booking = conversation.booking
    sentences = [_unanswered(conversation), _trip(booking), *_money(booking), _offered(booking)]
    return " ".join(filter(None, sentences))


def _summarise_rejection(draft: Draft) -> str:
    if draft.state != Draft.State.REJECTED or not draft.review.category:
        return ""
    category = Category(draft.review.category)
    return f"{draft.review.reviewer}: {category.meaning.lower()} ({category.label})."


def _unanswered(conversation: Conversation) -> str:
    spoken = conversation.messages.exclude(role=Message.Role.NOTICE).reverse()[:_LONGEST_BURST]
    burst = list(takewhile(lambda each: each.role == Message.Role.PASSENGER, spoken))
    words = " ".join(word for each in reversed(burst) for word in each.text.split())
    return f"The passenger wrote: “{Truncator(words).chars(_LONGEST_QUOTE)}”" if words else ""


def _trip(booking: Booking) -> str:
    if change := pending_rebooking(booking):
        return f"{change} is still confirming, and is not booked yet."
    journey = trips.journey_to_change(booking)
    if journey is None:
        return "They have no flight ahead."
    if journey.trouble is None:
        return f"No flight ahead is disrupted. The next is {journey.segments[0]}."
    broken = [each for each in journey.segments if trips.is_broken(each)] or journey.segments
    return f"{journey.trouble.label}: {'; '.join(map(str, broken))}."


def _money(booking: Booking) -> list[str]:
    due = None if booking.is_confirming else entitlements.refund_due(booking)
    owed = [f"They can have a refund of {due.amount}."] if due else []
    requests = booking.refund_requests.select_related("offer")
    return owed + [f"{each.offer}: {each.get_state_display().lower()}." for each in requests]


def _offered(booking: Booking) -> str:
    shown = booking.offers.filter(state=Offer.State.SHOWN).prefetch_related("legs__flight")
    return f"On offer: {'; '.join(map(str, shown))}." if shown else ""
