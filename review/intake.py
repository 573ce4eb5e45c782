"""Between the assistant and the reviewer: checking drafts, and taking stale ones out."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from rebooking.core import events, prepared, work
from rebooking.core.actors import DESK
from rebooking.core.errors import Stale
from rebooking.core.policy import kill_switch
from rebooking.models import Booking, Flight, Offer
from review import door, drafts, handover, objections, urgency, validation
from review.models import Conversation, Draft, Handover
from review.oversight import gate

MOST_ATTEMPTS = 3
"""At answering one message, when the door keeps refusing what no person has read."""
STUCK_AFTER = timedelta(minutes=1)
"""Until then, an error may be only the database's, and the next sweep tries again."""
_WITH_NEWS = (Flight, Booking)


@transaction.atomic
def admit(draft_id: int) -> None:
    """Send a new draft on: to another attempt, to people, to the queue or to the passenger."""
    draft = drafts.lock(prepared.get(Draft, draft_id, "conversation"))
    if draft.state != Draft.State.NEW:
        return
    if kill_switch.is_thrown():
        handover.hand_over(draft.conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
        return
    prepared.prefetch([draft], "offers")
    backing = objections.backing_of(draft, draft.text)
    report = validation.check(draft.conversation, draft.text, backing)
    if report.findings:
        _fail(draft, objections.in_report(report, draft.text))
    elif why := gate.why_reviewed(draft):
        _queue(draft, why)
    elif not report.is_all_read:
        _queue(draft, Draft.Why.NOT_IN_ENGLISH)
    else:
        _send_unreviewed(draft)


def admit_forgotten() -> None:
    work.each(Draft.objects.filter(state=Draft.State.NEW)[: work.BATCH], _admit_or_give_up)


@contextmanager
def or_to_people(draft: Draft, *, due_at: datetime) -> Iterator[None]:
    """An error that does not pass must not leave the passenger waiting for ever."""
    try:
        yield
    except Exception:
        if due_at + STUCK_AFTER <= timezone.now():
            _give_up(draft, "The desk met an error with this draft, which is in the worker's log.")
        raise


@transaction.atomic
def redraft(draft: Draft) -> None:
    """Have the assistant start again, because the facts behind its draft are out of date."""
    if drafts.lock(draft).state in Draft.LIVE:
        drafts.ask_assistant(draft.conversation, actor=DESK)


def redraft_where_flights_changed() -> None:
    oldest = Draft.objects.filter(state__in=Draft.LIVE).aggregate(at=Min("written_at"))["at"]
    if oldest and any(each.objects.filter(changed_at__gt=oldest).exists() for each in _WITH_NEWS):
        work.each(drafts.overtaken()[: work.BATCH], redraft)


def redraft_after_acceptance(*, offer: Offer, **_: Any) -> None:
    """The passenger took an earlier card while a reply about the old trip was on its way."""
    on_its_way = Conversation.objects.filter(state__in=Conversation.WITH_THE_ASSISTANT)
    for conversation in on_its_way.filter(booking=offer.booking):
        drafts.ask_assistant(conversation, actor=DESK)


def _admit_or_give_up(draft: Draft) -> None:
    with or_to_people(draft, due_at=draft.written_at):
        admit(draft.pk)


@transaction.atomic
def _give_up(draft: Draft, because: str) -> None:
    draft = drafts.lock(draft)
    if draft.state in Draft.LIVE:
        notes = handover.Notes(because, draft.edit or draft.text, draft.uncertain, draft.sources)
        reason = Handover.Reason.ASSISTANT_FAILED
        handover.hand_over(draft.conversation, reason, notes=notes, actor=DESK)


def _fail(draft: Draft, found: list[objections.Objection]) -> None:
    draft.findings = found
    draft.save(update_fields=["findings"])
    about = {"release": draft.release, "kinds": drafts.kinds_of(found)}
    drafts.move(draft, Draft.State.FAILED, "draft.failed_validation", actor=DESK, **about)
    if not draft.retry_of_id:
        drafts.ask_assistant(draft.conversation, actor=DESK)
        return
    notes = handover.Notes(
        summary="Two drafts in a row failed the checks. Any seats that they held are free again.",
        candidate_reply=draft.text,
        uncertain=" ".join(f"“{each['quote']}”: {each['why']}" for each in found),
        sources=draft.sources,
    )
    reason = Handover.Reason.FAILED_VALIDATION
    handover.hand_over(draft.conversation, reason, notes=notes, actor=DESK)


def _queue(draft: Draft, why: Draft.Why) -> None:
    """Its wait is the passenger's, so a draft that replaces another keeps its place."""
    conversation = draft.conversation
    draft.state, conversation.state = Draft.State.WAITING, Conversation.State.IN_REVIEW
    draft.why, draft.waiting_since = why, conversation.waiting_since or draft.written_at
    draft.departs = urgency.next_departure(conversation.booking, draft.offers.all())
    prepared.update(draft, "state", "why", "waiting_since", "departs")
    prepared.update(conversation, "state")
    events.record("draft.queued_for_review", draft, actor=DESK, release=draft.release, why=why)


def _send_unreviewed(draft: Draft) -> None:
    try:
        door.send_unreviewed(draft)
    except Stale as refusal:
        if draft.answers.drafts.count() < MOST_ATTEMPTS:
            redraft(draft)
        else:
            _give_up(draft, f"Its drafts keep going out of date. {refusal}")
