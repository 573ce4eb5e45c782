"""The Set-up page, which lists what a new desk still needs."""

from io import StringIO

from django.core.management import call_command

from rebooking.core import veto
from rebooking.core.models import Appointment, Role
from rebooking.core.policy import GO_LIVE_DATE


def left(browser):
    steps = browser.get("/set-up/").context["steps"]
    return [number for number, step in enumerate(steps, 1) if not step.is_done]


def test_each_step_is_ticked_off_by_the_records(desk, settings):
    admin = desk.browser(desk.admin)
    Appointment.objects.filter(role__in=(Role.APPROVER, Role.LEAD)).delete()
    assert left(admin) == [1, 2, 3, 4, 5, 6, 7, 8, 9]

    desk.staff(Role.APPROVER, "second-approver")
    desk.policy(airline_name="Made-up Air")
    flight = desk.flight()
    assert left(admin) == [2, 3, 4, 6, 7, 8, 9]

    desk.staff(Role.LEAD, "second-lead")
    desk.policy(airline_phone="+1 800 555 0100", go_live_date="2027-03-01")
    desk.booking(flight)
    settings.DESK_EMAIL_URL, settings.DESK_URL = "smtp://127.0.0.1", "https://desk.example"
    settings.DEFAULT_FROM_EMAIL = "desk@example.com"
    assert left(admin) == [8]


def test_an_admin_is_led_there_until_the_desk_is_live(desk):
    admin = desk.browser(desk.admin)
    assert admin.get("/home/").url == "/set-up/"

    desk.booking()
    assert admin.get("/home/").url == "/controls/"
    assert "left to set up" in admin.get("/controls/").text

    desk.policy(go_live_date="2027-03-01")
    page = admin.get("/controls/").text
    assert ("left to set up" in page, 'id="menu-set-up"' in page) == (False, True)


def test_a_step_that_waits_out_the_veto_window_says_so(desk):
    admin = desk.browser(desk.admin)
    form = {"value": "2027-03-01", "seen": GO_LIVE_DATE.stored()}
    admin.post("/controls/policy/go_live_date/", form)
    page = admin.get("/set-up/")
    assert "unless it is vetoed" in page.text
    assert [step.title for step in page.context["steps"] if step.due_at] == ["Set the go-live date"]

    desk.wait(hours=48)
    assert 9 not in left(desk.browser(desk.admin))


def test_a_go_live_date_long_ago_is_refused_and_a_command_warns_of_it(desk):
    admin = desk.browser(desk.admin)

    def propose(day):
        form = {"value": day, "seen": GO_LIVE_DATE.stored()}
        return admin.post("/controls/policy/go_live_date/", form, follow=True).text

    assert "2026-02-07 is 365 days ago" in propose("2026-02-07")
    assert not veto.running()
    assert "waits out a veto window" in propose("2027-01-31")

    warned = StringIO()
    call_command("policy", "go_live_date=2026-02-07", stdout=StringIO(), stderr=warned)
    assert "365 days ago" in warned.getvalue()
    assert "In force now" in propose("2026-06-01")
