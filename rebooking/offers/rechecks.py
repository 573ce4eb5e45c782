"""Whether flights that were offered can still be flown, for one offer or for hundreds at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from django.db.models import Count, Exists, F, Max, OuterRef, Q
from django.utils import timezone

from rebooking.bookings import trips
from rebooking.entitlements.wording import TRIP_CHANGED
from rebooking.models import Flight, Leg, Offer, Segment
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES, Rules, is_flying

FLIGHT_CHANGED = "This flight has changed since it was offered."
NO_LONGER_CONNECTS = "This no longer connects with the rest of your trip."
NO_LONGER_DISRUPTED = "Your own flight is running, so this is no longer needed."

_Replaced = Offer.segments.through
_settled: dict[str, object] = {}
"""The changes as this process last found them harmless. Forgetting them costs one more look."""


class Suspect(NamedTuple):
    offer_id: int
    booking_id: int
    changed_at: datetime


def problems(offer_ids: Collection[int]) -> dict[int, str]:
    """Why each of these itineraries no longer stands, if it does not, for the passenger."""
    legs, replaced, segments = defaultdict(list), defaultdict(set), defaultdict(list)
    booking_of, for_disruption, returns = {}, set(), {}
    links = _Replaced.objects.filter(offer__in=offer_ids).values_list(
        "offer", "segment", "offer__booking", "offer__ground", "offer__return_departs"
    )
    for offer_id, segment_id, booking_id, ground, return_departs in links:
        returns[offer_id] = return_departs
        if ground == Offer.Ground.DISRUPTION:
            for_disruption.add(offer_id)
        replaced[offer_id].add(segment_id)
        booking_of[offer_id] = booking_id
    for leg in Leg.objects.filter(offer__in=offer_ids).select_related("flight"):
        legs[leg.offer_id].append(leg)
    for segment in Segment.objects.filter(booking__in=booking_of.values()).select_related("flight"):
        segments[segment.booking_id].append(segment)
    rules = Rules.current()
    was_moved = [
        pk for pk, trip in segments.items() if any(s.state == Segment.State.MOVED for s in trip)
    ]
    moved = trips.moved_among(Segment.objects.filter(booking__in=was_moved))
    journeys = trips.with_borderline_breaks(
        {pk: trips.journeys(trip, rules.transfers, moved=moved) for pk, trip in segments.items()}
    )
    found = (
        (
            pk,
            _problem(
                legs[pk],
                replaced[pk],
                journeys[booking_id],
                rules,
                pk in for_disruption,
                returns[pk],
            ),
        )
        for pk, booking_id in booking_of.items()
    )
    return {pk: problem for pk, problem in found if problem}


def suspects(*, most: int) -> list[Suspect]:
    """Live itineraries with a change to look at, on their own flights or the rest of the trip."""
    live = Offer.objects.filter(state__in=Offer.LIVE, kind=Offer.Kind.ITINERARY)
    oldest = (
        live.filter(state=state).order_by("trip_checked_to").values_list("trip_checked_to").first()
        for state in Offer.LIVE
    )
    since = min((row[0] for row in oldest if row), default=None)
    if since is None:
        return []
    changed = Flight.objects.filter(changed_at__gt=since)
    changes = changed.aggregate(count=Count("changed_at"), latest=Max("changed_at"))
    if not changes["count"] or changes == _settled:
        return []
    own = Leg.objects.filter(flight__in=changed).filter(_is_news("offer"))
    around = (
        Segment.objects.filter(flight__in=changed, state=Segment.State.ACTIVE)
        .filter(_is_news("booking__offers"))
        .annotate(offer_id=F("booking__offers"))
        .exclude(
            Exists(_Replaced.objects.filter(offer=OuterRef("offer_id"), segment=OuterRef("pk"))),
            flight__status=Flight.Status.CANCELLED,
        )
    )
    latest = Max("flight__changed_at")
    rows = [
        *own.values_list("offer", "offer__booking").annotate(at=latest).order_by()[:most],
        *around.values_list("offer_id", "booking").annotate(at=latest).order_by()[:most],
    ]
    if not rows:
        _settled.update(changes)
    return list(map(Suspect._make, rows[:most]))


def note_checked(checked: Sequence[Suspect]) -> None:
    by_time = defaultdict(list)
    for suspect in checked:
        by_time[suspect.changed_at].append(suspect.offer_id)
    for at, ids in by_time.items():
        Offer.objects.filter(pk__in=ids, trip_checked_to__lt=at).update(trip_checked_to=at)


def _is_news(offer: str) -> Q:
    return Q(
        (f"{offer}__state__in", Offer.LIVE),
        (f"{offer}__kind", Offer.Kind.ITINERARY),
        (f"{offer}__trip_checked_to__lt", F("flight__changed_at")),
    )


def _problem(
    legs: list[Leg],
    replaced: set[int],
    journeys: list[trips.Journey],
    rules: Rules,
    needs_disruption: bool,
    return_departs: datetime | None,
) -> str:
    touched = [journey for journey in journeys if any(s.pk in replaced for s in journey.segments)]
    ahead = {segment.pk for journey in touched for segment in journey.segments}
    if not replaced <= ahead or len(touched) != (2 if return_departs else 1):
        return TRIP_CHANGED
    journey = touched[0]
    if needs_disruption and not journey.is_broken:
        return NO_LONGER_DISRUPTED
    if return_departs is None:
        return _problem_with(journey, legs, replaced, rules)
    if (back := trips.movable_return(journey, journeys)) is None:
        return TRIP_CHANGED
    outbound = [leg for leg in legs if leg.departs < return_departs]
    last = journey.segments[-1]
    back = replace(back, previous=outbound[-1].flight if last.pk in replaced else last.flight)
    problem = _problem_with(replace(journey, following=None), outbound, replaced, rules)
    return problem or _problem_with(back, legs[len(outbound) :], replaced, rules)


def _problem_with(journey: trips.Journey, legs: list[Leg], replaced: set[int], rules: Rules) -> str:
    if not all(map(_is_as_offered, legs)):
        return FLIGHT_CHANGED
    if legs[0].departs <= timezone.now() + CHECK_IN_CLOSES:
        return "Check-in for this flight has closed."
    if not all(rules.allows(journey, leg.flight.carrier) for leg in legs):
        return "We can no longer book you with this airline."
    old = [segment for segment in journey.segments if segment.pk in replaced]
    flights = [leg.flight for leg in legs]
    stops = [*(each.origin for each in flights[1:]), old[-1].flight.destination]
    for flight, stop in zip(flights, stops, strict=True):
        if flight.destination not in rules.transfers.around(stop):
            return FLIGHT_CHANGED
    return "" if rules.fits(journey, old, flights) else NO_LONGER_CONNECTS


def _is_as_offered(leg: Leg) -> bool:
    flight = leg.flight
    times = (flight.estimated_departs, flight.estimated_arrives)
    return is_flying(flight) and times == (leg.departs, leg.arrives)
