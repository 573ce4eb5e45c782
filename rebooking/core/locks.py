"""Locks that last until the transaction ends.

Take them in the order of `Space`, and read rows again afterwards. On PostgreSQL they are advisory
locks, which need no privilege on any table. SQLite needs none: its transactions start IMMEDIATE,
so only one runs at a time.
"""

import zlib
from enum import IntEnum

from django.db import connection


class Space(IntEnum):
    IDEMPOTENCY_KEY = 1
    NAME = 2
    POLICY = 3
    BOOKING = 4
    KILL_SWITCH = 5
    FLIGHT = 6
    RECEIPT = 7
    CAPS = 8
    LEDGER = 9


def lock(space: Space, *keys: int | str, shared: bool = False) -> None:
    if not connection.in_atomic_block:
        raise RuntimeError("A lock outside a transaction protects nothing.")
    if connection.vendor != "postgresql" or not keys:
        return
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {function}(%s, key) FROM unnest(%s::integer[]) AS key",
            [int(space), sorted({_as_int32(key) for key in keys})],
        )


def try_lock(space: Space, key: str) -> bool:
    """For a chore that only one worker need do: whoever comes second just moves on."""
    if connection.vendor != "postgresql":
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(%s, %s)", [int(space), _as_int32(key)])
        return bool(cursor.fetchone()[0])


def _as_int32(key: int | str) -> int:
    # Two keys that collide merely wait for each other.
    return (key if isinstance(key, int) else zlib.crc32(key.encode())) % 2**31
