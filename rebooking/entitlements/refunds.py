"""Deciding whether a stored booking is owed a refund, and for which flights."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import dropwhile, takewhile

from rebooking.bookings import trips
from rebooking.bookings.trips import Trouble
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements import diversions, facts, histories, law, results
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import WAS_CANCELLED, WAS_DENIED_BOARDING, Finding, for_staff
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import Break, RefundDue
from rebooking.models import Booking, Passenger, Segment
from rebooking.models.groups import Group, paid_for

State = Segment.State

REST_OF_THE_TRIP = phrase(
    "Part of the trip was refunded automatically, so the rest can be refunded too"
)
IF_UNFLOWN = for_staff("It is owed only if they did not fly, and the airline has not said")

_OWN_PROMISE = {
    Trouble.CANCELLED: WAS_CANCELLED,
    Trouble.DENIED_BOARDING: WAS_DENIED_BOARDING,
    Trouble.MISSED_CONNECTION: phrase("A connection can no longer be made"),
}
_LONG_DELAY = phrase("The delay is long")
_REMOVED = for_staff("The airline took a disrupted flight off the booking, and may have settled it")
_SKIPPED = for_staff(
    "They flew a later part of this journey, and the airline may have carried them"
)


@dataclass
class Tally:
    """Adds up one group's refund from all the journeys that are owed one."""

    group: Group
    ahead: list[Segment]
    rules: list[str] = field(default_factory=list)
    in_full: set[Segment] = field(default_factory=set)
    by_law: dict[Segment, str] = field(default_factory=dict)
    ruled: set[Segment] = field(default_factory=set)
    ruled_minor: int = 0

    def add(self, segments: list[Segment], rule: str, *, is_automatic: bool) -> None:
        self.rules.append(rule)
        self.in_full.update(segments)
        if is_automatic:
            self.by_law.update(dict.fromkeys(segments, rule))

    def add_as_ruled(self, segments: list[Segment], rule: str, per_passenger: Money) -> None:
        self.rules.append(rule)
        self.ruled.update(segments)
        self.ruled_minor += per_passenger.minor * len(self.group.passengers)

    def due(self) -> RefundDue | None:
        """Return the total refund, or None if it is zero.

        It also covers every flight still ahead, unless they have flown since the ones that are
        owed.
        """
        ruled = self.ruled - self.in_full
        owed = self.in_full | ruled
        latest = max(segment.promised_departure for segment in owed)
        has_flown_on = any(
            booked.flown and booked.promised_departure > latest for booked in self.group.segments
        )
        in_full = self.in_full if has_flown_on else self.in_full | (set(self.ahead) - ruled)
        minor = self._paid(in_full) + min(self.ruled_minor, self._paid(ruled))
        if not minor:
            return None
        currency, passengers, by_law = self.group.booking.currency, self.group.passengers, None
        if automatic := self._paid(self.by_law):
            segments = histories.in_order(self.by_law)
            rule = self.by_law[segments[0]]
            by_law = RefundDue(passengers, segments, Money(automatic, currency), rule)
        segments = histories.in_order(in_full | ruled)
        return RefundDue(passengers, segments, Money(minor, currency), self.rules[0], by_law)

    def _paid(self, segments: Iterable[Segment]) -> int:
        return self.group.paid_for(segments).total


def why_not_refundable(booking: Booking) -> str:
    """Return why the desk cannot refund this booking, for the passenger, or an empty string."""
    if booking.charged_back:
        return results.CHARGED_BACK
    return results.THROUGH_AGENCY if booking.paid_through_agency else ""


def fares_paid(
    booking: Booking, segments: Iterable[Segment], only: Collection[Passenger] = ()
) -> Money:
    """Return what all, or `only` some, paid for these segments, less any refund elsewhere."""
    return Money(paid_for(booking, segments, only).total, booking.currency)


def judge(history: History, records: Records) -> tuple[Finding, bool]:
    """Return the journey's refund finding, and whether the refund is automatic.

    The desk goes beyond the law in two ways. It always refunds a journey that cannot be completed.
    And where no law that it knows applies, it refunds a long delay.
    """
    case = facts.case(history, history.agreed, records)
    award = law.judge(replace(case, lower_cabin=True) if history.lowered else case)
    finding, trouble = award.refund, _trouble(history)
    if trouble == Trouble.DIVERTED:
        return diversions.refund_of(history.lost[0]), False
    if history.lost and (trouble == Trouble.MISSED_CONNECTION or not finding.owed):
        finding = Finding(True, _OWN_PROMISE[trouble])
    elif finding in (law.NOT_COVERED, law.NO_TABLE):
        finding = Finding(any(map(trips.was_disrupted, history.current)), _LONG_DELAY)
    if question := diversions.refund(finding, history, records):
        return question, False
    is_no_show = any(segment.no_show for segment in history.current)
    will_not_fly = is_no_show or bool(history.lost or history.reported_unflown)
    is_automatic = award.refund_is_automatic and will_not_fly
    if finding.owed and history.is_in_doubt:
        return _REMOVED, is_automatic
    if finding.owed and history.lowered and not law.judge(case).refund.owed and not history.lost:
        return facts.LOWERED, False
    if finding.owed and _flew_on(history):
        return _SKIPPED, False
    return finding, is_automatic


