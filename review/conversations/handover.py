"""Moving a conversation from the assistant to staff, and back.

A conversation that is with staff either has an owner or waits in the pool, from which anyone can
take it. Each hand-over stores a reason and notes for whoever picks it up.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import takewhile

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, trips
from rebooking.core import events, jobs, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import Role, Staff
from rebooking.core.policy import KILL_SWITCH
from rebooking.models import Booking, Offer
from rebooking.models.offers import pending_rebooking
from review import drafts, signals
from review.conversations import party_wording, topics, urgency
from review.models import Category, Conversation, Draft, Handover, Message

State, Priority = Conversation.State, Conversation.Priority
CONTACT_CENTRE = (Role.REVIEWER, Role.LEAD)
"""The roles that may review drafts and answer passengers."""
_TAKES_OWNERSHIP = (Handover.Reason.DRAFT_REJECTED, Handover.Reason.TAKEN_OVER)
"""Reasons for which the person who causes the hand-over becomes the owner."""
_DISCARDED_STATES = {
    Handover.Reason.DRAFT_REJECTED: (Draft.State.REJECTED,),
    Handover.Reason.TAKEN_OVER: (Draft.State.WAITING, Draft.State.DECIDED),
}
"""For those reasons, the states of a draft that is worth offering as a starting point."""
_PRIORITIES = {
    Handover.Reason.DANGER: Priority.DANGER,
    Handover.Reason.SPECIAL_CARE: Priority.NEEDS_CARE,
}

_MAX_QUOTE_LENGTH = 300
_MAX_UNANSWERED = 30


@dataclass(frozen=True)
class Notes:
    """What a hand-over tells the staff who pick it up. The passenger sees none of it."""

    summary: str = ""
    candidate_reply: str = ""
    uncertain: str = ""
    sources: Sequence[dict[str, object]] = ()
    language: str = ""


_NO_NOTES = Notes()


# To staff


@transaction.atomic
def hand_over(
    conversation: Conversation, reason: Handover.Reason, *, notes: Notes = _NO_NOTES, actor: Actor
) -> None:
    """Move the conversation to staff. The assistant stays silent until it is handed back.

    Whoever rejects a draft or takes over becomes the owner. Otherwise it joins the pool.

    If it is with staff already it keeps its owner and its wait, but a more urgent reason raises its
    priority. Danger alerts staff, once for each wait.
    """
    taker = actor.require(*CONTACT_CENTRE) if reason in _TAKES_OWNERSHIP else None
    conversation.lock()
    may_be_unread = conversation.state == State.ASSISTANT_WORKING
    is_there_already = conversation.is_with_staff and (conversation.waiting_since or taker)
    is_more_urgent = not taker and _PRIORITIES.get(reason, Priority.NORMAL) < conversation.priority
    if notes.summary or is_more_urgent or not is_there_already:
        _move_to_staff(conversation, reason, _complete_notes(conversation, reason, notes), actor)
    if taker:
        assign(conversation, taker, actor=actor)
    if may_be_unread:
        texts = unanswered(conversation)
        signals.left_to_staff.send(Conversation, conversation=conversation, texts=texts)


def divert_if_killed() -> None:
    """Periodic job: while the kill switch is on, hand the assistant's conversations to staff.

    The door would refuse their drafts anyway. This gets them to a person sooner.
    """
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
    changed = [] if reason in _TAKES_OWNERSHIP else _prioritise(conversation, reason)
    changed += topics.note(conversation, unanswered(conversation), reason)
    conversation.save(update_fields={"state", "waiting_since", "departs", *changed})
    handover = conversation.handovers.create(
        reason=reason,
        topic=conversation.topic,
        note=notes.summary,
        candidate_reply=notes.candidate_reply,
        uncertain=notes.uncertain,
        sources=list(notes.sources),
        language=notes.language,
    )
    events.record("conversation.handed_to_staff", handover, actor=actor, reason=reason)


def _prioritise(conversation: Conversation, reason: Handover.Reason) -> list[str]:
    """Raise the priority to that of a new hand-over, and return the fields to save."""
    changed, priority = conversation.forget_self_service(), _PRIORITIES.get(reason, Priority.NORMAL)
    if priority >= conversation.priority:
        return changed
    conversation.priority = priority
    if conversation.is_in_danger:
        raise_alert(Topic.DANGER, f"{conversation.booking} needs a person now.")
    return [*changed, "priority"]


# While it is with staff


def lock_for_staff(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """Lock the conversation for an action by staff, and make the actor its owner.

    Raise `Stale` unless it is with staff, nobody else owns it, and `seen` is the number of its
    latest message other than a notice. So nobody acts without having read that message.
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


