"""The notes for staff that code writes (spec 7.2)."""

from agent.models import Turn
from agent.prompts import brief
from agent.runtime import context
from agent.runtime.steps import Steps
from rebooking import entitlements
from rebooking.bookings import trips
from review.conversations.handover import Notes
from review.models import Handover, Message

Reason = Handover.Reason
_LONGEST_QUOTE = 300
_LONGEST_DOUBT = 1_500
_SURE = 0.85

_OPENINGS = {
    Reason.ASKED_FOR_A_PERSON: "Hello, you are now talking to a member of staff.",
    Reason.FRUSTRATED: "I'm sorry that this has been so hard. I'm a member of staff.",
    Reason.UNSURE: "Thank you for writing. I want to be sure that I understand.",
}
_OPENING = "Thank you for waiting. I'm a member of staff, and I'll take this from here."


def by_code(turn: Turn, reason: Handover.Reason, *, cause: str = "", uncertain: str = "") -> Notes:
    due = entitlements.refund_due(turn.message.conversation.booking)
    choices = "What do you need?"
    if due and reason == Reason.NO_SEATS:
        choices = f"You can have a refund of {due.amount}, or I can look further. Which is better?"
    elif due:
        choices = f"You can have a refund of {due.amount}, or another flight. Which would you like?"
    return Notes(
        summary=f"{cause} {summary(turn)}".strip(),
        candidate_reply=f"{_OPENINGS.get(reason, _OPENING)} {choices}",
        uncertain=uncertain or "The assistant has not worked on their request.",
    )


def uncertainty(reply: str, steps: Steps) -> str:
    """What a reviewer should doubt: by the model's own word, and by how the message was read."""
    stated = [brief.uncertainty_in(reply)]
    for call, result in steps.exchanges():
        if result and "error" not in result.model_response_object():
            stated.append(brief.without(call.args_as_dict().get("uncertain", "")))
    triage = steps.rows[0]
    if (confidence := triage.details.get("confidence") or 1) < _SURE:
        stated.append(f"The message reads as “{triage.name}”, at a confidence of {confidence:.2f}.")
    return " ".join(filter(None, stated))[:_LONGEST_DOUBT]


def summary(turn: Turn) -> str:
    booking = turn.message.conversation.booking
    broken = [
        f"{', '.join(map(str, journey.segments))} ({journey.trouble.label.lower()})"
        for journey in trips.journeys_of(booking)
        if journey.trouble
    ]
    state = f"Disrupted: {'; '.join(broken)}." if broken else "No flight ahead is disrupted."
    return f"The passenger wrote: “{_unanswered(turn.message)}” {state}"


def _unanswered(last: Message) -> str:
    """All of a burst, since its last message may be no more than "please"."""
    burst = context.unanswered(context.said_up_to(last))
    words = " ".join(word for text in burst for word in text.split())
    half = _LONGEST_QUOTE // 2
    return words if len(words) <= _LONGEST_QUOTE else f"{words[:half]} … {words[-half:]}"
