import gc
import os
import shutil

import pytest
import time_machine
from django.conf import settings
from django.db import connection
from django.test import TransactionTestCase
from hypothesis import settings as hypothesis_settings
from xdist.scheduler import LoadFileScheduling

from rebooking.core import triggers
from tests import services, shares
from tests.world import START, World

gc.set_threshold(20_000)  # As the entry point does.
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--share", action="store_true", help="Only this database's share of the tests."
    )


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("share"):
        database = os.environ.get("TEST_DATABASE", "postgresql")
        items[:] = [item for item in items if database in shares.databases_for(item)]
    # First, as they take longest.
    items.sort(key=lambda item: not item.nodeid.startswith("tests/system/"))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Each file goes to one worker, and so do all that need the demo, which is slow to load."""

    class ByFile(LoadFileScheduling):
        def _split_scope(self, nodeid):
            needs_the_demo = nodeid.startswith(("tests/system/browser/", "tests/system/test_demo"))
            return "demo" if needs_the_demo else super()._split_scope(nodeid)

    return ByFile(config, log)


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
