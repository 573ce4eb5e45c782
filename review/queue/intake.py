"""Checks each new draft from the assistant, and decides where it goes next."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, jobs, policy
from rebooking.core.actors import DESK
from rebooking.core.errors import Stale
from rebooking.models import Offer
from review import checks, door, drafts, sampling
from review.checks import objections
from review.conversations import handover, urgency
from review.models import Conversation, Draft, Handover
from review.queue import wordings

MAX_ATTEMPTS = 3
"""How many drafts may answer one message, if they keep going out of date before anyone reads them.
"""
STUCK_AFTER = timedelta(minutes=1)
"""How long to retry after errors, which may be passing database faults, before going to staff."""


@transaction.atomic
@policy.read_once()
def admit(draft_id: int) -> None:
    """Check a new draft, and then queue it for review or send it unreviewed.

    A draft that fails the checks is written once more, and after a second failure the conversation
    goes to staff. An outdated draft is written again. Safe to run twice.
    """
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
    why = sampling.why_reviewed(draft)  # Now, since its lock would empty the snapshot.
    drafts.snapshot_booking(draft)
    backing = objections.backing_of(draft, draft.text)
    report = checks.check(draft.conversation, draft.text, backing)
    if report.findings:
        _fail(draft, objections.in_report(report, draft.text))
    elif why:
        _queue(draft, why, backing.offers, report)
    elif report.unverified:
        _queue(draft, Draft.Why.UNVERIFIED, backing.offers, report)
    else:
        _send_unreviewed(draft)


def admit_overdue() -> None:
    """Periodic job: admit drafts that are still new, in case their task was lost or failed."""
    jobs.run_each(Draft.objects.filter(state=Draft.State.NEW)[: jobs.BATCH], _admit_or_give_up)


@contextmanager
def hand_over_if_stuck(draft: Draft, *, due_at: datetime) -> Iterator[None]:
    """If the block still raises `STUCK_AFTER` past `due_at`, hand the conversation to staff.

    Otherwise a lasting error would leave the passenger waiting for ever. The error is re-raised.
    """
    try:
        yield
    except Exception:
        if due_at + STUCK_AFTER <= timezone.now():
            _give_up(draft, "The desk met an error with this draft, which is in the worker's log.")
        raise


def _queue(draft: Draft, why: Draft.Why, offers: Sequence[Offer], report: checks.Report) -> None:
    """Put the draft in the review queue.

    Its wait is counted from the passenger's, so a draft that replaces another keeps its place.
    """
    conversation = draft.conversation
    draft.state, conversation.state = Draft.State.WAITING, Conversation.State.IN_REVIEW
    draft.why, draft.waiting_since = why, conversation.waiting_since or draft.written_at
    draft.departs = urgency.next_departure(conversation.booking, offers)
    if wordings.may_be_grouped(draft, offers, report):
        draft.blanks = wordings.find_blanks(draft.text, report, conversation.booking.party())
        draft.wording = wordings.key(draft.text, draft.blanks)
    draft.save(update_fields=["state", "why", "waiting_since", "departs", "wording", "blanks"])
    conversation.save(update_fields=["state"])
    events.record("draft.queued_for_review", draft, actor=DESK, release=draft.release, why=why)


def _send_unreviewed(draft: Draft) -> None:
    try:
        door.send_unreviewed(draft)
    except Stale as refusal:
        _write_again(draft, str(refusal))


def _fail(draft: Draft, found: list[objections.Objection]) -> None:
    """Mark the draft as failed. Ask for another if it was the first, and otherwise go to staff."""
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
        uncertain=" ".join(f"“{objection['quote']}”: {objection['why']}" for objection in found),
        sources=draft.sources,
    )
    reason = Handover.Reason.FAILED_VALIDATION
    handover.hand_over(draft.conversation, reason, notes=notes, actor=DESK)


def _write_again(draft: Draft, because: str) -> None:
    """Replace an outdated draft, up to `MAX_ATTEMPTS`.

    This does not count as failing the checks.
    """
    if draft.answers.drafts.count() < MAX_ATTEMPTS:
        drafts.redraft(draft)
    else:
        _give_up(draft, f"Its drafts keep going out of date. {because}")


def _admit_or_give_up(draft: Draft) -> None:
    with hand_over_if_stuck(draft, due_at=draft.written_at):
        admit(draft.pk)


@transaction.atomic
def _give_up(draft: Draft, because: str) -> None:
    """Hand the conversation to staff, with the draft as a suggested reply."""
    draft = drafts.lock(draft)
    if draft.state in Draft.LIVE:
        notes = handover.Notes(because, draft.edit or draft.text, draft.uncertain, draft.sources)
        reason = Handover.Reason.ASSISTANT_FAILED
        handover.hand_over(draft.conversation, reason, notes=notes, actor=DESK)
