"""Importing made-up files by command, on PostgreSQL and on SQLite, at two sizes.

A time runs from opening the file to sealing the last event. ROWS in the environment sets the size.
"""

import csv
import io
import json
import os
import random
import resource
import tempfile
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from django.core.management import call_command
from django.db import connection

from benchmarks import Figure, _bulk

ROWS = int(os.environ.get("ROWS", "100000"))
AIRPORTS = ["ATL", "BOS", "DEN", "DFW", "EWR", "FLL", "JFK", "LAX", "MIA", "ORD", "SEA", "SFO"]
Rows = Iterator[list[object]]


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    desk.clock.move_to(datetime.now(UTC), tick=False)  # A faked clock is slow when it ticks.
    for carrier, rows in (("AA", ROWS // 4), ("UA", ROWS)):
        yield _timed("flights", "new", _flights(carrier, rows, "scheduled"), added=rows)
        yield _timed("bookings", "new", _bookings(carrier, rows, "212.50"), added=rows)
    yield _timed("flights", "again", _flights("UA", ROWS, "scheduled"), unchanged=ROWS)
    yield _timed("flights", "all changed", _flights("UA", ROWS, "cancelled"), updated=ROWS)
    yield _timed("bookings", "again", _bookings("UA", ROWS, "212.50"), unchanged=ROWS)
    yield _timed("bookings", "all changed", _bookings("UA", ROWS, "250.00"), updated=ROWS)
    yield _timed("flights", "new, On-Time data", _on_time_data("DL", ROWS), added=ROWS)
    yield _timed("flights", "new, XLSX", _flights("B6", ROWS, "scheduled"), added=ROWS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    yield Figure(f"{connection.display_name}, peak memory", f"{peak} MB", "", 0)


def _timed(kind: str, case: str, rows: Rows, **expected: int) -> Figure:
    with tempfile.TemporaryDirectory() as folder:
        path, printed = Path(folder) / kind, io.StringIO()
        (_save_workbook if "XLSX" in case else _save_csv)(rows, path)
        began, cpu_before = time.perf_counter(), _bulk._cpu_seconds()
        call_command(f"import_{kind}", path, json=True, stdout=printed, stderr=io.StringIO())
        seconds, cpu = time.perf_counter() - began, _bulk._cpu_seconds() - cpu_before
    report = json.loads(printed.getvalue())
    if not report.items() >= expected.items():
        raise SystemExit(f"The import of {kind} ({case}) did not do what it is timed for.")
    what = f"{connection.display_name}, {report['rows']:,} {kind}, {case}"
    return Figure(what, f"{seconds:.1f} s", "30 s for 100,000", cpu)


def _schedule(rows: int) -> Iterator[tuple[int, str, str, datetime]]:
    """3,000 flights a day, around midday in America, so that the UTC date is the local one."""
    dice = random.Random(6)
    for row in range(rows):
        day, number = divmod(row, 3_000)
        origin, destination = dice.sample(AIRPORTS, 2)
        ahead = timedelta(days=day, minutes=dice.randrange(600))
        yield number + 1, origin, destination, datetime(2027, 4, 1, 13, tzinfo=UTC) + ahead


def _flights(carrier: str, rows: int, status: str) -> Rows:
    yield [
        *[
            "carrier",
            "number",
            "origin",
            "destination",
            "departs",
            "arrives",
            "status",
            "cause",
            "seats_free",
        ]
    ]
    for number, origin, destination, departs in _schedule(rows):
        times = departs.isoformat(), (departs + timedelta(hours=3)).isoformat()
        yield [carrier, number, origin, destination, *times, status, "", number % 20]


def _on_time_data(carrier: str, rows: int) -> Rows:
    schedule = "FL_DATE OP_CARRIER OP_CARRIER_FL_NUM ORIGIN DEST CRS_DEP_TIME CRS_ARR_TIME"
    yield [*schedule.split(), "DEP_DELAY", "ARR_DELAY", "CANCELLED"]
    for number, origin, destination, at in _schedule(rows):
        clocks = f"{at:%H%M}", f"{at + timedelta(hours=5):%H%M}"
        went = number % 30 - 10, number % 35 - 15, f"{number % 50 == 0:.2f}"
        yield [at.date(), carrier, number, origin, destination, *clocks, *went]


def _bookings(carrier: str, rows: int, fare: str) -> Rows:
    """The slowest shape: every row is a booking of its own, on a flight of its own."""
    yield [
        *[
            "locator",
            "first_name",
            "last_name",
            "email",
            "carrier",
            "number",
            "origin",
            "date",
            "fare",
            "currency",
        ]
    ]
    for row, (number, origin, _, departs) in enumerate(_schedule(rows)):
        passenger = f"{carrier}{row:07}", "Made-up", f"Name{row % 5_000}", f"p{row}@example.com"
        yield [*passenger, carrier, number, origin, departs.date(), fare, "USD"]


def _save_csv(rows: Iterable[list[object]], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def _save_workbook(rows: Iterable[list[object]], path: Path) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in rows:
        sheet.append(row)
    workbook.save(path)


if __name__ == "__main__":
    _bulk.report(_measure)
