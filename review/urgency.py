"""What makes one passenger's wait more pressing than another's."""

from collections.abc import Iterable
from datetime import datetime

from django.db.models import Q
from django.utils import timezone

from rebooking.core.policy.reviewing import IMMINENT_WITHIN
from rebooking.models import Booking, Leg, Offer


def next_departure(booking: Booking, offered: Iterable[Offer] = ()) -> datetime | None:
    """Of a flight that is booked or offered. A cancelled one counts: they may be on their way."""
    times = [each.flight.estimated_departs for each in booking.current_segments()]
    times += Leg.objects.filter(offer__in=offered).values_list("departs", flat=True)
    return min((at for at in times if at > timezone.now()), default=None)


def is_imminent(field: str) -> Q:
    now = timezone.now()
    return Q(**{f"{field}__range": (now, now + IMMINENT_WITHIN.get())})
