"""Production as docker/compose.yaml has it, against real PostgreSQL and Redis."""

import shutil
import signal

import httpx
import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from tests import services
from tests.system import compose
from tests.system.clients import REBOOK, Airline, do_the_main_job, visitor
from tests.system.harness import PASSWORD

pytestmark = pytest.mark.slow

PROCESSES = ("web", "desk", "agent", "scheduler")
METRICS_TOKEN = "made-up-" * 5

# In one process, since each takes seconds to start.
OPEN_FOR_BUSINESS = f"""
import io, sys
from django.core.management import call_command

call_command("check", "--deploy", "--fail-level", "WARNING")
import rebooking.config.wsgi
for role in ("reviewer", "approver"):
    sys.stdin = io.StringIO({PASSWORD!r})
    call_command("add_staff", role, "--role", role)
call_command("policy", "refund_veto_window=1s")
call_command("add_api_key", "airline", "--scope", "reservations", "--scope", "passengers")
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    if not (shutil.which("redis-server") and services.postgresql_folder()):
        pytest.skip("PostgreSQL or Redis is not installed.")
    folder = tmp_path_factory.mktemp("production")
    settings = compose.filled_in(
        DESK_URL="https://desk.test", DESK_PAYMENTS="sandbox", DESK_METRICS_TOKEN=METRICS_TOKEN
    )
    with compose.Stack(folder, compose.config(folder, settings)) as desk:
        desk.up()
        opening = desk.run("web", "shell", "--no-imports", "--command", OPEN_FOR_BUSINESS).finish()
        assert opening.status == 0, opening.stderr
        desk.checked, *_, desk.key = opening.stdout.splitlines()
        yield desk


def test_the_deployment_check_is_clean(desk):
    assert desk.checked == "System check identified no issues (0 silenced)."


def test_it_does_the_main_job_with_the_agent_in_its_own_role(desk):
    do_the_main_job(desk, desk.key)

    monitor = visitor(desk, headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
    services.wait_for(lambda: monitor.get("/health.json").status_code == 200, "every pulse")
    for name in PROCESSES:
        for unwanted in ("Traceback", "An agent worker", "permission denied", "@example.com"):
            assert unwanted not in desk.running[name].stderr
        assert not (desk.files_of(name) / "token.key").exists()


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT session_key FROM django_session",
        "UPDATE approvals_payout SET state = 'cleared'",
        "CREATE TEMPORARY TABLE core_event ()",
        "CREATE TABLE mine ()",
        "SET ROLE desk",
    ],
)
def test_the_agents_login_is_confined(desk, statement):
    """tests/rebooking/ops/test_agent_role.py tries every table, column and kind of row."""
    login = desk.environment("agent")["DATABASE_URL"]
    with psycopg.connect(login) as connection, pytest.raises(InsufficientPrivilege):
        connection.execute(statement)


def test_pages_are_served_over_https_alone(desk):
    page = visitor(desk).get("/accounts/login/")
    assert page.headers["Strict-Transport-Security"].startswith("max-age=31536000")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "; Secure" in page.headers["Set-Cookie"]

    plain = httpx.get(f"http://127.0.0.1:{desk.ports['8000']}/review/", trust_env=False)
    assert (plain.status_code, plain.headers["Location"]) == (301, "https://desk.test/review/")


def test_a_redis_that_hangs_does_not_hang_the_passenger(desk):
    passenger = Airline(desk, desk.key).stranded()

    desk.running["redis"].signal(signal.SIGSTOP)
    try:
        passenger.write(REBOOK)
    finally:
        desk.running["redis"].signal(signal.SIGCONT)

    assert passenger.state_after_the_turn() == "in_review"


def test_each_process_stops_cleanly_when_asked(desk):
    """This must come last, since it leaves the desk stopped."""
    for name in PROCESSES:
        desk.running[name].signal(signal.SIGTERM)

    assert [desk.running[name].finish().status for name in PROCESSES] == [0, 0, 0, 0]
    assert not desk.is_healthy("web")
