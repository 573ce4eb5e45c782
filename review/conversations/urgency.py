"""The order in which waiting passengers are served.

In the queue, those whose flight is about to leave come first, and then those who have waited
longest. `inbox.ownership.in_order` builds the inbox's order from the same parts.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import TypeVar

from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from rebooking.core.policy import IMMINENT_WITHIN
from rebooking.models import Booking, Offer

Work = TypeVar("Work", bound=Model)

CANDIDATES = 8
"""How many rows to fetch at once, since colleagues may claim the first few."""


def next_departure(booking: Booking, offered: Iterable[Offer] = ()) -> datetime | None:
    """Return when the next booked or offered flight leaves.

    A cancelled flight counts, because the passenger may be on their way to the airport.
    """
    times = [segment.flight.estimated_departs for segment in booking.current_segments()]
    times += [leg.departs for offer in offered for leg in offer.every_leg]
    return min((at for at in times if at > timezone.now()), default=None)


def is_imminent(field: str) -> Q:
    """Return a filter for rows whose time in `field` is within the policy's `imminent_within`."""
    now = timezone.now()
    return Q(**{f"{field}__range": (now, now + IMMINENT_WITHIN.get())})


def most_urgent(free: QuerySet[Work]) -> list[Work]:
    """Return the first few drafts or conversations to serve.

    Imminent departures and long waits are separate queries, so that each can use an index.
    """
    imminent = free.filter(is_imminent("departs")).order_by("departs", "waiting_since", "pk")
    return list(imminent[:CANDIDATES] or free.order_by("waiting_since", "pk")[:CANDIDATES])
