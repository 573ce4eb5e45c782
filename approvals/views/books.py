"""The journal, reconciliation, and what is still owed."""

from collections.abc import Iterator
from datetime import date

from django.contrib import messages
from django.db.models import Q, QuerySet, Sum
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from approvals import journal, months
from approvals.accounting import reconciliation
from approvals.models import Difference, Reconciliation, RefundRequest
from approvals.views.queue import summarise
from rebooking.core.actors import Actor
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.writing import download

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


@for_roles(Role.APPROVER)
def books(request: StaffRequest) -> HttpResponse:
    done = Reconciliation.objects.exclude(finished_at=None).last()
    differences = Difference.objects.filter(reconciliation=done.pk if done else 0)
    context = {
        "months": months.summaries(),
        "done": done,
        "running": Reconciliation.objects.filter(finished_at=None).last(),
        "page": page_of(request, differences.select_related("payout__request__booking")),
    }
    return render(request, "approvals/books.html", context)


@for_roles(Role.APPROVER)
def export_journal(request: StaffRequest, month: str, currency: str = "") -> HttpResponseBase:
    name = "-".join(filter(None, ("journal", month, currency)))
    return download(f"{name}.csv", months.COLUMNS, months.rows(_first_day(month), currency))


@require_POST
@for_roles(Role.APPROVER)
def close_month(request: StaffRequest, month: str) -> HttpResponse:
    with reporting(request):
        closed = months.close(_first_day(month), actor=Actor.signed_in(request))
        messages.success(request, f"{closed} is closed, and can never change.")
    return redirect("approvals:books")


@require_POST
@for_roles(Role.APPROVER)
def reconcile(request: StaffRequest) -> HttpResponse:
    reconciliation.start_now(actor=Actor.signed_in(request))
    return redirect("approvals:books")


@for_roles(Role.APPROVER)
def owed(request: StaffRequest) -> HttpResponse:
    totals = summarise(_unpaid(), owed=True)
    page = page_of(request, _unpaid().prefetch_related("payouts__run"), count=totals["count"])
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
    """For each currency: what the books carry as owed, what is not cleared, and their total."""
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
