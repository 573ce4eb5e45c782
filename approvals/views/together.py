"""The pages on which one decision covers many payments: flights' requests, and care in advance."""

import re

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from approvals import batches, budgets, door
from approvals.models import CareBudget
from approvals.views.decisions import back_to_queue
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.forms import Form, IdListField, MultilineField
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, showing_refusals
from rebooking.models import Flight, Offer

_TOKEN = re.compile(r"([0-9]{1,18}):([0-9a-f]{16})")
_LEFT_OUT_NAMED = 5


class ChosenForm(Form):
    """Which requests to show: one kind on some flights, or those ticked in the queue."""

    flight = IdListField(required=False)
    kind = forms.ChoiceField(choices=Offer.Kind.choices[1:], required=False)
    request = IdListField(required=False)

    def request_ids(self) -> list[int]:
        if not self.is_valid():
            return []
        chosen = self.cleaned_data
        return chosen["request"] or batches.on_flights(chosen["flight"], chosen["kind"])


class ReasonForm(Form):
    reason = MultilineField(max_length=500, required=False)


@for_roles(Role.APPROVER)
def together(request: StaffRequest) -> HttpResponse:
    """Show requests under their shared evidence. A POST approves or adds up the ticked ones."""
    posted = request.POST.getlist("seen")
    with showing_refusals(request) as reported:
        if request.method == "POST" and "add_up" not in request.POST:
            seen, actor = dict(map(_id_and_fingerprint, posted)), Actor.signed_in(request)
            _report(request, door.approve_together(seen, typed=_typed(request), actor=actor))
            return back_to_queue(request)
    sheet = batches.sheet(ChosenForm(request.GET).request_ids(), request.user)
    if not (sheet.ordinary or sheet.exceptions):
        problem = "Nothing there is waiting for a decision."
        messages.info(request, problem if request.GET else "Choose a flight, or tick requests.")
        return back_to_queue(request)
    ticked = sheet.ordinary
    if request.method == "POST":  # A row that has changed has another token, so it loses its tick.
        tokens, every = set(posted), (*sheet.ordinary, *sheet.exceptions)
        ticked = [row for row in every if row.token in tokens and not row.barred]
    context = {
        "sheet": sheet,
        "sections": [
            (evidence, [(flight, rows, batches.totals(rows)) for flight, rows in flights.items()])
            for evidence, flights in sheet.sections.items()
        ],
        "flights": len({row.flight for row in (*sheet.ordinary, *sheet.exceptions)}),
        "ticked": {row.refund.pk for row in ticked},
        "totals": batches.totals(ticked),
        "can_tick": sheet.ordinary or not all(row.barred for row in sheet.exceptions),
    }
    return render(request, "approvals/together.html", context, status=reported.status)


@for_roles(Role.APPROVER)
def budget_page(request: StaffRequest, budget_id: int) -> HttpResponse:
    """Show what a care budget covers. A POST approves, declines or stops it."""
    budget = get_object_or_404(CareBudget, pk=budget_id)
    with showing_refusals(request) as reported:
        if request.method == "POST":
            actor = Actor.signed_in(request)
            if "stop" in request.POST:
                budgets.stop(
                    budget, reason=ReasonForm(request.POST).values()["reason"], actor=actor
                )
                messages.success(request, "No more vouchers will be issued on it.")
            else:
                door.approve_budget(budget, typed=_typed(request), actor=actor)
                messages.success(request, f"You approved: {budget}.")
            return redirect("approvals:queue")
    flights = Flight.objects.filter(pk__in=budget.flights).order_by("departs", "pk")
    context = {
        "budget": budget,
        "terms": budgets.terms(budget),
        "flights": [(flight, budget.flights[str(flight.pk)]) for flight in flights],
        "passengers": sum(budget.flights.values()),
        "issued": budget.decisions.count(),
        "is_in_force": budgets.is_in_force(budget),
    }
    return render(request, "approvals/budget.html", context, status=reported.status)


def _typed(request: StaffRequest) -> dict[str, str]:
    """Return the total that was typed for each currency."""
    currencies, amounts = request.POST.getlist("currency"), request.POST.getlist("amount")
    return {currency: text[:40] for currency, text in zip(currencies, amounts, strict=False)}


def _id_and_fingerprint(token: str) -> tuple[int, str]:
    if not (match := _TOKEN.fullmatch(token)):
        raise Invalid("That is not one of the requests on the page.")
    return int(match[1]), match[2]


def _report(request: StaffRequest, approved: door.Approved) -> None:
    made, left_out = approved
    waiting = sum(decision.request.state != decision.request.State.PAYING for decision in made)
    waits = f" Still needing a second approver: {waiting}." if waiting else ""
    messages.success(request, f"You approved {len(made)}, each with its own decision.{waits}")
    if left_out:
        named, more = " ".join(left_out[:_LEFT_OUT_NAMED]), len(left_out[_LEFT_OUT_NAMED:])
        rest = f" And {more} more." if more else ""
        messages.error(request, f"Not approved: {len(left_out)}. {named}{rest}")
