"""The sensitive data boundary: only fields that are listed reach a model (spec 4.4).

A shape maps each allowed name to the shape inside it, or to VALUE for a plain value. Whatever else
a tool returns is dropped, so a field added elsewhere stays out until it is added here.
"""

import logging
from collections.abc import Mapping
from typing import Any

logger = logging.getLogger(__name__)

Shape = Mapping[str, "Shape"]
VALUE: Shape = {}


def values(*names: str) -> dict[str, Shape]:
    return dict.fromkeys(names, VALUE)


FLIGHT = values("flight_id", "flight", "from", "to", "to_city", "departs", "arrives", "status")
TRIP = {**FLIGHT, "then": FLIGHT, **values("marks", "unmet")}
OFFER = {**values("kind", "amount", "seats_held", "marks"), "flights": FLIGHT}
QUOTE = values("is_free", "has_a_rule", "terms", "under_a_waiver", "comes_back", "as")
JOURNEY = {
    **values("from", "to", "to_city", "was_to_depart", "trouble", "near_from", "near_to"),
    "changing": QUOTE,
}
PASSAGE = values("title", "heading", "text")
BOOKING = {
    **values("now", "first_names", "currency", "refund_owed"),
    "flights": {**FLIGHT, **values("has_left", "disrupted", "minutes_late")},
    **values("child_alone", "needs_assistance", "refund_is_elsewhere", "compensation_may_follow"),
    "also_owed": values("kind", "what", "amount", "rule"),
    "journey_to_rebook": JOURNEY,
    "later_journey": JOURNEY,
    "cancelling": QUOTE,
    "offers_awaiting_an_answer": OFFER,
    "change_being_confirmed": {"flights": FLIGHT, **values("state", "meaning")},
    "refund_requests": values("amount", "state"),
}
ANY_RESULT = values("error", "spec", "handed_over")


def let_through(found: Any, shape: Shape) -> Any:
    if isinstance(found, list):
        return [let_through(item, shape) for item in found]
    if isinstance(found, dict):
        if unlisted := found.keys() - shape.keys():
            logger.warning("Kept from the model, as not listed: %s", ", ".join(map(str, unlisted)))
        return {name: let_through(found[name], shape[name]) for name in found if name in shape}
    return found if shape == VALUE and isinstance(found, str | int | float) else None
