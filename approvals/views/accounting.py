"""Finance's back-office pages: the books, what is owed, payment runs, exchange rates and caps."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from approvals import journal, rate_source, rates, rules
from approvals.accounting import payment_runs, reconciliation
from approvals.models import (
    EXTERNAL,
    Difference,
    ExchangeRate,
    PaymentRun,
    Payout,
    Reconciliation,
    RefundRequest,
    ResultsUpload,
)
from approvals.results import Effect
from approvals.views.decisions import summarise
from rebooking.core import policy_changes
from rebooking.core.actors import Actor
from rebooking.core.alerts import SUPERVISORS
from rebooking.core.forms import Form, TableForm
from rebooking.core.models import Role
from rebooking.core.money import USD, Money
from rebooking.core.pages import StaffRequest, for_roles, paginate, showing_refusals
from rebooking.core.policy import EXCHANGE_RATE_LIFETIME, POLICY_VETO_WINDOW
from rebooking.core.policy_currency import ECB_RATES, airline_currency
from rebooking.core.tables import download
from rebooking.models import Booking

_OWED_COLUMNS = (
    "request",
    "booking",
    "what",
    "state",
    "amount",
    "currency",
    "requested",
    "due",
    "rule",
    "in_books",
)

_RUNS_SHOWN = 20
_RESULTS_SHOWN = 50

_COMPENSATION_CURRENCIES = ("CAD", "EUR", "GBP")
"""The currencies in which the laws set compensation."""

_DAYS_CHARTED = 30
_CUSTOMERS_SHOWN = 5


# The books, and what is owed


@for_roles(Role.APPROVER)
def books(request: StaffRequest) -> HttpResponse:
    """Show the journal's monthly totals and the latest reconciliation."""
    done = Reconciliation.objects.exclude(finished_at=None).last()
    differences = Difference.objects.filter(reconciliation=done.pk if done else 0)
    context = {
        "months": journal.month_summaries(),
        "done": done,
        "running": Reconciliation.objects.filter(finished_at=None).last(),
        "page": paginate(request, differences.select_related("payout__request__booking")),
    }
    return render(request, "approvals/books.html", context)


@for_roles(Role.APPROVER)
def export_journal(request: StaffRequest, month: str, currency: str = "") -> HttpResponseBase:
    name = "-".join(filter(None, ("journal", month, currency)))
    return download(
        f"{name}.csv", journal.EXPORT_COLUMNS, journal.export_rows(_first_day(month), currency)
    )


@require_POST
@for_roles(Role.APPROVER)
def close_month(request: StaffRequest, month: str) -> HttpResponse:
    with showing_refusals(request):
        closed = journal.close_month(_first_day(month), actor=Actor.signed_in(request))
        messages.success(request, f"{closed} is closed, and can never change.")
    return redirect("approvals:books")


@require_POST
@for_roles(Role.APPROVER)
def reconcile(request: StaffRequest) -> HttpResponse:
    reconciliation.start_now(actor=Actor.signed_in(request))
    return redirect("approvals:books")


@for_roles(Role.APPROVER)
def owed(request: StaffRequest) -> HttpResponse:
    """List everything that is unpaid, soonest deadline first."""
    totals = summarise(_unpaid(), owed=True)
    page = paginate(request, _unpaid().prefetch_related("payouts__run"), count=totals["count"])
    Booking.load_zones([refund.booking for refund in page])
    return render(
        request, "approvals/owed.html", {"totals": totals, "subtotals": _subtotals(), "page": page}
    )


@for_roles(Role.APPROVER)
def export_owed(request: StaffRequest) -> HttpResponseBase:
    return download(f"owed-{timezone.localdate()}.csv", _OWED_COLUMNS, _owed_rows())


def _unpaid() -> QuerySet[RefundRequest]:
    unpaid = RefundRequest.objects.filter(RefundRequest.OWED)
    return unpaid.prefetch_related("booking", "offer").order_by("due_at", "id")


def _subtotals() -> list[tuple[Money, Money, Money]]:
    """Return, for each currency, what the journal carries as owed, the rest, and their total."""
    owed = RefundRequest.OWED_MINOR
    sums = _unpaid().order_by("currency").values_list("currency")
    return [
        (Money(booked, currency), Money(total - booked, currency), Money(total, currency))
        for currency, booked, total in sums.annotate(
            booked=Sum(owed, filter=Q(journal.is_payable()), default=0), total=Sum(owed)
        )
    ]


