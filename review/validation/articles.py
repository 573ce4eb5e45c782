"""Articles as the gate compares them with a reply: by sentence, by word stem and by figure."""

import re
from dataclasses import dataclass
from functools import lru_cache

from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

from review.articles import markup
from review.validation.reading import figures, spelling, topics
from review.validation.reading.clauses import clauses_in, denies
from review.validation.reading.figures import Amount, Quantity
from review.validation.reading.text import Text, any_of, fold
from review.validation.reading.vocabulary import is_filler

_ENOUGH_IN_COMMON = 0.5
_NEARLY_THE_SAME = 0.8
_SYNONYMS = {
    any_of(words): meaning
    for meaning, words in {
        "free": r"complimentary|no (?:\w+ ){0,2}(?:charge|cost|fees?)|waived?|costs? nothing",
        "fee": r"(?:\w+ing |change |cancellation )?(?:fees?|charges?)",
        "owe": r"owed|entitle\w+|eligible|qualif\w+|due|right to",
        "rule": r"laws?|regulations?|legal(?:ly)?|dot",
        "refund": r"money back|reimburs\w+|repa(?:y|id)",
        "include": r"cover(?:s|ed)?",
        "late": r"delay\w*",
        "canada": "canadian",
        "eu": r"europe(?:an)?|eu ?261",
    }.items()
}
# A claim may reword most things, but it may not add one of these.
_DECISIVE = re.compile(
    "#.*|free|fee|includ|unlimit|guarante|automat|doubl|twice|compens|voucher|refund|transfer|rule"
)
_stemmer = SnowballStemmer("english")


@dataclass(frozen=True)
class Passage:
    heading: str
    stems: frozenset[str]
    clauses: list[tuple[frozenset[str], bool]]
    """The stems of each, and whether it denies them."""


@dataclass(frozen=True)
class Reading:
    passages: list[Passage]
    sentences: dict[str, str]
    """Word for word, each with its heading."""
    whole: str
    stems: frozenset[str]
    amounts: list[Amount]
    quantities: list[Quantity]

    def support_for(self, words: str) -> tuple[float, str]:
        """How much of a claim the best passage has in it, if enough, and its heading."""
        claimed = stems_of(words)
        best = max(self.passages, key=lambda each: len(claimed & each.stems), default=None)
        if (
            not (best and claimed)
            or {each for each in claimed if _DECISIVE.fullmatch(each)} - self.stems
        ):
            return 0, ""
        share = len(claimed & best.stems) / len(claimed)
        return (share if share > _ENOUGH_IN_COMMON else 0), best.heading

    def contradicts(self, words: str) -> bool:
        """Whether it says nearly these words, but only ever with the opposite sense."""
        claimed, is_denied = _sense(words)
        senses = {
            is_denial
            for passage in self.passages
            for stems, is_denial in passage.clauses
            if len(claimed & stems) >= max(2, _NEARLY_THE_SAME * len(claimed))
        }
        return senses == {not is_denied}

    def has_amount(self, amount: Amount) -> bool:
        return any(
            each.value == amount.value
            and (not amount.currencies or each.currencies & amount.currencies)
            for each in self.amounts
        ) or any(each.number == amount.value > 99 and not each.unit for each in self.quantities)

    def has_quantity(self, said: Quantity) -> bool:
        return any(
            each.minutes == said.minutes
            if each.minutes and said.minutes
            else each.number == said.number
            and (each.unit == said.unit or "" in (each.unit, said.unit))
            for each in self.quantities
        )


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
        clauses = [_sense(each.words) for each in clauses_in(text)]
        about = spelling.respell(fold(f"{title} {heading}")).low
        passages.append(Passage(heading, stems_of(f"{about} {text.low}"), clauses))
    whole = spelling.respell(fold("\n".join(bodies)))
    amounts, quantities = figures_in(whole)
    stems = frozenset[str]().union(*(each.stems for each in passages))
    return Reading(passages, sentences, verbatim(" ".join(bodies)), stems, amounts, quantities)


def figures_in(text: Text) -> tuple[list[Amount], list[Quantity]]:
    amounts = list(figures.amounts_in(text))
    priced = {at for each in amounts for at in range(*each.span)}
    return amounts, [each for each in figures.quantities_in(text) if each.span[0] not in priced]


def verbatim(words: str) -> str:
    """All but the spacing, capitals and marks of quotation. Look-alike letters stay apart."""
    return " ".join(re.sub('["“”*]', "", words.replace("’", "'")).lower().split()).strip(" .,:;>-")


def stems_of(words: str) -> frozenset[str]:
    extras = {f"#{topic}" for topic in topics.extras_in(words)}
    words = topics.ANY_EXTRA.sub(" ", words)
    for pattern, meaning in _SYNONYMS.items():
        words = pattern.sub(meaning, words)
    content = [word for word in re.findall("[a-z]+", words) if not is_filler(word)]
    return frozenset({*map(_stemmer.stem_word, content), *extras})


def _sense(words: str) -> tuple[frozenset[str], bool]:
    """To call something free is to deny a fee."""
    stems = stems_of(words)
    if "free" in stems:
        return stems - {"free"} | {"fee"}, not re.search(r"\bnot (?:\w+ )?free", words)
    return stems, denies(words)
