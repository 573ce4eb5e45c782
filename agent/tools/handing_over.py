from typing import Literal

from pydantic import Field

from agent import turns
from agent.models import Turn
from agent.prompts import brief
from agent.tools import handovers
from agent.tools.base import Prose, Tool
from agent.tools.facts import Facts
from rebooking.models import Booking
from review.conversations.handover import Notes
from review.models import Handover


class HandOver(Tool):
    """End your turn and give the conversation to staff. The passenger sees none of these fields."""

    name = "hand_over"
    spec = "5.5"
    writes = "Gives the conversation to staff, and frees what the turn had held."

    reason: Literal[
        "asked_for_a_person",
        "unsure",
        "out_of_scope",
        "frustrated",
        "no_seats",
        "change_costs",
        "special_care",
    ]
    summary: Prose = Field(description="What they want, and what the records show.")
    candidate_reply: Prose = Field("", description="What you would say, for staff to use or not.")
    uncertain: Prose = Field("", description="What you could not confirm.")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        reason = Handover.Reason(self.reason)
        fallback = handovers.by_code(turn, reason, uncertain="Nothing stated.")
        turn.marked_mode = brief.first_in(self.candidate_reply)
        written = Notes(
            summary=brief.without(self.summary) or fallback.summary,
            candidate_reply=brief.without(self.candidate_reply) or fallback.candidate_reply,
            uncertain=brief.without(self.uncertain) or fallback.uncertain,
        )
        return _give_to_staff(turn, reason, written)


def to_staff(turn: Turn, reason: Handover.Reason, cause: str, *, uncertain: str) -> Facts:
    """For a tool that finds the case is one for people. Its result ends the turn."""
    written = handovers.by_code(turn, reason, cause=cause, uncertain=uncertain)
    return _give_to_staff(turn, reason, written)


def for_a_stale_feed(turn: Turn) -> Facts:
    """No tool can make an offer, so there is nothing for the model to try instead."""
    reason, cause = Handover.Reason.FEED_STALE, "No offer can be made while the feed is stale."
    written = Notes(
        summary=f"{cause} {handovers.summary(turn)}",
        candidate_reply="I'm sorry: I can't make you an offer just now. Please bear with us.",
        uncertain="If nobody takes this, it returns to the assistant when the feed does.",
    )
    return _give_to_staff(turn, reason, written)


def _give_to_staff(turn: Turn, reason: Handover.Reason, written: Notes) -> Facts:
    turns.hand_over(turn, reason, written)
    return {"handed_over": True}
