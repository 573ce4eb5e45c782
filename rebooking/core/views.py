"""The pages for Controls (policy), countdowns and emergency stops, alerts, and the event log."""

import json
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import reduce
from itertools import islice
from operator import or_
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import messages
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from rebooking.core import (
    alerts,
    approvers,
    events,
    history,
    policy,
    policy_changes,
    policy_currency,
    policy_kinds,
    veto,
)
from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.approvers import DEFAULT_APPROVER_LIMIT, ApproverLimit
from rebooking.core.branding import AIRLINE_LOGO
from rebooking.core.chain import Head
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, ReasonForm
from rebooking.core.models import ActorKind, Countdown, Drill, Event, PolicyChange, Role, Staff
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy_kinds import Setting
from rebooking.core.tables import download

_COUNTDOWNS_SHOWN = 3
_CHANGES_SHOWN = 6

_STOPS_BY_SLUG = {"kill-switch": policy.KILL_SWITCH, "pause": policy.PAYOUTS_PAUSED}

# Policy


class SettingForm(Form):
    value = forms.CharField(max_length=policy_kinds.MAX_TEXT_LENGTH, required=False)
    seen = forms.IntegerField()
    previewed = forms.BooleanField(required=False)


class NameApproverForm(Form):
    staff = forms.ModelChoiceField(Staff.objects.filter(is_active=True))
    limit = forms.CharField(max_length=40)


@for_roles(Role.ADMIN)
def controls(request: StaffRequest) -> HttpResponse:
    """Show one tab of policy settings."""
    topic = request.GET.get("topic", policy.FIRST_TOPIC)
    if topic not in policy.TOPICS:
        raise Http404
    return _controls_page(request, topic)


@require_POST
@for_roles(Role.ADMIN)
def change_setting(request: StaffRequest, name: str) -> HttpResponse:
    """Change one setting. If it has a preview, show that first."""
    setting = policy_changes.named(name)
    if setting is None or setting in policy.EMERGENCY_STOPS or setting.changed_by != Role.ADMIN:
        raise Http404
    try:
        form = SettingForm(request.POST).values()
        value = setting.clean(form["value"])
        if name in policy_kinds.replays and not form["previewed"] and value != setting.stored():
            return _preview_page(request, setting, value, seen=form["seen"])
        _propose(request, setting, form["value"], seen=form["seen"])
    except Refusal as refusal:
        return _controls_page(request, policy.topic_of(setting), refused=name, refusal=refusal)
    return redirect(policy.controls_url(setting))


@require_POST
@for_roles(Role.ADMIN)
def name_approver(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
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
        "old": setting.display(setting.stored()),
        "new": setting.display(value),
        "value": setting.write(value),
        "seen": seen,
        "back": policy.controls_url(setting),
        "comparison": policy_kinds.compare_replays(setting, value),
        "wait": policy.POLICY_VETO_WINDOW.get(),
        "loosens": setting.loosens(setting.stored(), value),
    }
    return render(request, "rebooking/core/preview.html", context)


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
            "default": setting.default
            and stored != setting.default_value
            and setting.display(setting.default_value),
            "in_own_currency": policy_currency.in_own_currency(setting),
            "refusal": is_refused and refusal,
            "previews": setting.name in policy_kinds.replays,
            "becoming": setting.name in becoming and setting.display(becoming[setting.name]),
        }

    in_office = [
        appointment.staff
        for appointment in approvers.in_office().select_related("staff").order_by("id")
    ]
    others = Staff.objects.filter(is_active=True).exclude(pk__in=[staff.pk for staff in in_office])
    groups = {title: list(map(row, group)) for title, group in policy.TOPICS[topic].items()}
    limits = [row(ApproverLimit.of(staff)) for staff in in_office]
    if refusal and not any(
        setting_row["refusal"] for rows in (limits, *groups.values()) for setting_row in rows
    ):
        # The setting has no row, as when an approver has left.
        messages.error(request, str(refusal))
    context = {
        "topics": list(policy.TOPICS),
        "topic": topic,
        "currency": policy_currency.airline_currency(),
        "groups": groups,
        "logo": AIRLINE_LOGO,
        "approvers": limits,
        "candidates": others.exclude(pk=request.user.pk).order_by("username"),
        "default_limit": DEFAULT_APPROVER_LIMIT.decimal,
        "countdowns": veto.running().order_by("due_at")[:_COUNTDOWNS_SHOWN],
        "countdown_count": veto.running().count(),
        "history": PolicyChange.objects.select_related("made_by").order_by("-id")[:_CHANGES_SHOWN],
        **_emergency_stops_context(),
    }
    return render(
        request, "rebooking/core/controls.html", context, status=refusal.status if refusal else 200
    )


