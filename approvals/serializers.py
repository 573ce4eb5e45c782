"""Requests, payouts and vouchers as the API and outgoing webhooks show them.

Serializers' docstrings and help texts are published in the API reference. These are apart from
`api`, so that the passenger API can use them without importing the code that pays.
"""

from operator import attrgetter
from typing import Any

from rest_framework import serializers

from approvals.models import Payout, RefundRequest
from rebooking.bookings.webhooks import EXAMPLE_PARTS, Parts
from rebooking.integrations.api import ByBookingIn
from rebooking.integrations.fields import LowercaseChoiceField, MoneyField, OffsetDateTimeField
from rebooking.integrations.webhooks.catalogue import ForSome, Payload, WebhookType
from rebooking.models import Offer

MONEY_KINDS = [kind for kind in Offer.Kind.values if kind != Offer.Kind.ITINERARY]
_PUBLIC_KINDS = [*MONEY_KINDS, "partial_refund", "partial_voucher"]

_EXAMPLE = Payload.example | {"refund": 97, "kind": "refund", "amount": "212.50", "currency": "USD"}


class RefundOut(serializers.Serializer[Any]):
    """Money that a passenger has asked for."""

    id = serializers.IntegerField()
    booking = serializers.CharField(source="booking.locator")
    kind = serializers.ChoiceField(
        _PUBLIC_KINDS,
        source="offer.public_kind",
        help_text="With `partial_`, only some of the passengers give up their flights for it.",
    )
    amount = MoneyField()
    currency = serializers.CharField()
    state = serializers.ChoiceField(
        RefundRequest.State.values, help_text="One that has `failed` is still owed."
    )
    owed = MoneyField(
        help_text="What is still to be paid. A `rejected` request has some if the law requires it."
    )
    requested_at = OffsetDateTimeField()
    example = {
        "id": 1,
        "booking": "K7QX2M",
        "kind": "refund",
        "amount": "212.50",
        "currency": "USD",
        "state": "in_veto_window",
        "owed": "212.50",
        "requested_at": "2027-02-07T17:04:00+00:00",
    }


class PayoutOut(serializers.Serializer[Any]):
    """One attempt to pay a request."""

    id = serializers.UUIDField(source="key", help_text="Use it as your own idempotency key.")
    refund = serializers.IntegerField(source="request_id", help_text="The request's `id`.")
    booking = serializers.CharField(source="request.booking.locator")
    kind = serializers.ChoiceField(MONEY_KINDS, source="request.kind")
    payee = serializers.CharField(
        help_text="For a refund, the booking's `payment_reference`. Otherwise `booking LOCATOR`.",
    )
    amount = MoneyField(help_text="Less than the request's, if part of that was settled elsewhere.")
    currency = serializers.CharField(source="request.currency")
    state = serializers.ChoiceField(
        Payout.State.values,
        help_text="`sent` once it is collected. `duplicate` if it was paid though not owed.",
    )
    on_hold = serializers.BooleanField(
        source="is_on_hold", help_text="If you have not paid it yet, do not. Report it `failed`."
    )
    reference = serializers.CharField(help_text="Yours, from its result.")
    run = serializers.IntegerField(
        source="run.number", allow_null=True, help_text="The payment run, if it went in a file."
    )
    example = {
        "id": "6f1c2d3e-4a5b-4c6d-8e7f-901a2b3c4d5e",
        "refund": 1,
        "booking": "K7QX2M",
        "kind": "refund",
        "payee": "ORDER-1041",
        "amount": "212.50",
        "currency": "USD",
        "state": "sent",
        "on_hold": False,
        "reference": "",
        "run": None,
    }


