"""Putting an accepted itinerary's flights in place of the old ones."""

from rebooking import holds, signals
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.models import Booking, Offer, Segment


def rebook(offer: Offer, *, actor: Actor) -> None:
    old = list(offer.segments.all())
    holds.give_back(old)
    holds.take(offer)
    _replace(offer, old, {}, actor)


def rebook_as_confirmed(offer: Offer, *, actor: Actor) -> None:
    """Its seats were taken at acceptance, and the airline may since have listed some flights."""
    old = list(offer.segments.all())
    holds.give_back(old)
    others = offer.booking.segments.filter(state=Segment.State.ACTIVE)
    others = others.exclude(pk__in=[each.pk for each in old])
    _replace(offer, old, dict(others.values_list("flight", "pk")), actor)


def _replace(offer: Offer, old: list[Segment], listed: dict[int, int], actor: Actor) -> None:
    legs = list(offer.legs.all())
    offer.segments.update(state=Segment.State.REPLACED)
    # What was paid moves to the new flights, in case they are cancelled in their turn.
    for leg, share in zip(legs, Segment.price_shares(old, len(legs)), strict=True):
        segment = Segment(
            pk=listed.get(leg.flight_id),
            booking=offer.booking,
            flight_id=leg.flight_id,
            cabin=leg.cabin,
            promised_departure=leg.departs,
            promised_arrival=leg.arrives,
            from_offer=offer,
            **share,
        )
        segment.save()
        segment.replaces.add(*old)
    events.record("booking.rebooked", offer, actor=actor)
    _raise_revision(offer.booking, actor)


def _raise_revision(booking: Booking, actor: Actor) -> None:
    booking.revision += 1
    booking.save(update_fields=["revision"])
    signals.booking_changed.send(Booking, booking=booking, actor=actor)
