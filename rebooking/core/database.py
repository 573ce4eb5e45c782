"""Opening, migrating and checking the database.

The "embedded" database is SQLite, which a desk uses when `DATABASE_URL` is not set.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, OperationalError, connection
from filelock import FileLock, Timeout

from rebooking.core import triggers
from rebooking.core.errors import Refusal

FAULTS = (InterfaceError, OperationalError)
"""Errors that a retry may cure: a lost connection, a deadlock or a busy database."""


def is_embedded() -> bool:
    return connection.vendor == "sqlite"


def connect() -> None:
    """Open the connection, or raise a Refusal that names the settings to check."""
    try:
        connection.ensure_connection()
    except DatabaseError as error:
        raise Refusal(
            f"Cannot open the database. Check DATABASE_URL or DESK_HOME. {error}"
        ) from None


def make_ready() -> None:
    """Run `make_current`, then refuse to go on if any of the database's triggers is missing."""
    make_current()
    if missing := triggers.missing():
        raise Refusal(
            f"The database has lost the triggers {', '.join(missing)}. "
            "Find out why, then run `rebooking-desk migrate` to put them back."
        )


def make_current() -> None:
    """Migrate the embedded database if it needs it. Refuse any other that is out of date."""
    connect()
    if is_embedded():
        _migrate_embedded()
    elif triggers.migrations_pending():
        raise Refusal("The database is out of date. Run `rebooking-desk migrate` first.")


@contextmanager
def snapshot() -> Iterator[None]:
    """Read everything as it stood at one moment, without blocking any writer."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if is_embedded() else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


@contextmanager
def sole_use() -> Iterator[None]:
    """Hold a file lock that keeps other servers, and migrations, off the embedded database."""
    try:
        _server_lock().acquire(blocking=False)
    except Timeout:
        raise Refusal(
            f"A desk is already running on {settings.DESK_HOME}. Stop it first."
        ) from None
    try:
        yield
    finally:
        _server_lock().release()


def _migrate_embedded() -> None:
    with FileLock(settings.DESK_HOME / "migrate.lock"):
        if triggers.migrations_pending():
            print(f"Setting up the database in {settings.DESK_HOME}", file=sys.stderr)
            call_command("migrate", verbosity=0, skip_checks=True)


@cache
def _server_lock() -> FileLock:
    return FileLock(settings.DESK_HOME / "server.lock")
