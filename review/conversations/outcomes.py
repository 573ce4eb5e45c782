"""Telling the passenger what came of an offer that they accepted, in fixed words."""

from typing import Any

from django.utils.dateformat import format as date_format

from approvals.models import Decision, RefundRequest
from rebooking.core import times
from rebooking.core.actors import DESK
from rebooking.models import Leg, Offer
from review.conversations import handover, notices
from review.models import Conversation, Handover

State = RefundRequest.State

_REFUND_NOTICES: dict[str, str] = {
    State.IN_VETO_WINDOW: "We have your request for {amount}. You need do nothing more.",
    State.AWAITING_APPROVAL: "Your request for {amount} is with our Finance team for a decision.",
    State.PAID: "We have paid {amount}. It can take some days to show on your statement.",
    State.FAILED: "Our payment of {amount} did not go through. It is still owed to you.",
    State.WITHDRAWN: "You withdrew your request for {amount}. Your booking is as it was.",
    State.SETTLED_ELSEWHERE: (
        "Our Finance team has found that your {amount} was paid to you in another way, so we "
        "will not pay it again. If you have not had it, write to us here."
    ),
}
_CONFIRMING = (
    "You chose {flights}. We are confirming this with the airline's reservation system, and will "
    "tell you here when it answers. Until then your seats are held, and your trip is as it was."
)
_CONFIRMED_BUT_CHANGED = (
    "The airline has confirmed your change to {flights}. But a flight has been cancelled or "
    "retimed since you chose it, so check your flights at the top of this page."
)


def confirm_rebooking(*, offer: Offer, **_: Any) -> None:
    if offer.kind != Offer.Kind.ITINERARY:
        return
    legs = list(offer.legs.select_related("flight"))
    flights = ", then ".join(map(_describe, legs))
    if offer.state == Offer.State.CONFIRMING:
        notices.post(offer.booking, _CONFIRMING.format(flights=flights))
    elif any(map(_has_changed, legs)):
        notices.post(offer.booking, _CONFIRMED_BUT_CHANGED.format(flights=flights))
    else:
        notices.post(offer.booking, f"Confirmed. You are now booked on {flights}.")


def report_refund(*, refund: RefundRequest, **_: Any) -> None:
    if refund.state == State.REJECTED:
        _report_rejection(refund)
    elif refund.state == State.IN_VETO_WINDOW and refund.offer.acceptance.how == "by_law":
        return  # They made no request, and have just been told of this one.
    elif refund.state == State.PAID and refund.kind == Offer.Kind.VOUCHER:
        _report_voucher(refund)
    elif refund.state == State.WRITTEN_OFF:
        _report_closing(refund.decisions.latest("id"))
    elif refund.state in _REFUND_NOTICES:
        amount = refund.payable if refund.payable.minor else refund.amount
        text = _REFUND_NOTICES[refund.state].format(amount=amount)
        if refund.elsewhere_minor and refund.payable.minor:
            text += f" The other {refund.elsewhere} was paid to you in another way."
        notices.post(refund.booking, text)


def _report_debt(decision: Decision) -> None:
    """What Finance has since decided about a rejected request that was still owed."""
    if offer := decision.lower_offer:
        text = f"You are still owed {offer.amount}. Press Accept to ask for it."
        notices.post(decision.request.booking, text).offers.add(offer)
    elif decision.verdict == Decision.Verdict.SETTLED_ELSEWHERE:
        text = _REFUND_NOTICES[State.SETTLED_ELSEWHERE].format(amount=decision.amount)
        notices.post(decision.request.booking, text)
    else:
        _report_closing(decision)


def _report_closing(decision: Decision) -> None:
    refund = decision.request
    notice = notices.post(
        refund.booking,
        f"Our Finance team has decided not to pay {decision.amount} that you asked for. "
        "A member of staff will write to you here.",
    )
    note = f"{refund}. {decision.approver} closed it, and wrote: “{decision.reason}”"
    _pass_to_staff(notice.conversation, note)


def _pass_to_staff(conversation: Conversation, note: str) -> None:
    reason = Handover.Reason.REFUND_REJECTED
    handover.hand_over(conversation, reason, notes=handover.Notes(note), actor=DESK)


def _report_voucher(refund: RefundRequest) -> None:
    expiry = date_format(refund.voucher.expires_on, "j F Y")
    what = refund.what.lower()
    notices.post(refund.booking, f"Your {what} for {refund.amount} is ready. Use it by {expiry}.")


def _report_rejection(refund: RefundRequest) -> None:
    """The approver's reason is for staff, who take the case up."""
    decision = refund.decisions.latest("id")
    if decision.verdict != Decision.Verdict.REJECTED:
        _report_debt(decision)
        return
    lower = decision.lower_offer
    instead = f" It offers {lower.amount} instead, which you are free to refuse." if lower else ""
    notice = notices.post(
        refund.booking,
        f"Our Finance team did not approve your request for {refund.amount}.{instead} "
        "A member of staff will write to you here.",
    )
    notice.offers.add(*filter(None, [lower]))
    note = f"{refund}. {decision.approver} wrote: “{decision.reason}”"
    note += f" and offered {lower.amount} instead." if lower else ""
    if refund.debt_minor:
        note += " The records show that the law owes it, so it stays on Finance's list."
    _pass_to_staff(notice.conversation, note)


def _has_changed(leg: Leg) -> bool:
    flight = leg.flight
    is_retimed = (flight.estimated_departs, flight.estimated_arrives) != (leg.departs, leg.arrives)
    return flight.is_cancelled or is_retimed


def _describe(leg: Leg) -> str:
    return (
        f"{leg.flight.code}, leaving {leg.flight.origin} on {times.moment(leg.local_departs)} "
        f"and reaching {leg.flight.destination} on {times.moment(leg.local_arrives)}"
    )
