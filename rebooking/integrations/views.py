"""The API's public reference, and the admin's pages for API keys and webhooks."""

import json
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from csp.decorators import csp_update
from django import forms
from django.contrib import messages
from django.db.models import Count, F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.forms import Form, SearchForm
from rebooking.core.models import ApiKey, Role, Scope, WebhookDelivery, WebhookEndpoint
from rebooking.core.pages import (
    StaffRequest,
    for_roles,
    paginate,
    refusing_resubmits,
    showing_refusals,
)
from rebooking.integrations import errors, keys
from rebooking.integrations.webhooks import catalogue, endpoints, transport

View = Callable[[HttpRequest], HttpResponse]

_SCOPE_DESCRIPTIONS = {
    Scope.RESERVATIONS: "Flights, bookings and refunds",
    Scope.PASSENGERS: "Conversations and acceptances, for a channel that acts for the passenger",
    Scope.PAYMENTS: "The results of payouts",
}

State = WebhookDelivery.State


def _read_only(view: View) -> View:
    """Like Django's `require_safe`, but refuse other methods with the API's JSON error."""

    @wraps(view)
    def guarded(request: HttpRequest) -> HttpResponse:
        if request.method in ("GET", "HEAD"):
            return view(request)
        refusal = errors.json_error(405, "method_not_allowed", "This can only be read.")
        refusal["Allow"] = "GET, HEAD"
        return refusal

    return csrf_exempt(guarded)


@_read_only
def api_schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document(), content_type="application/json")


@csp_update({"img-src": ["data:"]})  # Swagger UI's stylesheet holds its icons.
@_read_only
def api_docs(request: HttpRequest) -> HttpResponse:
    """Serve drf-spectacular's Swagger UI, from the desk's own static files."""
    from drf_spectacular.views import SpectacularSwaggerView  # Slow to import.

    view = SpectacularSwaggerView.as_view(
        url_name="api_schema", template_name="rebooking/integrations/api_docs.html"
    )
    response = view(request)
    del response["Cross-Origin-Opener-Policy"]  # It is relaxed for OAuth, which the API lacks.
    return response


class KeyForm(Form):
    name = forms.CharField(max_length=100)
    scopes = forms.TypedMultipleChoiceField(
        choices=Scope.choices, coerce=Scope, error_messages={"required": "Choose at least one."}
    )


@for_roles(Role.ADMIN)
def api_keys(request: StaffRequest) -> HttpResponse:
    """List API keys, or issue one and show it once."""
    secret = ""
    with showing_refusals(request) as outcome:
        if request.method == "POST":
            form, actor = KeyForm(request.POST).values(), Actor.signed_in(request)
            with refusing_resubmits(
                request, advice="If you did not keep the key, revoke it below."
            ):
                secret = keys.issue(**form, actor=actor)
    rows = ApiKey.objects.order_by(F("revoked_at").desc(nulls_first=True), "-id")
    context = {
        "secret": secret,
        "page": paginate(request, rows),
        "scopes": {scope.value: _SCOPE_DESCRIPTIONS.get(scope, "") for scope in Scope},
        "noted_every": keys.USE_NOTED_EVERY,
    }
    return render(request, "rebooking/integrations/keys.html", context, status=outcome.status)


@require_POST
@for_roles(Role.ADMIN)
def revoke_key(request: StaffRequest, key_id: int) -> HttpResponse:
    key = get_object_or_404(ApiKey, pk=key_id)
    with showing_refusals(request):
        keys.revoke(key, actor=Actor.signed_in(request))
        messages.success(request, f"The key {key} no longer works.")
    return redirect("api_keys")


class AddressForm(Form):
    url = forms.CharField(label="Address", max_length=transport.MAX_URL_LENGTH)


class EndpointForm(AddressForm):
    name = forms.CharField(max_length=endpoints.MAX_NAME_LENGTH)


class SinceForm(Form):
    since = forms.DateTimeField()

    def clean_since(self) -> Any:
        if not 2000 <= self.cleaned_data["since"].year <= timezone.now().year + 1:
            raise forms.ValidationError("Give a time in the recent past.")
        return self.cleaned_data["since"]


