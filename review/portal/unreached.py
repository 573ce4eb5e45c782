"""The staff page that lists passengers whom no e-mail or text has reached, and its actions."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.forms import Form
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from review.conversations.handover import CONTACT_CENTRE
from review.models import Channel, Conversation, Letter
from review.portal import notifications

_REASONS: dict[tuple[Channel, str], str] = {
    (Channel.EMAIL, ""): "Waiting for our mail server",
    (Channel.EMAIL, Letter.Problem.BAD_ADDRESS): "The address does not work",
    (Channel.EMAIL, Letter.Problem.DEFERRED): "Their mailbox is not taking mail. Still trying.",
    (Channel.EMAIL, Letter.Problem.SERVER): "Our mail server refused it. Still trying.",
    (Channel.TEXT, ""): "The text is waiting to be sent",
    (Channel.TEXT, Letter.Problem.BAD_ADDRESS): "The number takes no texts",
    (Channel.TEXT, Letter.Problem.DEFERRED): "Twilio's queue dropped the text. Still trying.",
    (Channel.TEXT, Letter.Problem.SERVER): "Twilio did not take the text. Still trying.",
    (Channel.TEXT, Letter.Problem.OPTED_OUT): "They asked for no texts",
    (Channel.TEXT, Letter.Problem.UNDELIVERED): "The text was not delivered",
    (Channel.TEXT, Letter.Problem.UNCONFIRMED): "Twilio never confirmed the text",
    (Channel.TEXT, Letter.Problem.UNREAD): "Their phone answers our texts, but opens no link",
}


class ToldForm(Form):
    up_to = forms.IntegerField(min_value=0, max_value=2**53)
    channel = forms.CharField(max_length=16, required=False)


@for_roles(*CONTACT_CENTRE)
def listing(request: StaffRequest) -> HttpResponse:
    """List the unreached passengers, with the messages to pass on to each."""
    page = paginate(
        request,
        notifications.unreached_conversations(),
        count=notifications.unreached_ids().count(),
    )
    news = notifications.unseen_messages(list(page))
    context = {
        "page": page,
        "rows": [
            (row, news[row.pk], _local_departure(row), reasons, any(reasons.values()))
            for row in page
            for reasons in [dict(_reasons(row))]
        ],
        "sends_word": bool(Channel.in_use()),
        "totals": notifications.totals(timedelta(days=1)),
        "channels": notifications.CHANNELS,
    }
    return render(request, "review/portal/unreached.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def told(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Record that staff have told a passenger by phone or in another way."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    with showing_refusals(request):
        values = ToldForm(request.POST).values()
        notifications.record_told(conversation, **values, actor=Actor.signed_in(request))
        messages.success(request, f"Recorded that you told {conversation.booking}.")
    return redirect("review:unreached")


@require_POST
@for_roles(*CONTACT_CENTRE)
def try_again(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    """Retry a passenger's e-mail and text."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    with showing_refusals(request):
        notifications.retry(conversation, actor=Actor.signed_in(request))
        messages.success(request, f"The desk will try {conversation.booking} again.")
    return redirect("review:unreached")


def _reasons(conversation: Conversation) -> list[tuple[str, bool]]:
    """Say why each channel has not reached a passenger, and whether staff can have it retried."""
    booking, reasons = conversation.booking, []
    oldest_first = sorted(conversation.letters.all(), key=lambda letter: letter.pk)
    latest = {letter.channel: letter for letter in oldest_first if not letter.is_covered}
    if not booking.email:
        reasons.append(("No e-mail address", False))
    if not booking.phone:
        reasons.append(("No phone number", False))
    for channel in notifications.channels_for(booking.email, booking.phone):
        if (letter := latest.get(channel)) is None:
            reasons.append((f"No {channel.label.lower()} has been tried", True))
        elif letter.wake_at is None and not letter.problem:
            reasons.append(("Text sent, but no receipt has come", True))
        else:
            can_retry = letter.problem not in ("", Letter.Problem.OPTED_OUT, Letter.Problem.UNREAD)
            reasons.append((_REASONS[channel, letter.problem], can_retry))
    return reasons


def _local_departure(row: Any) -> datetime | None:
    departs: datetime | None = row.next_departure
    return departs and departs.astimezone(airport(row.next_origin).zone)
