"""Decides which part of a booking each request is for: which passengers, and which direction.

If that is not certain it asks one question, and the next turn reads the request again with the
answer. A doubt that the answer does not settle goes to staff. This reads English, and
`simple_parts.py` other languages.
"""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain

from agent.builtin import clauses, directions, notes, people, plan, replies, whom
from agent.builtin.answering import Answering
from agent.builtin.clauses import Clause, Want
from agent.builtin.memory import Doubt, Memory, Question, Share
from agent.builtin.people import NOBODY, Kind, Party, Positions
from agent.builtin.plan import Plan
from agent.builtin.whom import Ask
from agent.language.reading import SURE_ENOUGH, Label, Reading, Role
from agent.tools.facts import Facts

FOR_MONEY = {Label.REFUND, Label.CREDIT, Label.REFUND_QUESTION}
FOR_FLIGHTS = {Label.FLIGHTS, Label.ACCEPT}
_FOR_NEWS = {Label.STATUS, Label.WHY, Label.REFUND_WHEN}
NO_REQUEST = {Label.STRANDED, Label.GREETING, Label.THANKS, Label.KEEP}
_ME = re.compile(r"\b(?:me|mine|myself)\b", re.IGNORECASE)
_FOR_MYSELF = re.compile(r"\b(?:for myself|(?:refund|money back) for me)\b", re.IGNORECASE)
_TURNS_TO_ME = re.compile(
    r"\b(?:and|now|then) (?:for |put |move )?me\b|\bme (?:too|as well)", re.IGNORECASE
)
_AS_WELL = re.compile(r"\b(?:too(?! \w)|as well|also|either|includ\w+)\b", re.IGNORECASE)
_BOTH = re.compile(rf"{_AS_WELL.pattern}|\bboth|\band (?:the |my |our )?return\W*$", re.IGNORECASE)
MAY_BE_A_PART = 0.25
"""At this chance, a refund that mentions a passenger is taken to be for only some."""
_SURE_OF_THE_WORDS = 0.8
"""The confidence in a request that was read from its words, where the classifier had less."""


class Asked(Exception):
    """The reply is a question about the part, so nothing else is answered yet."""


@dataclass
class Parts:
    """The plan, and whom its refund and its flights are for."""

    planned: Plan
    refund: Share = field(default_factory=Share)
    moves: list[Ask] = field(default_factory=list)
    """Empty if the flights are for everyone."""
    moves_were_named: bool = False
    clauses: list[Clause] = field(default_factory=list)
    may_part: bool | None = None
    """What they have just said about travelling apart."""


def read(turn: Answering, planned: Plan) -> Parts:
    """Read the messages for the parts that they name, or raise `Asked`."""
    party, memory = Party(turn.booking["passengers"], turn.last_names), turn.memory
    question, memory.question = memory.question, None
    if (
        len(party.passengers) == 1
        and not turn.booking["journeys"]
        and not turn.booking["refund_requests"]
    ):
        return Parts(planned)
    said = _clauses(turn, party)
    memory.writer = people.introduced(turn.text, party) or memory.writer
    if question and (question := _take_answer(turn, planned, question, said, party)):
        said, planned = (
            _clauses(turn, party),
            plan.make(turn.readings, has_yet_to_see_options=False),
        )
    found = Parts(planned, clauses=said)
    if len(party.passengers) > 1:
        _read_passengers(turn, found, party, question)
    if not found.planned.requests & FOR_MONEY and _gives_up_one_way(turn, said):
        found.planned = sure_of(found.planned, {Label.REFUND})
    if found.planned.requests & FOR_MONEY:
        note_the_direction(memory, found, _read_direction(turn, found, party, question))
    if kept := directions.keeping_the_return(said):
        turn.skipped += [(clause.reading, clause.start, clause.end) for clause in kept]
        chances = found.planned.chances | {Label.RETURN: 0, Label.BOTH_WAYS: 0}
        found.planned = replace(found.planned, chances=chances)
    return found


