"""Finds the passages of live articles that answer a question, by embedding and by keyword."""

import math
import re
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray
from py_rust_stemmers import SnowballStemmer  # type: ignore[import-untyped]

from agent.language.embeddings import Embedder
from rebooking.core.languages import ENGLISH, english_name
from rebooking.core.phrases import in_language
from review.articles import markup
from review.articles.translating import Words
from review.checks.parsing import lexicon
from review.models import MAX_MESSAGE_LENGTH, ArticleVersion

MAX_CITED = 3
FITS_FROM = 0.35
"""The lowest score, from 0 to 1, worth quoting. Below it, saying nothing is better."""
_FITS_ACROSS_LANGUAGES_FROM = 0.38
_KEYWORD_SHARE = 0.2
_BEHIND_THE_BEST = 0.12


@dataclass(frozen=True)
class Passage:
    slug: str
    version: int
    title: str
    heading: str
    text: str


@dataclass(frozen=True)
class Match:
    passage: Passage
    meaning: float
    keywords: float
    score: float
    fits: bool


def search(
    query: str, embedder: Embedder, *, limit: int = MAX_CITED, language: str = ENGLISH
) -> list[Passage]:
    """Return the passages worth citing, best first. An empty list means that nothing fits."""
    found = closest(query, embedder, limit=limit, language=language)
    return [match.passage for match in found if match.fits]


def closest(query: str, embedder: Embedder, *, limit: int, language: str = ENGLISH) -> list[Match]:
    """Return the nearest passages with their scores, whether they fit or not.

    A question in another language needs the multilingual embedder, which compares it with the
    English. Its keywords are looked for in the translations.
    """
    index, query = _cache_for(language).current(embedder), query[:MAX_MESSAGE_LENGTH]
    if index is None or not query.strip():
        return []
    meaning = index.by_meaning(embedder.embed([query])[0])
    keywords = index.by_keyword(query, language)
    scores = (1 - _KEYWORD_SHARE) * meaning + _KEYWORD_SHARE * keywords
    least = FITS_FROM if language == ENGLISH else _FITS_ACROSS_LANGUAGES_FROM
    enough = max(least, scores.max() - _BEHIND_THE_BEST)
    return [
        Match(
            index.passages[at],
            meaning=float(meaning[at]),
            keywords=float(keywords[at]),
            score=float(scores[at]),
            fits=bool(scores[at] >= enough),
        )
        for at in np.argsort(-scores, kind="stable")[:limit]
    ]


def warm_up(embedder: Embedder, language: str = ENGLISH) -> None:
    """Index the articles, so that the first question need not wait for it."""
    _cache_for(language).current(embedder)


@dataclass(frozen=True)
class _Embedded:
    """One article version's passages, with vectors for their texts and their headings."""

    passages: list[Passage]
    vectors: NDArray[np.float32]
    topics: NDArray[np.float32]


def _embed(version: ArticleVersion, embedder: Embedder) -> _Embedded:
    passages = [
        Passage(version.article.slug, version.number, version.title, heading, text)
        for heading, text in markup.passages(version.text)
    ]
    return _Embedded(
        passages,
        vectors=embedder.embed([_in_full(passage) for passage in passages]),
        topics=embedder.embed([passage.heading or passage.title for passage in passages]),
    )


def _in_full(passage: Passage) -> str:
    return f"{passage.title}. {passage.heading}\n{passage.text}"


def _passage_stems(passage: Passage, language: str) -> set[str]:
    parts = (passage.title, passage.heading, passage.text)
    return _stems(" ".join(in_language(Words(part), language) for part in parts), language)


def _stems(text: str, language: str) -> set[str]:
    if language != ENGLISH:  # Most of a language's filler words are short.
        words = re.findall(r"\w{4,}|[0-9]+", text.lower())
        with suppress(ValueError):  # Snowball lacks some languages.
            words = SnowballStemmer(english_name(language).lower()).stem_words(words)
        return set(map(anyascii, words))
    words = re.findall(r"[a-z]{2,}|[0-9]+", re.sub(r"\w+n't|'\w+", "", anyascii(text).lower()))
    return set(lexicon.STEMMER.stem_words([word for word in words if not lexicon.is_filler(word)]))


class _Index:
    """A search index over a fixed set of versions. It is immutable, so threads may share it."""

    def __init__(self, versions: Sequence[_Embedded]) -> None:
        self.passages = [passage for version in versions for passage in version.passages]
        self._vectors = np.concatenate([version.vectors for version in versions])
        self._topics = np.concatenate([version.topics for version in versions])
        self._stems_in = cache(
            lambda language: [_passage_stems(passage, language) for passage in self.passages]
        )

    def by_meaning(self, question: NDArray[np.float32]) -> NDArray[np.float32]:
        """Score each passage by its similarity to the question.

        A matching heading can raise the score.
        """
        whole = self._vectors @ question
        return np.maximum(whole, (whole + self._topics @ question) / 2).clip(0, 1)

    def by_keyword(self, question: str, language: str) -> NDArray[np.float32]:
        """Score each passage by how much of the question it covers. Rare words count most."""
        each, asked = self._stems_in(language), _stems(question, language)
        uses = Counter(stem for stems in each for stem in stems & asked)
        # A word that no article uses counts as the rarest, and is the best sign of another topic.
        rarity = {stem: 1 + math.log((len(each) + 1) / (max(uses[stem], 1) + 1)) for stem in asked}
        covered = [sum(rarity[stem] for stem in stems & asked) for stems in each]
        return np.array(covered, dtype=np.float32) / (sum(rarity.values()) or 1)


_Key = tuple[str, int, str]


class _IndexCache:
    """Keeps the index current.

    It reads which versions are live at every search, and embeds only new ones.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._embedded: dict[_Key, _Embedded] = {}
        self._index: _Index | None = None

    def current(self, embedder: Embedder) -> _Index | None:
        with self._lock:
            # Check again after embedding, which takes long enough for an article to be retired.
            while (live := self._live()).keys() != self._embedded.keys():
                embedded = {
                    key: self._embedded.get(key) or _embed(self._version(pk), embedder)
                    for key, pk in live.items()
                }
                self._index = _Index(list(embedded.values())) if embedded else None
                self._embedded = embedded
            return self._index

    def _live(self) -> dict[_Key, int]:
        # The key includes the digest, since a database restored from a backup reuses version
        # numbers.
        rows = ArticleVersion.live().values_list("pk", "article__slug", "number", "digest")
        return {(slug, number, digest): pk for pk, slug, number, digest in rows.order_by("pk")}

    def _version(self, pk: int) -> ArticleVersion:
        return ArticleVersion.objects.select_related("article").get(pk=pk)


_indexes, _multilingual_indexes = _IndexCache(), _IndexCache()


def _cache_for(language: str) -> _IndexCache:
    return _indexes if language == ENGLISH else _multilingual_indexes
