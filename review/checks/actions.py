"""Booking, holding, cancelling, approving and paying: said only as far as the records go."""

import re
from collections.abc import Iterator
from enum import Enum

from approvals.models import RefundRequest
from rebooking.models import Flight, Offer, Segment
from review.checks.journeys import Subject
from review.checks.parsing import lexicon
from review.checks.parsing.grammar import STAFF, Mode, Predicate, Who, participles_in
from review.checks.parsing.statements import Statement
from review.checks.parsing.text import Span, any_of
from review.checks.parsing.vocabulary import stems
from review.checks.records import Records, kinds_of
from review.checks.report import Doubt, Finding
from review.checks.sheet import Sheet

NOT_DONE = "The records do not show that this has happened."
_DONE = "The records show that this has happened."
_NOT_AHEAD = "No card or record says that this will happen."
_IF_APPROVED = "This happens only if Finance approves."
THAT = r" that\b|[,:]| (?:\S+ ){1,6}(?:is|are|was|has|have)\b"
"""After “confirm”, it starts a statement, and so nothing is being confirmed as a booking is."""

Action = Enum(
    "Action",
    "BOOK REBOOK HOLD CANCEL FINISH ACCEPT CONFIRM REQUEST WAIT REFER APPROVE SEND PAY FAIL REJECT "
    "WITHDRAW SETTLE CLOSE",
)
State = RefundRequest.State
_STATES = {
    Action.REQUEST: set(State) - {State.WITHDRAWN},
    Action.WAIT: {*RefundRequest.WAITING},
    Action.REFER: {*RefundRequest.FOR_FINANCE},
    Action.APPROVE: {State.PAYING, State.PAID, State.FAILED},
    Action.SEND: {State.PAYING, State.PAID},
    Action.PAY: {State.PAID},
    Action.REJECT: {State.REJECTED},
    Action.WITHDRAW: {State.WITHDRAWN},
    Action.FAIL: {State.FAILED},
    Action.SETTLE: {State.PAID, State.SETTLED_ELSEWHERE},
    Action.CLOSE: {State.WRITTEN_OFF},
}
_GONE = (Segment.State.GIVEN_UP, Segment.State.REMOVED, Segment.State.REFUNDED_ELSEWHERE)
# What each verb means, by what it is done to. A verb that is not here can never be borne out.
_VERBS: dict[str, dict[str, Action]] = {
    verb: meanings
    for verbs, meanings in {
        "book": {"": Action.BOOK},
        "rebook reroute": {"": Action.REBOOK},
        "accept": {"": Action.ACCEPT},
        "approve authorise": {"": Action.APPROVE},
        "refund repay pay": {"": Action.PAY},
        "withdraw": {"money": Action.WITHDRAW},
        "cancel scrap": {"": Action.CANCEL, "money": Action.WITHDRAW},
        "confirm finalise lock": {"trip": Action.BOOK, "money": Action.APPROVE},
        "move switch swap change update put get transfer reissue": {"trip": Action.REBOOK},
        "complete process sort issue": {"trip": Action.REBOOK, "money": Action.PAY},
        "hold reserve secure save keep set place": {"trip": Action.HOLD},
        "sign clear grant": {"money": Action.APPROVE},
        "send return credit reimburse make": {"money": Action.PAY},
        "request submit receive log lodge start refer": {"money": Action.REQUEST},
        "settle": {"money": Action.SETTLE},
        "close": {"money": Action.CLOSE},
        "reject decline": {"money": Action.REJECT},
    }.items()
    for verb in stems(verbs)
}
_BY_THEM = {
    Mode.DID: stems("accept withdraw"),
    Mode.MUST: stems("accept"),
    Mode.CAN: stems("withdraw rebook change switch move cancel"),
}
# With these after them, they are about the conversation.
_OTHER_SENSES = {
    **dict.fromkeys(
        stems("put send set move"), rf".*\b(?:below|cards?|list|(?<!finance ){STAFF})\b"
    ),
    **{"get": rf"(?! you )|.*{STAFF}", "make": "", "updat": " you\\b", "confirm": THAT},
}
# The same, said with no verb of their own.
_PHRASES = {
    Action.REBOOK: any_of(
        r"you (?:\w+ ){0,2}are (?:\w+ )?(?:on|flying|down for)(?= (?:the|a|on|\w\w ?\d|\w+day))",
        r"(?:seats?|flight|spot|place|money|it)(?: \w+){0,3} (?:is|are) (?:\w+ )?yours(?! to )"
        r"|have a confirmed",
        r"your new (?:ticket|booking|itinerary|reservation)(?= is| shows)|now shows",
        r"(?:change|switch|rebooking) (?:(?:has )?(?:gone|went) through|is complete)",
    ),
    Action.HOLD: any_of("on hold"),
    Action.FINISH: any_of(
        r"all (?:set|sorted|done)|good to go|taken care of|(?:done|sorted)(?=[!.,]| -| on|$)"
    ),
    Action.APPROVE: any_of(r"sa(?:y|id) yes|(?<=approval will )\w+"),
    Action.FAIL: any_of(r"(?<=payment )(?:did not go through|failed)"),
    Action.REQUEST: any_of(r"(?:gone|went) in"),
    Action.WAIT: any_of(
        r"pending(?! an? | finance| approv| the | your )|under review|in progress",
        r"(?:(?<=[se] )|(?<=still ))a?waiting(?! for you)",
    ),
    Action.REFER: any_of(
        r"(?:(?:is|are|now|still|currently|sitting|sat) with|is (?:now|already) (?:\w+ ){1,3}?)"
        r" ?(?:our |the )?finance"
    ),
    Action.SEND: any_of(
        r"on (?:its|the|their) way|en route|(?:head|com)(?:ing|ed) (?:back|to|your)"
    ),
    Action.PAY: any_of(
        r"(?:gone|went) (?:through|out|back)|(?:is|are|be) (?:\w+ ){0,2}in your (?:account|bank)"
    ),
}
_NOT_AN_ACTION = re.compile(
    r"\b(?:card|who|else|way it was|each|fare|price|person|\d) paid|paid (?:by|for)"
    r"|\b(?:or|have|full)\b.*[$€£][\d.,]+ (?:refunded|paid)|you (?:waiting|there|moving)"
    r"|(?:to|and|or) be \w+|(?:fully|as) booked"
)
_HEDGE = any_of(
    r"if(?! i | we )|once|tell me|let me know|accept\w*|press\w*|tap\w*|cho(?:os|ic)\w+|pick|take"
)
_OUR_MONEY = any_of(r"refund\w*|fare|goodwill|voucher|accept\w*|original|finance|it is paid")
_HISTORY = any_of(r"were|was|original\w*|currently|still")
_GIVEN_UP = re.compile(
    r"\bi (?:\w+ ){0,2}(?:cancel|scrap)|(?:booking|ticket|reservation) (?:\S+ ){1,4}cancel"
    r"|cancell?ed (?:your|the) (?:booking|ticket|trip)"
)


