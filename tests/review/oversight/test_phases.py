"""With the clock moved: earning Periodic, vetoing it, and losing it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from rebooking.config import periodic_jobs
from rebooking.core import policy_changes, veto
from rebooking.core.errors import Invalid, NotAllowed, Stale
from rebooking.core.models import Event
from rebooking.core.policy import SETTINGS
from review import sampling
from review.models import Phase
from review.oversight import phases
from tests.review.oversight.helpers import (
    NEXT_RELEASE,
    RELEASE,
    admitted,
    alerts,
    past_reviews,
    phase,
    reconsidered,
    review,
    write,
)
from tests.world import fresh

NEVER_MOVED = ("output_gate", "")
SCHEDULED = ("scheduled", "earned")
PERIODIC = ("periodic", "not_vetoed")


@pytest.mark.slow
def test_the_move_is_scheduled_announced_and_made_when_its_window_ends(desk, earned):
    periodic_jobs.run_every_ten_seconds()
    periodic_jobs.run_every_ten_seconds()
    assert alerts("OVERSIGHT_MOVE") == [
        "Move to Periodic oversight, where people read only a sample: "
        f"92% of 25 replies by release {RELEASE} needed no change"
    ]
    desk.wait(hours=47, minutes=59)
    assert (phase(), admitted(desk).why) == (SCHEDULED, "output_gate")

    desk.wait(minutes=1)

    assert phase() == PERIODIC
    logged = Event.objects.filter(kind__startswith="oversight.").order_by("id")
    assert [(event.kind, event.data["unchanged"]) for event in logged] == [
        ("oversight.move_scheduled", 23),
        ("oversight.moved_to_periodic", 23),
    ]


def test_days_count_from_the_first_review_not_from_the_installation(desk):
    desk.policy(periodic_reviews="25")
    desk.clock.shift(timedelta(days=100))
    past_reviews(desk, unchanged=25)
    desk.clock.shift(timedelta(days=29, hours=23))
    past_reviews(desk, unchanged=25)
    assert reconsidered() == NEVER_MOVED

    desk.clock.shift(timedelta(hours=1))
    assert reconsidered() == SCHEDULED


def test_a_figure_just_short_earns_nothing(desk, earned):
    past_reviews(desk, unchanged=11, edited=1)  # 34 of 37 is 91.9%.
    assert reconsidered() == NEVER_MOVED


def test_reviews_that_are_old_undoable_or_of_another_release_do_not_count(desk, earned):
    desk.policy(periodic_reviews="26")
    past_reviews(desk, unchanged=1, release=NEXT_RELEASE)
    past_reviews(desk, unchanged=1, at=timezone.now() - timedelta(days=7))
    past_reviews(desk, unchanged=1, due_at=timezone.now() + timedelta(seconds=4))
    assert reconsidered() == NEVER_MOVED

    past_reviews(desk, unchanged=1)
    assert reconsidered() == SCHEDULED


def test_a_release_cannot_earn_it_once_another_has_started(desk, earned):
    write(desk, release=NEXT_RELEASE)
    assert reconsidered() == NEVER_MOVED


def test_a_veto_stops_it_and_the_desk_does_not_ask_again_for_a_week(desk, scheduled):
    veto.veto(scheduled, reason="A storm is coming.", actor=desk.lead)
    assert "lead: “A storm is coming.”" in alerts("OVERSIGHT")[0]

    desk.wait(days=6, hours=23)
    past_reviews(desk, unchanged=25)
    assert reconsidered() == ("output_gate", "vetoed")

    desk.wait(hours=1)
    assert reconsidered() == SCHEDULED


def test_only_leads_and_admins_may_veto_or_are_offered_it(desk, scheduled):
    people = (desk.lead, desk.admin, desk.approver, desk.auditor)
    pages = [desk.browser(person).get("/countdowns/").text for person in people]

    assert all(scheduled.summary in page for page in pages)
    assert [f'id="veto-{scheduled.pk}"' in page for page in pages] == [True, True, False, False]
    with pytest.raises(NotAllowed):
        veto.veto(scheduled, reason="No.", actor=desk.approver)


def test_a_figure_that_drops_during_the_window_calls_the_move_off(desk, scheduled):
    desk.wait(hours=1)
    review(desk, admitted(desk), text="Hello, Ada.")
    desk.settle()

    assert (phase(), fresh(scheduled).state) == (("output_gate", "figure_fell"), "cancelled")
    desk.wait(hours=48)
    assert phase() == ("output_gate", "figure_fell")


def test_the_figure_is_checked_again_as_the_window_ends(desk, scheduled):
    past_reviews(desk, edited=1)
    desk.wait(hours=48)
    assert (phase(), fresh(scheduled).state) == (("output_gate", "figure_fell"), "elapsed")


def test_it_falls_back_at_the_first_periodic_job_after_the_miss(desk, periodic):
    review(desk, admitted(desk, uncertain="The date."), text=None)
    periodic_jobs.run_every_second()

    assert (phase(), admitted(desk).why) == (("output_gate", "figure_fell"), "output_gate")
    assert alerts("OVERSIGHT")[-1].startswith("Every reply is reviewed again. First-pass")


def test_a_figure_that_hovers_at_the_threshold_does_not_flap(desk, periodic):
    past_reviews(desk, edited=1)
    phases.reconsider()
    past_reviews(desk, unchanged=24)
    assert reconsidered() == ("output_gate", "figure_fell")

    past_reviews(desk, unchanged=1)
    assert reconsidered() == SCHEDULED


def test_a_good_week_does_not_hide_a_sudden_fall(desk, periodic):
    past_reviews(desk, unchanged=200)
    past_reviews(desk, edited=9)
    assert reconsidered() == PERIODIC

    past_reviews(desk, edited=1)
    assert reconsidered() == ("output_gate", "slump")


def test_periodic_needs_a_sample_and_not_just_the_replies_that_are_always_read(desk, periodic):
    past_reviews(desk, unchanged=3, why="sample")  # A tenth of 25.
    desk.clock.shift(timedelta(days=6))
    past_reviews(desk, unchanged=30, why="money")
    assert reconsidered() == PERIODIC

    desk.clock.shift(timedelta(days=1))
    assert reconsidered() == ("output_gate", "too_few")


def test_a_sample_that_nobody_reads_ends_periodic(desk, periodic):
    desk.policy(review_sample="100%")
    admitted(desk)
    desk.clock.shift(timedelta(hours=1, minutes=59))
    assert reconsidered() == PERIODIC

    desk.clock.shift(timedelta(minutes=2))
    assert reconsidered() == ("output_gate", "unread")


def test_putting_the_first_day_back_ends_periodic(desk, periodic):
    desk.policy(periodic_from_day="60")
    assert reconsidered() == ("output_gate", "too_early")


def test_a_lead_orders_a_return_and_the_desk_then_pauses(desk, periodic):
    with pytest.raises(NotAllowed):
        phases.order_return(reason="No.", actor=desk.reviewer)
    with pytest.raises(Invalid):
        phases.order_return(reason=" ", actor=desk.lead)
    assert phase() == PERIODIC

    phases.order_return(reason="Complaints.", actor=desk.lead)

    past_reviews(desk, unchanged=25)
    assert (reconsidered(), admitted(desk).why) == (("output_gate", "ordered"), "output_gate")
    with pytest.raises(Stale):
        phases.order_return(reason="Again.", actor=desk.admin)


def test_announcing_a_release_ends_periodic_once(desk, periodic):
    phases.release_started(RELEASE)
    assert phase() == PERIODIC

    phases.release_started(NEXT_RELEASE)
    phases.release_started(NEXT_RELEASE)

    assert (reconsidered(), Phase.objects.count()) == (("output_gate", "new_release"), 3)


def test_a_new_release_calls_off_the_move(desk, scheduled):
    phases.release_started(NEXT_RELEASE)
    assert (reconsidered(), phases.countdown()) == (("output_gate", "new_release"), None)


def test_two_releases_side_by_side_keep_output_gate_with_one_alert(desk, periodic):
    before = len(alerts("OVERSIGHT"))
    for release in (RELEASE, NEXT_RELEASE) * 2:
        phases.release_started(RELEASE, beside=NEXT_RELEASE)
        past_reviews(desk, unchanged=25, release=release)
        assert admitted(desk, release=release).why == "output_gate"
        assert reconsidered() == ("output_gate", "trial")
    assert len(alerts("OVERSIGHT")) == before + 1

    phases.release_started(RELEASE)
    assert reconsidered() == ("output_gate", "trial_ended")
    past_reviews(desk, unchanged=25)
    assert reconsidered() == ("scheduled", "earned")


def test_conversations_on_an_earlier_release_do_not_keep_periodic_from_the_new_one(desk, earned):
    phases.release_started(NEXT_RELEASE)
    past_reviews(desk, unchanged=25, release=NEXT_RELEASE)
    admitted(desk)
    assert reconsidered() == ("scheduled", "earned")
    admitted(desk)
    desk.wait(hours=48)
    assert (reconsidered(), sampling.is_periodic_for(NEXT_RELEASE)) == (PERIODIC, True)


def test_settings_that_mean_less_review_wait_out_the_veto_window(desk):
    def waits(name, text):
        setting = SETTINGS[name]
        change = policy_changes.propose(setting, text, seen=setting.stored(), actor=desk.admin)
        return change.state == "waiting"

    for name, looser, tighter in (
        ("periodic_from_day", "29", "31"),
        ("first_pass_threshold", "91%", "93%"),
        ("periodic_reviews", "199", "201"),
        ("review_sample", "9%", "11%"),
        ("longest_sample_wait", "3h", "1h"),
        ("periodic_pause", "6d", "8d"),
        ("second_look_sample", "4%", "6%"),
    ):
        assert (name, waits(name, looser), waits(name, tighter)) == (name, True, False)
    assert waits("first_pass_window", "6d")
    assert waits("first_pass_window", "8d")
    assert not waits("reviewer_hourly_rate", "10")
