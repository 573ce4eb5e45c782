"""Decides which part of a booking a request is for, in a language other than English.

`parts.py` rests on English grammar. This has only a gloss, whose word order is the language's own,
so it accepts a part only when a clause plainly names it: by first name, or as the outbound or the
return. Otherwise it asks the same one question, and then hands over.

It reads these words of a gloss:

- what is to be done: REFUND, CANCEL, MOVE, POSTPONE, KEEP, TOUCH, FLY, NEED, and CANCELLED for news
- journeys: OUTBOUND, RETURN, CANCELLED FLIGHT, ONE LEG, BOTH, EVERYTHING, WHOLE TRIP. BACK is for
  a word that may be said of money too, and so names no journey to refund
- people: ME, WE, RELATIVE, SOMEONE, REST, EVERYONE, PASSENGER 2, and I AM or THANKS before a name
- travelling apart: APART, TOGETHER, NO MATTER
- grammar: NOT, EXCEPT, WITHOUT, ONLY, TOO, AND, BUT, FOR, FROM, TO, TICKET, FLIGHT, PLEASE
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

from agent.builtin import clauses, directions, notes, parts, people, plan
from agent.builtin.answering import Answering
from agent.builtin.clauses import Want
from agent.builtin.memory import Doubt, Question
from agent.builtin.parts import FOR_FLIGHTS, FOR_MONEY, MAY_BE_A_PART, Parts
from agent.builtin.people import NOBODY, Party, Positions
from agent.builtin.plan import Plan
from agent.builtin.whom import Ask
from agent.language import glossing
from agent.language.reading import SURE_ENOUGH, Kind, Label, Mention, Reading, Role
from agent.tools.facts import Facts
from rebooking.core.languages import ENGLISH
from review.checks.parsing.lexicon import any_of

_NAMES = r"@(?:(?:, | and |, and | & )(?:(?:to|for|from) )?@)*"
_A_LIST = re.compile(r"@(?:, @)*,? (?:and|&) (?:(?:to|for|from) )?@|@(?:, @)+(?=\W*$)")
_A_PAIR = re.compile(r"(?:@|\bme|relative) and (?:(?:to|for|from) )?(?:@|me\b|relative)")
_BREAK = re.compile(r"[.!?;,\n](?!\d)| - |\b(?:and|but)\b|\b(?=without\b|except\b)")
_INTRODUCES = re.compile(r"\b(?:i am|thanks\W*) ?$")
_NOT = any_of("not|without|except")
_SOMEONE = any_of("me|relative|someone|rest")
_ANYONE = any_of(r"me|relative|someone|rest|we|everyone|both|\d")
_THE_WHOLE = any_of("whole trip|everything|both")
_SIDES = any_of("outbound|return|cancelled flight")
_ANOTHERS_TICKET = any_of(r"\d+ (?:ticket|from \d)|(?:first|second|third) ticket")


@dataclass(frozen=True, eq=False)
class _Clause:
    reading: Reading
    source: glossing.Span
    words: str
    """Its gloss, with "@" for each passenger who is named."""
    named: Positions
    has_a_wish: bool
    """Whether it says when or where to fly."""

    def has(self, words: str) -> bool:
        return bool(any_of(words).search(self.words))

    @property
    def is_denied(self) -> bool:
        return bool(_NOT.search(self.words))

    @property
    def unknown_words(self) -> int:
        return self.words.count(glossing.UNKNOWN)

    @property
    def wants(self) -> set[Want]:
        """What it asks for. More than one is a sign that it is really two clauses."""
        if self.is_denied:
            if self.has("refund|cancel|touch|move|postpone"):
                return {Want.KEEP}
            gives_up = (
                self.has("fly|need") and not self.has("without|except") and not self.has_a_wish
            )
            return {Want.REFUND} if gives_up else set()
        found = {Want.REFUND} if self.has("refund|cancel") else set()
        if self.has("move|postpone") or (self.has_a_wish and not self.has("keep|refund|cancel")):
            found.add(Want.FLIGHTS)
        elif self.has("keep|fly"):
            found.add(Want.KEEP)
        return found


def applies(turn: Answering) -> bool:
    """Whether the messages, or the request that they answer a question about, are not English."""
    question = turn.memory.question
    earlier = turn.earlier(question.messages + question.since) if question else []
    return any(reading.language != ENGLISH for reading in (*earlier, *turn.readings))


def read(turn: Answering, planned: Plan) -> Parts:
    """Read the messages for the parts that they name, or raise `parts.Asked`."""
    party, memory = Party(turn.booking["passengers"]), turn.memory
    question, memory.question = memory.question, None
    if question and (question := _take_answer(turn, planned, question, party)):
        planned = plan.make(turn.readings, has_yet_to_see_options=False)
    said, found = _clauses(turn, party), Parts(planned)
    if len(party.passengers) > 1:
        _read_passengers(turn, found, said, party, question)
    if found.planned.requests & FOR_MONEY:
        journey = _read_direction(turn, found, said, party, question)
        parts.note_the_direction(memory, found, journey)
    elif any(c.wants == {Want.KEEP} and _SIDES.findall(c.words) == ["return"] for c in said):
        chances = found.planned.chances | {Label.RETURN: 0, Label.BOTH_WAYS: 0}
        found.planned = replace(found.planned, chances=chances)
    return found


def only_says_who(reading: Reading, party: Party) -> bool:
    """Whether a message in another language holds only first names, and words like "only"."""
    said = list(_cut(reading, [], party)) if reading.language != ENGLISH else []
    words = " ".join(clause.words for clause in said).replace("thanks", "")
    rest = re.sub(r"\b(?:only|for|to|from|and|me|ticket|refund)\b|[@,. ]", "", words)
    is_an_adults = NOBODY.union(*(clause.named for clause in said)) & party.adults
    return "@" in words and (not rest or (rest == "please" and bool(is_an_adults)))


# Cutting a message up


def _clauses(turn: Answering, party: Party) -> list[_Clause]:
    """Cut the messages into clauses, and have the turn take no passenger's name for a place."""
    turn.skipped = [(r, start, end) for r in turn.readings for start, end, _ in _names(r, party)]
    return [c for reading, found in turn.as_written() for c in _cut(reading, found, party)]


