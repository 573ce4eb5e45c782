from datetime import timedelta

import pytest

from rebooking.core import veto
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event, PolicyValue
from tests.approvals import finance
from tests.approvals.finance import standing
from tests.world import AIRLINE


@pytest.fixture
def refund(desk):
    return desk.refund()


@pytest.mark.slow
def test_nothing_happens_until_the_window_has_passed(desk, refund):
    desk.wait(minutes=9, seconds=30)
    veto.finish(refund.countdown)
    assert standing(refund) == "in_veto_window"
    desk.wait(seconds=30)
    assert standing(refund) == "paid"


def test_with_no_window_a_refund_is_paid_by_the_next_periodic_run(desk):
    desk.policy(refund_veto_window="0s")
    refund = desk.refund()
    desk.settle()
    assert standing(refund) == "paid"


@pytest.mark.slow
@pytest.mark.parametrize("role", ["lead", "approver", "admin"])
def test_anyone_who_was_alerted_can_hand_a_refund_to_finance(desk, role):
    refund, browser = desk.refund(), desk.browser(getattr(desk, role))
    url = f"/countdowns/{refund.countdown.pk}/veto/"
    assert refund.booking.locator in browser.get("/alerts/").text
    assert url in browser.get("/countdowns/").text

    browser.post(url, {"reason": "The fare looks wrong."})
    desk.wait(days=1)
    assert standing(refund) == "awaiting_approval vetoed"
    assert Event.objects.get(kind="countdown.vetoed").actor == role


def test_nobody_else_can_veto(desk, refund):
    for actor in (desk.reviewer, desk.auditor, AIRLINE):
        with pytest.raises(NotAllowed):
            finance.stop(refund, actor)


def test_a_veto_needs_a_reason(desk):
    with pytest.raises(Invalid):
        veto.veto(desk.refund().countdown, reason=" ", actor=desk.lead)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanwhile", "says"),
    [
        (lambda desk, refund: desk.wait(minutes=10), "Too late"),
        (lambda desk, refund: finance.stop(refund, desk.admin), "admin has already vetoed"),
        (lambda desk, refund: finance.withdraw(refund), "no longer scheduled"),
    ],
)
def test_a_late_veto_says_what_happened_and_changes_nothing(desk, refund, meanwhile, says):
    meanwhile(desk, refund)
    before = standing(refund)
    with pytest.raises(Stale, match=says):
        finance.stop(refund, desk.lead)
    assert standing(refund) == before


def test_a_longer_window_extends_running_countdowns_and_a_shorter_one_does_not_cut_them(
    desk, refund
):
    for window in ("1h", "0s"):
        desk.policy(refund_veto_window=window)
        assert refund.countdown.due_at - refund.countdown.started_at == timedelta(hours=1)


def test_a_countdown_that_missed_a_longer_window_still_gets_it(desk, refund):
    PolicyValue.objects.create(name="refund_veto_window", value=3_600)
    desk.wait(minutes=10)
    assert standing(refund) == "in_veto_window"
