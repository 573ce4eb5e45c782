"""The script for a passenger who wants another flight."""

from collections.abc import Generator
from dataclasses import asdict, replace
from datetime import datetime

from pydantic_ai.messages import ToolCallPart

from agent.builtin import handovers, replies
from agent.builtin.moves import Script, hand_over
from agent.builtin.preferences import Preferences
from agent.language.routing import Routing
from agent.language.windows import Wish
from agent.tools.facts import Facts

_CARDS = 3
_TRIES = 2
_ANY_TIME = Wish(leave_after=None, leave_before=None, arrive_by=None)


def rebook(booking: Facts, wants: Preferences, *, only_asking: bool) -> Script:
    journey = booking["journey_to_rebook"]
    if journey is None:
        return (yield from hand_over(handovers.NOTHING_TO_CHANGE))
    if booking["child_alone"]:
        return (yield from hand_over(handovers.CHILD_ALONE))
    if not journey["changing"]["is_free"]:
        return (yield from hand_over(handovers.costs("change their flight", journey["changing"])))
    if wants.elsewhere.wanted:
        return (yield from hand_over(handovers.elsewhere(journey, wants.elsewhere.wanted)))
    if wants.doubt:
        return replies.QUESTIONS[wants.doubt]
    for _ in range(_TRIES):  # A flight can fill between the search and the hold.
        flights, met, found = yield from _search(
            wants, journey, journey is booking["later_journey"]
        )
        if not flights:
            break
        if only_asking:
            return replies.options(booking, flights, wants, met)
        offered = yield ToolCallPart("offer_flights", {"flight_ids": list(map(_ids, flights))})
        if "offers" in offered:
            return replies.flights_offered(booking, flights, wants, met)
    return (yield from hand_over(handovers.no_seats(journey, found)))


def _search(
    wants: Preferences, journey: Facts, is_later: bool
) -> Generator[ToolCallPart, Facts, tuple[list[Facts], Preferences, Facts]]:
    """The best trips to be had, as much of the preferences as they meet, and the last result.

    Their times give way first, and how they want to travel only when nothing else is left.
    """
    nearest: list[Facts] = []
    found: Facts = {}
    for wish, number in _ever_looser(wants, journey):
        flights: list[Facts] = []
        for piece in wants.around_what_is_ruled_out(wish):
            if len(flights) < _CARDS:
                limits = {name: at.isoformat() for name, at in asdict(piece).items() if at}
                rest = asdict(wants.routing) | {"flight_number": number, "later_journey": is_later}
                given = {name: value for name, value in rest.items() if value}
                found = yield ToolCallPart("search_flights", limits | given)
                flights += found.get("flights", [])
                if not (nearest or number):
                    nearest = [each for each in found.get("nearest", []) if wants.allows(each)]
        if flights:
            as_wished = wish if wish == wants.wish else None
            return flights[:_CARDS], replace(wants, wish=as_wished, flight_number=number), found
    best = [each for each in nearest if each["unmet"] == nearest[0]["unmet"]][:_CARDS]
    is_in_time = best and asdict(_ANY_TIME).keys().isdisjoint(best[0]["unmet"])
    wish_met = wants.wish if is_in_time else None
    return best, replace(wants, wish=wish_met, flight_number=None, routing=Routing()), found


def _ids(trip: Facts) -> int | list[int]:
    further = [each["flight_id"] for each in trip.get("then", [])]
    return [trip["flight_id"], *further] if further else int(trip["flight_id"])


def _ever_looser(wants: Preferences, journey: Facts) -> list[tuple[Wish, int | None]]:
    """What they asked for; then whatever is there in time; then the next flights; then any."""
    wish = wants.wish
    start = wish.leave_after if wish else datetime.fromisoformat(journey["was_to_depart"])
    later = replace(_ANY_TIME, leave_after=start)
    in_time = replace(_ANY_TIME, arrive_by=wish.arrive_by) if wish and wish.arrive_by else later
    named = [(wish or _ANY_TIME, wants.flight_number)] if wants.flight_number else []
    windows = dict.fromkeys([wish or later, in_time, later, _ANY_TIME])
    return [*named, *((window, None) for window in windows)]
