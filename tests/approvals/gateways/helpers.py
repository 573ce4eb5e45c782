from collections import Counter

from django.test import Client

from approvals import payouts
from approvals.accounting import reconciliation
from approvals.models import GatewayEvent, Reconciliation
from rebooking.config import periodic_jobs
from rebooking.core.models import Alarm
from tests.approvals.gateways import fake


def use_stripe_at(url, settings):
    settings.STRIPE_API_BASE = url
    settings.STRIPE_SECRET_KEY = fake.SECRET_KEY
    settings.STRIPE_WEBHOOK_SECRET = fake.WEBHOOK_SECRET
    settings.DESK_PAYMENTS = "stripe"


def post_webhook(body, signature):
    headers = {} if signature is None else {"Stripe-Signature": signature}
    stripe = Client(enforce_csrf_checks=True)
    return stripe.post("/webhooks/stripe/", body, "application/json", headers=headers)


def deliver(events):
    """Each is dealt with before the next arrives."""
    for event in events:
        assert post_webhook(event, fake.signature(event)).status_code == 200
        hear_webhooks()


def hear_webhooks():
    for event in GatewayEvent.objects.exclude(wake_at=None):
        payouts.process_gateway_event(event.pk)


def do_chores():
    """With any reconciliation that they start."""
    periodic_jobs.run_every_ten_seconds()
    run_reconciliations()


def run_reconciliations():
    for job in Reconciliation.objects.filter(finished_at=None):
        reconciliation.run(job.pk)


def differences(desk):
    """What the ledger and the gateway each say, when an approver asks for a reconciliation."""
    desk.browser(desk.approver).post("/approvals/books/reconcile/")
    run_reconciliations()
    done = Reconciliation.objects.last()
    assert done.finished_at, done.problem
    return [(difference.in_ledger, difference.at_gateway) for difference in done.differences.all()]


def balances(refund):
    totals = Counter()
    for line in refund.journal.all():
        totals[line.account] += line.debit_minor
    return {account: total for account, total in totals.items() if total}


def tries(stripe):
    """The idempotency key of each request to pay."""
    return [call.idempotency_key for call in stripe.calls if call.pays]


def is_sounding(alarm):
    return Alarm.objects.filter(key=alarm).exists()
