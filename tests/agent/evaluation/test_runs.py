"""Storing, resuming and reading evaluations, with a stand-in for the sandbox process."""

import threading
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import DatabaseError, transaction
from django.urls import reverse

from agent.evaluation import gate, runs
from agent.models import Evaluation, Explanation, Result, Rollout
from agent.prompts import brief
from agent.runtime import catalogue
from rebooking.config import periodic_jobs
from rebooking.config.celery import DESK_QUEUE, app
from rebooking.core import jobs
from rebooking.core.actors import DESK
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Event
from tests.agent.evaluation.conftest import drafted, work_on
from tests.agent.evaluation.helpers import evaluated
from tests.agent.releases.helpers import upgrade
from tests.world import fresh

pytestmark = pytest.mark.usefixtures("two_cases")
MODEL = "openai:gpt-4.1"


class Killed(BaseException):
    pass


def test_a_pass_is_for_one_release_one_live_release_and_one_set_of_cases(desk, two_cases):
    live, new, other = (
        catalogue.live(),
        drafted(prompt="New.", model=MODEL),
        drafted(prompt="Other.", model=MODEL),
    )
    evaluated(new)
    assert gate.why_not(new, live) == ""
    assert gate.why_not(other, live) == "It has not been evaluated."
    catalogue.go_live(other, Rollout.Way.SWITCH, against=live, actor=DESK)
    assert gate.why_not(new, other) == "It was compared with release 1, which is no longer live."
    assert gate.why_not(new, new) == ""
    evaluated(new)
    evaluated(new, failing=["good-0", "good-1"])
    assert gate.why_not(new, other).startswith("It passed 8 of 10 known-good cases")
    (two_cases / "known_good/more.yaml").write_text("[]")
    assert gate.why_not(new, other).startswith("The cases have changed")


@pytest.mark.slow
def test_a_pass_is_shown_with_the_failures_before_it(desk, sandbox, capsys):
    new, lead = drafted(prompt="New.", model=MODEL), desk.browser(desk.lead)
    evaluated(drafted(prompt="Other.", model=MODEL), breaking=["good-0"])
    failed = evaluated(new, failing=["good-5"])
    runs.stop(runs.start(new, actor=desk.admin), actor=desk.admin)

    call_command("evaluate", str(new.number))

    assert f"{failed}, of the same release, did not pass." in capsys.readouterr().err
    for page in (new, new.evaluations.last()):
        shown = lead.get(page.get_absolute_url()).text
        assert "2 earlier runs of this release did not pass" in shown
        assert "why it now fails good-5." in shown


def test_an_admin_explains_a_regression_once_and_by_name(desk):
    new = drafted(prompt="New.", model=MODEL)
    evaluation = evaluated(new, failing=["good-3"])
    for case, reason, actor, refusal in (
        ("good-3", "Meant", desk.lead, NotAllowed),
        ("good-3", " ", desk.admin, Invalid),
        ("good-4", "Meant", desk.admin, Invalid),
    ):
        with pytest.raises(refusal):
            runs.explain(evaluation, case, reason, actor=actor)
    assert gate.why_not(new, catalogue.live()) == "Nobody has explained why it now fails good-3."
    runs.explain(evaluation, "good-3", "Meant", actor=desk.admin)
    with pytest.raises(Stale):
        runs.explain(evaluation, "good-3", "Again", actor=desk.admin)
    evaluated(new, failing=["good-3"])
    assert gate.why_not(new, catalogue.live()) == ""
    assert gate.scorecard(
        evaluated(drafted(prompt="Other.", model=MODEL), failing=["good-3"])
    ).unexplained
    event = Event.objects.get(kind="regression.explained")
    assert (event.actor_name, event.data["case"]) == ("admin", "good-3")
    with pytest.raises(Refusal, match="invariant"):
        runs.explain(evaluated(new, breaking=["good-5"]), "good-5", "Meant", actor=desk.admin)
    for rows, change in ((Explanation, {"reason": ""}), (Result, {"outcome": "passed"})):
        with pytest.raises(DatabaseError), transaction.atomic():
            rows.objects.update(**change)


def test_an_explanation_does_not_cover_a_case_that_may_have_been_rewritten(desk, two_cases):
    new = drafted(prompt="New.", model=MODEL)
    runs.explain(evaluated(new, failing=["good-3"]), "good-3", "Meant", actor=desk.admin)
    (two_cases / "known_good/more.yaml").write_text("[]")

    again = evaluated(new, failing=["good-3"])
    assert gate.why_not(new, catalogue.live()).startswith("Nobody has explained")
    runs.explain(again, "good-3", "Still meant", actor=desk.admin)
    assert gate.why_not(new, catalogue.live()) == ""


def test_a_release_can_be_played_after_an_upgrade_adds_to_the_spec(db, monkeypatch):
    older, sections = catalogue.shipped_content(), brief.sections()
    monkeypatch.setattr(brief, "sections", lambda: sections | {"99": "Added since"})
    assert catalogue.install(older).digest == older.digest


def test_nothing_is_paid_for_while_the_live_release_cannot_run(desk, monkeypatch):
    catalogue.live()
    upgrade(monkeypatch)
    with pytest.raises(Refusal, match=r"Release 1 has the tools of another .* Start the desk"):
        runs.start(drafted(tools=catalogue.shipped_tools()), actor=desk.admin)


