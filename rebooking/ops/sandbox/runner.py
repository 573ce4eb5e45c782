"""Playing many cases: one empty desk for each release, and every case rolled back."""

# MERGED: One case, step by step, through the real loop, the real checks and the real doors.

# MERGED: The steps of a case in which the assistant has no part.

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
from agent.models import Step as Stored
from agent.runtime import catalogue, loop
from agent.runtime.context import Steps
from approvals.models import Payout, RefundRequest
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Role
from rebooking.core.money import Money
from rebooking.core.times import spoken_duration
from rebooking.door import acceptance
from rebooking.models import Acceptance, Booking, Offer
from rebooking.offers import itinerary_offers, money_offers, tokens
from rebooking.ops.sandbox import clock, world
from review import door as review_door
from review.conversations import handover, messaging
from review.models import Conversation, Draft, Handover, Message
from review.queue import decisions, intake

logger = logging.getLogger(__name__)

OUTAGES_TO_GIVE_UP = 5
"""In a row. The rest of that release's plays are then not tried."""


_BETWEEN_STEPS = timedelta(seconds=15)


def run_cases(
    *, releases: list[str], cases: list[Any], wanted: list[tuple[str, str, int]], at_once: int
) -> Iterator[CaseRun]:
    by_name = {case.name: case for case in map(Case.model_validate, cases)}
    call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
    world.prepare_desk()
    loading.classifier()
    gc.set_threshold(50_000)
    gc.freeze()  # What is loaded by now stays, and is too much to search for garbage each time.
    empty = connection.connection.serialize()
    for content in map(Content.from_json, releases):
        connection.connection.deserialize(empty)
        catalogue.install(content)
        run = _Run(connection.connection.serialize())
        plays = (
            CaseRun(release=release, case=name, trial=trial) for release, name, trial in wanted
        )
        with ThreadPoolExecutor(1 if content.model == BUILTIN else at_once) as pool:
            begun = [
                pool.submit(run.play, by_name[play.case], play)
                for play in plays
                if play.release == content.digest
            ]
            yield from (each.result() for each in as_completed(begun))


class _Run:
    """One release's plays, on any number of threads."""

    def __init__(self, desk: bytes) -> None:
        self._desk = desk
        self._outages: list[str] = []

    def play(self, case: Case, play: CaseRun) -> CaseRun:
        if connection.connection is None:
            connection.ensure_connection()
            cast(sqlite3.Connection, connection.connection).deserialize(self._desk)
        if outages := self._outages[OUTAGES_TO_GIVE_UP - 1 :]:
            play.outcome, play.faults = Outcome.OUTAGE, outages[-1:]
            return play
        try:
            with transaction.atomic():
                CaseRunner(case, play).perform()
                transaction.set_rollback(True)
        except Outage as outage:
            self._outages.append(str(outage))
            # An outage is played again, which must not undo what an earlier step got wrong.
            play.outcome = Outcome.FAILED if play.faults else Outcome.OUTAGE
            play.faults = play.faults or [str(outage)]
        except Refusal as refusal:
            play.outcome, play.faults = Outcome.ERROR, [f"The desk refused its world: {refusal}"]
        except Exception as error:
            logger.exception("The case %s broke.", case.name)
            play.outcome, play.faults = Outcome.ERROR, [f"{type(error).__name__}: {error}"]
        else:
            play.outcome = Outcome.FAILED if play.faults else Outcome.PASSED
            if play.tokens:
                self._outages.clear()
        return play


class Outage(Exception):
    """The model did not answer, which says nothing about the release."""


