"""The `serve` command: SQLite, with web, worker and scheduler in one process."""

import re
import socket

import pytest

from tests.agent.llm.chat_completions import ChatCompletions
from tests.agent.llm.server import Call
from tests.services import free_port, wait_for
from tests.system.clients import REBOOK, REFUND, Airline, Staff, do_the_main_job, visitor
from tests.system.harness import Installation

pytestmark = pytest.mark.slow

HALF_DONE = "SELECT id FROM agent_turn WHERE outcome = '' AND leases > 0"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("prepared")) as desk:
        desk.key = desk.open_for_business()
    return desk


@pytest.fixture(scope="module")
def running(prepared, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("running"), copy_of=prepared) as desk:
        desk.server = desk.serve(DJANGO_SETTINGS_MODULE="rebooking.config.settings.demo")
        yield desk


@pytest.fixture
def stopped(prepared, tmp_path):
    with Installation(tmp_path, copy_of=prepared) as desk:
        yield desk


def test_it_does_the_main_job_and_says_nothing_but_its_address(running, prepared):
    assert running.run("policy", "refund_veto_window=1s") == "refund_veto_window=1s\n"

    do_the_main_job(running.server, prepared.key)

    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\n", running.server.stdout)
    assert "Traceback" not in running.server.stderr


def test_it_leaves_nothing_in_the_folder_that_it_was_started_from(running, prepared):
    passenger = Airline(running.server, prepared.key).stranded()
    passenger.write(REBOOK)

    assert passenger.state_after_the_turn() == "in_review"
    assert list(running.cwd.iterdir()) == []


def test_it_is_healthy_once_it_has_printed_its_address(running):
    assert visitor(running.server).get("/healthz").status_code == 200


@pytest.mark.parametrize("path", ["/demo/", "/demo/staff/admin/", "/demo/passenger/stranded/"])
def test_there_is_no_one_click_sign_in_even_if_the_environment_asks_for_the_demo(running, path):
    assert visitor(running.server).get(path).status_code == 404


def test_the_demo_s_settings_cannot_be_had_from_the_command_line(stopped):
    settings = "--settings=rebooking.config.settings.demo"

    assert "--settings" in stopped.refusal("serve", "--port", "0", settings)


def test_on_every_interface_it_prints_an_address_that_it_answers_to(stopped):
    port = str(free_port())
    trial = {"DESK_URL": f"http://127.0.0.1:{port}"}
    server = stopped.start("serve", "--host", "0.0.0.0", "--port", port, **trial)

    assert server.origin == trial["DESK_URL"]
    assert visitor(server).get("/").status_code == 200
    assert server.stop().status == 0


def test_a_second_server_on_the_same_data_is_refused(running):
    assert f"already running on {running.home}" in running.refusal("serve", "--port", "0")


def test_a_port_that_is_taken_is_named(stopped):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        complaint = stopped.refusal("serve", "--port", port)

    assert f"port {port}" in complaint
    assert "Try --port" in complaint


@pytest.mark.parametrize("command", ["migrate", "policy"])
def test_nothing_migrates_under_a_running_server(running, command):
    rename = "UPDATE django_migrations SET app = '{}' WHERE app = '{}'"
    running.query(rename.format("hidden", "sessions"))
    try:
        assert "Cannot migrate. A desk is already running" in running.refusal(command)
    finally:
        running.query(rename.format("sessions", "hidden"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql:///desk"),
        ("DATABASE_URL", "postgresql://desk@127.0.0.1:port/desk"),
        ("REDIS_URL", "127.0.0.1"),
        ("DESK_URL", "https://[desk"),
        ("DESK_URL", "https://"),
        ("DESK_MODEL", "oracle"),
        ("DESK_PAYMENTS", "cash"),
        ("DESK_TIME_ZONE", "Mars/Olympus"),
        ("DESK_HOME", f"{__file__}/home"),
    ],
    ids=lambda text: text.replace(__file__, "a-file"),
)
def test_a_bad_setting_is_named(stopped, name, value):
    assert name in stopped.refusal("serve", "--port", "0", **{name: value})


def test_a_damaged_database_is_named(stopped):
    (stopped.home / "desk.sqlite3").write_text("not a database" * 500)

    assert "Cannot open the database" in stopped.refusal("policy")


def test_separate_processes_are_refused_on_the_embedded_database(stopped):
    assert "Otherwise use `serve`" in stopped.refusal("web", "--port", "0")


def test_sqlite_is_opened_for_sharing(running):
    probe = """from django.db import connection
for name in ("journal_mode", "busy_timeout", "foreign_keys", "recursive_triggers"):
    print(connection.cursor().execute(f"PRAGMA {name}").fetchone()[0])
print(connection.transaction_mode)"""

    live = running.run("shell", "--no-imports", "--command", probe)

    assert live.split() == ["wal", "300000", "1", "1", "IMMEDIATE"]


def test_without_its_model_it_says_so_and_everything_goes_to_people(stopped, prepared, tmp_path):
    server = stopped.serve(HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1", DESK_EMBEDDINGS="")
    passenger = Airline(server, prepared.key).stranded()

    passenger.write(REBOOK)

    assert passenger.state_after_the_turn() == "with_staff"
    assert "every message goes to people" in server.stderr
    inbox = Staff(server, "reviewer").read("/review/inbox/")
    assert "The assistant cannot work" in inbox
    assert passenger.locator in inbox


def test_a_language_model_drafts_a_reply_and_no_start_is_made_without_its_key(stopped, prepared):
    with ChatCompletions() as provider:
        settings = provider.environment | {"no_proxy": "127.0.0.1"}
        keyless = settings | {"OPENAI_API_KEY": ""}
        assert "OPENAI_API_KEY" in stopped.refusal("serve", "--port", "0", **keyless)

        provider.will(Call("offer_refund"), "<guardian>Here is your refund.")
        passenger = Airline(stopped.serve(**settings), prepared.key).stranded()
        passenger.write(REFUND)
        assert passenger.state_after_the_turn() == "in_review"

    assert stopped.query("SELECT text FROM review_draft") == [("Here is your refund.",)]
    assert provider.complaints == []


def test_after_a_kill_mid_turn_every_message_gets_exactly_one_draft(stopped, prepared):
    server = stopped.serve()
    airline = Airline(server, prepared.key)

    def kill_while_a_worker_has_a_turn():
        if not stopped.query("SELECT 1 FROM agent_turn WHERE outcome = ''"):
            for passenger in [airline.stranded() for _ in range(8)]:
                passenger.write(REBOOK)
        with stopped.database() as database:
            database.execute("BEGIN IMMEDIATE")  # No turn can move on while this is held.
            if database.execute(HALF_DONE).fetchall():
                server.kill()
        return server.status

    assert wait_for(kill_while_a_worker_has_a_turn, "a turn in flight") == -9
    assert stopped.query(HALF_DONE)

    stopped.serve()
    unanswered = "SELECT 1 FROM review_conversation WHERE state != 'in_review'"
    wait_for(lambda: not stopped.query(unanswered), "every draft")

    messages = stopped.query("SELECT id FROM review_message ORDER BY 1")
    assert stopped.query("SELECT answers_id FROM review_draft ORDER BY 1") == messages
    offers = stopped.query("SELECT id FROM rebooking_offer ORDER BY 1")
    assert stopped.query("SELECT offer_id FROM review_draft_offers ORDER BY 1") == offers
