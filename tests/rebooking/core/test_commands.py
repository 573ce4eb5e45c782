import shlex
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError
from django.test import Client

from rebooking.core import chain
from rebooking.core.models import Alert, ApiKey, Appointment, Event, PolicyChange, Staff
from rebooking.core.policy import KILL_SWITCH, SETTINGS
from tests.world import PASSWORD


@pytest.fixture
def command(db, monkeypatch):
    def run(line, stdin=PASSWORD):
        monkeypatch.setattr("sys.stdin", StringIO(f"{stdin}\n"))
        output = StringIO()
        call_command(*shlex.split(line), stdout=output, stderr=StringIO())
        return output.getvalue().splitlines()

    return run


def told_finance():
    return [
        alert.text for alert in Alert.objects.filter(topic="LOOSENED_BY_COMMAND").order_by("id")
    ]


class TestAddStaff:
    def test_the_new_person_can_sign_in(self, command):
        assert command("add_staff ada --role reviewer") == ["Added ada as reviewer."]
        assert Client().login(username="ada", password=PASSWORD)
        assert told_finance() == []

    @pytest.mark.parametrize(
        ("option", "limit"),
        [("", "$10,000.00"), ("--limit 750", "$750.00")],
    )
    def test_naming_an_approver_is_logged_and_finance_is_told(self, command, option, limit):
        command(f"add_staff ada --role approver {option}")
        assert told_finance() == [f"Approval limit for ada: none → {limit}"]
        assert Event.objects.get(kind="staff.appointed").actor == "Server command"

    def test_resetting_an_approvers_password_counts_as_naming_one(self, command):
        command("add_staff ada --role approver --limit 750")
        browser = Client()
        browser.login(username="ada", password=PASSWORD)

        command("add_staff ADA --role lead", stdin="quite another password")
        assert told_finance()[1].startswith("Named again by a password reset: ada")
        assert browser.get("/approvals/").status_code == 302

    def test_running_it_again_keeps_the_limit_and_an_empty_line_keeps_the_password(self, command):
        command("add_staff ada --role approver --limit 750")
        command("add_staff ada --role approver", stdin="")
        assert Appointment.objects.get().limit_cents == 750_00
        assert Client().login(username="ada", password=PASSWORD)

    @pytest.mark.parametrize(
        ("arguments", "password", "says"),
        [
            ("ada --role admin", "", "needs a password"),
            ("ada --role admin", "short", "too short"),
            ("ada --role owner", PASSWORD, "invalid choice"),
            ("ada --role admin --limit 5", PASSWORD, "Only an approver"),
            ("ada --role approver --limit 0", PASSWORD, "more than nothing"),
            ("ada --role approver --limit lots", PASSWORD, "not an amount"),
            ("<ada> --role admin", PASSWORD, "valid username"),
        ],
    )
    def test_bad_input_adds_nobody(self, command, arguments, password, says):
        with pytest.raises(CommandError, match=says):
            command(f"add_staff {arguments}", stdin=password)
        assert not Staff.objects.exists()

    @pytest.mark.parametrize("line", ["changepassword ada", "createsuperuser"])
    def test_djangos_unlogged_ways_are_not_available(self, command, line):
        with pytest.raises(CommandError, match="add_staff"):
            command(line)


class TestAddApiKey:
    def test_the_last_line_is_a_key_for_those_scopes_and_is_stored_nowhere(self, command):
        secret = command("add_api_key till --scope payments --scope passengers")[-1]
        api = Client(headers={"Authorization": f"Bearer {secret}"})

        assert api.get("/api/v1/payouts/").status_code == 200
        assert api.get("/api/v1/refunds/").status_code == 403
        assert told_finance() == ["New API key: till (payments, passengers)"]
        assert secret not in str([list(model.objects.values()) for model in (ApiKey, Event, Alert)])

    @pytest.mark.parametrize(
        "arguments", ["till", "till --scope all", "x" * 101 + " --scope payments"]
    )
    def test_bad_input_makes_no_key(self, command, arguments):
        with pytest.raises(CommandError):
            command(f"add_api_key {arguments}")
        assert not ApiKey.objects.exists()


class TestPolicy:
    @pytest.mark.slow
    def test_it_shows_every_setting_in_a_form_that_it_reads_back(self, command):
        shown = command("policy")
        assert [line.partition("=")[0] for line in shown] == list(SETTINGS)
        assert command(f"policy {shlex.join(shown)}") == shown
        assert not PolicyChange.objects.exists()

    def test_it_acts_at_once_and_tells_finance_only_of_loosening(self, command):
        changed = ["refund_veto_window=0s", "approval_line=100.00", "kill_switch=on"]
        assert command(f"policy {' '.join(changed)}") == changed
        assert told_finance() == ["Veto window for refunds: 10 minutes → 0 seconds"]
        assert Event.objects.filter(kind="policy.change_applied", actor_kind="command").count() == 3

    @pytest.mark.parametrize("bad", ["approval_line=400.01", "hold_time=", "colour=red"])
    def test_one_bad_assignment_undoes_the_others(self, command, bad):
        with pytest.raises(CommandError, match=bad.partition("=")[0]):
            command(f"policy kill_switch=on {bad}")
        assert not KILL_SWITCH.get()


def test_a_database_that_fails_part_way_is_named_without_a_traceback(command, monkeypatch):
    def lose_the_connection():
        raise OperationalError("server closed the connection")

    monkeypatch.setattr(chain, "seal", lose_the_connection)
    with pytest.raises(CommandError, match=r"The database failed part-way.*server closed"):
        command("policy")
