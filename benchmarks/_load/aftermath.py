"""The invariants to check after a load test. Each query counts the records that break one."""

UNSETTLED = {
    "Turns unfinished": "SELECT count(*) FROM agent_turn WHERE wake_at IS NOT NULL",
    "Drafts undecided": """
        SELECT count(*) FROM review_draft WHERE state IN ('new', 'waiting', 'decided')
    """,
    "Requests unpaid": "SELECT count(*) FROM approvals_refundrequest WHERE state <> 'paid'",
}

ANSWERED = """
    SELECT NOT EXISTS (SELECT FROM review_conversation WHERE state = 'assistant_working')
"""

# A reply, a draft that waits for one, or a hand-over that no draft led to.
_OUTCOMES = """
    (SELECT count(*) FROM review_draft d WHERE d.answers_id = m.id
        AND d.state IN ('waiting', 'decided'))
    + (SELECT count(*) FROM review_message r WHERE r.conversation_id = m.conversation_id
        AND r.role = 'assistant')
    + (SELECT count(*) FROM review_handover h WHERE h.conversation_id = m.conversation_id)
"""

BROKEN = {
    "Messages without exactly one outcome": f"""
        SELECT count(*) FROM review_message m WHERE m.role = 'passenger' AND {_OUTCOMES} <> 1
    """,
    "Messages stored twice": """
        SELECT count(*) - count(DISTINCT conversation_id) FROM review_message
        WHERE role = 'passenger'
    """,
    "Flights oversold": """
        SELECT count(*) FROM rebooking_flight f WHERE f.seats_free <
            (SELECT sum(seats) FROM rebooking_hold WHERE flight_id = f.id AND state <> 'released')
    """,
    "Seats held for nobody": """
        SELECT count(*) FROM rebooking_hold h JOIN rebooking_offer o ON o.id = h.offer_id
        WHERE h.state = 'held' AND o.state <> 'shown' AND NOT EXISTS (
            SELECT FROM review_draft_offers card JOIN review_draft d ON d.id = card.draft_id
            WHERE card.offer_id = o.id AND o.state = 'unsent' AND d.state IN ('waiting', 'decided'))
    """,
    "Bookings with both a new seat and a refund": """
        SELECT count(*) FROM approvals_refundrequest r WHERE EXISTS (
            SELECT FROM rebooking_segment WHERE booking_id = r.booking_id AND state = 'active')
    """,
    "Paid above the line with no decision": """
        SELECT count(*) FROM approvals_refundrequest r
        WHERE r.state = 'paid' AND r.usd_cents > 40000
          AND NOT EXISTS (SELECT FROM approvals_decision WHERE request_id = r.id)
    """,
}

MESSAGES = "SELECT count(*) FROM review_message WHERE role = 'passenger'"

PAID = """
    SELECT b.payment_reference, r.amount_minor FROM approvals_refundrequest r
    JOIN rebooking_booking b ON b.id = r.booking_id WHERE r.state = 'paid'
"""

READY_AT = """
    SELECT b.locator, extract(epoch FROM min(e.at))::float
    FROM core_event e JOIN rebooking_booking b ON b.id = e.booking_id
    WHERE e.kind IN ('draft.queued_for_review', 'conversation.handed_to_staff') GROUP BY b.locator
"""
"""When each booking's draft had passed the checks and was in the queue, or it was handed over."""
