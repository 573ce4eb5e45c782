from typing import Any

from rest_framework import serializers

from approvals.models import Payout, RefundRequest
from rebooking.core.api.fields import Sum
from rebooking.core.api.paging import PageIn
from rebooking.models import Offer

_MONEY = [kind for kind in Offer.Kind.values if kind != Offer.Kind.ITINERARY]


class RefundOut(serializers.Serializer[Any]):
    """Money that a passenger has asked for."""

    id = serializers.IntegerField()
    booking = serializers.CharField(source="booking.locator")
    kind = serializers.ChoiceField(_MONEY)
    amount = Sum()
    currency = serializers.CharField()
    state = serializers.ChoiceField(
        RefundRequest.State.values, help_text="One that has `failed` is still owed."
    )
    requested_at = serializers.DateTimeField()
    example = {
        "id": 1,
        "booking": "K7QX2M",
        "kind": "refund",
        "amount": "212.50",
        "currency": "USD",
        "state": "in_veto_window",
        "requested_at": "2027-02-07T17:04:00Z",
    }


class PayoutOut(serializers.Serializer[Any]):
    """One attempt to pay a request."""

    id = serializers.UUIDField(source="key", help_text="Use it as your own idempotency key.")
    refund = serializers.IntegerField(source="request_id", help_text="The request's `id`.")
    booking = serializers.CharField(source="request.booking.locator")
    kind = serializers.ChoiceField(_MONEY, source="request.kind")
    payee = serializers.CharField(source="request.payee")
    amount = Sum(source="request.amount")
    currency = serializers.CharField(source="request.currency")
    state = serializers.ChoiceField(Payout.State.values, help_text="`sent` once it is collected.")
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
        "reference": "",
        "run": None,
    }


class VoucherOut(serializers.Serializer[Any]):
    code = serializers.CharField()
    booking = serializers.CharField(source="request.booking.locator")
    amount = Sum(source="request.amount")
    currency = serializers.CharField(source="request.currency")
    expires_on = serializers.DateField()
    example = {
        "code": "EXAMPLE-CODE",
        "booking": "K7QX2M",
        "amount": "15.00",
        "currency": "USD",
        "expires_on": "2028-02-07",
    }


class RefundFilter(PageIn):
    booking = serializers.CharField(max_length=40, required=False, help_text="Only this locator's.")


class VoucherFilter(PageIn):
    code = serializers.CharField(max_length=40, required=False, help_text="Only this voucher.")


class PayoutFilter(PageIn):
    state = serializers.ChoiceField(Payout.State.values, required=False)


class ResultIn(serializers.Serializer[Any]):
    result = serializers.ChoiceField(["paid", "failed"])
    reference = serializers.CharField(
        max_length=100, default="", allow_blank=True, help_text="Your own, for the books."
    )
    failure = serializers.CharField(
        max_length=300, default="", allow_blank=True, help_text="Why it failed, for Finance."
    )
    example = {"result": "paid", "reference": "BANK-20931"}
