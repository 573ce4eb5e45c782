"""What a role can really do, by PostgreSQL's own account, against what the agent's should."""

from collections import defaultdict
from typing import Any, NamedTuple

from django.db import connection

from rebooking.ops.agent_role import PRIVILEGES, Delete, Insert, Read, Update


class Grant(NamedTuple):
    verb: str
    table: str
    column: str = ""


class Rule(NamedTuple):
    verb: str
    table: str
    clauses: str

    @property
    def name(self) -> str:
        return f"agent_{self.verb.lower()}"


# An extension's own, such as pg_stat_statements, are open to everyone and hold nothing of ours.
_TABLES = """
    SELECT oid, relname, relowner FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace = current_schema()::regnamespace
        AND oid NOT IN (
            SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
"""
_COLUMNS = f"""
    SELECT t.oid, relname, attname, attidentity <> '' AS is_numbered
    FROM ({_TABLES}) t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
"""
_HELD = f"""
    SELECT verb, relname, attname
    FROM ({_COLUMNS}) c, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'REFERENCES']) verb
    WHERE has_column_privilege(%(role)s, c.oid, attname, verb)
    UNION ALL
    SELECT verb, relname, '' FROM ({_TABLES}) t, unnest(ARRAY['DELETE', 'TRUNCATE', 'TRIGGER']) verb
    WHERE has_table_privilege(%(role)s, t.oid, verb)
"""
_RULES_IN_FORCE = """
    SELECT relname, polname FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid
    WHERE relrowsecurity AND polroles[1] <> 0 AND pg_has_role(%(role)s, polroles[1], 'USAGE')
"""
# Through any role that it could become, too.
_IS_ABOVE_GRANTS = f"""
    SELECT FROM pg_roles WHERE pg_has_role(%(role)s, oid, 'MEMBER') AND (
        rolsuper OR rolbypassrls OR rolcreaterole OR rolreplication
        OR rolname IN ('pg_database_owner', 'pg_read_server_files', 'pg_write_server_files',
            'pg_execute_server_program')
        OR oid IN (SELECT relowner FROM ({_TABLES}) t))
"""


def current_role() -> str:
    return str(rows("SELECT current_user")[0][0])


def exists(role: str) -> bool:
    return bool(rows("SELECT FROM pg_roles WHERE rolname = %(role)s", role=role))


def is_above_grants(role: str) -> bool:
    """An owner or an administrator can give itself back whatever is taken away."""
    return bool(rows(_IS_ABOVE_GRANTS, role=role))


def too_open(role: str) -> list[str]:
    """The tables where it can do more than a turn needs."""
    in_force = set(rows(_RULES_IN_FORCE, role=role))
    unruled = {rule.table for rule in wanted_rules() if (rule.table, rule.name) not in in_force}
    return sorted(unruled | {grant.table for grant in _held(role) - wanted_grants()})


def too_closed(role: str) -> list[str]:
    return sorted({grant.table for grant in wanted_grants() - _held(role)})


def wanted_grants() -> set[Grant]:
    every, to_fill_in = defaultdict(list), defaultdict(list)
    for _, table, column, is_numbered in rows(_COLUMNS):
        every[table].append(column)
        if not is_numbered:  # Choosing an id would let it take one that is yet to be given out.
            to_fill_in[table].append(column)
    grants: set[Grant] = set()
    for privilege in PRIVILEGES:
        match privilege:
            case Read(table, columns):
                grants.update(Grant("SELECT", table, each) for each in columns or every[table])
            case Insert(table):
                grants.update(Grant("INSERT", table, each) for each in to_fill_in[table])
            case Update(table, columns):
                grants.update(Grant("UPDATE", table, each) for each in columns)
            case Delete(table):
                grants.add(Grant("DELETE", table))
    return grants


def wanted_rules() -> list[Rule]:
    rules = []
    for privilege in PRIVILEGES:
        match privilege:
            case Insert(table, only) if only:
                rules.append(Rule("INSERT", table, f"WITH CHECK ({only})"))
            case Update(table, _, before, after) if before:
                rules.append(Rule("UPDATE", table, f"USING ({before}) WITH CHECK ({after})"))
    return rules


def rows(query: str, **values: str) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())


def _held(role: str) -> set[Grant]:
    return {Grant(*row) for row in rows(_HELD, role=role)}
