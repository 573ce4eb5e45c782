"""The PostgreSQL role that agent workers connect as, which can do only what a turn needs.

`PRIVILEGES` lists it all, and a table that is not named there is closed to the role. Its conditions
are SQL on the row, which PostgreSQL enforces as row security policies.

Every `migrate` grants those privileges afresh and revokes any others. The checks here ask
PostgreSQL what a role can really do, including through PUBLIC and other roles.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.conf import settings
from django.db import connection, transaction

from rebooking.core import triggers
from rebooking.core.errors import Refusal
from review.models import Conversation, Handover


@dataclass(frozen=True)
class Read:
    """SELECT on a table."""

    table: str
    columns: tuple[str, ...] = ()
    """Every column, if none is named."""


@dataclass(frozen=True)
class Insert:
    """INSERT into a table, of rows that meet the condition `only`."""

    table: str
    only: str = ""


@dataclass(frozen=True)
class Update:
    """UPDATE of some columns, of rows that meet `before` and then meet `after`."""

    table: str
    columns: tuple[str, ...]
    before: str = ""
    after: str = ""


@dataclass(frozen=True)
class Delete:
    """DELETE from a table."""

    table: str


Privilege = Read | Insert | Update | Delete

_READ_WHOLE = (
    *("django_migrations", "core_policyvalue", "core_policytext"),
    *("rebooking_flight", "rebooking_booking", "rebooking_passenger", "rebooking_waiver"),
    *("rebooking_segment", "rebooking_segment_replaces", "rebooking_acceptance"),
    *("rebooking_offer", "rebooking_offer_segments", "rebooking_leg", "rebooking_hold"),
    *("rebooking_claim", "rebooking_ruling", "rebooking_causeruling", "rebooking_confirmation"),
    "rebooking_breakage",
    *("approvals_refundrequest", "approvals_exchangerate", "approvals_ratecheck"),
    *("review_conversation", "review_message", "review_draft", "review_draft_offers"),
    *("review_article", "review_articleversion"),
    *("agent_release", "agent_rollout", "agent_sighting"),
    *("agent_turn", "agent_turn_offers", "agent_step"),
    *("agent_breaker", "agent_spending", "agent_pulse"),
)
_READ_NEW_IDS = ("core_event", "core_alert", "review_handover")

_EVENTS = {
    "agent.turn": ("turn.ended", "guardian.allowed", "guardian.blocked"),
    "agent.breaker": ("assistant.breaker_opened", "assistant.breaker_closed"),
    "rebooking.offer": ("offer.made", "offer.withdrawn", "seats.held", "seats.released"),
    "review.draft": ("draft.written", "draft.superseded"),
    "review.handover": ("conversation.handed_to_staff",),
}
_REASONS = (
    Handover.Reason.DANGER,
    Handover.Reason.ASKED_FOR_A_PERSON,
    Handover.Reason.UNSURE,
    Handover.Reason.OUT_OF_SCOPE,
    Handover.Reason.FRUSTRATED,
    Handover.Reason.NO_SEATS,
    Handover.Reason.ABOVE_CEILING,
    Handover.Reason.ASSISTANT_FAILED,
    Handover.Reason.KILL_SWITCH,
    Handover.Reason.RIGHTS,
    Handover.Reason.SPECIAL_CARE,
    Handover.Reason.CHANGE_COSTS,
    Handover.Reason.FEED_STALE,
)


def _sql_in(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({', '.join(map(repr, map(str, values)))})"


def _a_reply_is_wanted(where: str) -> str:
    return f"""EXISTS (
        SELECT FROM review_conversation c WHERE c.state = 'assistant_working' AND {where})"""


def _offer_is_being_made(table: str, also: str = "true") -> str:
    """SQL: the row's offer is the assistant's, and is on no draft yet.

    Once it is on a draft, a reviewer may have read its terms.
    """
    return f"""EXISTS (
        SELECT FROM rebooking_offer o
        WHERE o.id = {table}.offer_id AND o.state = 'unsent' AND o.made_by_kind = 'assistant'
          AND NOT EXISTS (SELECT FROM review_draft_offers card WHERE card.offer_id = o.id)
          AND {also})"""


def _names_only_passengers_of(booking_id: str, table: str) -> str:
    """SQL: the row's `passenger_ids` is a list of that booking's passengers, or is empty."""
    return f"""jsonb_typeof({table}.passenger_ids) = 'array' AND {table}.passenger_ids <@ (
        SELECT jsonb_agg(p.id) FROM rebooking_passenger p WHERE p.booking_id = {booking_id})"""


_DRAFT_IS_WANTED = _a_reply_is_wanted("c.id = review_draft.conversation_id")

_OFFERS = (
    Insert(
        "rebooking_offer",
        only=f"""state = 'unsent' AND made_by_kind = 'assistant' AND ground <> 'expenses'
            AND made_by_id IS NULL AND shown_by_id IS NULL AND shown_at IS NULL
            AND {_names_only_passengers_of("rebooking_offer.booking_id", "rebooking_offer")}
            AND {_a_reply_is_wanted("c.booking_id = rebooking_offer.booking_id")}""",
    ),
    Update(
        "rebooking_offer",
        ("state", "withdrawn_because"),
        before="shown_at IS NULL AND state IN ('unsent', 'expired')",
        after="state = 'withdrawn'",
    ),
    Insert(
        "rebooking_offer_segments",
        only=_offer_is_being_made(
            "rebooking_offer_segments",
            "o.booking_id = (SELECT booking_id FROM rebooking_segment WHERE id = segment_id)",
        ),
    ),
    Insert(
        "rebooking_leg",
        only=_offer_is_being_made(
            "rebooking_leg",
            f"""{_names_only_passengers_of("o.booking_id", "rebooking_leg")}
                AND (o.passenger_ids = '[]' OR rebooking_leg.passenger_ids <@ o.passenger_ids)""",
        ),
    ),
    Insert("rebooking_claim", only=_offer_is_being_made("rebooking_claim", "NOT is_released")),
    Insert(
        "rebooking_hold",
        only=_offer_is_being_made(
            "rebooking_hold",
            """rebooking_hold.state = 'held' AND rebooking_hold."group" = 0
            AND seats <= o.party_size - o.lap_infants AND (flight_id, seats) IN (
                SELECT coalesce(f.operator_flight_id, f.id), l.seats FROM rebooking_leg l
                JOIN rebooking_flight f ON f.id = l.flight_id WHERE l.offer_id = o.id)""",
        ),
    ),
    Update(
        "rebooking_hold",
        ("state",),
        before="""state = 'held' AND EXISTS (
            SELECT FROM rebooking_offer o WHERE o.id = offer_id AND o.shown_at IS NULL)""",
        after="state = 'released'",
    ),
)

_REPLIES = (
    Insert(
        "review_draft",
        only=f"""state = 'new' AND why = '' AND edit = '' AND dropped = ''
            AND translation_edit = '' AND NOT (is_from_catalogue AND EXISTS (
                SELECT FROM agent_release r WHERE r.digest = release AND r.model <> 'builtin'))
            AND num_nonnulls(claimed_by_id, claimed_until, edited_by_id, to_tell_id) = 0
            AND conversation_id = (SELECT conversation_id FROM review_message WHERE id = answers_id)
            AND {_DRAFT_IS_WANTED}""",
    ),
    Update(
        "review_draft",
        ("state",),
        before=f"state IN ('new', 'waiting', 'decided') AND {_DRAFT_IS_WANTED}",
        after="state = 'superseded'",
    ),
    Insert(
        "review_draft_offers",
        only="""EXISTS (
            SELECT FROM review_draft d
            JOIN review_conversation c ON c.id = d.conversation_id
            JOIN rebooking_offer o ON o.booking_id = c.booking_id
            WHERE d.id = draft_id AND d.state = 'new' AND o.id = offer_id)""",
    ),
    Update(
        "review_conversation",
        ("state", "waiting_since", "departs", "priority", "flight_id", "topic", "wrote_in"),
        before="state = 'assistant_working'",
        after=f"""state = 'assistant_working' AND priority = {Conversation.Priority.NORMAL}
            OR state = 'with_staff' AND priority <= {Conversation.Priority.NORMAL}""",
    ),
    Insert("review_handover", only=_sql_in("reason", _REASONS)),
)

_A_TURNS_EVENT = " OR ".join(
    f"subject_type = '{subject}' AND {_sql_in('kind', kinds)}" for subject, kinds in _EVENTS.items()
)
_EVENTS_AND_ALERTS = (
    Insert(
        "core_event",
        only=f"""actor_kind IN ('assistant', 'desk') AND position IS NULL AND link = ''
            AND ({_A_TURNS_EVENT})""",
    ),
    Insert("core_alert", only="topic IN ('ASSISTANT_DOWN', 'DANGER')"),
)

_LEASE = ("wake_at", "leased_until", "leases", "overdue_since")
_OF_A_TURN = (
    "model",
    "rollout_id",
    "release",
    "sources",
    "memory",
    "outcome",
    "mode",
    "marked_mode",
)
_AGENT_TABLES = (
    Insert("agent_turn"),
    Update(
        "agent_turn",
        (*_LEASE, *_OF_A_TURN),
    ),
    Insert("agent_turn_offers"),
    Insert("agent_step"),
    Insert("agent_breaker"),
    Update("agent_breaker", ("failures", "cause", "opened_at", "retry_at")),
    Delete("agent_breaker"),
    Insert("agent_spending"),
    Update("agent_spending", ("tokens", "microdollars", "unpriced_tokens")),
    Insert("agent_pulse"),
    Update("agent_pulse", ("at",)),
)

PRIVILEGES: tuple[Privilege, ...] = (
    *(Read(table) for table in _READ_WHOLE),
    *(Read(table, ("id",)) for table in _READ_NEW_IDS),
    *_OFFERS,
    *_REPLIES,
    *_EVENTS_AND_ALERTS,
    *_AGENT_TABLES,
)


# Granting the privileges

_POLICIES = """
    SELECT tablename, policyname, rowsecurity, permissive, roles::text, cmd, qual, with_check
    FROM pg_policies JOIN pg_tables USING (schemaname, tablename)
    WHERE schemaname = current_schema()
      AND policyname IN ('agent_insert', 'agent_update', 'other_roles')
    ORDER BY tablename, policyname
