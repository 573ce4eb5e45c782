"""The disruption report: one computation, shown by the page, the spreadsheet and the command."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from math import ceil
from statistics import median
from typing import Any, TypeVar

from django.utils import timezone

from approvals import debts
from approvals.models import Account, RefundRequest
from rebooking.core import database
from rebooking.core.money import Money
from rebooking.models import Flight, Offer
from rebooking.models.rights import Head
from review.reporting import staff_time
from review.reporting.gathering import Contact, Request, Selection
from review.reporting.journeys import REBOOKED, REFUNDED, Journey, Outcome
from review.reporting.period import Period
from review.reporting.staff_time import Touch
from review.reporting.tables import Cell, Table, as_json

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)
Affected = Sequence[tuple[Journey, Contact]]

SELECTS = (
    "A period selects the disrupted flights that were first scheduled for those days, their "
    "passengers, and all that was done and paid for them, even on other days. Work and money that "
    "follow no disruption count on the day that they happened or were requested."
)
PASSENGERS = {
    "affected": "Affected",
    "lap_infants": "Lap infants among them",
    "told": "Sent a notice",
    "reached": "Reached",
    "rebooked": "Rebooked",
    "refunded": "Refunded",
    "restored": "Not affected in the end",
}

_NO_FLIGHT = "No disrupted flight"
_BANDS = {
    1: "Under 1 hour",
    3: "1 to 3 hours",
    6: "3 to 6 hours",
    12: "6 to 12 hours",
    24: "12 to 24 hours",
    48: "1 to 2 days",
    float("inf"): "2 days or more",
}
"""By the hours that each ends before."""
_MONEY = {
    "currency": "Currency",
    "cost": "Cost",
    "paid": "Paid",
    "unpaid": "Not yet paid",
    "elsewhere": "Settled elsewhere",
    "written_off": "Written off",
}
_CREDITS: dict[str, str] = {
    Account.CASH: "paid",
    Account.VOUCHER_LIABILITY: "paid",
    Account.PAYABLE: "unpaid",
    Account.ELSEWHERE: "elsewhere",
    Account.WRITTEN_OFF: "written_off",
}
"""The column of each account that balances a cost. Every other account is a cost."""
_STANDINGS = {
    "met": "Paid in time",
    "late": "Paid late",
    "overdue": "Overdue",
    "open": "Not yet due",
    "closed": "Closed otherwise",
}


@dataclass(frozen=True)
class Report:
    """A period's figures. `passengers` has the keys of `PASSENGERS`."""

    period: Period
    made_at: datetime
    passengers: dict[str, int]
    staff_time: timedelta
    tables: list[Table]

    @property
    def summary(self) -> Table:
        return Table(
            "passengers",
            "Passengers",
            "Each figure counts a passenger once. Those who are not affected in the end kept a "
            "flight that was reinstated or made up its delay.",
            {"figure": "Passengers", "passengers": "Number"},
            [(label, self.passengers[name]) for name, label in PASSENGERS.items()],
        )

    def as_json(self) -> dict[str, Any]:
        period = {"from": as_json(self.period.first), "to": as_json(self.period.last)}
        return {
            "period": period,
            "made_at": as_json(self.made_at),
            "passengers": self.passengers,
            "staff_seconds": as_json(self.staff_time),
        } | {
            table.key: [
                {name: as_json(cell) for name, cell in row.items()} for row in table.records()
            ]
            for table in self.tables
        }


def build(period: Period) -> Report:
    """Work out the report from the records as they stand at one moment."""
    now = timezone.now()
    with database.snapshot():
        selected = Selection(period)
        touches = staff_time.count(selected.includes)
    affected = [pair for pair in selected.journeys if pair[0].is_affected]
    restored = {pk for one, _ in selected.journeys if one.is_restored for pk in one.passengers}
    restored.difference_update(*(journey.passengers for journey, _ in affected))
    requests = selected.requests
    tables = [
        _outcomes(affected),
        _flights(affected),
        *_lateness(affected),
        _steps(affected, selected),
        _paid(requests),
        *_costs(requests),
        _owed(requests),
        _unclaimed(selected),
        *_deadlines(requests, now),
        _staff_time(touches),
    ]
    passengers = _passengers(affected) | {"restored": len(restored)}
    return Report(period, now, passengers, staff_time.total(touches), tables)


