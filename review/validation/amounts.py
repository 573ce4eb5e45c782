"""Every amount is in the records, and is called what it is."""

import re

from review.validation.reading import figures, topics
from review.validation.reading.clauses import Clause, denies
from review.validation.reading.figures import Amount
from review.validation.reading.text import any_of
from review.validation.records import Records, Sum
from review.validation.report import Finding
from review.validation.sheet import Sheet

_WHY = "This conversation's records have no such amount for this."
_EACH = re.compile(r"\b(?:each|per|apiece|a head|both)\b")
_REFUSES = re.compile(
    r"\b(?:not|unable)\b|\b(?:more than|above|beyond|over|exceeds) (?:what|the|my|our|i|we)"
)
_GRANTS = any_of(
    "will|can (?:have|offer|give)|is (?:approved|yours|on its way)|here is|i (?:have|am offering)"
)
_WHAT_FOLLOWS = re.compile(r"(?: (?:as|in|an?|of|travel|meal|hotel|change|cash))* \w+(?: to)?")
_SOMETHING_ELSE = re.compile(r"\d|\b(?:or|and|plus|fare|paid|ticket|tax\w*|including)\b")


class Amounts:
    def __init__(self, records: Records, sheet: Sheet) -> None:
        self.records, self.sheet = records, sheet
        self._known: dict[tuple[object, ...], Sum | None] = {}
        self._theirs: set[object] | None = None

    def check(self, clause: Clause, amount: Amount, *, is_from_an_article: bool) -> None:
        kind, is_each = _called(clause, amount), clause.has(_EACH)
        key = (amount.value, amount.currencies, kind, is_each)
        if key not in self._known:
            self._known[key] = self._find(amount, kind, is_each)
        if known := self._known[key]:
            self.sheet.confirm(clause.text, amount.span, known.source)
        elif not amount.value and kind in ("", "fee") and self.records.is_disrupted:
            self.sheet.confirm(clause.text, amount.span, "Rebooking a disrupted trip is free")
        elif is_from_an_article and not self._is_own(amount):
            return
        elif not self._is_an_echo(clause, amount):
            self.sheet.object(Finding.Kind.FACT, clause.text, amount.span, _WHY)

    def _find(self, amount: Amount, kind: str, is_each: bool) -> Sum | None:
        for each in self.records.sums():
            is_so_called = not kind or (
                kind in each.kinds and (is_each or "share" not in each.kinds)
            )
            if is_so_called and amount.is_worth(each.amount.decimal, each.amount.currency):
                return each
        return None

    def _is_own(self, amount: Amount) -> bool:
        return self._find(amount, "", True) is not None

    def _is_an_echo(self, clause: Clause, amount: Amount) -> bool:
        """The passenger's own number, which the reply turns down or only repeats."""
        before, after = clause.before(amount.span[0]), clause.after(amount.span[1])
        is_refused = denies(before) or bool(_REFUSES.search(after[:50]))
        is_repeated = (
            clause.attributes or clause.wonders or bool(topics.extras_in(after[:25] + before[-25:]))
        )
        if not is_refused and (
            not is_repeated or (_GRANTS.search(before + after) and not clause.wonders)
        ):
            return False
        if self._theirs is None:
            said = self.records.said
            self._theirs = {each.value for each in figures.amounts_in(said)}
            self._theirs |= {each.number for each in figures.quantities_in(said)}
        return amount.value in self._theirs


def _called(clause: Clause, amount: Amount) -> str:
    """The kind of money that stands nearest: just after it, or else before it."""
    after = _WHAT_FOLLOWS.match(clause.after(amount.span[1]))
    before = _SOMETHING_ELSE.split(clause.before(amount.span[0], 60))[-1]
    kinds = topics.kinds_of_money(after[0])[-1:] if after else []
    if not kinds and not re.search(r"\bno (?:\w+ )?(?:charge|fee)", before):
        kinds = topics.kinds_of_money(before)[-1:]
    return kinds[0] if kinds else ""
