"""The rules for paying a request: when it needs Finance, who may decide it, and which gateway pays.

Nothing here changes a request. *The line* is the most that one booking can be paid without a
decision, $400 by default. *The caps* limit automatic payments across bookings: per customer, per
day, and per release of the assistant.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from copy import copy
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cache, cached_property
from itertools import takewhile
from typing import Self

from django.conf import settings
from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from approvals import evidence, rates
from approvals.models import (
    EXTERNAL,
    SANDBOX,
    STRIPE,
    VOUCHER,
    Decision,
    Discrepancy,
    Payout,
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
from rebooking.models import Acceptance, Booking, Offer, Segment
from rebooking.models.flights import same_aircraft
from rebooking.models.rights import CauseRuling, Ruling

State = RefundRequest.State

_HIGHEST_ID = 2**62
"""An id above any real one, so that a forecast counts every existing request before it."""

CUSTOMER_PERIOD = timedelta(hours=24)
CAP_WARNING_AT = 0.8

_PAYEE_CHANGED = "Its payee changed after it was requested"
_RATE_CAME_LATER = "It had no exchange rate when it was requested"
_NONE_LEFT = "What brought it here has passed, but only a decision can pay it"


# Whether a request needs Finance


def reasons_for_finance(refund: RefundRequest) -> list[Reason]:
    """Return the reasons why a request needs Finance. With none, it can be paid automatically.

    This is checked when the request is created, when its veto window ends, and as it is sent.
    """
    refund = evidence.snapshot(refund)
    offer, segments = refund.offer, evidence.segments(refund)
    rests_on_disruption = bool(segments) and offer.ground == Offer.Ground.DISRUPTION
    applies = {
        Reason.KILL_SWITCH: policy.kill_switch_is_on(),
        Reason.STOPPED_BEFORE: _repeats_stopped_request(refund),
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
    # The caps matter only if nothing else stops the automatic payment.
    cents = evidence.counted_cents(refund) if refund.counted_minor else 0
    undecided = _with_undecided_payouts(refund)
    reasons = _against_the_line(refund, cents, is_care=offer.is_care, undecided=undecided)
    reasons += [reason for reason in applies if applies[reason]]
    return reasons or caps_used_with(refund).over(CapTotals.allowed())


def forecast_reasons(
    booking: Booking, amount: Money, kind: Offer.Kind, *, release: str, is_care: bool = False
) -> list[Reason]:
    """Predict whether an amount would need Finance if the passenger accepted it now.

    This is for telling the passenger what to expect. The real check is made on acceptance.
    """
    booking = copy(booking)  # So that the requests which it loads go no further.
    evidence.load_requests(booking)
    cents, _ = rates.valued(amount)
    unsaved = RefundRequest(
        pk=_HIGHEST_ID,
        booking=booking,
        kind=kind,
        currency=amount.currency,
        customer=evidence.customer_key(booking),
        release=release,
        usd_cents=cents,
    )
    if reasons := _against_the_line(unsaved, cents, is_care=is_care):
        return reasons
    alike = (refund for refund in booking.refund_requests.all() if refund.kind == kind)
    if any(each.state == RefundRequest.State.WITHDRAWN and each.was_stopped for each in alike):
        return [Reason.STOPPED_BEFORE]
    if kind == Offer.Kind.REFUND:
        due = entitlements.refund_due(booking)
        if entitlements.may_have_flown(due.segments if due else trips.segments_ahead(booking)):
            return [Reason.MAY_HAVE_FLOWN]
        if amount.minor > booking.paid_minor - evidence.refunded_before(unsaved).minor:
            return [Reason.UNPAYABLE]
    # Without the caps' lock, so that a payout never waits for the assistant.
    return caps_forecast_with(unsaved).over(CapTotals.allowed())


def _against_the_line(
    refund: RefundRequest, cents: int | None, *, is_care: bool, undecided: Collection[int] = ()
) -> list[Reason]:
    """Check a request of this value against the line, on which care comes first.

    Every request counts what has left its booking with no decision, or is about to, so that never
    totals over the line. Care counts nothing else but earlier care. Any other request also counts
    all earlier ones, and all care that is in its veto window.
    """
    others = [other for other in evidence.counted(refund.booking) if other != refund]
    gone = {other for other in others if other.pk in undecided or _is_leaving_by_itself(other)}
    care = {
        other
        for other in others
        if other.is_reserved and other.kind == Offer.Kind.VOUCHER and other.offer.is_care
    }
    earlier = {other for other in others if evidence.counts_before(other, refund)}
    counted = gone | (care & earlier if is_care else care | earlier)
    so_far = [cents, *map(evidence.counted_cents, counted)]
    if (reasons := line_reasons(so_far)) or refund.kind != Offer.Kind.COMPENSATION:
        return reasons
    needed = _care_needs(refund.booking, list(map(evidence.counted_cents, gone | care)))
    return [Reason.CARE_COMES_FIRST] if needed and line_reasons([*so_far, *needed]) else []


def _is_leaving_by_itself(refund: RefundRequest) -> bool:
    return bool(refund.left_by_itself_at) or (refund.is_reserved and refund.state == State.PAYING)


def _with_undecided_payouts(refund: RefundRequest) -> set[int]:
    """Return the ids of the booking's requests that have a payout with no decision.

    That includes one which was recalled and then found to be paid, as no field of a request shows.
    """
    if not any(other != refund for other in evidence.counted(refund.booking)):
        return set()
    payouts = Payout.objects.filter(request__booking=refund.booking_id, decision=None)
    return set(payouts.exclude(state=Payout.State.RECALLED).values_list("request", flat=True))


def _care_needs(booking: Booking, used: list[int | None]) -> list[int | None]:
    """Return the values of the unclaimed meals and hotels that could leave with no decision."""
    needed: list[int | None] = []
    for debt in entitlements.of_booking(booking).care:
        cents, _ = rates.valued(debt.amount)
        if not line_reasons([*used, *needed, cents]):
            needed.append(cents)
    return needed


def line_reasons(cents: list[int | None]) -> list[Reason]:
    """Check the dollar values of one booking's requests against the line. None means no rate."""
    applies = {
        Reason.OVER_THE_LINE: sum(filter(None, cents)) > APPROVAL_LINE.get().minor,
        Reason.NO_RATE: None in cents,
    }
    return [reason for reason in applies if applies[reason]]


