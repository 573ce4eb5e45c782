from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.models import Release, Rollout
from agent.prompts import brief
from agent.releases import startup
from agent.runtime import catalogue
from rebooking.config.processes import sync_releases
from rebooking.core.errors import NotAllowed, Refusal, Stale
from review import sampling
from review.models import Phase
from tests.agent.releases.helpers import answered_by, on_trial, rolled_out, upgrade
from tests.review.oversight import helpers as oversight
from tests.world import fresh


def test_the_first_start_makes_release_one_and_the_next_only_reads(db, settings):
    settings.DESK_MODEL = "openai:some"
    assert startup.start() == []
    with CaptureQueriesContext(connection) as queries:
        assert startup.start() == []

    live, phase = catalogue.live(), Phase.current()
    assert (live.number, live.content) == (1, catalogue.shipped_content("openai:some"))
    assert (phase.kind, phase.release) == ("output_gate", live.digest)
    assert not {"INSERT", "UPDATE"} & {query["sql"].split()[0] for query in queries}


@pytest.mark.postgresql
def test_a_mistyped_model_is_never_recorded(db, settings):
    for releases in (0, 1):
        settings.DESK_MODEL = "antropic:claude"
        with pytest.raises(Refusal, match="antropic:claude cannot be used"):
            startup.start()
        assert Release.objects.count() == releases
        settings.DESK_MODEL = "builtin"
        startup.start()


def test_processes_that_start_together_record_each_thing_once(transactional_db, settings):
    together = Barrier(4)

    def start(_):
        together.wait()
        try:
            startup.start()
        finally:
            connection.close()

    catalogue.shipped_tools()
    for model in ("builtin", "openai:some"):
        settings.DESK_MODEL = model
        with ThreadPoolExecutor(4) as processes:
            list(processes.map(start, range(4)))
    assert (Release.objects.count(), Rollout.objects.count()) == (2, 1)
    assert len(oversight.alerts("RELEASE")) == 1


@pytest.mark.postgresql
def test_an_agent_worker_that_may_only_read_still_starts(first, settings, capsys):
    settings.DESK_MODEL = "openai:some"
    connection.cursor().execute(
        "CREATE ROLE reader; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader; "
        "SET LOCAL ROLE reader"
    )
    sync_releases(may_be_read_only=True)
    assert "The desk worker will." in capsys.readouterr().err


@pytest.mark.slow
def test_another_model_is_drafted_and_said_until_an_admin_switches(
    desk, first, asked, settings, capsys
):
    booking, admin = oversight.passenger(desk), desk.browser(desk.admin)
    settings.DESK_MODEL = "openai:some"
    for _ in range(2):
        sync_releases()

    assert capsys.readouterr().err.count("Release 2 is drafted") == 2
    assert len(oversight.alerts("RELEASE")) == 1
    assert "Switch at once" in admin.get("/releases/").text
    assert answered_by(desk, booking) == first.digest
    with pytest.raises(NotAllowed):
        startup.switch(actor=desk.lead)

    assert "Release 2 is live" in admin.post("/releases/switch/", follow=True).text
    assert (answered_by(desk, booking), startup.start()) == (Release.objects.last().digest, [])
    with pytest.raises(Stale):
        startup.switch(actor=desk.admin)


def test_from_go_live_there_is_no_switch_but_the_demo_follows(desk, first, settings):
    desk.policy(go_live_date="2027-02-07")
    settings.DESK_MODEL = "openai:some"
    startup.start()
    with pytest.raises(Refusal, match="has to pass the gate"):
        startup.switch(actor=desk.admin)

    for model in ("openai:other", "builtin"):
        settings.DESK_MODEL = model
        assert (startup.start(follow=True), catalogue.live().model) == ([], model)


def test_go_live_can_be_put_off_but_not_taken_back(desk, first):
    desk.policy(go_live_date="2027-03-01")
    desk.policy(go_live_date="")
    assert startup.may_switch()

    desk.policy(go_live_date="2027-02-07")
    for later in ("2027-03-01", ""):
        desk.policy(go_live_date=later)
        assert not startup.may_switch()


@pytest.mark.slow
def test_a_model_that_was_rolled_out_is_not_taken_for_a_change_of_setting(desk, first):
    rolled_out(desk, model="openai:some")
    assert (startup.start(), Release.objects.count()) == ([], 2)


@pytest.mark.slow
def test_a_changed_schema_is_a_new_release_under_full_review(desk, first, monkeypatch):
    own = rolled_out(desk, tools=catalogue.tools_named(["get_booking", "hand_over"])).release
    Phase.objects.create(kind=Phase.Kind.PERIODIC, release=own.digest)
    upgrade(monkeypatch)

    [said] = startup.start()

    live = catalogue.live()
    assert ("Release 3 records that" in said, live.tools_digest != own.tools_digest) == (True, True)
    assert (live.content.prompt, live.content.tool_names) == (
        own.content.prompt,
        own.content.tool_names,
    )
    assert (oversight.phase(), sampling.is_periodic_for(own.digest)) == (
        ("output_gate", "new_release"),
        False,
    )


def test_an_upgrade_stops_a_trial(first, monkeypatch):
    trial = on_trial()
    upgrade(monkeypatch)
    startup.start()
    assert (fresh(trial).state, Phase.current().beside) == ("rolled_back", "")


def test_changed_shipped_files_are_only_offered(desk, first, monkeypatch):
    monkeypatch.setattr(brief, "SKILLS", brief.SKILLS[:-1])
    assert (len(startup.start()), startup.start(), catalogue.live()) == (1, [], first)
    assert startup.pending_files().content == catalogue.shipped_content()
    assert "ships another spec" in desk.browser(desk.lead).get("/releases/").text