# Countdowns, emergency stops and alerts


@for_roles(*SUPERVISORS)
def countdowns(request: StaffRequest) -> HttpResponse:
    # List refunds last, or a storm would push a loosening of policy onto the last page.
    running = veto.running().alias(is_a_refund=Q(booking_id__isnull=False))
    context = {
        "page": paginate(request, running.order_by("is_a_refund", "due_at")),
        **_emergency_stops_context(),
    }
    return render(request, "rebooking/core/countdowns.html", context)


@require_POST
@for_roles(*SUPERVISORS)
def veto_countdown(request: StaffRequest, countdown_id: int) -> HttpResponse:
    countdown = get_object_or_404(Countdown, pk=countdown_id)
    with showing_refusals(request):
        veto.veto(countdown, **ReasonForm(request.POST).values(), actor=Actor.signed_in(request))
        outcome = veto.uses[countdown.use].veto_means
        messages.success(request, f"Vetoed: {countdown.summary}. {outcome}")
    return _back(request)


@require_POST
@for_roles(*SUPERVISORS)
def set_emergency_stop(request: StaffRequest, stop: str, position: str) -> HttpResponse:
    flip = policy_changes.turn_on_stop if position == "on" else policy_changes.lift_stop
    with showing_refusals(request):
        flip(
            _STOPS_BY_SLUG[stop],
            **ReasonForm(request.POST).values(),
            actor=Actor.signed_in(request),
        )
        messages.success(request, f"The {_STOPS_BY_SLUG[stop].label.lower()} is {position}.")
    return _back(request)


class MarkReadForm(Form):
    up_to = forms.DateTimeField()


@for_roles(Role.REVIEWER, *alerts.SUPERVISORS)
def alert_digest(request: StaffRequest) -> HttpResponse:
    """Show unread alerts, or mark them as read."""
    now = timezone.now()
    if request.method == "POST":
        form = MarkReadForm(request.POST)
        if form.is_valid():  # Mark only the alerts that the page showed.
            request.user.alerts_read_at = min(form.cleaned_data["up_to"], now)
            request.user.save(update_fields=["alerts_read_at"])
        return redirect("alerts")
    context = {"digest": alerts.digest(alerts.unread(request.user)), "up_to": now.isoformat()}
    return render(request, "rebooking/core/alerts.html", context)


def _emergency_stops_context() -> dict[str, Any]:
    changes = PolicyChange.objects.select_related("made_by")
    return {
        "emergency_stops": [
            {
                "slug": slug,
                "setting": stop,
                "on": stop.get(),
                "last_change": changes.filter(name=stop.name).last(),
            }
            for slug, stop in _STOPS_BY_SLUG.items()
        ],
        "last_drill": Drill.objects.select_related("contact_centre", "finance").last(),
        "drill_interval": policy.DRILL_INTERVAL.get(),
    }


def _back(request: StaffRequest) -> HttpResponse:
    return redirect("controls" if request.POST.get("from") == "controls" else "countdowns")


# The event log


LOG_TOPICS = {
    "money": (
        "Money",
        "finance. refund. payout. payment_run. receipt. rights. rate. month. ledger. discrepancy. "
        "care_budget. voucher.",
    ),
    "bookings": ("Offers and changes", "booking. offer. change. flights. seats. trip."),
    "replies": ("Replies and reviews", "draft. reply. staff.replied findings. review."),
    "conversations": ("Conversations", "conversation. passenger. notice. note. callback. email."),
    "policy": (
        "Policy and emergency stops",
        "policy. waiver. article. oversight. storm_profile. drill. desk.",
    ),
    "assistant": (
        "The assistant",
        "assistant. turn. guardian. release. evaluation. case. regression. readiness. spec. "
        "rollback_plan. on_call.",
    ),
    "flights": ("Flights and imports", "flight. import. feed. recovery."),
    "access": ("Staff, keys and webhooks", "staff. api_key. webhook"),
    "privacy": (
        "Privacy and exports",
        "erasure. legal_hold. conversation.erased customer.exported log.exported "
        "bookings.exported flights.exported case_file.exported",
    ),
}
"""The log's filters: a label, and prefixes of event kinds. If two match, the longer wins."""


LOG_COLUMNS = (
    *("position", "at", "kind", "actor_kind", "actor", "booking"),
    *("subject_type", "subject_id", "data", "link"),
    *("amount", "currency", "reference"),
)

_YEARS = range(2000, 3000)

_EXPORT_BATCH = 2_000


def _actor_choices() -> list[tuple[str, str]]:
    """Return the choices for the "who" filter, including staff who have left."""
    names = [
        (f"{ActorKind.STAFF}:{staff.username}", staff.username)
        for staff in Staff.objects.order_by("username")
    ]
    kinds = [(kind.value, kind.label) for kind in ActorKind]
    return [("", "Anyone"), *kinds, *names]


