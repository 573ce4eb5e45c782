"""What the reservation system's word on a refund's flights does to its payment."""

from typing import Any

from approvals import discrepancies, journal, requests
from approvals.models import Discrepancy, Payout, Reason, RefundRequest
from rebooking.core import jobs
from rebooking.core.actors import DESK
from rebooking.models import Confirmation

_BY_AN_UPDATE = Confirmation.Source.BOOKING_UPDATE


def pay_or_refer(*, change: Confirmation, **_: Any) -> None:
    if change.state == Confirmation.State.REFUSED:
        refer_unless_paid(change=change)
    elif change.state == Confirmation.State.WITHDRAWN and change.source == _BY_AN_UPDATE:
        refer_unless_paid(change=change, why=Reason.BOOKING_CHANGED)
    elif change.state == Confirmation.State.CONFIRMED and not change.is_rebooking:
        cleared = Payout.objects.filter(request__offer=change.offer, state=Payout.State.CLEARED)
        for payout_id in cleared.values_list("pk", flat=True):
            jobs.ring("approvals.pay", payout_id)


def refer_unless_paid(
    *, change: Confirmation, why: Reason = Reason.NOT_CONFIRMED, **_: Any
) -> None:
    for refund in change.booking.refund_requests.filter(offer=change.offer):
        if refund.can_be_held_back:
            requests.refer_to_finance(refund, [why], actor=DESK)
            journal.catch_up(refund)  # One that was with Finance already is no longer owed.
        elif refund.state not in RefundRequest.UNCOUNTED and why == Reason.NOT_CONFIRMED:
            discrepancies.record(
                refund,
                Discrepancy.Source.RESERVATIONS,
                "It refuses to take back the flights, after the money for them had left.",
                key=f"refused {change.pk}",
                payout=refund.payouts.exclude(sent_at=None).last(),
                actor=DESK,
            )
