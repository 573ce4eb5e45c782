"""Whether a request may be paid without a person, or on a decision already made. Nothing writes."""

# MERGED: Whether Finance would decide a sum if it were accepted now. The door decides again when
# MERGED: it is.

# MERGED: Caps on automatic money across bookings: per customer, per day, and per assistant
# MERGED: release. Money counts against a cap from when it is reserved for automatic payment until
# MERGED: the cap's period has passed since it left. What Finance approves does not count.

# MERGED: Which approver may decide which request.

# MERGED: Why a request is with Finance, as things stand now. A request stores the reasons that
# MERGED: brought it. Some of them pass: a rate is entered, an earlier request is withdrawn, a
# MERGED: discrepancy is settled.

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cache, cached_property
from itertools import takewhile
from typing import Self

from django.conf import settings
from django.db.models import Count, Q, QuerySet, Sum
from django.utils import timezone

from approvals import evidence, rates
from approvals.models import (
    EXTERNAL,
    SANDBOX,
    STRIPE,
    VOUCHER,
    Decision,
    Discrepancy,
    Reason,
    RefundRequest,
)
from rebooking import entitlements
from rebooking.bookings import matching, trips
from rebooking.core import policy
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.approvers import in_office
from rebooking.core.locks import Space, lock
from rebooking.core.models import ActorKind, Appointment, Event, Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import APPROVAL_LINE, SECOND_APPROVER_ABOVE
from rebooking.models import Acceptance, Booking, Offer

State = RefundRequest.State


_LAST_IN_LINE = 2**62


CUSTOMER_PERIOD = timedelta(hours=24)
CAP_WARNING_AT = 0.8


_PAYEE_CHANGED = "Its payee changed after it was requested"
_RATE_CAME_LATER = "It had no exchange rate when it was requested"
_NONE_LEFT = "What brought it here has passed, but only a decision can pay it"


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
        Reason.KILL_SWITCH: policy.kill_switch_is_on(),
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
    reasons = line_reasons(so_far) + [reason for reason in applies if applies[reason]]
    return reasons or caps_used_with(refund).over(CapTotals.allowed())


def line_reasons(cents: list[int | None]) -> list[Reason]:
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


def forecast_reasons(
    booking: Booking, amount: Money, kind: Offer.Kind, *, release: str
) -> list[Reason]:
    cents, _ = rates.valued(amount)
    so_far = map(evidence.counted_cents, evidence.counted(booking))
    if reasons := line_reasons([*so_far, cents]):
        return reasons
    withdrawn = booking.refund_requests.filter(kind=kind, state=RefundRequest.State.WITHDRAWN)
    if any(refund.was_stopped for refund in withdrawn):
        return [Reason.STOPPED_BEFORE]
    unsaved = RefundRequest(
        pk=_LAST_IN_LINE,
        booking=booking,
        currency=amount.currency,
        customer=evidence.customer_key(booking.email),
        release=release,
        usd_cents=cents,
    )
    if kind == Offer.Kind.REFUND:
        due = entitlements.refund_due(booking)
        if entitlements.may_have_flown(due.segments if due else trips.segments_ahead(booking)):
            return [Reason.MAY_HAVE_FLOWN]
        if amount.minor > booking.paid_minor - evidence.refunded_before(unsaved).minor:
            return [Reason.UNPAYABLE]
    # Without the caps' lock, so that no payout ever waits for a turn.
    return caps_forecast_with(unsaved).over(CapTotals.allowed())


@dataclass(frozen=True)
class CapTotals:
    """Either the caps themselves, or how much of each is used. The names are the settings'."""

    customer_cap: int
    customer_requests: int
    daily_cap: int
    release_cap: int

    @classmethod
    def allowed(cls) -> Self:
        return cls(*(policy.SETTINGS[name].in_force() for name in cls.__dataclass_fields__))

    def over(self, caps: "CapTotals") -> list[Reason]:
        return [Reason(name) for name, used in vars(self).items() if used > getattr(caps, name)]


def day_began(at: datetime) -> datetime:
    zone = timezone.get_default_timezone()
    return datetime.combine(at.astimezone(zone).date(), time.min, zone)


def counting_today(now: datetime) -> QuerySet[RefundRequest]:
    return _counting(Q(left_by_itself_at__gte=day_began(now)))


def counting_for_customers(now: datetime) -> QuerySet[RefundRequest]:
    return _counting(Q(left_by_itself_at__gt=now - CUSTOMER_PERIOD))


