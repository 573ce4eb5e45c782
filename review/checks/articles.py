"""Whether an article says what a statement says: by word stem, by sense and by figure."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import chain, pairwise

from review.articles import markup
from review.checks.parsing import figures, lexicon, spelling
from review.checks.parsing.clauses import clauses_in, denies
from review.checks.parsing.figures import Amount, Quantity
from review.checks.parsing.statements import Statement
from review.checks.parsing.text import Text, any_of, fold
from review.checks.parsing.vocabulary import is_filler, is_plain, stem, stems

_ENOUGH_IN_COMMON = 0.5
_ENOUGH_FOR_A_PROMISE = 0.74
_SYNONYMS = {
    any_of(words): meaning
    for meaning, words in {
        "": r"guidance|recommends|confirms|explains|mentions|notes|set out",
        "fee": r"(?:\w+ing |change |cancellation )?(?:fees?|charges?)",
        "owe": r"owed|entitle\w+|eligible|qualif\w+|due|right to",
        "rule": r"laws?|legislation|regulations?|legal(?:ly)?|dot",
        "refund": r"money back|reimburs\w+|repa(?:y|id)",
        "include": r"cover(?:s|ed)?",
        "late": r"delay\w*",
        "canada": "canadian",
        "eu": r"europe(?:an)?|eu ?261",
        "expire": r"expiry|laps\w+|r[ua]ns? out",
        "instead": "in lieu|in place",
        "money": "cash|funds",
    }.items()
}
# A statement may reword most things, but it may not add one of these.
_DECISIVE = re.compile(
    r"#.*|fee|unlimit|guarante|automat|doubl|twice|compens|voucher|transfer|exempt|exclud|forfeit"
    r"|oblig|default"
)
_UNTELLING = stems("owe rule business working calendar days hours within")
_LIMIT = any_of("only|always|before")
_CONDITION = any_of(
    r"if|when|where|unless|once|under|depend\w*|for (?:\w+ )?(?:flights|cancel\w+)|after"
)
_BETWEEN_FIGURES = re.compile(r",| and | or (?!more|less)|;")

Stems = frozenset[str]
Figure = tuple[str, Decimal]
"""What it measures, and how much."""


@dataclass(frozen=True)
class Passage:
    heading: str
    words: str
    topic: Stems
    """Those of its title and heading."""
    clauses: list[tuple[Stems, bool, bool]]
    """The stems of each, whether it denies them, and whether its sentence has a condition."""
    figures: list[tuple[Figure, Stems]]


@dataclass(frozen=True)
class Reading:
    passages: list[Passage]
    sentences: dict[str, str]
    """Word for word, each with its heading."""
    whole: str


@dataclass(frozen=True, order=True)
class Match:
    share: float
    is_faithful: bool
    """It keeps to the words of a clause that has no condition, so nobody need compare the two."""
    heading: str


def match(passage: Passage, statement: Statement) -> Match | None:
    clause = statement.clause
    claimed, is_denial = _sense(clause.words)
    beside = [each for each in (clause.previous, clause.next) if each]
    beside = [
        each for each in beside if each.is_condition or clause.is_condition or len(claimed) < 3
    ]
    whole = claimed.union(*(_sense(each.words)[0] for each in beside))
    known = passage.topic | _sense(passage.words)[0]
    shared, added = whole & known, whole - known
    spans = [each.span for each in statement.amounts] + [each.span for each in statement.quantities]
    own = {start - clause.sentence[0] for start, _ in spans}
    quoted = [each for at, each in _figures_of(statement.sentence).items() if at in own]
    # A figure in common counts for much, and an everyday word that is added for little.
    weight = len(shared) + 2 * len(quoted)
    share = weight / ((weight + sum(0.4 if is_plain(each) else 1 for each in added)) or 1)
    enough = _ENOUGH_FOR_A_PROMISE if clause.has(r"\bwill\b") else _ENOUGH_IN_COMMON
    if len(shared) < 2 or share <= enough or any(map(_DECISIVE.fullmatch, added)):
        return None
    if clause.has(_LIMIT) and not re.search(f"{_LIMIT.pattern}|until|must", passage.words):
        return None
    extras = {each for each in claimed if each.startswith("#")}
    waived = (said for said, is_denied, _ in passage.clauses if is_denied and "fee" in said)
    if clause.has(lexicon.FREE) and not any(extras <= each for each in waived):
        return None
    if not all(_gives(passage, *each) for each in quoted):
        return None
    most = max(len(claimed & said) for said, _, _ in passage.clauses)
    closest = [each for each in passage.clauses if len(claimed & each[0]) == most]
    agreeing = [each for each in closest if each[1] == is_denial]
    drops_a_condition = all(each[2] for each in closest) and not _CONDITION.search(
        statement.sentence
    )
    gives = clause.has(lexicon.ANY_EXTRA) and clause.has(
        r"\byou (?:are|will|can|have|get)\b|\b(?:now|yes)\b"
    )
    if (not agreeing and (most > 1 or is_denial)) or (drops_a_condition and gives):
        return None
    is_faithful = any(claimed <= said and not is_limited for said, _, is_limited in agreeing)
    return Match(share, is_faithful and not clause.is_conditional, passage.heading)


def _gives(passage: Passage, figure: Figure, near: Stems) -> bool:
    """The passage has the figure, and no other of its kind goes better with the same words."""
    telling = {each for each in near - passage.topic - _UNTELLING if not is_plain(each)}
    fits = [(len(telling & words), each) for each, words in passage.figures if each[0] == figure[0]]
    return (max((count for count, _ in fits), default=0), figure) in fits


@lru_cache(maxsize=256)
def read(title: str, markdown: str) -> Reading:
    """A version's words never change, so this is no cache of what is live."""
    passages, bodies = [], []
    sentences: dict[str, str] = {}
    for heading, body in markup.passages(markdown):
        bodies.append(body)
        folded = fold(body)
        sentences |= {
            verbatim(body[slice(*folded.in_original(at))]): heading for at in folded.sentences()
        }
        text = spelling.respell(folded)
        topic = _sense(spelling.respell(fold(f"{title} {heading}")).low)[0]
        clauses = [
            (*_sense(each.words), bool(_CONDITION.search(text.low, *each.sentence)))
            for each in clauses_in(text)
        ]
        found = [_figures_of(text.low[slice(*at)]).values() for at in text.sentences()]
        if clauses:
            passages.append(Passage(heading, text.low, topic, clauses, [*chain(*found)]))
    return Reading(passages, sentences, verbatim(" ".join(bodies)))


