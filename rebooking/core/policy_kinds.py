"""The kinds of policy setting. Each is stored as an integer. Only `read_once` keeps a value."""

# MERGED: Settings made of words. Each text is stored once, and its fingerprint is the setting's
# MERGED: value.

# MERGED: What a change to a limit would have done. The app that applies the limit supplies the
# MERGED: sums.

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date, timedelta
from enum import Enum, auto
from functools import cached_property, lru_cache

from django.utils import timezone

from rebooking.core.errors import Invalid
from rebooking.core.locks import Reads
from rebooking.core.models import PolicyText, PolicyValue, Staff
from rebooking.core.money import Money
from rebooking.core.times import parse_duration, short_duration, spoken_duration

STORM_ENDS = "storm_profile_ends"
"""Not a setting, but kept among them: when the storm profile ends, in seconds since 1970."""

STORM_OVERRIDES: dict[str, "Setting"] = {}
"""For each setting that the storm profile raises, by name, the setting that says how far."""

_reads: ContextVar[Reads | None] = ContextVar("policy_reads", default=None)


MAX_TEXT_LENGTH = 2_000


PREVIEW_PERIOD = timedelta(days=30)


@contextmanager
def read_once() -> Iterator[None]:
    """Read all the settings in one query, and again only after a lock or a change to one.

    Put it inside one transaction, or around the drawing of one page. It must not span a wait,
    such as for a model, because a tighter limit has to act at once.
    """
    if _reads.get():
        yield
        return
    outside = _reads.set(Reads())
    try:
        yield
    finally:
        _reads.reset(outside)


class Looser(Enum):
    """Which way a change gives people less control."""

    WHEN_HIGHER = auto()
    WHEN_LOWER = auto()
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class Setting(ABC):
    name: str
    label: str
    help: str
    default: str
    minimum: str
    maximum: str
    looser: Looser

    may_be_empty = False
    control = "figure"
    """How the Controls page asks for it: as a figure, words, a date or a switch."""

    def stored(self) -> int:
        return stored_values().get(self.name, self.default_value)

    @cached_property
    def default_value(self) -> int:
        return self.read(self.default)

    def in_force(self) -> int:
        """The value to act on: the admin's own, unless the storm profile is on and raises it."""
        return _in_force(self, stored_values()) if self.name in STORM_OVERRIDES else self.stored()

    def store(self, value: int) -> None:
        _reads.set(None)  # For the rest of the block, since this write may yet be rolled back.
        PolicyValue.objects.update_or_create(name=self.name, defaults={"value": value})

    def is_about(self, staff: Staff) -> bool:
        """Whether loosening it would give this person more power."""
        return False

    def clean(self, text: str) -> int:
        value = self.read(text)
        least, most = self.read(self.minimum), self.read(self.maximum)
        if not least <= value <= most:
            raise Invalid(
                f"{self.label} must be between {self.display(least)} and {self.display(most)}."
            )
        return value

    def loosens(self, old: int, new: int) -> bool:
        if self.looser is Looser.WHEN_HIGHER:
            return new > old
        return self.looser is Looser.WHEN_LOWER and new < old

    @abstractmethod
    def read(self, text: str) -> int: ...

    @abstractmethod
    def write(self, value: int) -> str:
        """The value as `read` takes it."""

    def display(self, value: int) -> str:
        """The value for a sentence."""
        return self.write(value)


class Duration(Setting):
    def get(self) -> timedelta:
        return timedelta(seconds=self.in_force())

    def read(self, text: str) -> int:
        return int(parse_duration(text).total_seconds())

    def write(self, value: int) -> str:
        return short_duration(timedelta(seconds=value))

    def display(self, value: int) -> str:
        return spoken_duration(timedelta(seconds=value))


class Dollars(Setting):
    def get(self) -> Money:
        return Money(self.in_force())

    def read(self, text: str) -> int:
        return Money.parse(text).minor

    def write(self, value: int) -> str:
        return str(Money(value).decimal)

    def display(self, value: int) -> str:
        return str(Money(value))


class Count(Setting):
    def get(self) -> int:
        return self.in_force()

    def read(self, text: str) -> int:
        text = text.strip()
        if not (text.isascii() and text.isdigit() and len(text) < 10):
            raise Invalid(f"“{text}” is not a whole number.")
        return int(text)

    def write(self, value: int) -> str:
        return str(value)


class Percent(Count):
    def read(self, text: str) -> int:
        return super().read(text.strip().removesuffix("%"))

    def write(self, value: int) -> str:
        return f"{value}%"


