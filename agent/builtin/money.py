"""The built-in engine's answers about money: refunds, compensation, care, expenses and goodwill."""

from agent.builtin import notes, replies
from agent.builtin.answering import Answering
from agent.builtin.memory import Pending, Point, Share
from agent.language import sums
from agent.language.reading import Label
from rebooking.core.money import Money

# What to look up in the articles. An airline may have reworded them, so these are searches.
_REFUND_TIME = "How long does a refund take?"
_ARTICLES = {
    Label.MEAL: "Do I get food or a meal voucher while I wait?",
    Label.HOTEL: "Will you pay for a hotel if I am stranded overnight?",
    Label.EXPENSES: "How do I claim expenses and send my receipts?",
}
_CARE = {Label.MEAL: "meal", Label.HOTEL: "hotel"}


def answer(turn: Answering, requests: set[Label], part: Share) -> None:
    """Answer whichever of the requests are about money. A refund is for `part` of the booking."""
    if requests & {Label.REFUND, Label.CREDIT, Label.REFUND_QUESTION}:
        with turn.about(part):
            _answer_about_the_fare(turn, requests)
    if Label.REFUND_WHEN in requests:
        _say_when_it_is_paid(turn)
    if Label.COMPENSATION in requests:
        _compensation(turn)
    if wanted := [label for label in _CARE if label in requests]:
        _care(turn, wanted)
    if Label.GOODWILL in requests:
        _goodwill(turn)
    if Label.EXPENSES in requests:
        _expenses(turn)
    if Label.VOUCHER_HELP in requests and not turn.quote(f"My voucher: {turn.text}"):
        turn.hand_over(notes.NO_ARTICLE)


def _answer_about_the_fare(turn: Answering, requests: set[Label]) -> None:
    if not turn.may_serve_the_part():
        return
    if not (turn.booking["refund_owed"] or turn.booking["cancelling"]):
        turn.hand_over(notes.ONE_PRICE)
    if requests & {Label.REFUND, Label.CREDIT}:
        _refund(turn, wants_credit=Label.REFUND not in requests)
    else:
        _say_what_refund_there_is(turn)


def _refund(turn: Answering, *, wants_credit: bool) -> None:
    booking, terms = turn.booking, turn.booking["cancelling"]
    if booking["refund_owed"]:
        offered = turn.use("offer_refund", **turn.part.arguments)
        if "offers" not in offered:
            turn.hand_over(notes.refusal("a refund", offered))
        turn.say(turn.once(Point.SORRY, replies.sorry(booking)))
        was_just_named = turn.has_said(replies.right_to_refund(booking, turn.part))
        turn.say(replies.refund_offered(offered, booking, turn.part, was_just_named=was_just_named))
        turn.memory.said.add(Point.REFUND)
        if wants_credit:
            turn.say_it_cannot(replies.NO_CREDIT)
    elif _has_asked_for_the_fare(turn) or booking["refund_is_elsewhere"]:
        turn.say(replies.requests(booking), booking["refund_is_elsewhere"])
    elif not terms["is_free"]:
        turn.hand_over(notes.cost("have money back", terms))
    elif "offers" in (offered := turn.use("offer_cancellation", **turn.part.arguments)):
        turn.say(replies.cancellation_offered(offered, booking, turn.part))
    else:
        turn.hand_over(notes.refusal("cancellation", offered))


def _say_what_refund_there_is(turn: Answering) -> None:
    """Answer a question about a refund, without making an offer (spec 6.2)."""
    booking, terms = turn.booking, turn.booking["cancelling"]
    owed = replies.right_to_refund(booking, turn.part)
    if could_have := owed or replies.free_to_cancel(booking, turn.part):
        turn.say("" if turn.has_said(could_have) else could_have)
        turn.memory.said.add(Point.REFUND)
        turn.memory.pending = None if turn.has_cards else Pending.REFUND
        turn.needs_buttons = True
    elif _has_asked_for_the_fare(turn):
        turn.say(replies.requests(booking))
    elif terms["has_a_rule"]:
        turn.say_it_cannot(terms["terms"])
    elif not turn.quote():
        turn.hand_over(notes.cost("have money back", terms))


