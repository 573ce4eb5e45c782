"""The US DOT's rules: 14 CFR Part 260 (refunds) and Part 250 (oversales)."""

from dataclasses import dataclass
from datetime import date

from rebooking.core.money import USD, Money
from rebooking.core.phrases import Phrase, phrase
from rebooking.entitlements.law.terms import (
    HOUR,
    TRAVELLED,
    WAS_CANCELLED,
    WAS_DENIED_BOARDING,
    Award,
    Case,
    Cause,
    Event,
    Finding,
    Period,
    Start,
    cited,
    for_staff,
    not_owed,
    percentage,
)

_BY_CREDIT_CARD = Period(
    7, "7 business days: 14 CFR 260.2", business_days=True, runs_from=Start.REFUND_FELL_DUE
)
_BY_OTHER_MEANS = Period(
    20, "20 days, not a credit card: 14 CFR 260.2", runs_from=Start.REFUND_FELL_DUE
)
_AFTER_BUMPING = Period(1, "24 hours: 14 CFR 250.8", runs_from=Start.FLIGHT, to_the_hour=True)
NO_COMPENSATION = not_owed(phrase("US law gives no compensation for delays or cancellations"))
_NO_CARE = not_owed("US law requires no meals or hotel")
_PART = Phrase("14 CFR {part}")
_ARRIVES_LATE = phrase("The trip arrives {hours} hours or more late")
_LEAVES_EARLY = phrase("The trip leaves {hours} hours or more early")
_OTHER_AIRPORT = phrase("The trip starts or ends at another airport")
_MORE_CONNECTIONS = phrase("The trip has more connections")
_LOWER_CABIN = phrase("The cabin is lower")
_LESS_ACCESSIBLE = phrase("The trip is less accessible")


@dataclass(frozen=True)
class Limits:
    """The delays, in minutes, that earn a refund and the higher denied-boarding rate."""

    significant_change: int
    long_after_bumping: int


@dataclass(frozen=True, kw_only=True)
class Edition:
    """The rules as in force from `since`. Durations are in minutes, and caps in cents."""

    since: date
    lower_cap: int
    upper_cap: int
    domestic: Limits = Limits(3 * HOUR, 2 * HOUR)
    international: Limits = Limits(6 * HOUR, 4 * HOUR)
    free_after_bumping: int = HOUR

    def covers(self, case: Case) -> bool:
        """Whether either end is in the US (Part 260), or a US flight was oversold (Part 250)."""
        ends = case.origin.in_united_states or case.destination.in_united_states
        was_bumped = case.event == Event.DENIED_BOARDING
        return ends or (was_bumped and case.affected_leg[0].in_united_states)

    def refund_period(self, case: Case) -> Period:
        return _BY_CREDIT_CARD if case.credit_card else _BY_OTHER_MEANS

    def period_to_compensate(self, case: Case) -> Period | None:
        return _AFTER_BUMPING if case.event == Event.DENIED_BOARDING else None

    def judge(self, case: Case) -> Award:
        refund = self._refund(case)
        is_automatic = bool(refund.owed) and case.event != Event.DENIED_BOARDING
        return Award(refund, self._compensation(case), _NO_CARE, _NO_CARE, is_automatic)

    def _limits(self, case: Case) -> Limits:
        is_domestic = case.origin.in_united_states and case.destination.in_united_states
        return self.domestic if is_domestic else self.international

    def _refund(self, case: Case) -> Finding:
        if case.travels:
            return TRAVELLED
        limit = self._limits(case).significant_change
        triggers = {
            WAS_CANCELLED: case.event == Event.CANCELLED,
            WAS_DENIED_BOARDING: case.event == Event.DENIED_BOARDING,
            _ARRIVES_LATE: case.arrives_late_by(limit),
            _LEAVES_EARLY: case.leaves_early_by >= limit,
            _OTHER_AIRPORT: case.other_airport,
            _MORE_CONNECTIONS: case.more_connections,
            _LOWER_CABIN: case.lower_cabin or case.event == Event.DOWNGRADED,
            _LESS_ACCESSIBLE: case.less_accessible,
        }
        if trigger := next((words for words, holds in triggers.items() if holds), None):
            part = "250.9" if case.event == Event.DENIED_BOARDING else "260.6"
            rule = cited(trigger, _PART, part=part, hours=limit // HOUR)
            return Finding(True, rule, case.fare, self.refund_period(case))
        hours = f"{limit // HOUR} hours or more"
        return not_owed(f"The trip neither arrives late nor leaves early by {hours} (14 CFR 260.2)")

    def _compensation(self, case: Case) -> Finding:
        if case.event == Event.DOWNGRADED and case.travels:
            return for_staff("The difference between the two cabins' fares is owed (US DOT)")
        if case.event != Event.DENIED_BOARDING:
            return NO_COMPENSATION
        if not case.affected_leg[0].in_united_states:
            return not_owed(phrase("Only flights from the US are covered (14 CFR 250.2)"))
        if case.cause == Cause.SAFETY:
            return not_owed(phrase("Seats were lost for safety, not oversold (14 CFR 250.6)"))
        if case.arrival_shift is not None and case.arrival_shift <= self.free_after_bumping:
            return not_owed(phrase("The other flight arrives within an hour (14 CFR 250.5)"))
        if case.is_lap_infant and case.is_free:
            return not_owed(phrase("An infant with no fare has no reserved space (14 CFR 250.1)"))
        if case.fare.currency != USD:
            return for_staff("The cap is in dollars, and the fare is not (14 CFR 250.5)")
        if case.is_free or not case.fare.minor:
            return for_staff("A ticket with no fare counts at its cabin's lowest (14 CFR 250.5)")
        is_long = case.arrives_late_by(self._limits(case).long_after_bumping)
        times, cap = (4, self.upper_cap) if is_long else (2, self.lower_cap)
        words = phrase("Denied boarding: {share} of the fare, up to {cap}")
        rule = cited(words, _PART, part="250.5", share=percentage(times * 100), cap=Money(cap))
        return Finding(True, rule, Money(min(times * case.fare.minor, cap)), _AFTER_BUMPING)


EDITIONS = (
    Edition(since=date(2024, 10, 28), lower_cap=775_00, upper_cap=1550_00),
    Edition(since=date(2025, 1, 22), lower_cap=1075_00, upper_cap=2150_00),
)
