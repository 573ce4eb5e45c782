import pytest

from tests.system.harness import Installation

pytest.register_assert_rewrite("tests.system.clients")


@pytest.fixture(scope="session")
def first_demo(tmp_path_factory):
    """A demo that was started once and stopped. Loading is slow, so tests work on copies."""
    # None of these would work, so the demo runs only if it ignores them.
    ignored = {
        "DATABASE_URL": "mysql:///real",
        "REDIS_URL": "real",
        "DESK_PAYMENTS": "real",
        "CELERY_BROKER_URL": "real://",
    }
    with Installation(tmp_path_factory.mktemp("demo"), **ignored) as demo:
        demo.first_run = demo.serve("demo").stop()
    return demo
