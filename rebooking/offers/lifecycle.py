"""Making and ending offers. An offer changes nothing and shows nothing until it is sent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, signals, trips
from rebooking.core import bulk, events, jobs, policy
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind
from rebooking.core.money import Money
from rebooking.core.policy import UNSENT_HOLD_TIME
from rebooking.entitlements.wording import NO_LONGER_OWED, TRIP_CHANGED
from rebooking.models import Booking, Flight, Leg, Offer, Segment, waiting
from rebooking.models.fares import Waiver
from rebooking.models.marks import cabin_of
from rebooking.offers import finding, holds, itinerary_rules, quotes, rechecks
from rebooking.offers.itinerary_rules import CHECK_IN_CLOSES, MOST_FLIGHTS, is_flying, what_changes

Kind, Ground, State = Offer.Kind, Offer.Ground, Offer.State

AT_ONCE = 500
"""How many offers a sweep ends in one transaction. It takes a lock for each of their bookings."""
CHOSE_ANOTHER = "You chose another option."
SUPERSEDED = "A newer offer replaced this one."
COUNT_IS_OLD = "We have no recent count of the seats on this flight."
FILLED_UP = "This flight has filled up."
_ROUNDS = 4
_BY_STAFF = "Arranged by our staff."


@transaction.atomic
@policy.read_once()
def offer_itineraries(
    booking: Booking, itineraries: Sequence[Sequence[int]], *, actor: Actor
) -> list[Offer]:
    """Offer each list of flights, best first, in place of the journey that it would make.

    A list is the whole journey, so it names any flight that the passenger would keep. If it
    arrives too late for the next journey, it may go on with flights for that one.
    """
    booking = Booking.lock(booking.pk)
    waiting.check_free(booking)
    if not 1 <= len(itineraries) <= holds.MOST_ITINERARIES:
        raise Invalid(f"Offer between 1 and {holds.MOST_ITINERARIES} itineraries.")
    if not all(1 <= len(flight_ids) <= MOST_FLIGHTS for flight_ids in itineraries):
        raise Invalid(f"An itinerary has between 1 and {MOST_FLIGHTS} flights.")
    if len({tuple(flight_ids) for flight_ids in itineraries}) < len(itineraries):
        raise Invalid("The same itinerary is listed twice.")
    journeys = trips.journeys_of(booking)
    if not journeys:
        raise Refusal("This booking has no flight left that can be changed.")
    party = finding.check_party(booking, actor)
    wanted = {flight_id for flight_ids in itineraries for flight_id in flight_ids}
    holds.lock_flights(wanted)
    known = {flight.pk: flight for flight in Flight.objects.filter(pk__in=wanted)}
    if len(known) < len(wanted):
        raise _no_seats()
    rules = itinerary_rules.Rules.current()
    free = holds.free_seats(known.values(), for_booking=booking.pk)
    holder, made = holds.Holder(booking.pk, known.values()), []
    for flight_ids in itineraries:
        flights = [known[pk] for pk in flight_ids]
        offer, legs = _offer_itinerary(booking, party, journeys, flights, free, rules, actor)
        holder.try_to_hold(offer, legs, actor=actor)
        made.append(offer)
    return made


def obstacle(offer: Offer) -> str:
    """Why the offer's terms no longer stand, in words for the passenger; or nothing if they do."""
    return obstacles([offer])[offer]


def obstacles(offers: Sequence[Offer]) -> dict[Offer, str]:
    """As `obstacle`, for several offers in few queries."""
    itineraries = [offer.pk for offer in offers if offer.kind == Kind.ITINERARY]
    problems = rechecks.problems(itineraries) if itineraries else {}
    return {offer: _obstacle(offer, problems.get(offer.pk, "")) for offer in offers}


