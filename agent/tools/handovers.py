"""The `hand_over` tool, and the notes for staff that code writes for any hand-over (spec 7.2)."""

from typing import Literal

from pydantic import Field

from agent import turns
from agent.models import Turn
from agent.prompts import brief
from agent.tools.base import Prose, Tool
from agent.tools.facts import Facts
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.models import Booking
from review.conversations.handover import Notes, quote_unanswered
from review.models import Handover

Reason = Handover.Reason

_FIRST_QUESTIONS = {
    Reason.DANGER: "I'm a member of staff. Where are you now, and what do you need first?",
    Reason.SPECIAL_CARE: "I'm a member of staff. Who is with the child, and who will meet them?",
}
_OPENINGS = {
    Reason.ASKED_FOR_A_PERSON: "Hello, you are now talking to a member of staff.",
    Reason.FRUSTRATED: "I'm sorry that this has been so hard. I'm a member of staff.",
    Reason.UNSURE: "Thank you for writing. I want to be sure that I understand.",
}
_OPENING = "Thank you for waiting. I'm a member of staff, and I'll take this from here."


class HandOver(Tool):
    """End your turn and give the conversation to staff. The passenger sees none of these fields."""

    name = "hand_over"
    spec = "5.5"
    writes = "Gives the conversation to staff, and frees what the turn had held."

    reason: Literal[
        "danger",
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
        fallback = default_notes(turn, reason, uncertain="Nothing stated.")
        turn.marked_mode = brief.marked_mode(self.candidate_reply)
        written = Notes(
            summary=brief.strip_markers(self.summary) or fallback.summary,
            candidate_reply=brief.strip_markers(self.candidate_reply) or fallback.candidate_reply,
            uncertain=brief.strip_markers(self.uncertain) or fallback.uncertain,
        )
        return _give_to_staff(turn, reason, written)


def to_staff(turn: Turn, reason: Handover.Reason, cause: str, *, uncertain: str) -> Facts:
    """Hand over from inside another tool, which ends the turn. Returns that tool's result."""
    written = default_notes(turn, reason, cause=cause, uncertain=uncertain)
    return _give_to_staff(turn, reason, written)


def for_a_stale_feed(turn: Turn) -> Facts:
    """Hand over because the reservation feed is stale.

    No tool can make an offer then, so there is nothing for the model to try instead.
    """
    reason, cause = Handover.Reason.FEED_STALE, "No offer can be made while the feed is stale."
    written = Notes(
        summary=f"{cause} {default_summary(turn)}",
        candidate_reply="I'm sorry: I can't make you an offer just now. Please bear with us.",
        uncertain="If nobody takes this, it returns to the assistant when the feed does.",
    )
    return _give_to_staff(turn, reason, written)


def default_notes(
    turn: Turn, reason: Handover.Reason, *, cause: str = "", uncertain: str = ""
) -> Notes:
    """Write the notes for staff from the records, for when no model wrote any."""
    due = entitlements.refund_due(turn.message.conversation.booking)
    choices = "What do you need?"
    if due and reason == Reason.NO_SEATS:
        choices = f"You can have a refund of {due.amount}, or I can look further. Which is better?"
    elif due:
        choices = f"You can have a refund of {due.amount}, or another flight. Which would you like?"
    reply = f"{_OPENINGS.get(reason, _OPENING)} {choices}"
    return Notes(
        summary=f"{cause} {default_summary(turn)}".strip(),
        candidate_reply=_FIRST_QUESTIONS.get(reason, reply),
        uncertain=uncertain or "The assistant has not worked on their request.",
    )


def default_summary(turn: Turn) -> str:
    """Summarise what the passenger wrote, and which of their journeys are disrupted."""
    booking = turn.message.conversation.booking
    broken = [
        f"{', '.join(map(str, journey.segments))} ({journey.trouble.label.lower()})"
        for journey in trips.journeys_of(booking)
        if journey.trouble
    ]
    state = f"Disrupted: {'; '.join(broken)}." if broken else "No flight ahead is disrupted."
    return f"{quote_unanswered(turn.message.conversation)} {state}"


def _give_to_staff(turn: Turn, reason: Handover.Reason, written: Notes) -> Facts:
    turns.hand_over(turn, reason, written)
    return {"handed_over": True}
