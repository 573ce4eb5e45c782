"""Staff pages for readiness, signing the spec, the set-up checklist and drills."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from agent.models import OnCall, RollbackPlan, Signature
from agent.runtime import catalogue
from rebooking.accounts import factor_rules
from rebooking.bookings import feed
from rebooking.core import approvers, policy, policy_changes
from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.forms import Form, IdListField, MultilineField
from rebooking.core.models import Appointment, Role
from rebooking.core.money import USD
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from rebooking.core.policy import AIRLINE_NAME, AIRLINE_PHONE, GO_LIVE_DATE
from rebooking.core.policy_currency import AIRLINE_CURRENCY
from rebooking.models import Booking, Flight
from rebooking.ops.readiness import checks, drills, runs, sign_off
from review.articles import markup

Team = Signature.Team


class SignatureForm(Form):
    team = forms.TypedChoiceField(choices=Team.choices, coerce=Team)
    seen = forms.CharField(max_length=64)
    withdraw = forms.BooleanField(required=False)


class FallbackForm(Form):
    """The rollback plan and who is on call, with the ids of the versions that the page showed."""

    way = forms.ChoiceField(label="The way back", choices=RollbackPlan.Way.choices, required=False)
    text = MultilineField(label="The plan", max_length=sign_off.MAX_PLAN_LENGTH, required=False)
    people = IdListField(required=False)
    plan_seen = forms.IntegerField(required=False)
    on_call_seen = forms.IntegerField(required=False)


@for_roles(*sign_off.PLANNERS)
def readiness(request: StaffRequest) -> HttpResponse:
    """Show the checks' results, or save what was typed beside them and start a run."""
    if request.method != "POST":
        return _page(request)
    if refused := _save_fallback(request):
        return refused
    with showing_refusals(request):
        runs.start(actor=Actor.signed_in(request))
    return redirect("agent:readiness")


@require_POST
@for_roles(*sign_off.PLANNERS)
def save_fallback(request: StaffRequest) -> HttpResponse:
    """Save the rollback plan and who is on call."""
    return _save_fallback(request) or redirect("agent:readiness")


def _save_fallback(request: StaffRequest) -> HttpResponse | None:
    """Save whichever part the user changed. If that is refused, return the page as they left it.

    An untouched part is not saved, so it cannot undo a colleague's change.
    """
    actor, saved = Actor.signed_in(request), []
    with showing_refusals(request) as reported:
        form = FallbackForm(request.POST).values()
        plan = RollbackPlan.objects.filter(pk=form["plan_seen"]).first()
        on_call = OnCall.objects.filter(pk=form["on_call_seen"]).first()
        with transaction.atomic():
            if (form["way"], form["text"]) != ((plan.way, plan.text) if plan else ("", "")):
                sign_off.write_plan(form["way"], form["text"], actor=actor)
                saved.append("The plan is saved.")
            if set(form["people"]) != _ids_on(on_call):
                saved.append(f"On call: {sign_off.put_on_call(form['people'], actor=actor)}.")
        if saved:
            messages.success(request, " ".join(saved))
        return None
    typed = {**request.POST.dict(), "people": request.POST.getlist("people")}
    return _page(request, typed=typed, status=reported.status)


def _ids_on(on_call: OnCall | None) -> set[int]:
    return set(on_call.people.values_list("pk", flat=True)) if on_call else set()


@for_roles(*sign_off.SIGNERS)
def spec_page(request: StaffRequest) -> HttpResponse:
    """Show the spec for signing.

    It is a page of its own because Finance signs, and cannot open Readiness.
    """
    if request.method == "POST":
        with showing_refusals(request):
            form, actor = SignatureForm(request.POST).values(), Actor.signed_in(request)
            if form["withdraw"]:
                sign_off.withdraw(form["team"], actor=actor)
            else:
                sign_off.sign(form["team"], seen=form["seen"], actor=actor)
        return redirect("agent:sign_off")
    release = catalogue.live()
    context = {
        **_signatures(request),
        "release": release,
        "spec": markup.as_html(markup.split_title(release.content.spec)[1]),
        "digest": sign_off.spec_digest(release),
    }
    return render(request, "rebooking/ops/readiness/spec.html", context)


def _page(
    request: StaffRequest, *, typed: Mapping[str, object] | None = None, status: int = 200
) -> HttpResponse:
    under_way = runs.in_progress()
    plan, on_call = RollbackPlan.objects.last(), OnCall.objects.last()
    context = {
        **_signatures(request),
        "under_way": under_way,
        "next_check": under_way and runs.next_check(under_way),
        "checks": checks.CHECKS,
        "status": runs.current_status(),
        "plan": plan,
        "typed": typed
        or {
            **({"way": plan.way, "text": plan.text, "plan_seen": plan.pk} if plan else {}),
            "people": list(map(str, _ids_on(on_call))),
            "on_call_seen": on_call.pk if on_call else "",
        },
        "ways": RollbackPlan.Way.choices,
        "longest_plan": sign_off.MAX_PLAN_LENGTH,
        "on_call": on_call,
        "able_to_act": sign_off.on_call_candidates(),
    }
    return render(request, "rebooking/ops/readiness/readiness.html", context, status=status)


