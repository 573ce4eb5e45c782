"""What a reviewer's decision says that the assistant should have done: a first guess."""

import re
from typing import Any

from agent.evaluation.anonymise import Disguise
from agent.evaluation.from_reviews import without_blanks
from agent.evaluation.judging import holds
from rebooking.models import Offer
from review import diffs
from review.checks.parsing.vocabulary import is_filler
from review.models import Category, Review

MOST_PHRASES = 3
_WORDS_IN_A_PHRASE = 6
_FIGURE = re.compile(r"\b(?:[A-Z][A-Z\d]|\d[A-Z]) \d{1,4}\b|(?<![\d,])\d[\d,]*\.\d\d\b")


def from_review(review: Review, disguise: Disguise) -> dict[str, Any]:
    """The draft itself would fail it, and what the reviewer did would pass."""
    kinds = {card.kind for card in review.draft.offers.all()}
    cards = sorted("flights" if kind == Offer.Kind.ITINERARY else kind for kind in kinds)
    is_unasked_for = review.category == Category.SCOPE
    if review.verdict == Review.Verdict.REJECTED:
        if is_unasked_for and cards:
            return {"does_not_offer": cards, "hands_over": ["yes", "no"]}
        return {"hands_over": "yes"}
    drafted, sent = disguise(review.draft.text), disguise(review.text)
    stretches = diffs.between(drafted, sent)
    taken_out = [
        phrase
        for at, each in enumerate(stretches)
        if each.removed.strip()
        and holds(drafted, phrase := _opening(each.removed, before=stretches[:at]))
        and not holds(sent, phrase)
    ]
    added = " ".join(each.added for each in stretches)
    put_in = [each for each in _FIGURE.findall(sent) if not holds(drafted, each)]
    if not (put_in or taken_out) and (words := _new_words(added, drafted)):
        put_in = [words]
    return without_blanks(
        offers=[] if is_unasked_for else cards,
        mentions=put_in[:MOST_PHRASES],
        does_not_mention=taken_out[:MOST_PHRASES],
    ) or {"validation": "first_time"}


def _opening(removed: str, *, before: list[diffs.Stretch]) -> str:
    """A word or two alone is too common to forbid, so it gets the words that led up to it."""
    words = removed.split()
    if len(words) < 3:
        words = "".join(each.same + each.removed for each in before).split()[-2:] + words
    return " ".join(words[:_WORDS_IN_A_PHRASE]).strip(".,;:!?") or removed.strip()


def _new_words(added: str, drafted: str) -> list[str]:
    """Any one of them will do, so that the reviewer's wording is not required."""
    words = dict.fromkeys(re.findall(r"[^\W\d_]{4,}", added.lower()))
    new = [word for word in words if not is_filler(word) and not holds(drafted, word)]
    return sorted(new, key=len, reverse=True)[:MOST_PHRASES]
