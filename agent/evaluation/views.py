"""Staff pages for starting and reading evaluations, and for the cases made from reviews."""

from collections.abc import Callable
from typing import Any

from django import forms, template
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from agent.evaluation import from_reviews, gate, runs, scorecard, suite
from agent.evaluation.scorecard import Row
from agent.models import BUILTIN, Evaluation, MadeCase, Release
from agent.runtime import catalogue
from rebooking.core import jobs
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, MultilineField, ReasonForm
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from review.models import Review

_RUNS_LISTED = 5
READERS = (Role.ADMIN, Role.LEAD)
_FILTERS: dict[str, tuple[str, Callable[[Row], object]]] = {
    "attention": (
        "Failed or changed",
        lambda row: row.change or (row.own.outcome and not row.own.passed),
    ),
    "regressed": ("Regressions", lambda row: row.is_regression),
    "all": ("All", lambda row: True),
}


class StartForm(Form):
    release = forms.CharField(max_length=64)
    trials = forms.IntegerField(required=False)


@for_roles(*READERS)
def evaluations(request: StaffRequest) -> HttpResponse:
    """List the evaluations, or start one."""
    if request.method == "POST":
        with showing_refusals(request):
            return redirect(_start(request))
        return redirect("agent:evaluations")
    rows = Evaluation.objects.select_related("release", "against", "started_by").reverse()
    page, live = paginate(request, rows, size=10), catalogue.live()
    context = {
        "page": page,
        "cards": [(evaluation, gate.scorecard(evaluation)) for evaluation in page],
        "release": live,
        "live": live,
    }
    return render(request, "agent/evaluation/list.html", context)


@require_safe
@for_roles(*READERS)
def evaluation_page(request: StaffRequest, evaluation_id: int) -> HttpResponse:
    evaluation, live = get_object_or_404(Evaluation, pk=evaluation_id), catalogue.live()
    card = gate.scorecard(evaluation)
    shown = show if (show := request.GET.get("show", "")) in _FILTERS else "attention"
    rows = filter(_FILTERS[shown][1], card.rows)
    is_finished = evaluation.state == Evaluation.State.FINISHED
    context = {
        "evaluation": evaluation,
        "card": card,
        "cost": scorecard.describe_cost(card),
        "is_outdated": is_finished
        and not card.obstacles
        and gate.deciding_evaluation(evaluation.release, live) != evaluation,
        "failures": is_finished and gate.earlier_failures(evaluation),
        "views": [
            (name, label, len(list(filter(test, card.rows))))
            for name, (label, test) in _FILTERS.items()
        ],
        "shown": shown,
        "rows": sorted(rows, key=_urgency),
    }
    return render(request, "agent/evaluation/evaluation.html", context)


@require_POST
@for_roles(Role.ADMIN)
def stop_or_resume(request: StaffRequest, evaluation_id: int) -> HttpResponse:
    evaluation = get_object_or_404(Evaluation, pk=evaluation_id)
    action = runs.resume if "resume" in request.POST else runs.stop
    with showing_refusals(request):
        action(evaluation, actor=Actor.signed_in(request))
    return redirect(evaluation)


@for_roles(*READERS)
def case_page(request: StaffRequest, evaluation_id: int, name: str) -> HttpResponse:
    """Show one case's runs, or record an explanation of its regression."""
    evaluation = get_object_or_404(Evaluation, pk=evaluation_id)
    with showing_refusals(request) as reported:
        if request.method == "POST":
            reason = ReasonForm(request.POST).values()["reason"]
            runs.explain(evaluation, name, reason, actor=Actor.signed_in(request))
            messages.success(request, f"Your explanation of {name} is logged.")
            return redirect(evaluation)
    if not (rows := gate.scorecard(evaluation, only=name, in_full=True).rows):
        raise Http404
    [row] = rows
    context = {
        "evaluation": evaluation,
        "row": row,
        "sides": [(evaluation.release, row.own), (evaluation.against, row.live)][
            : 1 + bool(row.live)
        ],
        "reason": request.POST.get("reason", ""),
        "longest_reason": runs.MAX_REASON_LENGTH,
    }
    return render(request, "agent/evaluation/case.html", context, status=reported.status)


