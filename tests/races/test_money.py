from functools import partial

import pytest
from django.db import IntegrityError, transaction

from approvals import batches, door, payouts
from approvals.models import Decision, Payout
from approvals.results import Outcome
from rebooking.config import periodic_jobs
from rebooking.core import jobs, triggers, veto
from rebooking.core.errors import Stale
from rebooking.core.models import Countdown, Event
from tests.approvals import finance
from tests.approvals.finance import Bank, payout_states, standing
from tests.world import AIRLINE, fresh

pytestmark = pytest.mark.postgresql


@pytest.fixture
def due(desk):
    """An automatic refund whose window has just ended, which no periodic job has noticed yet."""
    refund = desk.refund()
    desk.clock.shift(600)
    return refund


@pytest.fixture
def countdowns_can_end_twice(monkeypatch):
    def end(countdown, state, **fields):
        return Countdown.objects.filter(pk=countdown.pk).update(state=state, **fields)

    monkeypatch.setattr(veto, "_end", end)


class TestAVetoAgainstTheDeadline:
    @pytest.fixture
    def run(self, desk, race, due):
        def run(*order):
            actions = {"veto": partial(finance.stop, due, desk.lead), "deadline": veto.finish_due}
            outcomes = race(*map(actions.get, order), pause_after="rebooking.core.veto._end")
            desk.settle()
            too_late = isinstance(outcomes[order.index("veto")], Stale)
            return "too late" if too_late else "vetoed", payout_states(due)

        return run

    @pytest.mark.parametrize("locked", [True, False])
    def test_exactly_one_wins_even_without_the_bookings_lock(self, run, locked, request):
        if not locked:
            request.getfixturevalue("no_booking_lock")
        assert run("veto", "deadline") == ("vetoed", [])

    def test_a_veto_that_loses_is_told_so(self, run):
        assert run("deadline", "veto") == ("too late", ["paid"])

    def test_without_the_conditional_update_a_vetoed_refund_is_paid(
        self, run, countdowns_can_end_twice
    ):
        assert run("veto", "deadline") == ("vetoed", ["paid"])


class TestTwo250DollarRequestsOnOneBooking:
    @pytest.fixture
    def booking(self, desk):
        return desk.booking(fare="250.00")

    @pytest.fixture
    def ask_for_both(self, desk, race, booking):
        offers = desk.show(booking, refund=True, goodwill="250.00")
        accept = [partial(desk.redeem, desk.token(offer)) for offer in offers]
        return partial(race, *accept, pause_after="approvals.rules.reasons_for_finance")

    @pytest.fixture
    def pay_both_unchecked(self, desk, race, booking):
        refunds = [desk.refund(booking=booking), desk.goodwill(booking, "250.00")]
        insert = transaction.atomic(lambda refund: Payout.objects.create(request=refund))
        inserts = [partial(insert, refund) for refund in refunds]
        return partial(race, *inserts, pause_after="approvals.models.Payout.save")

    def standings(self, booking):
        return [standing(refund) for refund in booking.refund_requests.all()]

    def test_the_second_goes_to_finance(self, ask_for_both, booking):
        ask_for_both()
        assert self.standings(booking) == ["in_veto_window", "awaiting_approval over_the_line"]

    def test_without_the_locks_both_skip_finance_until_the_check_at_payment(
        self, desk, ask_for_both, booking, no_booking_lock, no_caps_lock
    ):
        ask_for_both()
        assert self.standings(booking) == ["in_veto_window", "in_veto_window"]
        desk.wait(minutes=10)
        assert self.standings(booking) == ["paid", "awaiting_approval over_the_line"]

    def test_with_no_code_in_the_way_the_database_refuses_the_second(self, pay_both_unchecked):
        _, second = pay_both_unchecked()
        assert isinstance(second, IntegrityError)
        assert "over the line" in str(second)

    def test_without_the_trigger_too_both_are_cleared(self, pay_both_unchecked):
        triggers.drop()
        pay_both_unchecked()
        assert Payout.objects.count() == 2


