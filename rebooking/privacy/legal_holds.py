"""Placing and lifting legal holds. Lifting one allows erasure again, so it has a veto window."""

from django.db import transaction
from django.utils import timezone

from rebooking.core import events, veto
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Invalid, Stale
from rebooking.core.models import Countdown
from rebooking.core.policy import POLICY_VETO_WINDOW
from rebooking.models import Booking
from rebooking.models.privacy import Lapse, LegalHold, Lifting
from rebooking.privacy import customers, erasure

MAX_REASON_LENGTH = 500
State = Lifting.State


@transaction.atomic
def place(booking: Booking, *, reason: str, actor: Actor) -> LegalHold:
    """Place a hold at once.

    Erasure takes the same lock, so nothing is erased after this returns.
    """
    staff, reason = customers.admin_or_command(actor), _clean(reason)
    booking = Booking.lock(booking.pk)
    hold, is_new = LegalHold.standing().get_or_create(
        {"placed_by": staff}, booking=booking, reason=reason
    )
    if is_new:
        events.record("legal_hold.placed", hold, actor=actor)
    _drop_waiting(hold, actor)  # Placing it again cancels a pending lift.
    return hold


@transaction.atomic
def lift(hold: LegalHold, *, reason: str, actor: Actor) -> Lifting:
    """Lift a hold: after the veto window for an admin, or at once, with an alert, for a command."""
    staff, reason = customers.admin_or_command(actor), _clean(reason)
    booking = Booking.lock(hold.booking_id)
    hold = booking.legal_holds.get(pk=hold.pk)
    if hold.lifted_at:
        raise Stale("This hold has already been lifted.")
    if staff and hold.liftings.filter(state=State.WAITING).exists():
        raise Stale("This hold is already due to be lifted.")
    _drop_waiting(hold, actor)
    lifting = hold.liftings.create(reason=reason, asked_by=staff)
    summary = f"Legal hold {hold.pk}, on {booking}: standing → lifted"
    if staff:
        events.record("legal_hold.lifting_asked_for", lifting, actor=actor)
        veto.start(LiftHold.name, lifting.pk, summary=summary, actor=actor)
    else:
        _carry_out(lifting, actor)
        raise_alert(Topic.LOOSENED_BY_COMMAND, summary)
    return lifting


class LiftHold(veto.VetoableAction):
    """The veto window for lifting a legal hold."""

    name = "lift_legal_hold"
    window = POLICY_VETO_WINDOW
    topic = Topic.LOOSENING
    veto_means = "The hold stands."

    def lock(self, countdown: Countdown) -> None:
        Booking.lock(Lifting.objects.get(pk=countdown.subject_id).booking_id)

    def go_ahead(self, countdown: Countdown) -> None:
        _carry_out(Lifting.objects.get(pk=countdown.subject_id), DESK)

    def stop(self, countdown: Countdown, *, actor: Actor) -> None:
        _close(Lifting.objects.get(pk=countdown.subject_id), State.VETOED, "kept", actor)


def _carry_out(lifting: Lifting, actor: Actor) -> None:
    now = timezone.now()
    LegalHold.objects.filter(pk=lifting.hold_id).update(lifted_at=now)
    Lapse.objects.filter(booking=lifting.booking_id).update(due_at=now)
    erasure.retry_request_now(lifting.booking_id)
    _close(lifting, State.DONE, "lifted", actor)


def _drop_waiting(hold: LegalHold, actor: Actor) -> None:
    for lifting in hold.liftings.filter(state=State.WAITING):
        veto.cancel(LiftHold.name, lifting.pk, actor=actor)
        _close(lifting, State.REPLACED, "lifting_dropped", actor)


def _close(lifting: Lifting, state: Lifting.State, event: str, actor: Actor) -> None:
    lifting.state = state
    lifting.save(update_fields=["state"])
    events.record(f"legal_hold.{event}", lifting, actor=actor)


def _clean(reason: str) -> str:
    reason = " ".join(reason.split())
    if not reason or len(reason) > MAX_REASON_LENGTH or not reason.isprintable():
        raise Invalid(f"Give a reason, in plain text of up to {MAX_REASON_LENGTH} characters.")
    return reason
