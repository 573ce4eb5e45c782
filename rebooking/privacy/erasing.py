"""This app's part of the inventory: who travels, and the notes on their offers."""

from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet
from django.utils import timezone

from rebooking.core.models import ActorKind, RecordedResponse
from rebooking.core.rights import GO_LIVE_DATE
from rebooking.door import forgetting
from rebooking.models import Acceptance, Booking, Confirmation, Offer, Passenger, Segment, waiting
from rebooking.models.privacy import LegalHold
from rebooking.models.rights import Breakage, Ruling
from rebooking.privacy.inventory import Bookings, Copied, Goes, Stays, Waits, overwrite

STILL_TO_FLY = "The trip is not over, and the desk needs to know who travels."


def still_to_fly(bookings: Bookings) -> QuerySet[Segment, int]:
    current = Segment.objects.filter(booking__in=bookings, state__in=Segment.CURRENT, flown=False)
    ahead = current.filter(flight__estimated_arrives__gt=timezone.now())
    return ahead.values_list("booking", flat=True)


def with_money(bookings: Bookings) -> QuerySet[Acceptance, int]:
    """Accepting anything but flights opens a request."""
    accepted = Acceptance.objects.filter(offer__booking__in=bookings)
    return accepted.exclude(offer__kind=Offer.Kind.ITINERARY).values_list(
        "offer__booking", flat=True
    )


def _named(bookings: Bookings) -> QuerySet[Booking]:
    return Booking.objects.filter(pk__in=bookings).exclude(email="")


def _with_needs(bookings: Bookings) -> QuerySet[Passenger]:
    theirs = Passenger.objects.filter(booking__in=bookings)
    return theirs.exclude(assistance="", unaccompanied=False, tier=0)


def _offer_notes(bookings: Bookings) -> QuerySet[Offer]:
    """What a person gave as the ground of a request stays. The assistant's account does not."""
    noted = Offer.objects.filter(booking__in=bookings).exclude(note="")
    return noted.filter(Q(acceptance=None) | Q(made_by_kind=ActorKind.ASSISTANT))


def _stored_answers(bookings: Bookings) -> QuerySet[RecordedResponse]:
    """Only an answer that shows a whole booking has names in it."""
    theirs = Booking.objects.filter(pk__in=bookings)
    locators = {name for booking in theirs for name in (booking.locator, booking.reference)}
    about_them = reduce(or_, (Q(body__contains=f'"locator":"{each}"') for each in locators))
    return RecordedResponse.objects.filter(about_them, body__contains='"email":')


def _owed_by_law(bookings: Bookings) -> list[int]:
    if (go_live := GO_LIVE_DATE.get()) is None:
        return []
    due = Breakage.objects.filter(booking__in=bookings, refund_at__isnull=False, day__gte=go_live)
    return list(due.values_list("booking", flat=True))


INVENTORY = (
    Copied(
        "booking",
        lambda ids: Booking.objects.filter(pk__in=ids),
        "email paid_minor currency payment_method payment_reference",
    ),
    Copied(
        "passengers",
        lambda ids: Passenger.objects.filter(booking__in=ids),
        "first_name last_name tier assistance unaccompanied",
    ),
    Copied(
        "flights",
        lambda ids: Segment.objects.filter(booking__in=ids),
        "flight__carrier flight__number flight__origin flight__destination flight__departs "
        "cabin state flown no_show",
    ),
    Copied(
        "offers",
        lambda ids: Offer.objects.filter(booking__in=ids, shown_at__isnull=False),
        "kind ground amount_minor currency basis state shown_at",
    ),
    Copied(
        "notes_on_offers",  # Not the assistant's: its words reach a passenger only by the door.
        lambda ids: Offer.objects.filter(
            Q(made_by__isnull=False) | Q(ground=Offer.Ground.EXPENSES), booking__in=ids
        ).exclude(note=""),
        "kind ground note",
    ),
    Copied(
        "acceptances",
        lambda ids: Acceptance.objects.filter(offer__booking__in=ids),
        "offer__kind channel at",
    ),
    Waits(
        "It is under legal hold.",
        lambda ids: LegalHold.standing().filter(booking__in=ids).values_list("booking", flat=True),
    ),
    Waits(
        "An offer is still open.",
        lambda ids: Offer.objects.filter(booking__in=ids, state__in=Offer.LIVE).values_list(
            "booking", flat=True
        ),
    ),
    Waits(
        "A change is waiting for the reservation system.",
        lambda ids: waiting.changes().filter(booking__in=ids).values_list("booking", flat=True),
    ),
    Waits("The desk has yet to settle whether an automatic refund is owed.", _owed_by_law),
    Goes("Notes on offers", _offer_notes, overwrite(note="")),
    Goes(
        "Notes on the reservation system's answers",
        lambda ids: Confirmation.objects.filter(booking__in=ids).exclude(reason=""),
        overwrite(reason=""),
    ),
    Goes(
        "Notes on rulings",
        lambda ids: (
            Ruling.objects.filter(booking__in=ids)
            .exclude(note="")
            .exclude(booking__in=with_money(ids))
        ),
        overwrite(note=""),
    ),
    Goes(
        "Names, e-mail address and payment reference",
        lambda ids: _named(ids).exclude(Q(pk__in=still_to_fly(ids)) | Q(pk__in=with_money(ids))),
        forgetting.forget_who,
        only_on_request=True,
    ),
    Goes(
        "Assistance needs and loyalty tiers",
        lambda ids: _with_needs(ids).exclude(booking__in=still_to_fly(ids)),
        forgetting.forget_needs,
        only_on_request=True,
    ),
    Goes(
        "Copies of the booking in stored API answers",
        _stored_answers,
        overwrite(body='{"erased":true}'),  # Deleting one would let a repeat act again.
        only_on_request=True,
    ),
    Stays(
        "Names and e-mail address",
        lambda ids: _named(ids).filter(pk__in=with_money(ids)),
        "They show whose the money was.",
    ),
    Stays(
        "Names, e-mail address and needs, until the trip is over",
        lambda ids: _named(ids).filter(pk__in=still_to_fly(ids)),
        "The desk needs them for the journey. It then erases what it may, by itself.",
    ),
    Stays(
        "Accepted offers",
        lambda ids: Acceptance.objects.filter(offer__booking__in=ids),
        "They are the passenger's consent.",
    ),
)