class TestTwoApproversAtOnce:
    @pytest.fixture
    def against_an_approval(self, desk, race):
        refund, colleague = desk.refund("500.00"), desk.staff("approver", "colleague")

        def run(decide):
            _, second = race(
                partial(finance.approve, refund, desk.approver),
                partial(decide, refund, colleague),
                pause_after="approvals.rules.Mandate.why_cannot_reject",  # Both pass here.
            )
            desk.settle()
            verdicts = [decision.verdict for decision in refund.decisions.all()]
            assert payout_states(refund) == ["recalled" if "rejected" in verdicts else "paid"]
            return type(second), verdicts

        return run

    @pytest.mark.parametrize("decide", [finance.approve, finance.reject])
    def test_the_second_is_told_that_it_has_been_decided(self, against_an_approval, decide):
        assert against_an_approval(decide) == (Stale, ["approved"])

    def test_without_the_bookings_lock_both_decide_and_only_the_check_at_payment_stops_it(
        self, against_an_approval, no_booking_lock
    ):
        assert against_an_approval(finance.reject)[1] == ["approved", "rejected"]

    def test_without_the_bookings_lock_a_rejection_stops_a_later_approval_too(
        self, desk, race, no_booking_lock
    ):
        refund, colleague = desk.refund("500.00"), desk.staff("approver", "colleague")
        race(
            partial(finance.approve, refund, desk.approver),
            partial(finance.reject, refund, colleague),
            pause_after="approvals.rules.Mandate.why_cannot_approve",
        )
        desk.settle()
        assert [decision.verdict for decision in refund.decisions.all()] == ["rejected", "approved"]
        assert (fresh(refund).state, payout_states(refund)) == ("rejected", [])

    def test_without_the_bookings_lock_a_constraint_still_stops_a_second_payout(
        self, against_an_approval, no_booking_lock
    ):
        assert against_an_approval(finance.approve) == (IntegrityError, ["approved"])


class TestTwoSweepersAtOnce:
    @pytest.fixture
    def both_sweep(self, race, due):
        return partial(
            race, veto.finish_due, veto.finish_due, pause_after="rebooking.core.veto._end"
        )

    def test_a_countdown_ends_once(self, both_sweep, due, caplog):
        both_sweep()
        assert Event.objects.filter(kind="countdown.elapsed").count() == 1
        assert (payout_states(due), caplog.text) == (["cleared"], "")

    def test_without_the_conditional_update_only_a_constraint_stops_a_second_payout(
        self, both_sweep, due, countdowns_can_end_twice, caplog
    ):
        both_sweep()
        assert "a_request_pays_once" in caplog.text
        assert payout_states(due) == ["cleared"]


class TestTwoWorkersForOnePayout:
    @pytest.fixture
    def both_pay(self, race, due, monkeypatch):
        def both_pay():
            bank = Bank().open(monkeypatch)
            periodic_jobs.run_every_second()
            pay = partial(payouts.pay, due.payouts.get().pk)
            race(pay, pay, pause_after="approvals.door.let_go")
            return len(bank.asked), len(bank.paid)

        return both_pay

    def test_the_gateway_is_asked_once(self, both_pay):
        assert both_pay() == (1, 1)

    def test_without_the_lease_it_is_asked_twice_but_with_one_key(self, both_pay, monkeypatch):
        monkeypatch.setattr(jobs, "lease", lambda model, pk, length: model.objects.get(pk=pk))
        assert both_pay() == (2, 1)


class TestTwoCollectionsAtOnce:
    @pytest.fixture
    def both_collect(self, race, due, settings):
        settings.DESK_PAYMENTS = "external"
        periodic_jobs.run_every_second()
        collect = partial(payouts.collect, actor=AIRLINE)
        return partial(race, collect, collect, pause_after="approvals.rules.reasons_for_finance")

    def test_a_payout_is_handed_to_one(self, both_collect):
        assert [len(batch) for batch in both_collect()] == [1, 0]

    def test_without_the_locks_it_is_handed_to_both(
        self, both_collect, no_booking_lock, no_caps_lock
    ):
        assert [len(batch) for batch in both_collect()] == [1, 1]


