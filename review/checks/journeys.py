"""Checks the flights in a reply, and their days, times, airports and statuses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from rebooking.core import times
from rebooking.models import Flight
from review.checks.parsing import figures, lexicon
from review.checks.parsing.figures import FlightNumber, When
from review.checks.parsing.grammar import Clause, denies
from review.checks.parsing.identifiers import Place
from review.checks.parsing.lexicon import any_of
from review.checks.parsing.text import Span, Text
from review.checks.records import Records
from review.checks.report import Fact, Finding, ReportBuilder

_NO_FLIGHT = "This flight is not in this conversation's records."
_NO_TIME = "This conversation's records have no such day or time for this."
_NO_PLACE = "This conversation's records have no such airport for this."
_AMBIGUOUS = "This date or time can be read in more than one way."
_NO_STATUS = "The records do not show this flight in that state."

_SAME_FLIGHT = any_of(
    "it|which|(?:this|that) (?:flight|1|service|option)",
    r"(?:now )?(?:depart|arriv|leav|land)\w*|date|time|from|to|route|status",
)
_OWN_FLIGHT = any_of(
    "your (?:(?:original|current|old|booked|cancell?ed|delayed) )?(?:flight|departure)"
)
_LEG = any_of("(?:your|the) (outbound|return)(?! trip)")
_NEW_FLIGHT = any_of("new|next|alternative|replacement|earliest|another|other|later|earlier|found")
_INSTEAD = re.compile(
    r"\b(?:instead of|rather than|in place of|replac\w+|than|not)(?: [\w:]+){0,3} $"
)
_STATUS = any_of(
    r"(?:is|was|been|are|running)(?: now| still| also| back| just| \w+ly)? "
    r"(delayed|on time|on schedule|diverted)",
    r"has(?: now| just| already)? (landed)",
)
_OTHER_CLOCK = re.compile(r",? \(?(?!local)(?:[a-z]+ ){1,2}time\b")
_LIKE_A_DATE = re.compile(rf"\b(?:{'|'.join(lexicon.WEEKDAYS + lexicon.MONTHS).upper()})\b")


@dataclass
class Subject:
    """The flights that some words could be about. Each detail that is checked narrows them."""

    flights: list[Flight]
    is_named: bool = False


class Journeys:
    """Checks one reply's clauses.

    They must come in order, since "it" refers to an earlier flight.
    """

    def __init__(self, records: Records, report: ReportBuilder) -> None:
        self.records, self.report = records, report
        self._last: Subject | None = None

    def check(
        self, clause: Clause, numbers: list[FlightNumber], whens: list[When], places: list[Place]
    ) -> list[Subject]:
        """Check one clause, and return the flights that it is about."""
        named = [(number.span, self._flights_numbered(clause, number)) for number in numbers]
        legs = [] if named else self._legs_named(clause)
        inherited = self._last if _SAME_FLIGHT.match(clause.body) else None
        inherited = self._last = legs[0] if len(legs) == 1 else inherited
        if len(legs) > 1 and not (whens or places):
            return legs
        if not (named or whens or places or inherited or clause.has(_STATUS)):
            return []
        unnamed = inherited or self._unnamed(clause)
        for when in whens:
            self._check_when(clause, when, _nearest(clause, named, when.span) or unnamed)
        for place in places:
            self._check_place(clause, place, _nearest(clause, named, place.span) or unnamed)
        for status in clause.find(_STATUS):
            self._check_status(clause, status, _nearest(clause, named, status.span()) or unnamed)
        kept = [
            subject for span, subject in named if not _INSTEAD.search(clause.before(span[0], 40))
        ]
        if kept:
            self._last = Subject(
                [*{flight for subject in kept for flight in subject.flights}], True
            )
        return kept or ([unnamed] if unnamed.is_named or unnamed.flights != self._all else [])

    @cached_property
    def _all(self) -> list[Flight]:
        return list(self.records.flights)

    def _flights_numbered(self, clause: Clause, number: FlightNumber) -> Subject:
        flights = [flight for flight in self._all if is_numbered(flight, number)]
        if flights:
            self.report.confirm(
                clause.text,
                number.span,
                f"{self.records.flights[flights[0]]}: {flights[0]}",
                Fact.Kind.FLIGHT,
            )
        else:
            is_turned_down = clause.is_denial or clause.attributes or clause.wonders
            is_full = re.search(r"\b(?:unavailable|full|sold out)\b", clause.after(number.span[1]))
            if not ((is_turned_down or is_full) and number.number in self._their_numbers):
                self.report.stop(Finding.Kind.FACT, clause.text, number.span, _NO_FLIGHT)
        return Subject(flights, is_named=True)

    @cached_property
    def _their_numbers(self) -> set[int]:
        said = self.records.said
        numbers = {int(digits[-5:]) for digits in re.findall(r"\d+", said.low)}
        return numbers | {flight.number for flight in figures.flights_in(said)}

    def _legs_named(self, clause: Clause) -> list[Subject]:
        """Resolve "the outbound" and "your return", on a trip that has both."""
        words = dict.fromkeys(found[1] for found in clause.find(_LEG))
        if not (words and self.records.ways) or clause.has(_NEW_FLIGHT):
            return []
        ways, current = self.records.ways, self.records.current
        legs = ([s.flight for s in current if ways.get(s) == word] for word in words)
        return [Subject(flights, is_named=True) for flights in legs if flights]

    def _unnamed(self, clause: Clause) -> Subject:
        if clause.has(_OWN_FLIGHT) and not clause.has(_NEW_FLIGHT):
            self._last = Subject(
                [segment.flight for segment in self.records.segments], is_named=True
            )
            return self._last
        return Subject(list(self._all))

    def _check_when(self, clause: Clause, when: When, subject: Subject) -> None:
        if subject.is_named and not subject.flights:
            return  # The flight has been stopped already, or only the passenger named it.
        before, now = clause.before(when.span[0], 40), self.records.now
        if _is_a_deadline(clause, when):
            found = next((why for at, why in self.records.deadlines if when.fits(at, now)), None)
        else:
            subject = Subject(list(self._all)) if _INSTEAD.search(before) else subject
            found = self._narrow(clause, when, subject)
            if not (found or subject.is_named) and re.search(r"\b(?:or|and|but)\b|,", before):
                subject.flights = list(self._all)  # The next in a list of flights.
                found = self._narrow(clause, when, subject)
        if found:
            self.report.confirm(clause.text, when.span, found, Fact.Kind.WHEN)
            readings = max(len(set(values or ())) for values in (when.dates, when.minutes))
            if readings > 1 or _OTHER_CLOCK.match(clause.after(when.span[1])):
                self.report.mark(clause.text, when.span, _AMBIGUOUS)
        elif _is_only_mentioned(clause, when, is_of_a_flight=subject.is_named):
            self.report.allow(clause.text, when.span)
        else:
            self.report.stop(Finding.Kind.FACT, clause.text, when.span, _NO_TIME)

    def _narrow(self, clause: Clause, when: When, subject: Subject) -> str | None:
        """Keep the flights that fit the time, and return the first one's record, or None."""
        meant, bound = _side_of(clause, when), _bound_of(clause, when)
        is_current, now = _is_current_time(clause, when), self.records.now
        fitting: dict[Flight, tuple[str, datetime]] = {}
        for flight in subject.flights:
            for side, at in _times_of(flight, is_current=is_current):
                is_within = bound and when.bounds(at, now, is_latest=bound == "latest")
                if meant in (None, side) and (is_within or when.fits(at, now)):
                    fitting.setdefault(flight, (side, at))
        if not fitting:
            return None
        subject.flights = list(fitting)
        flight, (side, at) = next(iter(fitting.items()))
        does = f"leaves {flight.origin}" if side == "departs" else f"reaches {flight.destination}"
        source = self.records.flights[flight]
        return f"{source}: {flight.code} {does} {times.day(at)}, {times.clock(at)}"

    def _check_place(self, clause: Clause, place: Place, subject: Subject) -> None:
        before, name = clause.before(place.span[0], 40), clause.text.low[slice(*place.span)]
        is_a_person = any(
            name == passenger.first_name.lower() for passenger in self.records.passengers
        )
        if is_a_person or (subject.is_named and not subject.flights):
            return
        is_origin = re.search(r"\b(?:from|out of|leaves|departs|leaving|departing) $", before)
        is_destination = re.search(r"\b(?:to|into|reaches|(?:arriv|land)\w+ (?:in|at)) $", before)
        flights = subject.flights if subject.is_named and not _INSTEAD.search(before) else self._all
        is_one_flight = subject.is_named and not clause.has(r"connect|via|through|onward")
        starts_a_route = re.match(" to [A-Z]", clause.text.plain[place.span[1] :][:5])
        starts_a_route = starts_a_route or re.search(r"\b(?:leav|depart)\w* $", before)
        is_a_diversion = re.search(r"\bdiverted (?:back )?to $", before)
        for flight in flights if is_one_flight else self._all:
            ends = [flight.origin] * (not (is_destination and is_one_flight))
            ends += [flight.destination] * (not (starts_a_route or (is_origin and is_one_flight)))
            if place.codes.intersection([flight.diverted_to, *([] if is_a_diversion else ends)]):
                self.report.confirm(
                    clause.text,
                    place.span,
                    f"{self.records.flights[flight]}: {flight}",
                    Fact.Kind.PLACE,
                )
                return
        is_idle = clause.is_question or clause.is_condition or clause.is_denial or clause.wonders
        is_about_a_flight = subject.is_named or starts_a_route or clause.has(lexicon.TRAVEL)
        is_about_a_flight = is_about_a_flight or is_a_diversion or before.endswith(" at ")
        if is_about_a_flight and not (is_idle or clause.attributes):
            self.report.stop(Finding.Kind.FACT, clause.text, place.span, _NO_PLACE)

    def _check_status(self, clause: Clause, status: re.Match[str], subject: Subject) -> None:
        is_idle = clause.is_question or clause.is_condition or denies(clause.before(status.start()))
        is_specific = subject.is_named or subject.flights != self._all or status[1] == "diverted"
        if is_idle or not (subject.flights and is_specific):
            return
        word = 1 if status[1] else 2
        for flight in subject.flights:
            if _has_status(flight, status[word]):
                self.report.confirm(clause.text, status.span(word), f"{flight}: {status[word]}")
                return
        self.report.stop(Finding.Kind.FACT, clause.text, status.span(), _NO_STATUS)


