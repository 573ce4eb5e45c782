"""Turning a plan's moves into offers, hundreds at a time.

It bulk-writes the same rows and events as `offer_choices` followed by `showing.show`, and a
test compares the two. Callers hold the bookings' and flights' locks from `recheck` to `offer`.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, parties
from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.languages import supported
from rebooking.core.phrases import translations
from rebooking.core.policy import DIVIDE_PARTIES
from rebooking.entitlements import Debt
from rebooking.models import AcceptanceToken, Booking, Flight, Hold, Leg, Offer, Passenger, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.groups import seats_for
from rebooking.models.recovery import Reason
from rebooking.models.rights import Claim
from rebooking.offers import divisions, itinerary_rules, lifecycle
from rebooking.offers.itinerary_rules import what_changes
from rebooking.recovery import planning, stranded
from rebooking.recovery.planning import Step
from rebooking.recovery.problem import Pool
from rebooking.recovery.stranded import StrandedBooking

_Replaced = Offer.segments.through

Deadline = Callable[[tzinfo], datetime]
"""Gives the time at which offers expire for passengers in a time zone."""


class PlannedStep(NamedTuple):
    """A `Step` in stored form, with the flight's times when it was planned."""

    flight_id: int
    cabin: str
    departs: float
    arrives: float
    passenger_ids: Sequence[int] = ()
    is_return: bool = False

    @classmethod
    def of(cls, step: Step) -> "PlannedStep":
        return cls(step.flight.pk, step.cabin, *_times(step.flight), *step[2:])

    def stored(self) -> list[object]:
        """Return it as JSON, without the fields that nearly every step leaves at their defaults."""
        return list(self if self.passenger_ids or self.is_return else self[:4])


@dataclass(frozen=True)
class Planned:
    """A stored move, to be rechecked before it is offered."""

    key: int
    booking_id: int
    trip: str
    """The result of `trip_of` when it was planned."""
    steps: Sequence[PlannedStep]
    """Empty for a party that found no seats."""
    reason: str = ""


@dataclass(frozen=True)
class ValidMove:
    """A planned move that has passed `recheck`."""

    key: int
    case: StrandedBooking
    steps: list[Step]
    reason: str = ""
    """Why there are no steps."""
    party: Sequence[Passenger] = ()
    """Everyone on the booking, if the move divides some of them."""

    @cached_property
    def new(self) -> list[Step]:
        """The steps that need seats, by departure."""
        return sorted((s for s in self.steps if s.cabin), key=lambda s: s.flight.estimated_departs)

    @cached_property
    def outbounds(self) -> list[list[Step]]:
        """The steps of the broken journey, in one list for each part of the party."""
        steps = (step for step in self.steps if not step.is_return)
        return [list(part) for _, part in groupby(steps, attrgetter("passenger_ids"))]

    @cached_property
    def homeward(self) -> list[Step]:
        return [step for step in self.steps if step.is_return]

    @property
    def old(self) -> list[Segment]:
        """The segments that it gives up, from every group."""
        journey, back = self.case.journey, self.case.back
        old = journey.for_every_group(what_changes(journey, _flights(self.outbounds[0]))[0])
        return [*old, *back.for_every_group(self.old_return)] if back else old

    @property
    def old_return(self) -> list[Segment]:
        back = self.case.back
        return what_changes(back, _flights(self.homeward))[0] if back and self.homeward else []

    def passengers_on(self, step: Step) -> list[Passenger]:
        """Return who takes a step, if the move divides its party."""
        return [passenger for passenger in self.party if passenger.pk in step.passenger_ids]

    def seats_on(self, step: Step) -> int:
        return seats_for(self.passengers_on(step)) if step.passenger_ids else self.case.seats

    def expires_at(self, deadline: Deadline) -> datetime:
        """Return the deadline for the offer, or when check-in closes if that is sooner."""
        check_in_closes = self.new[0].flight.estimated_departs - itinerary_rules.CHECK_IN_CLOSES
        return min(deadline(self.case.journey.origin.zone), check_in_closes)


def trip_of(case: StrandedBooking) -> str:
    """Return a fingerprint of the party and journey. A move applies only while it is unchanged."""
    segments = ",".join(f"{segment.pk}:{segment.cabin}" for segment in case.journey.every_segment)
    return f"{case.size} on {segments}" + (f", {case.infants} on laps" if case.infants else "")


def segment_ids_in(trip: str) -> list[int]:
    """Return the segments that a result of `trip_of` names."""
    return [int(pk) for pk in re.findall(r"(\d+):", trip)]


def flights_in(planned: Collection[Planned]) -> set[int]:
    return {step.flight_id for move in planned for step in move.steps}


