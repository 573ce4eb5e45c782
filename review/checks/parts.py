"""Checks what a reply says about parts of a booking.

That is whom a card is for, who is on which flight, and which passengers and directions are given
up or kept. Whom a sum is for is checked with the sum, in `amounts`.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from rebooking.models import Flight, Offer, Segment
from review.checks.journeys import is_numbered
from review.checks.parsing import lexicon
from review.checks.parsing.figures import FlightNumber
from review.checks.parsing.grammar import Mode, Statement, Who, denies, statements_in
from review.checks.parsing.lexicon import any_of, joined
from review.checks.parsing.names import Names
from review.checks.parsing.text import Span, Text
from review.checks.records import Records, ids_of
from review.checks.report import Fact, Finding, ReportBuilder

_NOT_THEIRS = "No card or record is for exactly these passengers."
_NOT_ON_IT = "No card or record puts these passengers on this flight."
_NOT_A_CONNECTION = "These flights are for different passengers, and are not a connection."
_NOT_KEPT = "The card gives this up, or it is no longer booked."
_NOT_GIVEN_UP = "No card or request gives this up."
_DEPENDS = "This is true of only some of the cards or passengers."

_CAPITALISED = re.compile(r"\b[A-Z][A-Za-z]+")
_OF_A_PART = any_of(r"outbound|return|other flights|both|stays?|\w+'s", lexicon.EVERYONE.pattern)
_THE_REST = any_of("the rest of you|the others|everyone else")
_OF_A_REFUND = any_of(r"refund\w*|money back|giv\w+ up")
_OF_FLIGHTS = any_of(r"flights?|seats?|found|choices?|options?")
_OF_A_CARD = (
    r"(?:refund\w*|cards?|offers?|options?|choices?|new flights?|seats?|found|this|these|it)"
)
_IS_FOR = re.compile(
    rf"\b{_OF_A_CARD}(?: (?!nothing|not\b|no\b)[\w']+){{0,5}} (?:for|covers?)(?: only| just)? $"
    r"|\b(?:card|offer|to|will|would) refunds? $"
)
_HAS_A_CARD = re.compile(
    joined(r"""'s (?:refund|card|offer|new flight|option)| (?:would |will )?gives? up
    | (?:is|are|will be|would be|gets?) (?:being )?(?:refunded|(?:a|the) refund)""")
)
_IS_ON = re.compile(
    r"(?:'s)?(?: (?!not\b|and\b|or\b|but\b)\w+){0,4}?(?: on| onto| takes?| fl(?:y|ies)| is|:)"
    r"(?: (?:the|flight|[\d:]+ ?[ap]m))* "
)
_THEN_FOR = re.compile(r"(?: (?!and\b|or\b|but\b)[\w:]+){0,9} (?:for|has|takes|carries) |: ")
_CONNECTS = any_of(r"then|connect\w*|onward|followed|chang\w+ (?:to|planes|at|in)|continu\w+")
_WAY = r"(?P<way>outbound|return|other flights)(?! trip)(?: (?:flights?|leg|journey))?"
_STAYS = joined(r"""(?: (?:will|would|all|both))?(?: still)?
    (?: (?:stays?|remains?)(?: (?:booked|on the booking|as (?:it is|booked|they are)|in place
        |unchanged|confirmed|the same))?(?! on| at| with| in)
    | (?:is|are|be)(?: still booked| kept| unchanged| unaffected| untouched
        | not (?:affected|refunded|touched|changed|given up))
    | keeps? (?:their|his|her|your) (?:seats?|flights?|tickets?|places?))""")
_WAY_IS_KEPT = (
    re.compile(rf"\b(?:(?:your|the|their|his|her) |(?<='s )){_WAY}{_STAYS}"),
    re.compile(rf"\b(?:you (?:will |would |still )*)?keep(?:s|ing)? (?:your|the|their) {_WAY}"),
)
_THEY_STAY = re.compile(_STAYS)
_WAY_IS_GIVEN_UP = (
    re.compile(
        r"\b(?:refund\w*|giv\w+ up|(?:card|offer|it) (?:also )?(?:covers|includes|cancels))"
        r"(?: (?!keep|leav|not\b|but\b|without)[\w$.']+){0,7}"
        r" (?:(?P<way>outbound|return)(?! trip)|both (?:ways|directions))"
    ),
    re.compile(
        rf"\b{_WAY} (?:is|are|will be|would be|has been|was|gets)(?: also| being)? "
        r"(?:refunded|given up|included in the refund)"
    ),
)


class Parts:
    def __init__(self, records: Records, report: ReportBuilder) -> None:
        self.records, self.report = records, report

    def without_what_is_kept(self, text: Text) -> Text:
        """Check the text, and return it less the true statements that something stays booked."""
        records, kept = self.records, list[Span]()
        for statement in statements_in(text):
            if statement.is_supposed or not _may_be_of_a_part(statement):
                continue
            names = records.names_in(statement.clause)
            kept += self._kept(statement, names)
            self._check_what_is_given_up(statement)
            if statement.flights:
                self._check_who_is_aboard(statement, names)
                self._check_connections(statement, names)
            elif len(records.passengers) > 1 and not _is_only_possible(statement):
                self._check_whose_card(statement, names)
        return text.without(kept)

    def _check_whose_card(self, statement: Statement, lists: list[Names]) -> None:
        clause, flying = statement.clause, ids_of(self.records.flying)
        cards = self._cards_meant(clause.words) if not statement.amounts else []
        parts = [ids_of(part) for card in cards for part in (card.passengers, *card.parts)]
        for names in lists if cards else ():
            start, end = names.span
            is_claimed = _IS_FOR.search(clause.before(start)) or _HAS_A_CARD.match(
                clause.after(end)
            )
            if not is_claimed or statement.is_denied(start):
                continue
            if names.ids in parts:
                self.report.confirm(
                    clause.text, names.span, "Offer: whom it is for", Fact.Kind.NAME
                )
            elif clause.has(_OF_A_REFUND) or not any(names.ids < part for part in parts):
                self._stop(statement, names.span, _NOT_THEIRS)
            else:
                self.report.mark(clause.text, names.span, _NOT_THEIRS)
        for found in clause.find(lexicon.EVERYONE) if cards else ():
            is_said = clause.has(rf"\b{_OF_A_CARD}\b") and not statement.is_denied(found.start())
            together = [card for card in cards if not (card.divides and clause.has("together"))]
            if is_said and not any(ids_of(card.passengers) >= flying for card in together):
                self._stop(statement, found.span(), _NOT_THEIRS)

    def _check_who_is_aboard(self, statement: Statement, lists: list[Names]) -> None:
        clause, low = statement.clause, statement.clause.text.low
        everyone = ids_of(self.records.flying)
        lists = [*lists, *(Names(at.span(), everyone) for at in clause.find(lexicon.EVERYONE))]
        for names in lists:
            start, end = names.span
            later = [n for n in statement.flights if _IS_ON.fullmatch(low[end : n.span[0]])]
            earlier = [n for n in statement.flights if _THEN_FOR.fullmatch(low[n.span[1] : start])]
            for number in [] if statement.is_denied(start) else later[:1] or earlier[-1:]:
                aboard = list(self._aboard(number))
                if any(names.ids <= passengers for passengers in aboard):
                    self.report.allow(clause.text, names.span)
                elif aboard:
                    self._stop(statement, names.span, _NOT_ON_IT)

    def _check_connections(self, statement: Statement, lists: list[Names]) -> None:
        records = self.records
        trips = [[leg.flight for leg in legs] for o in records.offers for legs in o.itineraries]
        divided = [leg.flight for leg in records.legs if leg.passenger_ids]
        for one, other in pairwise(statement.flights):
            between = statement.clause.text.low[one.span[1] : other.span[0]]
            is_joined = _CONNECTS.search(between) or statement.clause.has(r"\bconnect")
            if not is_joined or any(one.span < names.span < other.span for names in lists):
                continue
            fits = [_has(flights, one) and _has(flights, other) for flights in (divided, *trips)]
            if fits[0] and not any(fits[1:]) and not statement.clause.is_denial:
                self._stop(statement, (one.span[0], other.span[1]), _NOT_A_CONNECTION)

    def _kept(self, statement: Statement, lists: list[Names]) -> Iterator[Span]:
        """Yield the true claims that passengers or a direction stay booked, and stop the false."""
        clause, records = statement.clause, self.records
        active = [segment for segment in records.current if segment.state == Segment.State.ACTIVE]
        cards = self._cards_meant(statement.sentence)
        for found in (found for pattern in _WAY_IS_KEPT for found in clause.find(pattern)):
            is_a_topic = clause.body.startswith("keeping") or clause.after(found.end()).startswith(
                " by the canc"
            )
            if not records.ways or is_a_topic or denies(clause.before(found.start())):
                continue
            whose = next((n.ids for n in lists if n.span[1] + 3 == found.start()), None)
            groups = {one.group for one in records.passengers if not whose or one.pk in whose}
            is_left = any(
                found["way"] in (records.ways.get(segment), "other flights")
                for segment in active
                if segment.group in groups
            )
            theirs = [card for card in cards if not whose or whose & ids_of(card.passengers)]
            losing = [card for card in theirs if self._gives_up(card, found["way"])]
            is_of_all = whose or all(card.passengers == records.flying for card in losing)
            if is_left and not losing:
                yield from self._confirm(statement, found.span())
            elif not is_left or (losing == theirs and is_of_all):
                self._stop(statement, found.span(), _NOT_KEPT)
            else:
                self.report.mark(clause.text, found.span(), _DEPENDS)
        if refunds := [card for card in cards if card.passenger_ids and card.amount_minor]:
            rest = ids_of(records.flying).difference(*(ids_of(c.passengers) for c in refunds))
            lists = [*lists, *(Names(at.span(), rest) for at in clause.find(_THE_REST) if rest)]
        for names in lists:
            if stays := _THEY_STAY.match(clause.text.low, names.span[1], clause.end):
                leaving = (
                    card.passengers
                    for card in self._cards_meant("refund")
                    if card.state in Offer.OPEN and self._gives_up(card, "other flights")
                )
                span = (names.span[0], stays.end())
                if names.ids <= ids_of(records.flying).difference(*map(ids_of, leaving)):
                    yield from self._confirm(statement, span)
                else:
                    self._stop(statement, span, _NOT_KEPT)

    def _check_what_is_given_up(self, statement: Statement) -> None:
        clause, records = statement.clause, self.records
        claims = [found for pattern in _WAY_IS_GIVEN_UP for found in clause.find(pattern)]
        cards = self._cards_meant("refund") if claims and records.ways else []
        for found in claims if cards and not _is_only_possible(statement) else ():
            ways = [found["way"]] if found["way"] else ["outbound", "return"]
            is_kept = re.match(rf"(?: flight)?{_STAYS}", clause.after(found.end()))
            is_true = any(all(self._gives_up(card, way) for way in ways) for card in cards)
            if not (is_true or is_kept or statement.is_denied(found.end() - 1)):
                self._stop(statement, found.span(), _NOT_GIVEN_UP)

    def _cards_meant(self, words: str) -> list[Offer]:
        """Return the offers of flights or of the fare that these words are about.

        Those that go with the reply come first, then any that are open, then those accepted.
        """
        records = self.records
        is_refund, is_flights = _OF_A_REFUND.search(words), _OF_FLIGHTS.search(words)
        if set(lexicon.kinds_of_money(words)) - {"refund", "fee"}:
            return []
        offers = [
            offer
            for offer in records.offers
            if offer.replaced and not (is_refund and offer.kind == Offer.Kind.ITINERARY)
        ]
        if is_flights and not is_refund:
            offers = [offer for offer in offers if offer.kind == Offer.Kind.ITINERARY] or offers
        attached = {offer.pk for offer in records.backing.offers}
        accepted = [offer for offer in offers if offer.state in Offer.TAKEN_UP]
        still_open = [offer for offer in offers if offer.state in Offer.OPEN]
        return (
            [offer for offer in still_open if offer.pk in attached]
            or still_open
            or [offer for offer in accepted if is_refund or is_flights]
        )

    def _gives_up(self, card: Offer, way: str) -> bool:
        """Whether it gives up that direction or, for "other flights", all that they have."""
        if way != "other flights":
            return any(self.records.ways.get(segment) == way for segment in card.replaced)
        groups = {passenger.group for passenger in card.passengers}
        ahead = (s for s in self.records.current if s.group in groups and not s.flight.has_left)
        return {s.flight_id for s in ahead} <= {s.flight_id for s in card.replaced}

    def _aboard(self, number: FlightNumber) -> Iterator[frozenset[int]]:
        """Yield each set of passengers whom a card or the booking has on the flight."""
        records = self.records
        for leg in records.legs:
            if _has([leg.flight], number) and leg.offer.state != Offer.State.WITHDRAWN:
                yield ids_of(leg.passengers)
        if groups := {s.group for s in records.segments if _has([s.flight], number)}:
            yield ids_of(one for one in records.passengers if one.group in groups)

    def _confirm(self, statement: Statement, span: Span) -> Iterator[Span]:
        self.report.confirm(statement.clause.text, span, "Booking: no card gives this up")
        yield span

    def _stop(self, statement: Statement, span: Span, why: str) -> None:
        self.report.stop(Finding.Kind.FACT, statement.clause.text, span, why)


def _may_be_of_a_part(statement: Statement) -> bool:
    """Whether it is worth reading the records for: it may name a passenger, flight or direction."""
    clause = statement.clause
    capitals = _CAPITALISED.findall(clause.text.plain, *clause.span)
    has_a_name = not all(lexicon.is_plain(word.lower()) for word in capitals[:1]) or capitals[1:]
    return bool(has_a_name or statement.flights) or clause.has(_OF_A_PART)


def _is_only_possible(statement: Statement) -> bool:
    """Whether it says what we could do besides, and not what a card does."""
    return any(one.who is Who.WE and one.mode is Mode.CAN for one in statement.predicates)


def _has(flights: Iterable[Flight], number: FlightNumber) -> bool:
    return any(is_numbered(flight, number) for flight in flights)
