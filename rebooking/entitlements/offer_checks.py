"""Checking offers against rights: whether one is still owed, and what accepting it would do."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from rebooking.bookings import trips
from rebooking.core import money
from rebooking.core.money import Money
from rebooking.core.phrases import joined, phrase
from rebooking.core.policy import GO_LIVE_DATE
from rebooking.entitlements import assessing, histories, refunds, results
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import RefundDue, Rights
from rebooking.models import Acceptance, Leg, Offer, Passenger, Segment
from rebooking.models.groups import passengers_on
from rebooking.models.rights import Claim, Head

Kind, Ground = Offer.Kind, Offer.Ground
_Changes = list[tuple[list[Segment], list[Leg]]]

_AND = phrase(" and ")
_LEFT_AFTER_ROUNDING = Decimal("0.9")
"""`money.round_equivalent` takes off less than a tenth."""


def why_no_longer_owed(offer: Offer) -> str:
    """Return why an offer of money no longer stands, worded for the passenger, or an empty string.

    It is checked whenever the offer is shown, renewed or accepted.
    """
    if offer.kind == Kind.ITINERARY:
        return ""
    if claim := claim_of(offer):
        debt = assessing.of_booking(offer.booking).debt_behind(claim)
        owed = debt and owed_for(offer, debt.amount)
        stands = owed and owed.currency == offer.currency and owed.minor >= offer.amount_minor
        return "" if stands else results.NO_LONGER_OWED
    segments = offer.replaced
    if segments and (problem := refunds.why_not_refundable(offer.booking)):
        return problem
    if segments and offer.kind == Kind.REFUND and offer.ground == Ground.DISRUPTION:
        booking, only = offer.booking.snapshot(), offer.passengers if offer.passenger_ids else []
        due = assessing.refund_due(booking, only)
        if not (due and (_covers(due, offer) or _covers(due.by_law, offer))):
            flight_ids = [segment.flight_id for segment in segments]  # They keep other journeys.
            if not _covers(assessing.refund_due(booking, only, flight_ids), offer):
                return results.TRIP_CHANGED
    return ""


def owed_for(offer: Offer, debt: Money) -> Money:
    """Return what is owed for an offer, given the debt behind it.

    A voucher is still owed as offered if only its currency has changed since.
    """
    currencies = {debt.currency, offer.currency}
    if (
        not offer.is_care
        or len(currencies) == 1
        or not all(map(money.has_reference_rate, currencies))
    ):
        return debt
    worth = money.at_reference(debt, offer.currency)
    return offer.amount if worth >= offer.amount.decimal * _LEFT_AFTER_ROUNDING else debt


def claim_of(offer: Offer) -> Claim | None:
    """Return the claim that ties this offer to compensation or care that is owed, if any."""
    may_have_one = offer.is_care or offer.ground == Ground.DISRUPTION
    if not may_have_one or offer.kind == Kind.REFUND:
        return None
    claim: Claim | None = getattr(offer, "claim", None)
    if claim:
        claim.offer = offer
    return claim


def release_claim(offer: Offer) -> None:
    """Make what the offer claimed owed again, because its request was rejected or withdrawn."""
    Claim.objects.filter(offer=offer).update(is_released=True)


def why_not_automatic(offer: Offer) -> str:
    """Return why this refund may not be accepted for a silent passenger, or an empty string."""
    booking, now, go_live = offer.booking, timezone.now(), GO_LIVE_DATE.get()
    silent = offer.passengers
    if offer.replaced and silent != passengers_on(booking, offer.replaced):
        return "A party is never divided without its consent."
    records = Records([booking], silent if offer.passenger_ids else ())
    rights = assessing.refund_alone(booking, records)
    whole = rights.refund
    due = whole.by_law if whole else None
    is_the_refund = offer.kind == Kind.REFUND and offer.ground == Ground.DISRUPTION
    if not (is_the_refund and whole and due and due.amount == offer.amount and _covers(due, offer)):
        return "The law does not make this automatic."
    broken = [found for found in rights.breaks if found.is_automatic]
    told = booking.breakages.filter(stands=True, flight__in=[one.segment.flight for one in broken])
    if go_live is None or not told.filter(day__gte=go_live).exists():
        return "The disruption came before the go-live date."
    overdue = told.filter(told_at__isnull=False, refund_at__lte=now)
    timed_out = set(overdue.values_list("flight", flat=True))
    had_time = (found.only or silent for found in broken if found.segment.flight_id in timed_out)
    if set(silent).difference(*had_time):
        return "The passenger has not had a notice and time to choose."
    if refunds.left_before(due.segments, lambda segment: segment.is_reported_unflown):
        return "The passenger may have flown."
    if not ((first := whole.first.flight).is_cancelled or first.has_left):
        return "The passenger may yet fly."
    journeys = trips.in_journeys(due.segments, records.transfers)
    if any(refunds.has_another_way(journey, records) for journey in journeys):
        return "Another flight on the booking may have taken its place."
    others = booking.offers.exclude(pk=offer.pk).filter(state__in=Offer.LIVE, expires_at__gt=now)
    if any(map(offer.shares_passengers_with, others.exclude(ground__in=Offer.CARE))):
        return "The passenger holds an offer."
    return "A refund of these flights has been raised before." if was_asked_for(due) else ""


def was_asked_for(due: RefundDue) -> bool:
    """Whether the passenger has already made a choice about these flights.

    If so the refund is not automatic: they withdrew their request, or Finance rejected it and staff
    have the case. A choice made before the flight was cancelled, or left without them, does not
    count. Nor do new flights that the reservation system did not confirm.
    """
    return not not_asked_for([due])


def not_asked_for(dues: Sequence[RefundDue]) -> list[RefundDue]:
    """Return the refunds for which `was_asked_for` is false, in one query."""
    asked = Acceptance.objects.filter(offer__segments__in=[s for due in dues for s in due.segments])
    asked = asked.exclude(offer__state=Offer.State.UNCONFIRMED)
    choices = defaultdict(list)
    for segment_id, at, channel in asked.values_list("offer__segments", "at", "channel"):
        choices[segment_id].append((at, channel))
    return [
        due
        for due in dues
        if not any(_counts(due, *choice) for s in due.segments for choice in choices[s.pk])
    ]


def _counts(due: RefundDue, at: datetime, channel: str) -> bool:
    """Whether a choice was made by law, or once the flights were known to be lost."""
    told = [segment.flight.announced_at for segment in due.segments if segment.flight.is_cancelled]
    told += [
        segment.flight.estimated_departs for segment in due.segments if segment.is_reported_unflown
    ]
    if not (told and all(told)) or channel == Acceptance.Channel.LAW:
        return True
    return at >= min(filter(None, told))


def compensation_note(offer: Offer, rights: Rights | None = None) -> str:
    """Return a sentence or two on how accepting would affect compensation, if any is at stake.

    Pass the booking's current `rights`, if you have them, to save queries.
    """
    if offer.present_state not in Offer.LIVE or not offer.replaced:
        return ""
    if rights and not rights.at_stake:
        return ""
    if not offer.divides:
        return _note_for(offer, offer.passengers if offer.passenger_ids else [], offer.journeys)
    notes = (
        (legs[0].passengers, _note_for(offer, legs[0].passengers, [(old, legs)]))
        for old, legs in offer.journeys
    )
    return joined(
        phrase("{names}: {note}", names=joined((one.first_name for one in part), _AND), note=note)
        for part, note in notes
        if note
    )


def _note_for(offer: Offer, only: list[Passenger], changes: _Changes) -> str:
    records, given_up = Records([offer.booking], only), set(offer.replaced)
    journeys = _journeys(offer, records)
    anchors = {journey.anchor for journey in journeys if given_up.intersection(journey.current)}
    if not (anchors := assessing.compensation_for(anchors, offer.booking, records).at_stake):
        return ""
    _simulate_acceptance(offer, changes, records)
    after = assessing.compensation_for(anchors, offer.booking, records)
    debts = [debt for debt in after.compensation if debt.head == Head.COMPENSATION]
    if any(question.head == Head.COMPENSATION for question in after.questions):
        return results.STAFF_DECIDE_IF_ACCEPTED
    if debts:
        sums = joined((str(debt.amount) for debt in debts), _AND)
        is_flights = offer.kind == Offer.Kind.ITINERARY
        owed = results.OWED_IF_FLOWN if is_flights else results.OWED_IF_ACCEPTED
        return owed.format(amount=sums)
    if after.no_compensation:
        return results.NONE_IF_ACCEPTED.format(rule=after.no_compensation)
    return results.NO_MORE_IF_ACCEPTED


def last_departure(offers: QuerySet[Offer]) -> datetime | None:
    """Return the latest departure in these offers, ignoring any return that moves with them."""
    is_outbound = Q(offer__return_departs=None) | Q(departs__lt=F("offer__return_departs"))
    legs = Leg.objects.filter(is_outbound, offer__in=offers)
    last: datetime | None = legs.aggregate(at=Max("departs"))["at"]
    return last


def _covers(due: RefundDue | None, offer: Offer) -> bool:
    if due is None or set(due.segments) != set(offer.replaced):
        return False
    return due.amount.minor >= offer.amount_minor


def _journeys(offer: Offer, records: Records) -> list[histories.History]:
    groups = records.groups[offer.booking_id]
    return [found for group in groups for found in histories.with_removed_flights(group, records)]


def _simulate_acceptance(offer: Offer, changes: _Changes, records: Records) -> None:
    """Change `records`, in memory only, as if the offer had been accepted and flown."""
    segments = records.segments[offer.booking_id]
    links, passed_over = records.replaced, records.passed_over  # Read before anything changes.
    for group in records.groups[offer.booking_id]:
        given_up = [segment for segment in group.segments if segment in offer.replaced]
        for old in given_up:
            old.state = Segment.State.REPLACED if changes else Segment.State.GIVEN_UP
            others = passed_over[old.pk]
            passed_over[old.pk] = [legs for legs in others if legs[0].offer_id != offer.pk]
            records.given_up_at[old.pk] = timezone.now()
        for old_flights, legs in changes if given_up else ():
            flight_ids = {segment.flight_id for segment in old_flights}
            theirs = [segment for segment in given_up if segment.flight_id in flight_ids]
            for leg, share in zip(legs, Segment.price_shares(theirs, len(legs)), strict=True):
                new = Segment(
                    pk=max(segment.pk for segment in segments) + 1,
                    booking=segments[0].booking,
                    group=theirs[0].group,
                    flight=leg.flight,
                    cabin=leg.cabin,
                    promised_departure=leg.departs,
                    promised_arrival=leg.arrives,
                    from_offer=offer,
                    **share,
                )
                segments.append(new)
                group.segments.append(new)
                links[new.pk] = theirs
    for journey in _journeys(offer, records):
        if any(segment.from_offer_id == offer.pk for segment in journey.current):
            journey.current[-1].flown = True
