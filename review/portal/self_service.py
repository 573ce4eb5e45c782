"""The "Find flights" button."""

from django.db import transaction

from rebooking import entitlements
from rebooking.bookings import feed
from rebooking.bookings.trips import Journey
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind
from rebooking.models import Booking, Offer, waiting
from rebooking.offers import (
    declining,
    finding,
    hindrances,
    holds,
    lifecycle,
    options,
    quotes,
    round_trips,
    wishes,
)
from review.models import Conversation, Handover
from review.portal import quoting
from review.portal.answers import Answer, Press
from review.portal.choices import Choices
from review.portal.when import When

_TRIES = 3
"""In a storm, others take seats between the search and the hold."""
_CHOSEN_FOR_THEM = (ActorKind.STAFF, ActorKind.DESK)


@transaction.atomic
def find(conversation: Conversation, when: When, journey_id: int | None, *, actor: Actor) -> Answer:
    """A journey goes by the id of its first segment. With none, it is the most pressing."""
    conversation.lock()
    waiting.check_free(conversation.booking)
    feed.check()  # Before searching, or stale seats would be answered as none.
    press = Press(conversation, "flights", actor)
    journey = _journey(conversation.booking, journey_id)
    wanted = f"another flight to {journey.destination.code} {when}".strip()
    try:
        return _keep_trying(press, journey, when)
    except finding.NeedsStaff as refusal:
        note = f"They asked for {wanted}. {refusal}"
        return press.pass_to_staff(Handover.Reason.SPECIAL_CARE, tell=str(refusal), note=note)
    except quotes.Costs as costs:
        return quoting.pass_to_staff(press, costs.quote, asked=f"for {wanted}")


def _journey(booking: Booking, journey_id: int | None) -> Journey:
    journeys = [journey for journey, _ in Choices(booking).changes]
    if not journeys:
        raise Refusal("This booking has no flight left that can be changed.")
    for journey in journeys:
        if journey_id in (None, journey.segments[0].pk):
            return journey
    raise Invalid("That part of your trip has changed. Look at your flights, and try again.")


def _keep_trying(press: Press, journey: Journey, when: When) -> Answer:
    for _ in range(_TRIES - 1):
        try:
            return _search_and_offer(press, journey, when)
        except Refusal as refusal:
            if refusal.code != "no_seats":
                raise
    return _search_and_offer(press, journey, when)


@transaction.atomic
def _search_and_offer(press: Press, journey: Journey, when: When) -> Answer:
    booking, searches = press.conversation.booking, list(when.searches(journey))
    finding.check_party(booking, press.actor)
    quotes.for_change(booking, journey, leaving=searches[0].leave_after).check(press.actor)
    # Naming a day or a time is the way back to a trip that they declined by mistake.
    declined = _declined(booking) if when == When() else set()
    found = _best(press, journey, searches, most=holds.MOST_ITINERARIES + len(declined))
    options, why_not, both = found.options or found.nearest, "", []
    if hindrances.return_is_in_the_way(booking, found, actor=press.actor):
        why_not = hindrances.why_not(booking, found, actor=press.actor)
        both = round_trips.with_return(booking, found, actor=press.actor)
        options = [*both, *options]
    options = [each for each in options if _new_flights(each) not in declined] or options
    right, city = entitlements.refund_right(booking), journey.destination.city
    if not options:
        none = why_not or hindrances.why_not(booking, found, actor=press.actor)
        return press.answer(f"{right}\n\n{none} Try again later, or ask for a person.".strip())

    cards, kept = _cards(press, options[: holds.MOST_ITINERARIES])
    if both:
        opening = f"{why_not} We can move both journeys together, at no cost."
    elif found.options:
        opening = f"Here is what we found to {city} {when}".strip() + "."
    else:
        none = why_not or f"No flight with seats leaves {when or 'near your booked time'}."
        opening = f"{none} This comes nearest."
    sentences = [
        opening,
        "The flight that we offered you before is still held." if kept else "",
        "Nothing changes until you press Accept.",
    ]
    return press.answer(f"{right}\n\n{' '.join(filter(None, sentences))}".strip(), cards)


def _declined(booking: Booking) -> set[frozenset[int]]:
    declined = declining.declined_by(Booking.objects.filter(pk=booking.pk))
    return set(map(frozenset, declined.get(booking.pk, ())))


def _new_flights(option: options.Option) -> frozenset[int]:
    return frozenset(flight.pk for flight in option.flights if flight not in option.kept)


def _best(
    press: Press, journey: Journey, searches: list[wishes.Wishes], *, most: int
) -> options.Found:
    """The first search that finds what it asks for, or else the first of all."""
    booking, tried = press.conversation.booking, []
    for wish in searches:
        tried.append(finding.find(booking, journey, wish, most=most, actor=press.actor))
        if tried[-1].options:
            return tried[-1]
    return tried[0]


def _cards(press: Press, options: list[options.Option]) -> tuple[list[Offer], bool]:
    """A card that they have already is used again, with its hold and its deadline.

    Looking around does not cost them a seat that staff or a recovery plan set aside.
    """
    booking = press.conversation.booking
    shown = booking.offers.filter(kind=Offer.Kind.ITINERARY, state__in=Offer.OPEN)
    standing = {
        frozenset(leg.flight_id for leg in offer.legs.all()): offer
        for offer in shown.exclude(shown_at=None).prefetch_related("legs", "holds")
        if not lifecycle.obstacle(offer)
    }
    wanted = {_new_flights(option): option for option in options}
    set_aside = [
        flights
        for flights, offer in standing.items()
        if offer.made_by_kind in _CHOSEN_FOR_THEM and offer.is_held
    ][:1]
    chosen = list(dict.fromkeys([*set_aside, *wanted]))[: holds.MOST_ITINERARIES]
    holds.lock_flights(
        [
            *(pk for each in options for pk in each.flight_ids),
            *(pk for each in set_aside for pk in each),
        ]
    )
    new = [wanted[flights].flight_ids for flights in chosen if flights not in standing]
    made = lifecycle.offer_itineraries(booking, new, actor=press.actor) if new else []
    again = [standing[flights] for flights in chosen if flights in standing]
    return again + made, any(flights not in wanted for flights in set_aside)