def _owed_rows() -> Iterator[tuple[object, ...]]:
    for refund in _unpaid().annotate(in_books=journal.is_payable()).iterator(chunk_size=500):
        times = (refund.requested_at, refund.due_at)
        yield (
            *(refund.pk, refund.booking.locator, refund.what, refund.state),
            *(refund.owed.decimal, refund.currency),
            *(timezone.localtime(at).isoformat(timespec="seconds") for at in times),
            *(refund.due_rule, "yes" if refund.in_books else "no"),
        )


def _first_day(month: str) -> date:
    try:
        return date.fromisoformat(f"{month}-01")
    except ValueError:
        raise Http404 from None


# Payment runs


@for_roles(Role.APPROVER)
def list_runs(request: StaffRequest) -> HttpResponse:
    """Show what is ready to hand over, and the payment runs made so far."""
    ready = Payout.ready_to_collect()
    counts = {
        states[0]: Count("payouts", filter=Q(payouts__state__in=states))
        for states in (["sent"], ["paid", "duplicate"], ["failed"])
    }
    made = PaymentRun.objects.select_related("made_by").annotate(**counts).order_by("-number")
    page = paginate(request, made, size=_RUNS_SHOWN)
    context = {
        "ready": ready.count(),
        "sums": _totals_by_currency(ready),
        "by_api": Payout.objects.filter(
            gateway=EXTERNAL, state=Payout.State.SENT, run=None
        ).count(),
        "largest": payment_runs.MAX_PAYOUTS,
        "page": page,
        "rows": [(run, _totals_by_currency(run.payouts.all())) for run in page],
    }
    return render(request, "approvals/runs.html", context)


@require_POST
@for_roles(Role.APPROVER)
def make_run(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        run = payment_runs.create(actor=Actor.signed_in(request))
        messages.success(request, f"{run} is ready to download.")
    return redirect("approvals:runs")


@for_roles(Role.APPROVER)
def open_run(request: StaffRequest, number: int) -> HttpResponse:
    """List a payment run's payouts, with their results."""
    run = get_object_or_404(PaymentRun, number=number)
    context = {
        "run": run,
        "sums": _totals_by_currency(run.payouts.all()),
        "page": paginate(request, Payout.in_full().filter(run=run)),
    }
    return render(request, "approvals/run.html", context)


@for_roles(Role.APPROVER)
def download_run(request: StaffRequest, number: int) -> HttpResponseBase:
    run = get_object_or_404(PaymentRun, number=number)
    return download(f"payment-run-{number}.csv", payment_runs.COLUMNS, payment_runs.rows(run))


@require_POST
@for_roles(Role.APPROVER)
def upload_results(request: StaffRequest) -> HttpResponse:
    with showing_refusals(request):
        content = TableForm(request.POST, request.FILES).values()["file"]
        return redirect(payment_runs.upload_results(content, actor=Actor.signed_in(request)))
    return redirect("approvals:runs")


@for_roles(Role.APPROVER)
def preview_results(request: StaffRequest, upload_id: int) -> HttpResponse:
    """Show what an uploaded results file would do. A POST records or discards it."""
    uploaded = ResultsUpload.objects.filter(pk=upload_id).first()
    if uploaded is None:
        messages.info(request, "That file has already been recorded or discarded.")
        return redirect("approvals:runs")
    with showing_refusals(request) as reported:
        if request.method == "POST":
            messages.success(request, _record_or_discard(request, uploaded))
            return redirect("approvals:runs")
    results = payment_runs.preview_results(uploaded)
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
        "seen": payment_runs.fingerprint(results),
    }
    return render(request, "approvals/results.html", context, status=reported.status)


def _record_or_discard(request: StaffRequest, uploaded: ResultsUpload) -> str:
    actor = Actor.signed_in(request)
    if "discard" in request.POST:
        actor.require(Role.APPROVER)
        uploaded.delete()
        return "The file is discarded. Nothing changed."
    counts = payment_runs.confirm_results(uploaded, seen=request.POST.get("seen", ""), actor=actor)
    return f"Results: {', '.join(f'{count} {effect.summary}' for effect, count in counts.items())}."


