import stripe
from django.conf import settings
from django.db import transaction
from django.http import Http404, HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from approvals.approvals_gateways import STRIPE
from approvals.gateways import as_key, key_in
from approvals.models import GatewayEvent, Payout
from rebooking.core import jobs

_ABOUT_A_REFUND = ("refund.", "charge.refund.")


@csrf_exempt
@require_POST
def from_stripe(request: HttpRequest) -> JsonResponse:
    """Check the signature, note which payout has news, and answer at once."""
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
            heard, is_new = GatewayEvent.objects.get_or_create(
                {"payout": payout}, event_id=event.id
            )
            if is_new:
                jobs.ring("approvals.hear", heard.pk)
    return JsonResponse({"received": True})


def _payout_in(event: stripe.Event) -> Payout | None:
    if not event.type.startswith(_ABOUT_A_REFUND):
        return None
    if (key := as_key(key_in(event.data.object))) is None:
        return None
    return Payout.objects.filter(key=key, gateway=STRIPE).exclude(sent_at=None).first()
