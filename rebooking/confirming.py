"""The API, webhooks and staff pages through which the reservation system confirms changes.

With the policy `confirm_changes` on, an accepted change waits until it is confirmed or refused.
`rebooking.door.confirmations` makes the state changes.

The docstrings and `example`s of endpoints and serializers are published in the OpenAPI schema.
"""

from operator import attrgetter
from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Prefetch, QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from rebooking.bookings import feed
from rebooking.bookings.webhooks import (
    EXAMPLE_PARTS,
    BookedFlight,
    NewFlight,
    OldFlights,
    Parts,
    Rebooking,
)
from rebooking.core.actors import Actor
from rebooking.core.errors import NotFound, Refusal
from rebooking.core.forms import Form, MultilineField
from rebooking.core.models import Role, Scope
from rebooking.core.pages import StaffRequest, for_roles, paginate
from rebooking.door import confirmations
from rebooking.door.confirmations import RESULTS
from rebooking.integrations.api import ByBookingIn, Endpoint, ListEndpoint, PostEndpoint
from rebooking.integrations.fields import LowercaseChoiceField, OffsetDateTimeField
from rebooking.integrations.webhooks import endpoints
from rebooking.integrations.webhooks.catalogue import ForSome, Payload, WebhookType
from rebooking.models import Confirmation, Offer, Segment
from rebooking.models.offers import MAX_REASON_LENGTH, pending_changes

REQUESTED = "change.requested"


_LATEST_FAILURES = 20


def with_terms() -> QuerySet[Confirmation]:
    """Return all changes, with everything that their serializers read."""
    in_order = Segment.objects.select_related("flight").order_by("promised_departure", "id")
    return Confirmation.objects.select_related("booking", "offer").prefetch_related(
        Prefetch("offer__segments", in_order), "offer__legs__flight"
    )


class _Asked(serializers.Serializer[Any]):
    """What is asked. It never changes."""

    offer = serializers.IntegerField(source="offer_id")
    kind = serializers.ChoiceField(
        [*Offer.Kind.values, *Offer.PARTIAL_KINDS],
        source="offer.public_kind",
        help_text="`itinerary` for new flights. Any other gives the old ones up for money. One "
        "that begins `partial_` does so for only the passengers in `parts`.",
    )
    requested_at = OffsetDateTimeField()
    due_at = OffsetDateTimeField(help_text="When it goes to staff, if it is still unanswered.")
    example: ClassVar[dict[str, Any]] = {
        "kind": "itinerary",
        "offer": Rebooking.example["offer"],
        "requested_at": "2027-02-07T17:04:00+00:00",
        "due_at": "2027-02-07T17:09:00+00:00",
    }


class _OfEveryone(_Asked):
    seats = serializers.IntegerField(source="offer.seats")
    old_flights = OldFlights(source="offer.segments", child=BookedFlight())
    new_flights = NewFlight(source="offer.legs", many=True)
    example = _Asked.example | {
        name: Rebooking.example[name] for name in ("seats", "old_flights", "new_flights")
    }


class ChangeOut(_OfEveryone):
    """A change. If it has `parts`, then `seats` is 0 and its own lists of flights are empty."""

    parts = Parts(source="offer")
    id = serializers.IntegerField()
    booking = serializers.CharField(source="booking.locator", help_text="The booking's locator.")
    state = serializers.ChoiceField(Confirmation.State.values)
    settled_at = OffsetDateTimeField(allow_null=True)
    settled_by = serializers.ChoiceField(
        Confirmation.Source.values, source="source", allow_blank=True, help_text="Empty until then."
    )
    example = _OfEveryone.example | {
        "parts": [],
        "id": 7,
        "booking": "K7QX2M",
        "state": "confirming",
        "settled_at": None,
        "settled_by": "",
    }

    def to_representation(self, instance: Confirmation) -> dict[str, Any]:
        change = super().to_representation(instance)
        nothing = {"seats": 0, "old_flights": [], "new_flights": []}
        return change | nothing if change["parts"] else change


