"""Finds the airports and cities that a message names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from anyascii import anyascii

from agent.language import glossing
from agent.language.reading import Kind, Mention
from rebooking.core import airlines, cities, languages
from rebooking.core.airports import airport, table
from rebooking.core.languages import ENGLISH
from rebooking.core.once import cache_once
from review.checks.parsing import lexicon

_MAX_NAME_WORDS = 3
_IN_ANY_NAME = {"international", "airport", "regional", "national", "municipal", "field", "county"}
_BEFORE_A_PLACE = re.compile(r"\b(?:to|from|via|in|for|or|not|instead) $")
_WITHOUT_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


@dataclass(frozen=True)
class Place:
    """A name, and the airports that it could mean."""

    name: str
    codes: frozenset[str]


def find(text: str, near: Collection[str] = (), language: str = ENGLISH) -> Iterator[Mention]:
    """Yield the places in a text, in order.

    The airports in `near` are also known by any word of their names, such as "Hobby" or "Orly".
    """
    is_english, local = language == ENGLISH, _local_names(frozenset(near))
    word_pattern = r"\w+(?:'\w\w+)?" if is_english else r"(?:[oO]')?\w+"  # As in "d'Orly".
    words, longest = list(re.finditer(word_pattern, text)), _MAX_NAME_WORDS + (not is_english)
    at = 0
    while at < len(words):
        for size in range(min(longest, len(words) - at), 0, -1):
            start, end = words[at].start(), words[at + size - 1].end()
            name = anyascii(" ".join(word[0] for word in words[at : at + size]))
            if name.lower() in _not_places() and name.lower() not in local:
                at += size - 1
                break
            codes = local.get(name.lower()) or _anywhere(name)
            if not is_english:
                codes = _in_another_language(name, codes, near, text, start, language)
            if codes:
                yield Mention(start, end, Kind.PLACE, Place(text[start:end], frozenset(codes)))
                at += size - 1
                break
        at += 1


def _in_another_language(
    name: str, in_english: set[str], near: Collection[str], text: str, start: int, language: str
) -> set[str]:
    """Return the airports that a name at `start` means, given those that it would in English.

    A capital proves little, since German gives one to every noun. So a small airfield, or a town
    that is also an ordinary word, needs a preposition too.
    """
    lower = name.lower()
    own = _own_names(language).get(lower, set())
    in_english = in_english or (_by_city().get(lower, set()) if name.istitle() else set())
    if not (codes := own or in_english):
        return set()
    nearby = codes.intersection(near)
    is_ordinary = all(
        word in _ordinary_words(language) or glossing.knows(word, language)
        for word in lower.split()
    )
    is_placed = _BEFORE_A_PLACE.search(glossing.of(text, language).before(start))
    if codes == {name.upper()} and lower not in _by_city():
        is_a_code = name.isupper() and not text.isupper()
        is_meant: object = (is_a_code or not is_ordinary) if nearby else is_a_code and is_placed
    elif is_ordinary:
        is_a_town = own or lower in _by_city()
        is_meant = is_placed and is_a_town and (nearby or name.istitle())
    else:
        is_meant = own or nearby or _is_big(codes) or (is_placed and not text.isupper())
    return nearby or codes if is_meant else set()


@cache
def _own_names(language: str) -> dict[str, set[str]]:
    """Return the airports that each of a language's names for a city or an airport could mean."""
    named = [(own, _by_city()[_words(city)]) for city, own in cities.names_in(language).items()]
    lines = (line.partition(" = ") for line in languages.data_lines(language, "places.txt"))
    named += [(name, set(codes.split())) for name, _, codes in lines if codes]
    names: dict[str, set[str]] = defaultdict(set)
    for name, codes in named:
        for spelling in (name, name.lower().translate(_WITHOUT_UMLAUTS)):
            words = _words(spelling).replace("'", " ")
            names[words] |= codes | _by_city().get(words, set())
    return dict(names)


@cache
def _ordinary_words(language: str) -> frozenset[str]:
    lines = languages.data_lines(language, "places.txt")
    return frozenset(_words(" ".join(line for line in lines if " = " not in line)).split())


def _is_big(codes: set[str]) -> bool:
    return any("International" in table()[code]["name"] for code in codes)


def _anywhere(name: str) -> set[str]:
    """Return the airports anywhere that a name could mean, or none if it is not a place."""
    lower = name.lower()
    if lexicon.is_mistaken_for_a_place(name):
        return set()
    if lower in lexicon.AIRPORT_NAMES:
        return {lexicon.AIRPORT_NAMES[lower]}
    codes = _by_city().get(lexicon.CITY_NICKNAMES.get(lower, lower), set())
    codes = codes or {name.upper()} & table().keys()
    # Thousands of airfields share a name with a word, so without a capital it must be a big one.
    return codes if _is_big(codes) or not name.islower() else set()


@lru_cache(maxsize=256)
def _local_names(near: frozenset[str]) -> dict[str, set[str]]:
    names = defaultdict(set)
    for code in near & table().keys():
        city, words = _words(table()[code]["city"]), _words(table()[code]["name"]).split()
        telling = [word for word in words if len(word) > 3 and word not in _IN_ANY_NAME]
        for name in (code.lower(), city, _words(airport(code).city), *telling):
            names[name].add(code)
    return dict(names)


@cache_once
def _not_places() -> frozenset[str]:
    """Return names that hold or spell an airport's, such as "Delta", "SAS" and "New Jersey"."""
    return frozenset({*map(_words, airlines.NAMES.values()), "new jersey"})


@cache_once
def _by_city() -> dict[str, set[str]]:
    names = defaultdict(set)
    for code, row in table().items():
        for name in {_words(row["city"]), _words(airport(code).city)}:
            for spelling in (name, name.replace("fort ", "ft ").replace("saint ", "st ")):
                names[spelling].add(code)
    return dict(names)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[\w']+", anyascii(name).lower()))