@contextmanager
def lock_unless_newer(conversation: Conversation, *, seen: int) -> Iterator[None]:
    """Run the block under the lock, or raise `Stale` if there is a hand-over later than `seen`.

    Finance, or a button on the passenger's page, can bring new work without a new message.
    """
    with transaction.atomic():
        conversation.lock()
        if latest_id(conversation) > seen:
            raise Stale("Something new needs an answer. Read it, then try again. Nothing changed.")
        yield


def latest_id(conversation: Conversation) -> int:
    """Return the id of the latest hand-over that brought new work, or 0."""
    return arrivals(conversation).values_list("pk", flat=True).last() or 0


def arrivals(conversation: Conversation) -> QuerySet[Handover]:
    """Return the hand-overs that brought new work. Taking over brings none."""
    return conversation.handovers.exclude(reason__in=_TAKES_OWNERSHIP)


def assign(conversation: Conversation, owner: Staff | None, *, actor: Actor, **why: str) -> None:
    """Set the owner, or with None return it to the pool. The caller holds the booking's lock."""
    before = conversation.owner_id
    conversation.owner, conversation.owner_active_at = owner, timezone.now() if owner else None
    conversation.save(update_fields=["owner", "owner_active_at"])
    if conversation.owner_id != before:
        event = "conversation.assigned" if owner else "conversation.returned_to_the_pool"
        events.record(event, conversation, actor=actor, was=before, to=conversation.owner_id, **why)


def already_owned_error(conversation: Conversation) -> Stale:
    return Stale(f"{conversation.owner} has this conversation now. Nothing changed.", code="owned")


# Away from staff


