"""A restored desk has forgotten whatever it paid after its backup was made."""

from django.db import transaction

from approvals import requests
from approvals.models import Reason, RefundRequest
from rebooking.core import events
from rebooking.core.actors import COMMAND


def doubt_the_unpaid() -> int:
    """Mark every request that may have been paid since. Returns how many there are."""
    unpaid = RefundRequest.objects.filter(state__in=RefundRequest.UNPAID)
    refund_ids = list(unpaid.values_list("pk", flat=True))
    for refund_id in refund_ids:
        _doubt(refund_id)
    return len(refund_ids)


@transaction.atomic
def _doubt(refund_id: int) -> None:
    """One with no payout yet would get a new key, which no gateway could know for a repeat.

    So only a person may pay it. One that has a payout keeps it, because that key is known.
    """
    refund = requests.locked(refund_id)
    if Reason.RESTORED in refund.reasons:
        return
    events.record("refund.doubted_after_restore", refund, actor=COMMAND)
    if refund.state in RefundRequest.WAITING:
        requests.refer_to_finance(refund, [Reason.RESTORED], actor=COMMAND)
    else:
        refund.reasons = [*refund.reasons, Reason.RESTORED]
        refund.save(update_fields=["reasons"])
