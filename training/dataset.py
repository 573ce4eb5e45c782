"""Reads the labelled examples. `examples/README.md` gives their format."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from agent.language import hub
from agent.language.reading import Intent, Label, Role

FOLDER = Path(__file__).parent / "examples"
ENGLISH = "en"

_MARK = re.compile(r"\[(\w+):([^\]]+)\]")
_INTENTS = [
    (Intent.HUMAN, "person"),
    (Intent.REFUND, "refund refund_when compensation expenses goodwill meal hotel"),
    (Intent.POLICY, "policy"),
    (Intent.REBOOK, "flights accept"),
    (Intent.OTHER, "staff"),
    (Intent.STATUS, "status why connection"),
    (Intent.REFUND, "refund_question credit"),
    (Intent.POLICY, "fee voucher_help button"),
]
"""A message's intent is the first of these that has one of its labels."""


@dataclass(frozen=True)
class Example:
    text: str
    labels: frozenset[Label]
    marks: tuple[tuple[int, int, Role], ...] = ()
    """The start, end and role of each wish in the text."""
    language: str = ENGLISH

    @property
    def intent(self) -> Intent:
        theirs = (name for name, labels in _INTENTS if self.labels & {*map(Label, labels.split())})
        return next(theirs, Intent.OTHER)

    @property
    def is_marked(self) -> bool:
        """Whether its wishes were marked, so that any other word is known not to be one."""
        return bool(self.labels & {Label.FLIGHTS, Label.ACCEPT})


def load(language: str = ENGLISH) -> list[Example]:
    """Return one language's examples. Any but English has a folder of its own."""
    examples = []
    for path in sorted((FOLDER if language == ENGLISH else FOLDER / language).glob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            try:
                examples.append(replace(parse(line), language=language))
            except ValueError as error:
                raise ValueError(f"{path.name}, line {number}: {error}") from None
    return examples


def load_multilingual() -> tuple[list[Example], list[Example]]:
    """Return what the multilingual classifier learns from: English, and the other languages."""
    english = [example for example in load() if Label.FOREIGN not in example.labels]
    folders = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())
    return english, [example for language in folders for example in load(language)]


def parse(line: str) -> Example:
    labels, _, marked = line.partition(" | ")
    if not marked:
        raise ValueError("Write the labels, then “ | ”, then the message.")
    text, marks = "", []
    pieces = _MARK.split(marked.replace("’", "'"))
    for plain, role, words in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        text += plain
        marks.append((len(text), len(text) + len(words), Role(role)))
        text += words
    return Example(text + pieces[-1], frozenset(map(Label, labels.split())), tuple(marks))


def digest(examples: list[Example], model: hub.Model = hub.ENGLISH) -> str:
    """Return a hash of what the weights are trained on, so that a test can tell they are stale."""
    lines = [
        (example.text, example.intent, sorted(example.labels), example.marks)
        for example in examples
    ]
    names = [[str(member) for member in names] for names in (Label, Intent, Role)]
    return hashlib.sha256(ascii([model.revision, names, lines]).encode()).hexdigest()
