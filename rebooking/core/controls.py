"""The admin's policy page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from rebooking.accounts.staff import DEFAULT_APPROVER_LIMIT
from rebooking.core import (
    approvers,
    places,
    policy,
    policy_changes,
    previews,
    stewards,
    texts,
    veto,
)
from rebooking.core.actors import Actor
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form
from rebooking.core.models import PolicyChange, Role, Staff
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.policy_kinds import Setting

_COUNTDOWNS_SHOWN = 3
_CHANGES_SHOWN = 6


class SettingForm(Form):
    value = forms.CharField(max_length=texts.LONGEST, required=False)
    seen = forms.IntegerField()
    previewed = forms.BooleanField(required=False)


class NameApproverForm(Form):
    staff = forms.ModelChoiceField(Staff.objects.filter(is_active=True))
    limit = forms.CharField(max_length=40)


@for_roles(Role.ADMIN)
def controls(request: StaffRequest) -> HttpResponse:
    topic = request.GET.get("topic", places.FIRST_TOPIC)
    if topic not in policy.TOPICS:
        raise Http404
    return _controls_page(request, topic)


@require_POST
@for_roles(Role.ADMIN)
def change_setting(request: StaffRequest, name: str) -> HttpResponse:
    setting = policy_changes.named(name)
    if setting is None or setting in policy.BRAKES:
        raise Http404
    try:
        form = SettingForm(request.POST).values()
        value = setting.clean(form["value"])
        if name in previews.replays and not form["previewed"] and value != setting.stored():
            return _preview_page(request, setting, value, seen=form["seen"])
        _propose(request, setting, form["value"], seen=form["seen"])
    except Refusal as refusal:
        return _controls_page(request, places.topic_of(setting), refused=name, refusal=refusal)
    return redirect(places.page_of(setting))


@require_POST
@for_roles(Role.ADMIN)
def name_approver(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        form = NameApproverForm(request.POST).values()
        _propose(request, ApproverLimit.of(form["staff"]), form["limit"], seen=0)
    return redirect("controls")


def _propose(request: StaffRequest, setting: Setting, text: str, *, seen: int) -> None:
    change = policy_changes.propose(setting, text, seen=seen, actor=Actor.signed_in(request))
    if change.state == PolicyChange.State.WAITING:
        messages.info(request, f"{change}. That loosens control, so it waits out a veto window.")
    else:
        messages.success(request, f"{change}. In force now.")


def _preview_page(
    request: StaffRequest, setting: Setting, value: int, *, seen: int
) -> HttpResponse:
    context = {
        "setting": setting,
        "old": setting.say(setting.stored()),
        "new": setting.say(value),
        "value": setting.write(value),
        "seen": seen,
        "back": places.page_of(setting),
        "comparison": previews.compare(setting, value),
        "wait": policy.POLICY_VETO_WINDOW.get(),
        "loosens": setting.loosens(setting.stored(), value),
    }
    return render(request, "core/preview.html", context)


def _controls_page(
    request: StaffRequest, topic: str, *, refused: str = "", refusal: Refusal | None = None
) -> HttpResponse:
    waiting = PolicyChange.objects.filter(state=PolicyChange.State.WAITING)
    becoming = dict(waiting.values_list("name", "new"))

    def row(setting: Setting) -> dict[str, Any]:
        stored, is_refused = setting.stored(), setting.name == refused
        return {
            "setting": setting,
            "stored": stored,
            "text": request.POST.get("value", "") if is_refused else setting.write(stored),
            "default": setting.default and stored != setting.usual and setting.say(setting.usual),
            "refusal": is_refused and refusal,
            "previews": setting.name in previews.replays,
            "becoming": setting.name in becoming and setting.say(becoming[setting.name]),
        }

    in_office = [
        each.staff for each in approvers.in_office().select_related("staff").order_by("id")
    ]
    others = Staff.objects.filter(is_active=True).exclude(pk__in=[each.pk for each in in_office])
    groups = {title: list(map(row, group)) for title, group in policy.TOPICS[topic].items()}
    limits = [row(ApproverLimit.of(staff)) for staff in in_office]
    if refusal and not any(each["refusal"] for rows in (limits, *groups.values()) for each in rows):
        messages.error(request, str(refusal))  # Its row has gone, as when an approver has left.
    context = {
        "topics": list(policy.TOPICS),
        "topic": topic,
        "groups": groups,
        "approvers": limits,
        "candidates": others.exclude(pk=request.user.pk).order_by("username"),
        "default_limit": DEFAULT_APPROVER_LIMIT.decimal,
        "countdowns": veto.running().order_by("due_at")[:_COUNTDOWNS_SHOWN],
        "countdown_count": veto.running().count(),
        "history": PolicyChange.objects.select_related("made_by").order_by("-id")[:_CHANGES_SHOWN],
        **stewards.brakes(),
    }
    return render(request, "core/controls.html", context, status=refusal.status if refusal else 200)
