"""The languages that passengers are served in, and the conventions of the one that is active.

A language is served if `rebooking/locale/` has a folder for it. A tag may add a region, as in
"fr-ca", which changes only how dates, clocks and money are written.
"""

from functools import lru_cache
from pathlib import Path

from babel import Locale, UnknownLocaleError
from django.conf import settings
from django.utils import translation

ENGLISH = "en"


def served() -> list[str]:
    """Return the codes of the languages, English first."""
    return [code for code, _ in settings.LANGUAGES]


def base(tag: str) -> str:
    """Return a tag's language without its region."""
    return tag.partition("-")[0]


def supported(tag: str) -> str:
    """Return a tag in Django's spelling, less any region that is unknown. Or "" if not served."""
    language, _, rest = tag.strip().lower().replace("_", "-").partition("-")
    if language not in served():
        return ""
    with_region = f"{language}-{rest.partition('-')[0][:3]}"
    return with_region if _is_known(with_region) else language


def active() -> str:
    return translation.get_language() or ENGLISH


def is_english() -> bool:
    return base(active()) == ENGLISH


def locale() -> Locale:
    """Return Babel's conventions for the active language and region."""
    return _parse(active())


def own_name(tag: str) -> str:
    """Return a language's name for itself, such as "Español"."""
    return str(_parse(base(tag)).language_name).capitalize()


def english_name(tag: str) -> str:
    """Return a language's name for staff, such as "Spanish"."""
    return str(_parse(base(tag)).english_name)


def data_lines(language: str, name: str) -> list[str]:
    """Return the lines of a file in a language's folder, less comments. It need not exist."""
    path = Path(settings.LOCALE_PATHS[0], language, name)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")]


@lru_cache(maxsize=256)
def _parse(tag: str) -> Locale:
    return Locale.parse(tag, sep="-")


@lru_cache(maxsize=256)
def _is_known(tag: str) -> bool:
    try:
        return str(_parse(tag)).lower() == tag.replace("-", "_")
    except (ValueError, UnknownLocaleError):
        return False
