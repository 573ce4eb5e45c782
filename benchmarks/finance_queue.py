"""Finance's queue and a request's page with 100,000 requests, on PostgreSQL and on SQLite."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from django.apps import apps

from benchmarks import Figure, _bulk

REQUESTS = 100_000
SHARES = {"newest 2% waiting": REQUESTS // 50, "all waiting": REQUESTS}
PAGES = {
    "queue": "/approvals/",
    "filtered by reason": "/approvals/?reason=over_the_line",
    "filtered by kind and deadline": "/approvals/?kind=refund&due=soon",
    "searched by reference": "/approvals/?q=B199000",
    "searched by name": "/approvals/?q=Name14000",
    "a request": "/approvals/1/",
}


def run() -> Iterator[Figure]:
    return _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    desk.refund("500.00")
    _copy_the_request()
    browser = desk.browser(desk.approver)
    for share, newest in SHARES.items():
        _make_wait(newest)
        for page, address in PAGES.items():
            shown = browser.get(address).text
            if 'class="locator"' not in shown or "Nothing match" in shown:
                raise SystemExit(f"{address} shows no request, so the figures would flatter it.")
            yield _bulk.timed(f"{share}: {page}", partial(browser.get, address), target="100 ms")


@_bulk.unchecked()
def _copy_the_request() -> None:
    """Each copy has its own booking. They are ten minutes apart, and one in ten is in euros."""
    copy = partial(_bulk.copy, rows=REQUESTS)
    currency = "CASE WHEN n % 10 = 3 THEN 'EUR' ELSE 'USD' END"
    name = "(10000 + n % 4999)"
    copy(
        "rebooking.Booking",
        locator="'B' || (100000 + n)",
        email="n || '@example.com'",
        currency=currency,
    )
    copy(
        "rebooking.Passenger",
        booking_id="n",
        last_name=f"'Name' || {name}",
        last_name_key=f"'name' || {name}",
    )
    copy("rebooking.Segment", booking_id="n")
    copy("rebooking.Offer", booking_id="n", currency=currency)
    copy("rebooking.Offer_segments", offer_id="n", segment_id="n")
    copy(
        "approvals.RefundRequest",
        booking_id="n",
        offer_id="n",
        customer="'customer ' || n",
        currency=currency,
        state="'paid'",
        requested_at=_bulk.minutes_before("requested_at", f"10 * ({REQUESTS} - n)"),
        due_at=_bulk.minutes_before("due_at", f"10 * ({REQUESTS} - n)"),
    )


def _make_wait(newest: int) -> None:
    paid = apps.get_model("approvals.RefundRequest").objects.filter(state="paid")
    with _bulk.unchecked():
        paid.filter(pk__gt=REQUESTS - newest).update(state="awaiting_approval")
    _bulk.analyse()


if __name__ == "__main__":
    _bulk.report(_measure)
