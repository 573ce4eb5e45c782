"""Finds a text's figures in any language, each in a form that is the same in all of them.

Every digit ends up in some figure, so one that is written in an unknown way is a bare number.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from rebooking.core import airlines, airports
from rebooking.core.languages import ENGLISH
from review.checks.parsing import conventions, identifiers
from review.checks.parsing.conventions import TIME_UNITS, either
from review.checks.parsing.lexicon import is_abbreviation, is_foreign, is_ordinary
from review.checks.parsing.text import Edit, Span, Taken, Text, fold, spelt_numbers


class Kind(StrEnum):
    """The role of a figure. Its value names it for staff."""

    ADDRESS = "link or address"
    FLIGHT = "flight number"
    CLOCK = "time"
    DATE = "date"
    WEEKDAY = "weekday"
    SUM = "sum"
    QUANTITY = "duration or quantity"
    CODE = "code"
    NAME = "name"
    NUMBER = "number"


Meaning = tuple[Kind, object]


@dataclass(frozen=True)
class Figure:
    span: Span
    meanings: tuple[Meaning, ...]
    """The likeliest first. The French "19 h" is a time of day or a duration."""
    is_certain: bool = True
    """False if it may be no figure at all, as "un" is both "one" and "a"."""


_NUMBER = r"(?P<number>\d{1,3}(?:[.,' ]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)?)"
_START = r"(?<!\d)(?<!\d[.,:])"
_FLIGHT = re.compile(r"(?<![\w$€£])([A-Z][A-Z\d]|\d[A-Z]) ?(\d{1,4})(?![\w:]|[.,]\d)")
_CODE = re.compile(r"\b(?:[A-Z]{3,4}|(?=\d*[A-Z])(?=[A-Z]*\d)[A-Z\d]{5,})\b")
_ZONE = re.compile(r"[A-Z]{1,2}[SD]T|[CEW]ET|UTC|GMT")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n\"]) ?$")
_LAW = re.compile(r"\b(?:([A-Z]{2})[ -]?|(?=261/))261(?:/2004)?\b(?![.,:]\d)")
"""The EU's regulation, whose letters change with the language."""

_HOUR, _DAY = (Kind.QUANTITY, (1, "duration-hour")), (Kind.QUANTITY, (1, "duration-day"))
_IMPLIED_IN_ENGLISH: dict[str, Meaning] = {
    "half an hour": (Kind.QUANTITY, (30, "duration-minute")),
    "both|either|neither|twice|pair|couple": (Kind.NUMBER, 2),
    "noon|midday": (Kind.CLOCK, (12, 0)),
    "midnight": (Kind.CLOCK, (0, 0)),
    "time": _HOUR,
    "date": _DAY,
}
"""Words that a translation may give as a figure, as "both" becomes "los dos"."""


def figures_in(written: str, tag: str, names: Collection[str]) -> list[Figure]:
    """Return the figures in order, with spans in `written`. Each of `names` counts as one."""
    reader = _Reader(written, tag, names)
    found = Taken(reader.text).free(reader.figures())
    return [
        Figure(reader.text.in_original(figure.span), figure.meanings, figure.is_certain)
        for figure in sorted(found, key=lambda figure: figure.span)
    ]