def note_the_direction(memory: Memory, found: Parts, journey: str) -> None:
    """Note that the refund is for the journey from this airport, or with "" for all of them."""
    found.refund = memory.refunding = Share(passengers=found.refund.passengers, journey=journey)
    if journey and not found.moves_were_named:
        memory.flying, found.moves = NOBODY, []
        if not found.planned.says(Label.RETURN):  # The flight that they keep is not a wish.
            requests = found.planned.requests - FOR_FLIGHTS
            found.planned = replace(found.planned, requests=requests, shows_options=False)


def _clauses(turn: Answering, party: Party) -> list[Clause]:
    """Cut the messages into clauses, and have the turn take no passenger's name for a place."""
    turn.skipped = []
    said = [c for reading, found in turn.messages() for c in clauses.of(reading, found, party)]
    if len(party.passengers) > 1:
        turn.skipped = [(c.reading, one.start, one.end) for c in said for one in c.references]
    if any(c.want is Want.FLIGHTS and any(map(directions.is_a_day, c.mentions)) for c in said):
        told = [(c.reading, m) for c in said if c.want is None for m in c.mentions]
        # "Bo has work on Monday" is then a reason, and not a second day to fly.
        turn.skipped += [(reading, m.start, m.end) for reading, m in told if m.role == Role.AT]
    return said


def _take_answer(
    turn: Answering, planned: Plan, question: Question, said: list[Clause], party: Party
) -> Question | None:
    """Put the request that was asked about back in `turn.readings`, and note their answer.

    Return None instead if they have moved on to something else.
    """
    request = turn.earlier(question.messages + question.since)[: question.messages]
    wants = {clause.want for clause in said if clause.references} - {None, Want.KEEP}
    before = (clauses.of(one, turn.mentions(one, ()), party) for one in request)
    if not request or wants - {question.want, *(c.want for c in chain(*before))}:
        return None
    timed = [c for c in said if c.names_a_flight and any(r.is_a_name for r in c.references)]
    if question.want is Want.FLIGHTS and len(timed) > 1:
        return None  # They have made the whole request again, with names.
    if question.doubt is Doubt.WHO:
        named = whom.named_in_answer(said, party, turn.memory.writer, question.want)
        if question.want is Want.REFUND and named == party.flying and whom.spares_someone(said):
            turn.hand_over(notes.part_in_doubt(question.doubt))
        writer = people.introduced(turn.text, party)
        is_of_another = any(
            one.kind is Kind.RELATIVE for asked in request for one in people.find(asked.text, party)
        )
        if writer and not (named or is_of_another) and _ME.search(turn.text):
            named = frozenset([writer])
        is_answered = bool(named or writer)
        question = question.model_copy(update={"passengers": named})
    else:
        ways = ways_of(turn.booking, frozenset(question.whose) or party.flying)
        picked = set(range(len(ways))) if directions.is_whole_trip(said) else set()
        picked = picked or directions.named_in_answer(said, ways, now(turn).date())
        is_answered = bool(picked)
        question = question.model_copy(update={"ways": frozenset(picked)})
    return resume(turn, planned, question, request, is_answered=is_answered)


def resume(
    turn: Answering, planned: Plan, question: Question, request: list[Reading], *, is_answered: bool
) -> Question | None:
    """Go back to the request that was asked about. With no answer, move on or hand over."""
    again = FOR_MONEY if question.want is Want.REFUND else FOR_FLIGHTS
    if not is_answered:
        other = planned.requests - again - {Label.ACCEPT} - (NO_REQUEST - {Label.KEEP})
        if other and planned.confidence >= SURE_ENOUGH and not planned.says(Label.UNCLEAR):
            return None
        turn.hand_over(notes.part_in_doubt(question.doubt))
    since = question.since + len(turn.readings)
    turn.readings = request
    return question.model_copy(update={"since": since})


