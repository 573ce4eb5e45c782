"""The saved replies that every desk starts with, for the commonest hand-overs.

Each says only what the desk knows or can do. Some repeat a starter article, so the checks stop them
if a lead changes that article's rule.
"""

from collections.abc import Callable

from approvals.models import RefundRequest
from rebooking.core.phrases import joined, phrase
from rebooking.models import Offer
from review.inbox.wordings import Attachment, Facts, Wording
from review.models import Topic

_HELLO = phrase("Hello {first_name},")
_SORRY = phrase("I'm a member of staff, and I'm sorry that your trip is disrupted.")
_FLIGHTS = phrase(
    "Here are the best flights to {destination} that have seats. The change is free. Nothing "
    "changes until you press Accept."
)
_OR_REFUND = phrase("If you would rather not travel, you can have a refund of {refund} instead.")
_NO_SEATS = phrase(
    "I'm sorry: I can't find a flight to {destination} with seats for you just now. Seats can "
    "open up, so press Find flights to look again."
)
_CANCELLED = phrase(
    "I'm sorry: {flight} on {day} is cancelled. You can use the buttons on this page to find "
    "another flight or to see your other choices."
)
_NEW_TIMES = phrase(
    "Your flight is {new_flight}. It now leaves on {new_departure}, and arrives on {new_arrival}. "
    "This page shows any later change."
)
_BUSY = phrase(
    "Many passengers on {flight} are writing to us, and we are sorry for the wait. You need not "
    "wait for us: the offers and buttons on this page work now."
)
_REFUND = phrase(
    "You can have a refund of {refund}. To ask for it, press Accept on the card. Nothing changes "
    "until you do."
)
_REFUND_ASKED = phrase(
    "We have your request for a refund. This page shows how far it has got. A refund goes back to "
    "the original payment method."
)
_COMPENSATION = phrase(
    "You are owed compensation of {compensation}. To claim it, press Accept on the card."
)
_COMPENSATION_LATER = phrase(
    "Our records show no compensation for you yet. That can change with the flight or refund that "
    "you choose, and with when you arrive. If it does, this page will show it."
)
_NO_COMPENSATION = phrase(
    "I'm sorry for the trouble. Our records show no compensation for this trip. The buttons on "
    "this page show what you can have."
)
_CARE = phrase(
    "I'm sorry for the wait. Here is what you are owed while you wait. Press Accept on each "
    "voucher that you want."
)
_NO_CARE = phrase(
    "I'm sorry: our records show no further voucher for you just now. Please ask the airline's "
    "staff at the airport. If you pay for anything yourself, keep the itemised receipt."
)
_EXPENSES = phrase(
    "You can ask us to repay reasonable expenses that a cancellation or long delay caused, such "
    "as a taxi, a meal or a hotel room that you paid for yourself. Whether it is repaid depends "
    "on the rules that cover your flight and on the cause, so we cannot promise it beforehand. "
    "The form is on this page, under the buttons."
)
_BAG = phrase(
    "I'm sorry: I can't see where bags are from here. Report missing or damaged luggage to the "
    "airline's baggage desk, before you leave the airport if you can, and keep the report's "
    "reference and your bag tag. Keep receipts for essentials that you buy while you wait."
)
_BAG_REBOOKED = phrase(
    "If you change flights, show your bag tag to the airline's staff at the airport, and ask "
    "whether you need to collect your bags."
)
_NAME = phrase(
    "I can't correct a name or passport details from here. Please do not type a passport number "
    "in this conversation."
)
_SEAT = phrase(
    "I can't choose seats or check you in from here. If you need a new flight, accept it first."
)
_PET = phrase(
    "I can't arrange travel for a pet from here. Please check that there is room for it before "
    "you accept a new flight."
)
_ACCOUNT = phrase(
    "I can't see your loyalty account or your card's charges from here. Please do not type a card "
    "number in this conversation."
)
_PAID_CHANGE = phrase("I can't take a payment from here.")
_ONLY_THIS_TRIP = phrase("I'm sorry: I can help only with the flights on this booking.")
_CALL = phrase("Please call the airline on {phone}, or ask its staff at the airport.")
_LETTER = phrase(
    "For a record of what happened to your flight, use the link on this page that begins “Print”."
)
_COMPLAINT = phrase(
    "I'm a member of staff, and I have read what you wrote. I'm sorry that this has been so hard. "
    "What would help most now?"
)
_TELL_ME = phrase(
    "I'm a member of staff. Thank you for waiting. Could you tell me a little more about what you "
    "need?"
)
_WHO = phrase("I'm a member of staff. Who still wants to fly, and when?")
_ASSISTANCE = phrase(
    "I'm a member of staff. Who needs help, what do they need, and where are they now? If you are "
    "at the airport, please tell the airline's staff there too."
)
_CHILD = phrase(
    "I'm a member of staff. Who is with the child now, and who will meet them? Please tell the "
    "airline's staff at the airport too."
)
_DANGER = phrase(
    "I'm a member of staff. If it cannot wait, tell airport staff or call the emergency number "
    "now. Where are you, and what do you need first?"
)


