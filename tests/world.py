"""A small made-up airline for tests, built through the product's own functions."""

from datetime import UTC, datetime, timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.test import Client
from django.utils import timezone

from agent.models import Turn
from approvals import payouts
from approvals.models import Payout
from rebooking.accounts.roster import appoint_by_command
from rebooking.bookings import flights, reports
from rebooking.bookings.reports import BookingReport, ReportedSegment
from rebooking.config import periodic_jobs
from rebooking.core import events, policy_changes
from rebooking.core.actors import COMMAND, PASSENGER, Actor
from rebooking.core.approvers import DEFAULT_APPROVER_LIMIT, ApproverLimit
from rebooking.core.models import ActorKind, Appointment, PolicyChange, Role, Scope, Staff
from rebooking.core.money import Money
from rebooking.core.policy import FEED_STALE_AFTER, SETTINGS, STAFF_IDLE_TIME, UNDO_TIME
from rebooking.door import acceptance, updates
from rebooking.integrations import keys
from rebooking.models import Acceptance, Flight
from rebooking.offers import holds, itinerary_offers, money_offers, tokens
from review import door as review_door
from review.conversations import handover, messaging
from review.models import Category, Handover, Letter
from review.portal import access_tokens, notifications
from review.queue import claims, decisions

START = datetime(2027, 2, 7, 17, tzinfo=UTC)  # A Sunday, at noon in New York.
AIRLINE = Actor(ActorKind.API, "reservations")
FAMILY_FARES = ("150.00", "140.00", "112.51", "15.01")
PASSWORD = "a long made-up password"


