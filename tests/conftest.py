"""Fixtures and hooks for every test: the clock, the made-up airline and the services."""

import gc
import os
import shutil

import pytest
import time_machine
from django.conf import settings
from django.db import connection, transaction
from django.test import TransactionTestCase
from hypothesis import settings as hypothesis_settings

from agent.language import hub
from rebooking.core import triggers
from review.articles import editing
from tests import services
from tests.world import START, World

gc.set_threshold(20_000)  # As the entry point does.
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start with the slow files, so that no worker is left alone with one at the end.

    The sort is stable, so each file keeps the order that pytest-django gave it.
    """
    first = ("tests/system/", "tests/test_state_machine.py", "tests/pages/", "tests/agent/")
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (not item.nodeid.startswith(first), item.path not in slow))


def pytest_collection_finish():
    gc.freeze()  # What is loaded by now stays, and need not be searched for garbage.


def pytest_runtest_setup(item):
    for vendor in ("postgresql", "sqlite"):
        if item.get_closest_marker(vendor) and connection.vendor != vendor:
            pytest.skip(f"It needs {vendor}, and the tests are running on {connection.vendor}.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a skipped test if TEST_FORBID_SKIPS is set, as it is in CI."""
    report = yield
    if report.skipped and os.environ.get("TEST_FORBID_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def postgresql():
    if not services.postgresql_folder():
        pytest.skip("PostgreSQL is not installed.")
    with services.postgresql(settings.POSTGRESQL_PORT) as server:
        yield server


@pytest.fixture
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("Redis is not installed.")
    with services.redis() as url:
        yield url


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if connection.vendor == "postgresql":
        request.getfixturevalue("postgresql")


@pytest.fixture(scope="session", autouse=True)
def _multilingual_model():
    """A real desk downloads it as it starts."""
    hub.fetch_model(None, hub.MULTILINGUAL)


@pytest.fixture(scope="session", autouse=True)
def _flush_quickly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda _: _empty_the_tables())
        yield


@transaction.atomic
def _empty_the_tables():
    """Clean up after a test that commits.

    This replaces Django's flush, which the triggers forbid, and whose TRUNCATE takes a second.
    """
    tables = set(connection.introspection.django_table_names(only_existing=True))
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET LOCAL session_replication_role = replica")
        else:
            triggers.drop()
        for table in tables - {"django_content_type", "auth_permission"}:
            cursor.execute(f'DELETE FROM "{table}"')
    if triggers.missing():
        triggers.install()
    editing.install_starter_articles()


@pytest.fixture
def clock():
    """A clock that starts at START and runs. `shift` moves it."""
    with time_machine.travel(START) as traveller:
        yield traveller


@pytest.fixture
def desk(db, clock):
    """An empty desk with one person in each role. See `World`."""
    return World(clock)
