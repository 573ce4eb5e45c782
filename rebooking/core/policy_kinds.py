"""The classes of policy setting, and previews of what changing a limit would have done.

Every setting's value is stored as an integer, and is read from the database each time, except
inside `read_once`. The settings themselves are in `policy`.
"""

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
from rebooking.core.models import PolicyText, PolicyValue, Role, Staff
from rebooking.core.money import USD, Money
from rebooking.core.times import parse_duration, short_duration, spoken_duration

STORM_ENDS = "storm_profile_ends"
"""The `PolicyValue` row for when the storm profile ends, in Unix time. It is not a setting."""

STORM_OVERRIDES: dict[str, "Setting"] = {}
"""By the name of a setting that the storm profile raises, the setting with the raised value."""

_reads: ContextVar[Reads | None] = ContextVar("policy_reads", default=None)
_ROWS = PolicyValue.objects.values_list("name", "value")

MAX_TEXT_LENGTH = 2_000


class Looser(Enum):
    """The direction of change that gives people less control, and so waits for a veto."""

    WHEN_HIGHER = auto()
    WHEN_LOWER = auto()
    NEVER = auto()


@dataclass(frozen=True, kw_only=True)
class Setting(ABC):
    """A value that the admin can set. Its default and bounds are written as an admin types them."""

    name: str
    label: str
    help: str
    default: str
    minimum: str
    maximum: str
    looser: Looser
    changed_by: Role = Role.ADMIN

    may_be_empty = False
    control = "figure"
    """The input that the Controls page shows: figure, words, date or switch."""

    def stored(self) -> int:
        """Return the admin's value, or the default."""
        return stored_values().get(self.name, self.default_value)

    @cached_property
    def default_value(self) -> int:
        return self.read(self.default)

    def in_force(self) -> int:
        """Return the value to act on: the stored one, unless the storm profile raises it."""
        return _in_force(self, stored_values()) if self.name in STORM_OVERRIDES else self.stored()

    def store(self, value: int) -> None:
        """Save a value with no checks. Use `policy_changes` instead."""
        store_values({self.name: value})

    def is_about(self, staff: Staff) -> bool:
        """Return whether loosening this setting would give this person more power."""
        return False

    def clean(self, text: str) -> int:
        """Parse what an admin typed, or raise Invalid if it is out of bounds."""
        value = self.read(text)
        minimum, maximum = self.read(self.minimum), self.read(self.maximum)
        if not minimum <= value <= maximum:
            raise Invalid(
                f"{self.label} must be between {self.display(minimum)} and {self.display(maximum)}."
            )
        return value

    def warning(self, value: int) -> str:
        """Say why loosening to this value is probably a mistake, or return "".

        The page refuses such a change. A command makes it, and prints the warning.
        """
        return ""

    def loosens(self, old: int, new: int) -> bool:
        """Return whether a change gives people less control."""
        if self.looser is Looser.WHEN_HIGHER:
            return new > old
        return self.looser is Looser.WHEN_LOWER and new < old

    @abstractmethod
    def read(self, text: str) -> int:
        """Parse text into the stored integer."""

    @abstractmethod
    def write(self, value: int) -> str:
        """Format a value so that `read` can parse it."""

    def display(self, value: int) -> str:
        """Format a value for use in a sentence."""
        return self.write(value)


class Duration(Setting):
    """A length of time, stored in seconds."""

    def get(self) -> timedelta:
        return timedelta(seconds=self.in_force())

    def read(self, text: str) -> int:
        return int(parse_duration(text).total_seconds())

    def write(self, value: int) -> str:
        return short_duration(timedelta(seconds=value))

    def display(self, value: int) -> str:
        return spoken_duration(timedelta(seconds=value))


class OptionalDuration(Duration):
    """A length of time that may be `off`, which counts as longer than any other."""

    OFF = 2**40

    def read(self, text: str) -> int:
        return self.OFF if text.strip().lower() == "off" else super().read(text)

    def write(self, value: int) -> str:
        return "off" if value == self.OFF else super().write(value)

    def display(self, value: int) -> str:
        return "off" if value == self.OFF else super().display(value)


class Dollars(Setting):
    """An amount in US dollars, stored in cents."""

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
    """A date that may be unset. Unset counts as later than any date."""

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


@dataclass(frozen=True, kw_only=True)
class TextSetting(Setting):
    """A setting whose value is text.

    The text is stored in `PolicyText`, and its hash is the value.
    """

    default: str = ""
    minimum: str = ""
    maximum: str = ""
    looser: Looser = Looser.NEVER
    tidy: Callable[[str], str] = str
    """Returns the normal form in which to store the text, or raises Invalid."""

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
    """A comma-separated list.

    `tidy` is applied to each item, and adding an item counts as higher.
    """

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


@contextmanager
def read_once() -> Iterator[None]:
    """Cache all the settings from one query, until a lock is taken or a setting is changed.

    Use it inside one transaction, or while rendering one page. It must not span a wait, such as a
    call to a model, because a tighter limit has to act at once.
    """
    if _reads.get():
        yield
        return
    outside = _reads.set(Reads())
    try:
        yield
    finally:
        _reads.reset(outside)


def stored_together(*settings: Setting) -> list[int]:
    """Return the values in force of several settings, from one query."""
    rows = stored_values()
    return [_in_force(setting, rows) for setting in settings]


def stored_values() -> Mapping[str, int]:
    """Return every stored value, by name."""
    reads = _reads.get()
    return reads.once(_read_all) if reads else _read_all()


def store_values(values: Mapping[str, int]) -> None:
    """Save values by name, with no checks. Every write goes through here, to end `read_once`."""
    _reads.set(None)  # Not merely emptied, since this write may yet be rolled back.
    PolicyValue.objects.bulk_create(
        (PolicyValue(name=name, value=value) for name, value in values.items()),
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["value"],
    )


# Previews


PREVIEW_PERIOD = timedelta(days=30)


@dataclass
class Share:
    """The number and total of the requests that had one outcome."""

    count: int = 0
    minor: int = 0
    currency: str = USD

    def add(self, minor: int) -> None:
        self.count += 1
        self.minor += minor

    @property
    def total(self) -> Money:
        return Money(self.minor, self.currency)


Replay = Callable[[Setting, int], dict[str, Share]]
"""Returns recent requests by the outcome they would have had if the setting had this value."""


replays: dict[str, Replay] = {}


def register_replay(replay: Replay, *settings: Setting) -> None:
    """Give these settings a preview. The app that applies a limit supplies its replay."""
    replays.update(dict.fromkeys((setting.name for setting in settings), replay))


def compare_replays(setting: Setting, value: int) -> list[tuple[str, Share, Share]]:
    """Return each outcome with its share under the stored value and under a proposed one."""
    replay = replays[setting.name]
    before, after = replay(setting, setting.stored()), replay(setting, value)
    return [(outcome, before[outcome], after[outcome]) for outcome in before]


def _read_all() -> dict[str, int]:
    return dict(_ROWS.all())


def _in_force(setting: Setting, rows: Mapping[str, int]) -> int:
    sources = [setting]
    if setting.name in STORM_OVERRIDES and timezone.now().timestamp() < rows.get(STORM_ENDS, 0):
        sources.append(STORM_OVERRIDES[setting.name])
    return max(rows.get(source.name, source.default_value) for source in sources)


@lru_cache(maxsize=256)  # A hash always stands for the same text.
def _text_with(fingerprint: int) -> str:
    return PolicyText.objects.get(pk=fingerprint).text


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[,;]", text) if item.strip()]
