"""The copy of their records that a customer may ask for."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.models import Booking
from rebooking.privacy import inventory


@transaction.atomic
def make(bookings: Sequence[Booking], *, actor: Actor) -> dict[str, Any]:
    """Each booking's records, under its reference."""
    actor.require(Role.ADMIN)
    events.record_many("customer.exported", ((each, {}) for each in bookings), actor=actor)
    return {
        booking.locator: {part.name: _rows(part, booking) for part in inventory.copied}
        for booking in bookings
    }


def _rows(part: inventory.Copied, booking: Booking) -> list[dict[str, Any]]:
    rows = part.rows([booking.pk]).order_by("pk").values(*part.fields.split())
    return [dict(_readable(name, row) for name in row) for row in rows]


def _readable(name: str, row: dict[str, Any]) -> tuple[str, Any]:
    if name.endswith("_minor"):
        return name.removesuffix("_minor"), Money(row[name], row["currency"]).decimal
    return name.rpartition("__")[2], row[name]
