"""What the law owes on a request, and the deadline for paying it.

Rejecting a request does not end a legal debt. Of the rejected requests for a debt, the first for
the most passengers and flights carries it, with its deadline, less whatever the passenger has
received and whatever later requests cover. One for other passengers carries theirs.

The laws themselves, with their payment periods, are in `rebooking.entitlements`.
"""

from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo
from itertools import chain

from django.db import transaction
from django.db.models import Exists, F, Min, OuterRef, Q
from django.utils import timezone

from approvals import evidence
from approvals.models import Decision, RefundRequest
from rebooking import entitlements
from rebooking.bookings.trips import Trouble
from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.models import Event
from rebooking.core.money import Money
from rebooking.core.phrases import phrase
from rebooking.entitlements.histories import notified_at
from rebooking.entitlements.law.terms import Period, Start
from rebooking.models import Acceptance, Booking, Offer, Segment
from rebooking.models.bookings import once_per_snapshot
from rebooking.offers import lifecycle

State = RefundRequest.State
CHECK_EVERY = timedelta(hours=1)

_OWN_TARGET = Period(30, "30 days: the desk's own target")
_OWN_TARGET_FOR_REFUNDS = Period(7, "7 days: the desk's own target")
_WHILE_THEY_WAIT = Period(0, "The same day: the passenger is waiting")

_WITH_A_DEBT = (
    RefundRequest.objects.filter(debt_minor__gt=0).order_by().values_list("booking", flat=True)
)


# What is owed


def owed_by_law(refund: RefundRequest) -> Money:
    """Return the part of a request's payable amount that the records show the law to require."""
    owed = None
    if entitlements.claim_of(refund.offer):
        debt = evidence.debt_behind(refund.offer)
        owed = entitlements.owed_for(refund.offer, debt.amount) if debt else None
    elif refund.kind == Offer.Kind.REFUND:
        owed = evidence.recomputed(refund)
    if owed is None or owed.currency != refund.currency:
        return Money(0, refund.currency)
    ceiling = refund.payable.minor
    if refund.kind == Offer.Kind.REFUND:
        ceiling = min(ceiling, evidence.left_of_payment(refund).minor)
    return Money(min(owed.minor, ceiling), refund.currency)


def why_it_stays_owed(refund: RefundRequest) -> str:
    """Explain why Finance cannot simply write a request off, or return "" if it can."""
    if evidence.why_unpayable(refund):
        return ""
    if (debt := owed_by_law(refund)).minor:
        return f"The records show that the law owes the passenger {debt}."
    return "The passenger gave up their flights for this." if evidence.segments(refund) else ""


def is_standing(refund: RefundRequest) -> bool:
    """Whether anything is still owed on the debt behind this rejected or withdrawn request."""
    return any(other.owed.minor for other in evidence.same_debt(refund))


def update(*booking_ids: int, actor: Actor) -> None:
    """Recompute what is still owed on bookings' rejected requests. The caller holds their locks."""
    in_debt = sorted(set(_WITH_A_DEBT.filter(booking__in=booking_ids)))
    for same_debt in chain.from_iterable(map(evidence.by_debt, in_debt)):
        with_debt = [refund for refund in same_debt if refund.debt_minor]
        carriers: list[RefundRequest] = []
        for refund in sorted(with_debt, key=_breadth, reverse=True):
            theirs = [one for one in same_debt if one.offer.shares_passengers_with(refund.offer)]
            if is_carrier := not any(carrier in theirs for carrier in carriers):
                carriers.append(refund)
            _set_still_owed(refund, _outstanding(refund, theirs) if is_carrier else 0, actor)


def end(refund: RefundRequest, *, actor: Actor) -> None:
    """Cancel the debt behind a request, because it has been paid or found not to be owed.

    A debt that is also owed to other passengers stays.
    """
    for rejected in (other for other in evidence.same_debt(refund) if other.debt_minor):
        if all(map(refund.offer.is_for, rejected.offer.passengers)):
            rejected.debt_minor = 0
            rejected.save(update_fields=["debt_minor"])
            _set_still_owed(rejected, 0, actor)


