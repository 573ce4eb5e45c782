"""Compensation for a stored journey: what the law gives, less what has already been claimed.

The amount can depend on how the journey ends and which flight the passenger chooses. It is held
back until neither could change it, and doubtful cases go to staff.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import dropwhile

from django.utils import timezone

from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.entitlements import diversions, facts, histories, law
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import Case, Finding, for_staff, not_owed
from rebooking.entitlements.records import UNLISTED_CARRIER, Records
from rebooking.models import Segment
from rebooking.models.rights import Claim, Head

NOT_YET = not_owed("It depends on whether they travel, and when they arrive")
AWAITS_CHOICE = not_owed("They can still choose a flight for which less would be owed")

_SOONER_FLIGHT = for_staff("They could have arrived sooner, on a flight that they did not take")
_RETIMED = for_staff("It depends on when they were told of the new timetable")
_REFUNDED_ELSEWHERE = for_staff("The airline refunded this trip, and may have settled this too")
_REMOVED = for_staff("The airline took this flight off the booking, and may have settled this too")
_OTHER_CARRIER = for_staff("Another carrier on this journey may be liable for it (C-367/20)")
_TWO_LAWS = for_staff("The passengers' fares bring them under different laws")
_OLD = for_staff("The trip is over nine months old, so the time to claim may have run out")
_GIVEN_UP_BEFORE = not_owed(phrase("The trip was given up before it was disrupted"))

_MIN_CLAIM_PERIOD = timedelta(days=273)
"""The time limit in Regulation 2026/2202. Canada allows a year, and national law sets the rest."""


MAX_LATENESS = timedelta(hours=4)
"""No law pays less for a rerouting that arrives later than this."""

Times = tuple[datetime, datetime]


def findings(history: History, case: Case, records: Records) -> dict[Head, list[Finding]]:
    """Return one finding per passenger under each head, since some amounts depend on the fare."""
    group = history.group
    # A return ticket's whole fare may be entered on one of its flights.
    whole, this_way = group.each_paid_for(group.segments), group.each_paid_for(history.original)
    cases = [
        facts.at_price(case, price, is_free=not paid.fare, is_lap_infant=not one.needs_a_seat)
        for one, paid, price in zip(group.passengers, whole, this_way, strict=True)
    ]
    by_case = {own: _for_lost_time(history, own, records) for own in set(cases)}
    found = {Head.COMPENSATION: [by_case[own] for own in cases]}
    moved_down = facts.downgraded(history.current, history.original)
    if lowered := moved_down or history.lowered:
        found[Head.DOWNGRADE] = [
            _for_downgrade(history, facts.as_downgrade(case, lowered, price), bool(moved_down))
            for price in group.each_paid_for(lowered)
        ]
    return {
        head: _settled(head, per_passenger, history, records)
        for head, per_passenger in found.items()
    }


def claims_on(head: Head, history: History, records: Records) -> list[Claim]:
    """Return what has been claimed under this head for the journey, for any of its passengers."""
    return [
        claim
        for claim in records.claims[history.current[0].booking_id]
        if claim.head == head and claim.flight_id in history.flight_ids
        if any(map(claim.offer.is_for, history.group.passengers))
    ]


def left_to_claim(whole: Money, claims: Iterable[Claim]) -> Money:
    """Subtract what has already been claimed from `whole`.

    A claim in another currency was made under another law, and settles the debt entirely.
    """
    asked = [claim.offer.amount for claim in claims]
    if any(amount.currency != whole.currency for amount in asked):
        return Money(0, whole.currency)
    return Money(max(whole.minor - sum(amount.minor for amount in asked), 0), whole.currency)


def _for_lost_time(history: History, case: Case, records: Records) -> Finding:
    """Return one passenger's compensation for a cancellation, delay or denied boarding."""
    if after_diversion := diversions.compensation(history, case, records):
        return after_diversion
    finding = _certain_finding(history, case)
    if finding is NOT_YET and any(map(histories.was_dropped, history.current)):
        return _REMOVED  # The desk will never learn how this journey ended.
    if finding is NOT_YET or not (
        finding.owed is not False or _another_carrier(history, case, records)
    ):
        return finding
    if _was_given_up_before(history, records):
        return _GIVEN_UP_BEFORE
    if finding.owed is False:
        return _OTHER_CARRIER
    if history.is_in_doubt:
        return _REMOVED
    if _awaits_choice(history, case, finding, records):
        return AWAITS_CHOICE
    if finding.owed is None:
        return finding
    if any(segment.state == Segment.State.REFUNDED_ELSEWHERE for segment in history.current):
        return _REFUNDED_ELSEWHERE
    if _minor(_certain_finding(history, _against_the_timetable(history, case))) < _minor(finding):
        return _RETIMED
    if _pays_less(_reroutings_passed_up(history, records), finding, history, case):
        return _SOONER_FLIGHT
    return finding


