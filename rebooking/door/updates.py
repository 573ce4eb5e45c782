"""The door, as it opens for the reservation system's own word on one booking or a whole file."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from rebooking.bookings import feed, matching, signals
from rebooking.bookings.comparing import AMENDABLE, DETAILS, Update
from rebooking.bookings.reports import BookingReport, ReportedPassenger
from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import Event
from rebooking.door import confirmations, passengers
from rebooking.models import Booking, Confirmation, Hold, Offer, Passenger, Segment, offers
from rebooking.offers import holds, lifecycle

_RECEIVED, _UPDATED = "booking.received", "booking.updated_by_the_airline"
_RECYCLED = "booking.reference_recycled"


@transaction.atomic
def apply_report(report: BookingReport, *, actor: Actor) -> tuple[Booking, bool]:
    """Create or update a booking, and say whether it is new."""
    [outcome] = apply_reports([report], actor=actor)
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome.booking, outcome.is_new


@transaction.atomic
def apply_reports(reports: Sequence[BookingReport], *, actor: Actor) -> list[Update | Refusal]:
    """Apply reports, each of a different booking. For each, say what it did or why it did not."""
    references = {report.reference for report in reports}
    lock(Space.NAME, *(f"booking {reference}" for reference in references))
    ids = Booking.objects.values_list("pk", flat=True)
    earlier = bulk.among(ids, "recycled_reference", references)
    lock(Space.BOOKING, *bulk.among(ids, "locator", references), *earlier)
    outcomes = _settle_what_they_answer(reports, preview_reports(reports), actor)
    updates = [outcome for outcome in outcomes if isinstance(outcome, Update)]
    displaced = [update.displaced for update in updates if update.displaced]
    updates += displaced
    bulk.update((update.booking for update in displaced), ["locator", "recycled_reference"])
    new = [update.booking for update in updates if update.is_new]
    changed = [update.booking for update in updates if update.is_news and not update.is_new]

    now = timezone.now()
    for booking in changed:
        booking.revision, booking.changed_at = booking.revision + 1, now
    bulk.update(changed, [*DETAILS, "paid_minor", "revision", "changed_at"])
    bulk.update((u.booking for u in updates if u.version_differs and not u.is_new), ["version"])
    bulk.insert(new)
    _save_parties(updates)
    _save_segments(updates)
    _recount_seats(updates)
    events.record_many(_RECYCLED, ((update.booking, {}) for update in displaced), actor=actor)
    events.record_many(_RECEIVED, ((each, {}) for each in new), actor=actor)
    events.record_many(_UPDATED, ((each, {}) for each in changed), actor=actor)
    passengers.end_access(
        [(u.booking, cause) for u in updates if (cause := u.ends_access)], actor=actor
    )
    for update in (each for each in updates if each.booking.is_confirming and each.segments):
        confirmations.withdraw_if_overtaken(update.booking, update.segments.added, actor=actor)
    if readdressed := [u.booking.pk for u in updates if "email" in u.details and not u.is_new]:
        signals.addresses_changed.send(Booking, booking_ids=readdressed)
    _pass_on(changed, actor)
    feed.record_contact(actor=actor, of_flights=False)
    return outcomes


def preview_reports(reports: Sequence[BookingReport]) -> list[Update | Refusal]:
    """What `apply_reports` would answer now. It saves nothing."""
    return matching.compare_all(reports)


def _settle_what_they_answer(
    reports: Sequence[BookingReport], outcomes: list[Update | Refusal], actor: Actor
) -> list[Update | Refusal]:
    """A report that settles a change is compared again, with the booking as that has left it."""
    known = {
        each.booking.pk: at
        for at, each in enumerate(outcomes)
        if isinstance(each, Update) and not each.is_new
    }
    for change in list(
        bulk.among(offers.pending_changes().select_related("offer"), "booking", known)
    ):
        at = known[change.booking_id]
        if isinstance(update := outcomes[at], Update) and _settles(
            change, reports[at], update, actor
        ):
            [outcomes[at]] = preview_reports([reports[at]])
    return outcomes


def _settles(change: Confirmation, report: BookingReport, update: Update, actor: Actor) -> bool:
    if change.is_rebooking:
        return confirmations.confirm_if_shown(change, report, actor=actor)
    return confirmations.withdraw_if_moved(change, report, update.segments.added, actor=actor)


def _save_parties(updates: list[Update]) -> None:
    for left in bulk.batches(each.pk for update in updates for each in update.party.left):
        Passenger.objects.filter(pk__in=left).delete()
    amended = (each for update in updates for each in update.party.amended)
    bulk.update(amended, [*ReportedPassenger._fields, "last_name_key"])
    for update in updates:
        for passenger in update.party.joined:
            passenger.booking_id = update.booking.pk
    bulk.insert(each for update in updates for each in update.party.joined)


def _save_segments(updates: list[Update]) -> None:
    for update in updates:
        for segment in update.segments.added:
            segment.booking_id = update.booking.pk
    changes = [update.segments for update in updates]
    bulk.insert(segment for each in changes for segment in each.added)
    bulk.update((segment for each in changes for segment in each.amended), AMENDABLE)
    link = Segment.replaces.through
    bulk.insert(
        link(from_segment_id=new.pk, to_segment_id=old.pk)
        for each in changes
        for new, old in each.replacements
    )
    holds.give_back(segment for each in changes for segment in each.vacated)


def _recount_seats(updates: list[Update]) -> None:
    """The airline has the last word on who travels, also on flights that the desk gave them."""
    growth = {each.booking.pk: len(each.party.joined) - len(each.party.left) for each in updates}
    resized = (each.booking.pk for each in updates if growth[each.booking.pk] and not each.is_new)
    taken = Hold.objects.filter(state=Hold.State.TAKEN).select_related("offer__booking", "flight")
    for hold in list(bulk.among(taken, "offer__booking", resized)):
        booking, flight = hold.offer.booking, hold.flight
        if growth[booking.pk] > holds.free_seats([flight])[flight.pk][hold.cabin]:
            raise_alert(
                Topic.RIGHTS,
                f"The party of {booking} has grown, and {flight} has too few free seats for it.",
            )
        hold.seats = booking.passengers.count()
        hold.save(update_fields=["seats"])


def _pass_on(changed: list[Booking], actor: Actor) -> None:
    """Nothing hangs on a booking that the desk has only been told about, so those are spared."""
    dealings = Event.objects.exclude(kind__in=(_RECEIVED, _UPDATED))
    ids = dealings.values_list("booking_id", flat=True).distinct()
    found = set(bulk.among(ids, "booking_id", (booking.pk for booking in changed)))
    dealt_with = {booking.pk: booking for booking in changed if booking.pk in found}
    still_open = bulk.among(Offer.objects.filter(state__in=Offer.OPEN), "booking", dealt_with)
    because = "Your booking has changed since this was offered."
    lifecycle.withdraw_and_notify(list(still_open), because=because, actor=actor)
    for booking in dealt_with.values():
        signals.booking_changed.send(Booking, booking=booking, actor=actor)
