"""Cases made from reviews."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from agent.evaluation import casebook, making
from agent.evaluation.views import READERS
from agent.models.evaluations import MadeCase
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, Text
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, reporting
from review.models import Review


class CaseForm(Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("save", "retire", "bring_back")])
    seen = forms.IntegerField(min_value=0, max_value=2**31 - 1)
    text = Text(required=False, strip=False)


@require_safe
@for_roles(*READERS)
def made_cases(request: StaffRequest) -> HttpResponse:
    rows = MadeCase.objects.select_related("made_by", "review").defer("text").reverse()
    return render(request, "agent/evaluation/made_cases.html", {"page": page_of(request, rows)})


@require_safe
@for_roles(*READERS)
def export(request: StaffRequest) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, "from-reviews.yaml")}
    kind = "application/yaml; charset=utf-8"
    return HttpResponse(casebook.exported(), content_type=kind, headers=headers)


@require_POST
@for_roles(Role.LEAD)
def make(request: StaffRequest, review_id: int) -> HttpResponse:
    review = get_object_or_404(Review, pk=review_id)
    with reporting(request):
        made = making.make(review, actor=Actor.signed_in(request))
        messages.success(request, "This is now a case, and every evaluation will play it.")
        return redirect(made)
    return redirect("review:edits")


@for_roles(*READERS)
def made_case(request: StaffRequest, case_id: int) -> HttpResponse:
    made = get_object_or_404(MadeCase, pk=case_id)
    with reporting(request) as reported:
        if request.method == "POST":
            messages.success(request, _change(request, made))
            return redirect(made)
    context = {"made": made, "text": request.POST.get("text", made.text)}
    return render(request, "agent/evaluation/made_case.html", context, status=reported.status)


def _change(request: StaffRequest, made: MadeCase) -> str:
    form, actor = CaseForm(request.POST).values(), Actor.signed_in(request)
    if form["action"] == "save":
        making.amend(made, form["text"], seen=form["seen"], actor=actor)
        return "Saved."
    retired = form["action"] == "retire"
    making.set_retired(made, retired, seen=form["seen"], actor=actor)
    return "It will no longer be played." if retired else "It will be played again."