def recheck(planned: Collection[Planned]) -> tuple[list[ValidMove], dict[int, Reason]]:
    """Check planned moves against current data, sharing the seats that are left in order.

    Returns the moves that can still be offered and, by key, why the others cannot.
    """
    wanted = flights_in(planned)
    now, rules = timezone.now(), itinerary_rules.Rules.current()
    bookings = Booking.objects.filter(pk__in=[move.booking_id for move in planned])
    cases, left_alone = stranded.split_plannable(bookings, rules.transfers, now)
    found, seats = planning.with_seats(
        itinerary_rules.bookable_flights(now, rules).filter(pk__in=wanted),
        Hold.objects.filter(state__in=Hold.OUT),
    )
    flights = {flight.pk: flight for flight in found}
    by_trip = {(case.booking.pk, trip_of(case)): case for case in cases}
    why_left = {(party.booking.pk, party.reason.value): party.reason for party in left_alone}
    why_booking_left = {party.booking.pk: party.reason for party in left_alone}
    dividing = {m.booking_id for m in planned if any(step.passenger_ids for step in m.steps)}
    booked, unwilling = stranded.passengers_of(dividing), stranded.declined_to_divide(dividing)
    may_divide = bool(dividing) and DIVIDE_PARTIES.get()

    standing, skipped = [], {}
    for move in planned:
        pk = move.booking_id
        if (case := by_trip.get((pk, move.trip))) is None:
            reason = why_left.get((pk, move.reason)) or why_booking_left.get(pk)
            skipped[move.key] = reason or Reason.TRIP_CHANGED
            continue
        if any(_times(flights.get(s.flight_id)) != (s.departs, s.arrives) for s in move.steps):
            skipped[move.key] = Reason.FLIGHT_CHANGED
            continue
        steps = [
            Step(flights[step.flight_id], step.cabin, tuple(step.passenger_ids), step.is_return)
            for step in move.steps
        ]
        valid = ValidMove(move.key, case, steps, move.reason, booked.get(pk, ()))
        if len(valid.outbounds) > 1 and (not may_divide or pk in unwilling):
            skipped[move.key] = Reason.DECLINED if may_divide else Reason.KEPT_TOGETHER
        elif reason := _why_not(valid, rules, now) or _take(seats, valid):
            skipped[move.key] = reason
        else:
            standing.append(valid)
    return standing, skipped


def offer(moves: Sequence[ValidMove], deadline: Deadline, *, actor: Actor) -> list[Offer]:
    """Create and show an offer for each rechecked move, and hold its seats."""
    feed.check_fresh()
    earlier = Offer.objects.filter(
        booking__in=[move.case.booking.pk for move in moves],
        kind=Offer.Kind.ITINERARY,
        state__in=Offer.OPEN,
    )
    made = [_shown(move, deadline, actor) for move in moves]
    rivals = [
        old
        for old in earlier
        if any(new.booking_id == old.booking_id and new.shares_passengers_with(old) for new in made)
    ]
    lifecycle.withdraw(rivals, because=lifecycle.SUPERSEDED, actor=actor)
    bulk.insert(made)
    pairs = list(zip(made, moves, strict=True))
    bulk.insert(
        bulk.new(_Replaced, offer_id=offer.pk, segment_id=segment.pk)
        for offer, move in pairs
        for segment in move.old
    )
    bulk.insert(
        bulk.new(
            Leg,
            offer_id=offer.pk,
            flight_id=step.flight.pk,
            cabin=step.cabin,
            departs=step.flight.estimated_departs,
            arrives=step.flight.estimated_arrives,
            seats=move.seats_on(step),
            passenger_ids=sorted(step.passenger_ids),
        )
        for offer, move in pairs
        for step in move.new
    )
    bulk.insert(
        bulk.new(
            Hold,
            offer_id=offer.pk,
            flight_id=step.flight.aircraft_id,
            cabin=step.cabin,
            seats=move.seats_on(step),
        )
        for offer, move in pairs
        for step in move.new
    )
    _show(made, actor)
    return made


def care_for(moves: Sequence[ValidMove]) -> dict[int, list[Debt]]:
    """Return, by booking id, today's meals and hotels that stay owed on the moves' flights."""
    leaving = {
        segment.pk: move.new[0].flight.estimated_departs
        for move in moves
        for segment in (move.case.journey.every_segment if move.steps else ())
    }
    owed = entitlements.care_if_leaving([move.case.booking for move in moves], leaving)
    return {pk: debts for pk, debts in owed.items() if debts}


def offer_care(owed: Mapping[int, list[Debt]], *, actor: Actor) -> list[Offer]:
    """Create and show a card for each meal and hotel, in place of any earlier one for the same.

    Each lasts until its day ends, so that nobody has to renew one in the night.
    """
    booked, in_each_language = stranded.passengers_of(owed), cache(translations)
    debts, made = [debt for theirs in owed.values() for debt in theirs], []
    for debt in debts:
        booking = debt.passengers[0].booking
        card = _new_card(
            actor,
            booking_id=booking.pk,
            kind=Offer.Kind.VOUCHER,
            ground=debt.head,
            amount_minor=debt.amount.minor,
            currency=debt.amount.currency,
            basis=debt.rule,
            basis_translations=in_each_language(debt.rule, supported(booking.language)),
            expires_at=debt.until,
        )
        lifecycle.name_passengers(card, debt.passengers, booked[booking.pk])
        made.append(card)
    bulk.insert(made)
    claims = [
        Claim(offer=card, flight_id=debt.flight.pk, head=debt.head, day=debt.day)
        for card, debt in zip(made, debts, strict=True)
    ]
    lifecycle.withdraw_earlier_care(claims, actor=actor)
    bulk.insert(claims)
    _show(made, actor)
    return made


