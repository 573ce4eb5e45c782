from typing import Annotated

from pydantic import Field

from agent import turns
from agent.models import Turn
from agent.tools import boundary, facts, guardian
from agent.tools.base import MOST_CARDS, Tool, attach, cards_of
from agent.tools.facts import Facts
from agent.tools.handing_over import to_staff
from agent.tools.offering import MoneyTool
from rebooking.core.errors import Refusal
from rebooking.models import Booking
from rebooking.offers import cancelling, finding, lifecycle, quotes
from rebooking.offers.itinerary_rules import MOST_FLIGHTS
from review.models import Handover

FlightId = Annotated[int, Field(gt=0, lt=2**53)]
Connection = Annotated[list[FlightId], Field(min_length=2, max_length=MOST_FLIGHTS)]


class OfferFlights(Tool):
    """Hold seats and put a card for each trip with your reply. Only the passenger can accept."""

    name = "offer_flights"
    spec = "5.3"
    writes = "Holds seats, and makes offers that nobody sees until the reply is sent."
    returns = {"offers": boundary.OFFER}

    flight_ids: list[FlightId | Connection] = Field(
        min_length=1,
        max_length=MOST_CARDS,
        description="From search_flights, best first. A connection is a list: [7, [12, 15]].",
    )

    def run(self, turn: Turn, booking: Booking) -> Facts:
        itineraries = [each if isinstance(each, list) else [each] for each in self.flight_ids]
        named = [flight_id for each in itineraries for flight_id in each]
        if cards_of(turn) and turn.offers.filter(legs__flight__in=named).exists():
            raise Refusal("This reply already has a card for one of those flights.")
        try:
            made = lifecycle.offer_itineraries(booking, itineraries, actor=turns.actor_for(turn))
        except finding.NeedsStaff as refusal:
            return _for_staff_to_agree(turn, Handover.Reason.SPECIAL_CARE, str(refusal))
        except quotes.Costs as refusal:
            return _with_the_quote(turn, refusal.quote)
        return attach(turn, made)


class OfferCancellation(MoneyTool):
    """Put a card with your reply for cancelling by choice, on the terms in `cancelling`.

    If that would cost them money, the conversation goes to staff with the quote.
    """

    name = "offer_cancellation"

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if turn.offers.filter(amount_minor__gt=0, segments__isnull=False).exists():
            raise Refusal("This reply already offers money in place of these flights.")
        quote = quotes.for_cancelling(booking)
        if not quote.is_free or quote.back is None:
            return _with_the_quote(turn, quote)
        verdict = guardian.check_sum(turn, booking, quote.back, quote.kind)
        if verdict.blocked_by:
            return self.blocked(turn, verdict)
        offer = cancelling.offer(booking, note=self.note(turn), actor=turns.actor_for(turn))
        return self.offered(turn, [offer], verdict)


class ShowOffersAgain(Tool):
    """Repeat the cards that await an answer. Use it when they say yes: words accept nothing."""

    name = "show_offers_again"
    spec = "5.3"
    writes = "Puts cards that the passenger has already seen with the reply."
    returns = {"offers": boundary.OFFER}

    def run(self, turn: Turn, booking: Booking) -> Facts:
        waiting = [
            each for each in facts.awaiting_an_answer(booking) if not lifecycle.obstacle(each)
        ]
        if not waiting:
            raise Refusal("No offer awaits an answer.")
        return attach(turn, waiting[-MOST_CARDS:])


def _with_the_quote(turn: Turn, quote: quotes.Quote) -> Facts:
    if not quote.has_a_rule:
        raise quotes.Costs(quote)
    return _for_staff_to_agree(turn, Handover.Reason.CHANGE_COSTS, quote.sentence)


def _for_staff_to_agree(turn: Turn, reason: Handover.Reason, cause: str) -> Facts:
    return to_staff(turn, reason, cause, uncertain="What they will agree to.")
