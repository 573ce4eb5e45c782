"""Finance's pages: the only code from which a decision can be made."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from approvals import door, limits, rates
from approvals.models import Decision, ExchangeRate, RefundRequest
from rebooking import entitlements
from rebooking.core.access import StaffRequest, for_roles
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal
from rebooking.core.forms import Form, Text
from rebooking.core.models import Role
from rebooking.core.policy import APPROVAL_LINE, RATE_LIFETIME
from rebooking.core.views.lists import page_of


class DecisionForm(Form):
    action = forms.ChoiceField(choices=[(name, name) for name in ("approve", "reject", "retry")])
    seen = forms.IntegerField()
    amount = forms.CharField(max_length=40, required=False)
    reason = Text(max_length=500, required=False)


class RateForm(Form):
    currency = forms.CharField(max_length=3)
    dollars_per_unit = forms.DecimalField(max_digits=14, decimal_places=9)


@for_roles(Role.APPROVER)
def queue(request: StaffRequest) -> HttpResponse:
    waiting = RefundRequest.objects.filter(state__in=RefundRequest.FOR_FINANCE)
    waiting = waiting.select_related("booking", "offer").prefetch_related("booking__passengers")
    decided = Decision.objects.select_related("approver", "request__booking").order_by("-id")
    context = {
        "page": page_of(request, waiting),
        "decided": decided[:5],
        "line": APPROVAL_LINE.get(),
    }
    return render(request, "approvals/queue.html", context)


@for_roles(Role.APPROVER)
def request_page(request: StaffRequest, refund_id: int) -> HttpResponse:
    refund = get_object_or_404(RefundRequest, pk=refund_id)
    status = 200
    if request.method == "POST":
        try:
            messages.success(request, _carry_out(request, refund))
            return redirect("approvals:queue")
        except Refusal as refusal:
            messages.error(request, str(refusal))
            refund, status = RefundRequest.objects.get(pk=refund_id), refusal.status
    segments = list(refund.offer.segments.select_related("flight").order_by("flight__departs"))
    may_decide = Role.APPROVER in request.user.roles
    context = {
        "refund": refund,
        "booking": refund.booking,
        "segments": segments,
        "fares": entitlements.fares_paid(refund.booking, segments),
        "total": limits.booking_total(refund.booking_id),
        "unpayable": limits.why_unpayable(refund),
        "not_theirs": limits.why_not_theirs(refund, request.user) if may_decide else "",
    }
    return render(request, "approvals/request.html", context, status=status)


@for_roles(Role.APPROVER)
def exchange_rates(request: StaffRequest) -> HttpResponse:
    status = 200
    if request.method == "POST":
        try:
            rate = rates.enter(**RateForm(request.POST).values(), actor=Actor.signed_in(request))
            messages.success(request, f"Saved: {rate}.")
            return redirect("approvals:rates")
        except Refusal as refusal:
            messages.error(request, str(refusal))
            status = refusal.status
    entered = ExchangeRate.objects.select_related("entered_by").order_by("-id")
    context = {"page": page_of(request, entered), "lifetime": RATE_LIFETIME.get()}
    return render(request, "approvals/rates.html", context, status=status)


def _carry_out(request: StaffRequest, refund: RefundRequest) -> str:
    form, actor = DecisionForm(request.POST).values(), Actor.signed_in(request)
    which = f"{refund.amount} on {refund.booking.locator}"
    if form["action"] == "approve":
        door.approve(refund, typed=form["amount"], seen=form["seen"], actor=actor)
        return f"You approved {which}."
    if form["action"] == "reject":
        door.reject(refund, reason=form["reason"], seen=form["seen"], actor=actor)
        return f"You rejected {which}. The contact centre will take it up with the passenger."
    door.retry(refund, actor=actor)
    return f"Trying {which} again."
