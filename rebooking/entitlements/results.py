"""What a booking is owed, and the sentences that tell passengers so.

Amounts are for all the passengers who are owed them, less what has already been claimed.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from operator import attrgetter

from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.entitlements import law
from rebooking.entitlements.law.terms import Case, Period, Regime
from rebooking.models import Flight, Passenger, Segment
from rebooking.models.groups import by_group
from rebooking.models.rights import Claim, Head

REFUND_RIGHT = phrase(
    "You do not have to accept other flights or a voucher. If you choose not to travel, you can "
    "have a refund of what you paid for the flights that you have not flown."
)
THROUGH_AGENCY = phrase(
    "You paid through a travel agency, so a refund of the fare comes from them. "
    "Write to us about any extras that you bought from the airline."
)
CHARGED_BACK = phrase(
    "Your bank has already taken this payment back, so there is nothing to refund."
)
TRIP_CHANGED = phrase("Your trip has changed since this was offered.")
NO_LONGER_OWED = phrase("This is no longer owed, or you have already asked for it.")
OWED_IF_FLOWN = phrase("If you accept and arrive as shown, you are owed {amount} in compensation.")
OWED_IF_ACCEPTED = phrase("If you accept, you are also owed {amount} in compensation.")
NONE_IF_ACCEPTED = phrase("If you accept, no compensation is owed. {rule}.")
NO_MORE_IF_ACCEPTED = phrase("If you accept, no further compensation is owed.")
STAFF_DECIDE_IF_ACCEPTED = phrase("If you accept, our staff decide whether compensation is owed.")


@dataclass(frozen=True)
class RefundDue:
    """A refund that is owed, and the passengers and segments that it is for."""

    passengers: list[Passenger]
    segments: list[Segment]
    amount: Money
    rule: str = ""
    by_law: "RefundDue | None" = None
    """The part that is refunded automatically: only journeys that they cannot or did not fly."""

    @property
    def first(self) -> Segment:
        """The flight that an automatic refund waits for, maybe an earlier, undisrupted one.

        For several groups, it is the last of theirs that can be flown.
        """
        automatic = self.by_law.segments if self.by_law else self.segments
        firsts = (
            next(leg for leg in theirs if leg in automatic or not leg.flight.has_left)
            for theirs in by_group(self.segments)
            if not set(theirs).isdisjoint(automatic)
        )
        return max(firsts, key=lambda s: (not s.flight.is_cancelled, s.flight.estimated_departs))

    def plus(self, other: "RefundDue | None") -> "RefundDue":
        """Add another group's refund to this one."""
        if other is None:
            return self
        return RefundDue(
            sorted([*self.passengers, *other.passengers], key=attrgetter("pk")),
            sorted([*self.segments, *other.segments], key=attrgetter("promised_departure", "pk")),
            Money(self.amount.minor + other.amount.minor, self.amount.currency),
            other.rule,
            self.by_law.plus(other.by_law) if self.by_law else other.by_law,
        )


@dataclass(frozen=True)
class Debt:
    """Compensation or care that is owed for one journey. `flight` is the journey's anchor."""

    head: Head
    amount: Money
    rule: str
    flight: Flight
    passengers: list[Passenger]
    within: Period | None = None
    day: date | None = None
    departure: datetime | None = None
    """When the disrupted flight leaves, for a time to pay that runs from then."""
    until: datetime | None = None
    """When the day that care is for ends, at the airport."""

    @property
    def title(self) -> str:
        return self.head.label

    def is_behind(self, claim: Claim) -> bool:
        """Whether the claim is for this debt."""
        is_same = (self.head, self.flight.pk, self.day) == (claim.head, claim.flight_id, claim.day)
        return is_same and any(map(claim.offer.is_for, self.passengers))


