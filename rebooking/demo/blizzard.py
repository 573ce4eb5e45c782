"""The real schedule, moved in time, with made-up free seats."""

import csv
import random
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

from rebooking.bookings.flights import FlightReport
from rebooking.core.airports import airport
from rebooking.imports import flight_file
from rebooking.imports.options import Options
from rebooking.models import Flight

NEW_YORK = ZoneInfo("America/New_York")
STORM_DAYS = 2
MADE_UP_ROUTE = ("AMS", "BOS")

_USUAL_SEATS = 140
_FEWEST_REAL_SEATS = 20  # The registry lists a few airliners under light aircraft's tail numbers.
_REPORTABLE_DELAY = timedelta(minutes=30)
_SCHEDULE = "nyc-2013-02-blizzard.csv"  # It begins the day before the storm.


def flights(storm_day: date) -> list[Flight]:
    """Every flight keeps its local clock times, and the storm's first day becomes `storm_day`."""
    dice = random.Random(2013)
    seats = {row["tailnum"]: int(row["seats"]) for row in _rows("planes.csv")}
    with (files(__package__) / "data" / _SCHEDULE).open("rb") as file:
        reports = flight_file.read(file, Options(move_to=storm_day - timedelta(days=1)))
    clears = datetime.combine(storm_day + timedelta(days=STORM_DAYS), time.min, NEW_YORK)
    return [
        _as_known_now(report, clears, _free_seats(seats.get(row["tailnum"], 0), dice)).as_flight()
        for report, row in zip(reports, _rows(_SCHEDULE), strict=True)
    ]


def made_up_flights(storm_day: date) -> list[Flight]:
    """The real schedule has no flight from the EU. The first of these is the airline's fault."""
    origin, destination = MADE_UP_ROUTE
    made_up = []
    for later in range(3):
        day = storm_day + timedelta(days=STORM_DAYS - 1 + later)
        departs = datetime.combine(day, time(10, 30), airport(origin).zone)
        report = FlightReport(
            carrier="KL",
            number=9617,
            origin=origin,
            destination=destination,
            departs=departs,
            arrives=departs + timedelta(hours=8),
            status="scheduled" if later else "cancelled",
            cause="" if later else Flight.Cause.CARRIER,
            seats_free=12 if later else 0,
        )
        made_up.append(report.as_flight())
    return made_up


def _as_known_now(report: FlightReport, clears: datetime, seats_free: int) -> FlightReport:
    """Nobody would know yet of small delays, or of any in the days after the storm."""
    if report.status == Flight.Status.CANCELLED:
        return replace(report, cause=Flight.Cause.EXTRAORDINARY, seats_free=0)
    delay = (report.estimated_departs or report.departs) - report.departs
    is_foreseen = delay >= _REPORTABLE_DELAY and report.departs < clears
    return replace(
        report,
        status=Flight.Status.DELAYED if is_foreseen else Flight.Status.SCHEDULED,
        estimated_departs=report.estimated_departs if is_foreseen else None,
        estimated_arrives=None,
        seats_free=seats_free,
    )


def _free_seats(seats: int, dice: random.Random) -> int:
    """One flight in six is full, and the rest have up to a seventh of their seats."""
    seats = seats if seats >= _FEWEST_REAL_SEATS else _USUAL_SEATS
    return 0 if dice.random() < 1 / 6 else dice.randint(1, seats // 7)


def _rows(name: str) -> Iterator[dict[str, str]]:
    with (files(__package__) / "data" / name).open(encoding="utf-8") as file:
        yield from csv.DictReader(file)
