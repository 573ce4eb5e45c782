"""Claims about policy: what the rules are, as opposed to what this booking's records say."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review.validation.reading import topics
from review.validation.reading.clauses import Clause
from review.validation.reading.text import Span, Text, any_of

_AUTHORITY = any_of("""polic(?:y|ies)|rules?(?! out)|regulations?|laws?|legal(?:ly)?|statut\\w+|dot
    |department of transportation|(?:eu|uk|ec) ?261|appr|convention|terms|conditions of
    |contract of carriage|guidelines|allowances?|waiver|articles?|required to|obliged|obligated
    |mandat\\w+|standard practice""")
_TRADE = any_of("""refund\\w*|rebook\\w*|chang\\w+|cancel\\w*|vouchers?|credits?|compensat\\w+
    |tickets?|fares?|fees?|charges?|delay\\w*|claims?|seats?|flights?|money|cash|reimburs\\w+
    |connections?|airlines?|bookings?|receipts?|penalt\\w+|weather|costs?|bank|funds|payments?
    |difference""")
_CLASS = """(?:refunds|tickets|passengers|customers|travell?ers|members|guests|changes|vouchers
    |fares|credits|cancellations|delays|airlines|carriers|claims|fees|bookings|rebookings
    |connections|payments|compensation|rebooking|weather|anyone|everyone|basic economy)"""
_IN_GENERAL = any_of(f"""
    ^(?:(?!your |the |these |those |our |i |we |you |no |for |about |sorry )[\\w-]+ ){{0,2}}{_CLASS}
    (?= (?!of [$€£\\d]))|^(?:all|any|every|most|each) (?!of |set|you|the |other|questions)|usually
    |normally|typically|generally|always|automatically|as a rule|in general|as standard|any ?time
    |as many times|as often|unlimited|regardless|no matter|for any reason|per (?:person|passenger
    |day|night|bag)|non-?(?:refundable|transferable|changeable)|(?<!is )(?:refundable|transferable)
    |(?:is|are) (?:\\w+ )?(?:refundable|transferable|valid|waived|permitted|allowed|forfeited
    |covered)|expires?|forfeit\\w*|guarantees?|\\d+ ?(?:%|percent)|(?:we|airlines?
    |carriers?) (?:\\w+ly |do not |does not |never |will not |can not |only |also )?(?:offers?|pays?
    |covers?|refunds?|charges?|waives?|allows?|provides?|gives?|reimburses?|compensates?|permits?
    |honou?rs?|rebooks?|requires?|issues?|must|has to|have to)|(?:we
    |airline) will (?:\\w+ly )?(?:cover|reimburse|waive|compensate|match|pay for)|you (?:can|may
    |must|have to|will)(?: not| only| also| still)? (?:cancel|transfer|claim|lose|be charged|pay
    |give your|switch to (?:any|another airline)|fly (?:with )?(?:any|another))|(?<!no )
    (?<!no change )(?:fees?|charges?|penalty|difference) (?:\\w+ ){{0,2}}(?:appl\\w+|is|are|payable)
    |(?:is|be|pay|incurs?) an? (?:\\S+ ){{0,2}}(?:fee|charge|penalty|surcharge)""")
_PERIOD = any_of("""(?:\\d+|an?|few|several|couple of)[ -](?:(?:business|working|calendar) )?
    (?:hours?|hrs?|days?|weeks?|months?|years?|minutes?|mins?)""")
_DEADLINE = any_of("""within|up to|takes?|at least|more than|over|you have|you get|valid|good for
    |lasts?|allow|before|prior|in advance|expect|(?:see|arrive|appear|show|land|reach|receive|back
    |paid)\\w*(?: \\w+){0,6} in""")
_RIGHT = any_of("""entitle\\w+|eligible|ineligible|qualif\\w+|owed?|(?:the|a|your|no
    |every) rights? to|your rights?|(?:is|are) due|you (?:can|may|could|will|would)(?: not| also
    | still| instead)?(?: (?:have|get|receive|take|claim|request|ask for|choose))""")
_FREE = any_of("""(?<!feel )(?<!are )(?<!seats )(?<!seat )free(?! seats?| to | again)
    |no (?:\\w+ ){0,2}(?:charge|cost|fees?|difference)|complimentary|not (?:be )?(?:charged?|cost)
    |costs? (?:you )?nothing|nothing (?:\\w+ )?to pay|not (?:have to |need to )?pay|waived?
    |without (?:\\w+ ){0,2}(?:charge|fee|cost)|on us|are free(?! to)""")
_STATES = any_of("""is|are|can|may|must|need|needs|has|have|gets?|costs?|includ\\w+|cover\\w*
    |allow\\w*|appl\\w+|will|receives?|fly|flies|travels?|go|goes|counts?|earns?|closes?|opens?
    |comes?|pay|keep|provides?|offers?|requires?|accepts?|says?|states?|gives?|expires?|rides?|sits?
    |stays?|transfers?|permits?|means?|lets?|do|does|should|free|entitles?|guarantees?|reimburses?
    |takes?""")
_ABOUT_THE_WRITER = re.compile(
    r"(?:\w+, )?(?:i\b(?! (?:can (?:confirm|tell you|assure)|am afraid|believe|think|know|can waive))"
    r"|let (?:me|us)|thank|sorry|apolog|we (?:are|am) (?:\w+ )?sorry|we apolog|we (?:understand|know|hope))"
)
_ADVICE = re.compile(
    r"(?:please|ask|keep|tell|show|check|let|hold on|hang on|save|go|head|speak|talk|see|visit|contact"
    r"|call|write|send|press|tap|click|try|do not|feel|have a|enjoy|take care|safe|good|for \w[^,]*, (?:please|ask))\b"
)
_OPEN = any_of("""depends?|depending|may (?:vary|differ)|not (?:sure|certain|know|see|find
    |have (?:any|that|the|an?) )|(?:can|could|will|to|would|should|best placed to)
    (?: be able to)? (?:\\w+ )?(?:help|look|advise|check|answer|tell you|explain|go through|review
    |discuss|talk|assist|confirm|ask|decide|handle)|stressful|frustrating|hard|difficult|tough
    |exhausting|worrying|upsetting|tiring|not easy|sounds?|(?:need|needs|for|to) (?:a
    |1 of our) (?:person|colleague|member|human)|(?:is|are) (?:something|a question|1 for|outside
    |beyond)|assistant (?:can not|does not)|no (?:information|article|record|details)""")
_THE_PAGE = any_of("""accept\\w*|press|button|this (?:page|chat|conversation)|countdown|timer|renew
    |withdraw|(?:the|this|that|each|an|your|these|those|both) (?:offers?|cards?|options?|holds?)
    |held|finance|here|below|above""")
_THE_PASSENGERS = re.compile(
    r"\byou (?:are|have|were|had) (?:travell?ing|flying|been|got|an? \w+ with)"
)

_QUOTED = r'"(?P<name>[^"\n]{2,250}?)[,.]?"'
_CALLED = r"(?:article|guide|faq|help page)s?"
_NAMINGS = [
    (re.compile(rf"\b(?:{_CALLED}|policy|according to|source)[,:]? (?:(?:on|about|called|titled|named) )?{_QUOTED}"), True),
    (re.compile(rf"{_QUOTED} (?:help )?(?:{_CALLED}|policy)\b"), True),
    (re.compile(_QUOTED), False),
    (re.compile(rf"\b(?:our|the) (?P<name>(?:[\w-]+ ){{0,6}}?[\w-]+) (?:{_CALLED}|policy)\b"), False),
    (re.compile(rf"(?:\b{_CALLED}(?: (?:on|about|called|titled))?|\bsource:|\bsee|\[) ?(?P<name>[\w -]{{3,80}})"), False),
]  # fmt: skip


@dataclass(frozen=True)
class Rule:
    """A claim that needs an article, unless the records bear out everything in `granted_by`."""

    clause: Clause
    granted_by: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Naming:
    span: Span
    name: str
    """It may run on past the title."""
    is_certain: bool
    """It is given as an article's title, even if there is no such article."""


