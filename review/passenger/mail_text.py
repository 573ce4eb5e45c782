"""What an e-mail says: fixed words, a few facts from records, and a link made on the spot."""

from collections.abc import Iterable

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import Min
from django.template.loader import render_to_string
from django.utils import timezone

from rebooking import entitlements
from rebooking.models import Offer
from review import passes
from review.models import Conversation, Message
from review.models.passengers import Letter
from review.passenger.airline import Airline
from review.rights import automatic, wording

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
    is_pass = passes.can_be_issued()
    path = (
        passes.link(conversation.pk, booking.access_version)
        if is_pass
        else passes.page_url(conversation.pk)
    )
    context = {
        "airline": airline,
        "booking": booking,
        "news": news,
        "trouble": wording.status(rights.breaks) if is_undecided else _correction(conversation),
        "refund_right": rights.refund_right,
        "if_silent": is_undecided
        and automatic.is_coming(booking, rights.refund)
        and wording.IF_SILENT,
        "offer_ends": offer_ends,
        "link": settings.DESK_LINKS_TO + path,
        "is_pass": is_pass,
        "lifetime": passes.LIFETIME,
    }
    trip = " ".join(f"{airline.name} booking {booking.reference}".split())
    return EmailMessage(
        f"{subject} your {trip}",
        render_to_string("review/passenger/mail.txt", context),
        to=[booking.email],
        headers={"Auto-Submitted": "auto-generated"},
    )


def _correction(conversation: Conversation) -> str:
    """The correction that they have not seen. Our last e-mail may have said the opposite."""
    latest = conversation.messages.exclude(kind="").last()
    if latest is None or latest.kind != Message.Kind.CORRECTION:
        return ""
    return latest.text if conversation.letters.filter(at__lte=latest.at).exists() else ""
