"""Through PostgreSQL's own pg_dump and pg_restore."""

import os
import subprocess
from pathlib import Path

from django.db import connection
from django.db.backends.postgresql.client import DatabaseClient

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Event

NAME = "PostgreSQL"
SIGNATURE = b"PGDMP"


def dump(file: Path) -> None:
    _on_the_database("pg_dump", "--format=custom", f"--file={file}", failure="The backup failed")


def check(file: Path) -> None:
    source, failure = str(file.resolve()), f"{file} cannot be read"
    contents = _run(["pg_restore", "--list", source], failure=failure)
    if f" {Event._meta.db_table} " not in contents:
        raise Invalid(f"{file} is a database, but not a desk's.")
    _run(["pg_restore", f"--file={os.devnull}", source], failure=f"{file} is damaged")


def load(file: Path) -> None:
    """Roles belong to the server, and may differ here. `migrate` makes the grants again."""
    options = ("--single-transaction", "--no-owner", "--no-privileges")
    _on_the_database("pg_restore", *options, source=file, failure="The restore failed")


def _on_the_database(program: str, *options: str, source: Path | None = None, failure: str) -> None:
    """As `dbshell` connects, which keeps the password off the command line."""
    name = connection.settings_dict["NAME"]
    (_, *arguments), secrets = DatabaseClient.settings_to_cmd_args_env(
        connection.settings_dict, [*options, "--no-password", *(["--dbname"] if name else [])]
    )
    command = [program, *arguments, *([str(source.resolve())] if source else [])]
    _run(command, secrets or {}, failure=failure)


def _run(command: list[str], secrets: dict[str, str] | None = None, *, failure: str) -> str:
    environment = {**os.environ, **(secrets or {})}
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise Refusal(
            f"{command[0]} is not installed. It comes with PostgreSQL's client programs."
        ) from None
    if done.returncode:
        raise Refusal(f"{failure}. {done.stderr.strip()}")
    return done.stdout