def _read_passengers(
    turn: Answering, found: Parts, party: Party, question: Question | None
) -> None:
    """Set whom the refund and the flights are for, in `found` and in the memory."""
    memory, reader = turn.memory, _reader(turn, found, party)
    reader.answer = question.passengers if question else NOBODY
    found.may_part = clauses.may_part(found.clauses)
    memory.may_part = memory.may_part if found.may_part is None else found.may_part
    spoken, planned = {clause.want for clause in found.clauses}, found.planned
    is_faint = Want.REFUND not in spoken and planned.chances[Label.REFUND] < SURE_ENOUGH
    if is_faint and reader.is_labelled and Want.FLIGHTS in spoken and planned.says(Label.FLIGHTS):
        found.planned = replace(planned, requests=planned.requests - {Label.REFUND})
    wants = _wants(turn, found, reader)
    refunds = reader.asks(Want.REFUND) if Want.REFUND in wants else []
    if not refunds and found.planned.requests & FOR_MONEY:
        refunds = _as_before(turn, reader)
    leaving = NOBODY.union(*(ask.passengers for ask in refunds))
    is_whole = leaving == party.flying if refunds else found.planned.requests & FOR_MONEY
    if is_whole and reader.answer != party.flying and whom.spares_someone(found.clauses):
        ask_about(turn, party, question, Question(doubt=Doubt.WHO, want=Want.REFUND))
    moves = reader.asks(Want.FLIGHTS) if Want.FLIGHTS in wants else []
    moves = [ask for ask in moves if ask.is_in_doubt or not ask.passengers <= leaving]
    if found.may_part is not None and all(map(_names_nobody, moves)):
        moves, memory.flying = [], party.flying - memory.refunding.passengers
    for ask in (*refunds, *moves):
        if ask.is_in_doubt:
            ask_about(turn, party, question, Question(doubt=Doubt.WHO, want=ask.want))
    if len(moves) > 2:
        turn.hand_over(notes.PART_OF_THE_PARTY)
    if refunds:
        note_the_refund(memory, found, party, leaving)
    else:
        _note_who_flies_after_all(memory, found, party, moves)
    note_the_moves(memory, found, party, moves)
    found.planned = _replanned(turn, found, wants, refunds=bool(refunds))


def _reader(turn: Answering, found: Parts, party: Party) -> whom.Reader:
    memory, planned = turn.memory, found.planned
    served = memory.refunding.passengers if memory.latest is Want.REFUND else memory.flying
    journey = turn.booking["journey_to_rebook"] or {}
    if not served and journey.get("trouble"):  # "The rest" are then those who are still stranded.
        served = party.flying.difference(journey.get("passengers", party.flying))
    references = [one for clause in found.clauses for one in clause.references]
    kinds = {one.kind for one in references if not one.is_weak}
    is_plausible = kinds and Kind.ALL not in kinds and planned.requests & FOR_MONEY
    is_labelled = planned.chances[Label.SOME_OF_US] >= (MAY_BE_A_PART if is_plausible else 0.5)
    if planned.says(Label.ONE_WAY) and not kinds:
        is_labelled = False  # The two labels go together, but nobody is mentioned.
    if {one.kind for one in references} <= {Kind.WE, Kind.ALL}:
        is_labelled &= planned.chances[Label.SOME_OF_US] >= SURE_ENOUGH
    if {one.kind for one in references} == {Kind.WRITER} and len(party.adults) > 1:
        is_labelled |= planned.says(Label.ONE_WAY) or bool(_FOR_MYSELF.search(turn.text))
    is_labelled |= any(
        c.want is Want.KEEP and one.kind is Kind.REST for c in found.clauses for one in c.references
    )
    if memory.flying and memory.latest is Want.FLIGHTS:  # "Me" or "us" may be someone else now.
        says_us = len(memory.flying) == 1 and any(one.kind is Kind.WE for one in references)
        is_labelled |= says_us or bool(_TURNS_TO_ME.search(turn.text))
    return whom.Reader(found.clauses, party, is_labelled, memory.writer, served)


def note_the_refund(memory: Memory, found: Parts, party: Party, leaving: Positions) -> None:
    if whom.says_as_well(found.clauses):
        leaving |= memory.refunding.passengers
    found.refund = Share(passengers=NOBODY if leaving == party.flying else leaving)
    requests = found.planned.requests
    if Label.REFUND_QUESTION not in requests or Label.REFUND in requests:
        memory.flying = party.flying - leaving
    memory.latest = Want.REFUND


