"""Claims about policy: what the rules are, as opposed to what this booking's records say."""

import re
from dataclasses import dataclass

from review.validation.reading import topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.text import any_of, joined

_AUTHORITY = any_of(
    r"polic(?:y|ies)|rules?(?! out)|terms|conditions of|contract of carriage|guidelines|articles?",
    r"regulations?|laws?|legal(?:ly)?|statut\w+|required to|obliged|obligated|mandat\w+",
    r"dot|department of transportation|(?:eu|uk|ec) ?261|appr|convention",
    r"allowances?|standard practice|within your rights",
)
_TRADE = any_of(
    r"refund\w*|vouchers?|credits?|compensat\w+|reimburs\w+|money|cash|bank|funds|payments?",
    r"fares?|fees?|charges?|penalt\w+|costs?|difference|claims?|receipts?",
    r"rebook\w*|chang\w+|switch\w*|cancel\w*|delay\w*|weather|storms?",
    r"tickets?|seats?|flights?|connections?|airlines?|bookings?|trip|itinerary",
)
_CLASS = joined("""(?:refunds|tickets|passengers|customers|travell?ers|members|guests|changes|fares
    |vouchers|credits|cancellations|delays|airlines|carriers|claims|fees|bookings|rebookings
    |connections|payments|compensation|rebooking|weather|anyone|everyone|basic economy)""")
_PARTICULAR = "(?:your|the|these|those|our|i|we|you|no|for|about|sorry)"
_IN_GENERAL = any_of(
    # A whole class as the subject
    rf"^(?:(?!{_PARTICULAR} )[\w-]+ ){{0,2}}{_CLASS}(?= (?!of [$€£\d]))",
    "no (?:compensation|refunds|vouchers?) (?:for|on|when|in|is (?:due|paid))",
    "^(?:all|any|every|most|each) (?!of |set|you|the |other|questions)",
    # What always holds
    "usually|normally|typically|generally|always|automatically|as a rule|in general",
    "(?:as|is) standard",
    "any ?time|as many times|as often|unlimited|regardless|no matter|for any reason",
    r"per (?:day|night|bag)|\d+ ?(?:%|percent)",
    # The terms of a ticket
    r"(?:non-?)?(?:refundable|transferable|changeable)|expires?|forfeit\w*|guarantees?",
    r"(?:is|are|be) (?:\w+ )?(?:valid|void|waived|permitted|allowed|covered|reimbursable)",
    r"(?<!no )(?<!no change )(?:fees?|charges?|penalty|difference) (?:\w+ ){0,2}(?:appl\w+|is|are)",
    r"(?:is|be|pay|incurs?) an? (?:\S+ ){0,2}(?:fee|charge|penalty|surcharge)",
    "(?:can|may|must)(?: not| only)? be (?:used|spent|redeemed|transferred|combined|exchanged)",
    "(?:only available|available only|limited|restricted) (?:to|for)(?! you)",
    # What the airline does
    r"""(?:we|airlines?|carriers?) (?:\w+ly |do not |does not |never |will not |can not |also )?
    (?:(?:offer|pay|cover|refund|charge|waive|allow|provide|give|reimburse|compensate|permit|honou?r
    |rebook|require|issue)s?|must|has to|have to)""",
    r"(?:we|airline) will (?:\w+ly )?(?:cover|reimburse|waive|compensate|match|pay for)",
    r"we can (?:\w+ ){1,4}(?:partner|another|other|any) (?:airline|carrier)s?",
    # What a passenger may or must do
    r"""you (?:can|may|must|have to|will|would)(?: not| only| also| still)? (?:cancel|transfer|claim
    |lose|be charged|pay|give your|(?:switch to|fly|fly with) (?:any|another))""",
)
_MISHAP = any_of("miss(?:ed|es)?|no-?show|not (?:show|turn) up|fail|late|cancel|bumped|again")
_PERIOD = any_of(r"""(?:\d+|an?|few|several|couple of)[ -](?:(?:business|working|calendar) )?
    (?:hours?|hrs?|days?|weeks?|months?|years?|minutes?|mins?)""")
