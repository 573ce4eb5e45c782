"""Where the checks write down what they find."""

from typing import Any

from review.checks.parsing.text import Span, Text
from review.checks.report import Fact, Finding, Report, Unverified


class Sheet:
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
