"""Writing to the append-only event log. `chain` seals it, and `history` displays it."""

from collections.abc import Iterable, Mapping

from django.db import connection, models

from rebooking.core import bulk, history
from rebooking.core.actors import Actor
from rebooking.core.models import Event
from rebooking.core.money import Money


def record(kind: str, subject: models.Model, *, actor: Actor, **data: object) -> None:
    """Log a change, in the transaction that makes it. It is filed under the subject's booking.

    Pass `amount`, as `Money`, only if the event's amount differs from its subject's.
    """
    _build(kind, subject, actor, data).save()


def record_many(
    kind: str, changes: Iterable[tuple[models.Model, Mapping[str, object]]], *, actor: Actor
) -> None:
    """Log an event for each (subject, data) pair, in few queries."""
    bulk.insert(_build(kind, subject, actor, dict(data)) for subject, data in changes)


def _build(kind: str, subject: models.Model, actor: Actor, data: dict[str, object]) -> Event:
    if not connection.in_atomic_block:
        raise RuntimeError("An event must be written in the transaction of its change.")
    data = history.facts_to_copy(subject) | data
    if isinstance(amount := data.get("amount"), Money):
        data |= {"amount": str(amount.decimal), "currency": amount.currency}
    event = bulk.new(
        Event,
        kind=kind,
        actor_kind=actor.kind,
        actor_name=actor.name,
        booking_id=getattr(subject, "booking_id", None),
        subject_type=subject._meta.label_lower,
        subject_id=str(subject.pk),
        data=data,
    )
    event.digest = event.compute_digest()
    return event