def assess_due() -> None:
    """Reassess debts whose flights have changed, and every hour those that are still owed.

    This also fills in the debt of a rejected request that has none stored, which a migration could
    not do, since it needs the rules of law.
    """
    changed = Segment.objects.filter(
        booking=OuterRef("booking"), flight__changed_at__gte=OuterRef("debt_checked_at")
    )
    due = RefundRequest.objects.filter(
        Q(debt_minor=None)
        | Q(Q(debt_checked_at=None) | Exists(changed), debt_minor__gt=0)
        | Q(still_owed_minor__gt=0, debt_checked_at__lte=timezone.now() - CHECK_EVERY),
        state=State.REJECTED,
    ).order_by(F("debt_checked_at").asc(nulls_first=True))
    jobs.run_each(due.values_list("pk", "booking")[: jobs.BATCH], _assess)


@transaction.atomic
def _assess(ids: tuple[int, int]) -> None:
    refund_id, booking_id = ids
    refund = Booking.lock(booking_id).refund_requests.get(pk=refund_id)
    if refund.debt_minor is None:
        refund.debt_minor = owed_by_law(refund).minor if refund.state == State.REJECTED else 0
    refund.debt_checked_at = timezone.now()
    refund.save(update_fields=["debt_minor", "debt_checked_at"])
    update(booking_id, actor=DESK)


def _breadth(refund: RefundRequest) -> tuple[int, int]:
    return refund.offer.party_size, len(refund.offer.segments.all())


def _outstanding(first: RefundRequest, same_debt: list[RefundRequest]) -> int:
    """Return what is left of the debt that `first` carries, after its other requests."""
    debt = first.debt_minor or 0
    covered = sum(refund.counted_minor for refund in same_debt if refund.pk >= first.pk)
    ended = (refund for refund in same_debt if refund.state in RefundRequest.UNCOUNTED)
    had_before = sum(refund.counted_minor for refund in ended if refund.pk < first.pk)
    if not (covered or had_before):
        return min(debt, owed_by_law(first).minor)
    return max(min(debt, evidence.max_for_debt(same_debt) - had_before) - covered, 0)


def _set_still_owed(refund: RefundRequest, minor: int, actor: Actor) -> None:
    """Store a new outstanding amount, and withdraw any offer that was made for the old one."""
    if minor == refund.still_owed_minor:
        return
    cards = Offer.objects.filter(
        lowered_by__request=refund, lowered_by__verdict=Decision.Verdict.OFFERED_AGAIN
    )
    lifecycle.withdraw(cards, because=phrase("What is owed has changed since."), actor=actor)
    refund.still_owed_minor = minor
    refund.save(update_fields=["still_owed_minor"])
    events.record("refund.debt_changed", refund, actor=actor, amount=Money(minor, refund.currency))


# The deadline for paying it


@dataclass(frozen=True, order=True)
class Deadline:
    """When a request must be paid by, and the rule that says so. Sorts earliest first."""

    at: datetime
    rule: str


def is_legal(rule: str) -> bool:
    """Whether a deadline's rule is a law's, and not one of the desk's own targets."""
    return rule not in (_OWN_TARGET.rule, _OWN_TARGET_FOR_REFUNDS.rule, _WHILE_THEY_WAIT.rule)


def deadline(offer: Offer, accepted_at: datetime) -> Deadline:
    """Return the earliest deadline that could apply to an accepted offer.

    Each period runs from the event that its law names. Waiting for Finance does not pause it.
    """
    asked = min(_first_asked(offer) or accepted_at, accepted_at)
    deadlines = [
        Deadline(_period_end(period, start, offer.booking.zone), period.rule)
        for period, start in _periods(offer, asked)
    ]
    if _has_requests(offer.booking):  # Finance's lower offer keeps the rejected one's deadline.
        lowered = offer.booking.refund_requests.filter(decisions__lower_offer=offer)
        deadlines += [Deadline(refund.due_at, refund.due_rule) for refund in lowered[:1]]
    return min(deadlines)


@once_per_snapshot
def _has_requests(booking: Booking) -> bool:
    """Whether any request came before. Most bookings have none, which saves several queries."""
    return booking.refund_requests.exists()


def _period_end(period: Period, start: datetime, zone: tzinfo) -> datetime:
    """Return when a period ends: usually at 23:59 on its last day, in the booking's time zone."""
    if period.to_the_hour:
        return start + timedelta(days=period.days)
    return datetime.combine(period.last_day(start.astimezone(zone).date()), time(23, 59), zone)


