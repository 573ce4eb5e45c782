"""The facts for a letter that a passenger can print for their insurer. All come from records."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from approvals.models import Payout, RefundRequest
from rebooking.bookings import trips
from rebooking.core import times
from rebooking.core.phrases import joined, phrase
from rebooking.entitlements import histories
from rebooking.entitlements.records import records_of
from rebooking.models import Booking, Flight, Passenger, Segment, causes
from review.conversations.party_wording import full_names

State, RefundState = Segment.State, RefundRequest.State

MIN_SHIFT = timedelta(minutes=15)
"""A flight whose times moved by less was on time."""

_MONEY_STATES: dict[str, str] = {
    RefundState.IN_VETO_WINDOW: phrase("It has been requested, and is not yet paid."),
    RefundState.AWAITING_APPROVAL: phrase("It has been requested, and is not yet decided."),
    RefundState.PAYING: phrase("Payment has started, and is not yet confirmed."),
    RefundState.FAILED: phrase("It is owed, and is not yet paid."),
    RefundState.SETTLED_ELSEWHERE: phrase("It was paid in another way."),
    RefundState.REJECTED: phrase("It was requested, and was not approved."),
    RefundState.WRITTEN_OFF: phrase("It was closed without payment."),
}
_GIVEN_UP = (State.GIVEN_UP, State.REFUNDED_ELSEWHERE)


@dataclass(frozen=True)
class Stated:
    """One flight, with what happened to it."""

    segment: Segment
    problem: str
    """A sentence, or "" if it was not disrupted."""

    @property
    def flight(self) -> Flight:
        return self.segment.flight

    @property
    def cause(self) -> str:
        return causes.IN_WORDS.get(self.flight.cause, "")

    @property
    def times(self) -> list[tuple[str, datetime]]:
        """Its times, with their labels. An estimate is never called actual."""
        flight, segment = self.flight, self.segment
        leaves, lands = flight.origin_airport.zone, flight.destination_airport.zone
        found: list[tuple[str, datetime]] = [
            (phrase("Scheduled departure"), segment.promised_departure.astimezone(leaves)),
            (phrase("Scheduled arrival"), segment.promised_arrival.astimezone(lands)),
        ]
        if flight.is_cancelled:
            return found
        if flight.status in Flight.LEFT:
            found.append((phrase("Actual departure, as reported"), flight.local_departs))
        elif flight.estimated_departs != segment.promised_departure:
            found.append((phrase("Latest estimate of departure"), flight.local_departs))
        if flight.status == Flight.Status.LANDED:
            found.append((phrase("Actual arrival, as reported"), flight.local_arrives))
        elif flight.estimated_arrives != segment.promised_arrival and not flight.is_diverted:
            found.append((phrase("Latest estimate of arrival"), flight.local_arrives))
        return found


@dataclass(frozen=True)
class Disruption:
    """One disrupted journey, for the passengers who had the same."""

    passengers: list[Passenger]
    booked: list[Stated]
    rerouted: list[Stated]
    outcome: str


def disruptions(booking: Booking) -> list[Disruption]:
    """Return the journeys that were disrupted while the passengers were booked on them."""
    records = records_of(booking)
    found: dict[object, Disruption] = {}
    for group in records.groups[booking.pk]:
        own = {segment.pk: segment for segment in group.segments}
        earlier = list(histories.before_changes_by_choice(group, records))
        for history in [*earlier, *histories.with_removed_flights(group, records)]:
            missed = [
                *history.missed,
                *trips.missed_connections(history.original, records.transfers),
            ]
            # A flight that they then left by choice is stated as it was promised.
            stated = [
                Stated(segment, _problem(segment, segment in missed))
                for segment in dict.fromkeys([*history.replaced, *history.current])
            ]
            if not any(one.problem for one in stated):
                continue
            booked = [one for one in stated if one.segment in history.original]
            booked.sort(key=lambda one: one.segment.promised_departure)
            rerouted = [one for one in stated if one not in booked]
            outcome = _outcome(history, [own[segment.pk] for segment in history.current])
            key = (outcome, *((one.flight.pk, one.problem) for one in stated))
            alike = found.setdefault(key, Disruption([], booked, rerouted, outcome))
            alike.passengers.extend(group.members)
    for disruption in found.values():
        disruption.passengers.sort(key=lambda passenger: passenger.pk)
    return sorted(found.values(), key=lambda disruption: disruption.passengers[0].pk)


def money(booking: Booking) -> list[str]:
    """State each sum that was requested and not withdrawn, and any that the airline refunded."""
    requests = booking.refund_requests.select_related("offer").prefetch_related("payouts")
    lines = [_request(booking, one) for one in requests if one.state != RefundState.WITHDRAWN]
    for segment in booking.every_segment():
        if segment.state in (State.REPLACED, State.MOVED):
            continue  # What was refunded of it has passed to the segments that replaced it.
        facts = {"flight": segment.flight, "names": full_names(segment.passengers)}
        if segment.state == State.REFUNDED_ELSEWHERE:
            lines.append(
                phrase("The airline refunded {flight} directly, for {names}.").format(**facts)
            )
        elif segment.refunded_minor:
            text = phrase("The airline refunded {amount} of {flight} directly, for {names}.")
            lines.append(text.format(amount=segment.already_refunded, **facts))
    return lines


def _problem(segment: Segment, is_missed: bool) -> str:
    flight = segment.flight
    if segment.denied_boarding:
        return phrase("Boarding was denied against the passengers' will.")
    if flight.is_cancelled:
        return phrase("This flight was cancelled.")
    if flight.diverted_to:
        return phrase("This flight was diverted to {airport}.", airport=flight.diverted_to)
    if flight.is_diverted:
        return phrase("This flight was diverted.")
    if is_missed:
        return phrase("The flight before it left too little time to make this connection.")
    leaving = flight.estimated_departs - segment.promised_departure
    for shift, text in (
        (segment.lateness, phrase("This flight's arrival was delayed by {time}.")),
        (leaving, phrase("This flight's departure was delayed by {time}.")),
        (-leaving, phrase("This flight was moved {time} earlier.")),
    ):
        if shift >= MIN_SHIFT:
            return text.format(time=_in_minutes(shift))
    if segment.state == State.MOVED:
        return phrase("The airline moved the passengers off this flight.")
    return ""


def _outcome(history: histories.History, current: list[Segment]) -> str:
    """Say how the journey stands. `current` has the states that its last segments have now."""
    states = {segment.state for segment in current}
    if State.REPLACED in states:
        return phrase("The passengers later chose to change these flights.")
    if states.intersection(_GIVEN_UP):
        return phrase(
            "The passengers gave up this journey, or the rest of it, for a refund or credit."
        )
    if State.FROZEN in states:
        return phrase("A refund has been requested in place of this journey.")
    if history.is_in_doubt:
        return phrase("The airline has since removed a flight of this journey from the booking.")
    if history.stayed_away:
        return phrase(
            "The airline reports that the passengers did not take a flight of this journey."
        )
    if (late := history.lateness(history.original)) is None:
        return phrase("No replacement has been booked so far.")
    last = current[-1].flight
    if late < MIN_SHIFT:
        return ""
    if last.status == Flight.Status.LANDED:
        text = phrase("The last flight reached {city} {time} later than first scheduled.")
    else:
        text = phrase(
            "By the latest times, the journey ends in {city} {time} later than first scheduled."
        )
    return text.format(city=last.destination_airport.city, time=_in_minutes(late))


def _request(booking: Booking, request: RefundRequest) -> str:
    parts: list[str] = [phrase("{what} of {amount}, for {names}.")]
    paid_at = [one.settled_at for one in request.payouts.all() if one.state == Payout.State.PAID]
    if request.state != RefundState.PAID:
        parts.append(_MONEY_STATES[request.state])
    elif request.kind == request.offer.Kind.VOUCHER:
        parts.append(phrase("It was issued as a voucher, not as cash."))
    else:
        parts.append(phrase("It was paid on {day}.") if any(paid_at) else phrase("It was paid."))
    if request.elsewhere_minor and request.payable.minor:
        parts.append(phrase("Of that sum, {elsewhere} was paid in another way."))
    if request.overpaid_minor:
        parts.append(phrase("A payment of {overpaid} was made that was not owed."))
    on = next((at.astimezone(booking.zone) for at in paid_at if at), None)
    return joined(parts).format(
        what=request.what,
        amount=request.amount,
        names=full_names(filter(request.offer.is_for, booking.party())),
        day=on and times.day_and_year(on),
        elsewhere=request.elsewhere,
        overpaid=request.overpaid,
    )


def _in_minutes(length: timedelta) -> str:
    return times.spoken_duration(timedelta(minutes=length // timedelta(minutes=1)))
