"""The passenger's buttons, for a channel that acts for them."""

import hashlib
from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import receipts
from rebooking import entitlements
from rebooking.core.models import Scope
from rebooking.integrations.api import Endpoint, PostEndpoint
from rebooking.integrations.errors import TooLarge
from rebooking.integrations.fields import Beside, write
from review.conversations import thread
from review.models import Conversation
from review.portal import api, money, self_service, serializers
from review.portal.answers import Answer
from review.portal.choices import Choices
from review.portal.when import When


class WhatIsOpen(Endpoint):
    """List what the passenger can do now.

    Use it to choose which buttons to show. It changes nothing.
    """

    scope = Scope.PASSENGERS
    gives = serializers.ChoicesOut
    statuses = {200: "Their rights and journeys."}

    def get(self, request: Request, conversation_id: UUID) -> Response:
        choices = Choices(api.find(conversation_id).booking)
        return self.answer(Beside(choices, needs_ruling=bool(choices.rights.questions)))


class Button(PostEndpoint):
    """Code answers it at once, with a notice."""

    scope = Scope.PASSENGERS
    gives = serializers.NoticeOut
    statuses = {200: "Nothing has changed, so this is the last notice.", 201: "A new notice."}
    refusals = {
        409: "`not_owed` or `refused`: this is not open to them. `confirming`: a change "
        "waits for the reservation system. `feed_stale`: that system has gone quiet. Each "
        "`detail` is fit to show.",
        429: "`throttled`: this passenger has asked too often.",
    }

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        raise NotImplementedError

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        answer = self.press(api.find(route["conversation_id"]), body)
        code = status.HTTP_200_OK if answer.is_repeat else status.HTTP_201_CREATED
        return Response({"number": answer.message.number}, code)

    def post(self, request: Request, **route: Any) -> Response:
        # The message is added last, since a response may be stored and its tokens are secrets.
        response = super().post(request, **route)
        conversation = api.find(route["conversation_id"])
        message = conversation.messages.get(number=response.data["number"])
        entry = thread.Entry(message, list(message.offers.all()))
        shown = api.as_shown(entry, entitlements.refund_right(conversation.booking))
        response.data = write(self.gives, Beside(shown, state=conversation.state))
        return response


class Flights(Button):
    """Find other flights.

    Searches, holds seats and offers them, with no assistant and no reviewer.
    """

    takes = serializers.SearchIn

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        when = When(body["day"], body["time_of_day"] or "")
        return self_service.find(conversation, when, body["journey"], actor=self.actor)


class AskForRefund(Button):
    """Ask for a refund.

    This only makes the offer. Accepting it makes the request.
    """

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return money.ask_for_refund(conversation, actor=self.actor)


class AskForCompensation(Button):
    """Ask for compensation."""

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return money.ask_for_compensation(conversation, actor=self.actor)


class AskForCare(Button):
    """Ask for a meal or a hotel."""

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return money.ask_for_care(conversation, actor=self.actor)


class AskForRuling(Button):
    """Ask staff to check what is owed.

    For when the choices have `needs_ruling`.
    """

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return money.ask_what_is_owed(conversation, actor=self.actor)


class Expenses(Button):
    """Claim expenses.

    A form upload, since a receipt is far larger than a JSON body may be.
    """

    parser_classes = [MultiPartParser]
    takes = serializers.ExpensesIn

    def read(self, request: Request) -> tuple[dict[str, Any], bytes]:
        largest = receipts.LARGEST + settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int(request.headers.get("Content-Length") or 0) > largest:
            raise TooLarge(f"A receipt can be {receipts.LARGEST // 2**20} MB at most.")
        body = self.clean(request.data)
        # Not the raw body, whose boundary differs each time that it is sent.
        return body, repr({**body, "receipt": hashlib.sha256(body["receipt"]).digest()}).encode()

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return money.claim_expenses(conversation, **body, actor=self.actor)
