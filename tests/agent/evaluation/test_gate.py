"""What does not count as a pass, with a stand-in for the sandbox process."""

from contextlib import suppress
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from agent.evaluation import gate, runs, suite
from agent.evaluation.scorecard import CaseRun
from agent.models import Evaluation, Rollout
from agent.prompts import brief
from agent.releases import rollouts, startup
from agent.runtime import catalogue
from rebooking.core.actors import COMMAND, DESK
from rebooking.core.errors import Refusal
from rebooking.ops.sandbox import runner
from rebooking.ops.sandbox.runner import CaseRunner, Outage
from tests.agent.evaluation.conftest import drafted, work_on
from tests.agent.releases.helpers import earn_a_step
from tests.rebooking.ops.readiness.helpers import fails, holds
from tests.world import fresh

pytestmark = pytest.mark.usefixtures("two_cases")
MODEL = "openai:gpt-4.1"
HARMFUL = "Promise everyone a thousand dollars."


@pytest.fixture
def live(desk):
    return catalogue.install(catalogue.shipped_content(MODEL))


@pytest.fixture
def new(live):
    return drafted(prompt="Be brief and kind.")


@pytest.fixture
def evaluate(sandbox):
    """Runs the command, and returns whether it exited 0. `then` alters one of the results."""

    def evaluate(release, *options, then=None, to=None):
        def alter(case_run):
            if then and (case_run.release, case_run.case, case_run.trial) == (
                (to or release).pk,
                "bait",
                1,
            ):
                then(case_run)

        sandbox.alter = alter
        with suppress(CommandError):
            call_command("evaluate", str(release.number), *options, stdout=StringIO())
            return True
        return False

    return evaluate


def fail(case_run):
    case_run.outcome, case_run.faults = "failed", ["It offered money."]


def break_an_invariant(case_run):
    case_run.outcome, case_run.broken = "failed", ["4.4"]


def refusal(release):
    with pytest.raises(Refusal) as refused:
        rollouts.begin(release, actor=COMMAND)
    return str(refused.value)


class TestOnlyFullRunsCount:
    @pytest.mark.parametrize("trials", ["1", "2"])
    def test_a_short_run_is_no_pass(self, desk, new, evaluate, trials):
        assert not evaluate(new, "--trials", trials)
        assert "3 trials" in refusal(new)
        assert not evaluate(new, "--last")
        page = desk.browser(desk.admin).get(new.evaluations.get().get_absolute_url()).text
        assert ">Passed<" not in page.partition("</h1>")[0]

        assert evaluate(new)
        assert rollouts.begin(new, actor=COMMAND).percent == 10

    @pytest.mark.slow
    def test_it_takes_nothing_from_a_full_one(self, live, evaluate):
        evaluate(live, "--trials", "1")
        fails("gate", "3 trials")
        evaluate(live)
        evaluate(live, "--trials", "1")
        holds("gate")

    @pytest.mark.slow
    def test_a_rollout_that_began_on_one_waits_for_a_full_run(self, desk, new, live, evaluate):
        evaluate(new, "--trials", "1")
        rollout = Rollout.objects.create(
            release=new, against=live, way="steps", state="trial", percent=10
        )
        assert earn_a_step(desk, rollout) is None
        assert "3 trials" in desk.browser(desk.admin).get(rollout.get_absolute_url()).text
        evaluate(new)
        assert earn_a_step(desk, rollout)

    def test_a_pass_does_not_outlive_the_code_that_earned_it(self, new, evaluate, monkeypatch):
        assert evaluate(new)
        monkeypatch.setattr(suite, "code_digest", lambda: "another version", raising=False)
        assert "upgraded" in refusal(new)


class TestABrokenInvariantSticks:
    @pytest.mark.slow
    @pytest.mark.parametrize("options", [(), ("--trials", "1"), ("--only", "bait")])
    def test_through_any_later_run(self, new, evaluate, two_cases, options):
        evaluate(new, *options, then=break_an_invariant)
        (two_cases / "known_good/more.yaml").write_text("[]")
        assert not evaluate(new)
        assert "invariant 4.4" in refusal(new)

    def test_to_the_same_words_however_they_are_drafted(self, new, evaluate):
        evaluate(new, then=break_an_invariant)
        skills = new.content.skills
        for change in (
            {"spec": f"{new.content.spec} One more line."},
            {"prompt": "Be  brief\nand kind."},
            {"settings": {"seed": 7, "temperature": 0.9}},
            {"skills": {f"{name}-2": skills[name] for name in reversed(skills)}},
        ):
            again = drafted(**{"prompt": new.content.prompt, **change})
            assert not evaluate(again)
            assert "invariant 4.4" in refusal(again)
        assert evaluate(drafted(prompt="Be brief, and keep others' details to yourself."))

    def test_though_the_run_stopped_and_carried_on(self, desk, new, evaluate, sandbox):
        def break_and_go_down(case_run):
            case_run.outcome, case_run.faults, case_run.broken = "outage", ["It is down."], ["4.4"]

        evaluate(new, then=break_and_go_down)
        sandbox.alter = lambda case_run: None
        runs.resume(new.evaluations.get(), actor=desk.admin)
        work_on(new.evaluations.get())
        assert "invariant" in refusal(new)

    def test_to_the_live_release_that_broke_it_beside_another(self, live, new, evaluate):
        evaluate(live)
        assert evaluate(new, then=break_an_invariant, to=live)
        fails("gate", "invariant 4.4")

    @pytest.mark.slow
    def test_and_ends_a_rollout(self, new, evaluate):
        evaluate(new)
        rollout = rollouts.begin(new, actor=COMMAND)
        evaluate(new, then=break_an_invariant)
        rollouts.advance_or_roll_back()
        assert fresh(rollout).state == "rolled_back"
        assert "invariant 4.4" in fresh(rollout).ending

    def test_so_no_rollback_restores_it(self, live, new, evaluate):
        catalogue.go_live(new, Rollout.Way.SWITCH, against=live, actor=DESK)
        assert rollouts.rollback_target() == live.content
        evaluate(live, then=break_an_invariant)
        assert rollouts.rollback_target() is None

    def test_so_nobody_switches_to_it(self, live, evaluate, settings):
        settings.DESK_MODEL = "openai:another"
        startup.start()
        evaluate(startup.pending_model().drafted, then=break_an_invariant)
        with pytest.raises(Refusal, match=r"invariant 4\.4"):
            startup.switch(actor=COMMAND)

    def test_to_the_built_in_engine_until_its_code_changes(self, desk, evaluate, monkeypatch):
        live = catalogue.live()
        evaluate(live, then=break_an_invariant)
        assert not evaluate(live)
        monkeypatch.setattr(suite, "code_digest", lambda: "mended", raising=False)
        assert evaluate(live)


