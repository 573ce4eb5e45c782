"""The tools that look things up: the booking, flights and policy articles.

Each class's docstring is sent to the model, and is part of a release's hash.
"""

from dataclasses import replace
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, NaiveDatetime, WithJsonSchema, field_validator

from agent import turns
from agent.language import loading, retrieval
from agent.models import Turn
from agent.tools import facts
from agent.tools.base import AirportCode, ForAPart, Tool
from agent.tools.facts import Facts
from rebooking.bookings import trips
from rebooking.core import jobs
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.models import Booking, offers
from rebooking.offers import divisions, quotes, search

USUAL_RESULTS = 6
MAX_RESULTS = 24
_MAX_FURTHER_SEARCHES = 8

# Without its "date-time" format, which would ask the model for a UTC offset.
LocalTime = Annotated[NaiveDatetime, WithJsonSchema({"type": "string"})]

_CITED = ("slug", "version", "title", "heading", "text")


class GetBooking(ForAPart):
    """The passenger's flights, what is owed, open offers and refund requests. Times are local.

    With `passengers` or `journey`, the refund and the journey to rebook are those of that part.
    """

    name = "get_booking"
    spec = "5.2"
    returns = facts.BOOKING

    def run(self, turn: Turn, booking: Booking) -> Facts:
        return facts.of_booking(booking, *self.part(booking))


class SearchFlights(ForAPart):
    """Find other flights, to rebook the passenger or change their flight. It holds nothing.

    They replace journey_to_rebook, have room for the party, and come best first.
    A connection lists its further flights under `then`. `marks` names another airport, a lower
    cabin or another airline. If nothing is as asked, `nearest` has the closest, each with
    what is `unmet`, and `why_not` gives the reason to pass on. `with_the_return` has trips that
    also move the return. `divided` puts the party on two trips, if that is much sooner or the only
    way. Times are local, like 2027-02-09T06:00.
    """

    name = "search_flights"
    spec = "5.2"
    returns = {
        "flights": facts.TRIP,
        "nearest": facts.TRIP,
        "with_the_return": facts.TRIP,
        "divided": facts.DIVISION,
        **facts.fields("why_not"),
    }

    leave_after: LocalTime | None = Field(None, description="At the origin.")
    leave_before: LocalTime | None = Field(None, description="At the origin.")
    arrive_by: LocalTime | None = Field(None, description="At the destination.")
    flight_number: int | None = Field(None, ge=0, le=999_999, description="If they named one.")
    nonstop: bool = False
    same_airports: bool = False
    same_cabin: bool = False
    origin: AirportCode | None = Field(None, description="One of near_from, if they want it.")
    destination: AirportCode | None = Field(None, description="One of near_to, if they want it.")
    later_journey: bool = Field(False, description="For later_journey instead, such as the return.")
    latest_first: bool = Field(False, description="With leave_before or arrive_by: the last ones.")
    together: bool = Field(False, description="They will not divide.")
    move_return: bool = Field(False, description="They want a new return too.")
    return_after: LocalTime | None = Field(None, description="When the new return may leave.")
    return_before: LocalTime | None = None
    limit: int = Field(USUAL_RESULTS, ge=1, le=MAX_RESULTS)

    @field_validator("leave_after", "leave_before", "arrive_by", "return_after", "return_before")
    @classmethod
    def _is_in_our_era(cls, at: datetime | None) -> datetime | None:
        if at and not 2000 <= at.year < 2200:
            raise ValueError("That year is out of range")
        return at

    def run(self, turn: Turn, booking: Booking) -> Facts:
        offers.check_not_confirming(booking)
        (only, journey), actor = self.part(booking), turns.actor_for(turn)
        journeys = trips.journeys_of(booking, only)
        journey = journey or trips.first_to_change(journeys)
        if journey and self.later_journey:
            journey = trips.later_than(journey, journeys)
        if journey is None:
            raise Refusal("This booking has no such journey left to change.")
        if len(journey.passengers) < len(only):
            raise Refusal("Those passengers are not all on that journey. Search for each part.")
        quotes.for_change(booking, journey).check(actor)
        preferences = search.Preferences(
            leave_after=_at(self.leave_after, journey.origin.zone),
            leave_before=_at(self.leave_before, journey.origin.zone),
            arrive_by=_at(self.arrive_by, journey.destination.zone),
            flight_number=self.flight_number,
            origin=self.origin,
            destination=self.destination,
            nonstop=self.nonstop,
            same_airports=self.same_airports,
            same_cabin=self.same_cabin,
        )
        most = MAX_RESULTS if self.latest_first else self.limit
        found = search.find(booking, journey, preferences, most=most, actor=actor)
        options = _latest(booking, found, actor) if self.latest_first else found.options
        is_in_the_way = search.return_is_in_the_way(booking, found, actor=actor)
        moves_return = bool(self.move_return or self.return_after or self.return_before)
        more = {"nearest": found.nearest[: self.limit]}
        if moves_return or is_in_the_way:
            zone = journey.destination.zone
            homeward = search.Preferences(
                leave_after=_at(self.return_after, zone), leave_before=_at(self.return_before, zone)
            )
            more["with_the_return"] = search.with_return(booking, found, homeward, actor=actor)
        if not (self.together or moves_return):
            more["divided"] = divisions.find(booking, found, actor=actor)
        listed = {"flights": options[: self.limit]} | {k: v for k, v in more.items() if v}
        result: Facts = {
            name: [facts.of_option(booking, option) for option in listed[name]] for name in listed
        }
        if is_in_the_way or not (found.options or found.nearest):
            result["why_not"] = search.why_not(booking, found, actor=actor)
        if options or "divided" in result:
            result["note"] = "They cannot see these yet. Now call offer_flights."
        return result


class SearchArticles(Tool):
    """Passages of the airline's policy articles that answer a question. None means nothing fits."""

    name = "search_articles"
    spec = "5.2"
    returns = {"passages": facts.PASSAGE}

    question: str = Field(min_length=1, max_length=2_000)

    def run(self, turn: Turn, booking: Booking) -> Facts:
        language = loading.reader().language_of(self.question)
        found = retrieval.search(self.question, loading.embedder_for(language), language=language)
        if not found:
            return {"passages": [], "note": "Nothing fits. Do not answer from memory."}
        for passage in found:
            source = {name: getattr(passage, name) for name in _CITED}
            turn.sources += [source] if source not in turn.sources else []
        jobs.still_leased(turn).update(sources=turn.sources)
        return {"passages": [{name: getattr(hit, name) for name in facts.PASSAGE} for hit in found]}


def _latest(booking: Booking, found: search.SearchResult, actor: Actor) -> list[search.Option]:
    """Return the options that leave last, latest first.

    A search finds only the soonest, so on a busy route it is repeated from where it ended.
    """
    options = {option.key: option for option in found.options}
    for _ in range(_MAX_FURTHER_SEARCHES):
        if len(found.options) < MAX_RESULTS:
            break
        later = replace(found.preferences, leave_after=found.options[MAX_RESULTS // 2].departs)
        found = search.find(booking, found.journey, later, most=MAX_RESULTS, actor=actor)
        options |= {option.key: option for option in found.options}
    return sorted(options.values(), key=lambda option: option.departs, reverse=True)


def _at(wall_clock: datetime | None, zone: ZoneInfo) -> datetime | None:
    return wall_clock and wall_clock.replace(tzinfo=zone)
