"""What code hands over before any model is asked, and whatever a model would say (spec 7.1)."""

from dataclasses import dataclass

from agent.language import loading
from agent.language.intents import Reading
from agent.language.triage import Request, Want, triage
from agent.runtime import context, frustration
from review.models import Handover, Message

_READ_IN_CONTEXT = 4
"""A later message of so few words, such as "two of us", means little by itself."""


@dataclass(frozen=True)
class Screening:
    reading: Reading | None
    hand_over: Handover.Reason | None

    @property
    def doubt(self) -> str:
        if self.reading is None:
            return ""
        intent, confidence = self.reading.intent, self.reading.confidence
        return f"It reads as “{intent}”, with a confidence of {confidence:.2f}."


def screen(said: list[Message]) -> Screening:
    theirs = [each.text for each in said if each.role == Message.Role.PASSENGER]
    unanswered = context.unanswered(said)
    is_follow_up = len(unanswered) < len(said)
    request = triage(loading.classifier(), unanswered, is_follow_up=is_follow_up)
    return Screening(request.reading, _reason(request, theirs, is_follow_up=is_follow_up))


def _reason(request: Request, theirs: list[str], *, is_follow_up: bool) -> Handover.Reason | None:
    if request.want is Want.A_PERSON:
        return Handover.Reason.ASKED_FOR_A_PERSON
    if frustration.is_rising(theirs):
        return Handover.Reason.FRUSTRATED
    is_brief = all(len(text.split()) <= _READ_IN_CONTEXT for text in request.texts)
    if request.may_be_a_time or (is_follow_up and is_brief):
        return None
    if request.want is Want.SOMETHING_ELSE:
        return Handover.Reason.OUT_OF_SCOPE
    return Handover.Reason.UNSURE if request.want is Want.UNCLEAR and not is_follow_up else None
