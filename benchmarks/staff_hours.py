"""The staff hours that a storm costs, once for weather and once for the carrier's fault.

The storm's passengers are played through the product's own functions, with the built-in engine, on
a simulated clock. `_shift/` states what passengers and staff do, and `review.reporting.staff_time`
has the time that each touch is taken to need. The policy is the default one, with a go-live date
and no alarm for a stale feed.

STAFF_WRITERS is how many passengers write. The full 9,000 use each of the 1,800 conversations five
times. A smaller number plays the start of the same night: fewer flights that are as full, the same
arrivals a minute, and daily caps cut in proportion. Its hours are also given scaled to 9,000.
STAFF_CAUSES lists the causes, STAFF_SEED deals the conversations, and STAFF_ROUND is the minutes
between the rounds in which staff clear their queues. Longer rounds make larger groups.

Reviewers here send every draft unchanged, since nothing can tell them that one is wrong. A wrong
draft costs time only if its passenger then lacks what they came for. Planning, launching and
entering exchange rates are not counted.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from statistics import median
from typing import Any

from django.core.management import call_command
from django.utils import timezone

from benchmarks import Figure, _bulk
from rebooking.ops.sandbox import clock

FULL_SIZE = 9_000
WRITERS = int(os.environ.get("STAFF_WRITERS", FULL_SIZE))
CAUSES = os.environ.get("STAFF_CAUSES", "weather carrier").split()
SEED = int(os.environ.get("STAFF_SEED", 1))
ROUND = timedelta(minutes=int(os.environ.get("STAFF_ROUND", 5)))
TARGETS = {"weather": "65 h", "carrier": "90 h"}
HOUR = timedelta(hours=1)


def run() -> Iterator[Figure]:
    if not (0 < WRITERS <= FULL_SIZE and timedelta(0) < ROUND):
        raise SystemExit(f"STAFF_WRITERS is from 1 to {FULL_SIZE}, and STAFF_ROUND is 1 or more.")
    for cause in CAUSES:
        yield from _bulk.on_database(os.environ.get("TEST_DATABASE", "sqlite"), __name__, cause)


def _measure(cause: str) -> Iterator[Figure]:
    from benchmarks._shift.night import Night
    from tests.world import START, World

    clock.set_to(START)
    call_command("migrate", verbosity=0)
    night = Night(World(clock=None), cause, WRITERS, WRITERS / FULL_SIZE, SEED)
    began = time.process_time()
    night.play(ROUND)
    cpu = time.process_time() - began
    rows = [
        *_hours(night, TARGETS.get(cause, "")),
        *_handovers(night),
        *_outcomes(night),
        ("CPU for each conversation", f"{cpu / WRITERS:.2f} s, with those who did not write", ""),
    ]
    for what, measured, target in rows:
        yield Figure(f"{cause}: {what}", measured, target, cpu)


_Rows = Iterator[tuple[str, str, str]]


def _hours(night: Any, target: str) -> _Rows:
    """Yield the total, and then each term, largest first. A second look takes a draft's time."""
    from review.models import SecondLook
    from review.reporting import staff_time
    from review.reporting.staff_time import Touch

    counts, looks = staff_time.count(), SecondLook.objects.exclude(at=None).count()
    if counts[Touch.QUICK_HANDOVER] != night.staff.saved_replies.total():
        raise SystemExit("The log does not show the saved replies that were sent.")
    terms = [(touch.each * counts[touch], counts[touch], touch.label) for touch in Touch]
    terms.append((Touch.DRAFT.each * looks, looks, "A second look"))
    total = sum((spent for spent, *_ in terms), timedelta(0))
    who = f"{WRITERS:,} writers among {len(night.passengers):,} bookings"
    yield who, f"{_in_hours(total)}, {total.total_seconds() / WRITERS:.1f} s each", target
    for spent, number, label in sorted(terms, reverse=True):
        yield label, f"{number:,}: {_in_hours(spent)}", ""
    if groups := night.staff.group_sizes:
        yield "groups read", f"{len(groups):,}, median {median(groups):g} drafts", ""
    yield "Finance's decisions", _listed(night.staff.decisions), ""
    yield "commonest reasons to decide alone", _listed(night.staff.set_apart, most=3), ""


def _in_hours(spent: timedelta) -> str:
    scaled = f" ({spent / HOUR * FULL_SIZE / WRITERS:.1f} h for {FULL_SIZE:,})"
    return f"{spent / HOUR:.2f} h{scaled if WRITERS < FULL_SIZE else ''}"


def _handovers(night: Any) -> _Rows:
    for reason, cases in sorted(night.staff.handovers.items(), key=lambda one: -one[1].total()):
        yield f"hand-overs, {reason}", f"{cases.total():,}: {_listed(cases)}", ""
    yield "saved replies", _listed(night.staff.saved_replies), ""


def _outcomes(night: Any) -> _Rows:
    from approvals.models import RefundRequest
    from review.models import Conversation
    from review.reporting.staff_time import Touch

    everyone = night.passengers
    in_need = [one for one in everyone if one.script.need]
    missed = Counter(one.script.need for one in in_need if not one.reached_staff)
    cost = _in_hours(Touch.HANDOVER.each * missed.total())
    found = f"{missed.total():,} of {len(in_need):,}: {_listed(missed)}. They would add {cost}"
    yield "needed staff, and never got them", found, "0"
    unserved = Counter(one.unserved for one in everyone if one.unserved)
    yield "left unserved", f"{unserved.total():,}: {_listed(unserved)}", "0"
    yield "had to ask again", _listed(Counter(how for one in everyone for how in one.retries)), ""
    yield "presses refused", _listed(Counter(code for one in everyone for code in one.refusals)), ""
    if waits := [wait / timedelta(minutes=1) for one in everyone for wait in one.waits]:
        yield "minutes to an answer", f"median {median(waits):.0f}, longest {max(waits):.0f}", ""
    requests = RefundRequest.objects.values_list("kind", "state")
    yield "requests", _listed(Counter(map(" ".join, requests))), "all paid"
    yield "still waiting", str(Conversation.objects.exclude(waiting_since=None).count()), "0"


def _listed(counts: Counter[str], most: int | None = None) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.most_common(most)) or "none"


if __name__ == "__main__":
    timezone.now = clock.now  # Before any model takes it for a default.
    _bulk.report_on_empty_database(lambda: _measure(sys.argv[1]))