class _Reader:
    def __init__(self, written: str, tag: str, names: Collection[str]) -> None:
        self.written, self.local = written, conventions.of(tag)
        self.is_english = self.local.language == ENGLISH
        self.names = {fold(name).plain for name in names}
        visible = Text.of(written).rewritten(
            (at, at + 1, "")
            for at, sign in enumerate(written)
            if unicodedata.category(sign) == "Cf"
        )
        # Numbers first, since folding takes away the accents by which they are known.
        spelt = visible.rewritten(self._spelt_numbers(visible.plain))
        folded = fold(spelt.plain)
        starts, ends = (
            tuple(spelt.starts[at] for at in folded.starts),
            tuple(spelt.ends[at - 1] for at in folded.ends),
        )
        self.text = Text(folded.plain, starts, ends)

    def figures(self) -> Iterator[Figure]:
        """Yield every reading. Where two overlap, the first is to be kept."""
        yield from self._addresses()
        yield from self._flights()
        yield from self._dates()
        yield from self._clocks()
        yield from self._sums()
        yield from self._names()
        yield from self._codes()
        yield from self._implied()
        yield from self._quantities()
        yield from self._days_and_months()
        yield from self._numbers()

    def _find(self, pattern: str) -> Iterator[re.Match[str]]:
        return re.finditer(pattern, self.text.low)

    def _spelt_numbers(self, text: str) -> Iterator[Edit]:
        """Put numbers in digits, but not a month or unit such as the French "8 sept."."""
        others = either([*self.local.short_months, *self.local.units])
        with suppress(ValueError):  # text2num does not know the language.
            for (start, end), value in spelt_numbers(text, self.local.language):
                if not re.search(rf"\d\.? ?(?:{others})$", fold(text[max(start - 9, 0) : end]).low):
                    yield start, end, f"{value:.15g}".replace(".", self.local.decimal_point)

    def _addresses(self) -> Iterator[Figure]:
        for address in (*identifiers.emails_in(self.text), *identifiers.links_in(self.text)):
            yield Figure(address.span, ((Kind.ADDRESS, self._as_written(address.span)),))

    def _flights(self) -> Iterator[Figure]:
        for found in _LAW.finditer(self.text.plain):
            if found[1] in ("EU", "UK") or found[1] not in airlines.NAMES:
                yield Figure(found.span(), ((Kind.NUMBER, 261),))
        for found in _FLIGHT.finditer(self.text.plain):
            yield Figure(found.span(), ((Kind.FLIGHT, (found[1], int(found[2]))),))

    def _dates(self) -> Iterator[Figure]:
        local = self.local
        months, weekdays = local.months | local.short_months, local.weekdays | local.short_weekdays
        day = r"(?P<day>\d\d?)(?:st|nd|rd|th|er|\.?o)?"
        month = rf"(?P<month>{either(months)})\b"
        year = r"(?:\.?,? (?:[a-z]{2,3} )?(?P<year>20\d\d)(?![\d.,]\d))?"
        orders = [rf"{_START}{day}\.? (?:[a-z]{{2}} )?{month}{year}"]
        if self.is_english:
            orders.append(rf"\b{month}\.? {day}\b(?![:.]\d){year}")
        # A short weekday is also a word in most languages, so it counts only before a date.
        weekday = re.compile(rf"\b({either(weekdays)})\.?,? (?:[a-z]{{2,3}} )?$")
        for found in (found for order in orders for found in self._find(order)):
            if self._may_be_a_month(found.start("month")):
                date = int(found["day"]), months[found["month"]], found["year"]
                yield Figure(found.span(), ((Kind.DATE, date),))
                if named := weekday.search(
                    self.text.low, max(found.start() - 20, 0), found.start()
                ):
                    yield Figure(named.span(1), ((Kind.WEEKDAY, weekdays[named[1]]),))

    def _days_and_months(self) -> Iterator[Figure]:
        local = self.local
        for found in self._find(rf"\b({either(local.weekdays)})[a-z]*"):
            yield Figure(found.span(), ((Kind.WEEKDAY, local.weekdays[found[1]]),))
        for found in self._find(rf"\b(?:{either(local.months)})\b"):
            if self._may_be_a_month(found.start()):
                month = (Kind.DATE, local.months[found[0]])
                yield Figure(found.span(), (month,), not self._starts_a_sentence(found.start()))
        for found in self._find(rf"\b(?:{either(local.short_weekdays)})\b"):
            yield Figure(found.span(), ((Kind.WEEKDAY, local.short_weekdays[found[0]]),), False)

    def _may_be_a_month(self, at: int) -> bool:
        return not self.is_english or self.text.plain[at].isupper()

    def _clocks(self) -> Iterator[Figure]:
        local = self.local
        am = r"a\.? ?m" if local.writes_am else r"a\. ?m|am(?! \w)"
        marker = rf" ?(?P<word>{either(local.hour_words)})\b"
        half = rf" ?(?:(?P<am>{am})|(?P<pm>p\.? ?m)|(?P<period>{either(local.periods)}))\b"
        minutes = either(name for name, unit in self._units.items() if unit == "duration-minute")
        pattern = (
            rf"{_START}(?P<hour>\d\d?)(?:(?P<separator>[:.]| ?h ?)(?P<minute>[0-5]\d)"
            rf"(?!\d| ?(?:{minutes})\b))?(?:{marker})?(?:(?: h)?{half})?"
        )
        for found in self._find(pattern):
            hour, period = int(found["hour"]), local.periods.get(found["period"] or "", "")
            has_half = found["am"] or found["pm"] or period
            if hour > 24 or not (
                has_half or found["word"] or found["separator"] not in (None, ".")
            ):
                continue
            if has_half and hour <= 12:
                is_late = 6 <= hour < 12 if "night" in period else "morning" not in period
                hour = hour % 12 + (12 if is_late and not found["am"] else 0)
            meanings: list[Meaning] = [(Kind.CLOCK, (hour, int(found["minute"] or 0)))]
            if period and not found["minute"]:  # As in "I found 2 in the morning".
                meanings.append((Kind.NUMBER, int(found["hour"])))
            yield Figure(found.span(), tuple(meanings))

    def _sums(self) -> Iterator[Figure]:
        signs, names = self.local.signs, self.local.currency_names
        sign = f"(?P<sign>{either(signs)})"
        code = f"(?: (?P<code>{either(set(signs.values()))})\\b)?"
        named = rf"{_START}{_NUMBER} (?P<name>{either(names)})s?\b"
        before, after = (
            rf"(?<![A-Za-z]){sign} ?{_NUMBER}{code}",
            rf"{_START}{_NUMBER} ?{sign}{code}",
        )
        for found in (
            *self._find(named),
            *re.finditer(before, self.text.plain),
            *re.finditer(rf"{after}(?![A-Za-z])", self.text.plain),
        ):
            parts = found.groupdict("")
            currency = parts.get("code") or signs.get(parts.get("sign", "")) or names[parts["name"]]
            yield Figure(found.span(), ((Kind.SUM, (self._value(found["number"]), currency)),))

    def _names(self) -> Iterator[Figure]:
        for found in re.finditer(rf"\b({either(filter(None, self.names))})s?\b", self.text.plain):
            is_a_word = is_ordinary(found[1]) or is_foreign(found[1])
            is_in_doubt = is_a_word and self._starts_a_sentence(found.start())
            yield Figure(found.span(), ((Kind.NAME, found[1]),), not is_in_doubt)

    def _codes(self) -> Iterator[Figure]:
        for found in _CODE.finditer(self.text.plain):
            is_an_airport = found[0] in airports.table() and not is_abbreviation(found[0])
            if is_an_airport or not found[0].isalpha() or _ZONE.fullmatch(found[0]):
                yield Figure(found.span(), ((Kind.CODE, found[0]),))

    def _implied(self) -> Iterator[Figure]:
        for words, meaning in _IMPLIED_IN_ENGLISH.items() if self.is_english else ():
            for found in self._find(rf"\b(?:{words})\b"):
                yield Figure(found.span(), (meaning,), is_certain=False)

    def _quantities(self) -> Iterator[Figure]:
        local = self.local
        unit = rf"(?P<unit>{either(self._units)})(?:(?<=[a-z]{{4}})[a-z])?(?![a-z])"
        for found in self._find(rf"{_START}{_NUMBER}[ -]?{unit}"):
            number, name = self._value(found["number"]), self._units[found["unit"]]
            meanings: list[Meaning] = [(Kind.QUANTITY, (number, name))]
            if name == "duration-hour" and not self.is_english:
                meanings.append((Kind.CLOCK, (number, 0)))
            is_some = self._is_a_spelt_one(found) and found["unit"] not in local.singular_units
            yield Figure(found.span(), tuple(meanings), not is_some)  # As in "unos minutos".
        # With a word between, as in "7 business days", or joined to it, as in "7 Werktage".
        times = either(name for name, unit in local.units.items() if unit in TIME_UNITS)
        for found in self._find(
            rf"{_START}{_NUMBER} (?:[a-z]+ |[a-z]{{3,}})(?P<unit>{times})\w?\b"
        ):
            number = self._value(found["number"])
            either_one = (
                (Kind.QUANTITY, (number, local.units[found["unit"]])),
                (Kind.NUMBER, number),
            )
            yield Figure(found.span(), either_one, not self._is_a_spelt_one(found))
        # With no number, and perhaps with an ending, as in "eines Jahres".
        for found in self._find(rf"\b({either(local.singular_units)})[a-z]{{0,2}}\b"):
            is_inflected = len(found[1]) > 3 and found[0] not in local.units
            if found[0] == found[1] or is_inflected:
                one = (Kind.QUANTITY, (1, local.singular_units[found[1]]))
                is_certain = not is_inflected and self._follows_an_article(found)
                yield Figure(found.span(), (one,), is_certain)

    def _follows_an_article(self, unit: re.Match[str]) -> bool:
        """Whether it is one unit, in a form that text2num leaves: "an hour", "einer Stunde"."""
        before = self.text.low[max(unit.start() - 9, 0) : unit.start()].split()[-1:]
        if self.is_english:
            return before in (["a"], ["an"]) and unit[0] in ("hour", "week", "month", "year")
        stems = " , ".join(word[:-cut] for word in before for cut in (1, 2))
        return any(digits == "1" for *_, digits in self._spelt_numbers(stems))

    def _numbers(self) -> Iterator[Figure]:
        for found in self._find(rf"{_START}{_NUMBER}"):
            number = (Kind.NUMBER, self._value(found["number"]))
            yield Figure(found.span(), (number,), not self._is_a_spelt_one(found))
        for digits in (r"\d+", r"\d"):
            for found in self._find(digits):
                yield Figure(found.span(), ((Kind.NUMBER, Decimal(found[0])),))

    def _is_a_spelt_one(self, found: re.Match[str]) -> bool:
        return found["number"] == "1" and "1" not in self._as_written(found.span("number"))

    def _starts_a_sentence(self, at: int) -> bool:
        return at == 0 or bool(_SENTENCE_START.search(self.text.plain, max(at - 2, 0), at))

    def _as_written(self, span: Span) -> str:
        return self.written[slice(*self.text.in_original(span))]

    @property
    def _units(self) -> dict[str, str]:
        return self.local.short_units | self.local.units

    def _value(self, number: str) -> Decimal:
        """Parse a number. Only the language can say whether 1,200 is over a thousand."""
        *groups, last = re.split(r"[.,' ]", number)
        point = number[-len(last) - 1 :][0]
        is_the_point = point == self.local.decimal_point and number.count(point) == 1
        is_a_fraction = groups and (len(last) != 3 or is_the_point)
        return Decimal("".join(groups) + ("." if is_a_fraction else "") + last)
