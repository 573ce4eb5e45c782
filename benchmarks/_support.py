"""The parts of the payouts benchmark that run inside the desk, each as a process of its own.

python -m benchmarks._support ask FILE    has passengers ask for the refunds in a JSON file
python -m benchmarks._support COMMAND …   is `manage.py COMMAND …` with shorter waits
"""

import json
import os
import sys
from datetime import timedelta
from pathlib import Path

import django


def ask_for_refunds(fares: dict[str, str]) -> None:
    from django.db import transaction
    from django.utils import timezone

    from rebooking.offers import money_offers, showing
    from tests.approvals import finance
    from tests.world import START, World

    desk = World(clock=None)
    desk.policy(refund_veto_window="0s", daily_cap="1000000")
    in_two_days = (timezone.now() - START) // timedelta(hours=1) + 48
    flight = desk.cancelled_flight(hours=in_two_days)
    for payment, fare in fares.items():
        with transaction.atomic():  # With no conversation, which would only add to the time.
            booking = desk.booking(flight, fare=fare, payment_reference=payment)
            offer = money_offers.offer_refund(booking, actor=desk.reviewer)
            showing.show(booking, [offer], actor=desk.reviewer)
        refund = desk.accept(offer).refund_request
        if refund.state == refund.State.AWAITING_APPROVAL:
            finance.approve(refund, desk.approver)


def manage_with_shorter_waits() -> None:
    from approvals import gateways, payouts
    from rebooking.config import cli

    gateways.TIMEOUT_SECONDS = 2
    payouts.LEASE = timedelta(seconds=12)
    payouts.MAX_BACKOFF = timedelta(seconds=4)
    cli.main()


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "rebooking.config.settings"
    django.setup()
    if sys.argv[1] == "ask":
        ask_for_refunds(json.loads(Path(sys.argv[2]).read_text()))
    else:
        manage_with_shorter_waits()
