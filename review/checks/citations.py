"""A claim about policy rests on a live article that this conversation retrieved."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rebooking.bookings.names import name_key
from review.checks import articles, titles
from review.checks.parsing.statements import Statement
from review.checks.parsing.text import Span, Text, fold
from review.checks.records import Records
from review.checks.report import Finding
from review.checks.sheet import Sheet
from review.models import ArticleVersion

_SHORTEST_QUOTATION = 4
_SHORTEST_FRAGMENT = 6
_OF_TERMS = re.compile(r"fare|trip|chang|cancel|refund|voucher|bank|differ|, not |flown")
_NOT_RETRIEVED = "This is not a live article that this conversation retrieved."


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
        quoted = self._quoted(original, text) if self.sources else ()
        return text.without([*named, *quoted, *self._desks_own(text)])

    def support_for(self, statement: Statement) -> tuple[articles.Match, Source] | None:
        """The retrieved passage that best says what the statement says, if any does."""
        found = (
            (match, source)
            for source in self.sources
            for passage in source.reading.passages
            if (match := articles.match(passage, statement))
        )
        return max(found, key=lambda each: each[0], default=None)

    def _desks_own(self, text: Text) -> Iterator[Span]:
        """Where it repeats the desk's own words for this booking's terms, rights or cards."""
        if not _OF_TERMS.search(text.low):
            return
        records = self.records
        own = [*(each.sentence for each in records.terms), records.rights.refund_right]
        own += [mark.text for offer in records.cards for mark in offer.marks]
        folded = fold("\n".join(own))
        known = {re.escape(folded.low[slice(*at)].rstrip(".")) for at in folded.sentences()}
        booked = {each.flight.carrier for each in records.current}
        if others := "|".join({each.carrier for each in records.flights} - booked).lower():
            known.add(rf"flown by (?:{others})(?:(?:,| or| and) (?:{others}))*")
        for words in known:
            for found in re.finditer(rf"(?:^|(?<=[.:;] )){words}(?=[.;]|$)", text.low, re.M):
                self.sheet.confirm(text, found.span(), "The terms of this booking and its cards")
                yield found.span()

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
