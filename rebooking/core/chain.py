"""The hash chain that makes the event log tamper-evident, and reading the log in chain order.

A writer hashes only its own event, so writers never wait for each other. The periodic job `seal`
then gives each committed event a position, and links it to the one before.

Positions have no gaps and never change. So a consumer that reads by position, and saves its
position in the same transaction as its work, handles every event exactly once.
"""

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
    """The chain's last position and hash.

    A copy that is kept outside the database proves later that nothing up to it was rewritten.
    """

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
        """Return the head that results from appending the event."""
        linked = f"{self} {event.pk} {event.digest}"
        return Head(self.position + 1, hashlib.sha256(linked.encode()).hexdigest())


@dataclass(frozen=True)
class Verdict:
    """How far the chain is sound, and the first problem if there is one."""

    head: Head
    problem: str = ""


def seal() -> None:
    """Append committed events to the chain, in order of id. Only one worker does so at a time."""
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
        # Stop at a partial batch, or a busy desk would keep this job running for ever.
        more = len(batch) == _SEAL_BATCH


def verify(kept: Head | None = None) -> Verdict:
    """Check the chain up to its first fault. `kept` is a head that an earlier check returned."""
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


def verify_some(events: Collection[Event]) -> Verdict:
    """Check these events and their links to their neighbours, and that the chain has no gap.

    It is quick however long the log is, but unlike `verify` it misses a change further away.
    """
    last = events_after(0).last()
    head = Head(last.position or 0, last.link) if last else Head()
    if altered := next((one for one in events if one.digest != one.compute_digest()), None):
        return Verdict(head, f"Event {altered.pk} ({altered.kind}) was altered.")
    if events_after(0).filter(position__lte=head.position).count() != head.position:
        return Verdict(head, "An event is missing from the log.")
    checked = {event.position + step for event in events if event.position for step in (0, 1)}
    wanted = checked | {position - 1 for position in checked}
    near = {one.position: one for one in bulk.among(Event.objects.all(), "position", wanted)}
    for position in sorted(checked & near.keys()):
        before = Head(position - 1, near[position - 1].link) if position > 1 else Head()
        if problem := _fault(near[position], before):
            return Verdict(head, problem)
    return Verdict(head)


def events_after(position: int) -> QuerySet[Event]:
    """Return the sealed events after a position, in order."""
    return Event.objects.filter(position__gt=position).order_by("position")


def last_position_query() -> "QuerySet[Event, int | None]":
    """Return `last_position` as a queryset, for use as a subquery."""
    return events_after(0).reverse().values_list("position", flat=True)[:1]


def last_position() -> int:
    """Return the position of the last sealed event, or 0."""
    return last_position_query().first() or 0


@dataclass(frozen=True)
class Reader:
    """A consumer that passes each event of these kinds to `take` exactly once.

    Any number of workers may run it at the same time. Its position is kept in a `Bookmark`.
    """

    name: str
    kinds: Collection[str]
    take: Callable[[list[Event]], None]

    def catch_up(self) -> None:
        """Read new events, up to a limit, so that a backlog does not starve other periodic jobs."""
        for _ in range(_MAX_BATCHES):
            if self.read_batch() < READ_BATCH:
                return

    def read_batch(self) -> int:
        """Read one batch, and return how many positions it advanced."""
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
        """Return how many sealed events are still to be read."""
        return last_position() - self.position()

    def rewind(self) -> None:
        """Go back to the start of the log.

        This waits for any batch in progress, and blocks others until the caller's transaction ends.
        """
        Bookmark.objects.update_or_create({"position": 0}, reader=self.name)

    def _advance(self, start: int, end: int) -> bool:
        """Move the bookmark if it is still at `start`. Of two workers, only one succeeds."""
        Bookmark.objects.get_or_create(reader=self.name)
        return bool(Bookmark.objects.filter(reader=self.name, position=start).update(position=end))


def _fault(event: Event, before: Head) -> str:
    """Describe what is wrong with the event that follows `before`, or return ""."""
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
