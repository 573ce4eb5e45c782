from collections import Counter, defaultdict

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals.accounting import payment_runs as accounting_payment_runs
from approvals.accounting import runs
from approvals.models import EXTERNAL, PaymentRun, Payout, ResultsUpload
from approvals.results import Effect
from rebooking.core.actors import Actor
from rebooking.core.forms import TableForm
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.writing import download

_RUNS_SHOWN = 20
_RESULTS_SHOWN = 50


@for_roles(Role.APPROVER)
def payment_runs(request: StaffRequest) -> HttpResponse:
    ready = Payout.ready_to_collect()
    counts = {
        states[0]: Count("payouts", filter=Q(payouts__state__in=states))
        for states in (["sent"], ["paid", "duplicate"], ["failed"])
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
        return redirect(accounting_payment_runs.upload(content, actor=Actor.signed_in(request)))
    return redirect("approvals:runs")


@for_roles(Role.APPROVER)
def preview_results(request: StaffRequest, upload_id: int) -> HttpResponse:
    uploaded = ResultsUpload.objects.filter(pk=upload_id).first()
    if uploaded is None:
        messages.info(request, "That file has already been recorded or discarded.")
        return redirect("approvals:runs")
    with reporting(request) as reported:
        if request.method == "POST":
            messages.success(request, _record_or_discard(request, uploaded))
            return redirect("approvals:runs")
    results = accounting_payment_runs.preview(uploaded)
    totals: dict[Effect, Counter[str]] = defaultdict(Counter)
    for result in results:
        totals[result.effect][result.payout.amount.currency] += result.payout.amount.minor
    counts = Counter(result.effect for result in results)
    context = {
        "effects": [
            (effect, counts[effect], [Money(sums[code], code) for code in sorted(sums)])
            for effect, sums in totals.items()
        ],
        "page": Paginator(results, _RESULTS_SHOWN).get_page(request.GET.get("page")),
        "seen": accounting_payment_runs.fingerprint(results),
    }
    return render(request, "approvals/results.html", context, status=reported.status)


def _record_or_discard(request: StaffRequest, uploaded: ResultsUpload) -> str:
    actor = Actor.signed_in(request)
    if "discard" in request.POST:
        actor.require(Role.APPROVER)
        uploaded.delete()
        return "The file is discarded. Nothing changed."
    counts = accounting_payment_runs.confirm(
        uploaded, seen=request.POST.get("seen", ""), actor=actor
    )
    return f"Results: {', '.join(f'{count} {effect.summary}' for effect, count in counts.items())}."


def _sums(payouts: QuerySet[Payout]) -> list[Money]:
    by_currency = payouts.order_by("request__currency").values_list("request__currency")
    return [
        Money(minor, code) for code, minor in by_currency.annotate(minor=Sum(Payout.AMOUNT_MINOR))
    ]
