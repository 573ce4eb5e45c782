"""What the desk holds about a booking. Each app lists its own part, in its `erasing` module."""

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
    """For rows that figures or other records still rest on."""
    return lambda rows: rows.update(**values)


@dataclass(frozen=True)
class Erased:
    """`rows` finds only what is still to be erased. With no label, a preview leaves it out."""

    label: str
    rows: Callable[[Bookings], Rows]
    erase: Callable[[Rows], object] = delete
    only_on_request: bool = False


@dataclass(frozen=True)
class Kept:
    label: str
    rows: Callable[[Bookings], Rows]
    why: str


@dataclass(frozen=True)
class Blocker:
    """Something that erasure would break. `bookings` picks those that it applies to."""

    why: str
    bookings: Callable[[Bookings], Iterable[int]]
    only_on_request: bool = False


@dataclass(frozen=True)
class Exported:
    """A part of the copy that a customer may ask for. Only these fields of its rows are given."""

    name: str
    rows: Callable[[Bookings], Rows]
    fields: str


Entry = Exported | Erased | Kept | Blocker

copied: list[Exported] = []
goes: list[Erased] = []
stays: list[Kept] = []
waits: list[Blocker] = []


def register(*entries: Entry) -> None:
    """An app's parts are erased in the order that it lists them."""
    copied.extend(each for each in entries if isinstance(each, Exported))
    goes.extend(each for each in entries if isinstance(each, Erased))
    stays.extend(each for each in entries if isinstance(each, Kept))
    waits.extend(each for each in entries if isinstance(each, Blocker))


def obstacles(bookings: Bookings, *, on_request: bool) -> dict[int, list[str]]:
    """Why each booking cannot be erased now. Those that can are left out."""
    found = defaultdict(list)
    for wait in waits:
        if on_request or not wait.only_on_request:
            for booking_id in set(wait.bookings(bookings)):
                found[booking_id].append(wait.why)
    return dict(found)
