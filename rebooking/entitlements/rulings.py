"""Staff settle what the tables leave open. That pays nothing: money still needs an offer."""

from django.db import transaction

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal, Stale
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.entitlements import assessing
from rebooking.models import Booking, Flight
from rebooking.models.rights import CauseRuling, Head, Ruling


@transaction.atomic
def settle_cause(flight: Flight, cause: str, *, note: str, actor: Actor) -> CauseRuling:
    """For everyone on the flight, so it is a lead's to say. A later word corrects an earlier."""
    staff = actor.require(Role.LEAD)
    if cause not in Flight.Cause.values:
        raise Invalid(f"The cause is one of {', '.join(Flight.Cause.values)}.")
    if reported := Flight.objects.get(pk=flight.pk).cause:
        raise Refusal(f"The airline reports the cause as “{reported}”, and has the last word.")
    ruling = CauseRuling.objects.create(flight=flight, cause=cause, note=_why(note), made_by=staff)
    events.record("rights.cause_settled", ruling, actor=actor, flight=flight.pk, cause=cause)
    return ruling


@transaction.atomic
def settle(booking: Booking, key: str, each: Money, *, note: str, actor: Actor) -> Ruling:
    """Answer the question with this key by a sum for each passenger, which may be nothing."""
    staff = actor.require(Role.REVIEWER, Role.LEAD)
    booking = Booking.lock(booking.pk)
    questions = {each.key: each for each in assessing.of_booking(booking).for_staff}
    if (question := questions.get(key)) is None:
        raise Stale("That question is no longer open. Nothing changed.")
    if not question.takes_a_sum:
        raise Invalid("A sum does not answer this. It needs the cause or the carrier's details.")
    if each.minor < 0:
        raise Invalid("The sum cannot be negative.")
    if question.head == Head.REFUND and each.minor and each.currency != booking.currency:
        raise Invalid(f"A refund is in {booking.currency}, in which this booking was paid.")
    ruling = booking.rulings.create(
        flight=question.flight,
        head=question.head,
        question=question.why,
        amount_minor=each.minor,
        currency=each.currency,
        note=_why(note),
        made_by=staff,
    )
    events.record("rights.settled", ruling, actor=actor, amount=each.minor, currency=each.currency)
    return ruling


def _why(note: str) -> str:
    if not note.strip():
        raise Invalid("Say what this rests on.")
    return note.strip()
