from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from approvals import payouts, serializers
from approvals.gateways.base import Outcome
from approvals.models import EXTERNAL, Payout, RefundRequest, Voucher
from rebooking.core.api.base import Endpoint, PostEndpoint
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope


class Refunds(Endpoint):
    scope = Scope.RESERVATIONS

    def get(self, request: Request) -> Response:
        refunds = RefundRequest.objects.select_related("booking")
        if locator := self.query(serializers.RefundFilter).get("booking"):
            refunds = refunds.filter(booking__locator=locator.upper())
        return self.page_of(refunds, serializers.RefundOut)


class Payouts(Endpoint):
    scope = Scope.PAYMENTS

    def get(self, request: Request) -> Response:
        external = Payout.objects.filter(gateway=EXTERNAL).select_related("request__booking", "run")
        wanted = external.filter(**self.query(serializers.PayoutFilter))
        return self.page_of(wanted, serializers.PayoutOut)


class Vouchers(Endpoint):
    scope = Scope.PAYMENTS

    def get(self, request: Request) -> Response:
        vouchers = Voucher.objects.select_related("request__booking")
        wanted = vouchers.filter(**self.query(serializers.VoucherFilter))
        return self.page_of(wanted, serializers.VoucherOut)


class Collect(PostEndpoint):
    scope = Scope.PAYMENTS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        collected = payouts.collect(actor=self.actor)
        return Response({"next": None, "results": serializers.PayoutOut(collected, many=True).data})


class Result(PostEndpoint):
    scope = Scope.PAYMENTS
    takes = serializers.ResultIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        payout = Payout.objects.filter(key=route["key"], gateway=EXTERNAL).first()
        if payout is None:
            raise NotFound("There is no such payout.")
        outcome = Outcome(body["result"] == "paid", body["reference"], body["failure"])
        return Response(
            serializers.PayoutOut(payouts.settle(payout, outcome, actor=self.actor)).data
        )
