import pytest

from rebooking.core import alerts
from rebooking.core.alerts import Topic
from tests.world import fresh


def unread(actor):
    return {entry.topic: entry.count for entry in alerts.digest(alerts.unread(fresh(actor.staff)))}


def test_each_role_hears_of_what_it_can_act_on(desk):
    desk.refund("100.00"), desk.refund("500.00")
    assert unread(desk.reviewer) == {}
    assert unread(desk.lead) == {Topic.AUTOMATIC_REFUND: 1}
    assert unread(desk.approver).keys() >= {Topic.AUTOMATIC_REFUND, Topic.NEEDS_FINANCE}


def test_a_flood_is_one_entry_showing_the_latest(desk):
    for number in range(40):
        alerts.raise_alert(Topic.AUTOMATIC_REFUND, f"Refund {number}")
    [entry] = alerts.digest(alerts.unread(desk.lead.staff))
    assert (entry.count, len(entry.latest), entry.latest[0].text) == (40, 5, "Refund 39")


def test_marking_as_read_leaves_what_arrived_after_the_page_was_loaded(desk):
    browser = desk.browser(desk.lead)
    desk.refund()
    up_to = browser.get("/alerts/").context["up_to"]
    desk.policy(kill_switch="on")

    browser.post("/alerts/", {"up_to": up_to})
    assert unread(desk.lead) == {Topic.KILL_SWITCH: 1}
    assert Topic.AUTOMATIC_REFUND in unread(desk.admin)


@pytest.mark.slow
@pytest.mark.parametrize("up_to", ["2999-01-01T00:00:00+00:00", "soon"])
def test_future_alerts_cannot_be_marked_as_read(desk, up_to):
    desk.browser(desk.lead).post("/alerts/", {"up_to": up_to})
    desk.refund()
    assert unread(desk.lead) == {Topic.AUTOMATIC_REFUND: 1}
