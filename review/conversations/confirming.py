"""Telling the passenger and staff what the reservation system said, or that it said nothing.

The passenger gets fixed words. The reservation system's own go to staff alone.
"""

from typing import Any

from rebooking.bookings import feed
from rebooking.core import jobs
from rebooking.core.actors import DESK
from rebooking.models import Confirmation, waiting
from review import redrafting
from review.conversations import handover, messaging, notices, outcomes
from review.models import Conversation, Handover

State, Source, Reason = Confirmation.State, Confirmation.Source, Handover.Reason

_STAFF_WILL_WRITE = "A member of staff will write to you here."
_NOTHING_LOST = f"The change was not made, and you have lost no rights. {_STAFF_WILL_WRITE}"
_REFUSED = f"Sorry: the reservation system did not confirm your new flights. {_NOTHING_LOST}"
_WITHDRAWN: dict[str, str] = {
    Source.FLIGHT_CANCELLED: (
        f"Sorry: a flight that you chose was cancelled while we were confirming it. {_NOTHING_LOST}"
    ),
    Source.BOOKING_UPDATE: (
        "The airline changed your booking while we were confirming your new flights, so the change "
        f"that you chose was not made. Your trip is shown on this page. {_STAFF_WILL_WRITE}"
    ),
}
_SLOW = "We are still confirming your {what}, which is taking longer than it should."


def resume_after_a_stale_feed() -> None:
    """The assistant takes back what it gave up for want of the feed, unless staff have begun."""
    untouched = list(handover.only_there_for(Reason.FEED_STALE)[: jobs.BATCH])
    if untouched and not feed.is_stale():
        jobs.each(untouched, lambda each: handover.call_off(each, Reason.FEED_STALE))


def report_settled_change(*, change: Confirmation, **_: Any) -> None:
    """A refund's passenger hears from its request, which a refusal sends to Finance."""
    if change.is_rebooking and change.state == State.CONFIRMED:
        outcomes.confirm_rebooking(offer=change.offer)
        redrafting.after_acceptance(offer=change.offer)
    elif change.is_rebooking:
        notices.post(change.booking, _WITHDRAWN.get(change.source, _REFUSED))
        what = f"{change} was {change.state}, and its seats are free again."
        _hand_over(change, Reason.CHANGE_FAILED, f"{what} {_grounds(change)}")
    unanswered = waiting.changes().filter(booking=change.booking_id, is_overdue=True)
    if change.is_overdue and not unanswered.exists():
        handover.call_off(_conversation(change), Reason.CHANGE_UNANSWERED)


def report_overdue_change(*, change: Confirmation, **_: Any) -> None:
    what = "new flights" if change.is_rebooking else change.offer.title.lower()
    held = " Your seats are still held." if change.is_rebooking else ""
    notices.post(
        change.booking, f"{_SLOW.format(what=what)}{held} We have asked our staff to look."
    )
    note = f"{change} has had no answer. Look in the reservation system, and record what it shows."
    _hand_over(change, Reason.CHANGE_UNANSWERED, note)


def report_disputed_change(*, change: Confirmation, reason: str, **_: Any) -> None:
    said = f" It wrote: “{reason}”" if reason else ""
    note = (
        f"{change} was {change.state}, and the reservation system now says otherwise. "
        f"The booking here is unchanged: compare the two, and tell the passenger.{said}"
    )
    _hand_over(change, Reason.CHANGE_DISPUTED, note)


def _grounds(change: Confirmation) -> str:
    how = change.get_source_display()
    return f"{how}: “{change.reason}”" if change.reason else f"{how}."


def _hand_over(change: Confirmation, reason: Handover.Reason, note: str) -> None:
    handover.hand_over(_conversation(change), reason, notes=handover.Notes(note), actor=DESK)


def _conversation(change: Confirmation) -> Conversation:
    return messaging.open_for(change.booking, actor=DESK)[0]