class TestLocksAreTakenInOneOrder:
    """Otherwise PostgreSQL finds a deadlock, and someone is shown an error."""

    def test_by_a_veto_and_a_withdrawal(self, desk, race):
        refund = desk.refund()
        both = partial(finance.stop, refund, desk.lead), partial(finance.withdraw, refund)
        assert race(*both, pause_after="rebooking.core.veto._end") == [None, None]

    def test_by_two_batches_of_the_same_requests(self, desk, race):
        ids = [desk.refund("500").pk, desk.refund("500").pk]
        seen, colleague = (
            batches.sheet(ids, desk.approver.staff).seen,
            desk.staff("approver", "two"),
        )
        both = (
            partial(door.approve_together, rows, typed={"USD": "1000"}, actor=approver)
            for rows, approver in ((seen, desk.approver), (dict(reversed(seen.items())), colleague))
        )
        outcomes = race(*both, pause_after="approvals.batches.read")
        assert list(map(type, outcomes)) == [door.Approved, Stale]
        assert (Decision.objects.count(), Payout.objects.count()) == (2, 2)


class TestFinanceAgainstACollection:
    """Finance stops a cleared payout at the moment that the airline collects it."""

    @pytest.fixture
    def cleared(self, due, settings):
        settings.DESK_PAYMENTS = "external"
        periodic_jobs.run_every_second()
        return due

    @pytest.fixture(params=[finance.recall, finance.settle_elsewhere])
    def stop(self, desk, cleared, request):
        return partial(request.param, cleared, desk.approver)

    collect = staticmethod(partial(payouts.collect, actor=AIRLINE))

    def test_if_finance_is_first_nothing_leaves(self, race, cleared, stop):
        _, collected = race(stop, self.collect, pause_after="approvals.door._require_reason")
        assert (collected, payout_states(cleared)) == ([], ["recalled"])

    def test_if_it_is_second_it_is_told_so(self, race, cleared, stop):
        _, stopped = race(self.collect, stop, pause_after="approvals.door._objections")
        assert (type(stopped), payout_states(cleared)) == (Stale, ["sent"])

    def test_without_the_bookings_lock_finance_is_told_it_stopped_what_has_left(
        self, race, cleared, stop, no_booking_lock, no_caps_lock
    ):
        stopped, collected = race(stop, self.collect, pause_after="approvals.door._require_reason")
        assert (isinstance(stopped, Decision), len(collected)) == (True, 1)


class TestALateResultAgainstFinance:
    @pytest.fixture
    def failed(self, due, settings):
        settings.DESK_PAYMENTS = "external"
        periodic_jobs.run_every_second()
        [payout] = payouts.collect(actor=AIRLINE)
        return payouts.settle(payout, Outcome(paid=False), actor=AIRLINE)

    @pytest.fixture
    def paid_after_all(self, failed):
        return partial(payouts.settle, failed, Outcome(paid=True), actor=AIRLINE)

    @pytest.mark.parametrize("retry_is_first", [False, True])
    def test_a_retry_never_leaves(self, desk, race, due, paid_after_all, retry_is_first):
        retry = partial(finance.retry, due, desk.approver)
        both = (retry, paid_after_all) if retry_is_first else (paid_after_all, retry)
        race(*both, pause_after="approvals.requests.get_locked")
        assert (payouts.collect(actor=AIRLINE), len(finance.unsettled(due))) == ([], 1)

    @pytest.fixture
    def two_findings(self, desk, race, due, paid_after_all):
        paid_after_all()
        colleague = desk.staff("approver", "colleague")
        return lambda: race(
            partial(finance.find, due, "no_change", desk.approver),
            partial(finance.find, due, "paid", colleague),
            pause_after="approvals.door._require_reason",
        )

    def test_of_two_findings_the_second_is_told_that_it_is_settled(self, two_findings, due):
        assert (type(two_findings()[1]), payout_states(due)) == (Stale, ["failed"])

    def test_without_the_bookings_lock_the_database_refuses_it(self, two_findings, no_booking_lock):
        assert "settled once" in str(two_findings()[1])


def test_a_part_settled_twice_at_once_counts_once(desk, race):
    refund = desk.refund("500.00")
    settle = partial(finance.settle_elsewhere, refund, desk.approver, "100", seen=refund.version)
    _, second = race(settle, settle, pause_after="approvals.door._require_reason")
    assert (type(second), fresh(refund).elsewhere_minor) == (Stale, 100_00)
