"""What the built-in engine tells staff when it hands over."""

from dataclasses import dataclass

from agent.builtin.memory import Doubt
from agent.tools.facts import Facts
from rebooking.core.money import Money
from rebooking.core.phrases import listed

_MAX_LISTED = 5


@dataclass(frozen=True)
class Handover:
    """The arguments of the `hand_over` tool. With no summary, the desk quotes their message."""

    reason: str
    summary: str
    candidate_reply: str
    uncertain: str


ONLY_STAFF_CAN = Handover(
    "out_of_scope",
    "",
    "Thank you for waiting. I'm a member of staff, and I'll take this from here.",
    "It reads as something that only staff can do. The assistant has answered no part of it.",
)
PART_OF_THE_PARTY = Handover(
    "out_of_scope",
    "They want something for only some of the party, and the assistant cannot make a card for it.",
    "I'll look at that for you. Who still wants to fly, and when?",
    "Who wants what.",
)
NOT_DIVIDED_HERE = Handover(
    "out_of_scope",
    "They want a refund or another flight for only some of the party, and dividing is turned off.",
    "I'll look at that for you. Who still wants to fly, and when?",
    "Who wants what, and whether the reservation system can divide the booking.",
)
ONE_PRICE = Handover(
    "out_of_scope",
    "They want one direction refunded, and the fare is not shared out between the journeys.",
    "I'll look at that for you. Which flights do you want to keep?",
    "What that direction is worth.",
)
NOTHING_TO_CHANGE = Handover(
    "out_of_scope",
    "They want another flight, but the booking has no flight left that can be changed.",
    "I see no flight ahead of you on this booking. Where would you like to go?",
    "Whether they missed a flight, or want a new booking.",
)
CHILD_ALONE = Handover(
    "special_care",
    "They want another flight, and a child on this booking travels alone.",
    "I'll look for the new flight myself. Who is with the child now, and who will meet them?",
    "Where the child is, and which flights may carry a child alone.",
)
NOTHING_NEW = Handover(
    "frustrated",
    "",
    "I'm sorry that this has been so hard. I'm a member of staff. What would suit you?",
    "What they want. The assistant would only have shown the same flights again.",
)
NO_ARTICLE = Handover(
    "unsure",
    "They asked about the rules, and no article answers them.",
    "Let me check that for you.",
    "What the airline's policy is.",
)


def not_understood(confidence: float) -> Handover:
    return Handover(
        "unsure",
        "",
        "Thank you for writing. Could you tell me a little more about what you need?",
        f"What they want. After one question, the assistant is only {confidence:.0%} sure.",
    )


def part_in_doubt(doubt: Doubt) -> Handover:
    """Hand over a request for part of a booking, when a question cannot settle which part."""
    if doubt is Doubt.WHO:
        summary = "They want a refund or another flight for only some of the party."
        return Handover("unsure", summary, PART_OF_THE_PARTY.candidate_reply, "Who is meant.")
    summary = "They want one direction refunded and the other kept."
    return Handover("unsure", summary, ONE_PRICE.candidate_reply, "Which direction they keep.")


def cost(action: str, quote: Facts) -> Handover:
    """Hand over a change or cancellation that is the passenger's own choice, and is not free."""
    summary = f"They want to {action}, by their own choice. {quote['terms']}"
    if quote["has_a_rule"]:
        reply = f"{quote['terms']} What would you like to do?"
        return Handover("change_costs", summary, reply, "Whether they agree to these terms.")
    return Handover(
        "out_of_scope",
        summary,
        "I'll check what your fare allows. Has something changed about your flight?",
        "What their fare allows, or whether something happened that the records do not show.",
    )


def no_seats(journey: Facts, why_not: str) -> Handover:
    return Handover(
        "no_seats",
        why_not
        or f"No trip from {journey['from']} to {journey['to']} that they could take has room for "
        "the whole party, counting connections, partners and nearby airports.",
        "I'm sorry: I can't find a flight with room for you yet. How flexible are your plans?",
        "Whether another airline, a further airport or splitting the party would do.",
    )


def elsewhere(journey: Facts, places: list[str]) -> Handover:
    """Hand over a request for airports that the assistant cannot offer."""
    return Handover(
        "out_of_scope",
        f"They want to fly from or to {listed(places[:_MAX_LISTED])}. The journey is from "
        f"{journey['from']} to {journey['to']}, and the assistant can offer only those airports "
        "or ones near them.",
        "I'll look at what we have. When would you like to travel?",
        "Whether the route can be changed, and whether they would take the booked one.",
    )


def expenses(sums: list[Money]) -> Handover:
    named = f" They name {listed(map(str, sums[:_MAX_LISTED]))}." if sums else ""
    return Handover(
        "out_of_scope",
        f"They ask for expenses.{named}",
        "I'm sorry for the trouble. I'll check what we can do for you. Please keep any receipts.",
        "Whether it is owed, and how much: the assistant has checked no cause and no receipt.",
    )


def refusal(asked: str, result: Facts) -> Handover:
    """Hand over after a tool refused to make the offer."""
    return Handover(
        "out_of_scope",
        f"They ask for {asked}, which the assistant could not offer. {result.get('error', '')}",
        "I'm looking into your request, and will tell you here what we can do.",
        "Whether it should be paid all the same.",
    )
