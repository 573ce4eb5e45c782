"""The flight at the top of a broken trip's page, and accepting it.

It is the best offer that is live. With none, it is a *suggestion*: a search's best result, drawn as
a card but never stored. So opening the page holds no seat, replaces no offer, delays no automatic
refund, and is not a rerouting that the passenger passed up. The offer is made only when they press
Accept, and only if its terms are exactly those that the suggestion's token was signed for.
"""

from dataclasses import dataclass

from django.core import signing
from django.db import transaction

from rebooking import door as booking_door
from rebooking import entitlements
from rebooking.bookings import feed
from rebooking.bookings.trips import Journey, Trouble
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Expired, Refusal, Stale
from rebooking.core.keyfiles import token_key
from rebooking.core.phrases import joined, phrase
from rebooking.core.policy import HOLD_TIME
from rebooking.door.acceptance import Redemption
from rebooking.models import Acceptance, Booking, Offer
from rebooking.models.offers import check_not_confirming, offers_with_flights
from rebooking.offers import divisions, holds, itinerary_offers, lifecycle, search, tokens
from rebooking.offers.itinerary_rules import can_stay
from review.models import Conversation
from review.portal.buttons import ButtonPress
from review.portal.choices import Choices
from review.portal.flight_buttons import DepartureTime, declined_flights, new_flights

GONE = phrase("That flight is no longer available as shown, so nothing changed.")
_TOO_OLD = phrase(
    "This page was open for a while, so nothing changed. Check the flight, and accept again."
)
_CHOSEN = phrase("You chose the flights that this page suggested.")
_TERMS_LENGTH = 32
"""So that the token has the shape that `tokens.redact` removes."""


@dataclass(frozen=True)
class NextFlight:
    """The card that goes first, for one broken journey."""

    journey: Journey
    offer: Offer
    token: str | None
    option: str = ""
    """For a suggestion, the `Option.key` that is posted with its token."""


def find(choices: Choices, cards: list[Offer]) -> NextFlight | None:
    """Return the card to put first, given those in the conversation. It writes nothing."""
    booking = choices.booking
    if not choices.broken:
        return None
    live = _acceptable(booking, cards)
    for journey, _ in choices.broken:
        for offer in live:
            if not set(offer.replaced).isdisjoint(journey.every_segment):
                return NextFlight(journey, offer, tokens.token_for(offer))
    # Someone who was told to press Accept for a refund must not meet a flight's Accept first.
    money = (offer for offer in cards if offer.kind != Offer.Kind.ITINERARY)
    to_refund = {s for it in money if it.present_state == Offer.State.SHOWN for s in it.replaced}
    for journey, quote in [] if choices.feed_is_stale else choices.broken:
        is_open = quote.is_free and to_refund.isdisjoint(journey.every_segment)
        if is_open and (found := _suggest(booking, journey)):
            return found
    return None


@transaction.atomic
def accept_suggestion(
    conversation: Conversation, option: str, token: str, *, actor: Actor
) -> Redemption:
    """Make the offer that was suggested, and accept it. Repeating it returns the first result."""
    conversation.lock()
    booking = conversation.booking
    try:
        terms = _signer(booking).unsign(token)
    except signing.BadSignature:
        raise tokens.invalid_token() from None
    for offer in offers_with_flights(booking):
        if offer.state in Offer.TAKEN_UP and _terms(offer) == terms:
            return Redemption(offer.acceptance, is_repeat=True)
    try:
        _signer(booking).unsign(token, max_age=HOLD_TIME.get())
    except signing.SignatureExpired:
        raise Expired(_TOO_OLD) from None
    check_not_confirming(booking)
    feed.check_fresh()
    try:
        [offer] = itinerary_offers.offer_options(booking, [option], hold=False, actor=actor)
    except Refusal:
        raise Stale(GONE, code="offer_withdrawn") from None
    if _terms(offer) != terms:
        raise Stale(GONE, code="offer_withdrawn")
    text = joined([entitlements.refund_right(booking), _CHOSEN], "\n\n")
    shown = ButtonPress(conversation, "the_suggestion", actor).answer(text, [offer]).message
    own_token = tokens.token_for(shown.offers.get()) or ""
    return booking_door.redeem(own_token, channel=Acceptance.Channel.WEB, on=booking, actor=actor)


def _acceptable(booking: Booking, cards: list[Offer]) -> list[Offer]:
    """Return the itineraries that could be accepted now: the held first, then as made."""
    live = [
        offer
        for offer in cards
        if (offer.kind, offer.present_state) == (Offer.Kind.ITINERARY, Offer.State.SHOWN)
    ]
    obstacles, with_room = lifecycle.obstacles(live), holds.with_room(live, for_booking=booking.pk)
    standing = (
        offer
        for offer in live
        if offer in with_room and not (obstacles[offer] or lifecycle.has_stale_seat_count(offer))
    )
    return sorted(standing, key=lambda offer: (not offer.is_held, offer.pk))


def _suggest(booking: Booking, journey: Journey) -> NextFlight | None:
    """Suggest the best option, unless they would do as well to keep the flights that they have."""
    could_stay = can_stay(journey)
    if could_stay and journey.trouble == Trouble.EARLIER:
        return None  # Arriving soonest is not what they want.
    try:
        option = _best_option(booking, journey)
        own_arrival = journey.segments[-1].flight.estimated_arrives
        if option is None or (could_stay and option.arrives >= own_arrival):
            return None
        offer = itinerary_offers.preview(booking, option, actor=PASSENGER)
    except Refusal:
        return None  # Staff must arrange it, or its seats have just gone. "Find flights" says so.
    return NextFlight(journey, offer, _signer(booking).sign(_terms(offer)), option.key)


def _best_option(booking: Booking, journey: Journey) -> search.Option | None:
    """Return what "Find flights" would put first, but never flights that they have declined."""
    declined = declined_flights(booking) if offers_with_flights(booking) else set()
    wanted = next(DepartureTime().searches(journey))
    found = search.find(booking, journey, wanted, most=1 + len(declined), actor=PASSENGER)
    options = found.options or found.nearest
    if search.return_is_in_the_way(booking, found, actor=PASSENGER):
        options = [*search.with_return(booking, found, actor=PASSENGER), *options]
    options = options or divisions.find(booking, found, actor=PASSENGER)
    return next((option for option in options if new_flights(option) not in declined), None)


def _terms(offer: Offer) -> str:
    return offer.terms_digest()[:_TERMS_LENGTH]


def _signer(booking: Booking) -> signing.TimestampSigner:
    salt = f"suggestion {booking.pk} {booking.access_version}"
    return signing.TimestampSigner(key=token_key(), salt=salt, sep=".", fallback_keys=[])
