"""Finding the bookings that news from the airline may have broken, and queueing them for a look."""

# MERGED: Recording each broken trip once, and telling its passenger of it and of every later
# MERGED: change.

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from django.db import transaction
from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import trips
from rebooking.core import bulk, events, jobs
from rebooking.core.actors import DESK
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.locks import Space, lock, try_lock
from rebooking.core.policy import GO_LIVE_DATE, TIME_TO_CHOOSE
from rebooking.entitlements import Break, Rights, histories
from rebooking.entitlements.records import Records
from rebooking.models import Booking, Flight, Segment
from rebooking.models.rights import Breakage, CauseRuling, Recheck, Watermark
from rebooking.offers import lifecycle
from review.conversations import notices
from review.disruptions import automatic_refunds, briefings
from review.disruptions.briefings import Facts
from review.models import Briefing, Message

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


BATCH = 100
"""Small enough that SQLite's one writer is free for most of each second."""

Found = dict[Breakage, Break]


def queue_changed_bookings() -> None:
    _read(timedelta(0))


def queue_late_commits() -> None:
    for lag in LOOK_AGAIN_AFTER:
        _read(lag)


def queue_untold() -> None:
    """For trips that broke before the admin set the go-live date, or moved it back."""
    if GO_LIVE_DATE.get():
        untold = Breakage.objects.filter(since_going_live(), stands=True, told_at=None)
        _queue(untold.values_list("booking", flat=True)[:PAGE])


def queue_changed_promises() -> None:
    """For automatic refunds that were called off, or brought in, with no news from the airline."""
    timed = timed_refunds().values("booking")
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


def recheck_queued() -> None:
    queued = Recheck.objects.order_by("id").values_list("booking", flat=True)
    jobs.in_batches(list(queued[:BATCH]), recheck, size=BATCH)


@transaction.atomic
def recheck(booking_ids: list[int], *, is_launch: bool = False) -> set[int]:
    """Returns the bookings that were sent a notice. A launch needs no go-live date to tell them."""
    lock(Space.BOOKING, *booking_ids)
    # Deleted before the records are read, so that news which comes meanwhile queues it again.
    Recheck.objects.filter(booking__in=booking_ids).delete()
    records = Records(Booking.objects.filter(pk__in=booking_ids))
    rights = entitlements.of_bookings(records.bookings.values())
    stored = {row.booking_id: row for row in Briefing.objects.filter(booking__in=booking_ids)}
    known = defaultdict(Facts, {pk: Facts.from_json(row.facts) for pk, row in stored.items()})
    borderline = _borderline_flights(records)
    standing = _record(rights, known, borderline)
    talking_since = _first_messages(booking_ids)
    untold = {breakage: found for breakage, found in standing.items() if breakage.told_at is None}
    told = list(untold) if is_launch else _whom_to_tell(untold, talking_since)
    _mark_told({breakage: untold[breakage] for breakage in told}, rights)
    automatic_refunds.follow_up(standing, rights)
    first_told = {breakage.booking_id for breakage in told}
    as_they_stand = _trips(records, rights, borderline)
    changes = {pk: briefings.compare(known[pk], trip) for pk, trip in as_they_stand.items()}
    for pk in first_told:
        changes[pk].restates = True
    _save_briefings(stored, known, changes, as_they_stand)
    # A first word of trouble waits for the go-live date. A change to what they know does not.
    aware = {pk for pk in talking_since if known[pk].flights or not rights[pk].breaks}
    texts = {pk: text for pk in first_told | aware if (text := changes[pk].text(as_they_stand[pk]))}
    if changed := {pk: rights[pk] for pk in texts if known[pk].flights}:
        lifecycle.withdraw_unfounded(changed)
    for kind, corrects in ((Message.Kind.STATUS, False), (Message.Kind.CORRECTION, True)):
        theirs = (pk for pk in sorted(texts) if changes[pk].corrects == corrects)
        if of_kind := {records.bookings[pk]: texts[pk] for pk in theirs}:
            notices.post_to_all(of_kind, kind)
    return set(texts)


def timed_refunds() -> QuerySet[Breakage]:
    """The breakages that an automatic refund is to follow."""
    timed = Breakage.objects.filter(stands=True, refund_at__isnull=False)
    return timed.filter(day__gte=GO_LIVE_DATE.get() or date.max)


def since_going_live() -> Q:
    """For breakages: it began after the desk went live, or its flight was still to leave then."""
    go_live = GO_LIVE_DATE.get() or date.max
    if go_live > timezone.localdate():
        return Q(day__gte=go_live)
    return Q(day__gte=go_live) | Q(flight__estimated_departs__date__gte=go_live)


def _borderline_flights(records: Records) -> dict[int, set[int]]:
    """By booking, the flights of journeys that are too barely mended to say so."""
    found = {pk: trips.journeys(records.segments[pk], records.transfers) for pk in records.bookings}
    return {
        pk: {s.flight_id for journey in theirs if journey.is_borderline for s in journey.segments}
        for pk, theirs in trips.with_borderline_breaks(found).items()
    }


