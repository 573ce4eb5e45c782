import pytest
from django.apps import apps

from rebooking.config import periodic_jobs
from rebooking.core import policy
from rebooking.core.models import Alarm, Drill
from rebooking.ops.readiness import drills
from tests.approvals.finance import Bank

QUICK = "a new message goes to people"


def alarms():
    return sorted(Alarm.objects.values_list("key", flat=True))


@pytest.fixture
def only_self_test(monkeypatch):
    """Keep one self-test, since each builds a whole booking and is slow."""

    def keep(claim):
        [kept] = (full_claim for full_claim in drills.SELF_TESTS if claim in full_claim)
        monkeypatch.setattr(drills, "SELF_TESTS", {kept: drills.SELF_TESTS[kept]})

    return keep


@pytest.fixture
def after(desk, only_self_test):
    only_self_test(QUICK)

    def after(**length):
        desk.wait(**length)
        periodic_jobs.run_every_ten_seconds()
        return [drill.state for drill in Drill.objects.all()]

    return after


@pytest.fixture
def answer(desk):
    def answer(*roles):
        for role in roles:
            desk.browser(getattr(desk, role)).post("/drills/answer/")

    return answer


@pytest.mark.slow
def test_it_starts_weekly_and_passes_once_both_teams_have_answered(desk, after, answer):
    assert after(days=6, hours=23) == []
    assert after(hours=1) == ["waiting"]
    assert "This is a drill" in desk.browser(desk.reviewer).get("/review/").text
    answer("reviewer", "lead", "admin")
    assert after(hours=1) == ["waiting"]
    answer("approver")
    assert (after(days=6), alarms()) == (["passed"], [])
    assert after(days=1) == ["passed", "waiting"]


@pytest.mark.slow
def test_silence_sounds_alarms_until_a_drill_passes(desk, after, answer):
    after(days=7)
    answer("reviewer")
    desk.wait(hours=8)
    answer("approver")  # Too late.
    assert (after(hours=0), alarms()) == (["failed"], ["drill failed"])
    assert "Nobody answered for: finance." in desk.browser(desk.admin).get("/controls/").text
    after(hours=8)
    assert alarms() == ["drill failed", "drill overdue"]

    desk.browser(desk.lead).post("/drills/start/")
    answer("lead", "approver")
    assert (after(hours=0), alarms()) == (["failed", "passed"], [])


def test_only_one_waits_at_a_time(desk, only_self_test):
    only_self_test(QUICK)
    for _ in range(2):
        desk.browser(desk.lead).post("/drills/start/")
    assert Drill.objects.count() == 1


@pytest.fixture
def real_work(desk):
    desk.refund(), desk.write(desk.booking(), "A real passenger.")


@pytest.mark.slow
@pytest.mark.usefixtures("real_work")
@pytest.mark.parametrize(
    "policy",
    [{}, {"kill_switch": "on", "payouts_paused": "on"}, {"approval_line": "0", "daily_cap": "0"}],
)
def test_under_any_policy_it_works_and_leaves_only_its_own_record(
    desk, policy, monkeypatch, django_capture_on_commit_callbacks
):
    def everything():
        return {model.__name__: list(model.objects.order_by("pk").values()) for model in models}

    models, bank = list(apps.get_models()), Bank().open(monkeypatch)
    desk.policy(**policy)
    before = everything()
    with django_capture_on_commit_callbacks() as workers_rung:
        assert drills.start_now(actor=desk.lead).state == "waiting"

    changed = {
        name: len(rows) - len(before[name])
        for name, rows in everything().items()
        if rows != before[name]
    }
    assert changed == {"Drill": 1, "Event": 1, "Alert": 1}
    assert (workers_rung, bank.asked) == ([], [])


class Blind:
    """The policy module, as another would see it if its check of the kill switch were removed."""

    def kill_switch_is_on(self):
        return False

    def __getattr__(self, name):
        return getattr(policy, name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "claim"),
    [
        ("approvals.rules", "a new refund goes to Finance"),
        ("approvals.rules", "a waiting refund is not cleared"),
        ("approvals.rules", "a cleared automatic payout does not leave"),
        ("approvals.door", "a lost automatic payout is not sent again"),
        ("review.conversations.messaging", "a new message goes to people"),
        ("review.queue.intake", "a new draft goes to people"),
        ("review.conversations.handover", "a conversation is not handed back"),
        ("review.door", "a waiting draft cannot be sent"),
    ],
)
def test_it_fails_when_a_check_of_the_switch_is_removed(
    desk, monkeypatch, only_self_test, module, claim
):
    only_self_test(claim)
    monkeypatch.setattr(f"{module}.policy", Blind())
    assert drills.start_now(actor=desk.lead).state == "failed"
    assert claim in Alarm.objects.get(key="drill failed").text


def test_a_self_test_that_breaks_is_a_failure(desk, monkeypatch, only_self_test):
    only_self_test(QUICK)
    monkeypatch.setitem(drills.SELF_TESTS, "one can divide by zero", lambda fixture: 1 / 0)
    assert "divide by zero" in drills.start_now(actor=desk.lead).problem
