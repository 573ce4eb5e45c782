"""How new flights differ from those that they replace, in words for the card."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rebooking.core.airports import Airport
from rebooking.models.bookings import Passenger, Segment
from rebooking.models.flights import Cabin, Flight

FLOWN_BY = "Flown by "

# IATA's service codes. Any other is shown as it came.
_ASSISTANCE = {
    "WCHR": "wheelchair to the aircraft",
    "WCHS": "wheelchair to the aircraft door",
    "WCHC": "wheelchair to the seat",
    "BLND": "help for a blind passenger",
    "DEAF": "help for a deaf passenger",
    "MAAS": "meet and assist",
}
_LOWEST_FIRST: list[str] = Cabin.values


@dataclass(frozen=True)
class Mark:
    kind: str
    """`other_origin`, `other_destination`, `lower_cabin` or `other_carrier`."""
    text: str

    @property
    def is_a_compromise(self) -> bool:
        return self.kind != "other_carrier"


def marks(old: Sequence[Segment], new: Sequence[tuple[Flight, str]]) -> list[Mark]:
    """Both are in order, and each new flight comes with its cabin."""
    found, booked = [], cabin_of(old)
    origin, was_from = new[0][0].origin_airport, old[0].flight.origin_airport
    destination, was_to = new[-1][0].destination_airport, old[-1].flight.destination_airport
    if origin != was_from:
        found.append(Mark("other_origin", f"Leaves from {_named(origin)}, not {was_from.code}"))
    if destination != was_to:
        text = f"Arrives at {_named(destination)}, not {was_to.code}"
        found.append(Mark("other_destination", text))
    for flight, cabin in new:
        if cabin in cabins_up_to(booked)[1:]:
            text = f"{Cabin(cabin).label} on {flight.code}, not {Cabin(booked).label.lower()}"
            found.append(Mark("lower_cabin", text))
    others = {flight.carrier for flight, _ in new} - {segment.flight.carrier for segment in old}
    if others:
        found.append(Mark("other_carrier", FLOWN_BY + " and ".join(sorted(others))))
    return found


def cabin_of(segments: Sequence[Segment]) -> str:
    """The cabin on the longest flight, since a short hop often has only one."""
    return max(segments, key=lambda each: each.flight.arrives - each.flight.departs).cabin


def cabins_up_to(cabin: str) -> list[str]:
    """That cabin, then each one below it."""
    return _LOWEST_FIRST[_LOWEST_FIRST.index(cabin) :: -1]


def assistance(passengers: Iterable[Passenger]) -> list[str]:
    codes = (code for each in passengers for code in each.assistance.replace(",", " ").split())
    return [
        f"{_ASSISTANCE[code]} ({code})" if code in _ASSISTANCE else code
        for code in dict.fromkeys(codes)
    ]


def _named(airport: Airport) -> str:
    return f"{airport.city} ({airport.code})"
