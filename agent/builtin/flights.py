"""The built-in engine's answers about other flights: finding them, and taking one up."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain

from agent.builtin import choosing, directions, notes, replies, wishes
from agent.builtin.answering import Answering
from agent.builtin.choosing import Choice
from agent.builtin.clauses import Clause, Want
from agent.builtin.directions import Messages
from agent.builtin.limits import Trip, meets
from agent.builtin.memory import Memory, Point, Share
from agent.builtin.plan import Plan
from agent.builtin.timing import UnreadableDate
from agent.builtin.whom import Ask
from agent.builtin.wishes import Wishes
from agent.language.reading import Label, Role
from agent.tools.base import MAX_FLIGHT_CARDS
from agent.tools.facts import Facts

_TRIES = 2
"""A flight can fill between the search and the hold."""
_THE_WAY_BACK = re.compile(r"\b(?:return\w*|inbound|back|home)\b", re.IGNORECASE)
_THE_WAY_OUT = re.compile(r"\b(?:out(?:bound|ward|going)|(?:way|flight) there)\b", re.IGNORECASE)
_GET_US_THERE = re.compile(r"\b(?:get|fly) (?:us|me) (?:down|out|there)\b", re.IGNORECASE)
_ONLY = re.compile(r"\b(?:only|just|keep|leave (?:my|the|our))\b", re.IGNORECASE)
_FROM_TODAY = re.compile(r"\b(?:today|tonight|tomorrow|this|next)\b", re.IGNORECASE)
_PUT_OFF = re.compile(r"\b(?:push|extend|delay|postpone|longer)", re.IGNORECASE)


def offer(turn: Answering, planned: Plan, *, hold: bool) -> None:
    """Find the flights that they ask for, and put cards for them with the reply."""
    outbound, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    if outbound is None:
        turn.hand_over(notes.NOTHING_TO_CHANGE)
    if turn.booking["child_alone"]:
        turn.hand_over(notes.CHILD_ALONE)
    messages = turn.messages()
    is_the_return = back and _is_about_the_return(turn, planned)
    if back and (sides := _both_ways(turn, planned, messages, is_the_return=bool(is_the_return))):
        if not _offer_for(turn, outbound, sides[0], hold=hold, homeward=sides[1]):
            # Accepting one card withdraws the rest, so the two journeys are changed in turn.
            turn.say_it_cannot(replies.about_the_return(back))
        return
    _offer_for(turn, back if is_the_return else outbound, messages, hold=hold)


def offer_to_each(turn: Answering, asks: list[Ask], said: list[Clause], *, hold: bool) -> None:
    """Put two parts of the party on the flights that each asks for, with one card."""
    skipped, chosen = turn.skipped, []
    for ask in asks:
        turn.skipped = [
            *skipped,
            *((c.reading, c.start, c.end) for c in said if c not in ask.clauses),
        ]
        with turn.about(Share(passengers=ask.passengers)):
            journey = turn.booking["journey_to_rebook"]
            if not turn.may_serve_the_part():
                return
            _check_it_can_change(turn, journey)
            if (wanted := _wishes(turn, journey, turn.messages())) is None:
                return
            choice = Choice([wanted.picked]) if wanted.picked else _choose(turn, journey, wanted)
            if not choice.trips:
                turn.hand_over(notes.no_seats(journey, choice.why_not))
            chosen.append(replace(choice, trips=[_for(choice.trips[0], journey)]))
    one, other = (choice.trips[0] for choice in chosen)
    trip = one.model_copy(update={"others": other})
    if one.ids == other.ids:
        trip = one.model_copy(update={"passengers": (*one.passengers, *other.passengers)})
    if "offers" not in (offered := _make_cards(turn, [trip], hold=hold)):
        turn.hand_over(notes.refusal("different flights for two parts of the party", offered))
    unmet = [limit for choice in chosen for limit in choice.unmet]
    turn.open()
    turn.say(
        replies.found(turn.booking["journey_to_rebook"], Choice([trip], unmet=unmet)),
        replies.who_is_on_what(turn.booking, offered["offers"][0]),
        turn.once(Point.HOW_TO_ACCEPT, replies.how_to_accept(turn.booking)),
    )
    memory = turn.memory
    memory.limits, memory.listed, memory.in_focus, memory.flying = [], [trip], trip, frozenset()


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
    if turn.open_choices and "offers" in turn.use("show_offers_again"):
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
        if (wanted := _wishes(turn, journey, turn.messages())) is None:
            return
        picked = _picked(wanted, turn.memory, planned)
        has_no_rival = len(turn.open_choices) <= 1 or is_named(turn)
        if (
            len(picked) == 1
            and (has_no_rival or turn.memory.in_focus)
            and _show_one(turn, picked[0])
        ):
            return
        names_another = any(wanted.readings) and (not picked or picked != turn.memory.listed)
    offers, whose = turn.booking["offers_awaiting_an_answer"], sorted(turn.part.passengers)
    can_repeat = offers and not names_another
    if whose and not any("flights" in card and card.get("passengers") == whose for card in offers):
        can_repeat = turn.memory.latest is Want.REFUND and can_repeat
    if can_repeat and "offers" in turn.use("show_offers_again"):
        turn.say(replies.PRESS_ACCEPT)
    elif journey and (journey["trouble"] or (names_another and journey["changing"]["is_free"])):
        offer(turn, planned, hold=True)


def is_named(turn: Answering) -> bool:
    """Whether the messages name a flight, by its time, place or position."""
    return _names_a_flight(turn.messages())


def _is_about_the_return(turn: Answering, planned: Plan) -> bool:
    """Whether they name the return, or are going on about it."""
    outbound, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    if _THE_WAY_OUT.search(turn.english) and not _THE_WAY_BACK.search(turn.english):
        return False
    may_go_on = not outbound["trouble"] or planned.says(Label.LATER, Label.EARLIER, Label.OTHERS)
    return planned.says(Label.RETURN) or (may_go_on and turn.memory.journey == _name(back))


def _both_ways(
    turn: Answering, planned: Plan, messages: Messages, *, is_the_return: bool
) -> tuple[Messages, Messages] | None:
    """Return what they say of the outbound and of the return, if both are to move."""
    outbound, back = turn.booking["journey_to_rebook"], turn.booking["later_journey"]
    out, home = directions.out_and_back(messages)
    names_both = all(_names_a_flight(side) for side in (out, home))
    today = datetime.fromisoformat(turn.booking["now"]).date()
    is_plain = outbound["trouble"] and (
        directions.names_another_return(out, home, back, today)
        or (is_the_return and _GET_US_THERE.search(turn.english))
    )
    if planned.says(Label.BOTH_WAYS) or (names_both and is_the_return) or is_plain:
        return out, home
    is_under_way = turn.memory.listed and turn.memory.journey == _name(outbound)
    is_moving = is_under_way and turn.memory.return_limits is not None
    moves_only_with_it = is_under_way and outbound["trouble"] and not back["changing"]["is_free"]
    if is_the_return and (is_moving or moves_only_with_it):
        return [], messages
    return (messages, []) if is_moving and not _ONLY.search(turn.english) else None


def _check_it_can_change(turn: Answering, journey: Facts | None) -> None:
    if journey is None:
        turn.hand_over(notes.NOTHING_TO_CHANGE)
    if not journey["changing"]["is_free"]:
        turn.hand_over(notes.cost("change their flight", journey["changing"]))
    if not turn.part.passengers <= set(journey.get("passengers", turn.part.passengers)):
        turn.hand_over(notes.PART_OF_THE_PARTY)  # They are on different flights already.


def _offer_for(
    turn: Answering,
    journey: Facts,
    messages: Messages,
    *,
    hold: bool,
    homeward: Messages | None = None,
) -> bool:
    """Offer flights for one journey, with a return if `homeward` is given and it may be moved.

    Return whether they move the return.
    """
    _check_it_can_change(turn, journey)
    if (wanted := _wishes(turn, journey, messages)) is None:
        return False
    if wanted.insists_on_a_far_place:
        turn.hand_over(notes.elsewhere(journey, wanted.far_places))
    if homeward is None and wanted.picked and _show_one(turn, wanted.picked):
        return False
    if homeward is not None and not messages:
        wanted.picked = turn.memory.in_focus or turn.memory.listed[0]
    choice = _show_the_best(turn, journey, wanted, hold=hold, homeward=homeward)
    if not choice.trips:
        turn.hand_over(notes.no_seats(journey, choice.why_not))
    return choice.moves_the_return


def _show_the_best(
    turn: Answering, journey: Facts, wanted: Wishes, *, hold: bool, homeward: Messages | None = None
) -> Choice:
    """Search, and put cards with the reply. The result has no trips if that could not be done."""
    memory = turn.memory
    for _ in range(_TRIES):
        if homeward is not None and wanted.picked:
            choice = Choice([wanted.picked], memory.limits)
        else:
            choice = _choose(turn, journey, wanted, may_divide=homeward is None)
        if homeward is not None and choice.trips and journey["trouble"]:
            choice = _with_a_return(turn, journey, choice, homeward)
        if not (choice.trips or choice.division):
            return choice
        together = [_for(trip, journey) for trip in choice.trips]
        batches = [together]
        if choice.division:
            batches = [together[: MAX_FLIGHT_CARDS - 1], [choice.division]]
            batches = batches[::-1] if memory.may_part else batches
        if [*chain(*batches)] == memory.listed and turn.readings[-1].has(Label.FRUSTRATED):
            turn.hand_over(notes.NOTHING_NEW)
        trips, cards = list[Trip](), list[Facts]()
        for batch in filter(None, batches):
            if made := _make_cards(turn, batch, hold=hold).get("offers"):
                trips, cards = [*trips, *batch], [*cards, *made]
        if trips:
            choice = replace(choice, trips=trips)
            _introduce(turn, journey, choice, wanted, cards)
            memory.limits, memory.listed = choice.limits, trips
            memory.return_limits = choice.return_limits
            memory.in_focus = trips[0] if wanted.is_for_one_trip else None
            return choice
    return Choice([])


def _choose(turn: Answering, journey: Facts, wanted: Wishes, *, may_divide: bool = False) -> Choice:
    """Search for a journey's passengers. Those who were named, or who refuse, are not divided."""
    was_named = turn.part.passengers and turn.memory.latest is Want.FLIGHTS
    is_divisible = (
        turn.booking["may_divide"] and not was_named and turn.memory.may_part is not False
    )
    together = turn.booking["may_divide"] and not (may_divide and is_divisible)
    search = _search_for(turn, journey, **({"together": True} if together else {}))
    return choosing.choose(wanted, journey, datetime.fromisoformat(turn.booking["now"]), search)