def is_numbered(flight: Flight, number: FlightNumber) -> bool:
    return any(
        code.number == number.number and number.carrier in ("", code.carrier)
        for code in flight.codes
    )


def _has_status(flight: Flight, word: str) -> bool:
    if word == "diverted":
        return flight.is_diverted or bool(flight.diverted_to)
    if word == "landed":
        return flight.has_landed or flight.is_diverted
    is_late = flight.status == Flight.Status.DELAYED or flight.estimated_departs > flight.departs
    if word == "delayed":
        return is_late and not flight.is_cancelled
    return not (is_late or flight.is_cancelled or flight.is_diverted)


def without_airports_like_dates(text: Text, records: Records) -> Text:
    """Remove codes such as SAT if they are on this trip, so they are not read as dates."""
    return text.without(
        found.span()
        for found in _LIKE_A_DATE.finditer(text.plain)
        if any(
            found[0] in (flight.origin, flight.destination, flight.diverted_to)
            for flight in records.flights
        )
    )


def _nearest(clause: Clause, named: list[tuple[Span, Subject]], span: Span) -> Subject | None:
    """Return the flight that a detail belongs to.

    That is the last one named before it, unless the detail leads into the next: "or the 7 am B6 5".
    """
    earlier = [subject for at, subject in named if at[0] < span[0]]
    runs_on = re.search(r"\b(?:or|and|to|with|for|by) the $", clause.before(span[0], 20))
    later = [subject for _, subject in named[len(earlier) :]]
    return next(iter((later if runs_on else []) or earlier[-1:] or later), None)


