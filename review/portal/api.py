"""The passenger API, for an airline's app or other channel that acts for a passenger.

It offers what the passenger's page does, and shows only what the passenger may see. The docstrings
of the endpoints are published in the API reference.
"""

import hashlib
from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import status
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import receipts, requests
from approvals.serializers import RefundOut
from rebooking import entitlements
from rebooking.api.offers import OfferOut
from rebooking.bookings import lookup
from rebooking.core.errors import NotFound
from rebooking.core.models import Scope
from rebooking.integrations.api import Endpoint, PostEndpoint
from rebooking.integrations.errors import TooLarge
from rebooking.integrations.fields import WithAttributes, serialize
from rebooking.models import Offer
from rebooking.offers import showing, tokens
from review.conversations import handover, messaging, party_wording, thread
from review.models import Conversation, Handover, Message
from review.portal import (
    access_tokens,
    bounces,
    flight_buttons,
    notifications,
    pages,
    self_service,
    serializers,
)
from review.portal.buttons import Answer
from review.portal.choices import Choices
from review.portal.flight_buttons import DepartureTime
from review.portal.pages import Airline


class Conversations(PostEndpoint):
    """Open a booking's conversation.

    A booking has one, from whichever device or channel.
    """

    scope = Scope.PASSENGERS
    request_serializer = serializers.ConversationIn
    response_serializer = serializers.OpenedOut
    statuses = {200: "It was open already.", 201: "It is new."}
    refusals = {
        404: "`not_found`: the locator or the name is wrong. The answer does not say which.",
        409: "`ambiguous_name`: the locator was recycled, and the name fits more than one booking. "
        "Give `first_name` too.",
        429: "`throttled`: too many wrong guesses at this locator; or with this key, which then "
        "still opens a booking that is given with `first_name`.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        booking = lookup.verify(**body, caller=(lookup.PER_API_KEY, str(self.key.pk)))
        conversation, created = messaging.open_conversation(booking, actor=self.actor)
        code = status.HTTP_201_CREATED if created else status.HTTP_200_OK
        opened = {"id": str(conversation.pk), "access_version": booking.access_version}
        return Response(opened, code)

    def post(self, request: Request, **route: Any) -> Response:
        # The link is a secret, so it is added after the response is stored for idempotent retries.
        response = super().post(request, **route)
        opened, version = UUID(response.data["id"]), response.data.get("access_version", 0)
        url = self.absolute(access_tokens.link(opened, version))
        response.data = serialize(
            self.response_serializer, {"id": opened, "url": url, "access_version": version}
        )
        return response


class OneConversation(Endpoint):
    """Read a conversation.

    It holds only what the passenger may see, so a reply appears once it has been sent.
    """

    scope = Scope.PASSENGERS
    response_serializer = serializers.ConversationOut
    statuses = {200: "The conversation."}

    def get(self, request: Request, conversation_id: UUID) -> Response:
        unseen = notifications.latest_unseen(
            conversation_id
        )  # Read first, so that marking it seen cannot cover a message that is not listed.
        conversation = get_conversation(conversation_id)
        conversation.booking = conversation.booking.snapshot()
        right = entitlements.refund_right(conversation.booking)
        shown = WithAttributes(
            conversation,
            awaiting_reply=conversation.waiting_since is not None,
            wait=pages.estimate_wait(conversation),
            airline=Airline(),
            refund_right=right,
            **pages.safety_notice(conversation),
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
    request_serializer = serializers.MessageIn
    response_serializer = serializers.ReceivedOut
    statuses = {202: "It is stored, and will be answered."}
    refusals = {
        400: "`empty_message` or `message_too_long`.",
        429: "`throttled`: this passenger has written too often.",
    }

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = get_conversation(route["conversation_id"])
        message = messaging.receive(conversation, body["text"], actor=self.actor)
        return self.answer(
            WithAttributes(message, state=conversation.state), status.HTTP_202_ACCEPTED
        )


class Renew(PostEndpoint):
    """Renew an expired offer.

    Read the conversation for its new token.
    """

    scope = Scope.PASSENGERS
    response_serializer = serializers.RenewedOut
    statuses = {200: "It can be accepted again."}
    refusals = {409: "`offer_withdrawn`: its terms no longer stand. `feed_stale`: try again later."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        offer = showing.renew(_get_shown_offer(**route), actor=self.actor)
        return self.answer(_card(offer, entitlements.refund_right(offer.booking)))


class Decline(PostEndpoint):
    """Decline offered flights.

    Their seats are released, and no recovery plan offers them to this booking again.
    """

    scope = Scope.PASSENGERS
    response_serializer = OfferOut
    statuses = {200: "The offer, now withdrawn."}
    refusals = {409: "`stale`: it is accepted or withdrawn. `refused`: it is not of flights."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        showing.decline(_get_shown_offer(**route), actor=self.actor)
        return self.answer(_get_shown_offer(**route))


class Withdraw(PostEndpoint):
    """Withdraw a request for money.

    Flights that it froze are the passenger's again.
    """

    scope = Scope.PASSENGERS
    response_serializer = RefundOut
    statuses = {200: "The request, now withdrawn."}
    refusals = {409: "`stale`: it has gone too far to be withdrawn."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        refunds = get_conversation(route["conversation_id"]).booking.refund_requests
        if (refund := refunds.filter(pk=route["refund_id"]).first()) is None:
            raise NotFound("This conversation has no such refund request.")
        return self.answer(requests.withdraw(refund, actor=self.actor))


class Person(PostEndpoint):
    """Ask for a person."""

    scope = Scope.PASSENGERS
    response_serializer = serializers.StateOut
    statuses = {202: "The conversation is with staff."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = get_conversation(route["conversation_id"])
        handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=self.actor)
        return self.answer(conversation, status.HTTP_202_ACCEPTED)


class Seen(PostEndpoint):
    """Say what the passenger has seen.

    It calls off e-mail and texts about what your channel has shown.
    """

    scope = Scope.PASSENGERS
    request_serializer = serializers.SeenIn
    response_serializer = serializers.SeenOut
    statuses = {200: "What is still unseen."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        conversation = get_conversation(route["conversation_id"])
        notifications.mark_seen(conversation.pk, up_to=body["unseen"])
        return self.answer({"unseen": notifications.latest_unseen(conversation.pk)})


class Bounces(PostEndpoint):
    """Report that e-mail to an address bounced.

    Send each permanent bounce that your mail provider reports. The desk then texts the passenger,
    or lists them for staff to call. A repeat changes nothing.
    """

    scope = Scope.PASSENGERS
    request_serializer = serializers.BounceIn
    response_serializer = serializers.BounceOut
    statuses = {200: "How many e-mails now count as bounced."}

    def perform(self, body: dict[str, Any], **route: Any) -> Response:
        return self.answer({"bounced": bounces.record(body["email"], actor=self.actor)})


class CitedArticle(Endpoint):
    """Read an article that a reply cited."""

    scope = Scope.PASSENGERS
    response_serializer = serializers.ArticleOut
    statuses = {200: "The very version that the reply rested on."}

    def get(self, request: Request, conversation_id: UUID, slug: str, number: int) -> Response:
        if (
            version := pages.find_cited_article(get_conversation(conversation_id), slug, number)
        ) is None:
            raise NotFound("This conversation cites no such article.")
        return self.answer(
            WithAttributes(version, slug=slug, version=number, is_current=version.is_live)
        )


# Self-service buttons


class WhatIsOpen(Endpoint):
    """List what the passenger can do now.

    Use it to choose which buttons to show. It changes nothing.
    """

    scope = Scope.PASSENGERS
    response_serializer = serializers.ChoicesOut
    statuses = {200: "Their rights and journeys."}

    def get(self, request: Request, conversation_id: UUID) -> Response:
        booking = get_conversation(conversation_id).booking.snapshot()
        choices = Choices(booking)
        movable = choices.with_movable_return
        shown = WithAttributes(
            choices,
            needs_ruling=bool(choices.rights.questions),
            journeys=[
                WithAttributes(journey, changing=quote, may_move_return=journey in movable)
                for journey, quote in choices.changes
            ],
            passengers=[
                WithAttributes(passenger, position=at)
                for at, passenger in enumerate(booking.party(), 1)
            ],
        )
        return self.answer(shown)


class Button(PostEndpoint):
    """Code answers it at once, with a notice."""

    scope = Scope.PASSENGERS
    response_serializer = serializers.NoticeOut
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
        answer = self.press(get_conversation(route["conversation_id"]), body)
        code = status.HTTP_200_OK if answer.is_repeat else status.HTTP_201_CREATED
        return Response({"number": answer.message.number}, code)

    def post(self, request: Request, **route: Any) -> Response:
        # The message's tokens are secrets, so it is added after the response is stored for
        # idempotent retries.
        response = super().post(request, **route)
        conversation = get_conversation(route["conversation_id"])
        message = conversation.messages.get(number=response.data["number"])
        entry = thread.Entry(message, list(message.offers.all()))
        shown = as_shown(entry, entitlements.refund_right(conversation.booking))
        response.data = serialize(
            self.response_serializer, WithAttributes(shown, state=conversation.state)
        )
        return response


_REFUSALS_OF_A_PART = {
    **Button.refusals,
    409: "`cannot_divide`: a child or an infant would be left without an adult. "
    + Button.refusals[409],
}


class Flights(Button):
    """Find other flights.

    Searches, holds seats and offers them, with no assistant and no reviewer.
    """

    request_serializer = serializers.SearchIn
    refusals = _REFUSALS_OF_A_PART

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        when = DepartureTime(body["day"], body["time_of_day"] or "")
        return flight_buttons.find_flights(
            conversation,
            when,
            body["journey"],
            positions=body["passengers"] or (),
            returning=flight_buttons.return_time(body["with_return"], body["return_day"]),
            actor=self.actor,
        )


class AskForRefund(Button):
    """Ask for a refund.

    This only makes the offer. Accepting it makes the request.
    """

    request_serializer = serializers.RefundIn
    refusals = _REFUSALS_OF_A_PART

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return self_service.ask_for_refund(
            conversation, body["journey"], positions=body["passengers"] or (), actor=self.actor
        )


class AskForCompensation(Button):
    """Ask for compensation."""

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return self_service.ask_for_compensation(conversation, actor=self.actor)


class AskForCare(Button):
    """Ask for a meal or a hotel."""

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return self_service.ask_for_care(conversation, actor=self.actor)


class AskForRuling(Button):
    """Ask staff to check what is owed.

    For when the choices have `needs_ruling`.
    """

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return self_service.ask_what_is_owed(conversation, actor=self.actor)


class Expenses(Button):
    """Claim expenses.

    A form upload, since a receipt is far larger than a JSON body may be.
    """

    parser_classes = [MultiPartParser]
    request_serializer = serializers.ExpensesIn

    def read(self, request: Request) -> tuple[dict[str, Any], bytes]:
        largest = receipts.MAX_BYTES + settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if int(request.headers.get("Content-Length") or 0) > largest:
            raise TooLarge(f"A receipt can be {receipts.MAX_BYTES // 2**20} MB at most.")
        body = self.clean(request.data)
        # Identify a retry by its fields, since the raw body's multipart boundary differs each time.
        return body, repr({**body, "receipt": hashlib.sha256(body["receipt"]).digest()}).encode()

    def press(self, conversation: Conversation, body: dict[str, Any]) -> Answer:
        return self_service.claim_expenses(conversation, **body, actor=self.actor)


# Shared by the endpoints


def get_conversation(conversation_id: UUID) -> Conversation:
    if (conversation := Conversation.objects.filter(pk=conversation_id).first()) is None:
        raise NotFound("There is no such conversation.")
    return conversation


def as_shown(entry: thread.Entry, refund_right: str) -> WithAttributes:
    """Prepare a message for `MessageOut`, with its citations, offers and acceptance tokens."""
    is_assistant = entry.message.role == Message.Role.ASSISTANT
    return WithAttributes(
        entry.message,
        reviewed=entry.message.sent_by_id is not None if is_assistant else None,
        citations=pages.citations_of(entry.message),
        with_buttons=entry.with_buttons,
        offers=[
            _card(offer, refund_right, token=tokens.token_for(offer)) for offer in entry.offers
        ],
    )


def _get_shown_offer(conversation_id: UUID, offer_id: int) -> Offer:
    shown = get_conversation(conversation_id).booking.offers.exclude(shown_at=None)
    if (offer := shown.filter(pk=offer_id).first()) is None:
        raise NotFound("This conversation has no such offer.")
    return offer


def _card(offer: Offer, refund_right: str, *, token: str | None = None) -> WithAttributes:
    """Prepare an offer for the API.

    As on the page, the right to a refund is stated above any other offer that can be accepted.
    """
    is_alternative = offer.kind != Offer.Kind.REFUND and offer.present_state in Offer.LIVE
    return WithAttributes(
        offer,
        refund_right=refund_right if is_alternative else "",
        compensation_note=entitlements.compensation_note(offer),
        party_notes=party_wording.card_notes(offer),
        token=token,
    )
