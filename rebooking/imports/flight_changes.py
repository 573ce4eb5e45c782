"""The kinds of change that a file makes to flights, and the passengers whom each touches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from rebooking.bookings.flights import SEATS, Amendment
from rebooking.core import bulk, times
from rebooking.imports.report import MAX_EXAMPLES, Change, Concern, Kind, counted
from rebooking.models import Flight, Segment

Status = Flight.Status

REINSTATED = Kind("reinstated", "Reinstated after being cancelled", Concern.HIGH)
CANCELLED = Kind("cancelled", "Cancelled", Concern.HIGH)
REROUTED = Kind("rerouted", "Rerouted", Concern.HIGH)
OTHER_DAY = Kind("retimed_to_another_day", "Retimed to another day", Concern.HIGH)
SOONER = Kind("expected_sooner", "Delay lifted, or expected sooner", Concern.HIGH)
CAUSE = Kind("cause_changed", "Cause changed", Concern.MEDIUM)
RETIMED = Kind("retimed", "Retimed", Concern.MEDIUM)
DELAYED = Kind("delayed", "Delayed", Concern.MEDIUM)
ANNOUNCED = Kind("announcement_changed", "Time of announcement changed", Concern.MEDIUM)
SEATS_CHANGED = Kind("seats_changed", "Seats changed", Concern.LOW)
_IN_ORDER = (
    *(REINSTATED, CANCELLED, REROUTED, OTHER_DAY, SOONER),
    *(CAUSE, RETIMED, DELAYED, ANNOUNCED, SEATS_CHANGED),
)
_SCHEDULE = {"departs", "arrives"}
_ESTIMATES = {"estimated_departs": "departs", "estimated_arrives": "arrives"}
_FIELD_NAMES = {
    "estimated_departs": "expected to leave",
    "estimated_arrives": "expected to arrive",
    "announced_at": "announced",
    "seats_free": "free seats",
    "seats_premium": "premium seats",
    "seats_business": "business seats",
    "seats_first": "first-class seats",
}
_SHOWN = {
    REINSTATED: ("status",),
    CANCELLED: ("status",),
    REROUTED: ("destination",),
    OTHER_DAY: ("departs",),
    SOONER: ("status", *_ESTIMATES),
    CAUSE: ("cause",),
    RETIMED: ("departs", "arrives"),
    DELAYED: ("status", *_ESTIMATES),
    ANNOUNCED: ("announced_at",),
    SEATS_CHANGED: SEATS,
}


def summarise(amended: Sequence[tuple[int, Amendment]]) -> list[Change]:
    """From each changed flight with its line, the kinds of change, the most worrying first."""
    by_kind = defaultdict(list)
    for line, amendment in amended:
        for kind in _kinds(*amendment):
            by_kind[kind].append((line, amendment))
    aboard = _passengers_by_flight([amendment.flight.pk for _, amendment in amended])
    return [
        kind.change(
            records=[(line, amendment.flight.pk) for line, amendment in found],
            passengers=len(set().union(*(aboard.get(it.flight.pk, ()) for _, it in found))),
            examples=[
                (line, _describe(kind, amendment, len(aboard.get(amendment.flight.pk, ()))))
                for line, amendment in found[:MAX_EXAMPLES]
            ],
        )
        for kind in _IN_ORDER
        if (found := by_kind.get(kind))
    ]


def _kinds(flight: Flight, was: dict[str, Any]) -> Iterator[Kind]:
    """At least one for any change."""
    if was.get("status") == Status.CANCELLED:
        yield REINSTATED
    if "status" in was and flight.is_cancelled:
        yield CANCELLED
    else:
        yield from _changes_of_estimate(flight, was)
    if "destination" in was:
        yield REROUTED
    if not _SCHEDULE.isdisjoint(was):
        left = was.get("departs", flight.departs).astimezone(flight.origin_airport.zone)
        yield RETIMED if left.date() == flight.departure_day else OTHER_DAY
    if "cause" in was:
        yield CAUSE
    if "seats_counted" in was or not was.keys().isdisjoint(SEATS):
        yield SEATS_CHANGED
    # A cancellation or a new time brings its own announcement.
    news = ("status", "destination", *_SCHEDULE, *_ESTIMATES)
    if "announced_at" in was and was.keys().isdisjoint(news):
        yield ANNOUNCED


def _changes_of_estimate(flight: Flight, was: dict[str, Any]) -> Iterator[Kind]:
    sooner = was.get("status") == Status.DELAYED
    later = "status" in was and flight.status == Status.DELAYED
    for estimate, scheduled in _ESTIMATES.items():
        if estimate not in was:
            continue
        old, new = was[estimate], getattr(flight, estimate)
        old_schedule = was.get(scheduled, schedule := getattr(flight, scheduled))
        if (old, new) != (old_schedule, schedule):  # Otherwise it only follows the schedule.
            sooner, later = sooner or new < old, later or new > old
    if sooner:
        yield SOONER
    if later:
        yield DELAYED


def _passengers_by_flight(flight_ids: list[int]) -> dict[int, list[int]]:
    booked = Segment.objects.filter(state__in=Segment.CURRENT, booking__passengers__isnull=False)
    aboard = defaultdict(list)
    pairs = booked.values_list("flight", "booking__passengers")
    for flight_id, passenger_id in bulk.among(pairs, "flight", flight_ids):
        aboard[flight_id].append(passenger_id)
    return aboard


def _describe(kind: Kind, amendment: Amendment, passengers: int) -> str:
    flight, was = amendment
    facts = []
    for name in (name for name in _SHOWN[kind] if name in was):
        zone = (flight.destination_airport if "arrives" in name else flight.origin_airport).zone
        old, new = _written(was[name], zone), _written(getattr(flight, name), zone)
        facts.append(f"{_FIELD_NAMES.get(name, name)} {old} → {new}")
    if kind is CANCELLED:
        facts.append(f"cause {flight.cause or 'unknown'}")
    if kind is SEATS_CHANGED and "seats_counted" in was:
        facts = [f"free seats not counted → {flight.seats_free}"]
    return f"{flight} ({counted(passengers, 'passenger')}): {'; '.join(facts)}"


def _written(value: object, zone: tzinfo) -> str:
    if isinstance(value, datetime):
        return times.moment(value.astimezone(zone))
    return "unknown" if value in (None, "") else str(value)
