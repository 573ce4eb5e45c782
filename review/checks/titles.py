"""Where a reply names an article, or seems to quote one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review.checks.parsing.text import Span, Text

_QUOTED = r'"(?P<name>[^"\n]{2,250}?)[,.]?"'
_ARTICLE = r"(?:article|guide|faq|help page|policy)s?"
_CALLED = r"(?: (?:on|about|called|titled|named))?"
_CERTAIN = [
    re.compile(rf"\b(?:{_ARTICLE}|according to|source)[,:]?{_CALLED} {_QUOTED}"),
    re.compile(rf"{_QUOTED} (?:help )?{_ARTICLE}\b"),
]
_POSSIBLE = [
    re.compile(_QUOTED),
    re.compile(rf"\b(?:our|the) (?P<name>(?:[\w-]+ ){{0,6}}?[\w-]+) {_ARTICLE}\b"),
    re.compile(rf"(?:\b{_ARTICLE}{_CALLED}|\bsource:|\[) ?(?P<name>[\w -]{{3,80}})"),
]


@dataclass(frozen=True)
class Naming:
    span: Span
    name: str
    """It may run on past the title."""
    is_certain: bool
    """It is given as an article's title, even if there is no such article."""


def namings_in(text: Text) -> Iterator[Naming]:
    for pattern in (*_CERTAIN, *_POSSIBLE):
        for found in pattern.finditer(text.low):
            yield Naming(found.span("name"), found["name"], pattern in _CERTAIN)


def possible_quotations(text: Text) -> Iterator[tuple[Span, bool]]:
    """Each sentence, what follows a lead-in to it, and (as True) whatever is in quotation marks."""
    for start, end in text.sentences():
        lead_ins = list(re.finditer(r'[:,] (?=")|: ', text.plain[start : end - 1]))[:3]
        for skipped in (0, *(each.end() for each in lead_ins)):
            yield (start + skipped, end), False
    yield from ((found.span(1), True) for found in re.finditer(r'"([^"]+)"', text.plain))
