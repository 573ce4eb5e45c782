"""The webhooks that tell of requests and payouts. (`webhooks` hears Stripe's.)"""

from rest_framework import serializers

from approvals.models import Payout, RefundRequest
from approvals.serializers import MONEY_KINDS
from rebooking.integrations.fields import Sum
from rebooking.integrations.webhooks.catalogue import Payload, Type

_EXAMPLE = Payload.example | {"refund": 97, "kind": "refund", "amount": "212.50", "currency": "USD"}


class RefundNews(Payload):
    example = _EXAMPLE | {"offer": 812}

    refund = serializers.IntegerField(source="pk")
    offer = serializers.IntegerField(source="offer_id")
    kind = serializers.ChoiceField(MONEY_KINDS)
    amount = Sum()
    currency = serializers.CharField()


class PayoutNews(Payload):
    example = _EXAMPLE | {
        "by": "desk",
        "payout": "5d0c1f0e-7b1a-4c55-9a39-2f6f0c7d8e41",
        "gateway": "external",
    }

    booking = serializers.CharField(source="request.booking.locator")
    payout = serializers.UUIDField(source="key")
    refund = serializers.IntegerField(source="request_id")
    kind = serializers.ChoiceField(MONEY_KINDS, source="request.kind")
    amount = Sum()
    currency = serializers.CharField(source="request.currency")
    gateway = serializers.CharField()


class PaidPayout(PayoutNews):
    example = PayoutNews.example | {"reference": "RF-20270208-114"}

    reference = serializers.CharField(allow_blank=True, help_text="The gateway's own.")


def _of_a_request(name: str, summary: str) -> Type:
    return Type(name, summary, (name,), RefundRequest.objects.select_related("booking"), RefundNews)


def _of_a_payout(name: str, summary: str, payload: type[Payload] = PayoutNews) -> Type:
    return Type(
        name,
        summary,
        (name,),
        Payout.objects.select_related("request__booking", "decision"),
        payload,
    )


TYPES = (
    _of_a_request("refund.requested", "The passenger accepted an offer of money or a voucher."),
    _of_a_request("refund.sent_to_finance", "A request waits for Finance's decision."),
    _of_a_request("refund.cleared_for_payment", "A request has a payout, which may yet be held."),
    _of_a_request("refund.rejected", "Finance rejected a request."),
    _of_a_request("refund.withdrawn", "The passenger withdrew a request."),
    _of_a_request("refund.settled_elsewhere", "Finance found that it was paid outside the desk."),
    _of_a_request("refund.written_off", "Finance closed a request without paying it."),
    _of_a_payout("payout.held", "A discrepancy holds a payout. If you have it unpaid, stop it."),
    _of_a_payout("payout.recalled", "A cleared payout was called back before it left."),
    _of_a_payout("payout.sent", "A payout went to its gateway, or the airline collected it."),
    _of_a_payout("payout.paid", "A payout was paid.", PaidPayout),
    _of_a_payout("payout.failed", "A payout failed, and the money is still owed."),
    _of_a_payout("payout.duplicate", "A payout was paid, though it was not owed.", PaidPayout),
)
