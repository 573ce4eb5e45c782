"""The "Find flights" button: searching, holding seats and offering the best few itineraries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from django.db import transaction
from django.db.models import TextChoices
from django.utils import timezone

from rebooking import entitlements
from rebooking.bookings import feed, parties, trips
from rebooking.bookings.trips import Journey
from rebooking.core import times
from rebooking.core.actors import Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import ActorKind
from rebooking.core.phrases import joined, phrase, phrase_in
from rebooking.models import Booking, Offer
from rebooking.models.offers import check_not_confirming
from rebooking.offers import (
    divisions,
    holds,
    itinerary_offers,
    lifecycle,
    quotes,
    search,
)
from rebooking.offers.itinerary_rules import MAX_LONGER_STAY
from rebooking.offers.search import Preferences
from rebooking.recovery import stranded
from review.models import Conversation, Handover
from review.portal import selection
from review.portal.buttons import Answer, ButtonPress, pass_division_to_staff, pass_quote_to_staff
from review.portal.choices import Choices

MAX_DAYS_AHEAD = timedelta(days=365)
_DAYS_TRIED = 3
_EARLIER_UNASKED = timedelta(hours=24)

_TRIES = 3
"""How often to search and hold. In a storm, others take seats between the two steps."""
_CHOSEN_FOR_THEM = (ActorKind.STAFF, ActorKind.DESK)
"""Who makes the offers that a search keeps: staff, and recovery plans."""

_BOTH_MOVE = phrase("We can move both journeys together, at no cost.")

_Seating = frozenset[tuple[int, frozenset[int]]]
"""The id of each new flight, with the ids of its passengers unless they are the whole party."""


class TimeOfDay(TextChoices):
    MORNING = "morning", phrase("Morning, before noon")
    AFTERNOON = "afternoon", phrase("Afternoon, noon to 6 pm")
    EVENING = "evening", phrase("Evening, from 6 pm")


_PARTS_OF_THE_DAY: dict[str, str] = {
    TimeOfDay.MORNING: phrase("in the morning"),
    TimeOfDay.AFTERNOON: phrase("in the afternoon"),
    TimeOfDay.EVENING: phrase("in the evening"),
}
_HOURS: dict[str, tuple[time, time]] = {
    "": (time.min, time.max),
    TimeOfDay.MORNING: (time.min, time(11, 59, 59)),
    TimeOfDay.AFTERNOON: (time(12), time(17, 59, 59)),
    TimeOfDay.EVENING: (time(18), time.max),
}


@dataclass(frozen=True)
class DepartureTime:
    """When a passenger would like to leave, in the local time of their departure airport."""

    day: date | None = None
    time_of_day: str = ""

    def __str__(self) -> str:
        day = phrase_in("when to leave", "on {day}", day=times.day(self.day)) if self.day else ""
        return joined([day, _PARTS_OF_THE_DAY.get(self.time_of_day, "")])

    def searches(self, journey: Journey) -> Iterator[Preferences]:
        """Yield the searches to try in turn. With no day given, they stay near the booked day."""
        zone, now = journey.origin.zone, timezone.now()
        today = now.astimezone(zone).date()
        if self.day and not today <= self.day <= today + MAX_DAYS_AHEAD:
            problem = phrase("Choose a day from today, {day}, up to a year ahead.")
            raise Invalid(problem.format(day=times.day(today)))
        booked = journey.departs.astimezone(zone).date()
        if not (self.day or self.time_of_day):
            that_day = datetime.combine(booked, time.min, zone)
            earliest = journey.departs - _EARLIER_UNASKED if journey.is_broken else that_day
            yield Preferences(leave_after=earliest if earliest > now else None)
            return
        first = self.day or max(today, booked)
        for later in range(1 if self.day else _DAYS_TRIED):
            day = first + timedelta(days=later)
            after, before = (datetime.combine(day, at, zone) for at in _HOURS[self.time_of_day])
            yield Preferences(leave_after=after, leave_before=before)


def return_time(with_return: bool, day: date | None) -> DepartureTime | None:
    """Return when they want the return moved to, or None if it stays. Naming a day moves it."""
    return DepartureTime(day) if with_return or day else None


@transaction.atomic
def find_flights(
    conversation: Conversation,
    when: DepartureTime,
    journey_id: int | None,
    *,
    positions: Collection[int] = (),
    returning: DepartureTime | None = None,
    actor: Actor,
) -> Answer:
    """Answer "Find flights": search, hold seats and offer up to three itineraries.

    `journey_id` is the id of a journey's first segment. With None, the most urgent one is used.
    Give `positions`, from 1, to move only those passengers, and `returning` to move their return
    too. A party that needs special care, or a change that costs money, goes to staff.
    """
    conversation.lock()
    check_not_confirming(conversation.booking)
    # Check before searching, or a stale feed could be reported as having no seats.
    feed.check_fresh()
    press, booking = ButtonPress(conversation, "flights", actor), conversation.booking.snapshot()
    choices = Choices(booking)
    named = selection.passengers_at(booking, positions, choices.travelling) if positions else []
    in_order = [journey for journey, _ in choices.changes]
    journey = selection.journey_for(booking, in_order, journey_id, named)
    homeward = None if returning is None else _wanted_return(booking, journey, returning)
    wanted = f"another flight to {journey.destination.code} {when}".strip()
    wanted += selection.for_whom(booking, journey.passengers)
    try:
        search.check_party(journey.passengers, actor)
        parties.check_apart(booking, [journey.passengers], journey.every_segment)
        return _offer_with_retries(press, journey, when, homeward)
    except search.UnaccompaniedMinor as refusal:
        note = f"They asked for {wanted}. {refusal}"
        return press.pass_to_staff(Handover.Reason.SPECIAL_CARE, tell=str(refusal), note=note)
    except parties.CannotDivide as refusal:
        return pass_division_to_staff(press, refusal, asked=f"for {wanted}")
    except quotes.NotFree as costs:
        return pass_quote_to_staff(press, costs.quote, asked=f"for {wanted}")


def _wanted_return(booking: Booking, journey: Journey, when: DepartureTime) -> Preferences:
    """Return what to look for in place of the journey's return, or refuse if that cannot move."""
    back = trips.movable_return(journey, trips.journeys_of(booking, journey.passengers))
    if back is None:
        raise Refusal(
            phrase(
                "A return moves free only with a disrupted journey before it, for the same "
                "passengers. Change one direction at a time."
            )
        )
    return next(when.searches(back)) if when.day else Preferences()


