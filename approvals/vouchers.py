"""When vouchers end, and keeping a meal's or a hotel's end in step with its passengers' flights.

Only a voucher with `ends_at` moves. Any other keeps the date that it was issued with.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from dateutil.relativedelta import relativedelta
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals import journal
from approvals.models import RefundRequest, Voucher
from rebooking.core import events, jobs
from rebooking.core.actors import DESK
from rebooking.core.airports import airport
from rebooking.core.locks import Space, lock
from rebooking.entitlements import voucher_ends
from rebooking.entitlements.records import Records
from rebooking.entitlements.voucher_ends import Validity
from rebooking.models import Booking, Offer

CREDIT_LIFE = relativedelta(years=5, days=1)  # 14 CFR 260.6(c) asks for five years at least.
LIFE_WITHOUT_A_WAIT = timedelta(days=2)
"""For a meal or a hotel with no journey to follow. That is a whole day in any time zone."""
LIFE_AFTER_THE_WAIT = timedelta(days=1)
"""For one that is issued when its wait is already over, as after a slow decision."""

_FOLLOWED_AFTER_ENDING = timedelta(days=2)
"""A delay or a cancellation can be reported after the flight was due to leave."""
_BATCH = 100


def dates_for(refund: RefundRequest) -> dict[str, object]:
    """Return the fields that say where and until when a new voucher for this request is good."""
    offer = refund.offer
    if offer.is_care and (found := voucher_ends.at_issue(offer, Records([refund.booking]))):
        now = timezone.now()
        return {**_fields(_usable(found, now)), "issued_at": now}
    life = LIFE_WITHOUT_A_WAIT if offer.is_care else CREDIT_LIFE
    return {"expires_on": timezone.localdate() + life}


def follow(booking_ids: Collection[int]) -> None:
    """Move these bookings' vouchers to when their waits now end. The caller holds their locks."""
    recent = Voucher.objects.filter(ends_at__gt=timezone.now() - _FOLLOWED_AFTER_ENDING)
    theirs = list(recent.filter(request__booking__in=booking_ids).select_related("request__offer"))
    if not theirs:
        return
    records = Records(Booking.objects.filter(pk__in={one.request.booking_id for one in theirs}))
    moved = []
    for voucher in theirs:
        if voucher.day and voucher.ends_at:
            was = Validity(voucher.airport, voucher.day, voucher.ends_at)
            found = voucher_ends.as_it_stands(voucher.request.offer, was, records)
            if (found := _usable(found, voucher.issued_at)) != was:
                vars(voucher).update(_fields(found))
                moved.append(voucher)
    Voucher.objects.bulk_update(moved, ["airport", "ends_at", "expires_on"])
    facts = ((one.request, {"ends_at": str(one.ends_at), "airport": one.airport}) for one in moved)
    events.record_many("voucher.moved", facts, actor=DESK)


def follow_booking(*, booking: Booking, **_: Any) -> None:
    """Follow a booking's new flights. Receives `booking_changed`."""
    follow([booking.pk])


def follow_requests(*, refunds: list[RefundRequest], **_: Any) -> None:
    """Follow refunds, since giving up the flights ends the wait. Receives `refund_changed`."""
    settled = (refund for refund in refunds if refund.state not in RefundRequest.WAITING)
    follow([refund.booking_id for refund in settled if refund.kind != Offer.Kind.COMPENSATION])


def post_endings() -> None:
    """Take ended vouchers off the journal's liability, and put back any that have moved since.

    A periodic job.
    """
    due = _out_of_step().values_list("request__booking", flat=True)[:_BATCH]
    jobs.in_batches(list(due), _post_endings, size=_BATCH)


@transaction.atomic
def _post_endings(booking_ids: list[int]) -> None:
    lock(Space.BOOKING, *booking_ids)
    follow(booking_ids)
    theirs = _out_of_step().filter(request__booking__in=booking_ids)
    for voucher in theirs.select_related("request__offer", "request__booking"):
        voucher.has_ended = not voucher.has_ended
        voucher.save(update_fields=["has_ended"])
        what = "ended" if voucher.has_ended else "extended"
        events.record(f"voucher.{what}", voucher.request, actor=DESK)
        journal.post_entries(voucher.request, because=what)


def _out_of_step() -> QuerySet[Voucher]:
    now = timezone.now()
    return Voucher.objects.filter(
        Q(has_ended=False, ends_at__lte=now) | Q(has_ended=True, ends_at__gt=now)
    )


def _usable(validity: Validity, issued_at: datetime) -> Validity:
    is_too_late = validity.ends_at <= issued_at
    return validity._replace(ends_at=issued_at + LIFE_AFTER_THE_WAIT) if is_too_late else validity


def _fields(validity: Validity) -> dict[str, object]:
    last_day = validity.ends_at.astimezone(airport(validity.airport).zone).date()
    return {**validity._asdict(), "expires_on": last_day}
