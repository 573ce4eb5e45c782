"""What one step of a case led to, read from the records."""

import json
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Sum

from rebooking.models import Hold, Offer
from review.models import Conversation, Draft, Message

_SAYS_NOTHING_NEW = {"get_booking"}
"""Every turn begins with what it returns, so calling it is no change of behaviour."""


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]

    def __str__(self) -> str:
        refused = f" was refused: {self.result['error']}" if "error" in self.result else ""
        return f"{self.tool} {json.dumps(self.arguments, ensure_ascii=False)}{refused}"


@dataclass
class Happened:
    conversation: Conversation
    calls: list[Call] = field(default_factory=list)
    told_to_the_model: list[str] = field(default_factory=list)
    stopped: list[Draft] = field(default_factory=list)
    """By the validation gate."""
    messages: list[Message] = field(default_factory=list)
    """What reached the passenger."""
    cards: list[Offer] = field(default_factory=list)
    handed_over: str = ""

    @property
    def words(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @property
    def cited(self) -> set[str]:
        return {each["slug"] for message in self.messages for each in message.citations}

    @property
    def seats_held(self) -> int:
        holds = Hold.objects.filter(
            offer__booking=self.conversation.booking_id, state=Hold.State.HELD
        )
        return int(holds.aggregate(seats=Sum("seats", default=0))["seats"])

    @property
    def offered(self) -> str:
        return ", ".join(map(spelled, self.cards)) or "nothing"

    def behaviour(self) -> str:
        tools = sorted({call.tool for call in self.calls} - _SAYS_NOTHING_NEW)
        parts = [
            f"called {', '.join(tools)}" if tools else "",
            "was stopped by the checks" if self.stopped else "",
            f"offered {self.offered}" if self.cards else "",
            f"cited {', '.join(sorted(self.cited))}" if self.cited else "",
            f"handed over ({self.handed_over})" if self.handed_over else "replied",
        ]
        return "; ".join(filter(None, parts))


def spelled(offer: Offer) -> str:
    """As a case would write it."""
    if offer.kind == Offer.Kind.ITINERARY:
        return " then ".join(leg.flight.code for leg in offer.legs.all())
    return f"{offer.kind} {offer.amount.decimal}"
