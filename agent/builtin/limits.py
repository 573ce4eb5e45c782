"""A trip, and the limits that a passenger can put on which trip they get. Times are local."""

from datetime import datetime, timedelta
from enum import StrEnum, auto
from typing import Self

from pydantic import BaseModel, ConfigDict

from agent.language.times import Span
from agent.tools.facts import Facts

Window = tuple[datetime, datetime]
EARLIEST, LATEST = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2199-01-01")
HOUR = timedelta(hours=1)

_EARLY_IS_WORSE = 2
"""Of two flights that miss a time by as much, they can more surely catch the later."""


class Topic(StrEnum):
    """What a limit is about. If not all can be met, those listed first are kept."""

    READY = auto()
    """When they can first leave."""
    ARRIVAL = auto()
    FLIGHT = auto()
    DAY = auto()
    SHIFT = auto()
    """Later or earlier than what was shown."""
    HOURS = auto()
    ORIGIN = auto()
    DESTINATION = auto()
    VIA = auto()
    STOPS = auto()
    CABIN = auto()
    TRIP = auto()


class Value(BaseModel):
    """The base of what is kept from turn to turn, as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Trip(Value):
    """One way to make the journey."""

    ids: tuple[int, ...]
    numbers: tuple[str, ...]
    origin: str
    destination: str
    via: tuple[str, ...]
    departs: datetime
    arrives: datetime
    marks: tuple[str, ...] = ()
    """In English only, so a reply quotes its cards' marks instead."""
    is_in_a_lower_cabin: bool = False
    passengers: tuple[int, ...] = ()
    """Who takes it, unless everyone does."""
    others: "Trip | None" = None
    """The trip of the other passengers, if one card divides them."""
    back: "Trip | None" = None
    """The new return, if one card moves both. Its flights are the last of `ids`."""

    @classmethod
    def of(cls, found: Facts) -> Self:
        """Read a search result, or an offer of flights."""
        every = found.get("flights") or [found, *found.get("then", [])]
        flights = [flight for flight in every if not flight.get("is_the_return")]
        home = [flight | {"is_the_return": False} for flight in every[len(flights) :]]
        return cls(
            ids=tuple(flight["flight_id"] for flight in every),
            passengers=found.get("passengers", ()),
            others=cls.of(found["others"]) if "others" in found else None,
            back=cls.of({"flights": home}) if home else None,
            numbers=tuple(
                code.split()[-1]
                for flight in flights
                for code in (flight["flight"], *flight.get("also_sold_as", ()))
            ),
            origin=flights[0]["from"],
            destination=flights[-1]["to"],
            via=tuple(flight["from"] for flight in flights[1:]),
            departs=flights[0]["departs"],
            arrives=flights[-1]["arrives"],
            marks=found.get("marks", ()),
            is_in_a_lower_cabin="same_cabin" in found.get("unmet", ()),
        )

    @property
    def key(self) -> str:
        return "-".join(map(str, self.ids))


class _Limit(Value):
    topic: Topic
    is_refusal: bool = False

    def miss(self, trip: Trip) -> float:
        """Return 0 if the trip meets this limit, and otherwise how far off it is."""
        gap = self._gap(trip)
        return float(not gap) if self.is_refusal else gap

    def _gap(self, trip: Trip) -> float:
        raise NotImplementedError


class Between(_Limit):
    """It leaves, or for `ARRIVAL` lands, in one of these windows. Both ends count."""

    windows: tuple[Window, ...]

    def _gap(self, trip: Trip) -> float:
        at = trip.arrives if self.topic == Topic.ARRIVAL else trip.departs
        return min(_outside((start - at) / HOUR, (at - end) / HOUR) for start, end in self.windows)


class Daily(_Limit):
    """It leaves within one of these spans of hours, on any day."""

    topic: Topic = Topic.HOURS
    spans: tuple[Span, ...]

    def _gap(self, trip: Trip) -> float:
        hour = hour_of(trip.departs)
        return min(
            _outside(start - at, at - end) for start, end in self.spans for at in (hour, hour + 24)
        )


class OneOf(_Limit):
    """It has one of these airports, flight numbers, keys, numbers of stops or cabins."""

    values: frozenset[str]

    def _gap(self, trip: Trip) -> float:
        has = {
            Topic.ORIGIN: [trip.origin],
            Topic.DESTINATION: [trip.destination],
            Topic.VIA: trip.via,
            Topic.FLIGHT: trip.numbers,
            Topic.TRIP: [trip.key],
            Topic.STOPS: [str(len(trip.via))],
            Topic.CABIN: ["lower" if trip.is_in_a_lower_cabin else "same"],
        }[self.topic]
        return float(self.values.isdisjoint(has))


Limit = Between | Daily | OneOf

NONSTOP = OneOf(topic=Topic.STOPS, values=frozenset(["0"]))
SAME_CABIN = OneOf(topic=Topic.CABIN, values=frozenset(["same"]))


def between(
    topic: Topic, start: datetime = EARLIEST, end: datetime = LATEST, *, is_refusal: bool = False
) -> Between:
    return Between(topic=topic, windows=((start, end),), is_refusal=is_refusal)


def meets(trip: Trip, limits: list[Limit]) -> bool:
    return not any(limit.miss(one) for one in filter(None, [trip, trip.others]) for limit in limits)


def hour_of(at: datetime) -> float:
    return at.hour + at.minute / 60


def _outside(early: float, late: float) -> float:
    return max(early * _EARLY_IS_WORSE, late, 0)
