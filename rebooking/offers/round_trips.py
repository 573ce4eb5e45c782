"""Moving a broken journey together with the next one, when that leaves too soon for it."""

from dataclasses import replace
from datetime import timedelta

from rebooking.bookings import trips
from rebooking.core.actors import Actor
from rebooking.models import Booking
from rebooking.offers import finding
from rebooking.offers.itinerary_rules import MOST_FLIGHTS
from rebooking.offers.options import Found, Option
from rebooking.offers.wishes import Wishes

SHORTEST_STAY = timedelta(hours=4)
_ABOUT_AS_LONG = timedelta(hours=6)
_OUTBOUNDS_TRIED = 3


def with_return(booking: Booking, found: Found, *, actor: Actor) -> list[Option]:
    """The best outbound, with a return that keeps the length of the stay and with the soonest.

    The return was not disrupted, so it keeps its cabin and its airports.
    """
    journey = found.journey
    if (back := trips.movable_return(journey, trips.journeys_of(booking))) is None:
        return []
    alone = finding.candidates_for(booking, replace(journey, following=None), actor)
    outbounds = finding.best(alone, found.wishes, most=_OUTBOUNDS_TRIED)
    if not (outbounds or found.nearest):
        outbounds = finding.best(alone, Wishes(), most=_OUTBOUNDS_TRIED)
    stay = back.segments[0].promised_departure - journey.segments[-1].promised_arrival
    shortest = min(stay, SHORTEST_STAY)
    for outbound in outbounds:
        last = outbound.flights[-1]
        homeward = replace(alone, journey=replace(back, previous=last), cabins=[back.cabin])
        options = {}
        for length in (max(stay - _ABOUT_AS_LONG, shortest), shortest):
            earliest = last.estimated_arrives + length
            wishes = Wishes(leave_after=earliest, same_airports=True, same_cabin=True)
            for home in finding.best(homeward, wishes, most=1):
                both = _joined(outbound, home)
                options[both.key] = both
        if short_enough := [both for both in options.values() if len(both.flights) <= MOST_FLIGHTS]:
            return short_enough
    return []


def _joined(outbound: Option, home: Option) -> Option:
    return Option(
        flights=[*outbound.flights, *home.flights],
        kept=[*outbound.kept, *home.kept],
        marks=list(dict.fromkeys([*outbound.marks, *home.marks])),
        unmet=[],
        homeward=home.flights,
    )
