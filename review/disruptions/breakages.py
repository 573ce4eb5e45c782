"""Detect disrupted trips, record each once as a `Breakage`, and tell the passenger of every change.

There are two steps, both run by periodic jobs. The `queue_*` functions find the bookings that may
have changed and add a `Recheck` row for each. `recheck` then works through those in batches.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import accumulate

from django.db import transaction
from django.db.models import Count, Exists, F, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals import vouchers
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
from rebooking.models.flights import same_aircraft
from rebooking.models.rights import Breakage, CauseRuling, Recheck, Watermark
from rebooking.offers import lifecycle
from review.conversations import notices
from review.disruptions import automatic_refunds, briefings, hotel_watch, wording
from review.disruptions.briefings import Facts
from review.models import Briefing, Message

PAGE = 2_000
"""The most changed rows read at once and, give or take one flight, the most bookings queued."""

LOOK_AGAIN_AFTER = (timedelta(minutes=1), timedelta(minutes=30))
"""The lags at which changes are read again.

A row's timestamp is set before its transaction commits, so it can appear behind a watermark.
"""

_THE_BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
_TROUBLED = (
    Q(flight__status__in=(Flight.Status.CANCELLED, Flight.Status.DIVERTED))
    | ~Q(flight__diverted_to="")
    | Q(denied_boarding=True)
    | Q(state=Segment.State.MOVED)
    | ~Q(promised_arrival=F("flight__estimated_arrives"))
    | ~Q(promised_departure=F("flight__estimated_departs"))
    | Q(state=Segment.State.REMOVED, from_offer__isnull=False)
    | Exists(Briefing.objects.filter(booking=OuterRef("booking")))
)
"""Segments whose booking may be disrupted, or whose passenger has been told that it was."""

Table = type[Flight] | type[Booking] | type[CauseRuling]
Row = tuple[datetime, int]
"""A changed row's timestamp and id."""

BATCH = 100
"""Small enough that SQLite's single write lock is free for most of each second."""

Breaks = dict[Breakage, Break]
"""Each stored breakage, with the disruption that the rules of law find now."""


# Finding the bookings to recheck


def queue_changed_bookings() -> None:
    """Queue the bookings affected by new changes to flights, bookings or rulings."""
    _queue_changes(timedelta(0))


def queue_late_commits() -> None:
    """Read older changes again, to catch those that committed late."""
    for lag in LOOK_AGAIN_AFTER:
        _queue_changes(lag)


def queue_untold() -> None:
    """Queue passengers who were not told because the go-live date was then unset or later."""
    if GO_LIVE_DATE.get():
        untold = Breakage.objects.filter(since_going_live(), stands=True, told_at=None)
        _queue(untold.values_list("booking", flat=True)[:PAGE])


def queue_changed_promises() -> None:
    """Queue bookings whose automatic refund came or went with no news from the airline."""
    timed = timed_refunds().values("booking")
    called_off = Briefing.objects.filter(refund_is_timed=True).exclude(booking__in=timed)
    brought_in = Briefing.objects.filter(refund_is_timed=False, booking__in=timed)
    for changed in (called_off, brought_in):
        _queue(changed.values_list("booking", flat=True)[:PAGE])


def queue_awaiting_a_hotel() -> None:
    """Queue stranded passengers who had a flight left today, to see whether they still do."""
    _queue(hotel_watch.due()[:PAGE])


def _queue_changes(lag: timedelta) -> None:
    """Queue the next page of changes to each table, staying `lag` behind the present."""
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
            # A process that does not get the lock skips this page. A slow one may read a page
            # twice, which is harmless.
            if try_lock(Space.NAME, "rechecks"):
                done = queue(page)
                watermark.changed_at, last_id = done[-1]
                watermark.last_id = last_id if len(done) < len(page) or page[PAGE:] else None
                watermark.save()


def _page_after(watermark: Watermark, table: Table, lag: timedelta) -> list[Row]:
    """Return the rows changed after a watermark: a page, plus one row if there are more."""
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
    """Queue the bookings on these flights, up to about a page.

    Return the rows that were covered.
    """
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
    _queue(_troubled().filter(same_aircraft(flights)).values_list("booking", flat=True).distinct())
    return done


def _troubled() -> QuerySet[Segment]:
    return Segment.objects.filter(_TROUBLED).order_by()


def _queue(booking_ids: Iterable[int]) -> None:
    rechecks = [Recheck(booking_id=pk) for pk in sorted(set(booking_ids))]
    Recheck.objects.bulk_create(rechecks, ignore_conflicts=True)


# Rechecking them


def recheck_queued() -> None:
    """Recheck the next batch of queued bookings."""
    queued = Recheck.objects.order_by("id").values_list("booking", flat=True)
    jobs.in_batches(list(queued[:BATCH]), recheck, size=BATCH)


