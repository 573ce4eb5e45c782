"""Whether an offer of money still stands. Asked when it is shown, renewed and accepted."""

from django.db.models import Q
from django.utils import timezone

from rebooking.bookings import trips
from rebooking.core.rights import GO_LIVE_DATE
from rebooking.entitlements import assessing, refunds, wording
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import RefundDue
from rebooking.models import Acceptance, Offer
from rebooking.models.rights import Claim

Kind, Ground = Offer.Kind, Offer.Ground


def obstacle(offer: Offer) -> str:
    """Why it no longer stands, in words for the passenger; or nothing."""
    if offer.kind == Kind.ITINERARY:
        return ""
    if claim := claim_of(offer):
        debt = assessing.of_booking(offer.booking).debt_behind(claim)
        is_owed = debt and debt.amount.currency == offer.currency
        stands = debt and is_owed and debt.amount.minor >= offer.amount_minor
        return "" if stands else wording.NO_LONGER_OWED
    segments = offer.replaced
    if segments and (problem := refunds.why_not_refundable(offer.booking)):
        return problem
    if segments and offer.kind == Kind.REFUND and offer.ground == Ground.DISRUPTION:
        due = assessing.refund_due(offer.booking)
        if not (due and (_covers(due, offer) or _covers(due.by_law, offer))):
            return wording.TRIP_CHANGED
    return ""


def _covers(due: RefundDue | None, offer: Offer) -> bool:
    if due is None or set(due.segments) != set(offer.replaced):
        return False
    return due.amount.minor >= offer.amount_minor


def claim_of(offer: Offer) -> Claim | None:
    may_have_one = offer.ground in (Ground.DISRUPTION, Ground.MEAL, Ground.HOTEL)
    if not may_have_one or offer.kind == Kind.REFUND:
        return None
    return Claim.objects.filter(offer=offer).first()


def release(offer: Offer) -> None:
    """Its request was rejected or withdrawn, so what it claimed is owed again."""
    Claim.objects.filter(offer=offer).update(is_released=True)


def why_not_automatic(offer: Offer) -> str:
    """Why this offer may not be taken up for a silent passenger; or nothing."""
    booking, now, go_live = offer.booking, timezone.now(), GO_LIVE_DATE.get()
    records = Records([booking])
    rights = assessing.refund_alone(booking, records)
    whole = rights.refund
    due = whole.by_law if whole else None
    is_the_refund = offer.kind == Kind.REFUND and offer.ground == Ground.DISRUPTION
    if not (is_the_refund and whole and due and due.amount == offer.amount and _covers(due, offer)):
        return "The law does not make this automatic."
    broken = [found.segment.flight for found in rights.breaks if found.is_automatic]
    told = booking.breakages.filter(stands=True, flight__in=broken)
    if go_live is None or not told.filter(day__gte=go_live).exists():
        return "The disruption came before the go-live date."
    if not told.filter(told_at__isnull=False, refund_at__lte=now).exists():
        return "The passenger has not had a notice and time to choose."
    if refunds.left_before(due.segments, lambda segment: segment.is_reported_unflown):
        return "The passenger may have flown."
    if not ((first := whole.first.flight).is_cancelled or first.has_left):
        return "The passenger may yet fly."
    journeys = trips.in_journeys(due.segments, records.transfers)
    if any(refunds.has_another_way(journey, records) for journey in journeys):
        return "Another flight on the booking may have taken its place."
    others = booking.offers.exclude(pk=offer.pk)
    if others.filter(state__in=Offer.LIVE, expires_at__gt=now).exists():
        return "The passenger holds an offer."
    return "A refund of these flights has been raised before." if was_asked_for(due) else ""


def was_asked_for(due: RefundDue) -> bool:
    """Whoever withdrew a request has chosen, and one that Finance rejected is with staff.

    But what they chose before the flight was cancelled, or left without them, is no answer to
    that. Nor are new flights that the reservation system did not confirm.
    """
    asked = Acceptance.objects.filter(offer__segments__in=due.segments)
    asked = asked.exclude(offer__state=Offer.State.UNCONFIRMED)
    told = [each.flight.announced_at for each in due.segments if each.flight.is_cancelled]
    told += [each.flight.estimated_departs for each in due.segments if each.is_reported_unflown]
    if told and all(told):
        asked = asked.filter(Q(at__gte=min(filter(None, told))) | Q(channel=Acceptance.Channel.LAW))
    return asked.exists()
