"""What a recovery plan will cost, how that compares with the caps, and asking Finance for the rest.

`estimate` runs once, as a plan is saved. Parties on the same flights have the same rights, so the
law is asked about one of each. `outlook` compares the stored figures with today's caps.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from approvals import budgets, rates, rules
from approvals.models import CareBudget
from rebooking import entitlements
from rebooking.core import bulk, policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import USD, Money
from rebooking.entitlements import facts, law
from rebooking.entitlements.law.terms import DAY, Case, Cause
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Segment
from rebooking.models.recovery import Reason
from rebooking.models.rights import Head
from rebooking.recovery.planning import Plan
from rebooking.recovery.stranded import StrandedBooking
from review.models import Recovery

REFUND_SHARE_WITH_SEATS, REFUND_SHARE_WITHOUT = 0.1, 0.5
"""The shares of passengers who are assumed to take a refund. They are guesses, not measurements."""
EXTRA_DAYS_WITH_SEATS, EXTRA_DAYS_WITHOUT = 1, 2
"""At the most, a wait is this much longer than planned, or than one night if there is no seat."""

_LABELS = {
    Head.REFUND: "Refunds",
    Head.COMPENSATION: "Compensation",
    Head.MEAL: "Meals",
    Head.HOTEL: "Hotels",
}
_CARE = (Head.MEAL, Head.HOTEL)
_AT_A_TIME = 500
_MANY_UNITS = 10**9
"""Enough of any currency that rounding its value to a cent does not matter."""


# Estimating


class _Party(NamedTuple):
    """A booking's stranded passengers, with the times of the flights that the plan has for them."""

    booking: Booking
    size: int
    case: StrandedBooking | None = None
    leaves: datetime | None = None
    arrives: datetime | None = None


class _Range(NamedTuple):
    """A likely sum and the most, in minor units."""

    currency: str
    likely: int
    most: int


@dataclass(frozen=True)
class _Terms:
    """What each passenger in one position is owed."""

    aircraft_id: int
    may_refund: bool
    compensation: _Range | None
    days: dict[Head, tuple[int, int]]
    """The likely and the most days of each kind of care."""


@policy.read_once()
def estimate(plan: Plan) -> dict[str, Any]:
    """Estimate what the passengers in a plan will be paid, as JSON for `Recovery.cost`."""
    parties = list(_parties(plan))
    trips = defaultdict(list)
    ahead = Segment.objects.filter(state=Segment.State.ACTIVE, flown=False)
    for segment in bulk.load_among(ahead, "booking", {party.booking.pk for party in parties}):
        trips[segment.booking_id].append(segment)

    def position(party: _Party) -> Hashable:
        flights = frozenset(segment.flight_id for segment in trips[party.booking.pk])
        return flights, party.leaves, party.arrives

    examples = {position(party): party for party in parties}
    terms = {
        key: found
        for batch in bulk.batches(examples, _AT_A_TIME)
        for key, found in zip(batch, _terms_of([examples[key] for key in batch]), strict=True)
    }
    tally = _Tally()
    for party in parties:
        if theirs := terms[position(party)]:
            tally.add(party, theirs, trips[party.booking.pk])
    return tally.as_json()


def _parties(plan: Plan) -> Iterator[_Party]:
    for case, steps, _ in plan.moves:
        out = [step.flight for step in steps if not step.is_return]
        new = [step.flight for step in steps if step.cabin and not step.is_return]
        leaves = (new or out)[0].estimated_departs
        arrives = max(flight.estimated_arrives for flight in out)
        yield _Party(case.booking, case.size, case, leaves, arrives)
    for case, _ in plan.unplaced:
        yield _Party(case.booking, case.size, case)
    for party in plan.left_alone:
        if party.reason != Reason.REFUND_WAITING:  # The caps already count it.
            yield _Party(party.booking, party.size)


def _terms_of(parties: list[_Party]) -> Iterator[_Terms | None]:
    """Ask the law about each party, or yield None for one whose trip is no longer broken."""
    bookings = [party.booking for party in parties]
    leaving = {
        segment.pk: party.leaves
        for party in parties
        if party.case and party.leaves
        for segment in party.case.journey.every_segment
    }
    rights = entitlements.of_bookings(bookings)
    as_planned = entitlements.expected_care(bookings, leaving)
    if_left = entitlements.expected_care(bookings, {})
    for party in parties:
        pk = party.booking.pk
        if not (rights[pk].breaks and rights[pk].cases):
            yield None
            continue
        planned, unplanned = (Counter(d.head for d in care[pk]) for care in (as_planned, if_left))
        may_be_owed = planned or unplanned or any(q.head in _CARE for q in rights[pk].questions)
        extra = EXTRA_DAYS_WITH_SEATS if party.leaves else EXTRA_DAYS_WITHOUT
        yield _Terms(
            rights[pk].breaks[0].segment.flight.aircraft_id,
            bool(rights[pk].refund),
            _compensation(rights[pk].cases[0], party),
            {head: (planned[head], planned[head] + extra) for head in _CARE if may_be_owed},
        )


