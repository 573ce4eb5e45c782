"""What a booking is owed. Amounts are for the whole party, less what it has already asked for."""

from dataclasses import dataclass, field
from datetime import date, datetime

from rebooking.core.money import Money
from rebooking.entitlements import wording
from rebooking.entitlements.law.terms import Period
from rebooking.models import Flight, Segment
from rebooking.models.rights import Claim, Head


@dataclass(frozen=True)
class RefundDue:
    segments: list[Segment]
    amount: Money
    rule: str = ""
    by_law: "RefundDue | None" = None
    """The part that the desk raises for a silent passenger: only journeys that they cannot or did
    not fly."""

    @property
    def first(self) -> Segment:
        """The flight that an automatic refund waits for. It may be an intact one before its own."""
        automatic = self.by_law.segments if self.by_law else self.segments
        return next(leg for leg in self.segments if leg in automatic or not leg.flight.has_left)


@dataclass(frozen=True)
class Debt:
    head: Head
    amount: Money
    rule: str
    flight: Flight
    within: Period | None = None
    day: date | None = None
    departure: datetime | None = None
    """Of the flight on which it arose, for a period that runs from then."""

    @property
    def title(self) -> str:
        return self.head.label

    def is_behind(self, claim: Claim) -> bool:
        return (self.head, self.flight.pk, self.day) == (claim.head, claim.flight_id, claim.day)


@dataclass(frozen=True)
class Question:
    """Something that the tables leave to a person."""

    head: Head
    why: str
    flight: Flight
    unexplained: list[Flight]
    """The flights whose cause would answer it, if any."""
    takes_a_sum: bool
    """Otherwise only the cause or the carrier's details answer it."""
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
    """Why a journey that they have not made cannot be flown as agreed."""

    trouble: str
    segment: Segment
    began_at: datetime
    is_automatic: bool = False
    """Whether the law refunds its journey even if the passenger says nothing."""


@dataclass
class Rights:
    refund: RefundDue | None = None
    not_refunded_here: str = ""
    """Why a refund that would be owed is not the desk's to pay, in words for the passenger."""
    compensation: list[Debt] = field(default_factory=list)
    care: list[Debt] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    if_unflown: list[Question] = field(default_factory=list)
    """Refunds for staff to settle only if the passenger asks, since nearly everyone flew."""
    may_follow: bool = False
    """Whether compensation may yet be owed, once they have arrived or taken a refund."""
    awaits_choice: bool = False
    """Whether that is because they can still choose a flight for which less would be owed."""
    at_stake: set[Flight] = field(default_factory=set)
    """The first flight of each journey whose compensation is unclaimed, undecided or may follow."""
    no_compensation: str = ""
    """The rule by which none is owed."""
    breaks: list[Break] = field(default_factory=list)
    dropped: list[Break] = field(default_factory=list)
    """Those whose refund would be automatic, had a report not left the flight out."""
    is_disrupted: bool = False

    @property
    def for_staff(self) -> list[Question]:
        """Every question that staff may answer."""
        return [*self.questions, *self.if_unflown]

    @property
    def refund_right(self) -> str:
        """What to tell the passenger before offering anything else."""
        return wording.REFUND_RIGHT if self.refund else self.not_refunded_here

    def debt_behind(self, claim: Claim) -> Debt | None:
        debts = (*self.compensation, *self.care)
        return next((debt for debt in debts if debt.is_behind(claim)), None)
