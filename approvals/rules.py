"""Whether a request may be paid without a person, or on a decision already made. Nothing writes."""

from datetime import datetime
from itertools import takewhile

from approvals import caps, evidence
from approvals.models import Decision, Discrepancy, Reason, RefundRequest
from rebooking import entitlements
from rebooking.bookings import matching
from rebooking.core import kill_switch
from rebooking.core.approvers import in_office
from rebooking.core.models import Appointment
from rebooking.core.policy import APPROVAL_LINE, SECOND_APPROVER_ABOVE
from rebooking.models import Offer

State = RefundRequest.State


def reasons_for_finance(refund: RefundRequest) -> list[Reason]:
    """Asked when a request opens, when its window ends, and as its payout leaves."""
    refund = evidence.snapshot(refund)
    # A request takes the total over the line; the ones before it did not.
    counted = evidence.counted(refund.booking)
    earlier = (one for one in counted if one == refund or evidence.counts_before(one, refund))
    so_far = list(map(evidence.counted_cents, earlier))
    offer, segments = refund.offer, evidence.segments(refund)
    rests_on_disruption = bool(segments) and offer.ground == Offer.Ground.DISRUPTION
    applies = {
        Reason.KILL_SWITCH: kill_switch.is_thrown(),
        Reason.STOPPED_BEFORE: _asks_again(refund),
        Reason.BOOKING_CHANGED: refund.booking.revision != refund.booking_revision
        or refund.payee != refund.current_payee,
        Reason.MAY_HAVE_FLOWN: bool(entitlements.may_have_flown(segments)),
        Reason.MAY_BE_DUPLICATED: matching.may_be_duplicated(refund.booking),
        Reason.NO_LONGER_BROKEN: rests_on_disruption
        and not evidence.is_disrupted(refund.booking, segments),
        Reason.NO_LONGER_OWED: evidence.exceeds_what_is_owed(refund),
        Reason.UNREAD_RECEIPT: offer.ground == Offer.Ground.EXPENSES and not offer.made_by_id,
        Reason.PARTLY_SETTLED: bool(refund.elsewhere_minor),
        Reason.REST_OF_A_REFUND: evidence.is_rest_of_a_refund(refund),
        Reason.LESS_THAN_OWED: evidence.is_less_than_owed(refund),
        Reason.DISCREPANCY: bool(refund.held_by),
        Reason.RECALLED: Reason.RECALLED in refund.reasons,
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
    if decision not in _approvals(decision.request):
        return [Reason.PARTLY_SETTLED if decision.request.elsewhere_minor else Reason.RECALLED]
    if lost_its_authority(decision):
        return [Reason.APPROVER_LEFT]
    approvers = {each.approver_id for each in standing_approvals(decision.request)}
    enough = len(approvers) >= approvers_needed(decision.booking_total_cents)
    return [] if enough else [Reason.SECOND_APPROVER]


def approvers_needed(booking_total_cents: int) -> int:
    return 2 if booking_total_cents > SECOND_APPROVER_ABOVE.get().minor else 1


def approvers_in_office() -> dict[int, Appointment]:
    return {appointment.staff_id: appointment for appointment in in_office()}


def standing_approvals(
    refund: RefundRequest, approvers: dict[int, Appointment] | None = None
) -> list[Decision]:
    """The approvals given on the facts as they still are, by people who could still give them."""
    current = [decision for decision in _approvals(refund) if not _outdated_by(decision)]
    if current and approvers is None:
        approvers = approvers_in_office()
    return [decision for decision in current if _has_authority(decision, approvers or {})]


def lost_its_authority(decision: Decision) -> bool:
    """Whether a signature that its payout rests on is by someone who could not give it now."""
    approvers, refund = approvers_in_office(), decision.request
    if not _has_authority(decision, approvers):
        return True
    if refund.state == State.AWAITING_APPROVAL:
        return False  # It still collects signatures, so one that has lapsed is only missing.
    signed = [
        one for one in _approvals(refund) if one.booking_revision == decision.booking_revision
    ]
    standing = {one.approver_id for one in signed if _has_authority(one, approvers)}
    needed = approvers_needed(decision.booking_total_cents)
    return len(standing) < min(needed, len({one.approver_id for one in signed}))


def _approvals(refund: RefundRequest) -> list[Decision]:
    """Any other decision, such as a recall, voids the approvals before it.

    A rejection voids later ones too, unless the request has since been found to be paid.
    """
    latest_first = list(refund.decisions.all())[::-1]
    is_rejected = any(one.verdict == Decision.Verdict.REJECTED for one in latest_first)
    if is_rejected and not refund.discrepancies.filter(finding=Discrepancy.Finding.PAID).exists():
        return []
    approvals = takewhile(lambda one: one.verdict == Decision.Verdict.APPROVED, latest_first)
    return list(approvals)[::-1]


def _has_authority(decision: Decision, approvers: dict[int, Appointment]) -> bool:
    """A reset of someone's credentials names them anew, so it shows as a later appointment."""
    appointment = approvers.get(decision.approver_id)
    return (
        appointment is not None
        and appointment.since <= decision.decided_at
        and appointment.limit_cents >= decision.booking_total_cents
    )


def _outdated_by(decision: Decision) -> list[Reason]:
    refund = decision.request
    payee = decision.payee or refund.payee
    as_decided = (decision.request_digest, decision.booking_revision, payee)
    as_it_is = (refund.digest(), refund.booking.revision, refund.current_payee)
    applies = {
        Reason.BOOKING_CHANGED: as_decided != as_it_is,
        Reason.MAY_HAVE_FLOWN: _left_since(refund, decision.decided_at),
    }
    return [reason for reason in applies if applies[reason]]


def _left_since(refund: RefundRequest, then: datetime) -> bool:
    doubtful = entitlements.may_have_flown(evidence.segments(refund))
    return any(segment.flight.estimated_departs > then for segment in doubtful)


def _asks_again(refund: RefundRequest) -> bool:
    """Asking again must not be a way round a no. Finance's own lower offer is not asking again."""
    earlier = (other for other in refund.booking.refund_requests.all() if other.pk < refund.pk)
    alike = (other for other in earlier if other.offer.ground == refund.offer.ground)
    stopped = (other.state == State.REJECTED or other.was_stopped for other in alike)
    return any(stopped) and not Decision.objects.filter(lower_offer=refund.offer_id).exists()