def _for_downgrade(history: History, case: Case, was_moved: bool) -> Finding:
    finding = _certain_finding(history, case)
    if finding.owed and history.is_in_doubt:
        return _REMOVED
    return facts.LOWERED if finding.owed and not was_moved else finding


def _certain_finding(history: History, case: Case) -> Finding:
    """Ask the law. Until the journey ends, give only what is owed whether or not they travel."""
    if history.travels is not None:
        return law.judge(replace(case, travels=history.travels)).compensation
    flying, staying = (law.judge(replace(case, travels=t)).compensation for t in (True, False))
    return flying if (flying.owed, flying.amount) == (staying.owed, staying.amount) else NOT_YET


def _another_carrier(history: History, case: Case, records: Records) -> bool:
    """Whether something would be owed if another of the journey's carriers were the liable one."""
    codes = {segment.flight.operator for segment in history.original}
    homes = {records.carriers.get(code, UNLISTED_CARRIER).home for code in codes}
    others = (replace(case, carrier_home=home) for home in homes - {case.carrier_home})
    return any(_certain_finding(history, other).owed is not False for other in others)


def _awaits_choice(history: History, case: Case, finding: Finding, records: Records) -> bool:
    """Whether they could still choose a flight for which less would be owed."""
    if case.is_free:  # Do not ask staff about an award ticket until they have chosen.
        case = replace(case, is_free=False)
        finding = _certain_finding(history, case)
    if not finding.owed or history.travels is not None:
        return False
    ways = _open_reroutings(history, records)
    return _pays_less(ways, finding, history, case) and history.is_broken(records.transfers)


def _pays_less(ways: Iterable[Times], finding: Finding, history: History, case: Case) -> bool:
    """Whether any of these reroutings would be owed less than `finding`."""
    rerouted = (
        replace(
            case,
            departure_shift=facts.minutes(departs - history.original[0].promised_departure),
            arrival_shift=facts.minutes(arrives - history.original[-1].promised_arrival),
        )
        for departs, arrives in ways
    )
    return any(_minor(_certain_finding(history, other)) < _minor(finding) for other in rerouted)


def _reroutings_passed_up(history: History, records: Records) -> Iterator[Times]:
    """Yield the times of the reroutings that they passed up.

    The law goes by the rerouting that was offered, so choosing a later one earns no more.
    """
    first, last = history.original[0].flight, history.original[-1].flight
    for segment in history.since(history.original):
        for legs in records.passed_over[segment.pk]:
            if not any(leg.flight.is_cancelled for leg in legs):
                goes_there = legs[-1].flight.destination in records.transfers.around(
                    last.destination
                )
                final = legs[-1].flight if goes_there else last
                yield legs[0].flight.estimated_departs, final.estimated_arrives
    if history.could_have_stayed:
        yield first.estimated_departs, last.estimated_arrives


