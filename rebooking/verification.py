"""Checking that someone knows a booking's reference and a name on it."""

from datetime import timedelta

from rebooking import names
from rebooking.core import throttle
from rebooking.core.errors import NotFound
from rebooking.models import Booking, Passenger
from rebooking.names import name_key as name_key

_ASK_FOR_MORE = "There have been many wrong tries from here, so we also need the first name."

PER_REFERENCE = throttle.Limit("reference", 8, timedelta(minutes=10))
# A whole terminal can share one address, and a channel speaks for every passenger. So these shut
# nobody out. Past them a first name is needed too, which makes guessing at random hopeless.
PER_ADDRESS = throttle.Limit("address", 500, timedelta(hours=1), _ASK_FOR_MORE)
PER_API_KEY = throttle.Limit("api key", 500, timedelta(minutes=1), _ASK_FOR_MORE)


def clean_locator(text: str) -> str:
    return "".join(text.split()).replace("-", "").upper()


def verify(
    locator: str, last_name: str, first_name: str = "", *, caller: tuple[throttle.Limit, str]
) -> Booking:
    """Find the booking. A wrong reference and a wrong name get the same answer."""
    reference = clean_locator(locator)
    with throttle.guessing((PER_REFERENCE, reference), *([] if first_name else [caller])):
        if (booking := named(reference, last_name, first_name)) is None:
            which = "name" if first_name else "last name"
            raise NotFound(f"We could not find a booking with that reference and {which}.")
    return booking


def named(reference: str, last_name: str, first_name: str = "") -> Booking | None:
    """The booking that has, or had, this reference and a passenger of this name.

    If several do, the closest spelling wins, and then the one that has the reference today.
    """
    everyone = Passenger.objects.filter(booking__in=Booking.with_reference(reference))
    found = [
        passenger
        for passenger in everyone.exclude(last_name_key=Passenger.ERASED_KEY).select_related()
        if names.is_known_as(passenger.last_name, last_name)
        and (not first_name or names.is_known_as(passenger.first_name, first_name))
    ]

    def rank(passenger: Passenger) -> tuple[bool, bool, int]:
        is_exact = passenger.last_name_key == names.name_key(last_name)
        return is_exact, not passenger.booking.recycled_reference, passenger.booking_id

    return max(found, key=rank).booking if found else None