@transaction.atomic
def hand_back(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """Return the conversation to the assistant. `seen` is as for `lock_for_staff`."""
    lock_for_staff(conversation, seen=seen, actor=actor)
    if policy.kill_switch_is_on():
        raise Refusal("The kill switch is on, so conversations stay with people.")
    _give_back(conversation, seen, actor)


@transaction.atomic
def close(conversation: Conversation, *, seen: int, actor: Actor) -> None:
    """Close the conversation. It reopens if the passenger writes again."""
    lock_for_staff(conversation, seen=seen, actor=actor)
    _leave_staff(conversation, State.CLOSED)
    events.record("conversation.closed", conversation, actor=actor)


@transaction.atomic
def close_self_served(conversation: Conversation, *, actor: Actor) -> None:
    """Close the conversation of a passenger who served themselves, unless they need more."""
    conversation.lock()
    if conversation.is_with_staff and not conversation.may_need_nothing:
        raise Stale("This passenger may still need an answer. Read it first. Nothing changed.")
    close(conversation, seen=conversation.last_spoken, actor=actor)


@transaction.atomic
def cancel(conversation: Conversation, reason: Handover.Reason) -> None:
    """Hand the conversation back, because `reason` no longer applies.

    It stays with staff if it has an owner or another reason, or if the kill switch is on.
    """
    conversation.lock()
    if waiting_only_for(reason).filter(pk=conversation.pk).exists() and not KILL_SWITCH.get():
        _give_back(conversation, conversation.last_spoken, DESK)


def hand_back_after_stale_feed() -> None:
    """Periodic job: undo hand-overs caused by a stale feed, once the feed is fresh again.

    The feed is the reservation system's updates. Conversations that staff have started on stay with
    them.
    """
    untouched = list(waiting_only_for(Handover.Reason.FEED_STALE)[: jobs.BATCH])
    if untouched and not feed.is_stale():
        jobs.run_each(untouched, lambda waiting: cancel(waiting, Handover.Reason.FEED_STALE))


def waiting_only_for(reason: Handover.Reason) -> QuerySet[Conversation]:
    """Return the conversations that are in the pool for this reason and no other."""
    others = Handover.objects.filter(conversation=OuterRef("pk"), at__gte=OuterRef("waiting_since"))
    return Conversation.objects.filter(
        ~Exists(others.exclude(reason=reason)),
        state=State.WITH_STAFF,
        owner=None,
        ticket="",
        handovers__reason=reason,
        handovers__at__gte=F("waiting_since"),
    )


def _give_back(conversation: Conversation, last_spoken: int, actor: Actor) -> None:
    """Return the conversation to the assistant, which answers if the passenger spoke last."""
    events.record("conversation.handed_back", conversation, actor=actor)
    if conversation.messages.filter(number=last_spoken, role=Message.Role.PASSENGER).exists():
        waiting_since = conversation.waiting_since or timezone.now()
        _leave_staff(conversation, State.ASSISTANT_WORKING, waiting_since)
        drafts.ask_assistant(conversation, actor=actor)
    else:
        _leave_staff(conversation, State.WITH_PASSENGER)


def _leave_staff(
    conversation: Conversation, state: Conversation.State, waiting_since: datetime | None = None
) -> None:
    """Take the conversation out of the inbox, and put it in `state`."""
    conversation.state, conversation.waiting_since = state, waiting_since
    conversation.owner, conversation.owner_active_at, conversation.ticket = None, None, ""
    conversation.priority, conversation.self_served = Priority.NORMAL, None
    conversation.topic, conversation.wrote_in = "", ""
    casework = ["owner", "owner_active_at", "ticket", "priority", "self_served"]
    conversation.save(update_fields=["state", "waiting_since", "topic", "wrote_in", *casework])


# Notes written from the records


def _complete_notes(conversation: Conversation, reason: Handover.Reason, notes: Notes) -> Notes:
    """Return `notes` if they have a summary. Otherwise write some from the records."""
    if notes.summary:
        return notes
    summary = _summarise_records(conversation)
    draft = conversation.drafts.filter(state__in=_DISCARDED_STATES.get(reason, ())).last()
    if draft is None:
        return replace(notes, summary=summary)
    summary = f"{_summarise_rejection(draft)} {summary}".strip()
    return Notes(summary, draft.edit or draft.text, draft.uncertain, draft.sources)


def _summarise_records(conversation: Conversation) -> str:
    """Summarise the case for staff, when the assistant has left no notes."""
    booking = conversation.booking
    sentences = [
        quote_unanswered(conversation),
        _describe_trip(booking),
        *_describe_money(booking),
        _describe_offers(booking),
    ]
    return " ".join(filter(None, sentences))


def _summarise_rejection(draft: Draft) -> str:
    if draft.state != Draft.State.REJECTED or not draft.review.category:
        return ""
    if draft.review.reason:
        return f"{draft.review.reviewer}: {draft.review.get_reason_display().lower()}."
    category = Category(draft.review.category)
    return f"{draft.review.reviewer}: {category.meaning.lower()} ({category.label})."


def quote_unanswered(conversation: Conversation) -> str:
    """Quote what the passenger has written since the last reply, or its beginning and end."""
    words, half = " ".join(" ".join(unanswered(conversation)).split()), _MAX_QUOTE_LENGTH // 2
    if len(words) > _MAX_QUOTE_LENGTH:
        words = f"{words[:half]} … {words[-half:]}"
    return f"The passenger wrote: “{words}”" if words else ""


def unanswered(conversation: Conversation) -> list[str]:
    """Return what the passenger has written since the last reply, oldest first."""
    spoken = conversation.messages.filter(Message.SPOKEN).reverse()[:_MAX_UNANSWERED]
    burst = takewhile(lambda message: message.role == Message.Role.PASSENGER, spoken)
    return [message.text for message in burst if message.text][::-1]


def _describe_trip(booking: Booking) -> str:
    if change := pending_rebooking(booking):
        return f"{change} is still confirming, and is not booked yet."
    journeys = trips.journeys_of(booking)
    if (first := trips.first_to_change(journeys)) is None:
        return "They have no flight ahead."
    if first.trouble is None:
        return f"No flight ahead is disrupted. The next is {first.segments[0]}{_for(first)}."
    sentences = []
    for journey in journeys:
        if journey.trouble and (journey is first or journey.groups.isdisjoint(first.groups)):
            broken = list(filter(trips.is_broken, journey.segments)) or journey.segments
            flights = "; ".join(map(str, broken))
            sentences.append(f"{journey.trouble.label}: {flights}{_for(journey)}.")
    return " ".join(sentences)


def _for(journey: trips.Journey) -> str:
    return "" if journey.is_for_all else f", for {party_wording.full_names(journey.passengers)}"


def _describe_money(booking: Booking) -> list[str]:
    due = None if booking.is_confirming else entitlements.refund_due(booking)
    owed = []
    if due:
        some = party_wording.unless_all(due.passengers, booking.party())
        who = party_wording.full_names(some) if some else "They"
        owed.append(f"{who} can have a refund of {due.amount}.")
    requests = booking.refund_requests.select_related("offer")
    return owed + [
        f"{_describe_offer(request.offer)}: {request.get_state_display().lower()}."
        for request in requests
    ]


def _describe_offers(booking: Booking) -> str:
    shown = booking.offers.filter(state=Offer.State.SHOWN).prefetch_related("legs__flight")
    return f"On offer: {'; '.join(map(_describe_offer, shown))}." if shown else ""


def _describe_offer(offer: Offer) -> str:
    return party_wording.summary(offer) if offer.is_partial else str(offer)
