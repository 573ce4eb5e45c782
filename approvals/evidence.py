"""What the records say about a request: what is owed, what rules payment out, and what changed.

Everything is recomputed from the booking, without trusting whoever asked for the money. Nothing
here writes. Relations are read with `.all()`, so that `prefetched` and `snapshot` save queries.
"""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable
from copy import copy
from itertools import accumulate, dropwhile
from operator import attrgetter
from typing import NamedTuple

from django.db.models import Prefetch, QuerySet, prefetch_related_objects

from approvals import rates
from approvals.models import Decision, Payout, Reason, RefundRequest
from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core.money import Money
from rebooking.models import Booking, Flight, Offer, Segment
from rebooking.models.flights import same_aircraft
from rebooking.models.groups import by_group, paid_for
from rebooking.models.rights import CauseRuling, Ruling

ROUTINE_REASONS = {
    Reason.OVER_THE_LINE,
    Reason.CARE_COMES_FIRST,
    Reason.NO_RATE,
    Reason.CUSTOMER_CAP,
    Reason.CUSTOMER_REQUESTS,
    Reason.DAILY_CAP,
    Reason.RELEASE_CAP,
    Reason.KILL_SWITCH,
    Reason.SECOND_APPROVER,
    Reason.BUDGET_ENDED,
}
"""Reasons for needing Finance that cast no doubt on whether the money is owed."""

_BOOKED = (*Segment.CURRENT, Segment.State.GIVEN_UP)
_NAMES = "names"


def prefetched(refunds: QuerySet[RefundRequest]) -> QuerySet[RefundRequest]:
    """Prefetch the relations that this module reads, for a page that lists requests."""
    # Joined, since SQLite cannot prefetch a foreign key with a thousand different values.
    others = RefundRequest.objects.select_related("offer", "rate__second_look")
    return refunds.prefetch_related(
        "booking__passengers",
        Prefetch("booking__refund_requests", others),
        "booking__refund_requests__discrepancies",
        "booking__segments",
        "discrepancies",
        "questions",
        "offer__booking",
        "offer__claim",
        Prefetch("offer__segments", Segment.objects.select_related("flight", "booking")),
    )


def snapshot(refund: RefundRequest) -> RefundRequest:
    """Return a copy with its flights and its booking's requests loaded, for checks."""
    loaded = copy(refund)
    loaded.booking, loaded.offer = copy(refund.booking), copy(refund.offer)
    with_flights = Prefetch("segments", Segment.objects.select_related("flight"))
    prefetch_related_objects([loaded.offer], with_flights)
    load_requests(loaded.booking)
    return loaded


def load_requests(booking: Booking) -> None:
    """Prefetch the booking's requests, in no order, for the checks that add them up."""
    prefetch_related_objects(
        [booking], Prefetch("refund_requests", RefundRequest.objects.order_by())
    )


def segments(refund: RefundRequest) -> list[Segment]:
    """Return the segments that a request gives up, in order of departure."""
    return sorted(refund.offer.segments.all(), key=lambda segment: segment.flight.departs)


def disrupted_flight(offer: Offer) -> Flight | None:
    """Return the flight that an offer is owed for, or None if no disruption is behind it."""
    if claim := entitlements.claim_of(offer):
        trip = offer.booking.every_segment()
        theirs = list(dropwhile(lambda segment: segment.flight_id != claim.flight_id, trip))
    elif offer.ground == Offer.Ground.DISRUPTION:
        theirs = list(offer.replaced)
    else:
        return None
    first = next(filter(trips.was_disrupted, theirs), next(iter(theirs), None))
    return first.flight if first else None


def rulings(refund: RefundRequest) -> list[CauseRuling | Ruling]:
    """Return staff's rulings on the booking and on the causes of its flights' disruptions."""
    flights = refund.booking.segments.values("flight")
    causes = CauseRuling.objects.filter(same_aircraft(flights)).select_related("made_by", "flight")
    return [*causes, *refund.booking.rulings.select_related("made_by")]


# The booking's other requests


def counted(booking: Booking) -> list[RefundRequest]:
    """Return the requests that count toward the booking's total."""
    return [refund for refund in booking.refund_requests.all() if refund.counted_minor]


