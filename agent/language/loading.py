"""Loads the embedder and the classifier once in each process.

Call `embedder()` or `classifier()`. If the model cannot be loaded, they open its circuit breaker
and raise `Unavailable`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from django.conf import settings

from agent import breakers
from agent.language.classifier import Classifier
from agent.language.embeddings import Embedder, EmbeddingsUnavailable, fetch_model

Part = TypeVar("Part")
_SECONDS_BETWEEN_TRIES = 60


class Unavailable(Exception):
    """The embedding model cannot be loaded. The message tells an operator why."""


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
                    raise Unavailable(self._failure[1])
                try:
                    self._part = self.load()
                except Unavailable as cause:
                    self._failure = (time.monotonic() + _SECONDS_BETWEEN_TRIES, str(cause))
                    raise
            return self._part


def fetch() -> Path:
    """Download the model's files if they are missing. Start-up waits only for this."""
    with _noting_failure():
        return fetch_model(settings.DESK_EMBEDDINGS)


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
        raise Unavailable(str(error)) from None


embedder = Loaded(lambda: _load(Embedder))
classifier = Loaded(lambda: _load(Classifier))
