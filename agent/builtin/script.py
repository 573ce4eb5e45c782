"""What the built-in engine does. A script yields tool calls, gets results, and returns a reply."""

from collections.abc import Generator
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from typing import Any

from pydantic_ai.messages import ToolCallPart

from agent.builtin import replies
from agent.builtin.timing import Wish, read_wish
from agent.builtin.triage import Request, Want

Facts = dict[str, Any]
Script = Generator[ToolCallPart, Facts, str]

_CARDS = 3
_TRIES = 2
_ANY_TIME = Wish(leave_after=None, leave_before=None, arrive_by=None)


def answer(request: Request) -> Script:
    if request.want is Want.A_PERSON:
        return (yield from _hand_over("asked_for_a_person", ""))
    booking = yield ToolCallPart("get_booking")
    if request.want is Want.FLIGHTS or (
        request.may_be_a_time and _wish(request.texts[-1:], booking)
    ):
        return (yield from _rebook(request, booking))
    if request.want is Want.REFUND:
        return (yield from _refund(booking))
    if request.want is Want.TO_ACCEPT:
        return (yield from _point_to_the_cards(booking))
    if request.want is Want.NEWS:
        return replies.news(booking)
    if request.want is Want.NOTHING_MORE:
        return replies.YOU_ARE_WELCOME
    reason = "unsure" if request.want is Want.UNCLEAR else "out_of_scope"
    return (yield from _hand_over(reason, replies.note_on(request.reading)))


def _rebook(request: Request, booking: Facts) -> Script:
    journey = booking["journey_to_rebook"]
    if journey is None:
        note = "They want another flight, but no flight that they can still change is disrupted."
        return (yield from _hand_over("out_of_scope", note))
    wish = _wish(request.texts, booking)
    for _ in range(_TRIES):  # A flight can fill between the search and the hold.
        flights, as_wished = yield from _search(wish, journey)
        if not flights:
            break
        flight_ids = [flight["flight_id"] for flight in flights[:_CARDS]]
        offered = yield ToolCallPart("offer_flights", {"flight_ids": flight_ids})
        if "offers" in offered:
            return replies.flights_offered(booking, len(flight_ids), wish, as_wished=as_wished)
    note = f"No nonstop from {journey['from']} to {journey['to']} has room for the whole party."
    return (yield from _hand_over("no_seats", note))


def _search(
    wish: Wish | None, journey: Facts
) -> Generator[ToolCallPart, Facts, tuple[list[Facts], bool]]:
    """What they asked for; failing that, the next flights after it; failing that, any."""
    start = wish.leave_after if wish else datetime.fromisoformat(journey["was_to_depart"])
    later = Wish(leave_after=start, leave_before=None, arrive_by=None)
    for window in dict.fromkeys([wish or later, later, _ANY_TIME]):
        limits = {name: at.isoformat() for name, at in asdict(window).items() if at}
        found = yield ToolCallPart("search_flights", limits)
        if found.get("flights"):
            return found["flights"], window == wish
    return [], False


def _refund(booking: Facts) -> Script:
    if booking["refund_owed"]:
        offered = yield ToolCallPart("offer_refund")
        if "offers" in offered:
            return replies.refund_offered(booking, offered["offers"][0]["amount"])
        return (yield from _hand_over("out_of_scope", offered["error"]))
    if any(each["state"] not in ("rejected", "withdrawn") for each in booking["refund_requests"]):
        return replies.news(booking)
    note = "They want money back, but the records show no refund owed."
    return (yield from _hand_over("out_of_scope", note))


def _point_to_the_cards(booking: Facts) -> Script:
    if booking["offers_awaiting_an_answer"]:
        shown = yield ToolCallPart("show_offers_again")
        if "offers" in shown:
            return replies.PRESS_ACCEPT
    return replies.news(booking)


def _hand_over(reason: str, note: str) -> Script:
    yield ToolCallPart("hand_over", {"reason": reason, "summary": note})
    return ""  # The turn ends with the call, so nobody reads this.


def _wish(texts: list[str], booking: Facts) -> Wish | None:
    """The latest wish about time in these messages."""
    if (journey := booking["journey_to_rebook"]) is None:
        return None
    now, booked = map(datetime.fromisoformat, (booking["now"], journey["was_to_depart"]))
    wishes = (read_wish(text, now=now, booked=booked) for text in reversed(texts))
    wish = next(filter(None, wishes), None)
    offered = [
        datetime.fromisoformat(offer["flights"][0]["departs"])
        for offer in booking["offers_awaiting_an_answer"]
        if "flights" in offer
    ]
    if offered and wish == read_wish("later", now=now, booked=booked):
        # Said to the cards on their page, "later" means later than those.
        return replace(_ANY_TIME, leave_after=max(offered) + timedelta(minutes=1))
    return wish