def _search_for(turn: Answering, journey: Facts, **more: object) -> Callable[..., Facts]:
    which: Facts = {"later_journey": True} if journey is turn.booking["later_journey"] else {}
    if any("passengers" in one for one in (journey, *turn.booking["journeys"])):
        which = Share(passengers=journey.get("passengers", ()), journey=journey["from"]).arguments
    return partial(turn.use, "search_flights", **which, **more)


def _with_a_return(turn: Answering, journey: Facts, choice: Choice, homeward: Messages) -> Choice:
    """Add the return that they ask for. Its weekday is the first one after the new outbound."""
    back, memory = turn.booking["later_journey"], turn.memory
    now, since = datetime.fromisoformat(turn.booking["now"]), choice.trips[0].arrives
    if _PUT_OFF.search(turn.english):
        since = max(since, datetime.fromisoformat(back["was_to_depart"]))
    words = " ".join(r.text[m.start : m.end] for r, found in homeward for m in found)
    booking = (
        turn.booking if _FROM_TODAY.search(words) else turn.booking | {"now": since.isoformat()}
    )
    shown = [trip.back for trip in memory.listed if trip.back]
    try:
        remembered = Memory(limits=memory.return_limits or [], listed=shown)
        wanted = wishes.read(homeward, booking, back, remembered)
    except UnreadableDate:
        return choice
    return choosing.with_a_return(choice, wanted, back, now, _search_for(turn, journey))