_DEADLINE = any_of(
    "within|up to|takes?|at least|more than|over|you have|you get|valid|good for|lasts?|allow",
    "before|prior|in advance|expect",
    r"(?:see|arrive|appear|show|land|reach|receive|back|paid)\w*(?: \w+){0,6} in",
)
_RIGHT = any_of(
    r"entitle\w+|eligible|ineligible|qualif\w+|owed?|(?:is|are) due",
    "(?:the|a|no|every) rights? to|your rights?",
    """you (?:can|may|could|will|would)(?: not| also| still| instead)?
    [ ](?:have|get|receive|take|claim|request|ask for|choose)""",
)
_FREE = any_of(
    "(?<!feel )(?<!seats )(?<!seat )free(?! seats?| to | again)|complimentary|waived?|on us",
    r"(?:no|without) (?:\w+ ){0,2}(?:charge|cost|fees?|difference)",
    r"not (?:be )?(?:charged?|cost)|not (?:have to |need to )?pay",
    r"costs? (?:you )?nothing|nothing (?:\w+ )?to pay",
)
_STATES = any_of(
    "is|are|can|may|must|will|should|do|does|has|have|free",
    """(?:need|get|cost|include|cover|allow|receive|travel|count|earn|close|open|come|pay|keep|mean
    |provide|offer|require|accept|say|state|give|expire|ride|sit|stay|transfer|permit|let|entitle
    |guarantee|reimburse|take)s?""",
    r"appl\w+|fly|flies|go|goes|included|covered|allowed|\d+",
)
_ABOUT_THE_WRITER = any_of(
    r"^(?:\w+, )?i(?! can (?:confirm|tell you|assure|waive)| am afraid(?! i )| believe| think"
    r"| know)",
    r"^(?:\w+, )?(?:let me|let us|thanks?|sorry|apolog\w+)",
    r"^we (?:are (?:\w+ )?sorry|apolog\w+|understand|know|hope)",
)
_ADVICE = any_of(
    """^(?:please(?! note| be aware)|ask|keep(?! in mind)|tell|show|check(?!-in| in)|let|hold on
    |hang on|save|go|head|speak|talk|see|visit|contact|call|write|send|press|tap|click|try|do not
    |feel|have a|enjoy|take care|safe)""",
    r"^for [\w ]{1,40}, (?:please|ask|i)",
)
_LEFT_OPEN = any_of(
    r"depends?|depending|may (?:vary|differ)|no (?:information|article|record|details)",
    r"not (?:sure|certain|know|see|find|have (?:any|that|the|an?))",
    # Somebody else will say
    r"""(?:can|could|will|to|would|should|may)(?: be able to)? (?:\w+ )?(?:help|look|advise|check
    |answer|tell you|explain|go through|review|discuss|talk|assist|confirm|ask|decide|handle)""",
    "(?:need|needs|for|to) (?:a|1 of our) (?:person|colleague|member|human)",
    "(?:is|are) (?:something|a question|1 for|outside|beyond)|assistant (?:can|does) not",
    "best (?:bet|placed?|people)|^for (?:any )?questions",
    # Sympathy
    "stressful|frustrating|hard|difficult|tough|exhausting|worrying|upsetting|tiring|sounds?",
    "exhausted|tired|a lot to|(?:great|glad|good) that you|good (?:time|idea|moment) to",
    r"not easy|you (?:are|have|were|had) (?:travell?ing|flying|been|got|an? \w+ with)",
)
_THE_PAGE = any_of(
    r"accept\w*|press|button|countdown|timer|renew|withdraw|held|finance",
    "this (?:page|chat|conversation)|here|below|above",
    "(?:the|this|that|each|an|your|these|those|both) (?:offers?|cards?|options?|holds?)",
)
_A_POINTER = any_of("explains|details|more (?:in|about|on)|below|above|linked")
_A_WAIT = any_of("accept|held|holds?|offer|countdown|reply|answer|with you")
_A_FLIGHT = re.compile(r"(?:\w+ ){0,2}(?:flight|layover|connection|trip|option|\w\w ?\d)")
_ONLY_FREE = re.compile("rebooking|you (?:will|would) not (?:be charged|pay)")
_A_TERM = re.compile(r"refund|claim|cancel\b|change|compensat|voucher")


@dataclass(frozen=True)
class Rule:
    """A claim that needs an article, unless the records bear out everything in `granted_by`."""

    clause: Clause
    granted_by: frozenset[str] = frozenset()


def rule_in(clause: Clause) -> Rule | None:
    words, body = clause.words, clause.body
    has_deadline = bool(_PERIOD.search(words) and _DEADLINE.search(words))
    is_free = bool(_FREE.search(words))
    if _claims_nothing(clause, has_terms=has_deadline or is_free):
        return None
    extras, is_trade = topics.extras_in(words), bool(_TRADE.search(words))
    if _AUTHORITY.search(words) and (is_trade or extras or has_deadline):
        return None if _A_POINTER.search(words) and not has_deadline else Rule(clause)
    if extras and (_STATES.search(words) or is_free or has_deadline):
        is_care = extras <= {"meal", "hotel"} and not (has_deadline or _IN_GENERAL.search(body))
        return Rule(clause, frozenset(extras) if is_care and not clause.is_denial else frozenset())
    is_a_term = _A_TERM.search(words) or not _A_FLIGHT.match(body)
    if has_deadline and is_a_term and not _A_WAIT.search(words):
        return Rule(clause)
    rights = _rights(clause, is_free)
    if is_trade and not _THE_PAGE.search(words):
        marks, is_a_consequence = _IN_GENERAL.findall(body), _follows_a_mishap(clause)
        # “Rebooking is free” is as true of this booking as “there is no charge”.
        is_only_free = is_free and not is_a_consequence and all(map(_ONLY_FREE.fullmatch, marks))
        if (marks and not is_only_free) or (is_a_consequence and not rights):
            return Rule(clause)
    is_a_choice = clause.is_denial and not is_free and "accept" in words
    return Rule(clause, rights) if rights and not is_a_choice else None


def _claims_nothing(clause: Clause, *, has_terms: bool) -> bool:
    is_theirs = clause.attributes and not (has_terms and clause.body.startswith("you need to"))
    if clause.is_question or clause.is_condition or clause.wonders or is_theirs:
        return True
    is_open = _ADVICE.match(clause.body) or _LEFT_OPEN.search(clause.words)
    return bool(_ABOUT_THE_WRITER.match(clause.body) or (is_open and not has_terms))


def _follows_a_mishap(clause: Clause) -> bool:
    """As in “if you miss it, the rest of the ticket is lost”."""
    conditions = (each for each in (clause.previous, clause.next) if each and each.is_condition)
    return any(_MISHAP.search(each.words) for each in conditions)


def _rights(clause: Clause, is_free: bool) -> frozenset[str]:
    rights = {"free"} if is_free else set()
    rights |= {"waiver"} if "waiver" in clause.words else set()
    if right := _RIGHT.search(clause.words):
        is_denied = denies(clause.words[: right.end() + 4]) and not is_free
        kinds = set(topics.kinds_of_money(clause.words)) - {"fee"}
        rights |= {f"no {kind}" if is_denied else kind for kind in kinds}
    return frozenset(rights)
