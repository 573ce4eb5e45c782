"""Recognises requests, questions and stock phrases by pattern.

Word lists are more reliable than the classifier for short messages such as "yes please", and for
telling "book it" from "what is there?". "Can you…" and "could I get…" count as orders, because that
is how people ask for things.
"""

import re


def lowered(text: str) -> str:
    """Lower-case the text and straighten its apostrophes, since phones type curly ones."""
    return text.lower().replace("’", "'")


# Clauses: which parts of a message ask for something


_ASKING = (
    r"(?:can|could|would|will) (?:you|u)|(?:can|could|may) (?:i|we)|need|want|rather(?! than)"
    r"|(?:get|put|fly|book|rebook|move|switch|change) (?:me|us)"
    r"|prefer|is there|are there|(?:what|how) about"
)
_BREAK = re.compile(
    r"(?<!\bst)(?<!\bft)(?<!\bno)(?<!\bflt)[.,](?!\d)|[;!?()\n]| - |\b(?:but|and|so|because)\b"
    r"|\b(?=instead of|rather than|not\b(?<!do not)|avoid|except)",
    re.IGNORECASE,
)
_REFUSES = re.compile(
    r"^\s*(?:instead of|rather than|not\b|avoid|except|forget|keep (?:the|your))"
    r"|\b(?:don'?t|do not|no longer) (?:want|need)|\b(?:can'?t|cannot) (?:do|make|take)\b",
    re.IGNORECASE,
)
_REPORTS = re.compile(
    r"\b(?:cancel+ed|cxld?|delayed|miss(?:ed|ing)|diverted|was|were|supposed|stuck|stranded|booked"
    r"|rebooked|landed|arrived|drove|driving|came|flew|live"
    r"|(?:i'?m|i am|we'?re|we are) (?:on|in|at|from))\b",
    re.IGNORECASE,
)


def unrefused_clauses(text: str) -> list[str]:
    """Split the text into clauses, leaving out refusals such as "I don't want a voucher"."""
    return [
        clause for clause in _BREAK.split(text.replace("’", "'")) if not _REFUSES.search(clause)
    ]


def requesting_clauses(text: str) -> list[str]:
    """Return the clauses that neither refuse nor report.

    Of "flight 12 was cancelled can you get me on 14", that is "can you get me on 14".
    """
    clauses = []
    for clause in unrefused_clauses(text):
        request = re.search(rf"\b(?:{_ASKING})\b", clause, re.IGNORECASE)
        if not _REPORTS.search(clause):
            clauses.append(clause)
        elif request and not _REPORTS.search(clause, request.start()):
            clauses.append(clause[request.start() :])
    return clauses


# Orders and enquiries (spec 6.2)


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
_SIMPLE_BREAK = re.compile(r"[.,](?!\d)|[;!?\n]| - |\b(?:but|and|so)\b", re.IGNORECASE)


def only_asks(text: str) -> bool:
    """Whether the passenger only wants to know something, and wants nothing done yet."""
    if any(map(_HOLDS_BACK.search, _clauses(text))):
        return True
    return any(map(_ENQUIRY.search, _clauses(text))) and not orders(text)


def orders(text: str) -> list[str]:
    """Return the clauses that ask for something to be done."""
    return [
        clause for clause in _clauses(text) if _ORDER.search(clause) and not _DENIED.search(clause)
    ]


def about_other_flights(text: str) -> bool:
    """Whether it is only a question about other flights."""
    return only_asks(text) and any(map(_OTHER_FLIGHTS.search, _clauses(text)))


def about_their_own_money(text: str) -> bool:
    """Whether it is only a question about their own refund or compensation."""
    return only_asks(text) and bool(_OWN_MONEY.search(" ".join(_clauses(text))))


def how_it_is_paid(text: str) -> bool:
    """Whether it asks when or where money is paid, rather than whether or how much."""
    return any(map(_HOW_IT_IS_PAID.search, _clauses(text)))


def _clauses(text: str) -> list[str]:
    pieces = _SIMPLE_BREAK.split(lowered(text))
    return [" ".join(piece.split()) for piece in pieces if piece.strip()]


# Stock phrases


