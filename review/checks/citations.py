"""Checks that a claim about policy comes from a live article that this conversation retrieved.

A quotation must match word for word. A paraphrase is compared by word stems, negation and figures.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from typing import Any

from rebooking.bookings import parties
from rebooking.bookings.names import name_key
from rebooking.core import airlines
from review.articles import markup
from review.checks.parsing import figures, lexicon
from review.checks.parsing.grammar import Statement, clauses_in, denies
from review.checks.parsing.lexicon import any_of, is_filler, is_plain, stem, stems
from review.checks.parsing.text import Span, Text, fold, respell
from review.checks.records import Records
from review.checks.report import Fact, Finding, ReportBuilder
from review.models import ArticleVersion

_MIN_QUOTATION_WORDS = 4
_MIN_FRAGMENT_WORDS = 6
_OF_TERMS = re.compile(
    r"fare|trip|chang|cancel|refund|voucher|bank|differ|, not |flown|cause|owed|adult"
)
_NOT_RETRIEVED = "This is not a live article that this conversation retrieved."

Stems = frozenset[str]
Figure = tuple[str, Decimal]
"""A figure's unit or currency, and its value."""


@dataclass(frozen=True)
class Passage:
    """One section of an article, parsed for comparison."""

    heading: str
    words: str
    topic: Stems
    """The stems of its title and heading."""
    clauses: list[tuple[Stems, bool, bool]]
    """For each clause: its stems, whether it is negated, and whether its sentence has a condition.
    """
    figures: list[tuple[Figure, Stems]]


@dataclass(frozen=True)
class ArticleText:
    """An article's text, parsed."""

    passages: list[Passage]
    sentences: dict[str, str]
    """Each sentence, word for word, with its heading."""
    whole: str


@dataclass(frozen=True)
class Source:
    """One live version of an article."""

    slug: str
    version: int
    title: str
    markdown: str

    @property
    def parsed(self) -> ArticleText:
        return _read_article(self.title, self.markdown)

    def cited(self, heading: str = "") -> dict[str, Any]:
        return {"slug": self.slug, "version": self.version, "title": self.title, "heading": heading}


@dataclass(frozen=True, order=True)
class Match:
    """How well a passage supports a statement. The better match is the greater."""

    share: float
    is_faithful: bool
    """Whether it keeps to an unconditional clause's words, so nobody need compare the two."""
    heading: str


