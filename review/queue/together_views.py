"""The page on which a reviewer reads a group of drafts together."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.forms import Form, IdListField
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from rebooking.models import Offer, Segment
from review.conversations.handover import CONTACT_CENTRE
from review.models import Draft, Message, Review
from review.queue import claims, decisions, together, wordings
from review.queue.views import may_decide, recent_decisions


class GroupForm(Form):
    """The drafts that the page showed, and those that were left ticked."""

    wording = forms.CharField(max_length=32)
    shown = IdListField()
    ticked = IdListField(required=False)

    def clean_shown(self) -> list[int]:
        shown: list[int] = self.cleaned_data["shown"]
        if len(shown) > together.MAX_ROWS:
            raise forms.ValidationError(f"A group has {together.MAX_ROWS} drafts at most.")
        return shown


@dataclass(frozen=True)
class Row:
    """One draft of a group, with all that the page shows of it."""

    draft: Draft
    unanswered: list[Message]
    last_reply: Message | None
    pieces: list[wordings.Piece]
    offers: list[Offer]

    @property
    def values(self) -> list[wordings.Piece]:
        return [piece for piece in self.pieces if piece.label]


@for_roles(*CONTACT_CENTRE)
def group_page(request: StaffRequest) -> HttpResponse:
    """Claim and show the next group, or send one. An auditor sees it without claiming it."""
    if request.method == "POST":
        with showing_refusals(request):
            form = GroupForm(request.POST).values()
            _report(request, together.send(**form, actor=Actor.signed_in(request)))
        return redirect("review:together")
    if may_decide(request):
        group = together.take_next(actor=Actor.signed_in(request))
    else:
        group = together.peek(request.user)
    if request.htmx and (group or decisions.dropped_for(request.user).exists()):
        return HttpResponseClientRefresh()  # The empty page polls, and reloads on news.
    context = {
        "group": group,
        "rows": _rows(group) if group else [],
        "backlog": together.backlog(request.user),
        "taken": None if group else claims.waiting().count(),
        **recent_decisions(request),
    }
    return render(request, "review/queue/together.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def keep(request: StaffRequest) -> HttpResponse:
    """Renew the claims of a reviewer who is still reading."""
    try:
        shown = GroupForm(request.POST).values()["shown"]
    except Invalid as refusal:
        return HttpResponse(str(refusal), status=refusal.status, content_type="text/plain")
    together.keep(shown, actor=Actor.signed_in(request))
    return HttpResponse(status=204)


@require_POST
@for_roles(*CONTACT_CENTRE)
def undo(request: StaffRequest, lot: UUID) -> HttpResponse:
    """Undo the sending of a group, and show it again."""
    with showing_refusals(request):
        undone = together.undo(lot, actor=Actor.signed_in(request))
        if gone := Review.objects.filter(together=lot, due_at=None).count():
            messages.warning(request, f"Undone for {len(undone)}, but {gone} had already gone.")
        else:
            messages.info(request, "Undone. Nothing reached the passengers.")
        if len(undone) < together.MIN_ROWS:
            return redirect(undone[0])
    return redirect("review:together")


def _report(request: StaffRequest, outcome: together.Outcome) -> None:
    """Tell the reviewer of the drafts that were not sent."""
    names = defaultdict(list)
    for draft, why in outcome.refused.items():
        names[why].append(draft.conversation.booking.locator)
    for why, locators in names.items():
        messages.warning(request, f"Not sent to {', '.join(locators)}. {why}")
    if count := len(outcome.unticked):
        unticked = f"{count} unticked draft{pluralize(count, ' waits,s wait')}"
        messages.info(request, f"{unticked} to be read one at a time.")


def _rows(group: together.Group) -> list[Row]:
    """Load a group's drafts, in a fixed number of queries."""
    # An announcement answers nobody, so it must not hide the messages before it.
    spoken = Message.objects.filter(is_announcement=False).exclude(role=Message.Role.NOTICE)
    found = list(
        claims.by_urgency(Draft.objects.filter(pk__in=group.ids))
        .select_related("conversation__booking")
        .prefetch_related(
            "conversation__booking__passengers",
            Prefetch("conversation__messages", spoken.reverse(), "latest_first"),
            Prefetch("offers__segments", Segment.objects.select_related("flight")),
        )
    )
    Offer.load_legs([offer for draft in found for offer in draft.offers.all()])
    return [_row(draft) for draft in found]


def _row(draft: Draft) -> Row:
    offers = Offer.in_card_order(draft.offers.all())
    for offer in offers:
        offer.booking = draft.conversation.booking
        offer.replaced = Offer.in_trip_order(offer.segments.all())
    spoken: list[Message] = draft.conversation.latest_first  # type: ignore[attr-defined]
    unanswered = list(takewhile(lambda message: message.role == Message.Role.PASSENGER, spoken))
    last_reply = next(iter(spoken[len(unanswered) :]), None)
    pieces = wordings.pieces(draft.text, draft.blanks)
    return Row(draft, unanswered[::-1], last_reply, pieces, offers)