@transaction.atomic
def recheck(booking_ids: list[int], *, is_launch: bool = False) -> set[int]:
    """Update these bookings' breakages, and post a notice to each passenger who has news.

    Return the ids of the bookings that got one. With `is_launch`, the go-live date is ignored.
    """
    lock(Space.BOOKING, *booking_ids)
    # Delete before reading the records, so that a change in the meantime queues the booking again.
    Recheck.objects.filter(booking__in=booking_ids).delete()
    records = Records(Booking.objects.filter(pk__in=booking_ids))
    rights = entitlements.of_bookings(records.bookings.values())
    stored = {row.booking_id: row for row in Briefing.objects.filter(booking__in=booking_ids)}
    known = defaultdict(Facts, {pk: Facts.from_json(row.facts) for pk, row in stored.items()})
    borderline = _borderline_flights(records)
    standing = _sync_breakages(rights, known, borderline)
    talking_since = _first_messages(booking_ids)
    untold = {breakage: found for breakage, found in standing.items() if breakage.told_at is None}
    told = list(untold) if is_launch else _whom_to_tell(untold, talking_since)
    _mark_told({breakage: untold[breakage] for breakage in told}, rights)
    automatic_refunds.follow_up(standing, rights)
    first_told = {breakage.booking_id for breakage in told}
    current_trips = _trips(records, rights, borderline)
    changes = {pk: briefings.compare(known[pk], trip) for pk, trip in current_trips.items()}
    for pk in first_told:
        changes[pk].restates = True
    _save_briefings(stored, known, changes, current_trips)
    for pk in hotel_watch.update(rights):
        if not (changes[pk].restates or changes[pk].corrects):
            changes[pk].about_money.append(wording.hotel(rights[pk]))
    lifecycle.withdraw_unfounded_care(rights)
    vouchers.follow(booking_ids)
    # The first notice of a disruption depends on the go-live date. Updates to what they already
    # know do not.
    aware = {pk for pk in talking_since if known[pk].flights or not rights[pk].breaks}
    texts = {pk: text for pk in first_told | aware if (text := changes[pk].text(current_trips[pk]))}
    if changed := {pk: rights[pk] for pk in texts if known[pk].flights}:
        lifecycle.withdraw_unfounded(changed)
    for kind, corrects in ((Message.Kind.STATUS, False), (Message.Kind.CORRECTION, True)):
        theirs = (pk for pk in sorted(texts) if changes[pk].corrects == corrects)
        if of_kind := {records.bookings[pk]: texts[pk] for pk in theirs}:
            about = {one.pk: changes[one.pk].topics(current_trips[one.pk]) for one in of_kind}
            notices.post_to_all(of_kind, kind, about=about)
    return set(texts)


def timed_refunds() -> QuerySet[Breakage]:
    """Return the breakages for which an automatic refund is scheduled."""
    timed = Breakage.objects.filter(stands=True, refund_at__isnull=False)
    return timed.filter(day__gte=GO_LIVE_DATE.get() or date.max)


def since_going_live() -> Q:
    """Match breakages that began since the go-live date, or whose flight had not left by then."""
    go_live = GO_LIVE_DATE.get() or date.max
    if go_live > timezone.localdate():
        return Q(day__gte=go_live)
    return Q(day__gte=go_live) | Q(flight__estimated_departs__date__gte=go_live)


def _borderline_flights(records: Records) -> dict[int, set[int]]:
    """Return, by booking, the flights of journeys that recovered too narrowly to announce."""
    found = {pk: trips.journeys(records.segments[pk], records.transfers) for pk in records.bookings}
    return {
        pk: {
            segment.flight_id
            for journey in journeys
            if journey.is_borderline
            for segment in journey.segments
        }
        for pk, journeys in trips.with_borderline_breaks(found).items()
    }


def _sync_breakages(
    rights: dict[int, Rights], told: dict[int, Facts], borderline: dict[int, set[int]]
) -> Breaks:
    """Create, reopen or end breakages to match what is disrupted now. Return those that stand."""
    rows = Breakage.objects.filter(booking__in=rights)
    known = {(row.booking_id, row.flight_id, row.trouble): row for row in rows}
    standing, new, changed = [], [], []
    for booking_id, owed in rights.items():
        for found in owed.breaks:
            flight = found.segment.flight
            breakage = known.pop((booking_id, flight.pk, found.trouble), None)
            if breakage is None:
                breakage = Breakage(booking_id=booking_id, flight=flight, trouble=found.trouble)
                new.append(_mark_begun(breakage, found))
            elif not breakage.stands:
                if not told[booking_id].knows_of(found):
                    breakage.told_at = None
                changed.append(_mark_begun(breakage, found))
            standing.append((breakage, found))
    for mended in (row for row in known.values() if row.stands):
        if mended.flight_id not in borderline[mended.booking_id]:
            mended.stands, mended.refund_at = False, None
            changed.append(mended)
    bulk.insert(new)
    bulk.update(changed, ["stands", "began_at", "day", "told_at", "refund_at"])
    facts = ((row, {"flight": row.flight_id, "trouble": row.trouble}) for row in new)
    events.record_many("trip.broken", facts, actor=DESK)
    return dict(standing)


