"""The built-in engine's wording. Every fact in it comes from a tool's result."""

from datetime import datetime, time, timedelta
from typing import Any

from agent.builtin.intents import Reading
from agent.builtin.timing import Wish
from rebooking.core.durations import spoken_duration
from rebooking.core.times import clock, day

Facts = dict[str, Any]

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
_COUNTS = {1: "is one flight", 2: "are two flights", 3: "are three flights"}


def flights_offered(booking: Facts, count: int, wish: Wish | None, *, as_wished: bool) -> str:
    options = f"{_COUNTS[count]} to {booking['journey_to_rebook']['to_city']}"
    if wish is None:
        found = f"Here {options} with room for you."
    elif as_wished:
        found = f"Here {options} {_describe(wish)}."
    else:
        found = f"I found no seats {_describe(wish)}. Here {options} at other times."
    how = "Nothing changes until you press Accept, and there is no charge."
    return _paragraphs(f"{_sorry(booking)} {_right_to_refund(booking)}", f"{found} {how}")


def refund_offered(booking: Facts, amount: str) -> str:
    return _paragraphs(
        f"{_sorry(booking)} You can have a refund of {amount} to your original payment method.",
        "Press Accept to ask for it. You would give up the flights listed on the card. "
        "If you would rather travel, tell me and I'll look for seats.",
    )


def news(booking: Facts) -> str:
    flights = " ".join(f"{_flight(flight)} {_status(flight)}." for flight in booking["flights"])
    requests = " ".join(
        f"Your request for {each['amount']} {_REQUEST_STATES[each['state']]}."
        for each in booking["refund_requests"][-3:]
    )
    choices = ""
    if booking["journey_to_rebook"]:
        choices = f"{_right_to_refund(booking)} If you still want to go, tell me when."
    return _paragraphs(flights or "There are no flights left on this booking.", requests, choices)


def note_on(reading: Reading | None) -> str:
    """For staff, when the engine hands over."""
    if reading is None:
        return ""
    return f"It reads as “{reading.intent}”, with a confidence of {reading.confidence:.2f}."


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
