"""Work out what is new to a passenger, by comparing their trip with what they were last told.

A `Briefing` row stores what they were told, as `Facts`. `compare` returns an `Update`, with the
text of the next notice. Its sentences come from `wording`.

The groups of a divided party are compared one by one, and share one notice.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

from rebooking.bookings import trips
from rebooking.bookings.trips import BY_ESTIMATES, Journey, Trouble
from rebooking.core import bulk
from rebooking.core.phrases import joined, listed, phrase
from rebooking.core.policy_travel import Transfers
from rebooking.entitlements import Break, Rights
from rebooking.entitlements.histories import History
from rebooking.entitlements.results import TRIP_CHANGED, each_once
from rebooking.models import Booking, Flight, Offer, Passenger, Segment
from rebooking.models.rights import CARE_HEADS, Head
from rebooking.offers.itinerary_rules import NO_LONGER_DISRUPTED
from review.conversations import notices, party_wording
from review.disruptions import wording
from review.models import TEXT_KEY, Briefing, Message

About = Message.About
State = Segment.State

EARLIER_BY, LATER_BY = timedelta(minutes=15), timedelta(hours=1)
"""How far a flight must move to be announced. Earlier matters sooner: they could miss it."""

NO_WAY_THERE = (Trouble.CANCELLED, Trouble.MISSED_CONNECTION)
_OFF_THE_BOOKING = "off_the_booking"
_MAYBE = "maybe"
_IF_DIVIDED = ("refund_for", "apart")

_ENDED = phrase(
    "An offer of new flights has ended. {why} You have lost no rights, and this page shows what "
    "you can do."
)


# What they were told


class FlightFacts(NamedTuple):
    """What a passenger knows of one flight: its trouble, and its times as Unix timestamps."""

    trouble: str
    """A `Trouble`, or empty for a flight that they can take as booked."""
    departs: float
    arrives: float
    diverted_to: str = ""

    @classmethod
    def of(cls, flight: Flight, trouble: str = "") -> "FlightFacts":
        times = flight.estimated_departs, flight.estimated_arrives
        return cls(trouble, times[0].timestamp(), times[1].timestamp(), flight.diverted_to)


@dataclass
class Facts:
    """What a passenger was last told, as stored in a `Briefing`. None means not recorded."""

    flights: dict[int, FlightFacts] = field(default_factory=dict)
    refund: str | None = None
    """The amount that they could have refunded, or empty."""
    promises_refund: bool = False
    """Whether they were told that a refund follows if they choose nothing."""
    causes: dict[str, str] = field(default_factory=dict)
    """The cause of each flight's disruption, by flight id."""
    compensation: str | None = None
    has_care: bool | None = None
    refund_for: list[int] = field(default_factory=list)
    """The ids of the passengers whom `refund` was for, if the party was divided."""
    apart: dict[int, "Facts"] = field(default_factory=dict)
    """Once the party is divided, what each passenger knows of their flights and refund, by id."""

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        flights = {int(pk): FlightFacts(*row) for pk, row in stored.get("flights", {}).items()}
        apart = {int(pk): cls.from_json(own) for pk, own in stored.get("apart", {}).items()}
        return cls(**stored | {"flights": flights, "apart": apart})

    def as_json(self) -> dict[str, Any]:
        stored = vars(self) | {
            "flights": {str(pk): [*row] for pk, row in self.flights.items()},
            "apart": {str(pk): own.as_json() for pk, own in self.apart.items()},
        }
        return {name: fact for name, fact in stored.items() if fact or name not in _IF_DIVIDED}

    def of(self, passengers: Iterable[Passenger]) -> "Facts":
        """Return what these passengers, who travel together, know."""
        theirs = (self.apart[one.pk] for one in passengers if one.pk in self.apart)
        return next(theirs, replace(self, apart={}))

    def knows_of(self, found: Break) -> bool:
        """Whether everyone whose journey this breaks has been told so."""
        theirs = [self.of([one]) for one in found.only] or list(self.apart.values()) or [self]
        return all(own.trouble_on(found.segment.flight_id) == found.trouble for own in theirs)

    def trouble_on(self, flight_id: int) -> str:
        return self.flights[flight_id].trouble if flight_id in self.flights else ""


