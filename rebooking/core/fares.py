"""Fare rules are policy too: a setting for each fare family, so loosening one waits its turn."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from rebooking.core.durations import parse_duration, short_duration, spoken_duration
from rebooking.core.errors import Invalid
from rebooking.core.models import PolicyChange, PolicyValue
from rebooking.core.money import Money
from rebooking.core.texts import Worded

DEFAULT_NAME = "fare_rule"
_PREFIX = "fare_rule-"
_LONGEST_FAMILY = 48 - len(_PREFIX)
_HIGHEST_FEE = Money(10_000_00)
_LONGEST_CUT_OFF = timedelta(days=90)
_SPELLING = re.compile(r"change=(\S+) cancel=(\S+) back=(refund|credit) cutoff=(.+)")
_NOT_ALLOWED = "no"


@dataclass(frozen=True)
class Terms:
    """Fees are in dollars for each passenger, and None where the fare does not allow it at all."""

    change_fee: Money | None
    cancel_fee: Money | None
    refundable: bool
    """Otherwise what comes back is credit."""
    cut_off: timedelta

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _SPELLING.fullmatch(text.lower())):
            raise Invalid("Write a fare rule like: change=0 cancel=75 back=credit cutoff=2h")
        return cls.typed(found[1], found[2], found[3] == "refund", found[4])

    @classmethod
    def typed(cls, change_fee: str, cancel_fee: str, refundable: bool, cut_off: str) -> Self:
        if (before := parse_duration(cut_off or "0")) > _LONGEST_CUT_OFF:
            raise Invalid(f"A cut-off is at most {spoken_duration(_LONGEST_CUT_OFF)}.")
        return cls(_fee(change_fee), _fee(cancel_fee), refundable, before)

    def spell(self) -> str:
        change, cancel = (fee.decimal if fee else _NOT_ALLOWED for fee in self._fees)
        back = "refund" if self.refundable else "credit"
        return f"change={change} cancel={cancel} back={back} cutoff={short_duration(self.cut_off)}"

    def __str__(self) -> str:
        change, cancel = (fee and (str(fee) if fee.minor else "free") for fee in self._fees)
        back = "refund" if self.refundable else "credit"
        return ", ".join(
            [
                f"change {change}" if change else "no changes",
                f"cancel {cancel} for {back}" if cancel else "no cancelling",
                f"until {short_duration(self.cut_off)} before"
                if self.cut_off
                else "until departure",
            ]
        )

    def is_kinder_than(self, other: "Terms") -> bool:
        """In any respect, even if it is stricter in another."""
        fees = list(zip(self._fees, other._fees, strict=True))
        return (
            any(new and (old is None or new.minor < old.minor) for new, old in fees)
            or (self.cancel_fee is not None and self.refundable and not other.refundable)
            or (any(self._fees) and self.cut_off < other.cut_off)
        )

    @property
    def _fees(self) -> tuple[Money | None, Money | None]:
        return self.change_fee, self.cancel_fee


_NOTHING_ALLOWED = Terms(None, None, False, timedelta(0))


@dataclass(frozen=True, kw_only=True)
class FareRule(Worded):
    """Unset, a family follows the default rule. With no default either, staff decide."""

    family: str = ""

    @classmethod
    def of(cls, family: str) -> Self:
        family = " ".join(family.lower().split())
        if len(family) > _LONGEST_FAMILY or not family.isprintable():
            raise Invalid(f"A fare family has up to {_LONGEST_FAMILY} printable characters.")
        return cls(
            name=_PREFIX + family if family else DEFAULT_NAME,
            label=f"Fare rule for {family}" if family else "Default fare rule",
            help="Like change=0 cancel=75 back=credit cutoff=2h. The Fare rules page has a form.",
            family=family,
        )

    @classmethod
    def named(cls, name: str) -> Self | None:
        family = name.removeprefix(_PREFIX)
        fits = family != name and len(family) <= _LONGEST_FAMILY and family.isprintable()
        return cls.of(family) if fits else None

    @classmethod
    def in_use(cls) -> list[Self]:
        """The default, then each family that has a rule or is about to."""
        unset = cls.of("").read("")
        stored = PolicyValue.objects.filter(name__startswith=_PREFIX).exclude(value=unset)
        waiting = PolicyChange.objects.filter(
            name__startswith=_PREFIX, state=PolicyChange.State.WAITING
        )
        names = {*stored.values_list("name", flat=True), *waiting.values_list("name", flat=True)}
        return [cls.of(""), *filter(None, map(cls.named, sorted(names)))]

    def terms(self, value: int) -> Terms | None:
        text = self.write(value)
        return Terms.parse(text) if text else None

    def say(self, value: int) -> str:
        return str(self.terms(value) or ("the default" if self.family else "staff decide"))

    def loosens(self, old: int, new: int) -> bool:
        unset = (terms_for("") if self.family else None) or _NOTHING_ALLOWED
        return (self.terms(new) or unset).is_kinder_than(self.terms(old) or unset)

    def _spelling(self, text: str) -> str:
        return Terms.parse(text).spell()


def terms_for(family: str) -> Terms | None:
    own = FareRule.named(_PREFIX + family) if family.strip() else None
    rules = filter(None, [own, FareRule.of("")])
    return next(filter(None, (rule.terms(rule.stored()) for rule in rules)), None)


def _fee(text: str) -> Money | None:
    if text.strip().lower() in ("", _NOT_ALLOWED):
        return None
    if (fee := Money.parse(text)).minor > _HIGHEST_FEE.minor:
        raise Invalid(f"A fee is at most {_HIGHEST_FEE}.")
    return fee
