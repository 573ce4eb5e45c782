"""The oversight dashboard with 100,000 conversations and 5,000 drafts waiting.

The other 95,000 drafts were all reviewed this week, for one release, which is the worst case for
the figure that the dashboard counts from the reviews themselves. Its charts read tallies, whose
cost depends on how many days, releases and people there are and not on the traffic. So the log
that is tallied has 15,000 conversations, over 90 days, six releases and 40 reviewers.
"""

import hashlib
import random
import time
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from typing import Any

from benchmarks import Figure, _bulk

CONVERSATIONS = 100_000
WAITING = 5_000
LOGGED = 15_000
DAYS = 90
REVIEWERS = 40
RELEASES = [hashlib.sha256(bytes([number])).hexdigest()[:12] for number in range(6)]
PAGES = {
    "the dashboard, 24 hours": "/oversight/?span=24h",
    "the dashboard, 30 days": "/oversight/?span=30d",
    "the dashboard, 90 days": "/oversight/?span=90d",
    "edits and rejections": "/oversight/edits/",
}


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from tests.review.oversight import helpers

    desk.policy(second_look_sample="100%")
    helpers.review(desk, helpers.admitted(desk, release=RELEASES[-1]))
    helpers.catch_up()
    _copy_the_conversation()
    yield _tally_a_long_log()
    _bulk.analyse()
    browser = desk.browser(desk.lead)
    page = browser.get("/oversight/?span=90d").text
    if "Nothing to measure" in page or f"of {CONVERSATIONS - WAITING:,}" not in page:
        raise SystemExit("The dashboard is not full, so the figures would flatter it.")
    for name, address in PAGES.items():
        yield _bulk.timed(name, partial(browser.get, address), target="500 ms", times=7)


@_bulk.unchecked()
def _copy_the_conversation() -> None:
    copy, of_n = partial(_bulk.copy, rows=CONVERSATIONS), _bulk.uuid_of_n()
    reviews = CONVERSATIONS - WAITING
    copy("rebooking.Booking", locator="'B' || (100000 + n)", email="n || '@example.com'")
    copy("review.Conversation", id=of_n, booking_id="n")
    copy("review.Message", id="n + 1", conversation_id=of_n)  # The reply has the id 2.
    copy(
        "review.Draft",
        conversation_id=of_n,
        answers_id="n + 1",
        state=f"CASE WHEN n > {reviews} THEN 'waiting' ELSE 'sent' END",
    )
    copy(
        "review.Review",
        rows=reviews,
        draft_id="n",
        verdict="CASE WHEN n % 16 = 0 THEN 'edited' ELSE 'sent' END",
        at=_bulk.minutes_before("at", f"({reviews} - n) / 10"),
    )
    copy("review.SecondLook", rows=reviews // 20, review_id="n * 20")


def _tally_a_long_log() -> Figure:
    from django.db import connection

    from rebooking.core.models import Event
    from review.oversight.tallies import READER

    events = list(_events())
    for position, event in enumerate(events, READER.position() + 1):
        event.position = position
    Event.objects.bulk_create(events, batch_size=2_000)
    _bulk.analyse()
    began, cpu_before = time.perf_counter(), time.process_time()
    while READER.behind():
        READER.catch_up()
    measured = f"{len(events) / (time.perf_counter() - began):,.0f} events a second"
    what = f"{connection.display_name}, tallying the log"
    return Figure(what, measured, "", time.process_time() - cpu_before)


def _events() -> Iterator[Any]:
    from django.utils import timezone

    from rebooking.core.models import Event

    dice, now = random.Random(5), timezone.now()
    for number in range(LOGGED):
        at = now - timedelta(days=DAYS) * (1 - number / LOGGED)
        release = RELEASES[number * len(RELEASES) // LOGGED]
        by = {"actor_kind": "staff", "actor_name": f"reviewer-{dice.randrange(REVIEWERS)}"}
        for kind, data in _conversation(dice):
            yield Event(
                at=at,
                kind=kind,
                booking_id=number + 2,
                subject_id="0",
                data={"release": release, **data},
                **by,
            )


def _conversation(dice: random.Random) -> Iterator[tuple[str, dict[str, object]]]:
    from review.checks import Finding
    from review.models import Handover

    used = {"input_tokens": 9_000, "cache_read_tokens": dice.randrange(5_000, 9_000)}
    yield "turn.ended", {**used, "microdollars": dice.randrange(60_000)}
    if dice.random() < 0.02:
        yield "guardian.blocked", {"blocked_by": dice.choice(["ceiling", "not_owed"])}
    if dice.random() < 0.1:
        yield "conversation.handed_to_staff", {"reason": dice.choice(Handover.Reason.values)}
        return
    yield "draft.written", {}
    if dice.random() < 0.05:
        yield "draft.failed_validation", {"kinds": [dice.choice(Finding.Kind.values)]}
    yield "draft.queued_for_review", {}
    category = dice.randint(1, 6) if dice.random() < 0.06 else None
    times = {"seconds": dice.expovariate(1 / 20), "waited": dice.randrange(30, 600)}
    verdict = "edited" if category else "sent"
    yield "draft.reviewed", {"verdict": verdict, "category": category, **times}
    yield "reply.sent", {}


if __name__ == "__main__":
    _bulk.report(_measure)
