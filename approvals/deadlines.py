"""When the money must have left. Waiting for Finance does not stop the clock."""

from dataclasses import dataclass
from datetime import datetime, time

from django.db.models import Max, Min

from approvals import evidence
from approvals.models import RefundRequest
from rebooking import entitlements, offers
from rebooking.entitlements.law.terms import Period
from rebooking.models import Acceptance, Leg, Offer

_OWN_TARGET = Period(30, "30 days: the desk's own target")
_OWN_TARGET_FOR_REFUNDS = Period(7, "7 days: the desk's own target")
_WHILE_THEY_WAIT = Period(0, "The same day: the passenger is waiting")


@dataclass(frozen=True, order=True)
class Deadline:
    at: datetime
    rule: str


def deadline(offer: Offer, accepted_at: datetime) -> Deadline:
    """The earliest that could apply. It ends with its last day, where the trip began."""
    zone = offer.booking.zone
    began = _first_asked(offer) or _fell_due_by_law(offer) or accepted_at
    start = min(began, accepted_at).astimezone(zone).date()
    return min(
        Deadline(datetime.combine(period.last_day(start), time(23, 59), zone), period.rule)
        for period in _periods(offer)
    )


def _periods(offer: Offer) -> list[Period]:
    if offer.ground in (Offer.Ground.MEAL, Offer.Ground.HOTEL):
        return [_WHILE_THEY_WAIT]
    if offer.ground != Offer.Ground.DISRUPTION:
        return [_OWN_TARGET]
    if offer.kind == Offer.Kind.REFUND:
        periods = entitlements.refund_periods(offer.booking, offer.segments.all())
        return periods or [_OWN_TARGET_FOR_REFUNDS]
    debt = evidence.debt_behind(offer)
    return [debt.within if debt and debt.within else _OWN_TARGET]


def _first_asked(offer: Offer) -> datetime | None:
    """A rejection does not end a legal debt, so asking again does not restart its clock."""
    rejected = offer.booking.refund_requests.filter(
        state=RefundRequest.State.REJECTED, offer__ground=Offer.Ground.DISRUPTION
    )
    if claim := entitlements.claim_of(offer):
        same = rejected.filter(offer__claim__head=claim.head, offer__claim__flight=claim.flight_id)
    else:
        same = rejected.filter(offer__segments__in=offer.segments.all())
    return same.values_list("requested_at", flat=True).first()


def _fell_due_by_law(offer: Offer) -> datetime | None:
    """From the cancellation or, if flights were on offer, from when they left (14 CFR 260.6)."""
    if offer.acceptance.channel != Acceptance.Channel.LAW:
        return None
    segments = offer.segments.all()
    offered = Leg.objects.filter(
        offer__segments__in=segments,
        offer__shown_at__isnull=False,
        offer__withdrawn_because=offers.CHOSE_ANOTHER,  # Just now, so it was never declined.
    )
    breakages = offer.booking.breakages.filter(flight__in=segments.values("flight"))
    left: datetime | None = offered.aggregate(at=Max("departs"))["at"]
    return left or breakages.aggregate(at=Min("began_at"))["at"]
