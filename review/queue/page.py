"""What a draft's page shows."""

from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from rebooking.core import policy
from rebooking.core.errors import Refusal
from rebooking.core.pages import StaffRequest
from rebooking.core.reviewing import IMMINENT_WITHIN
from rebooking.models import Offer
from review import checks, diffs, drafts, redrafting
from review.checks import objections
from review.conversations import thread
from review.models import LONGEST_REPLY, Category, Draft
from review.queue import decisions, marks

DRAFTS = Draft.objects.select_related("conversation__booking", "claimed_by", "edited_by")
_JUST_NOW = timedelta(minutes=1)
_OVERRULE = "overrule of draft {}"


@policy.read_once()
def draw(request: StaffRequest, draft_id: int, refused: Refusal | None = None) -> HttpResponse:
    draft = _with_its_cards(draft_id)
    text = request.POST.get("text", draft.edit or draft.text).replace("\r\n", "\n")
    is_waiting = draft.state == Draft.State.WAITING
    checks = checked(draft, text) if is_waiting else {}
    if checks.get("objections") and (overtaken := _redraft_if_overtaken(draft)):
        return draw(request, draft_id, overtaken)
    review = None if is_waiting else getattr(draft, "review", None)
    context = {
        "draft": draft,
        "conversation": draft.conversation,
        "booking": draft.conversation.booking,
        "entries": thread.entries(draft.conversation),
        "offers": draft.offers.all(),
        "is_imminent": _is_imminent(draft),
        "closed": why_not_theirs(request, draft),
        "refused": refused,
        "is_stopped": isinstance(refused, objections.Stopped),
        "needs_category": isinstance(refused, decisions.NeedsCategory),
        "categories": list(Category),
        "earlier": _edit_left_behind(draft),
        "review": review,
        "stretches": review and review.text and diffs.between(draft.text, review.text),
        "text": text,
        "overrule": request.session.pop(_OVERRULE.format(draft_id), ""),
        **their_decisions(request),
        **checks,
    }
    status = refused.status if refused else 200
    return render(request, "review/queue/draft.html", context, status=status)


def give_back_overrule(request: StaffRequest, draft_id: int, reason: str) -> None:
    """Only to its author, on the next drawing of the page, since it is logged in their name."""
    request.session[_OVERRULE.format(draft_id)] = reason


def checked(draft: Draft, text: str) -> dict[str, Any]:
    backing = objections.backing_of(draft, text)
    report = checks.check(draft.conversation, text[:LONGEST_REPLY].replace("\0", " "), backing)
    return {
        "marked": marks.stretches(text, report),
        "facts": marks.by_source(text, report),
        "objections": objections.in_report(report, text),
        "unverified": marks.by_reason(text, report),
        "cited": [each["slug"] for each in report.citations],
    }


def why_not_theirs(request: StaffRequest, draft: Draft) -> str:
    is_taken = draft.is_held_against(request.user)
    return drafts.why_closed(draft) or (f"{draft.holder} has this draft now." if is_taken else "")


def their_decisions(request: StaffRequest) -> dict[str, Any]:
    """The latest, and any that came to nothing. A poll shows neither, so it tells of none."""
    if request.htmx:
        return {}
    later = Draft.objects.filter(conversation=OuterRef("draft__conversation"))
    lost_since = later.filter(pk__gt=OuterRef("draft")).exclude(dropped="")
    recent = request.user.reviews.filter(~Exists(lost_since), at__gt=timezone.now() - _JUST_NOW)
    last = recent.select_related("draft__conversation__booking").order_by("at").last()
    return {"last": last, "dropped": decisions.tell(request.user)}


def redraft(draft: Draft, because: Refusal) -> Refusal:
    """Have an outdated draft written again. Returns what to tell the reviewer."""
    redrafting.redraft(draft)
    return Refusal(f"{because} The assistant is writing a new one.")


def _redraft_if_overtaken(draft: Draft) -> Refusal | None:
    try:
        drafts.check_current(draft)
        objections.check_still_true(draft)
    except drafts.Overtaken as refusal:
        return redraft(draft, refusal)
    return None


def _with_its_cards(draft_id: int) -> Draft:
    draft = DRAFTS.prefetch_related("offers").get(pk=draft_id)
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
