"""Counting each kind of human touch in the event log, and turning the counts into time.

The times are stated, not measured, so that two storms or two versions can be compared. The report
and the benchmarks both count here.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from enum import Enum

from rebooking.core.models import Event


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


def count(wanted: Callable[[int | None, datetime], bool] = lambda *_: True) -> Counter[Touch]:
    """Count the work that staff have done. `wanted` is given each touch's booking id and time."""
    every = (*_drafts(), *_handovers(), *_decisions())
    return Counter(touch for touch, booking_id, at in every if wanted(booking_id, at))


def total(counts: Counter[Touch]) -> timedelta:
    return sum((touch.each * number for touch, number in counts.items()), timedelta(0))


_Touches = Iterator[tuple[Touch, int | None, datetime]]


def _drafts() -> _Touches:
    for booking_id, at in Event.objects.filter(kind="draft.reviewed").values_list(
        "booking_id", "at"
    ):
        yield Touch.DRAFT, booking_id, at


def _handovers() -> _Touches:
    yield from ()


def _decisions() -> _Touches:
    yield from ()
