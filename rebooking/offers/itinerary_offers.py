"""Making offers of new flights, and holding their seats."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from rebooking.bookings import feed, parties, trips
from rebooking.core import policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.models import Booking, Flight, Leg, Offer, Passenger, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.groups import seats_for
from rebooking.models.offers import check_not_confirming
from rebooking.offers import holds, itinerary_rules, lifecycle, quotes, search
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES, MAX_FLIGHTS, is_flying, what_changes
from rebooking.offers.lifecycle import COUNT_IS_OLD, Ground, Kind

MAX_PARTS = 2

_NEVER_STORED = -1
"""The id of a preview. Working out its effect on compensation needs one that no offer has."""
_BY_STAFF = phrase("Arranged by our staff.")
_PART = re.compile(r"(?P<flights>[0-9-]+)(p(?P<whose>[0-9.]{1,2000}))?")


class Part(NamedTuple):
    """Some of a party, and the ids of the flights that they would take."""

    passengers: Collection[Passenger]
    flight_ids: Sequence[int]


def offer_options(
    booking: Booking, keys: Sequence[str], *, hold: bool = True, actor: Actor
) -> list[Offer]:
    """Make an offer for each `Option.key`, best first, whatever kind of option it is."""
    return offer_choices(booking, [parts_of(booking, key) for key in keys], hold=hold, actor=actor)


def preview(booking: Booking, option: search.Option, *, actor: Actor) -> Offer:
    """Return the offer that `offer_options` would make, to draw its card. Never save it.

    It takes no lock and writes nothing.
    """
    known = {flight.pk: flight for flight in option.flights}
    free = holds.free_seats(option.flights, for_booking=booking.pk)
    rules = itinerary_rules.Rules.current()
    offer = _build(booking, parts_of(booking, option.key), known, free, rules, actor)
    offer.pk, offer.may_hold = _NEVER_STORED, False
    for leg in offer.every_leg:
        leg.offer = offer
    return offer


def parts_of(booking: Booking, key: str) -> list[Part]:
    """Parse an `Option.key`. Raises `Invalid` if it is malformed, or names someone else."""
    parts = []
    for text in key.split("_", MAX_PARTS - 1):
        if not (match := _PART.fullmatch(text)):
            raise Invalid("That is not one of the choices.")
        ids = match["whose"].split(".") if match["whose"] else []
        passengers = [one for one in booking.party() if str(one.pk) in ids] if ids else []
        if len(passengers) < len(ids):
            raise Invalid("That choice is not for the passengers who are on this booking now.")
        parts.append(Part(passengers, search.flight_ids(match["flights"])))
    return parts


def offer_itineraries(
    booking: Booking,
    itineraries: Sequence[Sequence[int]],
    *,
    passengers: Collection[Passenger] = (),
    hold: bool = True,
    actor: Actor,
) -> list[Offer]:
    """Make an offer for each list of flight ids, best first, for everyone on the journey.

    Each list is a whole journey, so it includes any flight that the passenger keeps. If the journey
    is broken, it may continue with new flights for the next one.

    Name `passengers` to move only them. With `hold=False` the offers never hold seats. They can be
    accepted while seats remain.
    """
    choices = [[Part(passengers, flight_ids)] for flight_ids in itineraries]
    return offer_choices(booking, choices, hold=hold, actor=actor)


@transaction.atomic
@policy.read_once()
def offer_choices(
    booking: Booking, choices: Sequence[Sequence[Part]], *, hold: bool = True, actor: Actor
) -> list[Offer]:
    """Like `offer_itineraries`, but a choice with two parts divides its passengers between them.

    That is one offer, so that either all of them get their flights or none does.
    """
    locked = Booking.lock(booking.pk)
    check_not_confirming(locked)
    _check_shape(choices)
    wanted = {pk for choice in choices for part in choice for pk in part.flight_ids}
    holds.lock_flights(wanted)
    booking = locked.snapshot()
    known = Flight.objects.in_bulk(wanted)
    if len(known) < len(wanted):
        raise _no_seats()
    _check_distinct(choices, known)
    rules = itinerary_rules.Rules.current()
    holder = holds.Holder(booking.pk, list(known.values()))
    free = holder.available()
    made = [_build(booking, choice, known, free, rules, actor) for choice in choices]
    for offer in made:
        offer.booking, offer.may_hold = locked, hold
    lifecycle.store_offers([(offer, offer.replaced) for offer in made], actor=actor)
    Leg.objects.bulk_create(leg for offer in made for leg in offer.every_leg)
    holder.try_to_hold(made, actor=actor)
    return made


def _check_shape(choices: Sequence[Sequence[Part]]) -> None:
    if not 1 <= len(choices) <= holds.MAX_ITINERARIES:
        raise Invalid(f"Offer between 1 and {holds.MAX_ITINERARIES} itineraries.")
    if not all(1 <= len(choice) <= MAX_PARTS for choice in choices):
        raise Invalid(f"An offer can divide a party over at most {MAX_PARTS} itineraries.")
    if not all(1 <= len(part.flight_ids) <= MAX_FLIGHTS for choice in choices for part in choice):
        raise Invalid(f"An itinerary has between 1 and {MAX_FLIGHTS} flights.")


def _check_distinct(choices: Sequence[Sequence[Part]], known: Mapping[int, Flight]) -> None:
    distinct = {
        frozenset(
            (frozenset(part.passengers), tuple(known[pk].aircraft_id for pk in part.flight_ids))
            for part in choice
        )
        for choice in choices
    }
    if len(distinct) < len(choices):
        raise Invalid("The same itinerary is listed twice.")


def _build(
    booking: Booking,
    choice: Sequence[Part],
    known: Mapping[int, Flight],
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
    actor: Actor,
) -> Offer:
    """Check one choice, and return its unsaved offer, with `replaced` and `every_leg`."""
    ways = [[known[pk] for pk in part.flight_ids] for part in choice]
    named = [passenger.pk for part in choice for passenger in part.passengers]
    journey, outbound, back = _journeys_made_by(ways[0], booking, set(named), rules)
    if named and sorted(named) != [passenger.pk for passenger in journey.passengers]:
        raise Invalid("Name each passenger once, and only those who are on that journey.")
    search.check_party(journey.passengers, actor)
    quote = quotes.for_change(
        booking, journey, leaving=max(flights[0].estimated_departs for flights in ways)
    )
    quote.check(actor)
    old_return: list[Segment] = []
    homeward: list[Leg] = []
    if len(choice) > 1:
        old, legs = _divided_legs(journey, choice, ways, free, rules)
    elif back is None:
        old, legs = _legs_for(journey, outbound, journey.seats, free, rules)
    else:
        seats, alone = journey.seats, replace(journey, following=None)
        old, legs = _legs_for(alone, outbound, seats, free, rules)
        back, home = replace(back, previous=outbound[-1]), ways[0][len(outbound) :]
        old_return, homeward = _legs_for(back, home, seats, free, rules)
        if problem := rules.why_not_return(journey, back, outbound[-1], home[0]):
            raise Invalid(problem)
        if not back.is_broken and any(leg.cabin != cabin_of(old_return) for leg in homeward):
            raise _no_seats()
    replaced = [*journey.for_every_group(old), *(back.for_every_group(old_return) if back else ())]
    parts = [part.passengers or journey.passengers for part in choice]
    parties.check_apart(booking, parts, replaced)
    by_choice = quote.ground if quote.is_free else Ground.GOODWILL
    offer = lifecycle.build_offer(
        booking,
        Kind.ITINERARY,
        Ground.DISRUPTION if journey.is_broken else by_choice,
        Money(0, booking.currency),
        actor,
        basis=quote.basis if quote.is_free else _BY_STAFF,
        waiver=quote.waiver,
        return_departs=homeward[0].departs if homeward else None,
        return_segments=len(old_return),
        return_is_broken=bool(back and back.is_broken),
    )
    lifecycle.name_passengers(offer, journey.passengers, booking.party())
    offer.replaced = Offer.in_trip_order(replaced)
    offer.every_leg = sorted([*legs, *homeward], key=attrgetter("departs"))
    for leg in offer.every_leg:
        leg.offer = offer
    return offer


def _divided_legs(
    journey: trips.Journey,
    choice: Sequence[Part],
    ways: list[list[Flight]],
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
) -> tuple[list[Segment], list[Leg]]:
    """Like `_legs_for`, with other flights for each part."""
    given_up, legs = set(), []
    for part, flights in zip(choice, ways, strict=True):
        if not part.passengers:
            raise Invalid("Say who takes each itinerary.")
        old, theirs = _legs_for(journey, flights, seats_for(part.passengers), free, rules)
        for leg in theirs:
            leg.passenger_ids = sorted(passenger.pk for passenger in part.passengers)
        given_up.add(tuple(old))
        legs += theirs
    if len(given_up) > 1 or len({leg.flight.aircraft_id for leg in legs}) < len(legs):
        raise Invalid("The itineraries must replace the same flights, and share no new one.")
    return old, legs


def _legs_for(
    journey: trips.Journey,
    flights: Sequence[Flight],
    seats: int,
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
) -> tuple[list[Segment], list[Leg]]:
    """Check that the flights can replace the journey. Returns the old segments and unsaved legs."""
    old, changed = what_changes(journey, flights)
    new, now = flights[changed], timezone.now()
    if not all(is_flying(leg) and leg.estimated_departs > now + CHECK_IN_CLOSES for leg in new):
        raise _no_seats()
    if not all(map(rules.trusts_count, new)):
        feed.check_fresh()
        raise Refusal(COUNT_IS_OLD, code="no_seats")
    if problem := rules.why_not(journey, flights, now):
        raise Invalid(problem)
    legs = []
    for flight in new:
        if not (cabin := holds.best_cabin(free[flight.pk], cabin_of(old), seats)):
            raise _no_seats()
        departs, arrives = flight.estimated_departs, flight.estimated_arrives
        legs.append(Leg(flight=flight, cabin=cabin, departs=departs, arrives=arrives, seats=seats))
    return old, legs


def _journeys_made_by(
    flights: list[Flight], booking: Booking, named: set[int], rules: itinerary_rules.Rules
) -> tuple[trips.Journey, Sequence[Flight], trips.Journey | None]:
    """Work out which journey the flights replace, for the passengers with the `named` ids or any.

    Returns that journey, its flights, and the next journey if the remaining flights replace that.
    """
    journeys = trips.journeys_of(booking, [one for one in booking.party() if one.pk in named])
    if not journeys:
        raise Refusal(phrase("This booking has no flight left that can be changed."))
    starts = rules.transfers.around(flights[0].origin)
    ends = rules.transfers.around(flights[-1].destination)
    from_there = [journey for journey in journeys if journey.origin.code in starts]
    if whole := trips.first_to_change(j for j in from_there if j.destination.code in ends):
        return whole, flights, None
    for journey in from_there:
        back = trips.movable_return(journey, trips.journeys_of(booking, journey.passengers))
        outbound = rules.outbound_of(journey, flights)
        if back and len(outbound) < len(flights):
            return journey, outbound, back
    raise Invalid("Those flights do not replace this journey.")


def _no_seats() -> Refusal:
    return Refusal(
        phrase("One of those flights is full, cancelled or about to leave."), code="no_seats"
    )
