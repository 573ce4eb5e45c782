"""A request's life outside the door: creating it, referring it to Finance, and withdrawing it.

Nothing here clears a payout. That happens in `door`, on a decision or after the veto window.
"""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.dispatch import Signal
from django.utils import timezone

from approvals import budgets, debts, evidence, journal, rates, rules
from approvals.models import (
    AUTOMATIC_CARE,
    AUTOMATIC_REFUND,
    VETO_WINDOWS,
    Decision,
    Payout,
    Reason,
    RefundRequest,
)
from rebooking import door as booking_door
from rebooking import entitlements
from rebooking.core import approvers, events, jobs, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Stale
from rebooking.core.locks import Space, lock
from rebooking.core.phrases import phrase
from rebooking.core.policy import KILL_SWITCH
from rebooking.core.queries import one_or_none
from rebooking.models import Booking, Offer
from rebooking.models.groups import paid_for
from rebooking.offers import money_offers

State = RefundRequest.State

refund_changed = Signal()
"""Sent with `refunds` and `actor` when requests are created or change state, in that transaction.

It is also sent when Finance settles part of one, or decides on the debt left by its rejection.
`review` receives it to tell the passenger and to redraft any reply that it outdates: see
`rebooking/config/receivers.py`.
"""


def create_for_accepted_offer(*, offer: Offer, actor: Actor, **_: Any) -> None:
    """Create the request for an accepted offer of money. Receives `offer_accepted`.

    If `rules` finds a reason, it goes to Finance. Otherwise it is reserved against the caps and its
    veto window starts, at the end of which `door.AutomaticRefund.go_ahead` clears a payout. Care
    that Finance has approved in advance waits out the same window, outside the caps.
    """
    if offer.kind == Offer.Kind.ITINERARY:
        return
    # The kill switch is read below, and precedes the caps in the lock order.
    lock(Space.KILL_SWITCH, 0, shared=True)
    # Before the request gets its id, so that ids follow the order of reservation.
    lock(Space.CAPS, 0)
    refund = _create_request(offer)
    events.record(
        "refund.requested", refund, actor=actor, terms=refund.digest(), usd_cents=refund.usd_cents
    )
    debts.update(refund.booking_id, actor=actor)
    reasons = rules.reasons_for_finance(refund)
    if budgets.covering(refund, reasons) is None:
        if reasons:
            refer_to_finance(refund, reasons, actor=DESK)
            return
        refund.is_reserved = True
        refund.save(update_fields=["is_reserved"])
        rules.warn_if_cap_nearly_used(refund)
    veto.start(
        _veto_window(offer),
        refund.pk,
        summary=refund.summary,
        booking_id=refund.booking_id,
        actor=DESK,
    )
    refund_changed.send(RefundRequest, refunds=[refund], actor=actor)


def refer_to_finance(refund: RefundRequest, reasons: Iterable[Reason], *, actor: Actor) -> None:
    """Stop any pending payment and put a request in Finance's queue, where it needs a decision.

    The caller holds the booking's lock, and has made sure that no payout is in flight.
    """
    if recall_payout(refund, actor=actor) and not refund.is_owed:
        booking_door.refreeze(refund.offer, actor=actor)
    refund.reasons = list(dict.fromkeys([*refund.reasons, *reasons]))
    refund.save(update_fields=["reasons"])
    if refund.state != State.AWAITING_APPROVAL:
        set_state(refund, State.AWAITING_APPROVAL, "refund.sent_to_finance", actor=actor)
        raise_alert(Topic.NEEDS_FINANCE, refund.summary)


def recall_payout(refund: RefundRequest, *, actor: Actor) -> bool:
    """Cancel a request's veto window and recall its cleared payout. Return whether it had one."""
    veto.cancel(VETO_WINDOWS, refund.pk, actor=actor)
    if payout := one_or_none(refund.payouts.filter(state=Payout.State.CLEARED)):
        payout.state, payout.wake_at = Payout.State.RECALLED, None
        payout.save(update_fields=["state", "wake_at"])
        events.record("payout.recalled", payout, actor=actor)
    return payout is not None


@transaction.atomic
def withdraw(refund: RefundRequest, *, actor: Actor) -> RefundRequest:
    """Withdraw a waiting request for the passenger, and restore its flights. Safe to repeat."""
    refund = get_locked(refund.pk)
    if refund.state == State.WITHDRAWN:
        return refund
    if not refund.can_be_withdrawn:
        raise Stale(phrase("This request has gone too far to be withdrawn."))
    veto.cancel(VETO_WINDOWS, refund.pk, actor=actor)
    booking_door.restore(refund.offer, actor=actor)
    set_state(refund, State.WITHDRAWN, "refund.withdrawn", actor=actor)
    return refund


def set_state(
    refund: RefundRequest,
    state: RefundRequest.State,
    event: str,
    *,
    payout: Payout | None = None,
    actor: Actor,
) -> None:
    """Change one request's state, as `set_states` does."""
    set_states({refund: payout}, state, event, actor=actor)


def set_states(
    payouts: Mapping[RefundRequest, Payout | None],
    state: RefundRequest.State,
    event: str,
    *,
    actor: Actor,
) -> None:
    """Change requests' state, log `event`, post to the journal and send `refund_changed`.

    Every change of state comes through here, so that none of those is missed. `payouts` gives each
    request the payout that its entry refers to, if any.
    """
    refunds = list(payouts)
    for refund in refunds:
        # A rejected request changes state only if it turns out to have been paid.
        if refund.state == State.REJECTED:
            debts.end(refund, actor=actor)
            money_offers.reclaim(refund.offer, actor=actor)
        refund.state = state
        refund.is_reserved &= state == State.PAYING
    for is_reserved in (False, True):
        alike = [refund.pk for refund in refunds if refund.is_reserved == is_reserved]
        if alike:
            RefundRequest.objects.filter(pk__in=alike).update(state=state, is_reserved=is_reserved)
    events.record_many(event, ((one, {"reasons": one.reasons}) for one in refunds), actor=actor)
    for refund in refunds if state in RefundRequest.UNCOUNTED else ():
        entitlements.release_claim(refund.offer)
    journal.post_all(payouts)
    debts.update(*(refund.booking_id for refund in refunds), actor=actor)
    refund_changed.send(RefundRequest, refunds=refunds, actor=actor)


