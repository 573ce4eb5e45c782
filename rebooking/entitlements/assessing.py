"""Working out the `Rights` of stored bookings, and recording staff's rulings on open questions.

The number of queries does not depend on the number of bookings. A ruling changes what is owed but
pays nothing: money still needs an offer.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime

from django.db import transaction

from rebooking.bookings import trips
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.entitlements import care, compensation, debts, facts, histories, law, refunds
from rebooking.entitlements.debts import Share
from rebooking.entitlements.histories import History
from rebooking.entitlements.law import causes
from rebooking.entitlements.law.terms import HOUR, Case, Finding, Period
from rebooking.entitlements.records import Records, records_of
from rebooking.entitlements.results import Debt, Question, RefundDue, Rights, each_once
from rebooking.models import Booking, Flight, Offer, Passenger, Segment
from rebooking.models.bookings import once_per_snapshot
from rebooking.models.groups import Group
from rebooking.models.rights import CauseRuling, Head, Ruling

_LONG_DELAY = 2 * HOUR


def of_booking(booking: Booking, *, but_for: Offer | None = None) -> Rights:
    """Return everything that the booking is owed.

    `but_for` is an accepted offer of compensation to treat as not yet claimed.
    """
    if but_for is None:
        return _rights(booking)
    records = records_of(booking)
    if but_for.pk not in records.rights_but_for:
        claims = records.claims[booking.pk]
        records.claims[booking.pk] = [claim for claim in claims if claim.offer_id != but_for.pk]
        try:
            records.rights_but_for[but_for.pk] = assess(booking, records)
        finally:
            records.claims[booking.pk] = claims  # Other callers may share these records.
    return records.rights_but_for[but_for.pk]


def of_bookings(bookings: Iterable[Booking]) -> dict[int, Rights]:
    """Return the rights of many bookings, by id. Pass a few hundred at a time."""
    records = Records(bookings)
    return {pk: assess(booking, records) for pk, booking in records.bookings.items()}


def assess(booking: Booking, records: Records) -> Rights:
    """Return the rights of a booking whose records are loaded already."""
    return _assess_groups(records.groups[booking.pk], records)


def of_groups(booking: Booking, records: Records) -> list[tuple[Group, Rights]]:
    """Return each of the booking's groups, with what it is owed whatever the others choose."""
    groups = (group for group in records.groups[booking.pk] if group.passengers)
    return [(group, _assess_groups([group], records)) for group in groups]


def care_if_leaving(
    bookings: Iterable[Booking], leaving: Mapping[int, datetime]
) -> dict[int, list[Debt]]:
    """Return, by booking id, today's care that stays owed if they accept some new flights.

    `leaving` says when those leave, by the id of each segment of the journeys that they are for.
    """
    return _care_alone(bookings, leaving, lambda *of_journey: [care.findings(*of_journey)])


def expected_care(
    bookings: Iterable[Booking], leaving: Mapping[int, datetime]
) -> dict[int, list[Debt]]:
    """Like `care_if_leaving`, but for every remaining day of their waits."""
    return _care_alone(bookings, leaving, care.expected)


def _care_alone(
    bookings: Iterable[Booking],
    leaving: Mapping[int, datetime],
    days: Callable[[History, Case, Records, datetime | None], Iterable[tuple[date, care.Findings]]],
) -> dict[int, list[Debt]]:
    records, owed = Records(bookings), {}
    for pk in records.bookings:
        shares: list[Share] = []
        for group in records.groups[pk]:
            trace = (
                histories.with_removed_flights
                if histories.has_removed_flights(group)
                else histories.of_group
            )
            for history in _disrupted(trace(group, records)):
                case = facts.case(history, history.original, records)
                departs = next((leaving[s.pk] for s in history.current if s.pk in leaving), None)
                for day, found in days(history, case, records, departs):
                    _add_care(Rights(), shares, day, found, history, case, records)
        owed[pk] = debts.of_care(shares, records)
    return owed


def refund_due(
    booking: Booking, passengers: Collection[Passenger] = (), flight_ids: Collection[int] = ()
) -> RefundDue | None:
    """Return the refund for the rest of the trip, if one is owed and the desk should pay it.

    Give `passengers` for only their share. With `flight_ids` they keep their other journeys, so one
    of these flights' journeys must itself be owed a refund.
    """
    if not (passengers or flight_ids):
        return _refund_rights(booking).refund
    records = Records([booking], passengers) if passengers else records_of(booking)
    return refund_alone(booking, records, flight_ids).refund


def refund_right(booking: Booking) -> str:
    """Return the refund notice that must come before any other offer, or an empty string."""
    return _refund_rights(booking).refund_right


def refund_rights(bookings: Iterable[Booking]) -> dict[int, str]:
    """Return `refund_right` for many bookings, by id."""
    records = Records(bookings)
    return {
        pk: refund_alone(booking, records).refund_right for pk, booking in records.bookings.items()
    }


