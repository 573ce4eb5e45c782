"""What a passenger is owed. Code works it out; neither a model nor a reviewer names the sum.

`law` is pure and knows one passenger's case. The rest reads stored bookings and puts them to it.
"""

from rebooking.entitlements.assessing import (
    of_booking,
    of_bookings,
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
    release_claim,
    was_asked_for,
    why_no_longer_owed,
    why_not_automatic,
)
from rebooking.entitlements.refunds import fares_paid, may_have_flown, why_not_refundable
from rebooking.entitlements.results import Break, Debt, Question, RefundDue, Rights

__all__ = [
    "Break",
    "Debt",
    "Question",
    "RefundDue",
    "Rights",
    "claim_of",
    "compensation_note",
    "fares_paid",
    "last_departure",
    "may_have_flown",
    "of_booking",
    "of_bookings",
    "owes_refund_for",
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
