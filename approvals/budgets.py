"""Care that Finance approves in advance, so that meals and hotels do not wait behind the caps.

A lead asks for a `CareBudget`: some flights, the sum of one voucher, and a total in each currency.
An approver types the totals (`door.approve_budget`). From then on, each voucher that the budget
covers waits out its veto window, and gets a decision of its own in that approver's name.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet, Sum
from django.utils import timezone

from approvals import evidence, rates, rules
from approvals.models import CareBudget, Decision, Reason, RefundRequest
from rebooking import entitlements
from rebooking.core import events, policy
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.entitlements import histories
from rebooking.entitlements.records import records_of
from rebooking.models import Booking, Offer
from rebooking.models.flights import same_aircraft

State = CareBudget.State

LASTS = timedelta(days=4)
"""The three days that a plan looks ahead, and one for the flights that it finds on the last."""

_ONLY_LIMITS = evidence.ROUTINE_REASONS - {Reason.KILL_SWITCH}
"""The reasons for needing Finance that an approval in advance answers."""


def current() -> QuerySet[CareBudget]:
    """Return the budgets that are asked for or approved, and have not ended."""
    return CareBudget.objects.filter(
        state__in=(State.ASKED, State.APPROVED), ends_at__gt=timezone.now()
    )


def left(budget: CareBudget, before: datetime | None = None) -> Counter[str]:
    """Return what is left of a budget, or was left `before`, in minor units by currency."""
    unspent = Counter({total.currency: total.minor for total in budget.totals})
    drawn = budget.decisions.filter(decided_at__lt=before) if before else budget.decisions.all()
    unspent.subtract(dict(drawn.order_by().values_list("currency").annotate(Sum("amount_minor"))))
    return unspent


@transaction.atomic
def ask(
    purpose: str,
    flights: Mapping[int, int],
    sums: Mapping[str, Mapping[str, int]],
    *,
    actor: Actor,
) -> CareBudget:
    """Ask Finance to approve care in advance. `flights` and `sums` are as in `CareBudget`."""
    budget = CareBudget.objects.create(
        purpose=purpose,
        flights={str(pk): passengers for pk, passengers in flights.items()},
        sums=sums,
        ends_at=timezone.now() + LASTS,
        asked_by=actor.require(Role.LEAD),
    )
    events.record("care_budget.asked_for", budget, actor=actor, terms=budget.digest())
    raise_alert(Topic.BUDGET_ASKED, f"{budget.asked_by} asks for: {budget}")
    return budget


@transaction.atomic
def stop(budget: CareBudget, *, reason: str, actor: Actor) -> None:
    """Decline a budget, or stop an approved one. Vouchers that were issued stand."""
    approver = actor.require(Role.APPROVER)
    if not reason.strip():
        raise Invalid("Give a reason, for the lead who asked.")
    budget = get_locked(budget.pk)
    if budget.state not in (State.ASKED, State.APPROVED):
        raise Stale(f"This is already {budget.state}. Nothing changed.")
    if budget.state == State.ASKED:
        budget.state, budget.decided_by = State.DECLINED, approver
        budget.decided_at = timezone.now()
    else:
        budget.state = State.STOPPED
    budget.reason = reason.strip()
    budget.save(update_fields=["state", "decided_by", "decided_at", "reason"])
    events.record(f"care_budget.{budget.state}", budget, actor=actor)
    raise_alert(Topic.BUDGET_DECIDED, f"{approver} {budget.state}: {budget}")


def get_locked(budget_id: int) -> CareBudget:
    """Take the caps' lock, which also covers every budget, then read one afresh."""
    lock(Space.CAPS, 0)
    return CareBudget.objects.get(pk=budget_id)


def is_in_force(budget: CareBudget) -> bool:
    """Whether a budget is approved and not over, and its approver has held office ever since."""
    if budget.state != State.APPROVED or budget.has_ended or budget.decided_at is None:
        return False
    appointment = rules.approvers_in_office().get(budget.decided_by_id or 0)
    return appointment is not None and appointment.since <= budget.decided_at


def covering(refund: RefundRequest, reasons: Collection[Reason]) -> CareBudget | None:
    """Return a budget that can pay this request, given its reasons for needing Finance.

    It takes the caps' lock, so that two vouchers cannot both have the last of a budget.
    """
    is_owed_care = refund.offer.is_care and entitlements.claim_of(refund.offer)
    if not (is_owed_care and _ONLY_LIMITS.issuperset(reasons)):
        return None
    lock(Space.CAPS, 0)
    return next((budget for budget in _approved() if _covers(budget, refund)), None)


