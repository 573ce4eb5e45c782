"""What exporting or erasing a passenger's data does to this app's records.

Nearly all of them are financial records, which are kept.
"""

from django.db.models import Q, QuerySet

from approvals.models import Decision, Discrepancy, Question, Receipt, RefundRequest
from rebooking.core.actors import DESK
from rebooking.core.phrases import phrase
from rebooking.models import Offer
from rebooking.offers import lifecycle
from rebooking.privacy import inventory
from rebooking.privacy.inventory import Blocker, Bookings, Erased, Exported, Kept


def _receipts(bookings: Bookings, *, claimed: bool) -> QuerySet[Receipt]:
    theirs = Receipt.objects.filter(offer__booking__in=bookings).defer("content")
    return theirs.filter(offer__refund_request__isnull=not claimed)


def _discard(receipts: QuerySet[Receipt]) -> None:
    """Delete unclaimed receipts, and withdraw their offers.

    Otherwise an expired offer could be renewed, and become a claim with no receipt.
    """
    because = phrase("Its receipt is no longer kept.")
    lifecycle.withdraw(Offer.objects.filter(receipt__in=receipts), because=because, actor=DESK)
    receipts.delete()


INVENTORY: list[inventory.Entry] = [
    Exported(
        "requests_for_money",
        lambda ids: RefundRequest.objects.filter(booking__in=ids),
        "kind amount_minor currency payee requested_at state",
    ),
    Exported(
        "decisions",
        lambda ids: Decision.objects.filter(request__booking__in=ids),
        "verdict amount_minor currency reason decided_at",
    ),
    Exported(
        "finances_questions",
        lambda ids: Question.objects.filter(request__booking__in=ids),
        "asked_at text answer",
    ),
    Exported(
        "discrepancies",
        lambda ids: Discrepancy.objects.filter(request__booking__in=ids),
        "opened_at says finding note",
    ),
    Blocker(
        "A request for money is not yet settled.",
        lambda ids: RefundRequest.objects.filter(
            RefundRequest.OWED | Q(discrepancies__finding=""), booking__in=ids
        ).values_list("booking", flat=True),
    ),
    Erased("Receipts that were never claimed", lambda ids: _receipts(ids, claimed=False), _discard),
    Kept(
        "Requests for money",
        lambda ids: RefundRequest.objects.filter(booking__in=ids),
        "They are financial records, with their grounds, decisions, payouts and entries.",
    ),
    Kept("Receipts", lambda ids: _receipts(ids, claimed=True), "A request was decided on them."),
    Kept(
        "Finance's questions",
        lambda ids: Question.objects.filter(request__booking__in=ids),
        "A request was decided on their answers.",
    ),
]
