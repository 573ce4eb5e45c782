"""What the gate is given, and what it gives back."""

# MERGED: Where the checks write down what they find.

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db import models

from rebooking.models import Offer
from review.checks.parsing.text import Span, Text


@dataclass(frozen=True)
class Backing:
    """What these words may rest on, besides the conversation's stored records."""

    offers: Sequence[Offer] = ()
    """The cards that go with them."""
    sources: Sequence[dict[str, Any]] = ()
    """Passages retrieved for them, each with `slug`, `version`, `title` and `heading`."""
    flights: Sequence[int] = ()
    """Flights that were looked up for them."""
    by_staff: bool = False
    """A person wrote or edited them, and may cite any live article."""


@dataclass(frozen=True)
class Finding:
    class Kind(models.TextChoices):
        CITATION = "citation", "Policy with no source"
        FACT = "fact", "Not in the records"
        ACTION = "action", "Has not happened"
        PERSONAL_DATA = "personal_data", "Personal data"
        OTHER_CUSTOMER = "other_customer", "Another customer's data"
        LINK = "link", "A link that is not allowed"
        PROMISE = "promise", "A promise that nothing backs"
        MARKUP = "markup", "A model's markup"

    kind: Kind
    start: int
    end: int
    why: str
    """One sentence, for staff and for the model's second attempt."""

    @property
    def can_be_overruled(self) -> bool:
        return self.kind != self.Kind.OTHER_CUSTOMER


@dataclass(frozen=True)
class Doubt:
    """Words that the records do not bear out. They are a finding, unless an article says them."""

    kind: Finding.Kind | None
    """None if they give and promise nothing, so that it is enough to mark them."""
    span: tuple[int, int]
    why: str
    is_final: bool = False
    """They are about this booking, so no article can bear them out."""


@dataclass(frozen=True)
class Fact:
    """A stretch of the text that was checked and found true."""

    start: int
    end: int
    source: str
    """The record that bears it out, in a few words."""


@dataclass(frozen=True)
class Unverified:
    """A stretch of the text that nothing contradicts, and that nothing vouches for."""

    start: int
    end: int
    why: str


@dataclass(frozen=True)
class Report:
    findings: Sequence[Finding] = ()
    facts: Sequence[Fact] = ()
    citations: Sequence[dict[str, Any]] = ()
    """The articles that the text rests on, shaped like `Backing.sources`."""
    unverified: Sequence[Unverified] = ()

    @property
    def is_vouched_for(self) -> bool:
        """Whether the text may go to a passenger with nobody having read it."""
        return not (self.findings or self.unverified)


class ReportBuilder:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._unverified: list[Unverified] = []
        self._facts: list[Fact] = []
        self._citations: dict[str, dict[str, Any]] = {}
        self._checked: set[int] = set()

    def object(self, kind: Finding.Kind, text: Text, span: Span, why: str) -> None:
        """Stop the reply. `why` goes back to the model, so it never quotes a record."""
        self._findings.append(Finding(kind, *text.in_original(span), why))

    def mark(self, text: Text, span: Span, why: str) -> None:
        """Have a person read these words before they are sent."""
        self._unverified.append(Unverified(*text.in_original(span), why))

    def confirm(self, text: Text, span: Span, source: str) -> None:
        self._facts.append(Fact(*text.in_original(span), source))
        self.allow(text, span)

    def allow(self, text: Text, span: Span) -> None:
        """Note that these words have been checked, though there is no fact in them to underline."""
        self._checked.update(range(*text.in_original(span)))

    def is_checked(self, text: Text, span: Span) -> bool:
        return text.in_original(span)[0] in self._checked

    def cite(self, source: dict[str, Any]) -> None:
        self._citations.setdefault(source["slug"], source)

    def report(self) -> Report:
        """In the order of the text. Nothing is shown as a fact within words that are in doubt."""
        findings = sorted(set(self._findings), key=lambda each: (each.start, each.end, each.kind))
        taken = {at for each in findings for at in range(each.start, each.end)}

        def take(stretch: Fact | Unverified) -> bool:
            if is_free := taken.isdisjoint(range(stretch.start, stretch.end)):
                taken.update(range(stretch.start, stretch.end))
            return is_free

        unverified = sorted(filter(take, self._unverified), key=lambda each: each.start)
        taken.update(at for each in self._unverified for at in range(each.start, each.end))
        shortest_first = sorted(self._facts, key=lambda each: each.end - each.start)
        facts = sorted(filter(take, shortest_first), key=lambda each: each.start)
        return Report(findings, facts, list(self._citations.values()), unverified)