def note_launch(journeys: Iterable[Journey]) -> None:
    """Record what a launch's notices say, for bookings that have no briefing yet."""
    by_booking: dict[int, Facts] = {}
    for journey in journeys:
        facts = by_booking.setdefault(journey.segments[0].booking_id, Facts())
        facts.flights |= _as_launched(journey).flights
    known = set(Briefing.objects.filter(booking__in=by_booking).values_list("booking", flat=True))
    bulk.insert(
        bulk.new(Briefing, booking_id=pk, facts=facts.as_json())
        for pk, facts in by_booking.items()
        if pk not in known
    )


def reached_at(booking: Booking) -> datetime | None:
    """Return when the notice of an automatic refund reached the passenger, or None if it has not.

    It has once they saw their page or wrote on it, a mail server accepted the e-mail, a receipt
    said that the text was delivered, or staff recorded that they told them.
    """
    briefing = Briefing.objects.filter(booking=booking, refund_is_timed=True).first()
    if briefing is None or briefing.told_at is None:
        return None
    theirs = Message.objects.filter(conversation__booking=booking, role=Message.Role.PASSENGER)
    on_the_page = theirs.exclude(form_key__startswith=TEXT_KEY)
    wrote_at = on_the_page.filter(at__gt=briefing.told_at).values_list("at", flat=True).first()
    return min(filter(None, [briefing.reached_at, wrote_at]), default=None)


def _as_launched(journey: Journey) -> Facts:
    """Return the facts in a launch's notice, which names one disrupted flight."""
    lost = filter(trips.falls_short, journey.segments)
    is_connection = journey.trouble == Trouble.MISSED_CONNECTION
    latest = max(journey.segments, key=lambda segment: segment.lateness)
    flight = next(lost, journey.segments[-1] if is_connection else latest).flight
    return Facts({flight.pk: FlightFacts.of(flight, journey.trouble or "")})


# What is new


@dataclass(frozen=True)
class Trip:
    """A booking, or one of its groups, as it is now, with everything that `compare` needs."""

    booking: Booking
    passengers: list[Passenger]
    segments: list[Segment]
    """Its segments in any state, oldest first."""
    rights: Rights
    causes: dict[str, str]
    claimed: set[str]
    """The heads of claim, such as compensation or a meal, that they have already asked for."""
    refund_is_timed: bool
    journeys: list[History]
    transfers: Transfers
    borderline: set[int]
    """The ids of flights whose journeys have recovered too narrowly to announce it."""
    parts: Sequence["Trip"] = ()
    """Each group's own trip, if the party is divided."""

    @cached_property
    def breaks(self) -> list[Break]:
        """The disruptions to announce.

        The law counts one a journey, but every cancellation is named.
        """
        if self.parts:
            return each_once((one for part in self.parts for one in part.breaks), self.passengers)
        breaks = []
        for found in self.rights.breaks:
            breaks.append(found)
            breaks += [
                replace(found, trouble=Trouble.CANCELLED, segment=segment)
                for segment in self.journey_of(found.segment)
                if segment != found.segment and segment.flight.is_cancelled and not segment.flown
            ]
        return breaks

    def journey_of(self, segment: Segment) -> list[Segment]:
        """Return a segment's journey as now booked or, if they gave it up, as first booked."""
        now = (journey.current for journey in self.journeys)
        before = (journey.original for journey in self.journeys)
        return next((journey for journey in (*now, *before) if segment in journey), [])

    def is_mended(self, segment: Segment, trouble: str) -> bool:
        """Whether a segment's own journey is well clear of this trouble."""
        journey = self.journey_of(segment)
        if not (journey and trouble) or segment.flight_id in self.borderline:
            return False
        if segment.state != State.ACTIVE and any(leg.flight.has_left for leg in journey):
            # They had given it up and it has left, so its recovery is of no use to them.
            return False
        if segment.state == State.ACTIVE and not any(
            found.segment in journey for found in self.breaks
        ):
            return True
        left = trips.trouble_within_margin(journey, self.transfers)
        if trouble == Trouble.MISSED_CONNECTION:
            return left not in (*NO_WAY_THERE, Trouble.DENIED_BOARDING)
        return left is None and segment.state != State.ACTIVE and trouble != Trouble.MOVED


