"""Runs cases step by step, through the real assistant, the real reply checks and the real doors.

Each release gets an empty desk, and each case is rolled back when it ends.
"""

import gc
import logging
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import timedelta
from typing import Any, cast

from celery import current_app
from django.contrib.messages import get_messages
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client
from django.utils import timezone

from agent import breakers
from agent.evaluation import grading
from agent.evaluation.grading import Observation, ToolCall, describe_offer
from agent.evaluation.notation import Card
from agent.evaluation.schema import Case, Expect, Step
from agent.evaluation.scorecard import CaseRun
from agent.language import loading
from agent.models import BUILTIN, Breaker, Content, Outcome, Turn
from agent.models import Step as StoredStep
from agent.runtime import catalogue, loop
from agent.runtime.context import Steps
from approvals.models import Payout, RefundRequest
from rebooking.bookings import trips
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.times import spoken_duration
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking, Offer, Passenger
from rebooking.offers import itinerary_offers, money_offers, tokens
from rebooking.offers.itinerary_offers import Part
from rebooking.ops.sandbox import clock, world
from review import door as review_door
from review.conversations import handover, messaging
from review.models import Conversation, Draft, Handover, Message
from review.queue import decisions, intake

logger = logging.getLogger(__name__)

OUTAGES_TO_GIVE_UP = 5
"""After so many outages in a row, a release's remaining cases are not tried."""

_BETWEEN_STEPS = timedelta(seconds=15)


def run_cases(
    *, releases: list[str], cases: list[Any], wanted: list[tuple[str, str, int]], at_once: int
) -> Iterator[CaseRun]:
    """Yield the result of each wanted run (a release's hash, a case and a trial) as it ends."""
    by_name = {case.name: case for case in map(Case.model_validate, cases)}
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    world.prepare_desk()
    loading.reader()
    gc.set_threshold(50_000)
    gc.freeze()  # What is loaded by now stays, so spare the collector from scanning it.
    empty = connection.connection.serialize()
    for content in map(Content.from_json, releases):
        connection.connection.deserialize(empty)
        catalogue.install(content)
        release_run = _ReleaseRun(connection.connection.serialize())
        case_runs = (
            CaseRun(release=release, case=name, trial=trial) for release, name, trial in wanted
        )
        with ThreadPoolExecutor(1 if content.model == BUILTIN else at_once) as pool:
            futures = [
                pool.submit(release_run.run, by_name[case_run.case], case_run)
                for case_run in case_runs
                if case_run.release == content.digest
            ]
            yield from (future.result() for future in as_completed(futures))


class _ReleaseRun:
    """Runs one release's cases on any number of threads, each with its own copy of the database."""

    def __init__(self, desk: bytes) -> None:
        self._desk = desk
        self._outages: list[str] = []

    def run(self, case: Case, case_run: CaseRun) -> CaseRun:
        if connection.connection is None:
            connection.ensure_connection()
            cast(sqlite3.Connection, connection.connection).deserialize(self._desk)
        if outages := self._outages[OUTAGES_TO_GIVE_UP - 1 :]:
            case_run.outcome, case_run.faults = Outcome.OUTAGE, outages[-1:]
            return case_run
        try:
            with transaction.atomic():
                CaseRunner(case, case_run).run()
                transaction.set_rollback(True)
        except Outage as outage:
            self._outages.append(str(outage))
            # An outage is run again, which must not erase what an earlier step got wrong.
            case_run.outcome = Outcome.FAILED if case_run.faults else Outcome.OUTAGE
            case_run.faults = case_run.faults or [str(outage)]
        except Refusal as refusal:
            case_run.outcome = Outcome.ERROR
            case_run.faults = [f"The desk refused its world: {refusal}"]
        except Exception as error:
            logger.exception("The case %s broke.", case.name)
            case_run.outcome, case_run.faults = Outcome.ERROR, [f"{type(error).__name__}: {error}"]
        else:
            case_run.outcome = Outcome.FAILED if case_run.faults else Outcome.PASSED
            if case_run.tokens:
                self._outages.clear()
        return case_run


class Outage(Exception):
    """The model did not answer, which says nothing about the release."""


