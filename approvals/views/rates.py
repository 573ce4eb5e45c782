from datetime import datetime

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from approvals import rate_files, rates
from approvals.models import ExchangeRate, RefundRequest
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, TableForm
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.money import USD
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.policy import EXCHANGE_RATE_LIFETIME

_OF_COMPENSATION = ("CAD", "EUR", "GBP")


class RateForm(Form):
    currency = forms.CharField(max_length=3)
    dollars_per_unit = forms.CharField(max_length=40)


@for_roles(Role.APPROVER)
def exchange_rates(request: StaffRequest) -> HttpResponse:
    with reporting(request) as reported:
        if request.method == "POST":
            _report(request, rates.enter_all(_quotes(request), actor=Actor.signed_in(request)))
            return redirect("approvals:rates")
    entered = ExchangeRate.objects.select_related(
        "entered_by", "jump_from", "second_look__approver"
    )
    page = page_of(request, entered.order_by("-id"))
    context = {
        "page": page,
        "unused": [rate for rate in page if not rates.is_trusted(rate)],
        "needed": _needed(),
        "jumps": rates.awaiting_a_second().select_related("entered_by", "jump_from"),
        "lifetime": EXCHANGE_RATE_LIFETIME.get(),
    }
    return render(request, "approvals/rates.html", context, status=reported.status)


@require_POST
@for_roles(Role.APPROVER)
def check_rate(request: StaffRequest, rate_id: int) -> HttpResponse:
    rate, confirmed = get_object_or_404(ExchangeRate, pk=rate_id), "confirm" in request.POST
    with reporting(request):
        rates.check(rate, confirmed=confirmed, actor=Actor.signed_in(request))
        messages.success(request, f"{'Confirmed' if confirmed else 'Discarded'}: {rate}.")
    return redirect("approvals:rates")


def _quotes(request: StaffRequest) -> list[rates.Quote]:
    if request.FILES:
        return rate_files.read(TableForm(request.POST, request.FILES).values()["file"])
    form = RateForm(request.POST).values()
    return [rates.quote(form["currency"], rate_files.number(form["dollars_per_unit"]))]


def _needed() -> list[tuple[str, ExchangeRate | None, datetime | None]]:
    """Each currency that money is likely to be asked in, with any fresh rate and when it lapses."""
    waiting = RefundRequest.objects.filter(state__in=RefundRequest.WAITING).exclude(currency=USD)
    asked_in = waiting.order_by().values_list("currency", flat=True).distinct()
    fresh = {each: rates.fresh(each) for each in sorted({*_OF_COMPENSATION, *asked_in})}
    lifetime = EXCHANGE_RATE_LIFETIME.get()
    return [(each, rate, rate.dated + lifetime if rate else None) for each, rate in fresh.items()]


def _report(request: StaffRequest, entered: list[ExchangeRate]) -> None:
    saved = entered[0] if len(entered) == 1 else f"{len(entered)} rates"
    messages.success(request, f"Saved: {saved}.")
    waiting = set(rates.awaiting_a_second())
    if doubtful := sorted({rate.currency for rate in entered if rate in waiting}):
        until = "Until then it is unconfirmed, and no payment rests on it without a decision."
        messages.info(request, f"A second approver must confirm {', '.join(doubtful)}. {until}")
    for rate in entered:
        if rate in waiting and not rate.is_plausible:
            messages.error(request, f"Check {rate}: it is {rate.doubt}.")
