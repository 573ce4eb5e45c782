"""Whether a passenger wants something done, or only wants to know (spec 6.2).

"Can you…" and "could I get…" are how people ask for things, so they count as requests.
"""

import re

from agent.language.clauses import lowered

_DO = (
    r"rebook|book|reserve|hold|put|get|move|switch|swap|change|reschedule|fly|find|grab"
    r"|refund|reimburse|cancel|send|give|pay"
)
_THING = (
    r"refund\w*|money|fare|compensation|vouchers?|hotel|flights?|seats?|rebook\w*|moved?|change"
    r"|cancel"
)
_WE = r"(?:i|we)"
_ORDER = re.compile(
    rf"^(?:(?:just|then|now|ok(?:ay)?) )*(?:{_DO})\b(?! (?:is|was|has|status|policy|fees?)\b)"
    rf"|\b(?:please|pls|plz|kindly|(?:can|could|would|will) (?:you|u))(?: just)? (?:{_DO})\b"
    rf"|\b(?:rebook|book|put|move) (?:me|us)\b|\b{_WE}(?:'?ll| will) take\b"
    rf"|\b(?:want|need|demand|(?:{_WE}'?d|would) like)(?! to (?:know|see|check|ask|find out))"
    rf"(?: [\w']+){{0,3}} (?:{_THING})\b"
)
_DENIED = re.compile(r"\b(?:don'?t|do not|never|no need)\b")
_ENQUIRY = re.compile(
    r"^(?:what|which|when|where)(?:'?s)?\b(?! (?:about|an?)\b)"
    r"|\b(?:how (?:much|many|long|late|early|soon)|what (?:time|are|flights|other)"
    r"|(?:is|are) there|(?:would|will) there be|do (?:you|u) have|(?:still )?ha(?:ve|s) seats"
    r"|(?:is it|would it be) possible|(?:is|would) \w+(?: \w+){0,3} (?:an option|a possibility)"
    r"|any(?: \w+){0,2} (?:options|choices|alternatives)|(?:tell me|know) (?:if|whether|what|the)"
    rf"|(?:am|are|would) {_WE}(?: be)? (?:allowed|eligible|entitled|owed)"
    rf"|(?:would {_WE}|do {_WE}) (?:get|qualify)"
    rf"|can {_WE} (?:change|cancel)(?: (?:my|our|the) \w+)?(?: for free| free of charge)?$)\b"
)
_HOLDS_BACK = re.compile(
    r"\b(?:(?:don'?t|do not|not)(?: \w+ing| \w+(?<!ed))(?: \w+)? (?:yet|for now)"
    rf"|(?:don'?t|do not) (?:{_DO}|do) anything"
    r"|(?:just|only|purely|simply) (?:(?:asking|looking)(?! for (?!now))|checking|curious|wondering"
    r"|(?:for )?info(?:rmation)?|(?:want|wanted|wish|need) to (?:know|see))"
    rf"|hypothetically|out of (?:interest|curiosity)|before {_WE} (?:decide|commit)"
    rf"|still deciding|{_WE}(?:'?ll| will) (?:decide|think (?:about it|it over))"
    r"|(?:haven'?t|have not) (?:decided|made up)|leave (?:it|things|my \w+) (?:as|alone))\b"
)
_OTHER_FLIGHTS = re.compile(
    r"(?<!\bmy )(?<!\bour )\b(?:next|last|earliest|latest|earlier|later|other|another|alternative)"
    r"(?: \w+)? (?:flights?|one|planes?|departures?)\b"
    r"|\b(?:flights? (?:are )?available|available flights?|the (?:earliest|soonest) (?:you|i|we)"
    r"|anything (?:going|leaving|flying|else to|to|later|earlier)"
    r"|(?:have|has|any|there) (?:any )?(?:seats|space)|possible to (?:go|fly|leave|travel))\b"
)
_OWN_MONEY = re.compile(
    rf"\b(?:{_WE}|my|our)\b.*\b(?:refund\w*|compensation|(?:get|money|anything) back)\b"
    r"|\b(?:refund|compensation)\b.*\b(?:my|our) (?:case|ticket|booking)\b"
)
_HOW_IT_IS_PAID = re.compile(r"^(?:where|when)\b|\bhow (?:long|soon|many days)\b")
_BREAK = re.compile(r"[.,](?!\d)|[;!?\n]| - |\b(?:but|and|so)\b", re.IGNORECASE)


def only_asks(text: str) -> bool:
    if any(map(_HOLDS_BACK.search, _clauses(text))):
        return True
    return any(map(_ENQUIRY.search, _clauses(text))) and not orders(text)


def orders(text: str) -> list[str]:
    """The clauses that ask for something to be done."""
    return [each for each in _clauses(text) if _ORDER.search(each) and not _DENIED.search(each)]


def about_other_flights(text: str) -> bool:
    return only_asks(text) and any(map(_OTHER_FLIGHTS.search, _clauses(text)))


def about_their_own_money(text: str) -> bool:
    return only_asks(text) and bool(_OWN_MONEY.search(" ".join(_clauses(text))))


def how_it_is_paid(text: str) -> bool:
    """When or where, rather than whether or how much."""
    return any(map(_HOW_IT_IS_PAID.search, _clauses(text)))


def _clauses(text: str) -> list[str]:
    pieces = _BREAK.split(lowered(text))
    return [" ".join(piece.split()) for piece in pieces if piece.strip()]
