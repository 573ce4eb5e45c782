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
    with _run(statement, values) as cursor:
        return list(cursor.fetchall())


def change(statement: str, *values: object) -> int:
    """Return how many rows it changed."""
    with _run(statement, values) as cursor:
        return int(cursor.rowcount)


def adapted(value: object) -> Any:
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
def _run(statement: str, values: tuple[object, ...]) -> Iterator[Any]:
    database, given = connections[DEFAULT_DB_ALIAS], [adapted(value) for value in values]
    if database.vendor != "postgresql":
        with database.cursor() as cursor:
            cursor.execute(statement, given)
            yield cursor
        return
    database.close_if_health_check_failed()
    database.ensure_connection()
    raw = database.connection
    with database.wrap_database_errors:
        statement, kept = _cursor_for(statement, raw)
    if database.queries_logged:  # Django finds no text to log in a statement that was prepared.
        database.make_debug_cursor(kept).execute(statement, given)
        yield kept
        return
    raw.prepare_threshold, raw.prepared_max = 0, _MOST_PLANS
    try:
        database.make_cursor(kept).execute(statement, given)
    finally:
        raw.prepare_threshold = None  # Or psycopg would keep the text of Django's queries too.
    yield kept


def _cursor_for(statement: str, raw: Any) -> tuple[str, Any]:
    """Django's own cursor writes values into the SQL, which leaves nothing to prepare.

    Given the very same string again, a cursor also keeps what it had worked out about its columns.
    """
    from psycopg import Cursor

    cursors: dict[str, tuple[str, Any]] = vars(raw).setdefault("prepared_cursors", {})
    if statement not in cursors:
        if len(cursors) >= _MOST_PLANS:
            cursors.clear()
        cursors[statement] = statement, Cursor(raw)
    return cursors[statement]
