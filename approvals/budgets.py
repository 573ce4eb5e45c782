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

from approvals import evidence, rules
from approvals.models import CareBudget, Decision, Reason, RefundRequest
from rebooking import entitlements
from rebooking.core import events, policy
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.locks import Space, lock
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.models import Offer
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
    approved = current().filter(state=State.APPROVED).select_related("decided_by")
    return next((budget for budget in approved if _covers(budget, refund)), None)


def objections(decision: Decision) -> list[Reason]:
    """Return the reasons against paying on a decision that come from its being made in advance.

    Its approver has not seen this request, so the kill switch stops it as it does automatic money.
    """
    if decision.budget_id is None:
        return []
    if policy.kill_switch_is_on():
        return [Reason.KILL_SWITCH]
    return [Reason.BUDGET_ENDED] if get_locked(decision.budget_id).state != State.APPROVED else []


def _covers(budget: CareBudget, refund: RefundRequest) -> bool:
    """Whether a voucher is within a budget's terms, and its approver could approve it alone."""
    sums, approver = budget.sums.get(refund.currency), budget.decided_by
    if not (sums and approver and is_in_force(budget)):
        return False
    mandate, size = rules.Mandate(approver, [refund]), refund.offer.party_size
    count = (size + 1) // 2 if refund.offer.ground == Offer.Ground.HOTEL else size
    return (
        refund.amount_minor <= sums[refund.offer.ground] * count
        and refund.booking.segments.filter(same_aircraft(list(map(int, budget.flights)))).exists()
        and refund.amount_minor <= left(budget)[refund.currency]
        and not mandate.why_cannot_approve(refund)
        and rules.approvers_needed(mandate.explainer.total(refund).minor) == 1
    )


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
