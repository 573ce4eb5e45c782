"""When the money must have left. Each period runs from the event that its law names."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

from django.db.models import Max, Min

from approvals import evidence
from approvals.models import RefundRequest
from rebooking import entitlements
from rebooking.bookings.trips import Trouble
from rebooking.core.models import Event
from rebooking.entitlements.histories import made_known
from rebooking.entitlements.law.terms import Period, Start
from rebooking.models import Acceptance, Offer
from rebooking.offers import lifecycle

_OWN_TARGET = Period(30, "30 days: the desk's own target")
_OWN_TARGET_FOR_REFUNDS = Period(7, "7 days: the desk's own target")
_WHILE_THEY_WAIT = Period(0, "The same day: the passenger is waiting")


@dataclass(frozen=True, order=True)
class Deadline:
    at: datetime
    rule: str


def deadline(offer: Offer, accepted_at: datetime) -> Deadline:
    """The earliest that could apply. Waiting for Finance does not stop the clock."""
    asked = min(_first_asked(offer) or accepted_at, accepted_at)
    return min(
        Deadline(_end(period, start, offer.booking.zone), period.rule)
        for period, start in _periods(offer, asked)
    )


def _end(period: Period, start: datetime, zone: tzinfo) -> datetime:
    """A period of days ends with its last day, where the trip began."""
    if period.to_the_hour:
        return start + timedelta(days=period.days)
    return datetime.combine(period.last_day(start.astimezone(zone).date()), time(23, 59), zone)


def _periods(offer: Offer, asked: datetime) -> list[tuple[Period, datetime]]:
    """Each with its start."""
    if offer.ground in (Offer.Ground.MEAL, Offer.Ground.HOTEL):
        return [(_WHILE_THEY_WAIT, asked)]
    if offer.ground != Offer.Ground.DISRUPTION and not _is_owed_anyway(offer):
        return [(_OWN_TARGET, asked)]
    if offer.kind == Offer.Kind.REFUND:
        periods = entitlements.refund_periods(offer.booking, offer.segments.all())
        starts = {Start.REQUEST: asked}
        if any(period.runs_from == Start.REFUND_FELL_DUE for period in periods):
            starts[Start.REFUND_FELL_DUE] = min(_fell_due(offer) or asked, asked)
        return [(each, starts[each.runs_from]) for each in periods or [_OWN_TARGET_FOR_REFUNDS]]
    debt = evidence.debt_behind(offer)
    if debt and debt.within and debt.departure and debt.within.runs_from == Start.FLIGHT:
        return [(debt.within, debt.departure)]
    return [(debt.within if debt and debt.within else _OWN_TARGET, asked)]


def _is_owed_anyway(offer: Offer) -> bool:
    """Whether it is a refund that staff called goodwill, for flights that are disrupted."""
    is_goodwill = (offer.kind, offer.ground) == (Offer.Kind.REFUND, Offer.Ground.GOODWILL)
    return is_goodwill and evidence.is_disrupted(offer.booking, list(offer.segments.all()))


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


def _fell_due(offer: Offer) -> datetime | None:
    """When 14 CFR 260.6(a)(2) counts the refund as requested, if it does before they ask.

    That is when they declined the last flight on offer, or it left without them. With none on
    offer it is the cancellation. Whoever withdrew a request has put that time off themselves.
    """
    segments = offer.replaced
    withdrawn = offer.booking.refund_requests.filter(
        state=RefundRequest.State.WITHDRAWN, offer__segments__in=segments
    )
    if offer.acceptance.channel != Acceptance.Channel.LAW and withdrawn.exists():
        return None
    shown = Offer.objects.filter(segments__in=segments, shown_at__isnull=False)
    # Withdrawn just now by this acceptance, so they were never declined.
    unanswered = shown.filter(withdrawn_because=lifecycle.CHOSE_ANOTHER)
    declined = Event.objects.filter(
        booking_id=offer.booking_id,
        kind="offer.declined",
        subject_id__in=[str(pk) for pk in shown.values_list("pk", flat=True)],
    )
    moments = [
        _lost_at(offer),
        entitlements.last_departure(unanswered),
        declined.aggregate(at=Max("at"))["at"],
    ]
    return max(filter(None, moments)) if moments[0] else None


def _lost_at(offer: Offer) -> datetime | None:
    """The cancellation or, for a flight that was only changed, its departure without them."""
    if cancelled := [segment for segment in offer.replaced if segment.flight.is_cancelled]:
        breakages = offer.booking.breakages.filter(
            flight__in=[segment.flight for segment in cancelled], trouble=Trouble.CANCELLED
        )
        recorded: datetime | None = breakages.aggregate(at=Min("began_at"))["at"]
        return recorded or min(map(made_known, cancelled))
    left = (each.flight.estimated_departs for each in offer.replaced if each.flight.has_left)
    return min(left, default=None)
