"""A draft's text in stretches, so that a page can mark what the checks made of each."""

from dataclasses import dataclass
from itertools import pairwise

from review.checks import Report


@dataclass(frozen=True)
class Stretch:
    text: str
    mark: str = ""
    """`finding`, `unverified`, `fact`, or nothing."""


def stretches(text: str, report: Report) -> list[Stretch]:
    """Where they overlap, a finding shows rather than a fact."""
    spans = [("finding", each.start, each.end) for each in report.findings]
    spans += [("unverified", each.start, each.end) for each in report.unverified]
    spans += [("fact", each.start, each.end) for each in report.facts]
    cuts = sorted({0, len(text), *(at for _, *ends in spans for at in ends)})
    return [
        Stretch(text[start:end], next((mark for mark, a, b in spans if a <= start < b), ""))
        for start, end in pairwise(cuts)
    ]


def by_reason(text: str, report: Report) -> dict[str, list[str]]:
    """Each reason why nothing vouches for some words, with those words."""
    words: dict[str, list[str]] = {}
    for stretch in report.unverified:
        words.setdefault(stretch.why, []).append(text[stretch.start : stretch.end])
    return words


def by_source(text: str, report: Report) -> dict[str, list[str]]:
    """Each record that was relied on, with the words that it bears out."""
    words: dict[str, dict[str, None]] = {}
    for fact in sorted(report.facts, key=lambda each: each.start):
        words.setdefault(fact.source, {})[text[fact.start : fact.end]] = None
    return {source: list(quotes) for source, quotes in words.items()}
