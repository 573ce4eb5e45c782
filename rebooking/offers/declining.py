"""Saying no to new flights, so that their seats go to someone else."""

from collections import defaultdict

from django.db import transaction
from django.db.models import Q, QuerySet

from rebooking.core import events
from rebooking.core.actors import Actor
from rebooking.core.errors import Refusal, Stale
from rebooking.models import Booking, Leg, Offer
from rebooking.offers import lifecycle

DECLINED = "You said no to these flights. You have lost none of your rights."


@transaction.atomic
def decline(offer: Offer, *, actor: Actor) -> None:
    """Release its seats. No plan offers these flights to this booking again."""
    offer = Booking.lock(offer.booking_id).offers.get(pk=offer.pk)
    if offer.withdrawn_because == DECLINED:
        return
    if offer.kind != Offer.Kind.ITINERARY or offer.shown_at is None:
        raise Refusal("Only flights that you have been offered can be declined.")
    if offer.state not in Offer.OPEN:
        ended = "accepted" if offer.state in Offer.TAKEN_UP else offer.state
        raise Stale(f"This offer has already been {ended}, so nothing changed.")
    events.record("offer.declined", offer, actor=actor)
    lifecycle.withdraw([offer], because=DECLINED, actor=actor)


def declined_by(bookings: QuerySet[Booking]) -> dict[int, frozenset[tuple[int, ...]]]:
    """For each booking that has declined any, the flights of each offer that it declined.

    Those that the reservation system would not confirm are no more use, and count too.
    """
    is_ruled_out = Q(offer__withdrawn_because=DECLINED) | Q(offer__state=Offer.State.UNCONFIRMED)
    legs = Leg.objects.filter(is_ruled_out, offer__booking__in=bookings)
    flights: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for booking_id, offer_id, flight_id in legs.values_list("offer__booking", "offer", "flight"):
        flights[booking_id][offer_id].append(flight_id)
    return {pk: frozenset(map(tuple, each.values())) for pk, each in flights.items()}
