"""The built-in engine's answers about other flights: finding them, and taking one up."""

import re
from datetime import datetime
from functools import partial

from agent.builtin import choosing, notes, replies, wishes
from agent.builtin.answering import Answering
from agent.builtin.choosing import Choice
from agent.builtin.limits import Trip, meets
from agent.builtin.memory import Memory, Point
from agent.builtin.plan import Plan
from agent.builtin.timing import UnreadableDate
from agent.builtin.wishes import Wishes
from agent.language.reading import Label, Mention, Reading, Role
from agent.tools.facts import Facts

_TRIES = 2
"""A flight can fill between the search and the hold."""
_THE_WAY_BACK = re.compile(r"\b(?:return\w*|inbound|back|home)\b", re.IGNORECASE)
_THE_WAY_OUT = re.compile(r"\b(?:out(?:bound|ward|going)|(?:way|flight) there)\b", re.IGNORECASE)

Messages = list[tuple[Reading, list[Mention]]]


def offer(turn: Answering, planned: Plan, *, hold: bool) -> None:
    """Find the flights that they ask for, and put cards for them with the reply."""
    outbound, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    if outbound is None:
        turn.hand_over(notes.NOTHING_TO_CHANGE)
    if turn.booking["child_alone"]:
        turn.hand_over(notes.CHILD_ALONE)
    messages = _messages(turn)
    if back and planned.says(Label.BOTH_WAYS):
        if not _offer_for(turn, outbound, _before_the_return(messages), hold=hold):
            # Accepting one card withdraws the rest, so the two journeys are changed in turn.
            turn.say_it_cannot(replies.about_the_return(back))
        return
    is_the_return = back and _is_about_the_return(turn, planned)
    _offer_for(turn, back if is_the_return else outbound, messages, hold=hold)


def offer_unasked(turn: Answering, *, needs_a_flight: bool = True) -> None:
    """Show the next flights, holding no seats, to someone who has not asked for them."""
    journey, turn.needs_buttons = turn.booking["journey_to_rebook"], True
    wanted = wishes.read([], turn.booking, journey, _caught_up(turn, journey))
    if (choice := _show_the_best(turn, journey, wanted, hold=False)).trips:
        return
    if needs_a_flight:
        turn.hand_over(notes.no_seats(journey, choice.why_not))
    turn.open()
    turn.say(turn.once(Point.NO_SEATS, replies.NO_SEATS))


def remind(turn: Answering, *, is_upset: bool) -> None:
    """Show their open cards again or, if those have gone, new ones."""
    turn.say(replies.SYMPATHY if is_upset else "")
    if turn.booking["offers_awaiting_an_answer"] and "offers" in turn.use("show_offers_again"):
        turn.say(replies.STILL_OPEN)
        turn.needs_buttons = True
    else:
        offer_unasked(turn)


def take_up(turn: Answering, planned: Plan) -> None:
    """Answer a yes or a pick with that card, since only pressing Accept takes an offer."""
    journey, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    if back and turn.memory.journey == _name(back):
        journey = back
    names_another = False
    if journey:
        if (wanted := _wishes(turn, journey, _messages(turn))) is None:
            return
        picked = _picked(wanted, turn.memory, planned)
        has_no_rival = len(turn.booking["offers_awaiting_an_answer"]) <= 1 or is_named(turn)
        if (
            len(picked) == 1
            and (has_no_rival or turn.memory.in_focus)
            and _show_one(turn, picked[0])
        ):
            return
        names_another = any(wanted.readings) and (not picked or picked != turn.memory.listed)
    can_repeat = turn.booking["offers_awaiting_an_answer"] and not names_another
    if can_repeat and "offers" in turn.use("show_offers_again"):
        turn.say(replies.PRESS_ACCEPT)
    elif journey and (journey["trouble"] or (names_another and journey["changing"]["is_free"])):
        offer(turn, planned, hold=True)


def is_named(turn: Answering) -> bool:
    """Whether the messages name a flight, by its time, place or position."""
    return any(mention.role != Role.NONE for _, found in _messages(turn) for mention in found)


def _is_about_the_return(turn: Answering, planned: Plan) -> bool:
    """Whether they name the return, or are going on about it."""
    outbound, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    if _THE_WAY_OUT.search(turn.text) and not _THE_WAY_BACK.search(turn.text):
        return False
    may_go_on = not outbound["trouble"] or planned.says(Label.LATER, Label.EARLIER, Label.OTHERS)
    return planned.says(Label.RETURN) or (may_go_on and turn.memory.journey == _name(back))


def _offer_for(turn: Answering, journey: Facts, messages: Messages, *, hold: bool) -> bool:
    """Offer flights for one journey. Return whether they move the return too."""
    if not journey["changing"]["is_free"]:
        turn.hand_over(notes.cost("change their flight", journey["changing"]))
    if (wanted := _wishes(turn, journey, messages)) is None:
        return False
    if wanted.insists_on_a_far_place:
        turn.hand_over(notes.elsewhere(journey, wanted.far_places))
    if wanted.picked and _show_one(turn, wanted.picked):
        return False
    if not (choice := _show_the_best(turn, journey, wanted, hold=hold)).trips:
        turn.hand_over(notes.no_seats(journey, choice.why_not))
    return choice.moves_the_return


