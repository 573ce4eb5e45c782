"""What code can tell staff about a case when the assistant has left no notes."""

from itertools import takewhile

from django.utils.text import Truncator

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.models import Booking, Offer
from review.models import Conversation, Draft, Message
from review.models.drafts import Category

_LONGEST_QUOTE = 300
_LONGEST_BURST = 10


def from_the_records(conversation: Conversation) -> str:
    booking = conversation.booking
    sentences = [_unanswered(conversation), _trip(booking), *_money(booking), _offered(booking)]
    return " ".join(filter(None, sentences))


def of_a_rejection(draft: Draft) -> str:
    if draft.state != Draft.State.REJECTED or not draft.review.category:
        return ""
    category = Category(draft.review.category)
    return f"{draft.review.reviewer}: {category.meaning.lower()} ({category.label})."


def _unanswered(conversation: Conversation) -> str:
    spoken = conversation.messages.exclude(role=Message.Role.NOTICE).reverse()[:_LONGEST_BURST]
    burst = list(takewhile(lambda each: each.role == Message.Role.PASSENGER, spoken))
    words = " ".join(word for each in reversed(burst) for word in each.text.split())
    return f"The passenger wrote: “{Truncator(words).chars(_LONGEST_QUOTE)}”" if words else ""


def _trip(booking: Booking) -> str:
    if change := booking.confirming:
        return f"{change} is still confirming, and is not booked yet."
    journey = trips.journey_to_change(booking)
    if journey is None:
        return "They have no flight ahead."
    if journey.trouble is None:
        return f"No flight ahead is disrupted. The next is {journey.segments[0]}."
    broken = [each for each in journey.segments if trips.is_broken(each)] or journey.segments
    return f"{journey.trouble.label}: {'; '.join(map(str, broken))}."


def _money(booking: Booking) -> list[str]:
    due = None if booking.is_confirming else entitlements.refund_due(booking)
    owed = [f"They can have a refund of {due.amount}."] if due else []
    requests = booking.refund_requests.select_related("offer")
    return owed + [f"{each.offer}: {each.get_state_display().lower()}." for each in requests]


def _offered(booking: Booking) -> str:
    shown = booking.offers.filter(state=Offer.State.SHOWN).prefetch_related("legs__flight")
    return f"On offer: {'; '.join(map(str, shown))}." if shown else ""
