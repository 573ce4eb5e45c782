"""What makes one passenger's wait more pressing than another's."""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from rebooking.core.policy import IMMINENT_WITHIN
from rebooking.models import Booking, Leg, Offer

Work = TypeVar("Work", bound=Model)

_CANDIDATES = 8
"""Read at once, since colleagues may win the first few."""


def next_departure(booking: Booking, offered: Iterable[Offer] = ()) -> datetime | None:
    """Of a flight that is booked or offered. A cancelled one counts: they may be on their way."""
    times = [each.flight.estimated_departs for each in booking.current_segments()]
    times += Leg.objects.filter(offer__in=list(offered)).values_list("departs", flat=True)
    return min((at for at in times if at > timezone.now()), default=None)


def is_imminent(field: str) -> Q:
    now = timezone.now()
    return Q(**{f"{field}__range": (now, now + IMMINENT_WITHIN.get())})


def most_urgent(free: QuerySet[Work]) -> list[Work]:
    """Imminent departures, and then the longest wait: in two parts, so each follows an index."""
    imminent = free.filter(is_imminent("departs")).order_by("departs", "waiting_since", "pk")
    return list(imminent[:_CANDIDATES] or free.order_by("waiting_since", "pk")[:_CANDIDATES])