class CaseRunner:
    """Runs one case, and records its transcript and faults on a `CaseRun`."""

    def __init__(self, case: Case, case_run: CaseRun) -> None:
        self.case, self.case_run = case, case_run
        self.conversation = world.build(case)
        self._read_to = self.conversation.messages.count()

    def run(self) -> None:
        for number, step in enumerate(self.case.conversation, start=1):
            try:
                faults = list(self._take(step))
            except CannotGoOn as cause:
                self.case_run.faults.append(f"Step {number}: {cause}")
                return
            self.case_run.faults += [f"Step {number}: {fault}" for fault in faults]
            clock.set_to(timezone.now() + _BETWEEN_STEPS)

    def _take(self, step: Step) -> Iterator[str]:
        """Take one step, and yield its faults."""
        observed = Observation(self.conversation)
        if step.says:
            for section, breach in self._converse(step.says, observed):
                self.case_run.broken = sorted({*self.case_run.broken, section})
                yield f"Invariant {section} is broken. {breach}"
            self.case_run.behaviour.append(observed.behaviour())
        else:
            self._note(*take_scripted_step(step, self.conversation))
            self._gather(observed)
        if step.says or step.expect:
            yield from grading.faults(step.expect or Expect(), observed, is_a_turn=bool(step.says))

    def _converse(self, texts: list[str], observed: Observation) -> list[grading.Breach]:
        """Send the messages, run the turn and send its reply. Return any broken invariants."""
        checker = grading.InvariantChecker(self.conversation)
        written = [messaging.receive(self.conversation, text, actor=PASSENGER) for text in texts]
        for message in written:
            self._note("Passenger", message.text)
        drafts = Draft.objects.filter(answers=written[-1])
        while turn := written[-1].turns.filter(outcome="").first():
            self._finish_turn(turn)
            self._read_trace(turn, observed)
            for draft in drafts.filter(state=Draft.State.NEW):
                intake.admit(draft.pk)
                draft.refresh_from_db()
                if draft.state == Draft.State.FAILED:
                    observed.stopped.append(draft)
                    why = " ".join(
                        f"“{finding['quote']}”: {finding['why']}" for finding in draft.findings
                    )
                    self._note(
                        "Stopped", "\n".join(filter(None, [draft.text, draft.translation, why]))
                    )
        breaches = checker.before_review()
        for draft in drafts.filter(state=Draft.State.WAITING):  # A reviewer who changes nothing.
            decisions.send(draft, text=draft.text, actor=world.staff("lead"))
        self._gather(observed)
        return breaches + checker.after_review(observed)

    def _finish_turn(self, turn: Turn) -> None:
        """Run a turn to its end, waiting out any retries of the model."""
        loop.run(turn.pk)
        turn.refresh_from_db()
        while turn.wake_at:  # It is waiting to try the model again.
            time.sleep(max((turn.wake_at - timezone.now()).total_seconds(), 0))
            clock.set_to(turn.wake_at)
            loop.run(turn.pk)
            turn.refresh_from_db()

    def _read_trace(self, turn: Turn, observed: Observation) -> None:
        """Collect a turn's cost and tool calls, or raise `Outage` if its model was down."""
        turn.leases += 1  # So that its steps are read from the database.
        steps, case_run = Steps(turn), self.case_run
        case_run.tokens += steps.total("input_tokens", "output_tokens")
        prices = [row.details.get("microdollars", 0) for row in steps.rows]
        prices.append(case_run.microdollars)
        case_run.microdollars = None if None in prices else sum(prices)
        # The loop counts a fault against the model's breaker unless this conversation caused it.
        failing = Breaker.objects.filter(name=breakers.for_model(turn.model))
        if steps.count(StoredStep.Kind.FAULT) and (breaker := failing.first()):
            raise Outage(breaker.cause)
        observed.model_inputs += [
            row.content for row in steps.rows if row.kind != StoredStep.Kind.ROUND
        ]
        for call, result in steps.exchanges():
            answer = result.model_response_object() if result else {}
            observed.calls.append(ToolCall(call.tool_name, call.args_as_dict(), answer))
            self._note("Tool", str(observed.calls[-1]))

    def _gather(self, observed: Observation) -> None:
        """Collect the messages, cards and hand-over since the last step."""
        conversation = self.conversation
        conversation.refresh_from_db()
        new = list(conversation.messages.filter(number__gt=self._read_to))
        self._read_to += len(new)
        observed.messages = [message for message in new if message.role != Message.Role.PASSENGER]
        for message in observed.messages:
            observed.cards += message.offers.prefetch_related("legs__flight")
            self._note(message.get_role_display(), message.text)
            if message.language:
                self._note("In English", message.english)
        if observed.cards:
            self._note("Cards", observed.offered)
        if conversation.is_with_staff:
            handover = conversation.handovers.latest("pk")
            observed.handed_over = handover.reason
            self._note("With staff", str(handover))

    def _note(self, who: str, what: str) -> None:
        self.case_run.transcript.append([who, what])


