"""What a day or time is doing in its clause."""

import re

from review.checks.parsing import lexicon
from review.checks.parsing.clauses import Clause, denies
from review.checks.parsing.text import any_of
from review.checks.parsing.times import When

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


def side_of(clause: Clause, when: When) -> str | None:
    """Whether it is when a flight "departs" or "arrives", if the words say."""
    before = clause.before(when.span[0], 60)
    noun = re.match(r" (?:departure|arrival)\b(?! time)|", clause.after(when.span[1]))
    sides = [each.lastgroup for each in _SIDE.finditer(before + (noun[0] if noun else ""))]
    is_a_range = _END_OF_A_RANGE.search(before) and not _RETIMED.search(before)
    return sides[-1] if sides and not is_a_range else None


def bound_of(clause: Clause, when: When) -> str | None:
    """Whether it is the "latest" or "earliest" that something happens, and not the very time."""
    found = _BOUND.search(clause.before(when.span[0], 40))
    return found.lastgroup if found else None


def is_as_it_stands(clause: Clause, when: When) -> bool:
    """“Leaves at” cannot mean the time at which a delayed flight was to leave."""
    before = clause.before(when.span[0], 40)
    return bool(
        _AS_IT_STANDS.search(before) or (before.endswith(" to ") and _RETIMED.search(before))
    )


def is_a_deadline(clause: Clause, when: When) -> bool:
    """It is the time of an offer, a payment or a call, and not of a flight."""
    before = clause.before(when.span[0])
    is_of_money = lexicon.MONEY.search(before) and not re.search(
        r"cost|fl(?:y|ight)|giv\w+ up|\b\w\w ?\d{2,4}\b", before
    )
    return bool(
        (is_of_money and not _SIDE.search(before.replace("arriv", "")))
        or _A_DEADLINE.search(before)
        or clause.has(r"you accepted (?:it )?at|that you accepted\W*$")
    )


def is_idle(clause: Clause, when: When, *, is_of_a_flight: bool) -> bool:
    """It states no fact: it is asked, denied, wished for, an example or a pleasantry."""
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