def owes_refund_for(booking: Booking, segments: Iterable[Segment]) -> bool:
    """Whether these segments' journeys are owed a refund, even if a request has frozen them."""
    records, wanted = records_of(booking), set(segments)
    for group in records.groups[booking.pk]:
        journeys = [*histories.of_group(group, records), *_with_removed(group, records)]
        for history in _disrupted(journeys):
            if wanted.intersection(history.current):
                finding, _ = refunds.judge(history, records)
                if finding.owed or history.as_ruled(Head.REFUND, finding, records).owed:
                    return True
        if wanted.intersection(refunds.rest_after_automatic(group.segments, records)):
            return True
    return False


def was_swapped(booking: Booking, removed: list[Segment]) -> bool:
    """Whether the airline has booked other flights in place of any of these removed ones."""
    records = records_of(booking)
    stretches = trips.in_journeys(histories.in_order(removed), records.transfers)
    return any(histories.swapped_for(stretch, records) for stretch in stretches)


def refund_periods(booking: Booking, segments: Iterable[Segment]) -> list[Period]:
    """Return the time to pay a refund under each law that covers these segments' journeys."""
    records, wanted = records_of(booking), set(segments)
    groups = records.groups[booking.pk]
    journeys = (j for group in groups for j in histories.with_removed_flights(group, records))
    theirs = (journey for journey in journeys if wanted.intersection(journey.current))
    cases = (facts.case(history, history.original, records) for history in theirs)
    return [period for case in cases for period in law.refund_periods(case)]


def refund_alone(booking: Booking, records: Records, flight_ids: Collection[int] = ()) -> Rights:
    """Return partial `Rights`: only the refund, its questions for staff, and the breaks."""
    rights = Rights()
    for group in records.groups[booking.pk]:
        touched = _disrupted(histories.of_group(group, records))
        _add_refund(rights, group, touched, records, flight_ids)
    return _for_the_booking(rights, [], records)


def compensation_for(anchors: set[Flight], booking: Booking, records: Records) -> Rights:
    """Return partial `Rights`: only compensation, for the journeys that begin with `anchors`."""
    rights, shares = Rights(), list[Share]()
    for group in records.groups[booking.pk]:
        earlier = (
            h for h in histories.before_changes_by_choice(group, records) if h.anchor in anchors
        )
        kept = _add_what_was_owed_before(rights, shares, earlier, records)
        for history in _disrupted(histories.with_removed_flights(group, records)):
            if history.anchor in anchors - kept:
                case = facts.case(history, history.original, records)
                found = compensation.findings(history, case, records)[Head.COMPENSATION]
                _add_compensation(rights, shares, Head.COMPENSATION, found, history, case, records)
    return _for_the_booking(rights, shares, records)


@transaction.atomic
def settle_cause(flight: Flight, cause: str, *, note: str, actor: Actor) -> CauseRuling:
    """Record why a flight was disrupted. A later ruling replaces an earlier one.

    Only a lead may, since it affects everyone on the flight.
    """
    staff = actor.require(Role.LEAD)
    if cause not in causes.RULINGS:
        raise Invalid(f"The cause is one of {', '.join(causes.RULINGS)}.")
    reported = Flight.objects.get(pk=flight.pk).cause
    if not causes.reading(reported).is_in_doubt:
        raise Refusal(f"The airline reports the cause as “{reported}”, and has the last word.")
    ruling = CauseRuling.objects.create(
        flight=flight, cause=cause, reported=reported, note=_clean_note(note), made_by=staff
    )
    events.record("rights.cause_settled", ruling, actor=actor, flight=flight.pk, cause=cause)
    return ruling


@transaction.atomic
def settle(booking: Booking, key: str, per_passenger: Money, *, note: str, actor: Actor) -> Ruling:
    """Answer the question with this key by an amount per passenger, which may be zero."""
    staff = actor.require(Role.REVIEWER, Role.LEAD)
    booking = Booking.lock(booking.pk)
    questions = {question.key: question for question in of_booking(booking).for_staff}
    if (question := questions.get(key)) is None:
        raise Stale("That question is no longer open. Nothing changed.")
    if not question.takes_a_sum:
        raise Invalid("A sum does not answer this. It needs the cause or the carrier's details.")
    if per_passenger.minor < 0:
        raise Invalid("The sum cannot be negative.")
    if (
        question.head == Head.REFUND
        and per_passenger.minor
        and per_passenger.currency != booking.currency
    ):
        raise Invalid(f"A refund is in {booking.currency}, in which this booking was paid.")
    ruling = booking.rulings.create(
        flight=question.flight,
        head=question.head,
        question=question.why,
        amount_minor=per_passenger.minor,
        currency=per_passenger.currency,
        note=_clean_note(note),
        made_by=staff,
    )
    events.record(
        "rights.settled",
        ruling,
        actor=actor,
        amount=per_passenger.minor,
        currency=per_passenger.currency,
    )
    return ruling


