"""Promises of something that would happen outside this conversation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review.validation.reading import topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.text import Span, any_of, joined

_WORDS = r"(?: [\w'$-]+)"
_STAFF = joined("""(?:gate|crew|airport|pilot|captain|ground|check-in|lounge|hotel|baggage|station
    |flight attendants?|other airline|bank|desk at)""")
_MESSAGE = joined("""(?:(?:phone |courtesy )?call(?: ?-?back)?|ring|buzz|emails?|texts?(?: message)?
    |sms|whatsapp|letter|voicemail|push notification|cheque)""")
_SERVICES = "|".join(
    topics.EXTRAS[topic]
    for topic in ("hotel", "meal", "transport", "lounge", "upgrade", "assistance")
)
_ACTS = any_of(rf"""
    (?:call|phone|ring|email|text|sms|whatsapp|dial|mail|fax)(?:ed|ing)?(?= (?:you|your|it|them|the
    |a|an|back|over|ahead|that|this|in|within|shortly|soon|later|tomorrow|tonight|today|as|once|when
    |with|to you)\b|[.!,]|$)|(?:contact|reach|message|notify|ping|alert|page)(?:ed|ing)? you
    |be (?:contacted|called|phoned|emailed|texted|met|escorted|collected|picked up|paged|greeted
    |driven|mailed)|reach(?:ed|ing)? out|(?:get|be|getting|keep) in (?:touch|contact)|(?:give|giving
    |drop|shoot)(?: you)? an? (?:\w+ )?(?:{_MESSAGE}|line)|(?:send|sent|sending|schedul\w+|arrang\w+
    |book\w*|request\w*|set up|get|getting|receiv\w+|expect|noted?|logged
    |put you down for){_WORDS}{{0,4}} {_MESSAGE}|(?:by|via|over|through|on) (?:the )?(?:phone
    |telephone|email|text|sms|whatsapp|post|mail)|(?:to|in|on|at) (?:your|the) (?:inbox|email|phone
    |mobile|cell|home address|number on|address on)|(?:meet|greet|escort|walk|collect|accompany
    |fetch|drive|find|pick|assist|see)(?:ing)? you(?= (?:at|in|up|from|to|through|when|on arrival
    |there|outside|by|and)\b|[.!,]|$)|(?:waiting|wait|ready|standing by|on hand)
    (?: there)?(?: for you| with{_WORDS}{{1,3}})? (?:at|in|by|outside|when you|on arrival)(?! line
    | the queue)|(?:waiting for|expecting) you(?! to\b)|(?:let|letting|tell|told|telling|notif\w+
    |inform\w*|alert\w*|ask\w*|contact\w*|radio\w*|warn\w*|(?:speak|spoken?|talk\w*|flag\w*|pass\w*
    |word|note|heads.up|message){_WORDS}{{0,3}} (?:to|with|for))(?: (?:the|our|your))? {_STAFF}
    |hold(?:ing)? (?:the|your) (?:plane|aircraft|connection|door|gate|connecting flight)|(?:arrang
    |organi[sz]|book|reserv|order|sort|send|provid|get|find|set|offer|giv|cover|comp)\w*
    {_WORDS}{{0,4}} (?:{_SERVICES})|put you up|upgrade you
    |(?:{_SERVICES}){_WORDS}{{0,4}} (?:arranged|organi[sz]ed|booked|reserved|sent|ready)|(?:deliver
    |courier|forward|ship|bring|send|post)\w*{_WORDS}{{0,3}} to your (?:home|hotel|door
    |address)""")
_OURS = re.compile(
    joined(r"""\b(?:will|shall|going to|let me|about to|happy to|glad to|should|expect|promise
    |(?:i|we|they|someone|somebody|colleague|team|agent|staff|supervisor|manager)
    (?: \w+ly| just| also| already)? (?:can|could|am|are|is|have|has|sent|\w+ed|told|let|spoke)
    |(?:like|want) (?:me|us|someone|a colleague) to|(?:has|have) been|is being|(?:was|is|are)(?= $)
    )\b""")
)
_THEIRS = re.compile(
    joined(r"""\b(?:you(?: (?:will|would|may|might))? (?:can|could|may|might|need to|have to|want to
    |like to|must|prefer to|rather|are welcome to|are free to|should(?! (?:get|receive|expect|see
    |have)))(?! expect)|feel free|please|best to|try|(?:suggest|recommend|advise)\w*|you (?:have 
    |had )?\w+ed|you (?:sent|got|need|want)|you can)\b""")
)
_ANNOUNCED = any_of(rf"""
    {_MESSAGE}{_WORDS}{{0,5}} (?:on (?:its|the) way|to follow|coming|incoming
    |will (?:\w+ )?(?:follow|arrive|come|be sent|go out|reach|land|confirm)|(?:has
    |have) (?:been sent|gone out)|(?:is|was)(?: being)? sent|(?:is|has been) (?:scheduled|booked
    |arranged|requested))|(?:check|watch|keep an eye on|look in) your (?:inbox|email|phone|texts
    |spam|mail)|(?:look|watch|eye) out for{_WORDS}{{0,3}} {_MESSAGE}|keep your (?:phone|mobile
    |cell) (?:\w+ )?(?:on|handy|nearby|close|switched|with|charged)
    |{_STAFF}{_WORDS}{{0,2}} (?:(?:has|have) been|will be|are|is) (?:told|notified|informed|alerted
    |aware)|{_STAFF}{_WORDS}{{0,2}} (?:knows? (?:that )?you|will (?:have|print|hand|give you|sort
    |look after|take care|wait|hold))|hear (?:back )?from{_WORDS}{{1,4}} (?:by|within|in the next
    |tomorrow|tonight)""")
_HERE = any_of("here|this (?:page|chat|conversation|thread|window)|below|above")
_ELSEWHERE = any_of(rf"{_MESSAGE}|phone\w*|called|emailed|texted|inbox|gate|airport|hotel")
_CALL = any_of(r"call\w*|phon\w+|ring|in touch|contact\w* you|reach\w*")
_ONLY_LOOKS = any_of("ask(?:ed)? (?:a|my|for a) (?:colleague|person)|about|whether|check|look|see")


@dataclass(frozen=True)
class Promise:
    span: Span
    extras: set[str]
    """What it would provide, if that is a hotel, a meal or the like."""
    is_a_call: bool


def promises_in(clause: Clause) -> Iterator[Promise]:
    if clause.is_condition:
        return
    for found in clause.find(_ANNOUNCED):
        if not denies(clause.before(found.end())) and not clause.is_question:
            yield Promise(found.span(), set(), bool(_CALL.search(found[0])))
    for found in clause.find(_ACTS):
        before, around = clause.before(found.start()), clause.after(found.start())
        is_here = _HERE.search(around) and not _ELSEWHERE.search(found[0])
        extras = topics.extras_in(found[0])
        if (
            is_here
            or denies(before + found[0])
            or (extras and _ONLY_LOOKS.search(before + found[0]))
        ):
            continue
        if _is_ours(clause, before, found[0]):
            yield Promise(found.span(), extras, bool(_CALL.search(found[0])))


def _is_ours(clause: Clause, before: str, act: str) -> bool:
    """Whether our side is to do it or has, as opposed to the passenger."""
    if not re.search(r"\w", before):  # A hurried note leaves its subject out.
        return bool(re.match(r"expect|\w+(?:ed|ing) (?:you|the|your|a)\b|sent|told", act))
    ours = [found.end() for found in _OURS.finditer(before)]
    ours += [len(before)] * bool(re.search(r"\b(?:will|been|is|are)\b", act))
    if re.search(r"\b(?:i|we|they) (?:just |already )?$", before) and re.match(
        r"\w+ed|sent|told", act
    ):
        return True
    theirs = [found.end() for found in _THEIRS.finditer(before)]
    if clause.is_question and not re.search(r"\b(?:me|us|i|we|someone|colleague)\b", before):
        return False
    return bool(ours) and max(ours) > max(theirs, default=-1)