def counted_cents(refund: RefundRequest) -> int | None:
    """Return what a request adds to the booking's total, or None if it has no trusted rate."""
    cents = rates.trusted_cents(refund)
    return cents and cents * refund.counted_minor // refund.amount_minor


def counts_before(other: RefundRequest, refund: RefundRequest) -> bool:
    """Whether `other` counts toward a total ahead of `refund`.

    An earlier request does. So does a later one that was rejected or withdrawn, since whatever
    still counts of it has already been paid.
    """
    return other != refund and (other.pk < refund.pk or other.state in RefundRequest.UNCOUNTED)


def by_debt(booking_id: int) -> list[list[RefundRequest]]:
    """Group a booking's requests by the debt that they are for, oldest first.

    Requests are for the same debt if they share a segment or a passenger's claim, or if one came
    from Finance's lower offer on the other. So a request for everyone joins those for each part.
    """
    refunds = RefundRequest.objects.filter(booking=booking_id).select_related("offer", "booking")
    decisions = Decision.objects.filter(request__booking=booking_id).exclude(lower_offer=None)
    follows = dict(decisions.values_list("lower_offer", "request"))
    groups: list[tuple[set[object], list[RefundRequest]]] = []
    for refund in refunds.prefetch_related("offer__segments"):
        keys: set[object] = {*refund.offer.segments.all(), refund.pk}
        if claim := entitlements.claim_of(refund.offer):
            whose = refund.offer.passenger_ids or [one.pk for one in refund.booking.party()]
            keys.update((claim.head, claim.flight_id, claim.day, pk) for pk in whose)
        if refund.offer_id in follows:
            keys.add(follows[refund.offer_id])
        joined = [group for group in groups if group[0] & keys]
        groups = [group for group in groups if group not in joined]
        earlier = sorted((one for _, members in joined for one in members), key=attrgetter("pk"))
        groups.append((keys.union(*(theirs for theirs, _ in joined)), [*earlier, refund]))
    return [members for _, members in groups]


def same_debt(refund: RefundRequest) -> list[RefundRequest]:
    """Return all requests for the same debt as this one, itself included."""
    return next(group for group in by_debt(refund.booking_id) if refund in group)


def flights_of_debt(group: list[RefundRequest]) -> list[Segment]:
    """Return the segments of all the requests for one debt, in order of departure."""
    flights = {segment for refund in group for segment in refund.offer.segments.all()}
    return sorted(flights, key=lambda segment: segment.flight.departs)


def max_for_debt(group: list[RefundRequest]) -> int:
    """Return the most that one debt's requests may pay in total.

    Flown flights are not refunded. Nor are those that were given back and are no longer owed for,
    as when some of the party took other flights.
    """
    largest = max(refund.amount_minor for refund in group)
    booking, flights = group[0].booking, flights_of_debt(group)
    if flights and entitlements.why_not_refundable(booking):
        return 0
    if beyond := paid_back_beyond(group):
        largest = min(largest, max(paid_for(booking, flights).gross - beyond, 0))
    asked = flights_of_debt([refund for refund in group if refund.counted_minor])
    owed_for = set(asked).union(*(refundable(refund, but_for=asked) for refund in group))
    unflown = [segment for segment in owed_for if not segment.flown]
    if len(unflown) < len(flights):
        return min(largest, entitlements.fares_paid(booking, unflown).minor)
    return largest


def paid_back_on(flights: Iterable[Segment]) -> int:
    """Total what the airline reports as `already_refunded` on these segments."""
    return sum(segment.refunded_minor for segment in flights)


def paid_back_beyond(group: list[RefundRequest]) -> int:
    """Return how much of a debt's `already_refunded` the desk's own ledger does not explain.

    The ledger has what Finance recorded as settled elsewhere, and the desk's payouts. A rise of
    exactly the cash that the desk sent is taken to be that payout, reported back.
    """
    if not (reported := paid_back_on(flights_of_debt(group))):
        return 0
    left = Payout.objects.filter(
        request__in=group, state__in=(Payout.State.SENT, Payout.State.PAID)
    ).exclude(request__kind=Offer.Kind.VOUCHER)
    sent = [payout.amount.minor for payout in left.order_by("id")]
    before = max(refund.paid_back_minor for refund in group)
    recorded = sum(refund.elsewhere_minor for refund in group)
    for own in accumulate(sent):
        if reported - own in (0, before, before + recorded):
            return max(reported - own - recorded, 0)
    return max(reported - recorded, 0)