def _totals_by_currency(payouts: QuerySet[Payout]) -> list[Money]:
    by_currency = payouts.order_by("request__currency").values_list("request__currency")
    return [
        Money(minor, code) for code, minor in by_currency.annotate(minor=Sum(Payout.AMOUNT_MINOR))
    ]


# Exchange rates


class RateForm(Form):
    currency = forms.CharField(max_length=3)
    dollars_per_unit = forms.CharField(max_length=40)


@for_roles(Role.APPROVER)
def exchange_rates(request: StaffRequest) -> HttpResponse:
    """List exchange rates. A POST enters one, or imports a file of them."""
    with showing_refusals(request) as reported:
        if request.method == "POST":
            _report_entered_rates(
                request, rates.enter_all(_posted_quotes(request), actor=Actor.signed_in(request))
            )
            return redirect("approvals:rates")
    entered = ExchangeRate.objects.select_related(
        "entered_by", "jump_from", "second_look__approver"
    )
    page = paginate(request, entered.order_by("-id"))
    jumps = rates.awaiting_confirmation().select_related("entered_by", "jump_from")
    context = {
        "page": page,
        "unused": [rate for rate in page if not rates.is_trusted(rate)],
        "needed": _needed_rates(),
        "jumps": jumps,
        "old": [rate for rate in jumps if timezone.localdate(rate.dated) < timezone.localdate()],
        "lifetime": EXCHANGE_RATE_LIFETIME.get(),
        "ecb": {
            "is_on": ECB_RATES.get(),
            "starts_at": policy_changes.due_at(ECB_RATES.name),
            "wait": POLICY_VETO_WINDOW.get(),
            "is_reachable": bool(settings.DESK_ECB_URL),
            "problem": rate_source.problem(),
        },
    }
    return render(request, "approvals/rates.html", context, status=reported.status)


@require_POST
@for_roles(Role.APPROVER)
def check_rate(request: StaffRequest, rate_id: int) -> HttpResponse:
    """Confirm or discard a rate that awaits a second approver."""
    rate, confirmed = get_object_or_404(ExchangeRate, pk=rate_id), "confirm" in request.POST
    with showing_refusals(request):
        rates.check(rate, confirmed=confirmed, actor=Actor.signed_in(request))
        messages.success(request, f"{'Confirmed' if confirmed else 'Discarded'}: {rate}.")
    return redirect("approvals:rates")


@require_POST
@for_roles(Role.APPROVER)
def choose_rate_source(request: StaffRequest) -> HttpResponse:
    """Start or stop using the ECB's rates."""
    use_ecb = request.POST.get("source") == "ecb"
    with showing_refusals(request):
        change = rate_source.choose(use_ecb=use_ecb, actor=Actor.signed_in(request))
        outcome = "It waits out a veto window." if use_ecb else "Type the rates that you need."
        messages.success(request, f"{change}. {outcome}")
    return redirect("approvals:rates")


def _posted_quotes(request: StaffRequest) -> list[rates.Quote]:
    if request.FILES:
        return rates.read_file(TableForm(request.POST, request.FILES).values()["file"])
    form = RateForm(request.POST).values()
    return [rates.quote(form["currency"], rates.parse_rate(form["dollars_per_unit"]))]


def _needed_rates() -> list[tuple[str, ExchangeRate | None, datetime | None]]:
    """Return (currency, fresh rate, its expiry) for each currency that is likely to be needed."""
    waiting = RefundRequest.objects.filter(state__in=RefundRequest.WAITING).exclude(currency=USD)
    asked_in = waiting.order_by().values_list("currency", flat=True).distinct()
    fresh = {
        currency: rates.fresh(currency)
        for currency in sorted({*_COMPENSATION_CURRENCIES, *rates.voucher_currencies(), *asked_in})
    }
    return [
        (currency, rate, rates.fresh_until(rate) if rate else None)
        for currency, rate in fresh.items()
    ]


