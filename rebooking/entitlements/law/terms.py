"""The law's input (`Case`) and output (`Award`). Both are for one passenger."""

from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from functools import cache
from typing import NamedTuple

import holidays

from rebooking.core.airports import Airport
from rebooking.core.money import Money
from rebooking.core.phrases import Phrase, phrase

HOUR = 60
DAY = 24 * HOUR


class Regime(StrEnum):
    """A body of passenger-rights law."""

    US_DOT = "US_DOT"
    EU261 = "EU261"
    UK261 = "UK261"
    APPR = "APPR"


class Event(StrEnum):
    """What went wrong."""

    CANCELLED = "cancelled"
    DELAYED = "delayed"
    SCHEDULE_CHANGE = "schedule_change"
    DENIED_BOARDING = "denied_boarding"
    DOWNGRADED = "downgraded"


class Cause(StrEnum):
    """Why it went wrong. `SAFETY` is within the carrier's control, but required for safety."""

    CARRIER = "carrier"
    SAFETY = "safety"
    EXTRAORDINARY = "extraordinary"


class Reading(NamedTuple):
    """What a reported cause could count as under each law. Staff choose where there are several."""

    europe: tuple[Cause, ...]
    canada: tuple[Cause, ...]
    united_states: tuple[Cause, ...]

    @property
    def is_in_doubt(self) -> bool:
        return any(len(options) > 1 for options in self)

    @property
    def agreed(self) -> Cause | None:
        """The cause, if every law is sure of the same one."""
        return None if self.is_in_doubt or len(set(self)) > 1 else self.europe[0]

    def under(self, regime: Regime, supposed: Cause) -> Cause:
        """Return `supposed` if this law could read the cause so, and otherwise how it does."""
        others = {Regime.APPR: self.canada, Regime.US_DOT: self.united_states}
        options = others.get(regime, self.europe)
        return supposed if supposed in options else options[0]


class Start(StrEnum):
    """The event that starts the time to pay."""

    REQUEST = "request"
    FLIGHT = "flight"
    """The departure of the flight on which they were denied boarding or downgraded."""
    REFUND_FELL_DUE = "refund_fell_due"
    """The cancellation, or when what was offered is rejected or leaves (14 CFR 260.6(a)(2))."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """The facts of one journey, from its first airport to its last. Durations are in minutes."""

    origin: Airport
    destination: Airport
    day: date
    event: Event
    fare: Money
    travels: bool
    via: tuple[Airport, ...] = ()
    """The airports where it connects."""
    leg: tuple[Airport, Airport] | None = None
    """The flight on which they were denied boarding or downgraded, if known."""
    is_free: bool = False
    """No fare was paid, though taxes may have been."""
    is_lap_infant: bool = False
    cause: Cause | None = None
    reading: Reading | None = None
    """How each law reads the cause. `judge` gives each law its own `cause` from this."""
    carrier_home: str | None = None
    large_carrier: bool | None = True
    notice: float = 0
    departure_shift: float | None = None
    """How much later it leaves than was sold. Negative if earlier, None if there is no flight."""
    arrival_shift: float | None = None
    overnight: bool = False
    nights_waited: int = 0
    other_airport: bool = False
    more_connections: bool = False
    lower_cabin: bool = False
    less_accessible: bool = False
    """A disabled passenger has another connecting airport, or loses a feature that they need."""
    credit_card: bool = True

    @property
    def countries(self) -> set[str]:
        """The countries of its origin and destination."""
        return {self.origin.country, self.destination.country}

    @property
    def is_carriers_fault(self) -> bool:
        """Whether the cause is certainly the airline's own, for safety or not."""
        causes = self.reading.europe if self.reading else (self.cause,)
        return set(causes) <= {Cause.CARRIER, Cause.SAFETY}

    @property
    def affected_leg(self) -> tuple[Airport, Airport]:
        return self.leg or (self.origin, self.destination)

    def leaves_late_by(self, minutes: int) -> bool:
        """Whether it leaves at least this late. Having no flight at all exceeds every limit."""
        return self.departure_shift is None or self.departure_shift >= minutes

    def arrives_late_by(self, minutes: int) -> bool:
        return self.arrival_shift is None or self.arrival_shift >= minutes

    @property
    def leaves_early_by(self) -> float:
        return max(-(self.departure_shift or 0), 0)


@dataclass(frozen=True)
class Period:
    """How long the airline has to pay."""

    days: int
    rule: str
    business_days: bool = False
    runs_from: Start = Start.REQUEST
    to_the_hour: bool = False
    """Whether it is counted in hours. Otherwise it lasts until the end of its last day."""

    def last_day(self, start: date) -> date:
        if not self.business_days:
            return start + timedelta(days=self.days)
        day, left = start, self.days
        while left:
            day += timedelta(days=1)
            left -= day.weekday() < 5 and day not in _federal_holidays(day.year)
        return day


@dataclass(frozen=True)
class Finding:
    """Whether one thing, such as a refund, is owed, and the rule that says so."""

    owed: bool | None
    """None when staff must decide. `rule` then says why."""
    rule: str
    """A `Phrase` if passengers see it: why something is owed, or why no compensation is."""
    amount: Money | None = None
    within: Period | None = None


@dataclass(frozen=True)
class Award:
    """The law's whole answer: one finding under each of the four heads, or kinds of claim."""

    refund: Finding
    compensation: Finding
    meals: Finding
    hotel: Finding
    refund_is_automatic: bool = False

    @classmethod
    def alike(cls, finding: Finding) -> "Award":
        """Build an award with the same finding under every head."""
        return cls(finding, finding, finding, finding)

    @property
    def findings(self) -> dict[str, Finding]:
        return {head: getattr(self, head) for head in HEADS}


WAS_CANCELLED = phrase("The flight was cancelled")
WAS_DENIED_BOARDING = phrase("Boarding was denied")
HEADS = ("refund", "compensation", "meals", "hotel")
TRAVELLED = Finding(False, "The passenger travels, so the fare is not refunded")


@cache  # The law is asked many times for each booking, and has few rules.
def cited(rule: Phrase, source: Phrase, **values: object) -> Phrase:
    """Write a rule with its source in brackets. `values` fill the placeholders of both."""
    return Phrase("{} ({})").format(rule.format(**values), source.format(**values))


def percentage(number: int) -> Phrase:
    return phrase("{number}%", number=number)


def not_owed(rule: str) -> Finding:
    return Finding(False, rule)


def for_staff(why: str) -> Finding:
    """Build a finding that staff must decide."""
    return Finding(None, why)


def hotel_with(meals: Finding, case: Case) -> Finding:
    """Derive the hotel finding: every regime that owes meals owes a hotel for an overnight wait."""
    return not_owed("No night's wait is known") if meals.owed and not case.overnight else meals


@cache
def _federal_holidays(year: int) -> frozenset[date]:
    return frozenset(holidays.country_holidays("US", years=year, categories=("government",)))
