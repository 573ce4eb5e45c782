"""For a channel that acts for the passenger. It sees only what the passenger may see."""

from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import serializers, status
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import requests
from approvals.serializers import RefundOut
from rebooking import entitlements, showing, tokens, verification
from rebooking.core.api.base import Endpoint, PostEndpoint
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.models import Offer
from rebooking.recovery import declining
from rebooking.serializers import offer_out
from review import conversations, handover, passes, thread
from review.models import Conversation, Handover, Message
from review.passenger import citations, letters, waiting
from review.passenger.airline import Airline


class ConversationIn(serializers.Serializer[Any]):
    locator = serializers.CharField(max_length=40)
    last_name = serializers.CharField(max_length=100)


class MessageIn(serializers.Serializer[Any]):
    text = serializers.CharField(allow_blank=True)


class SeenIn(serializers.Serializer[Any]):
    unseen = serializers.IntegerField(min_value=1)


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
        unseen = letters.latest(conversation_id)  # First, so that it covers nothing unlisted.
        conversation, airline = find(conversation_id), Airline()
        wait = waiting.estimate(conversation)
        refunds = conversation.booking.refund_requests.select_related("offer")
        right = entitlements.refund_right(conversation.booking)
        body = {
            "id": conversation.pk,
            "state": conversation.state,
            "awaiting_reply": conversation.waiting_since is not None,
            "wait": wait and {"minutes": wait.minutes, "text": str(wait)},
            "airline": {"name": airline.name, "phone": airline.phone},
            "refund_right": right,
            "unseen": unseen,
            "messages": [entry_out(entry, right) for entry in thread.entries(conversation)],
            "refunds": RefundOut(refunds, many=True).data,
        }
        return Response(body, headers={"Cache-Control": "no-store"})


class Messages(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = MessageIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        message = conversations.receive(conversation, body["text"], actor=self.actor)
        accepted = {"number": message.number, "state": conversation.state}
        return Response(accepted, status.HTTP_202_ACCEPTED)


class Renew(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        offer = showing.renew(_shown(**route), actor=self.actor)
        return Response(_card_out(offer, entitlements.refund_right(offer.booking)))


class Decline(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        declining.decline(_shown(**route), actor=self.actor)
        return Response(offer_out(_shown(**route)))


class Withdraw(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        refunds = find(route["conversation_id"]).booking.refund_requests
        if (refund := refunds.filter(pk=route["refund_id"]).first()) is None:
            raise NotFound("This conversation has no such refund request.")
        return Response(RefundOut(requests.withdraw(refund, actor=self.actor)).data)


class Person(PostEndpoint):
    scope = Scope.PASSENGERS

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=self.actor)
        return Response({"state": conversation.state}, status.HTTP_202_ACCEPTED)


class Seen(PostEndpoint):
    scope = Scope.PASSENGERS
    takes = SeenIn

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        letters.cancel_seen(conversation.pk, up_to=body["unseen"])
        return Response({"unseen": letters.latest(conversation.pk)})


class CitedArticle(Endpoint):
    scope = Scope.PASSENGERS

    def get(self, request: Request, conversation_id: UUID, slug: str, number: int) -> Response:
        if (version := citations.find(find(conversation_id), slug, number)) is None:
            raise NotFound("This conversation cites no such article.")
        body = {"slug": slug, "version": number, "title": version.title, "text": version.text}
        return Response({**body, "is_current": version.is_live})


def find(conversation_id: UUID) -> Conversation:
    if (conversation := Conversation.objects.filter(pk=conversation_id).first()) is None:
        raise NotFound("There is no such conversation.")
    return conversation


def _shown(conversation_id: UUID, offer_id: int) -> Offer:
    shown = find(conversation_id).booking.offers.exclude(shown_at=None)
    if (offer := shown.filter(pk=offer_id).first()) is None:
        raise NotFound("This conversation has no such offer.")
    return offer


def _card_out(offer: Offer, refund_right: str) -> dict[str, Any]:
    """The right to a refund heads any other offer that can be accepted, as on the page."""
    is_a_rival = offer.kind != Offer.Kind.REFUND and offer.present_state in Offer.LIVE
    return {"refund_right": refund_right if is_a_rival else "", **offer_out(offer)}


def entry_out(entry: thread.Entry, refund_right: str) -> dict[str, Any]:
    is_assistant = entry.message.role == Message.Role.ASSISTANT
    return {
        "number": entry.message.number,
        "role": entry.message.role,
        "text": entry.message.text,
        "at": entry.message.at.isoformat(),
        "reviewed": entry.message.sent_by_id is not None if is_assistant else None,
        "citations": citations.of(entry.message),
        "offers": [
            {**_card_out(offer, refund_right), "token": tokens.spell_out(offer)}
            for offer in entry.offers
        ],
    }
