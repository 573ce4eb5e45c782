"""Quoting the cost of a voluntary change or cancellation, by fare rules and waivers. Read-only."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.db.models import Max
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.bookings.trips import Journey
from rebooking.core import policy_travel, times
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.models import ActorKind
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.core.policy_travel import FareTerms, fare_terms_for
from rebooking.core.times import spoken_duration
from rebooking.models import Booking, Offer, Passenger, Segment
from rebooking.models.groups import passengers_on, seats_for
from rebooking.models.offers import Waiver

Kind, Ground = Offer.Kind, Offer.Ground

WAIVER_ENDED = phrase("The waiver behind this offer has ended.")
_TERMS_CHANGED = phrase("The terms for cancelling this trip have changed.")
_NO_LONGER_FREE = phrase("This change is no longer free.")
_CHARGED_BACK = phrase("Your bank has taken this payment back, so other flights are not free.")
_DISRUPTED = phrase("This trip is disrupted, so changing it is free.")


@dataclass(frozen=True, kw_only=True)
class Quote:
    """The terms for one change or cancellation."""

    sentence: str
    """The terms in words, for the passenger or for staff."""
    is_free: bool = False
    ground: Offer.Ground = Ground.FARE_RULES
    fee: Money | None = None
    """The fee for all of its passengers. None if it is free, or if the rules give no price."""
    has_a_rule: bool = True

    # For a change
    waiver: Waiver | None = None
    leave_by: datetime | None = None

    # For a cancellation
    kind: Offer.Kind = Kind.ITINERARY
    back: Money | None = None
    """How much is given back."""
    segments: list[Segment] = field(default_factory=list)
    passengers: list[Passenger] = field(default_factory=list)

    @property
    def basis(self) -> str:
        """The rule to show on the offer. Empty for a disruption, which needs no explanation."""
        return "" if self.ground == Ground.DISRUPTION else self.sentence

    def check(self, actor: Actor) -> None:
        """Raise `NotFree` unless it is free or the actor is a member of staff."""
        if not self.is_free and actor.kind != ActorKind.STAFF:
            raise NotFree(self)


class NotFree(Refusal):
    """The change is not free, so only staff can arrange it."""

    code = "change_costs"

    def __init__(self, quote: Quote) -> None:
        super().__init__(f"{quote.sentence} So only staff can arrange this.")
        self.quote = quote


def for_change(booking: Booking, journey: Journey, *, leaving: datetime | None = None) -> Quote:
    """Return the best terms for changing the journey. `leaving` is the new departure, if known."""
    if booking.charged_back:
        return Quote(sentence=_CHARGED_BACK)
    if journey.is_broken:
        return Quote(sentence=_DISRUPTED, is_free=True, ground=Ground.DISRUPTION)
    by_fare = _change_by_fare(booking, journey)
    if by_fare.is_free:
        return by_fare
    if why := _goodwill(booking, journey.segments):
        sentence = phrase("The airline makes this change free, {why}.", why=why)
        return Quote(sentence=sentence, is_free=True)
    if waiver := _waiver(journey, leaving):
        return Quote(
            sentence=phrase(
                "Changes are free under the waiver “{waiver}”, for a new trip that begins "
                "by {day}.",
                waiver=waiver.name,
                day=times.day(waiver.rebook_by),
            ),
            is_free=True,
            ground=Ground.WAIVER,
            waiver=waiver,
            leave_by=waiver.leave_by(journey.origin),
        )
    return by_fare


def for_cancelling(
    booking: Booking, passengers: Collection[Passenger] = (), flight_ids: Collection[int] = ()
) -> Quote:
    """Return the best terms for cancelling the flights still ahead.

    Give `passengers` for only some of the party, and `flight_ids` for only their journeys.
    """
    if due := entitlements.refund_due(booking, passengers, flight_ids):
        return Quote(
            sentence=phrase(
                "This trip is disrupted, so a refund of {amount} is owed.", amount=due.amount
            ),
            is_free=True,
            ground=Ground.DISRUPTION,
            kind=Kind.REFUND,
            back=due.amount,
            segments=due.segments,
            passengers=due.passengers,
        )
    journeys = [
        journey
        for journey in trips.journeys_of(booking, passengers)
        if not flight_ids or any(segment.flight_id in flight_ids for segment in journey.segments)
    ]
    segments = [segment for journey in journeys for segment in journey.every_segment]
    paid = entitlements.fares_paid(booking, segments, passengers)
    if not paid.minor:
        return Quote(sentence=phrase("No paid flight is left to cancel."), has_a_rule=False)
    if why := entitlements.why_not_refundable(booking):
        return Quote(sentence=why, has_a_rule=False)
    if _follow_a_diversion(booking, segments):
        return Quote(
            sentence=phrase("This trip was diverted, so staff decide any refund."), has_a_rule=False
        )
    whose = [one for one in passengers_on(booking, segments) if not passengers or one in passengers]
    quote = _cancel_by_fare(booking, segments, paid, seats_for(whose))
    if not quote.is_free and policy_travel.GOODWILL_CREDIT.get():
        is_waived = any(_waiver(journey, None) for journey in journeys)
        if why := phrase("under its waiver") if is_waived else _goodwill(booking, segments):
            sentence = phrase(
                "The airline lets this trip be cancelled for {paid} in credit, {why}.",
                paid=paid,
                why=why,
            )
            quote = Quote(sentence=sentence, is_free=True, kind=Kind.VOUCHER, back=paid)
    return replace(quote, segments=segments, passengers=whose)


def why_no_longer_allowed(offer: Offer) -> str:
    """Return why the fare rule or waiver no longer allows the offer, or an empty string."""
    if offer.ground not in (Ground.WAIVER, Ground.FARE_RULES) or not offer.replaced:
        return ""
    only = offer.passengers if offer.passenger_ids else []
    if offer.kind != Kind.ITINERARY:
        flight_ids = [segment.flight_id for segment in offer.replaced]
        quote = for_cancelling(offer.booking, only, flight_ids)
        is_same = (quote.kind, set(quote.segments)) == (offer.kind, set(offer.replaced))
        is_enough = quote.back and quote.back.minor >= offer.amount_minor
        return "" if is_same and is_enough else _TERMS_CHANGED
    journeys = trips.journeys_of(offer.booking, only)
    journey = next(found for found in journeys if offer.replaced[0] in found.every_segment)
    leaving = max(legs[0].departs for legs in offer.itineraries)
    if journey.segments[0] not in offer.replaced:
        leaving = journey.segments[0].flight.estimated_departs
    if for_change(offer.booking, journey, leaving=leaving).is_free:
        return ""
    return WAIVER_ENDED if offer.ground == Ground.WAIVER else _NO_LONGER_FREE


def _change_by_fare(booking: Booking, journey: Journey) -> Quote:
    terms = _terms_of(booking)
    if terms is None:
        return Quote(
            sentence=phrase("The desk has no rule for changing a trip on this fare."),
            has_a_rule=False,
        )
    if terms.change_fee is None:
        return Quote(sentence=phrase("This fare allows no changes."))
    if until := _missed_cut_off(terms, journey.segments):
        return Quote(sentence=phrase("This fare could be changed only {until}.", until=until))
    if not terms.change_fee.minor:
        return Quote(sentence=phrase("This fare allows free changes."), is_free=True)
    fee = _for_seats(journey.seats, terms.change_fee)
    sentence = phrase("Changing this trip costs {fee}, plus any difference in fare.", fee=fee)
    return Quote(sentence=sentence, fee=fee)


def _cancel_by_fare(booking: Booking, segments: list[Segment], paid: Money, seats: int) -> Quote:
    terms = _terms_of(booking)
    if terms is None:
        return Quote(
            sentence=phrase("The desk has no rule for cancelling a trip on this fare."),
            has_a_rule=False,
        )
    if terms.cancel_fee is None:
        return Quote(sentence=phrase("This fare gives nothing back if it is cancelled."))
    if until := _missed_cut_off(terms, segments):
        return Quote(sentence=phrase("This fare could be cancelled only {until}.", until=until))
    kind = Kind.REFUND if terms.refundable else Kind.VOUCHER
    how = phrase("as a refund") if terms.refundable else phrase("in credit")
    if not terms.cancel_fee.minor:
        sentence = phrase(
            "This fare can be cancelled free of charge, for {paid} {how}.", paid=paid, how=how
        )
        return Quote(sentence=sentence, is_free=True, kind=kind, back=paid)
    fee = _for_seats(seats, terms.cancel_fee)
    if fee.currency != paid.currency:
        costs = phrase(
            "Cancelling this trip costs {fee} of the {paid} paid. The rest comes back {how}."
        )
        return Quote(sentence=costs.format(fee=fee, paid=paid, how=how), fee=fee, kind=kind)
    if fee.minor >= paid.minor:
        sentence = phrase("The fee for cancelling takes all of the {paid} paid.", paid=paid)
        return Quote(sentence=sentence, fee=paid)
    back = Money(paid.minor - fee.minor, paid.currency)
    costs = phrase(
        "Cancelling this trip costs {fee} of the {paid} paid, which leaves {back} {how}."
    )
    sentence = costs.format(fee=fee, paid=paid, back=back, how=how)
    return Quote(sentence=sentence, fee=fee, kind=kind, back=back)


def _terms_of(booking: Booking) -> FareTerms | None:
    terms = fare_terms_for(booking.fare_family)
    return terms and terms.for_booking(booking.currency)


def _follow_a_diversion(booking: Booking, segments: list[Segment]) -> bool:
    """Whether any of these was diverted, or carries the fare of a flight that was."""
    diverted = [
        segment
        for segment in booking.every_segment()
        if segment.flight.is_diverted or segment.flight.diverted_to
    ]
    earlier = list(segments)
    for segment in earlier if diverted else ():
        earlier += segment.replaces.all()
    return any(segment in diverted for segment in earlier)


def _missed_cut_off(terms: FareTerms, segments: list[Segment]) -> str:
    """Return words such as "until departure" if the fare's cut-off has passed, or else ""."""
    if timezone.now() <= segments[0].flight.estimated_departs - terms.cut_off:
        return ""
    if not terms.cut_off:
        return phrase("until departure")
    return phrase("until {time} before departure", time=spoken_duration(terms.cut_off))


def _for_seats(seats: int, fee: Money) -> Money:
    """Multiply a fee by the seats, since a lap infant pays none."""
    return Money(fee.minor * seats, fee.currency)


def _goodwill(booking: Booking, segments: list[Segment]) -> str:
    """Return why policy makes this free (a delay or a loyalty tier), or an empty string."""
    delay, tier = policy_travel.GOODWILL_DELAY.get(), policy_travel.GOODWILL_TIER.get()
    if delay and any(segment.lateness >= delay for segment in segments):
        return phrase("because of the delay")
    if tier and booking.passengers.aggregate(top=Max("tier", default=0))["top"] >= tier:
        return phrase("for a frequent flyer")
    return ""


def _waiver(journey: Journey, leaving: datetime | None) -> Waiver | None:
    """Return the waiver that covers the journey and allows the latest rebooking, if any."""
    now = timezone.now()
    current = Waiver.objects.filter(ended_at=None, rebook_by__gte=now.date() - timedelta(days=1))
    for waiver in current.order_by("-rebook_by", "id"):
        in_time = max(leaving or now, now) <= waiver.leave_by(journey.origin)
        if in_time and any(waiver.covers(segment.flight) for segment in journey.segments):
            return waiver
    return None
