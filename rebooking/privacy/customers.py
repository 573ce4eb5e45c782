"""Finding a customer's bookings, and saying what erasing each would do."""

# MERGED: The copy of their records that a customer may ask for.

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self

from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Lower

from rebooking.bookings.lookup import clean_locator
from rebooking.bookings.matching import unused_locator
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, NotFound
from rebooking.core.models import ActorKind, Role, Staff
from rebooking.core.money import Money
from rebooking.models import Booking
from rebooking.privacy import inventory

_LONGEST_ADDRESS = 254


def bookings_of(who: str) -> QuerySet[Booking]:
    """By a whole e-mail address or booking reference. Nothing looser: this cannot be undone."""
    who = who.strip()
    if not who or len(who) > _LONGEST_ADDRESS or not who.isprintable():
        raise Invalid("Give an e-mail address or a booking reference.")
    found: QuerySet[Booking]
    if "@" in who:
        found = Booking.objects.alias(address=Lower("email")).filter(address=Lower(Value(who)))
    else:
        found = _numbered(who.upper()) or Booking.with_reference(clean_locator(who))
    if not found.exists():
        raise NotFound(f"No booking has the {'address' if '@' in who else 'reference'} “{who}”.")
    return found.order_by("locator")


def bookings_of_one(who: str) -> QuerySet[Booking]:
    """As `bookings_of`, for a command, which has nobody to choose among strangers."""
    found = bookings_of(who)
    if are_strangers(who, found):
        choices = "; ".join(f"{exact_name(booking)} for {booking.names}" for booking in found)
        raise Invalid(f"Several bookings have had the reference {who}. Give one of: {choices}.")
    return found


def are_strangers(who: str, found: Sized) -> bool:
    return "@" not in who and len(found) > 1


def exact_name(booking: Booking) -> str:
    """What finds this booking alone: its locator or, if others had that, the next number."""
    taken = set(Booking.with_reference(booking.locator).values_list("locator", flat=True))
    return booking.locator if len(taken) == 1 else unused_locator(booking.locator, taken)


def _numbered(name: str) -> QuerySet[Booking]:
    """A number also finds a booking that has yet to get it, as on a desk restored from before."""
    reference = name.partition("-")[0]
    sharing = Booking.with_reference(reference)
    is_next = name == unused_locator(reference, {booking.locator for booking in sharing})
    return sharing.filter(locator=reference if is_next else name) if "-" in name else sharing.none()


def admin_or_command(actor: Actor) -> Staff | None:
    return None if actor.kind == ActorKind.COMMAND else actor.require(Role.ADMIN)


@dataclass(frozen=True)
class Line:
    label: str
    count: int
    why: str = ""


@dataclass(frozen=True)
class Preview:
    booking: Booking
    waits: list[str]
    goes: list[Line]
    stays: list[Line]

    @classmethod
    def of(cls, booking: Booking) -> Self:
        ids = [booking.pk]
        goes = (Line(each.label, each.rows(ids).count()) for each in inventory.goes if each.label)
        stays = (Line(each.label, each.rows(ids).count(), each.why) for each in inventory.stays)
        return cls(
            booking,
            inventory.obstacles(ids, on_request=True).get(booking.pk, []),
            [line for line in goes if line.count],
            [line for line in stays if line.count],
        )


@transaction.atomic
def export(bookings: Sequence[Booking], *, actor: Actor) -> dict[str, Any]:
    """Each booking's records, under its reference."""
    actor.require(Role.ADMIN)
    events.record_many("customer.exported", ((each, {}) for each in bookings), actor=actor)
    return {
        booking.locator: {part.name: _rows(part, booking) for part in inventory.copied}
        for booking in bookings
    }


def _rows(part: inventory.Exported, booking: Booking) -> list[dict[str, Any]]:
    rows = part.rows([booking.pk]).order_by("pk").values(*part.fields.split())
    return [dict(_readable(name, row) for name in row) for row in rows]


def _readable(name: str, row: dict[str, Any]) -> tuple[str, Any]:
    if name.endswith("_minor"):
        return name.removesuffix("_minor"), Money(row[name], row["currency"]).decimal
    return name.rpartition("__")[2], row[name]