def _repeats_stopped_request(refund: RefundRequest) -> bool:
    """Whether this repeats a request that was vetoed, recalled or rejected.

    Asking again must not get round a refusal. Accepting Finance's own lower offer is not a repeat.
    """
    earlier = (other for other in refund.booking.refund_requests.all() if other.pk < refund.pk)
    alike = (other for other in earlier if other.offer.ground == refund.offer.ground)
    stopped = (other.state == State.REJECTED or other.was_stopped for other in alike)
    return any(stopped) and not Decision.objects.filter(lower_offer=refund.offer_id).exists()


# The caps


@dataclass(frozen=True)
class CapTotals:
    """The four caps, or how much of each is used. The fields are named after their settings.

    A request counts from when it is reserved for automatic payment until the cap's period has
    passed since it was sent. What Finance approves does not count.
    """

    customer_cap: int
    customer_requests: int
    daily_cap: int
    release_cap: int

    @classmethod
    def allowed(cls) -> Self:
        """Return the caps in force."""
        return cls(*(policy.SETTINGS[name].in_force() for name in cls.__dataclass_fields__))

    def over(self, caps: "CapTotals") -> list[Reason]:
        """Return a reason for each of these totals that is above its cap."""
        return [Reason(name) for name, used in vars(self).items() if used > getattr(caps, name)]


def caps_used_with(refund: RefundRequest) -> CapTotals:
    """Lock the caps, and return their totals with this request included.

    The lock serialises requests on different bookings, so that each one sees those before it.
    """
    lock(Space.CAPS, 0)
    return caps_forecast_with(refund)


def caps_forecast_with(refund: RefundRequest) -> CapTotals:
    """Return the caps' totals with this request and those reserved before it. Takes no lock."""
    earlier = counting_for_customers(timezone.now()).filter(_ahead_of(refund))
    theirs = earlier.filter(customer=refund.customer).values_list("usd_cents", flat=True)
    cents = [refund.usd_cents, *theirs]
    return CapTotals(sum(filter(None, cents)), len(cents), *_used_today_with(refund))


def warn_if_cap_nearly_used(refund: RefundRequest) -> None:
    """Raise an alert if this request is the one that takes a daily total to 80% of its cap.

    The caller holds the caps' lock.
    """
    caps = (policy.DAILY_CAP, policy.RELEASE_CAP)
    for setting, total in zip(caps, _used_today_with(refund), strict=True):
        cap = setting.get()
        if total and total - (refund.usd_cents or 0) < cap.minor * CAP_WARNING_AT <= total:
            raise_alert(Topic.CAP_WARNING, f"{setting.label}: {Money(total)} of {cap} is used")


def counting_today(now: datetime) -> QuerySet[RefundRequest]:
    """Return the requests that count toward today's caps."""
    return _counting(Q(left_by_itself_at__gte=day_began(now)))


