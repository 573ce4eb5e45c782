"""Opening and approving 500 refunds, and 500 claims for compensation, on both databases."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from benchmarks import Figure, _bulk

ROWS, FLIGHTS = 500, 4


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from approvals import batches
    from approvals.models import Payout

    _make_requests(desk)
    browser = desk.browser(desk.approver)
    for batch in batches.waiting():
        address, what = batch.get_absolute_url(), f"{batch.title.lower()}, {batch.count} rows"
        yield _bulk.timed(f"{what}: open", partial(browser.get, address), target="2 s", times=3)
        sheet = batches.sheet(
            batches.on_flights([flight.pk for flight in batch.flights], batch.kind),
            desk.approver.staff,
        )
        form = {
            "seen": [row.token for row in sheet.ordinary],
            "currency": [total.currency for total in sheet.totals],
            "amount": [str(total.decimal) for total in sheet.totals],
        }
        began, cpu_before = time.perf_counter(), time.process_time()
        with CaptureQueriesContext(connection) as queries:
            browser.post(address, form)
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_before
        if Payout.objects.filter(request__kind=batch.kind).count() != ROWS:
            raise SystemExit("Not every row was approved, so the figure would flatter it.")
        measured = f"{seconds:.2f} s ({cpu:.2f} s of the desk's CPU), {len(queries)} queries"
        yield Figure(f"{connection.display_name}, {what}: approve", measured, "3 s", cpu)


def _make_requests(desk: Any) -> None:
    """Have each booking ask for its refund and its compensation, through the product."""
    from rebooking.offers import money_offers
    from tests.approvals import finance

    finance.enter_rate("EUR", "1.10", desk.approver)
    terms = {"route": "CDG-JFK", "carrier": "AF", "cause": "carrier"}
    flights = [desk.cancelled_flight(**terms) for _ in range(FLIGHTS)]
    for number in range(ROWS):
        fare, party = f"{450 + number}.00", 1 + number % 2
        booking = desk.booking(flights[number % FLIGHTS], fare=fare, party=party)
        desk.refund(booking=booking)
        with transaction.atomic():
            offers = money_offers.offer_compensation(booking, actor=desk.reviewer)
        desk.accept(*desk.show(booking, offers=offers))


if __name__ == "__main__":
    _bulk.report(_measure)
