from typing import Any

from rest_framework import serializers

from approvals.models import Payout


class RefundOut(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    booking = serializers.CharField(source="booking.locator")
    kind = serializers.CharField()
    amount = serializers.CharField(source="amount.decimal")
    currency = serializers.CharField()
    state = serializers.CharField()
    requested_at = serializers.DateTimeField()


class PayoutOut(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="key")
    refund = serializers.IntegerField(source="request_id")
    booking = serializers.CharField(source="request.booking.locator")
    kind = serializers.CharField(source="request.kind")
    payee = serializers.CharField(source="request.payee")
    amount = serializers.CharField(source="request.amount.decimal")
    currency = serializers.CharField(source="request.currency")
    state = serializers.CharField()
    reference = serializers.CharField()
    run = serializers.IntegerField(source="run.number", default=None)


class VoucherOut(serializers.Serializer[Any]):
    code = serializers.CharField()
    booking = serializers.CharField(source="request.booking.locator")
    amount = serializers.CharField(source="request.amount.decimal")
    currency = serializers.CharField(source="request.currency")
    expires_on = serializers.DateField()


class RefundFilter(serializers.Serializer[Any]):
    booking = serializers.CharField(required=False)


class VoucherFilter(serializers.Serializer[Any]):
    code = serializers.CharField(required=False)


class PayoutFilter(serializers.Serializer[Any]):
    state = serializers.ChoiceField(Payout.State.values, required=False)


class ResultIn(serializers.Serializer[Any]):
    result = serializers.ChoiceField(["paid", "failed"])
    reference = serializers.CharField(max_length=100, default="", allow_blank=True)
    failure = serializers.CharField(max_length=300, default="", allow_blank=True)