def _note_who_flies_after_all(memory: Memory, found: Parts, party: Party, moves: list[Ask]) -> None:
    """Find flights again for someone who was to be refunded, and is now said to be flying."""
    staying = NOBODY.union(
        *(ask.passengers for ask in moves),
        *(
            one.among
            for clause in found.clauses
            for one in clause.references
            if clause.want is Want.KEEP and one.kind is Kind.CERTAIN and not one.is_excluded
        ),
    )
    if staying & memory.refunding.passengers:
        memory.flying = party.flying - (memory.refunding.passengers - staying)


def note_the_moves(memory: Memory, found: Parts, party: Party, moves: list[Ask]) -> None:
    if len(moves) == 1:
        whose, left = moves[0].passengers, party.flying - found.refund.passengers
        if whom.says_as_well(found.clauses) and memory.latest is Want.FLIGHTS:
            whose |= memory.flying
        if found.refund.passengers and party.adults & left <= whose:
            whose = left  # The children go with the adults who are left.
        moves = [replace(moves[0], passengers=whose)]
    if moves:
        memory.flying, memory.latest = moves[-1].passengers, Want.FLIGHTS
    if memory.flying == party.flying:
        memory.flying = NOBODY
    moves = [ask for ask in moves if ask.passengers != party.flying]
    found.moves_were_named = bool(moves)
    found.moves = moves or ([Ask(Want.FLIGHTS, memory.flying)] if memory.flying else [])


def _wants(turn: Answering, found: Parts, reader: whom.Reader) -> set[Want]:
    """Return what they ask for, by the classifier's labels or by words that leave no doubt."""
    planned, said, wants = found.planned, found.clauses, set()
    spoken = {clause.want for clause in said}
    is_open = not planned.requests - NO_REQUEST or planned.confidence < SURE_ENOUGH
    drops_out = any(
        clause.drops_out
        and any(one.kind is not Kind.ALL and not one.is_weak for one in clause.references)
        for clause in said
    )
    is_refused = planned.says(Label.NO_REFUND) and not reader.is_labelled
    is_contrasted = any(
        c.want is Want.KEEP and any(not r.is_weak for r in c.references) for c in said
    )
    drops_out |= is_open and whom.removes_someone(said)
    drops_out |= is_contrasted and any(clause.drops_out for clause in said)
    is_spoken = not planned.requests & _FOR_NEWS and any(
        reader.is_labelled or any(one.is_excluded for one in clause.references)
        for clause in said
        if clause.want is Want.REFUND
    )
    if planned.requests & FOR_MONEY or ((drops_out or is_spoken) and not is_refused):
        wants.add(Want.REFUND)
    if Want.FLIGHTS in spoken and reader.is_labelled and (wants or is_open):
        wants.add(Want.FLIGHTS)
    if planned.requests & FOR_FLIGHTS and not is_open and (Want.FLIGHTS in spoken or not wants):
        wants.add(Want.FLIGHTS)
    named = [one for clause in said for one in clause.references if not one.is_weak]
    if is_open and not wants and turn.memory.latest and named and spoken <= {None}:
        if any(one.kind is Kind.REST for one in named):  # "Now the rest of us."
            wants.add(Want.FLIGHTS)
        elif whom.says_as_well(said) or any(one.is_only or one.kind is Kind.ALL for one in named):
            wants.add(turn.memory.latest)
        reader.is_labelled |= bool(wants)
    if reader.is_labelled and is_open and not wants and found.may_part is None:
        turn.hand_over(notes.PART_OF_THE_PARTY)
    return wants


