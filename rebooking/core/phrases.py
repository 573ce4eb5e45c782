"""`Phrase`: English words that can also be given in a passenger's language.

One sentence often goes to a passenger, to staff, to the assistant and to the checks. A `Phrase` is
an ordinary English `str` to all of them, whatever language is active, so no translation can get
into a record by accident. It is translated only by `local`, or when a template prints it.

    phrase("We have paid {amount}.", amount=refund.amount)

`format` and `+` keep the translations. An f-string, `join` and every other method of `str` keep
only the English. `makemessages` collects what is passed to `phrase`, `phrase_in` and `plural`.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Self

from babel.lists import format_list
from django.utils import translation
from django.utils.html import escape
from django.utils.text import capfirst

from rebooking.core import languages

_SECOND_FULL_STOP = re.compile(r"(?<=[^\W\d_]\.)\.(?!\S)")
"""A sentence that ends in an abbreviation, such as "8 févr." or "p.m.", takes no other."""


class Phrase(str):
    """English, and a function that gives the same in the active language.

    With no function it reads the same in every language, like a pattern of only punctuation.
    """

    __slots__ = ("_translate",)
    _translate: Callable[[], str] | None

    def __new__(cls, english: str, translate: Callable[[], str] | None = None) -> Self:
        text = super().__new__(cls, english)
        text._translate = translate
        return text

    @classmethod
    def of(cls, write: Callable[[], object]) -> Self:
        """Wrap a function that writes in the active language, as Django's form errors do."""
        with translation.override(languages.ENGLISH):
            return cls(str(write()), lambda: local(write()))

    def local(self) -> str:
        """Return it in the active language, as a plain `str`."""
        if self._translate is None or languages.active() == languages.ENGLISH:
            return super().__str__()
        text = self._translate()
        return _SECOND_FULL_STOP.sub("", text) if ".." in text else text

    def format(self, *values: object, **named: object) -> "Phrase":
        """Fill in the placeholders, each in the same language as the whole."""

        def translate() -> str:
            by_name = {name: _filling(value) for name, value in named.items()}
            return self.local().format(*map(_filling, values), **by_name)

        return Phrase(super().format(*values, **named), translate)

    def __add__(self, other: str) -> "Phrase":
        return Phrase("{}{}").format(self, other) if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> "Phrase":
        return Phrase("{}{}").format(other, self) if isinstance(other, str) else NotImplemented

    def __str__(self) -> Self:
        return self

    def __html__(self) -> str:
        """Django's templates call this to print it."""
        return escape(self.local())

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (super().__str__(),)


def phrase(message: str, /, **values: object) -> Phrase:
    """Mark a message for translation, and fill in its placeholders if values are given."""
    text = Phrase(message, lambda: translation.gettext(message))
    return text.format(**values) if values else text


def phrase_in(context: str, message: str, /, **values: object) -> Phrase:
    """Like `phrase`, for words whose translation depends on what they are about."""
    text = Phrase(message, lambda: translation.pgettext(context, message))
    return text.format(**values) if values else text


def plural(one: str, many: str, count: int, /, **values: object) -> Phrase:
    """Like `phrase`, for a message whose form depends on a number. That fills in `{count}`."""
    text = Phrase(one if count == 1 else many, lambda: translation.ngettext(one, many, count))
    return text.format(count=count, **values)


def joined(parts: Iterable[str], separator: str = " ") -> Phrase:
    """Join whole sentences or paragraphs, and leave out the empty ones."""
    kept = [part for part in parts if part]
    return Phrase(separator.join(kept), lambda: local(separator).join(map(local, kept)))


def listed(items: Iterable[str], *, either: bool = False) -> Phrase:
    """Write "a, b and c", or "a, b or c"."""
    kept = list(items)

    def english(words: list[str]) -> str:
        last = " or " if either else " and "
        return last.join(filter(None, [", ".join(words[:-1]), *words[-1:]]))

    def translate() -> str:
        words = list(map(local, kept))
        if languages.is_english():
            return english(words)
        return format_list(words, "or" if either else "standard", languages.locale())

    return Phrase(english(kept), translate)


def capitalised(text: str) -> Phrase:
    return Phrase(str(capfirst(text)), lambda: str(capfirst(local(text))))


@lru_cache(maxsize=8_192, typed=True)
def remembered(sentence: str) -> Phrase:
    """Return a sentence that is translated once for each language, however often it is written.

    A storm's notices repeat a few sentences. They are told apart by their English alone.
    """
    written: dict[str, str] = {}

    def translate() -> str:
        if (tag := languages.active()) not in written:
            written[tag] = local(sentence)
        return written[tag]

    return Phrase(sentence, translate)


def local(value: object) -> str:
    """Return anything as a `str`, in the active language if it has a translation."""
    text = str(value)
    return text.local() if isinstance(text, Phrase) else text


def in_language(value: object, tag: str) -> str:
    with translation.override(tag):
        return local(value)


def translations(text: str, own: str = "") -> dict[str, str]:
    """Return a text in each language where it differs from the English, to be stored.

    `own` is the reader's tag, whose region is used for that language.
    """
    others = (code for code in languages.served() if code != languages.ENGLISH)
    written = {
        code: in_language(text, own if languages.base(own) == code else code) for code in others
    }
    return {code: words for code, words in written.items() if words != text}


def _filling(value: object) -> object:
    """Leave a number as it is, since its placeholder may have a format."""
    return value if isinstance(value, int | float) else local(value)
