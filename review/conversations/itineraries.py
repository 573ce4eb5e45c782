"""An offer's new flights in their place in the trip: beside those kept, and before the next."""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise

from rebooking.bookings import trips
from rebooking.core import times
from rebooking.core.phrases import phrase
from rebooking.models import Flight, Leg, Offer, Passenger
from rebooking.offers.search import MIN_STAY

_NOTICEABLY_EARLIER = timedelta(hours=1)
_EARLIER = phrase("This leaves {time} earlier than the flight that you booked.")
_SHORT_STAY = phrase(
    "You would land in {city} only {time} before your next flight, {flight}, leaves. "
    "Check that this is long enough."
)


@dataclass(frozen=True)
class Stage:
    """One flight on a card."""

    flight: Flight
    times: Flight | Leg
    """The leg with the times that were offered, or the flight itself if they already have it."""
    begins_return: bool = False

    @property
    def is_kept(self) -> bool:
        return self.times is self.flight


@dataclass(frozen=True)
class Itinerary:
    """The flights of one set of passengers who fly together."""

    passengers: list[Passenger]
    """Empty unless the offer divides its passengers."""
    stages: list[Stage]
    warnings: list[str]


def of_offer(offer: Offer, journeys: list[trips.Journey] | None = None) -> list[Itinerary]:
    """Lay out an offer's flights. Pass the booking's `journeys`, if you have them.

    Only an open offer is shown with the flights around it, since the trip may later change.
    """
    if offer.state not in Offer.OPEN or not offer.every_leg:
        journeys = []
    elif journeys is None:
        journeys = trips.journeys_of(offer.booking)
    replaced = {segment.flight_id for segment in offer.replaced} if journeys else set()
    changed = [j for j in journeys if not set(j.every_segment).isdisjoint(offer.replaced)]
    kept = {
        segment.flight: Stage(segment.flight, segment.flight)
        for journey in changed
        for segment in journey.segments
        if segment.flight_id not in replaced
    }
    found = []
    for legs in offer.itineraries:
        new = (Stage(leg.flight, leg, leg.departs == offer.return_departs) for leg in legs)
        stages = sorted([*new, *kept.values()], key=lambda stage: stage.times.local_departs)
        warnings = (
            [*_if_earlier(stages[0], changed[0]), *_short_stays(stages, changed)] if changed else []
        )
        found.append(Itinerary(legs[0].passengers if offer.divides else [], stages, warnings))
    return found


def _if_earlier(first: Stage, journey: trips.Journey) -> list[str]:
    """Warn of an earlier start to a broken journey: the same flight a day sooner looks alike."""
    sooner = journey.segments[0].promised_departure - first.times.local_departs
    if first.is_kept or not journey.is_broken or sooner < _NOTICEABLY_EARLIER:
        return []
    return [_EARLIER.format(time=times.spoken_duration(sooner))]


def _short_stays(stages: list[Stage], changed: list[trips.Journey]) -> list[str]:
    """Warn where new flights leave under `MIN_STAY` between one journey and the next."""
    turns = [(one, other) for one, other in pairwise(stages) if other.begins_return]
    if (previous := changed[0].previous) and not previous.has_left and not stages[0].is_kept:
        turns.insert(0, (Stage(previous, previous), stages[0]))
    if (following := changed[-1].following) and not stages[-1].is_kept:
        turns.append((stages[-1], Stage(following, following)))
    warnings: list[str] = []
    for landing, leaving in turns:
        stay = leaving.times.local_departs.timestamp() - landing.times.local_arrives.timestamp()
        both_fly = not (landing.flight.is_cancelled or leaving.flight.is_cancelled)
        if both_fly and 0 <= stay < MIN_STAY.total_seconds():
            city = landing.flight.destination_airport.city
            time = times.spoken_duration(timedelta(minutes=stay // 60))
            warnings.append(_SHORT_STAY.format(city=city, time=time, flight=leaving.flight.name))
    return warnings
