"""What has changed on a booking since money was requested, for Finance to read."""

import hashlib
from typing import NamedTuple

from approvals import caps
from approvals.models import RefundRequest
from rebooking.core.money import Money
from rebooking.models import Booking, Segment

_BOOKED = (*Segment.CURRENT, Segment.State.GIVEN_UP)
_NAMES = "names"


class Change(NamedTuple):
    what: str
    before: str = ""
    now: str = ""


def facts(booking: Booking) -> dict[str, str]:
    """A request outlives erasure, so this has a short digest in place of the names."""
    party = booking.party()
    names = "\n".join(map(str, party))
    found = {
        _NAMES: hashlib.sha256(names.encode()).hexdigest()[:4],
        "Passengers": str(len(party)),
        "They paid": str(booking.paid),
        "Payment method": booking.get_payment_method_display() or "not given",
        "Fare family": booking.fare_family or "not given",
        "Charged back": "yes" if booking.charged_back else "no",
        "Paid through an agency": "yes" if booking.paid_through_agency else "no",
    }
    for segment in booking.every_segment():
        price = Money(Segment.paid_for([segment], len(party)).total, booking.currency)
        state = "booked" if segment.state in _BOOKED else segment.get_state_display().lower()
        notes = ["flown"] * segment.flown + ["denied boarding"] * segment.denied_boarding
        found[str(segment.flight)] = ", ".join([state, segment.cabin, str(price), *notes])
    return found


def since_requested(refund: RefundRequest) -> list[Change]:
    booking, then = refund.booking, refund.booking_facts
    changes = []
    if refund.payee != refund.current_payee:
        changes.append(Change("Payee", refund.payee, refund.current_payee))
    if booking.revision == refund.booking_revision:
        return changes
    if booking.email and refund.customer != caps.customer_key(booking.email):
        changes.append(Change("E-mail address", "another", booking.email))
    for what, now in facts(booking).items() if then else ():
        if (before := then.get(what, "not on the booking")) != now:
            is_names = what == _NAMES
            changes.append(
                Change("Names", "others", booking.names) if is_names else Change(what, before, now)
            )
    return changes
