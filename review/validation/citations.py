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
from review.validation.reading import rules, spelling, titles, topics
from review.validation.reading.clauses import Clause, clauses_in
from review.validation.reading.figures import Amount, Quantity
from review.validation.reading.text import Span, Text, fold
from review.validation.records import Records
from review.validation.report import Finding
from review.validation.sheet import Sheet

_SHORTEST_QUOTATION = 4
_SHORTEST_FRAGMENT = 6
_ON_AUTHORITY = re.compile(r"(?:by|under) [\w ]{1,30}")
_OWN_FEE = re.compile(r"\b(?:your|the|an?) (?:\S+ ){0,2}fee\b")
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
        """Returns the clauses that speak of policy, whose figures are not the booking's."""
        spoken_for: set[Clause] = set()
        for rule in filter(None, map(rules.rule_in, clauses)):
            if rule.granted_by and all(map(self._is_granted, rule.granted_by)):
                continue
            if self._states_own_fee(rule.clause, amounts[rule.clause]):
                continue
            before, after = rule.clause.previous, rule.clause.next
            parts = [rule.clause, *(each for each in (before, after) if each and each.is_condition)]
            said = [each for part in parts for each in amounts[part] if not self._is_own(each)]
            counted = [each for part in parts for each in quantities[part]]
            if self._rest_on_an_article(rule.clause, said, counted):
                spoken_for.update(parts)
            elif rule.clause.body.rstrip(".") in self._terms:
                self.sheet.confirm(rule.clause.text, rule.clause.span, "The terms of this booking")
                spoken_for.add(rule.clause)
            else:
                kind, clause = Finding.Kind.CITATION, rule.clause
                self.sheet.object(kind, clause.text, clause.span, _NO_SOURCE)
        return spoken_for

    def _rest_on_an_article(
        self, clause: Clause, amounts: list[Amount], quantities: list[Quantity]
    ) -> bool:
        quantities = [each for each in quantities if each.unit or each.number > 1]
        lead_in = clause.previous.words if clause.previous else ""
        words = f"{lead_in} {clause.words}" if _ON_AUTHORITY.fullmatch(lead_in) else clause.words
        candidates = []
        for source in self.sources:
            share, heading = source.reading.support_for(words)
            if share and not source.reading.contradicts(clause.words):
                missing = [each.span for each in amounts if not source.reading.has_amount(each)]
                missing += [
                    each.span for each in quantities if not source.reading.has_quantity(each)
                ]
                candidates.append((missing, share, source, heading))
        if not candidates:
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

    @cached_property
    def _terms(self) -> set[str]:
        """The clauses in which the desk itself words this booking's fare rules and waivers."""
        said = spelling.respell(fold(" ".join(each.sentence for each in self.records.terms)))
        return {each.body.rstrip(".") for each in clauses_in(said)}

    def _is_own(self, amount: Amount) -> bool:
        sums = (each.amount for each in self.records.sums() if each.kinds)
        return any(amount.is_worth(each.decimal, each.currency) for each in sums)

    def _states_own_fee(self, clause: Clause, amounts: list[Amount]) -> bool:
        """The fare's fee needs no article. Whether it is the right one is for `Amounts`."""
        if not (amounts and clause.has(_OWN_FEE)) or topics.extras_in(clause.words):
            return False
        return any(each.fee for each in self.records.terms) and all(map(self._is_own, amounts))

    def _is_granted(self, right: str) -> bool:
        """Whether this booking's records bear it out."""
        records = self.records
        standing = [each for each in records.offers if each.state != Offer.State.WITHDRAWN]
        if right == "free":
            flights = [each for each in standing if each.kind == Offer.Kind.ITINERARY]
            costs = any(each.amount_minor for each in flights)
            is_free = standing or any(each.is_free for each in records.terms)
            return bool(is_free) and not costs
        if right == "waiver":
            return any(each.waiver for each in records.terms)
        kind = right.removeprefix("no ")
        is_there = any(kind in (each.kind, each.ground) for each in standing) or any(
            kind in each.kinds for each in records.owed
        )
        is_there = is_there or any(each.back and each.kind == kind for each in records.terms)
        return is_there if kind == right else kind == "refund" and not is_there

    def _named(self, text: Text) -> Iterator[Span]:
        namings = list(titles.namings_in(text))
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
        for span, is_marked in titles.possible_quotations(text):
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


def _live(slugs: set[str]) -> list[Source]:
    live = ArticleVersion.live().filter(article__slug__in=slugs)
    return [Source(*row) for row in live.values_list("article__slug", "number", "title", "text")]
