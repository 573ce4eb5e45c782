"""What moves the money. With `external` the desk calls nothing: the airline's system collects."""

from django.conf import settings

from approvals.base import Gateway
from approvals.gateways import Stripe, is_a_payment
from approvals.local import Sandbox, Vouchers
from approvals.models import EXTERNAL, RefundRequest
from approvals.models import STRIPE as STRIPE
from rebooking.models import Offer

SANDBOX, VOUCHER = "sandbox", "voucher"

GATEWAYS: dict[str, Gateway] = {SANDBOX: Sandbox(), STRIPE: Stripe(), VOUCHER: Vouchers()}


def route(refund: RefundRequest) -> str:
    """Stripe can only give back what it took, so compensation and other payments go externally."""
    if refund.kind == Offer.Kind.VOUCHER:
        return VOUCHER
    if settings.DESK_PAYMENTS == SANDBOX:
        return SANDBOX
    paid_by_stripe = refund.kind == Offer.Kind.REFUND and is_a_payment(refund.current_payee)
    return STRIPE if settings.DESK_PAYMENTS == STRIPE and paid_by_stripe else EXTERNAL