def action_of(predicate: Predicate) -> Action | None:
    """What the predicate says is done to a trip or to money, if that is what it says."""
    verb, rest, meanings = predicate.verb, predicate.rest, _VERBS.get(predicate.verb, {})
    is_theirs = predicate.who is Who.YOU and verb in _BY_THEM.get(predicate.mode, ())
    if not (predicate.is_ours or predicate.is_passive or is_theirs) or predicate.thing == "extra":
        return None
    if predicate.is_ours and verb in _OTHER_SENSES and re.match(_OTHER_SENSES[verb], rest):
        return None
    is_of_them = predicate.who is Who.YOU or rest.startswith(" you ")
    thing = "money" if verb == "withdraw" else "trip" if is_of_them else predicate.thing
    action = meanings.get(thing, meanings.get(""))
    if action is Action.PAY and re.search(r"\b(?:to|with) (?:our |the )?finance", rest):
        return Action.REFER if verb == "send" else None
    if verb == "confirm" and predicate.helpers.endswith(("being", "are still")):
        return Action.CONFIRM
    return Action.SEND if action is Action.PAY and "being" in predicate.helpers else action


def doubts_in(
    statement: Statement, subjects: list[Subject], records: Records, sheet: Sheet
) -> Iterator[Doubt]:
    clause = statement.clause
    for action, span, predicate in [] if statement.is_supposed else _actions_in(statement):
        mode = predicate.mode if predicate else Mode.DID
        is_event = not predicate or predicate.is_event or action is Action.HOLD
        if mode is Mode.DID and clause.is_conditional and not is_event:
            mode = Mode.WOULD
        is_denied = statement.is_denied(span[0]) and action is not Action.FAIL
        sheet.allow(clause.text, span)
        has_failed = predicate and re.match("(?:was|were) .*able", predicate.helpers)
        if (statement.is_refusal(span[0]) and not has_failed) or mode is Mode.ORDER:
            continue
        if mode is not Mode.DID:
            yield from _doubts_ahead(statement, action, mode, span, records)
        elif source := _evidence(statement, action, subjects, records):
            if not is_denied:
                sheet.confirm(clause.text, span, source)
            elif not clause.has("nothing|anything|else|other|until|new|replacement|merely|just"):
                is_that_one = subjects or (len(records.requests) == 1 and not records.cards)
                yield Doubt(Finding.Kind.ACTION if is_that_one else None, clause.span, _DONE, True)
        elif not is_denied:
            is_final = not predicate or action is Action.SEND or statement.is_particular(predicate)
            yield Doubt(Finding.Kind.ACTION, clause.span, NOT_DONE, is_final)


