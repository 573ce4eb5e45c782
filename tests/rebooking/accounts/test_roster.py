"""What an admin can do to other people's accounts, and what that must never get them."""

import re

import pytest
from django.core.management import call_command
from django.test import Client

from rebooking.accounts import passwords, roster
from rebooking.accounts.roster import appoint_by_command
from rebooking.core import veto
from rebooking.core.approvers import ApproverLimit
from rebooking.core.errors import NotAllowed, Stale
from rebooking.core.models import Alert, Invitation, Role, Staff
from review.queue import claims
from tests import services
from tests.approvals import finance
from tests.rebooking.accounts.helpers import NEW_PASSWORD, enrol, lands, logged, secret_on, sign_in
from tests.review.helpers import drafted
from tests.world import PASSWORD

NOOR = {"username": "noor", "name": "Noor Example", "email": "noor@example.com", "limit": "2000"}


@pytest.fixture
def admin(desk):
    def post(path, person=None, **form):
        path = f"/staff/{person.pk}/{path}" if person else f"/staff/{path}"
        return desk.browser(desk.admin).post(path, form, follow=True)

    return post


def accept(link):
    browser = Client()
    browser.post(link, NEW_PASSWORD)
    return browser


def limit(staff):
    return ApproverLimit.of(staff).stored()


def test_an_invitation_is_shown_once_and_works_once(desk, admin):
    link = secret_on(admin("", **NOOR, roles=["reviewer"]))
    assert link.split("/")[-2] not in str(list(Invitation.objects.values()))
    assert "Welcome, Noor Example" in Client().get(link).text
    assert "differ" in Client().post(link, NEW_PASSWORD | {"again": "x"}).text
    assert lands(accept(link)) == "/review/"
    assert Client().post(link, NEW_PASSWORD).status_code == 410
    assert lands(sign_in("noor", NEW_PASSWORD["password"])) == "/review/"
    assert logged("staff.invit") == [("invited", "admin"), ("invitation_accepted", "noor")]
    assert "Noor Example (noor@example.com)" in Alert.objects.get(topic="ACCESS").text


@pytest.mark.slow
def test_a_link_dies_of_age_replacement_dismissal_or_a_command(desk, admin):
    link = secret_on(admin("", **NOOR, roles=["reviewer"]))
    noor = Staff.objects.get(username="noor")
    endings = (
        lambda: desk.clock.shift(3 * 24 * 3600),
        lambda: admin("start-over/", noor),
        lambda: admin("deactivate/", noor),
        lambda: appoint_by_command("noor", Role.APPROVER, password=None),
    )
    for end in endings:
        assert Client().get(link).status_code == 200
        end()
        assert Client().post(link, NEW_PASSWORD).status_code == 410
        link = secret_on(admin("start-over/", noor))


def test_a_link_goes_by_e_mail_where_it_can(desk, admin, settings, mailoutbox):
    settings.DESK_EMAIL_URL = "smtp://127.0.0.1"
    answer = admin("", **NOOR, roles=["lead"])
    link = re.search(r"http\S+", mailoutbox[0].body)[0]
    assert (mailoutbox[0].to, link in answer.text) == (["noor@example.com"], False)
    assert lands(accept(link)) == "/review/inbox/"

    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", services.free_port()
    answer = admin("start-over/", desk.lead.staff, email="lead@example.com")
    assert "could not be sent" in answer.text
    assert Client().get(secret_on(answer)).status_code == 200


def test_a_faulty_invitation_names_its_fault_and_adds_nobody(desk, admin):
    Staff.objects.filter(username="lead").update(email="lead@example.com")
    faults = {
        "already someone called": {"username": "LEAD"},
        "valid username": {"username": "no or"},
        "already has that e-mail": {"email": "Lead@example.com"},
        "at least one role": {"roles": []},
        "more than nothing": {"limit": "0"},
    }
    for says, form in faults.items():
        answer = admin("", **NOOR | {"roles": ["lead", "approver"]} | form)
        assert (answer.status_code, says in answer.text) == (400, True), says
        assert 'value="Noor Example"' in answer.text
    assert Staff.objects.count() == 5


@pytest.mark.slow
def test_an_invited_approver_waits_and_a_reset_starts_the_wait_again(desk, admin):
    link = secret_on(admin("", **NOOR, roles=["approver"]))
    noor = Staff.objects.get(username="noor")
    assert "unless it is vetoed" in Client().post(link, NEW_PASSWORD, follow=True).text
    desk.wait(hours=47)
    admin("start-over/", noor)
    desk.wait(hours=47)
    assert limit(noor) == 0
    desk.wait(hours=1)
    assert limit(noor) == 2000_00