def _times_of(flight: Flight, *, is_current: bool) -> Iterator[tuple[str, datetime]]:
    yield "departs", flight.local_departs
    yield "arrives", flight.local_arrives
    if not is_current:
        yield "departs", flight.departs.astimezone(flight.origin_airport.zone)
        yield "arrives", flight.arrives.astimezone(flight.destination_airport.zone)


# What a day or time means in its clause


_ARRIVES = r"into|arriv\w+|arr|land\w*|reach\w*|touch\w* down|get\w* (?:you )?(?:in|into|to|there)"
_DEPARTS = r"leav\w+|left|depart\w*|dep|tak\w+ off|takeoff|due out|wheels up"
_SIDE = any_of(f"(?P<arrives>{_ARRIVES})", f"(?P<departs>{_DEPARTS})")
_END_OF_A_RANGE = re.compile(r"(?:\d|[ap]m)(?: [a-z]{3})? ?(?:-|to) ?$")
_RETIMED = any_of(r"moved|pushed|changed|slipped|delayed|retimed")
_BOUND = re.compile(
    r"\b(?:(?P<latest>before|by|up to|no later than|between [\w: ]{1,12} and)"
    r"|(?P<earliest>after|between|no earlier than)|from|until)(?: about| around)? $"
)
_AS_IT_STANDS = re.compile(
    r"\b(?:now|leaves|departs|arrives|lands|will \w+|new \w+ time is)(?: \w+){0,4}? (?:at )?$"
)
_A_DEADLINE = re.compile(
    r"\b(?:expires?|held|hold\w*|reserved|accept|valid|lapses?|runs? out|countdown|decide|open)\b"
    r".*\b(?:until|till|by|before) $|\bexpires? \w+ $|\b(?:call|callback|phone|ring|waiver)\b"
)
_EXAMPLE = re.compile(r"""\b(?:like|such as|example|say|type|write|or)[,:]? "[^"]*$""")
_SEARCH = any_of(r"found|find|look\w*|search\w*|checked")
_NOT_TO_BE_HAD = any_of("full|sold out|not|unavailable|no")
_THEIR_TRIP = re.compile(r"\byour (?:return|outbound|connection)(?: flight| leg)? (?:on|at) $")
_A_FLIGHT_AT = re.compile(r"\b(?:the|flight (?:\w+ )?at) $")


