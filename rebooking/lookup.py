"""Finding bookings from what staff type."""

from django.db.models import Q, QuerySet

from rebooking.models import Booking, Passenger
from rebooking.verification import clean_locator, name_key


def bookings_matching(query: str) -> QuerySet[Booking]:
    """By the start of a reference or last name, a whole name, or an e-mail address."""
    if not query:
        return Booking.objects.order_by("-id")
    matches = Q(locator__startswith=clean_locator(query)) | Q(email__iexact=query)
    first, _, last = query.partition(" ")
    for first_name, last_name in (("", query), (first, last)):
        if key := name_key(last_name):
            named = Passenger.objects.filter(
                first_name__istartswith=first_name, last_name_key__startswith=key
            )
            matches |= Q(pk__in=named.values("booking"))
    return Booking.objects.filter(matches).order_by("locator")
