"""The `understand` command, for trying the built-in engine's intent classifier on messages."""

import json
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError

from agent.language.classifier import Classifier
from agent.language.embeddings import EmbeddingsUnavailable, fetch_model


class Command(BaseCommand):
    help = (
        'Reads JSON lines of {"text"} from standard input, and writes the built-in engine\'s '
        '{"intent", "confidence"} for each.'
    )
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            classifier = Classifier(fetch_model(settings.DESK_EMBEDDINGS))
        except EmbeddingsUnavailable as error:
            raise CommandError(str(error)) from None

        bad_lines = 0
        for number, line in enumerate(sys.stdin.buffer, start=1):
            answer: dict[str, object] = {"intent": None, "confidence": None}
            if (text := _text_of(line)) is None:
                # It still gets an output line, so that later answers stay aligned with their input.
                self.stderr.write(f'Line {number} is not JSON like {{"text": "Rebook me"}}.')
                bad_lines += 1
            else:
                reading = classifier.read(text)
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