@pytest.mark.parametrize("reset", ["start-over/", "reset-factor/"])
def test_resetting_an_approver_names_a_new_one(desk, admin, reset):
    approver, theirs = desk.approver.staff, sign_in("approver")
    enrol(theirs)
    answer = admin(reset, approver, email="the.admins.own@example.com")
    taker = accept(secret_on(answer)) if reset == "start-over/" else sign_in("approver")
    assert [lands(theirs), lands(taker, "/approvals/")] == ["/accounts/login/", 403]
    assert "admin reset: none → $10,000" in veto.running().get().summary
    desk.wait(hours=48)
    assert limit(approver) == 10_000_00


def test_finance_hears_when_a_command_gives_an_approver_another_address(desk):
    """Single sign-on would let in whoever has that address."""
    for email in ("other@example.com", "Other@example.com"):
        appoint_by_command(desk.approver.staff.username, Role.APPROVER, password=None, email=email)
    assert Alert.objects.filter(text__startswith="Named again by a new e-mail").count() == 1


@pytest.mark.slow
def test_deactivation_ends_sessions_for_good_and_frees_their_work(desk, admin):
    draft = drafted(desk, desk.booking())
    desk.staff(Role.APPROVER, "reviewer")
    reviewer, one, other = desk.reviewer.staff, sign_in("reviewer"), sign_in("reviewer")
    claims.take(draft, actor=desk.reviewer)
    assert claims.take_next(actor=desk.lead) is None

    admin("deactivate/", reviewer)
    assert claims.take_next(actor=desk.lead) == draft.pk
    assert {lands(one), lands(sign_in("reviewer"))} == {"/accounts/login/"}
    appoint_by_command("reviewer", Role.REVIEWER, password=None)
    assert [lands(other), lands(sign_in("reviewer"))] == ["/accounts/login/", "/review/"]
    assert limit(reviewer) == 0


@pytest.mark.slow
def test_roles_come_and_go_at_once_but_for_an_approvers(desk, admin):
    lead = desk.lead.staff
    for form in (
        {"role": "auditor"},
        {"role": "approver", "limit": "50"},
        {"role": "lead", "take": 1},
    ):
        admin("roles/", lead, **form)
    assert Staff.objects.get(pk=lead.pk).roles == {Role.AUDITOR}
    admin("deactivate/", lead)
    assert lands(accept(secret_on(admin("start-over/", lead)))) == 403
    desk.wait(days=3)
    assert not lead.appointments.exists()


def test_one_admin_is_always_left(desk, admin):
    for path in ("deactivate/", "start-over/", "reset-factor/", "roles/"):
        answer = admin(path, desk.admin.staff, role="admin", take=1)
        assert "Nobody changes their own access" in answer.text
    other = desk.staff(Role.ADMIN, "other")
    roster.dismiss(other.staff, None, actor=desk.admin)
    with pytest.raises(NotAllowed):
        roster.dismiss(desk.admin.staff, None, actor=other)


def test_a_request_that_a_reset_overtakes_sets_no_password(desk):
    in_flight = Staff.objects.get(username="lead")
    roster.start_over(desk.lead.staff, email="", actor=desk.admin)
    with pytest.raises(Stale):
        passwords.change(in_flight, present=PASSWORD, **NEW_PASSWORD)


@pytest.mark.slow
@pytest.mark.parametrize("named_again", [False, True])
def test_a_signature_leaves_with_its_approver_until_the_money_has_left(desk, named_again):
    desk.policy(second_approver_above="450")
    refund = desk.refund("500.00")
    second, third = desk.staff(Role.APPROVER, "second"), desk.staff(Role.APPROVER, "third")

    def sign(actor):
        refund.refresh_from_db()
        form = finance.form(refund, "approve", amount="500.00")
        desk.browser(actor).post(f"/approvals/{refund.pk}/", form)
        refund.refresh_from_db()
        return refund.state

    sign(desk.approver)
    call_command("remove_staff", "approver")
    if named_again:
        desk.staff(Role.APPROVER)
    assert [sign(second), sign(third)] == ["awaiting_approval", "paying"]
    call_command("remove_staff", "second")
    desk.settle()
    refund.refresh_from_db()
    assert refund.state == "awaiting_approval"
