"""How far a visitor has got with the passenger whom they play, and what to try next."""

from dataclasses import dataclass
from functools import cached_property

from approvals.models import RefundRequest
from rebooking.core.models import Role
from rebooking.demo.airline import Part
from rebooking.models import Booking, Offer
from review.models import Conversation, Draft


@dataclass(frozen=True)
class Story:
    part: Part

    @cached_property
    def booking(self) -> Booking:
        return self.part.booking()

    @cached_property
    def conversation(self) -> Conversation:
        return self.booking.conversation

    @cached_property
    def has_begun(self) -> bool:
        conversation = self.conversation
        has_written = conversation.last_from_passenger is not None
        return has_written or conversation.is_with_staff or self.booking.offers.exists()

    @property
    def line_to_send(self) -> str:
        return "" if self.has_begun else self.part.line

    def waiting_for(self, role: str) -> Draft | RefundRequest | Conversation | None:
        conversation = self.conversation
        if role == Role.REVIEWER:
            return conversation.drafts.filter(state=Draft.State.WAITING).last()
        if role == Role.APPROVER:
            return self.booking.refund_requests.filter(state__in=RefundRequest.FOR_FINANCE).last()
        is_unanswered = conversation.is_with_staff and conversation.waiting_since
        return conversation if role == Role.LEAD and is_unanswered else None

    @property
    def next_step(self) -> str:
        name, state = self.part.first_name, self.conversation.state
        if not self.has_begun:
            return f"Next, as Passenger: send {name}'s message."
        if self.waiting_for(Role.REVIEWER) or state == Conversation.State.ASSISTANT_WORKING:
            return f"Next, as Reviewer: send the reply to {name}."
        if self.waiting_for(Role.LEAD):
            return f"Next, as Lead: answer {name}."
        if self.waiting_for(Role.APPROVER):
            return f"Next, as Finance: decide on {name}'s money."
        if self.booking.refund_requests.filter(state=RefundRequest.State.IN_VETO_WINDOW).exists():
            return "Next: wait a minute, or veto it as Admin."
        if self.booking.offers.filter(state__in=Offer.OPEN).exists():
            return f"Next, as Passenger: press Accept for {name}."
        if state == Conversation.State.IN_REVIEW:
            return f"Next, as Passenger: read the reply to {name}."
        return "Next: play another part from the guide."
