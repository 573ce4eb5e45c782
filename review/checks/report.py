"""The input and output of the checks, and the builder that collects their results."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from django.db import models

from rebooking.models import Offer
from review.checks.parsing.text import Span, Text


@dataclass(frozen=True)
class Translation:
    """The words that a passenger gets in place of a reply's English."""

    text: str
    language: str
    by_staff: bool = False
    """Whether a person edited it or its English."""


@dataclass(frozen=True)
class Backing:
    """What a reply may rely on, besides the conversation's stored records."""

    offers: Sequence[Offer] = ()
    """The cards that go with it."""
    sources: Sequence[dict[str, Any]] = ()
    """The passages retrieved for it, each with `slug`, `version`, `title` and `heading`."""
    flights: Sequence[int] = ()
    """The ids of the flights that were looked up for it."""
    by_staff: bool = False
    """Whether a person wrote or edited it. Staff may cite any live article."""
    translation: Translation | None = None
    """It is checked too, against the reply."""


@dataclass(frozen=True)
class Finding:
    """A stretch of the text that stops the reply."""

    class Kind(models.TextChoices):
        CITATION = "citation", "Policy with no source"
        FACT = "fact", "Not in the records"
        ACTION = "action", "Has not happened"
        PERSONAL_DATA = "personal_data", "Personal data"
        OTHER_CUSTOMER = "other_customer", "Another customer's data"
        LINK = "link", "A link that is not allowed"
        PROMISE = "promise", "A promise that nothing backs"
        MARKUP = "markup", "A model's markup"
        TRANSLATION = "translation", "The translation differs"

    kind: Kind
    start: int
    end: int
    why: str
    """One sentence, for staff and for the model's second attempt."""
    in_translation: bool = False
    """Whether its positions are in `Report.translation`."""

    @property
    def can_be_overruled(self) -> bool:
        return self.kind != self.Kind.OTHER_CUSTOMER


@dataclass(frozen=True)
class Doubt:
    """Words that the records do not support.

    They become a finding unless an article supports them.
    """

    kind: Finding.Kind | None
    """None if the words give and promise nothing, so that marking them is enough."""
    span: tuple[int, int]
    why: str
    is_final: bool = False
    """Whether the words are about this booking, so that no article can support them."""


@dataclass(frozen=True)
class Fact:
    """A stretch of the text that was checked and found true."""

    class Kind(StrEnum):
        """A value that varies from one booking to the next, without changing what a reply says."""

        FLIGHT = auto()
        PLACE = auto()
        WHEN = auto()
        SUM = auto()
        NUMBER = auto()
        NAME = auto()
        REFERENCE = auto()
        DIFFERENCES = auto()  # Of a card's flights from the booked ones.

    start: int
    end: int
    source: str
    """The record that supports it, in a few words."""
    kind: Kind | None = None
    """None for a statement, such as a flight's status, a right or a quotation."""


@dataclass(frozen=True)
class Unverified:
    """A stretch of the text that nothing contradicts or supports. It is marked for a reviewer."""

    start: int
    end: int
    why: str


@dataclass(frozen=True)
class Report:
    """The result of checking one reply. Its positions are offsets into the original text."""

    findings: Sequence[Finding] = ()
    facts: Sequence[Fact] = ()
    citations: Sequence[dict[str, Any]] = ()
    """The articles that the text relies on, shaped like `Backing.sources`."""
    unverified: Sequence[Unverified] = ()
    translation: str = ""
    """The translation that was checked with it, if any."""

    @property
    def is_vouched_for(self) -> bool:
        """Whether the text may go to a passenger with nobody having read it."""
        return not (self.findings or self.unverified)


class ReportBuilder:
    """Collects what the checks find, converting each span to the original text's offsets."""

    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._unverified: list[Unverified] = []
        self._facts: list[Fact] = []
        self._citations: dict[str, dict[str, Any]] = {}
        self._checked: set[int] = set()

    def stop(self, kind: Finding.Kind, text: Text, span: Span, why: str) -> None:
        """Stop the reply. `why` is sent back to the model, so it must never quote a record."""
        self._findings.append(Finding(kind, *text.in_original(span), why))

    def mark(self, text: Text, span: Span, why: str) -> None:
        """Have a person read these words before they are sent."""
        self._unverified.append(Unverified(*text.in_original(span), why))

    def confirm(self, text: Text, span: Span, source: str, kind: Fact.Kind | None = None) -> None:
        """Record these words as a fact, with the record that supports them."""
        self._facts.append(Fact(*text.in_original(span), source, kind))
        self.allow(text, span)

    def allow(self, text: Text, span: Span) -> None:
        """Note that these words have been checked, though they hold no fact to highlight."""
        self._checked.update(range(*text.in_original(span)))

    def is_checked(self, text: Text, span: Span) -> bool:
        return text.in_original(span)[0] in self._checked

    def cite(self, source: dict[str, Any]) -> None:
        self._citations.setdefault(source["slug"], source)

    def build(self) -> Report:
        """Return the report, in text order.

        No fact is shown inside words that are stopped or marked.
        """
        findings = sorted(
            set(self._findings), key=lambda finding: (finding.start, finding.end, finding.kind)
        )
        taken = {at for finding in findings for at in range(finding.start, finding.end)}

        def take(stretch: Fact | Unverified) -> bool:
            if is_free := taken.isdisjoint(range(stretch.start, stretch.end)):
                taken.update(range(stretch.start, stretch.end))
            return is_free

        unverified = sorted(filter(take, self._unverified), key=lambda mark: mark.start)
        taken.update(at for mark in self._unverified for at in range(mark.start, mark.end))
        shortest_first = sorted(self._facts, key=lambda fact: fact.end - fact.start)
        facts = sorted(filter(take, shortest_first), key=lambda fact: fact.start)
        return Report(findings, facts, list(self._citations.values()), unverified)
