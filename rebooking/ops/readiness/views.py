from collections.abc import Mapping

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from agent.models.readiness import OnCall, RollbackPlan, Signature
from agent.runtime import catalogue
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, Ids, Text
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.ops.readiness import plans, readiness_checks, runs
from rebooking.ops.readiness import sign_off as readines_sign_off
from rebooking.ops.readiness import status as readiness_status
from review.articles import markup

Team = Signature.Team


class SignatureForm(Form):
    team = forms.TypedChoiceField(choices=Team.choices, coerce=Team)
    seen = forms.CharField(max_length=64)
    withdraw = forms.BooleanField(required=False)


class PlanForm(Form):
    way = forms.ChoiceField(label="The way back", choices=RollbackPlan.Way.choices)
    text = Text(label="The plan", max_length=plans.LONGEST_PLAN)


class OnCallForm(Form):
    people = Ids(required=False)


@for_roles(*plans.PLANNERS)
def readiness(request: StaffRequest) -> HttpResponse:
    if request.method != "POST":
        return _page(request)
    with reporting(request):
        runs.start(actor=Actor.signed_in(request))
    return redirect("agent:readiness")


@require_POST
@for_roles(*plans.PLANNERS)
def write_plan(request: StaffRequest) -> HttpResponse:
    with reporting(request) as reported:
        plans.write_plan(**PlanForm(request.POST).values(), actor=Actor.signed_in(request))
        messages.success(request, "The plan is saved.")
        return redirect("agent:readiness")
    return _page(request, typed=request.POST.dict(), status=reported.status)


@require_POST
@for_roles(*plans.PLANNERS)
def put_on_call(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        people = OnCallForm(request.POST).values()["people"]
        on_call = plans.put_on_call(people, actor=Actor.signed_in(request))
        messages.success(request, f"On call: {on_call}. Run the checks again to count it.")
    return redirect("agent:readiness")


@for_roles(*readines_sign_off.SIGNERS)
def sign_off(request: StaffRequest) -> HttpResponse:
    """A page of its own, because Finance signs too and must be able to read the spec."""
    if request.method == "POST":
        with reporting(request):
            form, actor = SignatureForm(request.POST).values(), Actor.signed_in(request)
            if form["withdraw"]:
                readines_sign_off.withdraw(form["team"], actor=actor)
            else:
                readines_sign_off.sign(form["team"], seen=form["seen"], actor=actor)
        return redirect("agent:sign_off")
    release = catalogue.live()
    context = {
        **_signatures(request),
        "release": release,
        "spec": markup.as_html(markup.split_title(release.content.spec)[1]),
        "digest": readines_sign_off.digest_of(release),
    }
    return render(request, "ops/readiness/spec.html", context)


def _page(
    request: StaffRequest, *, typed: Mapping[str, object] | None = None, status: int = 200
) -> HttpResponse:
    under_way = runs.under_way()
    plan, on_call = RollbackPlan.objects.last(), OnCall.objects.last()
    context = {
        **_signatures(request),
        "under_way": under_way,
        "next_check": under_way and runs.next_check(under_way),
        "checks": readiness_checks.CHECKS,
        "status": readiness_status.now(),
        "plan": plan,
        "typed": typed or plan,
        "ways": RollbackPlan.Way.choices,
        "longest_plan": plans.LONGEST_PLAN,
        "on_call": set(on_call.people.all()) if on_call else set(),
        "able_to_act": plans.able_to_act(),
    }
    return render(request, "ops/readiness/readiness.html", context, status=status)


def _signatures(request: StaffRequest) -> dict[str, object]:
    signed = readines_sign_off.standing(catalogue.live())
    return {
        "teams": [(team, signed.get(team)) for team in Team],
        "has_signed": any(each.staff == request.user for each in signed.values()),
        "may_plan": not request.user.roles.isdisjoint(plans.PLANNERS),
    }
