"""The reservation system's last word on a change."""

# MERGED: A change as the reservation system reads it, from the API or a webhook.

from typing import Any, ClassVar

from django.db.models import Prefetch, QuerySet
from rest_framework import serializers

from rebooking.bookings.webhooks import BookedFlight, NewFlight, Rebooking
from rebooking.door.confirmations import RESULTS
from rebooking.integrations.fields import Instant, Word
from rebooking.integrations.paging import ByBookingIn
from rebooking.models import Confirmation, Offer, Segment
from rebooking.models.confirmations import LONGEST_REASON


def with_terms() -> QuerySet[Confirmation]:
    in_order = Segment.objects.select_related("flight").order_by("promised_departure", "id")
    return Confirmation.objects.select_related("booking", "offer").prefetch_related(
        Prefetch("offer__segments", in_order), "offer__legs__flight"
    )


class _Asked(serializers.Serializer[Any]):
    """What is asked. It never changes."""

    offer = serializers.IntegerField(source="offer_id")
    kind = serializers.ChoiceField(
        Offer.Kind.values,
        source="offer.kind",
        help_text="`itinerary` for new flights. Any other gives the old ones up for money.",
    )
    seats = serializers.IntegerField(source="offer.party_size")
    old_flights = BookedFlight(source="offer.segments", many=True)
    new_flights = NewFlight(source="offer.legs", many=True)
    requested_at = Instant()
    due_at = Instant(help_text="When it goes to staff, if it is still unanswered.")
    example: ClassVar[dict[str, Any]] = {
        "kind": "itinerary",
        **{name: Rebooking.example[name] for name in ("offer", "seats")},
        **{name: Rebooking.example[name] for name in ("old_flights", "new_flights")},
        "requested_at": "2027-02-07T17:04:00+00:00",
        "due_at": "2027-02-07T17:09:00+00:00",
    }


class Terms(_Asked):
    change = serializers.IntegerField(source="pk", help_text="The change's `id`.")
    example = {"change": 7} | _Asked.example


class ChangeOut(_Asked):
    id = serializers.IntegerField()
    booking = serializers.CharField(source="booking.locator", help_text="The booking's locator.")
    state = serializers.ChoiceField(Confirmation.State.values)
    settled_at = Instant(allow_null=True)
    settled_by = serializers.ChoiceField(
        Confirmation.Source.values, source="source", allow_blank=True, help_text="Empty until then."
    )
    example = _Asked.example | {
        "id": 7,
        "booking": "K7QX2M",
        "state": "confirming",
        "settled_at": None,
        "settled_by": "",
    }


class ChangeFilter(ByBookingIn):
    state = Word(Confirmation.State.values, required=False, help_text="Poll for `confirming`.")


class AnswerIn(serializers.Serializer[Any]):
    result = Word([each.value for each in RESULTS])
    reason = serializers.CharField(
        max_length=LONGEST_REASON,
        required=False,
        allow_blank=True,
        help_text="A refusal needs one. Staff read it, and the passenger never does.",
    )
    example = {"result": "confirmed"}


class FeedOut(serializers.Serializer[Any]):
    heard_at = Instant(allow_null=True, help_text="To within ten seconds.")
    stale_at = Instant(
        allow_null=True, help_text="With no further word. Null unless the desk watches the feed."
    )
    example = {"heard_at": "2027-02-07T17:04:00+00:00", "stale_at": "2027-02-07T17:14:00+00:00"}
