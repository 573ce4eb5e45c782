"""Database triggers that enforce the payment rules a second time, in case the code has a bug.

They refuse a payout over the approval line with no decision, one that does not match its decision
or is on hold, and any change to a financial record.
"""

from rebooking.core.locks import Space
from rebooking.core.policy import HIGHEST_LINE_CENTS
from rebooking.core.triggers import Trigger, append_only, fixed_columns, never_deleted

_ITS_BOOKING = "(SELECT booking_id FROM approvals_refundrequest WHERE id = NEW.request_id)"

_OVER_THE_LINE = Trigger(
    name="approvals_payout_within_the_line",
    table="approvals_payout",
    before="INSERT",
    first_on_postgresql=(
        f"PERFORM pg_advisory_xact_lock({int(Space.BOOKING)}, mod({_ITS_BOOKING}, {2**31})::int);"
    ),
    refuse_when=f"""NEW.decision_id IS NULL AND (
        SELECT SUM(COALESCE(request.usd_cents, {HIGHEST_LINE_CENTS + 1}))
        FROM approvals_refundrequest request
        WHERE request.booking_id = {_ITS_BOOKING} AND (request.id = NEW.request_id OR EXISTS (
            SELECT 1 FROM approvals_payout payout
            WHERE payout.request_id = request.id
              AND payout.decision_id IS NULL AND payout.state <> 'recalled'
              AND NOT (payout.state = 'failed' AND request.state = 'rejected')
        ))
    ) > {HIGHEST_LINE_CENTS}""",
    message="payouts with no decision would total over the line",
)

_WRONG_DECISION = Trigger(
    name="approvals_payout_matches_decision",
    table="approvals_payout",
    before="INSERT",
    refuse_when="""NEW.decision_id IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM approvals_decision decision
        JOIN approvals_refundrequest request ON request.id = decision.request_id
        WHERE decision.id = NEW.decision_id AND request.id = NEW.request_id
          AND decision.verdict = 'approved'
          AND decision.amount_minor = request.amount_minor - request.elsewhere_minor
          AND decision.currency = request.currency
    )""",
    message="the decision does not approve this payout",
)

_GOING_BACK = Trigger(
    name="approvals_payout_moves_forward",
    table="approvals_payout",
    before="UPDATE",
    refuse_when="""NEW.state <> OLD.state AND OLD.state || ' ' || NEW.state NOT IN (
        'cleared sent', 'cleared recalled', 'sent paid', 'sent failed', 'paid failed',
        'duplicate paid', 'duplicate failed'
    ) AND NOT (OLD.state IN ('failed', 'recalled') AND NEW.state IN ('paid', 'duplicate')
        AND EXISTS (
            SELECT 1 FROM approvals_discrepancy WHERE payout_id = NEW.id AND finding = 'paid'
        )
    )""",
    message="a payout only moves forward",
)

_IS_LEAVING = "OLD.state = 'cleared' AND NEW.state = 'sent'"

_ON_HOLD = Trigger(
    name="approvals_payout_is_not_on_hold",
    table="approvals_payout",
    before="UPDATE",
    refuse_when=f"""{_IS_LEAVING} AND EXISTS (
        SELECT 1 FROM approvals_refundrequest own
        JOIN rebooking_offer own_offer ON own_offer.id = own.offer_id
        JOIN approvals_refundrequest other ON other.booking_id = own.booking_id
        JOIN rebooking_offer other_offer ON other_offer.id = other.offer_id
        JOIN approvals_discrepancy discrepancy ON discrepancy.request_id = other.id
        WHERE own.id = NEW.request_id AND discrepancy.settled_at IS NULL
          AND CASE own_offer.ground WHEN 'fare_rules' THEN 'refund' ELSE own.kind END
              = CASE other_offer.ground WHEN 'fare_rules' THEN 'refund' ELSE other.kind END
    )""",
    message="the request has a discrepancy that is not settled",
)

_NOT_WHAT_IS_OWED = Trigger(
    name="approvals_payout_is_what_is_owed",
    table="approvals_payout",
    before="UPDATE",
    refuse_when=f"""{_IS_LEAVING} AND NOT EXISTS (
        SELECT 1 FROM approvals_refundrequest request
        JOIN rebooking_booking booking ON booking.id = request.booking_id
        LEFT JOIN approvals_decision decision ON decision.id = NEW.decision_id
        WHERE request.id = NEW.request_id
          AND COALESCE(decision.amount_minor, request.amount_minor)
              = request.amount_minor - request.elsewhere_minor
          AND COALESCE(NULLIF(decision.payee, ''), request.payee) = CASE
              WHEN request.kind = 'refund' AND booking.payment_reference <> ''
              THEN booking.payment_reference ELSE 'booking ' || booking.locator END
    )""",
    message="the payout is not what the booking is owed now, or not for its payee",
)

_SETTLED_AGAIN = Trigger(
    name="approvals_discrepancy_is_settled_once",
    table="approvals_discrepancy",
    before="UPDATE",
    refuse_when="OLD.settled_at IS NOT NULL",
    message="a discrepancy is settled once",
)

_INTO_A_CLOSED_MONTH = Trigger(
    name="approvals_journalline_month_is_open",
    table="approvals_journalline",
    before="INSERT",
    refuse_when="EXISTS (SELECT 1 FROM approvals_closedmonth WHERE month >= NEW.month)",
    message="that month is closed",
)

TRIGGERS = [
    _OVER_THE_LINE,
    _WRONG_DECISION,
    _GOING_BACK,
    _ON_HOLD,
    _NOT_WHAT_IS_OWED,
    _SETTLED_AGAIN,
    _INTO_A_CLOSED_MONTH,
    fixed_columns("approvals_payout", "request_id", "decision_id", "key", "gateway"),
    fixed_columns(
        "approvals_refundrequest",
        *("booking_id", "offer_id", "kind", "payee", "customer", "release"),
        *("amount_minor", "taxes_minor", "extras_minor", "currency", "usd_cents"),
    ),
    fixed_columns("approvals_discrepancy", "key", "request_id", "payout_id", "source", "says"),
    fixed_columns("approvals_carebudget", "purpose", "flights", "sums", "ends_at"),
    *never_deleted("approvals_carebudget"),
    *never_deleted("approvals_discrepancy"),
    *never_deleted("approvals_payout"),
    *never_deleted("approvals_refundrequest"),
    *append_only("approvals_closedmonth"),
    *append_only("approvals_decision"),
    *append_only("approvals_exchangerate"),
    *append_only("approvals_journalline"),
    *append_only("approvals_ratecheck"),
]