@dataclass(frozen=True, kw_only=True)
class Day(Setting):
    """A date that may be unset, which counts as later than any other."""

    default: str = ""
    minimum: str = "2000-01-01"
    maximum: str = ""

    may_be_empty = True
    control = "date"
    _NEVER = date.max.toordinal()

    def get(self) -> date | None:
        value = self.stored()
        return None if value == self._NEVER else date.fromordinal(value)

    def read(self, text: str) -> int:
        try:
            return date.fromisoformat(text.strip()).toordinal() if text.strip() else self._NEVER
        except ValueError:
            raise Invalid(f"“{text}” is not a date. Write it like 2027-02-08.") from None

    def write(self, value: int) -> str:
        return "" if value == self._NEVER else date.fromordinal(value).isoformat()

    def display(self, value: int) -> str:
        return self.write(value) or "not set"


@dataclass(frozen=True, kw_only=True)
class Switch(Setting):
    minimum: str = "off"
    maximum: str = "on"

    control = "switch"

    def get(self) -> bool:
        return bool(self.stored())

    def read(self, text: str) -> int:
        try:
            return {"on": 1, "true": 1, "1": 1, "off": 0, "false": 0, "0": 0}[text.strip().lower()]
        except KeyError:
            raise Invalid(f"“{text}” is neither on nor off.") from None

    def write(self, value: int) -> str:
        return "on" if value else "off"


def stored_together(*settings: Setting) -> list[int]:
    """Several values in force, for the price of one query."""
    rows = stored_values()
    return [_in_force(each, rows) for each in settings]


def stored_values() -> Mapping[str, int]:
    """Return every stored value, by name."""
    reads = _reads.get()
    return reads.once(_read_all) if reads else _read_all()


def _read_all() -> dict[str, int]:
    return dict(PolicyValue.objects.values_list("name", "value"))


def _in_force(setting: Setting, rows: Mapping[str, int]) -> int:
    sources = [setting]
    if setting.name in STORM_OVERRIDES and timezone.now().timestamp() < rows.get(STORM_ENDS, 0):
        sources.append(STORM_OVERRIDES[setting.name])
    return max(rows.get(each.name, each.default_value) for each in sources)


@dataclass(frozen=True, kw_only=True)
class TextSetting(Setting):
    default: str = ""
    minimum: str = ""
    maximum: str = ""
    looser: Looser = Looser.NEVER
    tidy: Callable[[str], str] = str
    """Gives the one spelling that is stored, or raises Invalid."""

    may_be_empty = True
    control = "words"

    def clean(self, text: str) -> int:
        text = " ".join(text.split())
        if len(text) > MAX_TEXT_LENGTH or not text.isprintable():
            raise Invalid(f"{self.label} takes up to {MAX_TEXT_LENGTH:,} printable characters.")
        text = text and self._spelling(text)
        PolicyText.objects.get_or_create(pk=self.read(text), defaults={"text": text})
        return self.read(text)

    def read(self, text: str) -> int:
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:7])

    def write(self, value: int) -> str:
        if value == self.default_value:
            return self.default
        return _text_with(value)

    def display(self, value: int) -> str:
        return self.write(value) or "none"

    def _spelling(self, text: str) -> str:
        return self.tidy(text)


class Text(TextSetting):
    def get(self) -> str:
        return self.write(self.stored())


class TextList(TextSetting):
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


@dataclass
class Share:
    count: int = 0
    cents: int = 0

    def add(self, cents: int) -> None:
        self.count += 1
        self.cents += cents

    @property
    def total(self) -> Money:
        return Money(self.cents)


Replay = Callable[[Setting, int], dict[str, Share]]
"""How recent requests would have been shared out, had the setting had this value."""

replays: dict[str, Replay] = {}


def register_replay(replay: Replay, *settings: Setting) -> None:
    replays.update(dict.fromkeys((setting.name for setting in settings), replay))


def compare_replays(setting: Setting, value: int) -> list[tuple[str, Share, Share]]:
    replay = replays[setting.name]
    before, after = replay(setting, setting.stored()), replay(setting, value)
    return [(outcome, before[outcome], after[outcome]) for outcome in before]


class OptionalDuration(Duration):
    """A length of time that may be `off`, which counts as longer than any other."""

    OFF = 2**40

    def read(self, text: str) -> int:
        return self.OFF if text.strip().lower() == "off" else super().read(text)

    def write(self, value: int) -> str:
        return "off" if value == self.OFF else super().write(value)

    def display(self, value: int) -> str:
        return "off" if value == self.OFF else super().display(value)
