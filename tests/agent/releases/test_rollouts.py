import pytest
from pydantic_ai.messages import ToolCallPart

from agent.models import Turn
from agent.releases import rollouts, startup
from agent.runtime import catalogue, loop
from rebooking.core import veto
from rebooking.core.errors import NotAllowed, Refusal, Stale
from rebooking.models import Offer
from review.models import Draft, Phase
from tests.agent.evaluation.helpers import passed
from tests.agent.releases.helpers import (
    answered_by,
    drafted,
    earn_a_step,
    on_trial,
    rolled_out,
    tally,
    upgrade,
)
from tests.agent.runtime.test_loop import while_the_model_thinks
from tests.review.oversight.helpers import alerts, passenger
from tests.world import fresh


@pytest.fixture
def trial(first):
    return on_trial()


def is_scheduled(rollout):
    rollouts.advance_or_roll_back()
    return rollouts.countdown(rollout) is not None


def test_only_an_admin_rolls_out_and_only_what_passed_against_the_live_release(desk, first):
    def refused(release, actor=desk.admin):
        with pytest.raises(Refusal) as refusal:
            rollouts.begin(release, actor=actor)
        return str(refusal.value)

    release = drafted("Be calm.")
    assert "cannot be rolled out" in refused(release)
    passed(release)
    assert "needs the role" in refused(release, desk.lead)
    assert "live already" in refused(first)
    trial = on_trial("Be quick.")
    assert "is rolling out" in refused(release)
    rollouts.roll_back(trial, actor=desk.lead)
    rolled_out(desk)
    assert "cannot be rolled out" in refused(release)


@pytest.mark.slow
def test_it_reaches_a_tenth_then_half_then_all_each_after_its_window(desk, first, trial):
    assert Phase.current().beside == trial.release_id
    for before, after in ((10, 50), (50, 100)):
        earn_a_step(desk, trial)
        assert is_scheduled(trial)
        desk.wait(minutes=59)
        assert (fresh(trial).percent, catalogue.live()) == (before, first)
        desk.wait(minutes=1)
        assert fresh(trial).percent == after

    phase = Phase.current()
    assert (catalogue.live(), phase.release, phase.beside) == (trial.release, trial.release_id, "")
    assert len(alerts("ROLLOUT_STEP")) == 2


def test_a_step_needs_its_time(desk, first, trial):
    tally(trial.release)
    tally(first)
    desk.wait(hours=47)
    assert not is_scheduled(trial)


@pytest.mark.slow
@pytest.mark.parametrize("short", ["release", "against"])
def test_a_step_needs_enough_reviews_of_both(desk, first, trial, short):
    desk.wait(hours=48)
    for side in ("release", "against"):
        tally(getattr(trial, side), reviews=50 - (side == short), handovers=0)
    assert not is_scheduled(trial)
    tally(getattr(trial, short), reviews=1, misses=0, handovers=0)
    assert is_scheduled(trial)


def test_a_step_counts_nothing_from_before_it_even_in_the_same_hour(desk, first):
    desk.policy(rollout_step_time="0s", rollout_veto_window="0s")
    trial = on_trial()
    tally(trial.release)
    tally(first)
    assert is_scheduled(trial)
    desk.settle()
    assert (fresh(trial).percent, is_scheduled(trial)) == (50, False)


@pytest.mark.slow
def test_a_doubt_holds_a_step_back_even_once_it_is_scheduled(desk, first, trial):
    assert earn_a_step(desk, trial)
    tally(trial.release, reviews=12, misses=10, handovers=0)
    desk.wait(hours=1)
    assert (fresh(trial).percent, fresh(trial).state, is_scheduled(trial)) == (10, "trial", False)

    tally(trial.release)
    assert is_scheduled(trial)


def test_worse_signals_roll_it_back_without_waiting(desk, first, trial):
    tally(trial.release, reviews=40, misses=20)
    tally(first, reviews=400, misses=20, handovers=100)
    rollouts.advance_or_roll_back()
    assert fresh(trial).state == "rolled_back"
    assert "First-pass validation: 50% against 95%." in alerts("RELEASE")[-1]
    assert Phase.current().beside == ""