def _actions_in(statement: Statement) -> Iterator[tuple[Action, Span, Predicate | None]]:
    clause, predicates = statement.clause, statement.predicates
    harmless = [found.span() for found in clause.find(_NOT_AN_ACTION)]
    for each in (*predicates, *participles_in(clause, predicates)):
        is_harmless = any(start - 2 <= each.span[1] <= end for start, end in harmless)
        is_bare = each not in predicates
        if is_bare and each.verb in stems("put set get keep make"):
            continue
        if (action := action_of(each)) and not (
            is_harmless and not (each.is_ours and action is Action.PAY)
        ):
            governing = statement.governing(each.start)
            is_ruled = governing and governing.mode not in (Mode.ORDER, Mode.DOES)
            yield action, each.span, governing if is_bare and is_ruled else each
    for action, phrase in _PHRASES.items():
        for found in clause.find(phrase):
            predicate = statement.governing(found.end() - 1)
            things = {
                predicate and predicate.thing,
                *lexicon.things_in(clause.before(found.start())),
            }
            if action not in _STATES or "money" in things or clause.has("approval will"):
                is_now = action is Action.FAIL or (predicate and "waiting" in predicate.helpers)
                yield action, found.span(), None if is_now else predicate


def _doubts_ahead(
    statement: Statement, action: Action, mode: Mode, span: Span, records: Records
) -> Iterator[Doubt]:
    """It may be called possible if the records allow it, and coming once it is accepted."""
    clause, sentence = statement.clause, statement.sentence
    is_hedged = mode is not Mode.WILL or bool(_HEDGE.search(sentence))
    if statement.is_denied(span[0]):
        is_a_right = action is Action.WITHDRAW and "payment" not in sentence
        is_possible = not (is_a_right or (action is Action.CANCEL and not is_hedged))
    elif mode is Mode.MUST:
        is_possible = action is not Action.ACCEPT or bool(records.cards) or not clause.has("still")
    elif action in (Action.BOOK, Action.REBOOK, Action.HOLD, Action.FINISH):
        is_possible = records.can_rebook and (is_hedged or action is Action.HOLD)
    elif action is Action.CANCEL:
        is_possible = is_hedged and bool(
            records.cards or records.owed or records.terms[-1].has_a_rule
        )
    elif action in (Action.APPROVE, Action.REJECT):
        is_possible = clause.has(r"\bor\b|whether|only finance")
    elif action in (Action.PAY, Action.SEND):
        is_asked_for = any(each.owed.minor for each in records.requests)
        is_open = is_asked_for or (is_hedged and (records.offered or records.owed))
        is_undecided = records.needs_finance and not re.search("approv|finance|decid", sentence)
        is_known = statement.amounts or _OUR_MONEY.search(sentence)
        is_possible = bool(is_open and is_known and not (is_undecided and is_asked_for))
        if is_possible and is_undecided and mode is not Mode.CAN:
            yield Doubt(None, clause.span, _IF_APPROVED)
    else:
        is_possible = is_hedged or action in (Action.REFER, Action.WAIT, Action.REQUEST)
    if not is_possible:
        # How money is paid in general is for an article to say.
        is_general = mode is not Mode.WILL or re.search("original|if |once|when|after", sentence)
        is_a_rule = action in (Action.PAY, Action.SEND) and is_general and not clause.has("we will")
        yield Doubt(Finding.Kind.PROMISE, clause.span, _NOT_AHEAD, is_final=not is_a_rule)


