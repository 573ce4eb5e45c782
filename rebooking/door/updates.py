"""Applying the reservation system's booking reports, one at a time or a whole file at once.

These need no consent from the passenger, since the reservation system is the source of truth.
"""

from collections.abc import Iterable, Sequence

from django.db import transaction
from django.utils import timezone

from rebooking.bookings import availability, codeshares, feed, matching, signals
from rebooking.bookings.comparing import DETAILS
from rebooking.bookings.comparing.changes import AMENDABLE, Update
from rebooking.bookings.reports import BookingReport, ReportedPassenger
from rebooking.core import bulk, events
from rebooking.core.actors import Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal
from rebooking.core.locks import Space, lock
from rebooking.core.models import Event
from rebooking.core.phrases import phrase
from rebooking.door import confirmations, dividing, passengers
from rebooking.models import Acceptance, Booking, Confirmation, Hold, Offer, Passenger, Segment
from rebooking.models.bookings import FormerTicket
from rebooking.models.groups import seats_for
from rebooking.models.offers import pending_changes
from rebooking.offers import holds, lifecycle

_RECEIVED, _UPDATED = "booking.received", "booking.updated_by_the_airline"
_RECYCLED = "booking.reference_recycled"


@transaction.atomic
def apply_report(report: BookingReport, *, actor: Actor) -> tuple[Booking, bool]:
    """Create or update one booking. Returns it, and whether it is new."""
    [outcome] = apply_reports([report], actor=actor)
    if isinstance(outcome, Refusal):
        raise outcome
    return outcome.booking, outcome.is_new


@transaction.atomic
def apply_reports(reports: Sequence[BookingReport], *, actor: Actor) -> list[Update | Refusal]:
    """Apply reports, each of a different booking. Returns an `Update` or a `Refusal` for each."""
    references = {report.reference for report in reports}
    lock(Space.NAME, *(f"booking {reference}" for reference in references))
    ids = Booking.objects.values_list("pk", flat=True)
    earlier = bulk.among(ids, "recycled_reference", references)
    lock(Space.BOOKING, *bulk.among(ids, "locator", references), *earlier)
    outcomes = _divide_parties(reports, preview_reports(reports), actor)
    outcomes = _settle_pending_changes(reports, outcomes, actor)
    availability.note_bookings(outcomes)
    updates = [outcome for outcome in outcomes if isinstance(outcome, Update)]
    displaced = [update.displaced for update in updates if update.displaced]
    updates += displaced
    bulk.update((update.booking for update in displaced), ["locator", "recycled_reference"])
    new = [update.booking for update in updates if update.is_new]
    changed = [update.booking for update in updates if update.is_news and not update.is_new]

    now = timezone.now()
    for booking in changed:
        booking.revision, booking.changed_at = booking.revision + 1, now
    details = _changed(
        [*DETAILS, "paid_minor"], (update.details for update in updates if not update.is_new)
    )
    bulk.update(changed, [*details, "revision", "changed_at"])
    bulk.update((u.booking for u in updates if u.version_differs and not u.is_new), ["version"])
    bulk.insert(new)
    _save_parties(updates)
    _save_segments(updates)
    _recount_seats(updates)
    events.record_many(_RECYCLED, ((update.booking, {}) for update in displaced), actor=actor)
    events.record_many(_RECEIVED, ((booking, {}) for booking in new), actor=actor)
    events.record_many(_UPDATED, ((booking, {}) for booking in changed), actor=actor)
    passengers.end_access(
        [(u.booking, cause) for u in updates if (cause := u.ends_access)], actor=actor
    )
    for update in (
        update for update in updates if update.booking.is_confirming and update.segments
    ):
        confirmations.withdraw_if_overtaken(update.booking, update.segments.added, actor=actor)
    emails, phones = (
        [u.booking.pk for u in updates if contact in u.details and not u.is_new]
        for contact in ("email", "phone")
    )
    if emails or phones:  # `review` resends its e-mails and texts.
        signals.addresses_changed.send(Booking, new_emails=emails, new_phones=phones)
    _follow_changes(changed, actor)
    feed.record_contact(actor=actor, of_flights=False)
    return outcomes


def preview_reports(reports: Sequence[BookingReport]) -> list[Update | Refusal]:
    """Return what `apply_reports` would do, without saving."""
    return matching.compare_all(codeshares.as_already_booked(reports))


def _divide_parties(
    reports: Sequence[BookingReport], outcomes: list[Update | Refusal], actor: Actor
) -> list[Update | Refusal]:
    """Divide the groups whose passengers are reported differently, and compare those again."""
    for at, update in enumerate(outcomes):
        if isinstance(update, Update) and update.divisions:
            for leaving in update.divisions:
                dividing.separate(update.booking, leaving, actor=actor)
            [outcomes[at]] = preview_reports([reports[at]])
    return outcomes


