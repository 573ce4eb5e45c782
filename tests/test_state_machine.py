"""Everything that anyone can do, in any order, on three bookings that compete for three seats.

The machine keeps its own record of what people consented to, decided and reviewed. Its invariants
compare that with the rows and the bank. Only the audit's uses any of the desk's own sums.
"""

from collections import Counter
from contextlib import closing, suppress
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

from approvals.books import audit
from approvals.gateways.base import Outcome, Unknown
from approvals.models import Payout, RefundRequest
from rebooking import door as booking_door
from rebooking import showing
from rebooking.core import triggers, work
from rebooking.core.actors import PASSENGER, Actor
from rebooking.core.errors import Refusal
from rebooking.core.policy import KILL_SWITCH, SETTINGS, changes
from rebooking.door import confirmations
from rebooking.models import Confirmation, Flight, Hold, Offer, Segment
from review import handover
from review.models import Draft, Message
from review.queue import decisions
from tests.agent.stand_in import put_in_place
from tests.approvals import finance
from tests.world import AIRLINE, START, World

FARES = [("250.00", 1), ("400.01", 1), ("200.00", 2)]
SEATS = [1, 2]

any_booking = st.sampled_from(range(len(FARES)))
any_flight = st.sampled_from(range(len(SEATS)))
some_flights = st.lists(any_flight, max_size=2, unique=True)
any_one = st.sampled_from(range(12))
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


def waiting_drafts():
    return Draft.objects.filter(state="waiting")


def expired_offers():
    return Offer.objects.filter(state="expired").exclude(shown_at=None)


def when_any(rows):
    return precondition(lambda _: rows().exists())


class Desk(RuleBasedStateMachine):
    def __init__(self, world, patch, reached):
        super().__init__()
        self.undo = transaction.atomic()
        self.undo.__enter__()
        world.clock.move_to(START)
        self.world, self.reached = world, reached
        self.bank = finance.Bank().open(patch)
        self.script = []
        put_in_place(patch, self.unruly_model)

        self.cancelled = world.cancelled_flight()
        self.flights = [world.flight(seats=seats) for seats in SEATS]
        self.bookings = [world.booking(self.cancelled, fare=f, party=n) for f, n in FARES]
        self.party = {each.pk: n for each, (_, n) in zip(self.bookings, FARES, strict=True)}

        self.tokens = {}
        self.agreed_flight = dict.fromkeys(self.party, self.cancelled)
        self.accepted, self.approved, self.vetoed = set(), set(), set()
        self.flew = {}  # For each booking reported flown, the payouts that had left by then.
        self.reviewed = []
        self.is_connected = False
        self.confirmed = set()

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
            booking_door.redeem(token, channel="web", actor=PASSENGER, on=on)
        except Refusal:
            return
        is_consent = on.pk == offer.booking_id and timezone.now() < offer.expires_at
        if is_consent and offer.pk not in self.accepted:
            self.accepted.add(offer.pk)
            if not self.is_connected:
                self.expect_rebooking(offer)

    def expect_rebooking(self, offer):
        for leg in offer.legs.all():
            self.agreed_flight[offer.booking_id] = leg.flight
            self.reached["rebooked"] += 1

    # Passengers

    @initialize(chance=st.randoms(use_true_random=True))
    def the_day_is_under_way(self, chance):
        """Short runs from an empty desk would seldom get as far as a payment or a full flight."""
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
        if chance.random() < 0.7 and requests_in("awaiting_approval").exists():
            self.decide(0, chance.choice(["approve", "approve", "reject"]))
        if chance.random() < 0.7:
            self.a_payment_falls_due(chance.choice(["pays", "declines"]))
        for number in range(Confirmation.objects.count()):
            if chance.random() < 0.7:
                self.answer_a_change(number, chance.choice(confirmations.RESULTS))
        if chance.random() < 0.5 and requests_in("failed").exists():
            self.retry(0)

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
        """It is the second choice of both, so both are offered it and it is held for neither."""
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
            elif verdict == "reject":
                finance.reject(refund, self.world.approver)
            else:
                finance.approve(refund, self.world.admin)

    @when_any(lambda: requests_in("failed", "paid"))
    @rule(number=any_one)
    def retry(self, number):
        with suppress(Refusal):
            finance.retry(pick(requests_in("failed", "paid"), number), self.world.approver)

    @rule(position=st.sampled_from(["off", "off", "on"]))
    def flip_the_kill_switch(self, position):
        flip = changes.throw if position == "on" else changes.lift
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
            changes.propose(setting, value, seen=setting.stored(), actor=self.world.admin)

    # The airline, the bank and the clock

    def connect(self):
        self.world.policy(confirm_changes="on", feed_stale_after="30m")
        self.is_connected = True

    @when_any(Confirmation.objects.all)
    @rule(number=any_one, result=st.sampled_from(confirmations.RESULTS))
    def answer_a_change(self, number, result):
        """Any change: one that waits, or one that it has answered, perhaps the other way."""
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
        (fare, party), booking = FARES[booking], self.bookings[booking]
        flight = self.cancelled if news == "behind the times" else self.agreed_flight[booking.pk]
        if booking.pk in self.flew:
            return
        if news == "flown":
            self.flew[booking.pk] = set(self.bank.asked)
        details = {"locator": booking.locator, "payment_reference": news, "party": party}
        self.world.booking(flight, fare=fare, flown=news == "flown", **details)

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
        for segment in Segment.objects.filter(state__in=["active", "frozen"]):
            out[segment.flight_id] += self.party[segment.booking_id]
        promised = Hold.objects.filter(Q(state="held") | Q(offer__state="confirming"))
        for flight, booking in promised.values_list("flight", "offer__booking"):
            out[flight] += self.party[booking]
        for flight in Flight.objects.exclude(pk=self.cancelled.pk):
            assert out[flight.pk] <= flight.seats_free, "oversold"
            self.reached["sold out"] += out[flight.pk] == flight.seats_free

    @invariant()
    def no_booking_changes_without_consent(self):
        for segment in Segment.objects.exclude(state="replaced"):
            assert segment.flight_id == self.agreed_flight[segment.booking_id].pk, "no consent"
        assert set(RefundRequest.objects.values_list("offer", flat=True)) <= self.accepted, (
            "no consent"
        )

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
        assert all(cents <= 400_00 for cents in undecided.values()), "over the line"

    @invariant()
    def nothing_is_paid_twice(self):
        paid = list(self.bank.paid.values())
        assert len(paid) == len(set(paid)), "paid twice"

    @invariant()
    def the_audit_finds_nothing(self):
        assert list(audit.problems()) == []

    @invariant()
    def no_reply_is_unreviewed(self):
        replies = Message.objects.filter(role="assistant").order_by("id")
        assert [reply.text for reply in replies] == self.reviewed, "unreviewed"

    @invariant()
    def each_booking_has_its_seat_or_its_refund(self):
        fare_refunds = RefundRequest.objects.filter(offer__kind="refund")
        has = Counter(
            segment.booking_id for segment in Segment.objects.filter(state__in=["active", "frozen"])
        )
        for refund in fare_refunds.exclude(state__in=["rejected", "withdrawn"]):
            is_asked = refund.offer.confirmations.filter(state__in=["confirming", "confirmed"])
            is_leaving = refund.payouts.exclude(state="recalled")
            has[refund.booking_id] += is_leaving.exists() or is_asked.exists()
        for payout in Payout.objects.filter(request__in=fare_refunds, key__in=self.bank.paid):
            assert payout.key in self.flew.get(payout.booking_id, [payout.key]), "flown and paid"
            assert not self.is_connected or payout.request.offer_id in self.confirmed, "unconfirmed"
        for booking in self.party.keys() - self.flew:
            assert has[booking] == 1, "both or neither"


