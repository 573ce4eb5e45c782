"""The desk as an operator runs it: real processes, each installation with a home of its own."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.services import wait_for

CHECKOUT = Path(__file__).resolve().parents[2]
MANAGE = (sys.executable, CHECKOUT / "manage.py")
PASSWORD = "a long made-up password"

# Blank, not absent, so that a developer's .env file cannot fill them in.
_BLANK = dict.fromkeys(
    ("DATABASE_URL", "REDIS_URL", "DESK_URL", "DESK_PROXY", "DESK_TOKEN_KEY", "DESK_MODEL"), ""
)
_NOT_INHERITED = ("DJANGO_SETTINGS_MODULE", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")


def _hear_ctrl_c():
    """Restore SIGINT, which a test run in the background and its children would ignore."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Process:
    def __init__(self, command, folder, environment):
        logs = Path(tempfile.mkdtemp(prefix="output-", dir=folder.parent))
        self._stdout, self._stderr = logs / "stdout", logs / "stderr"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self._child = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                preexec_fn=_hear_ctrl_c,
            )

    @property
    def pid(self):
        return self._child.pid

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    @property
    def status(self):
        """The exit status, or None while it runs."""
        return self._child.poll()

    @property
    def address(self):
        """Wait for the process to print its address, and return that."""
        wait_for(lambda: "\n" in self.stdout or self.status is not None, "an address", 180)
        assert self.status is None, self.stderr
        return self.stdout.splitlines()[0]

    @property
    def origin(self):
        return re.match(r"http://[^/]+", self.address)[0]

    def finish(self, typed=""):
        self._child.communicate(typed.encode(), timeout=120)
        return self

    def signal(self, number):
        self._child.send_signal(number)

    def stop(self):
        self._child.terminate()
        return self.finish()

    def kill(self):
        self._child.kill()
        self._child.wait()
        self._child.stdin.close()


class Installation(ExitStack):
    """A desk with a home folder of its own. Leaving its `with` block kills whatever it started."""

    def __init__(self, folder, *, copy_of=None, program=MANAGE, **settings):
        super().__init__()
        self.home, self.cwd, self._program = folder / "home", folder / "cwd", program
        self.cwd.mkdir(parents=True)
        if copy_of:
            shutil.copytree(copy_of.home, self.home)
        inherited = {name: os.environ[name] for name in os.environ if name not in _NOT_INHERITED}
        own = {"DESK_HOME": str(self.home), "DESK_PAYMENTS": "sandbox"}
        self._environment = inherited | _BLANK | own | settings

    def launch(self, *command, **settings):
        process = Process(command, self.cwd, self._environment | settings)
        self.callback(lambda: print(process.stderr, end="", file=sys.stderr))
        self.callback(process.kill)
        return process

    def start(self, *arguments, **settings):
        return self.launch(*self._program, *arguments, **settings)

    def serve(self, command="serve", **settings):
        server = self.start(command, "--port", "0", **settings)
        assert server.address
        return server

    def run(self, *arguments, typed="", **settings):
        """Run a command that must succeed, and return its output."""
        command = self.start(*arguments, **settings).finish(typed)
        assert command.status == 0, command.stderr
        return command.stdout

    def refusal(self, *arguments, **settings):
        """Run a command that must fail with a plain message on standard error, and return that."""
        command = self.start(*arguments, **settings).finish()
        assert command.status != 0
        assert command.stdout == ""
        assert "Traceback" not in command.stderr
        return command.stderr

    def open_for_business(self):
        """Add a reviewer, an approver and an API key, and return the key."""
        for role in ("reviewer", "approver"):
            self.run("add_staff", role, "--role", role, typed=PASSWORD)
        scopes = ("--scope", "reservations", "--scope", "passengers")
        return self.run("add_api_key", "airline", *scopes).splitlines()[-1]

    def store_policy(self, subfolder="", **values):
        """Write policy values, in their stored units, sparing the seconds that a command takes."""
        with self.database(subfolder) as database:
            store = "INSERT OR REPLACE INTO core_policyvalue (name, value) VALUES (?, ?)"
            database.executemany(store, values.items())

    def database(self, subfolder=""):
        path = self.home / subfolder / "desk.sqlite3"
        return closing(sqlite3.connect(path, timeout=60, isolation_level=None))

    def query(self, sql, subfolder=""):
        with self.database(subfolder) as database:
            return database.execute(sql).fetchall()