def _signatures(request: StaffRequest) -> dict[str, object]:
    signed = sign_off.current_signatures(catalogue.live())
    return {
        "teams": [(team, signed.get(team)) for team in Team],
        "has_signed": any(signature.staff == request.user for signature in signed.values()),
        "may_plan": not request.user.roles.isdisjoint(sign_off.PLANNERS),
    }


# The set-up checklist


@dataclass(frozen=True)
class SetUpStep:
    title: str
    why: str
    button: str
    url: str
    is_done: bool
    due_at: datetime | None = None
    """When the admin's change takes effect, if it is waiting out a veto window."""
    note: str = ""
    """Why it is not done, where that is not obvious."""


def set_up_steps() -> list[SetUpStep]:
    """List the admin's steps from an empty desk to a live one, and whether each is done."""
    named = set(Appointment.objects.filter(staff__is_active=True).values_list("role", flat=True))
    able_approvers = checks.staff_with_role(Role.APPROVER)
    if settings.DESK_REQUIRE_MFA:
        able_approvers &= set(factor_rules.holders())
    imports, readiness = reverse("rebooking:imports"), runs.current_status()
    has_flights, no_mail = Flight.objects.exists(), checks.why_no_mail()
    no_rate = checks.why_vouchers_wait()
    has_currency = bool(AIRLINE_CURRENCY.get()) or (
        not checks.desk_is_empty() and not Booking.objects.exclude(currency=USD).exists()
    )
    return [
        SetUpStep(
            "Name a Finance approver",
            "Only they can release money over the line. Naming one waits out the veto window, "
            "so do this first.",
            "Invite an approver",
            reverse("staff"),
            bool(able_approvers),
            policy_changes.due_at(approvers.PREFIX),
            note="One is named, but has yet to sign in and set up their account."
            if Role.APPROVER in named
            else "",
        ),
        SetUpStep(
            "Invite a lead and your reviewers",
            "Reviewers check the assistant's replies. A lead runs them, and plans for storms.",
            "Invite staff",
            reverse("staff"),
            bool(checks.staff_with_role(Role.LEAD) and checks.staff_with_role(Role.REVIEWER)),
            note="They are invited, and a lead and a reviewer each have to sign in."
            if {Role.LEAD, Role.REVIEWER} <= named
            else "",
        ),
        SetUpStep(
            "Give the airline's name and phone number",
            "Passengers see both on their page.",
            "Open Controls",
            policy.setting_url(AIRLINE_NAME),
            bool(AIRLINE_NAME.get() and AIRLINE_PHONE.get()),
        ),
        SetUpStep(
            "Choose the airline's currency",
            "Until you do, vouchers and fees are in dollars on every booking. Choosing it waits "
            "out the veto window, and any but the dollar needs a daily rate from Finance.",
            "Open Controls",
            policy.setting_url(AIRLINE_CURRENCY),
            has_currency and not no_rate,
            policy_changes.due_at(AIRLINE_CURRENCY.name),
            note=no_rate and f"{no_rate} Ask an approver to open Exchange rates.",
        ),
        SetUpStep(
            "Bring in flights",
            "Upload a file, or issue an API key so that the reservation system can send them.",
            "Import flights",
            imports,
            has_flights and not feed.is_stale(),
            note="Nothing has come in lately, so no offer can be made." if has_flights else "",
        ),
        SetUpStep(
            "Bring in bookings",
            "Passengers can then find their trips, and write in.",
            "Import bookings",
            imports,
            not checks.desk_is_empty(),
        ),
        SetUpStep(
            "Set up e-mail to passengers",
            "Without it, nobody hears of a cancellation or a reply unless they open their page.",
            "Open Readiness",
            reverse("agent:readiness"),
            not no_mail,
            note=no_mail,
        ),
        SetUpStep(
            "Pass the readiness checks",
            "They try the guarantees on this desk, and each failure says what to do.",
            "Open Readiness",
            reverse("agent:readiness"),
            readiness.is_ready,
            note=_why_not_ready(readiness),
        ),
        SetUpStep(
            "Set the go-live date",
            "From that day, the desk writes to disrupted passengers and raises automatic refunds. "
            "Setting it waits out the veto window.",
            "Set the date",
            policy.setting_url(GO_LIVE_DATE),
            checks.desk_is_live(),
            policy_changes.due_at(GO_LIVE_DATE.name),
        ),
    ]


def _why_not_ready(readiness: runs.Status) -> str:
    if failures := readiness.failures:
        return f"{readiness}. The first that fails: “{failures[0].title}”."
    return f"{readiness}. The rest have to be run."


@for_roles(Role.ADMIN)
def setting_up(request: StaffRequest) -> HttpResponse:
    steps = set_up_steps()
    following = next((step for step in steps if not step.is_done), None)
    return render(
        request, "rebooking/ops/readiness/set_up.html", {"steps": steps, "next": following}
    )


# Drills


@require_POST
@for_roles(*SUPERVISORS)
def start_drill(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        if not drills.start_now(actor=Actor.signed_in(request)).problem:
            messages.success(request, "The switch stopped every self-test. Now people must answer.")
    return redirect("controls" if request.POST.get("from") == "controls" else "countdowns")


@require_POST
@for_roles(Role.REVIEWER, Role.LEAD, Role.APPROVER)
def answer_drill(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        drills.answer(actor=Actor.signed_in(request))
        messages.success(request, "Thank you. The drill has your answer.")
    return redirect("home")
