from typing import Annotated

from pydantic import Field

from agent import boundary, facts, turns
from agent.facts import Facts
from agent.models import Turn
from agent.tools.base import MOST_CARDS, Tool, attach
from rebooking import offers
from rebooking.core.errors import Refusal
from rebooking.models import Booking


class OfferFlights(Tool):
    """Hold seats and put a card for each flight with your reply. Only the passenger can accept."""

    name = "offer_flights"
    spec = "5.3"
    writes = "Holds seats, and makes offers that nobody sees until the reply is sent."
    returns = {"offers": boundary.OFFER}

    flight_ids: list[Annotated[int, Field(gt=0, lt=2**53)]] = Field(
        min_length=1, max_length=MOST_CARDS, description="From search_flights, best first."
    )

    def run(self, turn: Turn, booking: Booking) -> Facts:
        if turn.offers.filter(legs__flight__in=self.flight_ids).exists():
            raise Refusal("This reply already has a card for one of those flights.")
        itineraries = [[flight_id] for flight_id in self.flight_ids]
        return attach(
            turn, offers.offer_itineraries(booking, itineraries, actor=turns.actor_for(turn))
        )


class ShowOffersAgain(Tool):
    """Repeat the cards that await an answer. Use it when they say yes: words accept nothing."""

    name = "show_offers_again"
    spec = "5.3"
    writes = "Puts cards that the passenger has already seen with the reply."
    returns = {"offers": boundary.OFFER}

    def run(self, turn: Turn, booking: Booking) -> Facts:
        waiting = [each for each in facts.awaiting_an_answer(booking) if not offers.obstacle(each)]
        if not waiting:
            raise Refusal("No offer awaits an answer.")
        return attach(turn, waiting[-MOST_CARDS:])