class VoucherOut(serializers.Serializer[Any]):
    code = serializers.CharField()
    booking = serializers.CharField(source="request.booking.locator")
    amount = MoneyField(source="request.amount")
    currency = serializers.CharField(source="request.currency")
    expires_on = serializers.DateField(help_text="A meal's or a hotel's moves with the flight.")
    ground = serializers.CharField(
        source="request.offer.ground", help_text="Such as meal or hotel."
    )
    airport = serializers.CharField(allow_blank=True, help_text="Where a meal or a hotel is for.")
    ends_at = serializers.DateTimeField(
        allow_null=True, help_text="A meal's or a hotel's exact end."
    )
    example = {
        "code": "EXAMPLE-CODE",
        "booking": "K7QX2M",
        "amount": "15.00",
        "currency": "USD",
        "expires_on": "2027-02-08",
        "ground": "meal",
        "airport": "EWR",
        "ends_at": "2027-02-08T23:00:00Z",
    }


class RefundFilter(ByBookingIn):
    state = LowercaseChoiceField(RefundRequest.State.values, required=False)


class VoucherFilter(ByBookingIn):
    code = serializers.CharField(max_length=40, required=False, help_text="Only this voucher.")


class PayoutFilter(ByBookingIn):
    state = LowercaseChoiceField(Payout.State.values, required=False)


class ResultIn(serializers.Serializer[Any]):
    result = LowercaseChoiceField(["paid", "failed"])
    reference = serializers.CharField(
        max_length=100, default="", allow_blank=True, help_text="Your own, for the books."
    )
    failure = serializers.CharField(
        max_length=300, default="", allow_blank=True, help_text="Why it failed, for Finance."
    )
    example = {"result": "paid", "reference": "BANK-20931"}


class RefundNews(Payload):
    example = _EXAMPLE | {"offer": 812}

    refund = serializers.IntegerField(source="pk")
    offer = serializers.IntegerField(source="offer_id")
    kind = serializers.ChoiceField(_PUBLIC_KINDS, source="offer.public_kind")
    amount = MoneyField()
    currency = serializers.CharField()


class PartialRefundNews(RefundNews):
    personal = ("parts",)
    example = RefundNews.example | {
        "kind": "partial_refund",
        "parts": [part | {"new_flights": []} for part in EXAMPLE_PARTS],
    }

    parts = Parts(source="offer")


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
    amount = MoneyField()
    currency = serializers.CharField(source="request.currency")
    gateway = serializers.CharField()


class PaidPayout(PayoutNews):
    example = PayoutNews.example | {"reference": "RF-20270208-114"}

    reference = serializers.CharField(allow_blank=True, help_text="The gateway's own.")


def _request_webhook(name: str, summary: str) -> WebhookType:
    requests = RefundRequest.objects.select_related("booking", "offer")
    for_some = ForSome(attrgetter("offer.changes_only_some"), PartialRefundNews)
    return WebhookType(name, summary, (name,), requests, RefundNews, for_some)


def _payout_webhook(name: str, summary: str, payload: type[Payload] = PayoutNews) -> WebhookType:
    return WebhookType(
        name,
        summary,
        (name,),
        Payout.objects.select_related("request__booking", "decision"),
        payload,
    )


WEBHOOK_TYPES = (
    _request_webhook("refund.requested", "The passenger accepted an offer of money or a voucher."),
    _request_webhook("refund.sent_to_finance", "A request waits for Finance's decision."),
    _request_webhook(
        "refund.cleared_for_payment", "A request has a payout, which may yet be held."
    ),
    _request_webhook("refund.rejected", "Finance rejected a request."),
    _request_webhook("refund.withdrawn", "The passenger withdrew a request."),
    _request_webhook(
        "refund.settled_elsewhere", "Finance found that it was paid outside the desk."
    ),
    _request_webhook("refund.written_off", "Finance closed a request without paying it."),
    _payout_webhook("payout.held", "A discrepancy holds a payout. If you have it unpaid, stop it."),
    _payout_webhook("payout.recalled", "A cleared payout was called back before it left."),
    _payout_webhook("payout.sent", "A payout went to its gateway, or the airline collected it."),
    _payout_webhook("payout.paid", "A payout was paid.", PaidPayout),
    _payout_webhook("payout.failed", "A payout failed, and the money is still owed."),
    _payout_webhook("payout.duplicate", "A payout was paid, though it was not owed.", PaidPayout),
)
"""The outgoing webhooks about requests and payouts."""
