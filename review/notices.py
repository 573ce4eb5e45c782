"""Confirmations, written by code from records. They hold nobody's words, so need no review."""

from typing import Any

from approvals.models import RefundRequest
from rebooking.core import times
from rebooking.core.actors import DESK
from rebooking.models import Booking, Leg, Offer
from review import conversations, handover, transcript
from review.models import Conversation, Handover, Message

State = RefundRequest.State

_REFUND_NOTICES: dict[str, str] = {
    State.IN_VETO_WINDOW: "We have your request for {amount}. You need do nothing more.",
    State.AWAITING_APPROVAL: "Your request for {amount} is with our Finance team for a decision.",
    State.PAID: "We have paid {amount}. It can take some days to show on your statement.",
    State.FAILED: "Our payment of {amount} did not go through. It is still owed to you.",
    State.WITHDRAWN: "You withdrew your request for {amount}. Your booking is as it was.",
    State.REJECTED: (
        "Our Finance team did not approve your request for {amount}. "
        "A member of staff will write to you here about what happens next."
    ),
}


def confirm_rebooking(*, offer: Offer, **_: Any) -> None:
    if offer.kind == Offer.Kind.ITINERARY:
        flights = ", then ".join(_describe(leg) for leg in offer.legs.all())
        _post(offer.booking, f"Confirmed. You are now booked on {flights}.")


def report_refund(*, refund: RefundRequest, **_: Any) -> None:
    if refund.state not in _REFUND_NOTICES:
        return
    conversation = _post(refund.booking, _REFUND_NOTICES[refund.state].format(amount=refund.amount))
    if refund.state == State.REJECTED:
        decision = refund.decisions.latest("id")
        note = f"{refund}. {decision.approver} wrote: “{decision.reason}”"
        handover.hand_over(conversation, Handover.Reason.REFUND_REJECTED, note=note, actor=DESK)


def _describe(leg: Leg) -> str:
    return (
        f"{leg.flight.code}, leaving {leg.flight.origin} on {times.moment(leg.local_departs)} "
        f"and reaching {leg.flight.destination} on {times.moment(leg.local_arrives)}"
    )


def _post(booking: Booking, text: str) -> Conversation:
    conversation, _ = conversations.open_for(booking, actor=DESK)
    transcript.append(conversation, Message.Role.NOTICE, text, event="notice.posted", actor=DESK)
    return conversation
