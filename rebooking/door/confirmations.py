"""The door, as it opens for the reservation system's last word on a change.

Its answer, its own update, the deadline and staff all take the booking's lock and then read the
change afresh. So whoever comes first settles it, and the others find it settled.
"""

# MERGED: An alarm for as long as any change is past its time. Its conversation leaves the inbox
# MERGED: once staff reply or close it, but its seats or money wait on.

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.template.defaultfilters import pluralize
from django.utils import timezone

from rebooking.bookings import signals
from rebooking.bookings.reports import BookingReport
from rebooking.core import events, jobs
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, clear_alarm, raise_alert, sound_alarm
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.models import Alarm, Role
from rebooking.core.policy import CONFIRM_CHANGES, CONFIRM_WITHIN
from rebooking.core.policy_kinds import stored_together
from rebooking.door import new_flights
from rebooking.models import Booking, Confirmation, Flight, Leg, Offer, Segment, offers
from rebooking.models.rights import Recheck
from rebooking.offers import holds

State, Source = Confirmation.State, Confirmation.Source
RESULTS = (State.CONFIRMED, State.REFUSED)

_BOOKED = (None, *Segment.CURRENT)
_MOVED = Segment.State.MOVED
_TAKEN_ELSEWHERE = (_MOVED, Segment.State.REFUNDED_ELSEWHERE)


OVERDUE_ALARM = "changes unanswered"


def time_to_answer() -> timedelta | None:
    """None unless a reservation system is connected."""
    is_connected, seconds = stored_together(CONFIRM_CHANGES, CONFIRM_WITHIN)
    return timedelta(seconds=seconds) if is_connected else None


def request(offer: Offer, *, within: timedelta, actor: Actor) -> None:
    """Put an accepted offer to the reservation system. The caller holds the booking's lock."""
    change = offer.booking.confirmations.create(offer=offer, due_at=timezone.now() + within)
    if change.is_rebooking:
        _mark(offer.booking, is_confirming=True)
    events.record("change.requested", change, actor=actor, due_at=change.due_at.isoformat())


@transaction.atomic
def answer(change: Confirmation, result: str, *, reason: str = "", actor: Actor) -> Confirmation:
    """The reservation system's word, however late. Returns the change as it then stands.

    A word that contradicts how it was settled changes nothing, since the passenger may have acted
    on that. It goes to staff, and the reservation system can still send the booking as it has it.
    """
    _check(result, reason)
    change = _locked(change)
    if change.is_waiting:
        _settle(change, State(result), Source.ANSWER, actor, reason)
    elif contradicts(result, change) and change.disputed_at is None:
        change.disputed_at, change.reason = timezone.now(), change.reason or reason.strip()
        change.save(update_fields=["disputed_at", "reason"])
        events.record("change.disputed", change, actor=actor, result=result)
        _alert(change, f"was {change.state}, and is now said to be {result}")
        signals.change_disputed.send(
            Confirmation, change=change, reason=reason.strip(), actor=actor
        )
    return change


def contradicts(result: str, change: Confirmation) -> bool:
    return (result == State.CONFIRMED) != (change.state == State.CONFIRMED)


@transaction.atomic
def record(change: Confirmation, result: str, *, reason: str = "", actor: Actor) -> None:
    """What a member of staff has seen in a reservation system that did not answer in time."""
    actor.require(Role.REVIEWER, Role.LEAD)
    _check(result, reason)
    change = _locked(change)
    if not change.is_waiting:
        raise Stale(f"This change has already been {change.state}. Nothing changed.")
    if timezone.now() < change.due_at:
        raise Refusal("The reservation system still has time to answer. Nothing changed.")
    _settle(change, State(result), Source.STAFF, actor, reason)


def follow_up() -> None:
    """Sweep for changes that have met with silence, or have lost a new flight."""
    is_silent = Q(is_overdue=False, due_at__lte=timezone.now())
    cancelled = Leg.objects.filter(offer=OuterRef("offer"), flight__status=Flight.Status.CANCELLED)
    jobs.run_each(
        offers.pending_changes().filter(is_silent | Exists(cancelled))[: jobs.BATCH], _follow_up
    )


def confirm_if_shown(change: Confirmation, report: BookingReport, *, actor: Actor) -> bool:
    """A report that has all of the new flights is as good as an answer. It is not yet applied."""
    booked = {each.flight.pk for each in report.segments if each.state in _BOOKED}
    is_shown = _new_flight_ids(change) <= booked
    if is_shown:
        _settle(_locked(change), State.CONFIRMED, Source.BOOKING_UPDATE, actor)
    return is_shown


def withdraw_if_overtaken(booking: Booking, added: Collection[Segment], *, actor: Actor) -> None:
    """After a report, which may have done something else with the flights that were to go.

    If it only dropped them, the change waits on: the new flights are then all that they have.
    """
    change = _rebooking_of(booking)
    old = change.offer.replaced
    dropped = {each.flight.origin for each in old if each.state == Segment.State.REMOVED}
    in_their_place = [each for each in booking.current_segments() if each.flight.origin in dropped]
    others = {each.flight_id for each in (*added, *in_their_place)} - _new_flight_ids(change)
    if (dropped and others) or any(each.flown or each.state in _TAKEN_ELSEWHERE for each in old):
        _settle(change, State.WITHDRAWN, Source.BOOKING_UPDATE, actor)