def _report_entered_rates(request: StaffRequest, entered: list[ExchangeRate]) -> None:
    """Tell the approver what was saved, and which rates need confirming or look wrong."""
    saved = entered[0] if len(entered) == 1 else f"{len(entered)} rates"
    messages.success(request, f"Saved: {saved}.")
    latest = {rate.currency: rate for rate in entered}
    if old := [code for code, rate in latest.items() if rates.fresh_until(rate) <= timezone.now()]:
        messages.error(request, f"Too old to use: {', '.join(sorted(old))}. Enter today's.")
    waiting = set(rates.awaiting_confirmation())
    if doubtful := sorted({rate.currency for rate in entered if rate in waiting}):
        until = "Until then it is unconfirmed, and no payment rests on it without a decision."
        messages.info(request, f"A second approver must confirm {', '.join(doubtful)}. {until}")
    for rate in entered:
        if rate in waiting and not rate.is_plausible:
            messages.error(request, f"Check {rate}: it is {rate.doubt}.")


# Caps


@dataclass(frozen=True)
class Gauge:
    """How much of a cap is used, for display."""

    label: object
    used: int
    cap: int
    is_money: bool = True

    @property
    def percent(self) -> int:
        return min(100 * self.used // self.cap, 100) if self.cap else 100

    @property
    def is_nearly_used(self) -> bool:
        return self.used >= self.cap * rules.CAP_WARNING_AT

    def __str__(self) -> str:
        used, cap = (Money(self.used), Money(self.cap)) if self.is_money else (self.used, self.cap)
        return f"{used} of {cap}"


@for_roles(*SUPERVISORS)
def caps_page(request: StaffRequest) -> HttpResponse:
    """Show each total of automatic payments against its cap."""
    now, allowed = timezone.now(), rules.CapTotals.allowed()
    by_release = dict(rules.counting_today(now).values_list("release").annotate(Sum("usd_cents")))
    days = _past_days(allowed.daily_cap)
    tallest = max(allowed.daily_cap, *(day.used for day in days), 1)
    context = {
        "desk": Gauge("The whole desk", sum(by_release.values()), allowed.daily_cap),
        "releases": [
            Gauge(f"Assistant release {release}", cents, allowed.release_cap)
            for release, cents in by_release.items()
            if release
        ],
        "customers": _closest_customers(allowed),
        "bars": [(day, f"{100 * day.used / tallest:.1f}") for day in days],
        "cap_height": f"{100 * allowed.daily_cap / tallest:.1f}",
        "warning_height": f"{100 * rules.CAP_WARNING_AT * allowed.daily_cap / tallest:.1f}",
        "daily_cap": Money(allowed.daily_cap),
    }
    if (own := airline_currency()) != USD:
        today = (sum(by_release.values()), allowed.daily_cap)
        context["in_own_currency"] = [rates.approximate([Money(cents)], own) for cents in today]
    return render(request, "approvals/caps.html", context)


def _past_days(cap: int) -> list[Gauge]:
    now, today = timezone.now(), timezone.localdate()
    lately = RefundRequest.objects.filter(left_by_itself_at__gte=now - timedelta(_DAYS_CHARTED))
    by_day: dict[date, int] = dict(
        lately.order_by().values_list(TruncDate("left_by_itself_at")).annotate(Sum("usd_cents"))
    )
    days = (today - timedelta(ago) for ago in reversed(range(_DAYS_CHARTED)))
    return [Gauge(day, by_day.get(day, 0), cap) for day in days]


def _closest_customers(allowed: rules.CapTotals) -> list[tuple[Booking, Gauge, Gauge]]:
    """Return the customers closest to a cap: their latest booking, and their two gauges."""
    totals = (
        rules.counting_for_customers(timezone.now())
        .values("customer")
        .annotate(cents=Sum("usd_cents"), requests=Count("id"), latest=Max("booking"))
    )
    closest = sorted(
        totals,
        key=lambda row: (
            -max(
                row["cents"] / (allowed.customer_cap or 1),
                row["requests"] / (allowed.customer_requests or 1),
            )
        ),
    )[:_CUSTOMERS_SHOWN]
    bookings = Booking.objects.in_bulk([row["latest"] for row in closest])
    return [
        (
            bookings[row["latest"]],
            Gauge("Money", row["cents"], allowed.customer_cap),
            Gauge("Requests", row["requests"], allowed.customer_requests, is_money=False),
        )
        for row in closest
    ]