def _against_the_timetable(history: History, case: Case) -> Case:
    """Return the case with its delay measured from the current schedule, not the one sold.

    A flight stores only its latest announcement, so a delay hides when an earlier retiming was made
    known.
    """
    first, last = history.current[0].flight, history.current[-1].flight
    leaves, lands = first.estimated_departs - first.departs, last.estimated_arrives - last.arrives
    is_as_sold = not (history.replaced or any(segment.from_offer_id for segment in history.current))
    if history.lost or not (is_as_sold and (leaves or lands) and _was_retimed(history)):
        return case
    return replace(case, departure_shift=facts.minutes(leaves), arrival_shift=facts.minutes(lands))


def _was_retimed(history: History) -> bool:
    return any(
        (segment.promised_departure, segment.promised_arrival)
        != (segment.flight.departs, segment.flight.arrives)
        for segment in history.current
    )


def _was_given_up_before(history: History, records: Records) -> bool:
    given_up = [segment for segment in history.current if segment.state == Segment.State.GIVEN_UP]
    if not given_up or (at := records.given_up_at.get(given_up[0].pk)) is None:
        return False
    culprits = histories.disrupting_segments(history.since(history.original))
    return all(
        segment.flight.announced_at and segment.flight.announced_at > at for segment in culprits
    )


def _settled(head: Head, found: list[Finding], history: History, records: Records) -> list[Finding]:
    """Apply the time limit and staff's rulings, and ask staff if the currencies differ."""
    is_old = timezone.now() - history.original[0].promised_departure > _MIN_CLAIM_PERIOD
    if is_old and not claims_on(head, history, records):
        found = [_OLD if finding.owed else finding for finding in found]
    found = [history.as_ruled(head, finding, records) for finding in found]
    if len({finding.amount.currency for finding in found if finding.owed and finding.amount}) > 1:
        return [history.as_ruled(head, _TWO_LAWS, records)] * len(found)
    return found


def _minor(finding: Finding) -> int:
    return finding.amount.minor if finding.amount else 0


def _open_reroutings(history: History, records: Records) -> set[Times]:
    """Return the departure and earliest arrival of each flight that they could take next.

    Compensation must not be paid while a flight that would reduce it can be chosen. So this errs
    towards finding one: it includes every carrier, and full flights too, since seats come free.
    """

    def is_behind(segment: Segment) -> bool:
        return segment.flown or (segment.flight.has_left and segment not in history.lost)

    rest = list(dropwhile(is_behind, history.current))
    if not rest:
        return set()
    taken = history.current[: -len(rest)]
    ready = max([timezone.now(), *(segment.flight.estimated_arrives for segment in taken)])
    search = (
        records.transfers.around(rest[0].flight.origin),
        records.transfers.around(rest[-1].flight.destination),
        history.original[-1].promised_arrival + MAX_LATENESS,
        frozenset(segment.flight.aircraft_id for segment in history.lost),
    )
    if search not in records.reroutings:
        records.reroutings[search] = _scan_connections(*search, records)
    return {
        (departs, arrives) for departs, arrives in records.reroutings[search] if departs > ready
    }


def _scan_connections(
    origins: frozenset[str],
    destinations: frozenset[str],
    arrive_by: datetime,
    excluded: frozenset[int],
    records: Records,
) -> set[Times]:
    """Find the earliest arrival for each departure, by a connection scan from last to first."""
    ways_from: dict[str, set[Times]] = defaultdict(set)
    for flight_id, origin, destination, departs, lands in records.timetable:
        if lands > arrive_by or flight_id in excluded:
            continue
        if destination in destinations:
            ways_from[origin].add((departs, lands))
        elif onward := ways_from.get(destination):
            ready = lands + records.transfers.needed(destination, destination)
            if arrivals := [arrives for leaves, arrives in onward if leaves >= ready]:
                ways_from[origin].add((departs, min(arrivals)))
    return {times for origin in origins for times in ways_from[origin]}
