"""The flight search on a conversation's page, from which staff tick the flights to offer."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from django.utils import timezone

from rebooking.bookings import trips
from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.models import Booking, Flight
from rebooking.models.offers import find_differences
from rebooking.offers import itinerary_rules, quotes, search
from rebooking.offers.search import Option, Preferences
from review.inbox.forms import FlightSearchForm, Typed

MAX_LISTED = 20
_LISTED_EARLIER = timedelta(hours=24)
"""With no day or time given, flights are listed from this long before the booked departure."""
_FLIGHT_NUMBER = re.compile(r"(?:[A-Z][A-Z0-9]|[0-9][A-Z])? ?([0-9]{1,4})", re.I)


@dataclass(frozen=True)
class Results:
    """Everything that the search panel shows."""

    journeys: list[Journey]
    journey: Journey
    options: list[Option]
    ticked_earlier: list[Option]
    """Options ticked in an earlier search.

    Keeping them lets staff offer flights on two different days.
    """
    problem: str
    quote: quotes.Quote


def find(booking: Booking, typed: Typed, *, actor: Actor) -> Results | None:
    """Search with what staff have typed.

    Return None if the booking has no flight left to change.
    """
    journeys = trips.journeys_of(booking)
    chosen = [
        candidate for candidate in journeys if str(candidate.segments[0].pk) == typed.get("journey")
    ]
    if (journey := trips.first_to_change(chosen or journeys)) is None:
        return None
    try:
        preferences = _preferences(journey, FlightSearchForm(typed).values())
    except Invalid as invalid:
        options, problem = [], str(invalid)
    else:
        found = search.find(booking, journey, preferences, most=MAX_LISTED, actor=actor)
        options = found.options or found.nearest
        problem = search.why_not(booking, found, actor=actor)
        if search.return_is_in_the_way(booking, found, actor=actor):
            options = [*search.with_return(booking, found, actor=actor), *options]
    listed, ticked = {option.key for option in options}, typed.getlist("flights")
    earlier = _options_from_keys([key for key in ticked if key not in listed], journey)
    # Ticked options go first: the list scrolls, and nobody should send one that they cannot see.
    options = sorted(options, key=lambda option: option.key not in ticked)
    return Results(
        journeys, journey, options, earlier, problem, quotes.for_change(booking, journey)
    )


def _preferences(journey: Journey, asked: dict[str, Any]) -> Preferences:
    after, before = _departure_range(journey, asked)
    return Preferences(
        leave_after=after,
        leave_before=before,
        flight_number=_flight_number(asked["flight_number"]),
        nonstop=asked["nonstop"],
        same_airports=asked["same_airports"],
        same_cabin=asked["same_cabin"],
    )


def _departure_range(
    journey: Journey, asked: dict[str, Any]
) -> tuple[datetime | None, datetime | None]:
    """Return the earliest and latest departure to search for.

    The typed times are local to the journey's origin. The day defaults to the journey's, or to
    today if that has passed.
    """
    now, zone = timezone.now(), journey.origin.zone
    if all(asked[name] is None for name in ("day", "after", "before")):
        earliest = journey.departs - _LISTED_EARLIER
        return earliest if earliest > now and not asked["flight_number"] else None, None
    day = asked["day"] or max(journey.departs, now).astimezone(zone).date()
    if abs(day - now.date()) > timedelta(days=366):
        raise Invalid("Choose a day within a year from now.")
    after = datetime.combine(day, asked["after"] or time.min, zone)
    before = datetime.combine(day, asked["before"] or time.max, zone)
    if before < after:  # Overnight, such as from 10 pm to 2 am.
        before += timedelta(days=1)
    return after, before


def _flight_number(text: str) -> int | None:
    if not text:
        return None
    if found := _FLIGHT_NUMBER.fullmatch(text):
        return int(found[1])
    raise Invalid("Write the flight number like 507 or B6 507.")


def _options_from_keys(keys: list[str], journey: Journey) -> list[Option]:
    """Rebuild options from their keys, skipping malformed keys and unknown flights."""
    trips_ticked = []
    for key in keys:
        with suppress(Invalid):
            trips_ticked.append(search.flight_ids(key))
    known = Flight.objects.in_bulk({flight_id for ids in trips_ticked for flight_id in ids})
    itineraries = [
        [known[flight_id] for flight_id in ids] for ids in trips_ticked if known.keys() >= set(ids)
    ]
    if not itineraries:
        return []
    rules, options = itinerary_rules.Rules.current(), []
    for itinerary in itineraries:
        outbound = rules.outbound_of(journey, itinerary)
        differences = find_differences(
            journey.segments, [(flight, journey.cabin) for flight in outbound]
        )
        options.append(Option(itinerary, [], differences, [], homeward=itinerary[len(outbound) :]))
    return options
