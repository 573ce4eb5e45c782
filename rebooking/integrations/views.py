"""The admin's endpoints and their delivery logs."""

import json
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid
from rebooking.core.forms import Form, SearchForm
from rebooking.core.lists import page_of
from rebooking.core.models import Role
from rebooking.core.models.integrations import WebhookDelivery, WebhookEndpoint
from rebooking.core.pages import StaffRequest, for_roles, reporting
from rebooking.core.resubmits import only_once
from rebooking.integrations.webhooks import addresses, bodies, catalogue, endpoints, log

State = WebhookDelivery.State


class EndpointForm(Form):
    name = forms.CharField(max_length=endpoints.LONGEST_NAME)
    url = forms.CharField(label="Address", max_length=addresses.LONGEST_URL)


class SinceForm(Form):
    since = forms.DateTimeField()

    def clean_since(self) -> Any:
        if not 2000 <= self.cleaned_data["since"].year <= timezone.now().year + 1:
            raise forms.ValidationError("Give a time in the recent past.")
        return self.cleaned_data["since"]


@for_roles(Role.ADMIN)
def endpoint_list(request: StaffRequest) -> HttpResponse:
    chosen = request.POST.getlist("types")
    with reporting(request) as reported:
        if request.method == "POST":
            form = EndpointForm(request.POST).values()
            with only_once(request, advice="If you did not keep the secret, give it a new one."):
                added = endpoints.add(**form, types=chosen, actor=Actor.signed_in(request))
            return _show_secret(request, *added)
    context = {
        "endpoints": [(each, _counts(each)) for each in WebhookEndpoint.objects.all()],
        "families": _families(),
        "chosen": chosen,
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(
        request, "rebooking/integrations/webhooks/list.html", context, status=reported.status
    )


@for_roles(Role.ADMIN)
def endpoint_page(request: StaffRequest, endpoint_id: int) -> HttpResponse:
    endpoint = get_object_or_404(WebhookEndpoint, pk=endpoint_id)
    deliveries, state = endpoint.deliveries.defer("facts"), request.GET.get("state")
    if state in State.values:
        deliveries = deliveries.filter(state=state)
    if query := SearchForm(request.GET).query():
        is_an_id = query.startswith("msg_")
        deliveries = deliveries.filter(**{"key": query} if is_an_id else {"locator": query.upper()})
    context = {
        "endpoint": endpoint,
        "counts": _counts(endpoint),
        "page": page_of(request, deliveries.order_by("-id")),
        "states": State.choices,
        "types": catalogue.every_type(),
        "chosen": endpoint.types,
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(request, "rebooking/integrations/webhooks/endpoint.html", context)


@require_POST
@for_roles(Role.ADMIN)
def change_endpoint(request: StaffRequest, endpoint_id: int) -> HttpResponse:
    endpoint, actor = get_object_or_404(WebhookEndpoint, pk=endpoint_id), Actor.signed_in(request)
    with reporting(request):
        match request.POST.get("action"):
            case "test":
                return redirect(log.send_test(endpoint, actor=actor))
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
    delivery = get_object_or_404(WebhookDelivery, pk=delivery_id)
    if request.method == "POST":
        with reporting(request):
            if request.POST.get("action") == "give_up":
                log.give_up(delivery, actor=Actor.signed_in(request))
                messages.success(request, "Given up. The booking's later webhooks can go now.")
            else:
                log.replay_one(delivery, actor=Actor.signed_in(request))
                messages.success(request, "Queued again, with the same id and sequence.")
        return redirect(delivery)
    kind = catalogue.TYPES.get(delivery.type)
    context = {
        "delivery": delivery,
        "endpoint": delivery.endpoint,
        "body": json.dumps(bodies.as_kept(delivery), indent=2, ensure_ascii=False),
        "not_kept": kind.payload.personal if kind else (),
        "may_change": Role.ADMIN in request.user.roles,
    }
    return render(request, "rebooking/integrations/webhooks/delivery.html", context)


def _change(request: StaffRequest, endpoint: WebhookEndpoint, actor: Actor) -> str:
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
            return f"Queued again: {log.replay_failed(endpoint, actor=actor):,}."
        case "replay_since":
            since = SinceForm(request.POST).values()["since"]
            return f"Queued again: {log.replay_since(endpoint, since, actor=actor):,}."
    raise Invalid("Press one of the buttons on this page.")


def _show_secret(request: StaffRequest, endpoint: WebhookEndpoint, secret: str) -> HttpResponse:
    """In the answer to the POST, since a message would be stored on its way to the next page."""
    return render(
        request,
        "rebooking/integrations/webhooks/secret.html",
        {"endpoint": endpoint, "secret": secret},
    )


def _families() -> dict[str, list[str]]:
    """Such as `payout.*`, with `failed`, `paid` and `sent`."""
    families: dict[str, list[str]] = {}
    for each in catalogue.every_type():
        family, _, name = each.name.partition(".")
        families.setdefault(f"{family}.*", []).append(name)
    return families


def _counts(endpoint: WebhookEndpoint) -> dict[str, int]:
    undelivered = endpoint.deliveries.filter(state__in=(State.WAITING, State.FAILED))
    return dict(undelivered.exclude(booking_id=None).values_list("state").annotate(Count("id")))
