"""The built-in engine's replies to English messages, given in each other language."""

import pytest

from agent.builtin import replies
from agent.runtime.builtin_turn import BuiltinTurn
from rebooking.core.phrases import in_language
from review import checks
from review.checks import Backing
from tests.languages import OTHERS, english_in

PARTY = [("Ada", "Okafor"), ("Bo", "Okafor"), ("Cy", "Okafor")]


@pytest.fixture
def booking(desk):
    return desk.booking(passengers=PARTY)


@pytest.fixture
def written(monkeypatch):
    """Each reply as the engine returned it."""
    found, reply = [], BuiltinTurn.reply

    def keep(*arguments):
        found.append(reply(*arguments))
        return found[-1]

    monkeypatch.setattr(BuiltinTurn, "reply", keep)
    return found


@pytest.mark.slow
def test_a_conversation_is_whole_in_every_language(desk, say, written):
    desk.flight(hours=26, carrier="B6", route="LGA-FLL")
    say("My flight was cancelled. Please rebook me.")
    say("Why was it cancelled, and do I get compensation?")
    say("Please refund Bo and Cy only.")
    say("How long does a refund take?")

    for language in OTHERS:
        told = [in_language(reply, language) for reply in written]
        assert english_in(" ".join(told)) == []
        assert [text.count("\n\n") for text in told] == [text.count("\n\n") for text in written]
    assert "Algunas opciones difieren de su reserva: «" in in_language(written[0], "es")
    assert in_language(written[2], "de").endswith(
        "Bo und Cy würden auf die im Angebot genannten Flüge verzichten. Ada bleibt in der Buchung."
    )


def test_the_served_languages_are_named_in_the_pages_language(desk, booking):
    line = replies.WHICH_LANGUAGE
    assert line.startswith("Please write in English, German, Spanish or French, press")
    assert in_language(line, "es").startswith("Escriba en inglés, alemán, español o francés, pulse")
    report = checks.check(desk.conversation(booking), line, Backing())
    assert (report.findings, report.unverified) == ([], [])
