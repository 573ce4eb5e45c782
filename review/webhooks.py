"""The outgoing webhooks that tell the airline's own channels about conversations."""

from typing import Any

from django.db.models import Case, Prefetch, When
from django.db.models.functions import Coalesce
from rest_framework import serializers

from rebooking.integrations.webhooks.catalogue import Payload, WebhookType
from rebooking.models import Offer
from review.models import Conversation, Handover, Message

_SENDERS = [Message.Role.ASSISTANT.value, Message.Role.STAFF.value, Message.Role.NOTICE.value]
_FLIGHTS_FIRST = (
    Offer.objects.only("kind", "passenger_ids")
    .prefetch_related("legs")
    .order_by(Case(When(kind=Offer.Kind.ITINERARY, then=0), default=1), "pk")
)
_EXAMPLE = Payload.example | {"by": "staff", "conversation": "0b9e6c1a-3f4d-4e2b-8a57-6c1d2e3f4a5b"}


class AttachedOffer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    kind = serializers.ChoiceField([*Offer.Kind.values, *Offer.PARTIAL_KINDS], source="public_kind")


class ConversationNews(Payload):
    example = _EXAMPLE

    conversation = serializers.UUIDField(source="pk")


class NewsWithin(Payload):
    booking = serializers.CharField(source="conversation.booking.locator")
    conversation = serializers.UUIDField(source="conversation_id")


class SentMessage(NewsWithin):
    personal = ("text",)
    example = _EXAMPLE | {
        "number": 2,
        "role": "assistant",
        "text": "I am holding seats for you on the next flight.",
        "offers": [{"id": 812, "kind": "itinerary"}],
        "with_buttons": False,
    }

    number = serializers.IntegerField(help_text="Its place in the conversation.")
    role = serializers.ChoiceField(_SENDERS)
    text = serializers.CharField(allow_null=True, help_text="Null once it has been erased.")
    offers = AttachedOffer(many=True, help_text="Read the conversation for terms and tokens.")
    with_buttons = serializers.BooleanField(
        help_text="Whether the self-service buttons go with it."
    )


class HandoverNews(NewsWithin):
    example = _EXAMPLE | {"by": "passenger", "reason": "asked_for_a_person"}

    reason = serializers.ChoiceField(Handover.Reason.values)


TYPES = (
    WebhookType(
        "message.sent",
        "The passenger has a new reply or notice to read.",
        (
            *("reply.sent", "reply.edited_and_sent", "reply.sent_unreviewed"),
            *("staff.replied", "notice.posted"),
        ),
        Message.objects.filter(role__in=_SENDERS)
        .select_related("conversation__booking")
        .only("number", "role", "text", "conversation__booking__locator")
        .annotate(with_buttons=Coalesce("draft__with_buttons", "has_buttons"))
        .prefetch_related(Prefetch("offers", _FLIGHTS_FIRST)),
        SentMessage,
    ),
    WebhookType(
        "conversation.handed_over",
        "A conversation went to staff.",
        ("conversation.handed_to_staff",),
        Handover.objects.select_related("conversation__booking"),
        HandoverNews,
    ),
    WebhookType(
        "conversation.handed_back",
        "A conversation went back to the assistant.",
        ("conversation.handed_back",),
        Conversation.objects.select_related("booking"),
        ConversationNews,
    ),
    WebhookType(
        "conversation.closed",
        "Staff closed a conversation.",
        ("conversation.closed",),
        Conversation.objects.select_related("booking"),
        ConversationNews,
    ),
)