def _mark_begun(breakage: Breakage, found: Break) -> Breakage:
    breakage.stands, breakage.began_at = True, found.began_at
    breakage.day = min(timezone.localdate(found.began_at), found.segment.flight.date)
    return breakage


def _whom_to_tell(untold: Breaks, talking_since: dict[int, datetime]) -> list[Breakage]:
    """Choose which new breakages to announce.

    One from before the go-live date is announced only if the conversation had already begun.
    """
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


def _mark_told(told: Breaks, rights: dict[int, Rights]) -> None:
    """Record that passengers are being told, and schedule any automatic refunds."""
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
    """Collect what `briefings.compare` needs to know about each booking."""
    timed = defaultdict(set)
    for pk, flight_id in (
        timed_refunds().filter(booking__in=rights).values_list("booking", "flight")
    ):
        timed[pk].add(flight_id)
    found = {}
    for pk, booking in records.bookings.items():
        segments = sorted(records.segments[pk], key=lambda segment: segment.pk)
        flights = (segment.flight for segment in segments)
        causes = {
            str(flight.pk): " ".join(filter(None, [flight.cause, records.causes.get(flight.pk)]))
            for flight in flights
        }
        claimed = {claim.head for claim in records.claims[pk]}
        found[pk] = briefings.Trip(
            booking,
            records.passengers[pk],
            segments,
            rights[pk],
            causes,
            claimed,
            refund_is_timed=pk in timed,
            journeys=histories.of_booking(booking, records),
            transfers=records.transfers,
            borderline=borderline[pk],
        )
        if len(records.groups[pk]) > 1:
            found[pk] = _with_parts(found[pk], records, timed.get(pk, set()))
    return found


def _with_parts(trip: briefings.Trip, records: Records, timed: set[int]) -> briefings.Trip:
    """Add each group's own trip. `timed` are the flights that have a timer for a refund."""
    parts = []
    for group, owed in entitlements.of_groups(trip.booking, records):
        is_timed = any(found.segment.flight_id in timed for found in owed.breaks)
        part = replace(
            trip,
            passengers=group.passengers,
            segments=[segment for segment in trip.segments if segment in group.segments],
            rights=owed,
            refund_is_timed=is_timed and automatic_refunds.is_unanswered(owed.refund),
            journeys=histories.of_group(group, records),
            borderline=trip.borderline & {segment.flight_id for segment in group.segments},
        )
        parts.append(part)
    return replace(trip, parts=parts)


def _save_briefings(
    stored: dict[int, Briefing],
    known: dict[int, Facts],
    changes: dict[int, briefings.Update],
    current_trips: dict[int, briefings.Trip],
) -> None:
    """Store what each passenger now knows, and when they were told of an automatic refund."""
    new: list[Briefing] = []
    changed: list[Briefing] = []
    now = timezone.now()
    for pk, change in changes.items():
        briefing = stored.get(pk) or Briefing(booking_id=pk)
        facts, is_timed = change.facts.as_json(), current_trips[pk].refund_is_timed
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
    # Updated separately, so as not to overwrite `reached_at` for a passenger who opens their page
    # meanwhile.
    bulk.update((row for row in changed if row.told_at == now), ["told_at", "reached_at"])


def _first_messages(booking_ids: Iterable[int]) -> dict[int, datetime]:
    """Return the time of each booking's first message."""
    messages = Message.objects.filter(conversation__booking__in=list(booking_ids)).order_by()
    return dict(messages.values_list("conversation__booking").annotate(Min("at")))


def _alert_leads(in_doubt: list[Breakage], rights: dict[int, Rights]) -> None:
    """Alert leads to an open question about rights, once a flight, since one ruling covers all."""
    questions = {
        breakage.flight_id: rights[breakage.booking_id].questions[0] for breakage in in_doubt
    }
    heard_of = Breakage.objects.filter(flight__in=questions, told_at__isnull=False)
    for flight_id in questions.keys() - set(heard_of.values_list("flight", flat=True).distinct()):
        raise_alert(Topic.RIGHTS, str(questions[flight_id]))