def _periods(offer: Offer, asked: datetime) -> list[tuple[Period, datetime]]:
    """Return each payment period that applies to an offer, with the time at which it started."""
    if offer.is_care:
        return [(_WHILE_THEY_WAIT, asked)]
    if offer.ground != Offer.Ground.DISRUPTION and not _is_owed_anyway(offer):
        return [(_OWN_TARGET, asked)]
    if offer.kind == Offer.Kind.REFUND:
        periods = entitlements.refund_periods(offer.booking, offer.replaced)
        starts = {Start.REQUEST: asked}
        if any(period.runs_from == Start.REFUND_FELL_DUE for period in periods):
            starts[Start.REFUND_FELL_DUE] = min(_fell_due(offer) or asked, asked)
        return [
            (period, starts[period.runs_from]) for period in periods or [_OWN_TARGET_FOR_REFUNDS]
        ]
    debt = evidence.debt_behind(offer)
    if debt and debt.within and debt.departure and debt.within.runs_from == Start.FLIGHT:
        return [(debt.within, debt.departure)]
    return [(debt.within if debt and debt.within else _OWN_TARGET, asked)]


def _is_owed_anyway(offer: Offer) -> bool:
    """Whether staff offered this refund as goodwill although its flights are disrupted."""
    is_goodwill = (offer.kind, offer.ground) == (Offer.Kind.REFUND, Offer.Ground.GOODWILL)
    return is_goodwill and evidence.is_disrupted(offer.booking, list(offer.segments.all()))


def _first_asked(offer: Offer) -> datetime | None:
    """Return when the same money was requested and rejected before, if it was.

    A rejection does not end a legal debt, so asking again does not restart the period.
    """
    if not _has_requests(offer.booking):
        return None
    rejected = offer.booking.refund_requests.filter(
        state=RefundRequest.State.REJECTED, offer__ground=Offer.Ground.DISRUPTION
    )
    if claim := entitlements.claim_of(offer):
        same = rejected.filter(offer__claim__head=claim.head, offer__claim__flight=claim.flight_id)
    else:
        same = rejected.filter(offer__segments__in=offer.segments.all())
    return same.values_list("requested_at", flat=True).first()


def _fell_due(offer: Offer) -> datetime | None:
    """Return when 14 CFR 260.6(a)(2) treats the refund as requested, even if nobody had asked.

    That is when the passenger declined the last flight on offer, or it left without them. If none
    was offered, it is the cancellation. Return None if they withdrew an earlier request, since they
    then delayed the refund themselves.
    """
    if offer.acceptance.channel != Acceptance.Channel.LAW and _withdrew_a_request(offer):
        return None
    if not (lost_at := _lost_at(offer)):
        return None
    shown = Offer.objects.filter(
        kind=Offer.Kind.ITINERARY, segments__in=offer.replaced, shown_at__isnull=False
    )
    if not (shown_ids := [str(pk) for pk in shown.values_list("pk", flat=True)]):
        return lost_at
    # These were withdrawn by this very acceptance, so the passenger never declined them.
    unanswered = shown.filter(withdrawn_because=lifecycle.CHOSE_ANOTHER)
    declined = Event.objects.filter(
        booking_id=offer.booking_id, kind="offer.declined", subject_id__in=shown_ids
    )
    last_departure = entitlements.last_departure(unanswered)
    return max(lost_at, last_departure or lost_at, *declined.values_list("at", flat=True))


def _withdrew_a_request(offer: Offer) -> bool:
    """Whether the passenger has withdrawn a request for any of the same flights."""
    if not _has_requests(offer.booking):
        return False
    withdrawn = offer.booking.refund_requests.filter(state=State.WITHDRAWN)
    return withdrawn.filter(offer__segments__in=offer.replaced).exists()


def _lost_at(offer: Offer) -> datetime | None:
    """Return when the flight was cancelled or, if only changed, when it left without them."""
    if cancelled := [segment for segment in offer.replaced if segment.flight.is_cancelled]:
        breakages = offer.booking.breakages.filter(
            flight__in=[segment.flight for segment in cancelled], trouble=Trouble.CANCELLED
        )
        recorded: datetime | None = breakages.aggregate(at=Min("began_at"))["at"]
        return recorded or min(map(notified_at, cancelled))
    left = (segment.flight.left_by for segment in offer.replaced if segment.flight.has_left)
    return min(left, default=None)
