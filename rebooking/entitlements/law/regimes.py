"""Passenger-rights law as pure functions over dated tables. Nothing here reads the database.

An unknown fact is tried every way that it could be. Only a head whose answer then differs goes to
staff.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from rebooking.entitlements.law import canada, europe, united_states
from rebooking.entitlements.law.terms import (
    HEADS,
    Award,
    Case,
    Cause,
    Finding,
    Period,
    Regime,
    for_staff,
    not_owed,
)

Edition = united_states.Edition | europe.Edition | canada.Edition

EDITIONS: dict[Regime, Sequence[Edition]] = {
    Regime.US_DOT: united_states.EDITIONS,
    Regime.EU261: europe.EU_EDITIONS,
    Regime.UK261: europe.UK_EDITIONS,
    Regime.APPR: canada.EDITIONS,
}
NOT_COVERED = not_owed("This trip is outside that law")
NO_TABLE = for_staff("The desk has no table of the law for that date")
UNKNOWN_CAUSE = for_staff("It depends on the cause, which is not known")
UNKNOWN_CARRIER = for_staff("It depends on the carrier's home or size, which is not known")
UNKNOWN_FACTS = (NO_TABLE, UNKNOWN_CAUSE, UNKNOWN_CARRIER)

_ROUGH_WORTH = {"CAD": 0.73, "EUR": 1.12, "GBP": 1.32}
"""In dollars. Only for choosing between two laws' sums: nothing is converted at these."""

_EVERY_KIND_OF_HOME = ("US", "GB", "DE", "NO")


def judge(case: Case, regimes: Iterable[Regime] = Regime) -> Award:
    """The best that any of the regimes gives under each head, and never two of them together."""
    regimes = list(regimes)
    by_cause = [
        _agreed([_best(each, regimes) for each in _carriers(known)], UNKNOWN_CARRIER)
        for known in _causes(case)
    ]
    return _agreed(by_cause, UNKNOWN_CAUSE)


def regimes_over(case: Case) -> list[Regime]:
    """Those that cover the trip, or may."""
    return [
        regime
        for regime in Regime
        if any(EDITIONS[regime][0].covers(each) for each in _carriers(case))
    ]


def refund_periods(case: Case) -> list[Period]:
    editions = (_in_force(regime, case) for regime in regimes_over(case))
    return [edition.refund_period(case) for edition in editions if edition]


def period_to_compensate(case: Case) -> Period | None:
    """The shortest that any law over the trip allows. It holds for a sum that staff name, too."""
    editions = (_in_force(regime, case) for regime in regimes_over(case))
    periods = (edition.period_to_compensate(case) for edition in editions if edition)
    return min(filter(None, periods), key=lambda period: period.days, default=None)


def _causes(case: Case) -> list[Case]:
    return [case] if case.cause else [replace(case, cause=cause) for cause in Cause]


def _carriers(case: Case) -> Iterator[Case]:
    if case.carrier_home and case.large_carrier is not None:
        yield case
        return
    homes = [case.carrier_home] if case.carrier_home else _EVERY_KIND_OF_HOME
    sizes = [True, False] if case.large_carrier is None else [case.large_carrier]
    for home, is_large in product(homes, sizes):
        yield replace(case, carrier_home=home, large_carrier=is_large)


def _in_force(regime: Regime, case: Case) -> Edition | None:
    return next((each for each in reversed(EDITIONS[regime]) if each.since <= case.day), None)


def _best(case: Case, regimes: list[Regime]) -> Award:
    awards = [
        edition.judge(case) if (edition := _in_force(regime, case)) else Award.alike(NO_TABLE)
        for regime in regimes
        if EDITIONS[regime][0].covers(case)
    ]
    if len(awards) < 2:
        return awards[0] if awards else Award.alike(NOT_COVERED)

    def soonest(finding: Finding) -> tuple[bool, bool, int]:
        last_day = finding.within.last_day(case.day).toordinal() if finding.within else 0
        return bool(finding.owed), finding.owed is None, -last_day

    return Award(
        refund=max((each.refund for each in awards), key=soonest),
        compensation=max((each.compensation for each in awards), key=_worth),
        meals=max((each.meals for each in awards), key=soonest),
        hotel=max((each.hotel for each in awards), key=soonest),
        refund_is_automatic=any(each.refund_is_automatic for each in awards),
    )


def _worth(finding: Finding) -> tuple[bool, float]:
    """A disputed sum may be the largest, so it comes before every settled one."""
    amount = finding.amount
    dollars = float(amount.decimal) * _ROUGH_WORTH.get(amount.currency, 1) if amount else 0
    return finding.owed is None, dollars


def _agreed(awards: list[Award], otherwise: Finding) -> Award:
    if len(awards) == 1:
        return awards[0]

    def agreed(head: str) -> Finding:
        findings: list[Finding] = [getattr(each, head) for each in awards]
        is_one_answer = len({(each.owed, each.amount) for each in findings}) == 1
        return findings[0] if is_one_answer else otherwise

    refund, compensation, meals, hotel = map(agreed, HEADS)
    is_automatic = all(each.refund_is_automatic for each in awards)
    return Award(refund, compensation, meals, hotel, is_automatic)