def _side_of(clause: Clause, when: When) -> str | None:
    """Return "departs" or "arrives", if the words say which the time is."""
    before = clause.before(when.span[0], 60)
    noun = re.match(r" (?:departure|arrival)\b(?! time)|", clause.after(when.span[1]))
    sides = [match.lastgroup for match in _SIDE.finditer(before + (noun[0] if noun else ""))]
    is_a_range = _END_OF_A_RANGE.search(before) and not _RETIMED.search(before)
    return sides[-1] if sides and not is_a_range else None


def _bound_of(clause: Clause, when: When) -> str | None:
    """Return "latest" or "earliest" if the time is a limit, and None if it is exact."""
    found = _BOUND.search(clause.before(when.span[0], 40))
    return found.lastgroup if found else None


def _is_current_time(clause: Clause, when: When) -> bool:
    """Whether it is said of the flight as it now stands.

    "Leaves at" cannot mean the time at which a delayed flight was to leave.
    """
    before = clause.before(when.span[0], 40)
    return bool(
        _AS_IT_STANDS.search(before) or (before.endswith(" to ") and _RETIMED.search(before))
    )


def _is_a_deadline(clause: Clause, when: When) -> bool:
    """Whether it is the time of an offer, a payment or a call, and not of a flight."""
    before = clause.before(when.span[0])
    is_of_money = lexicon.MONEY.search(before) and not re.search(
        r"cost|fl(?:y|ight)|giv\w+ up|\b\w\w ?\d{2,4}\b", before
    )
    return bool(
        (is_of_money and not _SIDE.search(before.replace("arriv", "")))
        or _A_DEADLINE.search(before)
        or clause.has(r"you accepted (?:it )?at|that you accepted\W*$")
    )


def _is_only_mentioned(clause: Clause, when: When, *, is_of_a_flight: bool) -> bool:
    """Whether the time is only asked, denied, wished for, an example or a pleasantry."""
    start = when.span[0]
    before, after = clause.before(start), clause.after(when.span[1], 60)
    if denies(before) or _EXAMPLE.search(clause.text.low[max(0, start - 60) : start]):
        return True
    if (is_of_a_flight or _THEIR_TRIP.search(before)) and not (
        clause.attributes or clause.is_condition
    ):
        return False
    if clause.attributes or clause.wonders or _NOT_TO_BE_HAD.search(after[:25]):
        return True
    if (
        clause.is_question
        or clause.is_condition
        or re.match("(?:please )?(?:tell|let) ", clause.body)
    ):
        return not (when.minutes and _A_FLIGHT_AT.search(before))
    if clause.has(_SEARCH) and _BOUND.search(before):
        return True  # The hours that were searched, as in “what I found leaving from 5 pm”.
    if clause.has(lexicon.MONEY) and re.search(
        r"hits|lands|reach|paid|sent|arriv|in your|have your", clause.words
    ):
        return False
    is_about_something = clause.has(lexicon.TRAVEL) or clause.has(lexicon.MONEY)
    if when.days_ahead == 0 and when.minutes is None:  # As in “how can I help with it today?”
        is_news = _SIDE.search(before) or re.search(r"\b(?:will|seats?|there is|found)\b", before)
        return not (is_news and is_about_something)
    return not (is_about_something or when.minutes or when.dates)
