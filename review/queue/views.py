"""The review queue's pages. Each is a plain form; review.js adds the keys and the saving."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.accounts import sessions
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.lists import page_of
from rebooking.core.pages import StaffRequest, for_roles, reporting
from review.checks.forms import ReplyForm
from review.conversations.handover import CONTACT_CENTRE
from review.models import LONGEST_REPLY, Category, Draft
from review.queue import claims, decisions, page

_ACTIONS = [(each, each) for each in ("send", "reject", "put-back")]


class DecisionForm(ReplyForm):
    action = forms.ChoiceField(choices=_ACTIONS, required=False)
    pending = forms.ChoiceField(choices=_ACTIONS, required=False)  # While its category is chosen.
    category = forms.TypedChoiceField(
        choices=Category.choices, coerce=int, empty_value=None, required=False
    )


class KeepForm(Form):
    text = Text(label="Reply", max_length=4 * LONGEST_REPLY, strip=False, required=False)
    is_active = forms.BooleanField(required=False)
    is_changed = forms.BooleanField(required=False)


@for_roles(*CONTACT_CENTRE)
def queue(request: StaffRequest) -> HttpResponse:
    rows = claims.in_order().select_related("conversation__booking", "answers", "claimed_by")
    rows = rows.prefetch_related("conversation__booking__passengers", "offers")
    return render(request, "review/queue/queue.html", {"page": page_of(request, rows)})


@for_roles(*CONTACT_CENTRE)
def next_draft(request: StaffRequest) -> HttpResponse:
    if _may_decide(request):
        draft_id = claims.take_next(actor=Actor.signed_in(request))
    else:
        draft_id = claims.in_order().values_list("pk", flat=True).first()
    if request.htmx and (draft_id or decisions.untold(request.user).exists()):
        return HttpResponseClientRefresh()  # The empty page was asking whether there is news.
    return page.draw(request, draft_id) if draft_id else _all_done(request)


@for_roles(*CONTACT_CENTRE)
def one_draft(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft, refused = get_object_or_404(page.DRAFTS, pk=draft_id), None
    if request.method == "POST":
        try:
            return _decide(request, draft)
        except decisions.OUT_OF_DATE as refusal:
            refused = page.redraft(draft, refusal)
        except Refusal as refusal:
            refused = refusal
    if _may_decide(request):
        claims.take(draft, actor=Actor.signed_in(request))
    return page.draw(request, draft_id, refused)


@require_POST
@for_roles(*CONTACT_CENTRE)
def keep(request: StaffRequest, draft_id: int) -> JsonResponse:
    """Save what is typed, keep the claim of someone who is at work, and say what has changed."""
    draft, actor = get_object_or_404(page.DRAFTS, pk=draft_id), Actor.signed_in(request)
    try:
        form = KeepForm(request.POST).values()
    except Refusal as refusal:
        return JsonResponse({"problem": str(refusal)}, status=refusal.status)
    if form["is_active"]:
        claims.take(draft, actor=actor)
    elif not form["is_changed"]:
        sessions.only_polling(request)
    answer: dict[str, Any] = {}
    if form["is_changed"]:
        answer["is_saved"] = claims.save_edit(draft, form["text"], actor=actor)
        checked = page.checked(draft, form["text"])
        for part in ("marked", "checks"):
            answer[part] = render_to_string(f"review/queue/_{part}.html", checked, request)
    answer["problem"] = page.why_not_theirs(request, page.DRAFTS.get(pk=draft_id))
    answer["dropped"] = " ".join(each.dropped for each in decisions.untold(request.user))
    return JsonResponse(answer)


@require_POST
@for_roles(*CONTACT_CENTRE)
def undo(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft = get_object_or_404(page.DRAFTS, pk=draft_id)
    with reporting(request):
        overrule = decisions.undo(draft, actor=Actor.signed_in(request))
        if overrule:
            page.give_back_overrule(request, draft_id, overrule)
        messages.info(request, "Undone. Nothing reached the passenger.")
        return redirect(draft)
    return redirect("review:next")


def _decide(request: StaffRequest, draft: Draft) -> HttpResponse:
    form, actor = DecisionForm(request.POST).values(), Actor.signed_in(request)
    text, category = form["text"], form["category"]
    if text != (draft.edit or draft.text):
        claims.save_edit(draft, text, actor=actor)  # First, so that no refusal can lose it.
    match form["action"] or form["pending"]:
        case "send":
            decisions.send(
                draft, text=text, category=category, overruling=form["overruling"], actor=actor
            )
        case "reject":
            decisions.reject(draft, category=category, actor=actor)
        case "put-back":
            claims.put_back(draft, actor=actor)
            return redirect("review:queue")
        case _:
            raise Invalid("Press Send or Reject.")
    return redirect("review:next")


def _all_done(request: StaffRequest) -> HttpResponse:
    context = {"taken": claims.waiting().count(), **page.their_decisions(request)}
    return render(request, "review/queue/all_done.html", context)


def _may_decide(request: StaffRequest) -> bool:
    return not request.user.roles.isdisjoint(CONTACT_CENTRE)