"""
_POLICY_WITH_DIGEST = "SELECT FROM pg_policy WHERE obj_description(oid, 'pg_policy') = %(digest)s"


def revoke_before_migrating(plan: list[Any], **_: Any) -> None:
    """Drop the row policies, since PostgreSQL will not alter a column that one names."""
    if (role := _configured_role()) and plan:
        withdraw(role)


def grant_after_migrating(**_: Any) -> None:
    """Grant the role its privileges, once no migration is pending."""
    if (role := _configured_role()) and not triggers.migrations_pending():
        grant(role)


@transaction.atomic
def grant(role: str) -> None:
    """Give a role exactly the agent's privileges, or refuse if it would have more."""
    _revoke(role)
    _run(_grant_statements(_quoted(role)))
    _sync_policies(role)
    if tables := overprivileged_tables(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, which has more rights to {', '.join(tables[:5])} "
            "through PUBLIC or another role. Revoke those."
        )


@transaction.atomic
def withdraw(role: str) -> None:
    """Take every privilege from the role, and drop the row policies."""
    _revoke(role)
    _drop_policies()


def _revoke(role: str) -> None:
    if not exists(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, and there is no such role. "
            f"Make it with: CREATE ROLE {_quoted(role)} LOGIN PASSWORD '…'"
        )
    if is_owner_or_admin(role):
        raise Refusal(
            f"DESK_AGENT_ROLE is {role}, which is an owner or an administrator. "
            "Name a role that is neither."
        )
    [(schema,)] = rows("SELECT current_schema()")
    everything = f"IN SCHEMA {_quoted(schema)} FROM {_quoted(role)}"
    _run(f"REVOKE ALL ON ALL {kind} {everything}" for kind in ("TABLES", "SEQUENCES"))


