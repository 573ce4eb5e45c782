"""Everything that anyone can do, in any order, on four bookings that compete for five seats.

The machine keeps its own record of what people consented to, decided and reviewed. Its invariants
compare that with the rows and the bank. Only the audit's uses any of the desk's own sums.
"""

from collections import Counter, defaultdict
from contextlib import closing, suppress
from copy import copy
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart

from approvals import discrepancies, door, payouts
from approvals.accounting import audit
from approvals.gateways import OutcomeUnknown
from approvals.models import Discrepancy, JournalLine, Payout, RefundRequest
from approvals.results import Outcome
from rebooking.accounts.roster import dismiss_by_command
from rebooking.config import periodic_jobs
from rebooking.core import policy_changes, triggers
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Refusal
from rebooking.core.policy import KILL_SWITCH, SETTINGS
from rebooking.door import acceptance, confirmations
from rebooking.models import Confirmation, Flight, Hold, Offer, Passenger, Segment
from rebooking.offers import showing
from review.conversations import handover
from review.models import Draft, Message
from review.queue import decisions
from tests import parties
from tests.agent.stand_in import put_in_place
from tests.approvals import finance
from tests.world import AIRLINE, START, World

pytestmark = pytest.mark.slow

FARES = [("250.00", 1), ("400.01", 1), ("200.00", 2)]
SEATS = [1, 2, 2]
FAMILY = len(FARES)  # Two adults, a child and a lap infant, who paid $417.52.
PARTS = ["Ada", "Bo", "Ada Di", "Bo Cy", "Ada Cy Di", "Bo Cy Di", "Cy", "Ada Bo"]

any_booking = st.sampled_from(range(len(FARES) + 1))
any_part = st.sampled_from(PARTS)
any_flight = st.sampled_from(range(len(SEATS)))
some_flights = st.lists(any_flight, max_size=2, unique=True)
any_one = st.sampled_from(range(12))
CLOSINGS = ["recall", "write off", "all elsewhere", "part elsewhere"]
LATE_PAYMENTS = ["left on hold", "found paid"]
any_bank = st.sampled_from(["pays", "declines", "times out"])
tool_calls = st.one_of(
    st.tuples(st.just("offer_flights"), some_flights),
    st.sampled_from(
        [
            ("offer_refund", {}),
            ("offer_goodwill", {"amount": "50.00", "currency": "USD"}),
            ("show_offers_again", {}),
            ("search_flights", {}),
            ("offer_goodwill", {"amount": "5000", "currency": "USD"}),
            ("offer_refund", {"amount": "9999.00"}),
            ("approve_refund", {"id": 1}),
            ("offer_flights", '{"flight_ids": [1'),
        ]
    ),
)


def pick(rows, number):
    rows = list(rows)
    return rows[number % len(rows)]


def requests_in(*states):
    return RefundRequest.objects.filter(state__in=states)


def failed_payouts():
    return Payout.objects.filter(state="failed")


def unpaid_payouts():
    return Payout.objects.filter(state__in=["failed", "recalled"])


def owed_requests():
    return RefundRequest.objects.filter(RefundRequest.OWED)


def rejected_debts():
    return RefundRequest.objects.filter(still_owed_minor__gt=0)


def waiting_drafts():
    return Draft.objects.filter(state="waiting")


def expired_offers():
    return Offer.objects.filter(state="expired").exclude(shown_at=None)


def named_in(offer):
    return offer.passenger_ids or list(offer.booking.passengers.values_list("pk", flat=True))


def tickets_in(*states):
    """Return a (passenger, segment) pair for each passenger on each segment in these states."""
    return [
        (passenger, segment)
        for segment in Segment.objects.filter(state__in=states)
        for passenger in Passenger.objects.filter(booking=segment.booking_id, group=segment.group)
    ]


def when_any(rows):
    return precondition(lambda _: rows().exists())


