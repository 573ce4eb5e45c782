"""The sweep for broken trips when 20,000 bookings break at once, and when none does."""

import os
import time
from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import connection
from django.utils import timezone

from benchmarks import Figure, _bulk

BOOKINGS = int(os.environ.get("BOOKINGS", "20000"))
FLIGHTS = 400


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from rebooking.config.periodic_jobs import follow_disruptions as sweep
    from review.disruptions import breakages
    from review.models import Message

    desk.policy(go_live_date="2027-02-07")
    desk.booking(desk.flight())
    _copy_the_booking()
    for _ in range(BOOKINGS // breakages.PAGE + 1):
        sweep()
    flights = apps.get_model("rebooking.Flight").objects
    flights.update(status="cancelled", changed_at=timezone.now())
    _bulk.analyse()

    seconds, cpu_before = [], time.process_time()
    while Message.objects.count() < BOOKINGS:
        began = time.perf_counter()
        sweep()
        seconds.append(time.perf_counter() - began)
    yield Figure(
        f"{connection.display_name}, {BOOKINGS:,} passengers told",
        f"{len(seconds)} sweeps in {sum(seconds):.1f} s, the longest {max(seconds):.2f} s",
        "1 s a sweep",
        time.process_time() - cpu_before,
    )
    yield _bulk.timed("an idle sweep", sweep, target="10 ms")


@_bulk.unchecked()
def _copy_the_booking() -> None:
    _bulk.copy("rebooking.Flight", FLIGHTS, number="1000 + n")
    _bulk.copy("rebooking.Booking", BOOKINGS, locator="'B' || (100000 + n)")
    _bulk.copy("rebooking.Passenger", BOOKINGS, booking_id="n")
    _bulk.copy("rebooking.Segment", BOOKINGS, booking_id="n", flight_id=f"1 + n % {FLIGHTS}")


if __name__ == "__main__":
    _bulk.report(_measure)