@dataclass(frozen=True)
class Question:
    """Something that the rules leave for staff to decide."""

    head: Head
    why: str
    flight: Flight
    unexplained: list[Flight]
    """The flights whose cause would answer it, if any."""
    takes_a_sum: bool
    """Whether staff answer with an amount. If not, it needs the cause or the carrier's details."""
    paid: Money | None = None
    """For a refund, the price of the flights in question, which the booking may no longer show."""

    @property
    def key(self) -> str:
        return f"{self.head}-{self.flight.pk}"

    def __str__(self) -> str:
        paid = f" The party paid {self.paid}." if self.paid and self.takes_a_sum else ""
        return f"{self.head.label} for {self.flight}: {self.why}.{paid}"


@dataclass(frozen=True)
class Break:
    """Why a journey that has not been made cannot be flown as agreed."""

    trouble: str
    segment: Segment
    began_at: datetime
    is_automatic: bool = False
    """Whether the law refunds the journey even if the passenger does not respond."""
    only: tuple[Passenger, ...] = ()
    """The passengers whose journey it is, unless it is everyone's."""


def each_once(breaks: Iterable[Break], party: Collection[Passenger]) -> list[Break]:
    """Join the breaks that several groups have in common."""
    alike: dict[tuple[int, str], list[Break]] = {}
    for found in breaks:
        alike.setdefault((found.segment.flight_id, found.trouble), []).append(found)
    joined = []
    for same in alike.values():
        whose = tuple(one for one in party if any(one in found.only for found in same))
        is_automatic = any(found.is_automatic for found in same)
        only = whose if len(whose) < len(party) else ()
        joined.append(replace(same[-1], is_automatic=is_automatic, only=only))
    return joined


@dataclass
class Rights:
    """Everything that one booking is owed, may yet be owed, or needs staff to decide."""

    refund: RefundDue | None = None
    not_refunded_here: str = ""
    """Why the desk cannot pay a refund that would be owed, worded for the passenger."""
    compensation: list[Debt] = field(default_factory=list)
    care: list[Debt] = field(default_factory=list)
    hotel_may_follow: bool = False
    """Whether a hotel depends only on today's last seats going."""
    questions: list[Question] = field(default_factory=list)
    if_unflown: list[Question] = field(default_factory=list)
    """Refunds for staff to decide only if the passenger asks, since nearly everyone did fly."""
    may_follow: bool = False
    """Whether compensation may yet be owed, once they have arrived or taken a refund."""
    awaits_choice: bool = False
    """Whether that is because they can still choose a flight for which less would be owed."""
    at_stake: set[Flight] = field(default_factory=set)
    """The first flight of each journey whose compensation is unclaimed, undecided or may follow."""
    no_compensation: str = ""
    """The rule under which no compensation is owed."""
    breaks: list[Break] = field(default_factory=list)
    dropped: list[Break] = field(default_factory=list)
    """Breaks whose refund would be automatic, if a report had not dropped the flight."""
    is_disrupted: bool = False
    cases: list[Case] = field(default_factory=list, compare=False)
    """The disrupted journeys, as the law sees them."""

    @property
    def laws(self) -> list[Regime]:
        """The laws that cover any of the disrupted journeys."""
        return sorted({regime for case in self.cases for regime in law.regimes_over(case)})

    @property
    def hotel(self) -> Debt | None:
        return next((debt for debt in self.care if debt.head == Head.HOTEL), None)

    @property
    def for_staff(self) -> list[Question]:
        """Every question that staff may answer."""
        return [*self.questions, *self.if_unflown]

    @property
    def refund_right(self) -> str:
        """The refund notice that must come before any other offer, or an empty string."""
        return REFUND_RIGHT if self.refund else self.not_refunded_here

    @property
    def why_no_compensation(self) -> str:
        """That none is owed and why, for the passenger, or "" if some is or may be."""
        if self.compensation or self.may_follow or not self.no_compensation:
            return ""
        return phrase("No compensation is owed. {rule}.", rule=self.no_compensation)

    def debt_behind(self, claim: Claim) -> Debt | None:
        """Return the debt that the claim is for, if it is still owed."""
        debts = (*self.compensation, *self.care)
        return next((debt for debt in debts if debt.is_behind(claim)), None)
