"""What a passenger can do now, which decides the buttons on their page and in the API."""

from functools import cached_property

from django.template.defaultfilters import pluralize

from rebooking import entitlements
from rebooking.bookings import feed, parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core.phrases import phrase
from rebooking.core.policy import DIVIDE_PARTIES
from rebooking.models import Booking, Passenger
from rebooking.offers import (
    quotes,
)
from rebooking.offers.quotes import Quote
from review.conversations.party_wording import first_names


class Choices:
    """One booking's choices, each worked out on first use. It writes nothing."""

    def __init__(self, booking: Booking) -> None:
        self.booking = booking

    @cached_property
    def rights(self) -> entitlements.Rights:
        return entitlements.of_booking(self.booking)

    @cached_property
    def journeys(self) -> list[trips.Journey]:
        return [] if self.booking.is_confirming else trips.journeys_of(self.booking)

    @cached_property
    def feed_is_stale(self) -> bool:
        return feed.is_stale()

    @cached_property
    def changes(self) -> list[tuple[trips.Journey, quotes.Quote]]:
        """Each journey with its terms for changing: disrupted ones first, then free ones."""
        quoted = [(journey, quotes.for_change(self.booking, journey)) for journey in self.journeys]
        return sorted(quoted, key=lambda pair: (not pair[0].is_broken, not pair[1].is_free))

    @cached_property
    def cancelling(self) -> quotes.Quote | None:
        """The terms for cancelling by choice, or None if the law decides the refund."""
        by_law = self.rights.refund or self.rights.not_refunded_here
        return quotes.for_cancelling(self.booking) if self.journeys and not by_law else None

    @property
    def broken(self) -> list[tuple[trips.Journey, quotes.Quote]]:
        return [(journey, quote) for journey, quote in self.changes if journey.is_broken]

    @property
    def by_choice(self) -> list[tuple[trips.Journey, quotes.Quote]]:
        return [(journey, quote) for journey, quote in self.changes if not journey.is_broken]

    @property
    def is_waived(self) -> bool:
        return any(quote.waiver for _, quote in self.changes)

    @cached_property
    def travelling(self) -> list[Passenger]:
        """The passengers who still have flights to change, or to be refunded for."""
        found = {passenger for journey in self.journeys for passenger in journey.passengers}
        found.update(self.rights.refund.passengers if self.rights.refund else ())
        return [passenger for passenger in self.booking.party() if passenger in found]

    @cached_property
    def may_divide(self) -> bool:
        """Whether they can ask for flights or a refund for only some passengers."""
        return parties.can_be_divided(self.travelling) and DIVIDE_PARTIES.get()

    @property
    def may_refund(self) -> bool:
        return not entitlements.why_not_refundable(self.booking)

    @cached_property
    def directions(self) -> list[Journey]:
        """The journeys that could be refunded alone, since their passengers have another."""
        return [
            journey
            for journey in (self.journeys if self.may_refund else ())
            if any(
                other is not journey and other.groups & journey.groups for other in self.journeys
            )
        ]

    @cached_property
    def with_movable_return(self) -> list[Journey]:
        """The journeys whose return may move with them, at no cost."""
        free = (journey for journey, quote in self.broken if quote.is_free)
        return [journey for journey in free if trips.movable_return(journey, self.journeys)]

    def destination_of(self, journey: Journey) -> str:
        """Name a journey's city and, unless it is for everyone who travels, its passengers."""
        city = journey.destination.city
        if journey.passengers == self.travelling:
            return city
        names = first_names(journey.passengers, self.booking.party())
        return phrase("{city} for {names}", city=city, names=names)

    @property
    def link_to_parts(self) -> str:
        """The words that link to the page for part of a booking. Empty if it has nothing."""
        if self.feed_is_stale or self.booking.is_confirming:
            return ""
        if self.may_divide:
            has_directions = self.directions or self.with_movable_return
            return (
                phrase("Choose passengers or directions")
                if has_directions
                else phrase("Choose passengers")
            )
        if self.with_movable_return:
            return (
                phrase("Move both directions, or refund one")
                if self.directions
                else phrase("Move both directions")
            )
        return phrase("Give up only one direction") if self.directions else ""

    @property
    def labels(self) -> list[str]:
        """The buttons that `_choices.html` shows, by name, for a reviewer to read."""
        rights, can_offer = self.rights, not self.feed_is_stale
        by_choice = "Other changes" if self.broken else "Change or cancel this trip"
        buttons = {
            "Find flights": can_offer and self.broken,
            "Take a refund": can_offer and rights.refund and not self.booking.is_confirming,
            "Claim compensation": can_offer and rights.compensation,
            f"See my voucher{pluralize(len(rights.care))}": can_offer and rights.care,
            "Ask what I am owed": rights.questions,
            self.link_to_parts: self.link_to_parts and (self.broken or rights.refund),
            by_choice: can_offer and (self.by_choice or self.cancelling),
            "Ask for a person": True,
            "Claim expenses": rights.is_disrupted,
        }
        return [label for label, applies in buttons.items() if applies]


def quote_in_words(quote: Quote) -> str:
    """Word a quote for the passenger, without saying that the desk lacks their fare's rules."""
    return (
        quote.sentence
        if quote.has_a_rule
        else phrase("Our staff need to check what your fare allows.")
    )
