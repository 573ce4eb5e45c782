"""Creating, checking, withdrawing and expiring offers of any kind.

A new offer changes nothing on the booking, and the passenger cannot see it until it is shown.
"""

from collections.abc import Collection, Iterable, Sequence

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, parties, signals, trips
from rebooking.core import bulk, events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.languages import supported
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind
from rebooking.core.money import Money
from rebooking.core.phrases import phrase, translations
from rebooking.core.policy import UNSENT_HOLD_TIME
from rebooking.entitlements.results import NO_LONGER_OWED, TRIP_CHANGED
from rebooking.models import Booking, Offer, Passenger, Segment
from rebooking.models.groups import seats_for
from rebooking.models.offers import STILL_CONFIRMING, check_not_confirming
from rebooking.models.rights import CARE_HEADS, Claim
from rebooking.offers import holds, itinerary_rules, quotes

Kind, Ground, State = Offer.Kind, Offer.Ground, Offer.State
_Replaced = Offer.segments.through

BATCH_SIZE = 500
"""How many offers a periodic job ends in one transaction. Each needs its booking's lock."""
CHOSE_ANOTHER = phrase("You chose another option.")
SUPERSEDED = phrase("A newer offer replaced this one.")
COUNT_IS_OLD = phrase("We have no recent count of the seats on this flight.")
FILLED_UP = phrase("This flight has filled up.")
_BATCHES_PER_RUN = 4


def why_unavailable(offer: Offer) -> str:
    """Return why the offer's terms no longer stand, for the passenger, or an empty string."""
    problems = itinerary_rules.recheck_offers([offer.pk]) if offer.kind == Kind.ITINERARY else {}
    return _obstacle(offer, problems.get(offer.pk, ""))


def obstacles(offers: Sequence[Offer]) -> dict[Offer, str]:
    """As `why_unavailable`, for several offers in few queries.

    The caller has locked their flights, and then called `Offer.load_legs`.
    """
    itineraries = [offer for offer in offers if offer.kind == Kind.ITINERARY]
    ids = [offer.pk for offer in itineraries]
    legs = [leg for offer in itineraries for leg in offer.every_leg]
    problems = itinerary_rules.recheck_offers(ids, legs) if ids else {}
    return {offer: _obstacle(offer, problems.get(offer.pk, "")) for offer in offers}


def _obstacle(offer: Offer, with_its_flights: str) -> str:
    if offer.booking.is_confirming and offer.segments.exists():
        return STILL_CONFIRMING
    if offer.kind == Kind.ITINERARY:
        problem = with_its_flights
    elif (offer.kind, offer.ground) == (Kind.REFUND, Ground.DISRUPTION):
        problem = ""  # `entitlements` checks its flights, since some may have left.
    elif not set(offer.segments.all()) <= set(trips.segments_ahead(offer.booking)):
        problem = TRIP_CHANGED
    else:
        problem = ""
    return (
        problem
        or _why_not_for_these_passengers(offer)
        or entitlements.why_no_longer_owed(offer)
        or quotes.why_no_longer_allowed(offer)
    )


def _why_not_for_these_passengers(offer: Offer) -> str:
    """Check a change for part of a party against who is on the booking, and with whom, by now."""
    if not offer.changes_only_some:
        return ""
    parts = offer.parts
    has_seats = all(leg.seats == seats_for(leg.passengers) for leg in offer.every_leg)
    if not has_seats or sum(map(len, parts)) != offer.party_size:
        return TRIP_CHANGED
    return parties.why_not_apart(offer.booking, parts, offer.replaced)


def has_stale_seat_count(offer: Offer) -> bool:
    """Whether accepting would take seats on an outdated count. Held seats came from a good one."""
    if offer.kind != Kind.ITINERARY or offer.is_held:
        return False
    rules = itinerary_rules.Rules.current()
    flights = (leg.flight for leg in offer.every_leg)
    return feed.is_stale() or bool(
        rules.counted_since and not all(map(rules.trusts_count, flights))
    )


def withdraw(offers: Iterable[Offer], *, because: str, actor: Actor) -> None:
    """Withdraw those of the offers that are still open. The caller holds their bookings' locks."""
    for ids in bulk.batches((offer.pk for offer in offers), BATCH_SIZE):
        still_open = Offer.objects.filter(pk__in=ids, state__in=Offer.OPEN)
        _end(list(still_open), State.WITHDRAWN, because, actor)


