"""What thousands of bookings are owed and have not claimed, for reports.

In a storm most bookings have changed nothing, and differ from many others only in their names and
fares. Only the refund depends on the fare, so the rules are applied once for all that are alike.
Nothing is offered or paid from these answers.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from rebooking.core.money import Money
from rebooking.entitlements import assessing, histories
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Segment
from rebooking.models.groups import Group
from rebooking.models.rights import Head

_OWN_FIELDS = {"id", "booking", "own_prices", *Segment.PRICE_PARTS}
_segment_terms = attrgetter(
    *(field.attname for field in Segment._meta.fields if field.name not in _OWN_FIELDS)
)
_booking_terms = attrgetter("currency", "payment_method", "paid_through_agency", "charged_back")


class Sum(NamedTuple):
    head: Head
    amount: Money
    flight_ids: list[int]


class Unclaimed(NamedTuple):
    """One booking's sums, and the flights about which staff have a question to settle."""

    sums: list[Sum]
    questioned: list[int]


@dataclass(frozen=True)
class _Answer:
    """What every booking of one kind is owed."""

    besides_refund: list[Sum]
    refundable: list[int]
    """The refund's segments, by their position in the booking."""
    questioned: list[int]


class Assessor:
    """Assesses bookings, and reuses its answers. Use one for a single snapshot of the database."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, _Answer] = {}
        self._depend_on_offers: set[Hashable] = set()

    def unclaimed(self, booking: Booking, records: Records) -> Unclaimed:
        """Return the sums and questions that `assessing.assess` gives for the booking."""
        groups, segments = records.groups[booking.pk], records.segments[booking.pk]
        kind = _kind(groups[0], records) if len(groups) == 1 else None
        if kind and (answer := self._answers.get(self._key(kind, groups[0], records))):
            refundable = [segments[at] for at in answer.refundable]
            refund = Money(groups[0].paid_for(refundable).total, booking.currency)
            return _with_refund(answer, refund, refundable)

        rights = assessing.assess(booking, records)
        refundable = rights.refund.segments if rights.refund else []
        debts = (*rights.compensation, *rights.care)
        answer = _Answer(
            [Sum(debt.head, debt.amount, [debt.flight.pk]) for debt in debts],
            [segments.index(segment) for segment in refundable],
            [question.flight.pk for question in rights.questions],
        )
        if kind and _was_told_with_the_flight(groups[0], records):
            # Offers only ever lessen these, so they are not loaded unless one is in play.
            if debts or rights.questions or rights.hotel_may_follow:
                self._depend_on_offers.add(kind)
            self._answers[self._key(kind, groups[0], records)] = answer
        return _with_refund(answer, rights.refund.amount if rights.refund else None, refundable)

    def _key(self, kind: Hashable, group: Group, records: Records) -> Hashable:
        return (kind, _offers(group, records)) if kind in self._depend_on_offers else kind


def _with_refund(answer: _Answer, amount: Money | None, segments: list[Segment]) -> Unclaimed:
    flight_ids = [segment.flight_id for segment in segments]
    refund = [Sum(Head.REFUND, amount, flight_ids)] if amount and segments else []
    return Unclaimed([*answer.besides_refund, *refund], answer.questioned)


def _kind(group: Group, records: Records) -> Hashable | None:
    """Return what bookings that are alike have in common, or None if this one has its own story."""
    pk = group.booking.pk
    is_whole = len(group.segments) == len(records.segments[pk])
    if records.claims[pk] or records.rulings[pk] or not is_whole:
        return None
    if not all(map(_is_as_booked, group.segments)):
        return None
    return (
        _booking_terms(group.booking),
        tuple((one.type, bool(one.assistance)) for one in group.members),
        tuple(map(_segment_terms, group.segments)),
        tuple((bool(p.fare), bool(p.total)) for s in group.segments for p in group.prices(s)),
    )


def _is_as_booked(segment: Segment) -> bool:
    """Compensation for denied boarding or a downgrade depends on the fare."""
    return segment.state == Segment.State.ACTIVE and not (
        segment.denied_boarding or segment.downgraded_from or segment.flight.diverted_to
    )


def _was_told_with_the_flight(group: Group, records: Records) -> bool:
    """Whether a flight's change explains each disruption. Otherwise notice goes by the booking."""
    return all(
        history.is_untouched
        or any(s.flight.is_cancelled or histories.schedule_shift(s) for s in history.current)
        for history in histories.of_group(group, records)
    )


def _offers(group: Group, records: Records) -> Hashable:
    """Return the flights that the group has passed over, and the seats that are held for it."""
    return tuple(
        (
            tuple(tuple(leg.flight_id for leg in legs) for legs in records.passed_over[segment.pk]),
            tuple(records.departures.held_for(group, segment)),
        )
        for segment in group.segments
    )
