"""Meal and hotel vouchers for a passenger who is waiting.

The law says when, and policy how much.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import pairwise

from django.utils import timezone

from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.entitlements import diversions, facts, histories, law
from rebooking.entitlements.histories import History, Wait
from rebooking.entitlements.law.terms import (
    DAY,
    HOUR,
    Case,
    Finding,
    for_staff,
    hotel_with,
    not_owed,
)
from rebooking.entitlements.records import Records
from rebooking.models import Passenger, Segment
from rebooking.models.groups import seats_for
from rebooking.models.rights import Head

FLIGHT_TODAY = not_owed("A flight with seats for them still leaves today")

_FROM_BEFORE = timedelta(hours=24)
_ASK_STAFF_EVERY = timedelta(weeks=1)
_DAY_BEGINS = timedelta(hours=4)
_ONE_DAY = timedelta(days=1)
_LONG_CONNECTION = timedelta(hours=2)
_AMPLE_NOTICE = 14 * DAY
_OWN_PROMISE_FROM = 3 * HOUR
_OWN_PROMISE = Finding(True, phrase("The airline's promise, when a long wait is its own fault"))
_BY_CHOICE = for_staff("A sooner flight was offered, so they may be waiting by choice")


Findings = dict[Head, Finding]


def findings(
    history: History, case: Case, records: Records, leaving: datetime | None = None
) -> tuple[date, Findings]:
    """Return the current day of the wait, and what is owed for it.

    With `leaving`, return only what stays owed if they accept a flight that leaves then.
    """
    wait, found = present_wait(history), {}
    today = _today(wait)
    if _may_be_owed(history, case) and _is_under_way(wait):
        found = _on(today, *_if_leaving(leaving, wait, case), records)
    needs_a_bed = found and found[Head.HOTEL].owed is not False
    if needs_a_bed and not (leaving or wait.until) and _can_leave_on(today, wait, history, records):
        found[Head.HOTEL] = FLIGHT_TODAY
    return today, _settled(found, wait, history, case, records)


def expected(
    history: History, case: Case, records: Records, leaving: datetime | None
) -> Iterator[tuple[date, Findings]]:
    """Yield each remaining day of the wait with what will be owed for it, however far off it is.

    `leaving` is as for `findings`. With no flight at all, the wait is taken to last one night.
    """
    if not _may_be_owed(history, case):
        return
    wait = present_wait(history)
    until_then, then = _if_leaving(leaving, wait, case)
    day = _today(wait)
    last = _day(until_then.until, wait) if until_then.until else day
    while day <= last:
        yield day, _settled(_on(day, until_then, then, records), wait, history, case, records)
        day += _ONE_DAY


def day_at(at: datetime, zone: tzinfo) -> date:
    """Return the day that a moment belongs to. It begins at 4 am, so 1 am is the night before."""
    return (at.astimezone(zone) - _DAY_BEGINS).date()


def day_ends(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day + _ONE_DAY, time.min, zone) + _DAY_BEGINS


def not_yet_cared_for(head: Head, day: date, history: History, records: Records) -> list[Passenger]:
    """Return the journey's passengers for whom this care has not been claimed for `day`."""
    claims = records.claims[history.current[0].booking_id]
    offers = [claim.offer for claim in claims if (claim.head, claim.day) == (head, day)]
    passengers = history.group.passengers
    return [one for one in passengers if not any(offer.is_for(one) for offer in offers)]


def voucher_for(
    head: Head, finding: Finding, passengers: list[Passenger], records: Records
) -> Money:
    """Return the voucher amount for passengers who wait together.

    It comes from policy, unless staff ruled on one. A hotel room is for two, and a lap infant needs
    no bed.
    """
    if finding.amount:
        return Money(finding.amount.minor * len(passengers), finding.amount.currency)
    voucher = records.voucher(head, records.bookings[passengers[0].booking_id].currency)
    count = (seats_for(passengers) + 1) // 2 if head == Head.HOTEL else len(passengers)
    return Money(voucher.minor * count, voucher.currency)


def _may_be_owed(history: History, case: Case) -> bool:
    return _is_going(history) and case.notice < _AMPLE_NOTICE


def _is_going(history: History) -> bool:
    """Whether they still intend to make the journey."""
    rest = (
        segment for segment in history.current if not histories.was_removed_after_leaving(segment)
    )
    return history.travels is None and all(map(history.is_booked, rest))


def _is_under_way(wait: Wait) -> bool:
    """Whether the wait has begun or soon will, and its flight has not left."""
    has_left = wait.until and wait.flight.has_left
    return timezone.now() >= wait.since - _FROM_BEFORE and not has_left


def _if_leaving(leaving: datetime | None, wait: Wait, case: Case) -> tuple[Wait, Case]:
    """Return the wait and the case as they would be on a flight that leaves then, if sooner."""
    if leaving is None or (wait.until and wait.until <= leaving):
        return wait, case
    shift = facts.minutes(leaving - wait.since)
    return replace(wait, until=leaving), replace(case, departure_shift=shift)


def _can_leave_on(day: date, wait: Wait, history: History, records: Records) -> bool:
    zone = wait.flight.origin_airport.zone
    start, end = day_ends(day - _ONE_DAY, zone), day_ends(day, zone)
    return records.departures.any_between(start, end, history.group, history.lost[0])


