"""For a channel that acts for the passenger. It sees only what the passenger may see."""

from typing import Any
from uuid import UUID

from rest_framework import status
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import requests
from approvals.serializers import RefundOut
from rebooking import entitlements
from rebooking.bookings import verification
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.integrations.api import Endpoint, PostEndpoint
from rebooking.integrations.fields import Beside, write
from rebooking.models import Offer
from rebooking.offers import declining, showing, tokens
from rebooking.serializers import OfferOut
from review.conversations import handover, messaging, thread
from review.models import Conversation, Handover, Message
from review.portal import access_tokens, citations, notifications, serializers, waiting
from review.portal.airline import Airline


class Conversations(PostEndpoint):
    """Open a booking's conversation.

    A booking has one, from whichever device or channel.
    """

    scope = Scope.PASSENGERS
    takes = serializers.ConversationIn
    gives = serializers.OpenedOut
    statuses = {200: "It was open already.", 201: "It is new."}
    refusals = {
        404: "`not_found`: the locator or the name is wrong. The answer does not say which.",
        409: "`ambiguous_name`: the locator was recycled, and the name fits more than one booking. "
        "Give `first_name` too.",
        429: "`throttled`: too many wrong guesses at this locator; or with this key, which then "
        "still opens a booking that is given with `first_name`.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        booking = verification.verify(**body, caller=(verification.PER_API_KEY, str(self.key.pk)))
        conversation, created = messaging.open_for(booking, actor=self.actor)
        code = status.HTTP_201_CREATED if created else status.HTTP_200_OK
        opened = {"id": str(conversation.pk), "access_version": booking.access_version}
        return Response(opened, code)

    def post(self, request: Request, **route: Any) -> Response:
        # The link is added last, since a response may be stored and the link is a secret.
        response = super().post(request, **route)
        opened, version = UUID(response.data["id"]), response.data.get("access_version", 0)
        url = self.absolute(access_tokens.link(opened, version))
        response.data = write(self.gives, {"id": opened, "url": url, "access_version": version})
        return response


class OneConversation(Endpoint):
    """Read a conversation.

    It holds only what the passenger may see, so a reply appears once it has been sent.
    """

    scope = Scope.PASSENGERS
    gives = serializers.ConversationOut
    statuses = {200: "The conversation."}

    def get(self, request: Request, conversation_id: UUID) -> Response:
        unseen = notifications.latest(conversation_id)  # First, so that it covers nothing unlisted.
        conversation = find(conversation_id)
        right = entitlements.refund_right(conversation.booking)
        shown = Beside(
            conversation,
            awaiting_reply=conversation.waiting_since is not None,
            wait=waiting.estimate(conversation),
            airline=Airline(),
            refund_right=right,
            unseen=unseen,
            messages=[as_shown(entry, right) for entry in thread.entries(conversation)],
            refunds=conversation.booking.refund_requests.select_related("offer"),
        )
        return self.answer(shown)


class Messages(PostEndpoint):
    """Send the passenger's message.

    The reply comes later. Read the conversation for it, or take the `message.sent` webhook.
    """

    scope = Scope.PASSENGERS
    takes = serializers.MessageIn
    gives = serializers.ReceivedOut
    statuses = {202: "It is stored, and will be answered."}
    refusals = {
        400: "`empty_message` or `message_too_long`.",
        429: "`throttled`: this passenger has written too often.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        message = messaging.receive(conversation, body["text"], actor=self.actor)
        return self.answer(Beside(message, state=conversation.state), status.HTTP_202_ACCEPTED)


class Renew(PostEndpoint):
    """Renew an expired offer.

    Read the conversation for its new token.
    """

    scope = Scope.PASSENGERS
    gives = serializers.RenewedOut
    statuses = {200: "It can be accepted again."}
    refusals = {409: "`offer_withdrawn`: its terms no longer stand. `feed_stale`: try again later."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        offer = showing.renew(_shown(**route), actor=self.actor)
        return self.answer(_card(offer, entitlements.refund_right(offer.booking)))


class Decline(PostEndpoint):
    """Decline offered flights.

    Their seats are released, and no recovery plan offers them to this booking again.
    """

    scope = Scope.PASSENGERS
    gives = OfferOut
    statuses = {200: "The offer, now withdrawn."}
    refusals = {409: "`stale`: it is accepted or withdrawn. `refused`: it is not of flights."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        declining.decline(_shown(**route), actor=self.actor)
        return self.answer(_shown(**route))


class Withdraw(PostEndpoint):
    """Withdraw a request for money.

    Flights that it froze are the passenger's again.
    """

    scope = Scope.PASSENGERS
    gives = RefundOut
    statuses = {200: "The request, now withdrawn."}
    refusals = {409: "`stale`: it has gone too far to be withdrawn."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        refunds = find(route["conversation_id"]).booking.refund_requests
        if (refund := refunds.filter(pk=route["refund_id"]).first()) is None:
            raise NotFound("This conversation has no such refund request.")
        return self.answer(requests.withdraw(refund, actor=self.actor))


class Person(PostEndpoint):
    """Ask for a person."""

    scope = Scope.PASSENGERS
    gives = serializers.StateOut
    statuses = {202: "The conversation is with staff."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=self.actor)
        return self.answer(conversation, status.HTTP_202_ACCEPTED)


class Seen(PostEndpoint):
    """Say what the passenger has seen.

    It calls off e-mail about what your channel has shown.
    """

    scope = Scope.PASSENGERS
    takes = serializers.SeenIn
    gives = serializers.SeenOut
    statuses = {200: "What is still unseen."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = find(route["conversation_id"])
        notifications.cancel_seen(conversation.pk, up_to=body["unseen"])
        return self.answer({"unseen": notifications.latest(conversation.pk)})


class CitedArticle(Endpoint):
    """Read an article that a reply cited."""

    scope = Scope.PASSENGERS
    gives = serializers.ArticleOut
    statuses = {200: "The very version that the reply rested on."}

    def get(self, request: Request, conversation_id: UUID, slug: str, number: int) -> Response:
        if (version := citations.find(find(conversation_id), slug, number)) is None:
            raise NotFound("This conversation cites no such article.")
        return self.answer(Beside(version, slug=slug, version=number, is_current=version.is_live))


def find(conversation_id: UUID) -> Conversation:
    if (conversation := Conversation.objects.filter(pk=conversation_id).first()) is None:
        raise NotFound("There is no such conversation.")
    return conversation


def as_shown(entry: thread.Entry, refund_right: str) -> Beside:
    is_assistant = entry.message.role == Message.Role.ASSISTANT
    return Beside(
        entry.message,
        reviewed=entry.message.sent_by_id is not None if is_assistant else None,
        citations=citations.of(entry.message),
        offers=[_card(each, refund_right, token=tokens.spell_out(each)) for each in entry.offers],
    )


def _shown(conversation_id: UUID, offer_id: int) -> Offer:
    shown = find(conversation_id).booking.offers.exclude(shown_at=None)
    if (offer := shown.filter(pk=offer_id).first()) is None:
        raise NotFound("This conversation has no such offer.")
    return offer


def _card(offer: Offer, refund_right: str, *, token: str | None = None) -> Beside:
    """The right to a refund heads any other offer that can be accepted, as on the page."""
    is_a_rival = offer.kind != Offer.Kind.REFUND and offer.present_state in Offer.LIVE
    return Beside(
        offer,
        refund_right=refund_right if is_a_rival else "",
        compensation_note=entitlements.compensation_note(offer),
        token=token,
    )