@dataclass
class Update:
    """What to tell a passenger next. `compare` builds it up."""

    facts: Facts
    """What they will know once they have read it."""
    about_flights: list[str] = field(default_factory=list)
    about_money: list[str] = field(default_factory=list)
    restates: bool = False
    """Whether to state again what is disrupted and what they can do."""
    corrects: bool = False
    """Whether something that they were told was disrupted no longer is."""
    is_back_on: bool = False
    """Whether that correction is about a flight that they are still booked on."""
    parts: list["Update"] = field(default_factory=list)
    """The update for each of `Trip.parts`."""
    flights: list[tuple[str, int]] = field(default_factory=list)
    """What `about_flights` reports, as in `Message.about`."""

    def say(self, what: About, flight: Flight, *sentences: str) -> None:
        self.flights.append((what, flight.pk))
        self.about_flights += sentences

    def topics(self, trip: Trip) -> list[tuple[str, int]]:
        """Return what the notice reports, for `Message.about`."""
        every = [self, *self.parts]
        topics = [topic for update in every for topic in update.flights]
        if self._gives_notice(trip):
            topics += [(About.DISRUPTED, found.segment.flight_id) for found in trip.breaks]
        if not topics and any(update.about_money for update in every):
            topics.append((About.OWED, trip.booking.pk))
        return topics

    def text(self, trip: Trip) -> str:
        """Return the text of the notice, or "" if there is nothing to say."""
        parts = list(zip(trip.parts, self.parts, strict=True))
        flights = (
            (part.passengers, [*own.about_flights, own._back_on(part)]) for part, own in parts
        )
        money = ((part.passengers, own.about_money) for part, own in parts)
        paragraphs: list[str] = [
            joined(self.about_flights),
            party_wording.said_once(flights, trip.passengers),
        ]
        if self._gives_notice(trip):
            promised = (part.passengers for part, own in parts if own.facts.promises_refund)
            only = party_wording.unless_all(chain(*promised), trip.passengers)
            is_automatic = self.facts.promises_refund
            paragraphs.append(
                wording.notice(trip.breaks, trip.rights, is_automatic=is_automatic, only=only)
            )
        paragraphs += [self._back_on(trip), party_wording.said_once(money, trip.passengers)]
        paragraphs.append(joined(self.about_money))
        return joined(paragraphs, "\n\n")

    def _gives_notice(self, trip: Trip) -> bool:
        return bool(trip.rights.breaks) and (self.restates or self.corrects)

    def _back_on(self, trip: Trip) -> str:
        is_clear = self.is_back_on and not self._gives_notice(trip)
        return wording.back_on(trip.booking, trip.passengers) if is_clear else ""


def compare(told: Facts, trip: Trip) -> Update:
    """Compare a trip with what its passengers were told, and return the update to send them."""
    update = _compare_parts(told, trip) if trip.parts else _compare(told.of(trip.passengers), trip)
    _add_cause(update, told, trip)
    return update