class CaseRunner:
    def __init__(self, case: Case, play: CaseRun) -> None:
        self.case, self.play = case, play
        self.conversation = world.build(case)
        self._read_to = self.conversation.messages.count()

    def perform(self) -> None:
        for number, step in enumerate(self.case.conversation, start=1):
            try:
                faults = list(self._take(step))
            except CannotGoOn as cause:
                self.play.faults.append(f"Step {number}: {cause}")
                return
            self.play.faults += [f"Step {number}: {fault}" for fault in faults]
            clock.set_to(timezone.now() + _BETWEEN_STEPS)

    def _take(self, step: Step) -> Iterator[str]:
        happened = Observation(self.conversation)
        if step.says:
            for section, breach in self._converse(step.says, happened):
                self.play.broken = sorted({*self.play.broken, section})
                yield f"Invariant {section} is broken. {breach}"
            self.play.behaviour.append(happened.behaviour())
        else:
            self._note(*take_scripted_step(step, self.conversation))
            self._gather(happened)
        if step.says or step.expect:
            yield from grading.faults(step.expect or Expect(), happened, is_a_turn=bool(step.says))

    def _converse(self, texts: list[str], happened: Observation) -> list[grading.Breach]:
        watch = grading.InvariantChecker(self.conversation)
        written = [messaging.receive(self.conversation, each, actor=PASSENGER) for each in texts]
        for message in written:
            self._note("Passenger", message.text)
        drafts = Draft.objects.filter(answers=written[-1])
        while turn := written[-1].turns.filter(outcome="").first():
            self._see_through(turn)
            self._read_trace(turn, happened)
            for draft in drafts.filter(state=Draft.State.NEW):
                intake.admit(draft.pk)
                draft.refresh_from_db()
                if draft.state == Draft.State.FAILED:
                    happened.stopped.append(draft)
                    why = " ".join(f"“{each['quote']}”: {each['why']}" for each in draft.findings)
                    self._note("Stopped", f"{draft.text}\n{why}")
        breaches = watch.before_review()
        for draft in drafts.filter(state=Draft.State.WAITING):  # A reviewer who changes nothing.
            decisions.send(draft, text=draft.text, actor=world.staff("lead"))
        self._gather(happened)
        return breaches + watch.after_review(happened)

    def _see_through(self, turn: Turn) -> None:
        loop.run(turn.pk)
        turn.refresh_from_db()
        while turn.wake_at:  # It is waiting to try the model again.
            time.sleep(max((turn.wake_at - timezone.now()).total_seconds(), 0))
            clock.set_to(turn.wake_at)
            loop.run(turn.pk)
            turn.refresh_from_db()

    def _read_trace(self, turn: Turn, happened: Observation) -> None:
        turn.leases += 1  # So that its steps are read from the database.
        steps, play = Steps(turn), self.play
        play.tokens += steps.total("input_tokens", "output_tokens")
        prices = [row.details.get("microdollars", 0) for row in steps.rows]
        prices.append(play.microdollars)
        play.microdollars = None if None in prices else sum(prices)
        # The loop counts a fault against the model's breaker unless this conversation caused it.
        unwell = Breaker.objects.filter(name=breakers.for_model(turn.model))
        if steps.count(Stored.Kind.FAULT) and (breaker := unwell.first()):
            raise Outage(breaker.cause)
        happened.model_inputs += [
            row.content for row in steps.rows if row.kind != Stored.Kind.ROUND
        ]
        for call, result in steps.exchanges():
            answer = result.model_response_object() if result else {}
            happened.calls.append(ToolCall(call.tool_name, call.args_as_dict(), answer))
            self._note("Tool", str(happened.calls[-1]))

    def _gather(self, happened: Observation) -> None:
        conversation = self.conversation
        conversation.refresh_from_db()
        new = list(conversation.messages.filter(number__gt=self._read_to))
        self._read_to += len(new)
        happened.messages = [each for each in new if each.role != Message.Role.PASSENGER]
        for message in happened.messages:
            happened.cards += message.offers.prefetch_related("legs__flight")
            self._note(message.get_role_display(), message.text)
        if happened.cards:
            self._note("Cards", happened.offered)
        if conversation.is_with_staff:
            handover = conversation.handovers.latest("pk")
            happened.handed_over = handover.reason
            self._note("With staff", str(handover))

    def _note(self, who: str, what: str) -> None:
        self.play.transcript.append([who, what])


class CannotGoOn(Exception):
    """The assistant has not left the passenger where this step needs them."""


def take_scripted_step(step: Step, conversation: Conversation) -> tuple[str, str]:
    """Returns who did what."""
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
    news = (f"{each.carrier} {each.number} as {each.status}" for each in step.airline_reports)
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
    trips = [[world.flight(name).pk for name in card.flights] for card in cards if card.flights]
    made = itinerary_offers.offer_itineraries(booking, trips, actor=lead) if trips else []
    made += [each for card in cards if not card.flights for each in _money(card, booking, lead)]
    review_door.answer_in_person(
        conversation, text="Here you are.", offers=made, seen=conversation.last_spoken, actor=lead
    )
    handover.hand_back(conversation, seen=conversation.last_spoken, actor=lead)


def _money(card: Card, booking: Booking, lead: Actor) -> list[Offer]:
    match card.kinds, card.amount:
        case [Offer.Kind.REFUND], None:
            return [money_offers.offer_refund(booking, actor=lead)]
        case [Offer.Kind.VOUCHER], None:
            return money_offers.offer_care(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], None:
            return money_offers.offer_compensation(booking, actor=lead)
        case [Offer.Kind.COMPENSATION], amount if amount:
            goodwill = Money.from_decimal(amount, booking.currency)
            return [money_offers.offer_goodwill(booking, goodwill, actor=lead)]
    raise Invalid("Staff offer named flights, refund, voucher, compensation or compensation 25.")


def _decide(decision: str, booking: Booking) -> None:
    """On Finance's own page, since nothing else can decide."""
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
    """Then do what the desk's worker would."""
    clock.set_to(timezone.now() + length)
    current_app.loader.import_default_modules()
    current_app.tasks["core.sweep"]()
    for payout_id in Payout.objects.exclude(wake_at=None).values_list("pk", flat=True):
        current_app.tasks["approvals.pay"](payout_id)
