"""How to use a meal or hotel voucher at each airport: an admin's words, or else the default."""

from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction

from rebooking.core import events, languages
from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.errors import Invalid
from rebooking.core.models import Role
from rebooking.core.phrases import phrase
from rebooking.models import Offer
from rebooking.models.care import VoucherInstructions

MAX_LENGTH = 300
DEFAULTS: dict[str, str] = {
    Offer.Ground.MEAL: phrase(
        "Show this code at a restaurant or shop in the airport before you order. If they do not "
        "take it, keep your receipt and press Claim expenses on this page."
    ),
    Offer.Ground.HOTEL: phrase(
        "Show this code to our staff at the airport, who will tell you which hotel to go to and "
        "how to get there. If you cannot find them, ask for a person on this page."
    ),
}


class Instructions(NamedTuple):
    text: str
    language: str = ""
    """The language that an admin wrote it in. The default follows the page's."""


def to_use(code: str, ground: str) -> Instructions:
    """Return an airport's instructions in the active language, or in English, or the default."""
    stored = VoucherInstructions.objects.filter(airport=code).first()
    written = stored.texts.get(ground, {}) if stored else {}
    for language in (languages.base(languages.active()), languages.ENGLISH):
        if language in written:
            return Instructions(written[language], language)
    return Instructions(DEFAULTS[ground])


@transaction.atomic
def save(code: str, texts: Mapping[str, Mapping[str, str]], *, actor: Actor) -> VoucherInstructions:
    """Replace an airport's instructions, given by ground and language. Blank ones are dropped.

    Vouchers that have already been issued show the new words too.
    """
    actor.require(Role.ADMIN)
    kept: dict[str, dict[str, str]] = {}
    for ground, by_language in texts.items():
        for language, typed in by_language.items():
            text = " ".join(typed.split())
            if len(text) > MAX_LENGTH or not text.isprintable():
                raise Invalid(
                    f"The {ground} instructions in {languages.english_name(language)} can have up "
                    f"to {MAX_LENGTH} printable characters."
                )
            if text:
                kept.setdefault(ground, {})[language] = text
    stored, _ = VoucherInstructions.objects.update_or_create(
        airport=airport(code).code, defaults={"texts": kept}
    )
    events.record("voucher.instructions_saved", stored, actor=actor, texts=kept)
    return stored
