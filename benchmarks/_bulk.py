"""Helpers for timing pages over many rows: one row is made through the product, and copied in SQL.

Pages are fetched in process, so a time covers the middleware, the queries and the template, but no
network.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from typing import Any

import django
import psutil
import time_machine
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction

from benchmarks import Figure
from tests import services


def on_both_databases(module: str) -> Iterator[Figure]:
    """Run a module that calls `report`, once on each database, and yield its figures.

    Each run has its own process, since Django can be set up only once.
    """
    for database in ("postgresql", "sqlite"):
        yield from on_database(database, module)


def on_database(database: str, module: str, *arguments: str) -> Iterator[Figure]:
    chosen = {"TEST_DATABASE": database, "DJANGO_SETTINGS_MODULE": "tests.settings"}
    command = [sys.executable, "-m", module, *arguments]
    printed = subprocess.check_output(command, env=os.environ | chosen)
    return (Figure(**json.loads(line)) for line in printed.splitlines())


def report(measure: Callable[[Any], Iterable[Figure]]) -> None:
    """Call `measure` with the tests' small airline on an empty database, and print its figures."""

    def with_a_desk() -> Iterator[Figure]:
        from tests.world import START, World

        call_command("migrate", verbosity=0)
        with time_machine.travel(START) as clock:
            yield from measure(World(clock))

    report_on_empty_database(with_a_desk)


def report_on_empty_database(measure: Callable[[], Iterable[Figure]]) -> None:
    """Call `measure` before the database has any tables, and print its figures."""
    django.setup()
    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            stack.enter_context(services.postgresql(settings.POSTGRESQL_PORT))
        settings.ALLOWED_HOSTS = ["testserver"]
        for figure in measure():
            print(json.dumps(asdict(figure)))


@contextmanager
def unchecked() -> Iterator[None]:
    """Open a transaction without PostgreSQL's foreign keys and triggers, which slow set-up."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            execute("SET LOCAL session_replication_role = replica")
        yield


def copy(model: str, rows: int, **varied: str) -> None:
    """Fill a table with copies of its one row. `varied` has SQL in terms of n, the copy's id."""
    table = apps.get_model(model)._meta
    columns = {field.column: f'"{field.column}"' for field in table.concrete_fields}
    execute(f"""
        WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
        INSERT INTO {table.db_table} ({", ".join(columns.values())})
        SELECT {", ".join((columns | {"id": "n"} | varied).values())}
        FROM numbers, (SELECT * FROM {table.db_table} ORDER BY id LIMIT 1) original
    """)
    if connection.vendor == "postgresql" and "id" not in varied:
        execute(f"SELECT setval(pg_get_serial_sequence('{table.db_table}', 'id'), {rows})")


def minutes_before(column: str, minutes: str) -> str:
    if connection.vendor == "postgresql":
        return f"{column} - ({minutes}) * interval '1 minute'"
    return f"datetime({column}, -({minutes}) || ' minutes')"


def uuid_of_n() -> str:
    is_postgresql = connection.vendor == "postgresql"
    return "lpad(to_hex(n), 32, '0')::uuid" if is_postgresql else "printf('%032x', n)"


def analyse() -> None:
    if connection.vendor == "postgresql":
        execute("VACUUM ANALYZE")  # As autovacuum soon would.


def execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def timed(what: str, action: Callable[[], object], *, target: str, times: int = 11) -> Figure:
    """Return the action's median time, after one run that warms up and counts its queries."""
    queries = []

    def count(run: Callable[..., object], *query: object) -> object:
        queries.append(query)
        return run(*query)

    with connection.execute_wrapper(count):
        action()
    seconds, cpu_before = [], _cpu_seconds()
    for _ in range(times):
        began = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - began)
    cpu = _cpu_seconds() - cpu_before
    median, cpu_each = statistics.median(seconds) * 1000, cpu / times * 1000
    measured = f"{median:.0f} ms ({cpu_each:.0f} ms of CPU), {len(queries)} queries"
    return Figure(f"{connection.display_name}, {what}", measured, target, cpu)


def _cpu_seconds() -> float:
    """Return the CPU time of this process and PostgreSQL's.

    PostgreSQL's parallel workers are counted by their parent once they end.
    """
    if connection.vendor != "postgresql":
        return time.process_time()
    backend = psutil.Process(connection.connection.info.backend_pid)
    [server, *_] = backend.parents()
    return time.process_time() + sum(backend.cpu_times()[:2]) + sum(server.cpu_times()[2:4])