# What the records must show


def _has_no_seats(facts: Facts) -> bool:
    return facts.is_stuck and not facts.has_flights


def _is_cancelled(facts: Facts) -> bool:
    return bool(facts.is_stuck and facts.concerned and facts.concerned.is_cancelled)


def _asked_for_a_refund(facts: Facts) -> bool:
    going_well = (*RefundRequest.WAITING, RefundRequest.State.PAYING, RefundRequest.State.PAID)
    asked = facts.booking.refund_requests.filter(offer__kind=Offer.Kind.REFUND)
    return asked.filter(state__in=going_well).exists()


def _has_no_compensation(facts: Facts) -> bool:
    """Whether none is owed, has been claimed, or waits for a person to decide."""
    rights, asked = facts.rights, facts.booking.refund_requests
    if rights.compensation or rights.for_staff or not rights.is_disrupted:
        return False
    return not asked.filter(offer__kind=Offer.Kind.COMPENSATION).exists()


def _starter(
    key: str,
    title: str,
    paragraphs: list[str],
    topics: list[Topic],
    *attached: Attachment,
    settles: bool = True,
    only_if: Callable[[Facts], object] | None = None,
) -> Wording:
    text = joined(paragraphs, "\n\n")
    return Wording(text, {}, key, title, topics, attached, settles, only_if)


_BUTTONS = Attachment.BUTTONS

