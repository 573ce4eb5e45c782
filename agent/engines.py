"""The model that answers. The built-in one is loaded once a process, and says when it cannot be."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction

from agent.builtin.embeddings import Embedder, EmbeddingsUnavailable, fetch_model
from agent.models import Outage
from rebooking.core.alerts import Topic, raise_alert

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_PART = "embeddings"
_SECONDS_BETWEEN_TRIES = 60


class Unavailable(Exception):
    pass


class _BuiltIn:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: Model | None = None
        self._cause = ""
        self._failed_at = float("-inf")

    def __call__(self) -> "Model":
        with self._lock:
            if self._model is None:
                if time.monotonic() - self._failed_at < _SECONDS_BETWEEN_TRIES:
                    raise Unavailable(self._cause)
                self._model = self._load()
            return self._model

    def fetch(self) -> Path:
        """Get the files, which is all that a start needs to wait for."""
        with self._noting_failure():
            return fetch_model(settings.DESK_EMBEDDINGS)

    def _load(self) -> "Model":
        from agent.builtin import engine, intents  # Seconds to import.

        folder = self.fetch()
        with self._noting_failure():
            loaded = engine.as_model(intents.IntentClassifier(Embedder(folder)))
        Outage.objects.filter(part=_PART).delete()
        return loaded

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except EmbeddingsUnavailable as error:
            self._cause, self._failed_at = str(error), time.monotonic()
            with transaction.atomic():
                _, is_new = Outage.objects.update_or_create({"cause": self._cause}, part=_PART)
                if is_new:
                    raise_alert(Topic.ASSISTANT_DOWN, self._cause)
            raise Unavailable(self._cause) from None


model = _BuiltIn()


def warm_up() -> None:
    """Spare the first passenger the wait."""
    import agent.loop  # noqa: F401

    with suppress(Unavailable):
        model()
