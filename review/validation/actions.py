"""Nothing is described as booked, held, cancelled, approved or paid unless it is."""

from approvals.models import RefundRequest
from rebooking.models import Flight, Offer, Segment
from review.validation.journeys import Subject
from review.validation.reading import topics
from review.validation.reading.deeds import Claim, Deed
from review.validation.reading.figures import Amount
from review.validation.records import Records

State = RefundRequest.State
_STATES = {
    Deed.REQUESTED: (*RefundRequest.UNPAID, State.PAID),
    Deed.APPROVED: (State.PAYING, State.PAID, State.FAILED),
    Deed.PAYING: (State.PAYING, State.PAID),
    Deed.PAID: (State.PAID,),
    Deed.REJECTED: (State.REJECTED,),
    Deed.WITHDRAWN: (State.WITHDRAWN,),
}
_GONE = (Segment.State.GIVEN_UP, Segment.State.REMOVED, Segment.State.REFUNDED_ELSEWHERE)

WHY = "The records do not show that this has happened."


def evidence(records: Records, claim: Claim, subjects: list[Subject], amounts: list[Amount]) -> str:
    """The record that bears the claim out, or nothing."""
    if claim.deed in _STATES:
        return _of_money(records, claim, amounts)
    if claim.deed is Deed.PROVIDED:
        extras = topics.extras_in(claim.nearby)
        issued = (each for each in records.requests if each.state == State.PAID)
        is_a_voucher = "voucher" in claim.clause.words or "expenses" in extras
        return next(
            (f"Issued: {each}" for each in issued if is_a_voucher and each.offer.ground in extras),
            "",
        )
    if records.booking.is_confirming and _says_it_is_settled(claim, subjects):
        return ""
    if claim.deed in (Deed.ACCEPTED, Deed.DONE):
        states = Offer.TAKEN_UP if claim.deed is Deed.ACCEPTED else (Offer.State.ACCEPTED,)
        if any(each.state in states for each in records.offers):
            return "An offer has been accepted"
        is_fine = claim.deed is Deed.DONE and not (records.is_disrupted or records.backing.offers)
        return "Booking: nothing is disrupted" if is_fine else ""
    true_of, source = _flights_that_are(records, claim)
    fitting = [[each for each in subject.flights if each in true_of] for subject in subjects]
    if claim.deed in (Deed.REBOOKED, Deed.CANCELLED) and len(fitting) > 1:
        fitting = [max(fitting, key=len)]  # From one flight to another.
    if not subjects:
        own = [each.flight for each in records.segments]
        fitting = [[each for each in true_of if claim.deed is Deed.HELD or each in own]]
    return f"{source}: {fitting[0][0]}" if all(fitting) else ""


def _says_it_is_settled(claim: Claim, subjects: list[Subject]) -> bool:
    """While new flights are confirming, no earlier change or intact flight can bear this out."""
    if claim.deed is Deed.BOOKED:
        is_history = claim.clause.has(r"\b(?:were|was|original\w*|currently|still)\b")
        return claim.clause.has(r"\b(?:new|now|i|we)\b") or not (subjects or is_history)
    return claim.deed in (Deed.REBOOKED, Deed.DONE)


def _flights_that_are(records: Records, claim: Claim) -> tuple[list[Flight], str]:
    current = records.current
    match claim.deed:
        case Deed.CANCELLED:
            given_up = [each.flight for each in records.segments if each.state in _GONE]
            return [each for each in records.flights if each.is_cancelled] + given_up, "Cancelled"
        case Deed.GIVEN_UP:
            return [each.flight for each in records.segments if each.state in _GONE], "Given up"
        case Deed.HELD:
            held = [each for each in records.flights if each.pk in records.held]
            return held + _replacements(records), "Seats held or taken"
        case Deed.BOOKED if not claim.clause.has(r"\b(?:new|now|i|we)\b"):
            is_history = claim.clause.has(r"\b(?:were|was|original\w*|currently|still)\b")
            if is_history and "booked" in claim.clause.words:
                return [each.flight for each in records.segments], "Booking"
            names_one = claim.clause.has(r"\d|return|outbound")
            if names_one or not records.is_disrupted:
                return [each.flight for each in current if not each.flight.is_cancelled], "Booking"
    return _replacements(records), "Rebooked"


def _replacements(records: Records) -> list[Flight]:
    was_moved = any(each.state == Segment.State.MOVED for each in records.segments)
    new = (each for each in records.current if each.from_offer_id or was_moved)
    return [each.flight for each in new if not each.flight.is_cancelled]


def _of_money(records: Records, claim: Claim, amounts: list[Amount]) -> str:
    kinds = set(topics.kinds_of_money(claim.nearby)) - {"fee"}
    for request in reversed(records.requests):
        amount = request.amount
        is_that_sum = not amounts or any(
            each.is_worth(amount.decimal, amount.currency) for each in amounts
        )
        is_that_kind = (
            not kinds or request.kind in kinds or request.offer.ground == Offer.Ground.EXPENSES
        )
        if request.state in _STATES[claim.deed] and is_that_sum and is_that_kind:
            return f"Request: {request}, {request.get_state_display().lower()}"
    return ""
