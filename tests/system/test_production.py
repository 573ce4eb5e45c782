"""Production: PostgreSQL, Redis and four processes, with the token key in `web` alone."""

import shutil
import signal

import pytest
from redis import Redis

from tests.services import free_port, is_listening, wait_for
from tests.system.clients import REBOOK, REFUND, Airline, Staff, do_the_main_job
from tests.system.harness import Installation

BACKGROUND = (("worker", "agent"), ("worker", "desk"), ("scheduler",))


class Production(Installation):
    def __init__(self, folder, database_url):
        self.redis_port = free_port()
        redis_url = f"redis://127.0.0.1:{self.redis_port}/0"
        super().__init__(folder, DATABASE_URL=database_url, REDIS_URL=redis_url)

    def start_redis(self):
        options = ("--bind", "127.0.0.1", "--port", str(self.redis_port), "--save", "")
        self.redis = self.launch("redis-server", *options)
        wait_for(lambda: is_listening(self.redis_port), "Redis")

    def start_background(self):
        self.background = [self.start(*command) for command in BACKGROUND]


@pytest.fixture(scope="module")
def desk(postgresql, tmp_path_factory):
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed.")
    folder = tmp_path_factory.mktemp("production")
    with Production(folder, postgresql.new_database("production")) as desk:
        desk.run("migrate")
        desk.start_background()  # Before Redis, as can happen when a machine starts.
        desk.key = desk.open_for_business()
        desk.run("policy", "refund_veto_window=1s")
        desk.start_redis()
        desk.web = desk.serve("web", DESK_TOKEN_KEY="a made-up key that only the web process has")
        yield desk


def test_it_does_the_main_job_and_no_worker_needs_the_token_key(desk):
    do_the_main_job(desk.web, desk.key)

    assert not (desk.home / "token.key").exists()
    assert not (desk.home / "desk.sqlite3").exists()
    assert list(desk.cwd.iterdir()) == []
    for process in desk.background:
        assert process.stdout == ""
        assert "Traceback" not in process.stderr


def test_a_message_written_while_redis_is_down_is_answered_and_deadlines_resume(desk):
    passenger = Airline(desk.web, desk.key).stranded()
    *_, scheduler = desk.background
    desk.redis.kill()

    passenger.write(REFUND)
    wait_for(lambda: "Couldn't apply" in scheduler.stderr, "the scheduler to miss Redis")
    assert passenger.conversation()["state"] == "assistant_working"
    desk.start_redis()

    assert passenger.state_after_the_turn() == "in_review"
    Staff(desk.web, "reviewer").send_draft(passenger)
    passenger.accept()
    wait_for(lambda: passenger.refunds() == ["paid"], "the refund")
    assert "Traceback" not in scheduler.stderr


def test_a_redis_that_hangs_does_not_hang_the_passenger(desk):
    passenger = Airline(desk.web, desk.key).stranded()

    desk.redis.signal(signal.SIGSTOP)
    try:
        passenger.write(REBOOK)
    finally:
        desk.redis.signal(signal.SIGCONT)

    assert passenger.state_after_the_turn() == "in_review"


def test_a_message_whose_task_is_flushed_from_redis_is_answered(desk):
    passenger = Airline(desk.web, desk.key).stranded()
    assert [process.stop().status for process in desk.background] == [0, 0, 0]

    passenger.write(REBOOK)
    with Redis("127.0.0.1", desk.redis_port) as redis:
        assert redis.llen("agent") == 1
        redis.flushall()
    desk.start_background()

    assert passenger.state_after_the_turn() == "in_review"


def test_running_workers_outlive_a_flush(desk):
    passenger = Airline(desk.web, desk.key).stranded()
    with Redis("127.0.0.1", desk.redis_port) as redis:
        redis.flushall()

    passenger.write(REBOOK)

    assert passenger.state_after_the_turn() == "in_review"


def test_a_database_that_was_never_migrated_is_refused_and_left_alone(postgresql, tmp_path):
    with Production(tmp_path, postgresql.new_database("unmigrated")) as desk:
        assert "Run `rebooking-desk migrate` first" in desk.refusal("web", "--port", "0")


def test_a_database_that_cannot_be_opened_is_named(postgresql, tmp_path):
    with Production(tmp_path, postgresql.url("absent")) as desk:
        for command in ("scheduler", "migrate"):
            assert "Check DATABASE_URL" in desk.refusal(command)
