"""What leads, Finance and admins share: countdowns, the kill switch and its drills."""

from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core import policy, policy_changes, veto
from rebooking.core.actors import Actor
from rebooking.core.alerts import STEWARDS
from rebooking.core.forms import ReasonForm
from rebooking.core.lists import page_of
from rebooking.core.models import Countdown, Drill, PolicyChange, Role
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.ops.readiness import drills

_BRAKES = {"kill-switch": policy.KILL_SWITCH, "pause": policy.PAYOUTS_PAUSED}


@for_roles(*STEWARDS)
def countdowns(request: StaffRequest) -> HttpResponse:
    # A storm's refunds would otherwise push a loosening of policy onto the last page.
    running = veto.running().alias(is_a_refund=Q(booking_id__isnull=False))
    context = {"page": page_of(request, running.order_by("is_a_refund", "due_at")), **brakes()}
    return render(request, "core/countdowns.html", context)


@require_POST
@for_roles(*STEWARDS)
def veto_countdown(request: StaffRequest, countdown_id: int) -> HttpResponse:
    countdown = get_object_or_404(Countdown, pk=countdown_id)
    with reporting(request):
        veto.veto(countdown, **ReasonForm(request.POST).values(), actor=Actor.signed_in(request))
        outcome = veto.uses[countdown.use].veto_means
        messages.success(request, f"Vetoed: {countdown.summary}. {outcome}")
    return _back(request)


@require_POST
@for_roles(*STEWARDS)
def flip_brake(request: StaffRequest, brake: str, position: str) -> HttpResponse:
    flip = policy_changes.throw if position == "on" else policy_changes.lift
    with reporting(request):
        flip(_BRAKES[brake], **ReasonForm(request.POST).values(), actor=Actor.signed_in(request))
        messages.success(request, f"The {_BRAKES[brake].label.lower()} is {position}.")
    return _back(request)


@require_POST
@for_roles(*STEWARDS)
def start_drill(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        if not drills.start_now(actor=Actor.signed_in(request)).problem:
            messages.success(request, "The switch stopped every probe. Now people must answer.")
    return _back(request)


@require_POST
@for_roles(Role.REVIEWER, Role.LEAD, Role.APPROVER)
def answer_drill(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        drills.answer(actor=Actor.signed_in(request))
        messages.success(request, "Thank you. The drill has your answer.")
    return redirect("home")


def brakes() -> dict[str, Any]:
    flips = PolicyChange.objects.select_related("made_by")
    return {
        "brakes": [
            {
                "slug": slug,
                "setting": brake,
                "on": brake.get(),
                "last_flip": flips.filter(name=brake.name).last(),
            }
            for slug, brake in _BRAKES.items()
        ],
        "last_drill": Drill.objects.select_related("contact_centre", "finance").last(),
        "drill_interval": policy.DRILL_INTERVAL.get(),
    }


def _back(request: StaffRequest) -> HttpResponse:
    return redirect("controls" if request.POST.get("from") == "controls" else "countdowns")
