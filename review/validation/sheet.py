"""Where the checks write down what they find."""

from typing import Any

from review.validation.reading.text import Span, Text
from review.validation.report import Fact, Finding, Report


class Sheet:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._facts: list[Fact] = []
        self._citations: dict[str, dict[str, Any]] = {}

    def object(self, kind: Finding.Kind, text: Text, span: Span, why: str) -> None:
        """`why` goes back to the model, so it never quotes a record."""
        self._findings.append(Finding(kind, *text.in_original(span), why))

    def confirm(self, text: Text, span: Span, source: str) -> None:
        self._facts.append(Fact(*text.in_original(span), source))

    def cite(self, source: dict[str, Any]) -> None:
        self._citations.setdefault(source["slug"], source)

    def report(self, *, is_all_read: bool) -> Report:
        """In the order of the text. No fact overlaps another, or a finding."""
        findings = sorted(set(self._findings), key=lambda each: (each.start, each.end, each.kind))
        marked = {at for each in findings for at in range(each.start, each.end)}
        facts = []
        for fact in sorted(self._facts, key=lambda each: each.end - each.start):
            if marked.isdisjoint(stretch := range(fact.start, fact.end)):
                marked.update(stretch)
                facts.append(fact)
        facts.sort(key=lambda each: each.start)
        return Report(findings, facts, list(self._citations.values()), is_all_read)
