import sqlite3
from contextlib import closing
from pathlib import Path

from django.db import connection

from rebooking.core.errors import Invalid, Refusal
from rebooking.core.models import Event

NAME = "the embedded database"
SIGNATURE = b"SQLite format 3\0"


def dump(file: Path) -> None:
    """One moment's state, with no free pages. It holds up no writer."""
    try:
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=60)) as desk:
            desk.execute("VACUUM INTO ?", [str(file)])
    except sqlite3.Error as error:
        raise Refusal(f"The backup failed: {error}.") from None


def check(file: Path) -> None:
    try:
        with _reading(file) as backup:
            [finding] = backup.execute("PRAGMA integrity_check(1)").fetchone()
            tables = {name for [name] in backup.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error as error:
        raise Invalid(f"{file} is damaged: {error}.") from None
    if finding != "ok":
        raise Invalid(f"{file} is damaged: {finding.splitlines()[-1]}.")
    if Event._meta.db_table not in tables:
        raise Invalid(f"{file} is a database, but not a desk's.")


def load(file: Path) -> None:
    try:
        with _reading(file) as backup:
            backup.backup(connection.connection)
    except sqlite3.Error as error:
        raise Refusal(f"The restore failed: {error}.") from None


def _reading(file: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{file.resolve().as_uri()}?immutable=1", uri=True))
