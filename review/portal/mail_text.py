"""What an e-mail says: fixed words, a few facts from records, and a link made on the spot."""

from collections.abc import Iterable

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import Min
from django.template.loader import render_to_string
from django.utils import timezone

from rebooking import entitlements
from rebooking.entitlements import Break
from rebooking.models import Offer
from review.disruptions import automatic_refunds, wording
from review.models import Conversation
from review.models.passengers import Letter
from review.portal import access_tokens
from review.portal.airline import Airline

_NEWS: dict[int, tuple[str, str]] = {
    Letter.Topic.DECISION: ("A decision on", "Our Finance team has decided on your request."),
    Letter.Topic.REPLY: ("A reply about", "We have replied to you."),
    Letter.Topic.UPDATE: ("An update on", "There is an update on your trip."),
}


def compose(conversation: Conversation, topics: Iterable[int], airline: Airline) -> EmailMessage:
    booking = conversation.booking
    subject, news = _NEWS[min(topics)]  # The most pressing.
    offers = booking.offers.filter(state=Offer.State.SHOWN, expires_at__gt=timezone.now())
    offer_ends = offers.aggregate(at=Min("expires_at"))["at"]
    rights = entitlements.of_booking(booking)
    # For many this is the first word of a broken trip, and some will never follow the link.
    is_undecided = bool(rights.breaks and rights.refund_right) and not booking.is_confirming
    is_pass = access_tokens.can_be_issued()
    path = (
        access_tokens.link(conversation.pk, booking.access_version)
        if is_pass
        else access_tokens.page_url(conversation.pk)
    )
    changes = _unseen_changes(conversation, rights.refund_right)
    context = {
        "airline": airline,
        "booking": booking,
        "news": news,
        "trouble": _trouble(changes, rights.breaks if is_undecided else []),
        "refund_right": rights.refund_right,
        "if_silent": is_undecided
        and automatic_refunds.is_coming(booking, rights.refund)
        and wording.IF_SILENT,
        "offer_ends": offer_ends,
        "link": settings.DESK_LINKS_TO + path,
        "is_pass": is_pass,
        "lifetime": access_tokens.LIFETIME,
    }
    trip = " ".join(f"{airline.name} booking {booking.reference}".split())
    return EmailMessage(
        f"{subject} your {trip}",
        render_to_string("review/portal/mail.txt", context),
        to=[booking.email],
        headers={"Auto-Submitted": "auto-generated"},
    )


def _unseen_changes(conversation: Conversation, refund_right: str) -> list[str]:
    """What their unseen notices say has changed, oldest first. A repeat keeps its last place."""
    since = conversation.letters.aggregate(at=Min("at"))["at"] or timezone.now()
    notices = conversation.messages.exclude(kind="").filter(at__gte=since)
    changes = [
        change for notice in notices for change in wording.changes_in(notice.text, refund_right)
    ]
    return list(dict.fromkeys(reversed(changes)))[::-1]


def _trouble(changes: list[str], breaks: list[Break]) -> str:
    """The changes, then whatever else is still broken."""
    said = " ".join(changes)
    unsaid = [found for found in breaks if wording.name(found.segment.flight) not in said]
    return "\n\n".join(filter(None, [*changes, wording.status(unsaid)]))
