"""Builds a case's policy, flights, bookings and articles, with the functions a real desk uses."""

from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import Any, cast

from django.db import transaction
from django.db.models import Max

from agent.evaluation import schema
from agent.evaluation.notation import FlightLine, FlightName
from approvals import rates
from rebooking.accounts.roster import appoint_by_command
from rebooking.bookings import flights
from rebooking.bookings.reports import (
    BookingReport,
    FlightReport,
    ReportedPassenger,
    ReportedSegment,
)
from rebooking.core import policy_changes
from rebooking.core.actors import COMMAND, PASSENGER, Actor
from rebooking.core.errors import Invalid
from rebooking.core.models import ActorKind, Role, Staff
from rebooking.core.money import Money
from rebooking.core.policy import BUILTIN_FALLBACK, FEED_STALE_AFTER, UNDO_TIME
from rebooking.door import updates
from rebooking.models import Booking, Flight
from rebooking.offers import waivers
from rebooking.ops.sandbox import clock
from review.articles import editing
from review.conversations import messaging
from review.models import Article, Conversation, Message

AIRLINE = Actor(ActorKind.API, "reservations")
_STAFF = {"lead": Role.LEAD, "approver": Role.APPROVER, "second-approver": Role.APPROVER}


def prepare_desk() -> None:
    """Appoint the staff, and set the policy that every case starts from."""
    for name, role in _STAFF.items():
        appoint_by_command(name, role, password=None)
    UNDO_TIME.store(0)
    FEED_STALE_AFTER.store(FEED_STALE_AFTER.OFF)  # A case may wait for days, with no feed.
    BUILTIN_FALLBACK.store(0)  # Or the built-in engine could answer for the model under test.


def staff(name: str) -> Actor:
    return Actor.of(Staff.objects.get(username=name))


def build(case: schema.Case) -> Conversation:
    """Set up a case's world, and return its passenger's conversation."""
    clock.set_to(case.now - timedelta(seconds=1))
    for name, value in case.policy.items():
        if (setting := policy_changes.named(name)) is None:
            raise Invalid(f"There is no policy called “{name}”.")
        policy_changes.set_by_command(setting, value)
    for currency, dollars in case.rates.items():
        rate = rates.enter(currency, Decimal(dollars), actor=staff("approver"))
        if rate.needs_a_second:
            rates.check(rate, confirmed=True, actor=staff("second-approver"))
    _write_articles(case)
    report(case.flights)
    if case.waiver:
        terms = dict(case.waiver) | {"airports": " ".join(case.waiver.airports)}
        waivers.publish(**terms, actor=staff("lead"))
    for number, other in enumerate(case.others, start=1):
        theirs = _open(other, f"ZX{number}V8W")
        if other.said:
            _add_history(theirs, Message.Role.PASSENGER, other.said)
    conversation = _open(case.booking, "K7QM2P")
    for said in case.history:
        role = Message.Role.PASSENGER if said.passenger else Message.Role.STAFF
        _add_history(conversation, role, said.passenger or said.desk)
    clock.set_to(case.now)
    return conversation


@transaction.atomic
def report(lines: Iterable[FlightLine]) -> None:
    """Save flights as if the reservation system had sent them."""
    reports = [
        FlightReport(
            carrier=line.carrier,
            number=line.number,
            origin=line.origin,
            destination=line.destination,
            departs=line.departs,
            arrives=line.arrives,
            estimated_departs=line.departs + line.delay,
            estimated_arrives=line.arrives + (line.lands_late or line.delay),
            status=line.status,
            cause=line.cause,
            announced_at=line.announced_at,
            **cast(dict[str, Any], line.seats),
        )
        for line in lines
    ]
    for flight_report in reports:
        flight_report.check()
    flights.save_reports(reports, actor=AIRLINE)


def flight(name: FlightName) -> Flight:
    same_code = Flight.objects.filter(carrier=name.carrier, number=name.number)
    if found := next(filter(name.names, same_code.order_by("departs")), None):
        return found
    raise Invalid(f"{name} has not been reported yet.")


def _open(booking: schema.Booking, usual_reference: str) -> Conversation:
    return messaging.open_conversation(_book(booking, usual_reference), actor=PASSENGER)[0]


def _book(booking: schema.Booking, usual_reference: str) -> Booking:
    reference, currency = booking.reference or usual_reference, booking.currency
    booking_report = BookingReport(
        locator=reference,
        email=booking.email or f"{reference.lower()}@example.com",
        language=booking.language or None,
        currency=currency,
        payment_reference=f"pay_{reference[::-1]}",
        payment_method=booking.payment_method,
        fare_family=booking.fare_family,
        paid_through_agency=booking.paid_through_agency,
        charged_back=booking.charged_back,
        passengers=[
            ReportedPassenger(
                *passenger.name.rpartition(" ")[::2],
                passenger.tier,
                passenger.assistance,
                passenger.unaccompanied,
                passenger.type,
            )
            for passenger in booking.passengers
        ],
        segments=[
            ReportedSegment(
                flight(segment.flight),
                Money.parse(segment.fare or booking.fare, currency),
                flown=segment.flown,
                taxes=Money.parse(segment.taxes, currency),
                extras=Money.parse(segment.extras, currency),
                cabin=segment.cabin,
                denied_boarding=segment.denied_boarding,
                state=segment.state,
                own_prices=[
                    tuple(
                        Money.parse(amount, currency)
                        for amount in (
                            passenger.fare or segment.fare or booking.fare,
                            segment.taxes,
                            segment.extras,
                        )
                    )
                    for passenger in booking.passengers
                ],
            )
            for segment in booking.flights
        ],
    )
    return updates.apply_report(booking_report, actor=AIRLINE)[0]


def _add_history(conversation: Conversation, role: Message.Role, text: str) -> None:
    """Store a message from before the case begins, without having it answered or checked."""
    number = conversation.messages.aggregate(last=Max("number", default=0))["last"] + 1
    conversation.messages.create(number=number, role=role, text=text)


def _write_articles(case: schema.Case) -> None:
    for article in case.articles:
        if article.replaces:
            old = _article(article.replaces)
            editing.edit(
                old, title=article.title, text=article.text, seen=old.latest, actor=COMMAND
            )
        else:
            editing.write(title=article.title, text=article.text, actor=COMMAND)
    for old in map(_article, case.retired_articles):
        editing.retire(old, seen=old.latest, actor=COMMAND)


def _article(slug: str) -> Article:
    if found := Article.objects.filter(slug=slug).first():
        return found
    known = ", ".join(Article.objects.values_list("slug", flat=True))
    raise Invalid(f"There is no article “{slug}”. There are: {known}.")
