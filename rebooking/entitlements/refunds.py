"""Whether a stored booking is owed its fare back."""

from rebooking import trips
from rebooking.core.money import Money
from rebooking.entitlements import facts, histories, law, wording
from rebooking.entitlements.histories import History
from rebooking.entitlements.law.terms import Finding
from rebooking.entitlements.records import Records
from rebooking.entitlements.results import Break
from rebooking.models import Booking, Segment
from rebooking.trips import Trouble

_OWN_PROMISE = {
    Trouble.CANCELLED: "The flight was cancelled",
    Trouble.DENIED_BOARDING: "Boarding was denied",
    Trouble.MISSED_CONNECTION: "A connection can no longer be made",
}


def why_not_refundable(booking: Booking) -> str:
    """Why no fare on this booking is the desk's to pay back, in words for the passenger."""
    if booking.charged_back:
        return wording.CHARGED_BACK
    return wording.THROUGH_AGENCY if booking.paid_through_agency else ""


def fares_paid(booking: Booking, segments: list[Segment]) -> Money:
    return Money(Segment.paid_for(segments, len(booking.party())).total, booking.currency)


def judge(history: History, records: Records) -> tuple[Finding, bool]:
    """The finding, and whether the law makes it automatic.

    Whatever the law, the desk refunds a journey with no way through. Where it has no law to go by,
    it refunds a long delay as well.
    """
    award = law.judge(facts.case(history, history.agreed, records))
    finding, trouble = award.refund, _trouble(history)
    if history.lost and (trouble == Trouble.MISSED_CONNECTION or not finding.owed):
        finding = Finding(True, _OWN_PROMISE[trouble])
    elif finding in (law.NOT_COVERED, law.NO_TABLE):
        finding = Finding(any(map(trips.was_disrupted, history.current)), "The delay is long")
    return finding, award.refund_is_automatic


def break_in(history: History) -> Break:
    culprit = histories.culprits(history.since(history.agreed))[0]
    trouble = _trouble(history)
    if trouble == Trouble.MOVED:
        new = next((each for each in history.current if each not in history.agreed), culprit)
        return Break(trouble, new, new.booking.changed_at)
    segment = history.lost[0] if history.lost else culprit
    return Break(trouble, segment, histories.made_known(culprit))


def _trouble(history: History) -> Trouble:
    if history.lost:
        first = history.lost[0]
        if first.flight.is_cancelled:
            return Trouble.CANCELLED
        return Trouble.DENIED_BOARDING if first.denied_boarding else Trouble.MISSED_CONNECTION
    if history.agreed != history.current:
        return Trouble.MOVED
    wait = history.wait(history.agreed)
    return Trouble.EARLIER if wait.until and wait.until < wait.since else Trouble.DELAYED
