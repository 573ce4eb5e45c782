import gc
import os
import shutil

import pytest
import time_machine
from django.conf import settings
from django.db import connection, transaction
from django.test import TransactionTestCase
from hypothesis import settings as hypothesis_settings
from xdist.scheduler import LoadFileScheduling

from rebooking.core import triggers
from review.articles import starter
from tests import replays, services, shares
from tests.replays import replayed
from tests.world import START, World

DATABASE = os.environ.get("TEST_DATABASE", "postgresql")

gc.set_threshold(20_000)  # As the entry point does.
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_configure(config):
    config.pluginmanager.register(replays)


def pytest_addoption(parser):
    parser.addoption(
        "--share", action="store_true", help="Only this database's share of the tests."
    )


def pytest_ignore_collect(collection_path, config):
    if config.getoption("share") and collection_path.match("test_*.py"):
        name = collection_path.relative_to(config.rootpath).as_posix()
        if not shares.may_have_tests_for(DATABASE, name, collection_path.read_text()):
            return True
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("share"):
        items[:] = [item for item in items if DATABASE in shares.databases_for(item)]
    items.sort(key=lambda item: not item.nodeid.startswith(shares.LONGEST))
    gc.freeze()  # What is loaded by now stays, and need not be searched for garbage.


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
def _flush_quickly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda _: _empty_the_tables())
        yield


@transaction.atomic
def _empty_the_tables():
    """The triggers forbid Django's own flush, which also spends a second on TRUNCATE."""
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
    starter.install()
    replays.forget()


@pytest.fixture
def clock():
    with time_machine.travel(START) as traveller:
        yield traveller


@pytest.fixture
@replayed
def desk(db, clock):
    return World(clock)
