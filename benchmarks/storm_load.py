"""Passengers writing in at a steady rate for five minutes, and then in a flood.

Each one finds their trip, writes, and keeps the page open. Twenty reviewers take 15 s a draft, so
the queue grows all the while, as it would. Those who get a card accept it. The built-in engine
answers. LOAD_RATES lists the conversations a second to hold, each for LOAD_SECONDS. The last is
then held again, with staff's pages served by a second web process.
"""

import asyncio
import os
import time
from collections.abc import Iterator
from statistics import median, quantiles

from benchmarks import Figure
from benchmarks._load import aftermath, crowd
from benchmarks._load.crowd import Crowd
from benchmarks._load.people import Approver, Lead, Passenger, Reviewer
from benchmarks._load.stack import Stack

RATES = [float(rate) for rate in os.environ.get("LOAD_RATES", "5").split()]
SECONDS = int(os.environ.get("LOAD_SECONDS", 300))
OPEN_PAGES = int(os.environ.get("LOAD_PAGES", 1_000))
BOOKINGS = int(os.environ.get("LOAD_BOOKINGS", 25_000))
"""Of two passengers on average, so 50,000 in all."""
FLOOD_RATE, FLOOD_SECONDS = 20, int(os.environ.get("LOAD_FLOOD_SECONDS", 30))
REVIEWERS, APPROVERS, SECONDS_A_DRAFT = 20, 2, 15

_RIGHTS_ARE_WORKED_OUT = """
    SELECT (SELECT count(*) FROM rebooking_breakage) = (SELECT count(*) FROM rebooking_booking)
"""


def run() -> Iterator[Figure]:
    with Stack() as stack:
        bookings = stack.set_up(
            BOOKINGS, reviewers=REVIEWERS, approvers=APPROVERS, refund_veto_window="10s"
        )
        yield from asyncio.run(_storm(stack, bookings))


async def _storm(stack: Stack, bookings: list[dict]) -> list[Figure]:
    async with crowd.gathered(stack.origin, bookings, open_pages=OPEN_PAGES) as people:
        await people.open_pages()
        await asyncio.to_thread(stack.wait_for, _RIGHTS_ARE_WORKED_OUT, "everyone's rights", 600)
        traffic = people.traffic
        await people.put_to_work(
            [
                *(Reviewer(traffic, f"reviewer{at}", SECONDS_A_DRAFT) for at in range(REVIEWERS)),
                *(Approver(traffic, f"approver{at}", SECONDS_A_DRAFT) for at in range(APPROVERS)),
                Lead(traffic, "lead0", 10),
            ]
        )
        await people.arrive(a_second=2, seconds=5)  # So that nothing is done for the first time.
        figures = [figure for rate in RATES for figure in await _hold(stack, people, rate)]
        stack.start("web for staff")
        traffic.staff_origin = await asyncio.to_thread(
            lambda: stack.running["web for staff"].origin
        )
        figures += await _hold(stack, people, RATES[-1], ", staff apart")
        figures += await _flood(stack, people) if FLOOD_SECONDS else []
        return figures + [
            Figure(what, str(stack.value(query)), "0", 0)
            for what, query in aftermath.BROKEN.items()
        ]


async def _hold(stack: Stack, people: Crowd, rate: float, how: str = "") -> list[Figure]:
    traffic, before, memory = people.traffic, stack.cpu_seconds(), []
    for record in (traffic.seconds, traffic.done, traffic.failures):
        record.clear()
    arriving = asyncio.create_task(people.arrive(a_second=rate, seconds=SECONDS))
    for _ in range(5):
        await asyncio.sleep(SECONDS / 5)
        memory.append(stack.megabytes())
    used = {name: seconds - before[name] for name, seconds in stack.cpu_seconds().items()}
    waits = await _waits(stack, people, await arriving)
    rows = [
        ("message to draft", _spread(waits), "2 s at p95"),
        ("staff pages", _spread(_staff_pages(people)), "300 ms"),
        *((kind, _spread(times), "") for kind, times in sorted(traffic.seconds.items()) if kind),
        ("memory, by fifths", f"{', '.join(map(str, memory))} MB", "flat"),
        ("requests that failed", str(traffic.failures.total()), "0"),
        *((what, str(count), "") for what, count in sorted(traffic.done.items())),
        *(
            (f"CPU of {name}", f"{cpu_seconds / SECONDS:.2f} cores", "")
            for name, cpu_seconds in used.items()
        ),
    ]
    return [Figure(f"{rate:g}/s{how}: {what}", *rest, sum(used.values())) for what, *rest in rows]


async def _flood(stack: Stack, people: Crowd) -> list[Figure]:
    people.traffic.failures.clear()
    people.traffic.seconds.clear()
    began = time.time()
    arrived = await people.arrive(a_second=FLOOD_RATE, seconds=FLOOD_SECONDS)
    waits = await _waits(stack, people, arrived)
    ceiling = len(arrived) / (time.time() - began)
    rows = [
        ("the ceiling", f"{ceiling:.1f} conversations a second", "10"),
        ("message to draft", _spread(waits), "a queue"),
        ("staff pages", _spread(_staff_pages(people)), ""),
        ("requests that failed", str(people.traffic.failures.total()), "0"),
        ("memory", f"{stack.megabytes()} MB", ""),
    ]
    return [
        Figure(f"{FLOOD_RATE}/s for {FLOOD_SECONDS} s: {what}", *rest, 0) for what, *rest in rows
    ]


async def _waits(stack: Stack, people: Crowd, arrived: list[Passenger]) -> list[float]:
    """From pressing Send until the draft has passed the checks and a reviewer could take it."""
    await people.all_have_written()
    await asyncio.to_thread(stack.wait_for, aftermath.ANSWERED, "every draft", 900)
    ready = dict(stack.rows(aftermath.READY_AT))
    return [ready[passenger.locator] - passenger.wrote_at for passenger in arrived]


def _staff_pages(people: Crowd) -> list[float]:
    times = people.traffic.seconds
    return [seconds for kind in times if "staff" in kind for seconds in times[kind]]


def _spread(seconds: list[float]) -> str:
    p95 = quantiles(seconds, n=20, method="inclusive")[-1] if seconds[1:] else seconds[0]
    return f"median {median(seconds) * 1000:,.0f} ms, p95 {p95 * 1000:,.0f} ms, of {len(seconds):,}"
