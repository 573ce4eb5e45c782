from django.contrib import messages
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import run_results, runs
from approvals.models import EXTERNAL, PaymentRun, Payout
from rebooking.core.access import StaffRequest, for_roles, reporting
from rebooking.core.actors import Actor
from rebooking.core.forms import TableForm
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.tables.writing import download
from rebooking.core.views.lists import page_of

_RUNS_SHOWN = 20


@for_roles(Role.APPROVER)
def payment_runs(request: StaffRequest) -> HttpResponse:
    ready = Payout.ready_to_collect()
    counts = {
        state: Count("payouts", filter=Q(payouts__state=state))
        for state in ("sent", "paid", "failed")
    }
    made = PaymentRun.objects.select_related("made_by").annotate(**counts).order_by("-number")
    page = page_of(request, made, size=_RUNS_SHOWN)
    context = {
        "ready": ready.count(),
        "sums": _sums(ready),
        "by_api": Payout.objects.filter(
            gateway=EXTERNAL, state=Payout.State.SENT, run=None
        ).count(),
        "largest": runs.LARGEST_RUN,
        "page": page,
        "rows": [(run, _sums(run.payouts.all())) for run in page],
    }
    return render(request, "approvals/runs.html", context)


@require_POST
@for_roles(Role.APPROVER)
def make_run(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        run = runs.make(actor=Actor.signed_in(request))
        messages.success(request, f"{run} is ready to download.")
    return redirect("approvals:runs")


@for_roles(Role.APPROVER)
def download_run(request: StaffRequest, number: int) -> HttpResponseBase:
    run = get_object_or_404(PaymentRun, number=number)
    return download(f"payment-run-{number}.csv", runs.COLUMNS, runs.rows(run))


@require_POST
@for_roles(Role.APPROVER)
def upload_results(request: StaffRequest) -> HttpResponse:
    with reporting(request):
        content = TableForm(request.POST, request.FILES).values()["file"]
        counts = run_results.record_results(content, actor=Actor.signed_in(request))
        messages.success(
            request, f"Results: {', '.join(f'{counts[each]} {each}' for each in counts)}."
        )
    return redirect("approvals:runs")


def _sums(payouts: QuerySet[Payout]) -> list[Money]:
    by_currency = payouts.order_by("request__currency").values_list("request__currency")
    return [
        Money(minor, code) for code, minor in by_currency.annotate(Sum("request__amount_minor"))
    ]