class World:
    """The `desk` fixture: staff, and shortcuts for making flights, bookings and offers."""

    pages_are_open = False
    """Whether passengers see their news as soon as the workers have posted it."""

    def __init__(self, clock):
        self.clock = clock
        self._last_number = 99
        UNDO_TIME.store(0)
        FEED_STALE_AFTER.store(FEED_STALE_AFTER.OFF)  # Days pass with no report.
        STAFF_IDLE_TIME.store(
            STAFF_IDLE_TIME.read(STAFF_IDLE_TIME.maximum)
        )  # So that clients stay signed in while time passes.
        self.reviewer, self.lead, self.admin, self.auditor, self.approver = _appoint_quickly(
            Role.REVIEWER, Role.LEAD, Role.ADMIN, Role.AUDITOR, Role.APPROVER
        )

    # People and policy

    def staff(self, role, name=None, limit=None):
        """Appoint someone as the server command does, and return their Actor."""
        limit = limit and Money.parse(limit)
        person = appoint_by_command(name or str(role), role, password=PASSWORD, limit=limit).staff
        return Actor(ActorKind.STAFF, person.username, person)

    def policy(self, **values):
        """Set policy values at once, written as an admin would type them."""
        for name, value in values.items():
            policy_changes.set_by_command(SETTINGS[name], value)

    def browser(self, actor):
        """Return a test client that is signed in as this member of staff."""
        client = Client()
        client.force_login(actor.staff)
        return client

    def passenger_browser(self, booking):
        """Return a test client that has followed the passenger's link."""
        client = Client()
        client.get(access_tokens.link(self.conversation(booking).pk))
        return client

    def api(self, *scopes):
        """Return a test client with an API key for these scopes, or for all."""
        secret = keys.issue("test", scopes or list(Scope), actor=COMMAND)
        return Client(headers={"Authorization": f"Bearer {secret}"})

    # Flights and bookings

    def flight(self, *, hours=24, route="EWR-FLL", seats=9, **fields):
        """Report a three-hour flight that leaves `hours` after START."""
        origin, destination = route.split("-")
        departs = START + timedelta(hours=hours)
        report = reports.FlightReport(
            **{
                "carrier": "B6",
                "number": self._new_number(),
                "origin": origin,
                "destination": destination,
                "departs": departs,
                "arrives": departs + timedelta(hours=3),
                "seats_free": seats,
                **fields,
            }
        )
        return flights.save_report(report, actor=AIRLINE)[0]

    def cancelled_flight(self, **fields):
        return self.flight(**{"hours": 19, "seats": 0, "status": "cancelled", **fields})

    def change_flight(self, flight, **fields):
        flight.refresh_from_db()
        names = ("carrier", "number", "origin", "destination", "departs", "arrives", "status")
        known = {name: getattr(flight, name) for name in (*names, "seats_free")}
        flights.save_report(reports.FlightReport(**{**known, **fields}), actor=AIRLINE)
        flight.refresh_from_db()

    def booking(self, *on, fare="212.50", party=1, currency="USD", flown=False, **fields):
        """Report a booking on the given flights, or else on a new cancelled one.

        Give a `locator` to update a booking.
        """
        locator = fields.pop("locator", None) or f"TST{self._new_number()}"
        report = BookingReport(
            **{
                "locator": locator,
                "email": f"{locator.lower()}@example.com",
                "currency": currency,
                "passengers": [(name, "Okafor") for name in ("Ada", "Bo", "Cy", "Di")[:party]],
                "segments": [
                    ReportedSegment(flight, Money.parse(fare, currency), flown)
                    for flight in on or [self.cancelled_flight()]
                ],
                **fields,
            }
        )
        return updates.apply_report(report, actor=AIRLINE)[0]

    def family(self, *on, types=("adult", "adult", "child", "infant"), **fields):
        """Report a booking of Ada, Bo, Cy and Di, who paid 150.00, 140.00, 112.51 and 15.01."""
        currency = fields.get("currency", "USD")
        fares = [Money.parse(fare, currency) for fare in FAMILY_FARES]
        prices = [(fare, None, None) for fare in fares[: len(types)]]
        segments = [
            ReportedSegment(flight, fares[0], own_prices=prices)
            for flight in on or [self.cancelled_flight()]
        ]
        passengers = [
            reports.ReportedPassenger(name, "Okafor", type=kind)
            for name, kind in zip(("Ada", "Bo", "Cy", "Di"), types, strict=False)
        ]
        return self.booking(**{"passengers": passengers, "segments": segments, **fields})

    def seats_left(self, flight):
        return Flight.objects.annotate(left=holds.seats_left()).get(pk=flight.pk).left

    def flights_of(self, booking):
        return [segment.flight for segment in booking.current_segments()]

    # Conversations and offers

    def conversation(self, booking):
        return messaging.open_conversation(booking, actor=PASSENGER)[0]

    def write(self, booking, text):
        """Send a message as the passenger. The agent answers it at the next `settle`."""
        return messaging.receive(self.conversation(booking), text, actor=PASSENGER)

    @transaction.atomic
    def take_over(self, booking, by=None):
        conversation = self.conversation(booking)
        handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=by or self.reviewer)
        return conversation

    def show(self, booking, *, flights=(), refund=False, goodwill=None, offers=(), by=None):
        """Have staff send offers to the passenger, so that no model is needed.

        `offers` are ones that were made after `take_over`. Return the offers.
        """
        by = by or self.reviewer
        with transaction.atomic():
            conversation = self.conversation(booking) if offers else self.take_over(booking, by)
            made = list(offers)
            if flights:
                made += itinerary_offers.offer_itineraries(
                    booking, [[flight.pk] for flight in flights], actor=by
                )
            if refund:
                made.append(money_offers.offer_refund(booking, actor=by))
            if goodwill:
                amount = Money.parse(goodwill, booking.currency)
                made.append(money_offers.offer_goodwill(booking, amount, actor=by))
            message = review_door.answer_in_person(
                conversation,
                text="Here you are.",
                offers=made,
                seen=conversation.last_spoken,
                actor=by,
            )
        return list(message.offers.all())

    def send(self, draft=None, text=None, by=None):
        """Have a reviewer send the draft, or else the only one that waits. Return the message."""
        draft = draft or claims.waiting().get()
        actor = by or self.reviewer
        decisions.send(draft, text=text or draft.text, category=Category.MODEL, actor=actor)
        return fresh(draft).sent_as

    def token(self, offer):
        return tokens.token_for(type(offer).objects.get(pk=offer.pk))

    def redeem(self, token):
        return acceptance.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)

    def accept(self, offer):
        return self.redeem(self.token(offer)).acceptance.offer

    def refund(self, fare="212.50", booking=None, **fields):
        """Return a request for a fare refund, which the passenger has just made."""
        [offer] = self.show(booking or self.booking(fare=fare, **fields), refund=True)
        return self.accept(offer).refund_request

    def goodwill(self, booking, amount):
        [offer] = self.show(booking, goodwill=amount)
        return self.accept(offer).refund_request

    # Time and workers

    def wait(self, **length):
        """Move the clock, and let the workers catch up."""
        self.clock.shift(timedelta(**length))
        self.settle()

    def settle(self):
        """Do all the work that is due, as the workers would.

        No broker is listening, so this finds the jobs in their tables.
        """
        for turn_id in self._unfinished(Turn):
            from agent.runtime import loop

            loop.run(turn_id)
        periodic_jobs.run_every_second()
        if self.pages_are_open:
            for unseen in Letter.objects.order_by("-pk"):
                notifications.mark_seen(unseen.conversation_id, up_to=unseen.pk)
        for payout_id in self._unfinished(Payout):
            payouts.pay(payout_id)

    def _new_number(self):
        self._last_number += 1
        return self._last_number

    def _unfinished(self, job):
        unfinished = job.objects.exclude(wake_at=None).exclude(leased_until__gt=timezone.now())
        return list(unfinished.values_list("pk", flat=True))


@transaction.atomic
def _appoint_quickly(*roles):
    """Write the staff's rows directly. Nearly every test needs them, and commands are slow."""
    password = make_password(PASSWORD)
    people = Staff.objects.bulk_create(
        Staff(username=str(role), password=password) for role in roles
    )
    cents = DEFAULT_APPROVER_LIMIT.minor
    Appointment.objects.bulk_create(
        Appointment(staff=person, role=role, limit_cents=cents if role == Role.APPROVER else 0)
        for person, role in zip(people, roles, strict=True)
    )
    approver = people[roles.index(Role.APPROVER)]
    limit = ApproverLimit.of(approver)
    PolicyChange.objects.create(  # It says when the approver was named.
        name=limit.name, summary=limit.label, old=0, new=cents, state=PolicyChange.State.APPLIED
    )
    events.record("staff.appointed", approver, actor=COMMAND, role=Role.APPROVER)
    return map(Actor.of, people)


def fresh(record):
    """Return the record as the database has it now."""
    return type(record).objects.get(pk=record.pk)