def _names(reading: Reading, party: Party) -> Iterator[tuple[int, int, Positions]]:
    """Yield where passengers are named. A name that is a word, like Domingo, needs a capital."""
    known = "|".join(map(re.escape, sorted(party.by_name, key=len, reverse=True)))
    pattern = rf"\b({known})s?\b" if len(party.passengers) > 1 else "(?!)"
    for match in re.finditer(pattern, people.plain(reading.text)):
        if reading.text[match.start()].isupper() or not glossing.knows(match[0], reading.language):
            yield match.start(), match.end(), party.by_name[match[1]]


def _cut(reading: Reading, mentions: list[Mention], party: Party) -> Iterator[_Clause]:
    """Cut a message between its clauses, but not inside a list of passengers."""
    gloss, named = glossing.of(reading.text, reading.language), {}
    for start, end, who in _names(reading, party):
        span = gloss.made_from(start, end)
        if span[0] < span[1] and not _INTRODUCES.search(gloss.text[: span[0]]):
            named[span] = who if len(who) == 1 else NOBODY
    for match in re.finditer(r"\bpassenger (\d)\b", gloss.text):
        named[match.span()] = frozenset([int(match[1])]) & (party.adults | party.minors)
    text, places, at = "", list[int](), 0
    who_at: dict[int, Positions] = {}
    for (start, end), who in sorted(named.items(), key=lambda item: item[0]):
        text += gloss.text[at:start].replace("@", " ")
        places += range(at, start)
        who_at[len(text)] = who
        # A name that two passengers share says no more than "someone" does.
        word = "@" if who else "someone"
        text, places, at = text + word, [*places, *[start] * len(word)], end
    text += gloss.text[at:].replace("@", " ")
    places += range(at, len(gloss.text) + 1)
    joins = [found.span() for pattern in (_A_LIST, _A_PAIR) for found in pattern.finditer(text)]
    cuts = [
        found.span()
        for found in _BREAK.finditer(text)
        if not any(start < found.start() < end for start, end in joins)
    ]
    for (_, start), (end, _) in pairwise([(0, 0), *cuts, (len(text), 0)]):
        if words := text[start:end].strip():
            source = gloss.source_of(places[start], places[end])
            yield _Clause(
                reading,
                source,
                re.sub(r"\brelative @", "@", words),
                NOBODY.union(*(who for place, who in who_at.items() if start <= place < end)),
                any(one.role != Role.NONE and one.overlaps(*source) for one in mentions),
            )


