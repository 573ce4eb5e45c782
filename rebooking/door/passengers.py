"""The door, as it opens to end passengers' access to their booking."""

# MERGED: The door, as it opens for erasure. The caller holds the bookings' locks and logs the
# MERGED: change. No flight or sum changes, so a booking's revision stays as it is.

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.models import Role
from rebooking.models import Booking, Passenger

END_ACCESS_ROLES = (Role.REVIEWER, Role.LEAD, Role.ADMIN)


@transaction.atomic
def end_access_by_staff(booking: Booking, *, actor: Actor) -> None:
    actor.require(*END_ACCESS_ROLES)
    end_access([(Booking.lock(booking.pk), "staff")], actor=actor)


def end_access(bookings: Sequence[tuple[Booking, str]], *, actor: Actor) -> None:
    """Void every link and sign-in to each booking, for the cause given with it.

    A link can be forwarded, so the desk cannot tell whose it is. Whoever is still on the booking
    signs in again. The caller holds the bookings' locks.
    """
    for booking, _ in bookings:
        booking.access_version += 1
    bulk.update((booking for booking, _ in bookings), ["access_version"])
    causes = ((booking, {"because": cause}) for booking, cause in bookings)
    events.record_many("booking.access_ended", causes, actor=actor)


def erase_identity(bookings: QuerySet[Booking]) -> None:
    Passenger.objects.filter(booking__in=bookings).update(
        first_name="Name", last_name="erased", last_name_key=Passenger.ERASED_KEY
    )
    bookings.update(email="", payment_reference="")


def erase_needs(passengers: QuerySet[Passenger]) -> None:
    passengers.update(assistance="", unaccompanied=False, tier=0)
