"""Finding bookings from what staff type."""

from functools import reduce
from operator import or_

from django.db import connection
from django.db.models import Q, QuerySet

from rebooking.bookings import names
from rebooking.bookings.verification import clean_locator
from rebooking.models import Booking, Passenger

_SHORTEST_ENDING = 4


def bookings_matching(query: str) -> QuerySet[Booking]:
    """By the start of a reference, either end of a last name, a whole name, or an address."""
    if not query:
        return Booking.objects.order_by("-id")
    matches = _starting("locator", clean_locator(query) or query)
    if "@" in query:
        matches |= Q(email__iexact=query)
    first, _, last = query.partition(" ")
    for first_name, last_name in (("", query), (first, last)):
        if keys := names.search_keys(last_name):
            either_end = (_starting("last_name_key", key) | _ending(key) for key in keys)
            named = Passenger.objects.filter(
                reduce(or_, either_end), first_name__istartswith=first_name
            )
            matches |= Q(pk__in=named.values("booking"))
    return Booking.objects.filter(matches).order_by("locator")


def _ending(key: str) -> Q:
    """For the second half of a double name."""
    return Q(last_name_key__endswith=key) if len(key) >= _SHORTEST_ENDING else Q()


def _starting(field: str, prefix: str) -> Q:
    """SQLite uses no index for LIKE, but does for a range."""
    if connection.vendor == "sqlite":
        return Q(**{f"{field}__range": (prefix, prefix + chr(0x10FFFF))})
    return Q(**{f"{field}__startswith": prefix})