def _offer_with_retries(
    press: ButtonPress, journey: Journey, when: DepartureTime, homeward: Preferences | None
) -> Answer:
    """Search and offer, starting again if the seats go before they can be held."""
    for _ in range(_TRIES - 1):
        try:
            return _search_and_offer(press, journey, when, homeward)
        except Refusal as refusal:
            if refusal.code != "no_seats":
                raise
    return _search_and_offer(press, journey, when, homeward)


@transaction.atomic
def _search_and_offer(
    press: ButtonPress, journey: Journey, when: DepartureTime, homeward: Preferences | None
) -> Answer:
    booking, searches = press.conversation.booking, list(when.searches(journey))
    quotes.for_change(booking, journey, leaving=searches[0].leave_after).check(press.actor)
    # Declined trips are left out unless they name a day or time, which is the way back to one
    # declined by mistake.
    declined = declined_flights(booking) if when == DepartureTime() else set()
    found = _first_match(press, journey, searches, most=holds.MAX_ITINERARIES + len(declined))
    if homeward is None:
        opening, options = _ways_to_go(press, found, when, declined)
    else:
        opening, options = _ways_there_and_back(press, found, homeward)
    right = entitlements.refund_right(booking)
    if not options:
        sentences = [opening, phrase("Try again later, or ask for a person.")]
        return press.answer(joined([right, joined(sentences)], "\n\n"))

    cards, kept = _flight_offers(press, journey, options[: holds.MAX_ITINERARIES])
    sentences = [
        opening,
        phrase("The flight that we offered you before is still held.") if kept else "",
        phrase("Nothing changes until you press Accept."),
    ]
    return press.answer(joined([right, joined(sentences)], "\n\n"), cards)


def _ways_to_go(
    press: ButtonPress,
    found: search.SearchResult,
    when: DepartureTime,
    declined: set[frozenset[int]],
) -> tuple[str, list[search.Option]]:
    """Return what to say, and the options to offer, best first.

    A division comes after the best way to fly together, so that the party's seats are held first.
    """
    booking, why_not, both = press.conversation.booking, "", []
    if search.return_is_in_the_way(booking, found, actor=press.actor):
        why_not = search.why_not(booking, found, actor=press.actor)
        both = search.with_return(booking, found, actor=press.actor)
    together = [*both, *(found.options or found.nearest)]
    together = [option for option in together if new_flights(option) not in declined] or together
    apart = divisions.find(booking, found, actor=press.actor)
    if together:
        apart = [option for option in apart if new_flights(option) not in declined]
    if both:
        said = [why_not, _BOTH_MOVE]
    elif found.options:
        said = [_what_was_found(found.journey.destination.city, when)]
    elif apart:
        return _only_apart(when), [*apart, *together]
    elif together:
        said = [why_not or _none_leaves(when), phrase("This comes nearest.")]
    else:
        said = [why_not or search.why_not(booking, found, actor=press.actor)]
    if apart:
        said.append(
            phrase("You can fly together, or all arrive sooner if your party travels apart.")
        )
    return joined(said), [*together[:1], *apart, *together[1:]]


