"""Cuts a message into the parts that ask for something, leaving out reports and refusals."""

import re

_ASKING = (
    r"(?:can|could|would|will) (?:you|u)|(?:can|could|may) (?:i|we)|need|want|rather(?! than)"
    r"|(?:get|put|fly|book|rebook|move|switch|change) (?:me|us)"
    r"|prefer|is there|are there|(?:what|how) about"
)
_BREAK = re.compile(
    r"(?<!\bst)(?<!\bft)(?<!\bno)(?<!\bflt)[.,](?!\d)|[;!?()\n]| - |\b(?:but|and|so|because)\b"
    r"|\b(?=instead of|rather than|not\b(?<!do not)|avoid|except)",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"^\s*(?:instead of|rather than|not\b|avoid|except|forget|keep (?:the|your))"
    r"|\b(?:don'?t|do not|no longer) (?:want|need)|\b(?:can'?t|cannot) (?:do|make|take)\b",
    re.IGNORECASE,
)
_REPORTS = re.compile(
    r"\b(?:cancel+ed|cxld?|delayed|miss(?:ed|ing)|diverted|was|were|supposed|stuck|stranded|booked"
    r"|rebooked|landed|arrived|drove|driving|came|flew|live"
    r"|(?:i'?m|i am|we'?re|we are) (?:on|in|at|from))\b",
    re.IGNORECASE,
)


def lowered(text: str) -> str:
    """As the patterns expect it. Phones type a curly apostrophe."""
    return text.lower().replace("’", "'")


def not_refused(text: str) -> list[str]:
    return [each for each in _BREAK.split(text.replace("’", "'")) if not _REFUSES.search(each)]


def asked_for(text: str) -> list[str]:
    """Of "flight 12 was cancelled can you get me on 14", only the request."""
    clauses = []
    for clause in not_refused(text):
        request = re.search(rf"\b(?:{_ASKING})\b", clause, re.IGNORECASE)
        if not _REPORTS.search(clause):
            clauses.append(clause)
        elif request and not _REPORTS.search(clause, request.start()):
            clauses.append(clause[request.start() :])
    return clauses
