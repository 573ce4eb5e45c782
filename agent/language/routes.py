"""Reads where and how a passenger wants to fly: airports, stops, cabin and flight number."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from agent.language import phrases
from agent.language.phrases import lowered
from rebooking.core.airports import table
from rebooking.core.once import cache_once
from review.checks.parsing import lexicon

# Airports and cities


# People say "New York" for Newark and "Miami" for Fort Lauderdale.
NEARBY_KM = 60
_KM_IN_A_DEGREE = 111
_MAX_NAME_WORDS = 4
_LEADS = {
    "from": "from",
    "of": "from",
    "leave": "from",
    "leaving": "from",
    "to": "to",
    "into": "to",
    "in": "to",
}
_WOULD_ACCEPT = re.compile(
    r"\b(?:too|also|as well|even|either|fine|ok(?:ay)?|happy to|willing|open to|don't mind"
    r"|(?:would|will|could) (?:do|work)|works|(?:i|we)(?:'d|'ll| would| will) (?:take|accept)"
    r"|(?:i|we) (?:can|could)|if (?:need\w*|necessary|that|it|you))\b",
    re.IGNORECASE,
)
_AS_A_CHOICE = re.compile(r"(?:or|instead|works|would|is fine|is ok)\b")
_INSISTS = re.compile(r"\b(?:instead|rather|only)\b", re.IGNORECASE)
_NOTHING_ELSE = re.compile(
    r"\b(?:(?:(?:has|needs) to|must) be|only(?: fly)?) (?:into|out of|from)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Place:
    """A named airport, city or state, with the airport codes that it could mean."""

    name: str
    codes: frozenset[str]
    is_an_airport: bool
    side: str | None
    """Whether they would fly "from" it or "to" it, where they say."""

    def __str__(self) -> str:
        return f"{self.side or 'from or to'} {self.name}"


@dataclass(frozen=True)
class Elsewhere:
    """The places off the booked route that they insist on, and those they would accept."""

    wanted: tuple[Place, ...] = ()
    accepted: tuple[Place, ...] = ()


def read_elsewhere(
    text: str, *, origin: str, destination: str, stops: Collection[str] = ()
) -> Elsewhere:
    """Return the places asked for that are not on the booked journey.

    `stops` are the airports where they connect. A flight out of one of those is still on their
    route.
    """
    wanted: list[Place] = []
    accepted: list[Place] = []
    insists = bool(_INSISTS.search(text))
    for clause in phrases.requesting_clauses(text):
        named = list(find_places(clause))
        for place in named:
            own = {"from": {origin, *stops}, "to": {destination}}.get(
                place.side or "", {origin, destination}
            )
            if place.codes & own:
                continue
            # "Newark or JFK" leaves the choice to us.
            offers_a_choice = re.search(r"\bor\b|/", clause) and any(p.codes & own for p in named)
            loosely_meant = not place.is_an_airport and _is_near(place, own)
            is_optional = not insists and (loosely_meant or _WOULD_ACCEPT.search(clause))
            (accepted if offers_a_choice or is_optional else wanted).append(place)
    return Elsewhere(tuple(dict.fromkeys(wanted)), tuple(dict.fromkeys(accepted)))


def insists_on_their_own(text: str, *, origin: str, destination: str) -> bool:
    """Whether they rule out nearby airports, as in "it has to be into Newark"."""
    firm = filter(_NOTHING_ELSE.search, phrases.requesting_clauses(text))
    named = [place for clause in firm for place in find_places(clause)]
    return bool(named) and all(place.codes & {origin, destination} for place in named)


def find_places(clause: str) -> Iterator[Place]:
    """Yield the places that a clause names as an origin, a destination or a choice."""
    clause = re.sub(r"(?<=[A-Z]{3})[-–](?=[A-Z]{3})", " to ", clause)
    words = [word for word in re.findall(r"\w+(?:'\w\w+)?", clause) if word.lower() != "the"]
    side, at = None, 0
    while at < len(words):
        name = _longest_name(words[at : at + _MAX_NAME_WORDS])
        if not name:
            at += 1
            continue
        before = words[at - 1].lower() if at else ""
        at += len(name.split())
        after = " ".join(words[at : at + 2]).lower()
        if before != "or":
            starts_a_route = after.startswith("to ") and _longest_name(
                words[at + 1 :][:_MAX_NAME_WORDS]
            )
            side = _LEADS.get(before) or ("from" if starts_a_route else None)
        is_an_airport = _code(name) is not None
        # With nothing to say that it is a place, "Austin" or "bos" may be anything.
        is_plain = side or _AS_A_CHOICE.match(after)
        if is_plain and before not in ("via", "through", "thru"):
            yield Place(
                name.upper() if len(name) <= 3 else name.title(), _codes(name), is_an_airport, side
            )


def _longest_name(words: list[str]) -> str | None:
    names = (" ".join(words[:size]) for size in range(len(words), 0, -1))
    return next(filter(_codes, names), None)


def _codes(name: str) -> frozenset[str]:
    """Return the airports that a name could mean, or none if it is not a place."""
    if lexicon.is_mistaken_for_a_place(name):
        return frozenset()
    if code := _code(name):
        return frozenset([code])
    codes = _by_area().get(lexicon.CITY_NICKNAMES.get(name.lower(), name.lower()), set())
    # Thousands of airfields share a name with a word, so without a capital it must be a big one.
    is_big = any("International" in table()[code]["name"] for code in codes)
    return frozenset(codes if is_big or not name.islower() else ())


def _code(name: str) -> str | None:
    if row := table().get(name.upper()):
        is_meant = name.isupper() or "International" in row["name"] or row["country"] == "US"
        return name.upper() if is_meant else None
    return lexicon.AIRPORT_NAMES.get(name.lower())


def _is_near(place: Place, codes: set[str]) -> bool:
    return any(_km_between(one, other) <= NEARBY_KM for one in place.codes for other in codes)


def _km_between(one: str, other: str) -> float:
    """Return the distance on a flat map, which is close enough for neighbouring airports."""
    here, there = table()[one], table()[other]
    east = (here["lon"] - there["lon"]) * math.cos(math.radians(here["lat"]))
    return _KM_IN_A_DEGREE * math.hypot(here["lat"] - there["lat"], east)


@cache_once
def _by_area() -> dict[str, set[str]]:
    """Index airport codes by city, and by state or province."""
    areas = defaultdict(set)
    for code, row in table().items():
        for area in (row["city"], row["subd"]):
            name = " ".join(re.findall(r"[\w']+", area.lower()))
            areas[name].add(code)
            areas[name.replace("fort ", "ft ").replace("saint ", "st ")].add(code)
    return dict(areas)


# Stops and cabin


_STOPS = r"(?:connect(?:ion|ing)s?|lay ?overs?|stop ?overs?|stops|chang(?:e|ing) planes)"
_REFUSED = (
    r"(?:no|not?|without|avoid|(?:don'?t|do not) want|(?:can'?t|cannot|won'?t) (?:do|take|manage))"
    r"(?: (?:an?|any|to|more))*"
)
_NONSTOP = r"(?:non[- ]?stops?|direct)"
_IS_FINE = r"(?: \w+){0,2} (?:is|are|would be) (?:fine|ok(?:ay)?)"
_WILL_CONNECT = re.compile(
    rf"\b(?:{_STOPS}{_IS_FINE}|(?:don'?t mind|happy (?:with|to)|fine with|even)(?: \w+)? {_STOPS}"
    rf"|(?:\w+n'?t|not) (?:have|need)(?: to be| an?)? {_NONSTOP}"
    rf"|{_NONSTOP} or\b|or(?: an?)? {_NONSTOP})"
)
_WANTS_NONSTOP = re.compile(
    rf"\b(?:{_NONSTOP}\b(?! (?:debit|me|line|number)|(?: flight)? (?:was|got|is|has)\b)"
    rf"|{_REFUSED} {_STOPS})"
)
_SAME_AIRPORTS = re.compile(rf"\b(?:same airports?|{_REFUSED} (?:an)?(?:other|different) airport)")
_SAME_CABIN = re.compile(
    rf"\b(?:same (?:cabin|class)|{_REFUSED} (?:downgrade|economy|coach)"
    r"|(?:business|first)(?: class)? only"
    r"|(?:only(?: in)?|stay in|keep (?:me|us) in) (?:business|first class))"
)


@dataclass(frozen=True)
class Routing:
    """How the passenger wants to travel. The fields are arguments of the `search_flights` tool."""

    nonstop: bool = False
    same_airports: bool = False
    same_cabin: bool = False
    origin: str | None = None
    destination: str | None = None

    def after(self, text: str) -> "Routing":
        """Return this routing, updated by a further message."""
        text = lowered(text)
        nonstop = self.nonstop or bool(_WANTS_NONSTOP.search(text))
        return replace(
            self,
            nonstop=nonstop and not _WILL_CONNECT.search(text),
            same_airports=self.same_airports or bool(_SAME_AIRPORTS.search(text)),
            same_cabin=self.same_cabin or bool(_SAME_CABIN.search(text)),
        )


# Flight numbers


_NOT_A_FLIGHT = (
    r"(?![:./-]\d| ?(?:[ap]\.?m|th|hours?|hrs?|min\w*|days?|weeks?|people|seats?|of|me|us|to \d"
    rf"|times|o'?clock|{'|'.join(rf'{month}[a-z]*' for month in lexicon.MONTHS)})\b)"
)
_FLIGHT = re.compile(
    r"(?:(?i:\b(?:flight|flt|fl)\.? ?(?:number|no\.?)? ?#? ?"
    r"(?:(?!at|on|in|by|to|or|is)[a-z][a-z\d] ?)?)"
    r"|(?i:\bon )#|\b(?!AT|ON|IN|BY|TO|OR|IS|OF|MY)(?:[A-Z][A-Z\d]) ?(?=\d\d)"
    r"|(?i:\b(?:me|us) on )(?=\d{3}))"
    rf"(?P<number>\d{{1,4}})\b(?i:{_NOT_A_FLIGHT})"
)


def requested_flight_number(text: str, *, booked: Collection[int]) -> int | None:
    """Return the first flight number asked for that is not already on the booking."""
    found = (
        match for clause in phrases.requesting_clauses(text) for match in _FLIGHT.finditer(clause)
    )
    numbers = (int(match["number"]) for match in found)
    return next((number for number in numbers if number and number not in booked), None)


def without_flight_number(text: str, number: int | None) -> str:
    """Replace that flight number with "it", so that the times beside it read as requests."""
    return _FLIGHT.sub(lambda match: "it" if int(match["number"]) == number else match[0], text)
