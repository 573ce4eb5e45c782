"""Notices: messages that code writes from records and fixed wording, so they need no review.

`post` adds one. The rest of this module is signal receivers that tell the passenger what came of an
offer that they accepted. What Finance or the reservation system wrote goes only to staff, in a
hand-over note.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django.utils import timezone

from approvals.models import Decision, RefundRequest
from rebooking.core import events, times
from rebooking.core.actors import DESK
from rebooking.core.phrases import Phrase, joined, phrase, plural
from rebooking.models import Booking, Confirmation, Leg, Offer
from rebooking.models.offers import pending_changes
from review import drafts
from review.conversations import handover, messaging, party_wording, self_served, transcript
from review.models import Conversation, Handover, Message

About, RefundState = Message.About, RefundRequest.State

SAFETY_NOTICE = phrase(
    "We have alerted our staff. If anyone is in danger now, do not wait for us: tell the nearest "
    "airport or airline staff, or call the local emergency number."
)
"""Shown while a hand-over for danger is unanswered. The agent cannot post it as a message."""

_REFUND_NOTICES: dict[str, Phrase] = {
    RefundState.IN_VETO_WINDOW: phrase(
        "We have your request for {amount}. You need do nothing more."
    ),
    RefundState.AWAITING_APPROVAL: phrase(
        "Your request for {amount} is with our Finance team for a decision."
    ),
    RefundState.PAID: phrase(
        "We have paid {amount}. It can take some days to show on your statement."
    ),
    RefundState.FAILED: phrase(
        "Our payment of {amount} did not go through. It is still owed to you."
    ),
    RefundState.WITHDRAWN: phrase(
        "You withdrew your request for {amount}. Your booking is as it was."
    ),
    RefundState.SETTLED_ELSEWHERE: phrase(
        "Our Finance team has found that your {amount} was paid to you in another way, so we "
        "will not pay it again. If you have not had it, write to us here."
    ),
}
_VOUCHER_READY = phrase("Your voucher for {amount} is ready. Use it by {expiry}.")
_CARE_READY: dict[str, Phrase] = {
    Offer.Ground.MEAL: phrase("Your meal voucher for {amount} is ready. Use it by {expiry}."),
    Offer.Ground.HOTEL: phrase("Your hotel voucher for {amount} is ready. Use it by {expiry}."),
}
_WAITING = (RefundState.IN_VETO_WINDOW, RefundState.AWAITING_APPROVAL)
_CONFIRMING = phrase(
    "You chose {flights}. We are confirming this with the airline's reservation system, and will "
    "tell you here when it answers. Until then your seats are held, and your trip is as it was."
)
_CONFIRMED_BUT_CHANGED = phrase(
    "The airline has confirmed your change to {flights}. But a flight has been cancelled or "
    "retimed since you chose it, so check your flights at the top of this page."
)

ChangeState, Source, Reason = Confirmation.State, Confirmation.Source, Handover.Reason

_STAFF_WILL_WRITE = phrase("A member of staff will write to you here.")
_REFUSED = phrase(
    "Sorry: the reservation system did not confirm your new flights. The change was not made, and "
    "you have lost no rights."
)
_WITHDRAWN: dict[str, Phrase] = {
    Source.FLIGHT_CANCELLED: phrase(
        "Sorry: a flight that you chose was cancelled while we were confirming it. The change was "
        "not made, and you have lost no rights."
    ),
    Source.BOOKING_UPDATE: phrase(
        "The airline changed your booking while we were confirming your new flights, so the change "
        "that you chose was not made. Your trip is shown on this page."
    ),
}
_FLIGHTS_ARE_SLOW = phrase(
    "We are still confirming your new flights, which is taking longer than it should. Your seats "
    "are still held. We have asked our staff to look."
)
_REFUND_IS_SLOW = phrase(
    "We are still confirming your refund, which is taking longer than it should. We have asked our "
    "staff to look."
)
_VOUCHER_IS_SLOW = phrase(
    "We are still confirming your voucher, which is taking longer than it should. We have asked "
    "our staff to look."
)


def post(booking: Booking, text: str, *about: tuple[str, int]) -> Message:
    """Add a notice to the booking's conversation, opening one if need be.

    `about` names the records that it reports on, for its e-mail and text.
    """
    conversation, _ = messaging.open_conversation(booking, actor=DESK)
    return transcript.append(
        conversation,
        Message.Role.NOTICE,
        text,
        event="notice.posted",
        actor=DESK,
        about=list(about),
    )


def post_to_all(
    texts: dict[Booking, str],
    kind: str = Message.Kind.STATUS,
    *,
    about: Mapping[int, transcript.Topics] | None = None,
) -> list[Message]:
    """Post news of each booking's trip, in bulk, and reopen any closed conversations.

    Those who had rebooked themselves may be stuck again. The caller holds the bookings' locks.
    """
    conversations = messaging.open_conversations(texts, actor=DESK)
    self_served.forget(conversations.values())
    closed = [
        conversation
        for conversation in conversations.values()
        if conversation.state == Conversation.State.CLOSED
    ]
    reopened = Conversation.objects.filter(pk__in=[conversation.pk for conversation in closed])
    reopened.update(state=Conversation.State.WITH_PASSENGER)
    events.record_many(
        "conversation.reopened", ((conversation, {}) for conversation in closed), actor=DESK
    )
    return transcript.append_notices(
        {conversations[booking.pk]: texts[booking] for booking in texts},
        kind=kind,
        about=about or {},
        actor=DESK,
    )


# New flights


def confirm_rebooking(*, offer: Offer, **_: Any) -> None:
    """Tell the passenger that the flights they accepted are booked, or are being confirmed."""
    if offer.kind != Offer.Kind.ITINERARY:
        return
    Offer.load_legs([offer])
    flights = joined(map(_describe_itinerary, offer.itineraries), phrase("; and "))
    if offer.state == Offer.State.CONFIRMING:
        text = _CONFIRMING.format(flights=flights)
    elif any(map(_has_changed, offer.every_leg)):
        text = _CONFIRMED_BUT_CHANGED.format(flights=flights)
    elif offer.is_partial:
        text = joined(
            [phrase("Confirmed."), joined(map(_who_is_booked, offer.itineraries), "\n\n")]
        )
    else:
        text = phrase("Confirmed. You are now booked on {flights}.", flights=flights)
    apart = [party_wording.TRAVEL_APART] if offer.divides else []
    post(
        offer.booking,
        joined([text, *apart, *party_wording.what_stays(offer)], "\n\n"),
        (About.CHANGE, offer.pk),
    )


def _has_changed(leg: Leg) -> bool:
    flight = leg.flight
    is_retimed = (flight.estimated_departs, flight.estimated_arrives) != (leg.departs, leg.arrives)
    return flight.is_cancelled or flight.is_diverted or is_retimed


def _describe_itinerary(legs: list[Leg]) -> str:
    flights, offer = _describe_legs(legs), legs[0].offer
    if not offer.is_partial:
        return flights
    names = party_wording.first_names(legs[0].passengers, offer.booking.party())
    return phrase("{flights}, for {names}", flights=flights, names=names)


def _who_is_booked(legs: list[Leg]) -> str:
    return plural(
        "{names} is now booked on {flights}.",
        "{names} are now booked on {flights}.",
        len(legs[0].passengers),
        names=party_wording.first_names(legs[0].passengers, legs[0].offer.booking.party()),
        flights=_describe_legs(legs),
    )


def _describe_legs(legs: list[Leg]) -> str:
    return joined(map(_describe_leg, legs), phrase(", then "))


def _describe_leg(leg: Leg) -> str:
    flight = leg.flight
    return phrase(
        "{flight}, leaving {origin} on {departs} and reaching {destination} on {arrives}",
        flight=flight.full_name,
        origin=flight.origin_airport.label,
        departs=times.moment(leg.local_departs),
        destination=flight.destination_airport.label,
        arrives=times.moment(leg.local_arrives),
    )


# Requests for money


def report_refunds(*, refunds: list[RefundRequest], **_: Any) -> None:
    for refund in refunds:
        report_refund(refund)


def report_refund(refund: RefundRequest) -> None:
    """Tell the passenger the new state of their request for money."""
    if refund.state == RefundState.REJECTED:
        _report_rejection(refund)
    elif refund.state == RefundState.IN_VETO_WINDOW and refund.offer.acceptance.how == "by_law":
        return  # An automatic refund: they did not ask for it, and have just been told of it.
    elif refund.offer.is_care and refund.pays_at and refund.pays_at <= timezone.now():
        return  # The notice that it is ready follows at once.
    elif refund.state == RefundState.PAID and refund.kind == Offer.Kind.VOUCHER:
        _report_voucher(refund)
    elif refund.state == RefundState.WRITTEN_OFF:
        _report_write_off(refund.decisions.latest("id"))
    elif refund.state in _REFUND_NOTICES:
        amount = refund.payable if refund.payable.minor else refund.amount
        text = _REFUND_NOTICES[refund.state].format(amount=amount)
        if refund.elsewhere_minor and refund.payable.minor:
            text += " " + phrase(
                "The other {amount} was paid to you in another way.", amount=refund.elsewhere
            )
        post(refund.booking, _with_whose(text, refund), (About.REQUEST, refund.pk))


def _with_whose(text: Phrase, refund: RefundRequest) -> str:
    """Add whom a request is for, unless everyone, and what stays booked while it waits."""
    offer = refund.offer
    if offer.passenger_ids:
        names = party_wording.first_names(offer.passengers, refund.booking.party())
        text += " " + phrase("It is for {names}.", names=names)
    if refund.state in _WAITING and offer.acceptance.how != "by_law":
        return joined([text, *party_wording.what_stays(offer)], "\n\n")
    return text


def _report_voucher(refund: RefundRequest) -> None:
    ready = _CARE_READY.get(refund.offer.ground, _VOUCHER_READY)
    last = refund.voucher.last_use
    expiry = times.moment(last) if isinstance(last, datetime) else times.full_date(last)
    text = ready.format(amount=refund.amount, expiry=expiry)
    post(refund.booking, _with_whose(text, refund), (About.REQUEST, refund.pk))


def _report_rejection(refund: RefundRequest) -> None:
    """Report a rejection, and hand the case to staff. Only they see the approver's reason."""
    decision = refund.decisions.latest("id")
    if decision.verdict != Decision.Verdict.REJECTED:
        _report_debt(decision)
        return
    lower = decision.lower_offer
    text = phrase(
        "Our Finance team did not approve your request for {amount}.", amount=refund.amount
    )
    if lower:
        text += " " + phrase(
            "It offers {amount} instead, which you are free to refuse.", amount=lower.amount
        )
    notice = post(refund.booking, joined([text, _STAFF_WILL_WRITE]), (About.REQUEST, refund.pk))
    notice.offers.add(*filter(None, [lower]))
    note = f"{refund}. {decision.approver} wrote: “{decision.reason}”"
    note += f" and offered {lower.amount} instead." if lower else ""
    if refund.debt_minor:
        note += " The records show that the law owes it, so it stays on Finance's list."
    _hand_over_refund(notice.conversation, note)


