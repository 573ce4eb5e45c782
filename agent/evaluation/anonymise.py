"""Replaces personal details in a conversation with made-up ones, so that it can become a case."""

import re
from collections.abc import Iterator
from itertools import count

from rebooking.bookings.names import name_key
from rebooking.core.models import Staff
from rebooking.models import Booking
from review.checks.parsing import identifiers
from review.checks.parsing.lexicon import is_given_name, is_ordinary
from review.checks.parsing.text import Edit, Text, fold
from review.conversations import masking

REFERENCE = "K7QM2P"
LAST_NAME = "Sample"
_FIRST_NAMES = ("Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida")
_STRANGER = "Pat"
_TITLES = ("mr", "mrs", "ms", "miss", "mx", "dr")
_WORD = re.compile(r"[A-Za-z]+")
_IN_ANY_ALPHABET = re.compile(r"[^\W\d_]+")
_CARD_ENDING = re.compile(r"\[card ending \d{4}")
_MASKED_CARD = "[card ending 0000"
_FLIGHT = re.compile(r"(?:[A-Z][A-Z\d]|\d[A-Z])\d{1,4}")
_BEFORE_A_NAME = re.compile(
    r"\b(?:name is|named|called|mrs?\.?|ms\.?|dr\.?|(?:my|our) (?:\w+ )?(?:husband|wife|partner|son"
    r"|daughter|mother|mum|mom|father|dad|brother|sister|friend|colleague|boss),?) $"
)


class Anonymiser:
    """A callable that anonymises text about one booking.

    It knows the booking's details and the staff's names, and finds other details by their shape.
    """

    def __init__(self, booking: Booking) -> None:
        self._booking = booking
        self._names: dict[str, str] = {}
        self._unspaced: dict[str, str] = {}
        for person in Staff.objects.all():
            self._learn(f"{person.username} {person.get_full_name()}", _STRANGER, if_rare=True)
        self.passengers = []
        for at, passenger in zip(count(), booking.passengers.all()):
            first_name = _FIRST_NAMES[at % len(_FIRST_NAMES)]
            self._learn(passenger.last_name, LAST_NAME)
            self._learn(passenger.first_name, first_name)
            self.passengers.append((passenger, f"{first_name} {LAST_NAME}"))

    def __call__(self, words: str) -> str:
        words = _CARD_ENDING.sub(_MASKED_CARD, masking.masked(words))
        for name, stand_in in self._unspaced.items():
            words = words.replace(name, f" {stand_in} ")
        text, done = fold(words), 0
        kept: list[str] = []
        edits = [(*text.in_original((start, end)), new) for start, end, new in self._edits(text)]
        edits = [*self._in_other_alphabets(words), *edits]
        # Where two start together the longer wins, and then the one that was found first.
        for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
            if start >= done:
                kept += words[done:start], new
            done = max(done, end)
        return "".join(kept) + words[done:]

    def _learn(self, name: str, stand_in: str, *, if_rare: bool = False) -> None:
        """Register a name's words for replacement. With `if_rare`, skip ordinary English words."""
        for word in (*_WORD.findall(fold(name).plain), *name.split(), name):
            key = name_key(word)
            if len(key) > 1 and (not if_rare or is_given_name(key) or not is_ordinary(key)):
                self._names[key] = stand_in
        if re.search("[\u3040-\u9fff]", name):  # Chinese and Japanese put no space round a name.
            self._unspaced[name] = stand_in

    def _in_other_alphabets(self, words: str) -> Iterator[Edit]:
        """Find known names in non-Latin scripts, by transliteration, as last names are matched.

        Folding would miss them, since it goes by how letters look.
        """
        for word in _IN_ANY_ALPHABET.finditer(words):
            if not word[0].isascii() and (stand_in := self._names.get(name_key(word[0]))):
                yield *word.span(), stand_in

    def _edits(self, text: Text) -> Iterator[Edit]:
        """Yield a replacement for each reference, address, number, code and name in the text."""
        own = {self._booking.reference: REFERENCE, self._booking.payment_reference: "pay_000"}
        for secret in filter(None, own):
            spaced_out = rf"(?<!\w){'[ -]?'.join(map(re.escape, secret.lower()))}(?!\w)"
            yield from ((*found.span(), own[secret]) for found in re.finditer(spaced_out, text.low))
        plain = identifiers.undisguised(text)
        for email in identifiers.emails_in(plain):
            start, end = plain.in_original(email.span)
            yield _at(text, start), _at(text, end - 1) + 1, "someone@example.com"
        yield from ((*link.span, "example.com") for link in identifiers.links_in(text))
        for private in identifiers.private_in(text):
            if not text.low.endswith(_MASKED_CARD, 0, private.span[1]):
                yield *private.span, "202-555-0100" if private.is_dialable else f"[{private.what}]"
        for code in identifiers.codes_in(text):
            if not _FLIGHT.fullmatch(code.written.upper()):
                yield *code.span, "ZZ9ZZ9"
        yield from self._people(text)

    def _people(self, text: Text) -> Iterator[Edit]:
        """Yield a replacement for each known name, and for each word that looks like a name."""
        strangers = [name.span for name in identifiers.names_in(text) if name.is_certain]
        towns = [place.span for place in identifiers.places_in(text)]
        words = list(_WORD.finditer(text.plain))
        for number, word in enumerate(words):
            key, at = word[0].lower(), word.start()
            is_capitalised = word[0][0].isupper()
            is_introduced = _BEFORE_A_NAME.search(text.low[max(0, at - 30) : at])
            beside = {
                neighbour[0].lower() for neighbour in words[max(0, number - 1) : number + 2]
            } - {key}
            is_in_full = not beside.isdisjoint(self._names)
            if key in self._names and (
                is_capitalised or is_introduced or is_in_full or not is_ordinary(key)
            ):
                yield *word.span(), self._names[key]
            elif not (is_ordinary(key) or key in _TITLES) and (
                any(start <= at < end for start, end in strangers)
                or (is_capitalised and is_introduced)
                or (is_given_name(key) and not any(start <= at < end for start, end in towns))
            ):
                yield *word.span(), _STRANGER


def _at(text: Text, original: int) -> int:
    """Map an offset in the original string to its offset in the folded text."""
    return next(at for at, end in enumerate(text.ends) if end > original)