@for_roles(Role.ADMIN)
def endpoint_list(request: StaffRequest) -> HttpResponse:
    """List webhook endpoints, or add one and show its secret once."""
    chosen = request.POST.getlist("types")
    with showing_refusals(request) as outcome:
        if request.method == "POST":
            form = EndpointForm(request.POST).values()
            with refusing_resubmits(
                request, advice="If you did not keep the secret, give it a new one."
            ):
                added = endpoints.add(**form, types=chosen, actor=Actor.signed_in(request))
            return _show_secret(request, *added)
    context = {
        "endpoints": [(endpoint, _counts(endpoint)) for endpoint in WebhookEndpoint.objects.all()],
        "families": _families(),
        "chosen": chosen,
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(
        request, "rebooking/integrations/webhooks/list.html", context, status=outcome.status
    )


@for_roles(Role.ADMIN)
def endpoint_page(request: StaffRequest, endpoint_id: int) -> HttpResponse:
    """Show an endpoint with its delivery log, or change its address and show its new secret."""
    endpoint = get_object_or_404(WebhookEndpoint, pk=endpoint_id)
    with showing_refusals(request) as outcome:
        if request.method == "POST":
            url = AddressForm(request.POST).values()["url"]
            secret = endpoints.move(endpoint, url, actor=Actor.signed_in(request))
            endpoint.refresh_from_db()
            return _show_secret(request, endpoint, secret)
    deliveries, state = endpoint.deliveries.defer("facts"), request.GET.get("state")
    if state in State.values:
        deliveries = deliveries.filter(state=state)
    if query := SearchForm(request.GET).query():
        is_an_id = query.startswith("msg_")
        deliveries = deliveries.filter(**{"key": query} if is_an_id else {"locator": query.upper()})
    context = {
        "endpoint": endpoint,
        "counts": _counts(endpoint),
        "page": paginate(request, deliveries.order_by("-id")),
        "states": State.choices,
        "types": catalogue.every_type(),
        "chosen": endpoint.types,
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(
        request, "rebooking/integrations/webhooks/endpoint.html", context, status=outcome.status
    )


@require_POST
@for_roles(Role.ADMIN)
def change_endpoint(request: StaffRequest, endpoint_id: int) -> HttpResponse:
    """Handle the buttons on an endpoint's page."""
    endpoint, actor = get_object_or_404(WebhookEndpoint, pk=endpoint_id), Actor.signed_in(request)
    with showing_refusals(request):
        match request.POST.get("action"):
            case "test":
                return redirect(endpoints.send_test(endpoint, actor=actor))
            case "rotate":
                overlap, seen = "overlap" in request.POST, request.POST.get("seen", "")
                secret = endpoints.rotate(endpoint, overlap=overlap, seen=seen, actor=actor)
                endpoint.refresh_from_db()
                return _show_secret(request, endpoint, secret)
            case "remove":
                endpoints.remove(endpoint, actor=actor)
                messages.success(request, f"Removed {endpoint.name}, with its log.")
                return redirect("webhooks")
            case _:
                messages.success(request, _change(request, endpoint, actor))
    return redirect(endpoint)


@for_roles(Role.ADMIN)
def delivery_page(request: StaffRequest, delivery_id: int) -> HttpResponse:
    """Show one delivery, or replay it or give it up."""
    delivery = get_object_or_404(WebhookDelivery, pk=delivery_id)
    if request.method == "POST":
        with showing_refusals(request):
            if request.POST.get("action") == "give_up":
                endpoints.give_up(delivery, actor=Actor.signed_in(request))
                messages.success(request, "Given up. The booking's later webhooks can go now.")
            else:
                endpoints.replay_one(delivery, actor=Actor.signed_in(request))
                messages.success(request, "Queued again, with the same id and sequence.")
        return redirect(delivery)
    kind = catalogue.TYPES.get(delivery.type)
    context = {
        "delivery": delivery,
        "endpoint": delivery.endpoint,
        "body": json.dumps(catalogue.stored_body(delivery), indent=2, ensure_ascii=False),
        "not_kept": kind.payload.personal if kind else (),
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(request, "rebooking/integrations/webhooks/delivery.html", context)


@cache
def _document() -> str:
    """Return the OpenAPI document as JSON. It is cached, since anyone may request it."""
    from rebooking.integrations.schema import document  # Slow to import.

    return json.dumps(document(), ensure_ascii=False)


def _change(request: StaffRequest, endpoint: WebhookEndpoint, actor: Actor) -> str:
    """Handle a button that leads back to the endpoint's page, and return the message to show."""
    match request.POST.get("action"):
        case "pause":
            endpoints.pause(endpoint, actor=actor)
            return "Paused. Its webhooks wait, and none is lost."
        case "resume":
            endpoints.resume(endpoint, actor=actor)
            return "Sending what waits, in order."
        case "subscribe":
            endpoints.subscribe(endpoint, request.POST.getlist("types"), actor=actor)
            return "Saved, for what happens from now."
        case "replay_failed":
            return f"Queued again: {endpoints.replay_failed(endpoint, actor=actor):,}."
        case "replay_since":
            since = SinceForm(request.POST).values()["since"]
            return f"Queued again: {endpoints.replay_since(endpoint, since, actor=actor):,}."
    raise Invalid("Press one of the buttons on this page.")


def _show_secret(request: StaffRequest, endpoint: WebhookEndpoint, secret: str) -> HttpResponse:
    """Show a secret in the response to the POST, since a redirect would have to store it."""
    return render(
        request,
        "rebooking/integrations/webhooks/secret.html",
        {"endpoint": endpoint, "secret": secret},
    )


def _families() -> dict[str, list[str]]:
    """Group webhook types by prefix, such as `payout.*` with `failed`, `paid` and `sent`."""
    families: dict[str, list[str]] = {}
    for kind in catalogue.every_type():
        family, _, name = kind.name.partition(".")
        families.setdefault(f"{family}.*", []).append(name)
    return families


def _counts(endpoint: WebhookEndpoint) -> dict[str, int]:
    """Count an endpoint's waiting and failed deliveries, by state."""
    undelivered = endpoint.deliveries.filter(state__in=(State.WAITING, State.FAILED))
    return dict(undelivered.exclude(booking_id=None).values_list("state").annotate(Count("id")))
