"""A desk that other machines can reach will not start on missing or weak settings."""

import re
import runpy

import pytest
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection, connections
from django.test import RequestFactory

from rebooking.config import processes, production
from rebooking.core import database, triggers

KEY = "5f0c1e9ab37d48e2a6c4f81b09d7e3a25c6b8f104e97d2a3b1c05e68f4a7d9b2"
SOUND = {
    "DESK_URL": "https://desk.example.com",
    "DESK_SECRET_KEY": KEY,
    "DESK_TOKEN_KEY": KEY[::-1],
    "DESK_PROXY": "10.0.0.2",
    "DESK_REQUIRE_MFA": True,
}
NOTHING = dict.fromkeys(SOUND, "")
COMMANDS = {"web": "web", "desk": "worker desk", "agent": "worker agent", "scheduler": "scheduler"}


class WentAhead(Exception):
    pass


@pytest.fixture
def given(settings, monkeypatch):
    def stop():
        raise WentAhead

    def give(values):
        for name, value in values.items():
            setattr(settings, name, value)
            monkeypatch.setenv(name, str(value))

    monkeypatch.setattr(processes, "require_redis", stop)
    monkeypatch.setattr(database, "make_ready", stop)
    return give


def named_by(command):
    """The setting that each complaint begins with."""
    with pytest.raises((CommandError, WentAhead)) as stopped:
        call_command(*command.split())
    assert KEY[:20] not in str(stopped.value)
    return re.findall(r"(?m)^- (\w+)", str(stopped.value))


@pytest.mark.parametrize(
    ("name", "value", "stops"),
    [
        ("DESK_URL", "http://desk.example.com", "web desk"),
        ("DESK_URL", "https://example.com/desk", "web desk"),
        ("DESK_URL", "https://change-me.example.com", "web desk"),
        ("DESK_SECRET_KEY", "", "web desk"),
        ("DESK_SECRET_KEY", KEY[:49], "web desk"),
        ("DESK_SECRET_KEY", f"django-insecure-{KEY}", "web desk"),
        ("DESK_SECRET_KEY", KEY[::-1], "web desk"),
        ("DESK_TOKEN_KEY", "", "web desk"),
        ("DESK_TOKEN_KEY", "a" * 60 + "b", "web desk"),
        ("DESK_TOKEN_KEY", "0123456789abcdef" * 4, "web desk"),
        ("DESK_PROXY", "", "web"),
        ("DESK_PROXY", "localhost", "web"),
        ("DESK_PROXY", "10.0.0.0/8", "web"),
        ("DESK_PROXY", "2001:DB8::1", "web"),
        ("DESK_REQUIRE_MFA", False, "web"),
        ("DESK_CHAT_WEBHOOK", "http://chat.example.com/hook", "desk"),
        ("STRIPE_API_BASE", "http://stripe.example.com", "desk"),
        ("REDIS_URL", "redis://:CHANGEME@redis/0", "web desk agent scheduler"),
    ],
)
def test_a_fault_stops_the_processes_that_use_the_setting(given, name, value, stops):
    given(SOUND | {name: value})
    for process, command in COMMANDS.items():
        assert named_by(command) == ([name] if process in stops else []), process
    assert named_by("serve") == [name]


@pytest.mark.parametrize("command", ["web", "worker desk"])
def test_mail_needs_a_sender_and_a_password_needs_tls(given, command):
    given(SOUND | {"DESK_EMAIL_URL": "smtp://desk:secret@mail.example.com"})
    assert named_by(command) == ["DESK_EMAIL_URL", "DESK_EMAIL_FROM"]

    given({"DESK_EMAIL_URL": "smtp://relay.example.com", "DEFAULT_FROM_EMAIL": "a@example.com"})
    assert named_by(command) == []


def test_a_trial_needs_no_settings_until_it_listens_beyond_loopback(given):
    given(NOTHING)
    for command in (*COMMANDS.values(), "serve", "web --host ::1"):
        assert named_by(command) == []
    for command in ("serve --host 0.0.0.0", "web --host 192.0.2.7", "web --host desk.internal"):
        assert named_by(command) == list(SOUND)

    given({"DESK_URL": "http://localhost:8000"})
    assert named_by("serve --host 0.0.0.0") == []


def test_the_deployment_check_and_another_wsgi_server_find_the_same_faults(given):
    given(SOUND | {"DESK_TOKEN_KEY": "short", "DESK_REQUIRE_MFA": False})
    faults = production.problems("web")
    assert len(faults) == 2

    found = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
    assert [error.msg for error in found if error.id == "desk.E001"] == faults
    with pytest.raises(ImproperlyConfigured, match=r"DESK_TOKEN_KEY.*\n- DESK_REQUIRE_MFA"):
        runpy.run_module("rebooking.config.wsgi")


def test_another_wsgi_server_believes_only_the_proxy(given, settings, monkeypatch):
    given(SOUND | {"SECURE_SSL_REDIRECT": True})
    for owner, name in ((processes, "require_redis"), (database, "make_ready")):
        monkeypatch.setattr(owner, name, lambda: None)
    monkeypatch.setattr(connections, "close_all", lambda: None)
    monkeypatch.setattr("django.core.wsgi.get_wsgi_application", lambda: lambda seen, _: seen)
    application = runpy.run_module("rebooking.config.wsgi")["application"]

    def seen_from(peer):
        claims = {"X-Forwarded-For": "192.0.2.1", "X-Forwarded-Proto": "https"}
        seen = application(RequestFactory().get("/", headers=claims, REMOTE_ADDR=peer).META, None)
        return seen["REMOTE_ADDR"], seen["wsgi.url_scheme"]

    assert seen_from("10.0.0.2") == ("192.0.2.1", "https")
    assert seen_from("10.0.0.3") == ("10.0.0.3", "http")


@pytest.mark.postgresql
@pytest.mark.parametrize("command", COMMANDS.values())
def test_a_database_that_is_out_of_date_or_away_is_named(db, settings, monkeypatch, command):
    def away():
        raise OperationalError("Connection refused")

    settings.REDIS_URL = "redis://never-reached"
    monkeypatch.setattr(triggers, "migrations_pending", lambda: True)
    with pytest.raises(CommandError, match="`rebooking-desk migrate`"):
        call_command(*command.split())

    with monkeypatch.context() as patch:
        patch.setattr(connection, "ensure_connection", away)
        for arguments in (command, "migrate --skip-checks"):
            with pytest.raises(CommandError, match="Check DATABASE_URL"):
                call_command(*arguments.split())


def test_every_answer_carries_a_policy_that_allows_nothing_inline_or_foreign(desk, client):
    staff = desk.browser(desk.reviewer)
    for answer in (client.get("/"), client.get("/nowhere/"), staff.get("/review/")):
        policy = dict(part.split(" ", 1) for part in answer["Content-Security-Policy"].split("; "))
        assert set(policy.values()) == {"'none'", "'self'"}
        for directive in ("default-src", "frame-ancestors", "base-uri"):
            assert policy[directive] == "'none'"
        assert policy["form-action"] == "'self'"