def withdraw_and_notify(offers: Iterable[Offer], *, because: str, actor: Actor) -> None:
    """Like `withdraw`, but also tell passengers who were shown flights that those have gone."""
    for ids in bulk.batches((offer.pk for offer in offers), BATCH_SIZE):
        _withdraw_for(dict.fromkeys(ids, because), actor)


def withdraw_unfounded(rights: dict[int, entitlements.Rights]) -> None:
    """Withdraw open offers that the bookings' rights no longer support.

    The caller holds the locks.
    """
    theirs = Offer.objects.filter(booking__in=rights, state__in=Offer.OPEN).select_related("claim")
    still_open = list(theirs)
    problems = itinerary_rules.recheck_offers(
        [offer.pk for offer in still_open if offer.kind == Kind.ITINERARY]
    )
    for offer in still_open:
        owed, claim = rights[offer.booking_id], getattr(offer, "claim", None)
        is_refund = (offer.kind, offer.ground) == (Kind.REFUND, Ground.DISRUPTION)
        has_a_refund = owed.refund and any(map(offer.is_for, owed.refund.passengers))
        if (is_refund and not has_a_refund) or (claim and not owed.debt_behind(claim)):
            problems[offer.pk] = NO_LONGER_OWED
    _withdraw_for(problems)


def withdraw_care_no_longer_owed(booking_id: int) -> None:
    """Withdraw a booking's cards for meals and hotels that its changed trip has no need of."""
    if _shown_care([booking_id]).exists():
        withdraw_unfounded_care(entitlements.of_bookings(Booking.objects.filter(pk=booking_id)))


def withdraw_unfounded_care(rights: dict[int, entitlements.Rights]) -> None:
    """Like `withdraw_unfounded`, for meals and hotels alone."""
    cards = _shown_care(rights)
    ended = [
        claim.offer for claim in cards if not rights[claim.offer.booking_id].debt_behind(claim)
    ]
    _end(ended, State.WITHDRAWN, NO_LONGER_OWED, DESK)


def withdraw_earlier_care(new: Collection[Claim], *, actor: Actor) -> None:
    """Withdraw the cards that were shown for the same meals and hotels as these new claims."""
    by_debt = {(claim.offer.booking_id, claim.head, claim.day): claim.offer for claim in new}
    earlier = [
        old.offer
        for old in _shown_care({booking_id for booking_id, *_ in by_debt})
        if (offer := by_debt.get((old.offer.booking_id, old.head, old.day)))
        and old.offer != offer
        and offer.shares_passengers_with(old.offer)
    ]
    _end(earlier, State.WITHDRAWN, SUPERSEDED, actor)


def _shown_care(booking_ids: Iterable[int]) -> QuerySet[Claim]:
    claims = Claim.objects.filter(head__in=CARE_HEADS, offer__state__in=Offer.OPEN)
    theirs = claims.filter(offer__booking__in=list(booking_ids), offer__shown_at__isnull=False)
    return theirs.select_related("offer")


def withdraw_misfits(booking: Booking, *, actor: Actor) -> None:
    """Withdraw open itineraries that no longer fit the trip, now that part of it is rebooked."""
    theirs = list(booking.offers.filter(state__in=Offer.OPEN, kind=Kind.ITINERARY))
    problems = itinerary_rules.recheck_offers([offer.pk for offer in theirs]) if theirs else {}
    for offer in theirs:
        if offer.pk in problems:
            _end([offer], State.WITHDRAWN, problems[offer.pk], actor)


def excluded_by(accepted: Offer) -> list[Offer]:
    """Return the open offers that cannot also be accepted.

    Those are offers for any of the same segments and, if `accepted` is an itinerary, all other
    itineraries for the same journey and any of its passengers.
    """
    still_open = accepted.booking.offers.filter(state__in=Offer.OPEN).exclude(pk=accepted.pk)
    clashes = Q(segments__in=accepted.segments.all())
    if accepted.kind == Kind.ITINERARY:
        clashes |= Q(kind=Kind.ITINERARY)
    found = still_open.filter(clashes).only("booking", "kind", "passenger_ids").distinct()
    others = list(filter(accepted.shares_passengers_with, found))
    if accepted.kind != Kind.ITINERARY or not others:
        return others
    Offer.load_replaced(accepted.booking, others)
    return holds.for_same_journey(accepted.booking, others, accepted.replaced)


def expire_due() -> None:
    """Expire offers that are past their deadline, releasing their seats. A periodic job."""
    due = _overdue().order_by().values_list("pk", "booking")[: BATCH_SIZE * _BATCHES_PER_RUN]
    jobs.in_batches(list(due), _expire, size=BATCH_SIZE)