# The answer to a question


def _take_answer(
    turn: Answering, planned: Plan, question: Question, party: Party
) -> Question | None:
    """Note their answer, and go back to the request. Return None if they have moved on."""
    request = turn.earlier(question.messages + question.since)[: question.messages]
    said = _clauses(turn, party)
    wants = {want for clause in said for want in clause.wants} - {Want.KEEP}
    if not request or (wants and question.want not in wants):
        return None
    if question.doubt is Doubt.WHO:
        passengers = _passengers_in_answer(said, party, question.want)
        question = question.model_copy(update={"passengers": passengers})
        return parts.resume(turn, planned, question, request, is_answered=bool(passengers))
    ways = parts.ways_of(turn.booking, question.whose or party.flying)
    question = question.model_copy(update={"ways": frozenset(_ways_in_answer(turn, said, ways))})
    return parts.resume(turn, planned, question, request, is_answered=bool(question.ways))


def _passengers_in_answer(said: list[_Clause], party: Party, want: Want) -> Positions:
    own = [clause for clause in said if clause.wants <= {want}]
    words, listed = ", ".join(clause.words for clause in own), sorted(party.flying)
    words = re.sub(r"^(?:only )?(?:for )?(?:me|relative), (?=@(?:, please)?$)", "", words)
    named = NOBODY.union(*(clause.named for clause in own))
    if _NOT.search(words) or _SOMEONE.search(words):
        return _all_except(said, party)
    if re.search(r"\beveryone\b", words) or (re.search(r"\bboth\b", words) and len(listed) == 2):
        return party.flying if len(own) == len(said) else NOBODY
    if named:
        is_plain = all(c.unknown_words <= 2 for c in own if c.named) and not _ANYONE.search(words)
        return named if is_plain else NOBODY
    if re.search(r"\b(?:first|second|third|last|\dnd)\b", words) and glossing.UNKNOWN not in words:
        return frozenset(listed[at] for at in people.counted(words, len(listed)))
    return NOBODY


def _ways_in_answer(turn: Answering, said: list[_Clause], ways: list[Facts]) -> set[int]:
    if any(clause.is_denied or Want.KEEP in clause.wants for clause in said):
        given_up, kept = _sides(said, ways, is_an_answer=True)
        return given_up - kept
    if any(_THE_WHOLE.search(clause.words) for clause in said):
        return set(range(len(ways)))
    places = [m.value.codes for _, found in turn.messages() for m in found if m.kind is Kind.PLACE]
    if len(places) == 2:  # A route, as the question wrote it.
        ends = ((way["from"] in places[0], way["to"] in places[1]) for way in ways)
        return {at for at, fits in enumerate(ends) if all(fits)}
    return directions.named_in_answer(_as_english(turn), ways, _today(turn))


# Which passengers


def _read_passengers(
    turn: Answering, found: Parts, said: list[_Clause], party: Party, question: Question | None
) -> None:
    """Set whom the refund and the flights are for, in `found` and in the memory."""
    memory, requests = turn.memory, set(found.planned.requests)
    found.may_part = _may_part(said)
    memory.may_part = memory.may_part if found.may_part is None else found.may_part
    is_labelled = found.planned.says(Label.SOME_OF_US)
    if not requests - parts.NO_REQUEST or found.planned.confidence < SURE_ENOUGH:
        requests = _requests_in_words(turn, found, said)
        if is_labelled and not requests and found.may_part is None:
            turn.hand_over(notes.PART_OF_THE_PARTY)
    answer = question.passengers if question else NOBODY
    leaving = NOBODY
    moving: frozenset[int] | None = NOBODY
    if requests & FOR_MONEY:
        leaving = answer or _refunded(turn, found.planned, said, party)
        if not leaving:
            parts.ask_about(turn, party, question, Question(doubt=Doubt.WHO, want=Want.REFUND))
        if any(clause.has("too") for clause in said):
            leaving |= memory.refunding.passengers
        parts.note_the_refund(memory, found, party, leaving)
    if found.refund.passengers:
        moving = _moved_besides(turn, said, party, leaving) if requests & FOR_FLIGHTS else NOBODY
        requests -= set() if moving else FOR_FLIGHTS
    elif requests & FOR_FLIGHTS and not leaving:
        moving = answer or _moved(turn, found, said, party)
        if moving is None:
            parts.ask_about(turn, party, question, Question(doubt=Doubt.WHO, want=Want.FLIGHTS))
    parts.note_the_moves(memory, found, party, [Ask(Want.FLIGHTS, moving)] if moving else [])
    if found.refund.passengers or found.moves_were_named:
        turn.skipped += [(c.reading, *c.source) for c in said if c.wants - {Want.FLIGHTS}]
    if requests and (found.refund.passengers or moving or requests != found.planned.requests):
        found.planned = parts.sure_of(found.planned, requests)


