"""Tightening acts at once, and loosening waits out the veto window."""

import pytest

from rebooking.core import policy_changes, veto
from rebooking.core.errors import NotAllowed
from rebooking.core.models import PolicyChange
from rebooking.core.policy import APPROVAL_LINE, EMERGENCY_STOPS, KILL_SWITCH, SETTINGS, TOPICS

TIGHTER_THAN_THE_DEFAULT = [
    ("refund_veto_window", "1h"),
    ("policy_veto_window", "3d"),
    ("approval_line", "100.00"),
    ("goodwill_ceiling", "10.00"),
    ("exchange_rate_lifetime", "2h"),
]


@pytest.fixture
def save(desk):
    def save(name, value, seen=None):
        seen = SETTINGS[name].stored() if seen is None else seen
        form = {"value": value, "seen": seen, "previewed": "on"}
        return desk.browser(desk.admin).post(f"/controls/policy/{name}/", form, follow=True)

    return save


def last_change():
    return PolicyChange.objects.filter(name__in=SETTINGS).last()


def in_force(name):
    return SETTINGS[name].write(SETTINGS[name].stored())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tighter"), TIGHTER_THAN_THE_DEFAULT)
def test_tightening_acts_at_once_and_going_back_waits(desk, save, name, tighter):
    default = in_force(name)
    assert "In force now" in save(name, tighter).text
    assert "waits out a veto window" in save(name, default).text

    desk.wait(hours=71 if name == "policy_veto_window" else 47)
    assert in_force(name) == tighter
    desk.wait(hours=1)
    assert in_force(name) == default


@pytest.mark.parametrize("value", ["5m", "2h"])
def test_a_setting_that_costs_no_control_changes_at_once_either_way(save, value):
    save("hold_time", value)
    assert in_force("hold_time") == value


def test_a_veto_keeps_things_as_they_are(desk, save):
    save("goodwill_ceiling", "400")
    veto.veto(veto.running().get(), reason="Too generous.", actor=desk.approver)
    desk.wait(days=3)
    assert (in_force("goodwill_ceiling"), last_change().state) == ("50.00", "vetoed")


@pytest.mark.slow
@pytest.mark.parametrize(("through", "value"), [("page", "20.00"), ("command", "50.00")])
def test_a_waiting_loosening_does_not_land_after_a_later_word(desk, save, through, value):
    save("goodwill_ceiling", "400")
    if through == "page":
        save("goodwill_ceiling", value)
    else:
        desk.policy(goodwill_ceiling=value)
    desk.wait(days=3)
    assert in_force("goodwill_ceiling") == value


def test_a_second_loosening_starts_the_wait_again(desk, save):
    save("goodwill_ceiling", "51")
    desk.wait(hours=47)
    save("goodwill_ceiling", "400")
    desk.wait(hours=47)
    assert in_force("goodwill_ceiling") == "50.00"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "value", "says"),
    [
        ("approval_line", "400.01", "between $0.00 and $400.00"),
        ("approval_line", "400", "already $400.00"),
        ("approval_line", "", "required"),
        ("refund_veto_window", "10", "not a length of time"),
        ("refund_veto_window", "999999999d", "must be between"),
        ("hold_time", "0s", "must be between"),
        ("scarce_seats", "²", "not a whole number"),
    ],
)
def test_a_bad_value_says_why_and_changes_nothing(save, name, value, says):
    page = save(name, value)
    assert (page.status_code, last_change()) == (400, None)
    assert says in page.text


def test_a_stale_form_changes_nothing(desk, save):
    desk.policy(approval_line="100")
    page = save("approval_line", "50", seen=400_00)
    assert (page.status_code, in_force("approval_line")) == (409, "100.00")
    assert "has just been changed to $100.00" in page.text


@pytest.mark.slow
def test_each_setting_is_under_one_topic(desk):
    admin = desk.browser(desk.admin)
    pages = "".join(admin.get("/controls/", {"topic": topic}).text for topic in TOPICS)
    for name, setting in SETTINGS.items():
        assert pages.count(f'action="/controls/policy/{name}/"') == (setting not in EMERGENCY_STOPS)
    assert admin.get("/controls/?topic=weather").status_code == 404


def test_saving_stays_on_the_topic_and_a_refusal_is_beside_its_field(save):
    page = save("hold_time", "5m")
    assert page.redirect_chain == [("/controls/?topic=seats", 302)]
    assert "The default is 30 minutes." in page.text
    form = save("hold_time", "soon").text.partition("/policy/hold_time/")[2].partition("</form>")[0]
    assert "not a length of time" in form


def test_only_an_admin_changes_policy(desk):
    with pytest.raises(NotAllowed):
        policy_changes.propose(APPROVAL_LINE, "1", seen=400_00, actor=desk.approver)


class TestKillSwitch:
    def flip(self, desk, role, position, reason=""):
        browser = desk.browser(getattr(desk, role))
        return browser.post(f"/controls/kill-switch/{position}/", {"reason": reason}, follow=True)

    @pytest.mark.parametrize("role", ["lead", "approver", "admin"])
    def test_it_is_thrown_at_once_and_needs_no_reason(self, desk, role):
        assert f"Thrown by {role}" in self.flip(desk, role, "on").text
        assert KILL_SWITCH.get()

    def test_a_reviewer_cannot_throw_it(self, desk):
        with pytest.raises(NotAllowed):
            policy_changes.turn_on_stop(KILL_SWITCH, reason="", actor=desk.reviewer)

    @pytest.mark.parametrize(
        ("role", "reason", "lifted"),
        [
            ("admin", "Fixed.", True),
            ("admin", " ", False),
            ("lead", "Fixed.", False),
            ("approver", "Fixed.", False),
        ],
    )
    def test_only_an_admin_with_a_reason_lifts_it(self, desk, role, reason, lifted):
        desk.policy(kill_switch="on")
        self.flip(desk, role, "off", reason)
        assert KILL_SWITCH.get() is not lifted

    def test_throwing_it_from_a_stale_page_leaves_it_on(self, desk):
        desk.policy(kill_switch="on")
        assert "already on" in self.flip(desk, "lead", "on").text
        assert KILL_SWITCH.get()

    def test_it_is_not_an_ordinary_setting(self, save):
        assert save("kill_switch", "on").status_code == 404
