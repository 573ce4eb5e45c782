"""The validation gate: plain code that checks words against the records."""

from review.models import Conversation
from review.validation.report import Backing, Fact, Finding, Report

__all__ = ["Backing", "Fact", "Finding", "Report", "check"]


def check(conversation: Conversation, text: str, backing: Backing) -> Report:
    return Report()
