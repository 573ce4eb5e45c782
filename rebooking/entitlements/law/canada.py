"""Canada's Air Passenger Protection Regulations (APPR), SOR/2019-150."""

from dataclasses import dataclass
from datetime import date

from rebooking.core.money import Money
from rebooking.core.phrases import Phrase, phrase
from rebooking.entitlements.law.terms import (
    DAY,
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
    hotel_with,
    not_owed,
)

_TO_REFUND = Period(30, "30 days: APPR, section 18.2")
_TO_ANSWER = Period(30, "30 days: APPR, section 19")
_AFTER_BUMPING = Period(2, "48 hours: APPR, section 20", runs_from=Start.FLIGHT, to_the_hour=True)
_TRIGGERS = {Event.CANCELLED: WAS_CANCELLED, Event.DENIED_BOARDING: WAS_DENIED_BOARDING}
_LONG_DELAY = phrase("The delay is 3 hours or more")
_SECTION = phrase("APPR, section {section}")


@dataclass(frozen=True)
class Tier:
    """The compensation, in Canadian cents, for arriving at least this late."""

    hours_late: int
    large_carrier: int
    small_carrier: int
    denied_boarding: int

    def for_delay(self, case: Case) -> Money:
        return Money(self.large_carrier if case.large_carrier else self.small_carrier, "CAD")


@dataclass(frozen=True, kw_only=True)
class Edition:
    """The regulations as in force from `since`. Durations are in minutes."""

    since: date
    rebook_within: int | None
    """For causes outside the carrier's control: no refund is owed if a flight leaves this soon."""
    tiers: tuple[Tier, ...] = (
        Tier(9, 1000_00, 500_00, 2400_00),
        Tier(6, 700_00, 250_00, 1800_00),
        Tier(3, 400_00, 125_00, 900_00),
    )
    long_delay: int = 3 * HOUR
    short_notice: int = 14 * DAY
    care_notice_under: int = 12 * HOUR
    care_from: int = 2 * HOUR

    def covers(self, case: Case) -> bool:
        """Whether the trip touches Canada.

        Connecting there is enough (Canada Transportation Act, section 86.11(1)).
        """
        return any(stop.country == "CA" for stop in (case.origin, *case.via, case.destination))

    def refund_period(self, case: Case) -> Period:
        return _TO_REFUND

    def period_to_compensate(self, case: Case) -> Period | None:
        return _AFTER_BUMPING if case.event == Event.DENIED_BOARDING else _TO_ANSWER

    def judge(self, case: Case) -> Award:
        meals = self._meals(case)
        compensation = self._compensation(case)
        if compensation.owed and case.is_lap_infant and case.is_free:
            compensation = for_staff("The rules do not say if an infant with no fare counts (APPR)")
        return Award(self._refund(case), compensation, meals, hotel_with(meals, case))

    def _is_disrupted(self, case: Case) -> bool:
        is_unseated = case.event in (Event.CANCELLED, Event.DENIED_BOARDING)
        limit = self.long_delay
        return is_unseated or case.leaves_late_by(limit) or case.arrives_late_by(limit)

    def _refund(self, case: Case) -> Finding:
        if case.travels:
            return TRAVELLED
        if not self._is_disrupted(case):
            return not_owed("The delay is under 3 hours (APPR, sections 10 to 12)")
        trigger = _TRIGGERS.get(case.event, _LONG_DELAY)
        if case.cause != Cause.EXTRAORDINARY:
            return Finding(True, _rule(trigger, "17"), case.fare, _TO_REFUND)
        if self.rebook_within is None:
            return not_owed("The cause was outside the airline's control (APPR, section 18)")
        if case.departure_shift is None or case.departure_shift > self.rebook_within:
            words = phrase("{trigger}, with no other flight booked within 48 hours")
            return Finding(True, _rule(words, "18", trigger=trigger), case.fare, _TO_REFUND)
        return not_owed(
            "The cause was outside the airline's control, and a flight leaves within 48 hours "
            "(APPR, section 18)"
        )

    def _meals(self, case: Case) -> Finding:
        if case.cause == Cause.EXTRAORDINARY:
            return not_owed("The cause was outside the airline's control (APPR, section 10)")
        if case.event == Event.DENIED_BOARDING:
            return Finding(True, _rule(phrase("Care after denied boarding"), "16"))
        if case.notice < self.care_notice_under and case.leaves_late_by(self.care_from):
            return Finding(True, _rule(phrase("Care after a wait of 2 hours"), "14"))
        return not_owed("Care needs under 12 hours' notice and 2 hours' wait (APPR, section 14)")

    def _compensation(self, case: Case) -> Finding:
        if case.event == Event.DOWNGRADED and case.travels:
            return for_staff("The difference between the two cabins' fares is owed (APPR)")
        if case.cause != Cause.CARRIER:
            words = phrase("The cause was safety, or outside the airline's control")
            return not_owed(cited(words, phrase("APPR, sections 10 and 11")))
        if case.event == Event.DENIED_BOARDING:
            return self._for_denied_boarding(case)
        if case.notice > self.short_notice:
            return not_owed(_rule(phrase("Notice came over 14 days ahead"), "12"))
        if not case.travels and self._is_disrupted(case):
            rule = _rule(phrase("A refund was taken in place of the trip"), "19(2)")
            return Finding(True, rule, self.tiers[-1].for_delay(case), _TO_ANSWER)
        if case.arrival_shift is None:
            return for_staff("The time of arrival is not known (APPR, section 19)")
        if tier := self._tier(case):
            rule = _rule(phrase("Arrival {hours} hours or more late"), "19", hours=tier.hours_late)
            return Finding(True, rule, tier.for_delay(case), _TO_ANSWER)
        return not_owed(_rule(phrase("The trip arrives under 3 hours late"), "19"))

    def _for_denied_boarding(self, case: Case) -> Finding:
        if not case.travels or case.arrival_shift is None:
            return for_staff("Denied boarding is paid by arrival, and there is none (APPR)")
        tier = self._tier(case) or self.tiers[-1]
        rule = _rule(phrase("Denied boarding, by how late the trip arrives"), "20")
        return Finding(True, rule, Money(tier.denied_boarding, "CAD"), _AFTER_BUMPING)

    def _tier(self, case: Case) -> Tier | None:
        reached = (tier for tier in self.tiers if case.arrives_late_by(tier.hours_late * HOUR))
        return next(reached, None)


def _rule(words: Phrase, section: str, **values: object) -> Phrase:
    return cited(words, _SECTION, section=section, **values)


EDITIONS = (
    Edition(since=date(2019, 12, 15), rebook_within=None),
    Edition(since=date(2022, 9, 8), rebook_within=2 * DAY),
)
