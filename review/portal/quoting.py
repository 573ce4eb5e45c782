"""Telling passengers the terms of a change that they choose to make."""

from rebooking.offers.quotes import Quote
from review.models import Handover
from review.portal.answers import Answer, Press


def in_words(quote: Quote) -> str:
    """What the desk lacks is no concern of theirs."""
    return quote.sentence if quote.has_a_rule else "Our staff need to check what your fare allows."


def pass_to_staff(press: Press, quote: Quote, *, asked: str) -> Answer:
    return press.pass_to_staff(
        Handover.Reason.CHANGE_COSTS,
        tell=f"{in_words(quote)} Your booking stays as it is for now.",
        note=f"They asked {asked}. {quote.sentence}",
    )
