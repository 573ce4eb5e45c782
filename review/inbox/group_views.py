"""The pages for one reply to many waiting passengers, and for an announcement to a flight."""

import re
from collections import Counter
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.forms import SearchForm
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.models import Flight
from review.conversations.handover import CONTACT_CENTRE
from review.inbox import group_messages, ownership, saved_replies, triage, wordings
from review.inbox.forms import GroupSendForm, WordingForm
from review.inbox.ownership import Tray
from review.inbox.wordings import Wording
from review.models import Conversation, GroupMessage, Recipient

_REQUEST_SECONDS = 1.0
"""How long a request works on a group message, so that a small one needs no worker."""
_FLIGHT_NUMBER = re.compile(r"([A-Z][A-Z0-9]|[0-9][A-Z])? ?([0-9]{1,4})")
_RECENT_FLIGHTS = timedelta(days=3)
_MAX_LISTED = 20


@for_roles(*CONTACT_CENTRE)
def reply_to_group(request: StaffRequest) -> HttpResponse:
    """Choose the wording for the passengers whom the URL names, by ticks or by filters."""
    filters = triage.Filters.read(request.GET)
    chosen = _chosen(request, filters)
    if not (count := chosen.count()):
        messages.info(request, "Tick some passengers who are waiting, or choose a group.")
        return redirect("review:inbox")
    with showing_refusals(request) as page:
        if request.method == "POST":
            actor = Actor.signed_in(request)
            return _begin(group_messages.prepare_reply(chosen, _posted(request), actor=actor))
    groups = triage.groups(chosen, triage.Filters())
    asked = groups[triage.Facet.QUESTION]
    counts = Counter({group.value: group.count for group in asked})
    context = {
        "count": count,
        "asked": asked,
        "named": [one.label for facet in filters.chosen for one in groups[facet]],
        "saved": sorted(
            ((sum(counts[one] for one in w.topics), w) for w in saved_replies.in_use()),
            key=lambda pair: -pair[0],
        ),
    }
    return _render_wording(request, context, page.status)


@for_roles(*CONTACT_CENTRE)
def choose_flight(request: StaffRequest) -> HttpResponse:
    """Find the flight to make an announcement to, and list the latest group messages."""
    query = SearchForm(request.GET).query().strip().upper()
    flights = Flight.objects.filter(departs__gt=timezone.now() - _RECENT_FLIGHTS)
    if found := _FLIGHT_NUMBER.fullmatch(query):
        flights = flights.filter(number=found[2], **({"carrier": found[1]} if found[1] else {}))
    else:
        listed = ownership.unanswered().values("flight")
        flights = flights.none() if query else flights.filter(pk__in=listed)
    latest = GroupMessage.objects.select_related("author", "announced_to").order_by("-pk")
    context = {
        "query": query,
        "flights": flights.order_by("departs")[:_MAX_LISTED],
        "latest": latest[:_MAX_LISTED],
    }
    return render(request, "review/inbox/choose_flight.html", context)


@for_roles(*CONTACT_CENTRE)
def announce(request: StaffRequest, flight_id: int) -> HttpResponse:
    """Choose the wording of an announcement."""
    flight = get_object_or_404(Flight, pk=flight_id)
    with showing_refusals(request) as page:
        if request.method == "POST":
            actor = Actor.signed_in(request)
            return _begin(
                group_messages.prepare_announcement(flight, _posted(request), actor=actor)
            )
    about_flights = (
        wording
        for wording in saved_replies.in_use()
        if not wording.has_cards and re.search(r"\{(new_)?flight\}", wording.text)
    )
    context = {
        "flight": flight,
        "count": group_messages.booked_on(flight).count(),
        "saved": [(1, wording) for wording in about_flights],
    }
    return _render_wording(request, context, page.status)


@for_roles(*CONTACT_CENTRE)
def group_page(request: StaffRequest, group_id: int) -> HttpResponse:
    """Show a group message: its wording once, and each passenger beside what becomes of them."""
    every = GroupMessage.objects.select_related("author", "announced_to")
    group = get_object_or_404(every, pk=group_id)
    counts = dict(group.recipients.order_by().values_list("state").annotate(Count("pk")))
    context: dict[str, Any] = {
        "group": group,
        "counts": counts,
        "total": sum(counts.values()),
        "is_working": group.wake_at is not None,
        "may_send": group.state == group.State.READY and group.author == request.user,
        "translations": group.translations.items(),
    }
    if not context["is_working"]:
        rows = group.recipients.select_related("booking__conversation")
        rows = rows.prefetch_related("booking__passengers")
        left_out = rows.filter(state=Recipient.State.LEFT_OUT)
        going = rows.exclude(state=Recipient.State.LEFT_OUT)
        is_left_out = request.GET.get("show") == "left_out"
        size = group_messages.MAX_REPLIED_TO
        if group.announced_to:  # Those who are waiting come first, and the rest can run to pages.
            going = going.order_by("-needs", "pk")
        context |= {
            "left_out": [] if is_left_out else left_out[:_MAX_LISTED],
            "is_left_out": is_left_out,
            "page": paginate(request, left_out if is_left_out else going, size=size),
            "example": going.first(),
        }
    return render(request, "review/inbox/group_message.html", context)


@require_POST
@for_roles(*CONTACT_CENTRE)
def send(request: StaffRequest, group_id: int) -> HttpResponse:
    """Send a group message to those who are ticked or, for an announcement, to everyone."""
    group = get_object_or_404(GroupMessage, pk=group_id)
    with showing_refusals(request):
        form = GroupSendForm(request.POST).values()
        to = None if group.announced_to_id else form["to"]
        group_messages.send(group, to=to, close=form["close"], actor=Actor.signed_in(request))
        return _begin(group)
    return redirect(group)


@require_POST
@for_roles(*CONTACT_CENTRE)
def stop(request: StaffRequest, group_id: int) -> HttpResponse:
    """Stop a group message that is being sent."""
    group = get_object_or_404(GroupMessage, pk=group_id)
    with showing_refusals(request):
        group_messages.stop(group, actor=Actor.signed_in(request))
    return redirect(group)


def _chosen(request: StaffRequest, filters: triage.Filters) -> QuerySet[Conversation]:
    """Return the waiting conversations that are ticked or, with no ticks, match the filters."""
    tray = Tray.named(request.GET.get("tray", ""))
    waiting = ownership.in_tray(tray, request.user).filter(waiting_since__isnull=False)
    ticked = request.GET.getlist("ticked")[: group_messages.MAX_REPLIED_TO]
    if filters and not ticked:
        return waiting.filter(filters.condition)
    try:
        return waiting.filter(pk__in=[UUID(pk) for pk in ticked])
    except ValueError:
        return waiting.none()


def _posted(request: StaffRequest) -> Wording:
    """Return the saved reply whose button was pressed, or else what was typed."""
    form = WordingForm(request.POST).values()
    if not form["saved_reply"]:
        return Wording(form["text"], form["translations"])
    if form["text"]:
        raise Invalid("You typed a message and chose a saved one. Empty the box, or check yours.")
    return saved_replies.named(form["saved_reply"])


def _begin(group: GroupMessage) -> HttpResponse:
    group_messages.work_on(group.pk, seconds=_REQUEST_SECONDS)
    return redirect(group)


def _render_wording(request: StaffRequest, context: dict[str, Any], status: int) -> HttpResponse:
    context |= {
        "text": request.POST.get("text", ""),
        "translations": WordingForm.boxes(request.POST),
        "placeholders": wordings.PLACEHOLDERS,
    }
    return render(request, "review/inbox/group_wording.html", context, status=status)
