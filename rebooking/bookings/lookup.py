"""Finding a booking from typed text: a passenger's reference and name, or a staff search."""

from contextlib import suppress
from datetime import date, timedelta
from functools import reduce
from operator import or_

from django.db import connection
from django.db.models import Q, QuerySet

from rebooking.bookings import codes, contacts, names, tickets
from rebooking.core import throttle
from rebooking.core.errors import Invalid, NotFound, Refusal
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Flight, Passenger, Segment
from rebooking.models.flights import same_aircraft

_NO_SUCH_NAME = phrase("We could not find a booking with that reference and name.")
_NO_SUCH_LAST_NAME = phrase("We could not find a booking with that reference and last name.")
_MANY_GUESSES = phrase(
    "There have been many wrong tries from here, so we also need the first name."
)
_SAME_LAST_NAME = phrase("To be sure of which booking is yours, we also need the first name.")
_NAMESAKES = phrase(
    "We cannot tell which booking is yours. Use the link in our e-mail, or contact us."
)

PER_REFERENCE = throttle.Limit("reference", 8, timedelta(minutes=10))
# A whole terminal can share one IP address, and one API key serves every passenger. So these two
# limits lock nobody out. Past them a first name is needed too, which makes random guessing
# hopeless.
PER_ADDRESS = throttle.Limit("address", 500, timedelta(hours=1), _MANY_GUESSES)
PER_API_KEY = throttle.Limit("api key", 500, timedelta(minutes=1), _MANY_GUESSES)


_MIN_SUFFIX_LENGTH = 4


def verify(
    locator: str, last_name: str, first_name: str = "", *, caller: tuple[throttle.Limit, str]
) -> Booking:
    """Return the booking with this reference and passenger name, counting wrong guesses.

    A wrong reference and a wrong name get the same error, so that neither can be probed for.
    """
    reference = clean_locator(locator)
    with throttle.limiting_guesses((PER_REFERENCE, reference), *([] if first_name else [caller])):
        if not (found := _bookings_named(reference, last_name, first_name)):
            raise NotFound(_NO_SUCH_NAME if first_name else _NO_SUCH_LAST_NAME)
    if len(found) > 1:
        raise Refusal(_NAMESAKES if first_name else _SAME_LAST_NAME, code="ambiguous_name")
    return found.pop()


def asks_for_first_name(refusal: Refusal) -> bool:
    """Whether `verify` could succeed if it were also given a first name."""
    return str(refusal) in (_MANY_GUESSES, _SAME_LAST_NAME)


def bookings_matching(query: str, day: date | None = None) -> QuerySet[Booking]:
    """Search for staff: by the start of a reference, part of a name, an address or a number.

    The number may be a phone's, a ticket's or a flight's. With `day`, only flights on it count.
    """
    segments = Segment.objects.exclude(state=Segment.State.REMOVED)
    bookings = Booking.objects.all()
    if day:
        segments = segments.filter(flight__date=day)
        bookings = bookings.filter(pk__in=segments.values("booking"))
    if not query:
        return bookings.order_by("-id")
    matches = _starting("locator", clean_locator(query) or query)
    carrier, number = codes.split_number(query)
    if carrier:
        carriers = {carrier, codes.IATA_CODES.get(carrier, carrier)}
        flights = Flight.objects.filter(carrier__in=carriers, number=number)
        matches |= Q(pk__in=segments.filter(same_aircraft(flights)).values("booking"))
    if "@" in query:
        matches |= Q(email__iexact=query)
    with suppress(Invalid):
        matches |= Q(phone=phone) if (phone := contacts.clean_phone(query)) else Q()
    with suppress(Invalid):
        holders = Passenger.objects.filter(ticket__gt="", ticket=tickets.clean(query))
        matches |= Q(pk__in=holders.values("booking"))
    first, _, last = query.partition(" ")
    for first_name, last_name in (("", query), (first, last)):
        if keys := names.search_keys(last_name):
            either_end = (_starting("last_name_key", key) | _ending(key) for key in keys)
            named = Passenger.objects.filter(
                reduce(or_, either_end), first_name__istartswith=first_name
            )
            matches |= Q(pk__in=named.values("booking"))
    return bookings.filter(matches).order_by("locator")


def clean_locator(text: str) -> str:
    """Normalise a typed reference: upper case, with no spaces or hyphens."""
    return "".join(text.split()).replace("-", "").upper()


def _bookings_named(reference: str, last_name: str, first_name: str) -> set[Booking]:
    """Return the bookings that have, or had, this reference and a passenger of this name."""
    everyone = Passenger.objects.filter(booking__in=Booking.with_reference(reference))
    return {
        passenger.booking
        for passenger in everyone.exclude(last_name_key=Passenger.ERASED_KEY).select_related()
        if names.is_known_as(passenger.last_name, last_name)
        and (not first_name or names.is_first_name(passenger.first_name, first_name))
    }


def _ending(key: str) -> Q:
    """Match the end of a last name, to find the second half of a double name."""
    return Q(last_name_key__endswith=key) if len(key) >= _MIN_SUFFIX_LENGTH else Q()


def _starting(field: str, prefix: str) -> Q:
    """Match a prefix. SQLite gets a range, since it uses no index for LIKE."""
    if connection.vendor == "sqlite":
        return Q(**{f"{field}__range": (prefix, prefix + chr(0x10FFFF))})
    return Q(**{f"{field}__startswith": prefix})