@lru_cache(maxsize=64)
def _figures_of(sentence: str) -> dict[int, tuple[Figure, Stems]]:
    """Each figure by its place, with the stems of the part of the sentence that goes with it."""
    amounts, quantities = figures_in(Text.of(sentence))
    found = [(each.span, (min(each.currencies, default=""), each.value)) for each in amounts]
    for each in quantities:
        is_working = re.search("business|working", sentence[slice(*each.span)])
        found.append((each.span, (each.unit, (each.minutes or each.number) + bool(is_working))))
    found = sorted(each for each in found if each[1][0] or each[1][1] > 99)
    cuts = [0]
    for (before, _), (after, _) in pairwise(found):
        joint = _BETWEEN_FIGURES.search(sentence, before[1], after[0])
        cuts.append(joint.start() if joint else before[1])
    parts = (sentence[start:end] for start, end in pairwise([*cuts, len(sentence)]))
    return {
        span[0]: (figure, _sense(part)[0])
        for (span, figure), part in zip(found, parts, strict=False)
    }


def figures_in(text: Text) -> tuple[list[Amount], list[Quantity]]:
    amounts = list(figures.amounts_in(text))
    priced = {at for each in amounts for at in range(*each.span)}
    return amounts, [each for each in figures.quantities_in(text) if each.span[0] not in priced]


def verbatim(words: str) -> str:
    """All but the spacing, capitals and marks of quotation. Look-alike letters stay apart."""
    return " ".join(re.sub('["“”*]', "", words.replace("’", "'")).lower().split()).strip(" .,:;>-")


@lru_cache(maxsize=512)
def _sense(words: str) -> tuple[Stems, bool]:
    """Its stems, and whether it denies them. To call something free is to deny a fee."""
    extras = {f"#{topic}" for topic in lexicon.extras_in(words)}
    is_denial = denies(words.replace("instead of", "")) or bool(lexicon.FREE.search(words))
    words = lexicon.FREE.sub(lambda free: f"fee {free[0]}", lexicon.ANY_EXTRA.sub(" ", words))
    for pattern, meaning in _SYNONYMS.items():
        words = pattern.sub(meaning, words)
    content = [word for word in re.findall("[a-z]+", words) if not is_filler(word)]
    return frozenset({*map(stem, content), *extras}), is_denial