def _requests_in_words(turn: Answering, found: Parts, said: list[_Clause]) -> set[Label]:
    """Return what they ask for where the classifier is unsure, as it is of "and Cy too"."""
    words, journey = " ".join(clause.words for clause in said), turn.booking["journey_to_rebook"]
    is_added = (
        re.fullmatch(rf"(?:(?:too|for|to|from|please|{_NAMES}) ?)+", words) and "too" in words
    )
    wants = {want for clause in said if clause.named for want in clause.wants}
    if is_added and "@" in words and turn.memory.latest:
        wants = {turn.memory.latest}
    elif not found.planned.says(Label.SOME_OF_US):
        wants = set()
    if found.may_part is not None and journey and journey["trouble"]:
        wants.add(Want.FLIGHTS)
    labels = {Want.REFUND: Label.REFUND, Want.FLIGHTS: Label.FLIGHTS}
    return {label for want, label in labels.items() if want in wants}


def _refunded(turn: Answering, planned: Plan, said: list[_Clause], party: Party) -> Positions:
    """Return whom a refund is for, be that everyone, or nobody if that is not certain."""
    memory, chance = turn.memory, planned.chances[Label.SOME_OF_US]
    own = [clause for clause in said if Want.REFUND in clause.wants]
    about_people = [c for c in said if c.named or _SOMEONE.search(c.words)]
    is_someone_apart = any(
        clause.has("only")
        or clause.wants - {Want.REFUND}
        or (clause.is_denied and not clause.wants)
        for clause in about_people
    )
    if named := _all_except(said, party) or _named_for(Want.REFUND, said, chance >= MAY_BE_A_PART):
        return named
    is_for_all = any(c.has("everyone|both|everything|whole trip") for c in own or said)
    if is_for_all and not is_someone_apart and chance < SURE_ENOUGH:
        return party.flying
    is_singled_out = any(
        clause.named or _ANOTHERS_TICKET.search(clause.words) or _is_about_one(clause)
        for clause in own
    )
    if is_someone_apart or is_singled_out or (about_people and chance >= MAY_BE_A_PART):
        return NOBODY
    if memory.refunding.passengers and not (about_people or any(c.has("we") for c in said)):
        return memory.refunding.passengers
    is_in_doubt = chance >= (SURE_ENOUGH if planned.says(Label.ONE_WAY) else 0.5)
    return NOBODY if is_in_doubt or memory.refunding.passengers or memory.flying else party.flying


def _is_about_one(clause: _Clause) -> bool:
    """Whether it is about another passenger, and not about the writer and another."""
    return clause.has("relative|someone|rest") and not clause.has("me")


def _moved(turn: Answering, found: Parts, said: list[_Clause], party: Party) -> Positions | None:
    """Return whom flights are for: nobody if it is as before, or None if that is not certain."""
    memory, is_labelled = turn.memory, found.planned.says(Label.SOME_OF_US)
    own = [clause for clause in said if Want.FLIGHTS in clause.wants]
    if sum(bool(c.named or _SOMEONE.search(c.words)) for c in own) > 1 and is_labelled:
        turn.hand_over(notes.PART_OF_THE_PARTY)  # Two parts, each with its own flight.
    if named := _all_except(said, party) or _named_for(Want.FLIGHTS, said, is_labelled):
        is_added = memory.latest is Want.FLIGHTS and any(clause.has("too") for clause in said)
        return named | memory.flying if is_added else named
    is_general = not any(c.named or (is_labelled and _SOMEONE.search(c.words)) for c in said)
    if found.may_part is not None and is_general:
        memory.flying = party.flying - memory.refunding.passengers
        return NOBODY
    if memory.refunding.passengers and not any(c.named or c.has("only") for c in said):
        return party.flying - memory.refunding.passengers
    is_serving_some = memory.flying and memory.latest is Want.FLIGHTS
    if is_serving_some and any(clause.has("rest") for clause in said):
        return party.flying - memory.flying
    if any(c.has("everyone") for c in said) and not (is_labelled or any(c.is_denied for c in said)):
        return party.flying
    turns_to_another = is_serving_some and any(c.has("me|we|relative") for c in said)
    is_named = any(
        clause.named and (clause.has("only|move|except") or Want.KEEP in clause.wants)
        for clause in said
    ) or any(re.search(r"\bonly (?:\w+ )?(?:me|relative)\b", clause.words) for clause in said)
    return None if is_labelled or is_named or turns_to_another else NOBODY


