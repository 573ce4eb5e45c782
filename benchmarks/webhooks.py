"""Delivering a launch's notices as webhooks to one endpoint.

The receiver is the tests', on loopback without TLS. It verifies every signature, and shares this
process, so its time is counted too.
"""

import time
from collections.abc import Iterator
from typing import Any

from django.db import transaction

from benchmarks import Figure, _bulk

BOOKINGS = 20_000
SENT = 1_000


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from django.db import connection

    from rebooking.core import bulk, chain
    from rebooking.integrations.webhooks import dispatcher, endpoints
    from rebooking.models import Booking
    from review.conversations import notices
    from tests.receiver import receiving

    desk.booking()
    with _bulk.unchecked():
        _bulk.copy("rebooking.Booking", BOOKINGS, locator="'B' || (100000 + n)")
    with receiving() as receiver:
        endpoint = receiver.subscribe("message.sent").endpoint
        for bookings in bulk.batches(Booking.objects.all(), 500):
            with transaction.atomic():
                notices.post_to_all(dict.fromkeys(bookings, "Your flight is cancelled. " * 12))
        chain.seal()
        _bulk.analyse()

        began, cpu = time.monotonic(), time.process_time()
        while dispatcher.queue_new_events(endpoint):
            endpoint.refresh_from_db()
        took, cpu = time.monotonic() - began, time.process_time() - cpu
        what = f"Queueing {endpoint.deliveries.count():,} webhooks, {connection.vendor}"
        yield Figure(what, f"{took:.1f} s", "", cpu)

        for delay in (0, 0.1):
            receiver.taken.clear()

            def answer(heard: Any, delay: float = delay) -> int:
                time.sleep(delay)
                return 200 if len(receiver.taken) < SENT else 410  # Which ends the run.

            receiver.answer = answer
            endpoints.resume(endpoint, actor=desk.admin)
            began, cpu = time.monotonic(), time.process_time()
            dispatcher.deliver(endpoint.pk)
            took, cpu = time.monotonic() - began, time.process_time() - cpu
            what = f"Sending them, answered in {delay * 1000:.0f} ms, {connection.vendor}"
            yield Figure(what, f"{len(receiver.taken) / took:.0f} a second", "tens", cpu)

        admin, page = desk.browser(desk.admin), endpoint.get_absolute_url()
        yield _bulk.timed("The delivery log", lambda: admin.get(page), target="300 ms", times=3)


if __name__ == "__main__":
    _bulk.report(_measure)
