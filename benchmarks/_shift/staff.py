"""What a good shift does: a lead, a reviewer who also answers the inbox, and two approvers.

A saved reply is sent only where it really answers a hand-over. All of these must hold:

- It is the passenger's first, and its cause is among `ROUTINE`.
- The label says what they need: a matter in `BY_NEED` or, with no need, an ending in `BY_ENDING`.
  Nothing says what someone who wants neither a flight nor a refund has asked.
- That reply fits their records, and passes the checks.

The conversation is then closed, and whatever they write next is counted afresh. Any other
hand-over gets the agent's own reply, whose time covers the rest of the conversation. A reply to a
whole flight is taken to cost each passenger as much as a saved one, so none is used.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from django.db import transaction

from approvals import batches, door, rates
from approvals.models import RefundRequest
from benchmarks import storm
from benchmarks._shift.passengers import Passenger
from benchmarks._shift.scripts import FLIGHT, REFUND
from rebooking.core.errors import Refusal
from rebooking.core.models import Role
from rebooking.core.money import Money
from review import drafts
from review.conversations import handover
from review.disruptions import costs, recoveries
from review.inbox import ownership, replies, saved_replies
from review.inbox.wordings import Facts
from review.models import Conversation, Draft, Handover
from review.oversight import rubber_stamping
from review.queue import claims, decisions, together
from tests.world import World

Reason = Handover.Reason

ROUTINE = (
    Reason.NO_SEATS,
    Reason.UNSURE,
    Reason.OUT_OF_SCOPE,
    Reason.ASKED_FOR_A_PERSON,
    Reason.FAILED_VALIDATION,
)
BY_NEED = {"bag": ["bag"], "name": ["name"], "seat": ["seat"]}
"""Matters that the desk has no records of, so that an agent can only say where to take them."""
BY_ENDING = {FLIGHT: ["flights-or-refund", "flights", "no-seats"], REFUND: ["refund"]}


class Staff:
    """The people on the shift, with counts of what they did."""

    def __init__(self, desk: World, passengers: Mapping[int, Passenger]) -> None:
        self.passengers = passengers
        self.lead, self.agent, self.approver = desk.lead, desk.reviewer, desk.approver
        self.second_approver = desk.staff(Role.APPROVER, "second")
        self.group_sizes: list[int] = []
        self.handovers: dict[str, Counter[str]] = defaultdict(Counter)
        self.saved_replies = Counter[str]()
        self.decisions = Counter[str]()
        self.set_apart = Counter[str]()

    # The lead

    def launch(self) -> None:
        """Plan, have Finance approve in advance the care that the caps lack, and launch."""
        self.enter_rates()
        recovery = storm.work(recoveries.ask_for_plan(actor=self.lead))
        if (cost := costs.outlook(recovery)) and cost.missing:
            budget = costs.ask_finance(recovery, actor=self.lead)
            door.approve_budget(budget, typed=_typed(budget.totals), actor=self.approver)
            self.decisions["for care in advance"] += 1
        recoveries.launch(recovery, actor=self.lead)
        storm.work(recovery)

    def look_again(self) -> None:
        while rubber_stamping.SECOND_LOOK_READER.read_batch():
            pass
        for look in rubber_stamping.second_looks_waiting():
            rubber_stamping.record_second_look(look, agrees=True, actor=self.lead)

    # The review queue

    def review(self) -> None:
        """Send every group, and then the drafts that are left, one at a time."""
        while group := together.take_next(actor=self.agent):
            together.send(group.wording, shown=group.ids, ticked=group.ids, actor=self.agent)
            self.group_sizes.append(len(group.ids))
        while draft_id := claims.take_next(actor=self.agent):
            draft = Draft.objects.get(pk=draft_id)
            try:
                decisions.send(draft, text=draft.text, actor=self.agent)
            except decisions.OUT_OF_DATE:
                drafts.redraft(draft)

    # The inbox

    def answer_inbox(self) -> None:
        while conversation := ownership.take_next(actor=self.agent):
            passenger = self.passengers[conversation.booking_id]
            reason = handover.arrivals(conversation).latest("pk").reason
            is_routine = reason in ROUTINE and not passenger.reached_staff
            is_quick = is_routine and self._send_saved(conversation, passenger)
            if not is_quick:
                self._answer_in_full(conversation, passenger)
            passenger.reached_staff = True
            self.handovers[reason][_described(passenger, is_quick=is_quick)] += 1

    def _send_saved(self, conversation: Conversation, passenger: Passenger) -> bool:
        need, ending = passenger.script.need, passenger.script.ending
        for key in BY_NEED.get(need, []) if need else BY_ENDING.get(ending, []):
            with suppress(Refusal):
                wording = saved_replies.named(key)
                saved_replies.send(
                    conversation,
                    wording,
                    shown=wording.fill(Facts(conversation, actor=self.agent)).digest,
                    close=True,
                    seen=conversation.last_spoken,
                    actor=self.agent,
                )
                self.saved_replies[key] += 1
                passenger.has_no_seat = key == "no-seats"
                return True
        return False

    @transaction.atomic
    def _answer_in_full(self, conversation: Conversation, passenger: Passenger) -> None:
        """Reply with cards for the ending that they want, if the records allow it, and close."""
        conversation.lock()
        facts, ending = Facts(conversation, actor=self.agent), passenger.script.ending
        offering = replies.Offering(
            flights=[option.key for option in facts.options] if ending == FLIGHT else (),
            refund=ending == REFUND and bool(facts.refund),
        )
        passenger.has_no_seat = ending == FLIGHT and facts.is_stuck and not facts.has_flights
        passenger.had_full_attention = True
        seen = conversation.last_spoken
        reply = replies.send(conversation, "Here you are.", offering, seen=seen, actor=self.agent)
        handover.close(conversation, seen=reply.number, actor=self.agent)

    # Finance

    def enter_rates(self) -> None:
        rates.enter("CAD", Decimal("0.73"), actor=self.approver)

    def decide(self) -> None:
        """Approve each batch of flights together, and then whatever is left, one at a time.

        A batch is opened again while it has ordinary rows, as when a flight's passengers are owed
        several different sums. Each opening is another decision.
        """
        for batch in batches.waiting():
            while (sheet := self._open(batch)).ordinary:
                door.approve_together(sheet.seen, typed=_typed(sheet.totals), actor=self.approver)
                self.decisions[f"{batch.kind} by flight"] += 1
            self.set_apart.update(row.exceptions[0] for row in sheet.exceptions)
        for approver in (self.approver, self.second_approver):
            for refund in RefundRequest.objects.filter(state=RefundRequest.State.AWAITING_APPROVAL):
                with suppress(Refusal):  # It is then reported as unpaid.
                    typed, seen = str(refund.payable.decimal), refund.booking.revision
                    door.approve(refund, typed=typed, seen=seen, actor=approver)
                    self.decisions[f"{refund.kind} alone"] += 1

    def _open(self, batch: batches.Waiting) -> batches.Sheet:
        waiting = batches.on_flights([flight.pk for flight in batch.flights], batch.kind)
        return batches.sheet(waiting, self.approver.staff)


def _typed(totals: list[Money]) -> dict[str, str]:
    return {total.currency: str(total.decimal) for total in totals}


def _described(passenger: Passenger, *, is_quick: bool) -> str:
    script = passenger.script
    who = "with a need" if script.need else f"for {script.ending}"
    return f"{who if script.messages else 'by button'}{' (saved reply)' if is_quick else ''}"
