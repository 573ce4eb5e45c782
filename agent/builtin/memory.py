"""What the built-in engine remembers about a conversation. It holds none of the passenger's words.

Each turn stores it, and the next starts from that of the last reply that was sent.
"""

from enum import StrEnum, auto

from pydantic import BaseModel

from agent.builtin.limits import Limit, Trip
from agent.tools.facts import Facts


class Point(StrEnum):
    """Something that is said once, unless they ask."""

    SORRY = auto()
    REFUND = auto()
    ALSO_OWED = auto()
    FREE = auto()
    NO_SEATS = auto()
    HOW_TO_ACCEPT = auto()


class Pending(StrEnum):
    """What the last reply left them to answer."""

    QUESTION = auto()
    REFUND = auto()
    """It said what refund they could have, so a yes asks for that."""


class Memory(BaseModel):
    booked: list[int] = []
    """The flights that they were on."""
    disrupted: set[int] = set()
    journey: str = ""
    """The journey that the limits and trips belong to, like EWR-FLL."""
    limits: list[Limit] = []
    """What they want and what they have ruled out."""
    listed: list[Trip] = []
    """The trips last shown together, which "the second one" counts in."""
    in_focus: Trip | None = None
    """The one trip that they picked or asked for, which is what "that" means."""
    refuses_a_refund: bool = False
    said: set[Point] = set()
    pending: Pending | None = None

    def catch_up(self, flights: list[Facts]) -> None:
        """Forget the trips shown if they have been moved, and what was said if more went wrong."""
        booked = [flight["flight_id"] for flight in flights]
        disrupted = {flight["flight_id"] for flight in flights if flight["disrupted"]}
        if booked != self.booked:
            self.limits, self.listed, self.in_focus, self.pending = [], [], None, None
        if disrupted - self.disrupted:
            self.said, self.refuses_a_refund = set(), False
        self.booked, self.disrupted = booked, disrupted