def _as_before(turn: Answering, reader: whom.Reader) -> list[Ask]:
    """Read a refund that names nobody, after one for only some, as still being for only some."""
    memory = turn.memory
    if directions.is_whole_trip(reader.clauses) or not (
        memory.refunding.passengers or memory.flying
    ):
        return []
    reader.is_labelled = True
    asks = reader.asks(Want.REFUND)
    is_about_someone = any(_names_someone(clause) for ask in asks for clause in ask.clauses)
    if memory.refunding.passengers and not is_about_someone:
        return [Ask(Want.REFUND, memory.refunding.passengers)]
    return asks


def _names_someone(clause: Clause) -> bool:
    """Whether it is more than "I want the refund": "refund me", "mine", or "we" for the party."""
    return any(
        not one.is_weak or one.kind is Kind.WE or clause.before(one).strip().endswith("refund")
        for one in clause.references
    )


def _names_nobody(ask: Ask) -> bool:
    """Whether it leaves the choice of who goes to the desk, as "two of us can go first" does."""
    found = [one for clause in ask.clauses for one in clause.references]
    return ask.is_in_doubt and all(
        one.kind in (Kind.SOME, Kind.WE, Kind.REST) and not one.is_a_name for one in found
    )


def _replanned(turn: Answering, found: Parts, wants: set[Want], *, refunds: bool) -> Plan:
    """Return the plan with the requests that were read from the words."""
    planned, journey = found.planned, turn.booking["journey_to_rebook"]
    is_open = not planned.requests - NO_REQUEST or planned.confidence < SURE_ENOUGH
    parts_for_flights = found.may_part is not None and is_open and journey and journey["trouble"]
    if not (
        refunds
        or found.moves_were_named
        or parts_for_flights
        or (is_open and Want.FLIGHTS in wants)
    ):
        return planned
    requests = set() if is_open else set(planned.requests)
    if refunds and not requests & FOR_MONEY:
        requests.add(Label.REFUND)
    if Want.FLIGHTS not in wants and found.refund.passengers:
        requests -= FOR_FLIGHTS
    elif (parts_for_flights or Want.FLIGHTS in wants) and not requests & FOR_FLIGHTS:
        requests.add(Label.FLIGHTS)
    return sure_of(planned, requests)


def sure_of(planned: Plan, requests: set[Label]) -> Plan:
    return Plan(
        frozenset(requests),
        planned.shows_options and not requests & {Label.REFUND, *FOR_FLIGHTS},
        max(planned.confidence, _SURE_OF_THE_WORDS),
        planned.chances | {Label.SOME_OF_US: 0, Label.FOREIGN: 0},
    )


def _gives_up_one_way(turn: Answering, said: list[Clause]) -> bool:
    """Whether they drop one direction and keep the other, without the word "refund"."""
    ways = turn.booking["journeys"]
    if not (ways and directions.is_one_named(said)) or any(c.want is Want.FLIGHTS for c in said):
        return False
    given_up, kept = directions.refunded(said, ways, now(turn).date())
    return bool(given_up and kept and given_up.isdisjoint(kept))