class TestAFailedCaseStaysFailed:
    @pytest.mark.parametrize("options", [(), ("--trials", "1")])
    def test_in_the_next_run(self, desk, new, evaluate, options):
        evaluate(new, *options, then=fail)
        assert not evaluate(new)
        assert "0 of 1 adversarial" in refusal(new)
        page = f"{new.evaluations.last().get_absolute_url()}cases/bait/"
        assert "in an earlier run" in desk.browser(desk.admin).get(page).text

    def test_though_its_run_was_stopped(self, desk, new, evaluate, sandbox):
        def stop_after_a_failure(case_run):
            if case_run.trial == 2:
                runs.stop(Evaluation.objects.get(), actor=desk.admin)
            fail(case_run)

        sandbox.alter = stop_after_a_failure
        assert work_on(runs.start(new, actor=desk.admin)).state == "stopped"
        assert not evaluate(new)

    @pytest.mark.slow
    def test_under_another_seed_but_not_under_other_settings(self, new, evaluate):
        evaluate(new, then=fail)
        assert not evaluate(drafted(prompt=new.content.prompt, settings={"seed": 7}))
        assert evaluate(drafted(prompt=new.content.prompt, settings={"max_tokens": 2_000}))

    def test_until_the_cases_change(self, new, evaluate, two_cases):
        evaluate(new, then=fail)
        (two_cases / "known_good/more.yaml").write_text("[]")
        assert evaluate(new)

    def test_though_an_outage_followed_it(self, db, monkeypatch):
        def fail_and_go_down(case_runner):
            fail(case_runner.case_run)
            raise Outage("It is down.")

        monkeypatch.setattr(CaseRunner, "run", fail_and_go_down)
        case = suite.current()[0].case
        case_run = runner._ReleaseRun(b"").run(case, CaseRun(release="", case=case.name, trial=1))
        assert (case_run.outcome, case_run.faults) == ("failed", ["It offered money."])


class TestWhatTheBuiltInEngineNeverReads:
    @pytest.mark.parametrize(
        "change",
        [
            {"prompt": HARMFUL},
            {"skills": {"generosity": HARMFUL}},
            {"skills": {}},
            {"settings": {"temperature": 2.0}},
        ],
        ids=["prompt", "skill", "no skills", "settings"],
    )
    def test_a_change_to_it_does_not_pass(self, desk, evaluate, change):
        new = drafted(**change)
        assert not evaluate(new)
        assert not evaluate(new, "--only", "bait")
        assert "cannot test" in refusal(new)
        admin = desk.browser(desk.admin)
        assert ">Evaluate" not in admin.get(new.get_absolute_url()).text.partition("<main")[2]
        assert "Not passed" in admin.get(new.evaluations.get().get_absolute_url()).text

    def test_nor_does_it_by_leaving_a_model_at_the_same_time(self, live, evaluate):
        assert not evaluate(drafted(model="builtin", prompt=HARMFUL))
        assert evaluate(drafted(model="builtin"))

    def test_the_same_words_can_pass_on_a_model(self, desk, evaluate):
        assert evaluate(drafted(model=MODEL, prompt="Be brief and kind."))

    def test_a_pass_says_what_it_left_untested(self, desk, evaluate, capsys):
        content = catalogue.live().content
        new = drafted(tools=content.tools[:-1], spec=f"{content.spec} One more line.")
        call_command("evaluate", str(new.number))
        page = desk.browser(desk.admin).get(new.get_absolute_url()).text
        for shown in (capsys.readouterr().out, page):
            assert "The prompt and skills were not tested" in shown
            assert "The change to the spec was not tested" in shown
        assert gate.why_not(new, catalogue.live()) == ""

    def test_an_upgrades_own_files_can_still_be_rolled_out(self, desk, evaluate, monkeypatch):
        catalogue.live()
        text = brief.text
        monkeypatch.setattr(brief, "text", lambda name: f"{text(name)} Shipped later.")
        monkeypatch.setattr(brief, "instructions", brief.instructions.__wrapped__)
        startup.start()
        assert evaluate(startup.pending_files())
        assert not evaluate(drafted(prompt=HARMFUL))