def _grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


# Passengers


def _people(journeys: Iterable[Journey]) -> int:
    return len({pk for journey in journeys for pk in journey.passengers})


def _passengers(affected: Affected) -> dict[str, int]:
    journeys = [journey for journey, _ in affected]
    return {
        "affected": _people(journeys),
        "lap_infants": len({pk for journey in journeys for pk in journey.lap_infants}),
        "told": _people(journey for journey, contact in affected if contact.told_at),
        "reached": _people(journey for journey, contact in affected if contact.reached_at),
        "rebooked": _people(journey for journey in journeys if journey.outcome in REBOOKED),
        "refunded": _people(journey for journey in journeys if journey.outcome in REFUNDED),
    }


def _outcomes(affected: Affected) -> Table:
    groups = _grouped((journey for journey, _ in affected), lambda journey: journey.outcome)
    return Table(
        "outcomes",
        "What became of them",
        "A refund counts once it is decided, and new flights once they are confirmed. A passenger "
        "with two disrupted journeys can be in two rows.",
        {"outcome": "Outcome", "passengers": "Passengers"},
        [(outcome.label, _people(groups[outcome])) for outcome in Outcome if outcome in groups],
    )


def _flights(affected: Affected) -> Table:
    figures = ("affected", "reached", "rebooked", "refunded")
    groups = _grouped(affected, lambda pair: pair[0].flight)
    counts = {flight: _passengers(theirs) for flight, theirs in groups.items()}
    worst_first = sorted(groups, key=lambda one: (-counts[one]["affected"], one.departs, one.pk))
    return Table(
        "flights",
        "Passengers by flight",
        "Each journey counts under the flight that first disrupted it, and a codeshare under its "
        "operator's number.",
        {"flight": "Flight", "day": "Day", "status": "Status", "cause": "Cause"}
        | {name: PASSENGERS[name] for name in figures},
        [
            (
                *(_name(flight), flight.date, flight.get_status_display()),
                _cause(groups[flight][0][0]),
                *(counts[flight][name] for name in figures),
            )
            for flight in worst_first
        ],
    )


def _name(flight: Flight) -> str:
    return f"{flight.code} {flight.origin}–{flight.destination}"


def _cause(journey: Journey | None) -> str:
    if journey is None:
        return _NO_FLIGHT
    return str(Flight.Cause(journey.cause).label) if journey.cause else "None reported"


def _lateness(affected: Affected) -> Iterator[Table]:
    bands, lengths = defaultdict(list), list[timedelta | None]()
    for journey, _ in affected:
        if journey.lateness is not None:
            hours = journey.lateness / timedelta(hours=1)
            bands[next(end for end in _BANDS if hours < end)].append(journey)
            lengths += [max(journey.lateness, timedelta(0))] * len(journey.passengers)
    yield Table(
        "lateness",
        "How late they arrived",
        "At the end of the journey, against the time that they were sold. For those still to "
        "arrive it is the latest estimate. Passengers with no flight are left out.",
        {"late_by": "Late by", "passengers": "Passengers", "arrived": "Have arrived"},
        [
            (label, _people(bands[end]), _people(one for one in bands[end] if one.has_arrived))
            for end, label in (_BANDS.items() if bands else ())
        ],
    )
    yield Table(
        "typical_lateness",
        "Typical lateness",
        "Of the same passengers. Arriving early counts as not late.",
        {"figure": "Passengers", "seconds": "Were late by at most"},
        [*zip(("Half", "Nine in ten"), _spread(lengths)[2:], strict=True)] if lengths else [],
    )


# Times


