"""Making offers of new flights, and holding their seats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from django.db import transaction
from django.utils import timezone

from rebooking.bookings import feed, trips
from rebooking.core import policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.money import Money
from rebooking.models import Booking, Flight, Leg, Offer, Segment
from rebooking.models.bookings import cabin_of
from rebooking.models.offers import check_not_confirming
from rebooking.offers import holds, itinerary_rules, lifecycle, quotes, search
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES, MAX_FLIGHTS, is_flying, what_changes
from rebooking.offers.lifecycle import COUNT_IS_OLD, Ground, Kind

_BY_STAFF = "Arranged by our staff."


@transaction.atomic
@policy.read_once()
def offer_itineraries(
    booking: Booking, itineraries: Sequence[Sequence[int]], *, hold: bool = True, actor: Actor
) -> list[Offer]:
    """Make an offer for each list of flight ids, best first.

    Each list is a whole journey, so it includes any flight that the passenger keeps. If it arrives
    too late for the next journey, it may continue with new flights for that one.

    With `hold=False` the offers never hold seats. They can be accepted while seats remain.
    """
    booking = Booking.lock(booking.pk)
    check_not_confirming(booking)
    if not 1 <= len(itineraries) <= holds.MAX_ITINERARIES:
        raise Invalid(f"Offer between 1 and {holds.MAX_ITINERARIES} itineraries.")
    if not all(1 <= len(flight_ids) <= MAX_FLIGHTS for flight_ids in itineraries):
        raise Invalid(f"An itinerary has between 1 and {MAX_FLIGHTS} flights.")
    if len({tuple(flight_ids) for flight_ids in itineraries}) < len(itineraries):
        raise Invalid("The same itinerary is listed twice.")
    journeys = trips.journeys_of(booking)
    if not journeys:
        raise Refusal("This booking has no flight left that can be changed.")
    party = search.check_party(booking, actor)
    wanted = {flight_id for flight_ids in itineraries for flight_id in flight_ids}
    holds.lock_flights(wanted)
    known = {flight.pk: flight for flight in Flight.objects.filter(pk__in=wanted)}
    if len(known) < len(wanted):
        raise _no_seats()
    rules = itinerary_rules.Rules.current()
    holder = holds.Holder(booking.pk, list(known.values()))
    free = holder.available()
    made = [
        _build(booking, party, journeys, [known[pk] for pk in ids], free, rules, hold, actor)
        for ids in itineraries
    ]
    lifecycle.store_offers([(offer, offer.replaced) for offer in made], actor=actor)
    Leg.objects.bulk_create(leg for offer in made for leg in offer.every_leg)
    holder.try_to_hold(made, actor=actor)
    return made


def _build(
    booking: Booking,
    party: int,
    journeys: list[trips.Journey],
    flights: list[Flight],
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
    hold: bool,
    actor: Actor,
) -> Offer:
    """Check one itinerary, and return its unsaved offer, with `replaced` and `every_leg`."""
    journey, outbound, back = _journeys_made_by(flights, journeys, rules)
    quote = quotes.for_change(booking, journey, leaving=flights[0].estimated_departs)
    quote.check(actor)
    old_return: list[Segment] = []
    homeward: list[Leg] = []
    if back is None:
        old, legs = _legs_for(journey, flights, party, free, rules)
    else:
        old, legs = _legs_for(replace(journey, following=None), outbound, party, free, rules)
        if rules.fits(journey, old, [leg.flight for leg in legs]):
            raise Invalid("That outbound arrives in time, so the return need not move.")
        back = replace(back, previous=outbound[-1])
        old_return, homeward = _legs_for(back, flights[len(outbound) :], party, free, rules)
        if any(leg.cabin != cabin_of(old_return) for leg in homeward):
            raise _no_seats()
    nothing, basis = Money(0, booking.currency), quote.basis if quote.is_free else _BY_STAFF
    by_choice = quote.ground if quote.is_free else Ground.GOODWILL
    ground = Ground.DISRUPTION if journey.is_broken else by_choice
    offer = lifecycle.build_offer(
        booking,
        Kind.ITINERARY,
        ground,
        nothing,
        actor,
        party,
        basis=basis,
        waiver=quote.waiver,
        return_departs=homeward[0].departs if homeward else None,
        return_segments=len(old_return),
        may_hold=hold,
    )
    offer.replaced = Offer.in_trip_order([*old, *old_return])
    offer.every_leg = [*legs, *homeward]
    for leg in offer.every_leg:
        leg.offer = offer
    return offer


def _legs_for(
    journey: trips.Journey,
    flights: Sequence[Flight],
    party: int,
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
        if not (cabin := holds.best_cabin(free[flight.pk], cabin_of(old), party)):
            raise _no_seats()
        departs, arrives = flight.estimated_departs, flight.estimated_arrives
        legs.append(Leg(flight=flight, cabin=cabin, departs=departs, arrives=arrives))
    return old, legs


def _journeys_made_by(
    flights: list[Flight], journeys: list[trips.Journey], rules: itinerary_rules.Rules
) -> tuple[trips.Journey, Sequence[Flight], trips.Journey | None]:
    """Work out which journey the flights replace.

    Returns that journey, its flights, and the next journey if the remaining flights replace that.
    """
    starts = rules.transfers.around(flights[0].origin)
    ends = rules.transfers.around(flights[-1].destination)
    from_there = [journey for journey in journeys if journey.origin.code in starts]
    if whole := trips.first_to_change(j for j in from_there if j.destination.code in ends):
        return whole, flights, None
    for journey in from_there:
        back, outbound = (
            trips.movable_return(journey, journeys),
            rules.outbound_of(journey, flights),
        )
        if back and len(outbound) < len(flights):
            return journey, outbound, back
    raise Invalid("Those flights do not replace this journey.")


def _no_seats() -> Refusal:
    return Refusal("One of those flights is full, cancelled or about to leave.", code="no_seats")
