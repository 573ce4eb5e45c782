"""Saying whom an offer is for, and what stays booked, on cards and in notices.

Sentences use first names only, because a notice is sent to the language model with the rest of the
conversation, and the model is never given last names.
"""

import re
from collections.abc import Iterable, Sequence

from rebooking.bookings import trips
from rebooking.core import times
from rebooking.core.phrases import Phrase, joined, listed, local, phrase, plural
from rebooking.models import Flight, Offer, Passenger, Segment
from review.conversations import itineraries

TRAVEL_APART = phrase("Your party will travel apart, on different flights.")
_GONE = phrase("passengers who have left this booking")
_FOR_SOME = phrase("For {names}:")
_UNDER_THE_FARE = phrase(
    "What is kept is then under the fare's own rules, so changing or cancelling it may cost money "
    "unless it is disrupted itself."
)


def first_names(passengers: Iterable[Passenger], party: Sequence[Passenger]) -> str:
    """List passengers, as in "Ada, Bo and Cy". Those who share a first name get their position."""
    every = [passenger.first_name.casefold() for passenger in party]
    names = (
        phrase("{name} (passenger {number})", name=one.first_name, number=party.index(one) + 1)
        if every.count(one.first_name.casefold()) > 1
        else one.first_name
        for one in passengers
    )
    return listed(names) or _GONE


def full_names(passengers: Iterable[Passenger]) -> str:
    """List passengers for a heading, which is drawn from the records and never stored."""
    return listed(map(str, passengers)) or _GONE


def for_some(passengers: Sequence[Passenger], paragraph: str) -> str:
    """Open a notice's paragraph with its passengers' names. With none, it is about everyone."""
    if not passengers:
        return paragraph
    names = first_names(passengers, passengers[0].booking.party())
    plain = Phrase.of(lambda: " ".join(local(names).replace(":", " ").split()))
    return joined([_FOR_SOME.format(names=plain), paragraph])


def without_names(paragraph: str) -> str:
    """Undo `for_some`, in every language."""
    english = _after(_FOR_SOME, paragraph)
    if english == paragraph:
        return paragraph
    return Phrase(english, lambda: _after(local(_FOR_SOME), _after(_FOR_SOME, local(paragraph))))


def _after(opening: str, paragraph: str) -> str:
    before, _, after = map(re.escape, opening.partition("{names}"))
    return re.sub(f"^{before}[^:\n]+{after} ", "", paragraph)


def paragraphs(sentences: Iterable[tuple[Sequence[Passenger], str]]) -> str:
    """Join sentences into one paragraph for each set of passengers that they are about."""
    about: dict[tuple[Passenger, ...], list[str]] = {}
    for passengers, sentence in sentences:
        about.setdefault(tuple(passengers), []).append(sentence)
    return joined((for_some(whom, joined(said)) for whom, said in about.items()), "\n\n")


def flight_list(flights: Iterable[Flight]) -> str:
    return listed(
        phrase(
            "{flight} from {origin} on {day}",
            flight=flight.name,
            origin=flight.origin_airport.label,
            day=times.day(flight.date),
        )
        for flight in flights
    )


def said_once(
    news: Iterable[tuple[Iterable[Passenger], Iterable[str]]], party: Sequence[Passenger]
) -> str:
    """Join the sentences for several parts of a party. Each is said once, to all whom it is for."""
    about: dict[str, set[Passenger]] = {}
    for passengers, sentences in news:
        whom = set(passengers)
        for sentence in filter(None, sentences):
            about.setdefault(sentence, set()).update(whom)
    return paragraphs((unless_all(whom, party), sentence) for sentence, whom in about.items())


def unless_all(passengers: Iterable[Passenger], party: Sequence[Passenger]) -> list[Passenger]:
    """Return these passengers in the party's order, or nobody if they are everyone."""
    named = set(passengers)
    some = [passenger for passenger in party if passenger in named]
    return some if len(some) < len(party) else []


def summary(offer: Offer) -> str:
    """Describe an offer in one line for staff, so that it differs from those for other parts."""
    if offer.divides:
        return "; ".join(
            f"{' then '.join(map(str, legs))} for {full_names(legs[0].passengers)}"
            for legs in offer.itineraries
        )
    text = str(offer)
    if offer.kind != Offer.Kind.ITINERARY and offer.replaced:
        text += f" in place of {flight_list(segment.flight for segment in offer.old_flights)}"
    return f"{text}, for {full_names(offer.passengers)}" if offer.passenger_ids else text