def _record(
    rights: dict[int, Rights], told: dict[int, Facts], borderline: dict[int, set[int]]
) -> Found:
    """Bring the breakages into line with what is broken now, and return those that stand."""
    rows = Breakage.objects.filter(booking__in=rights)
    known = {(each.booking_id, each.flight_id, each.trouble): each for each in rows}
    standing, new, changed = [], [], []
    for booking_id, theirs in rights.items():
        for found in theirs.breaks:
            flight = found.segment.flight
            breakage = known.pop((booking_id, flight.pk, found.trouble), None)
            if breakage is None:
                breakage = Breakage(booking_id=booking_id, flight=flight, trouble=found.trouble)
                new.append(_begun(breakage, found))
            elif not breakage.stands:
                if told[booking_id].trouble_on(flight.pk) != found.trouble:
                    breakage.told_at = None
                changed.append(_begun(breakage, found))
            standing.append((breakage, found))
    for mended in (each for each in known.values() if each.stands):
        if mended.flight_id not in borderline[mended.booking_id]:
            mended.stands, mended.refund_at = False, None
            changed.append(mended)
    bulk.insert(new)
    bulk.update(changed, ["stands", "began_at", "day", "told_at", "refund_at"])
    facts = ((each, {"flight": each.flight_id, "trouble": each.trouble}) for each in new)
    events.record_many("trip.broken", facts, actor=DESK)
    return dict(standing)


def _begun(breakage: Breakage, found: Break) -> Breakage:
    breakage.stands, breakage.began_at = True, found.began_at
    breakage.day = min(timezone.localdate(found.began_at), found.segment.flight.date)
    return breakage


def _whom_to_tell(untold: Found, talking_since: dict[int, datetime]) -> list[Breakage]:
    """Before the go-live date, only passengers who were already talking to the desk are told."""
    if not untold:
        return []
    now, rows = timezone.now(), Breakage.objects.filter(pk__in=[row.pk for row in untold])
    live = set(rows.filter(since_going_live()).values_list("pk", flat=True))
    return [
        breakage
        for breakage in untold
        if breakage.pk in live
        or talking_since.get(breakage.booking_id, now) < breakage.began_at <= now
    ]


def _mark_told(told: Found, rights: dict[int, Rights]) -> None:
    if not told:
        return
    time_to_choose, now = TIME_TO_CHOOSE.get(), timezone.now()
    _alert_leads([breakage for breakage in told if rights[breakage.booking_id].questions], rights)
    for breakage, found in told.items():
        breakage.told_at = now
        if automatic_refunds.may_follow(breakage, rights[breakage.booking_id]):
            breakage.refund_at = automatic_refunds.earliest(breakage, found, time_to_choose)
    bulk.update(told, ["told_at", "refund_at"])
    events.record_many("trip.passenger_told", ((breakage, {}) for breakage in told), actor=DESK)


def _trips(
    records: Records, rights: dict[int, Rights], borderline: dict[int, set[int]]
) -> dict[int, briefings.Trip]:
    timed = set(timed_refunds().filter(booking__in=rights).values_list("booking", flat=True))
    found = {}
    for pk, booking in records.bookings.items():
        segments = sorted(records.segments[pk], key=lambda segment: segment.pk)
        flights = (segment.flight for segment in segments)
        causes = {str(f.pk): f.cause or records.causes.get(f.pk, "") for f in flights}
        claimed = {claim.head for claim in records.claims[pk]}
        found[pk] = briefings.Trip(
            booking,
            segments,
            rights[pk],
            causes,
            claimed,
            refund_is_timed=pk in timed,
            journeys=histories.of_booking(booking, records),
            transfers=records.transfers,
            borderline=borderline[pk],
        )
    return found


def _save_briefings(
    stored: dict[int, Briefing],
    known: dict[int, Facts],
    changes: dict[int, briefings.Update],
    as_they_stand: dict[int, briefings.Trip],
) -> None:
    new: list[Briefing] = []
    changed: list[Briefing] = []
    now = timezone.now()
    for pk, change in changes.items():
        briefing = stored.get(pk) or Briefing(booking_id=pk)
        facts, is_timed = change.facts.as_json(), as_they_stand[pk].refund_is_timed
        is_same = (briefing.facts, briefing.refund_is_timed) == (facts, is_timed)
        if is_same or not (change.facts.flights or pk in stored):
            continue
        is_promised_anew = change.facts.promises_refund and not known[pk].promises_refund
        if is_promised_anew or (is_timed and briefing.told_at is None):
            briefing.told_at, briefing.reached_at = now, None
        briefing.facts, briefing.refund_is_timed = facts, is_timed
        (changed if pk in stored else new).append(briefing)
    bulk.insert(new)
    bulk.update(changed, ["facts", "refund_is_timed"])
    # Apart, so that a passenger who opens their page meanwhile is not undone.
    bulk.update((row for row in changed if row.told_at == now), ["told_at", "reached_at"])


def _first_messages(booking_ids: Iterable[int]) -> dict[int, datetime]:
    messages = Message.objects.filter(conversation__booking__in=list(booking_ids)).order_by()
    return dict(messages.values_list("conversation__booking").annotate(Min("at")))


def _alert_leads(in_doubt: list[Breakage], rights: dict[int, Rights]) -> None:
    """Once a flight: its cause answers for everyone on it."""
    questions = {each.flight_id: rights[each.booking_id].questions[0] for each in in_doubt}
    heard_of = Breakage.objects.filter(flight__in=questions, told_at__isnull=False)
    for flight_id in questions.keys() - set(heard_of.values_list("flight", flat=True).distinct()):
        raise_alert(Topic.RIGHTS, str(questions[flight_id]))
