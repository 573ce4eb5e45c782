"""A restored desk has forgotten whatever it paid after its backup was made."""

from django.db import transaction
from django.utils import timezone

from approvals import discrepancies, requests
from approvals.approvals_gateways import STRIPE
from approvals.models import Discrepancy, Payout, Reason, RefundRequest
from rebooking.core import events
from rebooking.core.actors import COMMAND, DESK, Actor

CAN_BE_ASKED = STRIPE
"""The one gateway at which the desk can look a payout up for itself."""


def doubt_the_unpaid() -> int:
    """Hold every request that may have been paid since. Returns how many there are."""
    unpaid = RefundRequest.objects.filter(state__in=RefundRequest.UNPAID)
    refund_ids = list(unpaid.values_list("pk", flat=True))
    for refund_id in refund_ids:
        _doubt(refund_id)
    return len(refund_ids)


def doubt_again(refund: RefundRequest, payout: Payout) -> None:
    """Its payout failed at Stripe, so the forgotten desk may have paid it in some other way."""
    if not refund.discrepancies.filter(source=Discrepancy.Source.RESTORE).exists():
        _record(refund, payout, DESK)


@transaction.atomic
def _doubt(refund_id: int) -> None:
    """Only a payout that is with Stripe goes on by itself, since it is looked for there first."""
    refund = requests.locked(refund_id)
    if Reason.RESTORED not in refund.reasons:
        events.record("refund.doubted_after_restore", refund, actor=COMMAND)
        refund.reasons = [*refund.reasons, Reason.RESTORED]
        refund.save(update_fields=["reasons"])
    if refund.state in RefundRequest.WAITING:
        requests.refer_to_finance(refund, [], actor=COMMAND)
    live = refund.payouts.filter(state__in=Payout.UNDER_WAY).first()
    in_doubt = refund.discrepancies.filter(source=Discrepancy.Source.RESTORE, settled_at=None)
    if not (live and live.gateway == CAN_BE_ASKED) and not in_doubt.exists():
        _record(refund, live, COMMAND)


def _record(refund: RefundRequest, payout: Payout | None, actor: Actor) -> None:
    discrepancies.record(
        refund,
        Discrepancy.Source.RESTORE,
        "It may have been paid after the backup was made.",
        key=f"{discrepancies.RESTORED} {timezone.now().isoformat()}",
        payout=payout,
        actor=actor,
    )
