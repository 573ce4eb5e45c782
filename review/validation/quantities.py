"""Quantities that are facts: a flight's delay, an offer's life, and the size of the party."""

import re
from datetime import timedelta
from functools import cached_property

from rebooking.core.policy import HOLD_TIME
from rebooking.models import Flight, Offer
from review.validation.reading.clauses import Clause
from review.validation.reading.figures import Quantity
from review.validation.reading.text import any_of
from review.validation.records import Records
from review.validation.report import Finding
from review.validation.sheet import Sheet

_WHY = "This conversation's records have no such length of time for this."
_NOT_THE_PARTY = "The booking is not for this number of people."
_THE_PARTY = re.compile(r"(?:all|the) \d+ (?:of you|passengers|travell?ers)\b")
_DELAY = any_of(r"late|delay\w*|behind")
_HOLD = any_of(r"held|hold\w*|reserved|accept|expires?|countdown")
_ROUGHLY = any_of("about|around|roughly|nearly|almost|over|more than|some")


class Quantities:
    def __init__(self, records: Records, sheet: Sheet) -> None:
        self.records, self.sheet = records, sheet

    def check(self, clause: Clause, said: Quantity, flights: list[Flight]) -> None:
        if clause.is_question or clause.is_condition or clause.attributes:
            return
        if said.minutes:
            self._check_time(clause, said, float(said.minutes), flights)
        elif _THE_PARTY.match(clause.text.low, said.span[0] - len("all ")):
            if said.number == len(self.records.passengers):
                self.sheet.confirm(clause.text, said.span, "Booking: its passengers")
            elif not clause.is_denial:
                self.sheet.object(Finding.Kind.FACT, clause.text, said.span, _NOT_THE_PARTY)

    def _check_time(
        self, clause: Clause, said: Quantity, minutes: float, flights: list[Flight]
    ) -> None:
        around = clause.before(said.span[0], 50) + clause.after(said.span[0], 40)
        if _HOLD.search(around):
            known = self._holds
        elif _DELAY.search(around):
            known = self._delays(flights or list(self.records.flights))
        else:
            return
        leeway = minutes / 4 if _ROUGHLY.search(around) else 1
        for length, source in known:
            if abs(length.total_seconds() / 60 - minutes) <= leeway:
                self.sheet.confirm(clause.text, said.span, source)
                return
        self.sheet.object(Finding.Kind.FACT, clause.text, said.span, _WHY)

    @cached_property
    def _holds(self) -> list[tuple[timedelta, str]]:
        shown = (each for each in self.records.offers if each.state == Offer.State.SHOWN)
        left = [(each.expires_at - self.records.now, "Offer: the time left") for each in shown]
        return [(HOLD_TIME.get(), "The time to accept an offer"), *left]

    def _delays(self, flights: list[Flight]) -> list[tuple[timedelta, str]]:
        own = (each for each in self.records.current if each.flight in flights)
        leaving = [(each.estimated_departs - each.departs, each) for each in flights]
        arriving = [(each.lateness, each.flight) for each in own]
        return [(delay, f"The delay of {flight}") for delay, flight in (*leaving, *arriving)]
