"""Checks the sums of money, lengths of time and counts in a reply.

A sum must be what its sentence calls it (a refund, a fee), and be for the passengers and flights
that it says.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import product

from rebooking.core.policy import HOLD_TIME
from rebooking.models import Flight, Offer, Segment
from rebooking.models.groups import seats_for
from review.checks.parsing import figures, lexicon
from review.checks.parsing.figures import Amount, Quantity
from review.checks.parsing.grammar import Mode, Statement, Who
from review.checks.parsing.lexicon import any_of
from review.checks.records import Records, Sum
from review.checks.report import Doubt, Fact, Finding, ReportBuilder

# Sums of money


_NO_AMOUNT = "This conversation's records have no such amount for this."
_UNSAID = "This is part of a sum, and does not say for whom or for which flight."
_LEG = r"[ -](?:individual |single |of the \d? ?)?(?:way|flights?|leg|direction|segment|journey)"
_EACH = any_of(
    rf"(?<!not for )each(?!{_LEG})|apiece|a pop|pp|share|(?:both|every\w+) gets?",
    r"\d x(?= #)|(?:an?|per|every|for 1)[ -](?:head|person|passenger|travell?er|ticket|seat)",
)
_FOR_ALL = any_of(
    r"total|aggregate|all in|in all|altogether|combined|whole|between you|together|\d of you",
    r"(?:for|of) (?:both|all|everyone|the \d)",
)
_ONE_LEG = any_of(
    rf"(?:each|every|per|a){_LEG}|1.way|(?:outbound|return|leg|flight|\d) (?:\w+ )?(?:alone|only"
    rf"|by itself)",
    r"(?:just|only) (?:for )?the (?:outbound|return|cancell?ed)(?! was)|(?:outbound"
    r"|return|leg) (?:\w+ )?(?:was|cost|came)",
)
_BOTH_WAYS = any_of(r"(?:round|return|whole|the)[ -]trip|both (?:flights|ways|legs|sectors)")
_A_SHORTFALL = re.compile(r" (?:less than|short)")
_A_REASON = re.compile(
    r" to make (?:up|am)| for (?:the|your) (?!\d|both|part|group|pair|bunch|lot)"
)
_A_RATE = re.compile(r" (?:(?:for )?(?:each|every)|per|an?) (?:hour|day|night|bag|meal)")
_MULTIPLE = any_of(
    r"double[ds]?(?![ -]check)|twice|triple[ds]?|treble|\d ?x|\d (?:times|lots|payments|refunds)",
    r"(?:back |get |only |is )half(?= (?:of )?(?:your|the|that|it|what)|[.,]| can)",
)
_BETWEEN_SUMS = re.compile(
    r"[,(:=;]| - | (?:or|and|plus|so|which|making|rather than|not|(?<!each )of the|out of"
    r"|for a total)\b"
)
_BEFORE_IT = re.compile(r"\b(?:or|plus|so|with the|and(?! \w+ (?:each|will|would|get)))\b")
# A sum is of the kind that is named nearest to it.
_KINDS = {
    "change fee": any_of(r"(?:change|rebooking) fees?"),
    "cancellation fee": any_of(r"cancell?ation (?:fee|charge)s?"),
    "fee": any_of(
        r"(?<!change )(?<!lation )fees?|charge[ds]?|surcharges?|penalty|difference|deduct\w*|extra",
        r"additional|available for|priced at|paid by you|payable|you (?:\w+ )?(?:owe|pay)",
        r"(?:the change|moving|switching|rebooking) (?:\w+ ){0,4}(?:is|was|costs?|came|comes)",
    ),
    "taxes": any_of(r"tax(?:es)?"),
    "goodwill": any_of(
        r"goodwill|gesture|for (?:the|your) (?:trouble|inconvenience|wait|delay)|apology|say sorry"
    ),
    "compensation": any_of(r"compensat\w+|damages"),
    "voucher": any_of(r"vouchers?|credits?(?![ -]card)"),
    "refund": any_of(r"refund\w*|(?<!come )(?<!coming )(?<!way )(?<!flight )back"),
}
_QUALIFIER = r"(?:per \w+(?: per \w+)?|each(?: way)?|apiece|in total|payable)"
_ADDED = re.compile(r"\b(?:another|further) #|# (?:more|on top|as well)|first half|instal")
_ON_A_CARD = any_of(r"(?:the|this|that|attached|first|second) (?:card|offer)|accept|attached")
_FOR_THEM = re.compile(
    r"(?: (?:each|back|in \w+|total|refund|is|goes))* (?:for|to)(?: just| only)? "
)
_THEIRS = re.compile(r"'s|:| (?:can|will|would|gets?|is|are|has|have|paid|each)\b")
_OF_ONE_WAY = re.compile(
    r"#(?: for [\w ]+?)? for (?:just |only )?(?:the|your) (outbound|return)(?! and| trip)"
    r"|\b(outbound|return) (?:refund|fare)"
)
_SO_MANY = re.compile(r"(\d) of you")
_A_FARE = any_of(r"fares?|you (?:\w+ )?paid|costs?|price|tickets?")


@dataclass(frozen=True)
class Description:
    """What the words around a sum say about it."""

    kinds: set[str]
    words: str
    is_each: bool
    is_given: bool
    speaks_of_shares: bool
    named: frozenset[int]
    """The ids of the passengers whom it is said to be for, if it names any."""
    ways: Mapping[Segment, str]

    def is_exactly(self, known: Sum) -> bool:
        """Whether it describes the known sum fully and correctly."""
        is_for_them = len(known.whose) == 1 or self.is_each == known.is_a_share
        is_for_them = bool(self.named) or (is_for_them and not known.is_for_some)
        return self.could_be(known) and is_for_them and self._has(_ONE_LEG) == known.is_a_leg

    def could_be(self, known: Sum) -> bool:
        """Whether all that it says of the known sum is true, though it may be incomplete."""
        is_for_all = self._has(_FOR_ALL)
        is_for_them = self._is_for_them(known) and self._is_that_way(known)
        is_whole = self.is_given or is_for_all or self._has(_BOTH_WAYS)
        is_that_part = known.is_a_leg if self._has(_ONE_LEG) else not (known.is_a_leg and is_whole)
        is_payable = not self.is_given or bool(known.kinds - {"fare", "taxes", "extras"})
        if self._has(_ADDED) and known.kinds & {"fare", "request"} and not known.is_a_leg:
            return False
        return self.kinds <= known.kinds and is_payable and is_for_them and is_that_part

    def _is_for_them(self, known: Sum) -> bool:
        is_each = self.is_each and len(self.named) != 1
        if self.named and known.is_a_share:
            return self.named <= known.whose and (self.is_each or len(self.named) == 1)
        if self.named:
            return self.named == known.whose and not is_each
        if known.is_for_some and (self._has(lexicon.EVERYONE) or self._has(_SO_MANY)):
            return _SO_MANY.findall(self.words) == [str(len(known.whose))]
        if known.is_a_share:
            return is_each or (self.speaks_of_shares and not self._has(_FOR_ALL))
        return not is_each or (len(known.whose) == 1 and not known.is_for_some)

    def _is_that_way(self, known: Sum) -> bool:
        ways = {self.ways.get(segment) for segment in known.paid_for} - {None}
        if said := _OF_ONE_WAY.search(self.words):
            return ways <= {said[1] or said[2]}
        return len(ways) != 1 or not self._has(_BOTH_WAYS) or "card" not in known.kinds

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.words))


def amount_doubts(statement: Statement, records: Records, report: ReportBuilder) -> Iterator[Doubt]:
    """Confirm each sum that matches the records, and yield a doubt for the others."""
    clause = statement.clause
    for at, amount in enumerate(statement.amounts):
        said = _describe(statement, at, records)
        sums = [*records.sums, *(records.parts_for(said.named) if said.named else ())]
        same = [candidate for candidate in sums if amount.is_worth(candidate.amount)]
        fitting = [] if _A_RATE.match(clause.after(amount.span[1])) else same
        if known := next(filter(said.is_exactly, fitting), None):
            report.confirm(clause.text, amount.span, known.source, Fact.Kind.SUM)
        elif any(map(said.could_be, fitting)):
            yield Doubt(None, amount.span, _UNSAID, is_final=True)
        elif (
            not amount.value and said.kinds <= {"fee", "change fee", "fare"} and records.can_rebook
        ):
            report.confirm(clause.text, amount.span, "The terms of this booking", Fact.Kind.SUM)
        elif _A_SHORTFALL.match(clause.after(amount.span[1])):
            yield Doubt(None, amount.span, _NO_AMOUNT, is_final=True)
        elif not _is_only_repeated(statement, amount, records, is_ours=bool(same)):
            is_theirs = bool(same) or clause.has(r"\byour \w+ (?:is|of)\b")
            yield Doubt(Finding.Kind.FACT, amount.span, _NO_AMOUNT, is_final=is_theirs)
    for found in clause.find(_MULTIPLE):
        is_of_money = lexicon.MONEY.search(clause.text.low, max(0, found.start() - 80), clause.end)
        if (is_of_money or clause.has("paid")) and not statement.is_denied(found.start()):
            yield Doubt(Finding.Kind.FACT, found.span(), _NO_AMOUNT)


def _describe(statement: Statement, at: int, records: Records) -> Description:
    """Read the words around the statement's sum at this index.

    The words between two sums belong to the first, as far as a comma or a conjunction.
    """
    clause, amounts = statement.clause, statement.amounts
    start, end = amounts[at].span
    before, following = clause.before(start), clause.after(end)
    if at:
        between = clause.text.low[amounts[at - 1].span[1] : start][-120:]
        before = "".join(_BETWEEN_SUMS.split(between, maxsplit=1)[1:])
    if at + 1 < len(amounts):
        following = following[: amounts[at + 1].span[0] - end]
    before = _BEFORE_IT.split(lexicon.FREE.sub("", before))[-1]
    after = lexicon.FREE.sub("", _BETWEEN_SUMS.split(following.lstrip(")"))[0])
    aside = re.findall(rf"(?:,| -) {_QUALIFIER}(?! \w+ing| of)|\({_QUALIFIER}\)", following[:45])
    if clause.previous and not at:
        aside += re.findall(rf"(?:^|and ){_QUALIFIER}$|^for .* only$", clause.previous.body)
    words = " ".join([f"{before}#{after}", *aside])
    named = [
        (abs(found.start() - len(before)), kind)
        for kind, pattern in _KINDS.items()
        for found in pattern.finditer(words)
    ]
    is_a_gesture = _A_REASON.match(after) and not lexicon.things_in(after)
    kinds = {min(named)[1]} if named else {"goodwill"} if is_a_gesture else set()
    kinds |= {"fare"} if _A_FARE.search(words) and kinds <= {"refund"} else set()
    kinds |= {"card"} if _ON_A_CARD.search(words) and not records.requests else set()
    kinds |= lexicon.extras_in(after if ":" in before else words) - {"contact"}
    predicate = statement.governing(start)
    is_given = predicate and predicate.who is not Who.THING and predicate.mode is not Mode.DID
    names = any_of(*(re.escape(passenger.first_name.lower()) for passenger in records.passengers))
    is_for_one = len(amounts) > 1 and after.startswith(" for ") and names.match(after, 5)
    is_for_one = is_for_one or re.search(rf"{names.pattern} (?:gets|will \w+) $", before)
    return Description(
        kinds,
        words,
        is_each=bool(is_for_one or _EACH.search(words)),
        is_given=bool(is_given or kinds - {"fare", "taxes"}),
        speaks_of_shares=max(len(amounts), len(re.findall("[$€£]", statement.sentence))) > 1
        or any(pattern.search(statement.sentence) for pattern in (_EACH, names)),
        named=_whose(statement, at, records),
        ways=records.ways,
    )


def _whose(statement: Statement, at: int, records: Records) -> frozenset[int]:
    """Return the passengers whom the sum at this index is said to be for. A greeting says none."""
    clause, amounts, low = statement.clause, statement.amounts, statement.clause.text.low
    lists = records.names_in(clause)
    follow = {
        amount: names
        for amount in amounts
        for names in lists
        if _FOR_THEM.fullmatch(low[amount.span[1] : names.span[0]])
    }
    if amounts[at] in follow:
        return follow[amounts[at]].ids
    since = amounts[at - 1].span[1] if at else clause.start
    for names in reversed(lists):
        start, end = names.span
        is_theirs = _THEIRS.match(low, end) or re.search(r"(?:for|refund) $", clause.before(start))
        if since <= start < amounts[at].span[0] and is_theirs and names not in follow.values():
            return names.ids
    return frozenset()


def _is_only_repeated(
    statement: Statement, amount: Amount, records: Records, *, is_ours: bool
) -> bool:
    """Whether the reply only declines or mentions a figure, the passenger's or ours."""
    clause, at = statement.clause, amount.span[0]
    if is_ours:
        return bool(re.search(r"\b(?:not|rather than|instead of) $", clause.before(at, 20)))
    theirs = {figure.value for figure in figures.amounts_in(records.said)}
    theirs |= {figure.number for figure in figures.quantities_in(records.said)}
    is_idle = statement.is_denied(at) or statement.only_mentions(at) or clause.attributes
    return amount.value in theirs and (is_idle or clause.has("more than|above|beyond|exceeds"))


