"""Meals and a bed for a passenger who is waiting now. The law says when, and policy how much."""

from dataclasses import replace
from datetime import date, datetime, timedelta

from django.utils import timezone

from rebooking.core.money import Money
from rebooking.entitlements import law
from rebooking.entitlements.histories import History, Wait
from rebooking.entitlements.law.terms import DAY, HOUR, Case, Cause, Finding, hotel_with
from rebooking.entitlements.records import Records
from rebooking.models import Segment
from rebooking.models.rights import Head

_FROM_BEFORE = timedelta(hours=24)
_LONGEST_WAIT = timedelta(days=3)
_DAY_BEGINS = timedelta(hours=4)
_BEDTIME_TO_DAWN = timedelta(hours=8)
_AMPLE_NOTICE = 14 * DAY
_OWN_PROMISE_FROM = 3 * HOUR
_OWN_PROMISE = Finding(True, "The airline's promise, when a long wait is its own fault")


def findings(history: History, case: Case, records: Records) -> dict[Head, Finding]:
    wait, now = _unavoidable_wait(history), timezone.now()
    ends = min(wait.until or wait.since + _LONGEST_WAIT, wait.since + _LONGEST_WAIT)
    is_waiting = ends > wait.since and wait.since - _FROM_BEFORE <= now < ends
    is_going = all(each.state == Segment.State.ACTIVE for each in history.current)
    if not (is_waiting and is_going and history.travels is None and case.notice < _AMPLE_NOTICE):
        return {}
    # With no flight yet, it is a night's wait once the evening has come.
    leaves = wait.until or now + _BEDTIME_TO_DAWN
    case = replace(case, travels=True, overnight=_day(leaves, wait) > today(history))
    award = law.judge(case)
    is_at_fault = case.cause in (Cause.CARRIER, Cause.SAFETY)
    is_promised = is_at_fault and case.leaves_late_by(_OWN_PROMISE_FROM)
    if not award.meals.owed and is_promised and records.cares_when_at_fault:
        return {Head.MEAL: _OWN_PROMISE, Head.HOTEL: hotel_with(_OWN_PROMISE, case)}
    return {Head.MEAL: award.meals, Head.HOTEL: award.hotel}


def today(history: History) -> date:
    """The day of the wait that it now is. Midnight does not start another."""
    wait = history.wait(history.original)
    return _day(max(wait.since, timezone.now()), wait)


def left_to_claim(head: Head, history: History, records: Records) -> Money:
    booking_id, day, each = history.current[0].booking_id, today(history), records.vouchers[head]
    if any((claim.head, claim.day) == (head, day) for claim in records.claims[booking_id]):
        return Money(0)
    party = len(records.passengers[booking_id])
    return Money(each.minor * ((party + 1) // 2 if head == Head.HOTEL else party))


def _unavoidable_wait(history: History) -> Wait:
    """Whoever leaves a delayed flight for a later one waits by choice once it has gone."""
    wait = history.wait(history.original)
    was_moved = any(each.state == Segment.State.MOVED for each in history.replaced)
    if wait.until and history.could_have_stayed and not was_moved:
        stayed = replace(history, current=history.original, missed=[]).wait(history.original)
        if stayed.until and stayed.since < stayed.until < wait.until:
            return replace(wait, until=stayed.until)
    return wait


def _day(at: datetime, wait: Wait) -> date:
    return (at.astimezone(wait.flight.origin_airport.zone) - _DAY_BEGINS).date()
