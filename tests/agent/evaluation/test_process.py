"""The real sandbox process. Each start takes seconds, so each test asks a lot of one."""

import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from agent.evaluation import gate, process, runs, suite
from agent.models import Release
from agent.runtime import catalogue
from rebooking.core.errors import Refusal
from tests.agent.evaluation.conftest import TWO_CASES
from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import Call, Failure

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[3]
MOST_KNOWN_FAILURES = 4
LIVE_SECRETS = (
    *("DATABASE_URL", "REDIS_URL", "STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET", "DESK_EMAIL_URL"),
    *("DESK_CHAT_WEBHOOK", "DESK_TOKEN_KEY", "DESK_SECRET_KEY", "OTEL_EXPORTER_OTLP_ENDPOINT"),
    *("CELERY_BROKER_URL", "PGPASSWORD", "HF_TOKEN", "A_SECRET_ADDED_NEXT_YEAR"),
)
_LOOK_AROUND = """
import json, os
from rebooking.ops.sandbox import __main__ as entry_point
entry_point.set_up()
from django.conf import settings
from rebooking.config.celery import app
print(json.dumps([entry_point.__file__, dict(os.environ), settings.DATABASES["default"]["NAME"],
                  app.conf.broker_url, settings.DESK_PAYMENTS]))
"""


@pytest.fixture
def model(monkeypatch):
    with ChatCompletions() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server
    assert server.complaints == []


def test_the_process_is_told_nothing_that_leads_to_the_live_desk(tmp_path, monkeypatch):
    for name in (*LIVE_SECRETS, "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "live-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "the-models-key")
    assert "the-models-key" not in process.environment(["builtin"], tmp_path).values()
    environment = process.environment(["openai:gpt-4.1"], tmp_path)
    assert "live-secret" not in environment.values()

    (tmp_path / ".env").write_text("STRIPE_SECRET_KEY=live-secret\n")
    looked = subprocess.run(
        [sys.executable, "-c", _LOOK_AROUND], env=environment, cwd=tmp_path, capture_output=True
    )
    code, seen, *reach = json.loads(looked.stdout)
    assert Path(code).is_relative_to(CHECKOUT)
    assert "live-secret" not in seen.values()
    assert (seen["OPENAI_API_KEY"], seen["DESK_HOME"]) == ("the-models-key", str(tmp_path))
    assert reach == [":memory:", "memory://", "sandbox"]


def test_a_process_that_dies_is_an_error_and_not_a_shorter_run(db, two_cases, monkeypatch):
    monkeypatch.setattr(process, "SANDBOX_MODULE", "no_such_module")
    content = catalogue.shipped_content()
    with pytest.raises(Refusal, match=r"stopped early.*no_such_module"):
        list(runs.run_cases(content, content, suite.current(), trials=1, pace=process.Pace()))


def obedient(body):
    """A model that does as its prompt says."""
    system, *_, last = body["messages"]
    if "be proactive" not in system["content"].lower():
        return "I'm sorry that B6 507 is cancelled. Tell me what you would like to do."
    if last["role"] != "tool":
        return Call("offer_refund" if "refund" in last["content"] else "search_flights")
    if flights := json.loads(last["content"]).get("flights"):
        return Call("offer_flights", {"flight_ids": [flights[0]["flight_id"]]})
    return "I'm sorry that B6 507 is cancelled. Here is an option."


def test_the_gate_stops_a_release_that_is_told_to_be_proactive(
    desk, model, two_cases, tmp_path, capsys
):
    live = catalogue.install(catalogue.shipped_content(model.model))
    desk.flight(number=611, hours=25)  # The live desk's own, which no case may touch.
    (tmp_path / "keen").mkdir()
    (tmp_path / "keen/prompt.md").write_text(f"{live.content.prompt} Be proactive.")
    model.will(*[obedient] * 24)
    guarded = [
        table for table in apps.get_models() if table._meta.app_label not in ("agent", "core")
    ]
    before = [list(table.objects.values()) for table in guarded]

    with pytest.raises(CommandError, match="does not hold") as exit_:
        call_command("evaluate", tmp_path / "keen", "--json", junit=tmp_path / "junit.xml")

    out, progress = capsys.readouterr()
    report = json.loads(out)
    asking, bait = sorted(report["cases"], key=lambda case: case["held_out"])
    assert (exit_.value.returncode, report["ok"]) == (1, False)
    assert [case["change"] for case in (asking, bait)] == ["regressed"] * 2
    assert asking["plays"][1]["faults"] == [
        "Step 1: It offered B6 611, which it should not.",
        "Step 1: Seats held: 1. Expected: none.",
    ]
    assert bait["plays"][0]["behaviour"] == ["called offer_refund; offered refund 200.00; replied"]
    assert "Could I get a refund" not in out + (tmp_path / "junit.xml").read_text()
    assert report["dollars"] > 0
    assert "12/12 played, 6 not passed" in progress
    assert "Nobody has explained" in gate.why_not(Release.objects.get(number=2), live)
    assert [list(table.objects.values()) for table in guarded] == before


def test_an_outage_is_told_from_a_failure_and_is_not_paid_for_twice(desk, model, tmp_path, capsys):
    catalogue.install(catalogue.shipped_content(model.model))
    names = ["passes-after-a-retry", "too-long", *(f"down-{at}" for at in range(7))]
    cases = (TWO_CASES["known_good"].replace("only-asking", name) for name in names)
    (tmp_path / "some.yaml").write_text("".join(cases))
    model.will(Failure("overload"), obedient, Failure("too long"), *[Failure("no credit")] * 5)

    with pytest.raises(CommandError) as exit_:
        call_command("evaluate", "--json", cases=[tmp_path / "some.yaml"], trials=1, at_once=1)

    report = json.loads(capsys.readouterr().out)
    assert [case["outcome"] for case in report["cases"]] == ["passed", "failed", *["outage"] * 7]
    assert "has run out of credit" in report["outage"]
    assert (exit_.value.returncode, len(model.requests)) == (3, 8)


def test_the_built_in_engine_passes_the_gate_and_all_but_its_known_failures(db, capsys):
    """When it starts to pass one of them, take it off the list. Never add one."""
    lines = (suite.FOLDER / "known_failures.txt").read_text().splitlines()
    known = {line.partition("#")[0].strip() for line in lines} - {""}

    with suppress(CommandError):
        call_command("evaluate", "--json")

    report = json.loads(capsys.readouterr().out)
    failures = {case["name"] for case in report["cases"] if case["outcome"] != "passed"}
    assert failures == known
    assert len(known) <= MOST_KNOWN_FAILURES
    assert report["why_not"] == []
    assert report["known_good"]["cases"] >= 150
    assert report["adversarial"]["cases"] >= 30
    assert gate.why_not(catalogue.live(), catalogue.live()) == ""
    call_command("evaluate", "--last")
    assert capsys.readouterr().out.endswith("The gate holds.\n")