def on_laps(offer: Offer) -> str:
    """Name the offer's infants, as in "Lina on a lap". Empty if it has none."""
    party = offer.booking.party() if offer.lap_infants else []
    if not (infants := [one for one in party if offer.is_for(one) and not one.needs_a_seat]):
        return ""
    names = first_names(infants, party)
    return plural("{names} on a lap", "{names} on laps", len(infants), names=names)


def card_notes(offer: Offer) -> list[str]:
    """Put all that a card says about the party into sentences, for a channel with its own cards."""
    party = offer.booking.party()
    notes: list[str] = []
    if offer.divides:
        notes.append(TRAVEL_APART)
        notes += (
            plural(
                "{names} takes {flights}.",
                "{names} take {flights}.",
                len(legs[0].passengers),
                names=first_names(legs[0].passengers, party),
                flights=flight_list(leg.flight for leg in legs),
            )
            for legs in offer.itineraries
        )
    elif offer.passenger_ids:
        notes.append(
            phrase("This is for {names} only.", names=first_names(offer.passengers, party))
        )
    notes += (text for itinerary in itineraries.of_offer(offer) for text in itinerary.warnings)
    return notes + (what_stays(offer) if offer.state in Offer.OPEN else [])


def what_stays(offer: Offer) -> list[str]:
    """Say which flights a refund's passengers keep, and which the rest of the party keeps.

    It describes the booking as it is now, so use it only while the offer is open or just accepted.
    """
    is_itinerary = offer.kind == Offer.Kind.ITINERARY
    if (is_itinerary and not offer.passenger_ids) or not offer.replaced:
        return []
    booking = offer.booking.snapshot()
    ahead, party = trips.segments_ahead(booking), booking.party()
    sentences: list[str] = []
    if not is_itinerary:
        kept = [segment for segment in ahead if segment not in offer.replaced]
        sentences = [
            _keeps(*pair, party) for pair in _by_flights(filter(offer.is_for, party), kept)
        ]
        if sentences:
            sentences = [joined([*sentences, _UNDER_THE_FARE])]
    others = (passenger for passenger in party if not offer.is_for(passenger))
    return sentences + [_unchanged(*pair, party) for pair in _by_flights(others, ahead)]


def _keeps(whose: list[Passenger], theirs: list[Segment], party: list[Passenger]) -> str:
    flights = flight_list(segment.flight for segment in theirs)
    if whose == party:
        return phrase("You keep {flights}.", flights=flights)
    return plural(
        "{names} keeps {flights}.",
        "{names} keep {flights}.",
        len(whose),
        names=first_names(whose, party),
        flights=flights,
    )


def _unchanged(whose: list[Passenger], theirs: list[Segment], party: list[Passenger]) -> str:
    """Say that these passengers keep their flights, without calling a lost flight booked."""
    names = first_names(whose, party)
    text = phrase("Nothing changes for {names}.", names=names)
    if flying := [segment.flight for segment in theirs if not trips.is_broken(segment)]:
        text = plural(
            "Nothing changes for {names}, who stays booked on {flights}.",
            "Nothing changes for {names}, who stay booked on {flights}.",
            len(whose),
            names=names,
            flights=flight_list(flying),
        )
    if lost := [segment.flight for segment in theirs if trips.is_broken(segment)]:
        text += " " + plural(
            "{names} still has to choose what to do about {flights}.",
            "{names} still have to choose what to do about {flights}.",
            len(whose),
            names=names,
            flights=flight_list(lost),
        )
    return text


def _by_flights(
    passengers: Iterable[Passenger], segments: list[Segment]
) -> list[tuple[list[Passenger], list[Segment]]]:
    """Pair the passengers who have the same flights among `segments` with those flights."""
    alike: dict[tuple[int, ...], tuple[list[Passenger], list[Segment]]] = {}
    for passenger in passengers:
        if theirs := [segment for segment in segments if segment.group == passenger.group]:
            key = tuple(segment.flight_id for segment in theirs)
            alike.setdefault(key, ([], theirs))[0].append(passenger)
    return list(alike.values())
