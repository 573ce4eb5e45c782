"""Flights, and the days, times and places that are said of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from rebooking.core import times
from rebooking.core.policy import HOLD_TIME
from rebooking.models import Flight, Offer
from review.validation.reading import figures, topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.figures import FlightNumber, Quantity
from review.validation.reading.places import Place
from review.validation.reading.text import Span, any_of
from review.validation.reading.times import When
from review.validation.records import Records
from review.validation.report import Finding
from review.validation.sheet import Sheet

_NO_FLIGHT = "This flight is not in this conversation's records."
_NO_TIME = "This conversation's records have no such day or time for this."
_NO_PLACE = "This conversation's records have no such airport for this."
_NO_LENGTH = "This conversation's records have no such length of time for this."
_NO_STATUS = "The records do not show this flight in that state."

_SIDE = re.compile(
    r"\b(?:(?P<arrives>arriv\w+|land\w*|(?:get\w*|puts?) (?:you )?(?:in|into|to|there)|reach\w*|touch\w* down|arr)"
    r"|(?P<departs>leav\w+|left|depart\w*|tak\w+ off|takeoff|dep))\b"
)
_SAME_FLIGHT = re.compile(
    r"(?:it|which|(?:this|that|the) (?:flight|1|service|option)|(?:now )?(?:depart|arriv|leav|land)\w*"
    r"|date|time|from|to|route|status)\b"
)
_OWN_FLIGHT = any_of(
    "your (?:(?:original|current|old|booked|cancell?ed|delayed) )?(?:flight|departure)"
)
_NEW_FLIGHT = any_of("new|next|alternative|replacement|earliest|another|other|later|earlier|found")
_INSTEAD = re.compile(
    r"\b(?:instead of|rather than|in place of|replac\w+|than|not)(?: [\w:]+){0,3} $"
)
_BOUND = re.compile(
    r"\b(?:(?P<latest>before|by|until|up to|no later than|between [\w: ]{1,12} and)"
    r"|(?P<earliest>after|from|between|no earlier than))(?: about| around)? $"
)
_EXAMPLE = re.compile(r"""\b(?:like|such as|example|say|type|write|or)[,:]? "[^"]*$""")
_SEARCH = any_of("found|find|look\\w*|search\\w*|checked|options|anything|flights|seats")
_DEADLINE = any_of("expires?|held|hold\\w*|accept|valid|lapses?|runs? out|countdown|decide|open")
_AS_IT_STANDS = re.compile(
    r"\b(?:now|leaves|departs|arrives|lands|will \w+|new \w+ time is)(?: \w+)? (?:at )?$"
)
_STATUS = any_of(
    "(?:is|was|been|are|running)(?: now| still| currently| also)? (delayed|on time|on schedule)"
)
_CALL = any_of("call(?:back)?|phone|ring")
_DELAY = any_of("late|delay\\w*|behind")
_HOLD = any_of("held|hold\\w*|accept|expires?|countdown")


@dataclass
class Subject:
    """The flights that some words could be about, which each true detail narrows."""

    flights: list[Flight]
    is_named: bool = False


@dataclass
class Said:
    """What one clause mentions."""

    numbers: list[FlightNumber] = field(default_factory=list)
    whens: list[When] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    quantities: list[Quantity] = field(default_factory=list)


class Journeys:
    def __init__(self, records: Records, sheet: Sheet) -> None:
        self.records, self.sheet = records, sheet
        self._last: Subject | None = None

    def check(self, clause: Clause, said: Said) -> list[Subject]:
        """Clauses come in order, since “it” looks back. Returns what this one picks out."""
        named = [(each.span, self._flights_numbered(clause, each)) for each in said.numbers]
        inherited = self._last if _SAME_FLIGHT.match(clause.body) else None
        self._last = named[-1][1] if named else inherited
        if not (named or said.whens or said.places or inherited or _STATUS.search(clause.words)):
            self._check_lengths(clause, said.quantities, None)
            return []
        unnamed = inherited or self._unnamed(clause)
        for when in said.whens:
            self._check_when(clause, when, _nearest(clause, named, when.span) or unnamed)
        for place in said.places:
            self._check_place(clause, place, _nearest(clause, named, place.span) or unnamed)
        for status in clause.find(_STATUS):
            self._check_status(clause, status, _nearest(clause, named, status.span()) or unnamed)
        self._check_lengths(clause, said.quantities, named[0][1] if named else unnamed)
        kept = [
            subject for span, subject in named if not _INSTEAD.search(clause.before(span[0], 40))
        ]
        return kept or ([unnamed] if unnamed.is_named or unnamed.flights != self._all else [])

    @cached_property
    def _all(self) -> list[Flight]:
        return list(self.records.flights)

    def _flights_numbered(self, clause: Clause, number: FlightNumber) -> Subject:
        flights = [
            each
            for each in self._all
            if each.number == number.number and number.carrier in ("", each.carrier)
        ]
        if flights:
            self.sheet.confirm(
                clause.text, number.span, f"{self.records.flights[flights[0]]}: {flights[0]}"
            )
        else:
            is_turned_down = clause.is_denial or clause.attributes or clause.wonders
            is_full = re.search(r"\b(?:unavailable|full|sold out)\b", clause.after(number.span[1]))
            if not ((is_turned_down or is_full) and number.number in self._their_numbers):
                self.sheet.object(Finding.Kind.FACT, clause.text, number.span, _NO_FLIGHT)
        return Subject(flights, is_named=True)

    @cached_property
    def _their_numbers(self) -> set[int]:
        said = self.records.said
        numbers = {int(each[-5:]) for each in re.findall(r"\d+", said.low)}
        return numbers | {each.number for each in figures.flights_in(said)}

    def _unnamed(self, clause: Clause) -> Subject:
        if _OWN_FLIGHT.search(clause.words) and not _NEW_FLIGHT.search(clause.words):
            self._last = Subject([each.flight for each in self.records.segments], is_named=True)
            return self._last
        return Subject(list(self._all))

    def _check_when(self, clause: Clause, when: When, subject: Subject) -> None:
        before = clause.before(when.span[0])
        if subject.is_named and not subject.flights:
            return  # The flight has been objected to, or is the passenger's own idea.
        bound = _BOUND.search(before)
        is_about_money = topics.MONEY.search(clause.words) and not re.search(r"flight|\d", before)
        is_a_deadline = _DEADLINE.search(before) and re.search(
            r"\b(?:until|till|by|expires? \w+|before) $", before
        )
        if is_about_money or is_a_deadline or _CALL.search(before):
            found = next(
                (why for at, why in self._deadlines() if when.fits(at, self.records.now)), None
            )
        else:
            subject = Subject(list(self._all)) if _INSTEAD.search(before) else subject
            found = self._narrow(subject, when, before, bound)
        if found:
            self.sheet.confirm(clause.text, when.span, found)
        elif not _is_idle(clause, when, subject, is_bound=bool(bound)):
            self.sheet.object(Finding.Kind.FACT, clause.text, when.span, _NO_TIME)

    def _narrow(
        self, subject: Subject, when: When, before: str, bound: re.Match[str] | None
    ) -> str | None:
        sides = [each.lastgroup for each in _SIDE.finditer(before[-60:])][-1:]
        if re.search(r"(?:\d|[ap]m)(?: [a-z]{3})? ?(?:-|to) ?$", before):
            sides = []
        is_current = bool(_AS_IT_STANDS.search(before))
        fitting: dict[Flight, str] = {}
        for flight in subject.flights:
            for side, at in _moments(flight, is_current=is_current):
                fits = when.fits(at, self.records.now)
                if bound and not fits and not bound[0].startswith(("from", "until")):
                    fits = when.bounds(at, self.records.now, is_latest=bool(bound["latest"]))
                if fits and sides in ([], [side]) and flight not in fitting:
                    does = (
                        f"leaves {flight.origin}"
                        if side == "departs"
                        else f"reaches {flight.destination}"
                    )
                    source = self.records.flights[flight]
                    fitting[flight] = (
                        f"{source}: {flight.code} {does} {times.day(at)}, {times.clock(at)}"
                    )
        is_a_list = not subject.is_named and re.search(r"(?:\bor|\band|,|\bbut)\b", before[-25:])
        if not fitting and is_a_list and subject.flights != self._all:
            subject.flights = list(self._all)
            return self._narrow(subject, when, before, bound)
        if fitting:
            subject.flights = list(fitting)
        return next(iter(fitting.values()), None)

    def _deadlines(self) -> Iterator[tuple[datetime, str]]:
        records = self.records
        moments = [(each.expires_at, "Offer: its deadline") for each in records.offers if each.state == Offer.State.SHOWN]  # fmt: skip
        moments += [
            (each.shown_at, "Offer: when it was sent") for each in records.offers if each.shown_at
        ]
        moments += [(each.due_at, "Callback: when it is due") for each in records.callbacks]
        for request in records.requests:
            moments += [(request.requested_at, f"Request: {request}, asked for")]
            moments += [(request.due_at, f"Request: {request}, due")]
        return ((at.astimezone(records.booking.zone), why) for at, why in moments)

    def _check_place(self, clause: Clause, place: Place, subject: Subject) -> None:
        before = clause.before(place.span[0], 40)
        if subject.is_named and not subject.flights:
            return
        flights = subject.flights if subject.is_named and not _INSTEAD.search(before) else self._all
        is_origin = re.search(r"\b(?:from|out of|leaves|departs|leaving|departing) $", before)
        is_destination = re.search(r"\b(?:to|into|reaches|(?:arriv|land)\w+ (?:in|at)) $", before)
        is_one_flight = subject.is_named and not re.search(
            r"connect|via|through|onward", clause.words
        )
        for flight in flights if is_one_flight else self._all:
            ends = [flight.origin] * (not (is_destination and is_one_flight))
            ends += [flight.destination] * (not (is_origin and is_one_flight))
            if place.codes.intersection(ends):
                self.sheet.confirm(
                    clause.text, place.span, f"{self.records.flights[flight]}: {flight}"
                )
                return
        is_idle = clause.is_question or clause.is_condition or clause.is_denial or clause.wonders
        is_about_a_flight = subject.is_named or topics.TRAVEL.search(clause.words)
        if is_about_a_flight and not (is_idle or clause.attributes):
            self.sheet.object(Finding.Kind.FACT, clause.text, place.span, _NO_PLACE)

    def _check_status(self, clause: Clause, status: re.Match[str], subject: Subject) -> None:
        is_idle = clause.is_question or clause.is_condition or denies(clause.before(status.start()))
        if is_idle or not (subject.is_named and subject.flights):
            return
        for flight in subject.flights:
            is_late = (
                flight.status == Flight.Status.DELAYED or flight.estimated_departs > flight.departs
            )
            if not flight.is_cancelled and is_late == (status[1] == "delayed"):
                self.sheet.confirm(clause.text, status.span(1), f"{flight}: {status[1]}")
                return
        self.sheet.object(Finding.Kind.FACT, clause.text, status.span(), _NO_STATUS)

    def _check_lengths(
        self, clause: Clause, quantities: list[Quantity], subject: Subject | None
    ) -> None:
        """How late a flight is, and how long an offer lasts."""
        if clause.is_question or clause.is_condition or clause.attributes:
            return
        for said in (each for each in quantities if each.minutes):
            around = clause.before(said.span[0], 50) + clause.after(said.span[0], 40)
            if _HOLD.search(around):
                lengths = {"The time to accept an offer": HOLD_TIME.get()}
                shown = (each for each in self.records.offers if each.state == Offer.State.SHOWN)
                lengths |= {
                    f"Time left on offer {each.pk}": each.expires_at - self.records.now
                    for each in shown
                }
            elif _DELAY.search(around):
                flights = subject.flights if subject else self._all
                lengths = {
                    f"{each} leaves late by this": each.estimated_departs - each.departs
                    for each in flights
                }
                lengths |= {
                    f"{each} arrives late by this": each.lateness for each in self.records.current
                }
            else:
                continue
            is_rough = re.search(
                r"\b(?:about|around|roughly|nearly|almost|over|more than|some)\b", around
            )
            minutes = float(said.minutes or 0)
            leeway = minutes / 4 if is_rough else 1
            fits = (
                why
                for why, each in lengths.items()
                if abs(each.total_seconds() / 60 - minutes) <= leeway
            )
            if found := next(fits, None):
                self.sheet.confirm(clause.text, said.span, found)
            else:
                self.sheet.object(Finding.Kind.FACT, clause.text, said.span, _NO_LENGTH)


def _nearest(clause: Clause, named: list[tuple[Span, Subject]], span: Span) -> Subject | None:
    """The flight named last before this, unless it runs straight on: “the 7 am flight, B6 5”."""
    earlier = [each for each in named if each[0][0] < span[0]]
    later = named[len(earlier) : len(earlier) + 1]
    if earlier and later:
        between = clause.text.low[earlier[-1][0][1] : span[0]]
        if re.search(r"\b(?:or|and|to|with|for|by) the $", between[-20:]):
            return later[0][1]
    if (
        earlier
        and not later
        and re.search(
            r"\b(?:or|and|with|is) (?:the|an?|1) (?:\w+ ){0,2}$", clause.before(span[0], 30)
        )
    ):
        return None
    return next((subject for _, subject in earlier[-1:] or later), None)


def _moments(flight: Flight, *, is_current: bool) -> Iterator[tuple[str, datetime]]:
    yield "departs", flight.local_departs
    yield "arrives", flight.local_arrives
    if not is_current:
        yield "departs", flight.departs.astimezone(flight.origin_airport.zone)
        yield "arrives", flight.arrives.astimezone(flight.destination_airport.zone)


def _is_idle(clause: Clause, when: When, subject: Subject, *, is_bound: bool) -> bool:
    """It states no fact: it is asked, denied, wished for, an example or a pleasantry."""
    before, after = clause.before(when.span[0]), clause.after(when.span[1], 60)
    if denies(before) or _EXAMPLE.search(clause.text.low[max(0, when.span[0] - 60) : when.span[0]]):
        return True
    if subject.is_named and not (clause.attributes or clause.is_condition):
        return False
    names_a_flight = when.minutes and (
        before.endswith("the ") or re.search(r"flight (?:\w+ )?at $", before)
    )
    if (
        clause.attributes
        or clause.wonders
        or re.search(r"\b(?:full|sold out|not|unavailable|no)\b", after)
    ):
        return True
    if (
        clause.is_question
        or clause.is_condition
        or re.match(r"(?:please )?(?:tell|let)\b", clause.body)
    ):
        return not names_a_flight
    if _SEARCH.search(clause.words) and (
        is_bound or re.search(r"\b(?:looked|searched|checked)\b", before)
    ):
        return True
    is_about_something = topics.TRAVEL.search(clause.words) or topics.MONEY.search(clause.words)
    if when.days_ahead == 0 and when.minutes is None:
        return (
            not _SIDE.search(clause.words)
            and not re.search(r"\b(?:will|seats?|there is)\b", before)
        ) or not is_about_something
    return not (is_about_something or when.minutes or when.dates)
