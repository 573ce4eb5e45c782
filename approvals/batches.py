"""Requests as an approver sees them together: by flight, with their shared evidence said once.

`waiting` groups Finance's queue by flight. `sheet` lays some flights' requests out, with the
exceptions apart. `door.approve_together` then calls `read` again under the bookings' locks, and
approves only the rows that still have the fingerprint that the sheet showed. Nothing here writes.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from statistics import median_low

from django.db.models import Count, Min, Sum
from django.urls import reverse
from django.utils import timezone

from approvals import evidence, rules
from approvals.models import Reason, RefundRequest
from rebooking import entitlements
from rebooking.core import policy
from rebooking.core.locks import MAX_KEYS
from rebooking.core.models import Role, Staff
from rebooking.core.money import Money
from rebooking.entitlements.records import Records
from rebooking.models import Flight, Offer
from rebooking.models.flights import same_aircraft

MAX_ROWS = MAX_KEYS
"""More would lock every booking on the desk, and not only these."""
MAX_FLIGHTS = 200
"""As many as fit in a page's address."""

UNUSUAL_FACTOR = 4
"""A refund is unusual at over this many times its flight's median, for each passenger."""
MANY_BOOKINGS = 4
"""A customer with requests on this many bookings is unusual."""

_AWAITING = RefundRequest.objects.filter(state=RefundRequest.State.AWAITING_APPROVAL)
_TITLES: dict[str, str] = {
    Offer.Kind.VOUCHER: "Meals and hotels",
    Offer.Kind.REFUND: "Refunds",
    Offer.Kind.COMPENSATION: "Compensation",
}
_LAWS = {"US_DOT": "US DOT rules", "EU261": "EU 261", "UK261": "UK 261", "APPR": "Canada's APPR"}


# The queue, by flight


@dataclass
class Waiting:
    """One kind of request that waits for a decision, on one flight or several."""

    kind: str
    flights: list[Flight]
    due_at: datetime
    count: int = 0
    minor: Counter[str] = field(default_factory=Counter)
    parts: list["Waiting"] = field(default_factory=list)
    """For several flights, each one's own."""

    @property
    def title(self) -> str:
        return _TITLES[self.kind]

    @property
    def sums(self) -> list[Money]:
        return _as_money(self.minor)

    @property
    def is_overdue(self) -> bool:
        return self.due_at <= timezone.now()

    def get_absolute_url(self) -> str:
        query = {"kind": self.kind, "flight": [flight.pk for flight in self.flights]}
        return reverse("approvals:together", query=query)


def waiting() -> list[Waiting]:
    """Group the waiting requests by flight, and the flights into what one decision can cover.

    Flights go together if they have the same cause. The soonest deadline comes first.
    """
    batches: list[Waiting] = []
    filling: dict[tuple[str, str], Waiting] = {}
    for part in sorted(_by_aircraft(), key=lambda part: (part.due_at, part.flights[0].pk)):
        batch = filling.get(key := (part.kind, part.flights[0].cause))
        if not batch or batch.count + part.count > MAX_ROWS or len(batch.parts) == MAX_FLIGHTS:
            batches.append(batch := Waiting(part.kind, [], part.due_at))
            filling[key] = batch
        batch.flights += part.flights
        batch.count += part.count
        batch.minor.update(part.minor)
        batch.parts.append(part)
    return batches


def on_flights(flight_ids: Collection[int], kind: str) -> list[int]:
    """Return the ids of one kind of waiting request on these flights, under any number."""
    found = _AWAITING.filter(same_aircraft(flight_ids), kind=kind).order_by("due_at", "id")
    return list(found.values_list("pk", flat=True))


def _by_aircraft() -> Iterable[Waiting]:
    groups = _AWAITING.exclude(flight=None).order_by().values_list("flight", "kind", "currency")
    sums = list(groups.annotate(count=Count("*"), minor=Sum("amount_minor"), due=Min("due_at")))
    aircraft = _aircraft({flight for flight, *_ in sums})
    found: dict[tuple[Flight, str], Waiting] = {}
    for flight_id, kind, currency, count, minor, due_at in sums:
        flight = aircraft[flight_id]
        part = found.setdefault((flight, kind), Waiting(kind, [flight], due_at))
        part.count, part.due_at = part.count + count, min(part.due_at, due_at)
        part.minor[currency] += minor
    return found.values()


