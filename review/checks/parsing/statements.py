"""A clause with all that has been read in it, and whether it asserts what it mentions."""

import re
from dataclasses import dataclass
from functools import cached_property

from review.checks.parsing import lexicon
from review.checks.parsing.clauses import Clause, denies
from review.checks.parsing.figures import Amount, Quantity
from review.checks.parsing.grammar import STAFF, Mode, Predicate, Who, predicates_in
from review.checks.parsing.text import any_of
from review.checks.parsing.times import When
from review.checks.parsing.vocabulary import stems

# Their objects are only talked about: “ask about a hotel” gives nobody one.
_TALKING = stems("""ask know mention say check see look help assist advise answer review discuss
    decide handle explain thank apologise hope wish understand appreciate realise hear imagine
    recommend suggest want need prefer mean""")
_ERRANDS = stems(
    "tell let write speak talk report contact call phone spend show keep hang hold try"
)
_FEELING = any_of(
    r"sorry|apolog\w+|thanks?|stressful|frustrat\w+|hard|difficult|tough|exhaust\w+|worr(?:y"
    r"|ie)\w+",
    r"upsetting|tiring|annoying|inconvenien\w+|miserable|disappoint\w+",
)
_TOPIC = re.compile(
    r"(?:\b(?<!how )(?:about|regarding|than|against|as for|as to|(?:questions?|information) on"
    r"|thanks for)|^for)"
    r"(?: (?!i |we |you )[\w'$]+,?){0,4} $"
)
_REFERRAL = any_of(
    r"(?:is|are|be) (?:\w+ ){0,2}(?:outside|beyond|something|a (?:question|matter)|1 for|for a"
    r"|worth)",
    rf"(?:best|right) (?:bet|placed?|people|person|1s)|depends?|(?:in|to|ask"
    rf"|want) (?:\w+ ){{1,3}}{STAFF}(?<!department)",
)
_NOT_MINE = any_of(
    r"(?:not|no|nothing|neither)\b.{0,60} (?:(?:by|to|for|with) me|my|here\W*$|(?:i|we) (?:can"
    r"|could|handle|do))",
    r"(?:beyond|outside|out of|above) (?:me|my|what|anything|the scope)|(?:i|we) (?:can"
    r"|do) not know",
    r"i can not|^i can \w+\W*$|wish (?:i|we) could|if i could|would love to",
)
_OFFER = any_of(r"(?:would you like|do you want|how about) (?:an?|some|i|we)|did you know|aware")
_HEARSAY = any_of(r"you were told|it would (?:\w+ ){2,5}to (?:say|tell you|claim)")
_DEFINITE = any_of("your?|the|it")
_GENERAL = any_of(r"if|when|where|once|until|rules?|law|says|whether|how|event|even|depends?|any")


@dataclass(frozen=True)
class Statement:
    clause: Clause
    amounts: list[Amount]
    quantities: list[Quantity]
    whens: list[When]

    @cached_property
    def predicates(self) -> list[Predicate]:
        return predicates_in(self.clause)

    @cached_property
    def sentence(self) -> str:
        return self.clause.text.low[slice(*self.clause.sentence)][:600]

    @cached_property
    def is_supposed(self) -> bool:
        """It is a condition, hearsay, or a question that is not an offer in disguise."""
        offers = any(each.is_ours and each.mode is Mode.CAN for each in self.predicates)
        is_asked = self.clause.is_question and not (offers or self.clause.has(_OFFER))
        return is_asked or self.clause.is_condition or self.clause.has(_HEARSAY)

    def governing(self, at: int) -> Predicate | None:
        """The predicate that the word at this place belongs to."""
        earlier = [each for each in self.predicates if each.start <= at]
        return earlier[-1] if earlier else next(iter(self.predicates), None)

    def is_particular(self, predicate: Predicate) -> bool:
        """It says what was or will be done for this passenger, which no article can know."""
        if predicate.mode is Mode.DID:
            is_theirs = predicate.is_ours or bool(_DEFINITE.search(predicate.subject))
        else:
            is_named = predicate.who is not Who.THING or predicate.thing == "extra"
            is_theirs = predicate.mode is Mode.WILL and is_named
        return predicate.is_event or bool(is_theirs and not _GENERAL.search(self.sentence))

    def is_denied(self, at: int) -> bool:
        low, governing = self.clause.text.low, self.governing(at)
        since = governing.start if governing and governing.start <= at else self.clause.start
        return (
            any(
                each.is_denied and (each is governing or (each.who is Who.YOU and each.start < at))
                for each in self.predicates
            )
            or denies(low[max(since, at - 120) : at])
            or bool(re.match(r"[\w ]{1,24}: (?:no|none|not)\b", low[at : at + 32]))
        )

    def is_refusal(self, at: int) -> bool:
        """It says what our side cannot do or does not know, which promises nothing."""
        for each in self.predicates:
            # But “we do not refund bags” is a rule, and “we will not leave without you” a promise.
            is_policy = each.subject.endswith("we ") and each.mode in (Mode.DOES, Mode.WILL)
            is_mine = each.who is Who.WE and not (is_policy and each.verb != "have")
            if each.is_denied and is_mine and (each.start <= at or each is self.governing(at)):
                return True
        following = self.clause.next
        goes_on = following and (following.is_condition or not self.predicates)
        return self.clause.has(_NOT_MINE) or bool(
            goes_on and following and following.has(_NOT_MINE) and not self.clause.has("only")
        )

    def only_mentions(self, at: int) -> bool:
        """Whether the thing named at this place is talked about, and neither given nor ruled on."""
        clause, predicate = self.clause, self.governing(at)
        if self.is_supposed or self.is_refusal(at) or clause.has(_REFERRAL):
            return True
        if _TOPIC.search(clause.before(at, 40)) or re.match(
            rf"\w+ (?:desk|{STAFF})", clause.after(at)
        ):
            return True
        if predicate is None or (predicate.verb == "be" and predicate.mode is Mode.DID):
            is_theirs = self.amounts and (clause.attributes or clause.has("was|were"))
            is_a_remark = re.match(
                r"\w+ing .* (?:is|was) |that is an? |.*:$|on an? \w+$", clause.body
            )
            return bool(is_theirs or is_a_remark or clause.has(_FEELING)) and not clause.has(
                lexicon.FREE
            )
        if predicate.who is Who.YOU and not predicate.is_passive:
            is_history = predicate.mode is Mode.DID and predicate.verb not in ("have", "get")
            is_awaited = re.match(" (?:forward|out for)", predicate.rest)
            return is_history or (predicate.verb in _TALKING | _ERRANDS and not is_awaited)
        return predicate.is_ours and predicate.verb in _TALKING
