"""The review queue's pages. Each is a plain form; review.js adds the keys and the saving."""

# MERGED: What a draft's page shows.

# MERGED: A draft's text in stretches, so that a page can mark what the checks made of each.

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.accounts import sessions
from rebooking.core import policy_kinds
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, MultilineField
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy import IMMINENT_WITHIN
from rebooking.models import Offer
from review import checks, diffs, drafts
from review.checks import Report, objections
from review.checks.objections import ReplyForm
from review.conversations import thread
from review.conversations.handover import CONTACT_CENTRE
from review.models import MAX_REPLY_LENGTH, Category, Draft
from review.queue import claims, decisions

_ACTIONS = [(each, each) for each in ("send", "reject", "put-back")]


_DRAFTS = Draft.objects.select_related("conversation__booking", "claimed_by", "edited_by")
_JUST_NOW = timedelta(minutes=1)
_OVERRULE = "overrule of draft {}"


class DecisionForm(ReplyForm):
    action = forms.ChoiceField(choices=_ACTIONS, required=False)
    pending = forms.ChoiceField(choices=_ACTIONS, required=False)  # While its category is chosen.
    category = forms.TypedChoiceField(
        choices=Category.choices, coerce=int, empty_value=None, required=False
    )


class KeepForm(Form):
    text = MultilineField(
        label="Reply", max_length=4 * MAX_REPLY_LENGTH, strip=False, required=False
    )
    is_active = forms.BooleanField(required=False)
    is_changed = forms.BooleanField(required=False)


@for_roles(*CONTACT_CENTRE)
def queue(request: StaffRequest) -> HttpResponse:
    rows = claims.in_order().select_related("conversation__booking", "answers", "claimed_by")
    rows = rows.prefetch_related("conversation__booking__passengers", "offers")
    return render(request, "review/queue/queue.html", {"page": paginate(request, rows)})


@for_roles(*CONTACT_CENTRE)
def next_draft(request: StaffRequest) -> HttpResponse:
    if _may_decide(request):
        draft_id = claims.take_next(actor=Actor.signed_in(request))
    else:
        draft_id = claims.in_order().values_list("pk", flat=True).first()
    if request.htmx and (draft_id or decisions.dropped_for(request.user).exists()):
        return HttpResponseClientRefresh()  # The empty page was asking whether there is news.
    return _render_draft(request, draft_id) if draft_id else _all_done(request)