def _compare_parts(told: Facts, trip: Trip) -> Update:
    """Compare each group's trip with what that group knows."""
    update = Update(replace(told, flights=dict(told.flights), promises_refund=False, apart={}))
    for part in trip.parts:
        own = _compare(told.of(part.passengers), part, [one.pk for one in part.passengers])
        update.parts.append(own)
        update.facts.apart |= {passenger.pk: own.facts for passenger in part.passengers}
        update.facts.flights |= own.facts.flights
        update.facts.promises_refund |= own.facts.promises_refund
        update.restates |= own.restates and bool(part.rights.breaks)
        update.corrects |= own.corrects
    return update


def _compare(told: Facts, trip: Trip, some: Sequence[int] = ()) -> Update:
    """Compare the flights and refund of everyone or of one group, whose ids are `some`."""
    update = Update(replace(told, flights=dict(told.flights)))
    breaks = {found.segment.flight_id: found for found in trip.breaks}
    # If a flight was booked more than once, use the segment that they still hold.
    by_state = sorted(trip.segments, key=lambda segment: segment.state in Segment.CURRENT)
    for flight_id, segment in {segment.flight_id: segment for segment in by_state}.items():
        before = told.flights.get(flight_id) or _as_confirmed(segment)
        if flight_id in breaks:
            _add_break(update, before, breaks[flight_id], trip)
        elif before is None:
            continue
        elif segment.state == State.ACTIVE:
            _add_booked_flight(update, before, segment, trip)
        else:
            _add_flight_they_left(update, before, segment, trip)
    _add_refund(update, told, trip, list(some))
    return update


def notify_of_ended_offers(*, reasons: dict[Offer, str], **_: Any) -> None:
    """Tell passengers that offered flights are no longer available. Receives `offers_ended`.

    Each booking gets one notice, unless a notice about the trip itself will say as much.
    """
    bookings = Booking.objects.in_bulk({offer.booking_id for offer in reasons})
    briefed = set(Briefing.objects.filter(booking__in=bookings).values_list("booking", flat=True))
    ended = {
        bookings[offer.booking_id]: offer
        for offer, why in reasons.items()
        if why != TRIP_CHANGED and not (why == NO_LONGER_DISRUPTED and offer.booking_id in briefed)
    }
    if ended:
        notices.post_to_all(
            {booking: _ENDED.format(why=reasons[offer]) for booking, offer in ended.items()},
            kind="",
            about={offer.booking_id: [(About.OFFER_ENDED, offer.pk)] for offer in ended.values()},
        )


def _as_confirmed(segment: Segment) -> FlightFacts | None:
    """Return what they know of a flight that the desk booked: the times that it confirmed."""
    if segment.from_offer_id is None:
        return None
    times = segment.promised_departure, segment.promised_arrival
    return FlightFacts("", times[0].timestamp(), times[1].timestamp())


def _mended(trouble: str) -> About:
    return About.CONNECTS if trouble == Trouble.MISSED_CONNECTION else About.RETIMED


def _is_retimed(before: FlightFacts, now: FlightFacts) -> bool:
    """Whether a flight's times have moved enough to announce."""
    shifts = (now.departs - before.departs, now.arrives - before.arrives)
    return -shifts[0] >= EARLIER_BY.total_seconds() or max(shifts) >= LATER_BY.total_seconds()


def _add_break(update: Update, before: FlightFacts | None, found: Break, trip: Trip) -> None:
    """Add a disrupted flight, if its trouble is new or its times have moved enough."""
    flight = found.segment.flight
    now = FlightFacts.of(flight, found.trouble)
    if before is None or (before.trouble, before.diverted_to) != (now.trouble, now.diverted_to):
        if before and before.trouble == Trouble.CANCELLED:
            update.say(About.REINSTATED, flight, wording.reinstated(flight))
            update.corrects = True
        elif before and before.trouble == Trouble.MISSED_CONNECTION and now.trouble in BY_ESTIMATES:
            if trip.is_mended(found.segment, before.trouble):
                update.say(_mended(before.trouble), flight, wording.mended(flight, before.trouble))
                update.corrects = True
            elif not _is_retimed(before, now):
                return
    elif (
        now.trouble in (*NO_WAY_THERE, Trouble.DENIED_BOARDING)
        or flight.has_left
        or not _is_retimed(before, now)
    ):
        return
    update.facts.flights[flight.pk], update.restates = now, True


