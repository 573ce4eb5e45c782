"""Builds the demo's database, and tells when it must be built again.

The work in each queue is made by having made-up people use the real doors.
"""

import hashlib
import json
import random
import sys
from datetime import date, timedelta
from importlib.resources import files
from itertools import cycle, islice
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.utils import timezone

from agent.models import Turn
from approvals import receipts
from rebooking.accounts.roster import appoint_by_command
from rebooking.core import bulk, database, policy, policy_changes
from rebooking.core.actors import PASSENGER
from rebooking.core.models import Alert, Role, Staff
from rebooking.core.money import Money
from rebooking.demo import airline, other_languages, outbox
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking, Flight, Offer
from rebooking.offers import money_offers, showing, tokens, waivers
from review import door
from review.conversations import handover, messaging
from review.models import Conversation, Handover, Message
from review.queue import decisions, intake

_POLICY = {
    "refund_veto_window": "60s",
    "policy_veto_window": "60s",
    "rollout_veto_window": "60s",
    "staff_idle_time": "12h",
    "feed_stale_after": "off",  # The demo has no reservation system to hear from.
    "plan_horizon": "71h",
    "airline_name": "Demo Air",
    "airline_phone": "+1 202 555 0142",
    "partner_carriers": "*",
    "fare_rule": "change=75 cancel=100 back=credit cutoff=2h",
    "storm_daily_cap": "500000",
    "storm_release_cap": "250000",
}

_FOR_REVIEW = (
    (("LGA", "ORD"), 2, "Both of us are stuck. Can you rebook us on the earliest flight you have?"),
    (("JFK", "SFO"), 1, "Is my flight still going? The board here just says see agent."),
    (
        ("EWR", "MCO"),
        1,
        "Cancelled. Please put me on another flight, any time after 2pm the next day.",
    ),
    (("LGA", "DCA"), 1, "I'll take the train instead. Please refund my ticket."),
)
_RUSH = (
    "My flight is cancelled. Please put me on the next one.",
    "what are my options",
    "We need to get out as soon as anything flies.",
    "Can you rebook me please",
    "I'd like a refund, please.",
    "Just saw the cancellation. Any other flights?",
    "Please find me another flight, my sister's wedding is on Sunday",
    "need a new flight asap",
    "The trip is off, so I want my money back.",
    "Is there a seat on a later flight?",
)
_RUSH_SIZE = 30
_FOR_THE_INBOX = (
    (("JFK", "BOS"), 1, "I want to talk to a real person please"),
    (
        ("EWR", "ATL"),
        3,
        "We checked three bags before the cancellation and nobody knows where they are.",
    ),
)
_FROM_ONE_FLIGHT = (
    ("en", "I need a person. What are my options for getting to Chicago?"),
    ("en", "Can someone please put me on another flight?"),
    ("es", ""),
    ("fr", ""),
    ("en", "I checked a suitcase before you cancelled. Can you trace it?"),
    ("en", "My father needs a wheelchair for the new flight. Can you arrange it?"),
)
"""The language of each one's page, and what they write after pressing Ask for a person."""
_FOR_FINANCE = (
    (
        ("JFK", "LAX"),
        3,
        Money(2_140_00),
        "Three business-class tickets, and no way to get there. Refund them please.",
    ),
    (("JFK", "SJU"), 4, Money(318_40), "The whole holiday is off now. We'd like a full refund."),
    (("EWR", "DEN"), 1, Money(612_00), "The meeting was cancelled too, so please refund my fare."),
    (
        ("JFK", "MIA"),
        2,
        Money(204_50, "EUR"),
        "We won't travel after all. Can we get our money back?",
    ),
)
_FARES_BY_FLIGHT = (489_00, 512_40, 438_90, 604_00, 2_950_00, 455_10, 529_00, 471_60)
_FARE = Money(189_00)
_IN_PERSON = "I'm sorry about the cancellation. Here is your refund: press Accept to ask for it."


def is_current() -> bool:
    """Whether the database is complete, has the current schema, and its storm is not over."""
    try:
        stamp = json.loads(_stamp_file().read_text())
        storm_ends = date.fromisoformat(stamp["storm_day"]) + timedelta(days=airline.STORM_DAYS)
    except (OSError, ValueError, KeyError):
        return False
    return _today() < storm_ends and stamp.get("schema") == _schema() and _database_file().exists()