@once_per_snapshot
def _rights(booking: Booking) -> Rights:
    return assess(booking, records_of(booking))


@once_per_snapshot
def _refund_rights(booking: Booking) -> Rights:
    return refund_alone(booking, records_of(booking))


def _disrupted(journeys: Iterable[History]) -> list[History]:
    return [history for history in journeys if not history.is_untouched]


def _with_removed(group: Group, records: Records) -> list[History]:
    """Return the journeys from which the airline removed a disrupted, unflown flight."""
    if not histories.has_removed_flights(group):
        return []
    journeys = histories.with_removed_flights(group, records)
    return [history for history in journeys if history.is_in_doubt]


def _assess_groups(groups: Iterable[Group], records: Records) -> Rights:
    rights, shares = Rights(), list[Share]()
    for group in groups:
        touched = _disrupted(histories.of_group(group, records))
        _add_refund(rights, group, touched, records)
        if histories.has_removed_flights(group):
            touched = _disrupted(histories.with_removed_flights(group, records))
        earlier = histories.before_changes_by_choice(group, records)
        kept = _add_what_was_owed_before(rights, shares, earlier, records)
        for history in touched:
            case = facts.case(history, history.original, records)
            rights.cases.append(case)
            is_long = case.leaves_late_by(_LONG_DELAY) or case.arrives_late_by(_LONG_DELAY)
            rights.is_disrupted |= is_long or bool(history.replaced)
            for head, found in compensation.findings(history, case, records).items():
                if not (head == Head.COMPENSATION and history.anchor in kept):
                    _add_compensation(rights, shares, head, found, history, case, records)
            day, for_the_wait = care.findings(history, case, records)
            _add_care(rights, shares, day, for_the_wait, history, case, records)
    return _for_the_booking(rights, shares, records)


def _for_the_booking(rights: Rights, shares: list[Share], records: Records) -> Rights:
    """Add up the groups' shares, and list once whatever several groups have in common."""
    rights.compensation = debts.of_compensation(shares, records)
    rights.care = debts.of_care(shares, records)
    lost_time = (debt for debt in rights.compensation if debt.head == Head.COMPENSATION)
    rights.at_stake.update(debt.flight for debt in lost_time)
    rights.questions, rights.if_unflown = _once(rights.questions), _once(rights.if_unflown)
    for breaks in filter(None, (rights.breaks, rights.dropped)):
        breaks[:] = each_once(breaks, records.passengers[breaks[0].segment.booking_id])
    return rights


def _once(questions: list[Question]) -> list[Question]:
    """Keep the first question with each key. One ruling answers it for every group that has it."""
    found: dict[str, Question] = {}
    for question in questions:
        first = found.setdefault(question.key, question)
        if first is not question and first.why == question.why and first.paid and question.paid:
            paid = Money(first.paid.minor + question.paid.minor, first.paid.currency)
            found[question.key] = replace(first, paid=paid)
    return list(found.values())


def _add_what_was_owed_before(
    rights: Rights, shares: list[Share], earlier: Iterable[History], records: Records
) -> set[Flight]:
    """Add compensation that was owed before a voluntary change, which does not forfeit it.

    Returns the anchors of the journeys that have any.
    """
    anchors: set[Flight] = set()
    for history in earlier:
        rights.is_disrupted = True
        case = facts.case(history, history.original, records)
        found = compensation.findings(history, case, records)[Head.COMPENSATION]
        if any(finding.owed is not False for finding in found) and history.anchor not in anchors:
            anchors.add(history.anchor)
            _add_compensation(rights, shares, Head.COMPENSATION, found, history, case, records)
    return anchors