def objections(decision: Decision) -> list[Reason]:
    """Return the reasons against paying on a decision that come from its being made in advance.

    Its approver has not seen this request, so the kill switch stops it as it does automatic money.
    """
    if decision.budget_id is None:
        return []
    if policy.kill_switch_is_on():
        return [Reason.KILL_SWITCH]
    return [Reason.BUDGET_ENDED] if get_locked(decision.budget_id).state != State.APPROVED else []


def forecast_reasons(
    booking: Booking, amount: Money, kind: Offer.Kind, *, release: str, is_care: bool = False
) -> list[Reason]:
    """Predict as `rules.forecast_reasons` does, but with no reason for care that a budget covers.

    It takes no lock.
    """
    reasons = rules.forecast_reasons(booking, amount, kind, release=release, is_care=is_care)
    may_be_covered = is_care and reasons and _ONLY_LIMITS.issuperset(reasons)
    if may_be_covered and any(_would_cover(budget, booking, amount) for budget in _approved()):
        return []
    return reasons


def _approved() -> QuerySet[CareBudget]:
    return current().filter(state=State.APPROVED).select_related("decided_by")


def _covers(budget: CareBudget, refund: RefundRequest) -> bool:
    """Whether a voucher is within a budget's terms, and its approver could approve it alone."""
    offer, claim = refund.offer, entitlements.claim_of(refund.offer)
    if not (claim and budget.decided_by and is_in_force(budget)):
        return False
    mandate = rules.Mandate(budget.decided_by, [refund])
    return (
        _has_room(budget, refund.amount, offer.ground, offer.party_size)
        and _is_for_journey(budget, refund.booking, claim.flight_id)
        and not mandate.why_cannot_approve(refund)
        and rules.approvers_needed(mandate.explainer.total(refund).minor) == 1
    )


def _would_cover(budget: CareBudget, booking: Booking, amount: Money) -> bool:
    """Predict `_covers` for a meal or a hotel of this sum that is owed and not yet accepted."""
    if not (budget.decided_by and is_in_force(budget)) or policy.kill_switch_is_on():
        return False
    earlier = RefundRequest.objects.filter(booking=booking.pk, kind=Offer.Kind.VOUCHER)
    dollars = rates.in_dollars(amount, rates.estimate(amount.currency).dollars_per_unit)
    total = rules.booking_total(booking).minor + dollars.minor
    return (
        total <= rules.approval_limit(budget.decided_by).minor
        and rules.approvers_needed(total) == 1
        and not any(refund.was_stopped for refund in earlier)
        and any(
            _has_room(budget, amount, debt.head, len(debt.passengers))
            and _is_for_journey(budget, booking, debt.flight.pk)
            for debt in entitlements.of_booking(booking).care
            if debt.amount == amount
        )
    )


def _has_room(budget: CareBudget, amount: Money, ground: str, party_size: int) -> bool:
    """Whether a voucher is within the sum for its party, and within what is left of the total."""
    sums = budget.sums.get(amount.currency)
    count = (party_size + 1) // 2 if ground == Offer.Ground.HOTEL else party_size
    return bool(sums) and amount.minor <= min(sums[ground] * count, left(budget)[amount.currency])


def _is_for_journey(budget: CareBudget, booking: Booking, flight_id: int) -> bool:
    """Whether a budget names a flight of the journey that `flight_id` is or was part of.

    Its approver has seen nothing of the booking's other journeys, such as the way home.
    """
    journeys = (one.flight_ids for one in histories.of_booking(booking, records_of(booking)))
    flight_ids = {flight_id}.union(*(ids for ids in journeys if flight_id in ids))
    named = same_aircraft(list(map(int, budget.flights)))
    return booking.segments.filter(named, flight__in=flight_ids).exists()


def terms(budget: CareBudget) -> list[tuple[Money, Money, Money, Money]]:
    """Return for each currency the total, what is left of it, one meal and one hotel room."""
    unspent = left(budget)
    return [
        (
            Money(sums["total"], code),
            Money(unspent[code], code),
            Money(sums["meal"], code),
            Money(sums["hotel"], code),
        )
        for code, sums in sorted(budget.sums.items())
    ]
