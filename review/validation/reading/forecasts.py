"""Outcomes that are nobody's here to foretell: what Finance decides, and how a trip will go."""

from review.validation.reading import topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.text import Span, any_of

_OUTCOME = any_of(
    r"""(?:will|should|(?:going|sure|certain|bound|likely|expect \w+(?: \w+)?) to)(?: \w+ly)?
    (?: be| get)? (?:approved?|authori[sz]ed?|sign(?:ed)?(?: \w+)? off|say yes|grant(?:ed)?)
    (?!(?: \w+)? or )""",
    r"you will(?: \w+ly| still)? (?:make|catch) (?:it|(?:your|the) connect\w+)",
    r"(?:just|only|merely) a formality",
)
_ASSURANCE = any_of(
    r"(?:i|we)(?: can)? (?:guarantee|promise)",
    r"(?:am|are) (?!not )(?:\w+ )?(?:confident|certain|sure)",
    "definitely|certainly|for sure|without a doubt",
)
_OF_OTHERS = any_of("(?<!\\bi )(?<!\\bwe )will(?! be an? )")
_AT_STAKE = any_of(r"delay\w*|cancel\w*|on time")


def forecasts_in(clause: Clause) -> list[Span]:
    if clause.is_condition or clause.is_question or clause.attributes:
        return []
    found = clause.find(_OUTCOME)
    if not found and clause.has(_OF_OTHERS) and not clause.is_conditional:
        is_at_stake = any(map(clause.has, (topics.TRAVEL, topics.MONEY, _AT_STAKE)))
        found = clause.find(_ASSURANCE) if is_at_stake else []
    return [each.span() for each in found if not denies(clause.before(each.start()))]
