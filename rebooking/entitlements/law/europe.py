"""Regulation 261/2004, as the EU's court reads it (EU261) and as the UK retained it (UK261)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date

from rebooking.core.airports import kilometres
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
    percentage,
)

FRENCH_OVERSEAS = frozenset({"GF", "GP", "MF", "MQ", "RE", "YT"})
"""The EU's outermost regions with their own country codes. Spain's and Portugal's have none."""

_MEMBERS = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK"
EUROPEAN_UNION = frozenset(_MEMBERS.split()) | FRENCH_OVERSEAS | {"AX"}
UNDER_EU261 = EUROPEAN_UNION | {"CH", "IS", "LI", "NO"}

_ARTICLE = phrase("{law}, Article {article}")
_LEAVES_EARLY = phrase("The flight leaves over an hour early")
_LEAVES_LATE = phrase("The flight leaves 5 hours or more late")
_CARE = phrase("Care while waiting, whatever the cause")
_IN_FULL = phrase("{what}, on a trip of {distance}")
_HALVED = phrase("{what}, on a trip of {distance}, halved for arriving within {hours} hours")


@dataclass(frozen=True)
class Band:
    """A range of flight distances, which sets the amounts and time limits."""

    up_to_km: float
    hours: int
    """Care starts at this delay, and a rerouting within it halves the compensation."""
    downgrade_percent: int
    words: str


SHORT = Band(1500, 2, 30, phrase("1,500 km or less"))
MEDIUM = Band(3500, 3, 50, phrase("over 1,500 km"))
LONG = Band(math.inf, 4, 75, phrase("over 3,500 km"))


@dataclass(frozen=True)
class Window:
    """With this much notice, no compensation is owed if the new times are within these limits."""

    notice: int
    early_at_most: int
    late_under: int


def band(km: float, *, within_the_union: bool = False) -> Band:
    """Return the band for a distance. A trip within the EU is never long-haul."""
    found = next(candidate for candidate in (SHORT, MEDIUM, LONG) if km <= candidate.up_to_km)
    return MEDIUM if found is LONG and within_the_union else found


