"""Naming approvers, and letting them go."""

import pytest
from django.core.management import CommandError, call_command

from rebooking.config import periodic_jobs
from rebooking.core import veto
from rebooking.core.approvers import ApproverLimit
from rebooking.core.models import Alarm, Appointment, Staff


@pytest.fixture
def name(desk):
    def name(actor, limit="2000"):
        form = {"staff": actor.staff.pk, "limit": limit}
        return desk.browser(desk.admin).post("/controls/approvers/", form, follow=True).text

    return name


def limit(actor):
    return ApproverLimit.of(actor.staff).stored()


def change_limit(desk, actor, value):
    form = {"value": value, "seen": limit(actor)}
    desk.browser(desk.admin).post(f"/controls/policy/approver-{actor.staff.pk}/", form)


def test_a_new_approver_waits_out_the_veto_window(desk, name):
    name(desk.lead)
    desk.wait(hours=47)
    assert limit(desk.lead) == 0
    desk.wait(hours=1)
    assert limit(desk.lead) == 2000_00


@pytest.mark.slow
@pytest.mark.parametrize("stopped_by", ["a veto", "their dismissal"])
def test_a_naming_can_be_stopped(desk, name, stopped_by):
    name(desk.lead)
    if stopped_by == "a veto":
        veto.veto(veto.running().get(), reason="Not in Finance.", actor=desk.approver)
    else:
        call_command("remove_staff", "lead")
    desk.wait(days=3)
    assert limit(desk.lead) == 0


def test_nobody_names_themselves_or_raises_their_own_limit(desk, name):
    assert "Nobody names themselves" in name(desk.admin)
    desk.staff("approver", "admin", limit="1000")
    change_limit(desk, desk.admin, "1000.01")
    desk.wait(days=3)
    assert limit(desk.admin) == 1000_00


def test_a_lower_limit_acts_at_once(desk):
    change_limit(desk, desk.approver, "500")
    assert limit(desk.approver) == 500_00


@pytest.mark.slow
@pytest.mark.parametrize("how", ["page", "command"])
def test_the_last_approver_leaving_sounds_an_alarm_until_there_is_another(desk, how):
    desk.staff("approver", "colleague")
    call_command("remove_staff", "colleague")
    assert not Alarm.objects.exists()
    if how == "page":
        change_limit(desk, desk.approver, "0")
    else:
        call_command("remove_staff", "APPROVER", role="approver")
    assert "There is no Finance approver" in desk.browser(desk.lead).get("/review/").text
    desk.staff("approver", "successor")
    assert not Alarm.objects.exists()


def test_a_desk_that_never_had_one_hears_when_it_first_needs_one(desk):
    Appointment.objects.filter(role="approver").delete()
    periodic_jobs.run_every_ten_seconds()
    assert not Alarm.objects.exists()
    desk.refund("500.00")
    periodic_jobs.run_every_ten_seconds()
    assert Alarm.objects.get().key == "no approver"


def test_removing_one_role_keeps_the_others_and_removing_all_signs_them_out(desk):
    browser = desk.browser(desk.staff("lead", "approver"))
    call_command("remove_staff", "approver", role="approver")
    assert [browser.get(page).status_code for page in ("/approvals/", "/review/")] == [403, 200]
    call_command("remove_staff", "approver")
    assert browser.get("/review/").status_code == 302
    assert not Staff.objects.get(username="approver").roles


@pytest.mark.parametrize(("who", "says"), [("ghost", "nobody called"), ("lead", "does not have")])
def test_removing_what_is_not_there_says_so(desk, who, says):
    with pytest.raises(CommandError, match=says):
        call_command("remove_staff", who, role="approver")
