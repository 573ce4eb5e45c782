"""The review queue."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.views.lists import page_of
from review import drafts, intake, thread
from review.handover import CONTACT_CENTRE
from review.models import Draft
from review.queue import claims, decisions


class ReviewForm(Form):
    action = forms.ChoiceField(choices=[("send", "send"), ("reject", "reject")])
    text = Text(label="Reply", required=False)


@for_roles(*CONTACT_CENTRE)
def queue(request: StaffRequest) -> HttpResponse:
    rows = claims.in_order().select_related("conversation__booking", "answers")
    rows = rows.prefetch_related("conversation__booking__passengers", "offers")
    return render(request, "review/queue.html", {"page": page_of(request, rows)})


@for_roles(*CONTACT_CENTRE)
def next_draft(request: StaffRequest) -> HttpResponse:
    if draft := claims.in_order().first():
        return _draft_page(request, draft)
    return render(request, "review/all_done.html")


@for_roles(*CONTACT_CENTRE)
def one_draft(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft = get_object_or_404(Draft, pk=draft_id)
    if request.method != "POST":
        return _draft_page(request, draft)
    try:
        return _carry_out(request, draft)
    except decisions.OUT_OF_DATE as refusal:
        intake.redraft(draft)
        messages.error(request, f"{refusal} The assistant is writing a new one.")
        status = refusal.status
    except Refusal as refusal:
        messages.error(request, str(refusal))
        status = refusal.status
    return _draft_page(request, Draft.objects.get(pk=draft_id), status)


def _carry_out(request: StaffRequest, draft: Draft) -> HttpResponse:
    form, actor = ReviewForm(request.POST).values(), Actor.signed_in(request)
    if form["action"] == "reject":
        decisions.reject(draft, category=6, actor=actor)
        messages.info(request, "The draft and its offers are gone. Now answer in person.")
        return redirect(draft.conversation)
    decisions.send(draft, category=6, text=form["text"], actor=actor)
    messages.success(request, f"Sent to {draft.conversation.booking.names}.")
    return redirect("review:next")


def _draft_page(request: StaffRequest, draft: Draft, status: int = 200) -> HttpResponse:
    context = {
        "draft": draft,
        "closed": "" if draft.state == Draft.State.WAITING else drafts.why_closed(draft),
        "text": request.POST.get("text", draft.text),
        "offers": draft.offers.prefetch_related("legs__flight", "holds"),
        "conversation": draft.conversation,
        "booking": draft.conversation.booking,
        "entries": thread.entries(draft.conversation),
    }
    return render(request, "review/draft.html", context, status=status)