class Citations:
    """The articles that one reply may cite."""

    def __init__(self, records: Records, report: ReportBuilder) -> None:
        self.records, self.report = records, report

    @cached_property
    def sources(self) -> list[Source]:
        retrieved = dict.fromkeys(
            (source["slug"], source["version"]) for source in self.records.sources
        )
        live = {
            (source.slug, source.version): source
            for source in _live({slug for slug, _ in retrieved})
        }
        return [live[key] for key in retrieved if key in live]

    def without_quotations(self, original: str, text: Text) -> Text:
        """Check the articles that are named, and remove their titles and quotations."""
        named = list(self._named(text))
        quoted = self._quoted(original, text) if self.sources else ()
        return text.without([*named, *quoted, *self._desks_own(text)])

    def support_for(self, statement: Statement) -> tuple[Match, Source] | None:
        """Return the retrieved passage that best supports the statement, if any does."""
        found = (
            (match, source)
            for source in self.sources
            for passage in source.parsed.passages
            if (match := _match_passage(passage, statement))
        )
        return max(found, key=lambda pair: pair[0], default=None)

    def _desks_own(self, text: Text) -> Iterator[Span]:
        """Yield the spans that repeat the desk's wording of this booking's terms or cards."""
        if not _OF_TERMS.search(text.low):
            return
        records = self.records
        own = [*(quote.sentence for quote in records.terms), records.rights.refund_right]
        own += [
            records.rights.why_no_compensation,
            parties.CHILD_ALONE,
            parties.INFANT_WITHOUT_A_LAP,
        ]
        own += [segment.flight.cause_in_words for segment in records.segments]
        marks = [mark.text for offer in records.cards for mark in offer.marks]
        known: dict[str, Fact.Kind | None] = {
            re.escape(folded.low[slice(*at)].rstrip(".")): kind
            for said, kind in ((own, None), (marks, Fact.Kind.DIFFERENCES))
            for folded in [fold("\n".join(said))]
            for at in folded.sentences()
        }
        booked = {segment.flight.carrier for segment in records.current}
        codes = {flight.operator for flight in records.flights} - booked
        names = (re.escape(fold(name).low) for name in (*map(airlines.name, codes), *codes))
        if others := "|".join(names):
            flown_by = rf"flown by (?:{others})(?:(?:,| or| and) (?:{others}))*"
            known[flown_by] = Fact.Kind.DIFFERENCES
        for words, kind in known.items():
            for found in re.finditer(rf"(?:^|(?<=[.:;] )){words}(?=[.;]|$)", text.low, re.M):
                self.report.confirm(
                    text, found.span(), "The terms of this booking and its cards", kind
                )
                yield found.span()

    def _named(self, text: Text) -> Iterator[Span]:
        namings = list(_namings_in(text))
        for naming in namings:
            key = name_key(naming.name)
            if key in self._headings:
                yield naming.span
                continue
            slug, length = self._article_called(naming.name)
            span = (naming.span[0], naming.span[0] + length)
            if slug and self.records.backing.by_staff and not self._source(slug):
                self.sources += _live({slug})
            if source := self._source(slug):
                self.report.cite(source.cited())
                self.report.confirm(text, span, f"Article: {source.title}")
                yield span
            elif naming.is_certain and not self._is_quotation(naming.name):
                self.report.stop(Finding.Kind.CITATION, text, naming.span, _NOT_RETRIEVED)
            elif slug and re.search(
                r"article|source", text.low[max(0, span[0] - 16) : span[1] + 9]
            ):
                self.report.stop(Finding.Kind.CITATION, text, span, _NOT_RETRIEVED)

    def _source(self, slug: str) -> Source | None:
        return next((source for source in self.sources if source.slug == slug), None)

    def _is_quotation(self, words: str) -> bool:
        return any(_verbatim(words) in source.parsed.whole for source in self.sources)

    def _article_called(self, name: str) -> tuple[str, int]:
        """Return the article whose title or slug begins the name, and the length matched."""
        for word in reversed(list(re.finditer(r"\w+", name))[:20]):
            if slug := self._titles.get(name_key(name[: word.end()])):
                return slug, word.end()
        return "", 0

    @cached_property
    def _titles(self) -> dict[str, str]:
        """Every article's slug by its title and slug, including retired and outdated versions."""
        named = ArticleVersion.objects.order_by("id").values_list("title", "article__slug")
        every = [*named, *((source.title, source.slug) for source in self.sources)]
        return {name_key(name): slug for title, slug in every for name in (slug, title)}

    @cached_property
    def _headings(self) -> set[str]:
        passages = (passage for source in self.sources for passage in source.parsed.passages)
        headings = {name_key(passage.heading) for passage in passages if passage.heading}
        return headings - {name_key(source.title) for source in self.sources}

    def _quoted(self, original: str, text: Text) -> Iterator[Span]:
        for span, is_marked in _possible_quotations(text):
            words = _verbatim(original[slice(*text.in_original(span))])
            length = len(words.split())
            for source in self.sources:
                is_fragment = is_marked and length >= _MIN_FRAGMENT_WORDS
                parsed = source.parsed
                if words in parsed.sentences or (is_fragment and words in parsed.whole):
                    if length >= _MIN_QUOTATION_WORDS:
                        self.report.cite(source.cited(parsed.sentences.get(words, "")))
                        self.report.confirm(text, span, f"Quoted from: {source.title}")
                    yield span[0], span[1] - (text.plain[span[1] - 1] in ".!?")
                    break


