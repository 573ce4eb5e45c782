"""The notes that code writes when it is code that hands over (spec 7.2)."""

from textwrap import shorten

from agent.models import Turn
from rebooking import entitlements, trips
from review.handover import Notes
from review.models import Handover

Reason = Handover.Reason

_OPENINGS = {
    Reason.ASKED_FOR_A_PERSON: "Hello, you are now talking to a member of staff.",
    Reason.FRUSTRATED: "I'm sorry that this has been so hard. I'm a member of staff.",
    Reason.UNSURE: "Thank you for writing. I want to be sure that I understand.",
}
_OPENING = "Thank you for waiting. I'm a member of staff, and I'll take this from here."


def by_code(turn: Turn, reason: Handover.Reason, *, cause: str = "", uncertain: str = "") -> Notes:
    due = entitlements.refund_due(turn.message.conversation.booking)
    choices = "What do you need?"
    if due:
        choices = f"You can have a refund of {due.amount}, or another flight. Which would you like?"
    return Notes(
        summary=f"{cause} {summary(turn)}".strip(),
        candidate_reply=f"{_OPENINGS.get(reason, _OPENING)} {choices}",
        uncertain=uncertain or "The assistant has not worked on their request.",
    )


def summary(turn: Turn) -> str:
    booking = turn.message.conversation.booking
    broken = [str(each) for each in booking.current_segments() if trips.is_broken(each)]
    state = f"Disrupted: {'; '.join(broken)}." if broken else "No flight ahead is disrupted."
    return f"They wrote: “{shorten(turn.message.text, 200, placeholder='…')}” {state}"