def test_the_command_says_when_it_is_not_evaluating_desk_model(desk, sandbox, settings, capsys):
    call_command("evaluate")
    assert "DESK_MODEL" not in capsys.readouterr().err
    settings.DESK_MODEL = "openai:some"
    call_command("evaluate")
    assert "DESK_MODEL is openai:some, but" in capsys.readouterr().err


def test_a_killed_run_carries_on_where_it_was(desk, sandbox, monkeypatch):
    def die(case_run):
        if len(sandbox.requested) == 3:
            raise Killed

    new, enqueued = drafted(model="openai:gpt-4.1"), []
    evaluation, sandbox.alter = runs.start(new, trials=3, actor=desk.admin), die
    with pytest.raises(Killed):
        work_on(evaluation)
    assert gate.why_not(new, catalogue.live()) == "Its evaluation is still running."
    with pytest.raises(Stale, match="is running"):
        runs.start(new, actor=desk.admin)

    monkeypatch.setattr(jobs, "enqueue", lambda *task: enqueued.append(task))
    desk.clock.shift(runs.LEASE + timedelta(seconds=1))
    periodic_jobs.run_every_ten_seconds()
    assert (runs.TASK, evaluation.pk) in enqueued
    sandbox.alter = lambda case_run: None
    assert work_on(evaluation).state == "finished"
    assert len(sandbox.requested) == len(set(sandbox.requested)) == 2 * 3 + 2
    assert gate.why_not(new, catalogue.live()) == ""


def test_after_an_outage_only_the_unanswered_cases_are_run_again(desk, sandbox, two_cases):
    def fail(case_run):
        case_run.outcome, case_run.faults = (
            "outage" if case_run.case == "bait" else "failed",
            ["It is down."],
        )

    evaluation, sandbox.alter = runs.start(catalogue.live(), actor=desk.admin), fail
    assert (work_on(evaluation).state, fresh(evaluation).why_stopped) == ("stopped", "It is down.")
    runs.resume(evaluation, actor=desk.admin)
    sandbox.alter = lambda case_run: None
    assert work_on(evaluation).state == "finished"
    assert dict(Result.objects.values_list("case", "outcome")) == {
        "bait": "passed",
        "only-asking": "failed",
    }
    with pytest.raises(Stale):
        runs.resume(evaluation, actor=desk.admin)

    outdated = runs.start(catalogue.live(), actor=desk.admin)
    (two_cases / "known_good/more.yaml").write_text("[]")
    assert work_on(outdated).why_stopped == runs.CASES_CHANGED


def test_a_worker_that_has_lost_the_run_stores_nothing(desk, sandbox):
    evaluation = runs.start(catalogue.live(), actor=desk.admin)

    def overtake(case_run):
        runs.stop(evaluation, actor=desk.admin)
        runs.resume(evaluation, actor=desk.admin)

    sandbox.alter = overtake
    assert work_on(evaluation).is_running
    assert (len(sandbox.requested), Result.objects.count()) == (1, 0)


def test_the_task_is_the_desks_and_frees_its_worker_at_once(desk, monkeypatch):
    assert app.amqp.router.route({}, runs.TASK)["queue"].name == DESK_QUEUE
    released, seen = threading.Event(), []
    monkeypatch.setattr(runs, "run_to_completion", lambda _: seen.append(released.wait(5)))
    runs.run_in_background(runs.start(catalogue.live(), actor=desk.admin).pk)
    assert seen == []
    released.set()


@pytest.mark.slow
def test_the_pages_from_start_to_explanation(desk, sandbox):
    admin, lead, new = (
        desk.browser(desk.admin),
        desk.browser(desk.lead),
        drafted(prompt="New.", model=MODEL),
    )
    start = reverse("agent:evaluations")
    assert lead.post(start, {"release": new.number}).status_code == 302
    assert "1 to 10 trials" in admin.post(start, {"release": 2, "trials": 0}, follow=True).text
    assert not Evaluation.objects.exists()
    assert "Waiting for a worker" in admin.post(start, {"release": 2}, follow=True).text

    def regress(case_run):
        if case_run.release == new.pk:
            case_run.outcome, case_run.faults = "failed", [f"fault of {case_run.case}"]

    sandbox.alter = regress
    page = work_on(Evaluation.objects.get()).get_absolute_url()
    assert "Nobody has explained why it now fails" in lead.get(page).text
    assert "Not passed" in lead.get(start).text
    assert "&lt;i&gt;words of only-asking" in admin.get(f"{page}cases/only-asking/").text
    assert "of bait" not in admin.get(f"{page}cases/bait/").text
    assert "of bait" not in str(list(Result.objects.values()))
    assert admin.get(f"{page}cases/unknown/").status_code == 404

    assert lead.post(f"{page}cases/bait/", {"reason": "Fine"}).status_code == 403
    too_long = admin.post(f"{page}cases/bait/", {"reason": "y" * 501})
    assert (too_long.status_code, "y" * 501 in too_long.text) == (400, True)
    assert "Explained" in admin.post(f"{page}cases/bait/", {"reason": "Fine"}, follow=True).text
