"""No test here is given a database, so any query would fail it."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from agent.language import intents

REBOOK = b'{"text": "Please rebook me", "id": 7}'
REFUND = '{"text": "I’d like my money back"}'.encode()


@pytest.fixture
def understand(monkeypatch):
    def run(*lines):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"\r\n".join(lines))))
        call_command("understand")

    return run


def answers(output):
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.slow
def test_each_line_gets_an_intent_and_a_confidence(understand, capsys):
    understand(b"\xef\xbb\xbf" + REBOOK, REFUND)
    assert answers(capsys.readouterr().out) == [
        {"intent": intent, "confidence": pytest.approx(0.9, abs=0.1)}
        for intent in ("rebook", "refund")
    ]


@pytest.mark.slow
def test_bad_lines_are_named_keep_their_places_and_fail_the_command(
    understand, capsys, monkeypatch, classifier
):
    monkeypatch.setattr(intents, "IntentClassifier", lambda _: classifier)  # Trained already.
    bad = [b"hello", b"", b"[]", b"{}", b'{"text": 5}', b'{"text": "\xff"}', b"[" * 100_000]
    with pytest.raises(CommandError, match="could not be read: 7"):
        understand(*bad, REBOOK)

    output, errors = capsys.readouterr()
    assert [each["intent"] for each in answers(output)] == [None] * 7 + ["rebook"]
    assert [line.split()[1] for line in errors.splitlines()] == list("1234567")


def test_without_the_model_it_says_what_is_missing(understand, settings, tmp_path):
    settings.DESK_EMBEDDINGS = tmp_path
    with pytest.raises(CommandError, match=r"DESK_EMBEDDINGS names .* which lacks"):
        understand(REBOOK)
