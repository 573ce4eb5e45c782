"""Which of the times in a message the passenger is asking for, and in what sense."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from agent.language.marks import MARK, MARKS, NOT, Time, mark_times
from agent.language.times import Calendar


class Bound(Enum):
    """How a time limits the journey. Each value is the words that come before the time."""

    FROM = r"from|until|starting"
    AFTER = r"after|past|later than"
    BEFORE = r"before|earlier than|sooner than"
    BY = r"by"


@dataclass(frozen=True)
class Mention:
    time: Time
    bound: Bound | None
    about_arrival: bool
    # True after "or": the time is a second choice, not a further limit on the first.
    alternative: bool


# How many characters before a time can bear on it.
_LONGEST_LEAD = 120

_REQUEST = (
    r"(?:(?:can|could|would|will) (?:you|u)|(?:can|could|may) (?:i|we)|please|pls|plz|need|want"
    r"|(?:would|i'd|we'd) (?:like|love|prefer|rather)|prefer|hoping|(?:have|has|got) to|must"
    r"|(?:get|put|fly|book|find) (?:me|us|him|her|them)|rebook|reschedule|move|change|switch"
    r"|is there|are there|anything|any (?:flights?|seats?|chance)|(?:what|how) about|make it)\b"
)
_DISRUPTED = r"(?:was|were|is|got|been) (?:just )?(?:cancel|delayed)"
_CLAUSE_BREAK = re.compile(
    rf"[.,;!?()]| - |\b(?:but|and|so|because|if|as)\b"
    rf"|\b(?={_REQUEST}|instead of|rather than|except|other than|not (?:on |the )?@)"
    rf"|\b(?=(?:my|our) [^,.]{{0,30}}{_DISRUPTED})"
)
# "I don't want to fly Sunday" must stay in one piece, or its second half would be a request.
_REFUSED_REQUEST = re.compile(rf"\b{NOT} (?:really )?(?:{_REQUEST} ?(?:to )?)+")
_RULED_OUT = re.compile(
    rf"\b(?:{NOT}(?! (?:mind|care|stop|layover|connection|problem|refund|matter))|never"
    r"|instead of|rather than|except|other than|avoid|busy|impossible|unacceptable|useless"
    r"|too (?:late|early|long|far))\b"
)
# Narrower, because "I can't get through today" and "no flights today" rule out nothing.
_REFUSES_A_TIME = re.compile(
    rf"\b(?:(?:{NOT}|never)(?: (?:able|to|really|possibly))* (?:do|make|fly|travel|go|leave|manage)"
    r"(?: it| out)?|not|never|except(?: for)?|other than|avoid|busy|instead of|rather than)"
    r"(?: on| all| the| in the)? @"
    rf"|{MARK} (?:{NOT} (?:work|suit|good|possible)"
    r"|(?:is|are) (?:out|no good|not (?:good|possible|ok)|impossible|too (?:early|soon|late)))\b"
)
_ANYTHING_BUT = re.compile(r"\b(any ?(?:day|time|thing)) but\b")
# Words that tell what happened, or what is booked, rather than what is wanted.
_REPORT = re.compile(
    r"\b(?:cancel\w*|cxld?|delayed|miss(?:ed|ing)|diverted|bumped|scrapped|was|were|been|had"
    r"|supposed|scheduled|original\w*|(?:re)?booked|rescheduled|moved|changed|gave|offered|told"
    r"|said|says|called|got|since|stuck|stranded|waiting|hold|ago|spent|thanks? (?:you )?for"
    r"|(?:i'?m|i am|we'?re|we are) on|(?:you|they) put|(?:my|our) flight (?:is|leaves|departs)"
    r"|flight [a-z]{0,2} ?\d+)\b"
)
# The flight to be left behind, named inside a request: "move my @0 flight", "from @0 to @1".
_MY_FLIGHT = re.compile(
    rf"\b(?:my|our|his|her|their) (?:cancell?ed |delayed )?(?:{MARKS}(?:'s)?(?: flight)?"
    rf"|flight)(?: (?:on |at )?{MARKS}(?=.* (?:to|for|is) ))?"
    rf"|(?:from |the )?{MARKS}(?:'s)?(?: flight)?(?= to (?:the |an? )?@)|{MARK}'s cancel\w*"
)
_ENGAGEMENT = r"(?:meeting|wedding|funeral|interview|appointment|surgery|exam|conference|cruise)"
_LEAVING = r"leav(?:e|es|ing)|depart\w*|(?:get )?out|fly(?:ing)?|go(?:ing)?|take off|airport"
_ARRIVING = (
    r"arriv\w+|land(?:s|ing)?|(?:be|being) (?:there|home|back|in|at(?! the airport))"
    r"|get(?:ting)? (?:me |us |him |her |them )?(?:there|home|back|(?:in)?to(?! (?:the airport|@)))"
    r"|gets? (?:me |us )?in|(?:there|home|back|to [a-z ]{2,20}?) (?=(?:before|earlier than) @)"
)
_DIRECTION = re.compile(rf"\b(?:(?:to )?(?:{_LEAVING})|(?P<arriving>{_ARRIVING}))\b")


def find_mentions(text: str, calendar: Calendar) -> list[Mention]:
    """The times that the passenger asks for, in the order given."""
    clauses, times = _clauses(text, calendar)
    return [each for clause in filter(_is_wish, clauses) for each in _read_clause(clause, times)]


def find_refusals(text: str, calendar: Calendar) -> list[Mention]:
    """The times at which the passenger says that they will not travel."""
    clauses, times = _clauses(text, calendar)
    refusing = filter(_REFUSES_A_TIME.search, clauses)
    return [each for clause in refusing for each in _read_clause(clause, times)]


def _clauses(text: str, calendar: Calendar) -> tuple[list[str], list[Time]]:
    marked, times = mark_times(text, calendar)
    marked = _ANYTHING_BUT.sub(r"\1 except", _REFUSED_REQUEST.sub("never ", marked))
    return _CLAUSE_BREAK.split(marked), times


def _is_wish(clause: str) -> bool:
    if any(re.search(each, clause) for each in (_RULED_OUT, _REFUSES_A_TIME, _DISRUPTED)):
        return False
    return bool(re.match(_REQUEST, clause)) or not _REPORT.search(clause)


def _read_clause(clause: str, times: list[Time]) -> Iterator[Mention]:
    clause = re.sub(rf"({MARKS}) ({_ENGAGEMENT})", r"\2 at \1", clause)
    clause = _MY_FLIGHT.sub("it", clause)
    for mark in re.finditer(r"@(\d+)", clause):
        lead = clause[: mark.start() + 1][-_LONGEST_LEAD:]
        yield Mention(
            time=times[int(mark[1])],
            bound=_bound(lead),
            about_arrival=_is_about_arrival(lead),
            alternative=bool(re.search(r"(?:\bor (?:[a-z]+ ){0,3}|/ ?)@$", lead)),
        )


def _bound(lead: str) -> Bound | None:
    for bound in Bound:
        if re.search(rf"\b(?:{bound.value}) (?:the |about |around )?@$", lead):
            return bound
    return None


def _is_about_arrival(lead: str) -> bool:
    """The nearest verb decides. With none, "by 6" and "my meeting is at 6" are deadlines."""
    if verbs := list(_DIRECTION.finditer(lead)):
        return bool(verbs[-1]["arriving"])
    if re.search(r"\b(?:until|after|from) @", lead):
        return False
    return bool(re.search(rf"\bby (?:the )?@|\b{_ENGAGEMENT}\b", lead))
