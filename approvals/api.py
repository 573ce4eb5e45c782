"""The API for the airline's payment system, and the endpoint for Stripe's webhooks.

The docstrings of the endpoints are published in the API reference.
"""

from typing import Any

import stripe
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from rest_framework.response import Response

from approvals import payouts, serializers
from approvals.gateways import as_key, key_in
from approvals.models import EXTERNAL, STRIPE, GatewayEvent, Payout, RefundRequest, Voucher
from approvals.results import Effect, Outcome, effect_of
from rebooking.core import jobs
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.integrations.api import ListEndpoint, PostEndpoint, page_serializer

_ABOUT_A_REFUND = ("refund.", "charge.refund.")


class Refunds(ListEndpoint):
    """List requests for money."""

    scope = Scope.RESERVATIONS
    filters = serializers.RefundFilter
    response_serializer = serializers.RefundOut

    def rows(self, **filters: Any) -> QuerySet[RefundRequest]:
        refunds = RefundRequest.objects.select_related("booking", "offer")
        return refunds.filter(**_lookups(filters, "booking"))


class Payouts(ListEndpoint):
    """List payouts.

    This hands over nothing, so pay nothing because it is listed here.
    """

    scope = Scope.PAYMENTS
    filters = serializers.PayoutFilter
    response_serializer = serializers.PayoutOut

    def rows(self, **filters: Any) -> QuerySet[Payout]:
        external = Payout.in_full().filter(gateway=EXTERNAL)
        return external.filter(**_lookups(filters, "request__booking"))


class Vouchers(ListEndpoint):
    """List vouchers."""

    scope = Scope.PAYMENTS
    filters = serializers.VoucherFilter
    response_serializer = serializers.VoucherOut

    def rows(self, **filters: Any) -> QuerySet[Voucher]:
        vouchers = Voucher.objects.select_related("request__booking", "request__offer")
        return vouchers.filter(**_lookups(filters, "request__booking"))


class Collect(PostEndpoint):
    """Collect payouts to pay.

    Hands over up to 100 cleared payouts, each once only. **Pay only these.** Give it an
    `Idempotency-Key`, so that you can ask again for an answer that was lost.
    """

    scope = Scope.PAYMENTS
    response_serializer = page_serializer(serializers.PayoutOut)
    statuses = {200: "`next` is always null. Collect again until `results` is empty."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        return self.answer({"next": None, "results": payouts.collect(actor=self.actor)})


class Result(PostEndpoint):
    """Report a payout's result.

    The same result again changes nothing, except that a later `reference` is kept. A paid one may
    later be reported failed. That, or `paid` for a payout that has failed or was never collected,
    puts its request on hold until Finance has settled it.
    """

    scope = Scope.PAYMENTS
    request_serializer = serializers.ResultIn
    response_serializer = serializers.PayoutOut
    statuses = {
        200: "It is recorded.",
        202: "It contradicts the ledger. It is recorded for Finance, and `state` is unchanged.",
    }
    refusals = {409: "`stale`: a payout that has not been collected cannot fail."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        payout = Payout.objects.filter(key=route["payout_id"], gateway=EXTERNAL).first()
        if payout is None:
            raise NotFound("There is no such payout.")
        outcome = Outcome(body["result"] == "paid", body["reference"], body["failure"])
        payout = payouts.settle(payout, outcome, actor=self.actor)
        is_disputed = effect_of(payout, outcome) == Effect.CONTRADICTS
        return self.answer(payout, 202 if is_disputed else 200)


@csrf_exempt
@require_POST
def stripe_webhook(request: HttpRequest) -> JsonResponse:
    """Verify a Stripe webhook and enqueue a look-up of the payout that it is about."""
    if not settings.STRIPE_WEBHOOK_SECRET:
        raise Http404
    signature = request.headers.get("Stripe-Signature", "")
    try:
        event = stripe.Webhook.construct_event(
            request.body, signature, settings.STRIPE_WEBHOOK_SECRET
        )
    except (stripe.SignatureVerificationError, ValueError, TypeError):
        problem = "The signature is wrong or too old, or the body is not an event."
        return JsonResponse({"code": "bad_signature", "detail": problem}, status=400)
    if payout := _payout_in(event):
        with transaction.atomic():
            stored, is_new = GatewayEvent.objects.get_or_create(
                {"payout": payout}, event_id=event.id
            )
            if is_new:
                jobs.enqueue("approvals.hear", stored.pk)
    return JsonResponse({"received": True})


def _lookups(filters: dict[str, Any], to_booking: str) -> dict[str, Any]:
    """Turn the API's filters into ORM lookups. `to_booking` is the path to the booking."""
    paths = {"booking": f"{to_booking}__locator"}
    return {paths.get(name, name): value for name, value in filters.items()}


def _payout_in(event: stripe.Event) -> Payout | None:
    if not event.type.startswith(_ABOUT_A_REFUND):
        return None
    if (key := as_key(key_in(event.data.object))) is None:
        return None
    return Payout.objects.filter(key=key, gateway=STRIPE).exclude(sent_at=None).first()
