"""Finance's queue and a request's page with 100,000 requests, on PostgreSQL and on SQLite.

One request is made through the product and then copied in SQL. Pages are fetched in process, so a
time covers the middleware, the queries and the template, but no network.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import django
import psutil
import time_machine
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client

from benchmarks import Figure
from tests import services

REQUESTS = 100_000
FETCHES = 11
SHARES = {"newest 2% waiting": REQUESTS // 50, "all waiting": REQUESTS}
PAGES = {
    "queue": "/approvals/",
    "filtered by reason": "/approvals/?reason=over_the_line",
    "filtered by kind and deadline": "/approvals/?kind=refund&due=soon",
    "searched by reference": "/approvals/?q=B199000",
    "searched by name": "/approvals/?q=Name14000",
    "a request": "/approvals/1/",
}


def run() -> Iterator[Figure]:
    for database in ("postgresql", "sqlite"):  # A process each, since Django is set up only once.
        chosen = {"TEST_DATABASE": database, "DJANGO_SETTINGS_MODULE": "tests.settings"}
        printed = subprocess.check_output([sys.executable, "-m", __name__], env=os.environ | chosen)
        yield from (Figure(**json.loads(line)) for line in printed.splitlines())


def _measure() -> Iterator[Figure]:
    django.setup()
    from tests.world import START, World

    with ExitStack() as stack:
        if connection.vendor == "postgresql":
            stack.enter_context(services.postgresql(settings.POSTGRESQL_PORT))
        settings.ALLOWED_HOSTS = ["testserver"]
        call_command("migrate", verbosity=0)
        desk = World(stack.enter_context(time_machine.travel(START)))
        desk.refund("500.00")
        _copy_the_request()
        browser = desk.browser(desk.approver)
        for share, newest in SHARES.items():
            _make_wait(newest)
            for page, address in PAGES.items():
                yield _time(f"{connection.display_name}, {share}: {page}", browser, address)


@contextmanager
def _unchecked() -> Iterator[None]:
    """PostgreSQL's foreign keys and triggers would take most of the set-up's time."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            _execute("SET LOCAL session_replication_role = replica")
        yield


@_unchecked()
def _copy_the_request() -> None:
    """Each copy has its own booking. They are ten minutes apart, and one in ten is in euros."""
    currency = "CASE WHEN n % 10 = 3 THEN 'EUR' ELSE 'USD' END"
    name = "(10000 + n % 4999)"
    _copy(
        "rebooking.Booking",
        locator="'B' || (100000 + n)",
        email="n || '@example.com'",
        currency=currency,
    )
    _copy(
        "rebooking.Passenger",
        booking_id="n",
        last_name=f"'Name' || {name}",
        last_name_key=f"'name' || {name}",
    )
    _copy("rebooking.Segment", booking_id="n")
    _copy("rebooking.Offer", booking_id="n", currency=currency)
    _copy("rebooking.Offer_segments", offer_id="n", segment_id="n")
    _copy(
        "approvals.RefundRequest",
        booking_id="n",
        offer_id="n",
        customer="'customer ' || n",
        currency=currency,
        state="'paid'",
        requested_at=_minutes_before("requested_at", f"10 * ({REQUESTS} - n)"),
        due_at=_minutes_before("due_at", f"10 * ({REQUESTS} - n)"),
    )


def _copy(model: str, **varied: str) -> None:
    """Fill a table with copies of its one row. `varied` has SQL in terms of n, the copy's id."""
    table = apps.get_model(model)._meta
    columns = {each.column: f'"{each.column}"' for each in table.concrete_fields}
    _execute(f"""
        WITH RECURSIVE numbers(n) AS (
            SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {REQUESTS}
        )
        INSERT INTO {table.db_table} ({", ".join(columns.values())})
        SELECT {", ".join((columns | varied | {"id": "n"}).values())}
        FROM numbers, {table.db_table} WHERE id = 1
    """)


def _minutes_before(column: str, minutes: str) -> str:
    if connection.vendor == "postgresql":
        return f"{column} - ({minutes}) * interval '1 minute'"
    return f"datetime({column}, -({minutes}) || ' minutes')"


def _make_wait(newest: int) -> None:
    paid = apps.get_model("approvals.RefundRequest").objects.filter(state="paid")
    with _unchecked():
        paid.filter(pk__gt=REQUESTS - newest).update(state="awaiting_approval")
    if connection.vendor == "postgresql":
        _execute("VACUUM ANALYZE")  # As autovacuum soon would.


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def _time(what: str, browser: Client, address: str) -> Figure:
    queries = []

    def count(execute: Callable[..., object], *query: object) -> object:
        queries.append(query)
        return execute(*query)

    with connection.execute_wrapper(count):
        if 'class="locator"' not in (page := browser.get(address).text) or "Nothing match" in page:
            raise SystemExit(f"{address} shows no request, so the figures would flatter it.")
    seconds, cpu_before = [], _cpu_seconds()
    for _ in range(FETCHES):
        began = time.perf_counter()
        browser.get(address)
        seconds.append(time.perf_counter() - began)
    cpu = _cpu_seconds() - cpu_before
    median, cpu_each = statistics.median(seconds) * 1000, cpu / FETCHES * 1000
    measured = f"{median:.0f} ms ({cpu_each:.0f} ms of CPU), {len(queries)} queries"
    return Figure(what, measured, "100 ms", cpu)


def _cpu_seconds() -> float:
    """With PostgreSQL's, whose parallel workers are counted by their parent once they end."""
    if connection.vendor != "postgresql":
        return time.process_time()
    backend = psutil.Process(connection.connection.info.backend_pid)
    [server, *_] = backend.parents()
    return time.process_time() + sum(backend.cpu_times()[:2]) + sum(server.cpu_times()[2:4])


if __name__ == "__main__":
    for figure in _measure():
        print(json.dumps(asdict(figure)))