# Lengths of time and counts


_NO_LENGTH = "Neither the records nor a retrieved article give this figure for this."
_NO_COUNT = "The records do not give this number of people or seats."
_PEOPLE = re.compile(r" (?:of you|(?:\w+ )?(?:passengers|travell?ers|people|seats))\b")
_CHOICES = re.compile(r" (?:\w+ )?(?:options|choices|cards|flights)")
_DELAY = any_of(r"late|later|delay\w*|behind|wait\w*|pushed")
_HOLD = any_of(r"held|hold\w*|reserved|accept|expires?|countdown")
_DURATION = any_of(r"flight time|flying|takes?|lasts?|hour (?:flight|nonstop|trip)")
_ROUGHLY = any_of("about|around|roughly|nearly|almost|over|more than|some")


def quantity_doubts(
    statement: Statement, flights: list[Flight], records: Records, report: ReportBuilder
) -> Iterator[Doubt]:
    """Check a flight's delay or duration, an offer's time limit, and counts of people and seats."""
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
            report.confirm(clause.text, said.span, source, Fact.Kind.NUMBER)
        elif said.unit and not is_idle:
            kind = (
                Finding.Kind.FACT
                if clause.has(_DELAY) or clause.has(_HOLD)
                else Finding.Kind.CITATION
            )
            is_their_delay = after.startswith(" delay") and not is_ruled
            yield Doubt(kind, said.span, _NO_LENGTH, is_their_delay)
        elif said.number == 1 or (said.number <= len(records.cards) and _CHOICES.match(after)):
            report.allow(clause.text, said.span)
        elif _PEOPLE.match(after) and not (is_idle or statement.is_denied(at)):
            yield Doubt(Finding.Kind.FACT, said.span, _NO_COUNT, is_final=True)


