"""The built-in engine's wording. Every fact in it comes from a tool's result."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta

from agent.builtin.preferences import Preferences
from agent.builtin.timing import Doubt, Wish
from agent.facts import Facts
from rebooking.core.durations import spoken_duration
from rebooking.core.times import clock, day

YOU_ARE_WELCOME = "You're welcome. Write here if you need anything else."
PRESS_ACCEPT = (
    "A message from you doesn't change your booking, so nothing has changed yet. "
    "To go ahead, press Accept on the option you want."
)
_REQUEST_STATES = {
    "in_veto_window": "is waiting to be paid, and you can still withdraw it on this page",
    "awaiting_approval": "is with our Finance team, and you can follow it on this page",
    "paying": "is being paid",
    "paid": "has been paid",
    "failed": "is still owed to you: our payment did not go through",
    "rejected": "was not approved",
    "withdrawn": "was withdrawn",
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


def flights_offered(booking: Facts, wants: Preferences, met: Preferences) -> str:
    how = "Nothing changes until you press Accept, and there is no charge."
    return _paragraphs(
        f"{_sorry(booking)} {_right_to_refund(booking)}", f"{_found(booking, wants, met)} {how}"
    )


def options(booking: Facts, flights: list[Facts], wants: Preferences, met: Preferences) -> str:
    leaving = ((each["flight"], datetime.fromisoformat(each["departs"])) for each in flights)
    return _paragraphs(
        f"{_sorry(booking)} {_right_to_refund(booking)}",
        _found(booking, wants, met),
        "\n".join(f"{code}, leaving {day(at)} at {clock(at)}" for code, at in leaving),
        "No seats are held yet. Tell me the flight or the day that you want, and I'll hold them. "
        "There is no charge.",
    )


def refund_offered(booking: Facts, offered: Facts) -> str:
    amount = offered["offers"][0]["amount"]
    return _paragraphs(
        f"{_sorry(booking)} You can have a refund of {amount} to your original payment method.",
        f"{_how_to_ask(offered)} You would give up the flights listed on the card. "
        "If you would rather travel, tell me and I'll look for seats.",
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
    flights = " ".join(f"{_flight(flight)} {_status(flight)}." for flight in booking["flights"])
    requests = " ".join(
        f"Your request for {each['amount']} {_REQUEST_STATES[each['state']]}."
        for each in booking["refund_requests"][-3:]
    )
    if about_money and not requests:
        requests = "I see no request for a refund on this booking."
    choices = ""
    if booking["journey_to_rebook"]:
        choices = f"{_right_to_refund(booking)} If you still want to go, tell me when."
    return _paragraphs(flights or "There are no flights left on this booking.", requests, choices)


def listed(things: Iterable[object], last_word: str = "and") -> str:
    words = [str(each) for each in things]
    return f" {last_word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _found(booking: Facts, wants: Preferences, met: Preferences) -> str:
    """It never counts the cards, since one can drop off the reply before that is sent."""
    journey, sentences = booking["journey_to_rebook"], []
    if wants.elsewhere.accepted:
        sentences.append(
            f"I can only offer flights from {journey['from']} to {journey['to']}. "
            "For another airport, ask for a person."
        )
    if wants.flight_number != met.flight_number:
        then = f" {_describe(wants.wish)}" if wants.wish else ""
        sentences.append(f"Flight {wants.flight_number} is not available for your journey{then}.")
    here = f"Here is what I found to {journey['to_city']}"
    if met.wish:
        sentences.append(f"{here} {_describe(met.wish)}.")
    elif wants.wish:
        sentences.append(f"I found no seats {_describe(wants.wish)}. {here} at other times.")
    else:
        sentences.append(f"{here} with room for you.")
    if wants.ruled_out:
        gaps = listed((_span(*each) for each in wants.ruled_out), "or")
        sentences.append(f"I left out anything leaving {gaps}.")
    return " ".join(sentences)


def _how_to_ask(offered: Facts) -> str:
    then = " Our Finance team will then decide on it." if offered["finance_will_decide"] else ""
    return f"Press Accept to ask for it.{then}"


def _sorry(booking: Facts) -> str:
    flight = next(flight for flight in booking["flights"] if flight["disrupted"])
    return f"I'm sorry: {_flight(flight)} {_status(flight)}."


def _right_to_refund(booking: Facts) -> str:
    owed = booking["refund_owed"]
    return f"If you choose not to travel, you can have a refund of {owed}." if owed else ""


def _flight(flight: Facts) -> str:
    departs = datetime.fromisoformat(flight["departs"])
    return f"{flight['flight']} from {flight['from']} to {flight['to']} on {day(departs)}"


def _status(flight: Facts) -> str:
    leaves = clock(datetime.fromisoformat(flight["departs"]))
    if flight["status"] == "cancelled":
        return "is cancelled"
    if flight["has_left"]:
        return "has left"
    if flight["minutes_late"]:
        late = spoken_duration(timedelta(minutes=flight["minutes_late"]))
        return f"is delayed, leaving at {leaves} and arriving {late} late"
    if flight["status"] == "delayed":
        return "is delayed, and we have no new time yet"
    return f"is scheduled to leave at {leaves}"


def _describe(wish: Wish) -> str:
    limits = []
    if wish.leave_after or wish.leave_before:
        limits.append(f"leaving {_span(wish.leave_after, wish.leave_before)}")
    if wish.arrive_by:
        limits.append(f"arriving by {clock(wish.arrive_by)} on {day(wish.arrive_by)}")
    return " and ".join(limits) or "leaving as soon as possible"


def _span(start: datetime | None, end: datetime | None) -> str:
    if start and end and end - start <= timedelta(days=1):
        if start.time() == time.min and end - start >= timedelta(hours=23):
            return f"on {day(start)}"
        return f"on {day(start)} between {clock(start)} and {clock(end)}"
    bounds = (("from", start), ("up to", end))
    return " ".join(f"{word} {clock(at)} on {day(at)}" for word, at in bounds if at)


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph.strip())