def _show_the_best(turn: Answering, journey: Facts, wanted: Wishes, *, hold: bool) -> Choice:
    """Search, and put cards with the reply. The result has no trips if that could not be done."""
    which = {"later_journey": True} if journey is turn.booking["later_journey"] else {}
    now = datetime.fromisoformat(turn.booking["now"])
    for _ in range(_TRIES):
        choice = choosing.choose(wanted, journey, now, partial(turn.use, "search_flights", **which))
        if not (trips := choice.trips):
            return choice
        if trips == turn.memory.listed and turn.readings[-1].has(Label.FRUSTRATED):
            turn.hand_over(notes.NOTHING_NEW)
        if "offers" in turn.use("offer_flights", flight_ids=_ids(trips), hold=hold):
            _introduce(turn, journey, choice, wanted)
            turn.memory.limits, turn.memory.listed = choice.limits, trips
            turn.memory.in_focus = trips[0] if wanted.is_for_one_trip else None
            return choice
    return Choice([])


def _introduce(turn: Answering, journey: Facts, choice: Choice, wanted: Wishes) -> None:
    turn.open()
    turn.say(
        "" if journey["trouble"] else turn.once(Point.FREE, replies.free_to_change(journey)),
        replies.found(journey, choice),
        replies.differences(choice.trips),
        turn.once(Point.HOW_TO_ACCEPT, replies.how_to_accept(turn.booking)),
    )
    if wanted.far_places:
        turn.say_it_cannot(replies.only_near(journey))


def _wishes(turn: Answering, journey: Facts, messages: Messages) -> Wishes | None:
    """Read their wishes. If a date is unclear, ask about it and return None."""
    try:
        return wishes.read(messages, turn.booking, journey, _caught_up(turn, journey))
    except UnreadableDate:
        turn.say(replies.WHICH_DATE)
        turn.needs_buttons = True
        return None


def _caught_up(turn: Answering, journey: Facts) -> Memory:
    """Return the memory, less another journey's wishes, and with cards that others have shown."""
    memory, offers = turn.memory, turn.booking["offers_awaiting_an_answer"]
    if memory.journey != _name(journey):
        memory.journey, memory.limits, memory.listed, memory.in_focus = _name(journey), [], [], None
    origins = {journey["from"], *journey["near_from"]}
    cards = [Trip.of(offer) for offer in offers if "flights" in offer]
    known = [any(_is_for(card, trip) for trip in memory.listed) for card in cards]
    if cards and not all(known) and (memory.listed or cards[0].origin in origins):
        memory.listed, memory.in_focus = cards, None
    return memory


def _picked(wanted: Wishes, memory: Memory, planned: Plan) -> list[Trip]:
    """Return those of the trips shown that their words could mean."""
    if wanted.picked:
        return [wanted.picked]
    if memory.listed and planned.says(Label.SOONEST, Label.LATEST):
        by_time = sorted(memory.listed, key=lambda trip: trip.departs)
        return [by_time[-1 if planned.says(Label.LATEST) else 0]]
    if not any(wanted.readings):
        return [memory.in_focus] if memory.in_focus else memory.listed
    fitting = ([trip for trip in memory.listed if meets(trip, new)] for new in wanted.readings)
    return next(filter(None, fitting), [])


def _show_one(turn: Answering, trip: Trip) -> bool:
    """Show this trip's card again, or make one if it has gone or may not hold its seats.

    Return whether that worked.
    """
    places = (
        place
        for place, offer in enumerate(turn.booking["offers_awaiting_an_answer"], start=1)
        if offer.get("may_hold") and _is_for(Trip.of(offer), trip)
    )
    place = next(places, None)
    is_shown = place and "offers" in turn.use("show_offers_again", only=place)
    if not (is_shown or "offers" in turn.use("offer_flights", flight_ids=_ids([trip]))):
        turn.say(replies.NO_LONGER_AVAILABLE)
        return False
    turn.say(replies.PRESS_ACCEPT_ON_THIS)
    turn.memory.in_focus = trip
    return True


def _messages(turn: Answering) -> Messages:
    journeys = filter(None, [turn.booking["journey_to_rebook"], turn.booking["later_journey"]])
    near = {
        code
        for journey in journeys
        for code in (journey["from"], journey["to"], *journey["near_from"], *journey["near_to"])
    }
    return [(reading, turn.mentions(reading, near)) for reading in turn.readings]


def _before_the_return(messages: Messages) -> Messages:
    """Leave out each message's mentions from where it turns to the return."""
    kept: Messages = []
    for reading, mentions in messages:
        first = next((one.end for one in mentions if one.role != Role.NONE), 0)
        turns = _THE_WAY_BACK.search(reading.text, first)
        end = turns.start() if turns else len(reading.text)
        kept.append((reading, [mention for mention in mentions if mention.start < end]))
    return kept


def _is_for(card: Trip, trip: Trip) -> bool:
    """Whether the card is the trip's. A card leaves out the flights that they keep."""
    return set(card.ids) <= set(trip.ids)


def _ids(trips: list[Trip]) -> list[int | list[int]]:
    return [list(trip.ids) if len(trip.ids) > 1 else trip.ids[0] for trip in trips]


def _name(journey: Facts) -> str:
    return f"{journey['from']}-{journey['to']}"