def refer_after_booking_change(
    *, booking: Booking, is_revised: bool = True, is_rebooking: bool = False, **_: Any
) -> None:
    """Refer a changed booking's unsent requests to Finance. Receives `booking_changed`.

    Accepting new flights does not hold back a meal or a hotel that is still owed with them.
    """
    for refund in booking.refund_requests.all():
        if not (is_revised and refund.can_be_held_back):
            continue
        if is_rebooking and _is_unaffected_care(refund, booking):
            refund.booking_revision = booking.revision
            refund.save(update_fields=["booking_revision"])
        else:
            refer_to_finance(refund, [Reason.BOOKING_CHANGED], actor=DESK)
    debts.update(booking.pk, actor=DESK)


def refer_if_approver_left() -> None:
    """Refer cleared payouts back to Finance if their approver has lost the authority.

    The door would stop them anyway. This periodic job lets Finance see them sooner.
    """
    could_sign = approvers.in_office().filter(
        staff=OuterRef("approver"),
        since__lte=OuterRef("decided_at"),
        limit_cents__gte=OuterRef("booking_total_cents"),
    )
    lapsed = Decision.objects.filter(~Exists(could_sign), request=OuterRef("request"))
    cleared = Payout.objects.filter(Exists(lapsed), state=Payout.State.CLEARED)
    jobs.run_each(
        cleared.exclude(decision=None).select_related("decision"), _refer_if_approver_left
    )


def refer_if_kill_switch_on() -> None:
    """While the kill switch is on, refer requests that await automatic payment to Finance.

    The door would stop them anyway. This periodic job lets Finance see them sooner.
    """
    if KILL_SWITCH.get():
        reserved = RefundRequest.objects.filter(is_reserved=True)
        jobs.run_each(reserved.values_list("pk", flat=True)[: jobs.BATCH], _refer_for_kill_switch)


def get_locked(refund_id: int) -> RefundRequest:
    """Take the booking's lock, then read the request afresh."""
    booking_id = RefundRequest.objects.values_list("booking", flat=True).get(pk=refund_id)
    Booking.take_lock(booking_id)
    return RefundRequest.objects.select_related("booking", "offer").get(pk=refund_id)


def lock_all(refund_ids: Iterable[int]) -> None:
    """Lock the bookings of several requests in a fixed order, to avoid deadlocks."""
    bookings = RefundRequest.objects.filter(pk__in=refund_ids).values_list("booking", flat=True)
    lock(Space.BOOKING, *bookings)


def _veto_window(offer: Offer) -> str:
    """Return the use whose window it waits out. Staff's own vouchers wait as a refund does."""
    return AUTOMATIC_CARE if offer.is_care and entitlements.claim_of(offer) else AUTOMATIC_REFUND


def _is_unaffected_care(refund: RefundRequest, booking: Booking) -> bool:
    """Whether this is care that the new flights leave owed, and that nothing else has changed."""
    offer = refund.offer
    if not offer.is_care or refund.booking_revision != booking.revision - 1:
        return False
    owed = None if refund.decisions.exists() else evidence.care_owed(offer)
    return bool(owed and owed.currency == offer.currency and owed.minor >= offer.amount_minor)


def _create_request(offer: Offer) -> RefundRequest:
    """Create a request, fixing its payee, amount, dollar value and deadline from the offer."""
    booking, amount, now = offer.booking, offer.amount, timezone.now()
    cents, rate = rates.valued(amount)
    unchanged = copy(offer)
    unchanged.booking = booking.snapshot()
    due = debts.deadline(unchanged, now)
    # A partial refund is counted as taxes first, then extras, then fare.
    paid = paid_for(unchanged.booking, offer.replaced)
    taxes = min(paid.taxes, amount.minor)
    extras = min(paid.extras, amount.minor - taxes)
    return booking.refund_requests.create(
        offer=offer,
        kind=offer.kind,
        flight=evidence.disrupted_flight(unchanged),
        payee=RefundRequest.payee_for(offer.kind, booking),
        customer=evidence.customer_key(booking),
        release=offer.release,
        amount_minor=amount.minor,
        taxes_minor=taxes,
        extras_minor=extras,
        paid_back_minor=paid.refunded,
        currency=amount.currency,
        usd_cents=cents,
        rate=rate,
        booking_revision=booking.revision,
        booking_facts=evidence.booking_facts(unchanged.booking),
        requested_at=now,
        due_at=due.at,
        due_rule=due.rule,
        state=State.IN_VETO_WINDOW,
    )


def _refer_if_approver_left(payout: Payout) -> None:
    if payout.decision and rules.lost_its_authority(payout.decision):
        with transaction.atomic():
            refund = get_locked(payout.request_id)
            if refund.payouts.filter(pk=payout.pk, state=Payout.State.CLEARED).exists():
                refer_to_finance(refund, [Reason.APPROVER_LEFT], actor=DESK)


@transaction.atomic
def _refer_for_kill_switch(refund_id: int) -> None:
    refund = get_locked(refund_id)
    if refund.is_reserved:
        refer_to_finance(refund, [Reason.KILL_SWITCH], actor=DESK)
