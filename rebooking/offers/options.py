"""What a search answers."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from rebooking.bookings.trips import Journey
from rebooking.core.errors import Invalid
from rebooking.models import Flight
from rebooking.models.marks import Mark
from rebooking.offers.itinerary_rules import MOST_FLIGHTS
from rebooking.offers.wishes import Wishes


@dataclass(frozen=True)
class Option:
    """One way to make the whole journey, with room for the whole party."""

    flights: list[Flight]
    kept: list[Flight]
    """Those of the flights on which they already have seats."""
    marks: list[Mark]
    unmet: list[str]
    """The names of the wishes that it does not meet."""
    homeward: list[Flight] = field(default_factory=list)
    """The last of the flights, if it moves the next journey too."""

    @property
    def outbound(self) -> list[Flight]:
        return self.flights[: len(self.flights) - len(self.homeward)]

    @property
    def flight_ids(self) -> list[int]:
        return [flight.pk for flight in self.flights]

    @property
    def key(self) -> str:
        """For a form. `flight_ids` reads it back."""
        return "-".join(map(str, self.flight_ids))

    @property
    def departs(self) -> datetime:
        return self.flights[0].local_departs

    @property
    def arrives(self) -> datetime:
        return self.outbound[-1].local_arrives


@dataclass(frozen=True)
class Found:
    journey: Journey
    wishes: Wishes
    options: list[Option]
    """Those that meet every wish, best first."""
    nearest: list[Option]
    """If none does, those that come closest."""

    @property
    def unmet(self) -> list[str]:
        """The wishes that the best on offer leaves unmet."""
        if self.options:
            return []
        return self.nearest[0].unmet if self.nearest else self.wishes.asked

    @property
    def met(self) -> list[str]:
        return [name for name in self.wishes.asked if name not in self.unmet]

    @property
    def sentence(self) -> str:
        """What to say when other trips have seats, but none is as they asked."""
        if self.options or not self.nearest:
            return ""
        asked = " and ".join(self.wishes.in_words(name, self.journey) for name in self.wishes.asked)
        return f"No trip with seats {asked}. These come nearest."


def flight_ids(key: str) -> list[int]:
    ids = key.split("-", MOST_FLIGHTS)
    if len(ids) > MOST_FLIGHTS or not all(re.fullmatch("[0-9]{1,15}", each) for each in ids):
        raise Invalid("That is not one of the choices.")
    return [int(each) for each in ids]