def _report_debt(decision: Decision) -> None:
    """Report Finance's later decision on a request that it had rejected but that was still owed."""
    if offer := decision.lower_offer:
        text = phrase(
            "You are still owed {amount}. Press Accept to ask for it.", amount=offer.amount
        )
        post(decision.request.booking, text).offers.add(offer)
    elif decision.verdict == Decision.Verdict.SETTLED_ELSEWHERE:
        text = _REFUND_NOTICES[RefundState.SETTLED_ELSEWHERE].format(amount=decision.amount)
        post(decision.request.booking, text, (About.DEBT_SETTLED, decision.request_id))
    else:
        _report_write_off(decision)


def _report_write_off(decision: Decision) -> None:
    """Report that Finance has written a request off, and hand the case to staff."""
    refund = decision.request
    text = phrase(
        "Our Finance team has decided not to pay {amount} that you asked for.",
        amount=decision.amount,
    )
    notice = post(
        refund.booking, joined([text, _STAFF_WILL_WRITE]), (About.DEBT_WRITTEN_OFF, refund.pk)
    )
    note = f"{refund}. {decision.approver} closed it, and wrote: “{decision.reason}”"
    _hand_over_refund(notice.conversation, note)


def _hand_over_refund(conversation: Conversation, note: str) -> None:
    reason = Handover.Reason.REFUND_REJECTED
    handover.hand_over(conversation, reason, notes=handover.Notes(note), actor=DESK)


