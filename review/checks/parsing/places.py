"""Airports, by code, name or city, and the gates, terminals and seats within a journey."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import airportsdata
from anyascii import anyascii

from rebooking.core import airports
from rebooking.core.once import once
from review.checks.parsing.text import Span, Text
from review.checks.parsing.vocabulary import is_abbreviation, is_ordinary

_CODE = re.compile(r"\b[A-Z]{3}\b")
_NAMED = re.compile(
    r"(?:\b(?i:from|to|via|into|through|out of|at|in|for|leaves?|departs?|reaches) "
    r"|(?:^|(?<=[.:] ))(?=[A-Z]\w+(?: [A-Z]\w+)? to [A-Z]))"
    r"((?:[A-Z][A-Za-z']{1,20})(?: [A-Z][a-z']{1,20}){0,2})"
)
_GENERIC = re.compile(r"\b(?:international|intl|regional|municipal|airport|field)\b")
_SPOT = re.compile(
    r"\b(?:(?i:gate|terminal|concourse|carousel|belt|row|counter|pier)s?"
    r"(?: (?i:number|is|will be|is now))?:? #?(?:[A-Za-z]?[ -]?\d{1,3}[A-Za-z]?|[A-HJ-Z])"
    r"|(?i:seats?)(?: (?i:numbers?|is|are|will be))?:? \d\d? ?(?:[A-K]|(?<=\d)[a-k])"
    r"|(?<=\bin )\d\d?[A-F])\b(?!:\d| (?:minutes|hours))"
)


@dataclass(frozen=True)
class Place:
    span: Span
    codes: frozenset[str]
    """The airports that it could mean."""


def places_in(text: Text) -> Iterator[Place]:
    for found in _CODE.finditer(text.plain):
        is_a_word = is_abbreviation(found[0]) or is_ordinary(found[0])
        if not is_a_word and (codes := _airports().get(found[0])):
            yield Place(found.span(), codes)
    for found in _NAMED.finditer(text.plain):
        words = found[1].split()
        for name in (" ".join(words[:count]) for count in range(len(words), 0, -1)):
            if not is_ordinary(name) and not name.isupper() and (codes := airports_called(name)):
                yield Place((found.start(1), found.start(1) + len(name)), codes)
                break


def spots_in(text: Text) -> list[Span]:
    return [found.span() for found in _SPOT.finditer(text.plain)]


def airports_called(name: str) -> frozenset[str]:
    return _airports().get(_key(name), frozenset())


def _key(name: str) -> str:
    name = _GENERIC.sub("", anyascii(name).lower())
    return re.sub(r"[^a-z]", "", re.sub(r"^ft\b", "fort", re.sub(r"^saint\b", "st", name)))


@once
def _airports() -> dict[str, frozenset[str]]:
    """By code in capitals, and by the key of each name that an airport goes by."""
    index: dict[str, set[str]] = defaultdict(set)
    for code, row in airports.table().items():
        name, city = _key(row["name"]), _key(row["city"])
        first_city = _key(re.split(r"[/,-]", row["city"])[0])
        for key in (code, name, city, first_city, name.removeprefix(city), _key(row["subd"])):
            index[key].add(code)
    for area in airportsdata.load_iata_macs().values():
        index[_key(area["name"])].update(area["airports"])
    index["newyork"].add("EWR")  # It is in New Jersey, and everybody says New York.
    return {key: frozenset(codes) for key, codes in index.items() if len(key) > 2}
