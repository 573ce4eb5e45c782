"""The flight search on a conversation's page, from which staff tick the flights to offer."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from typing import Any

from django.utils import timezone

from rebooking.bookings import parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.models import Booking, Flight, Passenger
from rebooking.models.offers import find_differences
from rebooking.offers import divisions, holds, itinerary_offers, itinerary_rules, quotes, search
from rebooking.offers.search import Option, Preferences, SearchResult
from rebooking.recovery import stranded
from review.inbox.forms import FlightSearchForm, Typed
from review.inbox.scope import Scope, journey_with

MAX_LISTED = 20
_LISTED_EARLIER = timedelta(hours=24)
"""With no day or time given, flights are listed from this long before the booked departure."""
_ANY_TIME: dict[str, Any] = {"day": None, "after": None, "before": None, "flight_number": ""}
_NO_RETURN = "No flights with seats move both directions as you asked."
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
    back: Journey | None
    """The next journey, if it can move with this one."""
    others: list[Passenger]
    """The rest of those on this journey, if staff chose only some."""
    for_others: list[Option]
    """Their options, with which staff compose a division."""


def find(scope: Scope, typed: Typed, *, actor: Actor) -> Results | None:
    """Search for the scope's passengers, with what staff have typed.

    Return None if they have no flight left to change.
    """
    booking, journeys = scope.booking, scope.journeys
    named = journey_with(typed.get("journey") or "", journeys)
    if (journey := named or trips.first_to_change(journeys)) is None:
        return None
    back, rest = trips.movable_return(journey, journeys), _rest_of_the_party(scope, journey)
    options: list[Option] = []
    for_others: list[Option] = []
    try:
        asked = FlightSearchForm(typed).values()
        preferences = _preferences(journey, asked)
        homeward = _return_preferences(back, asked) if back else None
    except Invalid as invalid:
        problem = str(invalid)
    else:
        found = search.find(booking, journey, preferences, most=MAX_LISTED, actor=actor)
        options, problem = _every_kind(booking, found, homeward, actor)
        if rest:
            # Their flights may be on another day, or have another number.
            wanted = _preferences(journey, asked | _ANY_TIME)
            theirs = search.find(booking, rest, wanted, most=MAX_LISTED, actor=actor)
            for_others = theirs.options or theirs.nearest
    listed, ticked = {option.key for option in options}, typed.getlist("flights")
    earlier = _options_from_keys(booking, [key for key in ticked if key not in listed], journey)
    # Ticked options go first: the list scrolls, and nobody should send one that they cannot see.
    options = sorted(options, key=lambda option: option.key not in ticked)
    for_others = sorted(for_others, key=lambda option: option.key != typed.get("others_take"))
    quote, others = quotes.for_change(booking, journey), rest.passengers if rest else []
    return Results(journeys, journey, options, earlier, problem, quote, back, others, for_others)


def best_for(booking: Booking, journey: Journey, *, actor: Actor) -> list[Option]:
    """Return the best few ways to make a journey, less any that the passenger has declined."""
    ruled_out = stranded.declined_by(Booking.objects.filter(pk=booking.pk)).get(booking.pk, ())
    declined = set(map(frozenset, ruled_out))
    after, _ = _departure_range(journey, _ANY_TIME)
    most = holds.MAX_ITINERARIES + len(declined)
    found = search.find(booking, journey, Preferences(leave_after=after), most=most, actor=actor)
    return [
        option
        for option in found.options or found.nearest
        if frozenset(one.pk for one in option.flights if one not in option.kept) not in declined
    ][: holds.MAX_ITINERARIES]


def _every_kind(
    booking: Booking, found: SearchResult, homeward: Preferences | None, actor: Actor
) -> tuple[list[Option], str]:
    """Return the options that were found, after any that move the return or divide the party.

    With them comes the reason why none is as asked, or an empty string.
    """
    problem, both = search.why_not(booking, found, actor=actor), []
    if homeward or search.return_is_in_the_way(booking, found, actor=actor):
        both = search.with_return(booking, found, homeward, actor=actor)
    if homeward:
        problem = "" if both else _NO_RETURN
    apart = divisions.find(booking, found, actor=actor)
    return [*both, *apart, *(found.options or found.nearest)], problem


def _rest_of_the_party(scope: Scope, journey: Journey) -> Journey | None:
    """Return the same journey for those on it whom staff did not choose, if they may be parted."""
    if not scope.only:
        return None
    whole = journey_with(str(journey.segments[0].pk), trips.journeys_of(scope.booking))
    others = [one for one in whole.passengers if one not in scope.only] if whole else []
    parts = [journey.passengers, others]
    if not (whole and others) or parties.why_not_apart(scope.booking, parts, journey.segments):
        return None
    return replace(whole, only=others)


def _return_preferences(back: Journey, asked: dict[str, Any]) -> Preferences | None:
    """Return what staff want of a new return, or None if they did not ask for one."""
    if not asked["with_return"]:
        return None
    day, number = asked["return_day"], _flight_number(asked["return_number"])
    after, before = _departure_range(back, _ANY_TIME | {"day": day}) if day else (None, None)
    return Preferences(
        leave_after=after, leave_before=before, flight_number=number, nonstop=asked["nonstop"]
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


def _options_from_keys(booking: Booking, keys: list[str], journey: Journey) -> list[Option]:
    """Rebuild options from their keys, skipping malformed keys and unknown flights."""
    choices = []
    for key in keys:
        with suppress(Invalid):
            choices.append(itinerary_offers.parts_of(booking, key))
    known = Flight.objects.in_bulk({pk for c in choices for part in c for pk in part.flight_ids})
    options = []
    for choice in choices:
        if all(pk in known for part in choice for pk in part.flight_ids):
            parts = [
                _option([known[pk] for pk in part.flight_ids], list(part.passengers), journey)
                for part in choice
            ]
            options.append(replace(parts[0], divided=parts) if len(parts) > 1 else parts[0])
    return options


def _option(flights: list[Flight], only: list[Passenger], journey: Journey) -> Option:
    outbound = itinerary_rules.Rules.current().outbound_of(journey, flights)
    marks = find_differences(journey.segments, [(flight, journey.cabin) for flight in outbound])
    homeward = flights[len(outbound) :]
    return Option(flights, [], marks, [], passengers=only, is_for_all=not only, homeward=homeward)