def _on(day: date, wait: Wait, case: Case, records: Records) -> Findings:
    """Return what the law, or the airline's own promise, gives for one day of this wait.

    A wait with no flight at its end counts as overnight.
    """
    if wait.until and wait.until <= max(wait.since, timezone.now()):
        return {}
    shift = case.departure_shift
    if wait.until and shift is not None:
        shift = max(shift, facts.minutes(wait.until - wait.since) or 0)
    case = replace(
        case,
        travels=True,
        fare=Money(0, case.fare.currency),  # It makes no difference, so a flight shares one answer.
        departure_shift=shift,
        overnight=wait.until is None or _day(wait.until, wait) > day,
        nights_waited=(day - _day(wait.since, wait)).days,
    )
    if (award := records.care_awards.get(case)) is None:
        award = records.care_awards[case] = law.judge(case)
    is_promised = case.is_carriers_fault and case.leaves_late_by(_OWN_PROMISE_FROM)
    if not award.meals.owed and is_promised and records.cares_when_at_fault:
        return {Head.MEAL: _OWN_PROMISE, Head.HOTEL: hotel_with(_OWN_PROMISE, case)}
    return {Head.MEAL: award.meals, Head.HOTEL: award.hotel}


def _settled(
    found: Findings, wait: Wait, history: History, case: Case, records: Records
) -> Findings:
    """Leave what is doubtful to staff, and apply their rulings."""
    if (diverted := diversions.taken(history, records)) and diverted in history.current:
        found = {head: diversions.care(finding, diverted) for head, finding in found.items()}
    if any(finding.owed for finding in found.values()):
        found = _if_unavoidable(found, wait, history, case, records)
    return {head: history.as_ruled(head, found[head], records) for head in found}


def _if_unavoidable(
    found: Findings, wait: Wait, history: History, case: Case, records: Records
) -> Findings:
    """Turn care into a question for staff if the wait may be voluntary or over.

    Care has no time limit, but covers only the wait for the first flight that they can take. The
    desk cannot tell why someone passed up a flight, or whether a silent passenger is still
    stranded.
    """
    if (weeks := (timezone.now() - wait.since) // _ASK_STAFF_EVERY) > 0:
        doubt, certain = (
            for_staff(f"This is week {weeks + 1} of the wait, and they may be home"),
            {},
        )
    elif sooner := _sooner_departure(wait, history, records):
        doubt, certain = _BY_CHOICE, _on(_today(wait), replace(wait, until=sooner), case, records)
    else:
        return found
    return {
        head: doubt if finding.owed and not (head in certain and certain[head].owed) else finding
        for head, finding in found.items()
    }


def _sooner_departure(wait: Wait, history: History, records: Records) -> datetime | None:
    """Return the departure of the earliest flight that they were offered and passed up.

    Returns None if it was the airline that moved them.
    """
    has_chosen = any(segment.from_offer_id for segment in history.current)
    if not (history.lost or has_chosen):
        return None
    segments, last = history.since(history.original), history.current[-1].flight
    shown = [
        legs[0].flight.estimated_departs
        for segment in segments
        for legs in records.passed_over[segment.pk]
        if legs[0].flight.origin == wait.flight.origin
        and not any(leg.flight.is_cancelled for leg in legs)
        and (history.lost or legs[-1].flight.estimated_arrives < last.estimated_arrives)
    ]
    # Until they choose, only a flight that has already left counts as passed up.
    before = timezone.now() if history.lost else wait.until
    return min((at for at in shown if before and at < before), default=None)


def present_wait(history: History) -> Wait:
    """Return the first wait that is not over: the journey's longest, or a long connection."""
    longest = _unavoidable_wait(history)
    promised = {segment.flight.origin: segment.promised_departure for segment in history.original}
    ready = {history.current[0]: history.original[0].promised_departure} | {
        onward: max(arrived, promised.get(onward.flight.origin, arrived))
        for inbound, onward in pairwise(history.current)
        if (arrived := inbound.flight.estimated_arrives)
    }
    waits = [longest]
    for segment, since in ready.items():
        if segment in history.lost:
            break
        until = segment.flight.estimated_departs
        is_cut_short = longest.until != longest.flight.estimated_departs and not history.lost
        if (
            segment.flight != longest.flight
            and until - since >= _LONG_CONNECTION
            and not is_cut_short
        ):
            waits.append(Wait(segment.flight, since, until))
    now = timezone.now()
    open_waits = (wait for wait in waits if wait.until is None or wait.until > max(wait.since, now))
    return min(open_waits, key=lambda wait: wait.since, default=longest)


def _unavoidable_wait(history: History) -> Wait:
    """Return the journey's wait, ending it when a delayed flight that they gave up leaves.

    From then on they are waiting by choice.
    """
    wait = history.wait(history.original)
    was_moved = any(segment.state == Segment.State.MOVED for segment in history.replaced)
    if wait.until and history.could_have_stayed and not was_moved:
        stayed = replace(history, current=history.original, missed=[]).wait(history.original)
        if stayed.until and stayed.since < stayed.until < wait.until:
            return replace(wait, until=stayed.until)
    return wait


def _today(wait: Wait) -> date:
    return _day(max(wait.since, timezone.now()), wait)


def _day(at: datetime, wait: Wait) -> date:
    return day_at(at, wait.flight.origin_airport.zone)
