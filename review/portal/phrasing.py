"""Fill sentences in from records, at the length that an e-mail or a text message allows.

Everything here is written in the active language.
"""

import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime
from enum import Enum, auto

from anyascii import anyascii
from babel.numbers import get_decimal_symbol

from rebooking.core import languages, times
from rebooking.core.airports import Airport
from rebooking.core.money import Money
from rebooking.core.phrases import listed, local, phrase_in
from rebooking.models import Flight, Passenger
from review.conversations import party_wording

Fact = Flight | list[Flight] | Airport | Money | date | str

# The default alphabet of 3GPP TS 23.038, and its extension, whose characters count twice.
_GSM = frozenset(
    "@£$¥èéùìòÇ\nØø\rÅåΔ_ΦΓΛΩΠΨΣΘΞÆæßÉ !\"#¤%&'()*+,-./0123456789:;<=>?"
    "¡ABCDEFGHIJKLMNOPQRSTUVWXYZÄÖÑÜ§¿abcdefghijklmnopqrstuvwxyzäöñüà"
)
_GSM_EXTENSION = frozenset("^{}\\[~]|€")
_GSM_ALL = _GSM | _GSM_EXTENSION
_QUOTES = re.compile(r"«\s?|\s?»")


class Style(Enum):
    """How fully flights and times are written, from the longest."""

    MAIL = auto()
    SUBJECT = auto()
    TEXT = auto()
    TIGHT = auto()


_FLIGHT = {
    Style.MAIL: phrase_in("news", "{name} from {origin} to {destination} on {day}"),
    Style.SUBJECT: phrase_in("news", "{name} to {city} on {day}"),
    Style.TEXT: phrase_in("news", "{code} to {city} on {short_day}"),
    Style.TIGHT: phrase_in("news", "{code} on {short_day}"),
}


class Sentence:
    """A fixed sentence, the records for its placeholders, and whom it is for unless everyone."""

    def __init__(self, template: str, only: Sequence[Passenger] = (), **facts: Fact) -> None:
        self.template, self.only, self.facts = template, only, facts

    def written(self, style: Style, *, with_names: bool = True) -> str:
        words = {name: _written(fact, style) for name, fact in self.facts.items()}
        text = local(self.template).format(**words).replace("..", ".")  # As after "p.m."
        return local(party_wording.for_some(self.only, text)) if with_names else text


def in_gsm(text: str) -> str:
    """Respell whatever GSM-7 lacks, since one such character cuts a segment from 160 to 70."""
    text = _QUOTES.sub('"', unicodedata.normalize("NFC", text))
    spelt = (letter if letter in _GSM_ALL else anyascii(letter) for letter in text)
    return " ".join("".join(spelt).replace("`", "'").split())


def septets(text: str) -> int:
    """Return how much of a segment's 160 places some GSM-7 text takes."""
    return len(text) + sum(letter in _GSM_EXTENSION for letter in text)


def segments(text: str) -> int:
    """Count the segments of some GSM-7 text. Those of a long one each lose room to a header."""
    return 1 if (size := septets(text)) <= 160 else -(-size // 153)


def _written(fact: Fact, style: Style) -> str:
    is_mail = style in (Style.MAIL, Style.SUBJECT)
    match fact:
        case Flight():
            return local(
                _FLIGHT[style].format(
                    name=fact.full_name if style == Style.MAIL else fact.name,
                    code=_code(fact),
                    origin=fact.origin_airport.label,
                    destination=fact.destination_airport.label,
                    city=fact.destination_airport.city,
                    day=times.day(fact.date),
                    short_day=times.short_day(fact.date),
                )
            )
        case list() if is_mail:
            return local(listed(flight.full_name for flight in fact))
        case list():
            return "+".join(map(_code, fact))
        case Airport():
            return fact.code if style == Style.TIGHT else local(fact.label)
        case Money() if not is_mail and not _GSM_ALL.issuperset("".join(local(fact).split())):
            # A respelt sign could be another currency's, and a German's 12.500 is twelve thousand.
            point = "." if languages.is_english() else get_decimal_symbol(languages.locale())
            return f"{fact.currency} {fact.decimal}".replace(".", point)
        case datetime() if is_mail:
            return local(times.moment(fact))
        case datetime():
            return f"{local(times.short_day(fact))} {''.join(local(times.clock(fact)).split())}"
        case date():
            return f"{local(times.short_day(fact))} {fact.year}"
    return local(fact)


def _code(flight: Flight) -> str:
    return f"{flight.carrier}{flight.number}"
