"""From a decision to the next draft, with 100,000 conversations and 5,000 drafts waiting."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import Figure, _bulk

CONVERSATIONS = 100_000
WAITING = 5_000
DRAFT = (
    "I'm sorry: B6 100 from EWR to FLL on Mon 8 Feb is cancelled. If you choose not to travel, "
    "you can have a refund of $212.50.\n\nHere is what I found to Fort Lauderdale with room for "
    "you. Nothing changes until you press Accept, and there is no charge."
)


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from review.models import Draft
    from tests.review.helpers import drafted

    desk.policy(undo_time="4s")
    booking = desk.booking(desk.cancelled_flight(number=100))
    if findings := drafted(desk, booking, desk.flight(seats=CONVERSATIONS), text=DRAFT).findings:
        raise SystemExit(f"The draft failed the checks, so nothing is waiting: {findings}")
    _copy_the_conversation()
    _bulk.analyse()
    browser = desk.browser(desk.reviewer)
    page = browser.get("/review/next/")

    def decide(**form: object) -> None:
        nonlocal page
        address = re.search(r'id="decision"[^>]* action="([^"]+)"', page.text)[1]
        page = browser.post(address, {"text": DRAFT, "category": 1, **form}, follow=True)

    decisions = {
        "send": partial(decide, action="send"),
        "edit and send": partial(decide, action="send", text=f"Hello, Ada. {DRAFT}"),
        "reject": partial(decide, action="reject"),
    }
    for name, decision in decisions.items():
        yield _bulk.timed(f"{name}, to the next draft", decision, target="100 ms", times=21)
    if Draft.objects.filter(state="decided").count() != 22 * len(decisions):
        raise SystemExit("Some decisions were refused, so the figures would flatter them.")
    for name, address in (("the queue", "/review/"), ("the inbox", "/review/inbox/")):
        yield _bulk.timed(name, partial(browser.get, address), target="")


@_bulk.unchecked()
def _copy_the_conversation() -> None:
    """The first 5,000 wait for a reviewer, each with a held seat. The next 1,000 are with staff."""
    copy, of_n = partial(_bulk.copy, rows=CONVERSATIONS), _bulk.uuid_of_n()
    waited = _bulk.minutes_before("waiting_since", "n % 600")

    def by_place(waiting: str, with_staff: str, others: str) -> str:
        cases = f"WHEN n <= {WAITING} THEN {waiting} WHEN n <= {WAITING + 1_000} THEN {with_staff}"
        return f"CASE {cases} ELSE {others} END"

    copy("rebooking.Booking", locator="'B' || (100000 + n)", email="n || '@example.com'")
    copy("rebooking.Passenger", booking_id="n")
    copy("rebooking.Segment", booking_id="n")
    copy("rebooking.Offer", booking_id="n", state=by_place("state", "'expired'", "'expired'"))
    copy("rebooking.Offer_segments", offer_id="n", segment_id="n")
    copy("rebooking.Leg", offer_id="n")
    copy("rebooking.Hold", offer_id="n", state=by_place("state", "'released'", "'released'"))
    copy(
        "review.Conversation",
        id=of_n,
        booking_id="n",
        state=by_place("state", "'with_staff'", "'with_passenger'"),
        waiting_since=by_place(waited, waited, "NULL"),
    )
    copy("review.Message", conversation_id=of_n)
    copy(
        "review.Draft",
        conversation_id=of_n,
        answers_id="n",
        state=by_place("state", "'rejected'", "'sent'"),
        waiting_since=waited,
    )
    copy("review.Draft_offers", draft_id="n", offer_id="n")


if __name__ == "__main__":
    _bulk.report(_measure)
