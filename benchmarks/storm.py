"""Planning and launching a recovery for 50,160 seats, and solving one ten times the size.

STORM_FLIGHTS names a day of BTS On-Time data to use in place of the made-up schedule, and
STORM_TIMES multiplies the made-up storm that is planned and launched. STORM_CAUSE gives the
cancellations a cause and launches on their morning, so that any meals and hotels go out too. No
e-mail is sent. A peak of memory is the whole process's so far, with the loading of the storm.
"""

import os
import random
import resource
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from benchmarks import Figure, _bulk


def run() -> Iterator[Figure]:
    yield from _bulk.on_both_databases(__name__)


class _Stopwatch:
    def __init__(self) -> None:
        self.began, self.cpu = time.perf_counter(), time.process_time()

    def figure(self, what: str, target: str, detail: str = "") -> Figure:
        seconds, cpu = time.perf_counter() - self.began, time.process_time() - self.cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        return Figure(what, f"{seconds:.1f} s, {peak} MB{detail}", target, cpu)


def _measure(desk: Any) -> Iterator[Figure]:
    from benchmarks import _storm_case as case
    from rebooking.core import chain
    from rebooking.core.models import Event
    from rebooking.models.recovery import Extra
    from rebooking.recovery.planning import Comparison
    from review.disruptions import recoveries

    path, times = os.environ.get("STORM_FLIGHTS"), int(os.environ.get("STORM_TIMES", 1))
    day = case.read_day(Path(path)) if path else case.made_up_day(times)
    if cause := os.environ.get("STORM_CAUSE", ""):
        desk.clock.move_to(min(flight.departs for flight in day))
    passengers = load(day, cause)
    name = f"{connection.display_name}, {passengers:,} passengers"

    watch = _Stopwatch()
    recovery = work(recoveries.ask_for_plan(actor=desk.lead))
    yield watch.figure(f"{name}: planned", "15 s, 1 GB")
    found = Comparison.from_json(recovery.comparison)
    for method, result, above, target in (
        ("the plan", found.plan, found.plan_above_bound, "0.1%"),
        ("first come", found.first_come, found.first_come_above_bound, "4 to 7%"),
    ):
        measured = f"{above:.3f}% ({result.placed:,} placed, {result.mean_hours:.2f} h)"
        yield Figure(f"{name}: {method}, above the bound", measured, target, 0)
    divided = recovery.moves.filter(extra=Extra.DIVIDE).count()
    yield Figure(f"{name}: parties asked to divide", f"{divided:,}", "few", 0)

    watch = _Stopwatch()
    recoveries.launch(recovery, actor=desk.lead)
    work(recovery)
    yield watch.figure(f"{name}: launched", "60 s, 1 GB")
    _check_launch(found.plan.placed)

    events, watch = Event.objects.filter(position=None).count(), _Stopwatch()
    chain.seal()
    yield watch.figure(f"{name}: {events:,} events sealed", "less than the launch")

    _bulk.analyse()
    browser = desk.browser(desk.lead)
    for page, address in (("board", "/storm/"), ("plan's page", recovery.get_absolute_url())):
        fetch = lambda address=address: browser.get(address).text.index("passengers")  # noqa: E731
        yield _bulk.timed(f"{passengers:,} passengers: the {page}", fetch, target="1 s", times=3)

    if connection.vendor == "sqlite" and times == 1:  # It needs no database, so once is enough.
        yield from map(_solve_in_memory, (1, 10))


