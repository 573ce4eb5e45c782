"""The inbox."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals import questions
from rebooking.core.actors import Actor
from rebooking.core.lists import page_of
from rebooking.core.pages import StaffRequest, for_roles
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import callbacks, inbox, ownership
from review.inbox.inbox import Tray

_MOST_ASIDE = 20


@for_roles(*CONTACT_CENTRE)
def trays(request: StaffRequest) -> HttpResponse:
    named = request.GET.get("tray", "")
    tray = Tray(named) if named in Tray.values else Tray.ALL
    counts = {each: inbox.in_tray(each, request.user).count() for each in Tray}
    page = page_of(request, inbox.in_order(inbox.in_tray(tray, request.user)), count=counts[tray])
    asked = questions.unanswered().select_related(
        "asked_by",
        "request__booking__conversation",
        "request__offer__made_by",
        "request__offer__shown_by",
    )
    calls = callbacks.owed().select_related("conversation__booking", "author")
    context = {
        "tray": tray,
        "counts": counts,
        "page": page,
        "rows": inbox.as_rows(page),
        "own": inbox.in_order(inbox.unanswered().filter(owner=request.user)).first(),
        "questions": asked[:_MOST_ASIDE],
        "callbacks": calls[:_MOST_ASIDE],
        "callbacks_owed": calls.count(),
    }
    return render(request, "review/inbox/inbox.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def take_next(request: StaffRequest) -> HttpResponse:
    if conversation := ownership.take_next(actor=Actor.signed_in(request)):
        return redirect(conversation)
    messages.info(request, "Everyone who is waiting has someone already.")
    return redirect("review:inbox")