def _sync_policies(role: str) -> None:
    """Recreate the row policies, but only if they are not already as wanted.

    Creating one locks its table, and Compose migrates at every `up`, under a live desk. PostgreSQL
    rewords a policy, so a comment on one keeps a digest of what was asked for and what was made.
    """
    wanted = list(_policy_statements(_quoted(role)))

    def digest() -> str:
        return hashlib.sha256(repr((wanted, rows(_POLICIES))).encode()).hexdigest()

    if not rows(_POLICY_WITH_DIGEST, digest=digest()):
        _drop_policies()
        _run(wanted)
        policy = wanted_policies()[0]
        _run([f"COMMENT ON POLICY {policy.name} ON {policy.table} IS '{digest()}'"])


def _drop_policies() -> None:
    for table, name, *_ in rows(_POLICIES):
        _run([f"DROP POLICY {name} ON {table}", f"ALTER TABLE {table} DISABLE ROW LEVEL SECURITY"])


def _configured_role() -> str:
    return str(settings.DESK_AGENT_ROLE) if connection.vendor == "postgresql" else ""


def _grant_statements(role: str) -> Iterator[str]:
    columns = defaultdict(list)
    for verb, table, column in sorted(wanted_grants()):
        columns[verb, table].append(column)
    for (verb, table), names in columns.items():
        which = f"({', '.join(map(_quoted, names))})" if any(names) else ""
        yield f"GRANT {verb} {which} ON {table} TO {role}"


