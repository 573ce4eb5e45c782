"""The words by which a text stops texts or starts them again, in every language that is served.

Each language's are a list in its catalogue. All count from anyone, whatever language they read. A
word that may be about the trip, such as "cancelar", belongs in none of them.
"""

import re
import unicodedata

from anyascii import anyascii

from rebooking.core import languages
from rebooking.core.phrases import in_language, phrase_in

_STOP = phrase_in("whole texts that can only mean: no more texts", "stop, end, quit, revoke")
_START = phrase_in("whole texts that start texts again", "start, unstop")
_COURTESIES = phrase_in("words that may go before or after STOP", "please, thanks, thank you")

# Twilio's longer keywords, and plain requests that it does not catch.
_TEXTS = r"(all |these |the |your )?(texts|(text )?messages|sms)"
_ME = r"( me| us| this number)?( again| any ?more)?"
_REQUESTS = (
    r"(stop( stop)*|stop ?all|unsubscribe( me)?|opt( me)? ?out"
    rf"|stop (texting|messaging){_ME}|(stop( sending( me)?)?|no more) {_TEXTS}"
    rf"|(do not|don ?t) (text|message){_ME})( now)?"
)


def plain(words: str) -> str:
    """Return words in small letters, without accents, punctuation or emoji."""
    return anyascii(" ".join(re.findall(r"\w+", unicodedata.normalize("NFC", words)))).lower()


def is_stop(text: str) -> bool:
    """Whether a `plain` text asks for no more texts, and says nothing else."""
    polite = _any_of(_COURTESIES)
    return bool(re.fullmatch(f"({polite} )?({_any_of(_STOP)}|{_REQUESTS})( {polite}){{0,2}}", text))


def is_start(text: str) -> bool:
    return bool(re.fullmatch(_any_of(_START), text))


def _any_of(listing: str) -> str:
    """Return a pattern for the entries of a list, in all languages."""
    every = ",".join(in_language(listing, code) for code in languages.served())
    return f"({'|'.join(re.escape(entry) for entry in map(plain, every.split(',')) if entry)})"
