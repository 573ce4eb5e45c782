"""Every discrepancy that Finance has not settled."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from approvals import door
from approvals.models import Discrepancy
from rebooking.core.actors import Actor
from rebooking.core.forms import Form, Ids, Text
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.pages import StaffRequest, for_roles, reporting


class DismissalForm(Form):
    discrepancy = Ids(required=False)
    note = Text(label="What you checked", max_length=500, required=False)
    everything = forms.BooleanField(required=False)


@for_roles(Role.APPROVER)
def open_discrepancies(request: StaffRequest) -> HttpResponse:
    with reporting(request) as reported:
        if request.method == "POST":
            form, posted = DismissalForm(request.POST).values(), request.POST
            listed = (name.removeprefix("seen-") for name in posted if name.startswith("seen-"))
            on_the_page = [int(pk) for pk in listed if pk.isdecimal() and len(pk) < 10]
            chosen = on_the_page if form["everything"] else form["discrepancy"]
            seen = {pk: posted.get(f"seen-{pk}", "") for pk in chosen}
            door.dismiss_discrepancies(seen, note=form["note"], actor=Actor.signed_in(request))
            messages.success(request, f"Settled, with no change to the ledger: {len(seen)}.")
            return redirect("approvals:discrepancies")
    unsettled = Discrepancy.unsettled().select_related(
        "request__booking", "request__offer", "payout"
    )
    context = {"page": page_of(request, unsettled)}
    return render(request, "approvals/discrepancies.html", context, status=reported.status)