_THANKS = (
    r"(?:many )?(?:thanks?|thank (?:you|u)|thankyou|thanx|thx|tysm|ty|ta|cheers)"
    r"(?: (?:so|very) much| a (?:lot|million|bunch)| again| anyway)*"
    r"(?: for (?:all )?(?:your|the) (?:help|time|update|info)| for (?:helping|that|everything))?"
    r"|much appreciated|(?:i )?(?:really )?appreciate (?:it|that|(?:your|the) help)"
)
_GREETING = (
    r"(?:hi+|he+y+|hel+o+|hiya|howdy|yo|greetings)(?: there| again| team| all| guys)?"
    r"|good (?:morning|afternoon|evening|day|night)|how are you|(?:good)?bye"
    r"|have a (?:good|nice|great) (?:day|night|one)"
)
_NUDGE = (
    r"(?:is )?(?:any|some) ?(?:one|body)(?: there| here| home)?|(?:are )?(?:you|u) (?:still )?there"
    r"|(?:i'?m )?(?:still )?waiting|still (?:there|here)|well|please (?:respond|reply|answer)"
)
_APPROVAL = r"ok(?:ay)?|k|great|perfect|awesome|brilliant|lovely|wonderful|excellent|cool|good"
_YES = (
    rf"{_APPROVAL}|y|ye+s+|yeah?|yep|yup|sure|fine|alright|all right|absolutely|definitely|agreed"
    r"|deal|of course|go ahead|go for it|please do|do (?:it|that)|proceed|confirm(?:ed)?|accept"
    r"|i (?:agree|accept|confirm)|(?:sounds|looks) (?:good|great|fine)|that'?ll do|works for me"
    r"|(?:that'?s|it'?s) (?:fine|good|great|perfect|ok(?:ay)?)|👍"
)
_OFFERED = (
    r"(?:the )?(?:first|second|third|last|1st|2nd|3rd)(?: one| option| flight)?"
    r"|the (?:earlier|earliest|later|latest|nonstop|direct|morning|afternoon|evening) one"
    r"|(?:option |number )?(?:[1-5]|one|two|three)|option [a-c]"
    r"|the \d\d?(?:[:.]\d\d(?: ?[ap]m)?| ?[ap]m)(?: one| flight)?"
    r"|(?:that|this)(?: one| flight| option)?|it"
)
_TAKE = (
    r"(?:(?:i|we)(?:'?ll| will) |let'?s )?(?:take|have|go with|go for|do)|(?:i|we)(?:'?d)? like"
    r"|(?:i|we) (?:want|choose|pick)|book(?: (?:me|us)(?: on)?)?|confirm|accept"
    r"|give me|put (?:me|us) on"
)
_PICK = (
    rf"(?:(?:{_TAKE}) )?(?:{_OFFERED})"
    r"(?: (?:works|will do|(?:is|sounds|looks|would be) (?:fine|good|great|perfect|ok(?:ay)?)))?"
    r"(?: for (?:me|us))?"
)
_FILLER = r"please|pls|plz|then|and|oh|just|now"

_PERSON = (
    r"(?:human(?: being)?|person|agent|representative|rep|operator|supervisor|manager|advis[eo]r"
    r"|employee|(?:member of )?staff|customer (?:service|support|care))"
)
_A_PERSON = rf"(?:(?:an?|the|your|some) )?(?:(?:real|live|actual|human|duty) ){{0,3}}{_PERSON}"
_ANYONE = rf"(?:{_A_PERSON}|some ?(?:one|body)|any ?(?:one|body)|(?:real|actual) people)"
_REQUEST_FOR_PERSON = re.compile(
    rf"\b(?:(?:speak|talk|chat)(?: directly)? (?:to|with|w) {_ANYONE}"
    rf"|(?:connect|transfer|put|pass|hand|escalate)(?: (?:me|us|this|it))?(?: through| over)?"
    rf" (?:to|with) {_ANYONE}"
    rf"|(?:need|want|get(?: me| us)?|give me|reach|demand|(?:'d|would) (?:like|prefer)"
    rf"|(?:can|could|may) i have) {_A_PERSON}(?!'s| fees?\b)"
    rf"|(?:is there|are there any) (?:an? )?(?:real |live |actual )?(?:humans?|person)"
    rf"|(?:can|could|have) {_ANYONE} (?:please )?(?:call|phone|ring)"
    r"|(?:call|phone|ring) (?:me|us)(?= (?:back|on|at|please|asap|now)\b|$)"
    r"|give (?:me|us) a (?:call|ring)|(?:want|need|like|request|get) a call ?back"
    rf"|^(?:please )?(?:{_A_PERSON} ?){{1,5}}(?: (?:please|pls|plz|now))*$)\b"
)
# "I can't reach an agent" still wants one, so only refusals and reports count against a request.
_NOT_ASKING = re.compile(
    r"\b(?:don'?t|do not|didn'?t|did not|no need|not asking|rather not|never|without|instead of"
    r"|rather than|told (?:me |us )?to|said (?:to|they'd)|do (?:i|we) (?:have|need))\b"
    r"(?: [\w']+){0,4} ?$"
)
_THE_WAY_BACK = re.compile(
    r"\b(?:(?:change|move|rebook|switch|reschedule)(?: \w+)? (?:my|our|the)"
    r"(?: \w+)? (?:return|(?:flight|trip) (?:back|home))"
    r"|(?:earlier|later|another|different) return)\b"
)
_THE_CARDS = re.compile(
    r"\b(?:(?:i|we)(?: hereby| do)? accept|yes please|go ahead|(?:accept|the) button"
    r"|(?:offers?|options?|cards?) again|re-?send (?:the|that|those) (?:offers?|options?|cards?))\b"
)
_WILL_WAIT = re.compile(
    r"\b(?:(?:i|we)(?:'ll| will)|let (?:me|us))(?: just)?"
    r" (?:wait|think|sleep on it|get back to you|(?:keep|stick with|stay on) (?:my|our|the))\b"
)
_PERSON_CLAUSE_BREAK = re.compile(r"[.,;!?\n]|\b(?:but|and|or|so|just)\b", re.IGNORECASE)
# No stock phrase runs this long, and the limit keeps matching quick.
_MAX_STOCK_WORDS = 24


