"""The real schedule, moved in time, with made-up free seats."""

import csv
import random
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from importlib.resources import files
from zoneinfo import ZoneInfo

from rebooking.airports import airport
from rebooking.flights import FlightReport
from rebooking.models import Flight

NEW_YORK = ZoneInfo("America/New_York")
STORM_BEGAN = date(2013, 2, 8)
STORM_DAYS = 2
MADE_UP_ROUTE = ("AMS", "BOS")

_USUAL_SEATS = 140
_FEWEST_REAL_SEATS = 20  # The registry lists a few airliners under light aircraft's tail numbers.
_REPORTABLE_DELAY = 30


def flights(storm_day: date) -> list[Flight]:
    """Every flight keeps its local clock times, and the storm's first day becomes `storm_day`."""
    dice = random.Random(2013)
    seats = {row["tailnum"]: int(row["seats"]) for row in _rows("planes.csv")}
    return [
        _report(
            row, storm_day - STORM_BEGAN, _free_seats(seats.get(row["tailnum"], 0), dice)
        ).as_flight()
        for row in _rows("nyc-2013-02-blizzard.csv")
    ]


def made_up_flights(storm_day: date) -> list[Flight]:
    """The real schedule has no flight from the EU. The first of these is the airline's fault."""
    origin, destination = MADE_UP_ROUTE
    made_up = []
    for later in range(3):
        departs = _at(storm_day + timedelta(days=STORM_DAYS - 1 + later), "1030", origin)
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


def _report(row: dict[str, str], shift: timedelta, seats_free: int) -> FlightReport:
    real_day = date(int(row["year"]), int(row["month"]), int(row["day"]))
    departs = _at(real_day + shift, row["sched_dep_time"], row["origin"])
    arrives = _at(real_day + shift, row["sched_arr_time"], row["dest"])
    if arrives <= departs:
        arrives += timedelta(days=1)
    cancelled = row["dep_time"] == "NA"
    # Nobody would know yet of delays in the days after the storm.
    foreseen = not cancelled and real_day < STORM_BEGAN + timedelta(days=STORM_DAYS)
    delay = int(row["dep_delay"]) if foreseen else 0
    delayed = delay >= _REPORTABLE_DELAY
    return FlightReport(
        carrier=row["carrier"],
        number=int(row["flight"]),
        origin=row["origin"],
        destination=row["dest"],
        departs=departs,
        arrives=arrives,
        estimated_departs=departs + timedelta(minutes=delay) if delayed else None,
        status="cancelled" if cancelled else "delayed" if delayed else "scheduled",
        cause=Flight.Cause.EXTRAORDINARY if cancelled else "",
        seats_free=0 if cancelled else seats_free,
    )


def _free_seats(seats: int, dice: random.Random) -> int:
    """One flight in six is full, and the rest have up to a seventh of their seats."""
    seats = seats if seats >= _FEWEST_REAL_SEATS else _USUAL_SEATS
    return 0 if dice.random() < 1 / 6 else dice.randint(1, seats // 7)


def _at(day: date, hhmm: str, code: str) -> datetime:
    hours, minutes = divmod(int(hhmm), 100)
    midnight = datetime.combine(day, time.min, airport(code).zone)
    return midnight + timedelta(hours=hours, minutes=minutes)


def _rows(name: str) -> Iterator[dict[str, str]]:
    with (files(__package__) / "data" / name).open(encoding="utf-8") as file:
        yield from csv.DictReader(file)