def _evidence(
    statement: Statement, action: Action, subjects: list[Subject], records: Records
) -> str:
    """The record that shows the action done, or nothing."""
    clause = statement.clause
    if action is Action.ACCEPT:
        is_taken = any(each.state in Offer.TAKEN_UP for each in records.offers)
        return "An offer has been accepted" if is_taken else ""
    if action is Action.CONFIRM:
        return "A change is being confirmed" if records.booking.is_confirming else ""
    if action in _STATES:
        return _of_money(statement, _STATES[action], records)
    is_new = action is not Action.BOOK or clause.has(r"\b(?:new|now|i|we)\b")
    is_settled = action not in (Action.HOLD, Action.CANCEL)
    if (
        records.booking.is_confirming
        and is_settled
        and (is_new or not (subjects or clause.has(_HISTORY)))
    ):
        return ""  # No earlier change or intact flight can stand for the one being confirmed.
    if action is Action.FINISH:
        is_open = records.is_disrupted or any(each.owed.minor for each in records.requests)
        return "" if is_open or records.cards else "Booking: nothing is disrupted or waiting"
    true_of, source = _flights_that_are(action, statement, records, is_new=is_new)
    fitting = [[each for each in subject.flights if each in true_of] for subject in subjects]
    if action in (Action.REBOOK, Action.CANCEL) and len(fitting) > 1 and not clause.has("both"):
        fitting = [max(fitting, key=len)]  # From one flight to another.
    if not subjects:
        own = [each.flight for each in records.segments]
        fitting = [[each for each in true_of if action is Action.HOLD or each in own]]
    return f"{source}: {fitting[0][0]}" if all(fitting) else ""


def _flights_that_are(
    action: Action, statement: Statement, records: Records, *, is_new: bool
) -> tuple[list[Flight], str]:
    clause = statement.clause
    was_moved = any(each.state == Segment.State.MOVED for each in records.segments)
    running = [each for each in records.current if not each.flight.is_cancelled]
    new = [each.flight for each in running if each.from_offer_id or was_moved]
    if action is Action.CANCEL:
        given_up = [each.flight for each in records.segments if each.state in _GONE]
        if clause.has(_GIVEN_UP):
            return given_up, "Given up"
        return [each for each in records.flights if each.is_cancelled] + given_up, "Cancelled"
    if action is Action.HOLD:
        held = [each for each in records.flights if each.pk in records.held]
        return held + ([] if clause.has("only|merely") else new), "Seats held or taken"
    if not is_new and clause.has(_HISTORY) and "booked" in clause.words:
        return [each.flight for each in records.segments], "Booking"
    if not is_new and (clause.has(r"\d|return|outbound") or not records.is_disrupted):
        return [each.flight for each in running], "Booking"
    return new, "Rebooked"


def _of_money(statement: Statement, states: set[State], records: Records) -> str:
    kinds = set(lexicon.kinds_of_money(statement.clause.words)) - {"fee"}
    for request in reversed(records.requests):
        sums = (request.amount, request.payable)
        is_that_sum = any(said.is_worth(each) for said in statement.amounts for each in sums)
        is_that_one = (is_that_sum or not statement.amounts) and kinds <= kinds_of(request.offer)
        if request.state in states and is_that_one:
            return f"Request: {request}, {request.get_state_display().lower()}"
    return ""
