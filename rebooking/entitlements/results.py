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
    is_automatic: bool = False


@dataclass(frozen=True)
class Debt:
    head: Head
    amount: Money
    rule: str
    flight: Flight
    within: Period | None = None
    day: date | None = None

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

    @property
    def key(self) -> str:
        return f"{self.head}-{self.flight.pk}"

    @property
    def takes_a_sum(self) -> bool:
        return self.head in (Head.COMPENSATION, Head.DOWNGRADE)

    def __str__(self) -> str:
        return f"{self.head.label} for {self.flight}: {self.why}."


@dataclass(frozen=True)
class Break:
    """Why a journey that is still ahead cannot be flown as agreed."""

    trouble: str
    segment: Segment
    began_at: datetime


@dataclass
class Rights:
    refund: RefundDue | None = None
    not_refunded_here: str = ""
    """Why a refund that would be owed is not the desk's to pay, in words for the passenger."""
    compensation: list[Debt] = field(default_factory=list)
    care: list[Debt] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    may_follow: bool = False
    """Whether compensation may yet be owed, once they have arrived or taken a refund."""
    no_compensation: str = ""
    """The rule by which none is owed."""
    breaks: list[Break] = field(default_factory=list)
    is_disrupted: bool = False

    @property
    def refund_right(self) -> str:
        """What to tell the passenger before offering anything else."""
        return wording.REFUND_RIGHT if self.refund else self.not_refunded_here

    def debt_behind(self, claim: Claim) -> Debt | None:
        debts = (*self.compensation, *self.care)
        return next((debt for debt in debts if debt.is_behind(claim)), None)
