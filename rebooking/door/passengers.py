"""The door, as it opens to end passengers' access to their booking."""

from collections.abc import Sequence

from django.db import transaction

from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.models import Role
from rebooking.models import Booking

ROLES = (Role.REVIEWER, Role.LEAD, Role.ADMIN)


@transaction.atomic
def end_by_staff(booking: Booking, *, actor: Actor) -> None:
    actor.require(*ROLES)
    end([(Booking.lock(booking.pk), "staff")], actor=actor)


def end(bookings: Sequence[tuple[Booking, str]], *, actor: Actor) -> None:
    """Void every link and sign-in to each booking, for the cause given with it.

    A link can be forwarded, so the desk cannot tell whose it is. Whoever is still on the booking
    signs in again. The caller holds the bookings' locks.
    """
    for booking, _ in bookings:
        booking.access_version += 1
    bulk.update((booking for booking, _ in bookings), ["access_version"])
    causes = ((booking, {"because": cause}) for booking, cause in bookings)
    events.record_many("booking.access_ended", causes, actor=actor)
