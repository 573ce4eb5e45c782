"""Sentences cut into clauses, each of which may assert, ask, deny or suppose."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from review.checks.parsing.text import Span, Text, any_of, joined

_REACH = 120
_PRONOUN = r"(?:i|we|you|they|he|she|it|there|someone|somebody|nobody|nothing|everything|please)\b"
_VERB = r"(?:is|are|was|were|has|have|will|would|can|may|must|should|does|do)\b"
_SUBJECT = joined(rf"""(?:{_PRONOUN}|(?:(?:your|our|the|an?|this|that|no|\d) )?
    (?:(?!which |that |and |who )[\w$.'-]{{1,20}} ){{1,3}}{_VERB}|(?:that|this) {_VERB})""")
_CONDITION = joined("""if|unless|whether|once|when(?:ever)?|until|till|as soon as|as long as
    |provided|in case|in the event|where(?= (?:a|the|payment) )|assuming|the moment""")
_BREAK = re.compile(
    joined(rf"""
    ;[ ]|(?<=[a-z]): (?=the |an? |no |typing )|(?<![\dm]) - | - (?!\d)
    |: (?!nothing)(?={_PRONOUN}|your )
    |,? \b(?=(?:but|because|although|though|however|whereas|otherwise|so(?! (?:sorry|much|far
        |long|hard|many)))\b)
    |(?<=yet), |,? \b(?=(?:if|should (?:you|the|your|any|\w+s)|unless|whether|as soon as
    |as long as|in case)\b)
    |(?<!as soon)(?<!as long)(?<!as far),? \b
        (?=(?:{_CONDITION}|after|before|while|since|as|now that) (?:{_SUBJECT}|finance\b))
    |,? \b(?=(?:and|or|then) (?!(?:then )?\w+(?<!th)ing )(?:then |so |now )?{_SUBJECT})
    |, (?={_SUBJECT}|(?:as|since) (?!well|soon|long|of|\d))
    """)
)
_OPENER = re.compile(r"[^a-z\d$€£]{0,6}(?:(?:and|but|or|so|then|also|only|just|even),? ){0,3}")
_SUPPOSES = re.compile(
    rf"(?:{_CONDITION}|should (?:you|your|the|it|any|\w+s)|were you to|(?:after|before) (?!\d)\w+"
    r"\b(?! \w+ed\b)(?<! the)(?<! your))\b"
)
_END_OF_CONDITION = re.compile(r", (?!\d|or |and )| (?=(?:i|we|you) (?:will|can|are|get)\b)")
_IDLE_CONDITION = any_of("wonder\\w*|check|look|helps?|need|questions?|until|till|ask|in case")
_INSTRUCTION = re.compile(
    r"(?:\w+ ){0,2}(?:press|tap|click|hit|accept|choose|pick|select|tell|say)\b"
)
_ASKS = re.compile(
    rf"(?:{_VERB}|shall|could|did|had|am|what|which|when|where|who|why|how|want|need|any\w*)\b"
)
_BARE_NOUNS = re.compile(
    rf"(?!press|tap|tell|ask|say)(?:(?!{_PRONOUN}|{_VERB})[\w'-]+\b,? ?){{1,9}}"
)
_AND_A_NOUN = re.compile(rf"(?:and|or) (?!{_PRONOUN})")
_TAG = re.compile(r", (?:\w+ ){0,6}\w+\?")
# These look like denials, and deny nothing that follows them.
_IDLE_DENIAL = joined(r"""
    no (?:problem|worries|need|doubt|way (?:this|it|that)|later|earlier|less|more than|stops?)
    |(?:no|without(?: any)?) (?:\w+ )?(?:charge|cost|fees?)|not (?:to )?(?:worry|forget|hesitate)
    |not (?:only|just|(?:be )?less)|never (?:mind|fear)|no,""")
_DENIAL = re.compile(
    rf"\b(?:{_IDLE_DENIAL})|\b(not|no|never|nothing|none|nobody|neither|nor|unable|without"
    r"|wish \w+ could|yet to|unknown|instead of|rather than|left out|ruled out|skipped|excluded"
    r"|avoid\w*)\b"
)
_WONDERS = any_of("""
    (?:will|can|could|me|to|shall i|am|are) (?:\\w+ )?(?:check|look|search|see|find out|try|review)
    (?:ing)?|not (?:sure|certain|know)|(?:looked|searched|checked) for""")
_ATTRIBUTES = any_of("""
    you (?:have |had |are |were )?(?:\\w+ )?(?:asked|asking|mention(?:ed)?|said|say|wrote|told|gave
    |quoted|requested|wanted|want|would like|prefer(?:red)?|need(?:ed)?|hop(?:ed|ing)|meant?|spent
    |expect(?:ed|ing)|named|sent)|your (?:\\S+ )?(?:message|question|claim|receipts?|wish)""")


@dataclass(eq=False)
class Clause:
    text: Text
    start: int
    end: int
    is_question: bool = False
    sentence: Span = (0, 0)
    previous: "Clause | None" = field(default=None, repr=False)
    """In the same sentence, as is the next."""
    next: "Clause | None" = field(default=None, repr=False)
    _answers: dict[re.Pattern[str] | str, bool] = field(default_factory=dict, repr=False)

    @property
    def span(self) -> Span:
        return self.start, self.end

    @cached_property
    def words(self) -> str:
        return self.text.low[self.start : self.end]

    @cached_property
    def body(self) -> str:
        """Its words, without a bullet or a joining word in front."""
        opener = _OPENER.match(self.words)
        return self.words[opener.end() if opener else 0 :]

    @cached_property
    def is_condition(self) -> bool:
        return bool(_SUPPOSES.match(self.body))

    @cached_property
    def is_conditional(self) -> bool:
        """As in “once you accept, it is yours”, and “press Accept and it is yours”."""
        earlier, later = self.previous, self.next
        if earlier and self.words.startswith(("and", "then")):
            if _INSTRUCTION.match(earlier.body):
                return True
            earlier = earlier if earlier.is_condition else earlier.previous
        if later and (later.words.startswith(("so", "and", "but")) or later.next):
            later = None
        return any(
            each and each.is_condition and not _IDLE_CONDITION.search(each.words)
            for each in (earlier, later)
        )

    @cached_property
    def is_denial(self) -> bool:
        return denies(self.words)

    @cached_property
    def wonders(self) -> bool:
        """It is about finding something out."""
        return bool(_WONDERS.search(self.words))

    @cached_property
    def attributes(self) -> bool:
        """It reports what the passenger said or wants."""
        return bool(_ATTRIBUTES.search(self.words))

    def has(self, pattern: re.Pattern[str] | str) -> bool:
        """Remembered, since a long clause is asked again for everything that it mentions."""
        if pattern not in self._answers:
            self._answers[pattern] = bool(re.search(pattern, self.words))
        return self._answers[pattern]

    def find(self, pattern: re.Pattern[str]) -> list[re.Match[str]]:
        return list(pattern.finditer(self.text.low, self.start, self.end))

    def before(self, at: int, reach: int = _REACH) -> str:
        return self.text.low[max(self.start, at - reach) : at]

    def after(self, at: int, reach: int = _REACH) -> str:
        return self.text.low[at : min(self.end, at + reach)]


def denies(words: str) -> bool:
    return any(found[1] for found in _DENIAL.finditer(words))


def clauses_in(text: Text) -> list[Clause]:
    return [clause for span in text.sentences() for clause in _cut(text, *span)]


def _cut(text: Text, start: int, end: int) -> list[Clause]:
    clauses: list[Clause] = []
    sentence = start, end
    for stop, resume in [*(at.span() for at in _BREAK.finditer(text.low, start, end)), (end, end)]:
        if _AND_A_NOUN.match(text.low, resume) and _BARE_NOUNS.fullmatch(text.low, start, stop):
            continue  # As in “fare and taxes are covered”.
        if stop > start:
            clauses += _after_its_condition(Clause(text, start, stop))
        start = resume
    is_asked = text.low[:end].rstrip("\"') ").endswith("?")
    is_asking = False
    for at, clause in enumerate(clauses):
        # In “You are rebooked, is that all right?” the first half is no question.
        is_asking = is_asking or len(clauses) == 1 or clauses[-1].words.startswith("or ")
        is_asking = is_asking or bool(_ASKS.match(clause.body))
        clause.is_question = is_asked and is_asking and not _has_a_tag(clause)
        clause.sentence = sentence
        if at:
            clause.previous, clauses[at - 1].next = clauses[at - 1], clause
    return clauses


def _after_its_condition(clause: Clause) -> list[Clause]:
    """A condition stops at its comma, or else where a second subject begins."""
    if clause.is_condition:
        lead = clause.end - len(clause.body)
        found = _END_OF_CONDITION.search(clause.text.low, lead + 12, clause.end)
        if found and found.end() < clause.end:
            text = clause.text
            return [
                Clause(text, clause.start, found.start()),
                Clause(text, found.end(), clause.end),
            ]
    return [clause]


def _has_a_tag(clause: Clause) -> bool:
    return bool(_TAG.search(clause.words)) and not (
        _ASKS.match(clause.body) or " or " in clause.words
    )
