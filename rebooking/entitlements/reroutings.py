"""The ways in which a passenger whose journey is broken could still get there.

Compensation turns on the rerouting that is offered, so it must not be paid while a flight that
would excuse it can be chosen. This errs towards finding one: it counts full flights, since seats
come free, and every carrier's.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from itertools import dropwhile

from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from rebooking.entitlements.histories import History
from rebooking.entitlements.records import Records
from rebooking.models import Leg, Offer, Segment

MAX_LATENESS = timedelta(hours=4)
"""No law pays less for a rerouting that arrives later than this."""

Times = tuple[datetime, datetime]


def still_open(history: History, records: Records) -> set[Times]:
    """For each flight that they could take next, when it leaves and how soon they would arrive."""

    def is_behind(segment: Segment) -> bool:
        return segment.flown or (segment.flight.has_left and segment not in history.lost)

    rest = list(dropwhile(is_behind, history.current))
    if not rest:
        return set()
    taken = history.current[: -len(rest)]
    ready = max([timezone.now(), *(segment.flight.estimated_arrives for segment in taken)])
    search = (
        records.transfers.around(rest[0].flight.origin),
        records.transfers.around(rest[-1].flight.destination),
        history.original[-1].promised_arrival + MAX_LATENESS,
        frozenset(segment.flight_id for segment in history.lost),
    )
    if search not in records.reroutings:
        records.reroutings[search] = _search(*search, records)
    return {
        (departs, arrives) for departs, arrives in records.reroutings[search] if departs > ready
    }


def last_departure(offers: QuerySet[Offer]) -> datetime | None:
    """When the last of these offers' flights leaves, not counting a return that moves with them."""
    is_outbound = Q(offer__return_departs=None) | Q(departs__lt=F("offer__return_departs"))
    legs = Leg.objects.filter(is_outbound, offer__in=offers)
    last: datetime | None = legs.aggregate(at=Max("departs"))["at"]
    return last


def _search(
    origins: frozenset[str],
    destinations: frozenset[str],
    arrive_by: datetime,
    excluded: frozenset[int],
    records: Records,
) -> set[Times]:
    """A connection scan, from the last departure back to the first."""
    ways_from: dict[str, set[Times]] = defaultdict(set)
    for flight_id, origin, destination, departs, lands in records.timetable:
        if lands > arrive_by or flight_id in excluded:
            continue
        if destination in destinations:
            ways_from[origin].add((departs, lands))
        elif onward := ways_from.get(destination):
            ready = lands + records.transfers.needed(destination, destination)
            if arrivals := [arrives for leaves, arrives in onward if leaves >= ready]:
                ways_from[origin].add((departs, min(arrivals)))
    return {times for origin in origins for times in ways_from[origin]}
