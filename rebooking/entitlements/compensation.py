"""Compensation for a stored journey: what the law gives, less what has been asked for."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from rebooking.core.money import Money
from rebooking.entitlements import facts, histories, law
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import Case, Finding, for_staff, nothing
from rebooking.entitlements.records import Records
from rebooking.models import Segment
from rebooking.models.rights import Head

NOT_YET = nothing("It depends on whether they travel, and when they arrive")

_SOONER_FLIGHT = for_staff("They could have arrived sooner, on a flight that they did not take")
_RETIMED = for_staff("It depends on when they were told of the new timetable")
_REFUNDED_ELSEWHERE = for_staff("The airline refunded this trip, and may have settled this too")
_GIVEN_UP_BEFORE = nothing("The trip was given up before it was disrupted")


def findings(history: History, case: Case, records: Records) -> dict[Head, Finding]:
    found = {Head.COMPENSATION: _for_lost_time(history, case, records)}
    if lowered := facts.downgraded(history.current, history.original):
        found[Head.DOWNGRADE] = _whichever_way(history, facts.as_downgrade(case, lowered))
    return {head: _as_ruled(head, each, history, records) for head, each in found.items()}


def left_to_claim(head: Head, each: Money, history: History, records: Records) -> Money:
    """Money already asked for in another currency came under another law, and settles it."""
    booking_id = history.current[0].booking_id
    asked = [
        claim.offer.amount
        for claim in records.claims[booking_id]
        if claim.head == head and claim.flight_id in history.flight_ids
    ]
    if any(amount.currency != each.currency for amount in asked):
        return Money(0, each.currency)
    whole = each.minor * len(records.passengers[booking_id])
    return Money(max(whole - sum(amount.minor for amount in asked), 0), each.currency)


def _for_lost_time(history: History, case: Case, records: Records) -> Finding:
    finding = _whichever_way(history, case)
    if finding.owed is False:
        return finding
    if _was_given_up_before(history, records):
        return _GIVEN_UP_BEFORE
    if finding.owed is None:
        return finding
    if any(each.state == Segment.State.REFUNDED_ELSEWHERE for each in history.current):
        return _REFUNDED_ELSEWHERE
    if history.lost and history.travels is None:
        return finding  # The flights on offer may be gone by the time that they choose.
    if _minor(_whichever_way(history, _against_the_timetable(history, case))) < _minor(finding):
        return _RETIMED
    for departs, arrives in _ways_not_taken(history, records):
        other = replace(
            case,
            departure_shift=facts.minutes(departs - history.original[0].promised_departure),
            arrival_shift=facts.minutes(arrives - history.original[-1].promised_arrival),
        )
        if _minor(_whichever_way(history, other)) < _minor(finding):
            return _SOONER_FLIGHT
    return finding


def _whichever_way(history: History, case: Case) -> Finding:
    """Until the journey ends, only what is owed whether they travel or not."""
    if history.travels is not None:
        return law.judge(replace(case, travels=history.travels)).compensation
    flying, staying = (law.judge(replace(case, travels=t)).compensation for t in (True, False))
    return flying if (flying.owed, flying.amount) == (staying.owed, staying.amount) else NOT_YET


def _ways_not_taken(history: History, records: Records) -> Iterator[tuple[datetime, datetime]]:
    """The law measures the rerouting that was offered, so choosing a later one earns nothing."""
    for segment in history.since(history.original):
        for legs in records.passed_over[segment.pk]:
            if not any(leg.flight.is_cancelled for leg in legs):
                yield legs[0].flight.estimated_departs, legs[-1].flight.estimated_arrives
    if history.could_have_stayed:
        first, last = history.original[0].flight, history.original[-1].flight
        yield first.estimated_departs, last.estimated_arrives


def _against_the_timetable(history: History, case: Case) -> Case:
    """A flight keeps one time of notice, so a later delay hides when it was retimed."""
    first, last = history.current[0].flight, history.current[-1].flight
    leaves, lands = first.estimated_departs - first.departs, last.estimated_arrives - last.arrives
    is_as_sold = not (history.replaced or any(each.from_offer_id for each in history.current))
    if history.lost or not (is_as_sold and (leaves or lands) and _was_retimed(history)):
        return case
    return replace(case, departure_shift=facts.minutes(leaves), arrival_shift=facts.minutes(lands))


def _was_retimed(history: History) -> bool:
    return any(
        (each.promised_departure, each.promised_arrival)
        != (each.flight.departs, each.flight.arrives)
        for each in history.current
    )


def _was_given_up_before(history: History, records: Records) -> bool:
    given_up = [each for each in history.current if each.state == Segment.State.GIVEN_UP]
    if not given_up or (at := records.given_up_at.get(given_up[0].pk)) is None:
        return False
    culprits = histories.culprits(history.since(history.original))
    return all(each.flight.announced_at and each.flight.announced_at > at for each in culprits)


def _as_ruled(head: Head, finding: Finding, history: History, records: Records) -> Finding:
    if finding.owed is not None:
        return finding
    for ruling in reversed(records.rulings[history.current[0].booking_id]):
        if (ruling.head, ruling.question) == (head, finding.rule) and (
            ruling.flight_id in history.flight_ids
        ):
            return Finding(bool(ruling.amount_minor), "As decided by our staff", ruling.amount)
    return finding


def _minor(finding: Finding) -> int:
    return finding.amount.minor if finding.amount else 0