def _add_refund(
    rights: Rights,
    group: Group,
    touched: list[History],
    records: Records,
    flight_ids: Collection[int] = (),
) -> None:
    """Add one group's refund, breaks and refund questions. `flight_ids` picks some journeys."""

    def chosen(segments: Iterable[Segment]) -> list[Segment]:
        return [s for s in segments if not flight_ids or s.flight_id in flight_ids]

    booking, in_doubt = group.booking, _with_removed(group, records)
    if not (touched or in_doubt):
        return
    ahead = trips.ahead(group.segments, records.transfers)
    rest = refunds.rest_after_automatic(group.segments, records)
    refund = refunds.Tally(group, chosen(ahead))
    for history in (h for h in (*touched, *_disrupted(in_doubt)) if chosen(h.current)):
        unused = refunds.unused(history, ahead, records)
        if not unused and set(rest).isdisjoint(history.current):
            _add_if_unflown(rights, refund, history, records)
        if not set(unused) - refund.in_full:
            continue
        finding, is_automatic = refunds.judge(history, records)
        is_certain = finding.owed is not None or finding in law.UNKNOWN_FACTS
        ruled = finding if is_certain else history.as_ruled(Head.REFUND, finding, records)
        if ruled.owed is None:
            paid = Money(group.paid_for(unused).total, booking.currency)
            question = _question(Head.REFUND, finding, history, records)
            rights.questions.append(replace(question, paid=paid))
            if is_automatic and history.is_in_doubt:
                rights.dropped.append(refunds.break_in(history, is_automatic=True))
        elif ruled.owed and is_certain:
            refund.add(unused, finding.rule, is_automatic=is_automatic)
        elif ruled.owed and ruled.amount:
            also = (segment for other in in_doubt for segment in refunds.dropped(other, records))
            refund.add_as_ruled([*unused, *also], ruled.rule, ruled.amount)
        may_be_refunded = is_certain and finding.owed is not False
        is_ahead = not set(ahead).isdisjoint(unused)
        if not history.is_in_doubt and (
            may_be_refunded or (is_ahead and history.is_broken(records.transfers))
        ):
            rights.breaks.append(refunds.break_in(history, is_automatic=is_automatic))
            rights.is_disrupted = True
    if rest := [segment for segment in chosen(rest) if segment.state == Segment.State.ACTIVE]:
        refund.add(rest, refunds.REST_OF_THE_TRIP, is_automatic=False)
    if refund.rules:
        rights.not_refunded_here = refunds.why_not_refundable(booking)
        if not rights.not_refunded_here and (due := refund.due()):
            rights.refund = due.plus(rights.refund)


def _add_if_unflown(
    rights: Rights, refund: refunds.Tally, history: History, records: Records
) -> None:
    """Add a question that lets staff refund a significantly changed flight that was not taken."""
    if not ((left := refunds.presumed_flown(history)) and refunds.judge(history, records)[0].owed):
        return
    ruled = history.as_ruled(Head.REFUND, refunds.IF_UNFLOWN, records)
    if ruled.owed is None:
        paid = Money(history.group.paid_for(left).total, history.group.booking.currency)
        question = _question(Head.REFUND, ruled, history, records)
        rights.if_unflown.append(replace(question, paid=paid))
    elif ruled.owed and ruled.amount:
        refund.add_as_ruled(left, ruled.rule, ruled.amount)


def _add_compensation(
    rights: Rights,
    shares: list[Share],
    head: Head,
    found: list[Finding],
    history: History,
    case: Case,
    records: Records,
) -> None:
    """Add one group's compensation to `shares`. `found` has one finding per passenger."""
    passengers = zip(history.group.passengers, found, strict=True)
    owed = {one: finding for one, finding in passengers if finding.owed and finding.amount}
    question = next((finding for finding in found if finding.owed is None), None)
    awaits_choice = compensation.AWAITS_CHOICE in found
    may_follow = awaits_choice or compensation.NOT_YET in found
    is_open = may_follow or question is not None
    if owed:
        shares.append(Share(head, owed, history, case))
    elif head == Head.COMPENSATION and not is_open and found[0] != law.NOT_COVERED:
        rights.no_compensation = found[0].rule
    if question:
        rights.questions.append(_question(head, question, history, records))
    rights.may_follow |= may_follow
    rights.awaits_choice |= awaits_choice
    if is_open and head == Head.COMPENSATION:
        rights.at_stake.add(history.anchor)


def _add_care(
    rights: Rights,
    shares: list[Share],
    day: date,
    found: care.Findings,
    history: History,
    case: Case,
    records: Records,
) -> None:
    rights.hotel_may_follow |= found.get(Head.HOTEL) is care.FLIGHT_TODAY
    for head, finding in found.items():
        if finding.owed is False:
            continue
        passengers = care.not_yet_cared_for(head, day, history, records)
        if not (passengers and care.voucher_for(head, finding, passengers, records).minor):
            continue
        if finding.owed:
            shares.append(Share(head, dict.fromkeys(passengers, finding), history, case, day))
        else:
            rights.questions.append(_question(head, finding, history, records))


def _question(head: Head, finding: Finding, history: History, records: Records) -> Question:
    culprits = histories.disrupting_segments(history.since(history.original))
    unexplained = [
        segment.flight
        for segment in culprits
        if finding == law.UNKNOWN_CAUSE
        and causes.reading(segment.flight.cause).is_in_doubt
        and segment.flight_id not in records.causes
    ]
    takes_a_sum = head in (Head.COMPENSATION, Head.DOWNGRADE) or finding not in law.UNKNOWN_FACTS
    return Question(head, finding.rule, history.anchor, unexplained, takes_a_sum)


def _clean_note(note: str) -> str:
    if not note.strip():
        raise Invalid("Say what this rests on.")
    return note.strip()
