"""The rights of stored bookings, in a number of queries that does not grow with theirs."""

from collections.abc import Iterable

from rebooking import trips
from rebooking.core.money import Money
from rebooking.entitlements import care, compensation, facts, histories, law, refunds
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import HOUR, Finding, Period
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import Debt, Question, RefundDue, Rights
from rebooking.models import Booking, Flight, Offer, Segment
from rebooking.models.rights import Head

_DISRUPTED_FROM = 2 * HOUR


def of_booking(booking: Booking, *, but_for: Offer | None = None) -> Rights:
    """`but_for` is an accepted offer of compensation, to count as not yet asked for."""
    records = Records([booking])
    if but_for:
        claims = records.claims[booking.pk]
        claims[:] = [claim for claim in claims if claim.offer_id != but_for.pk]
    return _assess(booking, records)


def of_bookings(bookings: Iterable[Booking]) -> dict[int, Rights]:
    """By booking id. Give it some hundreds at a time."""
    records = Records(bookings)
    return {pk: _assess(booking, records) for pk, booking in records.bookings.items()}


def refund_due(booking: Booking) -> RefundDue | None:
    """What was paid for the rest of the trip, if it is owed and is the desk's to pay."""
    return _refund_alone(booking, Records([booking])).refund


def refund_right(booking: Booking) -> str:
    return refund_rights([booking])[booking.pk]


def refund_rights(bookings: Iterable[Booking]) -> dict[int, str]:
    """By booking id, what to tell each passenger before offering anything else."""
    records = Records(bookings)
    return {pk: _refund_alone(each, records).refund_right for pk, each in records.bookings.items()}


def owes_refund_for(booking: Booking, segments: Iterable[Segment]) -> bool:
    """Whether the journeys of these segments, which a request may have frozen, are owed one."""
    records, wanted = Records([booking]), set(segments)
    theirs = (each for each in _touched(booking, records) if wanted.intersection(each.current))
    return any(refunds.judge(history, records)[0].owed for history in theirs)


def refund_periods(booking: Booking, segments: Iterable[Segment]) -> list[Period]:
    """The time that each law over these segments' journeys allows for a refund."""
    records, wanted = Records([booking]), set(segments)
    theirs = (each for each in histories.of(booking, records) if wanted.intersection(each.current))
    cases = (facts.case(history, history.original, records) for history in theirs)
    return [period for case in cases for period in law.refund_periods(case)]


def _refund_alone(booking: Booking, records: Records) -> Rights:
    rights = Rights()
    _add_refund(rights, booking, _touched(booking, records), records)
    return rights


def _touched(booking: Booking, records: Records) -> list[History]:
    return [history for history in histories.of(booking, records) if not history.is_untouched]


def _assess(booking: Booking, records: Records) -> Rights:
    rights, touched = Rights(), _touched(booking, records)
    _add_refund(rights, booking, touched, records)
    kept = _add_what_was_owed_before(rights, booking, records)
    for history in touched:
        case = facts.case(history, history.original, records)
        is_long = case.leaves_late_by(_DISRUPTED_FROM) or case.arrives_late_by(_DISRUPTED_FROM)
        rights.is_disrupted |= is_long or bool(history.replaced)
        for head, finding in compensation.findings(history, case, records).items():
            if not (head == Head.COMPENSATION and history.anchor in kept):
                _add_compensation(rights, head, finding, history, records)
        for head, finding in care.findings(history, case, records).items():
            _add_care(rights, head, finding, history, records)
    return rights


def _add_what_was_owed_before(rights: Rights, booking: Booking, records: Records) -> set[Flight]:
    """A change by choice forfeits no compensation. Returns the anchors of the journeys with any."""
    anchors: set[Flight] = set()
    for history in histories.before_changes_by_choice(booking, records):
        rights.is_disrupted = True
        case = facts.case(history, history.original, records)
        finding = compensation.findings(history, case, records)[Head.COMPENSATION]
        if finding.owed is not False and history.anchor not in anchors:
            anchors.add(history.anchor)
            _add_compensation(rights, Head.COMPENSATION, finding, history, records)
    return anchors


def _add_refund(rights: Rights, booking: Booking, touched: list[History], records: Records) -> None:
    ahead = trips.ahead(records.segments[booking.pk], records.transfers) if touched else []
    owed = []
    for history in (each for each in touched if set(ahead).intersection(each.current)):
        finding, is_automatic = refunds.judge(history, records)
        if finding.owed:
            owed.append((finding.rule, is_automatic))
        elif finding.owed is None:
            rights.questions.append(_question(Head.REFUND, finding, history, records))
        if finding.owed is not False or _may_be_rebooked(history, records):
            rights.breaks.append(refunds.break_in(history))
            rights.is_disrupted = True
    if not owed:
        return
    rights.not_refunded_here = refunds.why_not_refundable(booking)
    paid = Segment.paid_for(ahead, len(records.passengers[booking.pk])).total
    if paid and not rights.not_refunded_here:
        rights.refund = RefundDue(ahead, Money(paid, booking.currency), *owed[0])


def _may_be_rebooked(history: History, records: Records) -> bool:
    moved = [each.pk for each in history.current if each not in history.agreed]
    journeys = trips.journeys(history.current, records.transfers, moved=moved)
    return any(journey.is_broken for journey in journeys)


def _add_compensation(
    rights: Rights, head: Head, finding: Finding, history: History, records: Records
) -> None:
    if finding.owed is None:
        rights.questions.append(_question(head, finding, history, records))
    elif finding.owed and finding.amount:
        left = compensation.left_to_claim(head, finding.amount, history, records)
        if left.minor:
            debt = Debt(head, left, finding.rule, history.anchor, finding.within)
            rights.compensation.append(debt)
    elif finding is compensation.NOT_YET:
        rights.may_follow = True
    elif head == Head.COMPENSATION and finding != law.NOT_COVERED:
        rights.no_compensation = finding.rule


def _add_care(
    rights: Rights, head: Head, finding: Finding, history: History, records: Records
) -> None:
    if finding.owed is None:
        rights.questions.append(_question(head, finding, history, records))
    elif finding.owed and (left := care.left_to_claim(head, history, records)).minor:
        rights.care.append(Debt(head, left, finding.rule, history.anchor, day=care.today(history)))


def _question(head: Head, finding: Finding, history: History, records: Records) -> Question:
    culprits = histories.culprits(history.since(history.original))
    unexplained = [
        each.flight
        for each in culprits
        if finding == law.UNKNOWN_CAUSE
        and not (each.flight.cause or each.flight_id in records.causes)
    ]
    return Question(head, finding.rule, history.anchor, unexplained)
