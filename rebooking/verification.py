"""Checking that someone knows a booking's reference and a last name on it."""

from datetime import timedelta

from django.db.models import QuerySet

from rebooking.core import prepared, throttle
from rebooking.core.errors import NotFound
from rebooking.models import Booking
from rebooking.names import name_key as name_key

PER_REFERENCE = throttle.Limit("reference", 8, timedelta(minutes=10))
# A whole terminal can share one address, and a channel speaks for every passenger.
PER_ADDRESS = throttle.Limit("address", 20, timedelta(minutes=5))
PER_API_KEY = throttle.Limit("api key", 30, timedelta(minutes=1))


def clean_locator(text: str) -> str:
    return "".join(text.split()).replace("-", "").upper()


def verify(locator: str, last_name: str, *, caller: tuple[throttle.Limit, str]) -> Booking:
    """A wrong reference and a wrong name cost the same query and get the same answer."""
    locator = clean_locator(locator)
    with throttle.guessing((PER_REFERENCE, locator), caller):
        if not (matches := _matching(locator, name_key(last_name))):
            raise NotFound("We could not find a booking with that reference and last name.")
    return matches[0]


@prepared.query
def _matching(locator: str, last_name_key: str) -> QuerySet[Booking]:
    return Booking.objects.filter(locator=locator, passengers__last_name_key=last_name_key)[:1]