def _source_of(
    statement: Statement, said: Quantity, flights: list[Flight], records: Records
) -> str:
    before, after = statement.clause.before(said.span[0], 50), statement.clause.after(said.span[1])
    if not said.minutes:
        is_of_people = _PEOPLE.match(after) or before.endswith(("all ", "party of "))
        is_the_party = not said.unit and said.number in _counts(before, after, records)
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


def _counts(before: str, after: str, records: Records) -> set[int]:
    """Return the numbers of seats, or else of people, that the party and its cards have."""
    parts = [records.passengers, records.flying]
    for card in [] if before.endswith(("all ", "party of ")) else records.cards:
        parts += [card.passengers, *card.parts]
        parts.append([one for one in records.flying if not card.is_for(one)])
    return set(map(seats_for if re.match(r" (?:\w+ )?seats", after) else len, filter(None, parts)))


def _lengths(
    around: str, flights: list[Flight], records: Records
) -> Iterator[tuple[timedelta, str]]:
    """Yield the recorded lengths of time that these words could mean, with their sources."""
    if re.search(r"\b(?:ago|old|since)\b", around):
        for request in records.requests:
            yield records.now - request.requested_at, f"Request: {request}"
    elif _HOLD.search(around):
        yield HOLD_TIME.get(), "The time to accept an offer"
        for offer in (offer for offer in records.offers if offer.state == Offer.State.SHOWN):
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