@for_roles(*CONTACT_CENTRE)
def one_draft(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft, refused = get_object_or_404(_DRAFTS, pk=draft_id), None
    if request.method == "POST":
        try:
            return _decide(request, draft)
        except decisions.OUT_OF_DATE as refusal:
            refused = _redraft(draft, refusal)
        except Refusal as refusal:
            refused = refusal
    if _may_decide(request):
        claims.take(draft, actor=Actor.signed_in(request))
    return _render_draft(request, draft_id, refused)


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
    elif not form["is_changed"]:
        sessions.only_polling(request)
    answer: dict[str, Any] = {}
    if form["is_changed"]:
        answer["is_saved"] = claims.save_edit(draft, form["text"], actor=actor)
        checked = _check_results(draft, form["text"])
        for part in ("marked", "checks"):
            answer[part] = render_to_string(f"review/queue/_{part}.html", checked, request)
    answer["problem"] = _why_unavailable(request, _DRAFTS.get(pk=draft_id))
    answer["dropped"] = " ".join(each.dropped for each in decisions.dropped_for(request.user))
    return JsonResponse(answer)


@require_POST
@for_roles(*CONTACT_CENTRE)
def undo(request: StaffRequest, draft_id: int) -> HttpResponse:
    draft = get_object_or_404(_DRAFTS, pk=draft_id)
    with showing_refusals(request):
        overrule = decisions.undo(draft, actor=Actor.signed_in(request))
        if overrule:
            _restore_overrule(request, draft_id, overrule)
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
    context = {"taken": claims.waiting().count(), **_recent_decisions(request)}
    return render(request, "review/queue/all_done.html", context)


def _may_decide(request: StaffRequest) -> bool:
    return not request.user.roles.isdisjoint(CONTACT_CENTRE)


@policy_kinds.read_once()
def _render_draft(
    request: StaffRequest, draft_id: int, refused: Refusal | None = None
) -> HttpResponse:
    draft = _with_its_cards(draft_id)
    text = request.POST.get("text", draft.edit or draft.text).replace("\r\n", "\n")
    is_waiting = draft.state == Draft.State.WAITING
    checks = _check_results(draft, text) if is_waiting else {}
    if checks.get("objections") and (overtaken := _redraft_if_overtaken(draft)):
        return _render_draft(request, draft_id, overtaken)
    review = None if is_waiting else getattr(draft, "review", None)
    context = {
        "draft": draft,
        "conversation": draft.conversation,
        "booking": draft.conversation.booking,
        "entries": thread.entries(draft.conversation),
        "offers": draft.offers.all(),
        "is_imminent": _is_imminent(draft),
        "closed": _why_unavailable(request, draft),
        "refused": refused,
        "is_stopped": isinstance(refused, objections.Stopped),
        "needs_category": isinstance(refused, decisions.NeedsCategory),
        "categories": list(Category),
        "earlier": _edit_left_behind(draft),
        "review": review,
        "stretches": review and review.text and diffs.between(draft.text, review.text),
        "text": text,
        "overrule": request.session.pop(_OVERRULE.format(draft_id), ""),
        **_recent_decisions(request),
        **checks,
    }
    status = refused.status if refused else 200
    return render(request, "review/queue/draft.html", context, status=status)


def _restore_overrule(request: StaffRequest, draft_id: int, reason: str) -> None:
    """Only to its author, on the next drawing of the page, since it is logged in their name."""
    request.session[_OVERRULE.format(draft_id)] = reason


def _check_results(draft: Draft, text: str) -> dict[str, Any]:
    backing = objections.backing_of(draft, text)
    report = checks.check(draft.conversation, text[:MAX_REPLY_LENGTH].replace("\0", " "), backing)
    return {
        "marked": _highlights(text, report),
        "facts": _facts_by_source(text, report),
        "objections": objections.in_report(report, text),
        "unverified": _unverified_by_reason(text, report),
        "cited": [each["slug"] for each in report.citations],
    }


def _why_unavailable(request: StaffRequest, draft: Draft) -> str:
    is_taken = draft.is_held_against(request.user)
    return drafts.why_closed(draft) or (f"{draft.holder} has this draft now." if is_taken else "")


def _recent_decisions(request: StaffRequest) -> dict[str, Any]:
    """The latest, and any that came to nothing. A poll shows neither, so it tells of none."""
    if request.htmx:
        return {}
    later = Draft.objects.filter(conversation=OuterRef("draft__conversation"))
    lost_since = later.filter(pk__gt=OuterRef("draft")).exclude(dropped="")
    recent = request.user.reviews.filter(~Exists(lost_since), at__gt=timezone.now() - _JUST_NOW)
    last = recent.select_related("draft__conversation__booking").order_by("at").last()
    return {"last": last, "dropped": decisions.pop_dropped_for(request.user)}


def _redraft(draft: Draft, because: Refusal) -> Refusal:
    """Have an outdated draft written again. Returns what to tell the reviewer."""
    drafts.redraft(draft)
    return Refusal(f"{because} The assistant is writing a new one.")


def _redraft_if_overtaken(draft: Draft) -> Refusal | None:
    try:
        drafts.check_current(draft)
        objections.check_still_true(draft)
    except drafts.Outdated as refusal:
        return _redraft(draft, refusal)
    return None


def _with_its_cards(draft_id: int) -> Draft:
    draft = _DRAFTS.prefetch_related("offers").get(pk=draft_id)
    booking = draft.conversation.booking = draft.conversation.booking.snapshot()
    Offer.load_cards(list(draft.offers.all()))
    for offer in draft.offers.all():
        offer.booking = booking
    return draft


def _is_imminent(draft: Draft) -> bool:
    now = timezone.now()
    return draft.departs is not None and now <= draft.departs <= now + IMMINENT_WITHIN.get()


def _edit_left_behind(draft: Draft) -> Draft | None:
    """An edit of a draft that this one has replaced, during the same wait."""
    replaced = draft.conversation.drafts.filter(
        state=Draft.State.SUPERSEDED, waiting_since=draft.waiting_since, pk__lt=draft.pk
    )
    return replaced.exclude(edit="").last()


@dataclass(frozen=True)
class Highlight:
    text: str
    mark: str = ""
    """`finding`, `unverified`, `fact`, or nothing."""


def _highlights(text: str, report: Report) -> list[Highlight]:
    """Where they overlap, a finding shows rather than a fact."""
    spans = [("finding", each.start, each.end) for each in report.findings]
    spans += [("unverified", each.start, each.end) for each in report.unverified]
    spans += [("fact", each.start, each.end) for each in report.facts]
    cuts = sorted({0, len(text), *(at for _, *ends in spans for at in ends)})
    return [
        Highlight(text[start:end], next((mark for mark, a, b in spans if a <= start < b), ""))
        for start, end in pairwise(cuts)
    ]


def _unverified_by_reason(text: str, report: Report) -> dict[str, list[str]]:
    """Each reason why nothing vouches for some words, with those words."""
    words: dict[str, list[str]] = {}
    for stretch in report.unverified:
        words.setdefault(stretch.why, []).append(text[stretch.start : stretch.end])
    return words


def _facts_by_source(text: str, report: Report) -> dict[str, list[str]]:
    """Each record that was relied on, with the words that it bears out."""
    words: dict[str, dict[str, None]] = {}
    for fact in sorted(report.facts, key=lambda each: each.start):
        words.setdefault(fact.source, {})[text[fact.start : fact.end]] = None
    return {source: list(quotes) for source, quotes in words.items()}
