"""The review queue's pages. Each is a plain form; review.js adds the keys and the saving."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.views.lists import page_of
from review import differences, drafts, intake, objections, thread, validation
from review.forms import ReplyForm
from review.handover import CONTACT_CENTRE
from review.models import LONGEST_REPLY, Category, Draft, Review
from review.queue import claims, decisions, marks

_JUST_NOW = timedelta(minutes=1)
_ACTIONS = [(each, each) for each in ("send", "reject", "put-back")]
_DRAFTS = Draft.objects.select_related("conversation__booking", "claimed_by", "edited_by")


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
    page = page_of(request, rows.prefetch_related("conversation__booking__passengers", "offers"))
    return render(request, "review/queue/queue.html", {"page": page})


@for_roles(*CONTACT_CENTRE)
def next_draft(request: StaffRequest) -> HttpResponse:
    if _may_decide(request):
        draft_id = claims.take_next(actor=Actor.signed_in(request))
    else:
        draft_id = claims.in_order().values_list("pk", flat=True).first()
    if draft_id is None:
        context = {"last": _last_decision(request), "taken": claims.waiting().count()}
        return render(request, "review/queue/all_done.html", context)
    if request.htmx:  # The empty page is asking whether there is work again.
        return HttpResponseClientRefresh()
    return _draft_page(request, _DRAFTS.get(pk=draft_id))


@for_roles(*CONTACT_CENTRE)
def one_draft(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft, refused = get_object_or_404(_DRAFTS, pk=draft_id), None
    if request.method == "POST":
        try:
            return _decide(request, draft)
        except decisions.OUT_OF_DATE as refusal:
            intake.redraft(draft)
            refused = Refusal(f"{refusal} The assistant is writing a new one.")
        except Refusal as refusal:
            refused = refusal
    if _may_decide(request):
        claims.take(draft, actor=Actor.signed_in(request))
    return _draft_page(request, _DRAFTS.get(pk=draft_id), refused)


@require_POST
@for_roles(*CONTACT_CENTRE)
def keep(request: StaffRequest, draft_id: int) -> JsonResponse:
    """Save what is typed, keep the claim of someone who is at work, and say what has changed."""
    draft, actor = get_object_or_404(_DRAFTS, pk=draft_id), Actor.signed_in(request)
    try:
        form = KeepForm(request.POST).values()
    except Refusal as refusal:
        return JsonResponse({"problem": str(refusal)}, status=refusal.status)
    if form["is_active"]:
        claims.take(draft, actor=actor)
    answer: dict[str, Any] = {}
    if form["is_changed"]:
        answer["is_saved"] = claims.save_edit(draft, form["text"], actor=actor)
        checked = _checked(draft, form["text"])
        for part in ("marked", "checks"):
            answer[part] = render_to_string(f"review/queue/_{part}.html", checked, request)
    return JsonResponse({**answer, "problem": _why_not_theirs(request, _DRAFTS.get(pk=draft_id))})


@require_POST
@for_roles(*CONTACT_CENTRE)
def undo(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft = get_object_or_404(_DRAFTS, pk=draft_id)
    try:
        decisions.undo(draft, actor=Actor.signed_in(request))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return redirect("review:next")
    messages.info(request, "Undone. Nothing reached the passenger.")
    return redirect(draft)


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


def _draft_page(
    request: StaffRequest, draft: Draft, refused: Refusal | None = None
) -> HttpResponse:
    text = request.POST.get("text", draft.edit or draft.text).replace("\r\n", "\n")
    prefetch_related_objects([draft.conversation.booking], "passengers")
    is_waiting = draft.state == Draft.State.WAITING
    review = None if is_waiting else getattr(draft, "review", None)
    context = {
        "draft": draft,
        "conversation": draft.conversation,
        "booking": draft.conversation.booking,
        "entries": thread.entries(draft.conversation),
        "offers": draft.offers.prefetch_related("legs__flight", "holds"),
        "closed": _why_not_theirs(request, draft),
        "refused": refused,
        "needs_category": isinstance(refused, decisions.NeedsCategory),
        "categories": list(Category),
        "earlier": _edit_left_behind(draft),
        "last": _last_decision(request),
        "review": review,
        "stretches": review and review.text and differences.between(draft.text, review.text),
        "text": text,
        **(_checked(draft, text) if is_waiting else {}),
    }
    status = refused.status if refused else 200
    return render(request, "review/queue/draft.html", context, status=status)


def _checked(draft: Draft, text: str) -> dict[str, Any]:
    backing = objections.backing_of(draft, text)
    report = validation.check(draft.conversation, text[:LONGEST_REPLY].replace("\0", " "), backing)
    return {
        "marked": marks.stretches(text, report),
        "facts": marks.by_source(text, report),
        "objections": objections.in_report(report, text),
        "cited": [each["slug"] for each in report.citations],
    }


def _may_decide(request: StaffRequest) -> bool:
    return not request.user.roles.isdisjoint(CONTACT_CENTRE)


def _why_not_theirs(request: StaffRequest, draft: Draft) -> str:
    is_taken = draft.is_held_against(request.user)
    return drafts.why_closed(draft) or (f"{draft.holder} has this draft now." if is_taken else "")


def _last_decision(request: StaffRequest) -> Review | None:
    recent = request.user.reviews.filter(at__gt=timezone.now() - _JUST_NOW)
    return recent.select_related("draft__conversation__booking").order_by("at").last()


def _edit_left_behind(draft: Draft) -> Draft | None:
    """An edit of a draft that this one has replaced, during the same wait."""
    replaced = draft.conversation.drafts.filter(
        state=Draft.State.SUPERSEDED, waiting_since=draft.waiting_since, pk__lt=draft.pk
    )
    return replaced.exclude(edit="").last()