def _steps(affected: Affected, selected: Selection) -> Table:
    bookings = _grouped(affected, lambda pair: (pair[0].booking_id, pair[0].flight.pk)).values()
    began = [min(journey.began_at for journey, _ in theirs) for theirs in bookings]

    def until(moment: Callable[[Journey, Contact], datetime | None]) -> list[timedelta | None]:
        ends = (min(filter(None, (moment(*p) for p in pairs)), default=None) for pairs in bookings)
        return list(map(_between, began, ends))

    asked = [one for one in selected.requests if one.state != RefundRequest.State.WITHDRAWN]
    to_pay = [one for one in asked if one.paid_at or one.state in RefundRequest.UNPAID]
    steps: dict[str, list[timedelta | None]] = {
        "Disruption to notice": until(lambda _, contact: contact.told_at),
        "Disruption to reached": until(lambda _, contact: contact.reached_at),
        "Disruption to first offer": until(lambda journey, _: journey.offered_at),
        "Disruption to accepted": until(lambda journey, _: journey.accepted_at),
        "Message to reply": selected.reply_times,
        "Request to decision": [_between(one.requested_at, one.decided_at) for one in asked],
        "Decision to payment": [_between(r.decided_at, r.paid_at) for r in to_pay if r.decided_at],
        "Request to payment": [_between(one.requested_at, one.paid_at) for one in to_pay],
    }
    return Table(
        "steps",
        "How long each step took",
        "Half took no longer than the median, and nine in ten no longer than the 90th percentile. "
        "Steps that are not done are left out of both. The rows count bookings, messages "
        "and requests.",
        {
            "step": "Step",
            "count": "Done",
            "pending": "Not done",
            "median_seconds": "Median",
            "p90_seconds": "90th percentile",
        },
        [(step, *_spread(lengths)) for step, lengths in steps.items() if lengths],
    )


def _between(start: datetime, end: datetime | None) -> timedelta | None:
    return end - start if end else None


def _spread(lengths: list[timedelta | None]) -> tuple[Cell, ...]:
    """Return how many are known and unknown, the median, and the nearest-rank 90th percentile."""
    known = sorted(length.total_seconds() for length in lengths if length is not None)
    figures = (median(known), known[ceil(len(known) * 9 / 10) - 1]) if known else (None, None)
    rounded = (
        None if seconds is None else timedelta(seconds=round(seconds)) for seconds in figures
    )
    return len(known), len(lengths) - len(known), *rounded


def _staff_time(touches: Counter[Touch]) -> Table:
    return Table(
        "staff_time",
        "Staff time",
        "The counts are from the event log. The time for each is a fixed assumption, and was not "
        "measured. A hand-over counts once staff have answered or closed it.",
        {"touch": "Work", "count": "Count", "each_seconds": "Each", "seconds": "Time"},
        [(touch.label, touches[touch], touch.each, touch.each * touches[touch]) for touch in Touch],
    )


# Money


def _amount(minor: int, currency: str) -> Decimal:
    return Money(minor, currency).decimal


@cache
def _what(kind: str, ground: str) -> str:
    return str(Offer(kind=kind, ground=ground).title)


def _sums(
    requests: Iterable[Request], key: Callable[[Request, date], tuple[Cell, ...]]
) -> list[tuple[Cell, ...]]:
    """Total the journal's lines as `_MONEY`, for each key and currency, with the costliest first.

    `key` is given each line's request and month.
    """
    sums: dict[tuple[tuple[Cell, ...], str], Counter[str]] = defaultdict(Counter)
    for request in requests:
        for month, account, debit in request.lines:
            column = _CREDITS.get(account, "cost")
            sums[key(request, month), request.currency][column] += (
                debit if column == "cost" else -debit
            )
    in_order = sorted(sums.items(), key=lambda row: (row[0][1], -row[1]["cost"], str(row[0][0])))
    return [
        (*labels, currency, *(_amount(minor[name], currency) for name in list(_MONEY)[1:]))
        for (labels, currency), minor in in_order
        if any(minor.values())
    ]


def _paid(requests: list[Request]) -> Table:
    sums = _sums(requests, lambda request, _: (request.kind,))
    return Table(
        "paid",
        "Paid",
        "Cash that has left and vouchers that were issued, less any payment that came back.",
        {"kind": "Kind of offer", "currency": "Currency", "amount": "Amount"},
        [(kind, currency, paid) for kind, currency, _, paid, *_ in sums if paid],
    )


