"""The review queue's pages.

Each works as a plain HTML form. `review.js` adds keyboard shortcuts and autosaving.
"""

from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Exists, Max, OuterRef, Q
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.accounts import sessions
from rebooking.core import policy
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.forms import Form, MultilineField
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy import IMMINENT_WITHIN
from rebooking.models import Offer
from rebooking.models.offers import has_accepted_an_offer
from review import checks, diffs, drafts
from review.checks import Backing, Report, objections
from review.checks.objections import ReplyForm
from review.conversations import thread
from review.conversations.handover import CONTACT_CENTRE
from review.models import MAX_REPLY_LENGTH, Category, Draft, EditReason, Review
from review.queue import claims, decisions, together
from review.translated import MAX_TRANSLATION_LENGTH, Reply

_ACTIONS = [(name, name) for name in ("send", "reject", "put-back")]

_DRAFTS = Draft.objects.select_related("conversation__booking")
_TEXT_ONLY = Draft.objects.select_related("conversation").only(
    "text", "edit", "language", "translation", "translation_edit", "conversation__booking"
)
"""Enough for code that goes on to lock the draft and read it again."""
_LOST_SINCE = Draft.objects.exclude(dropped="").filter(
    conversation=OuterRef("draft__conversation"), pk__gt=OuterRef("draft")
)
_REPORTABLE = (
    Review.objects.filter(~Exists(_LOST_SINCE))
    .select_related("draft__conversation__booking")
    .only("verdict", "due_at", "together", "draft__state", "draft__conversation__booking__id")
    .order_by("-at")
)
"""Decisions, latest first, except where a later one in the same conversation was dropped."""
_REPLACED_EDITS = (
    Draft.objects.filter(state=Draft.State.SUPERSEDED)
    .exclude(edit="")
    .only("conversation", "edit", "edited_by", "language", "translation", "translation_edit")
    .reverse()
)
_JUST_NOW = timedelta(minutes=1)
_OVERRULE_SESSION_KEY = "overrule of draft {}"


class TranslationForm(Form):
    """The field that the page has for a draft with a translation."""

    translation = MultilineField(
        label="Translation", max_length=MAX_TRANSLATION_LENGTH, strip=False, required=False
    )

    def clean_translation(self) -> str | None:
        """Tell a box that was emptied from one that was not posted."""
        return self.cleaned_data["translation"] if "translation" in self.data else None


class DecisionForm(ReplyForm, TranslationForm):
    """What a reviewer posts to send, reject or put back a draft."""

    action = forms.ChoiceField(choices=_ACTIONS, required=False)
    shown = forms.CharField(max_length=64, required=False)
    # The action that is waiting for a reason.
    pending = forms.ChoiceField(choices=_ACTIONS, required=False)
    reason = forms.ChoiceField(choices=EditReason.choices, required=False)
    category = forms.TypedChoiceField(
        choices=Category.choices, coerce=int, empty_value=None, required=False
    )


class AutosaveForm(TranslationForm):
    """What `review.js` posts in the background while a draft is open."""

    text = MultilineField(
        label="Reply", max_length=4 * MAX_REPLY_LENGTH, strip=False, required=False
    )
    is_active = forms.BooleanField(required=False)
    is_changed = forms.BooleanField(required=False)


@for_roles(*CONTACT_CENTRE)
def queue(request: StaffRequest) -> HttpResponse:
    """List the waiting drafts, most urgent first."""
    rows = claims.in_order().select_related("conversation__booking", "answers", "claimed_by")
    rows = rows.prefetch_related("conversation__booking__passengers", "offers")
    context = {"page": paginate(request, rows), "backlog": together.backlog(request.user)}
    return render(request, "review/queue/queue.html", context)


@for_roles(*CONTACT_CENTRE)
def next_draft(request: StaffRequest) -> HttpResponse:
    """Claim and show the next draft. An auditor sees it without claiming it."""
    if may_decide(request):
        draft_id = claims.take_next(actor=Actor.signed_in(request))
    else:
        draft_id = claims.in_order().values_list("pk", flat=True).first()
    if request.htmx and (draft_id or decisions.dropped_for(request.user).exists()):
        return HttpResponseClientRefresh()  # The "all done" page polls, and reloads on news.
    return _render_draft(request, draft_id) if draft_id else _all_done(request)


@for_roles(*CONTACT_CENTRE)
def draft_page(request: StaffRequest, draft_id: int) -> HttpResponse:
    """Show a draft, or record the reviewer's decision on it."""
    draft, refused = get_object_or_404(_TEXT_ONLY, pk=draft_id), None
    if request.method == "POST":
        try:
            return _decide(request, draft)
        except decisions.OUT_OF_DATE as refusal:
            refused = _redraft(draft, refusal)
        except Refusal as refusal:
            refused = refusal
    if may_decide(request):
        claims.take(draft, actor=Actor.signed_in(request))
    return _render_draft(request, draft_id, refused)