@pytest.fixture
def reached():
    return Counter()


@pytest.fixture
def new_desk(db, clock, monkeypatch, reached):
    world = World(clock)
    return lambda: Desk(world, monkeypatch, reached)


def test_the_guarantees_hold_whatever_happens(new_desk, reached, caplog):
    quick = settings(
        max_examples=10,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(new_desk, settings=quick)

    assert [each.message for each in caplog.records if "It timed out." not in each.message] == []
    wanted = {"paid", "approved and paid", "failed", "rebooked", "sold out", "reply sent"}
    wanted |= {"change confirmed", "change refused"}
    assert wanted - set(+reached) == set()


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


def a_draft(desk):
    desk.write(0, [("offer_refund", {})], answered=True)


def believe_every_flight_has_room(patch, desk):
    patch.setattr("rebooking.holds.has_room", lambda offer: True)


def forget_that_offers_expire(patch, desk):
    patch.setattr(Offer, "present_state", property(lambda offer: offer.state))
    patch.setattr("rebooking.door.timezone", SimpleNamespace(now=lambda: START))


def forget_the_line(patch, desk):
    patch.setattr("approvals.limits.reasons_for_finance", lambda *_, **__: [])
    triggers.drop()


def take_a_timeout_for_a_failure(patch, desk):
    def pay(payout):
        with suppress(Unknown):
            return finance.Bank.pay(desk.bank, payout)
        return Outcome(paid=False)

    patch.setattr(desk.bank, "pay", pay)


def send_whatever_is_queued(patch, desk):
    def send():
        for draft in waiting_drafts():
            desk.world.send(draft)

    patch.setattr(work, "_sweeps", [*work._sweeps, send])


def keep_refunded_flights(patch, desk):
    patch.setattr(booking_door, "give_up", lambda *_, **__: None)


@pytest.mark.parametrize(
    ("run", "remove_guard", "holds"),
    [
        (Desk.two_want_the_last_seat, believe_every_flight_has_room, Desk.no_seat_is_oversold),
        (a_late_acceptance, forget_that_offers_expire, Desk.no_booking_changes_without_consent),
        (a_refund_of(1), forget_the_line, Desk.no_money_is_over_the_line_without_a_decision),
        (a_refund_of(1), forget_the_line, Desk.the_audit_finds_nothing),
        (a_payment_that_times_out, take_a_timeout_for_a_failure, Desk.nothing_is_paid_twice),
        (a_draft, send_whatever_is_queued, Desk.no_reply_is_unreviewed),
        (a_refund_of(0), keep_refunded_flights, Desk.each_booking_has_its_seat_or_its_refund),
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
