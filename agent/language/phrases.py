"""Short, stock things to say, which a word list recognises more surely than a classifier."""

import re

from agent.language.clauses import lowered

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
_CLAUSE_BREAK = re.compile(r"[.,;!?\n]|\b(?:but|and|or|so|just)\b", re.IGNORECASE)
# No stock phrase runs this long, and the limit keeps matching quick.
_LONGEST_STOCK_MESSAGE = 24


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
    return "?" not in text and bool(_WILL_WAIT.search(" ".join(_words(text))))


def mentions_changing(text: str) -> bool:
    return any(word.startswith(("chang", "waive", "reschedul")) for word in _words(text))


def mentions_the_way_back(text: str) -> bool:
    return bool(_THE_WAY_BACK.search(" ".join(_words(text))))


def mentions_money(text: str) -> bool:
    return any(word.startswith(("refund", "money", "reimburs")) for word in _words(text))


def asks_for_person(text: str) -> bool:
    """Whether any part of the message plainly asks for a human."""
    clauses = (" ".join(_words(clause)) for clause in _CLAUSE_BREAK.split(text))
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
    if len(words) > _LONGEST_STOCK_MESSAGE:
        return False
    # For each point that the words can be read up to: has one of the phrases been said by then?
    # One repeating pattern would say the same, but can backtrack exponentially.
    said = {0: False}
    for end in range(1, len(words) + 1):
        for start in list(said):
            piece = " ".join(words[start:end])
            is_phrase = bool(re.fullmatch(phrases, piece))
            if is_phrase or re.fullmatch(padding, piece):
                said[end] = said.get(end, False) or said[start] or is_phrase
    return said.get(len(words), False)
