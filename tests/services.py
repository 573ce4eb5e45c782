"""Real PostgreSQL and Redis servers on loopback, started by the tests that need them."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

# The headless shell is the same engine without a window round each page, at a third of the cost.
CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=90):
    """Poll until the condition is true, and return its value.

    The time limit only keeps a broken run from hanging.
    """
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


def postgresql_folder():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else []
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or found
    return found[-1].parent if found else None


class PostgreSQL:
    def __init__(self, port):
        self.port = port

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self, name):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)')
            connection.execute(f'CREATE DATABASE "{name}"')
        return self.url(name)


class PostgreSQLServer(PostgreSQL):
    def __init__(self, port, folder, user, options):
        super().__init__(port)
        self._folder, self._user, self._options = folder, user, options

    def create(self):
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} {self._options}"
        self._run("pg_ctl", "-w", "-l", f"{self._folder}/log", "-o", options, "start")

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        if Path(self._folder, "data/postmaster.pid").exists():
            self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def _run(self, program, *arguments):
        command = [postgresql_folder() / program, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(
            command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def postgresql(port, *, durable=False):
    # It will not run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="desk-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)
        server = PostgreSQLServer(port, folder, user, "" if durable else "-c fsync=off")
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def redis():
    port = free_port()
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: is_listening(port), "Redis")
            yield f"redis://127.0.0.1:{port}/0"
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium():
    """Launch Chromium. Django refuses queries in this thread for as long as it is open."""
    from playwright.sync_api import sync_playwright

    quiet = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