def withdraw_if_moved(
    change: Confirmation, report: BookingReport, added: Collection[Segment], *, actor: Actor
) -> bool:
    """A report that has other flights in place of those that a refund gives up. Not yet applied.

    No report moves a flight that is given up, so the passenger would have both seat and refund.
    """
    states = {each.flight.pk: each.state for each in report.segments}
    old = [each.flight for each in change.offer.replaced]
    dropped = {each.origin for each in old if each.pk not in states}
    added_ids = {each.flight_id for each in added}
    new = {each.flight.origin for each in report.segments if each.flight.pk in added_ids}
    is_moved = bool(dropped & new) or any(states.get(each.pk) == _MOVED for each in old)
    if is_moved:
        _settle(_locked(change), State.WITHDRAWN, Source.BOOKING_UPDATE, actor)
    return is_moved


def withdraw_for(refund: Offer, *, actor: Actor) -> None:
    """A refund that will not be paid asks for nothing more. The caller holds the lock."""
    for change in refund.confirmations.filter(state=State.CONFIRMING):
        _settle(change, State.WITHDRAWN, Source.REFUND_REJECTED, actor)


@transaction.atomic
def _follow_up(change: Confirmation) -> None:
    change = _locked(change)
    if not change.is_waiting:
        return
    if change.offer.legs.filter(flight__status=Flight.Status.CANCELLED).exists():
        _settle(change, State.WITHDRAWN, Source.FLIGHT_CANCELLED, DESK)
    elif not change.is_overdue and change.due_at <= timezone.now():
        change.is_overdue = True
        change.save(update_fields=["is_overdue"])
        events.record("change.overdue", change, actor=DESK)
        _alert(change, "has had no answer")
        signals.change_overdue.send(Confirmation, change=change, actor=DESK)


def _check(result: str, reason: str) -> None:
    if result not in RESULTS:
        raise Invalid("Say whether it is confirmed or refused.")
    if result == State.REFUSED and not reason.strip():
        raise Invalid("Give the reason for the refusal.")


def _locked(change: Confirmation) -> Confirmation:
    booking = Booking.lock(change.booking_id)
    change = booking.confirmations.select_related("offer").get(pk=change.pk)
    change.offer.booking = booking
    return change


def _rebooking_of(booking: Booking) -> Confirmation:
    return _locked(offers.pending_changes().get(booking=booking, offer__kind=Offer.Kind.ITINERARY))


def _new_flight_ids(change: Confirmation) -> set[int]:
    return set(change.offer.legs.values_list("flight", flat=True))


def _settle(
    change: Confirmation,
    state: Confirmation.State,
    source: Confirmation.Source,
    actor: Actor,
    reason: str = "",
) -> None:
    change.state, change.source, change.reason = state, source, reason.strip()
    change.settled_at = timezone.now()
    change.recorded_by = actor.staff if source == Source.STAFF else None
    change.save(update_fields=["state", "source", "reason", "settled_at", "recorded_by"])
    events.record(f"change.{state}", change, actor=actor, source=source)
    if change.is_rebooking:
        _end_the_wait(change, actor)
    elif state != State.CONFIRMED:
        given_up = change.offer.segments.filter(state=Segment.State.GIVEN_UP)
        if given_up.update(state=Segment.State.FROZEN):
            events.record("flights.frozen", change.offer, actor=actor)
    if state == State.REFUSED and source == Source.ANSWER:
        _alert(change, "was refused")
    signals.change_settled.send(Confirmation, change=change, actor=actor)


def _end_the_wait(change: Confirmation, actor: Actor) -> None:
    booking, offer, is_confirmed = change.booking, change.offer, change.state == State.CONFIRMED
    _mark(booking, is_confirming=False)
    offer.state = Offer.State.ACCEPTED if is_confirmed else Offer.State.UNCONFIRMED
    offer.save(update_fields=["state"])
    if is_confirmed:
        new_flights.rebook_as_confirmed(offer, actor=actor)
    else:
        holds.put_back(offer, actor=actor)
        if change.source != Source.BOOKING_UPDATE:
            _keep_what_was_dropped(offer, actor)
    # A flight may have broken while they waited, when that was no news about this booking.
    Recheck.objects.bulk_create([Recheck(booking=booking)], ignore_conflicts=True)


def _keep_what_was_dropped(offer: Offer, actor: Actor) -> None:
    """The airline began the change by dropping a cancelled flight, on which their refund rests."""
    cancelled = offer.segments.filter(flight__status=Flight.Status.CANCELLED)
    if cancelled.filter(state=Segment.State.REMOVED).update(state=Segment.State.ACTIVE):
        events.record("flights.kept", offer, actor=actor)


def _mark(booking: Booking, *, is_confirming: bool) -> None:
    booking.is_confirming = is_confirming
    booking.save(update_fields=["is_confirming"])


def _alert(change: Confirmation, news: str) -> None:
    raise_alert(Topic.UNCONFIRMED, f"{change.booking}: {change} {news}.")


def update_overdue_alarm() -> None:
    overdue = offers.pending_changes().filter(is_overdue=True).order_by()
    ringing = Alarm.objects.filter(key=OVERDUE_ALARM)
    if not overdue.values("state").union(ringing.values("key")).exists():
        return
    if count := overdue.count():
        sound_alarm(
            OVERDUE_ALARM,
            f"The reservation system has not answered {count:,} change{pluralize(count)} in time. "
            "Seats and refunds wait until it does, or until staff record what it shows "
            "under Confirmations.",
        )
    else:
        clear_alarm(OVERDUE_ALARM)