def _aircraft(flight_ids: Collection[int | None]) -> dict[int | None, Flight]:
    """Return the operator's flight for each of these ids."""
    flights = Flight.objects.filter(pk__in=flight_ids).select_related("operator_flight")
    return {flight.pk: flight.operator_flight or flight for flight in flights}


# One request's row


@dataclass(frozen=True)
class Evidence:
    """Why money is owed, in words that hold for any number of passengers and flights."""

    what: str
    happened: str
    cause: str
    law: str
    rule: str
    each: str

    def differences(self, usual: "Evidence") -> list[str]:
        return [text for name, text in vars(self).items() if text != getattr(usual, name)]


@dataclass
class Row:
    """A request, with what the records say of it now."""

    refund: RefundRequest
    flight: Flight | None
    evidence: Evidence
    barred: str
    """Why this approver cannot approve it with others, or ""."""
    warnings: list[str]
    """What they should look at first. Unlike `unusual`, it does not depend on the other rows."""
    unusual: list[str] = field(default_factory=list)

    @property
    def exceptions(self) -> list[str]:
        return [self.barred] if self.barred else [*self.warnings, *self.unusual]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of its terms, its booking's revision, and what the approver is shown of it."""
        refund = self.refund
        terms = (refund.digest(), refund.booking.revision, refund.current_payee)
        shown = (self.flight and self.flight.pk, self.evidence, self.warnings)
        return hashlib.sha256(repr((terms, shown)).encode()).hexdigest()[:16]

    @property
    def token(self) -> str:
        """What its tick box posts."""
        return f"{self.refund.pk}:{self.fingerprint}"


@policy.read_once()
def read(refund_ids: Collection[int], staff: Staff) -> list[Row]:
    """Check requests against the records and this person's authority, in few queries."""
    chosen = RefundRequest.objects.filter(pk__in=refund_ids).order_by("due_at", "id")
    chosen = chosen.select_related("booking", "offer__claim")
    refunds = list(evidence.prefetched(chosen).prefetch_related("decisions"))
    mandate = rules.Mandate(staff, refunds)
    aircraft = _aircraft({refund.flight_id for refund in refunds})
    with entitlements.read_together(refund.booking for refund in refunds) as records:
        return [
            Row(
                refund,
                aircraft.get(refund.flight_id),
                _evidence(refund, aircraft.get(refund.flight_id), records),
                _why_barred(refund, mandate),
                _warnings(refund, mandate.explainer),
            )
            for refund in refunds
        ]


def totals(rows: Iterable[Row]) -> list[Money]:
    """Total the rows in each currency."""
    minor: Counter[str] = Counter()
    for row in rows:
        minor[row.refund.currency] += row.refund.amount_minor
    return _as_money(minor)


def _evidence(refund: RefundRequest, flight: Flight | None, records: Records) -> Evidence:
    offer = refund.offer
    rights = entitlements.of_booking(refund.booking, but_for=offer)
    claim = entitlements.claim_of(offer)
    debt = rights.debt_behind(claim) if claim else None
    if debt is None:
        each = "What each paid for the flights" if refund.kind == Offer.Kind.REFUND else ""
    elif offer.is_care:
        unit = records.voucher(debt.head, refund.booking.currency)
        each = f"{unit} {'a room' if offer.ground == Offer.Ground.HOTEL else 'each'}"
    else:
        each = f"{Money(refund.amount_minor // len(debt.passengers), refund.currency)} each"
    events = sorted({case.event.replace("_", " ").capitalize() for case in rights.cases})
    if ruled := records.causes.get(refund.flight_id or 0):
        cause = f"{Flight.Cause(ruled).label}, as a lead ruled"
    else:
        cause = flight.get_cause_display() if flight and flight.cause else "No cause reported"
    return Evidence(
        what=str(debt.title if debt else refund.what),
        happened=", ".join(events),
        cause=cause,
        law=" and ".join(_LAWS[regime] for regime in rights.laws) or "No law that the desk knows",
        rule=str(debt.rule if debt else offer.basis),
        each=each,
    )


