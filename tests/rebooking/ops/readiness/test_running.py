"""The command, the job and the pages, over a few made-up checks."""

import json

import pytest
from django.core.management import CommandError, call_command

from agent.models import OnCall, ReadinessRun, RollbackPlan
from agent.runtime import catalogue
from rebooking.config import periodic_jobs
from rebooking.core import database, jobs
from rebooking.ops.readiness import checks, runs, sign_off
from rebooking.ops.readiness.checks import Check, CheckFailed
from tests.rebooking.ops.readiness.helpers import PLAN, holds
from tests.world import fresh


class Killed(BaseException):
    pass


def raising(error):
    def test():
        raise error

    return test


GO_LIVE = "/controls/?topic=passengers"
FINE = Check("fine", "It is fine", lambda: "Quite fine.", depends_on=str)
UNMET = Check(
    "unmet", "It is set", raising(CheckFailed("<b>Unset</b>.", "Set it.", command="policy")), str
)
BROKEN = Check("broken", "It works", lambda: str(1 / 0))
KILLING = Check("killing", "It ends", raising(Killed()), str)


@pytest.fixture
def use(monkeypatch):
    monkeypatch.setattr(database, "make_current", lambda: None)
    return lambda *some: monkeypatch.setattr(checks, "CHECKS", some)


def test_the_command_fails_unless_everything_holds(desk, use, capsys):
    use(BROKEN, UNMET, FINE)
    with pytest.raises(CommandError, match="not ready"):
        call_command("readiness", "--json")
    report = json.loads(capsys.readouterr().out)
    assert [report["ok"], *(check["ok"] for check in report["checks"])] == [
        False,
        False,
        False,
        True,
    ]
    assert set(report["checks"][0]) == {"name", "title", "ok", "found", "remedy", "link", "command"}
    assert "ZeroDivisionError" in report["checks"][0]["found"]
    with pytest.raises(CommandError):
        call_command("readiness")
    assert "Set it.\n      rebooking-desk policy\nok    It is fine" in capsys.readouterr().out
    use(FINE)
    call_command("readiness", "--json")
    assert json.loads(capsys.readouterr().out)["ok"] is True


def test_the_page_runs_them_on_a_worker_and_shows_the_last_result(desk, use):
    use(FINE, UNMET)
    lead = desk.browser(desk.lead)
    assert "Never checked" in desk.browser(desk.admin).get(GO_LIVE).text
    lead.post("/readiness/")
    assert "Waiting for the desk worker" in lead.post("/readiness/", follow=True).text
    runs.run_on_worker(ReadinessRun.objects.get().pk)
    desk.clock.shift(600)
    page = desk.browser(desk.auditor).get("/readiness/").text
    for words in ("1 of 2 checks hold", "10 min ago by lead", "&lt;b&gt;Unset", "desk policy"):
        assert words in page
    assert "Run the checks" not in page
    assert "Not ready" in desk.browser(desk.admin).get(GO_LIVE).text


def test_a_good_result_lasts_a_day(desk, use):
    use(FINE)
    runs.run_now(announce=lambda check: None)
    desk.clock.shift(86_000)
    assert ">Ready<" in desk.browser(desk.admin).get(GO_LIVE).text
    desk.clock.shift(401)
    assert "Check again" in desk.browser(desk.admin).get(GO_LIVE).text
    assert "over a day ago" in desk.browser(desk.admin).get("/readiness/").text


def test_a_run_outlives_its_worker_but_not_for_ever(desk, use, monkeypatch):
    done, enqueued = [], []
    use(Check("once", "It runs once", lambda: str(done.append(1)), str), KILLING)
    run = runs.start(actor=desk.admin)
    for _ in range(runs.MAX_LEASES):
        with pytest.raises(Killed):
            runs.run_on_worker(run.pk)
        runs.run_on_worker(run.pk)  # Still leased, so a second task does nothing.
        desk.clock.shift(301)
    assert "Checking: It ends" in desk.browser(desk.admin).get("/readiness/").text
    monkeypatch.setattr(jobs, "enqueue", lambda *args: enqueued.append(args))
    periodic_jobs.run_every_ten_seconds()
    assert (runs.TASK, run.pk) in enqueued
    runs.run_on_worker(run.pk)
    assert (done, str(runs.latest())) == ([1], "1 of 2 checks hold")
    assert "kept stopping" in fresh(run).results[1]["found"]


@pytest.mark.slow
def test_signing_planning_and_naming_by_their_forms(desk, settings):
    seen = sign_off.spec_digest(catalogue.live())
    for role in ("lead", "approver", "admin"):
        browser = desk.browser(getattr(desk, role))
        assert browser.get("/readiness/spec/").text.count(">Sign<") == 1
        page = browser.post("/readiness/spec/", {"team": role, "seen": seen}, follow=True)
        assert ">Withdraw<" in page.text
    holds("spec")

    refused = browser.post("/readiness/plan/", {"way": "kill_switch", "text": "Phone Sam."})
    assert (refused.status_code, "Phone Sam." in refused.text) == (400, True)
    browser.post("/readiness/plan/", {"way": "kill_switch", "text": PLAN})
    assert RollbackPlan.objects.get().text == PLAN

    settings.DESK_CHAT_WEBHOOK = "https://chat.example.invalid/"
    browser.post("/readiness/on-call/", {"people": [desk.lead.staff.pk]})
    holds("on_call", "lead.")


def test_no_button_on_the_page_discards_what_was_typed(desk):
    browser, lead = desk.browser(desk.admin), desk.lead.staff
    assert browser.get("/readiness/").text.partition("<main")[2].count("<form") == 1
    form = {"way": "kill_switch", "text": "Phone Sam.", "people": [lead.pk]}
    refused = browser.post("/readiness/", form).text
    assert ("Phone Sam." in refused, f'value="{lead.pk}" checked' in refused) == (True, True)
    assert "Choose the way back" in browser.post("/readiness/plan/", {"text": PLAN}).text

    shown = browser.post("/readiness/plan/", form | {"text": PLAN}, follow=True).context["typed"]
    assert (RollbackPlan.objects.get().text, str(OnCall.objects.get())) == (PLAN, "lead")

    sign_off.put_on_call([desk.admin.staff.pk], actor=desk.lead)  # Since the page was drawn.
    browser.post("/readiness/", shown | {"text": f"{PLAN} Then rest."})
    assert RollbackPlan.objects.last().text.endswith("Then rest.")
    assert (str(OnCall.objects.last()), bool(runs.in_progress())) == ("admin", True)