def _show(made: list[Offer], actor: Actor) -> None:
    """Create the tokens of offers that were stored as shown, and log them."""
    AcceptanceToken.objects.bulk_create(
        AcceptanceToken(offer_id=offer.pk, expires_at=offer.expires_at) for offer in made
    )
    terms = ((offer, {"offer_kind": offer.kind, "amount": offer.amount_minor}) for offer in made)
    events.record_many("offer.made", terms, actor=actor)
    flights = (offer for offer in made if offer.kind == Offer.Kind.ITINERARY)
    events.record_many(
        "seats.held", ((offer, {"seats": offer.seats}) for offer in flights), actor=actor
    )
    events.record_many(
        "offer.shown",
        ((offer, {"expires_at": offer.expires_at.isoformat()}) for offer in made),
        actor=actor,
    )


def _why_not(move: ValidMove, rules: itinerary_rules.Rules, now: datetime) -> Reason | None:
    case = move.case
    if not move.steps:
        return Reason.OWN_FLIGHTS if case.has_a_way_there else None
    journey = replace(case.journey, following=None) if move.homeward else case.journey
    for flights in map(_flights, move.outbounds):
        if rules.why_not(journey, flights, now):
            return Reason.TRIP_CHANGED
        if flights[-1].estimated_arrives - case.due >= case.delay_if_left:
            return Reason.OWN_FLIGHTS
    if move.homeward and not _return_stands(move, rules, now):
        return Reason.TRIP_CHANGED
    if len(move.outbounds) > 1 and not _division_stands(move):
        return Reason.TRIP_CHANGED
    if tuple(step.flight.pk for step in move.new) in case.declined:
        return Reason.DECLINED
    return None


def _return_stands(move: ValidMove, rules: itinerary_rules.Rules, now: datetime) -> bool:
    """Whether their return is still in the way, and the planned one can still replace it."""
    journey, back = move.case.journey, move.case.back
    outbound, home = _flights(move.outbounds[0]), _flights(move.homeward)
    if back is None or not rules.why_not(journey, outbound, now):
        return False
    back = replace(back, previous=outbound[-1])
    if rules.why_not(back, home, now) or rules.why_not_return(journey, back, outbound[-1], home[0]):
        return False
    booked = cabin_of(move.old_return)
    new = move.homeward[what_changes(back, home)[1]]
    return new == [s for s in move.homeward if s.cabin] and all(s.cabin == booked for s in new)


def _division_stands(move: ValidMove) -> bool:
    """Whether the parts are still the journey's passengers, and may still travel apart."""
    case, parts = move.case, [move.passengers_on(steps[0]) for steps in move.outbounds]
    if {*parts[0], *parts[1]} != set(filter(case.is_for, move.party)):
        return False
    return all(map(divisions.can_go_alone, parts)) and not parties.who_is_left_alone(
        move.party, case.every_segment, parts, move.old
    )


def _take(seats: dict[Pool, int], move: ValidMove) -> Reason | None:
    wanted = {Pool(step.flight.aircraft_id, step.cabin): move.seats_on(step) for step in move.new}
    if len(wanted) < len(move.new):
        return Reason.FLIGHT_CHANGED  # Two of its flights turned out to be one aircraft.
    if any(seats.get(pool, 0) < count for pool, count in wanted.items()):
        return Reason.FILLED_UP
    for pool, count in wanted.items():
        seats[pool] -= count
    return None


def _flights(steps: Sequence[Step]) -> list[Flight]:
    return [step.flight for step in steps]


def _times(flight: Flight | None) -> tuple[float, float]:
    if flight is None:
        return 0, 0
    return flight.estimated_departs.timestamp(), flight.estimated_arrives.timestamp()


def _shown(move: ValidMove, deadline: Deadline, actor: Actor) -> Offer:
    back = move.case.back
    home = next((step.flight for step in move.homeward if step.cabin), None)
    return _new_card(
        actor,
        booking_id=move.case.booking.pk,
        kind=Offer.Kind.ITINERARY,
        ground=Offer.Ground.DISRUPTION,
        currency=move.case.booking.currency,
        party_size=move.case.size,
        lap_infants=move.case.infants,
        passenger_ids=list(move.case.passenger_ids),
        return_departs=home.estimated_departs if home else None,
        return_segments=len(move.old_return),
        return_is_broken=bool(home and back and back.is_broken),
        expires_at=move.expires_at(deadline),
    )


def _new_card(actor: Actor, **terms: object) -> Offer:
    """Return an unsaved offer that the actor makes and shows now."""
    staff_id = actor.staff.pk if actor.staff else None
    return bulk.new(
        Offer,
        state=Offer.State.SHOWN,
        made_by_kind=actor.kind,
        made_by_id=staff_id,
        shown_by_id=staff_id,
        shown_at=timezone.now(),
        **terms,
    )
