"""Counting each kind of human touch in the event log, and turning the counts into time.

The times are stated, not measured, so that two storms or two versions can be compared. The report
and the benchmarks both count here.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from enum import Enum
from itertools import chain
from typing import Any

from approvals.models import Decision
from rebooking.core.models import ActorKind, Event


class Touch(Enum):
    """A kind of work that a person does, with the seconds that one is taken to need."""

    DRAFT = "A draft read alone", 20
    ROW_TOGETHER = "A draft read together with others", 4
    HANDOVER = "A hand-over", 360
    QUICK_HANDOVER = "A hand-over answered by a saved or whole-flight reply", 60
    DECISION = "A Finance decision", 120
    DECISION_ROW = "A request that a Finance decision covers", 1

    def __init__(self, label: str, seconds: int) -> None:
        self.label, self.each = label, timedelta(seconds=seconds)


_Touches = Iterator[tuple[Touch, int | None, datetime]]
"""Each with its booking's id, if it has one, and its time."""

_HANDED_OVER, _REPLIED = "conversation.handed_to_staff", "staff.replied"
_LEFT_STAFF = ("conversation.closed", "conversation.handed_back")
_OWN_WORK = ("conversation.transferred", "conversation.sent_to_the_helpdesk", "callback.made")
_BUDGET_DECIDED = ("care_budget.approved", "care_budget.declined")


def count(wanted: Callable[[int | None, datetime], bool] = lambda *_: True) -> Counter[Touch]:
    """Count the work that staff have done. `wanted` is given each touch's booking id and time."""
    every = chain(_drafts(), _handovers(), _decisions())
    return Counter(touch for touch, booking_id, at in every if wanted(booking_id, at))


def total(counts: Counter[Touch]) -> timedelta:
    return sum((touch.each * number for touch, number in counts.items()), timedelta(0))


def _logged(*kinds: str) -> Iterator[Any]:
    events = Event.objects.filter(kind__in=kinds).order_by("id")
    return iter(events.values_list("kind", "booking_id", "at", "actor_kind", "data", named=True))


def _drafts() -> _Touches:
    """A draft that was unticked from its group counts there, and again when it is read alone."""
    for event in _logged("draft.reviewed", "draft.unticked"):
        is_a_row = event.kind == "draft.unticked" or event.data.get("together")
        yield Touch.ROW_TOGETHER if is_a_row else Touch.DRAFT, event.booking_id, event.at


def _handovers() -> _Touches:
    """Yield one touch for each stay with staff in which they did anything.

    It is quick only if a single saved or whole-flight reply was all that it took. One that the desk
    took back, or that still waits, has cost nothing.
    """
    stays: list[tuple[Any, list[bool]]] = []
    current: dict[int, list[bool]] = {}  # By booking, whether each action was a ready-made reply.
    for event in _logged(_HANDED_OVER, _REPLIED, *_OWN_WORK, *_LEFT_STAFF):
        if event.kind == _HANDED_OVER:
            if event.booking_id not in current:
                stays.append((event, current.setdefault(event.booking_id, [])))
        elif event.kind in _LEFT_STAFF:
            actions = current.pop(event.booking_id, None)
            if actions == [] and event.actor_kind == ActorKind.STAFF:
                actions.append(False)
        elif event.booking_id in current and not event.data.get("announcement"):
            current[event.booking_id].append(bool(event.data.get("ready_made")))
    for began, actions in stays:
        if actions:
            touch = Touch.QUICK_HANDOVER if actions == [True] else Touch.HANDOVER
            yield touch, began.booking_id, began.at


def _decisions() -> _Touches:
    """Requests that were decided together, or in advance by a care budget, share one decision."""
    lots = set()
    for event in _logged(*(f"finance.{verdict}" for verdict in Decision.Verdict), *_BUDGET_DECIDED):
        lot = event.data.get("together")
        if lot not in lots and "budget" not in event.data:
            yield Touch.DECISION, event.booking_id, event.at
        if event.kind not in _BUDGET_DECIDED:
            yield Touch.DECISION_ROW, event.booking_id, event.at
        if lot:
            lots.add(lot)
