"""Answers a passenger's messages, part by part, or hands them over.

Like a language model, it has only the record to go on and only the tools to act through.
"""

from dataclasses import replace

from agent.builtin import flights, money, notes, parts, plan, replies, simple_parts
from agent.builtin.answering import Answering
from agent.builtin.clauses import Want
from agent.builtin.memory import Pending, Point, Share
from agent.builtin.parts import Parts
from agent.builtin.plan import Plan
from agent.language.reading import SURE_ENOUGH, Label

_CHANGES_THE_TRIP = {Label.FLIGHTS, Label.ACCEPT, Label.REFUND, Label.CREDIT}
_NEWS = {Label.STATUS, Label.WHY, Label.CONNECTION}
_NEEDS_A_SETTLED_TRIP = {*_CHANGES_THE_TRIP, *_NEWS, Label.REFUND_QUESTION}
_HOW_TO_ACCEPT = "How do I confirm an option?"


def answer(turn: Answering) -> float:
    """Write the reply into `turn`, and return the confidence that it is the right next step."""
    turn.memory.catch_up(turn.booking["flights"])
    pending, turn.memory.pending = turn.memory.pending, None
    journey = turn.booking["journey_to_rebook"]
    is_stranded = bool(journey and journey["trouble"])
    is_new = not (turn.memory.listed or turn.open_choices)
    planned = plan.make(turn.readings, has_yet_to_see_options=is_stranded and is_new)
    if planned.says(Label.STAFF):
        turn.hand_over(notes.ONLY_STAFF_CAN)
    if (
        pending == Pending.REFUND
        and Label.ACCEPT in planned.requests
        and not flights.is_named(turn)
    ):
        requests = planned.requests - {Label.ACCEPT, Label.FLIGHTS} | {Label.REFUND}
        planned = replace(planned, requests=requests)
    is_settled = "change_being_confirmed" not in turn.booking
    read = simple_parts.read if simple_parts.applies(turn) else parts.read
    try:
        whose = read(turn, planned) if is_settled else Parts(planned)
    except parts.Asked:
        return max(planned.confidence, SURE_ENOUGH)
    planned = whose.planned
    if planned.says(Label.NO_REFUND, Label.REFUND):
        turn.memory.refuses_a_refund = Label.REFUND not in planned.requests

    if planned.confidence < SURE_ENOUGH or planned.says(Label.FOREIGN):
        _ask_what_they_want(turn, planned, has_asked=pending == Pending.QUESTION)
    elif not is_settled and planned.requests & _NEEDS_A_SETTLED_TRIP:
        turn.say(replies.still_confirming(turn.booking))
    else:
        _answer_each_part(turn, whose, set(planned.requests), is_stranded=is_stranded)
    if turn.needs_buttons or planned.may_need_staff:
        turn.use("show_buttons")
    return planned.confidence


def _ask_what_they_want(turn: Answering, planned: Plan, *, has_asked: bool) -> None:
    if has_asked:
        turn.hand_over(notes.not_understood(planned.confidence))
    if planned.shows_options:  # Cards can be used by someone who cannot make themselves understood.
        flights.offer_unasked(turn, needs_a_flight=planned.says(Label.FOREIGN))
    elif turn.booking["offers_awaiting_an_answer"]:
        turn.use("show_offers_again")
    if planned.says(Label.FOREIGN):
        turn.say(replies.WHICH_LANGUAGE)
    else:
        turn.say(turn.once(Point.SORRY, replies.sorry(turn.booking)), replies.WHAT_DO_YOU_NEED)
    turn.memory.pending, turn.needs_buttons = Pending.QUESTION, True


def _answer_each_part(
    turn: Answering, whose: Parts, requests: set[Label], *, is_stranded: bool
) -> None:
    planned = whose.planned
    if requests & _NEWS:
        _give_news(turn, requests)
    if requests & {Label.ACCEPT, Label.FLIGHTS} or planned.shows_options:
        _answer_about_flights(turn, whose, requests)
    money.answer(turn, requests, whose.refund)
    if Label.FEE in requests:
        _say_what_a_change_costs(turn)
    if Label.BUTTON in requests:
        _explain_the_page(turn)
    if Label.POLICY in requests:
        _quote_the_rules(turn)
    if not turn.paragraphs:
        _acknowledge(turn, requests, is_stranded=is_stranded)
    elif requests & {*_CHANGES_THE_TRIP, *_NEWS} or planned.shows_options:
        turn.say(turn.once(Point.ALSO_OWED, replies.also_owed(turn.booking, turn.offered)))


