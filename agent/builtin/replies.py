"""The built-in engine's wording, for passengers and for staff. Every fact in it comes from a tool's
result.

In these functions, `wants` is what the passenger asked for and `met` is the part that the flights
satisfy.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from django.utils.text import get_text_list

from agent.builtin.preferences import Preferences
from agent.language.claims import Claim
from agent.language.intents import Reading
from agent.language.routes import Place, Routing
from agent.language.windows import Doubt, TimePreference
from agent.tools.facts import Facts
from rebooking.core.times import clock, day, spoken_duration
from rebooking.models.offers import FLOWN_BY

# Replies to the passenger


YOU_ARE_WELCOME = "You're welcome. Write here if you need anything else."
TAKE_YOUR_TIME = "That's fine. Write here whenever you need us."
NOTHING_HELD = "No seats are held yet."
PRESS_ACCEPT = (
    "A message from you doesn't change your booking, so nothing has changed yet. "
    "To go ahead, press Accept on the option you want."
)
_STILL_OPEN = "Nothing changes until you press Accept on an offer."
_GIVEN_UP = "You would give up the flights listed on the card."
_REQUEST_STATES = {
    "in_veto_window": "is waiting to be paid, and you can still withdraw it on this page",
    "awaiting_approval": "is with our Finance team, and you can follow it on this page",
    "paying": "is being paid",
    "paid": "has been paid",
    "failed": "is still owed to you: our payment did not go through",
    "rejected": "was not approved",
    "withdrawn": "was withdrawn",
    "settled_elsewhere": "was settled in another way",
    "written_off": "has been closed without payment",
}
_IN_FULL = "Please write the day and time in full, like “leave Tuesday after 8 pm”."
QUESTIONS = {
    Doubt.AM_OR_PM: f"Do you mean am or pm? {_IN_FULL}",
    Doubt.GONE_BY: f"That time seems to have passed. When would you like to travel? {_IN_FULL}",
    Doubt.UNREADABLE: (
        "I'm not sure which date or time you mean. Could you put it another way, like "
        "“leave 4 March after 2 pm” or “arrive by Tuesday 6 pm”?"
    ),
}
_TROUBLES = {
    "denied_boarding": "I'm sorry that you were not allowed to board.",
    "missed_connection": "I'm sorry: there is no longer time to make your connection.",
    "earlier": "I'm sorry: your trip now leaves earlier than planned.",
    "moved": "I'm sorry that the airline had to alter your trip.",
}


def flights_offered(
    booking: Facts, trips: list[Facts], wants: Preferences, met: Preferences
) -> str:
    how = "Nothing changes until you press Accept, and there is no charge."
    return _paragraphs(
        _opening(booking),
        " ".join(filter(None, [_found(booking, wants, met), _to_notice(booking, trips), how])),
        _also_owed(booking),
    )


def options(booking: Facts, trips: list[Facts], wants: Preferences, met: Preferences) -> str:
    """List flights without holding them, for a passenger who is only asking."""
    return _paragraphs(
        _opening(booking),
        _found(booking, wants, met),
        "\n".join(map(_trip, trips)),
        f"{NOTHING_HELD} Tell me the flight or the day that you want, and I'll hold them. "
        "There is no charge.",
        _also_owed(booking),
    )


def what_they_could_have(booking: Facts) -> str:
    """Say what money they could have, without offering it."""
    fare, terms = _right_to_refund(booking), booking["cancelling"]
    if not fare and terms and terms["is_free"] and "comes_back" in terms:
        fare = _giving_up(terms["as"], terms["comes_back"])
    return _paragraphs(fare, _also_owed(booking), "Nothing changes unless you ask me for it.")


def cancellation_offered(offered: Facts) -> str:
    offer = offered["offers"][0]
    return _paragraphs(
        _giving_up(offer["kind"], offer["amount"]),
        f"{_how_to_ask(offered)} {_GIVEN_UP}",
    )


def owed_offered(booking: Facts, offered: Facts) -> str:
    what = listed(
        f"{'a voucher for' if offer['kind'] == 'voucher' else 'compensation of'} {offer['amount']}"
        for offer in offered["offers"]
    )
    return _paragraphs(_right_to_refund(booking), f"You can have {what}. {_how_to_ask(offered)}")


def refund_offered(booking: Facts, offered: Facts) -> str:
    amount = offered["offers"][0]["amount"]
    return _paragraphs(
        f"{_sorry(booking)} You can have a refund of {amount} to your original payment method.",
        f"{_how_to_ask(offered)} {_GIVEN_UP} "
        "If you would rather travel, tell me and I'll look for seats.",
        _also_owed(booking),
    )


def goodwill_offered(offered: Facts) -> str:
    amount = offered["offers"][0]["amount"]
    return f"I'm sorry for the trouble. I can offer {amount} as goodwill. {_how_to_ask(offered)}"


def quotation(passage: Facts) -> str:
    under = f", under “{passage['heading']}”," if passage["heading"] else ""
    return _paragraphs(
        f"Our article “{passage['title']}”{under} says:",
        f"“{passage['text']}”",
        "If that doesn't answer your question, ask for a person.",
    )


def news(booking: Facts, *, about_money: bool = False) -> str:
    """Report the status of their flights, refund requests and open offers."""
    flights = " ".join(f"{_flight(flight)} {_status(flight)}." for flight in booking["flights"])
    requests = " ".join(
        f"Your request for {request['amount']} {_REQUEST_STATES[request['state']]}."
        for request in booking["refund_requests"][-3:]
    )
    if about_money and not requests:
        requests = "I see no request for a refund on this booking."
    choices = ""
    if (journey := booking["journey_to_rebook"]) and journey["trouble"]:
        why = _TROUBLES.get(journey["trouble"], "")
        choices = f"{why} {_right_to_refund(booking)} If you still want to go, tell me when."
    elif journey and journey["changing"].get("under_a_waiver"):
        choices = f"{_opening(booking)} If you want another flight, tell me when."
    flights = flights or "There are no flights left on this booking."
    waiting = _STILL_OPEN if booking["offers_awaiting_an_answer"] else ""
    return _paragraphs(flights, requests, choices, waiting, _also_owed(booking))


def still_confirming(booking: Facts) -> str:
    flights = listed(map(_flight, booking["change_being_confirmed"]["flights"]), "then")
    return _paragraphs(
        f"We are still confirming {flights} with the reservation system. Your seats are held.",
        "You will see its answer on this page. Until then, I can't change anything else on this "
        "trip. If you can't wait, ask for a person.",
    )


def listed(things: Iterable[object], last_word: str = "and") -> str:
    """Join things as "a, b and c"."""
    return str(get_text_list([str(thing) for thing in things], last_word))


def _found(booking: Facts, wants: Preferences, met: Preferences) -> str:
    """Introduce the flights, and say which preferences they do not meet.

    It never counts the cards, since one can be dropped from the reply before that is sent.
    """
    journey, sentences = booking["journey_to_rebook"], []
    now = datetime.fromisoformat(booking["now"])
    if wants.elsewhere.accepted:
        sentences.append(
            f"I can only offer flights from {journey['from']} to {journey['to']}, or airports near "
            "them. For another airport, ask for a person."
        )
    if wants.flight_number != met.flight_number:
        then = f" {_describe(wants.timing, now)}" if wants.timing else ""
        sentences.append(f"Flight {wants.flight_number} is not available for your journey{then}.")
    how = _routed(wants.routing)
    if wants.routing != met.routing:
        sentences.append(f"I found no seats{how}, so these are the nearest to that.")
        how = ""
    here = f"Here is what I found to {journey['to_city']}{how}"
    if met.timing:
        sentences.append(f"{here} {_describe(met.timing, now)}.")
    elif wants.timing:
        when = _describe(wants.timing, now)
        sentences.append(f"I found no seats{how} {when}. {here} at other times.")
    else:
        sentences.append(f"{here} with room for you.")
    if wants.ruled_out:
        gaps = listed((_span(*gap) for gap in wants.ruled_out), "or")
        sentences.append(f"I left out anything leaving {gaps}.")
    return " ".join(sentences)


def _giving_up(kind: str, amount: str) -> str:
    back = f"a refund of {amount} to your original payment method"
    if kind == "voucher":
        back = f"a voucher for {amount}, which is credit and not cash"
    return f"You can give up this trip at no charge, for {back}."


def _how_to_ask(offered: Facts) -> str:
    then = " Our Finance team will then decide on it." if offered["finance_will_decide"] else ""
    return f"Press Accept to ask for it.{then}"


def _opening(booking: Facts) -> str:
    journey = booking["journey_to_rebook"]
    if journey["trouble"]:
        return f"{_sorry(booking)} {_right_to_refund(booking)}"
    why = "A travel waiver applies, so you" if journey["changing"].get("under_a_waiver") else "You"
    return f"{_right_to_refund(booking)} {why} can change this trip at no charge."


def _sorry(booking: Facts) -> str:
    journey = booking["journey_to_rebook"]
    if journey and journey["trouble"] in _TROUBLES:
        return _TROUBLES[journey["trouble"]]
    ahead = [flight for flight in booking["flights"] if not flight["has_left"]] or booking[
        "flights"
    ]
    worst = max(ahead, key=lambda flight: (flight["status"] == "cancelled", flight["minutes_late"]))
    return f"I'm sorry: {_flight(worst)} {_status(worst)}."


def _right_to_refund(booking: Facts) -> str:
    if owed := booking["refund_owed"]:
        return f"If you choose not to travel, you can have a refund of {owed}."
    return booking["refund_is_elsewhere"] or ""


def _also_owed(booking: Facts) -> str:
    debts = [
        f"compensation of {debt['amount']}"
        if debt["kind"] == "compensation"
        else f"a {debt['what'].lower().removesuffix(' voucher')} voucher for {debt['amount']}"
        for debt in booking["also_owed"]
    ]
    owed = f"You can also have {listed(debts)}: just ask." if debts else ""
    if booking["compensation_may_follow"]:
        owed += " Whether compensation is due depends on how your trip ends."
    return owed


def _to_notice(booking: Facts, trips: list[Facts]) -> str:
    """Point out how the trips differ from the booking, and that assistance carries over."""
    sentences = []
    if differences := _differences(trips):
        sentences.append(f"Some choices differ from your booking: {differences}.")
    if booking["needs_assistance"]:
        sentences.append("Your request for assistance carries over.")
    return " ".join(sentences)


def _differences(trips: list[Facts]) -> str:
    marks = dict.fromkeys(mark for trip in trips for mark in trip.get("marks", []))
    flown_by = [mark for mark in marks if mark.startswith(FLOWN_BY)]
    carriers = {code for mark in flown_by for code in mark.removeprefix(FLOWN_BY).split(" and ")}
    said = [mark for mark in marks if mark not in flown_by]
    said += [FLOWN_BY + listed(sorted(carriers), "or")] if carriers else []
    return "; ".join(mark[0].lower() + mark[1:] for mark in said)


def _trip(trip: Facts) -> str:
    flights = [trip, *trip.get("then", [])]
    legs = ((flight["flight"], datetime.fromisoformat(flight["departs"])) for flight in flights)
    line = ", then ".join(f"{code}, leaving {day(at)} at {clock(at)}" for code, at in legs)
    lands = datetime.fromisoformat(flights[-1]["arrives"])
    return ". ".join(
        [f"{line} and arriving {day(lands)} at {clock(lands)}", *trip.get("marks", [])]
    )


def _routed(routing: Routing) -> str:
    parts = (
        routing.nonstop and " on a nonstop",
        routing.origin and f" out of {routing.origin}",
        routing.destination and f" into {routing.destination}",
        routing.same_airports and " between the same airports",
        routing.same_cabin and " in the same cabin",
    )
    return "".join(part for part in parts if part)


def _flight(flight: Facts) -> str:
    departs = datetime.fromisoformat(flight["departs"])
    return f"{flight['flight']} from {flight['from']} to {flight['to']} on {day(departs)}"


def _status(flight: Facts) -> str:
    leaves, lands = (clock(datetime.fromisoformat(flight[at])) for at in ("departs", "arrives"))
    if flight["status"] == "cancelled":
        return "is cancelled"
    if flight["has_left"]:
        return "has left"
    if flight["minutes_late"]:
        late = spoken_duration(timedelta(minutes=flight["minutes_late"]))
        return f"is delayed, leaving at {leaves} and arriving {late} late, at {lands}"
    if flight["status"] == "delayed":
        return "is delayed, and we have no new time yet"
    return f"is scheduled to leave at {leaves} and arrive at {lands}"


def _describe(timing: TimePreference, now: datetime) -> str:
    limits, start = [], None if timing.leave_after == now else timing.leave_after
    if start or timing.leave_before:
        limits.append(f"leaving {_span(start, timing.leave_before)}")
    if timing.arrive_by:
        limits.append(f"arriving by {_deadline(timing.arrive_by)}")
    return " and ".join(limits) or "leaving as soon as possible"


def _span(start: datetime | None, end: datetime | None) -> str:
    if start and end and end - start <= timedelta(days=1):
        if start.time() == time.min and end - start >= timedelta(hours=23):
            return f"on {day(start)}"
        if end.time() == time.min:
            return f"on {day(start)} from {clock(start)}"
        return f"on {day(start)} between {clock(start)} and {clock(end)}"
    bounds = [f"from {clock(start)} on {day(start)}"] if start else []
    return " ".join([*bounds, f"up to {_deadline(end)}"] if end else bounds)


def _deadline(at: datetime) -> str:
    """Format a deadline, with midnight as 11:59 pm of the day before.

    People read "12:00 am on Saturday" as Saturday night, or as noon.
    """
    if at.time() == time.min:
        at -= timedelta(minutes=1)
    return f"{clock(at)} on {day(at)}"


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph.strip())


# Notes for staff, when it hands over


_MAX_LISTED = 5


@dataclass(frozen=True)
class Handover:
    """The arguments of the `hand_over` tool."""

    reason: str
    summary: str
    candidate_reply: str
    uncertain: str


PERSON_HANDOVER = Handover(
    "asked_for_a_person",
    "They asked for a person.",
    "Hello, I'm here and I have your booking open. How can I help?",
    "What they need from us.",
)
NOTHING_TO_CHANGE_HANDOVER = Handover(
    "out_of_scope",
    "They want another flight, but the booking has no flight left that can be changed.",
    "I see no flight ahead of you on this booking. Where would you like to go?",
    "Whether they missed a flight, or want a new booking.",
)
CHILD_ALONE_HANDOVER = Handover(
    "special_care",
    "They want another flight, and a child on this booking travels alone.",
    "I'll look for the new flight myself. Who is with the child now, and who will meet them?",
    "Where the child is, and which flights may carry a child alone.",
)
NO_ARTICLE_HANDOVER = Handover(
    "unsure",
    "They asked about the rules, and no article answers them.",
    "Let me check that for you.",
    "What the airline's policy is.",
)


def not_understood_handover(reading: Reading | None, *, is_sure: bool) -> Handover:
    how = f" It reads as “{reading.intent}”, {reading.confidence:.2f} sure." if reading else ""
    what = "is outside the assistant's scope" if is_sure else "was not understood"
    return Handover(
        "out_of_scope" if is_sure else "unsure",
        f"Their message {what}.{how}",
        "Thank you for writing. Could you tell me a little more about what you need?",
        "What they want.",
    )


def cost_handover(action: str, quote: Facts) -> Handover:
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


def no_seats_handover(journey: Facts, found: Facts) -> Handover:
    """Hand over when no trip has room.

    `found` is the loosest search's result, which may say why.
    """
    reply = "I'm sorry: I can't find a flight with room for you yet. How flexible are your plans?"
    if found.get("with_the_return"):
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


def elsewhere_handover(journey: Facts, wanted: tuple[Place, ...]) -> Handover:
    """Hand over a request for airports that the assistant cannot offer."""
    places = listed(wanted[:_MAX_LISTED])
    return Handover(
        "out_of_scope",
        f"They want to fly {places}. The journey is from {journey['from']} to {journey['to']}, "
        "and the assistant can offer only those airports or ones near them.",
        f"I'll look at what we have {places}. When would you like to travel?",
        "Whether the route can be changed, and whether they would take the booked one.",
    )


def claim_handover(claim: Claim) -> Handover:
    """Hand over a claim for money that the assistant cannot assess."""
    sums = f" They name {listed(claim.sums[:_MAX_LISTED])}." if claim.sums else ""
    return Handover(
        "out_of_scope",
        f"They ask for {listed(claim.extras) or 'money, but not plainly for the fare'}.{sums}",
        "I'm sorry for the trouble. I'll check what we can do for you. Please keep any receipts.",
        "Whether it is owed, and how much: the assistant has checked no cause and no receipt.",
    )


def refusal_handover(asked: str, result: Facts) -> Handover:
    """Hand over after a tool refused to make the offer."""
    return Handover(
        "out_of_scope",
        f"They ask for {asked}, which the assistant could not offer. {result.get('error', '')}",
        "I'm looking into your request, and will tell you here what we can do.",
        "Whether it should be paid all the same.",
    )
