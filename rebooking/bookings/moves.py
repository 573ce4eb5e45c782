"""Working out which flights the airline booked in place of those that it calls moved."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from rebooking.core.errors import Invalid
from rebooking.models import Flight, Segment

_LONGEST_CONNECTION = timedelta(hours=24)


class Leg(NamedTuple):
    segment: Segment
    flight: Flight


def pair(moved: list[Leg], booked: list[Leg]) -> Iterator[tuple[list[Segment], list[Segment]]]:
    """Each stretch that was moved, with the stretch that is most like it."""
    # That one is new in this report, unless the airline booked it in an earlier one.
    journeys = _journeys([leg for leg in booked if _is_new(leg)]) + _journeys(booked)
    for old in _journeys(moved):
        stretches = (_trimmed(journey, like=old) for journey in journeys)
        likely = [each for each in stretches if _is_new(each[0]) or _shared_ends(old, each)]
        if not likely:
            raise Invalid(f"{old[0].flight} is marked as moved, but no flight takes its place.")
        _, new = min((_unlikeness(old, each), at) for at, each in enumerate(likely))
        yield [leg.segment for leg in old], [leg.segment for leg in likely[new]]


def _is_new(leg: Leg) -> bool:
    return leg.segment.pk is None


def _shared_ends(old: list[Leg], new: list[Leg]) -> int:
    same_start = old[0].flight.origin == new[0].flight.origin
    return same_start + (old[-1].flight.destination == new[-1].flight.destination)


def _unlikeness(old: list[Leg], new: list[Leg]) -> tuple[int, bool, timedelta]:
    apart = abs(new[0].flight.departs - old[0].flight.departs)
    return -_shared_ends(old, new), not _is_new(new[0]), apart


def _journeys(legs: list[Leg]) -> list[list[Leg]]:
    journeys: list[list[Leg]] = []
    for leg in sorted(legs, key=lambda leg: leg.flight.departs):
        if journeys and _continues(journeys[-1], leg.flight):
            journeys[-1].append(leg)
        else:
            journeys.append([leg])
    return journeys


def _continues(journey: list[Leg], flight: Flight) -> bool:
    previous = journey[-1].flight
    turns_back = any(leg.flight.origin == flight.destination for leg in journey)
    connects = flight.departs - previous.arrives <= _LONGEST_CONNECTION
    return previous.destination == flight.origin and connects and not turns_back


def _trimmed(journey: list[Leg], *, like: list[Leg]) -> list[Leg]:
    """Without the flights before and after the part that was moved."""
    origin, destination = like[0].flight.origin, like[-1].flight.destination
    rest = journey[next((at for at, leg in enumerate(journey) if leg.flight.origin == origin), 0) :]
    ends = (at for at, leg in enumerate(rest, 1) if leg.flight.destination == destination)
    return rest[: next(ends, None)]