def caps_used_with(refund: RefundRequest) -> CapTotals:
    """The lock makes requests on different bookings take turns, so that each sees the last."""
    lock(Space.CAPS, 0)
    return caps_forecast_with(refund)


def caps_forecast_with(refund: RefundRequest) -> CapTotals:
    """The totals if this request were paid, behind those that were reserved before it."""
    now, cents = timezone.now(), refund.usd_cents or 0
    others = ~Q(pk=refund.pk) & ~Q(left_by_itself_at=None, pk__gt=refund.pk)
    theirs = counting_for_customers(now).filter(others, customer=refund.customer)
    customer = theirs.aggregate(cents=Sum("usd_cents", default=0), requests=Count("id"))
    today = (
        counting_today(now)
        .filter(others)
        .aggregate(
            desk=Sum("usd_cents", default=0),
            release=Sum("usd_cents", default=0, filter=Q(release=refund.release)),
        )
    )
    return CapTotals(
        customer_cap=customer["cents"] + cents,
        customer_requests=customer["requests"] + 1,
        daily_cap=today["desk"] + cents,
        release_cap=today["release"] + cents if refund.release else 0,
    )


def warn_if_cap_nearly_used(refund: RefundRequest) -> None:
    """Alert when this request is the one that takes a daily total to 80% of its cap."""
    used = caps_used_with(refund)
    for setting in (policy.DAILY_CAP, policy.RELEASE_CAP):
        total, cap = getattr(used, setting.name), setting.get()
        if total and total - (refund.usd_cents or 0) < cap.minor * CAP_WARNING_AT <= total:
            raise_alert(Topic.CAP_WARNING, f"{setting.label}: {Money(total)} of {cap} is used")


def _counting(left_lately: Q) -> QuerySet[RefundRequest]:
    return RefundRequest.objects.filter(Q(is_reserved=True) | left_lately).order_by()


def approval_limit(approver: Staff) -> Money:
    return approver.appointments.get(role=Role.APPROVER).limit


def why_cannot_approve(refund: RefundRequest, approver: Staff) -> str:
    if problem := why_cannot_settle(refund, approver):
        return problem
    signed = {decision.approver_id for decision in standing_approvals(refund)}
    total = booking_total(refund.booking)
    if approver.pk in signed and len(signed) < approvers_needed(total.minor):
        return "You have approved this. It now needs a second, different approver."
    return ""


def why_cannot_reject(refund: RefundRequest, approver: Staff) -> str:
    """Rejecting pays nothing and ends no debt, so it needs neither a limit nor a rate."""
    if _had_a_hand_in(refund, approver):
        return "You had a hand in this request or its booking, so another approver must decide."
    return ""


def why_cannot_settle(refund: RefundRequest, approver: Staff) -> str:
    return why_cannot_reject(refund, approver) or _why_above_limit(refund, approver)


def rate_warnings(booking: Booking) -> list[str]:
    """Name each unconfirmed rate that a decision on this booking would be judged by."""
    return [
        f"The rate {estimate.rate} is unconfirmed ({estimate.rate.doubt})."
        for estimate in map(rates.estimate, unpriced_currencies(booking))
        if estimate.rate and not estimate.is_trusted
    ]


def _why_above_limit(refund: RefundRequest, approver: Staff) -> str:
    limit, total = approval_limit(approver), booking_total(refund.booking)
    if max(total.minor, refund.usd_cents or 0) <= limit.minor:
        return ""
    if currency := next(
        (code for code in unpriced_currencies(refund.booking) if not rates.fresh(code)), ""
    ):
        remedy = f"Enter a rate for {currency} first."
        if rates.estimate(currency).rate:
            remedy = f"A second approver must confirm the rate for {currency} first."
        return f"This may be above your limit of {limit}. {remedy}"
    total = Money(max(total.minor, refund.usd_cents or 0))  # A rejected one is not in the total.
    return f"The booking's total of {total} is above your limit of {limit}."


def unpriced_currencies(booking: Booking) -> list[str]:
    """The currencies of its requests that have no dollar value of their own."""
    counted = evidence.counted(booking)
    return sorted({refund.currency for refund in counted if rates.trusted_cents(refund) is None})


def _had_a_hand_in(refund: RefundRequest, approver: Staff) -> bool:
    offer = refund.offer
    ruled = (ruling.made_by_id for ruling in evidence.rulings(refund))
    consents = Acceptance.objects.filter(offer__booking=refund.booking_id, recorded_by=approver)
    uploads = Event.objects.filter(
        booking_id=refund.booking_id,
        kind__in=("booking.received", "booking.updated_by_the_airline"),
        actor_kind=ActorKind.STAFF,
        actor_name=approver.username,
    )
    made_it = approver.pk in (offer.made_by_id, offer.shown_by_id, *ruled)
    return made_it or consents.exists() or uploads.exists()