def is_assent(text: str) -> bool:
    """Whether the whole message only agrees to, or picks, something already offered."""
    # Neither "the 7:05?" nor "great, thanks" accepts anything.
    if "?" in text or is_thanks(text):
        return False
    return _says_only(text, f"{_YES}|{_PICK}", padding=f"{_THANKS}|{_GREETING}|{_FILLER}")


def is_pleasantry(text: str) -> bool:
    """Whether the message is only a greeting, thanks or a nudge."""
    only_question_marks = set(text.strip()) == {"?"}
    return (
        only_question_marks
        or is_thanks(text)
        or _says_only(text, f"{_GREETING}|{_NUDGE}|{_THANKS}", padding=_FILLER)
    )


def is_thanks(text: str) -> bool:
    """Whether the message only says thank you."""
    return _says_only(text, _THANKS, padding=f"{_APPROVAL}|{_GREETING}|{_FILLER}|that'?s all")


def mentions_the_cards(text: str) -> bool:
    """Whether some of the message agrees to what was offered, or asks to see it again."""
    return bool(_THE_CARDS.search(" ".join(_words(text))))


def will_wait(text: str) -> bool:
    """Whether they say that they will wait, think it over or keep their flight."""
    return "?" not in text and bool(_WILL_WAIT.search(" ".join(_words(text))))


def mentions_changing(text: str) -> bool:
    return any(word.startswith(("chang", "waive", "reschedul")) for word in _words(text))


def mentions_the_way_back(text: str) -> bool:
    return bool(_THE_WAY_BACK.search(" ".join(_words(text))))


def mentions_money(text: str) -> bool:
    return any(word.startswith(("refund", "money", "reimburs")) for word in _words(text))


def asks_for_person(text: str) -> bool:
    """Whether any part of the message plainly asks for a human."""
    clauses = (" ".join(_words(clause)) for clause in _PERSON_CLAUSE_BREAK.split(text))
    return any(
        not _NOT_ASKING.search(clause[: request.start()])
        for clause in clauses
        for request in _REQUEST_FOR_PERSON.finditer(clause)
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\d+[:.]\d\w*|[\w']+|[👍👎]", lowered(text))


def _says_only(text: str, phrases: str, *, padding: str) -> bool:
    """Whether the text is one or more of the phrases, with nothing but padding around them."""
    words = _words(text)
    if len(words) > _MAX_STOCK_WORDS:
        return False
    # `said` maps each position that can be reached to whether a phrase was matched on the way. One
    # repeating pattern would do the same, but can backtrack exponentially.
    said = {0: False}
    for end in range(1, len(words) + 1):
        for start in list(said):
            piece = " ".join(words[start:end])
            is_phrase = bool(re.fullmatch(phrases, piece))
            if is_phrase or re.fullmatch(padding, piece):
                said[end] = said.get(end, False) or said[start] or is_phrase
    return said.get(len(words), False)