def rebuild() -> None:
    """Delete the demo's database, and build it again around a storm that begins tomorrow."""
    _stamp_file().unlink(missing_ok=True)
    outbox.clear()
    connection.close()
    for file in _database_file().parent.glob(f"{_database_file().name}*"):
        file.unlink()
    database.make_ready()

    now = timezone.now()
    rng, storm_day = random.Random(2013), _today() + timedelta(days=1)
    _say("Loading the blizzard, and making up its passengers")
    with transaction.atomic():
        made_up = airline.made_up_flights(storm_day)
        flights = [*airline.blizzard_flights(storm_day), *made_up, *airline.flights_home(storm_day)]
        flights += airline.overnight_flights(storm_day)
        for flight in flights:
            flight.announced_at = None if flight.status == Flight.Status.SCHEDULED else now
        bulk.insert(flights)
        airline.add_codeshares(made_up)
        for name, value in {**_POLICY, "go_live_date": str(_today() - timedelta(days=1))}.items():
            policy_changes.set_by_command(policy.SETTINGS[name], value)
        _appoint_staff()
        _publish_a_waiver(storm_day)
        airline.book_background_passengers(rng)
        for part in (*airline.PASSENGERS.values(), *other_languages.WRITERS):
            part.book_again()
        Alert.objects.all().delete()  # Setting up is no news to anyone.
    _say("Letting the assistant answer the first of them")
    fill_queues(rng)
    _stamp_file().write_text(json.dumps({"storm_day": storm_day.isoformat(), "schema": _schema()}))


def _appoint_staff() -> None:
    for job, (role, first_name, last_name) in airline.STAFF.items():
        staff = Staff(username=f"demo-{job}", first_name=first_name, last_name=last_name)
        staff.set_unusable_password()
        staff.save()
        appoint_by_command(staff.username, role, password=None)


def _publish_a_waiver(storm_day: date) -> None:
    waivers.publish(
        name="New York blizzard",
        airports="EWR JFK LGA",
        first_day=storm_day,
        last_day=storm_day + timedelta(days=airline.STORM_DAYS - 1),
        rebook_by=storm_day + timedelta(days=7),
        actor=airline.staff_actor(Role.LEAD),
    )