STARTERS = (
    # Flights
    _starter(
        "flights-or-refund",
        "Other flights, or a refund",
        [_HELLO, joined([_SORRY, _FLIGHTS]), _OR_REFUND],
        [Topic.PERSON, Topic.FLIGHTS, Topic.NO_SEATS, Topic.STATUS, Topic.COMPLAINT],
        Attachment.FLIGHTS,
        Attachment.REFUND,
    ),
    _starter(
        "flights",
        "Other flights",
        [_HELLO, joined([_SORRY, _FLIGHTS])],
        [Topic.PERSON, Topic.FLIGHTS, Topic.NO_SEATS],
        Attachment.FLIGHTS,
        only_if=lambda facts: not facts.refund,
    ),
    _starter(
        "no-seats",
        "No seats yet",
        [_HELLO, _NO_SEATS, _OR_REFUND],
        [Topic.NO_SEATS, Topic.FLIGHTS, Topic.PERSON, Topic.STATUS],
        Attachment.REFUND,
        _BUTTONS,
        only_if=_has_no_seats,
    ),
    _starter("new-times", "Their new flight times", [_HELLO, _NEW_TIMES], [Topic.STATUS]),
    _starter(
        "cancelled",
        "The flight is cancelled",
        [_HELLO, _CANCELLED],
        [Topic.STATUS],
        _BUTTONS,
        only_if=_is_cancelled,
    ),
    _starter(
        "busy",
        "We are busy, and the buttons work",
        [_HELLO, _BUSY],
        [],
        _BUTTONS,
        settles=False,
        only_if=lambda facts: facts.is_stuck,
    ),
    _starter(
        "paid-change",
        "A change that costs money",
        [_HELLO, joined([_PAID_CHANGE, _CALL])],
        [Topic.PAID_CHANGE],
        only_if=lambda facts: not facts.is_stuck,
    ),
    # Money
    _starter("refund", "Their refund", [_HELLO, _REFUND], [Topic.REFUND], Attachment.REFUND),
    _starter(
        "refund-asked",
        "Where their refund is",
        [_HELLO, _REFUND_ASKED],
        [Topic.REFUND],
        only_if=_asked_for_a_refund,
    ),
    _starter(
        "compensation",
        "Their compensation",
        [_HELLO, _COMPENSATION],
        [Topic.COMPENSATION, Topic.GOODWILL],
        Attachment.COMPENSATION,
    ),
    _starter(
        "compensation-later",
        "No compensation yet",
        [_HELLO, _COMPENSATION_LATER],
        [Topic.COMPENSATION],
        _BUTTONS,
        only_if=lambda facts: _has_no_compensation(facts) and facts.rights.may_follow,
    ),
    _starter(
        "no-compensation",
        "No compensation is owed",
        [_HELLO, _NO_COMPENSATION],
        [Topic.COMPENSATION, Topic.GOODWILL],
        _BUTTONS,
        only_if=lambda facts: _has_no_compensation(facts) and not facts.rights.may_follow,
    ),
    _starter("care", "Their meal and hotel", [_HELLO, _CARE], [Topic.CARE], Attachment.CARE),
    _starter(
        "no-care",
        "No meal or hotel is owed",
        [_HELLO, _NO_CARE],
        [Topic.CARE],
        _BUTTONS,
        only_if=lambda facts: not (facts.rights.care or facts.rights.questions),
    ),
    _starter(
        "expenses",
        "How to claim expenses",
        [_HELLO, _EXPENSES],
        [Topic.EXPENSES],
        _BUTTONS,
        only_if=lambda facts: facts.rights.is_disrupted,
    ),
    _starter(
        "letter",
        "A letter for their insurer",
        [_HELLO, _LETTER],
        [Topic.LETTER],
        only_if=lambda facts: facts.rights.is_disrupted,
    ),
    # What the desk cannot do
    _starter("bag", "Their bag", [_HELLO, _BAG, _BAG_REBOOKED], [Topic.BAG], _BUTTONS),
    _starter("name", "Correcting a name", [_HELLO, _NAME, _CALL], [Topic.NAME], _BUTTONS),
    _starter("seat", "Seats and check-in", [_HELLO, _SEAT, _CALL], [Topic.SEAT], _BUTTONS),
    _starter("pet", "A pet", [_HELLO, _PET, _CALL], [Topic.PET], _BUTTONS),
    _starter("account", "Miles or a charge", [_HELLO, _ACCOUNT, _CALL], [Topic.ACCOUNT], _BUTTONS),
    _starter(
        "only-this-trip",
        "Only this booking",
        [_HELLO, _ONLY_THIS_TRIP, _CALL],
        [Topic.OFF_TOPIC],
        _BUTTONS,
    ),
    # First questions, after which staff have more to do
    _starter("danger", "Where are you?", [_DANGER], [Topic.DANGER], settles=False),
    _starter("child", "Who is with the child?", [_CHILD], [Topic.CHILD], settles=False),
    _starter(
        "assistance", "What help is needed?", [_ASSISTANCE], [Topic.ASSISTANCE], settles=False
    ),
    _starter("who-flies", "Who still flies?", [_HELLO, _WHO], [Topic.PART], settles=False),
    _starter("apology", "An apology", [_HELLO, _COMPLAINT], [Topic.COMPLAINT], settles=False),
    _starter(
        "tell-me-more",
        "Tell me more",
        [_HELLO, _TELL_ME],
        [Topic.OTHER, Topic.PERSON],
        _BUTTONS,
        settles=False,
    ),
)