def unused(history: History, ahead: list[Segment], records: Records) -> list[Segment]:
    """Return the journey's segments that are still ahead, or are reported as not taken."""
    found = set(history.current).intersection(ahead)
    not_taken = [*filter(histories.is_lost, history.current), *history.stayed_away]
    if history.reported_unflown and judge(history, records)[1]:
        not_taken += history.reported_unflown
    if (
        not_taken
        and not found.issuperset(not_taken)
        and not has_another_way(history.current, records)
    ):
        rest = dropwhile(lambda segment: segment not in not_taken, history.current)
        found.update(later for later in rest if later.state == State.ACTIVE and not later.flown)
    found.update(dropped(history, records))
    return histories.in_order(found)


def presumed_flown(history: History) -> list[Segment]:
    """Return the segments of a departed journey, if no report says whether they were on board."""
    if history.lost or not history.current[-1].may_have_flown:
        return []
    return [segment for segment in history.since_last_flown if segment.state == State.ACTIVE]


def may_have_flown(segments: Iterable[Segment]) -> list[Segment]:
    """Return the segments whose flights have left, except from a no-show on within a journey."""
    return left_before(segments, lambda segment: segment.no_show)


def left_before(segments: Iterable[Segment], stops: Callable[[Segment], bool]) -> list[Segment]:
    """Return the segments that may have been flown, in each journey until one `stops`."""
    segments = histories.in_order(segments)
    if any(map(stops, segments)):
        journeys = trips.in_journeys(segments, Transfers.current())
        segments = [leg for legs in journeys for leg in takewhile(lambda s: not stops(s), legs)]
    return [segment for segment in segments if segment.may_have_flown]


def dropped(history: History, records: Records) -> list[Segment]:
    """Return the segments that the airline removed unflown, and the desk has not refunded."""
    removed = filter(histories.was_dropped, history.current)
    return [segment for segment in removed if segment.pk not in records.refunded]


def rest_after_automatic(segments: list[Segment], records: Records) -> list[Segment]:
    """Return the segments that an automatic refund left booked, unless any was flown.

    The passenger never agreed to give those up, so they stay booked but can still be refunded. A
    refund that rests on `flown: false` counts only once Finance has approved it.
    """
    if all(segment.state == State.ACTIVE for segment in segments):
        return []
    by_law = [segment for segment in segments if records.refunded.get(segment.pk)]
    in_doubt = [segment for segment in may_have_flown(by_law) if segment.state == State.FROZEN]
    if not (certain := histories.in_order(set(by_law) - set(in_doubt))):
        return []
    first = certain[0]
    trip = histories.in_order({first, *histories.booked_or_refunded(segments)})
    journey = next(legs for legs in trips.in_journeys(trip, records.transfers) if first in legs)
    earlier = takewhile(lambda leg: not leg.flown, reversed(journey[: journey.index(first)]))
    rest = histories.in_order([*earlier, *trip[trip.index(first) :]])
    rest = [segment for segment in rest if not records.refunded.get(segment.pk)]
    return [] if any(segment.flown for segment in rest) else rest


def has_another_way(journey: list[Segment], records: Records) -> bool:
    """Whether the booking has other flights for the same journey, which they can take or took.

    Some airlines list the new flight beside the old one, without marking the old one as moved.
    """
    standing = histories.booked_or_refunded(records.beside(journey[0]))
    others = [segment for segment in standing if segment not in journey]
    instead = histories.same_way(journey, others, records.transfers)
    return any(not (histories.is_lost(other) or other.no_show) for other in instead)


def break_in(history: History, *, is_automatic: bool) -> Break:
    """Describe what broke the journey, and when the passenger was told."""
    culprit = histories.disrupting_segments(history.since(history.agreed))[0]
    trouble, whose = _trouble(history), tuple(history.group.passengers)
    if trouble == Trouble.MOVED:
        new = next((booked for booked in history.current if booked not in history.agreed), culprit)
        return Break(trouble, new, new.booking.changed_at, is_automatic, whose)
    segment = history.lost[0] if history.lost else culprit
    return Break(trouble, segment, histories.notified_at(culprit), is_automatic, whose)


def _flew_on(history: History) -> bool:
    """Whether they flew a flight of this journey after one that they could not or did not take."""
    rest = dropwhile(
        lambda segment: not (histories.is_lost(segment) or segment in history.stayed_away),
        history.current,
    )
    return any(segment.flown for segment in rest)


def _trouble(history: History) -> Trouble:
    if history.lost:
        first = history.lost[0]
        if first.flight.is_cancelled:
            return Trouble.CANCELLED
        if histories.is_lost(first) and not (first.denied_boarding or first in history.missed):
            return Trouble.DIVERTED
        return Trouble.DENIED_BOARDING if first.denied_boarding else Trouble.MISSED_CONNECTION
    if history.agreed != history.current:
        return Trouble.MOVED
    wait = history.wait(history.agreed)
    return Trouble.EARLIER if wait.until and wait.until < wait.since else Trouble.DELAYED
