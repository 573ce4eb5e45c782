"""A backup is one file with the whole database in it, and none of the desk's keys."""

import hashlib
import os
import tempfile
from pathlib import Path
from typing import Protocol

from django.db import connection

from rebooking.core import database
from rebooking.core.errors import Invalid, Refusal
from rebooking.ops.backups import postgresql, sqlite


class Engine(Protocol):
    NAME: str
    SIGNATURE: bytes

    def dump(self, file: Path) -> None: ...

    def check(self, file: Path) -> None:
        """Raises Invalid unless the file is a whole backup of a desk."""

    def load(self, file: Path) -> None:
        """All of it or none."""


_ENGINES: tuple[Engine, ...] = (sqlite, postgresql)


def make(file: Path) -> None:
    """The file takes its name only once it is whole, and only its owner can read it."""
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
    try:
        with file.open("rb") as opened:
            start = opened.read(16)
        kind = next((each for each in _ENGINES if start.startswith(each.SIGNATURE)), None)
        if kind is None:
            raise Invalid(f"{file} is not a backup of a desk.")
        if kind is not _engine():
            raise Invalid(f"{file} is from {kind.NAME}, but this desk is on {_engine().NAME}.")
        sums = _checksum_file(file)
        if sums.exists() and not sums.read_bytes().startswith(_checksum(file).encode()):
            raise Invalid(f"{file} is damaged: it does not match {sums.name}.")
    except OSError as error:
        raise Invalid(f"Cannot read {error.filename}: {error.strerror}.") from None
    kind.check(file)


def load(file: Path) -> None:
    check(file)
    if connection.introspection.table_names():
        where = "DESK_HOME at a new folder"
        if not database.is_embedded():
            where = "DATABASE_URL at a new database"
        raise Refusal(
            f"This desk's database is not empty, and a restore overwrites nothing. Point {where}."
        )
    _engine().load(file)


def _engine() -> Engine:
    if database.is_embedded():
        return sqlite
    return postgresql


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _checksum_file(file: Path) -> Path:
    return file.with_name(f"{file.name}.sha256")
