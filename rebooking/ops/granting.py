"""Giving the role its privileges afresh after every `migrate`, and taking away any others."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.conf import settings
from django.db import connection, transaction

from rebooking.core import triggers
from rebooking.core.errors import Refusal
from rebooking.ops import catalogue

_RULES = """
    SELECT tablename, policyname, rowsecurity, permissive, roles::text, cmd, qual, with_check
    FROM pg_policies JOIN pg_tables USING (schemaname, tablename)
    WHERE schemaname = current_schema()
      AND policyname IN ('agent_insert', 'agent_update', 'other_roles')
    ORDER BY tablename, policyname
"""
_NOTED = "SELECT FROM pg_policy WHERE obj_description(oid, 'pg_policy') = %(digest)s"


def before_migrating(plan: list[Any], **_: Any) -> None:
    # PostgreSQL will not alter a column that a rule mentions.
    if (role := _chosen_role()) and plan:
        withdraw(role)


def after_migrating(**_: Any) -> None:
    if (role := _chosen_role()) and not triggers.migrations_pending():
        grant(role)


@transaction.atomic
def grant(role: str) -> None:
    _revoke(role)
    _run(_grants(_quoted(role)))
    _bring_rules_up_to_date(role)
    if tables := catalogue.too_open(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, which has more rights to {', '.join(tables[:5])} "
            "through PUBLIC or another role. Revoke those."
        )


@transaction.atomic
def withdraw(role: str) -> None:
    _revoke(role)
    _drop_rules()


def _revoke(role: str) -> None:
    if not catalogue.exists(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, and there is no such role. "
            f"Make it with: CREATE ROLE {_quoted(role)} LOGIN PASSWORD '…'"
        )
    if catalogue.is_above_grants(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, which is an owner or an administrator. "
            "Name a role that is neither."
        )
    [(schema,)] = catalogue.rows("SELECT current_schema()")
    everything = f"IN SCHEMA {_quoted(schema)} FROM {_quoted(role)}"
    _run(f"REVOKE ALL ON ALL {kind} {everything}" for kind in ("TABLES", "SEQUENCES"))


def _bring_rules_up_to_date(role: str) -> None:
    """Making a rule locks its whole table, and Compose migrates at every `up`, under a live desk.

    PostgreSQL rewords a rule, so a comment keeps a digest of what was asked and what it made.
    """
    wanted = list(_rules(_quoted(role)))

    def digest() -> str:
        return hashlib.sha256(repr((wanted, catalogue.rows(_RULES))).encode()).hexdigest()

    if not catalogue.rows(_NOTED, digest=digest()):
        _drop_rules()
        _run(wanted)
        rule = catalogue.wanted_rules()[0]
        _run([f"COMMENT ON POLICY {rule.name} ON {rule.table} IS '{digest()}'"])


def _drop_rules() -> None:
    for table, name, *_ in catalogue.rows(_RULES):
        _run([f"DROP POLICY {name} ON {table}", f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY"])


def _chosen_role() -> str:
    return str(settings.DESK_AGENT_ROLE) if connection.vendor == "postgresql" else ""


def _grants(role: str) -> Iterator[str]:
    columns = defaultdict(list)
    for verb, table, column in sorted(catalogue.wanted_grants()):
        columns[verb, table].append(column)
    for (verb, table), names in columns.items():
        which = f"({', '.join(map(_quoted, names))})" if any(names) else ""
        yield f"GRANT {verb} {which} ON {table} TO {role}"


def _rules(role: str) -> Iterator[str]:
    rules = catalogue.wanted_rules()
    for table in sorted({rule.table for rule in rules}):
        yield f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"
        # Otherwise a role of the operator's, as for reports, would find the table empty.
        yield f"CREATE POLICY other_roles ON {table} USING (true)"
    for rule in rules:
        yield (
            f"CREATE POLICY {rule.name} ON {rule.table} AS RESTRICTIVE "
            f"FOR {rule.verb} TO {role} {rule.clauses}"
        )


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _run(statements: Iterable[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