@require_POST
@for_roles(*CONTACT_CENTRE)
def autosave(request: StaffRequest, draft_id: int) -> JsonResponse:
    """Save the reviewer's edit, renew an active reviewer's claim, and return new check results."""
    draft, actor = get_object_or_404(_DRAFTS, pk=draft_id), Actor.signed_in(request)
    try:
        form = AutosaveForm(request.POST).values()
    except Refusal as refusal:
        return JsonResponse({"problem": str(refusal)}, status=refusal.status)
    if form["is_active"]:
        claims.take(draft, actor=actor)
    elif not form["is_changed"]:
        sessions.only_polling(request)
    answer: dict[str, Any] = {}
    if form["is_changed"]:
        reply = _reply(draft, form["text"], form["translation"])
        answer["is_saved"] = claims.save_edit(draft, reply.english, reply.typed, actor=actor)
        drafts.snapshot_booking(draft)
        checked = _check_results(reply, objections.backing_of(draft, reply.english, reply.typed))
        for part in ("marked", "checks", "outgoing"):
            answer[part] = render_to_string(f"review/queue/_{part}.html", checked, request)
    answer["problem"] = _why_unavailable(request, _DRAFTS.get(pk=draft_id))
    answer["dropped"] = " ".join(lost.dropped for lost in decisions.dropped_for(request.user))
    return JsonResponse(answer)


@require_POST
@for_roles(*CONTACT_CENTRE)
def undo(request: StaffRequest, draft_id: int) -> HttpResponse:
    """Undo the reviewer's decision, and reopen the draft."""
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
    reply = _reply(draft, form["text"], form["translation"])
    why = {"reason": form["reason"], "category": form["category"]}
    if reply != _reply(draft):  # First, so that a refusal cannot lose it.
        claims.save_edit(draft, reply.english, reply.typed, actor=actor)
    match form["action"] or form["pending"]:
        case "send":
            decisions.send(
                draft,
                text=reply.english,
                translation=reply.typed,
                shown=form["shown"],
                **why,
                overruling=form["overruling"],
                actor=actor,
            )
        case "reject":
            decisions.reject(draft, **why, actor=actor)
        case "put-back":
            claims.put_back(draft, actor=actor)
            return redirect("review:queue")
        case _:
            raise Invalid("Press Send or Reject.")
    return redirect("review:next")


def _reply(draft: Draft, text: str | None = None, translation: str | None = None) -> Reply:
    """Return the texts that were posted, and otherwise those that were last saved."""
    saved = (draft.edit, draft.translation_edit) if draft.edit else (draft.text, draft.translation)
    english = saved[0] if text is None else text
    typed = saved[1] if translation is None else translation
    return Reply(draft, english.replace("\r\n", "\n"), typed.replace("\r\n", "\n"))


def _all_done(request: StaffRequest) -> HttpResponse:
    context = {"taken": claims.waiting().count(), **recent_decisions(request)}
    return render(request, "review/queue/all_done.html", context)


def may_decide(request: StaffRequest) -> bool:
    """Return False for an auditor, who may only read."""
    return not request.user.roles.isdisjoint(CONTACT_CENTRE)


# Rendering a draft's page


@policy.read_once()
def _render_draft(
    request: StaffRequest, draft_id: int, refused: Refusal | None = None
) -> HttpResponse:
    """Render a draft's page with fresh check results, and with `refused` if an action failed."""
    draft = _DRAFTS.get(pk=draft_id)
    drafts.snapshot_booking(draft)
    booking = draft.conversation.booking
    reply = _reply(draft, request.POST.get("text"), request.POST.get("translation"))
    is_waiting = draft.state == Draft.State.WAITING
    checked = reply.typed[:MAX_TRANSLATION_LENGTH].replace("\0", " ")
    backing = objections.backing_of(draft, reply.english, checked)
    Offer.load_holds(backing.offers)
    results = _check_results(reply, backing) if is_waiting else {}
    if results.get("objections") and (outdated := _redraft_if_outdated(draft)):
        return _render_draft(request, draft_id, outdated)
    review = None if is_waiting else getattr(draft, "review", None)
    context = {
        "draft": draft,
        "conversation": draft.conversation,
        "booking": booking,
        "entries": thread.entries(draft.conversation),
        "offers": Offer.in_card_order(backing.offers),
        "has_no_changes": not has_accepted_an_offer(booking),
        "has_requests": has_accepted_an_offer(booking) and booking.refund_requests.exists(),
        "is_imminent": _is_imminent(draft),
        "closed": _why_unavailable(request, draft),
        "refused": refused,
        "is_stopped": isinstance(refused, objections.Stopped),
        "needs_reason": isinstance(refused, decisions.NeedsReason),
        "reasons": list(EditReason),
        "others_like": is_waiting and together.others_like(draft, request.user),
        "earlier": _earlier_edit(draft),
        "review": review,
        "diff": review and review.text and diffs.of_review(review),
        "reply": reply,
        "overrule": request.session.pop(_OVERRULE_SESSION_KEY.format(draft_id), ""),
        **recent_decisions(request),
        **results,
    }
    status = refused.status if refused else 200
    return render(request, "review/queue/draft.html", context, status=status)


