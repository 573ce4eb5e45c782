"""Finding bookings from what staff type."""

from django.db import connection
from django.db.models import Q, QuerySet

from rebooking.models import Booking, Passenger
from rebooking.verification import clean_locator, name_key


def bookings_matching(query: str) -> QuerySet[Booking]:
    """By the start of a reference or last name, a whole name, or an e-mail address."""
    if not query:
        return Booking.objects.order_by("-id")
    matches = _starting("locator", clean_locator(query) or query)
    if "@" in query:
        matches |= Q(email__iexact=query)
    first, _, last = query.partition(" ")
    for first_name, last_name in (("", query), (first, last)):
        if key := name_key(last_name):
            named = Passenger.objects.filter(
                _starting("last_name_key", key), first_name__istartswith=first_name
            )
            matches |= Q(pk__in=named.values("booking"))
    return Booking.objects.filter(matches).order_by("locator")


def _starting(field: str, prefix: str) -> Q:
    """SQLite uses no index for LIKE, but does for a range."""
    if connection.vendor == "sqlite":
        return Q(**{f"{field}__range": (prefix, prefix + chr(0x10FFFF))})
    return Q(**{f"{field}__startswith": prefix})
