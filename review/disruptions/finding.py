"""Finding the bookings that news from the airline may have broken, and queueing them for a look."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from rebooking.core.locks import Space, try_lock
from rebooking.core.rights import GO_LIVE_DATE
from rebooking.models import Booking, Flight, Segment
from rebooking.models.rights import Breakage, CauseRuling, Recheck, Watermark
from review.disruptions import breakages
from review.models.passengers import Briefing

PAGE = 2_000
"""The most flights or bookings read at once and, give or take one flight, the most queued."""

LOOK_AGAIN_AFTER = (timedelta(minutes=1), timedelta(minutes=30))
"""A change is stamped before it commits, so it can appear behind a watermark. Others follow on."""

_THE_BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
_TROUBLED = (
    Q(flight__status=Flight.Status.CANCELLED)
    | Q(denied_boarding=True)
    | Q(state=Segment.State.MOVED)
    | ~Q(promised_arrival=F("flight__estimated_arrives"))
    | ~Q(promised_departure=F("flight__estimated_departs"))
    | Q(state=Segment.State.REMOVED, from_offer__isnull=False)
    | Exists(Briefing.objects.filter(booking=OuterRef("booking")))
)

Table = type[Flight] | type[Booking] | type[CauseRuling]
Row = tuple[datetime, int]


def read_the_news() -> None:
    _read(timedelta(0))


def read_again() -> None:
    for lag in LOOK_AGAIN_AFTER:
        _read(lag)


def queue_the_untold() -> None:
    """For trips that broke before the admin set the go-live date, or moved it back."""
    if GO_LIVE_DATE.get():
        untold = Breakage.objects.filter(breakages.since_going_live(), stands=True, told_at=None)
        _queue(untold.values_list("booking", flat=True)[:PAGE])


def queue_changed_promises() -> None:
    """For automatic refunds that were called off, or brought in, with no news from the airline."""
    timed = breakages.timed_refunds().values("booking")
    called_off = Briefing.objects.filter(refund_is_timed=True).exclude(booking__in=timed)
    brought_in = Briefing.objects.filter(refund_is_timed=False, booking__in=timed)
    for changed in (called_off, brought_in):
        _queue(changed.values_list("booking", flat=True)[:PAGE])


def _read(lag: timedelta) -> None:
    watermarks = Watermark.objects.in_bulk()
    readers: dict[Table, Callable[[list[Row]], list[Row]]] = {
        Flight: _queue_for_flights,
        Booking: _queue_for_bookings,
        CauseRuling: _queue_for_rulings,
    }
    for table, queue in readers.items():
        name = f"{table._meta.model_name} {lag}"
        watermark = watermarks.get(name) or Watermark(name, _THE_BEGINNING)
        if not (page := _page_after(watermark, table, lag)):
            continue
        with transaction.atomic():
            # Whoever loses this moves on. One that is merely slow reads a page again, harmlessly.
            if try_lock(Space.NAME, "rechecks"):
                done = queue(page)
                watermark.changed_at, last_id = done[-1]
                watermark.last_id = last_id if len(done) < len(page) or page[PAGE:] else None
                watermark.save()


def _page_after(watermark: Watermark, table: Table, lag: timedelta) -> list[Row]:
    """One row over a page, if there is one, shows that there is more to come."""
    stamped = table.objects.annotate(stamp=F("at" if table is CauseRuling else "changed_at"))
    rows = stamped.order_by("stamp", "pk").values_list("stamp", "pk")
    page: list[tuple[datetime | None, int]] = []
    if watermark.last_id is not None:
        page += rows.filter(stamp=watermark.changed_at, pk__gt=watermark.last_id)[: PAGE + 1]
    later = rows.filter(stamp__gt=watermark.changed_at)
    if lag:
        later = later.filter(stamp__lte=timezone.now() - lag)
    page += later[: PAGE + 1 - len(page)]
    return [(at, pk) for at, pk in page if at]


def _queue_for_flights(page: list[Row]) -> list[Row]:
    on_them = _troubled().filter(flight__in=[pk for _, pk in page[:PAGE]])
    counts = dict(on_them.values_list("flight").annotate(Count("id")))
    before = accumulate((counts.get(pk, 0) for _, pk in page), initial=0)
    done = [row for row, queued in zip(page[:PAGE], before, strict=False) if queued < PAGE]
    if flights := [pk for _, pk in done if pk in counts]:
        _queue(_troubled().filter(flight__in=flights).values_list("booking", flat=True))
    return done


def _queue_for_bookings(page: list[Row]) -> list[Row]:
    done = page[:PAGE]
    _queue(_troubled().filter(booking__in=[pk for _, pk in done]).values_list("booking", flat=True))
    return done


def _queue_for_rulings(page: list[Row]) -> list[Row]:
    done = page[:PAGE]
    flights = CauseRuling.objects.filter(pk__in=[pk for _, pk in done]).values("flight")
    _queue(_troubled().filter(flight__in=flights).values_list("booking", flat=True))
    return done


def _troubled() -> QuerySet[Segment]:
    return Segment.objects.filter(_TROUBLED).order_by()


def _queue(booking_ids: Iterable[int]) -> None:
    rechecks = [Recheck(booking_id=pk) for pk in sorted(set(booking_ids))]
    Recheck.objects.bulk_create(rechecks, ignore_conflicts=True)
