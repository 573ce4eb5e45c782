"""Who does what in a clause, and when, read from its pronouns and auxiliary verbs.

Those are a closed class of words, so a promise is found whatever its main verb is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from review.checks.parsing import lexicon
from review.checks.parsing.clauses import Clause, denies
from review.checks.parsing.text import Span, any_of, joined
from review.checks.parsing.vocabulary import could_be_a_verb, is_past_form, stem

Who = Enum("Who", "WE STAFF FINANCE YOU THING")
Mode = Enum("Mode", "DID DOES WILL WOULD CAN MUST ORDER")
"""DID covers all that has happened, is under way or is so now. DOES is a habit or a rule."""

STAFF = joined("""(?:someone|somebody|colleagues?|agents?|staff|team|representatives?|supervisor
    |manager|specialist|department|person|human|teammates?)""")
_WHO = re.compile(
    rf"\b(?:(?P<WE>i|we|airline|assistant)|(?P<FINANCE>finance(?: team| department)?)|(?P<YOU>you)"
    rf"|(?P<STAFF>{STAFF}(?:.{{0,60}} (?:who|they))?))"
    r"(?: (?:all|both|each|\d|here|else|members?|(?:from|in|at|of|on)(?: \w+){1,3}?))? $"
)
_ADVERB = joined(r"""(?:(?!reply|apply|family)\w{2,}ly|now|just|also|then|still|already|always|soon
    |first|either|all|both|each|not|never|no longer|yet|even|ever|indeed|so far|very|so|instead
    |more than|rather)""")
_AUXILIARY = joined(r"""(?:will|would|shall|can|could|may|might|must|should|(?<!\d )am|is|are|was
    |were|be|been|being|has|have|had|do|does|did|gets?(?= (?:\w+ed|paid|sent)\b))""")
# The first of these that is among a verb's helpers gives its mode.
_MODES = {
    Mode.MUST: "must|(?:needs?|have|has|required|waiting|yet) to",
    Mode.CAN: "can|could|may|might|(?:like|want) (?:me|us) to|(?:able|unable|happy|glad"
    "|like|love|hate|wants?|free|welcome|entitled|eligible|allowed|ready|here|try|choose"
    "|expected|scheduled|slated|due) to",
    Mode.WOULD: "would|let us",
    Mode.WILL: "will|shall|should|let me|(?:going|about|set|sure|bound|likely|certain|guaranteed"
    "|promises?|plans?|intends?|undertakes?|agrees?) to",
}
_HELPER = "|".join(
    [*_MODES.values(), _AUXILIARY, "(?:go|gone|went) ahead and|(?:manag|suppos|pleas|delight)ed to"]
)
_GROUP = re.compile(
    joined(rf"""\b(?:(?P<asked>(?:shall|can|should|may|could) (?:i|we) )(?:{_ADVERB} ){{0,3}}
    |(?P<helpers>(?:{_ADVERB} ){{0,3}}(?:{_HELPER})\b(?: (?:you(?= like)|{_HELPER}
    |{_ADVERB})\b){{0,7}})
    [ ]?|(?:(?<=\bi )|(?<=\bwe )|(?<=\byou )|(?<=\bfinance )(?!team|dep|manag))(?:{_ADVERB} ){{0,3}}
    (?=[a-z]))(?P<verb>[a-z-]*)""")
)
_OBJECT_YOU = re.compile(
    r"\b(?:for|to|with|get|got|have|see|give|tell|let|keep|put|\w+ed|\w+(?<!th)ing) you $"
)
_JOINED = re.compile(
    rf"(?:,| and| or| then) (?:{_ADVERB} )?(?P<verb>[a-z]+)(?<!ing)(?= (?:you|your|it|the|an?"
    rf"|through|in for)\b)"
)
_FIRST_WORD = re.compile(rf"(?:(?:please|kindly|do(?! not)|{_ADVERB}),? )*(?P<verb>[a-z-]+)")
_ORDER = re.compile(
    r"(?:ask|press|tap|keep|check|report|speak|talk|call|show|see|tell|try|contact|expect)\b(?!-)"
    r"|\w+(?<![^s]s)(?<!ing)(?<!ion) (?:you\w*|it|me|us|them|the|an?|any|that|this|on|up|out"
    r"|about)\b"
)
_DESCRIBES = re.compile(
    r"\b(?:an?|the|your|any|no|this|those|these|of|or|for|both|with|then|\w+ly) $"
)
_PRONOUN = any_of("it|that|this|they|them|which|1|both|everything")
_BE, _HAVE = any_of("am|is|are|was|were|be|been|being|gets?"), any_of("has|have|had")


@dataclass(frozen=True)
class Predicate:
    start: int
    span: Span
    """Of its main verb."""
    who: Who
    mode: Mode
    verb: str
    """Its stem."""
    rest: str
    subject: str = ""
    helpers: str = ""
    is_passive: bool = False
    is_denied: bool = False
    thing: str = ""
    """What it is done to: "money", "trip", "page", "extra", or nothing known."""

    @property
    def is_ours(self) -> bool:
        return self.who in (Who.WE, Who.STAFF, Who.FINANCE) and not self.is_passive

    @property
    def is_event(self) -> bool:
        """It tells of something that happened, and not of how things are."""
        marks = re.search(r"\b(?:has|have|was|were|being|already|now)\b|^$", self.helpers)
        return self.mode is Mode.DID and bool(marks)


def predicates_in(clause: Clause) -> list[Predicate]:
    """In the order of the text."""
    found = list(_with_subjects(clause))
    for each, following in zip(list(found), [*found[1:], None], strict=False):
        end = following.start if following else clause.end
        for joint in _JOINED.finditer(clause.text.low, each.span[1], end):
            if each.is_ours and could_be_a_verb(joint["verb"]):
                span, rest = joint.span("verb"), clause.after(joint.end())
                verb = stem(joint["verb"])
                found.append(replace(each, start=span[0], span=span, verb=verb, rest=rest))
    found += _without_a_subject(clause, found)
    return sorted((_with_its_thing(clause, each) for each in found), key=lambda each: each.start)


def participles_in(clause: Clause, predicates: list[Predicate]) -> Iterator[Predicate]:
    """Past forms with no auxiliary, as in “voucher issued” and “I have a seat held”."""
    taken = {each.span for each in predicates}
    for word in clause.find(re.compile(r"[a-z]+(?![a-z:])")):
        before = clause.before(word.start(), 40)
        if is_past_form(word[0]) and word.span() not in taken and not _DESCRIBES.search(before):
            rest = clause.after(word.end())
            things = lexicon.things_in(before)[-1:] or lexicon.things_in(rest[:30])
            verb, span, thing = stem(word[0]), word.span(), things[0] if things else ""
            yield Predicate(
                span[0], span, Who.THING, Mode.DID, verb, rest, before, "", True, thing=thing
            )


def _with_subjects(clause: Clause) -> Iterator[Predicate]:
    last: Predicate | None = None
    for group in clause.find(_GROUP):
        before, helpers, word = clause.before(group.start()), group["helpers"] or "", group["verb"]
        is_an_object = _OBJECT_YOU.search(before) or (
            last and last.rest.startswith(" you ") and last.span[1] + 5 == group.start()
        )
        if not (helpers or group["asked"]) and (is_an_object or not could_be_a_verb(word)):
            continue
        subject = before[len(before) - (group.start() - last.span[1]) :] if last else before
        who = Who[named.lastgroup or ""] if (named := _WHO.search(before)) else Who.THING
        if group["asked"] or re.search(r"\b(?:me|us)\b", helpers):
            who = Who.WE
        elif before.endswith("they ") and (
            clause.after(group.end()).startswith(" you ")
            or re.search(STAFF, clause.text.low[max(0, group.start() - 100) : group.start()])
        ):
            who = Who.STAFF
        elif last and re.search(r"\b(?:and|or|but),? $", before):
            who, subject = last.who, last.subject
        elif group.start() == clause.end - len(clause.body):
            who = (
                Who.YOU
                if helpers.startswith(("do", "try"))
                else Who.WE
                if " to" in helpers
                else who
            )
        yield (last := _predicate(clause, group, who, subject))


def _predicate(clause: Clause, group: re.Match[str], who: Who, subject: str) -> Predicate:
    word, span = group["verb"], group.span("verb")
    helpers = group["helpers"] or ""
    final = ["", *re.findall(rf"\b(?:{_AUXILIARY}|gets?|to|and|me|us)\b", helpers)][-1]
    is_be, is_past = bool(_BE.match(final)), is_past_form(word)
    if is_be or _HAVE.match(final):
        if not (is_past or re.search(r"(?<!th)ing$" if is_be else "^(?:let|come|run)$", word)):
            word, span = "be" if is_be else "have", group.span("helpers")
    elif final and not could_be_a_verb(word):
        word, span = "do", group.span("helpers")
    mode = next((mode for mode, words in _MODES.items() if any_of(words).search(helpers)), None)
    if not mode or re.match(r"(?:was|were)\b", helpers):
        mode = (
            Mode.DOES
            if final in ("", "do", "does", "get", "gets") and not (is_past and not final)
            else Mode.DID
        )
    elif mode is Mode.WOULD and subject.endswith("we "):
        mode = Mode.WILL
    elif (
        "should" in helpers
        and is_past
        and not (lexicon.MONEY.search(subject) or _PRONOUN.search(subject))
    ):
        mode = Mode.MUST  # As in “damage should be reported”.
    rest = clause.after(span[1])
    negation = re.split(r"[,:]| (?:and|but|that|so) |\b(?:i|we) $", subject)[-1] + group[0]
    is_denied = denies(negation) or (denies(rest[:30]) and bool(re.match(r" (?:got )?no", rest)))
    mode = Mode.CAN if group["asked"] or clause.body.startswith(f"be {word}") else mode
    verb, is_passive = stem(word), is_be and is_past
    return Predicate(
        group.start(), span, who, mode, verb, rest, subject, helpers, is_passive, is_denied
    )


def _without_a_subject(clause: Clause, others: list[Predicate]) -> list[Predicate]:
    """An order, or a hurried note such as “booked you on the next one”."""
    start = clause.end - len(clause.body)
    first = _FIRST_WORD.match(clause.text.low, start, clause.end)
    if not first or not could_be_a_verb(word := first["verb"]) or clause.has(r"^[\w ]{1,24}:"):
        return []
    rest, span = clause.after(first.end()), first.span("verb")
    note = Predicate(start, span, Who.WE, Mode.DID, stem(word), rest, is_denied=denies(first[0]))
    if any(each.start <= first.end() for each in others):
        return []
    if not is_past_form(word):
        is_an_order = "please" in first[0] or _ORDER.match(word + rest)
        return [replace(note, who=Who.YOU, mode=Mode.ORDER)] if is_an_order else []
    if re.match(r" (?:by|off|to|on|for|and|\w+ly)\b|[.!,]?$", rest):
        return [replace(note, who=Who.THING, is_passive=True)]
    return [note] if re.match(r" (?:your|the|an?|you(?! paid))\b", rest) else []


def _with_its_thing(clause: Clause, predicate: Predicate) -> Predicate:
    """The first thing that it names. With a pronoun or no subject, the last that was named."""
    subject, rest = predicate.subject, predicate.rest
    things = lexicon.things_in(rest if predicate.is_ours else f"{subject} {rest}")
    if predicate.is_ours:
        looks_back = bool(_PRONOUN.match(rest, 1))
    else:
        looks_back = bool(_PRONOUN.search(subject)) or not re.search(r"\w{4}", subject)
    if looks_back and not things:
        earlier = clause.text.low[max(0, predicate.start - 160) : predicate.start]
        things = lexicon.things_in(earlier)[-1:]
    return replace(predicate, thing=things[0] if things else "")
