"""What the law still owes on a request that Finance rejected.

A rejection does not end a legal debt. The first rejected request for a debt carries it, with its
deadline, less whatever later requests for the same debt cover.
"""

from django.db import transaction

from approvals import evidence
from approvals.models import Decision, RefundRequest
from rebooking import entitlements, offers
from rebooking.core import events, work
from rebooking.core.actors import DESK, Actor
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Segment

State = RefundRequest.State


def owed_by_law(refund: RefundRequest) -> Money:
    """How much of what is payable on this request the records show that the law requires."""
    owed = None
    if entitlements.claim_of(refund.offer):
        debt = evidence.debt_behind(refund.offer)
        owed = debt.amount if debt else None
    elif refund.kind == Offer.Kind.REFUND and refund.offer.ground == Offer.Ground.DISRUPTION:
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


def update(booking_id: int, *, actor: Actor) -> None:
    """Work out again what is still owed on a booking. The caller holds its lock."""
    if not RefundRequest.objects.filter(booking=booking_id, debt_minor__gt=0).exists():
        return
    for same_debt in _by_debt(booking_id):
        with_debt = [refund for refund in same_debt if refund.debt_minor]
        for refund in with_debt:
            owed = _outstanding(refund, same_debt) if refund == with_debt[0] else 0
            _set_still_owed(refund, owed, actor)


def end(refund: RefundRequest, *, actor: Actor) -> None:
    """Finance has found that the debt behind this request is not owed."""
    [same_debt] = (group for group in _by_debt(refund.booking_id) if refund in group)
    for rejected in (each for each in same_debt if each.debt_minor):
        rejected.debt_minor = 0
        rejected.save(update_fields=["debt_minor"])
        _set_still_owed(rejected, 0, actor)


def assess_unassessed() -> None:
    """Look at rejections that were stored without their debt. No migration could ask the law."""
    rejected = RefundRequest.objects.filter(state=State.REJECTED, debt_minor=None)
    work.each(rejected.values_list("pk", "booking")[: work.BATCH], _assess)


@transaction.atomic
def _assess(ids: tuple[int, int]) -> None:
    refund_id, booking_id = ids
    for refund in Booking.lock(booking_id).refund_requests.filter(pk=refund_id, debt_minor=None):
        refund.debt_minor = owed_by_law(refund).minor
        refund.save(update_fields=["debt_minor"])
        update(booking_id, actor=DESK)


def _outstanding(first: RefundRequest, same_debt: list[RefundRequest]) -> int:
    debt = first.debt_minor or 0
    later = (refund for refund in same_debt if refund.pk > first.pk)
    covered = sum(each.amount_minor for each in later if each.state not in RefundRequest.UNCOUNTED)
    return max(debt - covered, 0) if covered else min(debt, owed_by_law(first).minor)


def _set_still_owed(refund: RefundRequest, minor: int, actor: Actor) -> None:
    if minor == refund.still_owed_minor:
        return
    cards = Offer.objects.filter(
        lowered_by__request=refund, lowered_by__verdict=Decision.Verdict.OFFERED_AGAIN
    )
    offers.withdraw(cards, because="What is owed has changed since.", actor=actor)
    refund.still_owed_minor = minor
    refund.save(update_fields=["still_owed_minor"])
    events.record("refund.debt_changed", refund, actor=actor, amount=Money(minor, refund.currency))


def _by_debt(booking_id: int) -> list[list[RefundRequest]]:
    """A booking's requests, oldest first, grouped by the flights or the claim that they settle."""
    refunds = RefundRequest.objects.filter(booking=booking_id).select_related("offer", "booking")
    decisions = Decision.objects.filter(request__booking=booking_id).exclude(lower_offer=None)
    follows = dict(decisions.values_list("lower_offer", "request"))
    groups: list[tuple[set[object], list[RefundRequest]]] = []
    for refund in refunds.prefetch_related("offer__segments"):
        marks: set[object] = {*refund.offer.segments.all(), refund.pk}
        if claim := entitlements.claim_of(refund.offer):
            marks.add((claim.head, claim.flight_id, claim.day))
        if refund.offer_id in follows:
            marks.add(follows[refund.offer_id])
        if group := next((group for group in groups if group[0] & marks), None):
            group[0].update(marks)
            group[1].append(refund)
        else:
            groups.append((marks, [refund]))
    return [members for _, members in groups]
