"""The admin's page for API keys."""

from django import forms
from django.contrib import messages
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.forms import Form
from rebooking.core.lists import page_of
from rebooking.core.models import ApiKey, Role, Scope
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.resubmits import only_once
from rebooking.integrations import keys

_OPENS = {
    Scope.RESERVATIONS: "Flights, bookings and refunds",
    Scope.PASSENGERS: "Conversations and acceptances, for a channel that acts for the passenger",
    Scope.PAYMENTS: "The results of payouts",
}


class KeyForm(Form):
    name = forms.CharField(max_length=100)
    scopes = forms.TypedMultipleChoiceField(
        choices=Scope.choices, coerce=Scope, error_messages={"required": "Choose at least one."}
    )


@for_roles(Role.ADMIN)
def api_keys(request: StaffRequest) -> HttpResponse:
    secret = ""
    with reporting(request) as reported:
        if request.method == "POST":
            form, actor = KeyForm(request.POST).values(), Actor.signed_in(request)
            with only_once(request, advice="If you did not keep the key, revoke it below."):
                secret = keys.issue(**form, actor=actor)
    rows = ApiKey.objects.order_by(F("revoked_at").desc(nulls_first=True), "-id")
    context = {
        "secret": secret,
        "page": page_of(request, rows),
        "scopes": {scope.value: _OPENS.get(scope, "") for scope in Scope},
        "noted_every": keys.USE_NOTED_EVERY,
    }
    return render(request, "rebooking/integrations/keys.html", context, status=reported.status)


@require_POST
@for_roles(Role.ADMIN)
def revoke(request: StaffRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(ApiKey, pk=key_id)
    with reporting(request):
        keys.revoke(key, actor=Actor.signed_in(request))
        messages.success(request, f"The key {key} no longer works.")
    return redirect("api_keys")
