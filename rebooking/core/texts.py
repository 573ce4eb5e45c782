"""Settings made of words. Each text is stored once, and its fingerprint is the setting's value."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from rebooking.core.errors import Invalid
from rebooking.core.models import PolicyText
from rebooking.core.policy_kinds import Looser, Setting

LONGEST = 2_000


@dataclass(frozen=True, kw_only=True)
class Worded(Setting):
    default: str = ""
    least: str = ""
    most: str = ""
    looser: Looser = Looser.NEVER
    tidy: Callable[[str], str] = str
    """Gives the one spelling that is stored, or raises Invalid."""

    may_be_empty = True
    control = "words"

    def clean(self, text: str) -> int:
        text = " ".join(text.split())
        if len(text) > LONGEST or not text.isprintable():
            raise Invalid(f"{self.label} takes up to {LONGEST:,} printable characters.")
        text = text and self._spelling(text)
        PolicyText.objects.get_or_create(pk=self.read(text), defaults={"text": text})
        return self.read(text)

    def read(self, text: str) -> int:
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7])

    def write(self, value: int) -> str:
        if value == self.usual:
            return self.default
        return _text_with(value)

    def say(self, value: int) -> str:
        return self.write(value) or "none"

    def _spelling(self, text: str) -> str:
        return self.tidy(text)


class Words(Worded):
    def get(self) -> str:
        return self.write(self.stored())


class Listing(Worded):
    """Items apart by commas. `tidy` is for each one, and an added item counts as higher."""

    def get(self) -> list[str]:
        return self.items(self.stored())

    def items(self, value: int) -> list[str]:
        return _items(self.write(value))

    def loosens(self, old: int, new: int) -> bool:
        before, after = set(self.items(old)), set(self.items(new))
        if self.looser is Looser.WHEN_HIGHER:
            return bool(after - before)
        return self.looser is Looser.WHEN_LOWER and bool(before - after)

    def _spelling(self, text: str) -> str:
        return ", ".join(sorted(set(map(self.tidy, _items(text)))))


@lru_cache(maxsize=256)  # A fingerprint stands for the same words for ever.
def _text_with(fingerprint: int) -> str:
    return PolicyText.objects.get(pk=fingerprint).text


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,;]", text) if item.strip()]