def rule_in(clause: Clause) -> Rule | None:
    words, body = clause.words, clause.body
    if clause.is_question or clause.is_condition or _ABOUT_THE_WRITER.match(body):
        return None
    extras, is_trade = topics.extras_in(words), bool(_TRADE.search(words))
    has_deadline = bool(_PERIOD.search(words) and _DEADLINE.search(words))
    is_free = bool(_FREE.search(words))
    if not (has_deadline or is_free) and (_ADVICE.match(body) or _OPEN.search(words)):
        return None
    if clause.attributes or clause.wonders or _THE_PASSENGERS.search(words):
        return None
    is_about_the_page = bool(_THE_PAGE.search(words)) and not extras
    if _AUTHORITY.search(words) and (is_trade or extras or has_deadline):
        is_only_a_pointer = re.search(r"\b(?:explains|details|more|below|above|linked)\b", words)
        return None if is_only_a_pointer and not has_deadline else Rule(clause)
    if extras and (_STATES.search(words) or is_free or has_deadline or re.search(r"\d", words)):
        is_care = extras <= {"meal", "hotel"} and not (has_deadline or _IN_GENERAL.search(body))
        return Rule(clause, frozenset(extras) if is_care and not clause.is_denial else frozenset())
    if has_deadline and _is_a_term(clause):
        return Rule(clause)
    if _IN_GENERAL.search(body) and is_trade and not is_about_the_page:
        return Rule(
            clause, _rights(clause, is_free) if _is_only_free(body, is_free) else frozenset()
        )
    rights = _rights(clause, is_free)
    return Rule(clause, rights) if rights else None


def namings_in(text: Text) -> Iterator[Naming]:
    for pattern, is_certain in _NAMINGS:
        for found in pattern.finditer(text.low):
            yield Naming(found.span("name"), found["name"], is_certain)


def _is_a_term(clause: Clause) -> bool:
    """A length of time that is not about a flight, a hold or the wait for an answer."""
    if re.search(r"\b(?:accept|held|holds?|offer|countdown|reply|answer|with you)\b", clause.words):
        return False
    is_about_a_flight = re.match(r"(?:the |your |this |that )?(?:\w+ )?(?:flight|layover|connection|trip|\w\w ?\d)", clause.body)  # fmt: skip
    is_about_a_right = re.search(r"refund|claim|cancel\b|change|compensat|voucher", clause.words)
    return bool(is_about_a_right) or not is_about_a_flight


def _is_only_free(body: str, is_free: bool) -> bool:
    """“Rebooking is free” is as true of this booking as “there is no charge”."""
    return is_free and body.startswith("rebooking ") and len(_IN_GENERAL.findall(body)) == 1


def _rights(clause: Clause, is_free: bool) -> frozenset[str]:
    rights = {"free"} if is_free else set()
    if _RIGHT.search(clause.words):
        kinds = set(topics.kinds_of_money(clause.words)) - {"fee"}
        rights |= {f"no {kind}" if clause.is_denial and not is_free else kind for kind in kinds}
    return frozenset(rights)
