"""The passenger's buttons, for a channel that acts for them."""

import hashlib
from typing import Any
from uuid import UUID

from rest_framework import serializers, status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from rebooking import entitlements
from rebooking.core.api import idempotency
from rebooking.core.api.base import Endpoint, PostEndpoint
from rebooking.core.models import Scope
from rebooking.core.money import Money
from rebooking.entitlements import Debt
from rebooking.fares.quotes import Quote
from rebooking.trips import Journey
from review import thread
from review.passenger import api, flights, money, quoting
from review.passenger.answers import Answer
from review.passenger.choices import Choices
from review.passenger.service_views import ExpensesForm
from review.passenger.when import TimeOfDay, When


class FlightsIn(serializers.Serializer[Any]):
    journey = serializers.IntegerField(default=None, allow_null=True)
    day = serializers.DateField(default=None, allow_null=True)
    time_of_day = serializers.ChoiceField(
        TimeOfDay.values, default="", allow_blank=True, allow_null=True
    )


class WhatIsOpen(Endpoint):
    scope = Scope.PASSENGERS

    def get(self, request: Request, conversation_id: UUID) -> Response:
        choices = Choices(api.find(conversation_id).booking)
        rights, cancelling = choices.rights, choices.cancelling
        refund = rights.refund and {**_money_out(rights.refund.amount), "rule": rights.refund.rule}
        body = {
            "refund_right": rights.refund_right,
            "refund": refund,
            "compensation": [_debt_out(debt) for debt in rights.compensation],
            "care": [_debt_out(debt) for debt in rights.care],
            "needs_ruling": bool(rights.questions),
            "may_claim_expenses": rights.is_disrupted,
            "journeys": [_journey_out(journey, quote) for journey, quote in choices.changes],
            "cancelling": cancelling and _quote_out(cancelling),
        }
        return Response(body, headers={"Cache-Control": "no-store"})


class Flights(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = FlightsIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = api.find(route["conversation_id"])
        when = When(body["day"], body["time_of_day"] or "")
        return _numbered(flights.find(conversation, when, body["journey"], actor=self.actor))

    def post(self, request: Request, **route: Any) -> Response:
        return _with_message(super().post(request, **route), route["conversation_id"])


class Ask(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = api.find(route["conversation_id"])
        return _numbered(money.ASKS[route["what"]](conversation, actor=self.actor))

    def post(self, request: Request, **route: Any) -> Response:
        return _with_message(super().post(request, **route), route["conversation_id"])


class Expenses(Endpoint):
    """A form upload, since a receipt is far larger than a JSON body may be."""

    scope = Scope.PASSENGERS
    parser_classes = [MultiPartParser]

    def post(self, request: Request, conversation_id: UUID) -> Response:
        conversation = api.find(conversation_id)
        form = ExpensesForm(request.POST, request.FILES).values()

        def act() -> Response:
            return _numbered(money.claim_expenses(conversation, **form, actor=self.actor))

        if key := request.headers.get("Idempotency-Key"):
            receipt = hashlib.sha256(form["receipt"]).hexdigest()
            asked = repr((request.path, {**form, "receipt": receipt})).encode()
            return _with_message(idempotency.once(self.key, key, asked, act), conversation_id)
        return _with_message(act(), conversation_id)


def _numbered(answer: Answer) -> Response:
    code = status.HTTP_200_OK if answer.is_repeat else status.HTTP_201_CREATED
    return Response({"number": answer.message.number}, code)


def _with_message(response: Response, conversation_id: UUID) -> Response:
    """Added last, since a response may be stored and the cards' tokens are secrets."""
    conversation = api.find(conversation_id)
    message = conversation.messages.get(number=response.data["number"])
    entry = thread.Entry(message, list(message.offers.all()))
    right = entitlements.refund_right(conversation.booking)
    response.data = {**api.entry_out(entry, right), "state": conversation.state}
    response["Cache-Control"] = "no-store"
    return response


def _money_out(amount: Money) -> dict[str, str]:
    return {"amount": str(amount.decimal), "currency": amount.currency}


def _debt_out(debt: Debt) -> dict[str, str]:
    return {"for": debt.head, **_money_out(debt.amount), "rule": debt.rule}


def _quote_out(quote: Quote) -> dict[str, Any]:
    return {"is_free": quote.is_free, "terms": quoting.in_words(quote)}


def _journey_out(journey: Journey, quote: Quote) -> dict[str, Any]:
    return {
        "id": journey.segments[0].pk,
        "origin": journey.origin.code,
        "destination": journey.destination.code,
        "departs": journey.departs.astimezone(journey.origin.zone).isoformat(),
        "trouble": journey.trouble,
        "changing": _quote_out(quote),
    }
