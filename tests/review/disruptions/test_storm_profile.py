from datetime import timedelta

import pytest

from approvals.rules import CapTotals
from rebooking.core import policy, policy_changes
from rebooking.core.errors import Invalid, NotAllowed, Refusal, Stale
from rebooking.core.models import Alert, Event
from rebooking.core.money import Money
from rebooking.core.policy import STORM_DAILY_CAP
from rebooking.core.policy_kinds import stored_together
from review.disruptions import storm_profile

HOURS = timedelta(hours=6)


def logged():
    events = Event.objects.filter(kind__startswith="storm_profile").order_by("pk")
    return [event.kind.partition(".")[2] for event in events]


def test_everything_sees_the_profile_until_it_ends_by_itself(desk):
    desk.policy(storm_daily_cap="900000", storm_release_cap="400000")
    storm_profile.switch_on(HOURS, actor=desk.lead)
    assert CapTotals.allowed() == CapTotals(400_00, 3, 900_000_00, 400_000_00)
    assert (policy.DAILY_CAP.get(), policy.SCARCE_SEATS.get()) == (Money(900_000_00), 20)
    assert stored_together(policy.SCARCE_SEATS, policy.APPROVAL_LINE) == [20, 400_00]
    assert policy.DAILY_CAP.stored() == 50_000_00

    desk.clock.shift(HOURS)  # With no periodic job.
    assert CapTotals.allowed() == CapTotals(400_00, 3, 50_000_00, 25_000_00)
    desk.settle()
    desk.settle()
    assert logged() == ["switched_on", "ended"]
    assert Alert.objects.filter(topic="STORM").count() == 2


@pytest.mark.slow
def test_it_lets_through_what_the_daily_cap_would_stop_but_nothing_over_the_line(desk):
    desk.policy(daily_cap="100", storm_daily_cap="900000")
    assert desk.refund("200").state == "awaiting_approval"
    storm_profile.switch_on(HOURS, actor=desk.lead)
    assert desk.refund("400").state == "in_veto_window"
    assert desk.refund("400.01").state == "awaiting_approval"


def test_a_higher_storm_cap_waits_out_its_veto_window(desk):
    policy_changes.propose(STORM_DAILY_CAP, "900000", seen=0, actor=desk.admin)
    storm_profile.switch_on(HOURS, actor=desk.lead)
    assert policy.DAILY_CAP.get() == Money(50_000_00)
    desk.wait(hours=48, seconds=1)
    storm_profile.switch_on(HOURS, actor=desk.lead)
    assert policy.DAILY_CAP.get() == Money(900_000_00)


def test_only_a_lead_switches_it_on_and_no_longer_than_the_admin_allows(desk):
    for actor in (desk.reviewer, desk.admin, desk.approver):
        with pytest.raises(NotAllowed):
            storm_profile.switch_on(HOURS, actor=actor)
    for length in (timedelta(0), timedelta(hours=24, seconds=1)):
        with pytest.raises(Invalid, match="up to 24 hours"):
            storm_profile.switch_on(length, actor=desk.lead)
    storm_profile.switch_on(HOURS, actor=desk.lead)
    with pytest.raises(Stale, match="already on"):
        storm_profile.switch_on(HOURS, actor=desk.lead)

    desk.policy(longest_storm_profile="0s")
    desk.settle()
    assert storm_profile.ends_at() is None
    with pytest.raises(Refusal, match="no time"):
        storm_profile.switch_on(HOURS, actor=desk.lead)


def test_finance_can_switch_it_off_and_a_reviewer_cannot(desk):
    storm_profile.switch_on(HOURS, actor=desk.lead)
    with pytest.raises(NotAllowed):
        storm_profile.switch_off(actor=desk.reviewer)
    storm_profile.switch_off(actor=desk.approver)
    assert policy.SCARCE_SEATS.get() == 3
    assert logged() == ["switched_on", "switched_off"]


def test_switching_it_on_is_seen_by_a_block_that_reads_policy_once(desk):
    with policy.read_once():
        storm_profile.switch_on(HOURS, actor=desk.lead)
        assert storm_profile.ends_at()
