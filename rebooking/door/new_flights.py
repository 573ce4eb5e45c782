"""Replacing a booking's segments with the flights of an accepted itinerary."""

from rebooking.bookings import signals
from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.models import Booking, Leg, Offer, Segment
from rebooking.models.groups import in_groups, seats_for
from rebooking.offers import holds, lifecycle

_Listed = dict[tuple[int, int], int]
"""By group and flight id, the segments that the airline has already reported."""


def rebook(offer: Offer, *, actor: Actor) -> None:
    """Take the offer's seats and book its flights.

    The caller holds the booking and flight locks.
    """
    holds.give_back(offer.segments.all())
    holds.take(offer)
    _replace(offer, {}, actor)


def rebook_as_confirmed(offer: Offer, *, actor: Actor) -> None:
    """Book the flights of a change that the reservation system has confirmed.

    The seats were taken at acceptance. If the airline has since reported some of the new flights,
    their segments are reused.
    """
    old = list(offer.segments.all())
    holds.give_back(old)
    others = offer.booking.segments.filter(state=Segment.State.ACTIVE)
    others = others.exclude(pk__in=[segment.pk for segment in old])
    _replace(offer, {(other.group, other.flight_id): other.pk for other in others}, actor)


def _replace(offer: Offer, listed: _Listed, actor: Actor) -> None:
    journeys = offer.journeys
    offer.segments.update(state=Segment.State.REPLACED)
    for old, legs in journeys:
        flights = {segment.flight_id for segment in old}
        given_up = [segment for segment in offer.replaced if segment.flight_id in flights]
        if {segment.group for segment in given_up} == {0}:
            _book(offer, given_up, legs, listed)
            continue
        groups = in_groups(offer.booking, offer.booking.party(), given_up)
        flying = [group for group in groups if set(group.members) & set(legs[0].passengers)]
        for group in flying:
            _book(offer, group.segments, legs, listed)
        for leg in legs:
            holds.assign(leg, {g.segments[0].group: seats_for(g.members) for g in flying})
    events.record("booking.rebooked", offer, actor=actor)
    lifecycle.withdraw_misfits(offer.booking, actor=actor)
    lifecycle.withdraw_care_no_longer_owed(offer.booking_id)
    _raise_revision(offer, actor)


def _book(offer: Offer, old: list[Segment], legs: list[Leg], listed: _Listed) -> None:
    """Create one group's new segments. They inherit the old price, to be refunded in turn."""
    group = old[0].group
    for leg, share in zip(legs, Segment.price_shares(old, len(legs)), strict=True):
        segment = Segment(
            pk=listed.get((group, leg.flight_id)),
            group=group,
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


def _raise_revision(rebooking: Offer, actor: Actor) -> None:
    """Mark the booking as changed, unless all the money that waits on it is for others."""
    booking = rebooking.booking
    if is_revised := not (rebooking.passenger_ids and _only_others_wait(rebooking)):
        booking.revision += 1
        booking.save(update_fields=["revision"])
    # `approvals` rechecks its refunds and, if it is revised, sends waiting ones to Finance.
    signals.booking_changed.send(
        Booking, booking=booking, is_revised=is_revised, is_rebooking=True, actor=actor
    )


def _only_others_wait(rebooking: Offer) -> bool:
    requested = rebooking.booking.offers.filter(refund_request__isnull=False)
    waiting = list(requested.exclude(refund_request__state__in=("paid", "withdrawn")))
    return bool(waiting) and not any(map(rebooking.shares_passengers_with, waiting))
