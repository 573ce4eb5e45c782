"""What the pages say of readiness is true now, whatever the last run found."""

from dataclasses import replace

import pytest
from django.core.management import call_command

from rebooking.accounts import roster
from rebooking.core import policy_changes
from rebooking.core.policy import KILL_SWITCH
from rebooking.ops.readiness import checks, runs, sign_off
from tests import services
from tests.rebooking.accounts.helpers import enrol, sign_in
from tests.rebooking.ops.readiness.helpers import fails, holds, make_live, result, sign_all

USED = ("spec", "staff", "factors", "on_call", "payments", "alarms", "line", "passengers", "mail")
READINESS = "Pass the readiness checks"


@pytest.fixture
def mail(settings):
    settings.DESK_EMAIL_URL, settings.DESK_URL = "smtp://127.0.0.1", "https://desk.example"
    settings.DEFAULT_FROM_EMAIL = "desk@example.com"


@pytest.fixture
def slow_runs(monkeypatch):
    """The desk's own checks, but fewer, and with a stand-in that counts the runs of a slow one."""
    times = []
    used = {check.name: check for check in checks.CHECKS if check.name in USED}
    used["line"] = replace(used["line"], test=lambda: str(times.append(1)))
    monkeypatch.setattr(checks, "CHECKS", list(used.values()))
    return times


@pytest.fixture
def admin(desk, settings, mail, slow_runs):
    """The browser of the admin of a desk that has just passed."""
    settings.DESK_REQUIRE_MFA, settings.DESK_PAYMENTS = True, "external"
    settings.DESK_CHAT_WEBHOOK, settings.SESSION_COOKIE_AGE = "https://chat.example.invalid/", 10**6
    enrol(sign_in("approver"))
    enrol(browser := sign_in("admin"))
    sign_all(desk)
    sign_off.put_on_call([desk.lead.staff.pk], actor=desk.lead)
    assert runs.run_now(announce=lambda check: None).is_ready
    assert verdicts(browser) == {"Ready"}
    return browser


def step(browser, title):
    return next(
        listed for listed in browser.get("/set-up/").context["steps"] if listed.title == title
    )


def verdicts(browser):
    """Of the three pages that give one."""
    pages = [browser.get(path).text for path in ("/readiness/", "/controls/?topic=passengers")]
    found = {
        word
        for page in pages
        for word in ("Ready", "Not ready", "Check again")
        if f">{word}<" in page
    }
    assert step(browser, READINESS).is_done == (found == {"Ready"})
    return found


RESETS = {
    "sign-in": lambda desk: roster.start_over(desk.approver.staff, email="", actor=desk.admin),
    "factor": lambda desk: roster.reset_factor(desk.approver.staff, actor=desk.admin),
    "command": lambda desk: call_command("reset_second_factor", "approver"),
    "leaving": lambda desk: roster.dismiss(desk.approver.staff, None, actor=desk.admin),
}


@pytest.mark.parametrize("reset", RESETS.values(), ids=RESETS)
def test_resetting_the_only_approver_shows_at_once(desk, admin, reset):
    reset(desk)
    assert verdicts(admin) == {"Not ready"}
    assert not step(admin, "Name a Finance approver").is_done


@pytest.mark.slow
def test_it_turns_red_and_green_again_with_no_run_and_no_slow_check(desk, admin, slow_runs):
    policy_changes.turn_on_stop(KILL_SWITCH, reason="", actor=desk.lead)
    assert verdicts(admin) == {"Not ready"}
    assert "The kill switch is on." in admin.get("/readiness/").text
    assert "No alarm or emergency stop is on" in admin.get("/set-up/").text
    policy_changes.lift_stop(KILL_SWITCH, reason="All is well.", actor=desk.admin)
    assert (verdicts(admin), slow_runs) == ({"Ready"}, [1])


def test_someone_who_cannot_sign_in_yet_does_not_count(desk):
    for actor in (desk.reviewer, desk.lead):
        roster.start_over(actor.staff, email="", actor=desk.admin)
    fails("staff", "Nobody can review")
    assert not step(desk.browser(desk.admin), "Invite a lead and your reviewers").is_done


CHANGES = {
    "payments": lambda desk, settings: setattr(settings, "DESK_PAYMENTS", "sandbox"),
    "mail server": lambda desk, settings: setattr(settings, "EMAIL_HOST", "mail.example.invalid"),
    "line": lambda desk, settings: desk.policy(approval_line="300"),
    "on call": lambda desk, settings: sign_off.put_on_call([], actor=desk.lead),
    "release": lambda desk, settings: make_live(prompt="Other words."),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_stored_result_lapses_with_what_it_rested_on(desk, admin, settings, change):
    change(desk, settings)
    assert verdicts(admin) == {"Check again"}


@pytest.mark.slow
def test_a_run_by_an_earlier_version_does_not_count(admin):
    run = runs.latest()
    run.results = [
        {name: value for name, value in result.items() if name != "basis"}
        for result in run.results
        if result["name"] != "mail"
    ]
    run.save()
    assert verdicts(admin) == {"Check again"}


def test_a_run_that_names_a_dropped_check_still_shows(desk, admin):
    """Version 0.1.0 also had `validation` and `leaks`."""
    run = runs.latest()
    run.results.append({**run.results[0], "name": "leaks", "ok": False, "basis": "of 0.1.0"})
    run.save()
    assert "ago by a server command" in admin.get("/readiness/").text
    assert f"{len(USED)} of {len(USED) + 1} checks hold" in admin.get("/log/").text
    assert verdicts(admin) == {"Ready"}


def test_set_up_asks_whether_passengers_can_be_reached(desk, request):
    admin, title = desk.browser(desk.admin), "Set up e-mail to passengers"
    assert not step(admin, title).is_done
    assert "DESK_EMAIL_URL" in admin.get("/set-up/").text
    request.getfixturevalue("mail")
    assert step(admin, title).is_done


@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("DESK_EMAIL_URL", "", "sends no e-mail"),
        ("DEFAULT_FROM_EMAIL", "rebooking-desk@localhost", "DESK_EMAIL_FROM"),
        ("DESK_URL", "", "DESK_URL"),
    ],
)
def test_passengers_need_mail_from_a_real_sender_with_a_link(
    desk, mail, settings, name, value, says
):
    holds("passengers")
    setattr(settings, name, value)
    fails("passengers", says)


def test_passengers_whom_mail_has_not_reached_are_counted(desk, mail):
    desk.show(desk.booking(), refund=True)
    assert "not reached" not in result("passengers").found
    desk.clock.shift(3600)  # No worker sends it.
    holds("passengers", "listed for the contact centre: 1.")


def test_the_mail_server_is_tried_and_is_sent_nothing(db, mail, settings, mailoutbox):
    holds("mail")
    assert mailoutbox == []
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", services.free_port()
    fails("mail", "ConnectionRefusedError")


def test_the_reservation_system_must_have_been_heard_from_lately(desk):
    desk.policy(feed_stale_after="6h")
    fails("feed", "nothing yet")
    desk.flight()
    holds("feed")
    desk.clock.shift(7 * 3600)
    fails("feed", "nothing for 7")
    assert not step(desk.browser(desk.admin), "Bring in flights").is_done
    desk.policy(feed_stale_after="off")
    holds("feed", "is off")