def _schema() -> str:
    folders = [Path(app.path, "migrations") for app in apps.get_app_configs()]
    migrations = sorted(file for folder in folders for file in folder.glob("0*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in migrations)).hexdigest()


def _today() -> date:
    return timezone.localdate(timezone=airline.NEW_YORK)


def _database_file() -> Path:
    return Path(connection.settings_dict["NAME"])


def _stamp_file() -> Path:
    return Path(settings.DESK_HOME, "storm.json")


def _say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


# Work for each queue


def fill_queues(rng: random.Random) -> None:
    """Create work for Finance, the reviewers and the inbox."""
    for route, party, fare, text in _FOR_FINANCE:
        conversation = _write_in(_book(route, rng, party, fare), text)
        draft = conversation.drafts.last()
        if draft and draft.offers.exists():
            review = decisions.send(
                draft, text=draft.text, actor=airline.staff_actor(Role.REVIEWER)
            )
            door.carry_out(review)
            _accept(Message.objects.get(draft=draft))
        else:
            _refund_in_person(conversation)
    for route, party, text in (*_FOR_REVIEW, *_FOR_THE_INBOX):
        _write_in(_book(route, rng, party, _FARE), text)
    _fill_two_flights(rng)
    _ask_for_people(rng)
    _claim_expenses(_book(("LGA", "DFW"), rng, 2, _FARE))
    start_a_refund(rng)


def _fill_two_flights(rng: random.Random) -> None:
    """Have passengers on two flights ask for refunds, for Finance to approve in one decision."""
    flights = airline.cancelled_flights().filter(origin="JFK", destination="SFO")[:2]
    for flight, fare in zip(cycle(flights), _FARES_BY_FLIGHT):
        booking = airline.book_someone(flight, rng, party=1, fare=Money(fare))
        with transaction.atomic():
            refund = money_offers.offer_refund(booking, actor=PASSENGER)
            showing.show(booking, [refund], actor=PASSENGER)
        token = tokens.token_for(Offer.objects.get(pk=refund.pk)) or ""
        acceptance.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)


def start_a_refund(rng: random.Random) -> None:
    """Start an automatic refund, so that there is something to veto.

    A demo countdown lasts a minute.
    """
    fare = Money(rng.randrange(90_00, 380_00, 50))
    booking = airline.book_someone(rng.choice(airline.cancelled_flights()), rng, party=1, fare=fare)
    _refund_in_person(booking.conversation)


@transaction.atomic
def start_a_rush(rng: random.Random) -> None:
    """Have many passengers write at once, unless the review queue is full already.

    The workers draft the replies while the visitor watches, so the demo starts no later for it.
    """
    unanswered = Conversation.objects.filter(state__in=Conversation.WITH_THE_ASSISTANT).count()
    for text in islice(cycle(_RUSH), max(0, _RUSH_SIZE - unanswered)):
        route, fare = rng.choice(_FOR_REVIEW)[0], Money(rng.randrange(90_00, 190_00, 50))
        booking = _book(route, rng, rng.choice((1, 1, 2)), fare)
        messaging.receive(booking.conversation, text, actor=PASSENGER)


def _book(route: tuple[str, str], rng: random.Random, party: int, fare: Money) -> Booking:
    flights = airline.cancelled_flights().filter(origin=route[0], destination=route[1])
    return airline.book_someone(rng.choice(flights), rng, party=party, fare=fare)


def _write_in(booking: Booking, text: str) -> Conversation:
    """Have a passenger write, and run the turn here, since no worker has started yet."""
    from agent.runtime import loop  # Slow to import, and a restart has no need of it.

    conversation = booking.conversation
    message = messaging.receive(conversation, text, actor=PASSENGER)
    loop.run(Turn.objects.get(message=message).pk)
    intake.admit_overdue()
    return conversation


@transaction.atomic
def _ask_for_people(rng: random.Random) -> None:
    """Have several passengers from one flight wait for staff, so that one reply can answer them."""
    flight = rng.choice(airline.cancelled_flights().filter(origin="LGA", destination="ORD"))
    for language, text in _FROM_ONE_FLIGHT:
        conversation = airline.book_someone(flight, rng, party=1, fare=_FARE).conversation
        Conversation.objects.filter(pk=conversation.pk).update(language=language)
        handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)
        if text:
            messaging.receive(conversation, text, actor=PASSENGER)


def _refund_in_person(conversation: Conversation) -> None:
    reviewer = airline.staff_actor(Role.REVIEWER)
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=reviewer)
    refund = money_offers.offer_refund(conversation.booking, actor=reviewer)
    seen = conversation.last_spoken
    reply = door.answer_in_person(
        conversation, text=_IN_PERSON, offers=[refund], seen=seen, actor=reviewer
    )
    _accept(reply)
    handover.close(conversation, seen=reply.number, actor=reviewer)


def _claim_expenses(booking: Booking) -> None:
    lead, amount = airline.staff_actor(Role.LEAD), Money(486_20)
    conversation = booking.conversation
    handover.hand_over(conversation, Handover.Reason.ASKED_FOR_A_PERSON, actor=PASSENGER)
    messaging.receive(conversation, "We had to pay for two nights at a hotel.", actor=PASSENGER)
    with transaction.atomic():
        note = "The desk at the gate told them to book it themselves."
        kind, ground = Offer.Kind.COMPENSATION, Offer.Ground.EXPENSES
        offer = money_offers.offer_money(booking, kind, ground, amount, note=note, actor=lead)
        receipts.attach(
            offer, (files(__package__) / "data" / "receipt.png").read_bytes(), actor=lead
        )
    text, seen = "Thank you for the receipt. Press Accept to claim it.", conversation.last_spoken
    _accept(door.answer_in_person(conversation, text=text, offers=[offer], seen=seen, actor=lead))


def _accept(reply: Message) -> None:
    token = tokens.token_for(reply.offers.all()[0]) or ""
    acceptance.redeem(token, channel=Acceptance.Channel.WEB, actor=PASSENGER)
