"""What accepting an offer would do to compensation, for its card to say beforehand."""

from django.utils import timezone

from rebooking.entitlements import assessing, removals, wording
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import Rights
from rebooking.models import Offer, Segment
from rebooking.models.rights import Head

State = Segment.State


def compensation_note(offer: Offer, rights: Rights | None = None) -> str:
    """One or two sentences for the passenger; or nothing, where no compensation is at stake.

    `rights` are the booking's as they stand. Where the caller has them, they save some queries.
    """
    if offer.present_state not in Offer.LIVE or not offer.replaced:
        return ""
    if rights and not rights.at_stake:
        return ""
    records, given_up = Records([offer.booking]), set(offer.replaced)
    journeys = removals.histories_of(offer.booking, records)
    anchors = {each.anchor for each in journeys if given_up.intersection(each.current)}
    if not (anchors := assessing.compensation_for(anchors, offer.booking, records).at_stake):
        return ""
    _pretend_accepted(offer, records)
    after = assessing.compensation_for(anchors, offer.booking, records)
    debts = [debt for debt in after.compensation if debt.head == Head.COMPENSATION]
    if any(question.head == Head.COMPENSATION for question in after.questions):
        return wording.STAFF_DECIDE_IF_ACCEPTED
    if debts:
        sums = " and ".join(str(debt.amount) for debt in debts)
        is_flights = offer.kind == Offer.Kind.ITINERARY
        return (wording.OWED_IF_FLOWN if is_flights else wording.OWED_IF_ACCEPTED).format(sums)
    if after.no_compensation:
        return wording.NONE_IF_ACCEPTED.format(after.no_compensation)
    return wording.NO_MORE_IF_ACCEPTED


def _pretend_accepted(offer: Offer, records: Records) -> None:
    """Change the records, in memory only, to what they would be once the offer had been used."""
    segments = records.segments[offer.booking_id]
    own = {segment.pk: segment for segment in segments}
    links, passed_over = records.replaced, records.passed_over  # Read before anything changes.
    for old in offer.replaced:
        own[old.pk].state = State.REPLACED if offer.journeys else State.GIVEN_UP
        passed_over[old.pk] = [legs for legs in passed_over[old.pk] if legs[0].offer_id != offer.pk]
        records.given_up_at[old.pk] = timezone.now()
    for old_ones, legs in offer.journeys:
        for leg, share in zip(legs, Segment.price_shares(old_ones, len(legs)), strict=True):
            new = Segment(
                pk=max(segment.pk for segment in segments) + 1,
                booking=segments[0].booking,
                flight=leg.flight,
                cabin=leg.cabin,
                promised_departure=leg.departs,
                promised_arrival=leg.arrives,
                from_offer=offer,
                **share,
            )
            segments.append(new)
            links[new.pk] = [own[old.pk] for old in old_ones]
    for journey in removals.histories_of(offer.booking, records):
        if any(segment.from_offer_id == offer.pk for segment in journey.current):
            journey.current[-1].flown = True
