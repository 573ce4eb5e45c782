"""Which database each test runs on in `make test`, which has no time to run them all on both.

Plain `pytest` runs everything on PostgreSQL, and `TEST_DATABASE=sqlite pytest` on SQLite.
"""

ON_BOTH = (
    "tests/approvals/test_triggers.py",
    "tests/core/test_bulk.py",
    "tests/core/test_chain.py",
    "tests/core/test_triggers.py",
    "tests/rebooking/imports/test_importing.py",
    "tests/rebooking/search/test_finding.py",
    "tests/rebooking/test_door.py",
    "tests/review/oversight/test_tallies.py",
    "tests/review/queue/test_claims.py",
    "tests/review/storm/test_launch.py",
    "tests/test_main_job.py",
)
"""The triggers, and whatever else has SQL of its own."""

ON_SQLITE = (
    "tests/agent/",
    "tests/pages/",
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


def databases_for(item):
    if item.get_closest_marker("postgresql") or item.nodeid.startswith(ON_POSTGRESQL):
        return {"postgresql"}
    if item.nodeid.startswith(ON_BOTH):
        return {"postgresql", "sqlite"}
    return {"sqlite" if item.nodeid.startswith(ON_SQLITE) else "postgresql"}