def _moved_besides(
    turn: Answering, said: list[_Clause], party: Party, leaving: Positions
) -> Positions:
    """Return whom flights are for, in a message that also has some passengers refunded."""
    own, left = [c for c in said if c.wants == {Want.FLIGHTS}], party.flying - leaving
    named = NOBODY.union(*(clause.named for clause in own))
    is_for_some = named or any(clause.has("me|relative|someone") for clause in own)
    if named & leaving or (is_for_some and len(left & party.adults - named) > (not named)):
        turn.hand_over(notes.PART_OF_THE_PARTY)
    return left if own else NOBODY


def _named_for(want: Want, said: list[_Clause], is_labelled: bool) -> Positions:
    """Return those who are named for a request, or nobody unless all else agrees."""
    own = [c for c in said if c.wants == {want} or (not c.wants and _only_names(c, said))]
    named = NOBODY.union(*(clause.named for clause in own))
    for clause in said:
        if clause not in own:
            is_unexplained = clause.named and len(clause.wants) > 1
            may_be_added = not clause.wants or clause.has("too")
            is_another = may_be_added and (
                clause.named or clause.has("me|relative|someone|rest|we")
            )
            if is_unexplained or is_another or want in clause.wants or clause.named & named:
                return NOBODY
        elif not _is_plain(clause, want, is_labelled):
            return NOBODY
    return named


def _only_names(clause: _Clause, said: list[_Clause]) -> bool:
    """Whether it is "only Bo" or "for Bo", or else all that the message says, as is "Cy too"."""
    is_pointed = clause.has("only|for") or len(said) == 1
    words = re.sub(r"\b(?:only|for|to|from|too|ticket|flight|please)\b", "", clause.words)
    return is_pointed and bool(re.fullmatch(_NAMES, " ".join(words.split())))


def _is_plain(clause: _Clause, want: Want, is_labelled: bool) -> bool:
    """Whether a clause that asks for something can mean nobody but those whom it names."""
    words = re.sub(r"\d[\d:h]*", "", clause.words) if want is Want.FLIGHTS else clause.words
    lists = list(re.finditer(_NAMES, words))
    if _ANYONE.search(words) or len(lists) > 1 or (not lists and clause.has("too")):
        return False
    if not lists:
        return not _THE_WHOLE.search(words)
    before, after = words[: lists[0].start()], words[lists[0].end() :]
    # In "refund Bo and Ada will wait", the list has a verb on each side, so it is really two.
    may_be_two = len(clause.named) > 1 and glossing.UNKNOWN in after and before.strip()
    is_acted_on = want is Want.REFUND or clause.has("move|postpone|only|for")
    is_meant = is_labelled or (is_acted_on and clause.unknown_words <= 1 and not clause.is_denied)
    return is_meant and not may_be_two


def _all_except(said: list[_Clause], party: Party) -> Positions:
    """Read "everyone except Bo", if nobody else is spoken of."""
    for one, other in pairwise(said):
        is_excepted = re.fullmatch(
            rf"except (?:(?:to|for|from) )?{_NAMES}(?: please)?", other.words
        )
        is_all = sum(bool(c.named or _SOMEONE.search(c.words)) for c in said) == 1
        if one.has("everyone") and not one.is_denied and is_excepted and is_all:
            return party.flying - other.named
    return NOBODY


def _may_part(said: list[_Clause]) -> bool | None:
    """Return whether they last said that they will travel apart, or None if they have not said."""
    for before, clause in reversed(list(pairwise([*said[:1], *said]))):
        does_not_matter = clause.has("no matter") or before.words == "no matter"
        if clause.has("apart"):
            return does_not_matter or not clause.is_denied
        if clause.has("together"):
            return does_not_matter
    return None


