"""The base class of every tool, and the cards that a turn has attached to its reply."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from agent.models import Turn
from agent.tools import facts
from agent.tools.facts import Facts
from rebooking.core.errors import Refusal
from rebooking.models import Booking, Offer

MAX_FLIGHT_CARDS = 3
_CARDS = Turn.offers.through.objects.values_list("offer", "offer__kind")
_ATTACHED = "Done. Unless they asked for more, now tell them in plain words what they can accept."
"""Without it, a small model makes the same call again and again."""

Prose = Annotated[str, Field(max_length=1_500, pattern=r"^[^\x00]*$")]


class Tool(BaseModel):
    """One call of a tool. A subclass's docstring and fields are its description and arguments.

    Those are sent to the model and hashed into every release, so editing them changes the release.
    A tool is given the turn's booking, and has no argument that could name another.
    """

    model_config = ConfigDict(strict=True, extra="forbid")

    name: ClassVar[str]
    spec: ClassVar[str]
    """The section of the spec that allows it."""
    writes: ClassVar[str] = ""
    """Its effect, for admins to read. Empty if it only reads."""
    returns: ClassVar[facts.Shape] = {}
    """The fields of its result that may reach the model."""

    @abstractmethod
    def run(self, turn: Turn, booking: Booking) -> Facts: ...


def cards_of(turn: Turn) -> dict[int, str]:
    """Return the kind of each offer that is attached to the turn, by the offer's id.

    They are read from the database each time, since a refused call's offers are rolled back.
    """
    return dict(_CARDS.filter(turn=turn.pk))


def attach(turn: Turn, cards: list[Offer]) -> Facts:
    """Attach offers to the turn's reply, and return them as a tool result."""
    turn.offers.add(*cards)
    has_flights = any(card.kind == Offer.Kind.ITINERARY for card in cards)
    if has_flights and [*cards_of(turn).values()].count(Offer.Kind.ITINERARY) > MAX_FLIGHT_CARDS:
        raise Refusal(f"A reply carries {MAX_FLIGHT_CARDS} cards for flights at most.")
    Offer.load_holds(cards)
    return {"offers": [facts.of_offer(offer) for offer in cards], "note": _ATTACHED}