def _answer_about_flights(turn: Answering, whose: Parts, requests: set[Label]) -> None:
    planned, moves = whose.planned, whose.moves
    if len(moves) > 1:
        flights.offer_to_each(turn, moves, whose.clauses, hold=planned.is_to_be_moved)
        return
    if whose.moves_were_named or whose.refund.arguments:
        others = (c for c in whose.clauses if c.want in (Want.KEEP, Want.REFUND))
        turn.skipped += [(clause.reading, clause.start, clause.end) for clause in others]
    with turn.about(Share(passengers=moves[0].passengers) if moves else Share()):
        if not turn.may_serve_the_part():
            return
        if Label.ACCEPT in requests and not (
            Label.REFUND in requests and not flights.is_named(turn)
        ):
            flights.take_up(turn, planned)
        elif Label.FLIGHTS in requests:
            flights.offer(turn, planned, hold=planned.is_to_be_moved)
        elif planned.shows_options:
            flights.offer_unasked(turn, needs_a_flight=requests <= {Label.STRANDED})
    is_divided = any(trip.others for trip in turn.memory.listed)
    if whose.may_part and turn.has_cards and not (moves or is_divided):
        turn.say(replies.NO_DIVISION if turn.booking["may_divide"] else replies.STAFF_DIVIDE)


def _give_news(turn: Answering, requests: set[Label]) -> None:
    booking = turn.booking
    turn.say(
        turn.once(Point.SORRY, replies.APOLOGY if replies.sorry(booking) else ""),
        replies.status(booking, every_flight=Label.STATUS in requests),
        replies.cause(booking) if Label.WHY in requests else "",
        replies.connections(booking, were_asked_about=Label.CONNECTION in requests),
    )
    if Label.CONNECTION in requests and not booking["connections"]:
        turn.quote()
    turn.open()
    if Label.STATUS in requests:
        is_open = bool(turn.open_choices)
        turn.say(
            replies.requests(booking), replies.waiver(booking), replies.NOT_YET if is_open else ""
        )


def _say_what_a_change_costs(turn: Answering) -> None:
    journey = turn.booking["journey_to_rebook"]
    if journey and journey["changing"]["is_free"]:
        turn.say("" if turn.has_said(replies.NO_CHARGE) else replies.free_to_change(journey))
    elif journey and journey["changing"]["has_a_rule"]:
        turn.say_it_cannot(journey["changing"]["terms"])
    else:
        _quote_the_rules(turn)


def _explain_the_page(turn: Answering) -> None:
    if not (turn.quote() or turn.quote(_HOW_TO_ACCEPT)):
        turn.say(replies.PRESS_ACCEPT)
    if turn.booking["offers_awaiting_an_answer"] and not turn.has_cards:
        turn.use("show_offers_again")
    turn.needs_buttons = not turn.booking["offers_awaiting_an_answer"]


def _quote_the_rules(turn: Answering) -> None:
    if turn.quote():
        return
    if not turn.paragraphs:
        turn.hand_over(notes.NO_ARTICLE)
    turn.say_it_cannot(replies.NO_ARTICLE)


def _acknowledge(turn: Answering, requests: set[Label], *, is_stranded: bool) -> None:
    """Answer a message that asks for nothing."""
    if Label.THANKS in requests:
        turn.say(replies.YOU_ARE_WELCOME)
    elif Label.KEEP in requests:
        turn.say(replies.TAKE_YOUR_TIME)
    elif is_stranded:
        flights.remind(turn, is_upset=Label.STRANDED in requests)
    else:
        turn.say(replies.SYMPATHY if Label.STRANDED in requests else "")
        _give_news(turn, {Label.STATUS})
        turn.needs_buttons = True