def _for(trip: Trip, journey: Facts) -> Trip:
    """Return the trip as one for the journey's passengers."""
    return trip.model_copy(
        update={"passengers": tuple(journey.get("passengers", ())), "others": None}
    )


def _make_cards(turn: Answering, trips: list[Trip], **more: object) -> Facts:
    """Offer trips that are for the same passengers, or one that divides them."""
    whose: Facts = {"passengers": list(trips[0].passengers)} if trips[0].passengers else {}
    if others := trips[0].others:
        whose |= {"other_passengers": list(others.passengers), "other_flight_ids": list(others.ids)}
    return turn.use("offer_flights", flight_ids=_ids(trips), **whose, **more)


def _introduce(
    turn: Answering, journey: Facts, choice: Choice, wanted: Wishes, cards: list[Facts]
) -> None:
    turn.open()
    turn.say(
        "" if journey["trouble"] else turn.once(Point.FREE, replies.free_to_change(journey)),
        replies.found(journey, choice, replies.names(turn.booking, journey.get("passengers"))),
        *(replies.division(turn.booking, card, is_all=len(cards) == 1) for card in cards),
        replies.differences(cards),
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
        memory.return_limits = None
    origins = {journey["from"], *journey["near_from"]}
    cards = [Trip.of(offer) for offer in offers if "flights" in offer]
    if whose := turn.part.passengers:
        cards = [card for card in cards if card.others or whose <= set(card.passengers or whose)]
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
    if (whose := turn.part.passengers) and whose <= set(trip.passengers or whose):
        trip = _for(trip, {"passengers": sorted(whose)})
    places = (
        place
        for place, offer in enumerate(turn.booking["offers_awaiting_an_answer"], start=1)
        if offer.get("may_hold") and _is_for(Trip.of(offer), trip)
    )
    place = next(places, None)
    is_shown = place and "offers" in turn.use("show_offers_again", only=place)
    if not (is_shown or "offers" in _make_cards(turn, [trip])):
        turn.say(replies.NO_LONGER_AVAILABLE)
        return False
    turn.say(replies.this_one(turn.booking, () if trip.others else trip.passengers))
    turn.memory.in_focus = trip
    return True


def _names_a_flight(messages: Messages) -> bool:
    return any(mention.role != Role.NONE for _, found in messages for mention in found)


def _is_for(card: Trip, trip: Trip) -> bool:
    """Whether the card is the trip's. A card leaves out the flights that they keep."""
    cards, trips = ([one, one.others] if one.others else [one] for one in (card, trip))
    return len(cards) == len(trips) and all(
        any(
            set(one.ids) <= set(other.ids) and set(one.passengers) == set(other.passengers)
            for other in trips
        )
        for one in cards
    )


def _ids(trips: list[Trip]) -> list[int | list[int]]:
    return [list(trip.ids) if len(trip.ids) > 1 else trip.ids[0] for trip in trips]


def _name(journey: Facts) -> str:
    return f"{journey['from']}-{journey['to']}"