def _obstacle(offer: Offer, with_its_flights: str) -> str:
    if offer.booking.is_confirming and offer.segments.exists():
        return waiting.ONE_AT_A_TIME
    if offer.kind == Kind.ITINERARY:
        problem = with_its_flights
    elif (offer.kind, offer.ground) == (Kind.REFUND, Ground.DISRUPTION):
        problem = ""  # `entitlements` says which flights it is for, and some may have left.
    elif not set(offer.segments.all()) <= set(trips.segments_ahead(offer.booking)):
        problem = TRIP_CHANGED
    else:
        problem = ""
    return problem or entitlements.obstacle(offer) or quotes.obstacle(offer)


def rests_on_old_count(offer: Offer) -> bool:
    """Whether it would take seats from an old count. Those it holds came from a good one."""
    if offer.kind != Kind.ITINERARY or offer.is_held:
        return False
    rules = itinerary_rules.Rules.current()
    flights = (leg.flight for leg in offer.legs.all())
    return feed.is_stale() or bool(
        rules.counted_since and not all(map(rules.trusts_count, flights))
    )


def withdraw(offers: Iterable[Offer], *, because: str, actor: Actor) -> None:
    """End those of the offers that are still open. The caller holds their bookings' locks."""
    for ids in bulk.batches((offer.pk for offer in offers), AT_ONCE):
        still_open = Offer.objects.filter(pk__in=ids, state__in=Offer.OPEN)
        _end(list(still_open), State.WITHDRAWN, because, actor)


def withdraw_and_tell(offers: Iterable[Offer], *, because: str, actor: Actor) -> None:
    """As `withdraw`, for a cause that the passenger would not otherwise hear of."""
    for ids in bulk.batches((offer.pk for offer in offers), AT_ONCE):
        _withdraw_for(dict.fromkeys(ids, because), actor)


def withdraw_unfounded(rights: dict[int, entitlements.Rights]) -> None:
    """End the open offers that a disruption no longer supports. The caller holds their locks."""
    theirs = Offer.objects.filter(booking__in=rights, state__in=Offer.OPEN).select_related("claim")
    still_open = list(theirs)
    problems = rechecks.problems([offer.pk for offer in still_open if offer.kind == Kind.ITINERARY])
    for offer in still_open:
        owed, claim = rights[offer.booking_id], getattr(offer, "claim", None)
        is_refund = (offer.kind, offer.ground) == (Kind.REFUND, Ground.DISRUPTION)
        if (is_refund and not owed.refund) or (claim and not owed.debt_behind(claim)):
            problems[offer.pk] = NO_LONGER_OWED
    _withdraw_for(problems)


def excluded_by(accepted: Offer) -> QuerySet[Offer]:
    """Open offers for any of the same flights and, after new flights, every other itinerary."""
    clashes = Q(segments__in=accepted.segments.all())
    if accepted.kind == Kind.ITINERARY:
        # Two that keep different flights of one journey replace no segment in common.
        clashes |= Q(kind=Kind.ITINERARY)
    return accepted.booking.offers.filter(clashes, state__in=Offer.OPEN).distinct()


def expire_due() -> None:
    due = _overdue().order_by().values_list("pk", "booking")[: AT_ONCE * _ROUNDS]
    jobs.in_batches(list(due), _expire, size=AT_ONCE)


def withdraw_where_flights_changed() -> None:
    jobs.in_batches(rechecks.suspects(most=AT_ONCE * _ROUNDS), _recheck, size=AT_ONCE)


def withdraw_where_seats_were_cut() -> None:
    """A card must not say that seats are held when it could only be refused."""
    jobs.in_batches(
        list(holds.without_room()[: AT_ONCE * _ROUNDS]), _end_without_room, size=AT_ONCE
    )


