"""docker/compose.yaml without an engine: each service is a process on loopback.

Compose itself reads the file. Commands, settings, order and health checks are then its own, with
only addresses and folders changed. Nothing here tries the image, or what confines a container.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from tests import services
from tests.system.harness import CHECKOUT, MANAGE, Process

FOLDER = CHECKOUT / "docker"
_NOT_INHERITED = re.compile(r"DESK_(?!EMBEDDINGS)|DJANGO_|STRIPE_|PYTHONDONTWRITEBYTECODE")


def filled_in(**settings):
    """Return example.env, filled in as an operator would."""
    example = (FOLDER / "example.env").read_text()
    text = re.sub(r"(?m)^\w+=$", lambda blank: blank[0] + secrets.token_hex(32), example)
    return text + "".join(f"{name}={value}\n" for name, value in settings.items())


def config(folder, env_file):
    """What `docker-compose config` makes of the file, given this text as .env."""
    if not (program := shutil.which("docker-compose")):
        pytest.skip("docker-compose is not installed.")
    (folder / "compose.env").write_text(env_file)
    files = ("--file", FOLDER / "compose.yaml", "--env-file", folder / "compose.env")
    read = subprocess.run(
        [program, *files, "config"], env={"PATH": os.defpath}, capture_output=True, text=True
    )
    assert read.returncode == 0, read.stderr
    return yaml.safe_load(read.stdout)["services"]


class Proxy(httpx.HTTPTransport):
    """Stands in for the operator's TLS proxy. Every request goes to the one port on loopback."""

    def __init__(self, port):
        super().__init__()
        self._port = port

    def handle_request(self, request):
        inside = request.url.copy_with(scheme="http", host="127.0.0.1", port=self._port)
        headers = request.headers.copy()
        headers.update({"X-Forwarded-Proto": request.url.scheme, "X-Forwarded-For": "192.0.2.1"})
        headers.setdefault("Origin", f"https://{request.url.host}")  # As a browser would.
        passed_on = httpx.Request(
            request.method,
            inside,
            headers=headers,
            stream=request.stream,
            extensions=request.extensions,
        )
        return super().handle_request(passed_on)


class Stack(ExitStack):
    """The services of the Compose file. Leaving its `with` block kills whatever it started."""

    def __init__(self, folder, described):
        super().__init__()
        self.folder, self.services, self.running = folder, described, {}
        self.ports = {port: services.free_port() for port in ("5432", "6379", "8000")}
        self.origin = described["web"]["environment"]["DESK_URL"]

    @property
    def client_options(self):
        return {"transport": Proxy(self.ports["8000"])}

    def up(self):
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, how in needs[name].items():
                self._wait_for(other, how["condition"])
            self.running[name] = self._start(name)
        for name in self.services.keys() - {"migrate"}:
            self._wait_for(name, "service_healthy")

    def run(self, name, *arguments, program=MANAGE, **settings):
        """Run a one-off command, as `docker compose run` does."""
        arguments = [self._here(name, argument) for argument in arguments]
        environment = self.environment(name) | settings
        process = Process([*program, *arguments], self.files_of(name), environment)
        self.callback(lambda: print(process.stderr, end="", file=sys.stderr))
        self.callback(process.kill)
        return process

    def is_healthy(self, name):
        how, *command = (
            self._here(name, argument) for argument in self._of(name, "healthcheck")["test"]
        )
        command = [sys.executable if word == "python" else word for word in command]
        check = subprocess.run(
            command, shell=how == "CMD-SHELL", env=self.environment(name), capture_output=True
        )
        return check.returncode == 0

    def environment(self, name):
        inherited = {key: os.environ[key] for key in os.environ if not _NOT_INHERITED.match(key)}
        # Blank, not absent, so that a developer's .env file cannot fill them in.
        blank = {key: "" for service in self.services for key in self._of(service, "environment")}
        given = self._of(name, "environment")
        own = {key: self._here(name, given[key]) for key in given if given[key] is not None}
        path = f"{os.environ['PATH']}:{services.postgresql_folder()}"
        return inherited | blank | own | {"DESK_HOME": str(self.files_of(name)), "PATH": path}

    def files_of(self, name):
        (folder := self.folder / name).mkdir(exist_ok=True)
        return folder

    def _of(self, name, key):
        return self.services[name][key]

    def _here(self, name, text):
        text = re.sub(r"(?<=@)(postgres|redis)(?=:)|^0\.0\.0\.0$", "127.0.0.1", text)
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self.ports[port[0]]), text)
        return text.replace("/tmp/", f"{self.files_of(name)}/")

    def _start(self, name):
        if name == "postgres":
            return self._start_postgresql()
        program = () if name == "redis" else MANAGE
        return self.run(name, *self._of(name, "command"), program=program)

    def _start_postgresql(self):
        """Start PostgreSQL as its image does: run the mounted script, then require passwords."""
        server = self.enter_context(services.postgresql(self.ports["5432"]))
        assert "/docker-entrypoint-initdb.d/roles.sql" in str(self._of("postgres", "volumes"))
        psql = ("psql", server.url(), "--set", "ON_ERROR_STOP=1", "--file", FOLDER / "roles.sql")
        script = self.run("postgres", program=psql).finish()
        assert script.status == 0, script.stderr
        with psycopg.connect(server.url()) as connection:
            [rules] = connection.execute("SHOW hba_file").fetchone()
            Path(rules).write_text("host all all 127.0.0.1/32 scram-sha-256\n")
            connection.execute("SELECT pg_reload_conf()")
        return

    def _wait_for(self, name, condition):
        process = self.running[name]

        def is_healthy():
            assert process is None or process.status is None, process.stderr
            return self.is_healthy(name) or time.sleep(0.5)  # Some checks start an interpreter.

        if condition == "service_completed_successfully":
            services.wait_for(lambda: process.status is not None, name, 240)
            assert process.status == 0, process.stderr
        elif condition == "service_healthy":
            services.wait_for(is_healthy, f"{name} to be healthy", 240)
