"""The script for a passenger who wants another flight."""

from collections.abc import Generator
from dataclasses import asdict, replace
from datetime import datetime

from pydantic_ai.messages import ToolCallPart

from agent.builtin import handovers, replies
from agent.builtin.moves import Script, hand_over
from agent.builtin.preferences import Preferences
from agent.builtin.timing import Wish
from agent.facts import Facts

_CARDS = 3
_TRIES = 2
_ANY_TIME = Wish(leave_after=None, leave_before=None, arrive_by=None)


def rebook(booking: Facts, wants: Preferences, *, only_asking: bool) -> Script:
    journey = booking["journey_to_rebook"]
    if journey is None:
        return (yield from hand_over(handovers.NOT_DISRUPTED))
    if wants.elsewhere.wanted:
        return (yield from hand_over(handovers.elsewhere(journey, wants.elsewhere.wanted)))
    if wants.doubt:
        return replies.QUESTIONS[wants.doubt]
    for _ in range(_TRIES):  # A flight can fill between the search and the hold.
        flights, met = yield from _search(wants, journey)
        if not flights:
            break
        if only_asking:
            return replies.options(booking, flights, wants, met)
        flight_ids = [flight["flight_id"] for flight in flights]
        offered = yield ToolCallPart("offer_flights", {"flight_ids": flight_ids})
        if "offers" in offered:
            return replies.flights_offered(booking, wants, met)
    return (yield from hand_over(handovers.no_seats(journey)))


def _search(
    wants: Preferences, journey: Facts
) -> Generator[ToolCallPart, Facts, tuple[list[Facts], Preferences]]:
    """The best flights to be had, and as much of the preferences as they meet."""
    for wish, number in _ever_looser(wants, journey):
        flights: list[Facts] = []
        for piece in wants.around_what_is_ruled_out(wish):
            if len(flights) < _CARDS:
                limits = {name: at.isoformat() for name, at in asdict(piece).items() if at}
                named = {"flight_number": number} if number else {}
                found = yield ToolCallPart("search_flights", limits | named)
                flights += found.get("flights", [])
        if flights:
            as_wished = wish if wish == wants.wish else None
            return flights[:_CARDS], replace(wants, wish=as_wished, flight_number=number)
    return [], wants


def _ever_looser(wants: Preferences, journey: Facts) -> list[tuple[Wish, int | None]]:
    """What they asked for; then whatever is there in time; then the next flights; then any."""
    wish = wants.wish
    start = wish.leave_after if wish else datetime.fromisoformat(journey["was_to_depart"])
    later = replace(_ANY_TIME, leave_after=start)
    in_time = replace(_ANY_TIME, arrive_by=wish.arrive_by) if wish and wish.arrive_by else later
    named = [(wish or _ANY_TIME, wants.flight_number)] if wants.flight_number else []
    windows = dict.fromkeys([wish or later, in_time, later, _ANY_TIME])
    return [*named, *((window, None) for window in windows)]