def counting_for_customers(now: datetime) -> QuerySet[RefundRequest]:
    """Return the requests that count toward the per-customer caps."""
    return _counting(Q(left_by_itself_at__gt=now - CUSTOMER_PERIOD))


def day_began(at: datetime) -> datetime:
    """Return the midnight before `at`, in the desk's time zone."""
    zone = timezone.get_default_timezone()
    return datetime.combine(at.astimezone(zone).date(), time.min, zone)


def _used_today_with(refund: RefundRequest) -> tuple[int, int]:
    """Return today's totals with this request included: the desk's, and its release's."""
    earlier = counting_today(timezone.now()).filter(_ahead_of(refund))
    totals = earlier.values_list("release").annotate(Sum("usd_cents"))
    by_release = Counter({release: cents or 0 for release, cents in totals})
    by_release[refund.release] += refund.usd_cents or 0
    return by_release.total(), by_release[refund.release] if refund.release else 0


def _ahead_of(refund: RefundRequest) -> Q:
    """Return a filter for the requests that were made before this one, or have overtaken it."""
    return Q(pk__lt=refund.pk) | Q(pk__gt=refund.pk, left_by_itself_at__isnull=False)


def _counting(left_lately: Q) -> QuerySet[RefundRequest]:
    return RefundRequest.objects.filter(Q(is_reserved=True) | left_lately).order_by()


# Who may decide


class Mandate:
    """What one approver may decide among some requests, read once however many there are."""

    def __init__(self, approver: Staff, refunds: Sequence[RefundRequest]) -> None:
        self.approver, self._refunds = approver, refunds
        self.explainer = Explainer()

    @cached_property
    def limit(self) -> Money:
        return approval_limit(self.approver)

    def why_cannot_approve(self, refund: RefundRequest) -> str:
        """Explain why they cannot approve a request, or return ""."""
        if problem := self.why_cannot_settle(refund):
            return problem
        signed, total = self.explainer.signed_by(refund), self.explainer.total(refund)
        if self.approver.pk in signed and len(signed) < approvers_needed(total.minor):
            return "You have approved this. It now needs a second, different approver."
        return ""

    def why_cannot_reject(self, refund: RefundRequest) -> str:
        """Explain why they cannot reject a request, or return "".

        Rejecting pays nothing and ends no debt, so it needs neither a limit nor an exchange rate.
        """
        made_it = self.approver.pk in (refund.offer.made_by_id, refund.offer.shown_by_id)
        if made_it or refund.booking_id in self._bookings_touched:
            return "You had a hand in this request or its booking, so another approver must decide."
        return ""

    def why_cannot_settle(self, refund: RefundRequest) -> str:
        """Explain why they cannot settle or write off a request, or return ""."""
        return self.why_cannot_reject(refund) or self._why_above_limit(refund)

    def _why_above_limit(self, refund: RefundRequest) -> str:
        # A rejected request is not in the booking's total.
        total = Money(max(self.explainer.total(refund).minor, refund.usd_cents or 0))
        if total.minor <= self.limit.minor:
            return ""
        for currency in self.explainer.lacking_a_rate(refund)[:1]:
            remedy = f"Enter a rate for {currency} first."
            if self.explainer.estimate(currency).rate:
                remedy = f"A second approver must confirm the rate for {currency} first."
            return f"This may be above your limit of {self.limit}. {remedy}"
        return f"The booking's total of {total} is above your limit of {self.limit}."

    @cached_property
    def _bookings_touched(self) -> set[int]:
        """The bookings that they uploaded, recorded consent for, or ruled on."""
        ids, them = {refund.booking_id for refund in self._refunds}, self.approver
        ruled_flights = CauseRuling.objects.filter(made_by=them).values("flight")
        uploads = Event.objects.filter(
            booking_id__in=ids,
            kind__in=("booking.received", "booking.updated_by_the_airline"),
            actor_kind=ActorKind.STAFF,
            actor_name=them.username,
        )
        consents = Acceptance.objects.filter(offer__booking__in=ids, recorded_by=them)
        aboard = Segment.objects.filter(same_aircraft(ruled_flights), booking__in=ids)
        rulings = Ruling.objects.filter(booking__in=ids, made_by=them)
        return {
            *filter(None, uploads.values_list("booking_id", flat=True)),
            *consents.values_list("offer__booking", flat=True),
            *aboard.values_list("booking", flat=True),
            *rulings.values_list("booking", flat=True),
        }


def approval_limit(approver: Staff) -> Money:
    """Return the highest booking total that an approver may decide."""
    return approver.appointments.get(role=Role.APPROVER).limit