def _compensation(case: Case, party: _Party) -> _Range | None:
    """Return one passenger's compensation on the planned flights, and if they are very late."""
    likely = replace(case, travels=case.arrival_shift is not None)
    if party.case and party.leaves and party.arrives:
        promised = party.case.journey.segments[0].promised_departure
        likely = replace(
            case,
            travels=True,
            departure_shift=facts.minutes(party.leaves - promised),
            arrival_shift=facts.minutes(party.arrives - party.case.due),
        )
    worst = replace(case, travels=True, departure_shift=DAY, arrival_shift=DAY)
    if (most := law.judge(worst).compensation).owed is None:
        most = law.judge(replace(worst, cause=Cause.CARRIER, reading=None)).compensation
    found = law.judge(likely).compensation
    owed = [finding.amount if finding.owed else None for finding in (found, most)]
    if (top := owed[1] or owed[0]) is None:
        return None
    planned = owed[0].minor if owed[0] and owed[0].currency == top.currency else 0
    return _Range(top.currency, planned, max(top.minor, planned))


class _Tally:
    """Adds up parties' costs, and how much of them could be paid with no decision."""

    def __init__(self) -> None:
        self.likely: dict[str, Counter[str]] = defaultdict(Counter)
        self.most: dict[str, Counter[str]] = defaultdict(Counter)
        self.automatic = [0.0, 0.0]
        self.stopped: Counter[str] = Counter()
        self.flights: Counter[int] = Counter()
        self.vouchers: dict[str, dict[str, int]] = defaultdict(dict)
        self._voucher, self._in_cents = Records([]).voucher, cache(_cents_per_minor_unit)
        self._line, self._caps = policy.APPROVAL_LINE.get().minor, rules.CapTotals.allowed()

    def add(self, party: _Party, terms: _Terms, trip: list[Segment]) -> None:
        if terms.may_refund:
            paid = sum(price.total for segment in trip for price in segment.prices(party.size))
            share = REFUND_SHARE_WITH_SEATS if party.leaves else REFUND_SHARE_WITHOUT
            self._add_cash(Head.REFUND, _Range(party.booking.currency, round(paid * share), paid))
        if each := terms.compensation:
            whole = _Range(each.currency, each.likely * party.size, each.most * party.size)
            self._add_cash(Head.COMPENSATION, whole)
        if terms.days:
            self._add_care(party, terms)

    def _add_cash(self, head: Head, sums: _Range) -> None:
        is_over = sums.most * self._in_cents(sums.currency) > self._line
        self.stopped["cash"] += is_over
        self._count(head, sums, is_automatic=not is_over)

    def _add_care(self, party: _Party, terms: _Terms) -> None:
        self.flights[terms.aircraft_id] += party.size
        cents = 0.0
        for head, (likely, most) in terms.days.items():
            one = self._voucher(head, party.booking.currency)
            self.vouchers[one.currency][head] = one.minor
            daily = one.minor * ((party.size + 1) // 2 if head == Head.HOTEL else party.size)
            self._count(head, _Range(one.currency, daily * likely, daily * most), is_automatic=True)
            cents += daily * likely * self._in_cents(one.currency)
        vouchers = sum(likely for likely, _ in terms.days.values())
        self.stopped["care"] += (
            cents > min(self._line, self._caps.customer_cap)
            or vouchers > self._caps.customer_requests
        )

    def _count(self, head: Head, sums: _Range, *, is_automatic: bool) -> None:
        self.likely[head][sums.currency] += sums.likely
        self.most[head][sums.currency] += sums.most
        if is_automatic:
            self.automatic[0] += sums.likely * self._in_cents(sums.currency)
            self.automatic[1] += sums.most * self._in_cents(sums.currency)

    def as_json(self) -> dict[str, Any]:
        return {
            "likely": self.likely,
            "most": self.most,
            "automatic": [round(cents) for cents in self.automatic],
            "stopped": self.stopped,
            "flights": self.flights,
            "vouchers": self.vouchers,
        }


def _cents_per_minor_unit(currency: str) -> float:
    many = Money(_MANY_UNITS, currency)
    dollars = rates.approximate([many], USD) or rates.in_dollars(many, rates.at_worst(currency))
    return dollars.minor / _MANY_UNITS


# Against the caps


class Line(NamedTuple):
    """One kind of cost, in each currency."""

    label: str
    likely: list[Money]
    most: list[Money]


@dataclass(frozen=True)
class Outlook:
    """A plan's cost against the limits that are in force now. Single sums are in dollars."""

    lines: list[Line]
    likely: Money | None
    most: Money | None
    automatic_likely: Money
    automatic_most: Money
    """The part that is within the approval line, and so counts toward the daily cap."""
    caps: rules.CapTotals
    daily_left: Money
    cash_over_the_line: int
    care_over_a_limit: int
    """The bookings whose care is over the line or their customer's caps."""
    without_a_rate: list[str]
    budgets: list[CareBudget]
    refused: CareBudget | None
    """The plan's latest budget that Finance declined or stopped, unless it has another."""
    missing: list[Money]
    """The care that could be stopped, and that Finance has not been asked for."""

    @property
    def is_over_the_cap(self) -> bool:
        return self.automatic_most.minor > self.daily_left.minor

    @property
    def daily_cap(self) -> Money:
        return Money(self.caps.daily_cap)

    @property
    def release_cap(self) -> Money:
        return Money(self.caps.release_cap)

    @property
    def customer_cap(self) -> Money:
        return Money(self.caps.customer_cap)


def outlook(recovery: Recovery) -> Outlook | None:
    """Compare a plan's estimate with today's caps. A plan that is not finished has none."""
    if not (cost := recovery.cost):
        return None
    lines = [
        Line(label, _sums([cost["likely"].get(head, {})]), _sums([cost["most"].get(head, {})]))
        for head, label in _LABELS.items()
    ]
    caps, today = rules.CapTotals.allowed(), rules.counting_today(timezone.now())
    left = max(caps.daily_cap - today.aggregate(used=Sum("usd_cents", default=0))["used"], 0)
    care = Counter(
        {sum_.currency: sum_.minor for sum_ in _sums(cost["most"].get(h, {}) for h in _CARE)}
    )
    unrated = [code for code in sorted(care) if code != USD and not rates.fresh(code)]
    # Refunds can use the cap up first, so all of the care is at risk if the whole does not fit.
    is_at_risk = cost["automatic"][1] > left or cost["stopped"].get("care") or unrated
    theirs = [
        budget
        for budget in budgets.current().select_related("asked_by", "decided_by")
        if cost["flights"] and cost["flights"].keys() <= budget.flights.keys()
        if budget.state == CareBudget.State.ASKED or budgets.is_in_force(budget)
    ]
    for budget in theirs:
        # What it has paid since the plan was made is part of the plan's estimate.
        care -= budgets.left(budget, before=recovery.asked_at)
    refused = CareBudget.objects.filter(purpose=str(recovery)).exclude(reason="")
    return Outlook(
        lines=lines,
        likely=rates.approximate(_sums(cost["likely"].values()), USD),
        most=rates.approximate(_sums(cost["most"].values()), USD),
        automatic_likely=Money(cost["automatic"][0]),
        automatic_most=Money(cost["automatic"][1]),
        caps=caps,
        daily_left=Money(left),
        cash_over_the_line=cost["stopped"].get("cash", 0),
        care_over_a_limit=cost["stopped"].get("care", 0),
        without_a_rate=unrated,
        budgets=theirs,
        refused=None if theirs else refused.last(),
        missing=_sums([care]) if is_at_risk else [],
    )


@transaction.atomic
def ask_finance(recovery: Recovery, *, actor: Actor) -> CareBudget:
    """Ask Finance to approve in advance the care that a plan is missing. A repeat asks nothing."""
    actor.require(Role.LEAD)
    lock(Space.NAME, "care budgets")
    recovery.refresh_from_db()
    if recovery.state == Recovery.State.DROPPED:
        raise Stale(f"{recovery} was dropped, so there is nothing to ask for.")
    if not ((found := outlook(recovery)) and found.missing):
        raise Stale("Nothing is missing, so Finance was not asked.")
    sums = {
        total.currency: {"total": total.minor, "meal": 0, "hotel": 0}
        | recovery.cost["vouchers"][total.currency]
        for total in found.missing
    }
    return budgets.ask(str(recovery), recovery.cost["flights"], sums, actor=actor)


def _sums(by_currency: Iterable[dict[str, int]]) -> list[Money]:
    total: Counter[str] = Counter()
    for sums in by_currency:
        total.update(sums)
    return [Money(total[currency], currency) for currency in sorted(total) if total[currency]]