def _policy_statements(role: str) -> Iterator[str]:
    policies = wanted_policies()
    for table in sorted({policy.table for policy in policies}):
        yield f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"
        # Otherwise a role of the operator's, as for reports, would find the table empty.
        yield f"CREATE POLICY other_roles ON {table} USING (true)"
    for policy in policies:
        yield (
            f"CREATE POLICY {policy.name} ON {policy.table} AS RESTRICTIVE "
            f"FOR {policy.verb} TO {role} {policy.clauses}"
        )


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _run(statements: Iterable[str]) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


# What a role can really do, against what it should


class Grant(NamedTuple):
    """One privilege on one column, or on a whole table if no column is named."""

    verb: str
    table: str
    column: str = ""


class RowPolicy(NamedTuple):
    """A row security policy that narrows one verb on one table."""

    verb: str
    table: str
    clauses: str

    @property
    def name(self) -> str:
        return f"agent_{self.verb.lower()}"


# An extension's tables, such as pg_stat_statements, are public and hold none of our data.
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
_POLICIES_IN_FORCE = """
    SELECT relname, polname FROM pg_policy JOIN pg_class ON pg_class.oid = polrelid
    WHERE relrowsecurity AND polroles[1] <> 0 AND pg_has_role(%(role)s, polroles[1], 'USAGE')
"""
# This includes every role that it could become.
_IS_OWNER_OR_ADMIN = f"""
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


def is_owner_or_admin(role: str) -> bool:
    """Whether the role could give itself back whatever is revoked."""
    return bool(rows(_IS_OWNER_OR_ADMIN, role=role))


def overprivileged_tables(role: str) -> list[str]:
    """List the tables on which the role can do more than a turn needs."""
    in_force = set(rows(_POLICIES_IN_FORCE, role=role))
    unguarded = {
        policy.table for policy in wanted_policies() if (policy.table, policy.name) not in in_force
    }
    return sorted(unguarded | {grant.table for grant in _held(role) - wanted_grants()})


def underprivileged_tables(role: str) -> list[str]:
    """List the tables on which the role lacks a privilege that a turn needs."""
    return sorted({grant.table for grant in wanted_grants() - _held(role)})


def wanted_grants() -> set[Grant]:
    """Expand the agent's privileges into grants on single columns."""
    every, to_fill_in = defaultdict(list), defaultdict(list)
    for _, table, column, is_numbered in rows(_COLUMNS):
        every[table].append(column)
        if not is_numbered:  # Choosing an id would let it take one that is yet to be given out.
            to_fill_in[table].append(column)
    grants: set[Grant] = set()
    for privilege in PRIVILEGES:
        match privilege:
            case Read(table, columns):
                grants.update(Grant("SELECT", table, name) for name in columns or every[table])
            case Insert(table):
                grants.update(Grant("INSERT", table, name) for name in to_fill_in[table])
            case Update(table, columns):
                grants.update(Grant("UPDATE", table, name) for name in columns)
            case Delete(table):
                grants.add(Grant("DELETE", table))
    return grants


def wanted_policies() -> list[RowPolicy]:
    policies = []
    for privilege in PRIVILEGES:
        match privilege:
            case Insert(table, only) if only:
                policies.append(RowPolicy("INSERT", table, f"WITH CHECK ({only})"))
            case Update(table, _, before, after) if before:
                policies.append(
                    RowPolicy("UPDATE", table, f"USING ({before}) WITH CHECK ({after})")
                )
    return policies


def rows(query: str, **values: str) -> list[tuple[Any, ...]]:
    """Run a query and return its rows."""
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())


def _held(role: str) -> set[Grant]:
    return {Grant(*row) for row in rows(_HELD, role=role)}
