"""Finance's queue, soonest legal deadline first."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.db import connection
from django.db.models import Count, Min, Q, QuerySet, Sum
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from approvals import evidence
from approvals.explaining import Explainer
from approvals.models import Decision, Discrepancy, Reason, RefundRequest
from approvals.models.requests import NEARLY_OVERDUE
from rebooking.bookings.lookup import bookings_matching
from rebooking.core.forms import Form
from rebooking.core.lists import page_of
from rebooking.core.models import Role, Staff
from rebooking.core.money import Money
from rebooking.core.pages import StaffRequest, for_roles
from rebooking.models import Offer

_PAGE_SIZE = 25
_FEW_MATCHES = 500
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
        states = self._states()
        if query := chosen.get("q"):
            # Put as an exclusion, or SQLite would walk the whole queue by its index on state.
            others = [state for state in RefundRequest.State if state not in states]
            refunds = refunds.filter(booking__in=_booking_ids(query)).exclude(state__in=others)
        else:
            refunds = refunds.filter(state__in=states)
        if reason := chosen.get("reason"):
            refunds = refunds.filter(_having(reason))
        if due := chosen.get("due"):
            refunds = refunds.filter(due_at__lte=timezone.now() + _DUE_WITHIN[due])
        exact = {name: chosen[name] for name in ("kind", "currency") if chosen.get(name)}
        return refunds.filter(**exact)

    def _states(self) -> list[str]:
        """Only what is unpaid has a deadline."""
        chosen = self.cleaned_data.get("state", "")
        groups = {"": RefundRequest.FOR_FINANCE, "any": RefundRequest.State.values}
        possible = RefundRequest.UNPAID if self.cleaned_data.get("due") else groups["any"]
        return [state for state in groups.get(chosen, [chosen]) if state in possible]


@for_roles(Role.APPROVER)
def queue(request: StaffRequest) -> HttpResponse:
    filters = Filters(request.GET)
    refunds = filters.matching()
    totals = summarise(refunds)
    in_order = evidence.prefetched(refunds.order_by("due_at", "id")).prefetch_related(
        "decisions__approver", "payouts"
    )
    page = page_of(request, in_order, size=_PAGE_SIZE, count=totals["count"])
    decided = Decision.objects.select_related("approver", "request__booking").order_by("-id")
    rows = [(refund, _may_tick(refund, request.user)) for refund in page]
    explainer = Explainer()
    place = place_in_queue(request)
    context = {
        "filters": filters,
        "is_filtered": any(filters.cleaned_data.values()),
        "totals": totals,
        "page": page,
        "rows": rows,
        "table": [(refund, may_tick, explainer.reasons(refund)) for refund, may_tick in rows],
        "discrepancies": Discrepancy.unsettled().count(),
        "rejected_but_owed": RefundRequest.objects.filter(still_owed_minor__gt=0).count(),
        "place": place,
        "back": f"?{urlencode(place)}" if place else "",
        "batches": _batches(refund for refund, may_tick in rows if may_tick),
        "decided": decided[:5],
    }
    return render(request, "approvals/queue.html", context)


def place_in_queue(request: StaffRequest) -> dict[str, str]:
    """The filters and page, which a request's page carries so that a decision leads back there."""
    names = (*Filters.base_fields, "page")
    return {name: value for name in names if (value := request.GET.get(name))}


def back_to_queue(request: StaffRequest) -> HttpResponse:
    return redirect(reverse("approvals:queue", query=place_in_queue(request)))


def summarise(refunds: QuerySet[RefundRequest], *, owed: bool = False) -> dict[str, Any]:
    """Total what was requested or, for requests that are all `owed`, what is left to pay.

    Grouped as the index `totals_of_requests` is ordered, so that the queue reads nothing else.
    """
    groups = (
        refunds.order_by()
        .values("state", "currency")
        .annotate(
            count=Count("*"),
            minor=Sum(RefundRequest.OWED_MINOR if owed else "amount_minor"),
            oldest=Min("requested_at"),
            overdue=Count("due_at", filter=Q(due_at__lte=timezone.now())),
        )
    )
    sums: Counter[str] = Counter()
    for group in groups:
        sums[group["currency"]] += group["minor"]
    return {
        "count": sum(group["count"] for group in groups),
        "sums": [Money(sums[currency], currency) for currency in sorted(sums)],
        "oldest": min((group["oldest"] for group in groups), default=None),
        "overdue": sum(
            group["overdue"] for group in groups if owed or group["state"] in RefundRequest.UNPAID
        ),
    }


def _may_tick(refund: RefundRequest, staff: Staff) -> bool:
    """The next page makes the costlier check of who may decide it."""
    has_signed = any(each.approver_id == staff.pk for each in refund.decisions.all())
    return Role.APPROVER in staff.roles and not has_signed and evidence.is_owed_in_full(refund)


def _batches(refunds: Iterable[RefundRequest]) -> dict[str, list[int]]:
    by_currency = defaultdict(list)
    for refund in refunds:
        by_currency[refund.currency].append(refund.pk)
    return {currency: ids for currency, ids in by_currency.items() if len(ids) > 1}


def _booking_ids(query: str) -> Iterable[int]:
    """Searching is slow, so a few matches are found once, for both the totals and the page."""
    bookings = bookings_matching(query).order_by().values_list("pk", flat=True)
    few = list(bookings[: _FEW_MATCHES + 1])
    return few if len(few) <= _FEW_MATCHES else bookings


def _having(reason: str) -> Q:
    if connection.features.supports_json_field_contains:
        return Q(reasons__contains=[reason])
    return Q(reasons__icontains=f'"{reason}"')