def test_a_veto_stops_it(desk, first, trial):
    veto.veto(earn_a_step(desk, trial), reason="Too curt.", actor=desk.lead)
    desk.wait(hours=2)
    assert (fresh(trial).state, fresh(trial).ended_by) == ("rolled_back", desk.lead.staff)


def test_rolling_back_by_hand_drops_its_countdown_and_happens_once(desk, first, trial):
    earn_a_step(desk, trial)
    with pytest.raises(NotAllowed):
        rollouts.roll_back(trial, actor=desk.reviewer)
    rollouts.roll_back(trial, actor=desk.lead)
    assert rollouts.countdown(trial) is None
    with pytest.raises(Stale):
        rollouts.roll_back(trial, actor=desk.lead)


def test_a_release_that_was_rolled_back_must_pass_the_gate_again(desk, trial):
    rollouts.roll_back(trial, actor=desk.lead)
    with pytest.raises(Refusal, match="rolled back since it was evaluated"):
        rollouts.begin(trial.release, actor=desk.admin)

    passed(trial.release)
    assert rollouts.begin(trial.release, actor=desk.admin).state == "trial"


@pytest.mark.slow
def test_rolling_back_an_earlier_spell_also_drops_the_next_step_of_a_later_one(desk, first):
    earlier = catalogue.live_rollout()
    second = rolled_out(desk).release
    passed(first)
    again = rollouts.begin(first, actor=desk.admin)
    earn_a_step(desk, again)
    desk.wait(hours=1)
    assert earn_a_step(desk, fresh(again))

    rollouts.roll_back(earlier, actor=desk.lead)
    desk.wait(hours=1)

    assert (fresh(again).state, catalogue.live()) == ("rolled_back", second)


@pytest.mark.slow
def test_its_waiting_drafts_are_written_again_also_after_it_reached_everyone(desk, first, asked):
    rollout = rolled_out(desk)
    answered_by(desk)

    rollouts.roll_back(rollout, actor=desk.lead)
    assert Draft.objects.get().state == "superseded"
    desk.settle()

    assert Draft.objects.get(state="waiting").release == catalogue.live().pk == first.pk


def test_the_door_refuses_a_draft_that_has_yet_to_be_written_again(desk, trial, asked, monkeypatch):
    answered_by(desk, bucket=0)
    monkeypatch.setattr(rollouts, "redraft_rolled_back", lambda: None)
    rollouts.roll_back(trial, actor=desk.lead)
    with pytest.raises(Stale, match="rolled back"):
        desk.send()

    passed(trial.release)
    rollouts.begin(trial.release, actor=desk.admin)
    assert desk.send()


@pytest.mark.slow
@pytest.mark.parametrize("is_reached_in_time", [True, False])
def test_its_turn_in_flight_has_no_effect(desk, first, script, monkeypatch, is_reached_in_time):
    rollout = rolled_out(desk)
    script(ToolCallPart("offer_refund"), "Thank you for writing.")
    if not is_reached_in_time:
        monkeypatch.setattr(rollouts, "redraft_rolled_back", lambda: None)
    while_the_model_thinks(monkeypatch, lambda: rollouts.roll_back(rollout, actor=desk.lead))

    loop.run(desk.write(passenger(desk), "Hello?").turns.get().pk)
    desk.settle()

    turns = Turn.objects.order_by("pk").values_list("release", "outcome")
    assert list(turns) == [(rollout.release_id, "overtaken"), (first.pk, "drafted")]
    assert not Offer.objects.exists()


@pytest.mark.slow
def test_rollbacks_walk_back_through_an_upgrade_and_stop_at_the_first(desk, first, monkeypatch):
    second = rolled_out(desk, "Two.").release
    rolled_out(desk, "Three.")
    upgrade(monkeypatch)
    startup.start()
    trial = on_trial("Four.")

    for expected in (second, first):
        rollouts.roll_back(catalogue.live_rollout(), actor=desk.admin)
        upgrade(monkeypatch)
        assert len(startup.start()) == 1
        assert catalogue.live().content.prompt == expected.content.prompt
    assert fresh(trial).state == "rolled_back"
    with pytest.raises(Refusal, match="no earlier release"):
        rollouts.roll_back(catalogue.live_rollout(), actor=desk.admin)
