"""Database triggers, which enforce rules whatever code writes to a table.

They are installed after every `migrate` rather than by a migration, because SQLite silently drops a
table's triggers whenever Django alters it.
"""

from dataclasses import dataclass
from typing import Any, Literal

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor


@dataclass(frozen=True, kw_only=True)
class Trigger:
    """A rule that aborts a statement with `message` when the SQL in `refuse_when` is true."""

    name: str
    table: str
    before: Literal["INSERT", "UPDATE", "DELETE", "TRUNCATE"]
    refuse_when: str = "1 = 1"
    message: str
    first_on_postgresql: str = ""


_registered: list[Trigger] = []

_SQLITE_CATALOGUE = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"
_POSTGRESQL_CATALOGUE = """
    SELECT tgname, tgrelid::regclass::text, tgtype, prosrc
    FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
    WHERE tgenabled IN ('O', 'A') AND tgqual IS NULL AND tgattr = ''
"""
# pg_trigger.tgtype has a bit for the operation, 2 for BEFORE and 1 for FOR EACH ROW.
_POSTGRESQL_TYPES = {"INSERT": 4 | 3, "DELETE": 8 | 3, "UPDATE": 16 | 3, "TRUNCATE": 32 | 2}


def register(*triggers: Trigger) -> None:
    """Add triggers to those that `install` creates and `missing` checks."""
    _registered.extend(triggers)


def append_only(table: str) -> list[Trigger]:
    """Return triggers that forbid updating or deleting a table's rows."""
    message = f"{table} is append-only"
    update = Trigger(name=f"{table}_no_update", table=table, before="UPDATE", message=message)
    return [update, *never_deleted(table)]


def never_deleted(table: str) -> list[Trigger]:
    """Return triggers that forbid deleting a table's rows."""
    message = f"rows of {table} are never deleted"
    return [
        Trigger(name=f"{table}_no_delete", table=table, before="DELETE", message=message),
        Trigger(name=f"{table}_no_truncate", table=table, before="TRUNCATE", message=message),
    ]


def fixed_columns(table: str, *columns: str) -> Trigger:
    """Return a trigger that forbids changing these columns."""
    return Trigger(
        name=f"{table}_fixed_terms",
        table=table,
        before="UPDATE",
        refuse_when=" OR ".join(f"NEW.{name} IS DISTINCT FROM OLD.{name}" for name in columns),
        message=f"the terms in {table} never change",
    )


@transaction.atomic
def install() -> None:
    create = _for_postgresql if connection.vendor == "postgresql" else _for_sqlite
    with connection.cursor() as cursor:
        for trigger in _expected():
            for statement in create(trigger):
                cursor.execute(statement)


def drop() -> None:
    with connection.cursor() as cursor:
        for trigger in _expected():
            where = f" ON {trigger.table}" if connection.vendor == "postgresql" else ""
            cursor.execute(f"DROP TRIGGER IF EXISTS {trigger.name}{where}")


def missing() -> list[str]:
    """Return the names of the triggers that are absent, disabled, moved or altered."""
    on_postgresql = connection.vendor == "postgresql"
    with connection.cursor() as cursor:
        cursor.execute(_POSTGRESQL_CATALOGUE if on_postgresql else _SQLITE_CATALOGUE)
        present = set(cursor.fetchall())
    return [trigger.name for trigger in _expected() if _as_catalogued(trigger) not in present]


def migrations_pending() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def before_migrating(plan: list[Any], **_: Any) -> None:
    """Drop SQLite's triggers, since it cannot rebuild a table that another's trigger mentions."""
    if plan and connection.vendor == "sqlite":
        drop()


def after_migrating(**_: Any) -> None:
    """Install the triggers, but only if any is missing.

    Installing locks the busiest tables, and Compose migrates at every `up`.
    """
    if not migrations_pending() and missing():
        install()


def _expected() -> list[Trigger]:
    has_truncate = connection.vendor == "postgresql"
    return [trigger for trigger in _registered if has_truncate or trigger.before != "TRUNCATE"]


def _as_catalogued(trigger: Trigger) -> tuple[object, ...]:
    """Return the row that the database's catalogue has for an intact trigger."""
    if connection.vendor == "postgresql":
        when = _POSTGRESQL_TYPES[trigger.before]
        return trigger.name, trigger.table, when, _function_body(trigger)
    return trigger.name, _for_sqlite(trigger)[-1]


def _for_postgresql(trigger: Trigger) -> list[str]:
    level = "STATEMENT" if trigger.before == "TRUNCATE" else "ROW"
    return [
        f"""CREATE OR REPLACE FUNCTION {trigger.name}() RETURNS trigger LANGUAGE plpgsql
        AS $${_function_body(trigger)}$$""",
        f"""CREATE OR REPLACE TRIGGER {trigger.name} BEFORE {trigger.before} ON {trigger.table}
        FOR EACH {level} EXECUTE FUNCTION {trigger.name}()""",
    ]


def _function_body(trigger: Trigger) -> str:
    return f"""BEGIN
        {trigger.first_on_postgresql}
        IF {trigger.refuse_when} THEN
            RAISE EXCEPTION '{trigger.message}' USING ERRCODE = 'check_violation';
        END IF;
        RETURN COALESCE(NEW, OLD);
    END"""


def _for_sqlite(trigger: Trigger) -> list[str]:
    condition = trigger.refuse_when.replace("IS DISTINCT FROM", "IS NOT")  # Before SQLite 3.39.
    return [
        f"DROP TRIGGER IF EXISTS {trigger.name}",
        f"""CREATE TRIGGER {trigger.name} BEFORE {trigger.before} ON {trigger.table}
        WHEN {condition} BEGIN SELECT RAISE(ABORT, '{trigger.message}'); END""",
    ]
