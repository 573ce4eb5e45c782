"""Finance's queue, soonest legal deadline first."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Count, Min, Q, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone

from approvals import evidence
from approvals.models import Decision, Reason, RefundRequest
from approvals.models.requests import NEARLY_OVERDUE
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.forms import Form
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.views.lists import page_of
from rebooking.lookup import bookings_matching
from rebooking.models import Offer

_PAGE_SIZE = 25
_DUE_WITHIN = {"overdue": timedelta(0), "soon": NEARLY_OVERDUE}


class Filters(Form):
    q = forms.CharField(label="Search", max_length=100, required=False)
    state = forms.ChoiceField(
        choices=[("", "Needs Finance"), ("any", "Any state"), *RefundRequest.State.choices],
        required=False,
    )
    reason = forms.ChoiceField(choices=[("", "Any reason"), *Reason.choices], required=False)
    kind = forms.ChoiceField(choices=[("", "Any kind"), *Offer.Kind.choices[1:]], required=False)
    due = forms.ChoiceField(
        choices=[("", "Any deadline"), ("overdue", "Overdue"), ("soon", "Due in 48 hours")],
        required=False,
    )
    currency = forms.CharField(max_length=3, required=False, widget=forms.HiddenInput)

    def matching(self) -> QuerySet[RefundRequest]:
        self.is_valid()
        chosen, refunds = self.cleaned_data, RefundRequest.objects.all()
        if (state := chosen.get("state")) != "any":
            refunds = refunds.filter(state__in=[state] if state else RefundRequest.FOR_FINANCE)
        if query := chosen.get("q"):
            refunds = refunds.filter(booking__in=bookings_matching(query).order_by())
        if reason := chosen.get("reason"):
            refunds = refunds.filter(reasons__icontains=f'"{reason}"')
        if due := chosen.get("due"):
            refunds = refunds.filter(due_at__lte=timezone.now() + _DUE_WITHIN[due])
        exact = {name: chosen[name] for name in ("kind", "currency") if chosen.get(name)}
        return refunds.filter(**exact)


@for_roles(Role.APPROVER)
def queue(request: StaffRequest) -> HttpResponse:
    filters = Filters(request.GET)
    refunds = filters.matching()
    totals = summarise(refunds)
    in_order = evidence.prefetched(refunds.order_by("due_at", "id"))
    page = page_of(request, in_order, size=_PAGE_SIZE, count=totals["count"])
    decided = Decision.objects.select_related("approver", "request__booking").order_by("-id")
    context = {
        "filters": filters,
        "is_filtered": any(filters.cleaned_data.values()),
        "totals": totals,
        "page": page,
        "rows": [(refund, evidence.is_owed_in_full(refund)) for refund in page],
        "decided": decided[:5],
    }
    return render(request, "approvals/queue.html", context)


def summarise(refunds: QuerySet[RefundRequest]) -> dict[str, Any]:
    now = timezone.now()
    unpaid = Q(state__in=RefundRequest.UNPAID)
    by_currency = (
        refunds.order_by("currency")
        .values("currency")
        .annotate(
            count=Count("*"),
            minor=Sum("amount_minor"),
            oldest=Min("requested_at"),
            overdue=Count("due_at", filter=Q(due_at__lte=now) & unpaid),
        )
    )
    return {
        "count": sum(row["count"] for row in by_currency),
        "sums": [Money(row["minor"], row["currency"]) for row in by_currency],
        "oldest": min((row["oldest"] for row in by_currency), default=None),
        "overdue": sum(row["overdue"] for row in by_currency),
    }