def is_rest_of_a_refund(refund: RefundRequest) -> bool:
    """Whether this is the remainder of a partly paid refund.

    It has no segments of its own, since they were given up when the first part was paid.
    """
    return refund.kind == Offer.Kind.REFUND and not segments(refund)


def refunded_before(refund: RefundRequest) -> Money:
    """Total the earlier refunds from the same payment: paid, pending or made elsewhere."""
    earlier = (other for other in counted(refund.booking) if other.pk < refund.pk)
    total = sum(other.counted_minor for other in earlier if other.kind == Offer.Kind.REFUND)
    return Money(total + refunded_elsewhere(refund.booking).minor, refund.currency)


def refunded_elsewhere(booking: Booking) -> Money:
    """Total what the airline reports as refunded outside the desk, in whole or in part.

    For the segments of the desk's own requests, only what came before the request is taken. The
    rest is counted already, and the airline may only be reporting the desk's refund.
    """
    state, every = Segment.State, booking.segments.all()
    found = {it for it in every if it.state == state.REFUNDED_ELSEWHERE or it.refunded_minor}
    if not found:
        return Money(0, booking.currency)
    own = [(refund, refund.offer.segments.all()) for refund in counted(booking)]
    found.difference_update(*(flights for _, flights in own))
    total = sum(min(refund.paid_back_minor, paid_back_on(flights)) for refund, flights in own)
    total += paid_for(booking, (it for it in found if it.state == state.REFUNDED_ELSEWHERE)).gross
    total += paid_back_on(it for it in found if it.state in _BOOKED)
    # A replaced flight hands its sum on. A removed one does not, but the airline may repeat it.
    removed = paid_back_on(it for it in found if it.state == state.REMOVED)
    return Money(max(total, removed), booking.currency)


def left_of_payment(refund: RefundRequest) -> Money:
    """Return what is left of the booking's payment after earlier refunds."""
    booking = refund.booking
    return Money(max(booking.paid_minor - refunded_before(refund).minor, 0), booking.currency)


def returned(refund: RefundRequest) -> list[Money]:
    """Total the other money on the booking that has been or is being paid, in each currency."""
    totals: Counter[str] = Counter()
    for other in counted(refund.booking):
        is_leaving = other.state in (RefundRequest.State.PAYING, RefundRequest.State.PAID)
        paid = other.amount if is_leaving and other.pk != refund.pk else other.elsewhere
        totals[other.currency] += paid.minor + other.overpaid_minor
    sums = [Money(minor, currency) for currency, minor in totals.items() if minor]
    return sums or [Money(0, refund.booking.currency)]


# What is owed


def recomputed(refund: RefundRequest) -> Money | None:
    """Return what the records show as owed on a request.

    Return None where they cannot say: goodwill payments, expenses, vouchers and refunds under the
    fare's rules.
    """
    if refund.kind == Offer.Kind.COMPENSATION and refund.offer.ground == Offer.Ground.DISRUPTION:
        debt = debt_behind(refund.offer)
        return debt.amount if debt else Money(0, refund.currency)
    if refund.kind != Offer.Kind.REFUND or refund.offer.ground == Offer.Ground.FARE_RULES:
        return None
    booking = refund.booking
    if is_rest_of_a_refund(refund):
        return refund.amount
    owed_for = [] if entitlements.why_not_refundable(booking) else refundable(refund)
    return entitlements.fares_paid(booking, owed_for)


def refundable(refund: RefundRequest, *, but_for: Collection[Segment] = ()) -> list[Segment]:
    """Return those of a request's segments that are owed a refund, leaving out `but_for`.

    Each group is judged alone, and one that has since taken other flights is owed none.
    """
    found = []
    for theirs in by_group(segments(refund)):
        if all(segment.state != Segment.State.REPLACED for segment in theirs):
            left = [s for s in theirs if s not in but_for and not _why_segment_is_gone(s, refund)]
            found += left if left and is_disrupted(refund.booking, left) else []
    return found


