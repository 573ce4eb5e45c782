import re
from datetime import timedelta

from rebooking.core.errors import Invalid

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_PART = r"(\d{1,9}) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
_SPOKEN = (("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def parse_duration(text: str) -> timedelta:
    """Read 90s, 10m, 1h30m or "2 days". A bare number has no unit, so only 0 is accepted."""
    text = text.strip().lower()
    if text != "0" and not re.fullmatch(f"(?:{_PART}){{1,4}}", text, re.ASCII):
        raise Invalid(f"“{text}” is not a length of time. Write it like 90s, 10m, 1h30m or 2d.")
    seconds = sum(int(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, text))
    return timedelta(seconds=min(seconds, timedelta.max.days * 86_400))


def short_duration(length: timedelta) -> str:
    """The form that parse_duration reads back: 1h30m."""
    return "".join(f"{count}{unit[0]}" for count, unit in _parts(length))


def spoken_duration(length: timedelta) -> str:
    """The form for a sentence: 1 hour 30 minutes."""
    return " ".join(f"{count} {unit}{'' if count == 1 else 's'}" for count, unit in _parts(length))


def _parts(length: timedelta) -> list[tuple[int, str]]:
    left = int(length.total_seconds())
    parts = []
    for unit, size in _SPOKEN[0 if length.days > 2 else 1 :]:  # People say 48 hours, but 7 days.
        count, left = divmod(left, size)
        if count:
            parts.append((count, unit))
    return parts or [(0, "second")]
