"""Promises of something that would happen outside this conversation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from review.validation.reading import powers, topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.powers import SOMEONE
from review.validation.reading.text import Span, any_of, joined

_FEW = r"(?: [\w'$-]+){0,4}"
_OUT_THERE = joined("""(?:gate|crew|airport|pilot|captain|ground|check-in|lounge|hotel|baggage
    |station|flight attendants?|other airline|bank|desk at|counter)""")
_MESSAGE = joined("""(?:call(?: ?-?back)?|ring|buzz|emails?|texts?|sms|whatsapp|letter|voicemail
    |push notification|cheque)""")
_SERVICES = "|".join(
    topics.EXTRAS[topic]
    for topic in ("hotel", "meal", "transport", "lounge", "upgrade", "assistance")
)

# These are promises when it is our side that is to do them.
_ACTS = any_of(
    # Getting in touch
    r"""(?:call|phone|ring|email|text|sms|whatsapp|dial|mail|fax)(?:ed|ing)?(?=[.!,]|$| (?:you|your
    |it|them|the|an?|back|over|ahead|that|this|in|within|shortly|soon|later|tomorrow|tonight|today
    |as|once|when|with|to you)\b)""",
    r"(?:contact|reach|message|notify|ping|alert|page|writ(?:e|ing) to)(?:ed|ing)? you",
    r"be (?:contacted|called|phoned|emailed|texted|paged|mailed)",
    r"reach(?:ed|ing)? out|(?:get|be|getting|keep) in (?:touch|contact)",
    rf"(?:give|giving|drop|shoot)(?: you)? an? (?:\w+ )?(?:{_MESSAGE}|line)",
    rf"""(?:send|sent|sending|schedul\w+|arrang\w+|book\w*|request\w*|set up|get|getting|receiv\w+
    |expect|noted?|logged|put you down for){_FEW} {_MESSAGE}""",
    r"(?:by|via|over|through|on|in) (?:the )?(?:phone|telephone|email|text|sms|whatsapp|post|mail)",
    r"(?:to|in|on|at) (?:your|the) (?:inbox|email|phone|mobile|cell|(?:number|address) (?:on|you))",
    # Being there
    r"""(?:meet|greet|escort|walk|collect|accompany|fetch|drive|find|pick|assist|see|take)(?:ing)?
    [ ]you(?=[.!,]|$| (?:at|in|up|from|to|when|on arrival|there|outside|by|and)\b)""",
    r"be (?:met|escorted|collected|picked up|greeted|driven)",
    rf"""(?:waiting|wait|ready|standing by|on hand)(?: there)?(?: for you| with{_FEW})?
    [ ](?:at|in|by|outside|when you|on arrival)(?! line| the queue)""",
    r"(?:waiting for|expecting) you(?! to\b)",
    # Having a word with somebody
    rf"""(?:let|letting|tell|told|telling|notif\w+|inform\w*|alert\w*|ask\w*|contact\w*|radio\w*
    |warn\w*|ping\w*|sure|ensure|give|get|have)
    (?: that)? (?:the|our|your) {_OUT_THERE}(?! number| inf)""",
    rf"""(?:speak|spoken?|talk\w*|flag\w*|pass\w*|word|note|heads.up|message){_FEW} (?:to|with|for)
    (?: the| our| your)? {_OUT_THERE}""",
    rf"(?<=will )\w+ (?:the|our) {_OUT_THERE} (?:agents?|staff|team|crew)",
    r"hold(?:ing)? (?:the|your) (?:plane|aircraft|connection|door|gate|connecting flight)",
    # Providing something
    rf"""(?:arrang|organi[sz]|book|reserv|order|sort|send|provid|get|find|set|offer|giv|cover|comp)
    (?:e|es|ed|ing|ting)?{_FEW} (?:{_SERVICES})""",
    rf"(?:{_SERVICES}){_FEW} (?:arranged|organi[sz]ed|booked|reserved|sent|ready)",
    r"put you up|upgrade you",
    rf"(?:deliver|courier|ship|bring|sen[dt]|post)\w*{_FEW} to your (?:home|hotel|door|address)",
)
# These are promises whoever the subject is.
_ANNOUNCED = any_of(
    rf"{_MESSAGE}{_FEW} (?:on (?:its|the) way|to follow|coming|incoming)",
    rf"{_MESSAGE}{_FEW} will (?:\w+ )?(?:follow|arrive|come|be sent|go out|reach|land|confirm)",
    rf"{_MESSAGE}{_FEW} (?:is|was|been|being|has) (?:sent|gone out|scheduled|booked|arranged)",
    r"(?:check|watch|keep an eye on|look in) your (?:inbox|email|phone|texts|spam|mail)",
    rf"(?:look|watch|eye) out for{_FEW} {_MESSAGE}",
    r"keep your (?:phone|mobile|cell) (?:\w+ )?(?:on|handy|nearby|close|switched|with|charged)",
    rf"{_OUT_THERE}{_FEW} (?:been|be|are|is) (?:told|notified|informed|alerted|aware)",
    rf"{_OUT_THERE}{_FEW} knows? (?:that |about |to )?(?:you|your|expect)",
    rf"""{_OUT_THERE}{_FEW} will (?:have (?:your|an?|it)|print|hand|give you|sort|look after
    |take care|wait|hold)""",
    rf"{SOMEONE}{_FEW}{_FEW} at the (?:\w+ )?(?:desk|{_OUT_THERE}),? (?:who )?will",
    rf"{SOMEONE}{_FEW} (?:will be|is) (?:at the|there|outside|on \w+ way|coming)",
    rf"{SOMEONE}{_FEW} will come",
    rf"hear (?:back )?from{_FEW} (?:by|within|in the (?:next|coming)|tomorrow|tonight)",
    rf"{SOMEONE} (?:calls|phones|rings|emails|texts|contacts|meets) you",
    r"(?:is|are|be)(?: \w+){0,5} in the (?:post|mail)",
)
_OURS = any_of(
    "will|shall|going to|let me|about to|happy to|glad to|should|expect|promise",
    rf"""(?:i|we|they|{SOMEONE})(?: \w+ly| just| also| already)?
    [ ](?:can|could|am|are|is|have|has|sent|\w+ed|told|let|spoke)""",
    "(?:like|want) (?:me|us|someone|a colleague) to",
    "(?:has|have) been|is being|(?:was|is|are)(?= $)",
)
_THEIRS = any_of(
    """you(?: will| would| may| might)? (?:can(?! expect)|could|may|might|must|rather
    |(?:need|have|want|like|prefer|are welcome|are free) to)""",
    "you should(?! get| receive| expect| see| have)",
    r"(?<!keep )(?<!get )you (?:have |had )?(?:\w+ed|sent|got|need|want)",
    r"feel free|please|best to|try|(?:suggest|recommend|advise)\w*",
)
_JUST_DID = re.compile(r"\b(?:i|we|they) (?:just |already )?$")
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


def promises_in(clause: Clause) -> list[Promise]:
    if clause.is_condition:
        return []
    return list(_by_their_object(clause)) or list(_beyond_our_powers(clause))


def _beyond_our_powers(clause: Clause) -> Iterator[Promise]:
    for found in powers.undertaken(clause):
        act = clause.after(found.start("verb"))
        if not (clause.is_question or _HERE.search(act) or denies(clause.before(found.start()))):
            yield Promise(found.span(), topics.extras_in(act), bool(_CALL.search(act)))


def _by_their_object(clause: Clause) -> Iterator[Promise]:
    for found in clause.find(_ANNOUNCED):
        if not denies(clause.before(found.end())) and not clause.is_question:
            yield Promise(found.span(), set(), bool(_CALL.search(found[0])))
    for found in clause.find(_ACTS):
        act, before = found[0], clause.before(found.start())
        extras = topics.extras_in(act)
        is_here = _HERE.search(clause.after(found.start())) and not _ELSEWHERE.search(act)
        is_empty = denies(before + act) or (extras and _ONLY_LOOKS.search(before + act))
        if not (is_here or is_empty) and _is_ours(clause, before, act):
            yield Promise(found.span(), extras, bool(_CALL.search(act)))


def _is_ours(clause: Clause, before: str, act: str) -> bool:
    """Whether our side is to do it or has, as opposed to the passenger."""
    if not re.search(r"\w", before):  # A hurried note leaves its subject out.
        is_a_note = re.match(r"expect|\w+(?:ed|ing) (?:you|the|your|a)\b|sent|told", act)
        return bool(is_a_note or re.match(r"\w+(?:ed|ing)$", act) or " will " in act)
    if _JUST_DID.search(before) and re.match(r"\w+ed|sent|told", act):
        return True
    if re.search(r"\bwho(?:ever)? is $", before):
        return False
    if clause.is_question and not re.search(r"\b(?:me|us|i|we|someone|colleague)\b", before):
        return False
    ours = [found.end() for found in _OURS.finditer(before)]
    if re.search(r"\b(?:will|been|is|are)\b", act):
        ours.append(len(before))
    theirs = [at.end() for at in _THEIRS.finditer(before + act) if at.end() <= len(before)]
    return max(ours, default=-1) > max(theirs, default=-1)
