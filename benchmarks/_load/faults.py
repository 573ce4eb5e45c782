"""Breaks things while passengers write, reviewers send and Finance approves.

Stripe is the tests' fake and the model is a script, both on loopback. Everything else is real, with
the shorter waits of `_support`. A seed fixes the order of the faults, but not the timing.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from benchmarks._load import aftermath, crowd
from benchmarks._load.model import SlowModel
from benchmarks._load.people import Approver, Reviewer
from benchmarks._load.stack import Stack
from tests.approvals.gateways import fake
from tests.approvals.gateways.fake import Call, FakeStripe, Fault

_SUPPORT = (sys.executable, "-m", "benchmarks._support")
_REVIEWERS, _APPROVERS = 4, 1
_DOWN_SECONDS, _SECONDS_TO_SETTLE = 2, 240
_KEY_LIFE = 10
"""Seconds, in place of Stripe's day. It repeats a 500 for as long as it remembers the key."""
_POLICY = {"refund_veto_window": "2s", "undo_time": "1s", "round_time": "3s", "claim_time": "30s"}


@dataclass
class Outcome:
    broken: dict[str, int] = field(default_factory=dict)
    """Every count should be 0."""
    happened: Counter[str] = field(default_factory=Counter)
    seconds_to_settle: float = 0


class _ShakyStripe(FakeStripe):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self._chance = Random(seed)

    def next_fault(self, call: Call) -> Fault | None:
        self.prune_keys(older_than=_KEY_LIFE)
        faults = (Fault.TIMEOUT_BEFORE, Fault.TIMEOUT_AFTER, Fault.ERROR_BEFORE, Fault.THROTTLED)
        return self._chance.choice(faults) if self._chance.random() < 0.3 else None


def weather(*, seed: int, rounds: int, a_second: float, seconds_apart: float) -> Outcome:
    """Every fault happens once in each round."""
    with SlowModel(0.2).serving() as model, _ShakyStripe(seed) as stripe:
        paying = {
            "STRIPE_SECRET_KEY": fake.SECRET_KEY,
            "STRIPE_WEBHOOK_SECRET": fake.WEBHOOK_SECRET,
        }
        paying |= {"DESK_PAYMENTS": "stripe", "STRIPE_API_BASE": stripe.url}
        with Stack(program=_SUPPORT, **model.settings, **paying) as stack:
            faults, chance = _faults(stack, model, stripe), Random(seed)
            order = [name for _ in range(rounds) for name in chance.sample([*faults], len(faults))]
            seconds = len(order) * seconds_apart
            bookings = stack.set_up(
                int(a_second * seconds), reviewers=_REVIEWERS, approvers=_APPROVERS, **_POLICY
            )
            for booking in bookings:
                stripe.payment(3 * booking["cents"])  # So that Stripe would let a second through.

            def break_things() -> None:
                began = time.monotonic()
                for at, name in enumerate(order, 1):
                    time.sleep(
                        max(began + at * seconds_apart - _DOWN_SECONDS - time.monotonic(), 0)
                    )
                    faults[name]()
                    stack.restart_those_without_a_database()

            outcome = asyncio.run(_storm(stack, bookings, seconds, break_things))
            outcome.happened.update(order)
            outcome.happened["model requests failed"] = model.failures
            _count_what_broke(outcome, stack, stripe, len(bookings))
            return outcome


def _faults(stack: Stack, model: SlowModel, stripe: FakeStripe) -> dict[str, Callable[[], object]]:
    def kill(name: str) -> None:
        stack.running[name].kill()
        stack.start(name)

    def for_a_while(begin: Callable[[], object], end: Callable[[], object]) -> None:
        begin()
        time.sleep(_DOWN_SECONDS)
        end()

    def switch(thing: object, name: str) -> None:
        for_a_while(lambda: setattr(thing, name, True), lambda: setattr(thing, name, False))

    def second_scheduler() -> None:
        if "scheduler 2" not in stack.running:
            stack.start("scheduler 2")

    return {
        "agent worker killed": lambda: kill("agent"),
        "desk worker killed": lambda: kill("desk"),
        "scheduler killed": lambda: kill("scheduler"),
        "second scheduler": second_scheduler,
        "Redis flushed": stack.flush_redis,
        "Redis restarted": lambda: for_a_while(stack.running["redis"].kill, stack.start_redis),
        "PostgreSQL crashed": lambda: for_a_while(stack.postgresql.crash, stack.postgresql.start),
        "model failing": lambda: switch(model, "is_failing"),
        "gateway failing": lambda: switch(stripe, "is_down"),
    }


async def _storm(
    stack: Stack, bookings: list[dict], seconds: float, break_things: Callable[[], None]
) -> Outcome:
    async with crowd.gathered(stack.origin, bookings, open_pages=len(bookings)) as people:
        traffic = people.traffic
        staff = [Reviewer(traffic, f"reviewer{at}", 1) for at in range(_REVIEWERS)]
        await people.put_to_work([*staff, Approver(traffic, "approver0", 1)])
        arriving = people.arrive(a_second=len(bookings) / seconds, seconds=seconds)
        await asyncio.gather(arriving, asyncio.to_thread(break_things))
        calm_since = time.monotonic()
        await people.all_have_written()
        await asyncio.to_thread(_settle, stack)
        happened = traffic.done + Counter({"pages that failed": traffic.failures.total()})
        return Outcome(happened=happened, seconds_to_settle=time.monotonic() - calm_since)


def _settle(stack: Stack) -> None:
    """Until nothing has been left to do for some seconds, in which passengers see their cards."""
    deadline, quiet = time.monotonic() + _SECONDS_TO_SETTLE, 0
    while quiet < 5 and time.monotonic() < deadline:
        time.sleep(1)
        stack.restart_those_without_a_database()
        quiet = 0 if any(map(stack.value, aftermath.UNSETTLED.values())) else quiet + 1


def _count_what_broke(outcome: Outcome, stack: Stack, stripe: FakeStripe, writers: int) -> None:
    broken = {
        what: stack.value(query) for what, query in (aftermath.UNSETTLED | aftermath.BROKEN).items()
    }
    broken["Messages lost"] = writers - stack.value(aftermath.MESSAGES)
    in_the_books = {payment: [cents] for payment, cents in stack.rows(aftermath.PAID)}
    broken["Payments where Stripe and the books differ"] = sum(
        stripe.paid(payment) != in_the_books.get(payment, []) for payment in stripe.payments
    )
    audit = json.loads(stack.desk.start("verify_audit", "--json").finish().stdout)
    broken["Problems found by verify_audit"] = len(audit["problems"])
    broken["Processes that died"] = sum(
        process.status is not None for process in stack.running.values()
    )
    outcome.broken = broken
    outcome.happened["refunds paid"] = len(in_the_books)
    outcome.happened["handed to people"] = stack.value("SELECT count(*) FROM review_handover")
    outcome.happened["turns taken up again"] = stack.value(
        "SELECT count(*) FROM agent_turn WHERE leases > 1"
    )
