"""A claim about policy rests on a live article that this conversation retrieved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rebooking.models import Offer
from rebooking.verification import name_key
from review.models import ArticleVersion
from review.validation import articles
from review.validation.reading import rules
from review.validation.reading.clauses import Clause
from review.validation.reading.figures import Amount, Quantity
from review.validation.reading.text import Span, Text
from review.validation.records import Records
from review.validation.report import Finding
from review.validation.sheet import Sheet

_SHORTEST_QUOTATION = 4
_SHORTEST_FRAGMENT = 6
_NO_SOURCE = "No live article that this conversation retrieved says this."
_NOT_RETRIEVED = "This is not a live article that this conversation retrieved."
_OTHER_FIGURE = "The article that this rests on does not give this figure."


@dataclass(frozen=True)
class Source:
    slug: str
    version: int
    title: str
    markdown: str

    @property
    def reading(self) -> articles.Reading:
        return articles.read(self.title, self.markdown)

    def cited(self, heading: str = "") -> dict[str, Any]:
        return {"slug": self.slug, "version": self.version, "title": self.title, "heading": heading}


class Citations:
    def __init__(self, records: Records, sheet: Sheet) -> None:
        self.records, self.sheet = records, sheet

    @cached_property
    def sources(self) -> list[Source]:
        retrieved = dict.fromkeys((each["slug"], each["version"]) for each in self.records.sources)
        live = {(each.slug, each.version): each for each in _live({slug for slug, _ in retrieved})}
        return [live[key] for key in retrieved if key in live]

    def without_quotations(self, original: str, text: Text) -> Text:
        """Check the articles that are named, and take out their titles and their own words."""
        named = list(self._named(text))
        return text.without([*named, *(self._quoted(original, text) if self.sources else ())])

    def check(
        self,
        clauses: list[Clause],
        amounts: dict[Clause, list[Amount]],
        quantities: dict[Clause, list[Quantity]],
    ) -> set[Clause]:
        """Returns the clauses that speak of policy, whose figures are no facts about the booking."""
        spoken_for: set[Clause] = set()
        for rule in filter(None, map(rules.rule_in, clauses)):
            if rule.granted_by and all(map(self._is_granted, rule.granted_by)):
                continue
            before, after = rule.clause.previous, rule.clause.next
            parts = [rule.clause, *(each for each in (before, after) if each and each.is_condition)]
            said = [each for part in parts for each in amounts[part] if not self._is_own(each)]
            counted = [each for part in parts for each in quantities[part]]
            if self._rest_on_an_article(rule.clause, said, counted):
                spoken_for.update(parts)
        return spoken_for

    def _rest_on_an_article(
        self, clause: Clause, amounts: list[Amount], quantities: list[Quantity]
    ) -> bool:
        quantities = [each for each in quantities if each.unit or each.number > 1]
        candidates = []
        for source in self.sources:
            share, heading = source.reading.support_for(clause.words)
            if share and not source.reading.contradicts(clause.words):
                missing = [each.span for each in amounts if not source.reading.has_amount(each)]
                missing += [
                    each.span for each in quantities if not source.reading.has_quantity(each)
                ]
                candidates.append((missing, share, source, heading))
        if not candidates:
            self.sheet.object(Finding.Kind.CITATION, clause.text, clause.span, _NO_SOURCE)
            return False
        missing, _, source, heading = min(candidates, key=lambda each: (len(each[0]), -each[1]))
        for span in missing:
            self.sheet.object(Finding.Kind.CITATION, clause.text, span, _OTHER_FIGURE)
        self.sheet.cite(source.cited(heading))
        for span in [each.span for each in amounts] + [each.span for each in quantities] or [
            clause.span
        ]:
            self.sheet.confirm(clause.text, span, f"Article: {source.title}")
        return True

    def _is_own(self, amount: Amount) -> bool:
        sums = (each.amount for each in self.records.sums() if each.kinds)
        return any(amount.is_worth(each.decimal, each.currency) for each in sums)

    def _is_granted(self, right: str) -> bool:
        """Whether this booking's records bear it out."""
        records = self.records
        standing = [each for each in records.offers if each.state != Offer.State.WITHDRAWN]
        if right == "free":
            flights = [each for each in standing if each.kind == Offer.Kind.ITINERARY]
            costs = any(each.amount_minor for each in flights)
            return not costs and (bool(standing) or records.is_disrupted)
        kind = right.removeprefix("no ")
        is_there = any(kind in (each.kind, each.ground) for each in standing) or any(
            kind in each.kinds for each in records.owed
        )
        return is_there if kind == right else kind == "refund" and not is_there

    def _named(self, text: Text) -> Iterator[Span]:
        namings = list(rules.namings_in(text))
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
                self.sheet.cite(source.cited())
                self.sheet.confirm(text, span, f"Article: {source.title}")
                yield span
            elif naming.is_certain and not self._is_quotation(naming.name):
                self.sheet.object(Finding.Kind.CITATION, text, naming.span, _NOT_RETRIEVED)
            elif slug and re.search(
                r"article|source", text.low[max(0, span[0] - 16) : span[1] + 9]
            ):
                self.sheet.object(Finding.Kind.CITATION, text, span, _NOT_RETRIEVED)

    def _source(self, slug: str) -> Source | None:
        return next((each for each in self.sources if each.slug == slug), None)

    def _is_quotation(self, words: str) -> bool:
        return any(articles.verbatim(words) in each.reading.whole for each in self.sources)

    def _article_called(self, name: str) -> tuple[str, int]:
        """The article whose title or slug the name begins with, and how long that is."""
        for word in reversed(list(re.finditer(r"\w+", name))[:20]):
            if slug := self._titles.get(name_key(name[: word.end()])):
                return slug, word.end()
        return "", 0

    @cached_property
    def _titles(self) -> dict[str, str]:
        """Retired and outdated ones too."""
        named = ArticleVersion.objects.order_by("id").values_list("title", "article__slug")
        every = [*named, *((each.title, each.slug) for each in self.sources)]
        return {name_key(name): slug for title, slug in every for name in (slug, title)}

    @cached_property
    def _headings(self) -> set[str]:
        passages = (each for source in self.sources for each in source.reading.passages)
        headings = {name_key(each.heading) for each in passages if each.heading}
        return headings - {name_key(each.title) for each in self.sources}

    def _quoted(self, original: str, text: Text) -> Iterator[Span]:
        for span, is_marked in _could_be_quoted(text):
            words = articles.verbatim(original[slice(*text.in_original(span))])
            length = len(words.split())
            for source in self.sources:
                is_fragment = is_marked and length >= _SHORTEST_FRAGMENT
                reading = source.reading
                if words in reading.sentences or (is_fragment and words in reading.whole):
                    if length >= _SHORTEST_QUOTATION:
                        self.sheet.cite(source.cited(reading.sentences.get(words, "")))
                        self.sheet.confirm(text, span, f"Quoted from: {source.title}")
                    yield span[0], span[1] - (text.plain[span[1] - 1] in ".!?")
                    break


def _could_be_quoted(text: Text) -> Iterator[tuple[Span, bool]]:
    """Each sentence, what follows a lead-in to it, and whatever is in quotation marks."""
    for start, end in text.sentences():
        lead_ins = list(re.finditer(r'[:,] (?=")|: ', text.plain[start : end - 1]))[:3]
        for skipped in (0, *(each.end() for each in lead_ins)):
            yield (start + skipped, end), False
    yield from ((found.span(1), True) for found in re.finditer(r'"([^"]+)"', text.plain))


def _live(slugs: set[str]) -> list[Source]:
    live = ArticleVersion.live().filter(article__slug__in=slugs)
    return [Source(*row) for row in live.values_list("article__slug", "number", "title", "text")]
