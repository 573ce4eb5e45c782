from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from rebooking.core.policy import SETTINGS
from tests import services
from tests.system.browser.people import Visitors
from tests.system.harness import Installation


# Not for the session: Django refuses queries while Playwright's event loop is running.
@pytest.fixture(scope="package")
def chromium():
    if not services.CHROMIUM:
        pytest.skip("Chromium is not installed.")
    expect.set_options(timeout=45_000)
    with services.chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def demo(chromium, first_demo, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("browsed"), copy_of=first_demo) as demo:
        demo.store_policy("demo", undo_time=0)
        demo.server = demo.serve("demo")
        yield demo


@pytest.fixture
def policy(demo):
    """Change policy settings, in their stored units, for as long as a `with` block lasts."""

    @contextmanager
    def for_now(**values):
        before = dict(demo.query("SELECT name, value FROM core_policyvalue", "demo"))
        demo.store_policy("demo", **values)
        usual = {name: SETTINGS[name].read(SETTINGS[name].default) for name in values}
        try:
            yield
        finally:
            demo.store_policy("demo", **{name: before.get(name, usual[name]) for name in values})

    return for_now


@pytest.fixture
def be(chromium, demo):
    """The demo's visitors. Afterwards it checks for script errors and requests to other sites."""
    visitors = Visitors(chromium, demo.server.origin)
    yield visitors
    for context in chromium.contexts:
        context.close()
    assert visitors.script_errors == []
    assert visitors.console_errors == []
    assert [url for url in visitors.requests if not url.startswith(f"{visitors.origin}/")] == []
