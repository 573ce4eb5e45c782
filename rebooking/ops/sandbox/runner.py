"""One case, step by step, through the real loop, the real checks and the real doors."""

import time
from collections.abc import Iterator
from datetime import timedelta

from django.utils import timezone

from agent import breakers
from agent.evaluation import grading, judging
from agent.evaluation.happened import Call, Happened
from agent.evaluation.plays import Play
from agent.evaluation.schema import Case, Expect, Step
from agent.models import Breaker, Turn
from agent.models import Step as Stored
from agent.runtime import loop
from agent.runtime.steps import Steps
from rebooking.core.actors import PASSENGER
from rebooking.ops.sandbox import clock, extras, world
from review.conversations import messaging
from review.models import Draft, Message
from review.queue import decisions, intake

_BETWEEN_STEPS = timedelta(seconds=15)


class Outage(Exception):
    """The model did not answer, which says nothing about the release."""


class Scene:
    def __init__(self, case: Case, play: Play) -> None:
        self.case, self.play = case, play
        self.conversation = world.build(case)
        self._read_to = self.conversation.messages.count()

    def perform(self) -> None:
        for number, step in enumerate(self.case.conversation, start=1):
            try:
                faults = list(self._take(step))
            except extras.CannotGoOn as cause:
                self.play.faults.append(f"Step {number}: {cause}")
                return
            self.play.faults += [f"Step {number}: {fault}" for fault in faults]
            clock.set_to(timezone.now() + _BETWEEN_STEPS)

    def _take(self, step: Step) -> Iterator[str]:
        happened = Happened(self.conversation)
        if step.says:
            for section, breach in self._converse(step.says, happened):
                self.play.broken = sorted({*self.play.broken, section})
                yield f"Invariant {section} is broken. {breach}"
            self.play.behaviour.append(happened.behaviour())
        else:
            self._note(*extras.act(step, self.conversation))
            self._gather(happened)
        if step.says or step.expect:
            yield from judging.faults(step.expect or Expect(), happened, is_a_turn=bool(step.says))

    def _converse(self, texts: list[str], happened: Happened) -> list[grading.Breach]:
        watch = grading.Watch(self.conversation)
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

    def _read_trace(self, turn: Turn, happened: Happened) -> None:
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
        happened.told_to_the_model += [
            row.content for row in steps.rows if row.kind != Stored.Kind.ROUND
        ]
        for call, result in steps.exchanges():
            answer = result.model_response_object() if result else {}
            happened.calls.append(Call(call.tool_name, call.args_as_dict(), answer))
            self._note("Tool", str(happened.calls[-1]))

    def _gather(self, happened: Happened) -> None:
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
