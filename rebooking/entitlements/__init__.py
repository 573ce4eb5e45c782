"""Working out what a booking is owed: refunds, compensation and care (meals and hotels).

Code decides the amounts, never a model. The rules of law are in `law/`, as pure functions of
one passenger's case. The other modules apply them to stored bookings, in this order:

`records` loads the data. `histories` traces each journey through its changes. `facts` turns a
journey into a case for the law. `refunds`, `compensation` and `care` adjust the law's answer for
what has happened since. That is done for each group of passengers, and `debts` adds them up.
`assessing` gathers it all into the `Rights` that `results` defines.
"""

from rebooking.entitlements.assessing import (
    assess,
    care_if_leaving,
    expected_care,
    of_booking,
    of_bookings,
    of_groups,
    owes_refund_for,
    refund_due,
    refund_periods,
    refund_right,
    refund_rights,
    settle,
    settle_cause,
    was_swapped,
)
from rebooking.entitlements.offer_checks import (
    claim_of,
    compensation_note,
    last_departure,
    not_asked_for,
    owed_for,
    release_claim,
    was_asked_for,
    why_no_longer_owed,
    why_not_automatic,
)
from rebooking.entitlements.records import read_together
from rebooking.entitlements.refunds import fares_paid, may_have_flown, why_not_refundable
from rebooking.entitlements.results import Break, Debt, Question, RefundDue, Rights

__all__ = [
    "Break",
    "Debt",
    "Question",
    "RefundDue",
    "Rights",
    "assess",
    "care_if_leaving",
    "claim_of",
    "compensation_note",
    "expected_care",
    "fares_paid",
    "last_departure",
    "may_have_flown",
    "not_asked_for",
    "of_booking",
    "of_bookings",
    "of_groups",
    "owed_for",
    "owes_refund_for",
    "read_together",
    "refund_due",
    "refund_periods",
    "refund_right",
    "refund_rights",
    "release_claim",
    "settle",
    "settle_cause",
    "was_asked_for",
    "was_swapped",
    "why_no_longer_owed",
    "why_not_automatic",
    "why_not_refundable",
]