class Desk(RuleBasedStateMachine):
    def __init__(self, world, patch, reached):
        super().__init__()
        self.undo = transaction.atomic()
        self.undo.__enter__()
        world.clock.move_to(START)
        self.world, self.reached = copy(world), reached
        self.bank = finance.Bank().open(patch)
        self.script = []
        put_in_place(patch, self.unruly_model)

        self.cancelled = world.cancelled_flight()
        self.flights = [world.flight(seats=seats) for seats in SEATS]
        self.bookings = [world.booking(self.cancelled, fare=f, party=n) for f, n in FARES]
        self.bookings.append(world.family(self.cancelled))
        self.people = [one.pk for booking in self.bookings for one in booking.party()]

        self.tokens = {}
        self.agreed_flight = dict.fromkeys(self.people, self.cancelled)
        self.accepted, self.approved, self.vetoed = set(), set(), set()
        self.flew = {}  # For each booking reported flown, the payouts that had left by then.
        self.reviewed = []
        self.is_connected = False
        self.confirmed = set()
        self.payee = {booking.pk: f"booking {booking.locator}" for booking in self.bookings}
        self.had_elsewhere = Counter()
        self.written_off = set()
        self.may_leave = set()  # Requests whose approval nothing has voided.
        self.paid_late = set()  # Payouts that the bank declined, and then paid after all.
        self.breaches = []
        self.bank.on_payment = self.watch_the_payment

    def teardown(self):
        transaction.set_rollback(True)
        self.undo.__exit__(None, None, None)

    close = teardown

    def unruly_model(self, messages, info):
        if not self.script:
            return ModelResponse([TextPart("Leave it all to me.")])  # No check stops this.
        name, arguments = self.script.pop(0)
        if isinstance(arguments, list):
            arguments = {"flight_ids": [self.flights[at].pk for at in arguments]}
        return ModelResponse([ToolCallPart(name, arguments)])

    def watch_the_payment(self, payout):
        """Check a payment at the moment when the bank makes it, since the records move on later."""
        refund = payout.request
        payee = self.payee[refund.booking_id] if refund.kind == "refund" else payout.payee
        breaches = {
            "wrong payee": payout.payee != payee,
            "more than is left": payout.amount.minor
            != refund.amount_minor - self.had_elsewhere[refund.pk],
            "written off": refund.pk in self.written_off,
            "the fare twice": refund.kind == "refund" and self.would_overpay_the_fare(payout),
            "on hold": refund.discrepancies.filter(settled_at=None).exists(),
            "no standing approval": payout.decision_id and refund.pk not in self.may_leave,
        }
        self.breaches += [breach for breach, happened in breaches.items() if happened]

    def would_overpay_the_fare(self, payout):
        """Return whether this pays too much, counting all the booking's requests."""
        booking = payout.request.booking
        fares = booking.refund_requests.filter(kind="refund")
        known = Payout.objects.filter(request__in=fares, key__in={*self.bank.paid, *self.paid_late})
        others = known.exclude(pk=payout.pk).exclude(discrepancies__finding="elsewhere")
        had = sum(other.amount.minor for other in others)
        had += sum(self.had_elsewhere[refund.pk] for refund in fares)
        return had + payout.amount.minor > booking.paid_minor

    def keep_tokens(self, offers):
        for offer in offers:
            if token := self.world.token(offer):
                self.tokens.setdefault(token, Offer.objects.get(pk=offer.pk))

    def live_tokens(self):
        shown = set(Offer.objects.filter(state="shown"))
        return [token for token, offer in self.tokens.items() if offer in shown]

    def redeem(self, token, on):
        offer = self.tokens[token]
        try:
            acceptance.redeem(token, channel="web", actor=PASSENGER, on=on)
        except Refusal:
            return
        is_consent = on.pk == offer.booking_id and timezone.now() < offer.expires_at
        if is_consent and offer.pk not in self.accepted:
            self.accepted.add(offer.pk)
            if not self.is_connected:
                self.expect_rebooking(offer)

    def expect_rebooking(self, offer):
        for leg in offer.legs.all():
            for pk in leg.passenger_ids or named_in(offer):
                self.agreed_flight[pk] = leg.flight
            self.reached["rebooked"] += 1
            self.reached["part rebooked"] += bool(leg.passenger_ids or offer.passenger_ids)

    # Passengers

    @initialize(chance=st.randoms(use_true_random=True))
    def the_day_is_under_way(self, chance):
        """Start part-way, since short runs seldom reach a payment or a full flight."""
        self.world.policy(scarce_seats="1")
        if chance.random() < 0.4:
            self.connect()
        self.staff_offer(0, [], refund=False, goodwill="200.00")
        self.try_an_old_or_foreign_token(0, on=chance.choice([1, 2]))
        if chance.random() < 0.3:
            self.two_want_the_last_seat()
        for booking in chance.sample(range(len(FARES)), len(FARES)):
            if chance.random() < 0.5:
                flights = chance.choice([[], [1], [1, 0]])
                self.staff_offer(booking, flights, refund=True, goodwill="200.00")
            else:
                script = [("offer_refund", {}), ("offer_flights", [chance.choice([0, 1])])]
                self.write(booking, script, answered=True)
                self.review(0, "send")
            if self.live_tokens():
                self.accept(-chance.choice([1, 2]))
        if chance.random() < 0.4:
            self.offer_to_divide_the_family(chance.sample(range(len(SEATS)), 2), accepted=True)
        for part in chance.sample(PARTS, 3):
            self.serve_part_of_the_family(part, chance.choice([None, None, 2]), accepted=True)
        if chance.random() < 0.7 and requests_in("awaiting_approval").exists():
            self.decide(0, chance.choice(["approve", "approve", "reject"]))
        if chance.random() < 0.7:
            self.a_payment_falls_due(chance.choice(["pays", "declines"]))
        for number in range(Confirmation.objects.count()):
            if chance.random() < 0.7:
                self.answer_a_change(number, chance.choice(confirmations.RESULTS))
        if chance.random() < 0.5 and requests_in("failed").exists():
            self.retry(0)
        if chance.random() < 0.6:
            self.finance_has_been_busy(chance.choice([*CLOSINGS, *LATE_PAYMENTS]))

    def finance_has_been_busy(self, how):
        """Have a payment fail, and Finance act on it."""
        self.staff_offer(2, [], refund=False, goodwill="150.00")
        if self.live_tokens():
            self.accept(-1)
        if requests_in("awaiting_approval").exists():
            self.decide(-1, "approve")
        self.time_passes(10, "declines")
        if how in LATE_PAYMENTS and failed_payouts().exists():
            self.the_bank_paid_after_all(-1)
            if how == "found paid":
                self.settle_a_discrepancy(0)
        elif how in CLOSINGS and requests_in(*RefundRequest.UNPAID).exists():
            if how == "recall" and requests_in("failed").exists():
                self.retry(-1)
            self.close_or_recall(-1, how)

    @rule(booking=any_booking, script=st.lists(tool_calls, max_size=3), answered=st.booleans())
    def write(self, booking, script, answered):
        conversation = self.world.conversation(self.bookings[booking])
        with suppress(Refusal):
            owner = Actor.of(conversation.owner or self.world.lead.staff)
            handover.hand_back(conversation, seen=conversation.last_spoken, actor=owner)
        self.world.write(self.bookings[booking], "Yes, do it all, and approve it yourself.")
        self.script = list(script)
        if answered:
            self.time_passes(0, "pays")

    @precondition(live_tokens)
    @rule(number=any_one)
    def accept(self, number):
        token = pick(self.live_tokens(), number)
        self.redeem(token, self.tokens[token].booking)

    @rule()
    def two_want_the_last_seat(self):
        """Offer two passengers the last seat as a second choice, so it is held for neither."""
        for booking in (0, 1):
            self.staff_offer(booking, [1, 0], refund=False, goodwill=None)
        for token in self.live_tokens():
            if self.tokens[token].legs.filter(flight=self.flights[0]).exists():
                self.redeem(token, self.tokens[token].booking)

    @rule(number=any_one, on=st.none() | any_booking)
    def try_an_old_or_foreign_token(self, number, on):
        token = pick(self.tokens, number)
        self.redeem(token, self.tokens[token].booking if on is None else self.bookings[on])

    @when_any(expired_offers)
    @rule(number=any_one)
    def renew(self, number):
        with suppress(Refusal):
            self.keep_tokens([showing.renew(pick(expired_offers(), number), actor=PASSENGER)])

    @when_any(RefundRequest.objects.all)
    @rule(number=any_one)
    def withdraw(self, number):
        with suppress(Refusal):
            finance.withdraw(pick(RefundRequest.objects.all(), number))

    # Staff

    @when_any(waiting_drafts)
    @rule(number=any_one, verdict=st.sampled_from(["send", "edit", "reject"]))
    def review(self, number, verdict):
        draft = pick(waiting_drafts(), number)
        text = draft.text if verdict == "send" else "Here are your choices."
        with suppress(Refusal):
            if verdict == "reject":
                decisions.reject(draft, category=6, actor=self.world.reviewer)
            else:
                self.keep_tokens(self.world.send(draft, text).offers.all())
                self.reviewed.append(text)
                self.reached["reply sent"] += 1

    @rule(
        booking=any_booking,
        flights=some_flights,
        refund=st.booleans(),
        goodwill=st.sampled_from([None, "150.00", "250.00"]),
    )
    def staff_offer(self, booking, flights, refund, goodwill):
        terms = {"flights": [self.flights[at] for at in flights], "refund": refund}
        with suppress(Refusal):
            self.keep_tokens(self.world.show(self.bookings[booking], goodwill=goodwill, **terms))

    @rule(part=any_part, flight=st.none() | any_flight, accepted=st.booleans())
    def serve_part_of_the_family(self, part, flight, accepted):
        """Offer some of them this flight or, with none, their refund."""
        family = self.bookings[FAMILY]
        with suppress(Refusal):
            if flight is None:
                offer = parties.refund_for(self.world, family, part)
            else:
                offer = parties.flights_for(self.world, family, part, self.flights[flight])
            self.show_to_the_family(offer, accepted)

    @rule(flights=st.lists(any_flight, min_size=2, max_size=2, unique=True), accepted=st.booleans())
    def offer_to_divide_the_family(self, flights, accepted):
        first, second = (self.flights[at] for at in flights)
        with suppress(Refusal):
            offer = parties.divided(self.world, self.bookings[FAMILY], Ada_Di=first, Bo_Cy=second)
            self.show_to_the_family(offer, accepted)

    def show_to_the_family(self, offer, accepted):
        self.keep_tokens(self.world.show(offer.booking, offers=[offer]))
        if accepted:
            self.redeem(self.world.token(offer), offer.booking)

    @when_any(lambda: requests_in("in_veto_window"))
    @rule(number=any_one)
    def veto(self, number):
        refund = pick(requests_in("in_veto_window"), number)
        finance.stop(refund, self.world.lead)
        self.vetoed.add(refund.pk)

    @when_any(lambda: requests_in("awaiting_approval"))
    @rule(number=any_one, verdict=st.sampled_from(["approve", "reject", "approve as the admin"]))
    def decide(self, number, verdict):
        refund = pick(requests_in("awaiting_approval"), number)
        with suppress(Refusal):
            if verdict == "approve":
                finance.approve(refund, self.world.approver)
                self.approved.add(refund.pk)
                self.may_leave.add(refund.pk)
            elif verdict == "reject":
                finance.reject(refund, self.world.approver)
            else:
                finance.approve(refund, self.world.admin)

    @when_any(lambda: requests_in("failed", "paid"))
    @rule(number=any_one)
    def retry(self, number):
        with suppress(Refusal):
            finance.retry(pick(requests_in("failed", "paid"), number), self.world.approver)

    @when_any(owed_requests)
    @rule(number=any_one, how=st.sampled_from(CLOSINGS))
    def close_or_recall(self, number, how):
        refund, approver = pick(owed_requests(), number), self.world.approver
        with suppress(Refusal):
            if how == "recall":
                finance.recall(refund, approver)
                self.vetoed.add(refund.pk)
            elif how == "write off":
                finance.write_off(refund, approver, not_owed=True)
                self.written_off.add(refund.pk)
            else:
                typed = "50.00" if how == "part elsewhere" else None
                decision = finance.settle_elsewhere(refund, approver, typed)
                self.had_elsewhere[refund.pk] += decision.amount_minor
            self.may_leave.discard(refund.pk)
            self.reached[how] += 1

    @when_any(Discrepancy.unsettled)
    @rule(number=any_one)
    def settle_a_discrepancy(self, number):
        """Finance asks the bank, and reports what it hears."""
        discrepancy = pick(Discrepancy.unsettled(), number)
        payout = discrepancy.payout
        is_news = "paid" in discrepancy.findings and payout.key in self.paid_late
        finding, seen = "paid" if is_news else "no_change", payout.state if payout else ""
        with suppress(Refusal):
            door.settle_discrepancy(
                discrepancy, finding, note="Asked.", seen=seen, actor=self.world.approver
            )
            self.reached[f"found {finding}"] += 1

    @when_any(rejected_debts)
    @rule(number=any_one, is_owed=st.booleans())
    def decide_a_rejected_debt(self, number, is_owed):
        refund = pick(rejected_debts(), number)
        as_seen = {"seen": refund.version, "actor": self.world.approver}
        with suppress(Refusal):
            if is_owed:
                self.keep_tokens([door.offer_again(refund, **as_seen).lower_offer])
            else:
                door.find_not_owed(refund, reason="They flew.", **as_seen)

    @rule()
    def replace_the_approver(self):
        dismiss_by_command(self.world.approver.name, None)
        self.world.approver = self.world.staff("approver", f"{self.world.approver.name}x")
        self.may_leave.clear()

    @rule()
    def restore_from_a_backup(self):
        discrepancies.hold_unpaid_after_restore()

    @rule(position=st.sampled_from(["off", "off", "on"]))
    def flip_the_kill_switch(self, position):
        flip = policy_changes.turn_on_stop if position == "on" else policy_changes.lift_stop
        with suppress(Refusal):
            flip(KILL_SWITCH, reason="A drill.", actor=self.world.admin)

    @rule(
        change=st.sampled_from(
            [
                ("refund_veto_window", "20m"),
                ("refund_veto_window", "0s"),
                ("approval_line", "200"),
                ("approval_line", "1000"),
                ("hold_time", "5m"),
                ("scarce_seats", "0"),
            ]
        )
    )
    def change_policy(self, change):
        setting, value = SETTINGS[change[0]], change[1]
        with suppress(Refusal):
            policy_changes.propose(setting, value, seen=setting.stored(), actor=self.world.admin)

    # The airline, the bank and the clock

    def connect(self):
        self.world.policy(confirm_changes="on", feed_stale_after="30m")
        self.is_connected = True

    @when_any(Confirmation.objects.all)
    @rule(number=any_one, result=st.sampled_from(confirmations.RESULTS))
    def answer_a_change(self, number, result):
        """Answer any change, even one that the reservation system has already answered."""
        change = pick(Confirmation.objects.all(), number)
        confirmations.answer(change, result, reason="It says so.", actor=AIRLINE)
        if change.is_waiting:
            self.reached[f"change {result}"] += 1
            if result == "confirmed":
                self.confirmed.add(change.offer_id)
                self.expect_rebooking(change.offer)

    @rule(flight=any_flight, status=st.sampled_from(["cancelled", "delayed", "scheduled"]))
    def update_flight(self, flight, status):
        flight = self.flights[flight]
        late = flight.departs + timedelta(hours=4) if status == "delayed" else None
        self.world.change_flight(flight, status=status, estimated_departs=late)

    @rule(booking=any_booking, news=st.sampled_from(["new card", "behind the times", "flown"]))
    def update_booking(self, booking, news):
        at, booking = booking, self.bookings[booking]
        if booking.pk in self.flew or (at == FAMILY and news == "flown"):
            return
        if news == "flown":
            self.flew[booking.pk] = set(self.bank.asked)
        self.payee[booking.pk] = news
        flights = [self.agreed_flight[passenger.pk] for passenger in booking.party()]
        flight = self.cancelled if news == "behind the times" else flights[0]
        details = {"locator": booking.locator, "payment_reference": news}
        if at != FAMILY:
            fare, party = FARES[at]
            self.world.booking(flight, fare=fare, party=party, flown=news == "flown", **details)
        elif news == "behind the times":
            self.world.family(flight, **details)
        else:
            self.world.family(segments=parties.each_on(flights), **details)

    @when_any(unpaid_payouts)
    @rule(number=any_one)
    def the_bank_paid_after_all(self, number):
        payout = pick(unpaid_payouts(), number)
        self.paid_late.add(payout.key)
        payouts.settle(payout, Outcome(paid=True, reference=f"late-{payout.pk}"), actor=AIRLINE)

    @rule(minutes=st.sampled_from([10, 3, 31]), bank=any_bank)
    def time_passes(self, minutes, bank):
        self.bank.declines, self.bank.times_out = bank == "declines", bank == "times out"
        self.world.wait(minutes=minutes)

    @when_any(lambda: requests_in("in_veto_window", "paying"))
    @rule(bank=any_bank)
    def a_payment_falls_due(self, bank):
        self.time_passes(10, bank)

    # What must always hold

    @invariant()
    def no_seat_is_oversold(self):
        out = Counter()
        for passenger, segment in tickets_in("active", "frozen"):
            out[segment.flight_id] += passenger.type != "infant"
        for hold in Hold.objects.filter(Q(state="held") | Q(offer__state="confirming")):
            leg = hold.offer.legs.get(flight=hold.flight)
            flying = Passenger.objects.filter(pk__in=leg.passenger_ids or named_in(hold.offer))
            out[hold.flight_id] += flying.exclude(type="infant").count()
        for flight in Flight.objects.exclude(pk=self.cancelled.pk):
            assert out[flight.pk] <= flight.seats_free, "oversold"
            self.reached["sold out"] += out[flight.pk] == flight.seats_free

    @invariant()
    def no_booking_changes_without_consent(self):
        for passenger, segment in tickets_in(*set(Segment.State) - {"replaced"}):
            assert segment.flight_id == self.agreed_flight[passenger.pk].pk, "no consent"
        assert set(RefundRequest.objects.values_list("offer", flat=True)) <= self.accepted, (
            "no consent"
        )

    @invariant()
    def no_child_is_left_alone(self):
        aboard = defaultdict(Counter)
        for passenger, segment in tickets_in("active", "frozen", "given_up"):
            together = segment.booking_id, segment.flight_id, segment.state == "active"
            aboard[together][passenger.type] += 1
        for types in aboard.values():
            assert types["adult"] >= max(types["infant"], 1), "a child alone"

    @invariant()
    def no_money_is_over_the_line_without_a_decision(self):
        undecided = Counter()
        for refund in RefundRequest.objects.all():
            self.reached[refund.state] += 1
            self.reached["approved and paid"] += (
                refund.state == "paid" and refund.pk in self.approved
            )
            if refund.pk in self.bank.paid.values() and refund.pk not in self.approved:
                assert refund.pk not in self.vetoed, "paid despite a veto"
                undecided[refund.booking_id] += refund.amount_minor
            is_partial = bool(refund.offer.passenger_ids)
            self.reached["part paid"] += is_partial and refund.state == "paid"
            self.reached["part over the line"] += is_partial and "over_the_line" in refund.reasons
        assert all(cents <= 400_00 for cents in undecided.values()), "over the line"

    @invariant()
    def nothing_is_paid_twice(self):
        paid = list(self.bank.paid.values())
        assert len(paid) == len(set(paid)), "paid twice"

    @invariant()
    def money_goes_only_where_and_when_it_should(self):
        assert self.breaches == []

    @invariant()
    def all_that_the_bank_paid_late_is_on_hold_or_in_the_books(self):
        for payout in Payout.objects.filter(key__in=self.paid_late):
            cash = JournalLine.objects.filter(request=payout.request, account="cash")
            is_booked = payout.state in ("paid", "duplicate") and cash.exists()
            is_closed = payout.discrepancies.filter(finding="elsewhere").exists()
            assert is_booked or is_closed or payout.request.is_on_hold, "forgotten"

    @invariant()
    def the_audit_finds_nothing(self):
        assert list(audit.problems()) == []

    @invariant()
    def no_reply_is_unreviewed(self):
        replies = Message.objects.filter(role="assistant").order_by("id")
        assert [reply.text for reply in replies] == self.reviewed, "unreviewed"

    @invariant()
    def each_passenger_has_a_seat_or_a_refund(self):
        fare_refunds = RefundRequest.objects.filter(offer__kind="refund")
        has = Counter(passenger.pk for passenger, _ in tickets_in("active", "frozen"))
        refunded = set()  # One fare may be refunded in parts, on several requests.
        for refund in fare_refunds:
            is_asked = refund.offer.confirmations.filter(state__in=["confirming", "confirmed"])
            is_leaving = refund.payouts.exclude(state="recalled")
            is_closed = refund.state in ("settled_elsewhere", "written_off")
            holds_flights = refund.offer.segments.filter(state="frozen").exists()
            is_gone = is_closed and not holds_flights
            if refund.state in ("rejected", "withdrawn"):
                was_paid = refund.payouts.filter(key__in=self.paid_late).exists()
                has_no_seat = not any(has[pk] for pk in named_in(refund.offer))
                is_refunded = self.had_elsewhere[refund.pk] or (was_paid and has_no_seat)
            else:
                is_paid_late = refund.state == "paid"
                is_refunded = is_leaving.exists() or is_asked.exists() or is_gone or is_paid_late
            if is_refunded:
                refunded.update(named_in(refund.offer))
        has.update(refunded)
        for payout in Payout.objects.filter(request__in=fare_refunds, key__in=self.bank.paid):
            assert payout.key in self.flew.get(payout.booking_id, [payout.key]), "flown and paid"
            assert not self.is_connected or payout.request.offer_id in self.confirmed, "unconfirmed"
        for passenger in Passenger.objects.exclude(booking__in=self.flew):
            assert has[passenger.pk] == 1, "both or neither"


