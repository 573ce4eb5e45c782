"""Running SQL whose text never changes, so that PostgreSQL plans it once for each connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from enum import Enum
from typing import Any
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections

_MOST_PLANS = 400


def rows(statement: str, *values: object) -> list[tuple[Any, ...]]:
    with _cursor() as cursor:
        cursor.execute(statement, [adapted(value) for value in values])
        return list(cursor.fetchall())


def change(statement: str, *values: object) -> int:
    """Return how many rows it changed."""
    with _cursor() as cursor:
        cursor.execute(statement, [adapted(value) for value in values])
        return int(cursor.rowcount)


def adapted(value: object) -> object:
    """As the ORM would hand it to this database."""
    if isinstance(value, Enum):
        return value.value
    if not isinstance(value, UUID | date):
        return value
    database = connections[DEFAULT_DB_ALIAS]
    if isinstance(value, UUID):
        return value if database.features.has_native_uuid_field else value.hex
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    return database.ops.adapt_datefield_value(value)


@contextmanager
def _cursor() -> Iterator[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    with database.cursor() as cursor:
        if database.vendor != "postgresql":
            yield cursor
            return
        from psycopg import Cursor

        # Django's own cursor writes values into the SQL, which leaves nothing to prepare.
        raw = database.connection
        cursor.cursor.close()
        cursor.cursor = Cursor(raw)
        raw.prepare_threshold, raw.prepared_max = 0, _MOST_PLANS
        try:
            yield cursor
        finally:
            raw.prepare_threshold = None
