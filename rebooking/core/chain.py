"""The hash chain over the event log.

A writer only digests its own event, so writers never wait for each other. The sweeper then gives
committed events their positions, and links each to the one before.
"""

# MERGED: Following the sealed event log. Only committed events are given positions, which have no
# MERGED: gaps and never change. So whoever reads by position, and saves the place reached along
# MERGED: with the work, misses nothing and repeats nothing.

import hashlib
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Self

from django.db import transaction
from django.db.models import QuerySet

from rebooking.core import bulk
from rebooking.core.errors import Invalid
from rebooking.core.locks import Space, try_lock
from rebooking.core.models import Bookmark, Event
from rebooking.core.triggers import Trigger, fixed_columns, never_deleted

_SEAL_BATCH = 2_000
_CONTENT = ("at", "kind", "actor_kind", "actor_name", "booking_id", "subject_type", "subject_id")

TRIGGERS = [
    fixed_columns("core_event", "id", *_CONTENT, "data", "digest"),
    Trigger(
        name="core_event_sealed_once",
        table="core_event",
        before="UPDATE",
        refuse_when="OLD.position IS NOT NULL OR NEW.position IS NULL",
        message="core_event is append-only",
    ),
    *never_deleted("core_event"),
]


READ_BATCH = 1_000
_MAX_BATCHES = 20


@dataclass(frozen=True)
class Head:
    """The end of the chain. Kept elsewhere, it shows later that nothing up to it was redone."""

    position: int = 0
    link: str = "0" * 64

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := re.fullmatch(r"(\d{1,18}):([0-9a-f]{64})", text.strip().lower())):
            raise Invalid("A head is a number, a colon and 64 hexadecimal digits.")
        return cls(int(found[1]), found[2])

    def __str__(self) -> str:
        return f"{self.position}:{self.link}"

    def after(self, event: Event) -> "Head":
        linked = f"{self} {event.pk} {event.digest}"
        return Head(self.position + 1, hashlib.sha256(linked.encode()).hexdigest())


@dataclass(frozen=True)
class Verdict:
    head: Head
    problem: str = ""


def seal() -> None:
    unsealed = Event.objects.filter(position=None).order_by("id")
    more = unsealed.exists()
    while more:
        with transaction.atomic():
            if not try_lock(Space.NAME, "sealing"):
                return
            last = Event.objects.exclude(position=None).order_by("-position").first()
            head = Head(last.position or 0, last.link) if last else Head()
            batch = list(bulk.load(unsealed[:_SEAL_BATCH], "id", "digest"))
            for event in batch:
                head = head.after(event)
                event.position, event.link = head.position, head.link
            bulk.update(batch, ["position", "link"])
        more = (
            len(batch) == _SEAL_BATCH
        )  # Chasing each new event would keep the sweeper here for ever.


def verify(kept: Head | None = None) -> Verdict:
    """Walk the chain as far as the first fault. `kept` is a head from an earlier check."""
    head = Head()
    for event in Event.objects.exclude(position=None).order_by("position").iterator():
        if problem := _fault(event, head):
            return Verdict(head, problem)
        head = head.after(event)
        if kept and kept.position == head.position and kept != head:
            return Verdict(head, f"The log was rewritten at or before position {head.position}.")
    if kept and kept.position > head.position:
        return Verdict(head, f"The log was cut: it ends at {head.position}, not {kept.position}.")
    for event in Event.objects.filter(position=None).order_by("id").iterator():
        if event.digest != event.compute_digest():
            return Verdict(head, f"Event {event.pk} ({event.kind}) was altered.")
    return Verdict(head)


def _fault(event: Event, before: Head) -> str:
    which = f"Event {event.pk} ({event.kind}), at position {event.position},"
    expected = before.after(event)
    if event.position != expected.position:
        return f"The event at position {expected.position} is missing. {which} comes next."
    if event.digest != event.compute_digest():
        return f"{which} was altered."
    if event.link == expected.link:
        return ""
    # If the event that belongs here is still in the log, the two were reordered.
    later = Event.objects.filter(position__gt=expected.position).only("digest", "link")
    for other in later.iterator():
        if before.after(other).link in (event.link, other.link):
            return f"{which} was reordered: event {other.pk} belongs there."
    return f"{which} was altered or slipped in, or the event before it was removed."


def events_after(position: int) -> QuerySet[Event]:
    return Event.objects.filter(position__gt=position).order_by("position")


def last_position_query() -> "QuerySet[Event, int | None]":
    """`head`, for use in another query."""
    return events_after(0).reverse().values_list("position", flat=True)[:1]


def last_position() -> int:
    return last_position_query().first() or 0


@dataclass(frozen=True)
class Reader:
    """Hands each event of these kinds to `take` exactly once, however many workers call it."""

    name: str
    kinds: Collection[str]
    take: Callable[[list[Event]], None]

    def catch_up(self) -> None:
        """Only so far at a time, so that a backlog does not starve the other chores."""
        for _ in range(_MAX_BATCHES):
            if self.read_batch() < READ_BATCH:
                return

    def read_batch(self) -> int:
        """Returns how many positions it advanced."""
        start = self.position()
        end = min(start + READ_BATCH, last_position())
        if end <= start:
            return 0
        events = events_after(start).filter(position__lte=end, kind__in=self.kinds)
        batch = list(events.defer("digest", "link"))
        with transaction.atomic():
            if not self._advance(start, end):
                return 0
            self.take(batch)
        return end - start

    def position(self) -> int:
        bookmark = Bookmark.objects.filter(reader=self.name).first()
        return bookmark.position if bookmark else 0

    def behind(self) -> int:
        return last_position() - self.position()

    def rewind(self) -> None:
        """Waits for a batch in hand, and keeps others out until the caller's transaction ends."""
        Bookmark.objects.update_or_create({"position": 0}, reader=self.name)

    def _advance(self, start: int, end: int) -> bool:
        """The one step that decides a race: the bookmark moves only from where it was read."""
        Bookmark.objects.get_or_create(reader=self.name)
        return bool(Bookmark.objects.filter(reader=self.name, position=start).update(position=end))
