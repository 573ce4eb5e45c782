"""Between the assistant and the reviewer: checking each new draft, and sending it on."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import prefetch_related_objects
from django.utils import timezone

from rebooking.core import events, jobs, policy, policy_kinds
from rebooking.core.actors import DESK
from rebooking.core.errors import Stale
from review import checks, door, drafts, sampling
from review.checks import objections
from review.conversations import handover, urgency
from review.models import Conversation, Draft, Handover

MAX_ATTEMPTS = 3
"""At answering one message, when the door keeps refusing what no person has read."""
STUCK_AFTER = timedelta(minutes=1)
"""Until then, an error may be only the database's, and the next sweep tries again."""


@transaction.atomic
@policy_kinds.read_once()
def admit(draft_id: int) -> None:
    """Send a new draft on: to another attempt, to people, to the queue or to the passenger."""
    draft = drafts.lock(
        Draft.objects.select_related("conversation").only("conversation__booking").get(pk=draft_id)
    )
    if draft.state != Draft.State.NEW:
        return
    if policy.kill_switch_is_on():
        handover.hand_over(draft.conversation, Handover.Reason.KILL_SWITCH, actor=DESK)
        return
    if drafts.with_changed_articles([draft]):
        _write_again(draft, "An article changed as it was written.")
        return
    prefetch_related_objects([draft], "offers")
    backing = objections.backing_of(draft, draft.text)
    report = checks.check(draft.conversation, draft.text, backing)
    if report.findings:
        _fail(draft, objections.in_report(report, draft.text))
    elif why := sampling.why_reviewed(draft):
        _queue(draft, why)
    elif report.unverified:
        _queue(draft, Draft.Why.UNVERIFIED)
    else:
        _send_unreviewed(draft)


def admit_overdue() -> None:
    jobs.run_each(Draft.objects.filter(state=Draft.State.NEW)[: jobs.BATCH], _admit_or_give_up)


@contextmanager
def hand_over_if_stuck(draft: Draft, *, due_at: datetime) -> Iterator[None]:
    """An error that does not pass must not leave the passenger waiting for ever."""
    try:
        yield
    except Exception:
        if due_at + STUCK_AFTER <= timezone.now():
            _give_up(draft, "The desk met an error with this draft, which is in the worker's log.")
        raise


def _admit_or_give_up(draft: Draft) -> None:
    with hand_over_if_stuck(draft, due_at=draft.written_at):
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
    drafts.set_state(draft, Draft.State.FAILED, "draft.failed_validation", actor=DESK, **about)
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
    draft.save(update_fields=["state", "why", "waiting_since", "departs"])
    conversation.save(update_fields=["state"])
    events.record("draft.queued_for_review", draft, actor=DESK, release=draft.release, why=why)


def _send_unreviewed(draft: Draft) -> None:
    try:
        door.send_unreviewed(draft)
    except Stale as refusal:
        _write_again(draft, str(refusal))


def _write_again(draft: Draft, because: str) -> None:
    """It is out of date, which is no fault of the assistant's and no failure of the checks."""
    if draft.answers.drafts.count() < MAX_ATTEMPTS:
        drafts.redraft(draft)
    else:
        _give_up(draft, f"Its drafts keep going out of date. {because}")
