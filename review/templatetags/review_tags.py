"""Template filters for the oversight pages, and for a passenger's cards, rights and buttons."""

from typing import Any

from django import template

from rebooking import entitlements
from rebooking.core import languages
from rebooking.core.money import Money
from rebooking.models import Booking, Offer, Passenger
from rebooking.offers import voucher_instructions
from review.checks import pipeline
from review.conversations import itineraries, party_wording
from review.oversight import formats
from review.portal import card_wording, trip
from review.portal.choices import Choices

register = template.Library()

register.filter("percent", formats.percent)
register.filter("number", formats.number)
register.filter("release", formats.release)
register.filter("links_not_allowed", pipeline.links_not_allowed)
register.filter("language_name", languages.english_name)
register.filter("full_names", party_wording.full_names)
register.filter("first_names", party_wording.first_names)
register.filter("summary", party_wording.summary)
register.filter("on_laps", party_wording.on_laps)
register.filter("what_stays", party_wording.what_stays)
register.filter("with_type", card_wording.with_type)
register.filter("with_types", card_wording.with_types)
register.filter("flights_in_full", card_wording.flights_in_full)
register.filter("flights_replaced", card_wording.flights_replaced)
register.filter("assistance", card_wording.assistance)
register.filter("seats_held", card_wording.seats_held)
register.filter("how_it_ended", card_wording.how_it_ended)
register.filter("request_heading", card_wording.request_heading)
register.filter("destination_of", Choices.destination_of)
register.filter("own_name", languages.own_name)
register.simple_tag(voucher_instructions.to_use, name="voucher_instructions")


@register.simple_tag(takes_context=True)
def refund_right(context: template.Context, offer: Offer) -> str:
    """Return the statement of the passenger's right to a refund, for a booking's first live card.

    Later cards of that booking on the same page get "", so that it is said only once.
    """
    whole_page, told = context.render_context.dicts[0], f"told {offer.booking_id} of a refund"
    if offer.present_state not in Offer.LIVE or told in whole_page:
        return ""
    if not context.get("is_first"):  # The page's first card is far from the others.
        whole_page[told] = "yes"
    known: str | None = context.get("refund_right")  # The passenger's page has worked it out.
    return entitlements.refund_right(offer.booking) if known is None else known


@register.simple_tag(takes_context=True)
def compensation_note(context: template.Context, offer: Offer) -> str:
    """Return what accepting the offer does to the passenger's compensation.

    A booking's rights are worked out only once for each page.
    """
    if offer.present_state not in Offer.LIVE or not offer.replaced:
        return ""
    whole_page: dict[Any, Any] = context.render_context.dicts[0]
    key = f"rights of {offer.booking_id}"
    if key not in whole_page:
        choices = context.get("choices")  # The passenger's page has worked them out.
        known = getattr(choices, "rights", None)
        whole_page[key] = known or entitlements.of_booking(offer.booking)
    return entitlements.compensation_note(offer, whole_page[key])


@register.simple_tag(takes_context=True)
def itineraries_of(context: template.Context, offer: Offer) -> list[itineraries.Itinerary]:
    """Return the flights to draw on an offer's card."""
    choices = context.get("choices")  # The passenger's page has worked out the journeys.
    return itineraries.of_offer(offer, choices.journeys if isinstance(choices, Choices) else None)


@register.simple_tag
def button_labels(booking: Booking) -> list[str]:
    """Return the names of the self-service buttons that the passenger would see now."""
    return Choices(booking).labels


@register.simple_tag
def who_is_on_what(booking: Booking, party: list[Passenger]) -> dict[str, Any]:
    """Return a divided party's flights and refunds by passenger. Empty for any other party."""
    if len({passenger.group for passenger in party}) < 2:
        return {}
    booking = booking.snapshot()

    def paid(section: trip.Section) -> Money:
        flights = {segment.flight_id for segment in section.segments}
        theirs = (s for s in booking.current_segments() if s.flight_id in flights)
        return entitlements.fares_paid(booking, theirs, section.passengers)

    sections = [(section, paid(section)) for section in trip.sections(booking)]
    return {"sections": sections, "refunded": trip.refunded(booking)}
