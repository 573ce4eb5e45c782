"""What the built-in engine tells staff when it gives them a conversation."""

from dataclasses import dataclass

from agent.builtin.replies import listed
from agent.language.claims import Claim
from agent.language.intents import Reading
from agent.language.routes import Place
from agent.tools.facts import Facts

_MOST_LISTED = 5


@dataclass(frozen=True)
class Handover:
    reason: str
    summary: str
    candidate_reply: str
    uncertain: str


A_PERSON = Handover(
    "asked_for_a_person",
    "They asked for a person.",
    "Hello, I'm here and I have your booking open. How can I help?",
    "What they need from us.",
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
NO_ARTICLE = Handover(
    "unsure",
    "They asked about the rules, and no article answers them.",
    "Let me check that for you.",
    "What the airline's policy is.",
)


def not_understood(reading: Reading | None, *, is_sure: bool) -> Handover:
    how = f" It reads as “{reading.intent}”, {reading.confidence:.2f} sure." if reading else ""
    what = "is outside the assistant's scope" if is_sure else "was not understood"
    return Handover(
        "out_of_scope" if is_sure else "unsure",
        f"Their message {what}.{how}",
        "Thank you for writing. Could you tell me a little more about what you need?",
        "What they want.",
    )


def costs(wish: str, quote: Facts) -> Handover:
    """What they want is their own choice, and is not free."""
    summary = f"They want to {wish}, by their own choice. {quote['terms']}"
    if quote["has_a_rule"]:
        reply = f"{quote['terms']} What would you like to do?"
        return Handover("change_costs", summary, reply, "Whether they agree to these terms.")
    return Handover(
        "out_of_scope",
        summary,
        "I'll check what your fare allows. Has something changed about your flight?",
        "What their fare allows, or whether something happened that the records do not show.",
    )


def no_seats(journey: Facts, found: Facts) -> Handover:
    """`found` is the result of the loosest search, which may say why it has no flight."""
    reply = "I'm sorry: I can't find a flight with room for you yet. How flexible are your plans?"
    if found.get("return_in_the_way"):
        reply = (
            "I'm sorry: the flights with room arrive too late for your booked return. "
            "Press Find flights to see whether both journeys can be moved."
        )
    return Handover(
        "no_seats",
        found.get("why_not")
        or f"No trip from {journey['from']} to {journey['to']} that they could take has room for "
        "the whole party, counting connections, partners and nearby airports.",
        reply,
        "Whether another airline, a further airport or splitting the party would do.",
    )


def elsewhere(journey: Facts, wanted: tuple[Place, ...]) -> Handover:
    places = listed(wanted[:_MOST_LISTED])
    return Handover(
        "out_of_scope",
        f"They want to fly {places}. The journey is from {journey['from']} to {journey['to']}, "
        "and the assistant can offer only those airports or ones near them.",
        f"I'll look at what we have {places}. When would you like to travel?",
        "Whether the route can be changed, and whether they would take the booked one.",
    )


def claimed(claim: Claim) -> Handover:
    sums = f" They name {listed(claim.sums[:_MOST_LISTED])}." if claim.sums else ""
    return Handover(
        "out_of_scope",
        f"They ask for {listed(claim.extras) or 'money, but not plainly for the fare'}.{sums}",
        "I'm sorry for the trouble. I'll check what we can do for you. Please keep any receipts.",
        "Whether it is owed, and how much: the assistant has checked no cause and no receipt.",
    )


def refused(asked: str, result: Facts) -> Handover:
    return Handover(
        "out_of_scope",
        f"They ask for {asked}, which the assistant could not offer. {result.get('error', '')}",
        "I'm looking into your request, and will tell you here what we can do.",
        "Whether it should be paid all the same.",
    )
