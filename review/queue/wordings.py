"""A draft's wording: its English, with a blank in place of each checked value.

Drafts with the same wording can be reviewed together. Nothing is left out: the wording and a
draft's own values give back its exact text. It rests only on the checks' report, so it is the same
for every engine.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rebooking.core import airlines, airports
from rebooking.models import Offer, Passenger
from review import sampling
from review.checks.report import Fact, Report
from review.models import Draft, Mode

Blank = tuple[int, int, str]
"""Where a value starts and ends in the text, and what it is."""

Kind = Fact.Kind
_JOINS = {
    (Kind.FLIGHT, Kind.FLIGHT): " then ",
    (Kind.FLIGHT, Kind.PLACE): " from | to ",
    (Kind.FLIGHT, Kind.WHEN): " on | at ",
    (Kind.WHEN, Kind.WHEN): ",? at |,? ",
    (Kind.NUMBER, Kind.NUMBER): " | and ",
    (Kind.NAME, Kind.NAME): ",? and |,? or |,? ",
    (Kind.DIFFERENCES, Kind.DIFFERENCES): "; ",
}
"""The words by which one value runs on into the next, so that the two fill a single blank.

They keep "Ada" and "Ada and Bo" in one group, and make "B6 611 from Newark on Monday" one thing to
read.
"""


@dataclass(frozen=True)
class Piece:
    """A run of a draft's text. If it has a label, it is what fills a blank."""

    text: str
    label: str = ""


def may_be_grouped(draft: Draft, offers: Sequence[Offer], report: Report) -> bool:
    """Whether a row of a group shows all that a reviewer needs to judge this draft.

    Money that the records owe qualifies, since code worked it out and Send pays nothing. Goodwill
    does not, since the assistant chose the sum. A second attempt passed the same checks as a first.
    """
    return (
        report.is_vouched_for
        and not (draft.uncertain or draft.mode == Mode.ADVISOR)
        and (draft.is_from_catalogue or not draft.language)
        and not any(offer.ground == Offer.Ground.GOODWILL for offer in offers)
        # A new draft must not get round a reviewer's doubts about the one that it replaces.
        and not any(old.unticked_by_id or old.edited_by_id for old in sampling.replaced_by(draft))
    )


def find_blanks(text: str, report: Report, party: Sequence[Passenger]) -> list[Blank]:
    """Return the checked values in `text`, in order."""
    values = [_widened(text, fact) for fact in report.facts if fact.kind]
    facts = [(fact.start, fact.end) for fact in report.facts] + [value[:2] for value in values]
    values += [
        (start, end, Kind.NAME)
        for start, end in _names(text, party)
        if not any(start < fact_end and fact_start < end for fact_start, fact_end in facts)
    ]
    blanks: list[tuple[int, int, Kind]] = []
    for start, end, kind in sorted(values):
        if blanks:
            first, last, before = blanks[-1]
            join = _JOINS.get((before, kind))
            if start < last or (join and re.fullmatch(join, text[last:start])):
                blanks[-1] = first, max(last, end), before
                continue
        blanks.append((start, end, kind))
    return [(start, end, kind.value) for start, end, kind in blanks]


def pieces(text: str, blanks: Sequence[Blank]) -> list[Piece]:
    """Split `text` into its fixed words and its values."""
    found: list[Piece] = []
    done = 0
    for start, end, label in blanks:
        found += Piece(text[done:start]), Piece(text[start:end], label)
        done = end
    return [*found, Piece(text[done:])]


def key(text: str, blanks: Sequence[Blank]) -> str:
    """Return what drafts with this wording have in common. Spacing makes no difference."""
    wording = [piece.label or piece.text.split() for piece in pieces(text, blanks)]
    return hashlib.sha256(repr(wording).encode()).hexdigest()[:32]


def _widened(text: str, fact: Fact) -> tuple[int, int, Kind]:
    """Take in the airline's name before a flight number, and the city's around an airport's code.

    The checks compare those names with the codes, and then report only the codes.
    """
    assert fact.kind
    said, in_full = text[fact.start : fact.end], ""
    if fact.kind == Kind.FLIGHT:
        in_full = airlines.with_name(said)
    elif fact.kind == Kind.PLACE and text[fact.start - 1 : fact.end + 1] == f"({said})":
        in_full = airports.airport(said).label if said in airports.table() else ""
    start = fact.start - in_full.rfind(said)
    if in_full and start >= 0 and text.startswith(in_full, start):
        return start, start + len(in_full), fact.kind
    return fact.start, fact.end, fact.kind


def _names(text: str, party: Sequence[Passenger]) -> Iterator[tuple[int, int]]:
    """Yield where the text names a passenger, in the booking's spelling or with one capital."""
    names = {name for one in party for name in (one.first_name, one.last_name) if len(name) > 1}
    spellings = sorted({*names, *map(str.title, names)}, key=len, reverse=True)
    if pattern := "|".join(re.escape(name) for name in spellings if not name.islower()):
        yield from (found.span() for found in re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", text))