def _say_when_it_is_paid(turn: Answering) -> None:
    if turn.booking["refund_requests"] or not turn.has_cards:
        turn.say(replies.requests(turn.booking) or replies.NO_REQUEST)
    turn.quote(f"{_REFUND_TIME} {turn.text}")
    if turn.booking["refund_owed"] and not turn.has_cards:
        turn.say(turn.once(Point.REFUND, replies.right_to_refund(turn.booking)))
        turn.memory.pending, turn.needs_buttons = Pending.REFUND, True


def _compensation(turn: Answering) -> None:
    booking = turn.booking
    turn.open()
    if _is_owed(turn, "compensation") or "compensation" in booking["for_staff_to_decide"]:
        offered = turn.use("offer_compensation")  # It hands over if staff must decide.
        if "offers" not in offered:
            turn.hand_over(notes.refusal("compensation", offered))
        turn.say(replies.owed_offered(offered, booking))
        turn.offered.add("compensation")
    elif booking["compensation_may_follow"]:
        turn.say(replies.COMPENSATION_MAY_FOLLOW)
        turn.offered.add("compensation")
    else:
        turn.say(
            booking["why_no_compensation"] or replies.requests(booking) or replies.NO_COMPENSATION
        )
        if not booking["laws"]:  # Nothing is wrong with their trip, so they may be asking ahead.
            turn.quote()
    turn.say(turn.once(Point.ALSO_OWED, replies.also_owed(booking, turn.offered)))


def _care(turn: Answering, wanted: list[Label]) -> None:
    booking = turn.booking
    owed = " ".join(debt["what"].lower() for debt in booking["also_owed"] if debt["kind"] == "care")
    needs_staff = any(_CARE[label] in " ".join(booking["for_staff_to_decide"]) for label in wanted)
    if owed or needs_staff:
        turn.open()
        offered = turn.use("offer_care")  # It hands over if staff must decide.
        if "offers" not in offered:
            turn.hand_over(notes.refusal("a meal or a hotel", offered))
        turn.say(replies.care_offered(booking))
        turn.offered.add("care")
    for label in wanted:
        if _CARE[label] not in owed:
            turn.say(replies.NO_VOUCHER[_CARE[label]])
            turn.quote(_ARTICLES[label])
            turn.needs_buttons = True


def _goodwill(turn: Answering) -> None:
    named = _sums_named(turn)
    if len(named) != 1 or "compensation" in turn.offered:
        turn.say_it_cannot(replies.NO_GESTURE)
        return
    asked = f"{named[0]} as goodwill"
    offered = turn.use(
        "offer_goodwill",
        amount=str(named[0].decimal),
        currency=named[0].currency,
        summary=f"They ask for {asked}.",
        uncertain="The sum is the passenger's own, and rests on no receipt.",
    )
    if "offers" not in offered:
        turn.hand_over(notes.refusal(asked, offered))
    turn.say(replies.goodwill_offered(offered))


def _expenses(turn: Answering) -> None:
    """Point to the page's form, which only a disrupted booking has."""
    if not (turn.booking["can_claim_expenses"] and turn.quote(_ARTICLES[Label.EXPENSES])):
        turn.hand_over(notes.expenses(_sums_named(turn)))
    turn.needs_buttons = True


def _sums_named(turn: Answering) -> list[Money]:
    currency = turn.booking["currency"]
    return [one for said in turn.readings for one in sums.find(said.text, currency, said.language)]


def _is_owed(turn: Answering, kind: str) -> bool:
    return any(debt["kind"] == kind for debt in turn.booking["also_owed"])


def _has_asked_for_the_fare(turn: Answering) -> bool:
    """Whether a request stands for the fare. One for a part does not answer for the rest."""
    booking = turn.booking
    is_parted = turn.part.arguments or any(
        "passengers" in one for one in booking["refund_requests"]
    )
    if is_parted and booking["journey_to_rebook"]:
        return False
    return any(
        request["for"] == "fare" and request["state"] not in ("rejected", "withdrawn")
        for request in turn.booking["refund_requests"]
    )
