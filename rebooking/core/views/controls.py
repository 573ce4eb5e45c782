"""The admin's policy page, and the countdowns and kill switch that leads and Finance share."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core import policy, veto
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.alerts import STEWARDS
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, ReasonForm
from rebooking.core.models import Appointment, Countdown, PolicyChange, Role
from rebooking.core.policy import changes
from rebooking.core.policy.kinds import Setting
from rebooking.core.views.lists import page_of

_SHOWN_ON_CONTROLS = 5


class SettingForm(Form):
    value = forms.CharField(max_length=40)
    seen = forms.IntegerField()


@for_roles(Role.ADMIN)
def controls(request: StaffRequest) -> HttpResponse:
    return _controls_page(request)


@require_POST
@for_roles(Role.ADMIN)
def change_setting(request: StaffRequest, name: str) -> HttpResponse:
    if name not in policy.SETTINGS or name == policy.KILL_SWITCH.name:
        raise Http404
    try:
        form = SettingForm(request.POST).values()
        change = changes.propose(
            policy.SETTINGS[name], form["value"], seen=form["seen"], actor=Actor.signed_in(request)
        )
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _controls_page(request, typed=name, status=refusal.status)
    if change.state == PolicyChange.State.WAITING:
        messages.info(request, f"{change}. That loosens control, so it waits out a veto window.")
    else:
        messages.success(request, f"{change}. In force now.")
    return redirect("controls")


@for_roles(*STEWARDS)
def countdowns(request: StaffRequest) -> HttpResponse:
    context = {"page": page_of(request, veto.running().order_by("due_at")), **_kill_switch()}
    return render(request, "core/countdowns.html", context)


@require_POST
@for_roles(*STEWARDS)
def veto_countdown(request: StaffRequest, countdown_id: int) -> HttpResponse:
    countdown = get_object_or_404(Countdown, pk=countdown_id)
    try:
        reason = ReasonForm(request.POST).values()["reason"]
        veto.veto(countdown, reason=reason, actor=Actor.signed_in(request))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        outcome = veto.uses[countdown.use].veto_means
        messages.success(request, f"Vetoed: {countdown.summary}. {outcome}")
    return _back(request)


@require_POST
@for_roles(*STEWARDS)
def flip_kill_switch(request: StaffRequest, position: str) -> HttpResponse:
    flip = changes.throw_kill_switch if position == "on" else changes.lift_kill_switch
    try:
        flip(reason=ReasonForm(request.POST).values()["reason"], actor=Actor.signed_in(request))
    except Refusal as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, f"The kill switch is {position}.")
    return _back(request)


def _back(request: StaffRequest) -> HttpResponse:
    return redirect("controls" if request.POST.get("from") == "controls" else "countdowns")


def _controls_page(request: StaffRequest, *, typed: str = "", status: int = 200) -> HttpResponse:
    groups = {
        title: [
            _row(setting, request.POST.get("value") if setting.name == typed else None)
            for setting in group
        ]
        for title, group in policy.GROUPS.items()
    }
    context = {
        "groups": groups,
        "countdowns": veto.running().order_by("due_at")[:_SHOWN_ON_CONTROLS],
        "countdown_count": veto.running().count(),
        "history": PolicyChange.objects.select_related("made_by").order_by("-id")[:8],
        "approvers": Appointment.objects.select_related("staff").filter(
            role=Role.APPROVER, staff__is_active=True
        ),
        **_kill_switch(),
    }
    return render(request, "core/controls.html", context, status=status)


def _row(setting: Setting, refused_text: str | None) -> dict[str, Any]:
    stored = setting.stored()
    waiting = PolicyChange.objects.filter(
        name=setting.name, state=PolicyChange.State.WAITING
    ).last()
    return {
        "setting": setting,
        "stored": stored,
        "text": setting.write(stored) if refused_text is None else refused_text,
        "refused": refused_text is not None,
        "becoming": waiting and setting.say(waiting.new),
    }


def _kill_switch() -> dict[str, Any]:
    flips = PolicyChange.objects.filter(name=policy.KILL_SWITCH.name)
    return {"last_flip": flips.select_related("made_by").last()}
