"""Counters kept in the database, from the sealed event log.

Every process then reports the same totals, they outlive restarts, and a scrape reads a few rows
however long the log is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import StrEnum
from math import inf

from django.db.models import Exists, OuterRef

from agent.models import Turn
from approvals.models import RefundRequest
from rebooking.core.models import Event
from rebooking.core.sealed import Reader
from review.models import Draft
from review.models.oversight import Meter

DRAFT_BUCKETS = (0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 300.0, inf)

_TURN, _DRAFT, _HANDOVER = "turn.ended", "draft.written", "conversation.handed_to_staff"
_REPLIES = {
    "reply.sent": "unchanged",
    "reply.edited_and_sent": "edited",
    "reply.sent_unreviewed": "unreviewed",
}
_STEPS = ("requested", "paid", "rejected", "withdrawn", "settled_elsewhere", "written_off")
_MONEY = tuple(f"refund.{step}" for step in _STEPS)


class Name(StrEnum):
    TURNS = "turns"
    HANDOVERS = "handovers"
    REPLIES = "replies"
    DRAFTS_WITHIN = "drafts_within"
    DRAFT_MILLISECONDS = "draft_milliseconds"
    REQUESTS = "requests"
    MINOR_UNITS = "minor_units"


def totals() -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for name, label, total in Meter.objects.values_list("name", "label", "total"):
        found[name][label] = total
    return found


def _add_up(events: list[Event]) -> None:
    if not events:
        return
    sums, changed = totals(), set()
    for name, label, amount in _amounts(events):
        sums[name][label] += amount
        changed.add((name, label))
    Meter.objects.bulk_create(
        (Meter(name=name, label=label, total=sums[name][label]) for name, label in changed),
        update_conflicts=True,
        unique_fields=["name", "label"],
        update_fields=["total"],
    )


def _amounts(events: list[Event]) -> Iterator[tuple[Name, str, int]]:
    subjects = defaultdict(list)
    for event in events:
        subjects[event.kind].append(event.subject_id)
        if event.kind == _HANDOVER:
            yield Name.HANDOVERS, event.data["reason"], 1
        elif event.kind in _REPLIES:
            yield Name.REPLIES, _REPLIES[event.kind], 1
    for outcome in Turn.objects.filter(pk__in=subjects[_TURN]).values_list("outcome", flat=True):
        yield Name.TURNS, outcome, 1
    yield from _times_to_draft(subjects[_DRAFT])
    for kind in _MONEY:
        step, requests = kind.partition(".")[2], RefundRequest.objects.filter(pk__in=subjects[kind])
        for currency, minor in requests.values_list("currency", "amount_minor"):
            yield Name.REQUESTS, f"{step} {currency}", 1
            yield Name.MINOR_UNITS, f"{step} {currency}", minor


def _times_to_draft(ids: list[str]) -> Iterator[tuple[Name, str, int]]:
    """A message's first draft only. One written again later would count the wait for review."""
    earlier = Draft.objects.filter(answers=OuterRef("answers"), pk__lt=OuterRef("pk"))
    first_drafts = Draft.objects.filter(~Exists(earlier), pk__in=ids)
    for asked_at, written_at in first_drafts.values_list("answers__at", "written_at"):
        seconds = max((written_at - asked_at).total_seconds(), 0)
        yield Name.DRAFTS_WITHIN, str(next(most for most in DRAFT_BUCKETS if seconds <= most)), 1
        yield Name.DRAFT_MILLISECONDS, "", round(seconds * 1000)


READER = Reader("meters", (_TURN, _DRAFT, _HANDOVER, *_REPLIES, *_MONEY), _add_up)
