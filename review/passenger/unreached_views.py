"""The staff's list of passengers whom news has not reached."""

from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.access import StaffRequest, for_roles, reporting
from rebooking.core.actors import Actor
from rebooking.core.forms import Form
from rebooking.core.views.lists import page_of
from review.handover import CONTACT_CENTRE
from review.models import Conversation, Message
from review.passenger import letters, unreached


class ToldForm(Form):
    up_to = forms.IntegerField(min_value=0, max_value=2**53)
    channel = forms.CharField(max_length=16, required=False)


@for_roles(*CONTACT_CENTRE)
def listing(request: StaffRequest) -> HttpResponse:
    page = page_of(request, unreached.conversations(), count=unreached.conversation_ids().count())
    ours = Message.objects.filter(conversation=OuterRef("pk")).exclude(role=Message.Role.PASSENGER)
    latest = Conversation.objects.filter(pk__in=[row.pk for row in page]).values_list(
        "pk", Subquery(ours.order_by("-number").values("text")[:1])
    )
    news = dict(latest)
    context = {
        "page": page,
        "rows": [(row, news[row.pk], letters.can_reach(row.booking)) for row in page],
        "sends_email": bool(settings.DESK_EMAIL_URL),
        "channels": unreached.CHANNELS,
    }
    return render(request, "review/unreached.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def told(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    with reporting(request):
        values = ToldForm(request.POST).values()
        unreached.record_told(conversation, **values, actor=Actor.signed_in(request))
        messages.success(request, f"Recorded that you told {conversation.booking}.")
    return redirect("review:unreached")


@require_POST
@for_roles(*CONTACT_CENTRE)
def try_again(request: StaffRequest, conversation_id: UUID) -> HttpResponse:
    conversation = get_object_or_404(Conversation, pk=conversation_id)
    with reporting(request):
        unreached.try_again(conversation, actor=Actor.signed_in(request))
        messages.success(request, f"The e-mail to {conversation.booking} will be tried again.")
    return redirect("review:unreached")