def _add_booked_flight(update: Update, before: FlightFacts, segment: Segment, trip: Trip) -> None:
    """Add any news of a booked flight that is not disrupted: reinstated, recovered or retimed."""
    flight, now = segment.flight, FlightFacts.of(segment.flight)
    if flight.is_cancelled:
        return
    trouble = "" if before.trouble == _OFF_THE_BOOKING else before.trouble
    if segment.flown or flight.has_left:
        if trouble == Trouble.DIVERTED and not flight.is_diverted:
            update.say(About.WENT_ON, flight, wording.went_on(flight))
            update.corrects = True
        elif trouble == Trouble.DIVERTED:
            return
        elif trouble == Trouble.CANCELLED and not segment.flown:
            update.say(About.REINSTATED, flight, wording.ran_after_all(flight))
            update.corrects = True
        elif trouble == Trouble.MISSED_CONNECTION and not segment.flown:
            if segment in trips.missed_connections(trip.journey_of(segment), trip.transfers):
                return
            update.say(About.CONNECTS, flight, wording.connected_after_all(flight))
            update.corrects = True
    elif trouble == Trouble.CANCELLED:
        update.say(About.REINSTATED, flight, wording.reinstated(flight))
        update.corrects = update.is_back_on = True
    elif trip.is_mended(segment, trouble):
        update.say(_mended(trouble), flight, wording.mended(flight, trouble))
        update.corrects = update.is_back_on = True
    elif _is_retimed(before, now):
        update.say(About.RETIMED, flight, wording.retimed(flight))
        now = now._replace(trouble=trouble)
    else:
        # Keep the times that they know, so that small changes add up.
        now = before._replace(trouble=trouble)
    update.facts.flights[flight.pk] = now


def _add_flight_they_left(
    update: Update, before: FlightFacts, segment: Segment, trip: Trip
) -> None:
    """Add any news of a flight that they gave up, or that the airline took off the booking."""
    flight = segment.flight
    if before.trouble == _OFF_THE_BOOKING:
        return
    is_to_come = not (segment.flown or flight.has_left)
    if segment.state in (State.FROZEN, State.REPLACED):
        if is_to_come:
            _add_flight_they_could_go_back_to(update, before, segment, trip)
        return
    update.facts.flights[flight.pk] = before._replace(trouble=_OFF_THE_BOOKING)
    if is_to_come and segment.state in (State.REMOVED, State.REFUNDED_ELSEWHERE):
        is_refunded = segment.state == State.REFUNDED_ELSEWHERE
        update.say(About.TAKEN_OFF, flight, wording.taken_off(flight, is_refunded=is_refunded))
        update.corrects |= bool(before.trouble)


def _add_flight_they_could_go_back_to(
    update: Update, before: FlightFacts, segment: Segment, trip: Trip
) -> None:
    """Add news of a future flight that they gave up for a pending refund or for other flights."""
    flight, is_waiting = segment.flight, segment.state == State.FROZEN
    now = FlightFacts.of(flight)
    choice = wording.REFUND_STANDS if is_waiting else wording.CHANGE_STANDS
    if flight.is_cancelled:
        if not is_waiting or before.trouble == Trouble.CANCELLED:
            return
        update.say(About.DISRUPTED, flight, wording.cancelled(flight))
        now, update.corrects = now._replace(trouble=Trouble.CANCELLED), True
    elif before.trouble == Trouble.CANCELLED:
        update.say(
            About.REINSTATED, flight, wording.reinstated(flight, is_theirs=is_waiting), choice
        )
        update.corrects = True
    elif trip.is_mended(segment, before.trouble):
        update.say(
            _mended(before.trouble),
            flight,
            wording.mended(flight, before.trouble, is_theirs=is_waiting),
            choice,
        )
        update.corrects = True
    elif is_waiting and _is_retimed(before, now):
        update.say(About.RETIMED, flight, wording.retimed(flight), choice)
        now = now._replace(trouble=before.trouble)
    else:
        return
    update.facts.flights[flight.pk] = now


