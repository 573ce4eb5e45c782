"""What passengers can do for themselves just now. Nothing here writes."""

from functools import cached_property

from rebooking import entitlements
from rebooking.bookings import feed, trips
from rebooking.models import Booking
from rebooking.offers import quotes


class Choices:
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
        """Each journey with the terms for changing it: broken ones first, then free ones."""
        quoted = [(each, quotes.for_change(self.booking, each)) for each in self.journeys]
        return sorted(quoted, key=lambda pair: (not pair[0].is_broken, not pair[1].is_free))

    @cached_property
    def cancelling(self) -> quotes.Quote | None:
        """The terms for giving the trip up by choice, unless the law has the answer."""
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
