"""The wiring, against somebody else's idea of Stripe. It has no faults, keys or refund events."""

import subprocess
import sys
from datetime import timedelta

import pytest
import stripe
from django.utils import timezone

from approvals.gateways import Stripe
from approvals.models import Payout
from approvals.results import Outcome
from tests.approvals.finance import standing
from tests.approvals.gateways import fake
from tests.approvals.gateways.helpers import differences, use_stripe_at
from tests.services import free_port, is_listening, wait_for
from tests.world import World

pytestmark = pytest.mark.slow

# Its own command listens on every interface, and saves to a file that all its users share.
ON_LOOPBACK_IN_MEMORY = """
import sys
from aiohttp import web
from localstripe import resources, server
resources.Store.dump_to_disk = lambda self: None
web.run_app(server.app, host="127.0.0.1", port=int(sys.argv[1]), print=None)
"""


@pytest.fixture
def desk(db):
    """On the real clock, as localstripe is."""
    desk = World(clock=None)
    desk.policy(refund_veto_window="0s")
    return desk


@pytest.fixture
def api(settings):
    port = free_port()
    with subprocess.Popen([sys.executable, "-c", ON_LOOPBACK_IN_MEMORY, str(port)]) as server:
        try:
            wait_for(lambda: is_listening(port), "localstripe")
            url = f"http://127.0.0.1:{port}"
            use_stripe_at(url, settings)
            yield stripe.StripeClient(fake.SECRET_KEY, base_addresses={"api": url}).v1
        finally:
            server.kill()


def ask_for_refund(desk, payment):
    departs = timezone.now() + timedelta(days=2)
    flight = desk.cancelled_flight(departs=departs, arrives=departs + timedelta(hours=3))
    refund = desk.refund(booking=desk.booking(flight, payment_reference=payment))
    desk.settle()
    return refund


@pytest.mark.parametrize("named_by", ["id", "latest_charge"])
def test_a_refund_is_made_found_again_and_reconciled(desk, api, named_by):
    card = {"payment_method": "pm_card_visa", "confirm": True}
    payment = api.payment_intents.create({"amount": 500_00, "currency": "usd", **card})
    name = payment[named_by]

    refund = ask_for_refund(desk, getattr(name, "id", name))

    [made] = api.refunds.list().data
    payout = refund.payouts.get()
    assert (standing(refund), payout.reference, made.amount) == ("paid", made.id, 212_50)
    unanswered = Payout(request=refund, key=payout.key)
    for known in (payout, unanswered):
        assert Stripe().look_up(known) == Outcome(paid=True, reference=made.id)
    assert Stripe().look_up(Payout(request=refund)) is None
    assert differences(desk) == []


@pytest.mark.usefixtures("api")
def test_a_payment_that_stripe_never_took_stays_owed(desk):
    assert standing(ask_for_refund(desk, "pi_unheardof")) == "failed"