def _is_too_close_to_call(update: Update, told: Facts, trip: Trip) -> bool:
    """Whether an estimate has moved too little to announce, though it may cross a legal threshold.

    Without this, the right to a refund could be announced and withdrawn with every new estimate.
    """
    if update.about_flights or update.restates:
        return False
    has_moved = any(
        told.flights.get(found.segment.flight_id)
        != FlightFacts.of(found.segment.flight, found.trouble)
        for found in trip.breaks
        if found.trouble in BY_ESTIMATES
    )
    return bool(trip.borderline) or (has_moved and not trip.rights.refund_right)


def _add_refund(update: Update, told: Facts, trip: Trip, some: list[int]) -> None:
    """Add any change to their refund.

    One who has chosen or flown is not told that the right ended. Nor is it news that a sum which
    they shared with others is now their own part of it.
    """
    if _is_too_close_to_call(update, told, trip):
        return
    rights = trip.rights
    is_automatic = any(found.is_automatic for found in rights.breaks)
    update.facts.promises_refund = trip.refund_is_timed and is_automatic and bool(rights.refund)
    if not (rights.breaks or update.corrects):
        return
    update.facts.refund = str(rights.refund.amount) if rights.refund else ""
    update.facts.refund_for = some
    is_their_share = told.refund and rights.refund and told.refund_for != some
    update.restates |= not is_their_share and told.refund not in (None, update.facts.refund)
    update.restates |= update.facts.promises_refund and not told.promises_refund
    has_chosen = any(segment.state == State.FROZEN for segment in trip.segments)
    if has_chosen or not (rights.breaks or update.is_back_on or _lost_a_flight(update, told)):
        return
    if told.promises_refund and not update.facts.promises_refund:
        update.about_money.append(wording.NO_AUTOMATIC_REFUND)
    if told.refund and not rights.refund_right and (rights.breaks or update.is_back_on):
        update.about_money.append(wording.NO_REFUND)


def _lost_a_flight(update: Update, told: Facts) -> bool:
    """Whether the airline has removed their cancelled or missed flight, or it has run after all."""
    return any(
        before.trouble in NO_WAY_THERE and update.facts.trouble_on(pk) in (_OFF_THE_BOOKING, "")
        for pk, before in told.flights.items()
    )


def _add_cause(update: Update, told: Facts, trip: Trip) -> None:
    """Add any change to compensation or care that a newly reported cause brings.

    What is owed also changes with time and with their own choices, but the page shows that.
    """
    rights, facts = trip.rights, update.facts
    owed = [debt for debt in rights.compensation if debt.head == Head.COMPENSATION]
    is_open = rights.may_follow or any(ask.head == Head.COMPENSATION for ask in rights.questions)
    facts.compensation = " and ".join(str(debt.amount) for debt in owed) or (_MAYBE * is_open)
    facts.causes, facts.has_care = trip.causes, bool(rights.care)
    is_explained_anew = any(trip.causes.get(pk, was) != was for pk, was in told.causes.items())
    if not (is_explained_anew and rights.is_disrupted):
        return
    changes: list[str] = []
    if told.compensation != facts.compensation and Head.COMPENSATION not in trip.claimed:
        changes.append(wording.compensation(listed(str(debt.amount) for debt in owed), is_open))
    if told.has_care != facts.has_care and trip.claimed.isdisjoint(CARE_HEADS):
        changes.append(wording.CARE if facts.has_care else wording.NO_CARE)
    if changes:
        update.about_money += [wording.NEW_CAUSE, *changes]