def booking_total(
    booking: Booking, estimate: Callable[[str], rates.Estimate] = rates.estimate
) -> Money:
    """In dollars. A request that had no rate counts at today's, or at a cautious estimate."""
    total = 0
    for refund in evidence.counted(booking):
        if (cents := evidence.counted_cents(refund)) is None:
            per_unit = estimate(refund.currency).dollars_per_unit
            cents = rates.in_dollars(Money(refund.counted_minor, refund.currency), per_unit).minor
        total += cents
    return Money(total)


class Explainer:
    """Reads rates, policy and approvers once, for however many requests a page lists."""

    def __init__(self) -> None:
        self._estimate = cache(rates.estimate)
        self._line, self._two_above = APPROVAL_LINE.get(), SECOND_APPROVER_ABOVE.get()

    @cached_property
    def _approvers(self) -> dict[int, Appointment]:
        return approvers_in_office()

    def reasons(self, refund: RefundRequest) -> list[str]:
        if refund.state != RefundRequest.State.AWAITING_APPROVAL:
            return refund.why_finance
        total, unpriced = self._total(refund), unpriced_currencies(refund.booking)
        lacks_a_rate = not all(self._estimate(currency).is_trusted for currency in unpriced)
        signed = self._signatures(refund)
        applies = {
            Reason.OVER_THE_LINE: total.minor > self._line.minor
            and (Reason.OVER_THE_LINE in refund.reasons or not lacks_a_rate),
            Reason.NO_RATE: lacks_a_rate,
            Reason.SECOND_APPROVER: signed == 1 and total.minor > self._two_above.minor,
            Reason.NO_LONGER_BROKEN: Reason.NO_LONGER_BROKEN in refund.reasons
            and not evidence.is_disrupted(refund.booking, evidence.segments(refund)),
            Reason.NO_LONGER_OWED: Reason.NO_LONGER_OWED in refund.reasons
            and evidence.exceeds_what_is_owed(refund),
            Reason.DISCREPANCY: refund.is_on_hold,
            Reason.UNPAYABLE: Reason.UNPAYABLE in refund.reasons
            and bool(evidence.why_unpayable(refund)),
        }
        reasons = dict.fromkeys([*map(Reason, refund.reasons), *applies])
        labels = [reason.label for reason in reasons if applies.get(reason, True)]
        if refund.payee != refund.current_payee:
            labels = [
                _PAYEE_CHANGED,
                *(one for one in labels if one != Reason.BOOKING_CHANGED.label),
            ]
        if Reason.NO_RATE in refund.reasons and not lacks_a_rate:
            labels.append(_RATE_CAME_LATER)
        return labels or [_NONE_LEFT]

    def valuation(self, refund: RefundRequest) -> str:
        """The booking's total in dollars, how that was reached, and how many must approve."""
        total = self._total(refund)
        used = map(self._basis, unpriced_currencies(refund.booking))
        needs = "two approvers" if total.minor > self._two_above.minor else "one approver"
        return f"{', '.join([f'A booking total of {total}', *used])}: it needs {needs}"

    def _basis(self, currency: str) -> str:
        estimate = self._estimate(currency)
        if estimate.is_trusted:
            return f"at {estimate.rate}"
        basis = "an unconfirmed rate" if estimate.rate else "no rate"
        return f"with {basis}, taking {currency} as {estimate.dollars_per_unit.normalize():f} USD"

    def _total(self, refund: RefundRequest) -> Money:
        return booking_total(refund.booking, self._estimate)

    def _signatures(self, refund: RefundRequest) -> int:
        if not refund.decisions.all():
            return 0
        return len({each.approver_id for each in standing_approvals(refund, self._approvers)})


def gateway_for(refund: RefundRequest) -> str:
    """Stripe can only give back what it took, so compensation and other payments go externally."""
    if refund.kind == Offer.Kind.VOUCHER:
        return VOUCHER
    if settings.DESK_PAYMENTS == SANDBOX:
        return SANDBOX
    paid_by_stripe = refund.kind == Offer.Kind.REFUND and is_stripe_payment(refund.current_payee)
    return STRIPE if settings.DESK_PAYMENTS == STRIPE and paid_by_stripe else EXTERNAL


def is_stripe_payment(reference: str) -> bool:
    return bool(re.fullmatch(r"(pi|ch|py)_\w+", reference, re.ASCII))