class ChangeFilter(ByBookingIn):
    state = LowercaseChoiceField(
        Confirmation.State.values, required=False, help_text="Poll for `confirming`."
    )


class AnswerIn(serializers.Serializer[Any]):
    result = LowercaseChoiceField([state.value for state in RESULTS])
    reason = serializers.CharField(
        max_length=MAX_REASON_LENGTH,
        required=False,
        allow_blank=True,
        help_text="A refusal needs one. Staff read it, and the passenger never does.",
    )
    kind = serializers.CharField(
        max_length=32, required=False, help_text="To confirm a `partial_` change, repeat its kind."
    )
    example = {"result": "confirmed"}


class FeedOut(serializers.Serializer[Any]):
    heard_at = OffsetDateTimeField(allow_null=True, help_text="To within ten seconds.")
    stale_at = OffsetDateTimeField(
        allow_null=True, help_text="With no further word. Null unless the desk watches the feed."
    )
    example = {"heard_at": "2027-02-07T17:04:00+00:00", "stale_at": "2027-02-07T17:14:00+00:00"}


# API endpoints


class Changes(ListEndpoint):
    """List changes.

    With `state=confirming`, those that wait for your answer. There are none unless the policy
    `confirm_changes` is on.
    """

    scope = Scope.RESERVATIONS
    filters = ChangeFilter
    response_serializer = ChangeOut

    def rows(self, **filters: Any) -> QuerySet[Confirmation]:
        if "booking" in filters:
            filters["booking__locator"] = filters.pop("booking")
        return with_terms().filter(**filters)


class OneChange(Endpoint):
    """Read a change."""

    scope = Scope.RESERVATIONS
    response_serializer = ChangeOut
    statuses = {200: "The change."}

    def get(self, request: Request, change_id: int) -> Response:
        return self.answer(_change(change_id))


