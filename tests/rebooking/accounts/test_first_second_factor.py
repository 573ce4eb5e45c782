"""An approver's first second factor needs only their password, so a late one is a risk."""

import pytest
from django.core.management import call_command
from django.test import Client

from rebooking.accounts import roster
from rebooking.accounts.roster import appoint_by_command
from rebooking.core import policy_changes, veto
from rebooking.core.approvers import ApproverLimit
from rebooking.core.models import Alert, Role
from tests.rebooking.accounts.helpers import CODE, NEW_PASSWORD, SET_UP, enrol, lands, sign_in
from tests.world import PASSWORD

NAMINGS = {
    "command": lambda desk: desk.staff(Role.APPROVER, "lead", limit="700"),
    "staff page": lambda desk: roster.give_role(
        desk.lead.staff, Role.APPROVER, limit="700", actor=desk.admin
    ),
    "controls": lambda desk: policy_changes.propose(
        ApproverLimit.of(desk.lead.staff), "700", seen=0, actor=desk.admin
    ),
    "policy command": lambda desk: policy_changes.set_by_command(
        ApproverLimit.of(desk.lead.staff), "700"
    ),
}
each_naming = pytest.mark.parametrize("name", NAMINGS.values(), ids=NAMINGS)


@pytest.fixture(autouse=True)
def _required(settings):
    settings.DESK_REQUIRE_MFA = True


def limit(staff):
    return ApproverLimit.of(staff).stored()


def invite(desk, role):
    noor = {"username": "noor", "name": "", "email": "", "limit": "700"}
    staff, secret = roster.invite(**noor, roles=[role], actor=desk.admin)
    return staff, f"/accounts/invitation/{secret}/"


@pytest.mark.slow
@pytest.mark.parametrize("role", [Role.APPROVER, Role.ADMIN])
def test_the_invitation_leads_to_it_and_nothing_opens_without_it(desk, role):
    browser, (_, link) = Client(), invite(desk, role)
    assert browser.post(link, NEW_PASSWORD, follow=True).request["PATH_INFO"] == SET_UP
    assert lands(browser, "/accounts/") == SET_UP
    enrol(browser)
    assert lands(browser, "/accounts/") == "/accounts/"


def test_an_invitation_accepted_on_its_last_day_costs_no_second_wait(desk):
    browser, (noor, link) = Client(), invite(desk, Role.APPROVER)
    desk.wait(hours=71)
    browser.post(link, NEW_PASSWORD)
    enrol(browser)
    assert lands(browser, "/approvals/") == "/approvals/"
    assert (limit(noor), veto.running().count()) == (700_00, 0)


def test_an_invitation_left_half_done_does_not_keep_the_way_open(desk):
    noor, link = invite(desk, Role.APPROVER)
    Client().post(link, NEW_PASSWORD)
    desk.wait(hours=49)
    enrol(sign_in("noor", NEW_PASSWORD["password"]))
    assert (limit(noor), veto.running().count()) == (0, 1)


@pytest.mark.slow
@each_naming
def test_it_is_asked_for_from_the_naming_and_a_prompt_one_adds_no_wait(desk, name):
    browser = sign_in("lead")
    name(desk)
    assert lands(browser, "/review/inbox/") == SET_UP
    desk.wait(hours=23)
    browser = sign_in("lead")
    assert "new approver" not in browser.get(SET_UP).text
    enrol(browser)
    desk.wait(hours=25)
    assert limit(desk.lead.staff) == 700_00


@each_naming
@pytest.mark.parametrize("hours", [47, 30 * 24])
def test_a_late_one_names_a_new_approver(desk, name, hours):
    name(desk)
    desk.wait(hours=hours)
    browser = sign_in("lead")
    assert "new approver" in browser.get(SET_UP).text
    enrol(browser)

    assert lands(browser, "/approvals/") == 403
    assert lands(browser, "/review/inbox/") == "/review/inbox/"
    assert "second factor" in Alert.objects.filter(topic="LOOSENING").latest("pk").text
    desk.wait(hours=47)
    assert limit(desk.lead.staff) == 0
    desk.wait(hours=1)
    assert limit(desk.lead.staff) == 700_00


def test_a_late_one_can_be_vetoed(desk):
    desk.wait(days=30)
    enrol(sign_in("approver"))
    veto.veto(veto.running().get(), reason="She says that it was not her.", actor=desk.lead)
    desk.wait(days=3)
    assert limit(desk.approver.staff) == 0


def test_a_changed_limit_is_no_naming(desk):
    desk.wait(days=30)
    desk.staff(Role.APPROVER, limit="20000")
    enrol(sign_in("approver"))
    assert limit(desk.approver.staff) == 0


def test_the_server_can_end_the_wait_and_the_limit_stays(desk):
    desk.staff(Role.APPROVER, limit="700")
    desk.wait(days=30)
    enrol(sign_in("approver"))
    appoint_by_command("approver", Role.APPROVER, password=None)
    assert (limit(desk.approver.staff), veto.running().count()) == (700_00, 0)


@pytest.mark.slow
@pytest.mark.parametrize(("hours", "left"), [(1, 10_000_00), (25, 0)])
def test_a_reset_on_the_server_counts_as_the_naming(desk, hours, left):
    enrol(sign_in("approver"))
    desk.wait(days=30)
    call_command("reset_second_factor", "approver")
    desk.wait(hours=hours)
    enrol(sign_in("approver"))
    assert limit(desk.approver.staff) == left


def test_so_does_a_new_password_from_the_server(desk):
    desk.wait(days=30)
    appoint_by_command("approver", Role.APPROVER, password=f"{PASSWORD} 2")
    enrol(sign_in("approver", f"{PASSWORD} 2"))
    assert limit(desk.approver.staff) == 10_000_00


def test_a_new_phone_is_no_naming(desk):
    old = enrol(sign_in("approver"))
    desk.wait(days=30)
    browser = sign_in("approver")
    browser.post(CODE, {"code": old.code()})
    assert enrol(browser, present_code=old.recovery_codes[0]).recovery_codes
    assert limit(desk.approver.staff) == 10_000_00
