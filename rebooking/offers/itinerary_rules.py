"""The rules for which flights may replace a journey, and rechecking offers against them.

Search, offers and the recovery planner all use `Rules`, which works in memory. When flights change,
`recheck_offers` applies the same rules to offers that have been made.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise, starmap
from typing import NamedTuple, Protocol, Self

from django.db.models import Case, Count, Exists, F, Max, OuterRef, Q, QuerySet, Subquery, When
from django.utils import timezone

from rebooking.bookings import diversions, feed, trips
from rebooking.bookings.trips import Journey
from rebooking.core.airports import airport
from rebooking.core.phrases import phrase
from rebooking.core.policy_kinds import stored_together
from rebooking.core.policy_travel import (
    ANY_CARRIER,
    OWN_CARRIERS,
    PARTNER_CARRIERS,
    TRANSFER_SETTINGS,
    Transfers,
)
from rebooking.entitlements.results import TRIP_CHANGED
from rebooking.models import Flight, Leg, Offer, Segment

CHECK_IN_CLOSES = timedelta(minutes=45)
MAX_FLIGHTS = 4
MAX_LONGER_STAY = timedelta(days=14)
"""How much longer a stay may become when an undisrupted return moves free with its outbound."""


FLIGHT_CHANGED = phrase("This flight has changed since it was offered.")
NO_LONGER_CONNECTS = phrase("This no longer connects with the rest of your trip.")
NO_LONGER_DISRUPTED = phrase("Your own flight is running, so this is no longer needed.")
_DIVERTED_SOMEWHERE = phrase(
    "The airline has not yet told us where this flight was diverted to, so we cannot look for "
    "flights from there."
)
_DIVERTED_NEARBY = phrase(
    "This flight was diverted to {near}, so the rest of the way to {end} is by ground."
)
_STAY_TOO_LONG = phrase(
    "The return moves free only if the stay becomes at most {days} days longer."
)

_Replaced = Offer.segments.through
_last_harmless_changes: dict[str, object] = {}
"""The count and latest time of flight changes when this process last found nothing to recheck.