def _start(request: StaffRequest) -> Evaluation:
    form = StartForm(request.POST).values()
    release = catalogue.find(form["release"])
    trials = gate.FULL_TRIALS if form["trials"] is None else form["trials"]
    evaluation = runs.start(release, trials=trials, actor=Actor.signed_in(request))
    jobs.enqueue(runs.TASK, evaluation.pk)
    return evaluation


def _urgency(row: Row) -> tuple[bool, ...]:
    return not row.own.broken, not row.is_regression, bool(row.explanation), row.own.passed


# Cases made from reviews


class CaseForm(Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("save", "retire", "bring_back")])
    seen = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    text = MultilineField(required=False, strip=False)


@require_safe
@for_roles(*READERS)
def made_cases(request: StaffRequest) -> HttpResponse:
    rows = MadeCase.objects.select_related("made_by", "review").defer("text").reverse()
    return render(request, "agent/evaluation/made_cases.html", {"page": paginate(request, rows)})


@require_safe
@for_roles(*READERS)
def export(request: StaffRequest) -> HttpResponse:
    """Download the made cases as YAML."""
    headers = {"Content-Disposition": content_disposition_header(True, "from-reviews.yaml")}
    kind = "application/yaml; charset=utf-8"
    return HttpResponse(suite.exported(), content_type=kind, headers=headers)


@require_POST
@for_roles(Role.LEAD)
def make(request: StaffRequest, review_id: int) -> HttpResponse:
    """Make a case from a review."""
    review = get_object_or_404(Review, pk=review_id)
    with showing_refusals(request):
        made = from_reviews.make(review, actor=Actor.signed_in(request))
        messages.success(request, "This is now a case, and every evaluation will play it.")
        return redirect(made)
    return redirect("review:edits")


@for_roles(*READERS)
def made_case(request: StaffRequest, case_id: int) -> HttpResponse:
    """Show a made case, or amend, retire or restore it."""
    made = get_object_or_404(MadeCase, pk=case_id)
    with showing_refusals(request) as reported:
        if request.method == "POST":
            messages.success(request, _apply_case_form(request, made))
            return redirect(made)
    context = {"made": made, "text": request.POST.get("text", made.text)}
    return render(request, "agent/evaluation/made_case.html", context, status=reported.status)


def _apply_case_form(request: StaffRequest, made: MadeCase) -> str:
    form, actor = CaseForm(request.POST).values(), Actor.signed_in(request)
    if form["action"] == "save":
        from_reviews.amend(made, form["text"], seen=form["seen"], actor=actor)
        return "Saved."
    retired = form["action"] == "retire"
    from_reviews.set_retired(made, retired, seen=form["seen"], actor=actor)
    return "It will no longer be played." if retired else "It will be played again."


# Template tags, for the fragments that other pages include with `{% load evaluation %}`.

register = template.Library()
register.simple_tag(from_reviews.recurring_misses)


@register.simple_tag
def gate_of(release: Release, live: Release) -> dict[str, Any]:
    """Gather what `_gate.html` shows: whether a release has passed, and its recent runs."""
    deciding = gate.deciding_evaluation(release, live)
    latest = release.evaluations.select_related("against").defer("cases").reverse()
    return {
        "why_not": gate.why_not(release, live),
        "can_pass": not gate.permanent_blocker(release, live),
        "card": deciding and gate.scorecard(deciding),
        "failures": deciding and gate.earlier_failures(deciding),
        "runs": list(latest[:_RUNS_LISTED]),
        "uses_a_model": {release.model, live.model} != {BUILTIN},
        "full_trials": gate.FULL_TRIALS,
        "most_trials": runs.MAX_TRIALS,
    }
