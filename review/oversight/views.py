"""The oversight pages: the dashboard, the list of edits and rejections, and leads' second looks."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from rebooking.core import chain
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, MultilineField, ReasonForm
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from review import diffs
from review.models import Category, Phase, Review, SecondLook
from review.oversight import categories, dashboard, phases, rubber_stamping, tallies
from review.oversight.dashboard import SPANS, History
from review.oversight.phases import OVERSEERS, Eligibility, final_reviews

_PHASES_SHOWN = 5


class EditsForm(Form):
    category = forms.TypedChoiceField(choices=Category.choices, coerce=int, required=False)
    release = forms.CharField(max_length=64, required=False)


class CategoryForm(Form):
    category = forms.TypedChoiceField(choices=Category.choices, coerce=int)
    back = forms.CharField(max_length=200, required=False)
    """The query string of the list that it was posted from."""


class SecondLookForm(Form):
    mistake = forms.ChoiceField(choices=SecondLook.Mistake.choices, required=False)
    answer = forms.ChoiceField(choices=[("agree", "agree"), ("disagree", "disagree")])
    category = forms.TypedChoiceField(
        choices=Category.choices, coerce=int, required=False, empty_value=None
    )
    note = MultilineField(max_length=500, required=False)


@require_safe
@for_roles(*OVERSEERS)
def overview(request: StaffRequest) -> HttpResponse:
    """Show the dashboard."""
    eligibility, behind = Eligibility(), tallies.READER.behind()
    span = SPANS.get(request.GET.get("span", "")) or SPANS["30d" if eligibility.day else "24h"]
    history = History(span, current_release=eligibility.release)
    context = {
        "span": span,
        "spans": SPANS,
        "behind": behind if behind > chain.READ_BATCH else 0,
        "eligibility": eligibility,
        "conditions": dashboard.conditions(eligibility),
        "countdown": phases.countdown(),
        "phases": Phase.objects.select_related("by").reverse()[:_PHASES_SHOWN],
        "may_order": not request.user.roles.isdisjoint(OVERSEERS),
        "reviewers": rubber_stamping.report_on_reviewers(),
        "together": rubber_stamping.report_on_reviewers(together=True),
        "finance": rubber_stamping.report_on_finance(),
        **dashboard.figures(history, threshold=eligibility.threshold),
    }
    return render(request, "review/oversight/dashboard.html", context)


@require_POST
@for_roles(*OVERSEERS)
def order_return(request: StaffRequest) -> HttpResponse:
    """Return the desk to Output Gate."""
    with showing_refusals(request):
        phases.order_return(**ReasonForm(request.POST).values(), actor=Actor.signed_in(request))
        messages.success(request, "The desk is at Output Gate. Every reply is reviewed.")
    return redirect("review:oversight")


@require_safe
@for_roles(*OVERSEERS)
def edits(request: StaffRequest) -> HttpResponse:
    """List what reviewers edited or rejected, latest first, with diffs."""
    misses = final_reviews().exclude(verdict=Review.Verdict.SENT)
    releases = misses.order_by("release").values_list("release", flat=True).distinct()
    chosen = {}
    with showing_refusals(request):
        chosen = {name: value for name, value in EditsForm(request.GET).values().items() if value}
    readable = misses.exclude(draft__text="")  # The rest are erased.
    rows = readable.filter(**chosen).select_related(
        "reviewer", "categorised_by", "draft__answers", "draft__conversation__booking"
    )
    page = paginate(request, rows.reverse(), size=20)
    context = {
        "page": page,
        "edits": [(review, _diff(review)) for review in page],
        "categories": Category,
        "releases": [release for release in releases if release],
        "chosen": chosen,
    }
    return render(request, "review/oversight/edits.html", context)


@require_POST
@for_roles(Role.LEAD)
def categorise(request: StaffRequest, review_id: int) -> HttpResponse:
    """Record the fault category that a lead chose for an edit or a rejection."""
    review, back = get_object_or_404(Review, pk=review_id), ""
    with showing_refusals(request):
        form = CategoryForm(request.POST).values()
        back = f"?{QueryDict(form['back']).urlencode()}#review-{review_id}"
        categories.categorise(review, form["category"], actor=Actor.signed_in(request))
    return redirect(reverse("review:edits") + back)


@require_safe
@for_roles(*OVERSEERS)
def second_looks(request: StaffRequest) -> HttpResponse:
    """List the finished second looks, and link to the next that is waiting."""
    done = SecondLook.objects.exclude(at=None).order_by("-at")
    rows = done.select_related("lead", "review__reviewer", "review__draft__conversation__booking")
    available = rubber_stamping.second_looks_for(request.user)
    context = {
        "page": paginate(request, rows),
        "waiting": available.count(),
        "own": rubber_stamping.second_looks_waiting().filter(review__reviewer=request.user).count(),
        "next": available.last() if Role.LEAD in request.user.roles else None,
        "sample": rubber_stamping.sample_percent(together=False),
        "sample_together": rubber_stamping.sample_percent(together=True),
    }
    return render(request, "review/oversight/second_looks.html", context)


@for_roles(*OVERSEERS)
def second_look(request: StaffRequest, look_id: int) -> HttpResponse:
    """Show a sampled review, or record whether the lead agrees with it."""
    look = get_object_or_404(SecondLook, pk=look_id)
    with showing_refusals(request) as reported:
        if request.method == "POST":
            form = SecondLookForm(request.POST).values()
            agrees = form.pop("answer") == "agree"
            rubber_stamping.record_second_look(
                look, agrees=agrees, **form, actor=Actor.signed_in(request)
            )
            messages.success(request, f"{look} with {look.review.reviewer}.")
            return redirect(
                rubber_stamping.second_looks_for(request.user).last() or "review:second_looks"
            )
    return _render_second_look(request, look, reported.status)


def _render_second_look(request: StaffRequest, look: SecondLook, status: int) -> HttpResponse:
    review, draft = look.review, look.review.draft
    before = draft.conversation.messages.filter(at__lte=review.at).exclude(draft=draft)
    context = {
        "look": look,
        "review": review,
        "draft": draft,
        "booking": draft.conversation.booking,
        "earlier": before.select_related("sent_by"),
        "offers": draft.offers.prefetch_related("legs__flight", "holds"),
        "diff": diffs.of_review(review),
        "categories": Category,
        "mistakes": rubber_stamping.possible_mistakes(review),
        "is_own": review.reviewer_id == request.user.pk,
        "is_lead": Role.LEAD in request.user.roles,
    }
    return render(request, "review/oversight/second_look.html", context, status=status)


def _diff(review: Review) -> list[diffs.Chunk]:
    if review.verdict == Review.Verdict.REJECTED:
        return [diffs.Chunk(removed=review.draft.text)]
    return diffs.of_review(review)