def _why_barred(refund: RefundRequest, mandate: rules.Mandate) -> str:
    if refund.state != RefundRequest.State.AWAITING_APPROVAL:
        return f"It is now {refund.get_state_display().lower()}."
    if refund.is_on_hold:
        return "It is on hold until a discrepancy is settled."
    if refund.payee != refund.current_payee:
        return "Its payee changed after it was requested, so decide it by itself."
    if not evidence.is_owed_in_full(refund):
        doubts = [why for why in refund.reasons if why not in evidence.ROUTINE_REASONS]
        because = "".join(f"{Reason(why).label}. " for why in doubts)
        return f"{because}It is not confirmed as owed in full, so decide it by itself."
    return mandate.why_cannot_approve(refund) if Role.APPROVER in mandate.approver.roles else ""


def _warnings(refund: RefundRequest, explainer: rules.Explainer) -> list[str]:
    warnings = explainer.rate_warnings(refund)
    if rules.approvers_needed((total := explainer.total(refund)).minor) > 1:
        warnings.append(f"The booking's total of {total} needs two approvers.")
    return warnings


def _as_money(minor: Counter[str]) -> list[Money]:
    return [Money(minor[currency], currency) for currency in sorted(minor)]


# The sheet


@dataclass
class Sheet:
    """What one decision can cover: ordinary rows under their evidence, and exceptions."""

    ordinary: list[Row]
    exceptions: list[Row]
    more: int
    """How many more there were than one decision can cover."""

    @property
    def sections(self) -> dict[Evidence, dict[Flight | None, list[Row]]]:
        """The ordinary rows by the evidence that they share, and then by flight."""
        found: dict[Evidence, dict[Flight | None, list[Row]]] = {}
        for row in self.ordinary:
            found.setdefault(row.evidence, {}).setdefault(row.flight, []).append(row)
        return found

    @property
    def seen(self) -> dict[int, str]:
        """The ordinary rows, as `door.approve_together` takes them."""
        return {row.refund.pk: row.fingerprint for row in self.ordinary}

    @property
    def totals(self) -> list[Money]:
        return totals(self.ordinary)


def sheet(refund_ids: list[int], staff: Staff) -> Sheet:
    """Lay out requests for one decision, setting apart any that is not like its flight's others."""
    rows = read(refund_ids[:MAX_ROWS], staff)
    alike = defaultdict(list)
    for row in rows:
        if not row.barred:
            alike[row.flight, row.evidence.what].append(row)
    for theirs in alike.values():
        _mark_other_evidence(theirs)
        _mark_large_refunds(theirs)
    _mark_repeated_payees(rows)
    return Sheet(
        ordinary=[row for row in rows if not row.exceptions],
        exceptions=[row for row in rows if row.exceptions],
        more=len(refund_ids[MAX_ROWS:]),
    )


def _mark_other_evidence(rows: list[Row]) -> None:
    [(usual, _)] = Counter(row.evidence for row in rows).most_common(1)
    for row in rows:
        if differences := row.evidence.differences(usual):
            row.unusual.append(f"Its evidence differs: {'; '.join(differences)}.")


def _mark_large_refunds(rows: list[Row]) -> None:
    def each(row: Row) -> int:
        return row.refund.amount_minor // row.refund.offer.party_size

    for currency in {row.refund.currency for row in rows}:
        theirs = [row for row in rows if row.refund.currency == currency]
        usual = Money(median_low(map(each, theirs)), currency)
        for row in theirs:
            if each(row) > UNUSUAL_FACTOR * usual.minor:
                amount = Money(each(row), currency)
                row.unusual.append(f"It is {amount} each, where {usual} is usual on this flight.")


def _mark_repeated_payees(rows: list[Row]) -> None:
    """Mark a payment that several bookings name, and a customer with many bookings' requests."""

    def bookings_by(name: str) -> dict[str, int]:
        values = {getattr(row.refund, name) for row in rows}
        theirs = RefundRequest.objects.filter(**{f"{name}__in": values}).order_by()
        return dict(theirs.values_list(name).annotate(Count("booking", distinct=True)))

    by_payee, by_customer = bookings_by("payee"), bookings_by("customer")
    for row in rows:
        if (count := by_payee[row.refund.payee]) > 1:
            row.unusual.append(f"Its payee, {row.refund.payee}, has requests on {count} bookings.")
        elif (count := by_customer[row.refund.customer]) >= MANY_BOOKINGS:
            row.unusual.append(f"This customer has requests on {count} bookings.")
