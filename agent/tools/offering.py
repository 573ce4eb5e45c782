from pydantic import Field

from agent import turns
from agent.models import Turn
from agent.prompts import agent_brief, brief
from agent.tools import boundary, guardian, handovers
from agent.tools.base import Prose, Tool, attach, cards_of
from agent.tools.facts import Facts
from agent.tools.handing_over import to_staff
from rebooking.core.errors import Refusal
from rebooking.models import Booking, Offer
from rebooking.offers import money_offers
from review.models import Handover


class MoneyTool(Tool):
    spec = guardian.SECTION
    writes = "Makes an offer that nobody sees until the reply is sent. It pays nothing."
    returns = {"offers": boundary.OFFER, **boundary.values("finance_will_decide")}

    summary: Prose = Field("", description="For Finance: what they asked for, and why.")
    uncertain: Prose = Field("", description="For Finance: what you could not confirm.")

    def note(self, turn: Turn) -> str:
        lines = {
            "Summary": brief.without(self.summary) or handovers.summary(turn),
            "Uncertain": brief.without(self.uncertain) or "Nothing stated.",
            "Sources": "; ".join(dict.fromkeys(each["title"] for each in turn.sources))
            or "The records.",
        }
        return "\n".join(f"{name}: {line}" for name, line in lines.items())

    def blocked(self, turn: Turn, verdict: guardian.Verdict) -> Facts:
        """Returned, not raised, so that the guardian's event is kept."""
        if verdict.blocked_by == money_offers.NeedsStaff.code:
            return to_staff(turn, Handover.Reason.RIGHTS, verdict.why, uncertain="What is owed.")
        return {"error": verdict.why, "spec": agent_brief.cite(self.spec)}

    def offered(self, turn: Turn, made: list[Offer], verdict: guardian.Verdict) -> Facts:
        return {**attach(turn, made), "finance_will_decide": verdict.finance_will_decide}


class OfferRefund(MoneyTool):
    """Put a card with your reply for the refund that is owed. The desk works out the amount."""

    name = "offer_refund"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.REFUND):
            raise Refusal("This reply already carries the refund.")
        verdict = guardian.check_refund(turn, booking)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        offer = money_offers.offer_refund(
            booking, note=self.note(turn), actor=turns.actor_for(turn)
        )
        return self.offered(turn, [offer], verdict)


class OfferCompensation(MoneyTool):
    """Put a card with your reply for the compensation that the law gives. The desk works it out."""

    name = "offer_compensation"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.COMPENSATION):
            raise Refusal("This reply already carries a payment.")
        verdict = guardian.check_compensation(turn, booking)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        made = money_offers.offer_compensation(booking, note=self.note(turn), actor=actor)
        return self.offered(turn, made, verdict)


class OfferCare(MoneyTool):
    """Put cards with your reply for the meal and hotel vouchers that are owed while they wait."""

    name = "offer_care"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.VOUCHER):
            raise Refusal("This reply already carries a voucher.")
        verdict = guardian.check_care(turn, booking)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        made = money_offers.offer_care(booking, note=self.note(turn), actor=turns.actor_for(turn))
        return self.offered(turn, made, verdict)


class OfferGoodwill(MoneyTool):
    """Propose a goodwill payment. Above the airline's ceiling, the conversation goes to staff."""

    name = "offer_goodwill"

    amount: str = Field(max_length=20, description="A decimal, such as 25.00.")
    currency: str = Field(pattern=r"^[A-Z]{3}$", description="The booking's own, such as USD.")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if _carries(turn, Offer.Kind.COMPENSATION):
            raise Refusal("This reply already carries a payment.")
        verdict = guardian.check_goodwill(turn, booking, self.amount, self.currency)
        if verdict.blocked_by == "ceiling":
            cause = f"Asked: {verdict.amount}. {verdict.why} {brief.without(self.summary)}".strip()
            doubt = brief.without(self.uncertain) or "Whether the airline would pay that much."
            return to_staff(turn, Handover.Reason.ABOVE_CEILING, cause, uncertain=doubt)
        if verdict.blocked_by or verdict.amount is None:
            return self.blocked(turn, verdict)
        actor = turns.actor_for(turn)
        offer = money_offers.offer_goodwill(
            booking, verdict.amount, note=self.note(turn), actor=actor
        )
        return self.offered(turn, [offer], verdict)


def _carries(turn: Turn, kind: Offer.Kind) -> bool:
    return any(card.kind == kind for card in cards_of(turn))
