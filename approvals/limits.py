"""Whether a request may be paid without a person, or on a decision already made. Nothing writes."""

from datetime import datetime

from approvals import caps, evidence
from approvals.models import Decision, Reason, RefundRequest
from rebooking.core.policy import APPROVAL_LINE, SECOND_APPROVER_ABOVE, kill_switch
from rebooking.core.policy.approvers import in_office
from rebooking.models import Offer

State = RefundRequest.State
_NOT_APPROVED = (State.AWAITING_APPROVAL, State.WITHDRAWN)


def reasons_for_finance(refund: RefundRequest) -> list[Reason]:
    """Asked when a request opens, when its window ends, and as its payout leaves."""
    # A request takes the total over the line; the ones before it did not.
    so_far = [each.usd_cents for each in evidence.counted(refund.booking) if each.pk <= refund.pk]
    offer, segments = refund.offer, evidence.segments(refund)
    rests_on_disruption = bool(segments) and offer.ground == Offer.Ground.DISRUPTION
    applies = {
        Reason.KILL_SWITCH: kill_switch.is_thrown(),
        Reason.STOPPED_BEFORE: _asks_again(refund),
        Reason.BOOKING_CHANGED: refund.booking.revision != refund.booking_revision,
        Reason.MAY_HAVE_FLOWN: any(segment.flight.has_left for segment in segments),
        Reason.NO_LONGER_BROKEN: rests_on_disruption
        and not evidence.is_disrupted(refund.booking, segments),
        Reason.NO_LONGER_OWED: evidence.exceeds_what_is_owed(refund),
        Reason.UNREAD_RECEIPT: offer.ground == Offer.Ground.EXPENSES and not offer.made_by_id,
        Reason.UNPAYABLE: bool(evidence.why_unpayable(refund)),
    }
    # The caps are for money that could otherwise leave by itself.
    reasons = against_the_line(so_far) + [reason for reason in applies if applies[reason]]
    return reasons or caps.used_with(refund).over(caps.Totals.allowed())


def against_the_line(cents: list[int | None]) -> list[Reason]:
    """For one booking's requests. None stands for one that had no rate."""
    applies = {
        Reason.OVER_THE_LINE: sum(filter(None, cents)) > APPROVAL_LINE.get().minor,
        Reason.NO_RATE: None in cents,
    }
    return [reason for reason in applies if applies[reason]]


def reasons_to_decide_again(decision: Decision) -> list[Reason]:
    """Asked when a decision would clear a payout, and again as that payout leaves."""
    if reasons := _outdated_by(decision):
        return reasons
    if evidence.why_unpayable(decision.request):
        return [Reason.UNPAYABLE]
    approvers = {each.approver_id for each in standing_approvals(decision.request)}
    enough = len(approvers) >= approvers_needed(decision.booking_total_cents)
    return [] if enough else [Reason.SECOND_APPROVER]


def approvers_needed(booking_total_cents: int) -> int:
    return 2 if booking_total_cents > SECOND_APPROVER_ABOVE.get().minor else 1


def standing_approvals(refund: RefundRequest) -> list[Decision]:
    """The approvals that were given on the facts as they still are.

    Until the last signature is in, an earlier one also needs its approver to have stayed in office.
    """
    approvals = (
        each for each in refund.decisions.all() if each.verdict == Decision.Verdict.APPROVED
    )
    standing = [decision for decision in approvals if not _outdated_by(decision)]
    if not standing or refund.state != State.AWAITING_APPROVAL:
        return standing
    since = dict(in_office().values_list("staff", "since"))
    return [
        each
        for each in standing
        if each.approver_id in since and since[each.approver_id] <= each.decided_at
    ]


def _outdated_by(decision: Decision) -> list[Reason]:
    refund = decision.request
    as_decided = (decision.request_digest, decision.booking_revision)
    applies = {
        Reason.BOOKING_CHANGED: as_decided != (refund.digest(), refund.booking.revision),
        Reason.MAY_HAVE_FLOWN: _left_since(refund, decision.decided_at),
    }
    return [reason for reason in applies if applies[reason]]


def _left_since(refund: RefundRequest, then: datetime) -> bool:
    flights = (segment.flight for segment in evidence.segments(refund))
    return any(flight.has_left and flight.estimated_departs > then for flight in flights)


def _asks_again(refund: RefundRequest) -> bool:
    """Asking again must not be a way round a no. Finance's own lower offer is not asking again."""
    earlier = refund.booking.refund_requests.filter(
        pk__lt=refund.pk, offer__ground=refund.offer.ground
    )
    stopped = (
        each.state == State.REJECTED
        or (each.state in _NOT_APPROVED and Reason.VETOED in each.reasons)
        for each in earlier
    )
    return any(stopped) and not Decision.objects.filter(lower_offer=refund.offer_id).exists()