def _costs(requests: list[Request]) -> Iterator[Table]:
    def flight(request: Request, _: date) -> tuple[Cell, ...]:
        journey = request.journey
        return (_name(journey.flight), journey.flight.date) if journey else (_NO_FLIGHT, None)

    yield Table(
        "cost_by_kind",
        "Cost by kind",
        "A request is a cost once it is cleared for payment, as in the journal. Currencies are "
        "never converted. Seats on new flights are not costed.",
        {"what": "Kind"} | _MONEY,
        _sums(requests, lambda request, _: (_what(request.kind, request.ground),)),
    )
    yield Table(
        "cost_by_cause",
        "Cost by cause",
        "The cause is the one that a lead entered, or else the one that the airline last reported.",
        {"cause": "Cause"} | _MONEY,
        _sums(requests, lambda request, _: (_cause(request.journey),)),
    )
    yield Table(
        "cost_by_flight",
        "Cost by flight",
        "Goodwill and expenses count under the booking's latest disruption before the request.",
        {"flight": "Flight", "day": "Day"} | _MONEY,
        _sums(requests, flight),
    )
    yield Table(
        "cost_by_month",
        "Cost by month in the books",
        "Where the same sums are in the journal. For everything on record, they equal its totals.",
        {"month": "Month"} | _MONEY,
        sorted(_sums(requests, lambda _, month: (f"{month:%Y-%m}",)), key=lambda row: str(row[:2])),
    )


def _owed(requests: list[Request]) -> Table:
    def stage(request: Request) -> str:
        if request.state == RefundRequest.State.REJECTED:
            return "Rejected, but owed by law"
        return str(RefundRequest.State(request.state).label)

    owed = (request for request in requests if request.owed_minor)
    groups = _grouped(owed, lambda request: (request.currency, stage(request)))
    return Table(
        "owed",
        "Requested and still owed",
        "As on Finance's Owed page, whether or not it is cleared for payment.",
        {"state": "State", "currency": "Currency", "requests": "Requests", "amount": "Amount"},
        [
            (state, code, len(theirs), _amount(sum(one.owed_minor for one in theirs), code))
            for (code, state), theirs in sorted(groups.items())
        ],
    )


def _unclaimed(selected: Selection) -> Table:
    labels = {
        Head.REFUND: "Refund, if they do not travel",
        Head.MEAL: "Meal voucher, for today",
        Head.HOTEL: "Hotel voucher, for tonight",
    }
    groups = _grouped(selected.unclaimed, lambda debt: (debt[1].currency, debt[0]))
    rows: list[tuple[Cell, ...]] = [
        (
            *(labels.get(head) or str(head.label), code, len(theirs)),
            _amount(sum(amount.minor for _, amount in theirs), code),
        )
        for (code, head), theirs in sorted(groups.items())
    ]
    if selected.open_questions:
        rows.append(("Waits for staff to decide", None, selected.open_questions, None))
    return Table(
        "unclaimed",
        "Owed and not yet claimed",
        "What passengers could ask for now. Compensation that still depends on how a journey ends "
        "is left out.",
        {"what": "What", "currency": "Currency", "claims": "Claims", "amount": "Amount"},
        rows,
    )


def _deadlines(requests: list[Request], now: datetime) -> Iterator[Table]:
    def standing(request: Request) -> str:
        if request.paid_at:
            return "met" if request.paid_at <= request.due_at else "late"
        if request.owed_minor:
            return "overdue" if request.due_at <= now else "open"
        return "closed"

    legal = [request for request in requests if debts.is_legal(request.due_rule)]
    by_rule = _grouped(legal, lambda request: request.due_rule)
    counts = {rule: Counter(map(standing, by_rule[rule])) for rule in sorted(by_rule)}
    yield Table(
        "deadlines",
        "Legal deadlines",
        "Requests that a law gives a time to pay. Those closed otherwise were withdrawn, settled "
        "elsewhere, written off, or rejected with nothing left owing.",
        {"rule": "Rule"} | _STANDINGS,
        [(rule, *(count[name] for name in _STANDINGS)) for rule, count in counts.items()],
    )
    missed = (request for request in legal if standing(request) in ("late", "overdue"))
    yield Table(
        "missed_deadlines",
        "Deadlines missed",
        "Each request that was paid late or is overdue, oldest first.",
        {"booking": "Booking", "what": "Kind", "currency": "Currency", "amount": "Amount"}
        | {"rule": "Rule", "due_at": "Due", "paid_at": "Paid"},
        [
            (
                *(one.locator, _what(one.kind, one.ground), one.currency),
                *(_amount(one.amount_minor, one.currency), one.due_rule, one.due_at, one.paid_at),
            )
            for one in sorted(missed, key=lambda request: (request.due_at, request.pk))
        ],
    )