def create(
    booking: Booking,
    kind: Offer.Kind,
    ground: Offer.Ground,
    amount: Money,
    segments: list[Segment],
    note: str,
    actor: Actor,
    basis: str = "",
    waiver: Waiver | None = None,
    return_departs: datetime | None = None,
    return_segments: int = 0,
    party_size: int = 0,
) -> Offer:
    """For callers that have checked the terms, and hold the booking's lock."""
    if segments:
        waiting.check_free(booking)
    offer = Offer.objects.create(
        booking=booking,
        kind=kind,
        ground=ground,
        note=note,
        basis=basis,
        waiver=waiver,
        return_departs=return_departs,
        return_segments=return_segments,
        release=actor.name if actor.kind == ActorKind.ASSISTANT else "",
        amount_minor=amount.minor,
        currency=amount.currency,
        party_size=party_size or len(booking.party()),
        made_by_kind=actor.kind,
        made_by=actor.staff,
        expires_at=timezone.now() + feed.time_for_an_offer(UNSENT_HOLD_TIME),
    )
    offer.segments.add(*segments)
    events.record("offer.made", offer, actor=actor, offer_kind=kind, amount=amount.minor)
    return offer


def _overdue() -> QuerySet[Offer]:
    return Offer.objects.filter(state__in=Offer.LIVE, expires_at__lte=timezone.now())


@transaction.atomic
def _expire(batch: list[tuple[int, int]]) -> None:
    bookings = dict(batch)
    lock(Space.BOOKING, *bookings.values())
    _end(list(_overdue().filter(pk__in=bookings)), State.EXPIRED, "", DESK)


@transaction.atomic
def _recheck(batch: list[rechecks.Suspect]) -> None:
    lock(Space.BOOKING, *(suspect.booking_id for suspect in batch))
    _withdraw_for(rechecks.problems([suspect.offer_id for suspect in batch]))
    rechecks.note_checked(batch)


def _withdraw_for(problems: dict[int, str], actor: Actor = DESK) -> None:
    still_open = list(Offer.objects.filter(pk__in=problems, state__in=Offer.OPEN))
    for problem in set(problems.values()):
        ended = [offer for offer in still_open if problems[offer.pk] == problem]
        _end(ended, State.WITHDRAWN, problem, actor)
    were_on_offer = {
        offer: problems[offer.pk]
        for offer in still_open
        if (offer.kind, offer.present_state) == (Kind.ITINERARY, State.SHOWN)
    }
    if were_on_offer:
        signals.offers_ended.send(Offer, reasons=were_on_offer)


@transaction.atomic
def _end_without_room(batch: list[tuple[int, int]]) -> None:
    bookings = dict(batch)
    lock(Space.BOOKING, *bookings.values())
    still_without = holds.without_room().filter(offer__in=bookings)
    _withdraw_for({offer_id: FILLED_UP for offer_id, _ in still_without})


def _end(offers: list[Offer], state: Offer.State, because: str, actor: Actor) -> None:
    if offers:
        ended = Offer.objects.filter(pk__in=[offer.pk for offer in offers])
        ended.update(state=state, withdrawn_because=because)
        events.record_many(f"offer.{state}", ((offer, {}) for offer in offers), actor=actor)
        holds.release(offers, actor=actor)


def _offer_itinerary(
    booking: Booking,
    party: int,
    journeys: list[trips.Journey],
    flights: list[Flight],
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
    actor: Actor,
) -> tuple[Offer, list[Leg]]:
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
    offer = create(
        booking,
        Kind.ITINERARY,
        ground,
        nothing,
        [*old, *old_return],
        "",
        actor,
        basis,
        waiver=quote.waiver,
        return_departs=homeward[0].departs if homeward else None,
        return_segments=len(old_return),
        party_size=party,
    )
    legs += homeward
    for leg in legs:
        leg.offer = offer
        leg.save()
    return offer, legs


def _legs_for(
    journey: trips.Journey,
    flights: Sequence[Flight],
    party: int,
    free: Mapping[int, Mapping[str, int]],
    rules: itinerary_rules.Rules,
) -> tuple[list[Segment], list[Leg]]:
    """The segments that these flights would replace, and the unsaved legs in their place."""
    old, changed = what_changes(journey, flights)
    new, now = flights[changed], timezone.now()
    if not all(is_flying(each) and each.estimated_departs > now + CHECK_IN_CLOSES for each in new):
        raise _no_seats()
    if not all(map(rules.trusts_count, new)):
        feed.check()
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
    """The journey, the flights that make it, and the next journey if the rest make that."""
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