def debt_behind(offer: Offer) -> entitlements.Debt | None:
    """Return what the law gives for an offer's claim, less what other requests have asked for."""
    claim = entitlements.claim_of(offer)
    rights = entitlements.of_booking(offer.booking, but_for=offer)
    return rights.debt_behind(claim) if claim else None


def is_owed_in_full(refund: RefundRequest) -> bool:
    """Whether the records confirm the whole amount, leaving an approver nothing to judge."""
    return (
        refund.state == RefundRequest.State.AWAITING_APPROVAL
        and (refund.offer.ground == Offer.Ground.DISRUPTION or refund.offer.is_care)
        and not refund.is_on_hold
        and set(refund.reasons) <= ROUTINE_REASONS
        and (care_owed(refund.offer) if refund.offer.is_care else recomputed(refund))
        == refund.amount
        and not why_unpayable(refund)
        and not entitlements.may_have_flown(segments(refund))
        and all(question.answered_at for question in refund.questions.all())
    )


def care_owed(offer: Offer) -> Money | None:
    """Return what the records show as owed for an accepted meal or hotel, if anything."""
    debt = debt_behind(offer)
    return entitlements.owed_for(offer, debt.amount) if debt else None


def exceeds_what_is_owed(refund: RefundRequest) -> bool:
    """Whether this is compensation of more than is now owed.

    A newly reported cause or a better replacement flight can reduce it.
    """
    if refund.kind != Offer.Kind.COMPENSATION or (owed := recomputed(refund)) is None:
        return False
    return owed.currency != refund.currency or owed.minor < refund.amount_minor


def is_less_than_owed(refund: RefundRequest) -> bool:
    """Whether this goodwill refund is less than is owed, after a later disruption."""
    if (refund.kind, refund.offer.ground) != (Offer.Kind.REFUND, Offer.Ground.GOODWILL):
        return False
    owed = recomputed(refund)
    return owed is not None and owed.minor > refund.amount_minor


def is_disrupted(booking: Booking, flights: list[Segment]) -> bool:
    """Whether any of these segments is disrupted.

    A cancellation, the usual case, needs no query.
    """
    if any(segment.flight.is_cancelled for segment in flights):
        return True
    dropped = (segment for segment in flights if segment.state == Segment.State.REMOVED)
    return any(map(trips.was_disrupted, dropped)) or entitlements.owes_refund_for(booking, flights)


# What rules payment out


def why_unpayable(refund: RefundRequest) -> str:
    """Explain why the records rule out paying a request, or return "".

    No approver can overrule it.
    """
    return (
        _why_not_for_its_flights(refund) or _why_not_for_its_debt(refund) or why_paid_back(refund)
    )


def why_paid_back(refund: RefundRequest) -> str:
    """Explain that the airline's own refunds leave too little of the price, or return ""."""
    if not (minor := paid_back_on(flights := segments(refund))):
        return ""
    if refund.payable.minor <= (left := entitlements.fares_paid(refund.booking, flights)).minor:
        return ""
    paid_back = Money(minor, refund.booking.currency)
    return f"The airline reports {paid_back} as already refunded, which leaves {left}."


def _why_not_for_its_flights(refund: RefundRequest) -> str:
    """Check that the flights and the payment can still be refunded, as money or a voucher."""
    booking, given_up = refund.booking, segments(refund)
    if refund.kind != Offer.Kind.REFUND and not given_up:
        return ""
    if booking.charged_back:
        return "The airline reports that the payment was charged back."
    if booking.paid_through_agency:
        return "The airline reports that an agency took the payment, and so refunds it."
    for segment in given_up:
        if what := _why_segment_is_gone(segment, refund):
            return f"The airline reports that {segment.flight.code} {what}."
    if booking.currency != refund.currency:
        return f"The airline reports that this booking was paid in {booking.currency}."
    if refund.amount_minor > (left := left_of_payment(refund)).minor:
        return f"Only {left} is left of the original payment."
    return ""