def _read_direction(turn: Answering, found: Parts, party: Party, question: Question | None) -> str:
    """Return the origin of the one journey to refund, or "" for all of them."""
    said, whose = found.clauses, found.refund.passengers or party.flying
    ways = ways_of(turn.booking, whose)
    if found.refund.passengers:  # What the others keep or take says nothing of this refund.
        said = [c for c in said if not _is_about_others(c, found, turn.memory.writer)]
    is_named = directions.is_one_named(said)
    is_labelled, earlier = found.planned.says(Label.ONE_WAY), turn.memory.refunding.journey
    is_for_one = is_labelled or is_named
    given_up, kept = directions.refunded(said, ways, now(turn).date()) if ways else (set(), set())
    is_for_one |= bool(given_up or kept) and found.planned.chances[Label.ONE_WAY] >= MAY_BE_A_PART
    is_for_one |= directions.is_one_kept(said, ways, now(turn).date())
    keeps_one = directions.speaks_of_keeping(said)
    if len(ways) < 2:
        if is_for_one and kept and turn.booking["refund_requests"]:
            turn.hand_over(notes.part_in_doubt(Doubt.WHICH_WAY))  # Only the one they keep is left.
        return ""
    if question and question.ways:
        given_up, kept = set(question.ways), set()
    elif directions.is_whole_trip(said) and not (kept or keeps_one or (is_named and is_labelled)):
        return ""
    elif not (is_for_one or keeps_one):
        if len(given_up) != 1 or not directions.is_one_singled_out(said, ways, now(turn).date()):
            return earlier if found.refund.passengers == turn.memory.refunding.passengers else ""
        given_up = set()  # "Refund Friday's flight" may mean the trip that starts with it.
    elif _AS_WELL.search(turn.text) and given_up and not kept:
        given_up |= {
            at
            for at, way in enumerate(ways)
            if (way["from"] == earlier if earlier else way["trouble"])
        }
    is_sure_of_one = found.planned.chances[Label.ONE_WAY] >= SURE_ENOUGH
    is_disputed = not (question and question.ways) and (
        keeps_one or (is_sure_of_one and not _BOTH.search(turn.text))
    )
    if len(given_up) == len(ways) and not (kept or is_disputed):
        return ""
    chosen = given_up - kept or (set(range(len(ways))) - kept if kept and not given_up else set())
    if len(chosen) != 1:
        doubt = Question(doubt=Doubt.WHICH_WAY, want=Want.REFUND, whose=whose)
        ask_about(turn, party, question, doubt)
    return origin_of(turn, ways[chosen.pop()], whose)


def origin_of(turn: Answering, way: Facts, whose: Positions) -> str:
    """Return where a journey starts, or hand over if some of these passengers are not on it."""
    if not whose <= set(way.get("passengers", whose)):
        turn.hand_over(notes.PART_OF_THE_PARTY)
    return str(way["from"])


def _is_about_others(clause: Clause, found: Parts, writer: int | None) -> bool:
    """Whether a clause is about passengers who are not being refunded."""
    whose, asked = found.refund.passengers, [c for c in found.clauses if c.want is Want.REFUND]
    by_name = any(one.is_a_name for c in asked for one in c.references) and writer not in whose
    named = [one for one in clause.references if one.kind is not Kind.PRONOUN]
    return any(clause in ask.clauses for ask in found.moves) or (
        bool(named)
        and clause not in asked
        and all(
            one.kind is Kind.REST or not one.among & whose or (one.kind is Kind.WRITER and by_name)
            for one in named
        )
    )


def ways_of(booking: Facts, passengers: Positions) -> list[Facts]:
    """Return the journeys of the first of these passengers, with their first and last flights."""
    first = min(passengers)
    journeys = booking["journeys"] or filter(None, [booking["journey_to_rebook"]])
    return [
        way | {"flights": [f["flight"] for f in booking["flights"] if _share_an_end(f, way)]}
        for way in journeys
        if first in way.get("passengers", [first])
    ]


def _share_an_end(flight: Facts, way: Facts) -> bool:
    return any(flight[end] == way[end] for end in ("from", "to"))


def ask_about(turn: Answering, party: Party, asked: Question | None, question: Question) -> None:
    """Ask about a doubt and raise `Asked`, or hand over if a question cannot settle it."""
    is_alike = len({one["first_name"].casefold() for one in party.passengers}) < len(
        party.passengers
    )
    if (asked and asked.doubt is question.doubt) or (question.doubt is Doubt.WHO and is_alike):
        turn.hand_over(notes.part_in_doubt(question.doubt))
    if question.doubt is Doubt.WHO and not turn.booking["may_divide"]:
        turn.hand_over(notes.NOT_DIVIDED_HERE)
    if question.doubt is Doubt.WHO:
        turn.say(replies.who(turn.booking, party.flying, is_refund=question.want is Want.REFUND))
    else:
        turn.say(replies.which_way(ways_of(turn.booking, question.whose)))
    carried = {"since": asked.since, "passengers": asked.passengers} if asked else {}
    turn.memory.question = question.model_copy(update={"messages": len(turn.readings), **carried})
    raise Asked


def now(turn: Answering) -> datetime:
    return datetime.fromisoformat(turn.booking["now"])