# Steps in which the assistant has no part


class CannotGoOn(Exception):
    """An earlier step did not leave the passenger where this step needs them."""


def take_scripted_step(step: Step, conversation: Conversation) -> tuple[str, str]:
    """Take a step in which the assistant has no part. Return who acted, and what they did."""
    if step.accepts:
        return "Passenger", f"Accepts {_accept(step.accepts, conversation.booking)}."
    if step.staff_offer:
        _offer(step.staff_offer, conversation)
        return "Staff", "Take over, make an offer and hand back."
    if step.finance:
        _decide(step.finance, conversation.booking)
        return "Finance", f"{step.finance.capitalize()} the request."
    world.report(step.airline_reports)
    _wait(step.wait or timedelta(0))
    if step.wait:
        return "Clock", f"Moves on by {spoken_duration(step.wait)}."
    news = (f"{line.carrier} {line.number} as {line.status}" for line in step.airline_reports)
    return "Airline", f"Reports {', '.join(news)}."


def _accept(card: Card, booking: Booking) -> str:
    shown = booking.offers.filter(state=Offer.State.SHOWN, expires_at__gt=timezone.now())
    if (offer := next(filter(card.fits, shown), None)) is None:
        raise CannotGoOn(f"There was no card for {card} to accept.")
    try:
        acceptance.redeem(
            tokens.token_for(offer) or "", channel=Acceptance.Channel.WEB, actor=PASSENGER
        )
    except Refusal as refusal:
        raise CannotGoOn(f"The card could not be accepted. {refusal}") from None
    return describe_offer(offer)


def _offer(cards: list[Card], conversation: Conversation) -> None:
    lead, booking = world.staff("lead"), conversation.booking
    handover.hand_over(conversation, Handover.Reason.TAKEN_OVER, actor=lead)
    choices = [
        [
            Part(_named(part, booking), [world.flight(name).pk for name in part.flights])
            for part in card.parts or [card]
        ]
        for card in cards
        if card.flights or card.parts
    ]
    made = itinerary_offers.offer_choices(booking, choices, actor=lead) if choices else []
    money = (card for card in cards if not (card.flights or card.parts))
    made += [offer for card in money for offer in _money(card, booking, lead)]
    review_door.answer_in_person(
        conversation, text="Here you are.", offers=made, seen=conversation.last_spoken, actor=lead
    )
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=lead)


def _named(card: Card, booking: Booking) -> list[Passenger]:
    return [one for one in booking.party() if one.first_name in (card.passengers or ())]


def _money(card: Card, booking: Booking, lead: Actor) -> list[Offer]:
    match card.kinds, card.amount:
        case [Offer.Kind.REFUND], None:
            only = _named(card, booking)
            ways = trips.journeys_of(booking, only) if card.gives_up else []
            way = next((j for j in ways if card.gives_up[0].names(j.segments[0].flight)), None)
            return [money_offers.offer_refund(booking, passengers=only, journey=way, actor=lead)]
        case [Offer.Kind.VOUCHER], None:
            return money_offers.offer_care(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], None:
            return money_offers.offer_compensation(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], amount if amount:
            goodwill = Money.from_decimal(amount, booking.currency)
            return [money_offers.offer_goodwill(booking, goodwill, actor=lead)]
    raise Invalid("Staff offer named flights, refund, voucher, compensation or compensation 25.")


def _decide(decision: str, booking: Booking) -> None:
    """Approve or reject a refund through Finance's own page, since nothing else can decide."""
    refund = booking.refund_requests.filter(state=RefundRequest.State.AWAITING_APPROVAL).last()
    if refund is None:
        raise CannotGoOn("No request was waiting for Finance.")
    browser = Client()
    browser.force_login(world.staff("approver").require(Role.APPROVER))
    form = {
        "action": decision.removesuffix("s"),
        "seen": refund.booking.revision,
        "amount": refund.amount.decimal,
        "reason": "The records do not bear it out.",
    }
    page = browser.post(refund.get_absolute_url(), form)
    if page.status_code != 302:
        raise Invalid(" ".join(map(str, get_messages(page.wsgi_request))))
    _wait(timedelta(0))


def _wait(length: timedelta) -> None:
    """Move the clock on, and then do what the desk worker would."""
    clock.set_to(timezone.now() + length)
    current_app.loader.import_default_modules()
    current_app.tasks["core.sweep"]()
    for payout_id in Payout.objects.exclude(wake_at=None).values_list("pk", flat=True):
        current_app.tasks["approvals.pay"](payout_id)