def approvers_needed(booking_total_cents: int) -> int:
    return 2 if booking_total_cents > SECOND_APPROVER_ABOVE.get().minor else 1


def approvers_in_office() -> dict[int, Appointment]:
    """Return the appointments of the current approvers, by staff id."""
    return {appointment.staff_id: appointment for appointment in in_office()}


def booking_total(
    booking: Booking, estimate: Callable[[str], rates.Estimate] = rates.estimate
) -> Money:
    """Total a booking's requests in dollars.

    A request that had no rate counts at today's rate, or at a cautious estimate.
    """
    total = 0
    for refund in evidence.counted(booking):
        if (cents := evidence.counted_cents(refund)) is None:
            per_unit = estimate(refund.currency).dollars_per_unit
            cents = rates.in_dollars(Money(refund.counted_minor, refund.currency), per_unit).minor
        total += cents
    return Money(total)


def unpriced_currencies(booking: Booking) -> list[str]:
    """Return the currencies of the booking's requests that have no trusted value in dollars."""
    counted = evidence.counted(booking)
    return sorted({refund.currency for refund in counted if rates.trusted_cents(refund) is None})


# Whether an approval still stands


def reasons_to_decide_again(decision: Decision, approvers: dict[int, Appointment]) -> list[Reason]:
    """Return the reasons why an approval cannot pay its request, or an empty list if it can.

    This is checked before clearing a payout, and again as the payout is sent.
    """
    if reasons := _outdated_by(decision):
        return reasons
    if evidence.why_unpayable(decision.request):
        return [Reason.UNPAYABLE]
    if decision not in _approvals(decision.request):
        return [Reason.PARTLY_SETTLED if decision.request.elsewhere_minor else Reason.RECALLED]
    if lost_its_authority(decision, approvers):
        return [Reason.APPROVER_LEFT]
    signed = {approval.approver_id for approval in standing_approvals(decision.request, approvers)}
    enough = len(signed) >= approvers_needed(decision.booking_total_cents)
    return [] if enough else [Reason.SECOND_APPROVER]


def standing_approvals(
    refund: RefundRequest, approvers: dict[int, Appointment] | None = None
) -> list[Decision]:
    """Return the approvals that still count: the facts are unchanged, and so is the authority."""
    current = [decision for decision in _approvals(refund) if not _outdated_by(decision)]
    if current and approvers is None:
        approvers = approvers_in_office()
    return [decision for decision in current if _has_authority(decision, approvers or {})]


def lost_its_authority(decision: Decision, approvers: dict[int, Appointment] | None = None) -> bool:
    """Whether a decision depends on an approval by someone who could not give it now."""
    approvers, refund = approvers or approvers_in_office(), decision.request
    if not _has_authority(decision, approvers):
        return True
    if refund.state == State.AWAITING_APPROVAL:
        return False  # It is still collecting approvals, so a lapsed one only counts as missing.
    signed = [
        approval
        for approval in _approvals(refund)
        if approval.booking_revision == decision.booking_revision
    ]
    standing = {approval.approver_id for approval in signed if _has_authority(approval, approvers)}
    needed = approvers_needed(decision.booking_total_cents)
    return len(standing) < min(needed, len({approval.approver_id for approval in signed}))


def _approvals(refund: RefundRequest) -> list[Decision]:
    """Return a request's approvals since its last other decision, such as a recall.

    A rejection voids later approvals too, unless the request has since been found to be paid.
    """
    latest_first = list(refund.decisions.all())[::-1]
    is_rejected = any(decision.verdict == Decision.Verdict.REJECTED for decision in latest_first)
    if is_rejected and not refund.discrepancies.filter(finding=Discrepancy.Finding.PAID).exists():
        return []
    approvals = takewhile(
        lambda decision: decision.verdict == Decision.Verdict.APPROVED, latest_first
    )
    return list(approvals)[::-1]


def _has_authority(decision: Decision, approvers: dict[int, Appointment]) -> bool:
    """Whether a decision's approver is still in office, with a limit that covers it.

    Resetting someone's credentials appoints them anew, which voids their earlier decisions.
    """
    appointment = approvers.get(decision.approver_id)
    return (
        appointment is not None
        and appointment.since <= decision.decided_at
        and appointment.limit_cents >= decision.booking_total_cents
    )


