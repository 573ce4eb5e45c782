"""Following the sealed event log.

Only committed events are given positions, which have no gaps and never change. So whoever reads by
position, and saves the place reached along with the work, misses nothing and repeats nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from rebooking.core.models import Bookmark, Event

BATCH = 1_000
_MOST_BATCHES = 20


def after(position: int) -> QuerySet[Event]:
    return Event.objects.filter(position__gt=position).order_by("position")


def last_position() -> "QuerySet[Event, int | None]":
    """`head`, for use in another query."""
    return after(0).reverse().values_list("position", flat=True)[:1]


def head() -> int:
    return last_position().first() or 0


@dataclass(frozen=True)
class Reader:
    """Hands each event of these kinds to `take` exactly once, however many workers call it."""

    name: str
    kinds: Collection[str]
    take: Callable[[list[Event]], None]

    def catch_up(self) -> None:
        """Only so far at a time, so that a backlog does not starve the other chores."""
        for _ in range(_MOST_BATCHES):
            if self.read_batch() < BATCH:
                return

    def read_batch(self) -> int:
        """Returns how many positions it advanced."""
        start = self.position()
        end = min(start + BATCH, head())
        if end <= start:
            return 0
        events = after(start).filter(position__lte=end, kind__in=self.kinds)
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
        return head() - self.position()

    def rewind(self) -> None:
        """Waits for a batch in hand, and keeps others out until the caller's transaction ends."""
        Bookmark.objects.update_or_create({"position": 0}, reader=self.name)

    def _advance(self, start: int, end: int) -> bool:
        """The one step that decides a race: the bookmark moves only from where it was read."""
        Bookmark.objects.get_or_create(reader=self.name)
        return bool(Bookmark.objects.filter(reader=self.name, position=start).update(position=end))
