"""The staff page that lists passengers whom e-mail has not reached, and its actions."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.airports import airport
from rebooking.core.forms import Form
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from review.conversations.handover import CONTACT_CENTRE
from review.models import Conversation
from review.portal import notifications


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
            (row, news[row.pk], _local_departure(row), notifications.can_reach(row.booking))
            for row in page
        ],
        "sends_email": bool(settings.DESK_EMAIL_URL),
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
    """Retry a passenger's e-mail."""
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    with showing_refusals(request):
        notifications.retry_email(conversation, actor=Actor.signed_in(request))
        messages.success(request, f"The e-mail to {conversation.booking} will be tried again.")
    return redirect("review:unreached")


def _local_departure(row: Any) -> datetime | None:
    departs: datetime | None = row.next_departure
    return departs and departs.astimezone(airport(row.next_origin).zone)