It only saves work: losing it costs one more search.
"""


class FlightLike(Protocol):
    """A `Flight`, or a lighter row with the same fields."""

    @property
    def pk(self) -> int: ...
    @property
    def aircraft_id(self) -> int: ...
    @property
    def shared_codes(self) -> str: ...
    @property
    def carrier(self) -> str: ...
    @property
    def number(self) -> int: ...
    @property
    def origin(self) -> str: ...
    @property
    def destination(self) -> str: ...
    @property
    def estimated_departs(self) -> datetime: ...
    @property
    def estimated_arrives(self) -> datetime: ...


def is_flying(flight: Flight) -> bool:
    """Whether the flight is not cancelled, reported as having left, or delayed with no new time."""
    no_new_time = (flight.estimated_departs, flight.estimated_arrives) == (
        flight.departs,
        flight.arrives,
    )
    awaits_a_time = flight.status == Flight.Status.DELAYED and no_new_time
    return not (flight.status in Flight.CLOSED or awaits_a_time)


def can_keep(segment: Segment) -> bool:
    """Whether the party can still take this flight."""
    flight = segment.flight
    return not (flight.is_cancelled or flight.has_left or segment.denied_boarding)


def can_stay(journey: Journey) -> bool:
    """Whether the party can still make the journey on the flights that it has."""
    runs = all(can_keep(segment) and is_flying(segment.flight) for segment in journey.segments)
    return runs and journey.trouble != trips.Trouble.MISSED_CONNECTION


def what_changes(journey: Journey, flights: Sequence[FlightLike]) -> tuple[list[Segment], slice]:
    """Return the segments that would be given up, and the slice of `flights` that is new.

    Flights at either end that the journey already has are kept.
    """
    old, start, end = list(journey.segments), 0, len(flights)
    while old and start < end and old[0].flight.aircraft_id == flights[start].aircraft_id:
        old, start = old[1:], start + 1
    while old and start < end and old[-1].flight.aircraft_id == flights[end - 1].aircraft_id:
        old, end = old[:-1], end - 1
    return old, slice(start, end)


def latest_return(journey: Journey, back: Journey, last: FlightLike) -> datetime | None:
    """Return the latest that `back` may leave, if it moves with an outbound that ends with `last`.

    A return that is itself broken has no limit, as when it is changed alone.
    """
    as_long = last.estimated_arrives + trips.stay_between(journey, back)
    booked = back.segments[0].promised_departure
    return None if back.is_broken else max(as_long, booked) + MAX_LONGER_STAY


@dataclass(frozen=True)
class Rules:
    """The policy on connections, carriers and seat counts, loaded once for many itineraries."""

    transfers: Transfers
    listed: frozenset[str] = frozenset()
    """Own and partner carriers, as written in policy: AA, B6:AA or *."""
    counted_since: datetime | None = None
    """Seat counts from before this are too old to use."""

    @classmethod
    def current(cls) -> Self:
        settings = (OWN_CARRIERS, PARTNER_CARRIERS, *TRANSFER_SETTINGS, *feed.SETTINGS)
        own, partners, *rest = stored_together(*settings)
        transfers, heard = rest[: len(TRANSFER_SETTINGS)], rest[len(TRANSFER_SETTINGS) :]
        listed = OWN_CARRIERS.items(own) + PARTNER_CARRIERS.items(partners)
        counted_since = feed.Feed(*heard).counted_since
        return cls(Transfers.from_stored(*transfers), frozenset(listed), counted_since)

    def trusts_count(self, flight: Flight) -> bool:
        since = self.counted_since
        return since is None or bool(flight.counted_at and flight.counted_at >= since)

    def carriers(self, journey: Journey) -> frozenset[str] | None:
        """Return the carriers whose flights may be offered, or None if any may."""
        pairs = (item.rpartition(":") for item in self.listed)
        more = {other for booked, _, other in pairs if not booked or booked in journey.booked_with}
        return None if ANY_CARRIER in more else journey.booked_with | more

    def allows(self, journey: Journey, carrier: str) -> bool:
        carriers = self.carriers(journey)
        return carriers is None or carrier in carriers

    def is_number_to_book(self, journey: Journey, flight: Flight) -> bool:
        """Whether this is the one number under which its aircraft is offered for the journey.

        That is the booked airline's, else the operator's, else a partner's. `numbers_to_book` is
        the same rule as a query.
        """
        allowed = (code for code in flight.codes if self.allows(journey, code.carrier))
        best = min(allowed, key=lambda code: code.carrier not in journey.booked_with, default=None)
        return best == (flight.carrier, flight.number)

    def numbers_to_book(self, journey: Journey, asked: int | None) -> Q:
        """Filter for one flight of each aircraft. The number that was `asked` for comes first."""
        same = Flight.objects.filter(operator_flight=OuterRef("operator_flight"))
        if (carriers := self.carriers(journey)) is not None:
            same = same.filter(carrier__in=sorted(carriers))
        wishes = [Q(carrier__in=sorted(journey.booked_with)), Q(pk=F("operator_flight"))]
        wishes = wishes if asked is None else [Q(number=asked), *wishes]
        order = Case(*(When(wish, at) for at, wish in enumerate(wishes)), default=len(wishes))
        best = same.order_by(order, "carrier", "number").values("pk")[:1]
        return Q(operator_flight=None) | Q(pk=Subquery(best))

    def connects(self, first: FlightLike, second: FlightLike) -> bool:
        least, most = self.transfers.connection(second.origin)
        wait = second.estimated_departs - first.estimated_arrives
        return first.destination == second.origin and least <= wait <= most

    def earliest_departure(self, journey: Journey, airport: str, now: datetime) -> datetime:
        """Return the earliest that they could leave from `airport`, allowing for getting there."""
        ready = now + CHECK_IN_CLOSES
        if journey.diverted and journey.diverted.diverted_to:
            ready = max(ready, diversions.earliest_landing(journey.diverted) + CHECK_IN_CLOSES)
        if airport != journey.origin.code:
            ready += self.transfers.by_ground
        if previous := journey.previous:
            needed = self.transfers.needed(previous.destination, airport)
            ready = max(ready, previous.estimated_arrives + needed)
        return ready

    def outbound_of(self, journey: Journey, flights: Sequence[Flight]) -> Sequence[Flight]:
        """Return the leading flights that make this journey. Any others are for the next one."""
        ends = self.transfers.around(journey.destination.code)
        if flights[-1].destination in ends:
            return flights
        arrivals = (at for at, flight in enumerate(flights, 1) if flight.destination in ends)
        return flights[: next(arrivals, None)]

    def why_no_flight_helps(self, journey: Journey) -> str:
        """Return why a diversion leaves nothing to search for, or an empty string."""
        if not (flight := journey.diverted):
            return ""
        if not flight.diverted_to:
            return _DIVERTED_SOMEWHERE
        end = journey.destination.code
        is_near = diversions.is_near(flight, end, self.transfers)
        return _DIVERTED_NEARBY.format(near=flight.diverted_to, end=end) if is_near else ""

    def why_not(self, journey: Journey, flights: Sequence[FlightLike], now: datetime) -> str:
        """Return why these flights cannot replace the journey, or an empty string.

        Ignores seats.
        """
        if problem := self.why_no_flight_helps(journey):
            return problem
        old, new = what_changes(journey, flights)
        if not (old and flights[new] and self._goes_their_way(journey, flights)):
            return "Those flights do not replace this journey."
        if _share_an_aircraft(flights[new], old):
            return "Those flights do not replace this journey."
        if other := next((f for f in flights[new] if not self.allows(journey, f.carrier)), None):
            return f"{other.carrier} is neither the airline that was booked nor a listed partner."
        for first, second in pairwise(flights[max(new.start - 1, 0) : new.stop + 1]):
            if not self.connects(first, second):
                return f"Those flights do not connect at {airport(second.origin).label}."
        first = flights[new.start]
        if new.start == 0 and first.estimated_departs < self.earliest_departure(
            journey, first.origin, now
        ):
            return phrase("There is not enough time to catch the first of those flights.")
        if not self.fits(journey, old, flights[new]):
            return "Those flights do not fit the rest of the trip."
        return ""

    def why_not_return(
        self, journey: Journey, back: Journey, last: FlightLike, first: FlightLike
    ) -> str:
        """Return why a return may not begin with `first` when the outbound ends with `last`."""
        if not self.can_follow(last, first):
            return phrase("There is not enough time to catch the first flight of the return.")
        if first.estimated_departs > (
            latest_return(journey, back, last) or first.estimated_departs
        ):
            return _STAY_TOO_LONG.format(days=MAX_LONGER_STAY.days)
        return ""

    def can_follow(self, first: FlightLike, second: FlightLike) -> bool:
        """Whether there is time to get from one flight to the other."""
        wait = second.estimated_departs - first.estimated_arrives
        return wait >= self.transfers.needed(first.destination, second.origin)

    def fits(self, journey: Journey, old: Sequence[Segment], new: Sequence[FlightLike]) -> bool:
        """Whether the whole trip can still be flown, with `new` in place of `old`."""
        places = [journey.segments.index(segment) for segment in old]
        before, after = journey.segments[: min(places)], journey.segments[max(places) + 1 :]
        if not all(map(can_keep, before + after)):
            return False
        if any(trips.missed_connections(kept, self.transfers) for kept in (before, after)):
            return False
        previous = before[-1].flight if before else journey.previous
        following = after[0].flight if after else journey.following
        return all(starmap(self.can_follow, pairwise(filter(None, [previous, *new, following]))))

    def _goes_their_way(self, journey: Journey, flights: Sequence[FlightLike]) -> bool:
        starts = self.transfers.around(journey.origin.code)
        ends = self.transfers.around(journey.destination.code)
        stops = [flight.origin for flight in flights[1:]]
        return (
            len(flights) <= MAX_FLIGHTS
            and flights[0].origin in starts
            and flights[-1].destination in ends
            and flights[0].origin != journey.destination.code
            and flights[-1].destination != journey.origin.code
            and len({flights[0].origin, *stops, flights[-1].destination}) == len(flights) + 1
        )


def bookable_flights(now: datetime, rules: Rules) -> QuerySet[Flight]:
    """Return the flights with a known time, a recent seat count and check-in still open."""
    is_counted = Q(counted_at__gte=rules.counted_since) if rules.counted_since else Q()
    has_a_time = ~Q(estimated_departs=F("departs"), estimated_arrives=F("arrives"))
    return Flight.objects.filter(
        Q(status=Flight.Status.SCHEDULED) | Q(has_a_time, status=Flight.Status.DELAYED),
        is_counted,
        estimated_departs__gt=now + CHECK_IN_CLOSES,
    )


class OfferToRecheck(NamedTuple):
    """An offer, and when the latest flight change that affects it was made."""

    offer_id: int
    booking_id: int
    changed_at: datetime


def recheck_offers(offer_ids: Collection[int], read: Iterable[Leg] | None = None) -> dict[int, str]:
    """Return, by offer id, why each itinerary no longer stands. Those that stand are left out.

    The reasons are worded for the passenger. The number of queries does not depend on the number of
    offers. `read` is their legs with their flights, if the caller has just read those.
    """
    if read is None:
        read = Leg.objects.filter(offer__in=offer_ids).select_related("flight")
    legs, replaced, segments = defaultdict(list), defaultdict(set), defaultdict(list)
    booking_of, for_disruption, returns = {}, set(), {}
    links = _Replaced.objects.filter(offer__in=offer_ids).values_list(
        *("offer", "segment", "offer__booking", "offer__ground"),
        *("offer__return_departs", "offer__return_is_broken"),
    )
    for offer_id, segment_id, booking_id, ground, return_departs, return_is_broken in links:
        returns[offer_id] = return_departs, return_is_broken
        if ground == Offer.Ground.DISRUPTION:
            for_disruption.add(offer_id)
        replaced[offer_id].add(segment_id)
        booking_of[offer_id] = booking_id
    for leg in read:
        legs[leg.offer_id].append(leg)
    for segment in Segment.objects.filter(booking__in=booking_of.values()).select_related("flight"):
        segments[segment.booking_id].append(segment)
    rules = Rules.current()
    was_moved = [
        pk for pk, trip in segments.items() if any(s.state == Segment.State.MOVED for s in trip)
    ]
    moved = trips.moved_among(Segment.objects.filter(booking__in=was_moved)) if was_moved else ()
    whose = {
        pk: (booking_id, frozenset(s.group for s in segments[booking_id] if s.pk in replaced[pk]))
        for pk, booking_id in booking_of.items()
    }
    journeys = trips.with_borderline_breaks(
        {
            (pk, groups): trips.journeys(
                (s for s in segments[pk] if s.group in groups), rules.transfers, moved=moved
            )
            for pk, groups in set(whose.values())
        }
    )
    found = (
        (
            pk,
            _problem(
                legs[pk],
                replaced[pk],
                journeys[whose[pk]],
                rules,
                pk in for_disruption,
                *returns[pk],
            ),
        )
        for pk in booking_of
    )
    return {pk: problem for pk, problem in found if problem}


def offers_to_recheck(*, most: int) -> list[OfferToRecheck]:
    """Return live itineraries whose flights have changed since their last check.

    That includes the booking's other flights, which they must still connect with.
    """
    live = Offer.objects.filter(state__in=Offer.LIVE, kind=Offer.Kind.ITINERARY)
    oldest = (
        live.filter(state=state).order_by("trip_checked_to").values_list("trip_checked_to").first()
        for state in Offer.LIVE
    )
    since = min((row[0] for row in oldest if row), default=None)
    if since is None:
        return []
    changed = Flight.objects.filter(changed_at__gt=since)
    changes = changed.aggregate(count=Count("changed_at"), latest=Max("changed_at"))
    if not changes["count"] or changes == _last_harmless_changes:
        return []
    own = Leg.objects.filter(flight__in=changed).filter(_changed_since_check("offer"))
    around = (
        Segment.objects.filter(flight__in=changed, state=Segment.State.ACTIVE)
        .filter(_changed_since_check("booking__offers"))
        .annotate(offer_id=F("booking__offers"))
        .exclude(
            Exists(_Replaced.objects.filter(offer=OuterRef("offer_id"), segment=OuterRef("pk"))),
            flight__status=Flight.Status.CANCELLED,
        )
    )
    latest = Max("flight__changed_at")
    rows = [
        *own.values_list("offer", "offer__booking").annotate(at=latest).order_by()[:most],
        *around.values_list("offer_id", "booking").annotate(at=latest).order_by()[:most],
    ]
    if not rows:
        _last_harmless_changes.update(changes)
    return list(map(OfferToRecheck._make, rows[:most]))


def mark_rechecked(checked: Sequence[OfferToRecheck]) -> None:
    """Record that the offers have been checked against changes up to their `changed_at`."""
    by_time = defaultdict(list)
    for recheck in checked:
        by_time[recheck.changed_at].append(recheck.offer_id)
    for at, ids in by_time.items():
        Offer.objects.filter(pk__in=ids, trip_checked_to__lt=at).update(trip_checked_to=at)


def _changed_since_check(offer: str) -> Q:
    """Filter for flights that changed since the live offer at the path `offer` was checked."""
    return Q(
        (f"{offer}__state__in", Offer.LIVE),
        (f"{offer}__kind", Offer.Kind.ITINERARY),
        (f"{offer}__trip_checked_to__lt", F("flight__changed_at")),
    )


def _problem(
    legs: list[Leg],
    replaced: set[int],
    journeys: list[trips.Journey],
    rules: Rules,
    needs_disruption: bool,
    return_departs: datetime | None,
    return_is_broken: bool,
) -> str:
    touched = [journey for journey in journeys if any(s.pk in replaced for s in journey.segments)]
    ahead = {segment.pk for journey in touched for segment in journey.every_segment}
    if not replaced <= ahead or len(touched) != (2 if return_departs else 1):
        return TRIP_CHANGED
    journey = touched[0]
    if needs_disruption and not journey.is_broken:
        return NO_LONGER_DISRUPTED
    if return_departs is None:
        parts = {tuple(leg.passenger_ids) for leg in legs}
        ways = ([leg for leg in legs if tuple(leg.passenger_ids) == part] for part in sorted(parts))
        return next(
            filter(None, (_problem_with(journey, way, replaced, rules) for way in ways)), ""
        )
    back = trips.movable_return(journey, journeys)
    if back is None or back.is_broken != return_is_broken:
        return TRIP_CHANGED  # Its terms would give the return the wrong rights.
    outbound = [leg for leg in legs if leg.departs < return_departs]
    last = journey.segments[-1]
    arriving, kept = outbound[-1].flight if last.pk in replaced else last.flight, back.segments[0]
    if kept.pk not in replaced and not rules.can_follow(arriving, kept.flight):
        return NO_LONGER_CONNECTS
    back = replace(back, previous=arriving)
    problem = _problem_with(replace(journey, following=None), outbound, replaced, rules)
    return problem or _problem_with(back, legs[len(outbound) :], replaced, rules)


def _problem_with(journey: trips.Journey, legs: list[Leg], replaced: set[int], rules: Rules) -> str:
    if not all(map(_is_as_offered, legs)):
        return FLIGHT_CHANGED
    if legs[0].departs <= timezone.now() + CHECK_IN_CLOSES:
        return phrase("Check-in for this flight has closed.")
    if not all(rules.allows(journey, leg.flight.carrier) for leg in legs):
        return phrase("We can no longer book you with this airline.")
    old = [segment for segment in journey.segments if segment.pk in replaced]
    if journey.diverted and legs[0].flight.origin not in rules.transfers.around(
        journey.origin.code
    ):
        return TRIP_CHANGED
    flights = [leg.flight for leg in legs]
    if _share_an_aircraft(flights, old):
        return FLIGHT_CHANGED
    stops = [*(onward.origin for onward in flights[1:]), old[-1].flight.destination]
    for flight, stop in zip(flights, stops, strict=True):
        if flight.destination not in rules.transfers.around(stop):
            return FLIGHT_CHANGED
    return "" if rules.fits(journey, old, flights) else NO_LONGER_CONNECTS


def _share_an_aircraft(new: Iterable[FlightLike], old: Iterable[Segment]) -> bool:
    return bool({one.aircraft_id for one in new} & {one.flight.aircraft_id for one in old})


def _is_as_offered(leg: Leg) -> bool:
    flight = leg.flight
    times = (flight.estimated_departs, flight.estimated_arrives)
    return is_flying(flight) and times == (leg.departs, leg.arrives)