def _what_was_found(city: str, when: DepartureTime) -> str:
    if when == DepartureTime():
        return phrase("Here is what we found to {city}.", city=city)
    return phrase("Here is what we found to {city} {when}.", city=city, when=when)


def _only_apart(when: DepartureTime) -> str:
    if when == DepartureTime():
        return phrase("No flight has seats for all of you, but your party can travel apart.")
    return phrase(
        "No flight {when} has seats for all of you, but your party can travel apart.", when=when
    )


def _none_leaves(when: DepartureTime) -> str:
    if when == DepartureTime():
        return phrase("No flight with seats leaves near your booked time.")
    return phrase("No flight with seats leaves {when}.", when=when)


def _ways_there_and_back(
    press: ButtonPress, found: search.SearchResult, homeward: Preferences
) -> tuple[str, list[search.Option]]:
    """Like `_ways_to_go`, for a passenger who asks to move the return too."""
    booking = press.conversation.booking
    if options := search.with_return(booking, found, homeward, actor=press.actor):
        return _BOTH_MOVE, options
    return phrase(
        "We found no flights with seats for both journeys at those times. A return moves free if "
        "your stay becomes at most {days} days longer.",
        days=MAX_LONGER_STAY.days,
    ), []


def declined_flights(booking: Booking) -> set[frozenset[int]]:
    """Return the flight ids of each itinerary that the passenger has declined."""
    declined = stranded.declined_by(Booking.objects.filter(pk=booking.pk))
    return set(map(frozenset, declined.get(booking.pk, ())))


def new_flights(option: search.Option) -> frozenset[int]:
    """Return the ids of the option's flights that they are not already booked on."""
    return frozenset(flight.pk for flight in option.flights if flight not in option.kept)


def _who_flies_what(option: search.Option) -> _Seating:
    return frozenset(
        (flight_id, frozenset(() if part.is_for_all else (one.pk for one in part.passengers)))
        for part in option.parts
        for flight_id in new_flights(part)
    )


def _who_is_offered_what(offer: Offer) -> _Seating:
    return frozenset(
        (leg.flight_id, frozenset(leg.passenger_ids or offer.passenger_ids))
        for leg in offer.legs.all()
    )


def _first_match(
    press: ButtonPress, journey: Journey, searches: list[search.Preferences], *, most: int
) -> search.SearchResult:
    """Return the results of the first search that finds a match, or else of the very first."""
    booking, tried = press.conversation.booking, []
    for preferences in searches:
        tried.append(search.find(booking, journey, preferences, most=most, actor=press.actor))
        if tried[-1].options:
            return tried[-1]
    return tried[0]


def _flight_offers(
    press: ButtonPress, journey: Journey, options: list[search.Option]
) -> tuple[list[Offer], bool]:
    """Return the offers to show, and whether an earlier one was kept besides the search's results.

    An open offer for the same flights and passengers is reused, with its hold and deadline. One
    that staff or a recovery plan set aside for any of them is kept, so that searching does not lose
    them that seat. One that may hold no seats is replaced.
    """
    booking = press.conversation.booking
    shown = booking.offers.filter(kind=Offer.Kind.ITINERARY, state__in=Offer.OPEN, may_hold=True)
    standing = {
        _who_is_offered_what(offer): offer
        for offer in shown.exclude(shown_at=None).prefetch_related("legs", "holds")
        if not lifecycle.why_unavailable(offer)
    }
    wanted = {_who_flies_what(option): option for option in options}
    set_aside = [
        flights
        for flights, offer in standing.items()
        if offer.made_by_kind in _CHOSEN_FOR_THEM
        and offer.is_held
        and any(map(offer.is_for, options[0].passengers))
        and not set(offer.replaced).isdisjoint(journey.every_segment)
    ][:1]
    chosen = list(dict.fromkeys([*set_aside, *wanted]))[: holds.MAX_ITINERARIES]
    holds.lock_flights(
        [
            *(pk for option in options for pk in option.flight_ids),
            *(pk for flights in set_aside for pk, _ in flights),
        ]
    )
    new = [wanted[flights].key for flights in chosen if flights not in standing]
    made = itinerary_offers.offer_options(booking, new, actor=press.actor) if new else []
    again = [standing[flights] for flights in chosen if flights in standing]
    return again + made, any(flights not in wanted for flights in set_aside)