def _why_not_for_its_debt(refund: RefundRequest) -> str:
    """Check that enough is left of the debt after other requests for it.

    This applies to the remainder of a refund, and after a request that was rejected or withdrawn
    but still partly or wholly paid.
    """
    ended = {other for other in counted(refund.booking) if other.state in RefundRequest.UNCOUNTED}
    is_rest = is_rest_of_a_refund(refund)
    group = same_debt(refund) if is_rest or ended else []
    if not is_rest and ended.isdisjoint(group):
        return ""
    had = sum(other.counted_minor for other in group if counts_before(other, refund))
    left = Money(max(max_for_debt(group) - had, 0), refund.currency)
    if refund.payable.minor <= left.minor:
        return ""
    return f"Only {left} is left of this debt, after its other requests and any flight flown."


def _why_segment_is_gone(segment: Segment, refund: RefundRequest) -> str:
    """Say what makes a segment no longer refundable, or return "".

    An airline that only drops a cancelled flight still owes for it. One that replaces it does not.
    """
    if segment.flown:
        return "was flown"
    if segment.state == Segment.State.REFUNDED_ELSEWHERE:
        return "" if _is_settled_elsewhere(refund) else "was refunded elsewhere"
    is_swapped = segment.state == Segment.State.MOVED
    if segment.state == Segment.State.REMOVED:
        removed = [other for other in segments(refund) if other.state == Segment.State.REMOVED]
        is_swapped = entitlements.was_swapped(refund.booking, removed)
    return "has been replaced by another flight" if is_swapped else ""


def _is_settled_elsewhere(refund: RefundRequest) -> bool:
    """Whether Finance has deducted from the request all that the airline says it refunded."""
    state = Segment.State.REFUNDED_ELSEWHERE
    refunded = [segment for segment in segments(refund) if segment.state == state]
    paid = entitlements.fares_paid(refund.booking, refunded)
    return refund.elsewhere_minor >= max(paid.minor, 1)


# What has changed since the request


class BookingChange(NamedTuple):
    """One difference between a booking when money was requested and now, in words for Finance."""

    what: str
    before: str = ""
    now: str = ""


def booking_facts(booking: Booking) -> dict[str, str]:
    """Describe a booking, to store with a request and compare later.

    The request outlives erasure, so passengers' names are reduced to a short digest.
    """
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
    # Groups that are alike on a flight are added up, so that dividing them is no change.
    flights: dict[str, Counter[tuple[str, ...]]] = {}
    for segment in {(s.flight_id, s.group): s for s in booking.every_segment()}.values():
        state = "booked" if segment.state in _BOOKED else segment.get_state_display().lower()
        notes = ["flown"] * segment.flown + ["denied boarding"] * segment.denied_boarding
        prices = flights.setdefault(str(segment.flight), Counter())
        prices[state, segment.cabin, *notes] += segment.party_price.minor
    for flight, prices in flights.items():
        found[flight] = "; ".join(
            ", ".join([state, cabin, str(Money(minor, booking.currency)), *notes])
            for (state, cabin, *notes), minor in prices.items()
        )
    return found


def booking_changes(refund: RefundRequest) -> list[BookingChange]:
    """List what has changed on the booking since the request was made."""
    booking, then = refund.booking, refund.booking_facts
    changes = []
    if refund.payee != refund.current_payee:
        changes.append(BookingChange("Payee", refund.payee, refund.current_payee))
    if booking.revision == refund.booking_revision:
        return changes
    if booking.contact and refund.customer != customer_key(booking):
        what = "E-mail address" if booking.email else "Phone"
        changes.append(BookingChange(what, "another", booking.email or booking.phone))
    if (minor := paid_back_on(segments(refund))) != refund.paid_back_minor:
        sums = (Money(refund.paid_back_minor, refund.currency), Money(minor, booking.currency))
        changes.append(BookingChange("Already refunded", *map(str, sums)))
    for what, now in booking_facts(booking).items() if then else ():
        if (before := then.get(what, "not on the booking")) != now:
            is_names = what == _NAMES
            changes.append(
                BookingChange("Names", "others", booking.names)
                if is_names
                else BookingChange(what, before, now)
            )
    return changes


def customer_key(booking: Booking) -> str:
    """Hash the e-mail address or else the phone, to identify a customer for the per-customer caps.

    Erased bookings have neither and share one key, so that erasure is no way round the caps.
    """
    return hashlib.sha256((booking.email or booking.phone).strip().casefold().encode()).hexdigest()