def withdraw_where_flights_changed() -> None:
    """Withdraw itineraries that a flight change has broken. A periodic job."""
    jobs.in_batches(
        itinerary_rules.offers_to_recheck(most=BATCH_SIZE * _BATCHES_PER_RUN),
        _recheck,
        size=BATCH_SIZE,
    )


def withdraw_where_seats_were_cut() -> None:
    """Withdraw itineraries whose held seats the airline has cut. A periodic job.

    Otherwise the offer would say that seats are held when accepting it could only fail.
    """
    jobs.in_batches(
        list(holds.without_room()[: BATCH_SIZE * _BATCHES_PER_RUN]),
        _end_without_room,
        size=BATCH_SIZE,
    )


def create_offer(
    booking: Booking,
    kind: Offer.Kind,
    ground: Offer.Ground,
    amount: Money,
    segments: list[Segment],
    note: str,
    actor: Actor,
    basis: str = "",
    passengers: Collection[Passenger] = (),
) -> Offer:
    """Store an unsent offer for these passengers, or else for all.

    Anyone who is on none of its segments is left out. The caller has checked its terms, and holds
    the booking's lock.
    """
    party, groups = booking.party(), {segment.group for segment in segments}
    passengers = [one for one in passengers or party if not groups or one.group in groups]
    offer = build_offer(booking, kind, ground, amount, actor, note=note, basis=basis)
    name_passengers(offer, passengers, party)
    if segments:
        check_not_confirming(booking)
    if segments and offer.passenger_ids:
        parties.check_apart(booking, [passengers], segments)
    store_offers([(offer, segments)], actor=actor)
    return offer


def build_offer(
    booking: Booking,
    kind: Offer.Kind,
    ground: Offer.Ground,
    amount: Money,
    actor: Actor,
    basis: str = "",
    **fields: object,
) -> Offer:
    """Return an unsaved offer, for `name_passengers` and then `store_offers`."""
    return Offer(
        booking=booking,
        kind=kind,
        ground=ground,
        release=actor.name if actor.kind == ActorKind.ASSISTANT else "",
        amount_minor=amount.minor,
        currency=amount.currency,
        made_by_kind=actor.kind,
        made_by=actor.staff,
        basis=basis,
        basis_translations=translations(basis, supported(booking.language)) if basis else {},
        expires_at=timezone.now() + feed.offer_lifetime(UNSENT_HOLD_TIME),
        **fields,
    )


def name_passengers(
    offer: Offer, passengers: Collection[Passenger], party: Collection[Passenger]
) -> None:
    """Make an unsaved offer one for these passengers, out of the whole `party`."""
    ids = sorted({passenger.pk for passenger in passengers})
    offer.party_size, offer.lap_infants = len(ids), len(ids) - seats_for(set(passengers))
    offer.passenger_ids = ids if len(ids) < len(party) else []


def store_offers(built: Sequence[tuple[Offer, Iterable[Segment]]], *, actor: Actor) -> None:
    """Save new offers, each with the segments that it replaces."""
    offers = Offer.objects.bulk_create(offer for offer, _ in built)
    _Replaced.objects.bulk_create(
        _Replaced(offer_id=offer.pk, segment_id=segment.pk)
        for offer, segments in built
        for segment in dict.fromkeys(segments)
    )
    made = ((offer, {"offer_kind": offer.kind, "amount": offer.amount_minor}) for offer in offers)
    events.record_many("offer.made", made, actor=actor)


def _overdue() -> QuerySet[Offer]:
    return Offer.objects.filter(state__in=Offer.LIVE, expires_at__lte=timezone.now())


@transaction.atomic
def _expire(batch: list[tuple[int, int]]) -> None:
    bookings = dict(batch)
    lock(Space.BOOKING, *bookings.values())
    _end(list(_overdue().filter(pk__in=bookings)), State.EXPIRED, "", DESK)


@transaction.atomic
def _recheck(batch: list[itinerary_rules.OfferToRecheck]) -> None:
    lock(Space.BOOKING, *(suspect.booking_id for suspect in batch))
    _withdraw_for(itinerary_rules.recheck_offers([suspect.offer_id for suspect in batch]))
    itinerary_rules.mark_rechecked(batch)


def _withdraw_for(problems: dict[int, str], actor: Actor = DESK) -> None:
    """Withdraw offers, given the reason for each by id, and notify their passengers."""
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
        # `review` tells the passengers.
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
