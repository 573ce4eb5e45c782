"""For a channel that acts for the passenger. It sees only what the passenger may see."""

from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import requests
from approvals.serializers import RefundOut
from rebooking import showing, tokens, verification
from rebooking.core.api.base import Endpoint, PostEndpoint
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.serializers import offer_out
from review import conversations, passes, thread
from review.models import Conversation


class ConversationIn(serializers.Serializer[Any]):
    locator = serializers.CharField(max_length=40)
    last_name = serializers.CharField(max_length=100)


class MessageIn(serializers.Serializer[Any]):
    text = serializers.CharField(allow_blank=True)


class Conversations(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = ConversationIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        booking = verification.verify(**body, caller=(verification.PER_API_KEY, str(self.key.pk)))
        conversation, created = conversations.open_for(booking, actor=self.actor)
        code = status.HTTP_201_CREATED if created else status.HTTP_200_OK
        return Response({"id": str(conversation.pk)}, code)

    def post(self, request: Request, **route: Any) -> Response:
        # The link is added last, since a response may be stored and the link is a secret.
        response = super().post(request, **route)
        path = passes.link(UUID(response.data["id"]))
        response.data["url"] = request.build_absolute_uri(settings.DESK_URL + path)
        return response


class OneConversation(Endpoint):
    scope = Scope.PASSENGERS

    def get(self, request: Request, conversation_id: UUID) -> Response:
        conversation = _find(conversation_id)
        refunds = conversation.booking.refund_requests.select_related("offer")
        body = {
            "id": conversation.pk,
            "state": conversation.state,
            "messages": [_entry_out(entry) for entry in thread.entries(conversation)],
            "refunds": RefundOut(refunds, many=True).data,
        }
        return Response(body, headers={"Cache-Control": "no-store"})


class Messages(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = MessageIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = _find(route["conversation_id"])
        message = conversations.receive(conversation, body["text"], actor=self.actor)
        accepted = {"number": message.number, "state": conversation.state}
        return Response(accepted, status.HTTP_202_ACCEPTED)


class Renew(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        shown = _find(route["conversation_id"]).booking.offers.exclude(shown_at=None)
        if (offer := shown.filter(pk=route["offer_id"]).first()) is None:
            raise NotFound("This conversation has no such offer.")
        return Response(offer_out(showing.renew(offer, actor=self.actor)))


class Withdraw(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        refunds = _find(route["conversation_id"]).booking.refund_requests
        if (refund := refunds.filter(pk=route["refund_id"]).first()) is None:
            raise NotFound("This conversation has no such refund request.")
        return Response(RefundOut(requests.withdraw(refund, actor=self.actor)).data)


def _find(conversation_id: UUID) -> Conversation:
    if (conversation := Conversation.objects.filter(pk=conversation_id).first()) is None:
        raise NotFound("There is no such conversation.")
    return conversation


def _entry_out(entry: thread.Entry) -> dict[str, Any]:
    return {
        "number": entry.message.number,
        "role": entry.message.role,
        "text": entry.message.text,
        "at": entry.message.at.isoformat(),
        "offers": [
            {**offer_out(offer), "token": tokens.spell_out(offer)} for offer in entry.offers
        ],
    }
