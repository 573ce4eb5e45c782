"""Deterministic races between threads, on PostgreSQL.

Each runner has its own thread and connection. They start in order, and each runs until it has
called the function named by `pause_after`, or PostgreSQL blocks it. Then they resume in the same
order. So without a lock, every runner acts on a check that it made before any of them wrote.
"""

import pkgutil
import threading
import time

import pytest
from django.db import connection

PATIENCE = 60  # Seconds. Only a runner that hangs ever uses them up.


class Runner(threading.Thread):
    def __init__(self, action):
        super().__init__(daemon=True)
        self.action = action
        self.backend = self.outcome = None
        self.paused, self.may_go_on = threading.Event(), threading.Event()

    def run(self):
        try:
            connection.ensure_connection()
            self.backend = connection.connection.info.backend_pid
            self.outcome = self.action()
        except Exception as error:
            self.outcome = error
        finally:
            connection.close()

    def pause(self):
        self.paused.set()
        self.may_go_on.wait(PATIENCE)

    def wait_until_still(self):
        deadline = time.monotonic() + PATIENCE
        while self.is_alive() and not self._is_paused() and not self._is_blocked():
            assert time.monotonic() < deadline, "A runner neither finished nor waited."
            time.sleep(0.005)

    def _is_paused(self):
        return self.paused.is_set() and not self.may_go_on.is_set()

    def _is_blocked(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_blocking_pids(%s)", [self.backend])
            return bool(cursor.fetchone()[0])


@pytest.fixture
def race(transactional_db, monkeypatch):
    def race(*actions, pause_after):
        """Run the actions against each other, and return what each returned or raised."""
        check = pkgutil.resolve_name(pause_after)

        def check_then_pause(*args, **kwargs):
            result = check(*args, **kwargs)
            if isinstance(runner := threading.current_thread(), Runner):
                runner.pause()
            return result

        monkeypatch.setattr(pause_after, check_then_pause)
        runners = [Runner(action) for action in actions]
        for runner in runners:
            runner.start()
            runner.wait_until_still()
        for runner in runners:
            runner.may_go_on.set()
            runner.wait_until_still()
        for runner in runners:
            runner.join(PATIENCE)
        assert runners[0].paused.is_set(), f"The race never reached {pause_after}."
        return [runner.outcome for runner in runners]

    return race


@pytest.fixture
def unlock(monkeypatch):
    """Disable the locks that a module takes, for a race's control case."""
    return lambda module: monkeypatch.setattr(f"{module}.lock", lambda *_, **__: None)


@pytest.fixture
def no_booking_lock(unlock):
    unlock("rebooking.models.bookings")


@pytest.fixture
def no_caps_lock(unlock):
    unlock("approvals.rules")
    unlock("approvals.requests")
