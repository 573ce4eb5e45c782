"""Each process insists on the Stripe secret that it uses, and on no other."""

import pytest
from django.core.management import CommandError, call_command

from rebooking.config import processes

KEY, SECRET = "STRIPE_SECRET_KEY", "STRIPE_WEBHOOK_SECRET"

pytestmark = pytest.mark.usefixtures("db", "stripe")


class WentAhead(Exception):
    pass


@pytest.fixture(autouse=True)
def _stop_short_of_running(monkeypatch):
    def stop(*_):
        raise WentAhead

    monkeypatch.setattr(processes, "listen", stop)
    monkeypatch.setattr(processes, "require_redis", stop)


@pytest.mark.parametrize(
    ("command", "missing"),
    [("web", SECRET), ("worker desk", KEY), ("serve", KEY), ("serve", SECRET)],
)
def test_a_missing_secret_is_named(settings, command, missing):
    setattr(settings, missing, "")
    with pytest.raises(CommandError, match=f"needs {missing}"):
        call_command(*command.split())


@pytest.mark.parametrize(
    ("payments", "command", "missing"),
    [
        ("stripe", "web", [KEY]),
        ("stripe", "worker desk", [SECRET]),
        ("stripe", "worker agent", [KEY, SECRET]),
        ("stripe", "scheduler", [KEY, SECRET]),
        ("external", "serve", [KEY, SECRET]),
    ],
)
def test_a_secret_that_is_not_used_is_not_asked_for(settings, payments, command, missing):
    settings.DESK_PAYMENTS = payments
    for name in missing:
        setattr(settings, name, "")
    with pytest.raises(WentAhead):
        call_command(*command.split())
