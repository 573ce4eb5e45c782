"""The disruption report and a case file, after a launch for about 50,000 passengers.

Every booking has its notice and most have an offer. Some then accept it, or take a refund.
"""

import io
import json
from collections.abc import Iterator
from typing import Any

from django.core.management import call_command

from benchmarks import Figure, _bulk, storm

REBOOKED, REFUNDED = 1_000, 200


def run() -> Iterator[Figure]:
    yield from _bulk.on_both_databases(__name__)


def _measure(desk: Any) -> Iterator[Figure]:
    from benchmarks import _storm_case as case
    from rebooking.core import chain
    from rebooking.models import Booking, Offer
    from review.disruptions import recoveries

    passengers = storm._load(case.made_up_day(1), "weather")
    recovery = storm._work(recoveries.ask_for_plan(actor=desk.lead))
    recoveries.launch(recovery, actor=desk.lead)
    storm._work(recovery)
    rebooked = sum(desk.accept(offer).party_size for offer in Offer.objects.all()[:REBOOKED])
    for booking in Booking.objects.filter(offers=None)[:REFUNDED]:
        desk.refund(booking=booking)
    chain.seal()
    _bulk.analyse()

    def command() -> None:
        call_command("report", "--json", stdout=(printed := io.StringIO()))
        found = json.loads(printed.getvalue())["passengers"]
        if (found["affected"], found["rebooked"]) != (passengers, rebooked):
            raise SystemExit(f"Of {passengers}, {rebooked} were rebooked. It reports {found}.")

    yield _bulk.timed(f"{passengers:,} passengers: the report", command, target="30 s", times=1)
    browser = desk.browser(desk.lead)
    address = f"{booking.get_absolute_url()}case-file/"
    fetch = lambda: browser.get(address).text.index("The check passed")  # noqa: E731
    yield _bulk.timed(f"{passengers:,} passengers: a case file", fetch, target="1 s", times=3)


if __name__ == "__main__":
    _bulk.report(_measure)