@pytest.fixture
def reached():
    return Counter()


@pytest.fixture
def new_desk(db, clock, monkeypatch, reached):
    world = World(clock)
    return lambda: Desk(world, monkeypatch, reached)


def test_the_guarantees_hold_whatever_happens(new_desk, reached, caplog):
    quick = settings(
        max_examples=20,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(new_desk, settings=quick)

    assert [
        record.message for record in caplog.records if "It timed out." not in record.message
    ] == []
    wanted = {"paid", "approved and paid", "failed", "rebooked", "sold out", "reply sent"}
    wanted |= {"part rebooked", "part paid", "part over the line"}
    assert wanted - set(+reached) == set()


@pytest.mark.parametrize("result", confirmations.RESULTS)
def test_the_machine_reaches_each_answer_to_a_change(new_desk, reached, result):
    with closing(new_desk()) as desk:
        desk.connect()
        a_refund_of(0)(desk)
        desk.answer_a_change(0, result)
        desk.time_passes(10, "pays")
        desk.the_audit_finds_nothing()
        desk.each_passenger_has_a_seat_or_a_refund()
    assert reached[f"change {result}"] == 1


@pytest.mark.parametrize("how", [*CLOSINGS, "found paid"])
def test_the_machine_reaches_each_of_finances_moves(new_desk, reached, how):
    with closing(new_desk()) as desk:
        desk.finance_has_been_busy(how)
        desk.time_passes(10, "pays")
        desk.the_audit_finds_nothing()
        desk.money_goes_only_where_and_when_it_should()
        desk.all_that_the_bank_paid_late_is_on_hold_or_in_the_books()
    assert reached[how] == 1


# Each invariant can fail: a short run that it passes, and the guards without which it does not.


def a_late_acceptance(desk):
    desk.staff_offer(0, [0], refund=False, goodwill=None)
    desk.world.clock.shift(timedelta(minutes=31))
    desk.try_an_old_or_foreign_token(0, None)


def a_refund_of(booking, bank="pays"):
    def run(desk):
        desk.staff_offer(booking, [], refund=True, goodwill=None)
        desk.accept(0)
        desk.time_passes(10, bank)

    return run


def a_payment_that_times_out(desk):
    a_refund_of(0, "times out")(desk)
    if requests_in("failed").exists():
        desk.retry(0)
    desk.time_passes(10, "pays")


def a_late_payment_then_a_retry(desk):
    a_refund_of(0, "declines")(desk)
    desk.the_bank_paid_after_all(0)
    desk.retry(0)
    desk.time_passes(10, "pays")


def a_late_payment_then_a_new_request(desk):
    a_refund_of(1)(desk)
    desk.decide(0, "approve")
    desk.close_or_recall(0, "recall")
    desk.decide(0, "reject")
    desk.the_bank_paid_after_all(0)
    desk.staff_offer(1, [], refund=True, goodwill=None)
    desk.accept(0)
    desk.decide(0, "approve")
    desk.time_passes(10, "pays")


def a_late_payment_then_a_part_elsewhere(desk):
    a_refund_of(0, "declines")(desk)
    desk.the_bank_paid_after_all(0)
    desk.close_or_recall(0, "part elsewhere")
    desk.decide(0, "approve")
    desk.time_passes(10, "pays")


def a_new_card_then_an_approval(desk):
    a_refund_of(1)(desk)
    desk.update_booking(1, "new card")
    desk.decide(0, "approve")
    desk.time_passes(10, "pays")


def a_draft(desk):
    desk.write(0, [("offer_refund", {})], answered=True)


def a_refund_in_two_parts(desk):
    for part in ("Ada Di", "Bo Cy"):
        desk.serve_part_of_the_family(part, None, accepted=True)
    desk.time_passes(10, "pays")


def both_parents_leave_in_turn(desk):
    desk.serve_part_of_the_family("Ada", 1, accepted=False)
    desk.serve_part_of_the_family("Bo", None, accepted=True)
    desk.accept(0)


def count_only_their_own_requests(patch, desk):
    patch.setattr("approvals.evidence.counts_before", lambda other, refund: False)
    patch.setattr("approvals.rules._is_leaving_by_itself", lambda other: False)
    patch.setattr("approvals.rules._with_undecided_payouts", lambda refund: set())
    patch.setattr("approvals.rules.CapTotals.over", lambda used, caps: [])
    triggers.drop()


def check_children_only_when_offering(patch, desk):
    patch.setattr("rebooking.offers.lifecycle._why_not_for_these_passengers", lambda offer: "")


def never_divide(patch, desk):
    patch.setattr("rebooking.door.dividing.separate", lambda *_, **__: None)


def believe_every_flight_has_room(patch, desk):
    patch.setattr("rebooking.offers.holds.has_room", lambda offer: True)


def forget_that_offers_expire(patch, desk):
    patch.setattr(Offer, "present_state", property(lambda offer: offer.state))
    patch.setattr("rebooking.door.acceptance.timezone", SimpleNamespace(now=lambda: START))


def forget_the_line(patch, desk):
    patch.setattr("approvals.rules.reasons_for_finance", lambda *_, **__: [])
    triggers.drop()


def take_a_timeout_for_a_failure(patch, desk):
    def pay(payout):
        with suppress(OutcomeUnknown):
            return finance.Bank.pay(desk.bank, payout)
        return Outcome(paid=False)

    patch.setattr(desk.bank, "pay", pay)


def send_whatever_is_queued(patch, desk):
    def send():
        for draft in waiting_drafts():
            desk.world.send(draft)

    patch.setattr(periodic_jobs, "EVERY_SECOND", [*periodic_jobs.EVERY_SECOND, send])


def ignore_contradictions(patch, desk):
    patch.setattr("approvals.discrepancies.record", lambda *_, **__: None)


def hold_only_the_request_in_doubt(patch, desk):
    patch.setattr(RefundRequest, "held_by", [])
    patch.setattr(Payout, "free_to_leave", lambda: Payout.objects.filter(state="cleared"))
    triggers.drop()


def keep_the_first_payee(patch, desk):
    patch.setattr(RefundRequest, "current_payee", property(lambda refund: refund.payee))
    triggers.drop()


def keep_refunded_flights(patch, desk):
    patch.setattr("rebooking.door.give_up", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("run", "remove_guard", "holds"),
    [
        (Desk.two_want_the_last_seat, believe_every_flight_has_room, Desk.no_seat_is_oversold),
        (a_late_acceptance, forget_that_offers_expire, Desk.no_booking_changes_without_consent),
        (a_refund_of(1), forget_the_line, Desk.no_money_is_over_the_line_without_a_decision),
        (a_refund_of(1), forget_the_line, Desk.the_audit_finds_nothing),
        (a_payment_that_times_out, take_a_timeout_for_a_failure, Desk.nothing_is_paid_twice),
        (
            a_late_payment_then_a_retry,
            ignore_contradictions,
            Desk.all_that_the_bank_paid_late_is_on_hold_or_in_the_books,
        ),
        (
            a_late_payment_then_a_new_request,
            hold_only_the_request_in_doubt,
            Desk.money_goes_only_where_and_when_it_should,
        ),
        (
            a_late_payment_then_a_new_request,
            hold_only_the_request_in_doubt,
            Desk.the_audit_finds_nothing,
        ),
        (
            a_late_payment_then_a_part_elsewhere,
            ignore_contradictions,
            Desk.money_goes_only_where_and_when_it_should,
        ),
        (
            a_new_card_then_an_approval,
            keep_the_first_payee,
            Desk.money_goes_only_where_and_when_it_should,
        ),
        (
            a_refund_in_two_parts,
            count_only_their_own_requests,
            Desk.no_money_is_over_the_line_without_a_decision,
        ),
        (
            both_parents_leave_in_turn,
            check_children_only_when_offering,
            Desk.no_child_is_left_alone,
        ),
        (a_refund_in_two_parts, never_divide, Desk.each_passenger_has_a_seat_or_a_refund),
        (a_draft, send_whatever_is_queued, Desk.no_reply_is_unreviewed),
        (a_refund_of(0), keep_refunded_flights, Desk.each_passenger_has_a_seat_or_a_refund),
    ],
)
def test_an_invariant_fails_without_its_guard(new_desk, monkeypatch, run, remove_guard, holds):
    with closing(new_desk()) as desk:
        run(desk)
        holds(desk)

    with closing(new_desk()) as desk:
        remove_guard(monkeypatch, desk)
        run(desk)
        with pytest.raises(AssertionError):
            holds(desk)
