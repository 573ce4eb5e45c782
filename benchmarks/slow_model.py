"""One agent worker and a model that takes 5 s a round, while refunds fall due and are paid."""

import asyncio
from collections.abc import Iterator

from benchmarks import Figure
from benchmarks._load import aftermath, crowd
from benchmarks._load.model import SlowModel
from benchmarks._load.people import Reviewer
from benchmarks._load.stack import Stack

SECONDS_A_ROUND, REVIEWERS = 5, 4
BURST, BURST_SECONDS = 150, 5
RATE, SECONDS = 6, 45
"""After the burst. A turn takes up to three rounds, so this keeps about 100 in flight."""

_CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'desk_agent'"
_IN_FLIGHT = "SELECT count(*) FROM agent_turn WHERE wake_at IS NOT NULL AND leased_until > now()"
_LATE = """
    SELECT count(*), max(extract(epoch FROM paid.at - c.due_at))::float
    FROM approvals_refundrequest r
    JOIN core_countdown c ON c.subject_id = r.id AND c.booking_id = r.booking_id
    JOIN core_event paid ON paid.booking_id = r.booking_id AND paid.kind = 'refund.paid'
"""


def run() -> Iterator[Figure]:
    with SlowModel(SECONDS_A_ROUND).serving() as model, Stack(**model.settings) as stack:
        policy = {"refund_veto_window": "2s", "undo_time": "0s"}
        bookings = stack.set_up(1_000, reviewers=REVIEWERS, approvers=0, **policy)
        samples = asyncio.run(_storm(stack, bookings))
        in_flight, connections, megabytes = map(max, zip(*samples, strict=True))
        [(paid, latest)] = stack.rows(_LATE)
        rows = [
            ("Most turns in flight", in_flight, "100"),
            ("Most requests at the model at once", model.most_in_flight, "100"),
            ("Most connections of the agent worker and the scheduler", connections, "few"),
            (f"Longest from a veto window's end to payment, of {paid}", f"{latest:.1f} s", "2 s"),
            ("Most memory", f"{megabytes} MB", ""),
            ("Handed to people", stack.value("SELECT count(*) FROM review_handover"), ""),
            *((what, stack.value(query), "0") for what, query in aftermath.BROKEN.items()),
        ]
        cpu = sum(stack.cpu_seconds().values())
    for what, measured, target in rows:
        yield Figure(what, str(measured), target, cpu)


async def _storm(stack: Stack, bookings: list[dict]) -> list[tuple[int, int, int]]:
    async with crowd.gathered(stack.origin, bookings, open_pages=100) as people:
        await people.put_to_work(
            [Reviewer(people.traffic, f"reviewer{at}", 2) for at in range(REVIEWERS)]
        )

        async def write_in() -> None:
            await people.arrive(a_second=BURST / BURST_SECONDS, seconds=BURST_SECONDS)
            await people.arrive(a_second=RATE, seconds=SECONDS)
            await people.all_have_written()
            await asyncio.to_thread(stack.wait_for, aftermath.ANSWERED, "every draft")

        writing, samples = asyncio.create_task(write_in()), []
        while not writing.done():
            await asyncio.sleep(1)
            samples.append((stack.value(_IN_FLIGHT), stack.value(_CONNECTIONS), stack.megabytes()))
        await writing
        return samples
