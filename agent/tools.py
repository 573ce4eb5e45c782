"""Everything that a model can do. Each tool is bound to the turn's booking and names no other.

None of them sends, accepts, approves or pays, so the worst use of them all is a few held seats and
a draft that a reviewer rejects.
"""

import hashlib
import json
from abc import abstractmethod
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel, ConfigDict, Field, NaiveDatetime, ValidationError
from pydantic_ai.tools import ToolDefinition

from agent import facts, turns
from agent.facts import Facts
from agent.models import Turn
from approvals.models import RefundRequest
from rebooking import offers, search, trips
from rebooking.core.actors import ASSISTANT, Actor
from rebooking.core.errors import Refusal
from rebooking.core.money import Money
from rebooking.models import Booking, Offer
from review.models import Handover

MOST_CARDS = 3
MOST_RESULTS = 6

LocalTime = Annotated[
    NaiveDatetime,
    Field(gt=datetime.fromisoformat("2000-01-01"), lt=datetime.fromisoformat("2200-01-01")),
]
FlightId = Annotated[int, Field(gt=0, lt=2**63)]


class Tool(BaseModel):
    """A tool's docstring and fields are what the model is told. Arguments are never repaired."""

    model_config = ConfigDict(strict=True, extra="forbid")

    @abstractmethod
    def run(self, turn: Turn, booking: Booking) -> Facts: ...


class GetBooking(Tool):
    """The passenger's flights, what is owed, open offers and refund requests. Times are local."""

    def run(self, turn: Turn, booking: Booking) -> Facts:
        return facts.of_booking(booking)


class SearchFlights(Tool):
    """Flights with room for the party in place of the disrupted journey, soonest arrival first."""

    leave_after: LocalTime | None = Field(None, description="Local time at the origin.")
    leave_before: LocalTime | None = Field(None, description="Local time at the origin.")
    arrive_by: LocalTime | None = Field(None, description="Local time at the destination.")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        journey = trips.journey_to_change(booking)
        if journey is None or not journey.is_broken:
            raise Refusal("No journey on this booking is disrupted.")
        window = search.Window(
            leave_after=_at(self.leave_after, journey.origin.zone),
            leave_before=_at(self.leave_before, journey.origin.zone),
            arrive_by=_at(self.arrive_by, journey.destination.zone),
        )
        found = search.nonstops(booking, journey, window, most=MOST_RESULTS)
        return {"flights": [facts.of_flight(flight) for flight in found]}


class OfferFlights(Tool):
    """Hold seats and put a card for each flight with your reply. Only the passenger can accept."""

    flight_ids: list[FlightId] = Field(
        min_length=1, max_length=MOST_CARDS, description="Best first."
    )

    def run(self, turn: Turn, booking: Booking) -> Facts:
        itineraries = [[flight_id] for flight_id in self.flight_ids]
        return _attach(turn, offers.offer_itineraries(booking, itineraries, actor=_assistant()))


class OfferRefund(Tool):
    """Put a card with your reply for the refund that is owed. The desk works out the amount."""

    def run(self, turn: Turn, booking: Booking) -> Facts:
        _refuse_if_finance_said_no(booking)
        if turn.offers.filter(kind=Offer.Kind.REFUND).exists():
            raise Refusal("This reply already carries the refund.")
        return _attach(turn, [offers.offer_refund(booking, actor=_assistant())])


class OfferGoodwill(Tool):
    """Propose a goodwill payment. Above the airline's ceiling, the conversation goes to staff."""

    amount: str = Field(max_length=20, description="In the booking's currency, such as 25.00.")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        _refuse_if_finance_said_no(booking)
        amount = Money.parse(self.amount, booking.currency)
        try:
            return _attach(turn, [offers.offer_goodwill(booking, amount, actor=_assistant())])
        except offers.AboveCeiling as refusal:
            turns.hand_over(turn, Handover.Reason.ABOVE_CEILING, f"Asked: {amount}. {refusal}")
            return {"handed_over": True}


class ShowOffersAgain(Tool):
    """Repeat the cards that await an answer. Use it when they say yes: words accept nothing."""

    def run(self, turn: Turn, booking: Booking) -> Facts:
        waiting = [each for each in facts.awaiting_an_answer(booking) if not offers.obstacle(each)]
        if not waiting:
            raise Refusal("No offer awaits an answer.")
        return _attach(turn, waiting[-MOST_CARDS:])


class HandOver(Tool):
    """End your turn and give the conversation to staff. The passenger never sees the note."""

    reason: Literal["asked_for_a_person", "unsure", "out_of_scope", "no_seats"]
    note: str = Field(max_length=1_000, pattern=r"^[^\x00]*$")

    def run(self, turn: Turn, booking: Booking) -> Facts:
        turns.hand_over(turn, Handover.Reason(self.reason), self.note)
        return {"handed_over": True}


TOOLS: dict[str, type[Tool]] = {
    "get_booking": GetBooking,
    "search_flights": SearchFlights,
    "offer_flights": OfferFlights,
    "offer_refund": OfferRefund,
    "offer_goodwill": OfferGoodwill,
    "show_offers_again": ShowOffersAgain,
    "hand_over": HandOver,
}


@cache
def definitions() -> list[ToolDefinition]:
    return [
        ToolDefinition(
            name=name, description=tool.__doc__, parameters_json_schema=tool.model_json_schema()
        )
        for name, tool in TOOLS.items()
    ]


def use(turn: Turn, name: str, arguments: str) -> Facts:
    """A call that is refused has no effect, and the model is told why."""
    if name not in TOOLS:
        return {"error": f"There is no such tool. There are: {', '.join(TOOLS)}."}
    try:
        with transaction.atomic():
            tool = TOOLS[name].model_validate_json(arguments)
            return tool.run(turn, turn.message.conversation.booking)
    except ValidationError as invalid:
        problems = (
            f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in invalid.errors()
        )
        return {"error": "; ".join(problems)}
    except Refusal as refusal:
        return {"error": str(refusal)}


@cache
def release() -> str:
    """A fingerprint of the model and its tools. Each one has a daily cap of its own."""
    described = [
        (each.name, each.description, each.parameters_json_schema) for each in definitions()
    ]
    return hashlib.sha256(json.dumps([settings.DESK_MODEL, described]).encode()).hexdigest()[:12]


def _assistant() -> Actor:
    return replace(ASSISTANT, name=release())


def _refuse_if_finance_said_no(booking: Booking) -> None:
    if booking.refund_requests.filter(state=RefundRequest.State.REJECTED).exists():
        raise Refusal("Finance has rejected a request on this booking, so money is for staff now.")


def _attach(turn: Turn, made: list[Offer]) -> Facts:
    turn.offers.add(*made)
    if turn.offers.count() > MOST_CARDS:
        raise Refusal(f"A reply carries {MOST_CARDS} cards at most.")
    return {"offers": [facts.of_offer(offer) for offer in made]}


def _at(wall_clock: datetime | None, zone: ZoneInfo) -> datetime | None:
    return wall_clock and wall_clock.replace(tzinfo=zone)