# The reservation system's answers


def report_settled_change(*, change: Confirmation, **_: Any) -> None:
    """Tell the passenger whether the reservation system confirmed their new flights.

    A refund gets no notice here. If it was refused it goes to Finance, and `report_refund` says so.
    """
    if change.is_rebooking and change.state == ChangeState.CONFIRMED:
        confirm_rebooking(offer=change.offer)
        drafts.redraft_after_acceptance(offer=change.offer)
    elif change.is_rebooking:
        text = joined([_WITHDRAWN.get(change.source, _REFUSED), _STAFF_WILL_WRITE])
        post(change.booking, text, (About.CHANGE, change.offer_id))
        what = f"{change} was {change.state}, and its seats are free again."
        _hand_over_change(change, Reason.CHANGE_FAILED, f"{what} {_describe_source(change)}")
    unanswered = pending_changes().filter(booking=change.booking_id, is_overdue=True)
    if change.is_overdue and not unanswered.exists():
        handover.cancel(_conversation_of(change), Reason.CHANGE_UNANSWERED)


def report_overdue_change(*, change: Confirmation, **_: Any) -> None:
    """Tell the passenger that confirmation is slow, and ask staff to look into it."""
    if change.is_rebooking:
        post(change.booking, _FLIGHTS_ARE_SLOW, (About.CHANGE, change.offer_id))
    else:
        text = _REFUND_IS_SLOW if change.offer.kind == Offer.Kind.REFUND else _VOUCHER_IS_SLOW
        post(change.booking, text, (About.REQUEST, change.offer.refund_request.pk))
    note = f"{change} has had no answer. Look in the reservation system, and record what it shows."
    _hand_over_change(change, Reason.CHANGE_UNANSWERED, note)


def report_disputed_change(*, change: Confirmation, reason: str, **_: Any) -> None:
    """Tell staff that the reservation system contradicts a change that was already settled."""
    said = f" It wrote: “{reason}”" if reason else ""
    note = (
        f"{change} was {change.state}, and the reservation system now says otherwise. "
        f"The booking here is unchanged: compare the two, and tell the passenger.{said}"
    )
    _hand_over_change(change, Reason.CHANGE_DISPUTED, note)


def _describe_source(change: Confirmation) -> str:
    how = change.get_source_display()
    return f"{how}: “{change.reason}”" if change.reason else f"{how}."


def _hand_over_change(change: Confirmation, reason: Handover.Reason, note: str) -> None:
    handover.hand_over(_conversation_of(change), reason, notes=handover.Notes(note), actor=DESK)


def _conversation_of(change: Confirmation) -> Conversation:
    return messaging.open_conversation(change.booking, actor=DESK)[0]
