"""What the law still owes on a request that Finance rejected.

A rejection does not end a legal debt. The first rejected request for a debt carries it, with its
deadline, less whatever the passenger has had of it, and whatever later requests for it cover.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from approvals import evidence
from approvals.models import Decision, RefundRequest
from rebooking import entitlements
from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Segment
from rebooking.offers import lifecycle

State = RefundRequest.State
CHECK_EVERY = timedelta(hours=1)


def owed_by_law(refund: RefundRequest) -> Money:
    """How much of what is payable on this request the records show that the law requires."""
    owed = None
    if entitlements.claim_of(refund.offer):
        debt = evidence.debt_behind(refund.offer)
        owed = debt.amount if debt else None
    elif refund.kind == Offer.Kind.REFUND:
        segments = evidence.segments(refund)
        took_other_flights = any(each.state == Segment.State.REPLACED for each in segments)
        owed = None if took_other_flights else evidence.recomputed(refund)
    if owed is None or owed.currency != refund.currency:
        return Money(0, refund.currency)
    most = refund.payable.minor
    if refund.kind == Offer.Kind.REFUND:
        most = min(most, evidence.left_of_payment(refund).minor)
    return Money(min(owed.minor, most), refund.currency)


def why_it_stays_owed(refund: RefundRequest) -> str:
    """Why Finance may not simply give up on paying it; or nothing."""
    if evidence.why_unpayable(refund):
        return ""
    if (debt := owed_by_law(refund)).minor:
        return f"The records show that the law owes the passenger {debt}."
    return "The passenger gave up their flights for this." if evidence.segments(refund) else ""


def is_standing(refund: RefundRequest) -> bool:
    """Whether the passenger still waits for the money that this ended request asked for."""
    return any(other.owed.minor for other in evidence.same_debt(refund))


def update(booking_id: int, *, actor: Actor) -> None:
    """Work out again what is still owed on a booking. The caller holds its lock."""
    if not RefundRequest.objects.filter(booking=booking_id, debt_minor__gt=0).exists():
        return
    for same_debt in evidence.by_debt(booking_id):
        with_debt = [refund for refund in same_debt if refund.debt_minor]
        for refund in with_debt:
            owed = _outstanding(refund, same_debt) if refund == with_debt[0] else 0
            _set_still_owed(refund, owed, actor)


def end(refund: RefundRequest, *, actor: Actor) -> None:
    """Finance has found that the debt behind this request is not owed."""
    for rejected in (other for other in evidence.same_debt(refund) if other.debt_minor):
        rejected.debt_minor = 0
        rejected.save(update_fields=["debt_minor"])
        _set_still_owed(rejected, 0, actor)


def assess_due() -> None:
    """Assess each debt whose flights have changed, and hourly whatever is still owed.

    So too a rejection that was stored without its debt, since no migration could ask the law.
    """
    changed = Segment.objects.filter(
        booking=OuterRef("booking"), flight__changed_at__gte=OuterRef("debt_checked_at")
    )
    due = RefundRequest.objects.filter(
        Q(debt_minor=None)
        | Q(Q(debt_checked_at=None) | Exists(changed), debt_minor__gt=0)
        | Q(still_owed_minor__gt=0, debt_checked_at__lte=timezone.now() - CHECK_EVERY),
        state=State.REJECTED,
    ).order_by(F("debt_checked_at").asc(nulls_first=True))
    jobs.each(due.values_list("pk", "booking")[: jobs.BATCH], _assess)


@transaction.atomic
def _assess(ids: tuple[int, int]) -> None:
    refund_id, booking_id = ids
    refund = Booking.lock(booking_id).refund_requests.get(pk=refund_id)
    if refund.debt_minor is None:
        refund.debt_minor = owed_by_law(refund).minor if refund.state == State.REJECTED else 0
    refund.debt_checked_at = timezone.now()
    refund.save(update_fields=["debt_minor", "debt_checked_at"])
    update(booking_id, actor=DESK)


def _outstanding(first: RefundRequest, same_debt: list[RefundRequest]) -> int:
    debt = first.debt_minor or 0
    covered = sum(refund.counted_minor for refund in same_debt if refund.pk >= first.pk)
    ended = (refund for refund in same_debt if refund.state in RefundRequest.UNCOUNTED)
    had_before = sum(refund.counted_minor for refund in ended if refund.pk < first.pk)
    if not (covered or had_before):
        return min(debt, owed_by_law(first).minor)
    return max(min(debt, evidence.max_for_debt(same_debt) - had_before) - covered, 0)


def _set_still_owed(refund: RefundRequest, minor: int, actor: Actor) -> None:
    if minor == refund.still_owed_minor:
        return
    cards = Offer.objects.filter(
        lowered_by__request=refund, lowered_by__verdict=Decision.Verdict.OFFERED_AGAIN
    )
    lifecycle.withdraw(cards, because="What is owed has changed since.", actor=actor)
    refund.still_owed_minor = minor
    refund.save(update_fields=["still_owed_minor"])
    events.record("refund.debt_changed", refund, actor=actor, amount=Money(minor, refund.currency))
