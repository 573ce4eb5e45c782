"""The `understand` command, for trying the built-in engine's intent classifier on messages."""

import json
import sys
from functools import cache
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from agent.language import hub
from agent.language.hub import EmbeddingsUnavailable, fetch_model
from agent.language.multilingual import MultilingualEmbedder
from agent.language.reader import Reader, multilingual_classifier


class Command(BaseCommand):
    help = (
        'Reads JSON lines of {"text"} from standard input, and writes the built-in engine\'s '
        '{"intent", "confidence"} for each.'
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        folder = settings.DESK_EMBEDDINGS
        multilingual = cache(
            lambda: multilingual_classifier(
                MultilingualEmbedder(fetch_model(folder, hub.MULTILINGUAL))
            )
        )
        try:
            self._answer_each_line(Reader(fetch_model(folder), multilingual))
        except EmbeddingsUnavailable as error:
            raise CommandError(str(error)) from None

    def _answer_each_line(self, reader: Reader) -> None:
        bad_lines = 0
        for number, line in enumerate(sys.stdin.buffer, start=1):
            answer: dict[str, object] = {"intent": None, "confidence": None}
            if (text := _text_of(line)) is None:
                # It still gets an output line, so that later answers stay aligned with their input.
                self.stderr.write(f'Line {number} is not JSON like {{"text": "Rebook me"}}.')
                bad_lines += 1
            else:
                reading = reader.read(text)
                answer = {"intent": reading.intent, "confidence": reading.confidence}
            self.stdout.write(json.dumps(answer))
            self.stdout.flush()
        if bad_lines:
            raise CommandError(f"Lines that could not be read: {bad_lines}.")


def _text_of(line: bytes) -> str | None:
    try:
        text = json.loads(line)["text"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return text if isinstance(text, str) else None