class Day(forms.DateField):
    """A date within the years that a query can safely compare."""

    def validate(self, value: date | None) -> None:
        if value and value.year not in _YEARS:
            raise forms.ValidationError(self.error_messages["invalid"])


class LogFilterForm(Form):
    booking = forms.CharField(max_length=20, required=False)
    who = forms.ChoiceField(choices=_actor_choices, required=False)
    kind = forms.RegexField(r"^[a-z_.]{1,48}$", required=False)
    since = Day(label="From", required=False)
    until = Day(label="To", required=False)

    def matching(self) -> QuerySet[Event]:
        """Return the matching events. If a filter is invalid, return none rather than all."""
        if not self.is_valid():
            return Event.objects.none()
        chosen, found = self.cleaned_data, Event.objects.all()
        if locator := chosen["booking"].upper():
            booking = _bookings().filter(locator=locator).values("pk")
            found = found.filter(booking_id=Subquery(booking))
        if who := chosen["who"]:
            kind, _, name = who.partition(":")
            found = found.filter(Q(actor_name=name) if name else Q(), actor_kind=kind)
        if kind := chosen["kind"]:
            found = found.filter(_topic_filter(kind) if kind in LOG_TOPICS else Q(kind=kind))
        if since := chosen["since"]:
            found = found.filter(at__gte=timezone.make_aware(datetime.combine(since, time.min)))
        if until := chosen["until"]:
            found = found.filter(at__lte=timezone.make_aware(datetime.combine(until, time.max)))
        return found

    def kinds(self) -> dict[str, str]:
        """Return the choices of kind: the topics, and any single kind that a link chose."""
        kinds = {"": "Anything"} | {name: label for name, (label, _) in LOG_TOPICS.items()}
        if (chosen := self.cleaned_data.get("kind", "")) not in kinds:
            kinds[chosen] = str(Event(kind=chosen))
        return kinds


@require_safe
@for_roles(Role.ADMIN)
def event_log(request: StaffRequest) -> HttpResponse:
    filters = LogFilterForm(request.GET)
    page = paginate(request, _with_locators(filters.matching()).order_by("-id"))
    last = Event.objects.exclude(position=None).order_by("-position").first()
    context = {
        "filters": filters,
        "page": page,
        "history": history.with_subjects(page),
        "head": last and Head(last.position or 0, last.link),
    }
    return render(request, "rebooking/core/log.html", context)


@require_safe
@for_roles(Role.ADMIN)
def export_log(request: StaffRequest) -> HttpResponseBase:
    with transaction.atomic():
        events.record("log.exported", request.user, actor=Actor.signed_in(request))
    rows = _export_rows(LogFilterForm(request.GET).matching())
    return download(f"events-{timezone.localdate()}.csv", LOG_COLUMNS, rows)


def _export_rows(found: QuerySet[Event]) -> Iterator[tuple[object, ...]]:
    """Yield the export's rows. They leave out events' subjects, which hold passengers' text."""
    remaining = _with_locators(found).order_by("id").iterator()
    while batch := list(islice(remaining, _EXPORT_BATCH)):
        history.add_amounts(batch)
        for event in batch:
            yield (
                *(event.position, timezone.localtime(event.at).isoformat(timespec="seconds")),
                *(event.kind, event.actor_kind, event.actor_name, event.locator),
                *(event.subject_type, event.subject_id, json.dumps(event.data), event.link),
                *((event.amount.decimal, event.amount.currency) if event.amount else ("", "")),
                event.reference,
            )


def _topic_filter(topic: str) -> Q:
    """Return the filter for one of `LOG_TOPICS`."""
    own = LOG_TOPICS[topic][1].split()
    every = (start for _, starts in LOG_TOPICS.values() for start in starts.split())
    taken = [prefix for prefix in every if prefix not in own and prefix.startswith(tuple(own))]
    about = reduce(or_, (Q(kind__startswith=prefix) for prefix in own)) & ~Q(kind__in=taken)
    if topic in ("money", "policy"):  # A countdown with a booking is for a refund.
        about |= Q(kind__startswith="countdown.", booking_id__isnull=topic == "policy")
    return about


def _bookings() -> QuerySet[Any]:
    """Return all bookings. The model is found by label, since `core` cannot import it."""
    return QuerySet(apps.get_model("rebooking", "Booking"))


def _with_locators(found: QuerySet[Event]) -> QuerySet[Any]:
    booking = _bookings().filter(pk=OuterRef("booking_id"))
    return found.annotate(locator=Subquery(booking.values("locator")))
