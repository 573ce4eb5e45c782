"""The inbox with 100,000 conversations: a twentieth of them with staff, and then all of them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import Figure, _bulk

CONVERSATIONS = 100_000


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from django.utils import timezone

    from review.inbox import ownership
    from tests.review.inbox.helpers import waiting

    conversation = waiting(desk)
    desk.flight()
    _copy_the_conversation()
    browser = desk.browser(desk.reviewer)

    def sweep() -> None:
        ownership.release_abandoned()
        ownership.escalate_long_waits()

    for with_staff in (CONVERSATIONS // 20, CONVERSATIONS):
        handed_over = type(conversation).objects.filter(booking__lte=with_staff)
        handed_over.update(state="with_staff", escalated_at=timezone.now())
        _bulk.analyse()
        actions = {
            "the inbox": partial(browser.get, "/review/inbox/"),
            "take the next": partial(browser.post, "/review/inbox/next/"),
            "a conversation": partial(browser.get, conversation.get_absolute_url()),
            "an idle sweep": sweep,
            "following departures": ownership.refresh_departures,
        }
        for name, action in actions.items():
            yield _bulk.timed(f"{with_staff:,} with staff: {name}", action, target="", times=5)


@_bulk.unchecked()
def _copy_the_conversation() -> None:
    copy, of_n = partial(_bulk.copy, rows=CONVERSATIONS), _bulk.uuid_of_n()
    copy("rebooking.Booking", locator="'B' || (100000 + n)", email="n || '@example.com'")
    copy("rebooking.Passenger", booking_id="n")
    copy("rebooking.Segment", booking_id="n")
    waited = _bulk.minutes_before("waiting_since", "n % 600")
    copy("review.Conversation", id=of_n, booking_id="n", state="'closed'", waiting_since=waited)
    copy("review.Message", conversation_id=of_n)
    copy("review.Handover", conversation_id=of_n)


if __name__ == "__main__":
    _bulk.report(_measure)
