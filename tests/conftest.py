import os
import shutil

import pytest
import time_machine
from django.conf import settings
from django.db import connection
from django.test import TransactionTestCase
from hypothesis import settings as hypothesis_settings

from rebooking.core import triggers
from tests import services
from tests.world import START, World

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgresql") and connection.vendor != "postgresql":
        pytest.skip("It needs PostgreSQL, which is not installed or not in use.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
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
def _flush_past_the_triggers():
    """Emptying tables is what the triggers forbid. Flushing puts them back when it is done."""
    flush = TransactionTestCase._fixture_teardown

    def drop_then_flush(self):
        triggers.drop()
        flush(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", drop_then_flush)
        yield


@pytest.fixture
def clock():
    with time_machine.travel(START) as traveller:
        yield traveller


@pytest.fixture
def desk(db, clock):
    return World(clock)
