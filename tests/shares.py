"""Which database each test runs on in `make test`, which has no time to run them all on both.

Plain `pytest` runs everything on PostgreSQL, and `TEST_DATABASE=sqlite pytest` on SQLite.
"""

ON_BOTH = (
    "tests/approvals/test_triggers.py",
    "tests/core/test_bulk.py",
    "tests/core/test_chain.py",
    "tests/core/test_triggers.py",
    "tests/privacy/test_backups.py",
    "tests/rebooking/imports/test_importing.py",
    "tests/rebooking/search/test_finding.py",
    "tests/rebooking/test_door.py",
    "tests/review/oversight/test_tallies.py",
    "tests/review/queue/test_claims.py",
    "tests/review/storm/test_launch.py",
    "tests/stored/",
    "tests/test_main_job.py",
    "tests/test_replays.py",
)
"""The triggers, and whatever else has SQL of its own."""

ON_SQLITE = (
    "tests/agent/",
    "tests/monitoring/test_metrics.py",
    "tests/pages/",
    "tests/privacy/",
    "tests/rebooking/entitlements/",
    "tests/rebooking/fares/",
    "tests/rebooking/imports/",
    "tests/review/oversight/",
    "tests/review/passenger/",
    "tests/review/takeover/",
    "tests/review/test_",
    "tests/review/validation/",
)
"""It takes half the time. The rest run on PostgreSQL, as does any test that is marked for it."""


ON_POSTGRESQL = ("tests/agent/test_loop.py", "tests/review/takeover/test_inbox.py")
"""These have SQL of their own, which the system tests run on SQLite."""

LONGEST = ("tests/system/", "tests/races/test_fifty_requests.py", "tests/test_state_machine.py")
"""These go first, so that no worker is left with one of them when the others have finished."""


def databases_for(item):
    return {"postgresql"} if item.get_closest_marker("postgresql") else _by_name(item.nodeid)


def may_have_tests_for(database, file, source):
    """If not, the file need not even be imported."""
    return database in _by_name(file) or (database == "postgresql" and "mark.postgresql" in source)


def _by_name(name):
    if name.startswith(ON_POSTGRESQL):
        return {"postgresql"}
    if name.startswith(ON_BOTH):
        return {"postgresql", "sqlite"}
    return {"sqlite" if name.startswith(ON_SQLITE) else "postgresql"}
