"""Lengths of time and counts: a flight's delay or duration, an offer's life, people and seats."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import product

from rebooking.core.policy import HOLD_TIME
from rebooking.models import Flight, Offer
from review.checks.parsing import lexicon
from review.checks.parsing.figures import Quantity
from review.checks.parsing.statements import Statement
from review.checks.parsing.text import any_of
from review.checks.records import Records
from review.checks.report import Doubt, Finding
from review.checks.sheet import Sheet

_NO_LENGTH = "Neither the records nor a retrieved article give this figure for this."
_NO_COUNT = "The records do not give this number of people or seats."
_PEOPLE = re.compile(r" (?:of you|(?:\w+ )?(?:passengers|travell?ers|people|seats))\b")
_CHOICES = re.compile(r" (?:\w+ )?(?:options|choices|cards|flights)")
_DELAY = any_of(r"late|later|delay\w*|behind|wait\w*|pushed")
_HOLD = any_of(r"held|hold\w*|reserved|accept|expires?|countdown")
_DURATION = any_of(r"flight time|flying|takes?|lasts?|hour (?:flight|nonstop|trip)")
_ROUGHLY = any_of("about|around|roughly|nearly|almost|over|more than|some")


def doubts_in(
    statement: Statement, flights: list[Flight], records: Records, sheet: Sheet
) -> Iterator[Doubt]:
    clause = statement.clause
    is_ruled = lexicon.KIND_OF_MONEY.search(statement.sentence) or lexicon.extras_in(
        statement.sentence
    )
    is_supposed = clause.is_question or (clause.is_condition and not is_ruled)
    is_theirs = (clause.has("you have been") and not is_ruled) or (
        clause.attributes and not clause.has("need to")
    )
    for said in statement.quantities:
        at, after = said.span[0], clause.after(said.span[1])
        is_idle = is_supposed or is_theirs or statement.is_refusal(at)
        if source := _source_of(statement, said, flights or list(records.flights), records):
            sheet.confirm(clause.text, said.span, source)
        elif said.unit and not is_idle:
            kind = (
                Finding.Kind.FACT
                if clause.has(_DELAY) or clause.has(_HOLD)
                else Finding.Kind.CITATION
            )
            is_their_delay = after.startswith(" delay") and not is_ruled
            yield Doubt(kind, said.span, _NO_LENGTH, is_their_delay)
        elif said.number == 1 or (said.number <= len(records.cards) and _CHOICES.match(after)):
            sheet.allow(clause.text, said.span)
        elif _PEOPLE.match(after) and not (is_idle or statement.is_denied(at)):
            yield Doubt(Finding.Kind.FACT, said.span, _NO_COUNT, is_final=True)


def _source_of(
    statement: Statement, said: Quantity, flights: list[Flight], records: Records
) -> str:
    before, after = statement.clause.before(said.span[0], 50), statement.clause.after(said.span[1])
    if not said.minutes:
        is_of_people = _PEOPLE.match(after) or before.endswith(("all ", "party of "))
        is_the_party = not said.unit and said.number == len(records.passengers)
        is_the_stock = re.match(r" seats (?:left|remain)", after)
        return (
            "Booking: its passengers" if is_the_party and is_of_people and not is_the_stock else ""
        )
    around = before + statement.clause.text.low[said.span[0] :][:40].split(". ")[0]
    leeway = float(said.minutes) / 4 if _ROUGHLY.search(around) else 1
    for length, source in _lengths(around, flights, records):
        if abs(length.total_seconds() / 60 - float(said.minutes)) <= leeway:
            return source
    return ""


def _lengths(
    around: str, flights: list[Flight], records: Records
) -> Iterator[tuple[timedelta, str]]:
    """The lengths of time that these words could be about."""
    if re.search(r"\b(?:ago|old|since)\b", around):
        for request in records.requests:
            yield records.now - request.requested_at, f"Request: {request}"
    elif _HOLD.search(around):
        yield HOLD_TIME.get(), "The time to accept an offer"
        for offer in (each for each in records.offers if each.state == Offer.State.SHOWN):
            yield offer.expires_at - records.now, "Offer: the time left"
    elif _DURATION.search(around) and not _DELAY.search(around):
        for flight in flights:
            yield flight.estimated_arrives - flight.estimated_departs, f"The length of {flight}"
    elif _DELAY.search(around) or not re.search(r"\b(?:within|before|refund|up to)\b", around):
        for flight, booked in product(flights, records.segments):
            yield flight.estimated_departs - flight.departs, f"The delay of {flight}"
            if booked.flight == flight:
                yield booked.lateness, f"The delay of {flight}"
        for flight, booked in product(records.flights, records.segments):
            if re.search("later|after", around) and (flight in flights or "original" in around):
                yield flight.estimated_departs - booked.flight.departs, f"The time of {flight}"