def load(day: list[Any], cause: str, booked: list[int] | None = None) -> int:
    """Report the schedule, and fill its cancelled flights, or those with the `booked` numbers."""
    from benchmarks import _storm_case as case
    from rebooking.bookings import flights
    from rebooking.bookings.reports import BookingReport, ReportedPassenger, ReportedSegment
    from rebooking.core import bulk, chain
    from rebooking.core.money import Money
    from rebooking.door import updates
    from rebooking.models import Flight, Passenger
    from tests.world import AIRLINE

    schedule = [
        replace(flight, cause=cause) if cause and flight.status == "cancelled" else flight
        for flight in case.schedule(day)
    ]
    flights.save_reports(schedule, actor=AIRLINE)
    chance = random.Random(1)
    cancelled = Flight.objects.filter(status="cancelled").order_by("pk")
    if booked is not None:
        cancelled = cancelled.filter(number__in=booked)
    parties = [(flight, size) for flight in cancelled for size in case.party_sizes(chance)]
    adults = [ReportedPassenger(first, "Sample") for first in ("Ada", "Bo", "Cy", "Di")]
    infant = ReportedPassenger("Eve", "Sample", type="infant")
    reports = (
        BookingReport(
            locator=f"S{at:06}",
            email=f"s{at}@example.com",
            currency="USD",
            passengers=[*adults[:size], *([] if at % case.PARTIES_TO_AN_INFANT else [infant])],
            segments=[ReportedSegment(flight, Money(212_50))],
        )
        for at, (flight, size) in enumerate(parties)
    )
    for batch in bulk.batches(reports):
        with transaction.atomic():
            updates.apply_reports(batch, actor=AIRLINE)
    chain.seal()
    _bulk.analyse()
    return Passenger.objects.count()


def work(recovery: Any) -> Any:
    """Finish planning or launching, as a worker would."""
    from review.disruptions import recoveries

    recovery.refresh_from_db()
    while recovery.is_at_work:
        recoveries.work_on(recovery.pk)
        recovery.refresh_from_db()
    if recovery.why_stopped:
        raise SystemExit(recovery.why_stopped)
    return recovery


def _check_launch(placed: int) -> None:
    from benchmarks import _storm_case as case
    from rebooking.models import Hold, Offer

    held = Counter[int]()
    for flight_id, seats in Hold.objects.values_list("flight", "seats"):
        held[flight_id] += seats
    offered = sum(Offer.objects.filter(kind="itinerary").values_list("party_size", flat=True))
    if offered != placed or max(held.values()) > case.FREE_SEATS:
        raise SystemExit(
            f"{placed} planned, {offered} offered, {max(held.values())} on one flight."
        )


def _solve_in_memory(times: int) -> Figure:
    """Finding the routes and sharing out the seats, for a made-up storm."""
    from benchmarks import _storm_case as case
    from rebooking.bookings import trips
    from rebooking.core.policy import PLAN_HORIZON
    from rebooking.models import Booking, Segment
    from rebooking.offers import itinerary_rules
    from rebooking.recovery import planning, solver, stranded
    from rebooking.recovery.problem import Party, Pool, first_come, score

    flights = [report.as_flight() for report in case.schedule(case.made_up_day(times))]
    for pk, flight in enumerate(flights):
        flight.pk = pk
    flying = [flight for flight in flights if not flight.is_cancelled]
    seats = {Pool(flight.pk, "economy"): case.FREE_SEATS for flight in flying}
    rules, chance, parties = itinerary_rules.Rules.current(), random.Random(1), []

    watch = _Stopwatch()
    routes = planning.RouteFinder(flying, seats, rules, timezone.now(), PLAN_HORIZON.get())
    for flight in (scheduled for scheduled in flights if scheduled.is_cancelled):
        lost = Segment(
            pk=flight.pk,
            flight=flight,
            promised_departure=flight.departs,
            promised_arrival=flight.arrives,
        )
        [journey] = trips.journeys([lost], rules.transfers)
        menu = routes.menu(stranded.StrandedBooking(Booking(), journey, 1, 0, False, frozenset()))
        parties += [Party(flight.pk, size, menu) for size in case.party_sizes(chance)]
    solution = solver.solve(parties, seats)
    planned, in_turn = (
        score(parties, placed) for placed in (solution.placement, first_come(parties, seats))
    )
    above = [max(100 * (scored.cost / solution.bound - 1), 0) for scored in (planned, in_turn)]
    detail = f", {above[0]:.3f}% above the bound (first come {above[1]:.1f}%)"
    return watch.figure(
        f"{planned.passengers:,} passengers: routed and solved", "in proportion", detail
    )


if __name__ == "__main__":
    _bulk.report(_measure)
