"""Staff's search for flights to offer."""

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
_FLIGHT_NUMBER = re.compile(r"(?:[A-Z][A-Z0-9]|[0-9][A-Z])? ?([0-9]{1,4})", re.I)


@dataclass(frozen=True)
class Results:
    journeys: list[Journey]
    journey: Journey
    options: list[Option]
    ticked_earlier: list[Option]
    """A new search must not drop them, or staff could not offer one from each of two days."""
    problem: str
    quote: quotes.Quote


def find(booking: Booking, typed: Typed, *, actor: Actor) -> Results | None:
    """None if they have no flight left to change."""
    journeys = trips.journeys_of(booking)
    chosen = [each for each in journeys if str(each.segments[0].pk) == typed.get("journey")]
    if (journey := trips.first_to_change(chosen or journeys)) is None:
        return None
    try:
        wishes = _wishes(journey, FlightSearchForm(typed).values())
    except Invalid as invalid:
        options, problem = [], str(invalid)
    else:
        found = search.find(booking, journey, wishes, most=MAX_LISTED, actor=actor)
        options = found.options or found.nearest
        problem = search.why_not(booking, found, actor=actor)
        if search.return_is_in_the_way(booking, found, actor=actor):
            options = [*search.with_return(booking, found, actor=actor), *options]
    listed, ticked = {option.key for option in options}, typed.getlist("flights")
    earlier = _recall([key for key in ticked if key not in listed], journey)
    # The list scrolls, and nobody should send a tick that they cannot see.
    options = sorted(options, key=lambda option: option.key not in ticked)
    return Results(
        journeys, journey, options, earlier, problem, quotes.for_change(booking, journey)
    )


def _wishes(journey: Journey, asked: dict[str, Any]) -> Preferences:
    after, before = _times(journey, asked)
    return Preferences(
        leave_after=after,
        leave_before=before,
        flight_number=_number(asked["flight_number"]),
        nonstop=asked["nonstop"],
        same_airports=asked["same_airports"],
        same_cabin=asked["same_cabin"],
    )


def _times(journey: Journey, asked: dict[str, Any]) -> tuple[datetime | None, datetime | None]:
    """They are local to where the journey starts. With no day, they mean the day that it does."""
    now, zone = timezone.now(), journey.origin.zone
    if all(asked[name] is None for name in ("day", "after", "before")):
        earliest = journey.departs - _LISTED_EARLIER
        return earliest if earliest > now and not asked["flight_number"] else None, None
    day = asked["day"] or max(journey.departs, now).astimezone(zone).date()
    if abs(day - now.date()) > timedelta(days=366):
        raise Invalid("Choose a day within a year from now.")
    after = datetime.combine(day, asked["after"] or time.min, zone)
    before = datetime.combine(day, asked["before"] or time.max, zone)
    if before < after:  # From 10 pm to 2 am.
        before += timedelta(days=1)
    return after, before


def _number(text: str) -> int | None:
    if not text:
        return None
    if found := _FLIGHT_NUMBER.fullmatch(text):
        return int(found[1])
    raise Invalid("Write the flight number like 507 or B6 507.")


def _recall(keys: list[str], journey: Journey) -> list[Option]:
    trips_ticked = []
    for key in keys:
        with suppress(Invalid):
            trips_ticked.append(search.flight_ids(key))
    known = Flight.objects.in_bulk({each for ids in trips_ticked for each in ids})
    ways = [[known[each] for each in ids] for ids in trips_ticked if known.keys() >= set(ids)]
    if not ways:
        return []
    rules, options = itinerary_rules.Rules.current(), []
    for way in ways:
        outbound = rules.outbound_of(journey, way)
        differences = find_differences(
            journey.segments, [(flight, journey.cabin) for flight in outbound]
        )
        options.append(Option(way, [], differences, [], homeward=way[len(outbound) :]))
    return options