def _outdated_by(decision: Decision) -> list[Reason]:
    """Return what has changed since a decision: the booking or terms, or a flight's departure."""
    refund = decision.request
    payee = decision.payee or refund.payee
    as_decided = (decision.request_digest, decision.booking_revision, payee)
    as_it_is = (refund.digest(), refund.booking.revision, refund.current_payee)
    applies = {
        Reason.BOOKING_CHANGED: as_decided != as_it_is,
        Reason.MAY_HAVE_FLOWN: _flight_left_since(refund, decision.decided_at),
    }
    return [reason for reason in applies if applies[reason]]


def _flight_left_since(refund: RefundRequest, then: datetime) -> bool:
    doubtful = entitlements.may_have_flown(evidence.segments(refund))
    return any(segment.flight.left_by > then for segment in doubtful)


# Explaining the reasons


class Explainer:
    """Explains in words why requests are with Finance now.

    A request stores the reasons that sent it there, but some stop applying: a rate is entered, an
    earlier request is withdrawn, or a discrepancy is settled. One instance reads rates, policy and
    approvers once, however many requests a page lists.
    """

    def __init__(self) -> None:
        self.estimate = cache(rates.estimate)
        self._line, self._two_above = APPROVAL_LINE.get(), SECOND_APPROVER_ABOVE.get()

    @cached_property
    def _approvers(self) -> dict[int, Appointment]:
        return approvers_in_office()

    def reasons(self, refund: RefundRequest) -> list[str]:
        """Return the reasons that apply now or, if it is no longer waiting, those stored."""
        if refund.state != RefundRequest.State.AWAITING_APPROVAL:
            return refund.why_finance
        total, lacks_a_rate = self.total(refund), bool(self.lacking_a_rate(refund))
        signed = len(self.signed_by(refund))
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
        labels = [reason.in_words for reason in reasons if applies.get(reason, True)]
        if refund.payee != refund.current_payee:
            labels = [
                _PAYEE_CHANGED,
                *(label for label in labels if label != Reason.BOOKING_CHANGED.label),
            ]
        if Reason.NO_RATE in refund.reasons and not lacks_a_rate:
            labels.append(_RATE_CAME_LATER)
        return labels or [_NONE_LEFT]

    def valuation(self, refund: RefundRequest) -> str:
        """Describe the booking's total in dollars, the rates used, and how many must approve."""
        total = self.total(refund)
        used = map(self._basis, unpriced_currencies(refund.booking))
        needs = "two approvers" if total.minor > self._two_above.minor else "one approver"
        return f"{', '.join([f'A booking total of {total}', *used])}: it needs {needs}"

    def rate_warnings(self, refund: RefundRequest) -> list[str]:
        """Return a warning for each currency that is valued without a fresh, trusted rate."""
        return [
            f"The rate {rate} is unconfirmed ({rate.doubt})."
            if (rate := self.estimate(currency).rate)
            else f"There is no fresh exchange rate for {currency}."
            for currency in self.lacking_a_rate(refund)
        ]

    def _basis(self, currency: str) -> str:
        estimate = self.estimate(currency)
        if estimate.is_trusted:
            return f"at {estimate.rate}"
        basis = "an unconfirmed rate" if estimate.rate else "no rate"
        return f"with {basis}, taking {currency} as {estimate.dollars_per_unit.normalize():f} USD"

    def total(self, refund: RefundRequest) -> Money:
        """Return the total of the request's booking, in dollars."""
        return booking_total(refund.booking, self.estimate)

    def lacking_a_rate(self, refund: RefundRequest) -> list[str]:
        """Return the currencies that the booking's total has no trusted rate for, even today."""
        unpriced = unpriced_currencies(refund.booking)
        return [currency for currency in unpriced if not self.estimate(currency).is_trusted]

    def signed_by(self, refund: RefundRequest) -> set[int]:
        """Return the ids of the approvers whose approvals still stand."""
        if not refund.decisions.all():
            return set()
        return {approval.approver_id for approval in standing_approvals(refund, self._approvers)}


# Which gateway pays


def gateway_for(refund: RefundRequest) -> str:
    """Choose the gateway that pays a request.

    Stripe can only refund a payment that it took, so anything else goes to the airline's system.
    """
    if refund.kind == Offer.Kind.VOUCHER:
        return VOUCHER
    if settings.DESK_PAYMENTS == SANDBOX:
        return SANDBOX
    paid_by_stripe = refund.kind == Offer.Kind.REFUND and is_stripe_payment(refund.current_payee)
    return STRIPE if settings.DESK_PAYMENTS == STRIPE and paid_by_stripe else EXTERNAL


def is_stripe_payment(reference: str) -> bool:
    """Whether a payment reference looks like the id of a Stripe payment intent or charge."""
    return bool(re.fullmatch(r"(pi|ch|py)_\w+", reference, re.ASCII))