def _live(slugs: set[str]) -> list[Source]:
    if not slugs:
        return []
    live = ArticleVersion.live().filter(article__slug__in=slugs)
    return [Source(*row) for row in live.values_list("article__slug", "number", "title", "text")]


# Whether a passage says what a statement says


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


def _match_passage(passage: Passage, statement: Statement) -> Match | None:
    """Return how well the passage supports the statement, or None if it does not."""
    clause = statement.clause
    claimed, is_denial = _sense(clause.words)
    beside = [other for other in (clause.previous, clause.next) if other]
    beside = [
        other for other in beside if other.is_condition or clause.is_condition or len(claimed) < 3
    ]
    whole = claimed.union(*(_sense(other.words)[0] for other in beside))
    known = passage.topic | _sense(passage.words)[0]
    shared, added = whole & known, whole - known
    spans = [amount.span for amount in statement.amounts] + [
        quantity.span for quantity in statement.quantities
    ]
    own = {start - clause.sentence[0] for start, _ in spans}
    quoted = [figure for at, figure in _figures_of(statement.sentence).items() if at in own]
    # A figure in common counts for much, and an everyday word that is added for little.
    weight = len(shared) + 2 * len(quoted)
    share = weight / ((weight + sum(0.4 if is_plain(word) else 1 for word in added)) or 1)
    enough = _ENOUGH_FOR_A_PROMISE if clause.has(r"\bwill\b") else _ENOUGH_IN_COMMON
    if len(shared) < 2 or share <= enough or any(map(_DECISIVE.fullmatch, added)):
        return None
    if clause.has(_LIMIT) and not re.search(f"{_LIMIT.pattern}|until|must", passage.words):
        return None
    extras = {word for word in claimed if word.startswith("#")}
    waived = (said for said, is_denied, _ in passage.clauses if is_denied and "fee" in said)
    if clause.has(lexicon.FREE) and not any(extras <= waiver for waiver in waived):
        return None
    if not all(_gives(passage, *figure) for figure in quoted):
        return None
    most = max(len(claimed & said) for said, _, _ in passage.clauses)
    closest = [candidate for candidate in passage.clauses if len(claimed & candidate[0]) == most]
    agreeing = [candidate for candidate in closest if candidate[1] == is_denial]
    drops_a_condition = all(candidate[2] for candidate in closest) and not _CONDITION.search(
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
    """Whether the passage has the figure, and no other of its kind fits the same words better."""
    telling = {word for word in near - passage.topic - _UNTELLING if not is_plain(word)}
    fits = [
        (len(telling & words), other) for other, words in passage.figures if other[0] == figure[0]
    ]
    return (max((count for count, _ in fits), default=0), figure) in fits


@lru_cache(maxsize=256)
def _read_article(title: str, markdown: str) -> ArticleText:
    """Parse an article. It is cached by its text, so the cache cannot outlive an edit."""
    passages, bodies = [], []
    sentences: dict[str, str] = {}
    for heading, body in markup.passages(markdown):
        bodies.append(body)
        folded = fold(body)
        sentences |= {
            _verbatim(body[slice(*folded.in_original(at))]): heading for at in folded.sentences()
        }
        text = respell(folded)
        topic = _sense(respell(fold(f"{title} {heading}")).low)[0]
        clauses = [
            (*_sense(clause.words), bool(_CONDITION.search(text.low, *clause.sentence)))
            for clause in clauses_in(text)
        ]
        found = [_figures_of(text.low[slice(*at)]).values() for at in text.sentences()]
        if clauses:
            passages.append(Passage(heading, text.low, topic, clauses, [*chain(*found)]))
    return ArticleText(passages, sentences, _verbatim(" ".join(bodies)))


@lru_cache(maxsize=64)
def _figures_of(sentence: str) -> dict[int, tuple[Figure, Stems]]:
    """Map each figure's position to the figure and the stems of its part of the sentence."""
    amounts, quantities = figures.figures_in(Text.of(sentence))
    found = [
        (amount.span, (min(amount.currencies, default=""), amount.value)) for amount in amounts
    ]
    for quantity in quantities:
        is_working = re.search("business|working", sentence[slice(*quantity.span)])
        found.append(
            (
                quantity.span,
                (quantity.unit, (quantity.minutes or quantity.number) + bool(is_working)),
            )
        )
    found = sorted(entry for entry in found if entry[1][0] or entry[1][1] > 99)
    cuts = [0]
    for (before, _), (after, _) in pairwise(found):
        joint = _BETWEEN_FIGURES.search(sentence, before[1], after[0])
        cuts.append(joint.start() if joint else before[1])
    parts = (sentence[start:end] for start, end in pairwise([*cuts, len(sentence)]))
    return {
        span[0]: (figure, _sense(part)[0])
        for (span, figure), part in zip(found, parts, strict=False)
    }


def _verbatim(words: str) -> str:
    """Normalise spacing, case and quotation marks, and nothing else.

    Look-alike letters stay distinct.
    """
    return " ".join(re.sub('["“”*]', "", words.replace("’", "'")).lower().split()).strip(" .,:;>-")


@lru_cache(maxsize=512)
def _sense(words: str) -> tuple[Stems, bool]:
    """Return the words' stems, and whether they are negated.

    Calling something free negates a fee.
    """
    extras = {f"#{topic}" for topic in lexicon.extras_in(words)}
    is_denial = denies(words.replace("instead of", "")) or bool(lexicon.FREE.search(words))
    words = lexicon.FREE.sub(lambda free: f"fee {free[0]}", lexicon.ANY_EXTRA.sub(" ", words))
    for pattern, meaning in _SYNONYMS.items():
        words = pattern.sub(meaning, words)
    content = [word for word in re.findall("[a-z]+", words) if not is_filler(word)]
    return frozenset({*map(stem, content), *extras}), is_denial


# Where a reply names or quotes an article


_QUOTED = r'"(?P<name>[^"\n]{2,250}?)[,.]?"'
_ARTICLE = r"(?:article|guide|faq|help page|policy)s?"
_CALLED = r"(?: (?:on|about|called|titled|named))?"
_CERTAIN = [
    re.compile(rf"\b(?:{_ARTICLE}|according to|source)[,:]?{_CALLED} {_QUOTED}"),
    re.compile(rf"{_QUOTED} (?:help )?{_ARTICLE}\b"),
]
_POSSIBLE = [
    re.compile(_QUOTED),
    re.compile(rf"\b(?:our|the) (?P<name>(?:[\w-]+ ){{0,6}}?[\w-]+) {_ARTICLE}\b"),
    re.compile(rf"(?:\b{_ARTICLE}{_CALLED}|\bsource:|\[) ?(?P<name>[\w -]{{3,80}})"),
]


@dataclass(frozen=True)
class Naming:
    """Words that may name an article."""

    span: Span
    name: str
    """The words, which may run on past the title."""
    is_certain: bool
    """Whether they are presented as an article's title, even if there is no such article."""


def _namings_in(text: Text) -> Iterator[Naming]:
    for pattern in (*_CERTAIN, *_POSSIBLE):
        for found in pattern.finditer(text.low):
            yield Naming(found.span("name"), found["name"], pattern in _CERTAIN)


def _possible_quotations(text: Text) -> Iterator[tuple[Span, bool]]:
    """Yield each span that could be a quotation, and whether it is in quotation marks.

    These are each sentence, what follows a lead-in within it, and any quoted text.
    """
    for start, end in text.sentences():
        lead_ins = list(re.finditer(r'[:,] (?=")|: ', text.plain[start : end - 1]))[:3]
        for skipped in (0, *(lead_in.end() for lead_in in lead_ins)):
            yield (start + skipped, end), False
    yield from ((found.span(1), True) for found in re.finditer(r'"([^"]+)"', text.plain))