@dataclass(frozen=True, kw_only=True)
class Edition:
    """One of the two laws as in force from `since`. Durations are in minutes."""

    since: date
    name: str
    covers: Callable[[Case], bool]
    currency: str
    amounts: dict[Band, int]
    is_the_union: bool
    ample_notice: int = 14 * DAY
    windows: tuple[Window, ...] = (Window(7 * DAY, 2 * HOUR, 4 * HOUR), Window(0, HOUR, 2 * HOUR))
    brought_forward_over: int = HOUR
    refund_from: int = 5 * HOUR
    compensation_from: int = 3 * HOUR
    disputed_delays: tuple[int, ...] = ()
    days_to_answer: int | None = None
    extraordinary_nights: int | None = None
    """How many hotel nights a carrier must pay for in extraordinary circumstances, if limited."""

    def refund_period(self, case: Case) -> Period:
        return Period(7, f"7 days: {self.name}, Article 8")

    def period_to_compensate(self, case: Case) -> Period | None:
        if case.event == Event.DENIED_BOARDING:
            return Period(0, f"The same day: {self.name}, Article 4(3)", runs_from=Start.FLIGHT)
        if case.event == Event.DOWNGRADED:
            return Period(7, f"7 days: {self.name}, Article 10", runs_from=Start.FLIGHT)
        days = self.days_to_answer
        return Period(days, f"{days} days: {self.name}, Article 7") if days else None

    def judge(self, case: Case) -> Award:
        meals = self._meals(case)
        return Award(self._refund(case), self._compensation(case), meals, self._hotel(meals, case))

    def _band(self, case: Case) -> Band:
        is_within = self.is_the_union and case.countries <= UNDER_EU261
        return band(kilometres(case.origin, case.destination), within_the_union=is_within)

    def _is_brought_forward(self, case: Case) -> bool:
        return case.leaves_early_by > self.brought_forward_over

    def _counts_as_cancelled(self, case: Case) -> bool:
        is_retimed = case.event in (Event.DELAYED, Event.SCHEDULE_CHANGE)
        return case.event == Event.CANCELLED or (is_retimed and self._is_brought_forward(case))

    def _refund(self, case: Case) -> Finding:
        if case.travels:
            return TRAVELLED
        triggers = {
            WAS_CANCELLED: case.event == Event.CANCELLED,
            WAS_DENIED_BOARDING: case.event == Event.DENIED_BOARDING,
            _LEAVES_EARLY: self._counts_as_cancelled(case),
            _LEAVES_LATE: case.leaves_late_by(self.refund_from),
        }
        if trigger := next((words for words, holds in triggers.items() if holds), None):
            return Finding(True, self._rule(trigger, "8"), case.fare, self.refund_period(case))
        return not_owed(f"The flight leaves under 5 hours late ({self.name}, Article 6)")

    def _meals(self, case: Case) -> Finding:
        hours = self._band(case).hours
        is_unseated = case.event in (Event.CANCELLED, Event.DENIED_BOARDING)
        if is_unseated or self._counts_as_cancelled(case) or case.leaves_late_by(hours * HOUR):
            return Finding(True, self._rule(_CARE, "9"))
        return not_owed(f"The flight leaves under {hours} hours late ({self.name}, Article 6)")

    def _hotel(self, meals: Finding, case: Case) -> Finding:
        """Decide the hotel. Before the revision, care has no time limit (McDonagh, C-12/11)."""
        hotel, limit = hotel_with(meals, case), self.extraordinary_nights
        is_over = limit is not None and case.nights_waited >= limit
        if hotel.owed and is_over and case.cause == Cause.EXTRAORDINARY:
            return for_staff(f"The airline may stop paying after {limit} nights ({self.name})")
        return hotel

    def _compensation(self, case: Case) -> Finding:
        if case.event == Event.DOWNGRADED:
            return self._for_downgrade(case)
        finding = self._for_lost_time(case)
        if finding.owed is not False and case.is_lap_infant and case.is_free:
            return not_owed(self._rule(phrase("An infant who flies free is not covered"), "3(3)"))
        if finding.owed and case.is_lap_infant and not self.is_the_union:
            return for_staff(f"Courts have held that a lap infant's fee is no fare ({self.name})")
        if finding.owed and case.is_free:
            return for_staff(
                f"A ticket with no fare counts only if it is an award ({self.name}, Article 3(3))"
            )
        return finding

    def _for_lost_time(self, case: Case) -> Finding:
        if case.event == Event.DENIED_BOARDING:
            return self._sum(case, phrase("Denied boarding"), halved=self._is_rerouted_soon(case))
        if case.cause == Cause.EXTRAORDINARY:
            return not_owed(self._rule(phrase("The circumstances were extraordinary"), "5(3)"))
        may_be_foretold = case.event != Event.DELAYED or self._counts_as_cancelled(case)
        if may_be_foretold and case.notice >= self.ample_notice:
            return not_owed(self._rule(phrase("Notice came 14 days or more ahead"), "5(1)(c)"))
        if self._counts_as_cancelled(case):
            return self._for_cancellation(case)
        return self._for_delay(case)

    def _for_cancellation(self, case: Case) -> Finding:
        window = next(limits for limits in self.windows if max(case.notice, 0) >= limits.notice)
        is_too_early = case.leaves_early_by > window.early_at_most
        if not (is_too_early or case.arrives_late_by(window.late_under)):
            return not_owed(self._rule(phrase("The new times are close to the old"), "5(1)(c)"))
        # Azurair, C-146/20: arriving early is no reason to halve.
        arrives_early = self._is_brought_forward(case) and not case.arrives_late_by(0)
        if case.event != Event.CANCELLED or arrives_early:
            return self._sum(case, phrase("Brought forward at short notice"), halved=False)
        return self._sum(
            case, phrase("Cancelled at short notice"), halved=self._is_rerouted_soon(case)
        )

    def _for_delay(self, case: Case) -> Finding:
        if not case.travels:
            return not_owed(phrase("A delay is compensated only for those who fly (C-474/22)"))
        if case.arrival_shift is None:
            return for_staff(f"The time of arrival is not known ({self.name}, Article 7)")
        if case.arrival_shift < self.compensation_from:
            words = phrase("The trip arrives under 3 hours late")
            return not_owed(cited(words, phrase("{law}; C-402/07"), law=self.name))
        is_long_haul, halved_under = self._band(case) is LONG, LONG.hours * HOUR
        is_on_the_edge = is_long_haul and case.arrival_shift == halved_under
        if is_on_the_edge or case.arrival_shift in self.disputed_delays:
            hours = f"{case.arrival_shift / HOUR:g} hours"
            return for_staff(f"Readings of {self.name} differ on a delay of exactly {hours}")
        if self.is_the_union and case.countries & UNDER_EU261 == {"CH"}:
            return for_staff("Swiss courts differ on compensation for delay")
        halved = is_long_haul and case.arrival_shift < halved_under
        return self._sum(case, phrase("Arrival 3 hours or more late"), halved=halved)

    def _for_downgrade(self, case: Case) -> Finding:
        if not case.travels:
            return not_owed(
                f"A downgrade is repaid only to those who fly ({self.name}, Article 10)"
            )
        origin, destination = case.affected_leg
        leg = replace(case, origin=origin, destination=destination)
        overseas = leg.countries & FRENCH_OVERSEAS
        to_europe = overseas and leg.countries - overseas
        km = kilometres(origin, destination)
        percent = (band(km) if to_europe else self._band(leg)).downgrade_percent
        amount = Money(-(-case.fare.minor * percent // 100), case.fare.currency)
        words = phrase("A lower cabin: {share} of that flight's fare")
        rule = self._rule(words, "10", share=percentage(percent))
        return Finding(bool(amount.minor), rule, amount, self.period_to_compensate(case))

    def _is_rerouted_soon(self, case: Case) -> bool:
        limit = self._band(case).hours * HOUR
        return case.arrival_shift is not None and case.arrival_shift <= limit

    def _sum(self, case: Case, what: str, *, halved: bool) -> Finding:
        distance = self._band(case)
        amount = Money(self.amounts[distance] // (2 if halved else 1), self.currency)
        words = _HALVED if halved else _IN_FULL
        rule = self._rule(words, "7", what=what, distance=distance.words, hours=distance.hours)
        return Finding(True, rule, amount, self.period_to_compensate(case))

    def _rule(self, words: Phrase, article: str, **values: object) -> Phrase:
        return cited(words, _ARTICLE, law=self.name, article=article, **values)


def _under_eu261(case: Case) -> bool:
    """Whether EU261 covers the trip.

    A connection is not enough (C-451/20; for the UK, Chelluri).
    """
    area = UNDER_EU261
    enters = case.destination.country in area and case.carrier_home in area
    return case.origin.country in area or enters


def _under_uk261(case: Case) -> bool:
    home, arrives_in = case.carrier_home, case.destination.country
    return (
        case.origin.country == "GB"
        or (arrives_in == "GB" and (home == "GB" or home in EUROPEAN_UNION))
        or (arrives_in in EUROPEAN_UNION and home == "GB")
    )


_EU261 = Edition(
    since=date(2005, 2, 17),
    name=phrase("EU261"),
    covers=_under_eu261,
    currency="EUR",
    amounts={SHORT: 250_00, MEDIUM: 400_00, LONG: 600_00},
    is_the_union=True,
)
EU_EDITIONS = (
    _EU261,
    # Regulation 2026/2202 keeps the sums. Whether exactly three hours still pays is in doubt.
    replace(
        _EU261,
        since=date(2027, 10, 23),
        disputed_delays=(3 * HOUR,),
        days_to_answer=30,
        extraordinary_nights=3,
    ),
)
UK_EDITIONS = (
    Edition(
        since=date(2021, 1, 1),
        name="UK261",
        covers=_under_uk261,
        currency="GBP",
        amounts={SHORT: 220_00, MEDIUM: 350_00, LONG: 520_00},
        is_the_union=False,
    ),
)