def _settle_pending_changes(
    reports: Sequence[BookingReport], outcomes: list[Update | Refusal], actor: Actor
) -> list[Update | Refusal]:
    """Settle the pending changes that these reports decide, and compare those reports again."""
    known = {
        outcome.booking.pk: at
        for at, outcome in enumerate(outcomes)
        if isinstance(outcome, Update) and not outcome.is_new
    }
    for change in list(bulk.among(pending_changes().select_related("offer"), "booking", known)):
        at = known[change.booking_id]
        if isinstance(update := outcomes[at], Update) and _settles(change, update, actor):
            [outcomes[at]] = preview_reports([reports[at]])
    return outcomes


def _settles(change: Confirmation, update: Update, actor: Actor) -> bool:
    if change.is_rebooking:
        return confirmations.confirm_if_shown(change, update, actor=actor)
    return confirmations.withdraw_if_moved(change, update, actor=actor)


def _changed(fields: Sequence[str], old_values: Iterable[Iterable[str]]) -> list[str]:
    """Return those of the fields that any record changes, since writing the rest is slow."""
    found = set[str]().union(*old_values)
    return [name for name in fields if name in found]


def _keep_former_tickets(updates: list[Update]) -> None:
    """Remember the ticket numbers that leave a booking on which money has been requested."""
    gone: list[tuple[int, object]] = []
    for update in (update for update in updates if update.party and not update.is_new):
        numbers = [passenger.ticket for passenger in update.party.left]
        changed = [old.get("ticket") for old in update.party.old_values.values()]
        gone += [(update.booking.pk, number) for number in (*numbers, *changed) if number]
    money = Acceptance.objects.exclude(offer__kind=Offer.Kind.ITINERARY)
    ids = money.values_list("offer__booking", flat=True)
    with_money = set(bulk.among(ids, "offer__booking", {pk for pk, _ in gone}))
    bulk.insert(
        bulk.new(FormerTicket, booking_id=pk, ticket=number)
        for pk, number in gone
        if pk in with_money
    )


def _save_parties(updates: list[Update]) -> None:
    _keep_former_tickets(updates)
    for left in bulk.batches(person.pk for update in updates for person in update.party.left):
        Passenger.objects.filter(pk__in=left).delete()
    amended = (person for update in updates for person in update.party.amended)
    bulk.update(amended, [*ReportedPassenger._fields, "last_name_key"])
    for update in updates:
        for passenger in update.party.joined:
            passenger.booking_id = update.booking.pk
    bulk.insert(person for update in updates for person in update.party.joined)


def _save_segments(updates: list[Update]) -> None:
    for update in updates:
        for segment in update.segments.added:
            segment.booking_id = update.booking.pk
    changes = [update.segments for update in updates]
    bulk.insert(segment for change in changes for segment in change.added)
    fields = _changed(AMENDABLE, (old for change in changes for old in change.old_values.values()))
    bulk.update((segment for change in changes for segment in change.amended), fields)
    link = Segment.replaces.through
    bulk.insert(
        link(from_segment_id=new.pk, to_segment_id=old.pk)
        for change in changes
        for new, old in change.replacements
    )
    holds.give_back(segment for change in changes for segment in change.vacated)


def _recount_seats(updates: list[Update]) -> None:
    """Resize the seats that the desk gave out when a party grows or shrinks.

    The airline decides who travels, so a party that no longer fits raises an alert, not an error.
    """
    resized = (update.booking.pk for update in updates if update.party and not update.is_new)
    taken = Hold.objects.filter(state__in=Hold.GIVEN_OUT).select_related("offer__booking", "flight")
    for hold in list(bulk.among(taken, "offer__booking", resized)):
        booking, flight = hold.offer.booking, hold.flight
        if hold.offer.state == Offer.State.CONFIRMING:  # They belong to no group yet.
            legs = hold.offer.every_leg
            flying = next(leg for leg in legs if leg.flight.aircraft_id == flight.pk).passengers
        else:
            flying = [passenger for passenger in booking.party() if passenger.group == hold.group]
        # A whole group that leaves has been given a booking of its own, with these seats.
        seats = seats_for(flying) if flying else hold.seats
        if seats - hold.seats > holds.free_seats([flight])[flight.pk][hold.cabin]:
            raise_alert(
                Topic.RIGHTS,
                f"The party of {booking} has grown, and {flight} has too few free seats for it.",
            )
        hold.seats = seats
        hold.save(update_fields=["seats"])


def _follow_changes(changed: list[Booking], actor: Actor) -> None:
    """Withdraw the changed bookings' open offers, and send `booking_changed`.

    Bookings whose only events are reports have no offers or refunds, and are skipped.
    """
    dealings = Event.objects.exclude(kind__in=(_RECEIVED, _UPDATED))
    ids = dealings.values_list("booking_id", flat=True).distinct()
    found = set(bulk.among(ids, "booking_id", (booking.pk for booking in changed)))
    dealt_with = {booking.pk: booking for booking in changed if booking.pk in found}
    still_open = bulk.among(Offer.objects.filter(state__in=Offer.OPEN), "booking", dealt_with)
    because = phrase("Your booking has changed since this was offered.")
    lifecycle.withdraw_and_notify(list(still_open), because=because, actor=actor)
    for booking in dealt_with.values():
        # `approvals` rechecks the booking's refunds, and sends waiting ones to Finance.
        signals.booking_changed.send(Booking, booking=booking, actor=actor)