# Which direction


def _read_direction(
    turn: Answering, found: Parts, said: list[_Clause], party: Party, question: Question | None
) -> str:
    """Return the origin of the one journey to refund, or "" for all of them."""
    whose, earlier = found.refund.passengers or party.flying, turn.memory.refunding
    ways, chance = parts.ways_of(turn.booking, whose), found.planned.chances[Label.ONE_WAY]
    # What the others keep or take says nothing of this refund.
    said = [c for c in said if Want.REFUND in c.wants or not (c.named or _ANYONE.search(c.words))]
    said = [c for c in said if not (found.moves_were_named and c.wants == {Want.FLIGHTS})]
    given_up, kept = _sides(said, ways) if ways else (set(), set())
    if len(ways) < 2:
        if kept and turn.booking["refund_requests"]:
            turn.hand_over(notes.part_in_doubt(Doubt.WHICH_WAY))  # Only the one they keep is left.
        return ""
    keeps_one = kept or any(
        c.has("keep|touch") and c.has("flight|outbound|return") and not c.is_denied for c in said
    )
    is_named = any(_SIDES.search(c.words) and not c.has("cancelled") for c in said) or any(
        c.has("only") and _SIDES.search(c.words) for c in said
    )
    is_named |= any(clause.has("one leg") for clause in said)
    is_whole = len(given_up) == len(ways) or any(
        _THE_WHOLE.search(c.words) and not c.is_denied and c.wants <= {Want.REFUND} for c in said
    )
    if question and question.ways:
        given_up, kept = set(question.ways), set()
    elif is_whole and not keeps_one and chance < SURE_ENOUGH:
        return ""
    elif not (chance >= 0.5 or keeps_one or is_named or _is_singled_out(turn, ways)):
        return earlier.journey if found.refund.passengers == earlier.passengers else ""
    elif is_whole or any(clause.has("too") for clause in said):
        given_up = set()
    if len(given_up) == len(ways):
        return ""
    if len(given_up) != 1 or given_up & kept:
        doubt = Question(doubt=Doubt.WHICH_WAY, want=Want.REFUND, whose=whose)
        parts.ask_about(turn, party, question, doubt)
    return parts.origin_of(turn, ways[given_up.pop()], whose)


def _sides(
    said: list[_Clause], ways: list[Facts], *, is_an_answer: bool = False
) -> tuple[set[int], set[int]]:
    """Return the indexes of the journeys that they plainly give up, and of those they may keep."""
    broken = {at for at, way in enumerate(ways) if way["trouble"]}
    indexes = {"outbound": {0}, "return": {len(ways) - 1}, "cancelled flight": broken}
    speaks_of_the_rest = any(clause.has("rest") for clause in said)
    given_up: set[int] = set()
    kept: set[int] = set()
    follows_a_refund = is_an_answer
    for clause in said:
        sides = _SIDES.findall(clause.words)
        sides = [side for side in sides if side != "cancelled flight"] or sides
        named, wants = set[int]().union(*(indexes[side] for side in sides)), clause.wants
        is_bare = not (wants or clause.unknown_words or clause.is_denied or clause.has("need"))
        is_news = clause.has("cancelled") and not clause.has("only")
        if wants == {Want.REFUND}:
            given_up |= set() if is_news and "cancelled flight" in sides else named
            kept |= named if is_news and "cancelled flight" not in sides else set()
        elif is_bare and not (is_news or speaks_of_the_rest):
            given_up |= named if follows_a_refund or clause.has("only") else set()
        elif wants or clause.is_denied or clause.has("need"):
            kept |= named
        follows_a_refund = is_an_answer or wants == {Want.REFUND} or (follows_a_refund and is_bare)
    return given_up, kept


def _is_singled_out(turn: Answering, ways: list[Facts]) -> bool:
    """Whether the words that ask for a refund name one flight by its day, place or number."""
    said, today = _as_english(turn), _today(turn)
    return directions.is_one_singled_out(said, ways, today)


def _as_english(turn: Answering) -> list[clauses.Clause]:
    """Return the gloss as English clauses, for the rules that need no word order."""
    return [c for reading, found in turn.messages() for c in clauses.of(reading, found, Party([]))]


def _today(turn: Answering) -> date:
    return parts.now(turn).date()
