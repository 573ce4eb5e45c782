"""Makes, checks and loads backups.

A backup is one file with the whole database, and none of the keys.
"""

import hashlib
import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from django.db import connection
from django.db.backends.postgresql.client import DatabaseClient

from rebooking.core import database
from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Event


def make(file: Path) -> None:
    """Write a backup and its checksum.

    The file appears only when complete, readable by its owner alone.
    """
    if file.exists():
        raise Refusal(f"{file} already exists, and a backup never replaces a file.")
    try:
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=file.parent) as folder:
            unfinished = Path(folder, file.name)
            unfinished.touch(mode=0o600)
            _engine().dump(unfinished)
            _engine().check(unfinished)
            with unfinished.open("r+b") as written:
                os.fsync(written.fileno())
            _checksum_file(file).write_text(f"{_checksum(unfinished)}  {file.name}\n")
            unfinished.rename(file)
    except OSError as error:
        raise Refusal(f"Cannot write {file}: {error.strerror}.") from None


def check(file: Path) -> None:
    """Raise `Invalid` unless the file is a complete backup of a desk on this kind of database."""
    try:
        with file.open("rb") as opened:
            start = opened.read(16)
        kinds = (_SQLite, _PostgreSQL)
        kind = next((kind for kind in kinds if start.startswith(kind.SIGNATURE)), None)
        if kind is None:
            raise Invalid(f"{file} is not a backup of a desk.")
        if not isinstance(_engine(), kind):
            raise Invalid(f"{file} is from {kind.NAME}, but this desk is on {_engine().NAME}.")
        sums = _checksum_file(file)
        if sums.exists() and not sums.read_bytes().startswith(_checksum(file).encode()):
            raise Invalid(f"{file} is damaged: it does not match {sums.name}.")
    except OSError as error:
        raise Invalid(f"Cannot read {error.filename}: {error.strerror}.") from None
    _engine().check(file)


def load(file: Path) -> None:
    """Load a backup into an empty database: all of it, or none."""
    check(file)
    if connection.introspection.table_names():
        where = "DESK_HOME at a new folder"
        if not database.is_embedded():
            where = "DATABASE_URL at a new database"
        raise Refusal(
            f"This desk's database is not empty, and a restore overwrites nothing. Point {where}."
        )
    _engine().load(file)


def _engine() -> "_SQLite | _PostgreSQL":
    return _SQLite() if database.is_embedded() else _PostgreSQL()


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _checksum_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")


class _SQLite:
    """Backups of the embedded database, as SQLite files."""

    NAME = "the embedded database"
    SIGNATURE = b"SQLite format 3\0"

    def dump(self, file: Path) -> None:
        """Copy a consistent snapshot, without free pages. It blocks no writer."""
        try:
            with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=60)) as desk:
                desk.execute("VACUUM INTO ?", [str(file)])
        except sqlite3.Error as error:
            raise Refusal(f"The backup failed: {error}.") from None

    def check(self, file: Path) -> None:
        try:
            with _open_read_only(file) as backup:
                [finding] = backup.execute("PRAGMA integrity_check(1)").fetchone()
                tables = {name for [name] in backup.execute("SELECT name FROM sqlite_master")}
        except sqlite3.Error as error:
            raise Invalid(f"{file} is damaged: {error}.") from None
        if finding != "ok":
            raise Invalid(f"{file} is damaged: {finding.splitlines()[-1]}.")
        if Event._meta.db_table not in tables:
            raise Invalid(f"{file} is a database, but not a desk's.")

    def load(self, file: Path) -> None:
        try:
            with _open_read_only(file) as backup:
                backup.backup(connection.connection)
        except sqlite3.Error as error:
            raise Refusal(f"The restore failed: {error}.") from None


def _open_read_only(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True))


class _PostgreSQL:
    """Backups made and loaded by PostgreSQL's own pg_dump and pg_restore."""

    NAME = "PostgreSQL"
    SIGNATURE = b"PGDMP"

    def dump(self, file: Path) -> None:
        _run_on_database(
            "pg_dump", "--format=custom", f"--file={file}", failure="The backup failed"
        )

    def check(self, file: Path) -> None:
        source, failure = str(file.resolve()), f"{file} cannot be read"
        contents = _run(["pg_restore", "--list", source], failure=failure)
        if f" {Event._meta.db_table} " not in contents:
            raise Invalid(f"{file} is a database, but not a desk's.")
        _run(["pg_restore", f"--file={os.devnull}", source], failure=f"{file} is damaged")

    def load(self, file: Path) -> None:
        """Restore without owners or grants, since this server's roles may differ.

        `migrate` grants again.
        """
        options = ("--single-transaction", "--no-owner", "--no-privileges")
        _run_on_database("pg_restore", *options, source=file, failure="The restore failed")


def _run_on_database(program: str, *options: str, source: Path | None = None, failure: str) -> None:
    """Run a client program, connecting as `dbshell` does to keep the password out of `ps`."""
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
