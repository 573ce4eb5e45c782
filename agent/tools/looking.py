from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field, NaiveDatetime, WithJsonSchema, field_validator

from agent import boundary, facts
from agent.facts import Facts
from agent.models import Turn
from agent.tools.base import Tool
from rebooking import search, trips
from rebooking.core.errors import Refusal
from rebooking.models import Booking

MOST_RESULTS = 6

# Without its "date-time" format, which would ask the model for a UTC offset.
LocalTime = Annotated[NaiveDatetime, WithJsonSchema({"type": "string"})]


class GetBooking(Tool):
    """The passenger's flights, what is owed, open offers and refund requests. Times are local."""

    name = "get_booking"
    spec = "5.2"
    returns = boundary.BOOKING

    def run(self, turn: Turn, booking: Booking) -> Facts:
        return facts.of_booking(booking)


class SearchFlights(Tool):
    """Flights with room for the party in place of the disrupted journey, soonest arrival first.

    Times are local and have no offset, like 2027-02-09T06:00.
    """

    name = "search_flights"
    spec = "5.2"
    returns = {"flights": boundary.FLIGHT}

    leave_after: LocalTime | None = Field(None, description="At the origin.")
    leave_before: LocalTime | None = Field(None, description="At the origin.")
    arrive_by: LocalTime | None = Field(None, description="At the destination.")
    flight_number: int | None = Field(None, ge=0, le=999_999, description="If they named one.")

    @field_validator("leave_after", "leave_before", "arrive_by")
    @classmethod
    def _is_in_our_era(cls, at: datetime | None) -> datetime | None:
        if at and not 2000 <= at.year < 2200:
            raise ValueError("That year is out of range")
        return at

    def run(self, turn: Turn, booking: Booking) -> Facts:
        journey = trips.journey_to_change(booking)
        if journey is None or not journey.is_broken:
            raise Refusal("No journey on this booking is disrupted.")
        window = search.Window(
            leave_after=_at(self.leave_after, journey.origin.zone),
            leave_before=_at(self.leave_before, journey.origin.zone),
            arrive_by=_at(self.arrive_by, journey.destination.zone),
            flight_number=self.flight_number,
        )
        found = search.nonstops(booking, journey, window, most=MOST_RESULTS)
        return {"flights": [facts.of_flight(flight) for flight in found]}


def _at(wall_clock: datetime | None, zone: ZoneInfo) -> datetime | None:
    return wall_clock and wall_clock.replace(tzinfo=zone)
