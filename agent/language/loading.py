"""Loads the embedders and the reader once in each process.

If the English model cannot be loaded, `embedder()` and `reader()` open its circuit breaker and
raise `EmbeddingsUnavailable`. The multilingual one has a breaker of its own, and only what needs it
goes to people.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from django.conf import settings

from agent import breakers
from agent.language import hub
from agent.language.classifier import Classifier
from agent.language.embeddings import Embedder, EnglishEmbedder
from agent.language.hub import EmbeddingsUnavailable, fetch_model
from agent.language.multilingual import MultilingualEmbedder
from agent.language.reader import Reader, multilingual_classifier
from rebooking.core.languages import ENGLISH

Part = TypeVar("Part")
_SECONDS_BETWEEN_TRIES = 60
_SECONDS_BETWEEN_DOWNLOADS = 600


class Loaded(Generic[Part]):
    """A lazily loaded value. After a failure, it tries again at most once a minute."""

    def __init__(self, load: Callable[[], Part]) -> None:
        self.load = load
        self._lock = threading.Lock()
        self._part: Part | None = None
        self._failure: tuple[float, str] | None = None

    def __call__(self) -> Part:
        with self._lock:
            if self._part is None:
                if self._failure and time.monotonic() < self._failure[0]:
                    raise EmbeddingsUnavailable(self._failure[1])
                try:
                    self._part = self.load()
                except EmbeddingsUnavailable as cause:
                    self._failure = (time.monotonic() + _SECONDS_BETWEEN_TRIES, str(cause))
                    raise
            return self._part


def fetch() -> Path:
    """Download the model's files if they are missing. Start-up waits only for this."""
    with _noting_failure():
        return fetch_model(settings.DESK_EMBEDDINGS)


def fetch_multilingual() -> None:
    """Download the multilingual model if it is missing, and keep trying. Run it in a thread."""
    while True:
        try:
            fetch_model(settings.DESK_EMBEDDINGS, hub.MULTILINGUAL)
            return
        except EmbeddingsUnavailable as cause:
            print(f"{cause}\nUntil then, messages not in English go to people.", file=sys.stderr)
            time.sleep(_SECONDS_BETWEEN_DOWNLOADS)


def _load(make: Callable[[Path], Part]) -> Part:
    folder = fetch()
    with _noting_failure():
        loaded = make(folder)
    breakers.close(breakers.EMBEDDINGS)
    return loaded


@contextmanager
def _noting_failure() -> Iterator[None]:
    try:
        yield
    except EmbeddingsUnavailable as error:
        breakers.record_failure(breakers.EMBEDDINGS, str(error), at_once=True)
        raise


def _load_multilingual() -> MultilingualEmbedder:
    """Load it if it is there. A passenger's message never waits for so large a download."""
    if folder := hub.find_model(settings.DESK_EMBEDDINGS, hub.MULTILINGUAL):
        return MultilingualEmbedder(folder)
    raise EmbeddingsUnavailable(f"The model {hub.MULTILINGUAL.name} is not downloaded yet.")


@cache
def _other_languages() -> Classifier[MultilingualEmbedder]:
    """Return the multilingual classifier, and open or close its breaker.

    That is done outside `Loaded`'s lock, for which a thread in a transaction may be waiting.
    """
    try:
        classifier = _multilingual_classifier()
    except EmbeddingsUnavailable as error:
        cause = f"Messages that are not in English go to people, unread for danger. {error}"
        breakers.record_failure(breakers.MULTILINGUAL, cause, at_once=True)
        raise EmbeddingsUnavailable(cause) from error
    breakers.close(breakers.MULTILINGUAL)
    return classifier


embedder = Loaded(lambda: _load(EnglishEmbedder))
multilingual_embedder = Loaded(_load_multilingual)
_multilingual_classifier = Loaded(lambda: multilingual_classifier(multilingual_embedder()))
reader = Loaded(lambda: _load(lambda folder: Reader(folder, _other_languages)))


def embedder_for(language: str) -> Embedder:
    """Return the embedder that finds articles for a question in this language."""
    return embedder() if language == ENGLISH else multilingual_embedder()
