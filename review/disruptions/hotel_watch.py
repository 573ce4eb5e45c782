"""Noticing when a stranded passenger comes to need a hotel, since today's last seats have gone.

Nothing about their own booking changes then, so it is rechecked at intervals until that is settled.
"""

from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from rebooking.entitlements import Rights
from rebooking.models import Offer
from review.models import Briefing

EVERY = timedelta(minutes=15)


def due() -> QuerySet[Briefing, int]:
    """Return the ids of the bookings that are to be rechecked now."""
    waiting = Briefing.objects.filter(hotel_check_at__lte=timezone.now())
    return waiting.values_list("booking", flat=True)


def update(rights: dict[int, Rights]) -> set[int]:
    """Watch those who may yet need a hotel. Return the watched who now do, and have no card."""
    watched = Briefing.objects.filter(booking__in=rights, hotel_check_at__isnull=False)
    settled = set(watched.values_list("booking", flat=True))
    undecided = [pk for pk, owed in rights.items() if owed.hotel_may_follow]
    settled.difference_update(undecided)
    Briefing.objects.filter(booking__in=settled).update(hotel_check_at=None)
    Briefing.objects.filter(booking__in=undecided).update(hotel_check_at=timezone.now() + EVERY)
    in_need = {pk for pk in settled if rights[pk].hotel}
    cards = Offer.objects.filter(ground=Offer.Ground.HOTEL, state=Offer.State.SHOWN)
    return in_need.difference(cards.filter(booking__in=in_need).values_list("booking", flat=True))