class Answers(PostEndpoint):
    """Confirm or refuse a change.

    An answer counts for as long as the change is `confirming`, however late. The same answer
    again changes nothing, nor does refusing a change that was withdrawn.
    """

    scope = Scope.RESERVATIONS
    request_serializer = AnswerIn
    response_serializer = ChangeOut
    statuses = {200: "The change, which agrees with your answer."}
    refusals = {
        409: "`already_settled`: it was settled the other way, and stays so. Staff are told. "
        "Report the booking as you have it. `partial_change`: it is for only some passengers, and "
        "your answer did not repeat its `kind`."
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        change, kind = _change(route["change_id"]), body.pop("kind", "")
        is_blind = change.offer.changes_only_some and kind != change.offer.public_kind
        if is_blind and body["result"] == Confirmation.State.CONFIRMED:
            raise Refusal(
                "This change is for only the passengers in its `parts`. To confirm it, also send "
                f"`kind` as {change.offer.public_kind}. Nothing changed.",
                code="partial_change",
            )
        change = confirmations.answer(change, **body, actor=self.actor)
        if confirmations.contradicts(body["result"], change):
            raise Refusal(
                f"This change has already been {change.state}, and stays so. Staff have been told. "
                "Report the booking as you have it.",
                code="already_settled",
            )
        return self.answer(_change(change.pk))


class Heartbeat(PostEndpoint):
    """Say that the feed is up to date.

    Send it when there is nothing to report, and only when nothing is queued on your side. A
    reported flight or booking keeps the feed from going stale too. But bookings do not keep seat
    counts good, and after a silence a heartbeat saves the hour's wait for your backlog.
    """

    scope = Scope.RESERVATIONS
    response_serializer = FeedOut
    statuses = {200: "It was heard."}

    @transaction.atomic
    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        feed.record_heartbeat(actor=self.actor)
        return self.answer(feed.current())


def _change(change_id: int) -> Confirmation:
    if (change := with_terms().filter(pk=change_id).first()) is None:
        raise NotFound(f"There is no change {change_id}.")
    return change


# Webhooks


class _News(Payload):
    change = serializers.IntegerField(source="pk", help_text="The change's `id`.")
    example = Payload.example | {"change": 7}


class _Outcome(Payload):
    settled_by = serializers.ChoiceField(Confirmation.Source.values, source="source")
    example = {"by": "api", "settled_by": "answer"}


class ChangeNews(_News, _OfEveryone):
    example = _News.example | _OfEveryone.example


class ChangeOutcome(ChangeNews, _Outcome):
    example = ChangeNews.example | _Outcome.example


class PartialChangeNews(_News, _Asked):
    personal = ("parts",)
    example = _News.example | _Asked.example | {"kind": "partial_itinerary", "parts": EXAMPLE_PARTS}

    parts = Parts(source="offer")


class PartialChangeOutcome(PartialChangeNews, _Outcome):
    example = PartialChangeNews.example | _Outcome.example


def _webhook_type(name: str, summary: str, payload: type[ChangeNews]) -> WebhookType:
    partial = PartialChangeOutcome if payload is ChangeOutcome else PartialChangeNews
    for_some = ForSome(attrgetter("offer.changes_only_some"), partial)
    return WebhookType(name, summary, (name,), with_terms(), payload, for_some)


WEBHOOK_TYPES = (
    _webhook_type(REQUESTED, "A change waits for you to confirm or refuse it.", ChangeNews),
    _webhook_type(
        "change.overdue", "A change has had no answer in time, and is with staff.", ChangeNews
    ),
    _webhook_type("change.confirmed", "A change is confirmed.", ChangeOutcome),
    _webhook_type(
        "change.refused", "A change is refused, and the old flights stand.", ChangeOutcome
    ),
    _webhook_type(
        "change.withdrawn", "A change is no longer wanted. Do not make it.", ChangeOutcome
    ),
)


# Staff pages


class RecordForm(Form):
    result = forms.CharField(max_length=16, required=False)
    reason = MultilineField(max_length=MAX_REASON_LENGTH, required=False)


@for_roles(*Role)
@require_safe
def change_list(request: StaffRequest) -> HttpResponse:
    """List the changes that wait for the reservation system, and the latest that went wrong."""
    rows = Confirmation.objects.select_related("booking", "offer")
    rows = rows.prefetch_related("offer__legs__flight")
    failed = rows.filter(state__in=(Confirmation.State.REFUSED, Confirmation.State.WITHDRAWN))
    context = {
        "page": paginate(request, rows & pending_changes()),
        "disputed": rows.exclude(disputed_at=None).order_by("-disputed_at")[:_LATEST_FAILURES],
        "failed": failed.filter(disputed_at=None).reverse()[:_LATEST_FAILURES],
        "within": confirmations.time_to_answer(),
        "is_pushed": endpoints.has_subscribers(REQUESTED),
        "feed": feed.current(),
    }
    return render(request, "rebooking/confirming/list.html", context)


@for_roles(*Role)
@require_safe
def change_page(request: StaffRequest, change_id: int) -> HttpResponse:
    return _show(request, change_id)


@for_roles(Role.REVIEWER, Role.LEAD)
@require_POST
def record_change(request: StaffRequest, change_id: int) -> HttpResponse:
    """Record what staff saw in a reservation system that did not answer in time."""
    change = get_object_or_404(Confirmation, pk=change_id)
    try:
        seen = RecordForm(request.POST).values()
        confirmations.record(change, **seen, actor=Actor.signed_in(request))
    except Refusal as refusal:
        messages.error(request, str(refusal))
        return _show(request, change_id, refusal.status)
    messages.success(request, f"Recorded as {seen['result']}, in your name.")
    return redirect(change)


def _show(request: StaffRequest, change_id: int, status: int = 200) -> HttpResponse:
    change = get_object_or_404(Confirmation, pk=change_id)
    context = {
        "change": change,
        "booking": change.booking,
        "offer": change.offer,
        "is_due": change.due_at <= timezone.now(),
        "typed": request.POST,
        "longest": MAX_REASON_LENGTH,
    }
    return render(request, "rebooking/confirming/change.html", context, status=status)
