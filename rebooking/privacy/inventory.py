"""The registry of personal data: what is erased, kept and exported, and what blocks erasure.

Each app lists its own entries in the `INVENTORY` of its `erasure` module.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet

Bookings = Sequence[int]
Rows = QuerySet[Any]


def delete(rows: Rows) -> None:
    rows.delete()


def overwrite(**values: object) -> Callable[[Rows], object]:
    """Build an eraser that overwrites fields, for rows that other records still need."""
    return lambda rows: rows.update(**values)


@dataclass(frozen=True)
class Erased:
    """Rows to erase. `rows` must find only those not yet erased.

    Previews omit it if it has no label.
    """

    label: str
    rows: Callable[[Bookings], Rows]
    erase: Callable[[Rows], object] = delete
    only_on_request: bool = False


@dataclass(frozen=True)
class Kept:
    """Rows that erasure keeps, and why. Only previews use it."""

    label: str
    rows: Callable[[Bookings], Rows]
    why: str


@dataclass(frozen=True)
class Blocker:
    """A reason why erasure must wait. `bookings` returns the ids of those that it applies to."""

    why: str
    bookings: Callable[[Bookings], Iterable[int]]
    only_on_request: bool = False


@dataclass(frozen=True)
class Exported:
    """A section of a customer's data export. `fields` lists its columns, separated by spaces."""

    name: str
    rows: Callable[[Bookings], Rows]
    fields: str


Entry = Exported | Erased | Kept | Blocker

exported: list[Exported] = []
erased: list[Erased] = []
kept: list[Kept] = []
blockers: list[Blocker] = []


def register(*entries: Entry) -> None:
    """Add an app's entries. They are erased in the order given."""
    exported.extend(entry for entry in entries if isinstance(entry, Exported))
    erased.extend(entry for entry in entries if isinstance(entry, Erased))
    kept.extend(entry for entry in entries if isinstance(entry, Kept))
    blockers.extend(entry for entry in entries if isinstance(entry, Blocker))


def obstacles(bookings: Bookings, *, on_request: bool) -> dict[int, list[str]]:
    """Return, by booking id, why it cannot be erased yet. Those that can are left out."""
    found = defaultdict(list)
    for blocker in blockers:
        if on_request or not blocker.only_on_request:
            for booking_id in set(blocker.bookings(bookings)):
                found[booking_id].append(blocker.why)
    return dict(found)
