"""What goes into a request: what never changes first, then the booking, then the conversation."""

import json
from itertools import groupby, takewhile

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    UserPromptPart,
)

from agent.tools import boundary, facts
from rebooking.models import Booking
from review.models import Draft, Message

LONGEST_TEXT = 1_200
MOST_MESSAGES = 20
LONGEST_HISTORY = 8_000

_WRITE_IT_AGAIN = (
    "The desk's checks stopped your first draft of this reply, and dropped its cards. "
    "The passenger saw none of it. Start again, tools included, without these faults:"
)


def record_of(booking: Booking, stopped: Draft | None = None) -> ModelRequest:
    """Feedback goes here, where no passenger can write, and not among their messages."""
    record = boundary.let_through(facts.of_booking(booking), boundary.BOOKING)
    text = f"The desk's record: {json.dumps(record, ensure_ascii=False)}"
    if stopped:
        found = [{"words": each["quote"], "problem": each["why"]} for each in stopped.findings]
        feedback = json.dumps({"draft": stopped.text, "findings": found}, ensure_ascii=False)
        text += f"\n\n{_WRITE_IT_AGAIN} {feedback}"
    return ModelRequest([UserPromptPart(text)])


def said_up_to(last: Message) -> list[Message]:
    """What was really said, edits included. Drafts that were never sent are not part of it."""
    said = Message.objects.filter(conversation=last.conversation_id, number__lte=last.number)
    latest = said.exclude(role=Message.Role.NOTICE).order_by("-number")[:MOST_MESSAGES]
    return list(takewhile(lambda each: each.text, latest))[::-1]  # Nothing from before an erasure.


def unanswered(said: list[Message]) -> list[str]:
    """What the passenger has written since they last had a reply, oldest first."""
    latest_first = takewhile(lambda each: each.role == Message.Role.PASSENGER, reversed(said))
    return [each.text for each in latest_first][::-1]


def history(said: list[Message]) -> list[ModelMessage]:
    """The newest messages that fit, each cut to a length."""
    kept: list[ModelMessage] = []
    room = LONGEST_HISTORY
    for message in reversed(said):
        text = _trimmed(message.text)
        if (room := room - len(text)) < 0:
            break
        is_theirs = message.role == Message.Role.PASSENGER
        kept.append(
            ModelRequest([UserPromptPart(text)]) if is_theirs else ModelResponse([TextPart(text)])
        )
    return kept[::-1]


def request(
    instructions: str, said: list[ModelMessage], stored: list[ModelMessage]
) -> list[ModelMessage]:
    """`stored` is the turn's own messages, the first of which is the desk's record."""
    record, *rounds = stored
    return _joined([ModelRequest([SystemPromptPart(instructions)]), record, *said, *rounds])


def _trimmed(text: str) -> str:
    """The end of a long paste is kept too, because that is often where the question is."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]} [{len(text) - LONGEST_TEXT} characters left out] {text[-half:]}"


def _joined(messages: list[ModelMessage]) -> list[ModelMessage]:
    """Providers want all of a round's tool results in one message."""
    joined: list[ModelMessage] = []
    for is_request, run in groupby(messages, lambda each: isinstance(each, ModelRequest)):
        if is_request:
            joined.append(
                ModelRequest(
                    [part for each in run if each.kind == "request" for part in each.parts]
                )
            )
        else:
            joined += run
    return joined
