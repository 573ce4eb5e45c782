"""Combines a passenger's messages and their booking into the flight that they want."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import dropwhile, takewhile

from agent.language import routes
from agent.language.routes import Elsewhere, Place, Routing, insists_on_their_own, read_elsewhere
from agent.language.windows import (
    Doubt,
    TimePreference,
    find_doubt,
    read_ruled_out,
    read_time_preference,
)
from agent.tools.facts import Facts

_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True)
class Preferences:
    """When and how the passenger wants to travel. The default is no preference."""

    timing: TimePreference | None = None
    doubt: Doubt | None = None
    ruled_out: tuple[tuple[datetime, datetime], ...] = ()
    flight_number: int | None = None
    elsewhere: Elsewhere = field(default_factory=Elsewhere)
    routing: Routing = field(default_factory=Routing)

    def allows(self, trip: Facts) -> bool:
        """Whether the trip leaves outside the times that they ruled out."""
        departs = datetime.fromisoformat(trip["departs"])
        return not any(start <= departs < end for start, end in self.ruled_out)

    def around_what_is_ruled_out(self, timing: TimePreference) -> list[TimePreference]:
        """Split a time preference into the parts that are not ruled out, in order."""
        pieces, start, end = [], timing.leave_after, timing.leave_before
        for gap_start, gap_end in sorted(self.ruled_out):
            pieces.append((start, min(gap_start - _MINUTE, end or gap_start)))
            start = max(start or gap_end, gap_end)
        return [
            replace(timing, leave_after=after, leave_before=before)
            for after, before in [*pieces, (start, end)]
            if not (after and before and after >= before)
        ]


def read_preferences(texts: list[str], booking: Facts) -> Preferences:
    """Read the preferences in these messages. Where two disagree, the later one wins."""
    found = Preferences()
    if (journey := booking["journey_to_rebook"]) is None:
        return found
    now, booked = map(datetime.fromisoformat, (booking["now"], journey["was_to_depart"]))
    theirs = [int(re.split(r"\D", flight["flight"])[-1]) for flight in booking["flights"]]
    ends = {"origin": journey["from"], "destination": journey["to"]}
    stops = _connections(booking["flights"], journey)
    for text in texts:
        number = routes.requested_flight_number(text, booked=theirs)
        when = routes.without_flight_number(text, number)
        timing = read_time_preference(when, now=now, booked=booked)
        doubt = find_doubt(when, now=now, booked=booked)
        if timing == read_time_preference("later", now=now, booked=booked):
            timing = _later_than_the_cards(booking) or timing
        if timing or doubt:
            found = replace(found, timing=timing, doubt=doubt)
        elsewhere = read_elsewhere(text, **ends, stops=stops)
        routing = found.routing.after(text)
        if insists_on_their_own(text, **ends):
            routing = replace(routing, same_airports=True)
        found = replace(
            found,
            ruled_out=(*found.ruled_out, *read_ruled_out(when, now=now, booked=booked)),
            flight_number=number or found.flight_number,
            elsewhere=found.elsewhere if elsewhere == Elsewhere() else elsewhere,
            routing=routing,
        )
    routing, elsewhere = _take_nearby(found.routing, found.elsewhere, journey)
    return replace(found, routing=routing, elsewhere=elsewhere)


def _connections(flights: list[Facts], journey: Facts) -> set[str]:
    """Return the airports at which the booked journey connects."""
    onwards = dropwhile(lambda flight: flight["from"] != journey["from"], flights)
    return set(takewhile(lambda code: code != journey["to"], (flight["to"] for flight in onwards)))


def _later_than_the_cards(booking: Facts) -> TimePreference | None:
    """Read "later" as later than the flights already on offer, if there are any."""
    offered = [
        datetime.fromisoformat(offer["flights"][0]["departs"])
        for offer in booking["offers_awaiting_an_answer"]
        if "flights" in offer
    ]
    return TimePreference(max(offered) + _MINUTE, None, None) if offered else None


def _take_nearby(routing: Routing, places: Elsewhere, journey: Facts) -> tuple[Routing, Elsewhere]:
    """Move the nearby airports that they named into the search, and return the rest."""

    def nearby(place: Place) -> dict[str, set[str]]:
        ends = {"origin": "from", "destination": "to"}
        found = {
            end: set(journey[f"near_{side}"]) & place.codes
            for end, side in ends.items()
            if place.side in (side, None)
        }
        return {end: codes for end, codes in found.items() if codes}

    for place in places.wanted:
        named = {end: min(codes) for end, codes in nearby(place).items() if len(codes) == 1}
        routing = replace(
            routing,
            origin=named.get("origin", routing.origin),
            destination=named.get("destination", routing.destination),
        )
    return routing, Elsewhere(
        wanted=tuple(place for place in places.wanted if not nearby(place)),
        accepted=tuple(place for place in places.accepted if not nearby(place)),
    )