def _restore_overrule(request: StaffRequest, draft_id: int, reason: str) -> None:
    """Put an undone overruling's reason back in the form, the next time that it is rendered.

    It is kept in the session so that only its author gets it, since it is logged in their name.
    """
    request.session[_OVERRULE_SESSION_KEY.format(draft_id)] = reason


def _why_unavailable(request: StaffRequest, draft: Draft) -> str:
    """Return why this reviewer cannot decide on the draft, or "" if they can."""
    is_taken = draft.is_claimed_by_other(request.user)
    return drafts.why_closed(draft) or (f"{draft.holder} has this draft now." if is_taken else "")


def recent_decisions(request: StaffRequest) -> dict[str, Any]:
    """Return template context for the reviewer's last decision, and any that were dropped.

    A poll shows neither, so it gets none and marks none as told.
    """
    if request.htmx:
        return {}
    recent = _REPORTABLE.filter(reviewer=request.user.pk, at__gt=timezone.now() - _JUST_NOW)
    last, lot = recent.first(), None
    if last and last.together:
        pending = Count("pk", filter=Q(draft__state=Draft.State.DECIDED))
        lot = Review.objects.filter(together=last.together).aggregate(
            size=Count("pk"), pending=pending, due_at=Max("due_at")
        )
    return {"last": last, "lot": lot, "dropped": decisions.pop_dropped_for(request.user)}


def _redraft(draft: Draft, because: Refusal) -> Refusal:
    """Have an outdated draft written again, and return what to tell the reviewer."""
    drafts.redraft(draft)
    return Refusal(f"{because} The assistant is writing a new one.")


def _redraft_if_outdated(draft: Draft) -> Refusal | None:
    try:
        drafts.check_current(draft)
        objections.check_still_true(draft)
    except drafts.Outdated as refusal:
        return _redraft(draft, refusal)
    return None


def _is_imminent(draft: Draft) -> bool:
    now = timezone.now()
    return draft.departs is not None and now <= draft.departs <= now + IMMINENT_WITHIN.get()


def _earlier_edit(draft: Draft) -> Draft | None:
    """Return the latest edited draft that this one has replaced during the same wait, if any."""
    same_wait = {"conversation": draft.conversation_id, "waiting_since": draft.waiting_since}
    return _REPLACED_EDITS.filter(**same_wait, pk__lt=draft.pk).first()


# Showing the results of the checks


@dataclass(frozen=True)
class Highlight:
    """A run of a reply's text, marked with what the checks made of it."""

    text: str
    mark: str = ""
    """The CSS class: `finding`, `unverified`, `fact`, or "" for plain text."""


def _check_results(reply: Reply, backing: Backing) -> dict[str, Any]:
    """Run the checks, and return the template context that shows the results."""
    draft, text = reply.draft, reply.english
    report = checks.check(draft.conversation, text[:MAX_REPLY_LENGTH].replace("\0", " "), backing)
    return {
        "reply": reply,
        "marked": _highlights(text, report),
        "facts": _facts_by_source(text, report),
        "objections": objections.in_report(report, text),
        "unverified": _unverified_by_reason(text, report),
        "cited": [citation["slug"] for citation in report.citations],
    }


def _highlights(text: str, report: Report) -> list[Highlight]:
    """Split `text` into highlights. Where spans overlap, a finding wins and a fact loses."""
    in_english = (finding for finding in report.findings if not finding.in_translation)
    spans = [("finding", finding.start, finding.end) for finding in in_english]
    spans += [("unverified", span.start, span.end) for span in report.unverified]
    spans += [("fact", fact.start, fact.end) for fact in report.facts]
    cuts = sorted({0, len(text), *(at for _, *ends in spans for at in ends)})
    return [
        Highlight(text[start:end], next((mark for mark, a, b in spans if a <= start < b), ""))
        for start, end in pairwise(cuts)
    ]


def _unverified_by_reason(text: str, report: Report) -> dict[str, list[str]]:
    """Group the passages that the checks could not verify, by the reason why."""
    words: dict[str, list[str]] = {}
    for span in report.unverified:
        words.setdefault(span.why, []).append(text[span.start : span.end])
    return words


def _facts_by_source(text: str, report: Report) -> dict[str, list[str]]:
    """Group the verified passages by the record that supports them."""
    words: dict[str, dict[str, None]] = {}
    for fact in sorted(report.facts, key=lambda fact: fact.start):
        words.setdefault(fact.source, {})[text[fact.start : fact.end]] = None
    return {source: list(quotes) for source, quotes in words.items()}
