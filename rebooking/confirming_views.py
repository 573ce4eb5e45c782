"""Staff pages: what waits for the reservation system, and recording what it shows."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from rebooking import webhooks
from rebooking.bookings import feed
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.door import confirmations
from rebooking.integrations.webhooks import endpoints
from rebooking.models import Confirmation, waiting
from rebooking.models.confirmations import LONGEST_REASON

_LATEST_FAILURES = 20


class RecordForm(Form):
    result = forms.CharField(max_length=16, required=False)
    reason = Text(max_length=LONGEST_REASON, required=False)


@for_roles(*Role)
@require_safe
def change_list(request: StaffRequest) -> HttpResponse:
    rows = Confirmation.objects.select_related("booking", "offer")
    rows = rows.prefetch_related("offer__legs__flight")
    failed = rows.filter(state__in=(Confirmation.State.REFUSED, Confirmation.State.WITHDRAWN))
    context = {
        "page": page_of(request, rows & waiting.changes()),
        "failed": failed.reverse()[:_LATEST_FAILURES],
        "within": confirmations.time_to_answer(),
        "is_pushed": endpoints.anyone_takes(webhooks.REQUESTED),
        "feed": feed.current(),
    }
    return render(request, "rebooking/confirming/list.html", context)


@for_roles(*Role)
@require_safe
def change_page(request: StaffRequest, change_id: int) -> HttpResponse:
    return _show(request, change_id)


@for_roles(Role.REVIEWER, Role.LEAD)
@require_POST
def record(request: StaffRequest, change_id: int) -> HttpResponse:
    change = get_object_or_404(Confirmation, pk=change_id)
    try:
        seen = RecordForm(request.POST).values()
        confirmations.record(change, **seen, actor=Actor.signed_in(request))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _show(request, change_id, refusal.status)
    messages.success(request, f"Recorded as {seen['result']}, in your name.")
    return redirect(change)


def _show(request: StaffRequest, change_id: int, status: int = 200) -> HttpResponse:
    change = get_object_or_404(Confirmation, pk=change_id)
    context = {
        "change": change,
        "booking": change.booking,
        "offer": change.offer,
        "is_due": change.due_at <= timezone.now(),
        "typed": request.POST,
        "longest": LONGEST_REASON,
    }
    return render(request, "rebooking/confirming/change.html", context, status=status)
