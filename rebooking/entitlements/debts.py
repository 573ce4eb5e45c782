"""Adding up what a booking's groups are owed in compensation and care.

A booking has one payee, so it has one debt for each journey and head, however it was divided.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from operator import attrgetter

from rebooking.core.money import Money
from rebooking.entitlements import care, compensation, facts, histories, law
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import Case, Event, Finding
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import Debt
from rebooking.models import Passenger
from rebooking.models.rights import CARE_HEADS, Head


@dataclass(frozen=True)
class Share:
    """What one group is owed under one head, for one journey."""

    head: Head
    owed: dict[Passenger, Finding]
    history: History
    case: Case
    day: date | None = None

    @property
    def finding(self) -> Finding:
        """The first passenger's finding, which gives the rule."""
        return next(iter(self.owed.values()))

    @property
    def debt(self) -> Hashable:
        """The same for all the shares of one debt."""
        amount = self.finding.amount
        return self.head, self.history.anchor, self.day, amount and amount.currency


def of_compensation(shares: Iterable[Share], records: Records) -> list[Debt]:
    """Return the compensation that is owed and has not been claimed."""
    debts = []
    for alike in _together((s for s in shares if s.head not in CARE_HEADS), attrgetter("debt")):
        head = alike[0].head
        sums = [found.amount for share in alike for found in share.owed.values() if found.amount]
        whole = Money(sum(amount.minor for amount in sums), sums[0].currency)
        claims = {c for s in alike for c in compensation.claims_on(head, s.history, records)}
        if (left := compensation.left_to_claim(whole, claims)).minor:
            owed = _passengers(alike)
            new = [one for one in owed if not any(claim.offer.is_for(one) for claim in claims)]
            debts.append(_compensation(alike[0], left, new or owed))
    return debts


def of_care(shares: Iterable[Share], records: Records) -> list[Debt]:
    """Return the meals and hotels that are owed. Groups that wait at one airport share rooms."""
    debts = []
    for alike in _together((s for s in shares if s.head in CARE_HEADS), attrgetter("debt")):
        first = alike[0]
        vouchers = [
            care.voucher_for(first.head, there[0].finding, _passengers(there), records)
            for there in _together(alike, _airport)
        ]
        amount = Money(sum(voucher.minor for voucher in vouchers), vouchers[0].currency)
        rule, anchor = first.finding.rule, first.history.anchor
        zone = care.present_wait(first.history).flight.origin_airport.zone
        until = care.day_ends(first.day, zone) if first.day else None
        whose = _passengers(alike)
        debts.append(Debt(first.head, amount, rule, anchor, whose, day=first.day, until=until))
    return debts


def _compensation(share: Share, amount: Money, passengers: list[Passenger]) -> Debt:
    history, case, finding = share.history, share.case, share.finding
    if share.head == Head.DOWNGRADE:
        arose_on = facts.downgraded(history.current, history.original) or history.lowered
        event = Event.DOWNGRADED
    else:
        arose_on, event = histories.disrupting_segments(history.since(history.original)), case.event
    return Debt(
        share.head,
        amount,
        finding.rule,
        history.anchor,
        passengers,
        finding.within or law.period_to_compensate(replace(case, event=event)),
        departure=arose_on[0].flight.estimated_departs,
    )


def _airport(share: Share) -> str:
    return share.history.wait(share.history.original).flight.origin


def _passengers(shares: list[Share]) -> list[Passenger]:
    return sorted({one for share in shares for one in share.owed}, key=attrgetter("pk"))


def _together(shares: Iterable[Share], key: Callable[[Share], Hashable]) -> list[list[Share]]:
    found: dict[Hashable, list[Share]] = {}
    for share in shares:
        found.setdefault(key(share), []).append(share)
    return list(found.values())
