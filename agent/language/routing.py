"""What a passenger says about how they will travel: nonstop, from where, and in which cabin."""

import re
from dataclasses import dataclass, replace

from agent.language.clauses import lowered
from agent.language.routes import Elsewhere, Place
from agent.tools.facts import Facts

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
    """Its names are those of the arguments of `search_flights`."""

    nonstop: bool = False
    same_airports: bool = False
    same_cabin: bool = False
    origin: str | None = None
    destination: str | None = None

    def after(self, text: str) -> "Routing":
        """As it stands once they have also said this."""
        text = lowered(text)
        nonstop = self.nonstop or bool(_WANTS_NONSTOP.search(text))
        return replace(
            self,
            nonstop=nonstop and not _WILL_CONNECT.search(text),
            same_airports=self.same_airports or bool(_SAME_AIRPORTS.search(text)),
            same_cabin=self.same_cabin or bool(_SAME_CABIN.search(text)),
        )


def take_nearby(routing: Routing, places: Elsewhere, journey: Facts) -> tuple[Routing, Elsewhere]:
    """Airports that the desk can offer become part of the search. The rest stay elsewhere."""

    def nearby(place: Place) -> dict[str, set[str]]:
        ends = {"origin": "from", "destination": "to"}
        found = {
            end: set(journey[f"near_{side}"]) & place.codes
            for end, side in ends.items()
            if place.side in (side, None)
        }
        return {end: codes for end, codes in found.items() if codes}

    for place in places.wanted:
        named = {end: min(codes) for end, codes in nearby(place).items() if len(codes) == 1}
        routing = replace(
            routing,
            origin=named.get("origin", routing.origin),
            destination=named.get("destination", routing.destination),
        )
    return routing, Elsewhere(
        wanted=tuple(place for place in places.wanted if not nearby(place)),
        accepted=tuple(place for place in places.accepted if not nearby(place)),
    )
