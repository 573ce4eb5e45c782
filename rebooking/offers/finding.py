"""The search itself: judge the candidates, rank them, and keep the best few that differ."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.utils import timezone

from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.models import ActorKind
from rebooking.models import Booking, Flight, Segment
from rebooking.models.marks import cabin_of, cabins_up_to, marks
from rebooking.offers import holds, quotes
from rebooking.offers.itinerary_rules import Hop, Rules, what_changes
from rebooking.offers.options import Found, Option
from rebooking.offers.search import Candidates, Row
from rebooking.offers.wishes import Wishes

_A_COMPROMISE_COSTS = timedelta(hours=4)
"""Another airport or a lower cabin comes first only if it gets them there this much sooner."""
_NEAR = timedelta(hours=24)


class NeedsStaff(Refusal):
    code = "unaccompanied_minor"


@dataclass(frozen=True)
class _Way:
    flights: Sequence[Hop]
    old: list[Segment]
    cabins: dict[int, str]
    """For each new flight."""
    unmet: list[str]
    counts_as_arriving: datetime
    rank: tuple[object, ...]


def check_party(booking: Booking, actor: Actor) -> int:
    """How many travel together. Only staff choose flights for a child who travels alone."""
    alone = [passenger.unaccompanied for passenger in booking.party()]
    if any(alone) and actor.kind != ActorKind.STAFF:
        raise NeedsStaff("A member of staff arranges flights for a child who travels alone.")
    return len(alone)


def find(booking: Booking, journey: Journey, wishes: Wishes, *, most: int, actor: Actor) -> Found:
    """Ways to make the journey as they wish or, failing that, the nearest. It holds nothing."""
    as_booked = candidates_for(booking, journey, actor)
    now = as_booked.now
    ways = _look(as_booked, wishes, wishes, most)
    if exact := [way for way in ways if not way.unmet]:
        return Found(journey, wishes, _options(_best(exact, most)), [])
    if wishes.leave_after and wishes.leave_after - _NEAR > now:
        ways += _look(as_booked, Wishes(leave_after=wishes.leave_after - _NEAR), wishes, most)
    if wishes.asked and len(_best(ways, most)) < most:
        ways += _look(as_booked, Wishes(), wishes, most)
    return Found(journey, wishes, [], _options(_best(ways, most)))


def candidates_for(booking: Booking, journey: Journey, actor: Actor) -> Candidates:
    party, rules, now = check_party(booking, actor), Rules.current(), timezone.now()
    is_bound = not journey.is_broken and actor.kind != ActorKind.STAFF
    leave_by = quotes.for_change(booking, journey).leave_by if is_bound else None
    return Candidates(journey, rules, party, now, [journey.cabin], leave_by)


def best(candidates: Candidates, wishes: Wishes, *, most: int) -> list[Option]:
    """Only ways that meet every wish."""
    ways = _look(candidates, wishes, wishes, most)
    return _options(_best([way for way in ways if not way.unmet], most))


def _look(as_booked: Candidates, among: Wishes, wishes: Wishes, most: int) -> list[_Way]:
    """Compromises are sought apart, or a busy airport nearby would crowd out the booked one."""
    journey, around = as_booked.journey, as_booked.rules.transfers.around
    passes = [(as_booked, replace(among, same_airports=True), timedelta(0))]
    cabins = as_booked.cabins if among.same_cabin else cabins_up_to(journey.cabin)
    has_nearby = len(around(journey.origin.code)) + len(around(journey.destination.code)) > 2
    if len(cabins) > 1:
        passes.append((replace(as_booked, cabins=cabins), among, _A_COMPROMISE_COSTS))
    elif has_nearby and not among.same_airports:
        passes.append((as_booked, among, _A_COMPROMISE_COSTS))
    ways: list[_Way] = []
    for candidates, sought, handicap in passes:
        for paths in (candidates.nonstops, candidates.connections):
            leading = _best([way for way in ways if not way.unmet], most)
            # Once there are enough, only what could beat the last of them is worth looking for.
            to_beat = leading[-1].counts_as_arriving - handicap if len(leading) == most else None
            by = min(filter(None, [to_beat, sought.arrive_by]), default=None)
            ways += _ways(candidates, paths(replace(sought, arrive_by=by)), wishes)
    return ways


def _ways(candidates: Candidates, paths: list[Sequence[Hop]], wishes: Wishes) -> list[_Way]:
    journey, rules = candidates.journey, candidates.rules
    paths = [
        path
        for path in paths
        if not rules.why_not(journey, path, candidates.now)
        and path[0].estimated_departs <= (candidates.leave_by or path[0].estimated_departs)
    ]
    if not paths:
        return []
    free = holds.free_seats(
        (hop for path in paths for hop in path if isinstance(hop, Row)),
        for_booking=journey.segments[0].booking_id,
    )
    ways = []
    for path in paths:
        old, new = what_changes(journey, path)
        booked = cabin_of(old)
        cabins = {
            hop.pk: cabin
            for hop in path[new]
            if (cabin := holds.best_cabin(free[hop.pk], booked, candidates.party))
        }
        if len(cabins) == len(path[new]):
            ways.append(_ranked(journey, path, old, cabins, wishes))
    return ways


def _ranked(
    journey: Journey,
    path: Sequence[Hop],
    old: list[Segment],
    cabins: dict[int, str],
    wishes: Wishes,
) -> _Way:
    first, last = path[0], path[-1]
    is_lower = set(cabins.values()) != {cabin_of(old)}
    unmet = wishes.unmet(journey, path, is_lower=is_lower)
    compromises = (
        is_lower,
        first.origin != journey.origin.code,
        last.destination != journey.destination.code,
    )
    counts_as_arriving = last.estimated_arrives + sum(compromises) * _A_COMPROMISE_COSTS
    rank = (
        len(unmet),
        wishes.distance(path),
        counts_as_arriving,
        len(path) + len(cabins),
        sum(hop.carrier not in journey.booked_with for hop in path),
        last.estimated_arrives - first.estimated_departs,
    )
    return _Way(path, old, cabins, unmet, counts_as_arriving, rank)


def _best(ways: list[_Way], most: int) -> list[_Way]:
    """No two share a new flight: six ways of feeding one flight are hardly six choices."""
    chosen: list[_Way] = []
    used: set[int] = set()
    for way in sorted(ways, key=lambda way: way.rank):
        if len(chosen) < most and used.isdisjoint(way.cabins):
            chosen.append(way)
            used.update(way.cabins)
    return chosen


def _options(ways: list[_Way]) -> list[Option]:
    flights = Flight.objects.in_bulk({hop.pk for way in ways for hop in way.flights})
    return [
        Option(
            flights=[flights[hop.pk] for hop in way.flights],
            kept=[flights[hop.pk] for hop in way.flights if hop.pk not in way.cabins],
            marks=marks(way.old, [(flights[pk], cabin) for pk, cabin in way.cabins.items()]),
            unmet=way.unmet,
        )
        for way in ways
    ]
